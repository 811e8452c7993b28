"""Which of a column's two values is the 1, and which cells are missing."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from engine.errors import AmbiguityError, ModelError
from engine.formats.data.dataset import Coding, Dataset
from engine.formats.data.settings import DataReading
from engine.formats.tables.cells import folded
from engine.formats.tables.numerals import is_missing, is_number
from engine.wording import counted, named, shown

MISSING = 2
"""The code of a missing cell. A column's values have 0 and 1, in the order in which they appear."""
BLANK = "blank"
YES = {"1", "+", "yes", "y", "true", "t", "on", "present", "yea", "aye", "ja", "oui", "wahr", "vrai"}
NO = {"0", "-1", "-", "no", "n", "false", "f", "off", "absent", "nay", "nein", "non", "falsch", "faux"}

Place: TypeAlias = Callable[[int], str]
"""Names a row of the input for a message, as in `line 3`."""

_USUAL_NUMBERS = ({"0", "1"}, {"-1", "1"}, {"1", "2"})
_GAPS = {BLANK, "<na>", "nat", "missing", "unknown", "n.a", "–", "—"}
_NEGATION = re.compile(r"\b(?:un|in|im|ir|il|dis|non)[-_ ]?")
_SIGNS = str.maketrans("−–,", "--.")


def value_of(cell: str) -> str:
    """What all spellings of a value have in common.

    >>> value_of(" Yes"), value_of("+1,0"), value_of("−1"), value_of("")
    ('yes', '1', '-1', 'blank')
    """
    word = folded(cell.strip().strip("'\""))
    if is_number(word) and len(re.findall("[.,]", word)) < 2:
        return f"{float(word.translate(_SIGNS)) + 0.0:.15g}"
    return word.replace("−", "-") or BLANK


class Vocabulary:
    """What the settings, and common use, say of values."""

    def __init__(self, reading: DataReading, signs: bool) -> None:
        """A dash is a missing cell, unless the table is written in `signs`."""
        self.ones, self.zeros, self.missing = (
            {value_of(word) for word in listed.split(",") if word.strip()}
            for listed in (reading.ones, reading.zeros, reading.missing)
        )
        self.told = self.ones | self.zeros | ({"-"} if signs else set())

    def is_gap(self, value: str) -> bool:
        return value in self.missing or (value not in self.told and (value in _GAPS or is_missing(value)))

    def rank(self, value: str) -> tuple[int, int, float, str]:
        """Of two values, the 1 is the one told, or the larger number, or the yes, or the later word."""
        told = (value in self.ones) - (value in self.zeros)
        if is_number(value):
            return told, 1 if float(value) > 0 else -1, float(value), ""
        denial = value in NO or value.startswith(("no ", "not ", "non-"))
        return told, (value in YES) - denial, 0.0, value

    def ordered(self, values: Sequence[str]) -> list[str]:
        """By `rank`, but that `inactive` comes before `active`, and `low` before `high`."""
        values = sorted(values, key=self.rank)
        first, last = values[0], values[-1]
        affirmed = (last[: found.start()] + last[found.end() :] for found in _NEGATION.finditer(last))
        denies = first in affirmed or (first, last) == ("high", "low")
        return values[::-1] if denies and self.told.isdisjoint(values) else values


class RowError(Exception):
    """A fault in one row. Its arguments are the row's place and the error."""


class CodedColumn(dict[str, int]):
    """The code of each spelling that a column has had. Looking up another one adds it, or refuses it."""

    def __init__(self, name: str, vocabulary: Vocabulary, here: Callable[[], str]) -> None:
        """`name` is its label, or else its number from 1. `here` names the row that is being read."""
        self.name, self.vocabulary, self._here = name, vocabulary, here
        self.found: list[str] = []
        self.gaps: list[str] = []
        self._places: dict[str, str] = {}

    def __missing__(self, cell: str) -> int:
        if self.vocabulary.is_gap(value := value_of(cell)):
            self.gaps.append(value)
            return self.setdefault(cell, MISSING)
        if value not in self.found:
            self.found.append(value)
            self._places[value] = self._here()
            if len(self.found) > 2:
                raise self._third()
        return self.setdefault(cell, self.found.index(value))

    def _third(self) -> RowError:
        """The odd value need not be the last to appear, so each is given with its place."""
        *usual, odd = sorted(self.found, key=lambda value: value not in YES | NO)
        suspects = ("0", "-1") if set(self.found) == {"-1", "0", "1"} else (odd,)
        choices = {f"missing={value}": "drop the rows that have it" for value in suspects}
        choices[f"ignore={self.name}"] = "leave the column out"
        if all(map(str.isdigit, self.found)):
            choices[f"counts={self.name}"] = "it says how often each row was seen"
        others = " and ".join(f"{shown(value)} in {self._places[value]}" for value in usual)
        doubt = f"column {shown(self.name)} has a third value, {shown(odd)}, beside {others}."
        return RowError(self._places[odd], AmbiguityError(doubt, choices))


