"""Matrix tables: a square of numbers, symmetric or one triangle, with or without names."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.errors import FileError
from engine.formats.arrays.binary import require_entries
from engine.formats.matrices import Matrix, side_of_triangle
from engine.formats.source import Source, lines_in
from engine.formats.tables.cells import folded, label_of, spelled
from engine.formats.tables.columns import column_kinds, plain_name
from engine.formats.tables.numerals import NO_DIAGONAL, counts_up, is_number
from engine.formats.tables.rows import WHITE_SPACE, trimmed
from engine.formats.tables.table import InputTable
from engine.formats.tables.writing import END, as_table, label_cells, separator_for
from engine.model import IsingModel
from engine.model.edges import MAX_DENSE_SPINS
from engine.runtime.arrays import Floats
from engine.runtime.atomic import atomic_write
from engine.wording import counted, shown


class _Outline(NamedTuple):
    """What is known of a row before its numbers are read."""

    line: int
    first: str
    cells: int
    filled: int
    """The cells up to the last that is not blank."""


def read(source: Source) -> IsingModel:
    table = InputTable(source)
    try:
        matrix, remarks = read_matrix(table), table.remarks
    finally:  # A row that was taken for a comment is the likelier cause of a wrong shape.
        table.account_for_skipped_lines()
    if matrix.lines:
        remarks.require_whole(len(matrix.lines), matrix.lines[-1])
    return matrix.terms(remarks.choice("diagonal", ["fields", "ignore"])).model(source, remarks)


def read_matrix(table: InputTable) -> Matrix:
    source = table.source
    if (flat := _flat(table)) is not None:
        return Matrix(source, flat)
    _drop_text_columns(table)
    line, first = table.sample[0]
    require_entries(source, (len(first), len(first)), (len(first) - 1) ** 2, line)
    rows = [_Outline(line, label_of(row[0]), len(row), len(trimmed(row))) for line, row in table.body()]
    header = list(map(label_of, table.header[1])) if table.header else []
    skip = int(not header and len(rows) > 2 and counts_up(first, len(rows) - 1))  # pandas' column numbers
    if skip:
        header, rows = first, rows[1:]
    n = len(rows)
    named = _has_row_names(header, rows)
    starts = _first_columns(source, rows, named, bool(header))
    require_entries(source, (n, n), n * n, line)
    if table.header and len(header) not in (n, n + named):
        if rows[0].first in header or (table.separator != WHITE_SPACE and len(header) > 2):
            cause = f"the header has {counted(len(header), 'cell')} for {counted(n, 'row')}."
            raise source.error(f"{cause} If it is a title, start it with #.", table.header[0])
        table.take_header_for_title()
        header = []
    if table.header and not named:
        _require_no_title(table, *table.header)
    source.resolved["header"] = "yes" if header else "no"
    values = _values(table, skip, named, starts)

    lines = [row.line for row in rows]
    above, beside = header[-n:], [row.first for row in rows] if named else []
    if order := _column_order(above, beside):
        values, above = values[:, order], beside
    advice = "Are its rows in the order of its columns? " if bool(above) != bool(beside) else ""
    return Matrix(source, values, _labels(source, above, beside, lines), lines, advice)


def _flat(table: InputTable) -> Floats | None:
    """The numbers of a table that is one column or one row, if they are as many as some n has pairs."""
    widths = [len(cells) for _, cells in table.sample]
    if set(widths) != {1} and (len(widths) > 1 or table.header or not is_number(table.sample[0][1][0])):
        return None
    rows = [(line, trimmed(cells)) for line, cells in table.body()]
    if len(rows) > 1 and any(len(cells) > 1 for _, cells in rows):
        return None
    cells = [cell for _, row in rows for cell in row]
    if not side_of_triangle(len(cells)):
        return None
    table.take_header_for_title()
    return table.numerals.read(cells, [line for line, _ in rows], per_line=widths[0])


def _require_no_title(table: InputTable, line: int, names: list[str]) -> None:
    """Words that only spaces set apart may be a sentence, unless they are letters, numbered or quoted."""
    if table.separator != WHITE_SPACE or table.source.reading.header != "auto":
        return
    typed = next(islice(lines_in(table.source.text), line - 1, None))
    if not (typed.lstrip()[0] == '"' or all(len(name) == 1 or re.search("[0-9]", name) for name in names)):
        raise table.source.question(
            f"{shown(typed.strip())} has as many words as the matrix has columns.",
            {"header=yes": "they name the spins", "header=no": "it is a title"},
            line,
        )


def _drop_text_columns(table: InputTable) -> None:
    """Under a header, the column that names the rows may be anywhere, and there may be others of remarks."""
    _, text = column_kinds(table.sample)
    if not table.header or text in ([], [0]) or len(table.sample) < 2:
        return
    header, first = table.header[1], table.sample[0][1]
    names = [column for column in text if column < len(first) and first[column] in header][:1]
    names = names or [column for column in text if column == 0]
    width = max(len(header), *(len(cells) for _, cells in table.sample))
    table.select(names + [column for column in range(width) if column not in text])
    if len(text) > len(names):
        table.source.notes.append(f"{counted(len(text) - len(names), 'column')} of text skipped")


def _has_row_names(header: list[str], rows: list[_Outline]) -> bool:
    firsts, n = [row.first for row in rows], len(rows)
    if header[:1] == [""] or (firsts[0] and not any(map(is_number, firsts[:2]))):
        return True
    if len(header) == n + 1:
        return set(header[1:]) == set(firsts) or counts_up(firsts, n, starts=(1,))
    # R's write.table has no corner, and pandas may number the rows and leave out the header.
    vouched = len(header) == n or (not header and n > 2 and counts_up(firsts, n))
    return vouched and all(row.filled == n + 1 for row in rows)


def _column_order(above: list[str], beside: list[str]) -> list[int]:
    """The column of each row's name, if the two sides have the same names but for their order and case."""
    if above != beside:
        for key in (str, folded):
            places = {key(name): place for place, name in enumerate(above)}
            if len(places) == len(beside) and places.keys() == set(map(key, beside)):
                return [places[key(name)] for name in beside]
    return []


