"""Putting together states that are each right in different places.

The bonds on which some states all agree join the spins into blocks. Flipping whole blocks leads from any of
the states to any other, and to every mixture of them and of their mirror images. The blocks are the spins of
a smaller model, whose single flips cross the barriers of the larger one. This is the renormalisation in
Houdayer and Martin's genetic algorithm (1999).
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from engine.model import IsingModel
from engine.model.couplings import MAX_STRENGTH
from engine.model.edges import Edges
from engine.runtime.arrays import Integers, Spins
from engine.sampling.tasks import Pulse

SHRINKAGE = 0.6
"""Blocks are at most this share of the spins, so all the smaller models together have 1.5 times as many."""


class Blocks(NamedTuple):
    model: IsingModel
    """Its state of all +1 is `base`. Its energies are the larger model's, but for a constant and a factor."""
    base: Spins
    block: Integers
    """Of each spin."""

    def lift(self, states: Spins) -> Spins:
        return self.base * states[:, self.block]


def blocks_of(model: IsingModel, states: Spins, pulse: Pulse) -> Blocks | None:
    """From the first 32, 16, 8, 4 or 2 states: the most that leave few enough blocks, if any do."""
    (n, first, second), base = model.edges, states[0]
    differs = np.zeros(n, np.uint32)  # a bit for each state
    for bit, state in enumerate(states[:32]):
        differs |= (state != base).astype(np.uint32) << bit
    disputed = differs[first] ^ differs[second]
    for parents in dict.fromkeys(min(len(states), most) for most in (32, 16, 8, 4, 2)):
        pulse(0)
        agreed = disputed & (1 << parents) - 1 == 0
        block = Edges(n, first[agreed], second[agreed]).graph.traversal.component
        if (size := int(block.max()) + 1) <= SHRINKAGE * n:
            between = block[first] != block[second]
            bonds, fields = (model.weights * (base[first] * base[second]))[between], model.fields * base
            scale = max(1, 2 * (np.abs(bonds).sum() + np.abs(fields).sum()) / MAX_STRENGTH)
            ends = block[first[between]], block[second[between]]
            smaller = IsingModel.from_edges(size, *ends, bonds / scale, np.bincount(block, fields) / scale)
            return Blocks(smaller, base, block)
    return None


def unfrustrated(model: IsingModel) -> Spins:
    """The state that satisfies every coupling and field, if there is one; else some state.

    Node i stands for x_i = +1 and node n + 1 + i for x_i = −1, and each term joins the nodes that it favours
    together. Fields are couplings to spin n, which is +1. A spanning forest stands for all the edges.
    """
    size, pulled, forest = model.n + 1, np.flatnonzero(model.fields), _spanning_forest(model.edges)
    first = np.append(model.edges.first[forest], pulled)
    second: Integers = np.append(model.edges.second[forest], np.full_like(pulled, model.n))
    crossed = size * (np.append(model.weights[forest], model.fields[pulled]) < 0)
    ends = np.append(first, first + size), np.append(second + crossed, second + size - crossed)
    cover = coo_array((np.ones(2 * len(first)), ends), shape=(2 * size, 2 * size))
    up, down = connected_components(cover, directed=False)[1].reshape(2, size)
    return np.where((up < down)[:-1] == (up[-1] < down[-1]), 1, -1).astype(np.int8)


def _spanning_forest(edges: Edges) -> Integers:
    """For each spin but the roots, one edge that leads towards its root."""
    distance, chosen = edges.graph.traversal.distance, np.full(edges.n, -1)
    rise = distance.take(edges.second) - distance.take(edges.first)
    between = np.flatnonzero(rise)
    chosen[np.where(rise[between] > 0, edges.second[between], edges.first[between])] = between
    return chosen[chosen >= 0]
