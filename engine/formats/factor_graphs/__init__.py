"""Formats that hold tables of potentials: UAI and libDAI."""
