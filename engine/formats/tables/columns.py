"""What the columns of a table hold, and which of an edge table's are the two spins and the weight."""

import re
from itertools import zip_longest
from typing import TypeAlias

from engine.errors import SettingError, suggestion
from engine.formats.source import Source
from engine.formats.tables.numerals import NO_DIAGONAL, is_number
from engine.formats.tables.rows import Row

Columns: TypeAlias = tuple[int, int, int]
"""The positions of i, j and w in a row."""

_ENDS = [
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("from", "to"),
    ("head", "tail"),
    ("first", "second"),
    ("row", "col"),
    ("row", "column"),
    ("i", "j"),
    ("u", "v"),
]
_PAIRED = {"1": "2", "a": "b", "i": "j"}  # as in node1 and node2
_WEIGHTS = {"weight", "weights", "edgeweight", "w", "wij", "j", "jij", "q", "qij"}
_WEIGHTS |= {"coupling", "couplings", "value", "bias", "strength", "interaction"}
_MEASURES = {"score", "r", "rho", "cor", "corr", "correlation", "coef", "coefficient", "estimate", "energy"}
"""Names that mark a header, but do not single out the weights among several columns."""


def column_kinds(sample: list[Row]) -> tuple[list[int], list[int]]:
    """The columns that have a number, and those that have only text."""
    numeric, text = [], []
    for column, cells in enumerate(zip_longest(*(cells for _, cells in sample), fillvalue="")):
        if any(map(is_number, cells)):
            numeric.append(column)
        elif any(cells) and (all(cells) or "".join(cells) not in NO_DIAGONAL):
            text.append(column)
    return numeric, text


def plain_name(name: str) -> str:
    """A column's name without its case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def is_surely_header(cells: list[str]) -> bool:
    """Whether `cells` name a column as only a header would, so that they are no edge with a faulty weight."""
    keys = {plain_name(cell) for place, cell in enumerate(cells) if place > 1 or len(cell) > 1}
    ends = any(set(pair) <= keys for pair in _ENDS if len(pair[0]) > 1)
    return ends or not cells[0] or bool(keys & (_WEIGHTS | _MEASURES)) or cells[:3] == ["V1", "V2", "V3"]


def names_columns(cells: list[str]) -> bool:
    """Whether `cells` are without doubt the header of an edge table."""
    ends = _ends(cells) if len(cells) < 50 else []
    return bool(ends and _weights(cells, ends)) and not any(map(is_number, cells))


def find_columns(source: Source, header: Row, sample: list[Row]) -> Columns:
    """The columns of i, j and w: by their names, or by what they hold, or else in that order."""
    line, names = header
    named = [column for column, name in enumerate(names) if name]  # one without a name numbers the rows
    numeric, text = ([column for column in kind if column in named] for kind in column_kinds(sample))
    ends = _ends(names) or (text if len(text) == 2 else [])
    weights = _weights(names, ends)
    if not ends and len(named) == 3:
        ends = [column for column in named if [column] != weights][:2]
    if not ends:
        raise source.no_model(
            "cannot tell which columns hold the two spins and the weight. Give their names or numbers, "
            "as in columns=1,2,3.",
            line,
        )
    numeric, others = ([column for column in kind if column not in ends] for kind in (numeric, named))
    weights = [column for column in weights if column in numeric] or weights or numeric or others[:1]
    if not weights:
        raise source.error("there is no column of weights. Add one, named weight.", line)
    if len(weights) > 1:
        prefix = f"columns={ends[0] + 1},{ends[1] + 1}"
        choices = {f"{prefix},{column + 1}": f"the weights are under {names[column]!r}" for column in weights}
        raise source.question("several columns may hold the weights.", choices, line)
    return ends[0], ends[1], weights[0]


def chosen_columns(choice: str, names: list[str], width: int) -> Columns:
    """The columns that `columns=` gives by their names, or by their numbers from 1."""
    known = {name.lower(): column for column, name in enumerate(names) if name}
    known |= {name: column for column, name in enumerate(names) if name}
    known |= {str(column + 1): column for column in range(width)}
    columns = []
    for word in map(str.strip, choice.split(",")):
        if (column := known.get(word, known.get(word.lower()))) is None:
            raise SettingError(f"There is no column {word!r}. {suggestion(word, names or known)}", "columns")
        columns.append(column)
    if len(columns) != 3 or len(set(columns)) != 3:
        raise SettingError("columns must name three different columns, as in from,to,score.", "columns")
    return columns[0], columns[1], columns[2]


def _ends(names: list[str]) -> list[int]:
    if "i" in names and "j" in names:  # a capital J beside them is the coupling
        return [names.index("i"), names.index("j")]
    keys = list(map(plain_name, names))
    paired = [(key, key[:-1] + _PAIRED[key[-1]]) for key in keys if len(key) > 1 and key[-1] in _PAIRED]
    usual = [pair for pair in _ENDS if set(pair) <= set(keys)]
    pairs = usual[:1] or [pair for pair in paired if pair[1] in keys]
    return list(map(keys.index, pairs[0])) if len(pairs) == 1 else []


def _weights(names: list[str], ends: list[int]) -> list[int]:
    return [
        column for column, name in enumerate(names) if column not in ends and plain_name(name) in _WEIGHTS
    ]
