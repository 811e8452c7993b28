"""Edge tables: rows of i, j and w, where i and j are numbers or names, and `i i h` is a field."""

from itertools import chain, takewhile
from pathlib import Path

from engine.formats.source import Source
from engine.formats.tables import pandas
from engine.formats.tables.cells import lines_of
from engine.formats.tables.columns import (
    Columns,
    chosen_columns,
    column_kinds,
    find_columns,
    is_surely_header,
    names_columns,
)
from engine.formats.tables.entries import Entries
from engine.formats.tables.names import checked_names, stand_as_written
from engine.formats.tables.numerals import is_number
from engine.formats.tables.rows import Row
from engine.formats.tables.table import InputTable
from engine.formats.tables.writing import END, as_table, label_cells, separator_for
from engine.model import IsingModel
from engine.runtime.atomic import atomic_write
from engine.wording import shown


def read(source: Source) -> IsingModel:
    table = InputTable(source)
    header = _header(table)
    headed = header is not None and names_columns(header[1])
    literal = bool(table.remarks.choice("identifiers", ["names"]))
    entries = Entries.of(table, *_layout(table, header), literal=literal)
    table.remarks.require_whole(len(entries.lines), int(entries.lines[-1]))
    if source.reading.header != "yes" and not headed:
        _require_first_row_settled(table, entries)
    table.account_for_skipped_lines()
    if entries.numbers is None and not literal:
        entries = checked_names(entries, headed)
    return entries.without_repeats().terms().model(source, table.remarks)


def _header(table: InputTable) -> Row | None:
    """The row that names the columns. It may be a comment, as `numpy.savetxt` writes it."""
    first_line, first = table.sample[0]
    if table.header:
        line, names = table.header
        if pandas.is_edge_header(names) and not table.source.reading.columns:
            table.source.notes.append(f"header on line {line}")
            return line, [*names[:-3], "i", "j", "w"]
        # R's write.table numbers the rows, in quotation marks, and leaves that column out of the header.
        numbered = all(
            cells[0] == str(number) and len(cells) == len(names) + 1
            for number, (_, cells) in enumerate(table.sample, 1)
        )
        if numbered and len(names) >= 3 and '\n"1"' in table.source.text:
            return line, ["", *names]
        if names_columns(names) or len(first) <= len(names) <= table.width:
            return table.header
        table.take_header_for_title()
    for line, comment in takewhile(lambda comment: comment[0] < first_line, table.comments):
        if names_columns(names := table.split(comment.lstrip("#% "))) and len(names) == len(first):
            return line, names
    return None


def _layout(table: InputTable, header: Row | None) -> tuple[Columns, int]:
    """The columns of i, j and w, and the most cells that a row may have."""
    source, names = table.source, header[1] if header else []
    width = len(names) or max(len(cells) for _, cells in table.sample)
    if source.reading.columns:
        columns = chosen_columns(source.reading.columns, names, width)
    elif header:
        columns = find_columns(source, header, table.sample)
    else:
        filled = sorted(chain(*column_kinds(table.sample)))
        columns = (filled[0], filled[1], filled[2]) if len(filled) == 3 else (0, 1, 2)
        for line, cells in table.sample:
            if any(map(is_number, cells[columns[2] + 1 :])):
                raise source.error(
                    f"this row has {len(cells)} cells, so it is neither i, j, w nor part of a square matrix. "
                    "Add a header such as source,target,weight, or choose with columns=1,2,3.",
                    line,
                )
    picked = ",".join(str(column + 1) for column in columns)
    source.resolved.update(header="yes" if header else "no", columns=picked)
    if names and not (names_columns(names) and names[:-3] in ([], [""])):
        source.notes.append("columns " + " ".join(shown(names[column]) for column in columns))
    elif width > 3:
        source.notes.append(f"3 of {width} columns")
    return columns, max(width, 3)


def _require_first_row_settled(table: InputTable, entries: Entries) -> None:
    """Ask about an edge that may be a header, and about a header or a title that may be a faulty edge."""
    source, (first_line, first) = table.source, table.sample[0]
    asking = source.reading.header == "auto"
    if (
        asking
        and first == pandas.NUMBERED
        and len(entries.lines) > 1
        and not (table.header and len(table.header[1]) >= 3)
    ):
        raise source.question(
            "this may be an edge, or the numbers that pandas gives to columns.",
            {"header=yes": "it numbers the columns", "header=no": "it is an edge"},
            first_line,
        )
    if table.header and (
        pandas.is_edge_header(table.header[1]) or _is_named_in_columns(source, table.header[1])
    ):
        return
    for line, cells in [*filter(None, [table.header]), *table.titles]:
        known = any(cell in entries.names for cell in cells[:2])
        if len(cells) < 2 or (len(cells) > max(table.width, 3) and not known) or cells[1] == "=":
            continue
        if entries.numbers is not None and not is_number(cells[0]) and not (known and len(cells) > 2):
            continue  # words above numbered spins
        if is_surely_header(cells) and not known:
            return  # and what is above a header is no row
        cause = f"{shown(cells[2])} is not a finite number" if cells[2:] else "this edge has no weight"
        if not asking:
            raise source.error(f"{cause}. If the row is a title, start it with #.", line)
        raise source.question(
            f"{cause}, unless the row is no edge.", {"header=yes": "it is a header or a title"}, line
        )


def _is_named_in_columns(source: Source, header: list[str]) -> bool:
    return any(
        word.strip() in header for word in source.reading.columns.split(",") if word and not is_number(word)
    )


def write(model: IsingModel, path: Path) -> None:
    """The fields come first, so that every spin appears, and in its place."""
    cells, edges = label_cells(model, path), model.edges
    row = separator_for(path).join(["{}"] * 3) + "\n"
    remarks = {"identifiers": "names"} if model.labelled and not stand_as_written(model.labels) else {}
    weights, fields, opening = as_table(model, path, model.n + edges.size, **remarks)
    with atomic_write(path) as file:
        file.write(opening + row.format("source", "target", "weight").encode())
        file.writelines(lines_of(row, cells, cells, fields))
        file.writelines(lines_of(row, cells[edges.first], cells[edges.second], weights))
        file.write(END)
