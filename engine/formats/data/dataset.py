"""Observations of binary variables, held as their distinct rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from engine.errors import ModelError, SizeError
from engine.model.basis import Basis
from engine.runtime.arrays import Integers, Singles
from engine.wording import counted, shown

MAX_COLUMNS = 2_000
"""A fit holds some eighty numbers for each pair of columns: 1.3 GB here."""
MAX_CELLS = 4 * 10**9
"""In the distinct rows, at one bit each: 500 MB."""
MAX_ROWS = 10**15
"""Counts add up exactly in a double up to here."""
BLOCK_CELLS = 1 << 17
"""The cells that are unpacked together stay in a core's cache."""

Bytes: TypeAlias = NDArray[np.uint8]

_SPINS_OF_BYTE = 2 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32) - 1


class Coding(NamedTuple):
    """The values of a column that were read as x = −1 and x = +1. None is one that never occurs."""

    low: str | None
    high: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A table of observations, as `load_data` read it. Immutable."""

    bits: Bytes
    """The distinct rows, eight spins to a byte."""
    counts: Integers
    """How often each was seen."""
    labels: tuple[str, ...]
    codings: tuple[Coding, ...]
    spins: Basis = "pm1"
    dropped: int = 0
    """The rows that were left out because a cell was missing."""
    notes: tuple[str, ...] = ()
    """Sentences that say how the table was read."""
    reading: Mapping[str, str] = field(default_factory=dict)
    """The value that the reader chose for each setting that it had to decide."""

    @property
    def n(self) -> int:
        return len(self.labels)

    @property
    def labelled(self) -> bool:
        return self.labels != numbered(self.n)

    @property
    def basis(self) -> str:
        """`spins`, for a heading."""
        return "0 and 1" if self.spins == "01" else "±1"

    @cached_property
    def rows(self) -> int:
        """The observations, with their repeats."""
        return int(self.counts.sum())

    def states(self, rows: slice | Integers = slice(None)) -> Singles:
        """Distinct rows, as ±1."""
        packed = self.bits[rows]
        return _SPINS_OF_BYTE.take(packed, axis=0).reshape(len(packed), -1)[:, : self.n]

    def blocks(self) -> Iterator[slice]:
        """The distinct rows, a few at a time. Fewer than 256 would slow the products of matrices."""
        length = max(256, BLOCK_CELLS // self.n)
        return (slice(top, top + length) for top in range(0, len(self.bits), length))

    def columns_for(self, labels: Sequence[str], owner: str) -> list[int]:
        """The columns of `owner`'s spins: by name, or by position if either side merely numbers them."""
        places = {label: column for column, label in enumerate(self.labels)}
        if not (absent := [label for label in labels if label not in places]):
            return [places[label] for label in labels]
        if len(labels) == self.n and (not self.labelled or all(map(str.isdigit, labels))):
            return list(range(self.n))
        raise ModelError(f"The data has no column {shown(absent[0])}, which is a spin of {owner}.")

    def with_counts(self, counts: Integers) -> Self:
        """The same rows, each seen another number of times."""
        return replace(self, bits=self.bits[counts > 0], counts=counts[counts > 0])

    def with_columns(self, columns: Sequence[int], flipped: Sequence[bool] | bool = False) -> Self:
        """Some of the columns, in the order given."""
        parts = [np.packbits((self.states(rows)[:, columns] > 0) ^ flipped, axis=1) for rows in self.blocks()]
        bits, counts = distinct(np.concatenate(parts), self.counts)
        labels, codings = zip(*((self.labels[k], self.codings[k]) for k in columns), strict=True)
        return replace(self, bits=bits, counts=counts, labels=labels, codings=codings)

    def summary(self) -> list[str]:
        """The table's size, in a few phrases."""
        phrases = [counted(self.n, "spin"), counted(self.rows, "row"), f"{len(self.bits):,} distinct"]
        return [*phrases, f"{self.dropped:,} dropped"] if self.dropped else phrases

    def __repr__(self) -> str:
        return f"Dataset({', '.join(self.summary())})"


def numbered(n: int) -> tuple[str, ...]:
    """The labels of columns that have no names."""
    return tuple(map(str, range(n)))


def distinct(bits: Bytes, counts: Integers) -> tuple[Bytes, Integers]:
    """The distinct rows in sorted order, and their summed counts."""
    width = bits.shape[1]
    rows, places = np.unique(np.ascontiguousarray(bits).view(f"V{width}").ravel(), return_inverse=True)
    if len(rows) * width * 8 > MAX_CELLS:
        raise SizeError(f"The distinct rows are past the limit of {MAX_CELLS:,} cells. Use fewer rows.")
    return rows.view(np.uint8).reshape(-1, width), np.bincount(places, counts).astype(np.int64)