def codings_of(columns: Sequence[CodedColumn], vocabulary: Vocabulary) -> Iterator[Coding]:
    """Each column's coding, once all rows have been read. One with a lone value follows the others."""
    pairs = {tuple(vocabulary.ordered(column.found)) for column in columns if len(column.found) == 2}
    lows, highs = {low for low, _ in pairs}, {high for _, high in pairs}
    numbers = {value for column in columns for value in column.found if is_number(value)}
    for column in columns:
        found = vocabulary.ordered(column.found)
        if not vocabulary.told.intersection(found):
            _require_plain(column, found, numbers, lows | highs)
        if len(found) == 2:
            yield Coding(*found)
        elif (found[0] in lows and found[0] not in highs) or vocabulary.rank(found[0])[:2] < (0, 0):
            yield Coding(found[0], None)
        else:
            yield Coding(None, found[0])


def _require_plain(column: CodedColumn, found: list[str], numbers: set[str], paired: set[str]) -> None:
    """Ask where a value may be a missing cell, or a missing cell a value."""
    name, last = shown(column.name), found[-1]
    if len(found) == 1:
        gap = next((gap for gap in column.gaps if gap not in column.vocabulary.missing), None)
        if gap and last not in paired and last not in NO:
            choices = {f"zeros={gap}": "it is the other value", f"missing={gap}": "drop those rows"}
            raise AmbiguityError(f"column {name} has only {shown(last)} and {shown(gap)}.", choices)
        return
    odd = next((value for value in found if value not in ("0", "1")), last)
    choices = {f"ones={last}": f"{shown(last)} is the 1", f"ignore={column.name}": "leave it out"}
    if set(found) <= numbers:
        doubtful = len(numbers) > 2 and set(found) not in _USUAL_NUMBERS
    else:
        doubtful = set(found) <= YES or set(found) <= NO or not numbers.isdisjoint(found)
    if doubtful:
        choices[f"missing={odd}"] = "drop the rows that have it"
        raise AmbiguityError(f"column {name} has {named(found)}, which may not be its two states.", choices)


def coded_like(data: Dataset, other: Dataset) -> Dataset:
    """These rows with the columns of `other`, coded as there. Without names, columns go by position."""
    if data.n != other.n and not (data.labelled and other.labelled):
        raise ModelError(f"These rows have {counted(data.n, 'column')}, and the fit has {other.n:,}.")
    columns = data.columns_for(other.labels, "the fit")
    flipped = list(map(_is_flipped, other.labels, (data.codings[k] for k in columns), other.codings))
    return replace(data.with_columns(columns, flipped), labels=other.labels, codings=other.codings)


def _is_flipped(label: str, own: Coding, theirs: Coding) -> bool:
    """One spelling of yes and no may stand for another. A value that never occurred may be any word."""
    words, known = [word for word in own if word], [word for word in theirs if word]
    meant = {word: word for word in (*words, *known)}
    if set(meant) <= YES | NO:
        meant = {word: "1" if word in YES else "0" for word in meant}
    if len(set(meant.values())) > 2:
        raise ModelError(f"Column {shown(label)} has {named(words)} here, and {named(known)} in the fit.")
    alike = meant[words[0]] == meant[known[0]]
    return alike != (own.index(words[0]) == theirs.index(known[0]))


def described(labels: Sequence[str], codings: Sequence[Coding], states: Sequence[str]) -> Iterator[str]:
    """A sentence for each coding that is not plain. `states` are the names of x = −1 and x = +1."""
    groups: dict[Coding, list[str]] = {}
    for label, coding in zip(labels, codings, strict=True):
        groups.setdefault(coding, []).append(label)
    for coding, members in groups.items():
        if tuple(coding) == tuple(states):
            continue
        meanings = (f"{shown(word)} is {state}" for word, state in zip(coding, states, strict=True) if word)
        where = "every column" if len(groups) == 1 else f"column{'s' * (len(members) > 1)} {named(members)}"
        yield f"In {where}, {' and '.join(meanings)}."
