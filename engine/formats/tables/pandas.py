"""The numbers that pandas writes above columns that have no names. They look like a row of data."""

from engine.formats.tables.numerals import is_number

NUMBERED = ["0", "1", "2"]
_STACKED = (["", "", "0"], ["level_0", "level_1", "0"])


def is_edge_header(cells: list[str]) -> bool:
    """Whether pandas heads three columns so, perhaps after its index."""
    return cells[:-3] in ([], [""]) and cells[-3:] in (NUMBERED, *_STACKED)


def heads_edges(cells: list[str], below: list[list[str]]) -> bool:
    """Whether `cells` are such a header. A bare `0,1,2` surely is one only above rows of names."""
    if not is_edge_header(cells) or any(len(row) != len(cells) for row in below):
        return False
    return cells != NUMBERED or not any(is_number(name) for row in below for name in row[:2])
