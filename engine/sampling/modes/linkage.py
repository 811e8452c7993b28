"""States that satisfy a model's strongest bonds, from single-linkage clustering (Kruskal's algorithm)."""

import numpy as np

from engine.model import IsingModel
from engine.model.couplings import sums_by_spin
from engine.runtime.arrays import Floats, Indices, Integers, Singles
from engine.runtime.compiled import inline, kernel
from engine.sampling.lanes import LANES, rows_of_lanes


def linked_states(model: IsingModel, rng: np.random.Generator) -> Singles:
    """A block of states. In each, the strongest bonds join the spins into pieces and are all satisfied.

    A bond's strength is |w_ij| / √(s_i s_j), with s_i = Σ_j |w_ij|, so that a hub, which acts as a field on
    its neighbours, is joined last. The number of pieces rises geometrically over the lanes, from one for each
    component in lane 0 towards n. Each piece has a random sign, and odd lanes mirror the even ones.
    """
    n, first, second = model.edges
    sizes = np.abs(model.weights)
    scales = np.sqrt(sums_by_spin(model.edges, sizes))
    ties = 1 + 1e-3 * rng.random(len(sizes))  # or the numbering would break them
    order = np.argsort((-sizes * ties / scales[first] / scales[second]).astype(np.float32))
    pieces = (n ** (np.arange(LANES // 2)[::-1] / (LANES // 2))).round().astype(np.int64)
    states = rows_of_lanes(n)
    _link(first, second, model.weights, order, pieces, rng.integers(2**32, size=n, dtype=np.uint32), states)
    return states


@inline
def _root(parents: Indices, signs: Singles, i: np.int64) -> tuple[np.int64, float]:
    """The root of a spin's piece, and the spin's sign relative to it."""
    sign = 1.0
    while parents[i] != i:
        sign *= signs[i]
        i = np.int64(parents[i])
    return i, sign


@kernel
def _link(
    first: Indices,
    second: Indices,
    weights: Floats,
    order: Integers,
    pieces: Integers,
    coins: Indices,
    states: Singles,
) -> None:
    """Join pieces along the edges in `order`, and fill two lanes at each count in `pieces`."""
    n = len(coins)
    parents, sizes, signs = np.empty(n, np.uint32), np.empty(n, np.uint32), np.empty(n, np.float32)
    for i in range(n):
        parents[i], sizes[i] = i, 1
    left, tried = n, 0
    for level in range(len(pieces)):
        while left > pieces[level] and tried < len(order):
            e = order[tried]
            a, sign_a = _root(parents, signs, np.int64(first[e]))
            b, sign_b = _root(parents, signs, np.int64(second[e]))
            if a != b:
                small, large = (a, b) if sizes[a] < sizes[b] else (b, a)
                parents[small], signs[small] = large, sign_a * sign_b * (1 if weights[e] > 0 else -1)
                sizes[large] += sizes[small]
                left -= 1
            tried += 1
        lane = LANES - 2 - 2 * level
        for i in range(n):
            root, sign = _root(parents, signs, np.int64(i))
            states[i, lane] = sign if coins[root] >> level & 1 else -sign
            states[i, lane + 1] = -states[i, lane]
