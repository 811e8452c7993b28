"""What the first rows of a table show: its header, its orientation, and what each column is for."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from engine.errors import AmbiguityError, FileError, SettingError, SizeError, suggestion
from engine.formats.data.coding import BLANK, NO, YES, Vocabulary, value_of
from engine.formats.data.dataset import MAX_COLUMNS, numbered
from engine.formats.data.settings import DataReading
from engine.formats.tables.cells import label_of
from engine.formats.tables.columns import plain_name
from engine.formats.tables.numerals import counts_up, is_number
from engine.wording import counted, named, shown

HEAD_ROWS = 200
"""The rows from which a layout is judged."""

_COUNTS = re.compile(r"counts?|n|freq|frequency|occurrences|multiplicity|times")
_IDENTIFIER = re.compile(
    r"|unnamed0|index|row|(subject|participant|patient|respondent|record|case|sample|user)?(id)?"
    r"|name|date|time|timestamp|trial|bin"
)
_REMARKS = re.compile(r"(remark|comment|note)s?")


class TableLayout(NamedTuple):
    names: list[str]
    """What the settings call each column: its name, or else its number from 1."""
    labels: tuple[str, ...]
    spins: list[int]
    counts: int | None
    empty: list[int]
    """Columns that have no name and, so far, nothing in them."""
    notes: list[str]


def find_header(rows: Sequence[list[str]], told: str, vocabulary: Vocabulary) -> tuple[int, bool]:
    """The number of titles at the top, and whether a header follows them.

    The later rows show which columns have two values, and what those are. A row of data has such
    values in at least half of such columns. Above it, a header fills most of them, and a title does not.
    """
    value, states, binary = cache(value_of), set(), []
    for column, cells in enumerate(zip_longest(*rows[len(rows) // 2 :], fillvalue="")):
        tally = Counter(word for word in map(value, cells) if not vocabulary.is_gap(word))
        if 3 * sum(count for _, count in tally.most_common(2)) > 2 * tally.total():
            binary.append(column)
            states |= {word for word, _ in tally.most_common(2)}
    for family in ({"0", "1", "-1"}, {word for word in YES | NO if len(word) > 1}):
        states |= family if states & family else set()
    width, headers, start = max(map(len, rows[len(rows) // 2 :])), list[int](), 0
    for start, row in enumerate(rows):
        cells = tuple(row[column] for column in binary if column < len(row))
        filled = [word for word in map(value, cells) if not vocabulary.is_gap(word)]
        full = 2 * len(filled) > len(binary) or len(row) + 1 == width > 2 == len(filled) + 1
        if told == "yes" and full:
            return start, True
        # pandas numbers the columns that have no names.
        numbers = not headers and len(cells) > 2 and counts_up(list(cells), len(cells))
        if 2 * sum(word in states for word in filled) >= len(filled) > 0 and not numbers:
            break
        if full and len(row) <= width + 1:
            headers.append(start)
    else:
        start = 0
    if not headers:
        return next(k for k, row in enumerate(rows) if k == start or _has_gaps(row, vocabulary)), False
    worded = [k for k in headers if len(set(rows[k])) > len(rows[k]) / 2 and not any(map(is_number, rows[k]))]
    return (worded[-1] if worded else headers[0]), told != "no"


def _has_gaps(row: list[str], vocabulary: Vocabulary) -> bool:
    return any(value != BLANK and vocabulary.is_gap(value) for value in map(value_of, row))


def spins_are_rows(rows: int, columns: int, has_names: bool, reading: DataReading) -> bool:
    """A table with far more columns than rows has a spin in each row. With somewhat more, it may have."""
    if reading.spins_in != "auto":
        return reading.spins_in == "rows"
    if has_names or reading.columns or columns <= max(rows, 12):
        return False
    if columns >= max(10 * rows, 100):
        return True
    choices = {"spins_in=columns": f"{columns:,} spins", "spins_in=rows": "each row is a spin"}
    raise AmbiguityError(f"it has {counted(rows, 'row')} and {columns:,} columns.", choices)


def layout_of(
    header: Sequence[str] | None, columns: list[list[str]], reading: DataReading, vocabulary: Vocabulary
) -> TableLayout:
    """`columns` hold the first cells of each."""
    given = [label_of(name) for name in header] if header else [""] * len(columns)
    names = [name or str(column + 1) for column, name in enumerate(given)]
    chosen, ignored, counts = (_chosen(reading, key, names) for key in ("columns", "ignore", "counts"))
    if len(counts) > 1:
        raise SettingError("counts must name one column.", "counts")
    spins = [column for column in chosen or range(len(names)) if column not in ignored + counts]
    empty = [column for column in spins if not (given[column] or "".join(columns[column]).strip())]
    spins, identifiers = [column for column in spins if column not in empty], list[int]()
    for column in [] if chosen else spins.copy():
        role = _role(plain_name(given[column]) if header else None, column, spins, columns, vocabulary)
        if role == "identifier" or (role == "counts" and not counts):
            (counts if role == "counts" else identifiers).append(column)
            spins.remove(column)
    if not spins:
        raise FileError("it has no column with two values.")
    if len(spins) > MAX_COLUMNS:
        raise SizeError(
            f"{len(spins):,} columns are past the limit of {MAX_COLUMNS:,}. Choose with columns=."
        )
    labels = tuple(names[column] for column in spins) if header else numbered(len(spins))
    if len(set(labels)) < len(labels):
        raise FileError(f"two columns are named {shown(Counter(labels).most_common(1)[0][0])}. Rename one.")
    notes = [f"Column {shown(names[column])} says how often each row was seen." for column in counts]
    if identifiers:
        notes.append(
            f"Left out as naming or describing the rows: column {named([names[k] for k in identifiers])}."
        )
    return TableLayout(names, labels, spins, counts[0] if counts else None, empty, notes)


def _role(
    name: str | None, column: int, spins: list[int], columns: list[list[str]], vocabulary: Vocabulary
) -> str:
    """Where it is in doubt, a column is taken for a spin: its third value then brings the question."""
    cells = columns[column]
    values = {value for value in map(value_of, set(cells)) if not vocabulary.is_gap(value)}
    whole, unique = all(map(str.isdigit, values)), len(values) == len(cells)
    numeric = any(map(is_number, values))

    def patterns() -> int:
        """The distinct rows of the other columns."""
        return len(set(zip(*(columns[other] for other in spins if other != column), strict=True)))

    if name is not None and _COUNTS.fullmatch(name) and numeric and not values <= {"-1", "0", "1"}:
        lettered = name == "n" and values >= {"0", "1"} and column != spins[-1]  # as in l, m, n, o
        alike = len(values) == 2 and sum(set(columns[other]) == set(cells) for other in spins) > 1  # 1 and 2
        return "spin" if lettered or (alike and patterns() < len(cells)) else "counts"
    if name is not None and _REMARKS.fullmatch(name) and not (values and values <= YES | NO):
        return "identifier"
    if name is not None and _IDENTIFIER.fullmatch(name) and (unique or (name and len(values) > 3)):
        return "identifier"
    if len(values) < 3 or (len(values) == 3 and len(values & (YES | NO)) > 1):
        return "spin"
    if not whole:
        # Fractions may be weights or measurements. Those that rise in even steps are times.
        rises = np.diff(
            [float(value) for value in map(value_of, cells) if value.replace(".", "", 1).isdigit()]
        )
        clock = len(rises) + 1 == len(cells) and np.allclose(rises, rises[0], rtol=0.01)
        return "identifier" if unique and (clock or not numeric) else "spin"
    listed = patterns()
    steps = {int(value_of(b)) - int(value_of(a)) for a, b in pairwise(cells)} if unique else set()
    if unique and (steps == {1} or listed < len(cells) or (min(steps) > 0 and len(cells) > 2 ** len(spins))):
        return "identifier"
    # Counts stand beside rows that all differ: all there are, or more than the birthday problem allows.
    chance = np.prod(1 - np.ldexp(np.arange(listed), 1 - len(spins)))
    tallied = listed == len(cells) and (chance < 1e-3 or 2 * listed == 2 ** len(spins))
    return "counts" if name is None and tallied and column in (spins[0], spins[-1]) else "spin"


def _chosen(reading: DataReading, setting: str, names: list[str]) -> list[int]:
    """The columns that a setting gives by their names, or else by their numbers from 1."""
    if not (listed := str(getattr(reading, setting))):
        return []
    known = {str(column + 1): column for column in range(len(names))}
    for spelled in (str.lower, str):
        known |= {spelled(name): column for column, name in enumerate(names)}
    columns = []
    for word in [listed] if listed in known else map(label_of, listed.split(",")):
        if (column := known.get(word, known.get(word.lower()))) is None:
            advice = suggestion(word, names, f"There are {named(names)}.")
            raise SettingError(f"There is no column {word!r}. {advice}", setting)
        columns.append(column)
    return list(dict.fromkeys(columns))
