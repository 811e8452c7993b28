"""Means and correlations from weighted states, with standard errors from independent replicas.

Each spin enters through its conditional mean c_i = tanh h_i = E[x_i | the rest]. Then m_i = E[c_i] and
⟨x_i x_j⟩ = E[x_i c_j], with less noise than the spins themselves give, and none for a lone spin.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from engine.model import IsingModel
from engine.model.edges import Edges
from engine.runtime.arrays import Floats, Indices, Singles
from engine.runtime.compiled import inline, kernel
from engine.sampling.chains import blocks_in_slice
from engine.sampling.float32_math import tanh
from engine.sampling.lanes import LANES, Lanes, convert, evens, load, partners, rows_of_lanes, store
from engine.sampling.network import Network, local_field
from engine.sampling.tasks import Pulse
from engine.settings import MethodSettings

ROUNDING = 1e-6
"""What float32 leaves in a mean. No standard error is smaller."""


class Moments(NamedTuple):
    """Weighted sums, with a first axis of groups of lanes. What was not asked for is empty."""

    spins: Floats
    means: Floats
    on_edges: Floats
    matrix: Floats


def no_moments(edges: Edges, settings: MethodSettings, groups: int = 1) -> Moments:
    """A site's or an edge's groups lie side by side in memory, since the kernels add to them together."""
    side, sizes = edges.n * settings.correlations, (edges.n, edges.n, edges.size * settings.wants_edges)
    spins, means, on_edges = (np.zeros((size, groups)).T for size in sizes)
    return Moments(spins, means, on_edges, np.zeros((groups, side, side)))


def moments_size(edges: Edges, settings: MethodSettings) -> int:
    """The numbers in one group's moments."""
    return 2 * edges.n + edges.size * settings.wants_edges + edges.n**2 * settings.correlations


