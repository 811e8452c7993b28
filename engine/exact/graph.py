"""A model's graph without its numbers: components, distances and subgraphs."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.model import IsingModel
from engine.model.adjacency import adjacency
from engine.model.edges import Edges
from engine.model.traversal import Traversal, traverse
from engine.runtime.arrays import Integers


class Graph:
    """Spin i has the neighbours `neighbours[starts[i]:starts[i + 1]]`, along the edges `edge_of[…]`."""

    def __init__(self, edges: Edges) -> None:
        self.edges = edges
        slots = adjacency(IsingModel.on_edges(edges, np.arange(1.0, edges.size + 1)))
        self.starts, self.neighbours = slots.starts, slots.neighbours
        self.edge_of = slots.weights.astype(np.uint32) - np.uint32(1)

    @cached_property
    def traversal(self) -> Traversal:
        return self.traverse(np.arange(self.edges.n))

    @cached_property
    def sizes(self) -> Integers:
        """The number of spins in each component."""
        return np.bincount(self.traversal.component)

    @cached_property
    def edge_counts(self) -> Integers:
        return np.bincount(self.traversal.component[self.edges.first], minlength=len(self.sizes))

    def traverse(self, seeds: Integers) -> Traversal:
        return traverse(self.starts, self.neighbours, seeds)

    def traverse_back(self, traversal: Traversal) -> Traversal:
        """Visit each component from the spin where `traversal` left it, which is at one of its far ends."""
        return self.traverse(traversal.order[np.cumsum(np.bincount(traversal.component)) - 1])


def induced(edges: Edges, kept: NDArray[np.bool_]) -> Edges:
    """The graph on the `kept` spins, which are numbered afresh in the same order."""
    number = (np.cumsum(kept) - 1).astype(np.uint32)
    inside = kept[edges.first] & kept[edges.second]
    return Edges(int(kept.sum()), number[edges.first[inside]], number[edges.second[inside]])
