"""Splitting a text table into rows of cells, whatever separates them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, repeat
from operator import itemgetter
from typing import TypeAlias

from engine.formats.source import Source, lines_in
from engine.formats.tables.numerals import is_number

Row: TypeAlias = tuple[int, list[str]]
"""A line's number, and its cells."""

WHITE_SPACE = " "

_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
_WORD = re.compile(rf"{_QUOTED.pattern}(?!\S)|#.*|(\S+)")
_LINES, _CHARACTERS = 40, 2_000
"""The separator is judged from so many lines, and so much of each."""


def separator_of(text: str) -> str:
    """The separator that most of the first lines with numbers have."""
    lines = islice(filter(str.strip, lines_in(text)), _LINES)
    votes = Counter(filter(None, (separator_in(line[:_CHARACTERS]) for line in lines)))
    return max("\t;|, ", key=votes.__getitem__) if votes else WHITE_SPACE


def commonest_separator(text: str) -> str:
    """The separator that most of the first lines have, in a table that need not have numbers."""
    filled = (line for line in lines_in(text) if line.strip() and not line.startswith("# "))
    lines = [_QUOTED.sub("", line[:_CHARACTERS]).strip(" ") for line in islice(filled, _LINES)]
    return next(
        (mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) > len(lines)), WHITE_SPACE
    )


def separator_in(line: str) -> str | None:
    """The separator that sets a number apart in `line`, if one does."""
    line = _QUOTED.sub(lambda quoted: "0" if is_number(quoted[1]) else "x", line)
    words = line.partition(" #")[0].split()
    spaced = len(words) > 1 and any(map(is_number, words))
    for separator in ";|\t,":
        cells = line.split(separator)
        if len(cells) < 2 or not any(map(is_number, cells)):
            continue
        if separator == "\t" and any(word.endswith(",") for word in words[:1]):
            continue  # commas, with tabs to align them
        if separator == "\t" and any(
            " " in cell.strip() and all(map(is_number, cell.split())) for cell in cells
        ):
            return WHITE_SPACE
        if (
            separator == ","
            and spaced
            and all(is_number(word) and word[-1] != "," for word in words if "," in word)
        ):
            return WHITE_SPACE  # decimal commas
        return separator
    return WHITE_SPACE if spaced else None


def split_rows(source: Source, text: str, separator: str, first: int = 1) -> Iterator[Row]:
    """The rows that hold something, with lines counted from `first`. Cells may have spaces around them."""
    if separator == WHITE_SPACE:
        split = _words if '"' in text or "#" in text else str.split
        return filter(itemgetter(1), enumerate(map(split, lines_in(text)), first))
    if '"' in text or separator + " " in text:
        return _csv_rows(source, text, separator, first)
    rows = enumerate(map(str.split, lines_in(text), repeat(separator)), first)
    return (row for row in rows if row[1][0].strip() or "".join(row[1]).strip())


def _csv_rows(source: Source, text: str, separator: str, first: int) -> Iterator[Row]:
    reader = csv.reader((line + "\n" for line in lines_in(text)), delimiter=separator, skipinitialspace=True)
    line = first

    def is_row(part: str) -> bool:
        return separator_in(part) is not None or part.count(separator) >= max(len(cells) - 1, 2)

    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                if reader.line_num + first - 1 > line and any(map(is_row, "".join(cells).split("\n")[1:])):
                    raise csv.Error  # the quoted cell has swallowed rows
                yield line, cells
            line = reader.line_num + first
    except csv.Error:
        raise source.error("a quotation mark is not closed, or a cell is far too long.", line) from None


def trimmed(cells: list[str]) -> list[str]:
    """The cells without the blank ones at the end."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _words(line: str) -> list[str]:
    """The words before any comment. Quotation marks hold words together."""
    words = [plain or quoted.replace('""', '"').strip() for quoted, plain in _WORD.findall(line)]
    return words if words and words[-1] else trimmed(words)
