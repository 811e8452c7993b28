"""Counting the distinct rows of a table as it is read, a block at a time."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import FileError, SizeError
from engine.formats.data.coding import (
    MISSING,
    CodedColumn,
    Place,
    RowError,
    Vocabulary,
    codings_of,
    described,
)
from engine.formats.data.dataset import MAX_ROWS, Bytes, Dataset, distinct
from engine.formats.data.layout import TableLayout
from engine.formats.tables.numerals import whole_number
from engine.formats.tables.rows import Row
from engine.model.basis import STATES, Basis
from engine.runtime.arrays import Integers
from engine.wording import counted, named, shown

_PENDING_BYTES = 1 << 25
"""Rows wait to be merged until they take this much room, and as much as those that have been."""
_THOUSANDS = re.compile(r"[.,]000\s*$")


class RowCounter:
    def __init__(self, layout: TableLayout, vocabulary: Vocabulary, place: Place) -> None:
        self.layout, self._vocabulary, self._place = layout, vocabulary, place
        self._row = 0
        self.columns = [
            CodedColumn(layout.names[k], vocabulary, lambda: place(self._row)) for k in layout.spins
        ]
        self._bits: list[Bytes] = [np.zeros((0, -(-len(self.columns) // 8)), np.uint8)]
        self._counts: list[Integers] = [np.zeros(0, np.int64)]
        self._gaps = np.zeros(len(self.columns))
        self._pending = self._dropped = self._total = 0

    def add_rows(self, rows: Sequence[Row]) -> None:
        """Rows of text. One that is too short has missing cells."""
        names, _, spins, counted_by, empty, _ = self.layout
        width, codes = len(names), bytearray()
        whole = spins == list(range(width))
        for line, cells in rows:
            if len(cells) != width or empty:
                cells += [""] * (width - len(cells))
                if "".join(cells[width:] + [cells[column] for column in empty]).strip():
                    raise RowError(self._place(line), FileError("this row has more cells than those above."))
            self._row = line
            codes.extend(map(dict.__getitem__, self.columns, cells if whole else [cells[k] for k in spins]))
        counts = None if counted_by is None else [self._count(line, row[counted_by]) for line, row in rows]
        self._add(np.frombuffer(codes, np.uint8).reshape(-1, len(spins)), counts)

    def add_array(
        self, top: int, block: NDArray[Any], counts: Sequence[str] | None, spell: Callable[[Any], str] = str
    ) -> None:
        """The spins' columns of the rows from `top` on. Each value that occurs takes one pass."""
        codes, left = np.zeros(block.shape, np.uint8), np.ones(block.shape, bool)
        while left.flat[first := left.argmax()]:
            value = block.flat[first]
            here = block == value if value == value else block != block
            own, cell = np.zeros(len(self.columns), np.uint8), spell(value)
            for column in np.flatnonzero(here.any(axis=0)).tolist():
                if cell not in self.columns[column]:
                    self._row = top + int(here[:, column].argmax())
                own[column] = self.columns[column][cell]
            codes += here.view(np.uint8) * own
            left ^= here
        self._add(codes, counts and [self._count(*row) for row in enumerate(counts, top)])

    def dataset(self, spins: str, notes: Sequence[str], transposed: bool, **resolved: str) -> Dataset:
        """The table was `transposed` if each of its rows is a spin."""
        layout, names = self.layout, [column.name for column in self.columns]
        worst = [names[k] for k in np.argsort(-self._gaps, kind="stable") if self._gaps[k]]
        if self._total == self._dropped:
            advice = f"Most are in {named(worst, 3)}. Leave a column out with ignore=, or add zeros=blank."
            raise FileError(f"every row has a missing cell. {advice}" if worst else "it has no rows of data.")
        codings = tuple(codings_of(self.columns, self._vocabulary))
        flipped = [
            column.found[0] == coding.high for column, coding in zip(self.columns, codings, strict=True)
        ]
        bits, counts = distinct(
            np.concatenate(self._bits) ^ np.packbits(flipped), np.concatenate(self._counts)
        )
        signed = any(low in ("-1", "-") for low, _ in codings) and all(low != "0" for low, _ in codings)
        basis: Basis = "pm1" if spins == "pm1" or (spins == "auto" and signed) else "01"
        said = [*notes, *layout.notes, *described(names, codings, [STATES[basis][x] for x in (-1, 1)])]
        if self._dropped:
            share = f"{self._dropped:,} of {counted(self._total, 'row')}"
            most = ", most often" * (len(worst) > 3)
            said.append(f"Dropped {share} for missing cells{most} in {named(worst[:3])}.")
        resolved |= {"spins_in": "rows" if transposed else "columns", "spins": basis}
        return Dataset(bits, counts, layout.labels, codings, basis, self._dropped, tuple(said), resolved)

    def _count(self, line: int, cell: str) -> int:
        count = whole_number(cell)
        if count is None or count < 0 or _THOUSANDS.search(cell):
            cause = f"{shown(cell)} is not a count. Write whole numbers from 0, with no marks in them."
            raise RowError(self._place(line), FileError(cause))
        return count

    def _add(self, codes: Bytes, counts: Sequence[Any] | None) -> None:
        self._total += sum(counts) if counts else len(codes)
        if self._total > MAX_ROWS:
            raise SizeError(f"The counts add up to more than the limit of {MAX_ROWS:,} rows.")
        seen = np.array(counts, np.int64) if counts else np.ones(len(codes), np.int64)
        if codes.max(initial=0) == MISSING:
            gaps = codes == MISSING
            self._gaps += seen @ gaps
            self._dropped += int(seen @ gaps.any(axis=1))
            seen[gaps.any(axis=1)] = 0
        self._bits.append(np.packbits(codes, axis=1)[seen > 0])
        self._counts.append(seen[seen > 0])
        self._pending += self._bits[-1].nbytes + seen.nbytes
        if self._pending > max(_PENDING_BYTES, self._bits[0].nbytes):
            bits, merged = distinct(np.concatenate(self._bits), np.concatenate(self._counts))
            self._bits, self._counts, self._pending = [bits], [merged], 0
