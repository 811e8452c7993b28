"""Observations in a text table or a workbook, read a piece at a time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, count, islice, zip_longest

import numpy as np

from engine.errors import FileError
from engine.formats.data.coding import BLANK, NO, YES, Place, RowError, Vocabulary, value_of
from engine.formats.data.dataset import BLOCK_CELLS, Dataset
from engine.formats.data.layout import HEAD_ROWS, find_header, layout_of, spins_are_rows
from engine.formats.data.row_counter import RowCounter
from engine.formats.data.settings import DataReading
from engine.formats.source import Source, lines_in
from engine.formats.tables.rows import WHITE_SPACE, Row, commonest_separator, split_rows, trimmed
from engine.progress import Job
from engine.wording import counted

_DIGITS = re.compile(r"[01?]{2,}|[-+]{2,}")
_COMMENT = re.compile(r"(?m)^[ \t]*(?:[#%](?:[ #].*)?|```.*)$")
"""`#3` may be an identifier and `#N/A` a missing cell, unless white space separates the cells."""
_ANY_COMMENT = re.compile(r"(?m)^[ \t]*(?:#|```).*")


class DataFile:
    """The rows of a file. Iterating gives its pieces: the number of the first line, and the text."""

    def __init__(self, source: Source, keeps_empty: bool, job: Job) -> None:
        """A row of empty cells is an observation only where blank is one of the values."""
        self._source, self._keeps_empty, self._job = source, keeps_empty, job
        self._pieces = source.pieces()
        self._first = next(self._pieces, ("", 1.0))
        self.separator = "\t" if source.suffix == ".xlsx" else commonest_separator(self._first[0])
        self.skipped = Counter[str]()
        self._digits: tuple[int, int] | None = None

    def __iter__(self) -> Iterator[tuple[int, str]]:
        line, comment = 1, _ANY_COMMENT if self.separator == WHITE_SPACE else _COMMENT
        for text, fraction in chain([self._first], self._pieces):
            self._job.report("reading", fraction)
            if any(mark in text for mark in "#%`"):
                text, found = comment.subn("", text)
                self.skipped["comment line"] += found
            text = self._without_empty_rows(text)
            yield line, text
            line += text.count("\n")

    def _without_empty_rows(self, text: str) -> str:
        mark = self.separator
        if self._source.suffix == ".xlsx":
            empty = r"(?m)^(?=\n)"
        elif mark != WHITE_SPACE and f"\n{mark}" in f"\n{text}":
            empty = rf"(?m)^[{mark}][{mark} ]*$"
        else:
            return text
        text, found = re.subn(empty, rf"{BLANK}\g<0>" if self._keeps_empty else "", text)
        self.skipped["empty row"] += 0 if self._keeps_empty else found
        return text

    def rows(self, line: int, text: str) -> Iterator[Row]:
        return map(self.spread, split_rows(self._source, text, self.separator, line))

    def find_digits(self, rows: list[Row]) -> None:
        """Note a column of runs of digits, one for each spin. A count or a name may be beside it."""
        later = [cells for _, cells in rows[len(rows) // 2 :]]
        for column in (0, 1):
            runs = [row[column] for row in later if column < len(row) <= 2 and _DIGITS.fullmatch(row[column])]
            if 2 * len(runs) > len(later):
                self._digits = self._digits or (column, max(map(len, runs)))

    def spread(self, row: Row) -> Row:
        """The row with a cell for each digit. A name above the digits is numbered."""
        line, cells = row
        if not self._digits or len(cells) <= self._digits[0]:
            return row
        column, length = self._digits
        run = cells[column].strip()
        if run.isdigit() or _DIGITS.fullmatch(run):
            if len(run) != length:
                cause = f"this row has {counted(len(run), 'digit')}, and others have {length}."
                raise RowError(f"line {line}", FileError(f"{cause} A spreadsheet may have dropped zeros."))
            return line, [*cells[:column], *run, *cells[column + 1 :]]
        names = [f"{run}{k}" for k in range(length)] if len(trimmed(cells)) == 2 else [run]
        return line, cells[:column] + names + cells[column + 1 :]

    def commented_header(self, line: int, width: int) -> list[str] | None:
        """The names in a comment just above this line, which is how `numpy.savetxt` writes them."""
        above = next(islice(lines_in("\n" + self._first[0]), line - 1, None), "").strip()
        rows = split_rows(self._source, above.lstrip("#% "), self.separator)
        return next((cells for _, cells in rows if len(set(cells)) == len(cells) == width), None)


def read_text(source: Source, reading: DataReading, job: Job) -> Dataset:
    table, head = DataFile(source, BLANK in Vocabulary(reading, signs=False).told, job), list[Row]()
    pieces = iter(table)
    for piece in pieces:
        head += table.rows(*piece)
        if len(head) > 4:
            break
    if not head:
        raise FileError("the file is empty, but for blank lines and comments.")
    table.find_digits([(line, trimmed(cells)) for line, cells in head[:HEAD_ROWS]])
    head = list(map(table.spread, head))
    top = [[cell.strip() for cell in trimmed(cells)] for _, cells in head[:HEAD_ROWS]]
    vocabulary = Vocabulary(reading, signs=any("+" in cells for cells in top))
    titles, headed = find_header([cells[:HEAD_ROWS] for cells in top], reading.header, vocabulary)
    if len(top) == 1 and not (YES | NO).intersection(map(value_of, top[0])):
        raise FileError("it has a line of names, and no rows of data.")
    table.skipped["title line"], notes = titles, []
    width = max(map(len, top[titles:]))
    worded = headed and all(top[titles]) and _is_plain(top[titles + 1 :])
    lines = len(head) - titles - headed
    if lines < width and len(head) < HEAD_ROWS or width > HEAD_ROWS:  # noqa: RUF021
        lines = max(
            lines, sum(text.count("\n") for text, _ in islice(source.pieces(), width)) - head[titles][0]
        )
    place: Place = "line {}".format
    if transposed := spins_are_rows(lines, width, worded, reading):
        rows = _columns_as_rows(
            chain(head[titles:], chain.from_iterable(table.rows(*one) for one in pieces)), width
        )
        head, place = list(islice(rows, HEAD_ROWS)), "column {}".format
        top = [trimmed(cells) for _, cells in head]
        titles, headed = find_header(top, reading.header, vocabulary)
        notes.append("Each row of the file is a spin.")
    body = top[titles + headed :]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    header = top[titles] if headed else None
    if header and len(header) + 1 == width and not _is_plain(body):  # R leaves out the corner
        header = ["", *header]
    elif not (header or transposed) and reading.header != "no":
        header = table.commented_header(head[titles][0], width)
    width = len(header) if header and any(header) else max(map(len, body))
    columns = [list(cells) for cells in zip_longest([""] * width, *body, fillvalue="")][:width]
    counter = RowCounter(
        layout_of(header, [cells[1:] for cells in columns], reading, vocabulary), vocabulary, place
    )
    counter.add_rows(head[titles + headed :])
    if transposed:
        while block := list(islice(rows, 1 + BLOCK_CELLS // width)):
            job.check()
            counter.add_rows(block)
    for line, text in pieces:
        if not _add_regular(counter, line, text, table.separator):
            counter.add_rows(list(table.rows(line, text)))
    if skipped := [counted(number, noun) for noun, number in table.skipped.items() if number]:
        notes.append(f"Skipped {' and '.join(skipped)}.")
    return counter.dataset(
        reading.spins, notes, transposed, header="yes" if header else "no", **source.resolved
    )


def _is_plain(rows: list[list[str]]) -> bool:
    """Whether the first column repeats its values, and so does not name the rows."""
    return len({cells[0] for cells in rows}) < len(rows)


def _columns_as_rows(rows: Iterator[Row], width: int) -> Iterator[Row]:
    """The columns, as rows. Meanwhile each cell is held as a small number."""
    known, coded = defaultdict(count(1).__next__, {"": 0}), []
    for line, cells in rows:
        if len(cells := trimmed(cells)) > width:
            raise RowError(f"line {line}", FileError("this row has more cells than those above."))
        codes = np.fromiter(map(known.__getitem__, cells), np.uint32, len(cells))
        coded.append(np.pad(codes, (0, width - len(cells))).astype(np.min_scalar_type(codes.max())))
    words = np.array([word.strip() for word in known], object)
    for left in range(0, width, HEAD_ROWS):
        block = np.stack([codes[left : left + HEAD_ROWS] for codes in coded], axis=1)
        yield from (row for row in enumerate(words[block].tolist(), left + 1) if any(row[1]))


def _add_regular(counter: RowCounter, line: int, text: str, separator: str) -> bool:
    """Add a piece in one go, if all its cells are spins, spelled as before, with one separator between.

    Each spelling becomes one byte, which makes the piece a rectangle. It is five times as fast as splitting.
    """
    words = sorted({word for column in counter.columns for word in column}, key=len, reverse=True)
    if (
        len(counter.columns) < len(counter.layout.names)
        or len(words) > 8
        or min(map(len, words), default=0) < 1
    ):
        return False
    raw, spelling = text.encode(), {}
    for spare, word in enumerate(words, 0xF8):  # no UTF-8 text has these bytes
        encoded = word.encode()
        raw = raw if len(encoded) == 1 else raw.replace(encoded, bytes([spare]))
        spelling[encoded[0] if len(encoded) == 1 else spare] = word
    stride = 2 if separator.encode() in raw else 1
    length = stride * (len(counter.columns) - 1) + 2
    if len(raw) % length:
        return False
    grid = np.frombuffer(raw, np.uint8).reshape(-1, length)
    cells = np.ascontiguousarray(grid[:, :-1:stride])
    regular = (
        (grid[:, -1] == ord("\n")).all()
        and (stride == 1 or (grid[:, 1:-1:2] == ord(separator)).all())
        and sum(np.count_nonzero(cells == byte) for byte in spelling) == cells.size
    )
    if regular:
        counter.add_array(line, cells, None, spelling.__getitem__)
    return bool(regular)
