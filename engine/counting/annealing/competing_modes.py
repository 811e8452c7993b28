"""The best mode of mean field and its chief competitors: what annealing should flip, and may have missed."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.counting.annealing.competitors import LIGHTEST, NO_COMPETITORS, Competitors, disagreements, joined
from engine.counting.annealing.regions import Region
from engine.runtime.arrays import Floats, Indices, Integers, Singles
from engine.sampling.chains import blocks_in_slice
from engine.sampling.lanes import LANES
from engine.sampling.modes.search import distinct_points, mean_exponents, spin_entropies
from engine.sampling.moves.cluster_flips import Cluster, Flips, flips_of
from engine.sampling.network import Network
from engine.sampling.tasks import Pulse

_LEAST_GAIN = 1e-6
_BATCH_SITES = 2**16
"""Over the points that are compared in one call. A larger table takes longer to allocate than to fill."""
_SMALL_RIM = 3
"""So few spins often allow a flip as they are, and redrawing them costs more than it gains."""
_MAX_COMPETITORS = 512
_STEEP, _STEEP_OF_A_POINT = 64, 3
"""Further places for modes that may count, by swing² / size. A large model has thousands of small modes that
are likelier, and that sweeps weigh by themselves."""
_REMEMBERED = 16
"""The competitors that are handed on to later searches."""


class Modes(NamedTuple):
    best: Singles
    """The means at the fixed point with the highest bound."""
    competitors: Competitors = NO_COMPETITORS
    """The first-order ones, then the likeliest, and then the steepest."""

    @property
    def swing(self) -> float:
        """The largest of any first-order competitor, or 0 if there is none."""
        return float(np.abs(self.competitors.swings[self.competitors.first_order]).max(initial=0))

    def bound(self, network: Network) -> float:
        """The best mode's lower bound on log Z, to rounding."""
        exponents = mean_exponents(network, np.repeat(self.best[:, None], LANES, axis=1))
        return float(exponents[0] + spin_entropies(self.best.astype(np.float64)).sum())

    def flips(self, room: float) -> Flips:
        """The leading competitors that fit in `room` spin updates."""
        clusters, cores, sizes = [], self.competitors.core_sizes, self.competitors.sizes
        for k, size in enumerate(np.where(sizes - cores > _SMALL_RIM, sizes, cores).tolist()):
            if 1 < size < room and cores[k]:
                core, rim = self.competitors.cluster(k)
                clusters.append(Cluster(core, rim[: size - len(core)]))
                room -= size + 1
        return flips_of(clusters)

    def points(self) -> Singles:
        """The fixed points that a later search should not have to find again."""
        promising = _descending(self.competitors.promises)[:_REMEMBERED]
        return np.column_stack([self.best, *(self.competitors.grafted(k, self.best) for k in promising)])

    def within(self, network: Network, region: Region, pulse: Pulse) -> "Modes":
        """Those of a smaller region."""
        best, competitors = self
        if not any(region):
            return self
        if region.holds(best):
            inside = [region.holds(competitors.grafted(k, best)) for k in range(len(competitors))]
            return Modes(best, competitors.taken(np.flatnonzero(inside)))
        return compared(network, network, [self.points()], region, pulse) or Modes(best)


def compared(
    network: Network, excess: Network, blocks: Iterable[Singles], region: Region, pulse: Pulse
) -> Modes | None:
    """The modes of a region, or None if no point lies in it. The best is grafted together from all points.

    Each of `blocks` holds some, as `[site, point]`. `excess` is the exponent less that of the start, S − S₀.
    """
    distinct, batches = distinct_points(blocks), []
    while batch := list(islice(distinct, min(blocks_in_slice(network), 1 + _BATCH_SITES // network.n))):
        batches.append(np.array(batch))
    if (
        first := next((point for points in batches for point in points if region.holds(point)), None)
    ) is None:
        return None
    best = first.copy()
    for _ in range(2):  # A graft can make room for one that was tried before it.
        before = best
        for points in batches:
            best = _improved(network, best, points, region, pulse)
        if best is before:
            break
    room, found = 8 * _MAX_COMPETITORS // sum(map(len, batches)) + 1, []
    for points in batches:
        found.append(_shortlisted(*disagreements(network, excess, best, points), room))
        pulse(0)
    return Modes(best, _ranked(joined(found), network.n)).within(network, region, pulse)


def _improved(network: Network, best: Singles, points: Singles, region: Region, pulse: Pulse) -> Singles:
    """With each set of spins from `points[point, site]` that raises the bound and stays in the region."""
    while len(points):
        found, sources = disagreements(network, network, best, points, _LEAST_GAIN)
        pulse(0)
        if not (gainful := np.flatnonzero(found.gains > _LEAST_GAIN).tolist()):
            break
        for k in gainful:
            best = trial if region.holds(trial := found.grafted(k, best)) else best
        points = points[sources[-1] + 1 :]
    return best


def _shortlisted(found: Competitors, sources: Indices, room: int) -> Competitors:
    """Each point's most promising modes, and its steepest. A lone spin is left to Glauber dynamics."""
    several = np.flatnonzero(found.sizes > 1)
    likely = _leading(found.promises[several], sources[several], room)
    rest = several[~likely & (found.promises[several] > LIGHTEST)]
    steep = _leading(found.steepness[rest], sources[rest], _STEEP_OF_A_POINT)
    return found.taken(np.concatenate([several[likely], rest[steep]]))


def _ranked(found: Competitors, n: int) -> Competitors:
    """The best version of each core, which is known by the sum of its spins' random tags."""
    tags = np.random.default_rng(0).integers(2**63, size=n)
    sums = np.concatenate([[0], tags[found.members].cumsum()])
    ends = found.starts + np.where(found.core_sizes, found.core_sizes, found.sizes)
    kept = np.flatnonzero(_leading(found.gains, sums[ends] - sums[found.starts], 1))
    kept = kept[np.lexsort((-found.gains[kept], ~found.first_order[kept]))]
    likely, rest = np.split(kept, [_MAX_COMPETITORS])
    rest = rest[found.promises[rest] > LIGHTEST]
    return found.taken(np.concatenate([likely, rest[_descending(found.steepness[rest])[:_STEEP]]]))


def _leading(scores: Floats, groups: NDArray[np.integer], count: int) -> NDArray[np.bool_]:
    """Whether each score is among the `count` highest of its group."""
    order = _descending(scores)
    order = order[groups[order].argsort(kind="stable")]
    leads = np.ones(len(scores), np.bool_)
    leads[order[count:]] = groups[order[count:]] != groups[order[:-count]]
    return leads


def _descending(scores: Floats) -> Integers:
    return np.argsort(-scores)
