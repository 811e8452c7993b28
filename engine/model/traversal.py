"""Breadth-first search of a graph's components."""

from typing import NamedTuple

import numpy as np

from engine.runtime.arrays import Indices, Integers
from engine.runtime.compiled import kernel


class Traversal(NamedTuple):
    """A breadth-first visit of each component in turn."""

    order: Integers
    distance: Integers
    """Of each spin, from where the visit of its component began."""
    component: Integers


def traverse(starts: Indices, neighbours: Indices, seeds: Integers) -> Traversal:
    """Visit each component of an adjacency from its first spin among `seeds`."""
    found = Traversal(*(np.full(len(starts) - 1, -1) for _ in Traversal._fields))
    _breadth_first(starts, neighbours, seeds, *found)
    return found


@kernel
def _breadth_first(
    starts: Indices,
    neighbours: Indices,
    seeds: Integers,
    order: Integers,
    distance: Integers,
    component: Integers,
) -> None:
    visited = queued = components = 0
    for seed in seeds:
        if distance[seed] >= 0:
            continue
        order[queued], distance[seed] = seed, 0
        queued += 1
        while visited < queued:
            spin = order[visited]
            component[spin] = components
            visited += 1
            for slot in range(starts[spin], starts[spin + 1]):
                if distance[neighbours[slot]] < 0:
                    order[queued], distance[neighbours[slot]] = neighbours[slot], distance[spin] + 1
                    queued += 1
        components += 1
