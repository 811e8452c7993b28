"""A model's graph in the form that kernels walk."""

from typing import NamedTuple

import numpy as np

from engine.model.ising import IsingModel
from engine.runtime.arrays import Floats, Indices
from engine.runtime.compiled import kernel


class Adjacency(NamedTuple):
    """Each edge in both directions. Spin i owns the slots `starts[i]:starts[i + 1]`, sorted by neighbour."""

    starts: Indices
    neighbours: Indices
    weights: Floats
    reverse: Indices
    """The slot of the same edge in the other direction."""
    forward: Indices
    """For each of the model's edges, the slot that its first spin owns."""


def adjacency(model: IsingModel) -> Adjacency:
    return Adjacency(*_slots(*model.edges, model.weights))


@kernel
def _slots(
    n: int, first: Indices, second: Indices, weights: Floats
) -> tuple[Indices, Indices, Floats, Indices, Indices]:
    edges = len(first)
    starts = np.zeros(n + 1, np.uint32)
    for e in range(edges):
        starts[first[e] + 1] += 1
        starts[second[e] + 1] += 1
    free = np.empty(n, np.uint32)
    for i in range(n):
        free[i] = starts[i]
        starts[i + 1] += starts[i]
    neighbours = np.empty(2 * edges, np.uint32)
    couplings = np.empty(2 * edges, np.float64)
    reverse = np.empty(2 * edges, np.uint32)
    forward = np.empty(edges, np.uint32)
    for e in range(edges):
        i, j = first[e], second[e]
        out, back = free[i], free[j]
        free[i], free[j] = out + 1, back + 1
        neighbours[out], neighbours[back] = j, i
        couplings[out] = couplings[back] = weights[e]
        reverse[out], reverse[back] = back, out
        forward[e] = out
    return starts, neighbours, couplings, reverse, forward
