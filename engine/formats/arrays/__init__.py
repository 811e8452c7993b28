"""Formats that hold arrays: NumPy, Matlab and Matrix Market."""
