"""A text table, taken apart into comments, titles, a header and a body."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from engine.formats.source import Source
from engine.formats.tables import networkx, pandas
from engine.formats.tables.columns import names_columns
from engine.formats.tables.numerals import NO_DIAGONAL, Numerals, is_missing, is_number
from engine.formats.tables.remarks import Remarks
from engine.formats.tables.rows import WHITE_SPACE, Row, separator_of, split_rows, trimmed
from engine.wording import counted, shown

_COMMENT = re.compile(rf'(?m)^[ \t]*(?:#|%[% ]|"#[ ](?={Remarks.PATTERN})).*')
_REMARK = re.compile(Remarks.PATTERN)
_PROBLEM = re.compile(r"p [a-z]{3,} \S+( [0-9]+)+$")  # as in DIMACS: p edge 4 6
_SAMPLE_ROWS = 60
_BLOCK_CELLS = 3_000  # larger blocks of rows keep the garbage collector busy


class InputTable:
    titles: list[Row]
    header: Row | None
    sample: list[Row]
    """The body's first rows. Like those above, they have no spaces around cells or blanks at the end."""

    def __init__(self, source: Source, narrow: bool = False, text: str | None = None) -> None:
        """In a `narrow` table, a name and a number make a row; elsewhere `Model 3` is a title.

        `text` stands in for the source's own, line for line.
        """
        self.source, self.numerals, self._narrow = source, Numerals(source), narrow
        text, self.comments = _without_comments(source.text if text is None else text)
        self._text = networkx.as_plain_rows(source, text)
        self.separator = "\t" if source.suffix == ".xlsx" else separator_of(self._text)
        self.remarks = Remarks(source, self.comments)
        raw = list(islice(split_rows(source, self._text, self.separator), _SAMPLE_ROWS))
        if not raw:
            raise source.error("the file is empty, but for blank lines and comments.", 1)
        self._start, headed = self._as_told(_tidied(raw))
        top = self._start - headed
        self._margin = min(_leading_blanks(cells) for _, cells in raw[top:])
        self._columns: list[int] = []
        self.titles, self.sample = _tidied(raw[:top]), _tidied(raw[self._start :], self._margin)
        self.header = _tidied([raw[top]], self._margin)[0] if headed else None
        if self.header and source.reading.header == "no" and not narrow:
            self.take_header_for_title()
        for line, cells in _tidied(raw[: self._start + 1]):
            words = " ".join(cells)
            problem = self.separator == WHITE_SPACE and _PROBLEM.match(words)
            if problem or (line < self.sample[0][0] and _REMARK.match(words)):
                raise source.error(
                    f"{shown(words)} may bear on the model. Start it with #, or delete it.", line
                )
        self.width = max(len(cells) for _, cells in raw[self._start :]) - self._margin

    def body(self) -> Iterator[Row]:
        rows = islice(split_rows(self.source, self._text, self.separator), self._start, None)
        return (self._selected(*row) for row in rows) if self._margin or self._columns else rows

    def blocks(self, skip: int = 0) -> Iterator[tuple[list[int], list[list[str]]]]:
        """The body's lines and rows, a few thousand cells at a time."""
        rows = islice(self.body(), skip, None)
        while block := list(islice(rows, 1 + _BLOCK_CELLS // self.width)):
            yield [line for line, _ in block], [cells for _, cells in block]

    def split(self, line: str) -> list[str]:
        """The cells of one line."""
        rows = _tidied(list(split_rows(self.source, line, self.separator)))
        return rows[0][1] if rows else []

    def select(self, columns: list[int]) -> None:
        """Keep only these columns, in this order."""
        self._columns = columns
        self.sample = _tidied(list(islice(self.body(), len(self.sample))))
        if self.header:
            line, names = self.header
            self.header = line, ["".join(names[column : column + 1]) for column in columns]

    def take_header_for_title(self) -> None:
        if self.header:
            self.titles.append(self.header)
            self.header = None

    def account_for_skipped_lines(self) -> None:
        """Note the titles and the rows that are commented out. Refuse a comment that may be a row."""
        rows = 0
        for line, comment in self.comments:
            cells = self.split(comment.lstrip('"#%') or "#")
            if len(cells) != len(self.sample[0][1]) or not any(map(is_number, cells[2:])):
                continue
            rows += 1
            name = comment.partition(self.separator)[0]
            # `#tag` is a name, as is `# of children` if it is used again, but `#3` and `# a` are put aside.
            if re.match(r"#[^\s#0-9]", name) or (rows <= 20 and len(name) > 1 and name in self._text):
                advice = "Start a comment with ##, or put the name in quotation marks."
                raise self.source.error(f"{shown(comment)} may be a comment or a row. {advice}", line)
        for count, noun in ((len(self.titles), "title line"), (rows, "commented row")):
            if count:
                self.source.notes.append(f"{counted(count, noun)} skipped")

    def _as_told(self, rows: list[Row]) -> tuple[int, bool]:
        """What `_find_body` finds, but with the last word to `header=` on a row that may be either."""
        start, headed = self._find_body(rows)
        told = "auto" if self._narrow else self.source.reading.header
        if told == "no" and headed and any(map(is_number, rows[start - 1][1])):
            return start - 1, False
        numbered = rows[start][1] == pandas.NUMBERED and not (headed and len(rows[start - 1][1]) >= 3)
        if told == "yes" and (numbered or not start) and start + 1 < len(rows):
            return start + 1, True
        return start, headed

    def _find_body(self, rows: list[Row]) -> tuple[int, bool]:
        """Where the body starts among `rows`, and whether the row before it is a header."""
        declared, grid = "identifiers" in self.remarks, [cells for _, cells in rows]
        for index, (cells, below) in enumerate(pairwise(grid)):
            if (
                names_columns(cells)
                or pandas.heads_edges(cells, grid[index + 1 :])
                or _heads_matrix(cells, below, declared)
            ):
                return index + 1, True
            numbers = list(map(is_number, cells))
            if sum(numbers[:3]) > 1 or (any(numbers[2:]) and self.separator != WHITE_SPACE):
                break  # no title looks like this
            if (
                not (self._narrow or any(numbers))
                and len(cells) == len(below) > 1
                and all(map(is_number, below))
            ):
                return index + 1, True
        start = next((index for index, (_, cells) in enumerate(rows) if self._holds_data(cells)), None)
        if start is None:
            line, cells = rows[-1]
            last = shown(self.separator.join(cells))
            raise self.source.no_model(f"expected a table of numbers, and found none up to {last}.", line)
        # A header has a name for each column, or for all but a column of row names.
        width = len(rows[start][1])
        return start, start > 0 and len(rows[start - 1][1]) >= max(width - 1, min(width, 2))

    def _holds_data(self, cells: list[str]) -> bool:
        numbers = list(map(is_number, cells))
        if len(cells) <= 2:
            if self._narrow and cells == ["", "0"]:
                return False  # pandas' header for a series without a name
            titled = self.separator == WHITE_SPACE and numbers == [False, True] and not self._narrow
            return is_missing(cells[-1]) or (any(numbers) and not titled)
        if self.separator != WHITE_SPACE:
            return any(numbers)
        weighted = numbers[2] and cells[1] != "="  # a title's words are cells too, as in `n = 20`
        return numbers[0] or weighted or 2 * sum(numbers) > len(cells)

    def _selected(self, line: int, cells: list[str]) -> Row:
        if "".join(cells[: self._margin]).strip():
            raise self.source.error("this row starts further left than those above.", line)
        cells = cells[self._margin :]
        if not self._columns:
            return line, cells
        if len(trimmed(cells)) > self.width:
            raise self.source.error("this row has more cells than those above.", line)
        return line, [cells[column] for column in self._columns if column < len(cells)]


def _tidied(rows: list[Row], margin: int = 0) -> list[Row]:
    return [(line, [cell.strip() for cell in trimmed(cells[margin:])]) for line, cells in rows]


def _leading_blanks(cells: list[str]) -> int:
    return next(index for index, cell in enumerate(cells) if cell.strip())


def _heads_matrix(cells: list[str], below: list[str], declared: bool) -> bool:
    """Whether `cells` are a corner and the names of columns, and `below` is the row of one of them."""
    corner = _leading_blanks(below)
    names = cells[corner + 1 :]
    values = ["0" if cell in NO_DIAGONAL else cell for cell in below[corner + 1 :]]
    if (
        below[corner] not in names
        or is_number(cells[corner])
        or not all(map(is_number, filter(None, values)))
    ):
        return False
    if declared or not any(map(is_number, names)):
        return len(values) <= len(names)
    # Numbers for names. `a,1,2` above `1,2,3` are edges, and `,1,2` above `1,,3` has a blank diagonal.
    distinct = len(set(names)) == len(names) and all(name.isdigit() or not is_number(name) for name in names)
    return distinct and (len(names) > 2 or (not cells[corner] and any(values[:1])))


def _without_comments(text: str) -> tuple[str, list[tuple[int, str]]]:
    """`text` with its comment lines left blank, and those lines with their numbers."""
    comments: list[tuple[int, str]] = []
    if (last := max(map(text.rfind, "#%"))) < 0:
        return text, comments
    end = text.find("\n", last) + 1 or len(text)
    line, position = 1, 0
    for comment in _COMMENT.finditer(text, 0, end):
        line, position = line + text.count("\n", position, comment.start()), comment.start()
        comments.append((line, comment[0].strip()))
    return _COMMENT.sub("", text[:end]) + text[end:], comments
