"""Where mean-field fixed points disagree with the best one.

Each connected set of spins on which one does is a competing mode: a way to flip part of the system, with a
change in the mean-field bound that estimates its log odds. A search gives thousands, so they form a table.
"""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.runtime.arrays import Floats, Indices, Integers, Reals, Singles
from engine.runtime.compiled import inline, kernel
from engine.sampling.moves.cluster_flips import Cluster
from engine.sampling.network import Network

_DISAGREEMENT = 0.25
"""The difference in a spin's mean from which two fixed points count as disagreeing there."""
_FIRST_ORDER = 25.0
"""The swing from which a mode's odds change too fast with t for a usual schedule to follow."""
_SWING = 6.0
"""The log of a usual population's size."""
LIGHTEST = -5.0
"""The log odds of a mode that is negligible at the default epsilon."""
_MISJUDGED = 1 / 4
"""The share of the latent heat by which mean field may misjudge a mode's entropy."""


@dataclass(frozen=True)
class Competitors:
    members: Indices
    """Each mode's core and then its rim, one mode after another."""
    means: Singles
    """Of the members. Every other array has one entry for each mode."""
    core_sizes: Indices
    sizes: Indices
    gains: Floats
    """The change in the bound on log Z when the spins leave the best mode."""
    latents: Floats
    """The part of that which is a change in ⟨S⟩, the rest being entropy."""
    swings: Floats
    """How fast the log odds rise with t: the latent heat, less the change in the start's exponent."""

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Integers:
        """Among the members."""
        return np.asarray(self.sizes.cumsum(dtype=np.int64) - self.sizes)

    @cached_property
    def promises(self) -> Floats:
        """The gains, if mean field has underrated the entropy."""
        return self.gains + _MISJUDGED * np.abs(self.latents)

    @cached_property
    def hopes(self) -> Floats:
        """Mean field misses most where spins move together, and a pair that does so has log 2 of entropy."""
        return np.asarray(np.maximum(self.promises, self.gains + self.sizes * (math.log(2) / 2)))

    @property
    def steepness(self) -> Floats:
        """It is greatest for modes that can hide."""
        return np.asarray(self.swings**2 / self.sizes)

    @cached_property
    def rising(self) -> NDArray[np.bool_]:
        """Those that may count at t = 1, and yet have been too rare for a population on the way there."""
        return (self.swings > _SWING) & (self.promises > LIGHTEST)

    @property
    def falling(self) -> NDArray[np.bool_]:
        """Those that the best mode overtakes late, so that the same may hold for it."""
        return (self.swings < -_SWING) & (self.promises > LIGHTEST / 2)

    @property
    def first_order(self) -> NDArray[np.bool_]:
        """Those whose odds, about gain − (1 − t)·swing, may sweep through even as t nears 1."""
        return (np.abs(self.swings) > _FIRST_ORDER) & (self.promises > 0)

    def cluster(self, k: int) -> Cluster:
        spins, core = self.members[self._slots(k)], self.core_sizes.item(k)
        return Cluster(spins[:core], spins[core:])

    def grafted(self, k: int, onto: Singles) -> Singles:
        point, slots = onto.copy(), self._slots(k)
        point[self.members[slots]] = self.means[slots]
        return point

    def taken(self, chosen: Integers) -> "Competitors":
        sizes = self.sizes[chosen]
        shifts = np.repeat(self.starts[chosen] - sizes.cumsum(dtype=np.int64) + sizes, sizes)
        slots = shifts + np.arange(len(shifts))
        figures = self.gains[chosen], self.latents[chosen], self.swings[chosen]
        return Competitors(self.members[slots], self.means[slots], self.core_sizes[chosen], sizes, *figures)

    def _slots(self, k: int) -> slice:
        return slice(first := self.starts.item(k), first + self.sizes.item(k))


_NONE = np.zeros(0, np.uint32)
NO_COMPETITORS = Competitors(_NONE, np.zeros(0, np.float32), _NONE, _NONE, *np.zeros((3, 0)))


