"""The fields θ in a file of their own: one row or column of numbers, with or without labels."""

import re
from typing import Any, NamedTuple

import numpy as np

from engine.errors import AmbiguityError
from engine.formats import FORMATS
from engine.formats.arrays.binary import array_in, binary_format
from engine.formats.source import Source, companion
from engine.formats.tables.cells import folded, label_of
from engine.formats.tables.columns import column_kinds, plain_name
from engine.formats.tables.numerals import counts_up, is_number, whole_number
from engine.formats.tables.rows import Row, trimmed
from engine.formats.tables.table import InputTable
from engine.model.couplings import real_numbers
from engine.runtime.arrays import Floats
from engine.wording import counted, shown

_NAMES = {"theta", "th", "θ", "h", "field", "fields", "threshold", "thresholds", "bias", "value"}


class _Listing(NamedTuple):
    names: list[str]
    """Empty if the fields have no labels."""
    numbers: list[str]
    lines: list[int]


def read_fields(model_source: Source, n: int, labels: list[str] | None) -> Floats:
    """The file that `fields=` names, in the order of the model's spins."""
    path = companion(model_source.reading.fields, model_source.path)
    source, by_label = Source.at(path, model_source.reading.replace(sheet="")), False
    with source.blamed():
        if (kind := binary_format(source)) == "npy":
            fields = as_vector(source, array_in(source), n, "the array")
        elif kind:
            with FORMATS[kind].code().opened(source) as variables:
                fields = variables.fields(n)
        else:
            fields, by_label = _from_table(_table_in(source), labels or list(map(str, range(n))))
    model_source.notes.append(f"fields from {source.path.name} {'by label' if by_label else 'in order'}")
    return fields


def as_vector(source: Source, array: Any, n: int, name: str) -> Floats:
    """n fields from a row or a column of them, or from one number for all."""
    if array.shape not in ((n,), (n, 1), (1, n), (), (1, 1)):
        cause = f"{name} has shape {array.shape}."
        raise source.error(f"{cause} Give one field for each of {counted(n, 'spin')}.")
    values = real_numbers(array.toarray() if hasattr(array, "toarray") else array, name)
    return np.broadcast_to(values.ravel(), n).copy()


def _table_in(source: Source) -> InputTable:
    try:
        return InputTable(source, narrow=True)
    except AmbiguityError:
        if source.suffix == ".xlsx":  # sheet= is the model's
            raise source.error("the workbook has several sheets. Save the fields on their own.") from None
        raise


def _from_table(table: InputTable, labels: list[str]) -> tuple[Floats, bool]:
    """The fields, and whether they were matched by label."""
    for name in ("clamp", "offset", "scale"):
        if name in table.remarks:
            raise table.source.error(f"it has a line # {name}. Move that to the model's own file.")
    rows, n = [(line, trimmed(cells)) for line, cells in table.body()], len(labels)
    if not table.header and _starts_with_numbering([cells for _, cells in rows], n):
        table.header = rows.pop(0)
    listing = _across(table, *rows[0]) if len(rows) == 1 and n > 1 else _down(table, rows, labels)
    values = table.numerals.read(listing.numbers, listing.lines)
    # R and pandas number the rows of a vector that has no names.
    if listing.names and (set(listing.names) == set(labels) or not counts_up(listing.names, n)):
        return values[_places(table.source, listing, labels)], True
    if len(values) != n:
        cause = f"it has {counted(len(values), 'field')} for a model of {counted(n, 'spin')}."
        raise table.source.error(f"{cause} Give one for each.", listing.lines[-1])
    return values, False


def _starts_with_numbering(rows: list[list[str]], n: int) -> bool:
    """Whether the first row is the numbers above a row of n fields, or pandas' 0 above a column of them."""
    if len(rows) == 2 and n > 2:
        return counts_up(rows[0], n) or (rows[0][0] == "" and counts_up(rows[0][1:], n))
    # One too many, and the only one without a decimal mark, where others are printed as 1.0 or 0.52731.
    if len(rows) != n + 1 or rows[0] != ["0"] or not all(re.search("[.,e]", row[-1]) for row in rows[1:]):
        return False
    return sum(bool(re.search(r"[.,](0$|[0-9]{5})", row[-1])) for row in rows[1:]) > 1