def add_states(
    moments: Moments, network: Network, edges: Edges, states: Singles, weights: Floats, pulse: Pulse
) -> None:
    """Add the blocks `states[block, site, lane]`, with `weights[block, lane]`."""
    groups, side, _ = moments.matrix.shape
    length = max(1, blocks_in_slice(network) // (4 + side // 100))
    for first in range(0, len(states), length):
        part = states[first : first + length]
        weighted = rows_of_lanes(len(part), edges.n)
        _add_means(network, part, weights[first : first + length], weighted, moments.spins.T, moments.means.T)
        if moments.on_edges.size:
            _add_pairs(edges.first, edges.second, part, weighted, moments.on_edges.T)
        if side:
            x, c = (
                a.reshape(-1, side, groups, LANES // groups).transpose(2, 1, 0, 3) for a in (part, weighted)
            )
            moments.matrix[:] += x.reshape(groups, side, -1) @ c.reshape(groups, side, -1).mT
        pulse(0)


class Average:
    """The weighted mean of independent replicas' moments, as a ratio estimator, in constant memory."""

    def __init__(self, model: IsingModel) -> None:
        self._edges = model.edges
        self._symmetric = not model.fields.any()
        self._log_scale = -math.inf
        self._weight = self._square_weight = 0.0
        self._origins: list[Floats] = []
        self._sums: list[Floats] = []

    def add(self, moments: Moments, log_weight: float = 0.0) -> None:
        """Add each group as a replica. Its weights must sum to one."""
        if self._symmetric:  # Each state stands for its mirror image too.
            moments.spins[:] = moments.means[:] = 0
        centre = self._origins[1] if self._origins else moments.means[0]
        values = self._centred(moments, centre)
        if not self._origins:
            self._origins = [value[0].copy() for value in values]
            self._sums = [np.zeros((3, *origin.shape)) for origin in self._origins]
        if log_weight > self._log_scale:
            self._rescale(math.exp(self._log_scale - log_weight))
            self._log_scale = log_weight
        weight, groups = math.exp(log_weight - self._log_scale), len(moments.means)
        self._weight += groups * weight
        self._square_weight += groups * weight**2
        for value, origin, sums in zip(values, self._origins, self._sums, strict=True):
            if not origin.size:
                continue
            step = weight * (value - origin)
            total = step.sum(axis=0)
            sums[0] += total
            sums[1] += weight * total
            sums[2] += np.square(step, out=step).sum(axis=0)

    def fields(self, settings: MethodSettings, unseen: float, with_errors: bool) -> dict[str, Any]:
        """The fields of a `Result`. An event of probability `unseen` may be missing, so no error is less."""
        floor = max(ROUNDING, unseen) if self._edges.size else ROUNDING
        (spins, _), (means, means_stderr), (on_edges, edge_stderr), (matrix, matrix_stderr) = (
            self._summary(origin, sums, floor) for origin, sums in zip(self._origins, self._sums, strict=True)
        )
        dx, dc = spins - self._origins[1], means - self._origins[1]
        means = np.clip(means, -1, 1)
        fields: dict[str, Any] = {"means": means, "means_stderr": means_stderr}
        if settings.wants_edges:
            _, i, j = self._edges
            fields |= {
                "edge_values": on_edges - (dx[i] * dc[j] + dx[j] * dc[i]) / 2,
                "edge_stderr": edge_stderr,
            }
        if settings.correlations:
            cross = np.outer(dx, dc / 2)
            matrix -= cross + cross.T
            matrix[i, j] = matrix[j, i] = fields["edge_values"]  # Those were summed in float64.
            np.fill_diagonal(matrix, 1 - means**2)
            np.fill_diagonal(matrix_stderr, np.maximum(2 * np.abs(means) * means_stderr, floor))
            fields |= {"correlations": matrix, "correlations_stderr": matrix_stderr}
        return {name: value for name, value in fields.items() if with_errors or not name.endswith("stderr")}

    def _centred(self, moments: Moments, a: Floats) -> Moments:
        """Pairs as E[(x_i − a_i)(c_j − a_j)], made symmetric. With a near m, this varies as χ does."""
        x, c, on_edges, matrix = moments
        if not on_edges.size + matrix.size:
            return moments
        excess = (x + c - a) / 2
        if on_edges.size:
            _, i, j = self._edges
            on_edges = on_edges - a[i] * excess[:, j] - a[j] * excess[:, i]
        if matrix.size:
            half = matrix / 2 - a[:, None] * excess[:, None, :]
            matrix = half + half.mT
        return Moments(x, c, on_edges, matrix)

    def _rescale(self, factor: float) -> None:
        self._weight *= factor
        self._square_weight *= factor**2
        for sums in self._sums:
            sums[0] *= factor
            sums[1:] *= factor**2

    def _summary(self, origin: Floats, sums: Floats, floor: float) -> tuple[Floats, Floats]:
        """The mean, and its error from Σ w²(f − mean)² / ((Σ w)² − Σ w²)."""
        shift = sums[0] / self._weight
        freedom = self._weight**2 - self._square_weight
        if freedom < 0.01 * self._square_weight:  # One replica has all the weight, so nothing is known.
            return origin + shift, np.ones_like(origin)
        spread = sums[2] - 2 * shift * sums[1] + shift**2 * self._square_weight
        return origin + shift, np.sqrt(np.clip(spread / freedom, 0, 1) + floor**2)


@inline
def _add_by_group(lanes: Lanes, scratch: Floats, sums: Floats, row: int) -> None:
    """Neighbouring lanes are added in pairs, until the first lanes hold one sum for each group."""
    groups, parts = sums.shape[1], LANES
    while parts > groups:
        lanes, parts = evens(lanes + partners(lanes)), parts // 2
    store(scratch, 0, lanes)
    for group in range(groups):
        sums[row, group] += scratch[group]


@kernel
def _add_means(
    network: Network, states: Singles, weights: Floats, weighted: Singles, spins: Floats, means: Floats
) -> None:
    """Also leaves weight × c in `weighted`."""
    blocks, n, _ = states.shape
    for block in range(blocks):
        state, weight = states[block], load(weights, block)
        for i in range(n):
            store(weighted, block * n + i, weight * tanh(local_field(network, state, i)))
    scratch = np.empty(LANES)
    for i in range(n):
        x = c = convert(0, np.float64)
        for block in range(blocks):
            x += load(weights, block) * load(states, block * n + i)
            c += load(weighted, block * n + i)
        _add_by_group(x, scratch, spins, i)
        _add_by_group(c, scratch, means, i)


@kernel
def _add_pairs(first: Indices, second: Indices, states: Singles, weighted: Singles, sums: Floats) -> None:
    blocks, n, _ = states.shape
    scratch = np.empty(LANES)
    for e in range(len(first)):
        total = convert(0, np.float64)
        for block in range(blocks):
            i, j = block * n + first[e], block * n + second[e]
            total += load(states, i) * load(weighted, j) + load(states, j) * load(weighted, i)
        _add_by_group(0.5 * total, scratch, sums, e)