def _first_columns(source: Source, rows: list[_Outline], named: bool, headed: bool) -> list[int]:
    """The column of each row's first number. Rows are full, or else they form a triangle."""
    n, lengths = len(rows), [row.filled - named for row in rows]
    if all(row.filled <= n + named <= row.cells for row in rows):
        return [0] * n
    if lengths == list(range(1, n + 1)) or (headed and lengths == list(range(n))):
        return [0] * n
    if lengths == list(range(n, 0, -1)):
        return list(range(n))
    usual = Counter(lengths).most_common(1)[0][0]
    for row, length in zip(rows, lengths, strict=True):
        if length > usual or row.cells - named < usual:
            raise source.error(
                f"this row has {counted(length, 'number')}, and others have {usual:,}.", row.line
            )
    cause = f"the matrix has {counted(n, 'row')} of {counted(usual, 'number')}, and must be square."
    if n < usual:
        raise source.error(f"{cause} It may have been cut short.", rows[-1].line)
    raise source.no_model(f"{cause} An edge table needs rows of i, j, w.", rows[-1].line)


def _values(table: InputTable, skip: int, named: bool, starts: list[int]) -> Floats:
    """The matrix, in which a blank is 0."""
    n = len(starts)
    values, done, has_blanks = np.zeros((n, n)), 0, False
    for lines, rows in table.blocks(skip):
        cells: list[str] = []
        for spin, row in enumerate(rows, done):
            start = starts[spin]
            own = row[named : named + n - start]
            if "".join(own[spin - start : spin - start + 1]).strip() in NO_DIAGONAL:
                own[spin - start] = "0"
            cells += [""] * start + own + [""] * (n - start - len(own))
        if "" in cells:
            cells, has_blanks = [cell or "0" for cell in cells], True
        numbers = table.numerals.read(cells, lines, per_line=n)
        values[done : done + len(rows)] = numbers.reshape(-1, n)
        done += len(rows)
    if has_blanks and not (named or table.header) and values.diagonal().any():
        raise table.source.error(
            "with blanks and no names, it is not clear where the diagonal is. Write 0 in each blank.",
            table.sample[0][0],
        )
    return values


def _labels(source: Source, above: list[str], beside: list[str], lines: list[int]) -> list[str] | None:
    """The spins' names. Where the two sides differ, one may merely be numbered, or be respelled by R."""
    n = len(lines)
    labels = above if above and (not beside or counts_up(beside, n)) else beside
    if above and beside and above != beside and not (counts_up(above, n) or counts_up(beside, n)):
        for place, (line, column, row) in enumerate(zip(lines, above, beside, strict=True), 1):
            if plain_name(column) not in (plain_name(row), f"x{plain_name(row)}", f"v{place}", f"x{place}"):
                cause = f"this row is named {shown(row)}, but its column is {shown(column)}."
                raise source.error(f"{cause} Rows and columns need the same names.", line)
        source.notes.append("named by its rows")
    seen = set()
    for label, line in zip(labels, lines, strict=False):
        if not label or label in seen:
            cause = f"the name {shown(label)} is repeated" if label else "a spin has no name"
            raise source.error(
                f"{cause}. Give each spin its own.", line if labels is beside else lines[0] - 1
            )
        seen.add(label)
    return labels if labels and not counts_up(labels, n, starts=(0,)) else None


def write(model: IsingModel, path: Path) -> None:
    """The fields go on the diagonal, and a remark says so."""
    if model.n > MAX_DENSE_SPINS:
        raise FileError(
            f"Cannot write {path}: a matrix holds at most {MAX_DENSE_SPINS:,} spins. "
            "Save an edge table, or .npz."
        )
    names, separator = label_cells(model, path).tolist(), separator_for(path)
    # The last number is on the diagonal. Only if that holds fields could a cut go unseen.
    has_fields = model.spins == "01" or model.fields.any()
    remarks = {"diagonal": "fields"} if has_fields else {}
    if any(is_number(label) and not label.isdigit() for label in model.labels):
        remarks["identifiers"] = "names"
    weights, fields, opening = as_table(model, path, model.n if has_fields else None, **remarks)
    w = model.edges.dense(weights)
    np.fill_diagonal(w, fields)
    with atomic_write(path) as file:
        file.write(opening + f"{separator.join(['', *names])}\n".encode())
        for name, row in zip(names, w, strict=True):
            file.write(f"{separator.join([name, *spelled(row)])}\n".encode())
        file.write(END if has_fields else b"")