def _across(table: InputTable, line: int, cells: list[str]) -> _Listing:
    header = table.header[1] if table.header else []
    if len(cells) > 1 and (header[:1] == [""] or len(header) == len(cells) - 1 or not is_number(cells[0])):
        cells = cells[1:]  # the row's own name
    names = list(map(label_of, header[-len(cells) :]))
    return _Listing(names if len(names) == len(cells) else [], cells, [line] * len(cells))


def _down(table: InputTable, rows: list[Row], labels: list[str]) -> _Listing:
    lines = [line for line, _ in rows]
    if _split_at_decimal_commas(table, rows, labels):
        return _Listing([], [",".join(cells) for _, cells in rows], lines)
    label, field = _columns(table)
    width = max(len(table.header[1]) if table.header else 0, len(rows[0][1]))
    for line, cells in rows:
        if not max(label or 0, field) < len(cells) <= width:
            raise table.source.error("each row must hold one field, or each a label and a field.", line)
    names = [] if label is None else [label_of(cells[label]) for _, cells in rows]
    return _Listing(names, [cells[field] for _, cells in rows], lines)


def _split_at_decimal_commas(table: InputTable, rows: list[Row], labels: list[str]) -> bool:
    """Whether this is one column of numbers such as 0,25, rather than labels and whole numbers."""
    if table.separator != "," or not all(len(cells) <= 2 and is_number(",".join(cells)) for _, cells in rows):
        return False
    if any("." in cell for _, cells in rows for cell in cells) or table.source.reading.decimal == "point":
        return False
    if table.header or table.source.reading.decimal == "comma":
        return not table.header or len(table.header[1]) == 1
    firsts = [cells[0] for _, cells in rows]
    labelled = set(firsts) <= set(labels) and len(set(firsts)) == len(firsts)
    return not (labelled or counts_up(firsts, len(rows)))


def _columns(table: InputTable) -> tuple[int | None, int]:
    """The column of labels, if there is one, and the column of fields."""
    numeric, text = column_kinds(table.sample)
    width = max(len(cells) for _, cells in table.sample)
    header = table.header[1] if table.header else []
    header = [""] * (width - len(header)) + header
    fields = [column for column in numeric if plain_name(header[column]) in _NAMES]
    if not fields:  # a first column of two, or one without a name, holds labels
        fields = [column for column in numeric if column or (width > 2 and header[0])] or numeric
    if len(fields) != 1:
        raise table.source.error(
            "cannot tell which column holds the fields. Name it theta in a header.", table.sample[0][0]
        )
    # Names label better than numbers do, and numbers under a heading better than those of the rows.
    others = text + sorted(set(numeric) - set(fields), key=lambda column: (not header[column], column))
    return others[0] if others else None, fields[0]


def _places(source: Source, listing: _Listing, labels: list[str]) -> list[int]:
    """Where each spin's field is in `listing`."""
    spins = {label: spin for spin, label in enumerate(labels)}
    if not spins.keys() >= set(listing.names):
        loose = {folded(label): spin for label, spin in spins.items()}
        spins = (loose if len(loose) == len(spins) else {}) | spins
    places = [-1] * len(labels)
    for place, (name, line) in enumerate(zip(listing.names, listing.lines, strict=True)):
        if name not in spins:
            number = whole_number(name)
            if (key := folded(name) if number is None else str(number)) not in spins:
                raise source.error(f"the model has no spin {shown(name)}.", line)
            spins[name] = spins[key]
        if (earlier := places[spins[name]]) >= 0:
            raise source.error(f"{shown(name)} already has a field, on line {listing.lines[earlier]}.", line)
        places[spins[name]] = place
    if -1 in places:
        cause = f"there is no field for {shown(labels[places.index(-1)])}."
        raise source.error(f"{cause} Give one for each spin.", listing.lines[-1])
    return places
