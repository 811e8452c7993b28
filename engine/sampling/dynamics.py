"""The Glauber kernel, for a block of 32 chains at once.

A block is a float32 array `spins[site, chain]`. Chains target p_t(x) ∝ exp(t·S(x) + bias·x), where S is
the model's exponent, and visit the sites in order.
"""

from typing import Any, NamedTuple

import numpy as np

from engine.model import IsingModel
from engine.runtime.arrays import Floats, Indices, Reals, Singles
from engine.runtime.compiled import inline, kernel
from engine.sampling.float32_math import NOISE_ROWS, Noise, draw_thresholds
from engine.sampling.lanes import Lanes, convert, load, store, where

SINGLE_PRECISION_REACH = 128.0
"""The largest |θ_i| + Σ_j |w_ij| that is summed in float32, where each rounding is then below 4e-6."""


class Network(NamedTuple):
    """A model as the kernels walk it. Spin i owns the slots `starts[i]:starts[i + 1]`."""

    starts: Indices
    later: Indices
    """Each spin's first slot whose neighbour comes after it."""
    neighbours: Indices
    weights: Reals
    """float32, or float64 where strong couplings could cancel and leave only their rounding."""
    fields: Reals
    bias: Reals
    """Further fields, which t does not multiply."""

    @property
    def n(self) -> int:
        return len(self.fields)

    @property
    def symmetric(self) -> bool:
        """Whether x and −x are equally likely."""
        return not self.fields.any()

    @property
    def update_seconds(self) -> float:
        return _update_seconds(len(self.neighbours) / self.n, self.weights.itemsize)


def network_of(model: IsingModel) -> Network:
    graph, kind = model.edges.graph, precision(model)
    weights, fields = graph.by_slot(model.weights).astype(kind), model.fields.astype(kind)
    return Network(graph.starts, graph.later, graph.neighbours, weights, fields, np.zeros_like(fields))


def spin_totals(model: IsingModel, values: Floats) -> Floats:
    """For each spin, the sum of `values` over its edges."""
    n, first, second = model.edges
    return np.add(np.bincount(first, values, n), np.bincount(second, values, n), dtype=np.float64)


def precision(model: IsingModel) -> np.dtype[np.floating[Any]]:
    reach = np.abs(model.fields) + spin_totals(model, np.abs(model.weights))
    return np.dtype(np.float32 if reach.max() <= SINGLE_PRECISION_REACH else np.float64)


def update_seconds(model: IsingModel) -> float:
    """A forecast of the time that one spin update takes in one chain."""
    return _update_seconds(2 * model.edges.size / model.n, precision(model).itemsize)


def _update_seconds(degree: float, weight_bytes: int) -> float:
    return (0.8 + 0.011 * weight_bytes * degree) * 1e-9


@inline
def _add_neighbours(field: Lanes, network: Network, spins: Singles, first: int, last: int) -> Lanes:
    for slot in range(first, last):
        field += network.weights[slot] * convert(load(spins, network.neighbours[slot]), network.weights.dtype)
    return field


@inline
def local_field(network: Network, spins: Singles, i: int) -> Lanes:
    """h_i = θ_i + Σ_j w_ij x_j."""
    own = convert(network.fields[i], network.fields.dtype)
    return _add_neighbours(own, network, spins, network.starts[i], network.starts[i + 1])


@inline
def heat_bath(field: Lanes, threshold: Lanes) -> Lanes:
    """+1 with probability 1 / (1 + e^(−2·field)), else −1."""
    return where(threshold < field, convert(1, np.float32), -1)


@kernel
def sweep(network: Network, spins: Singles, noise: Noise, t: float, held: int, exponents: Floats) -> None:
    """Update each spin but the first `held`, and leave in `exponents` the terms of S that involve them.

    S = Σ_i x_i (θ_i + Σ_{j<i} w_ij x_j), and the spins before i already have their new values. So S comes
    from sums that the update needs anyway, afresh in every sweep, and rounding does not build up.
    """
    exponent = convert(0, np.float64)
    for first in range(held, len(spins), NOISE_ROWS):
        rows = min(NOISE_ROWS, len(spins) - first)
        draw_thresholds(noise.state, noise.thresholds, rows)
        for row in range(rows):
            i, following = np.uint32(first + row), np.uint32(first + row + 1)
            own = convert(network.fields[i], network.fields.dtype)
            earlier = _add_neighbours(own, network, spins, network.starts[i], network.later[i])
            field = _add_neighbours(earlier, network, spins, network.later[i], network.starts[following])
            spin = heat_bath(t * field + network.bias[i], load(noise.thresholds, row))
            store(spins, i, spin)
            exponent += earlier * spin
    store(exponents, 0, exponent)