def joined(tables: list[Competitors]) -> Competitors:
    return Competitors(*(np.concatenate([getattr(t, f.name) for t in tables]) for f in fields(Competitors)))


def disagreements(
    network: Network, excess: Network, best: Singles, points: Singles, enough: float = math.inf
) -> tuple[Competitors, Indices]:
    """Those of `points[point, site]`, up to the first point that gains over `enough`, and the point of each.

    `excess` is the exponent less that of the start, S − S₀.
    """
    change, waiting, queue = np.empty(network.n), *np.empty((2, network.n + 1), np.uint32)
    members, means = np.empty(points.size, np.uint32), np.empty(points.size, np.float32)
    rows = np.empty((points.size, 6))
    count = _fill(
        network,
        excess.weights,
        excess.fields,
        best,
        points,
        enough,
        change,
        waiting,
        queue,
        members,
        means,
        rows,
    )
    sources, core_sizes, sizes = rows[:count, :3].T.astype(np.uint32)
    placed = sizes.sum()
    return Competitors(members[:placed], means[:placed], core_sizes, sizes, *rows[:count, 3:].T), sources


def connected_sets(network: Network, chosen: NDArray[np.bool_]) -> list[Indices]:
    """The components of the graph on some spins."""
    sets, _ = disagreements(
        network, network, np.zeros(network.n, np.float32), chosen[None].astype(np.float32)
    )
    return np.split(sets.members, sets.starts)[1:]


@inline
def _entropy(mean: float) -> float:
    up, down = max((1 + mean) / 2, 1e-30), max((1 - mean) / 2, 1e-30)
    return -up * math.log(up) - down * math.log(down)


@kernel
def _fill(
    network: Network,
    excess_weights: Reals,
    excess_fields: Reals,
    best: Singles,
    points: Singles,
    enough: float,
    change: Floats,
    waiting: Indices,
    queue: Indices,
    members: Indices,
    means: Singles,
    rows: Floats,
) -> int:
    """Counts the modes. Each one's row has its point, core size, size, gain, latent heat and swing.

    A spin is in the core if flipping it comes close to its other mean.
    """
    count = placed = 0
    for p in range(len(points)):
        for i in range(len(best)):
            step = np.float64(points[p, i]) - best[i]
            waiting[i] = abs(step) > _DISAGREEMENT
            change[i] = step * waiting[i]
        gained = False
        for root in range(len(best)):
            if not waiting[root]:
                continue
            waiting[root], queue[0], head, size = 0, root, 0, 1
            gain = latent = swing = 0.0
            while head < size:
                i = queue[head]
                head += 1
                field, pull = np.float64(network.fields[i]), np.float64(excess_fields[i])
                for slot in range(network.starts[i], network.starts[i + 1]):
                    j = network.neighbours[slot]
                    halfway = best[j] + change[j] / 2
                    field += network.weights[slot] * halfway
                    pull += excess_weights[slot] * halfway
                    queue[size] = j  # It stays only if it was waiting. A branch would often be mispredicted.
                    size += waiting[j]
                    waiting[j] = 0
                latent += change[i] * field
                swing += change[i] * pull
                gain += change[i] * field + _entropy(best[i] + change[i]) - _entropy(np.float64(best[i]))
            core, rim = 0, placed + size
            while head:  # The core fills its places from the front, and the rim from the back.
                head -= 1
                i = queue[head]
                flips = 2 * abs(2 * best[i] + change[i]) < abs(change[i])
                place = placed + core if flips else rim - 1
                members[place], means[place] = i, points[p, i]
                core, rim = core + flips, rim - (not flips)
            rows[count, 0], rows[count, 1], rows[count, 2] = p, core, size
            rows[count, 3], rows[count, 4], rows[count, 5] = gain, latent, swing
            gained |= gain > enough
            count, placed = count + 1, placed + size
        if gained:
            break
    return count
