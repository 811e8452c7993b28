"""Rows of i, j and a number, as edge tables, counted lists and COO files have them."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from operator import itemgetter
from typing import Annotated, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from engine.formats.source import Source
from engine.formats.tables.cells import label_of
from engine.formats.tables.columns import Columns
from engine.formats.tables.numerals import whole_number
from engine.formats.tables.rows import trimmed
from engine.formats.tables.table import InputTable
from engine.formats.terms import Terms
from engine.model.couplings import mirrored
from engine.runtime.arrays import Floats, Integers
from engine.wording import counted, shown

_JSON_INTEGERS = msgspec.json.Decoder(list[Annotated[int, msgspec.Meta(ge=0, lt=10**18)]])


@dataclass(frozen=True)
class Entries:
    source: Source
    names: list[str]
    """The identifiers. `first` and `second` are positions among them."""
    first: Integers
    second: Integers
    values: Floats
    lines: Integers
    numbers: Integers | None = None
    """The identifiers as whole numbers, if all of them are. They are then distinct, and in rising order."""

    @classmethod
    def of(
        cls,
        table: InputTable,
        columns: Columns = (0, 1, 2),
        width: int = 3,
        skip: int = 0,
        literal: bool = False,
    ) -> Self:
        """The body's rows, of at most `width` cells.

        Numbers go in order, and names as they appear. If `literal`, numbers count as names.
        """
        gather = partial(_gather, table, columns, width, skip)
        if not literal:
            with suppress(_NotPlainError):
                return cls._numbered(table.source, *gather(_plain_numbers))
        spellings: defaultdict[str, int] = defaultdict(count().__next__)
        ends, values, lines = gather(lambda cells: map(spellings.__getitem__, cells))
        names = list(map(label_of, spellings))
        if not literal and all(whole_number(name) is not None for name in names):
            return cls._numbered(table.source, np.array(list(map(whole_number, names)))[ends], values, lines)
        if names != list(spellings):  # spellings may differ in spaces around them, or in accents' encoding
            spins = {name: spin for spin, name in enumerate(dict.fromkeys(names))}
            ends, names = np.array([spins[name] for name in names])[ends], list(spins)
        entries = cls(table.source, names, ends[0::2], ends[1::2], values, lines)
        if "" in names:
            raise table.source.error("a spin's number or name is missing.", entries.line_of(names.index("")))
        return entries

    @classmethod
    def of_bare_rows(cls, table: InputTable, comment: str) -> Self:
        """The rows of a format that has no titles or header, and starts a comment with `comment`."""
        if stray := table.titles[0] if table.titles else table.header:
            cause = f"each row must be i, j and a number. Start a comment with {comment}."
            raise table.source.error(cause, stray[0])
        return cls.of(table)

    @classmethod
    def _numbered(cls, source: Source, ends: Integers, values: Floats, lines: Integers) -> Self:
        numbers, spins = np.unique(ends, return_inverse=True)
        return cls(source, list(map(str, numbers.tolist())), spins[0::2], spins[1::2], values, lines, numbers)

    def line_of(self, name: int) -> int:
        """The first line that has the identifier at position `name`."""
        return int(self.lines[((self.first == name) | (self.second == name)).argmax()])

    def required_numbers(self, low: int, high: int, rule: str) -> Integers:
        """The identifiers, which must be whole numbers from `low` to `high`."""
        numbers = self.numbers
        if numbers is None or not ((low <= numbers) & (numbers <= high)).all():
            wrong = next(
                spin
                for spin, number in enumerate(map(whole_number, self.names))
                if number is None or not low <= number <= high
            )
            raise self.source.error(
                f"there is no spin {shown(self.names[wrong])}. {rule}", self.line_of(wrong)
            )
        return numbers

    def among(self, start: int, n: int) -> Self:
        """The entries among n spins that are numbered from `start`, whether or not each appears."""
        spins = self.required_numbers(start, start + n - 1, f"They run from {start} to {start + n - 1}.")
        return self.renumbered(spins - start, list(map(str, range(start, start + n))))

    def renumbered(self, spins: Integers, names: list[str]) -> Self:
        """The entries with identifier k moved to position `spins[k]` among `names`."""
        return replace(self, names=names, first=spins[self.first], second=spins[self.second], numbers=None)

    def without_repeats(self) -> Self:
        """Each edge and field once. Repeats must agree, except that Q_ij and Q_ji are two entries."""
        reading, loops = self.source.reading, self.first == self.second
        if reading.convention == "maxcut" and loops.any():
            raise self.source.error(
                "a max-cut graph has no edge from a node to itself. Is this convention=qubo, or energy?",
                int(self.lines[loops.argmax()]),
            )
        directed = reading.symmetrize or reading.counts_both_triangles
        ends = self.first, self.second
        low, high = ends if directed else (np.minimum(*ends), np.maximum(*ends))
        keys = low * len(self.names) + high
        order = np.argsort(keys, kind="stable")
        repeated = np.flatnonzero(np.diff(keys[order]) == 0)
        earlier, later = order[repeated], order[repeated + 1]
        self._require_agreement(earlier, later)
        kept = np.ones(len(keys), bool)
        kept[later] = False
        if later.size:
            self.source.notes.append(f"{counted(later.size, 'repeat')} counted once")
        values = self.values
        if reading.symmetrize and not reading.counts_both_triangles:
            self.source.notes.append("averaged with its transpose")
            values = np.where(loops, values, values / 2)
        return replace(self, values=values)._only(kept)

    def terms(self) -> Terms:
        """The sum of all entries: `i i h` is a field."""
        loops = self.first == self.second
        pairs, fields = self._only(~loops), np.zeros(len(self.names))
        fields += np.bincount(self.first[loops], self.values[loops], len(fields))
        numbered = all(map(str.__eq__, self.names, map(str, count())))
        return Terms(pairs.first, pairs.second, pairs.values, fields, labels=None if numbered else self.names)

    def _only(self, kept: NDArray[np.bool_]) -> Self:
        return replace(
            self,
            first=self.first[kept],
            second=self.second[kept],
            values=self.values[kept],
            lines=self.lines[kept],
        )

    def _require_agreement(self, earlier: Integers, later: Integers) -> None:
        if (wrong := np.flatnonzero(~mirrored(self.values[earlier], self.values[later]))).size:
            conflict = wrong[later[wrong].argmin()]
            one, other = earlier[conflict], later[conflict]
            i, j = (shown(self.names[end[other]]) for end in (self.first, self.second))
            what = f"the field on {i}" if i == j else f"the edge between {i} and {j}"
            opposite = self.first[one] != self.first[other]
            raise self.source.error(
                f"{what} is {self.values[other]} here, but {self.values[one]} on line {self.lines[one]}. "
                f"Keep one{', or average the two directions with symmetrize=true' if opposite else ''}.",
                int(self.lines[other]),
            )


class _NotPlainError(Exception):
    """An identifier is not a whole number in its shortest spelling."""


def _plain_numbers(cells: Iterable[str]) -> list[int]:
    """A short cut for the commonest identifiers, which spares looking each one up."""
    words = list(cells)
    with suppress(msgspec.DecodeError):
        if len(numbers := _JSON_INTEGERS.decode(f"[{','.join(words)}]")) == len(words):
            return numbers
    raise _NotPlainError


def _gather(
    table: InputTable, columns: Columns, width: int, skip: int, code: Callable[[Iterable[str]], Iterable[int]]
) -> tuple[Integers, Floats, Integers]:
    """The two identifiers of each row, as `code` numbers them, and each row's value and line."""
    ends, values, lines = array("q"), [np.empty(0)], array("q")
    for block_lines, rows in table.blocks(skip):
        _require_widths(table.source, block_lines, rows, max(columns) + 1, width)
        ends.extend(code(chain.from_iterable(map(itemgetter(*columns[:2]), rows))))
        values.append(table.numerals.read(list(map(itemgetter(columns[2]), rows)), block_lines))
        lines.extend(block_lines)
        table.source.require_size(0, len(lines) / 2, lines[-1])  # each edge may come in both directions
    return np.asarray(ends), np.concatenate(values), np.asarray(lines)


def _require_widths(source: Source, lines: list[int], rows: list[list[str]], least: int, most: int) -> None:
    if all(least <= width <= most for width in set(map(len, rows))):
        return
    for line, cells in zip(lines, rows, strict=True):
        if len(cells) < least:
            cause = f"an edge needs two spins and a weight, but this row has {counted(len(cells), 'cell')}."
            lone = max(map(len, rows)) >= least or len(rows) == 1
            advice = "The file may have been cut short." if lone else "Add a column of weights."
            raise source.error(f"{cause} {advice}", line)
        if len(cells) > most and (width := len(trimmed(cells))) > most:
            raise source.error(
                f"this row has {width} cells where {most} are expected. "
                "Name every column in a header, and put cells that hold the separator in quotation marks.",
                line,
            )
