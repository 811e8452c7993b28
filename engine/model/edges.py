"""The edges of a model's graph, and the limits on its size."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.errors import SizeError
from engine.runtime.arrays import Floats, Indices, Integers

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from engine.model.graph import Graph

MAX_SPINS = 20_000_000
MAX_EDGES = 50_000_000
MAX_DENSE_SPINS = 10_000
"""The largest n for which an n × n matrix is formed: 800 MB."""


def require_size(spins: float, edges: float = 0) -> None:
    """Refuse a model that is past the limits. Call it before allocating."""
    if spins > MAX_SPINS:
        raise SizeError(f"{spins:,.0f} spins are past the limit of {MAX_SPINS:,}. Use a smaller model.")
    if edges > MAX_EDGES:
        raise SizeError(f"{edges:,.0f} edges are past the limit of {MAX_EDGES:,}. Use a sparser model.")


def require_spins(n: int, limit: int, work: str, advice: str) -> None:
    """Refuse a piece of work that has a limit of its own."""
    if n > limit:
        raise SizeError(f"{work} is limited to {limit:,} spins, and this model has {n:,}. {advice}")


class _EdgeList(NamedTuple):
    n: int
    first: Indices
    second: Indices


class Edges(_EdgeList):
    """The pairs `first[e] < second[e]` of a graph on `n` spins, in sorted order."""

    @cached_property
    def graph(self) -> "Graph":
        """The adjacency lists, which are built on first use."""
        from engine.model.graph import Graph

        self.freeze()
        return Graph(*self)

    def __getstate__(self) -> None:
        """Another process builds its own graph, which is quicker than receiving it."""

    def freeze(self) -> None:
        self.first.setflags(write=False)
        self.second.setflags(write=False)

    @property
    def size(self) -> int:
        return len(self.first)

    def dense(self, values: Floats) -> Floats:
        """The symmetric n × n matrix with one value on each edge."""
        entries, (upper, lower) = np.zeros(self.n**2), self._places
        entries[upper] = entries[lower] = values
        return entries.reshape(self.n, self.n)

    def entries(self, matrix: Floats) -> Floats:
        """The entry of an n × n matrix at each edge."""
        return matrix.take(self._places[0])

    @cached_property
    def _places(self) -> tuple[Integers, Integers]:
        """Each edge's two positions in a flattened matrix. A sweep of small models uses them many times."""
        first, second = self.first.astype(np.int64), self.second.astype(np.int64)
        return first * self.n + second, second * self.n + first

    def sparse(self, values: Floats) -> "csr_array[np.float64]":
        """The same matrix, sparse."""
        from scipy.sparse import csr_array

        rows = np.concatenate([self.second, self.first]).astype(np.int32)
        columns = np.concatenate([self.first, self.second]).astype(np.int32)
        return csr_array((np.concatenate([values, values]), (rows, columns)), shape=(self.n, self.n))

    def induced(self, kept: NDArray[np.bool_]) -> "Edges":
        """The edges among the `kept` spins, which are numbered afresh in the same order."""
        number = (np.cumsum(kept) - 1).astype(np.uint32)
        inside = kept[self.first] & kept[self.second]
        return Edges(int(kept.sum()), number[self.first[inside]], number[self.second[inside]])

    def entry_turns(self, turns: Integers) -> Integers:
        """Given the turn at which each spin is summed out, the earliest of its own and its neighbours'."""
        entries = turns.copy()
        np.minimum.at(entries, self.first, turns[self.second])
        np.minimum.at(entries, self.second, turns[self.first])
        return entries

    def frontier_widths(self, turns: Integers) -> Integers:
        """After each turn, the spins still to come that have a neighbour which has been summed out."""
        return np.cumsum(np.bincount(self.entry_turns(turns), minlength=self.n) - 1)

    def degrees(self) -> Indices:
        ends = np.concatenate([self.first, self.second])
        return np.bincount(ends, minlength=self.n).astype(np.uint32)
