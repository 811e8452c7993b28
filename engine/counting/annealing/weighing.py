"""The weight of a mode, by annealing from its own mean-field solution.

Along exp(t·S + (1 − t)·h·x), with h the mode's local fields, the mode is a fixed point of mean field at every
t, and every other one's bound gains on it only as t rises. So there is no transition on the way to it.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.counting.annealing.competing_modes import Modes
from engine.counting.annealing.population import AnnealingPlan
from engine.counting.annealing.regions import Basin, Region, basin_of_point
from engine.counting.annealing.schedule import blind_schedule, blind_stages, with_release
from engine.counting.annealing.stratum import Stratum
from engine.counting.annealing.suspects import Suspect
from engine.counting.ledger import Ledger
from engine.counting.replicas import log_mean
from engine.runtime.arrays import Singles

_SOFT = 1.0, 0.5, 0.25, 0.12
"""The largest fields of soft anchors. They free spins that move together, which mean field freezes."""
_APART = 0.05
"""The most of the parent's states that the basin of a soft anchor may hold."""
_CLEARLY = 2.0
"""The gain in log Z that shows another anchor to be better, however rough the two estimates are."""
_PASSES = 3
"""After the blind one. Each has four populations, of twice the work of those before."""
_GOOD_ENOUGH = 0.5


class Weight(NamedTuple):
    basin: Basin
    stratum: Stratum

    @property
    def log_z(self) -> float:
        return log_mean(self.stratum.log_zs)

    @property
    def error(self) -> float:
        return self.stratum.error()


def weighed(
    ledger: Ledger, suspect: Suspect, parent: Stratum, region: Region, bar: float, max_work: float
) -> Iterator[Weight]:
    """The part of Z in a suspect's basin and in `region`, measured until it is below `bar` or roughly known.

    Each of the suspect's basins is tried, and then ever softer anchors, until they no longer hold the
    populations apart from the `parent`'s. A poor anchor errs low, so the highest estimate comes first. If
    that is of a wider basin, which may owe it to states that the parent holds, the narrowest one's follows.
    """
    schedule = with_release(blind_schedule(ledger.strength, blind_stages(ledger.strength)))
    sweep, layers = parent.plan.sweep, parent.plan.layers

    def anchored(normal: Singles, limit: float, within: Region, populations: int) -> Stratum:
        anchor, inherited = np.clip(normal.astype(np.float64), -limit, limit), parent.plan.anchor
        forest = parent.plan.forest.without(anchor != 0)
        anchor = np.where(anchor == 0, inherited, anchor) if inherited.size else anchor
        plan = AnnealingPlan(schedule, 1, anchor=anchor, sweep=sweep, layers=layers, forest=forest)
        return Stratum(ledger, within, plan, blind=True).measured(populations)

    def better(best: Weight, basin: Basin, limit: float) -> Weight:
        other = Weight(basin, anchored(basin.normal, limit, region.split(basin)[0], 2))
        return other if other.log_z > best.log_z + min(_CLEARLY, (other.error + best.error) / 3) else best

    first, *wider = suspect.basins
    best = narrowest = Weight(first, anchored(first.normal, math.inf, region.split(first)[0], 2))
    for basin in wider:
        best = better(best, basin, math.inf)
    best = better(best, first, _SOFT[0])
    widest = suspect.basins[-1].normal
    for limit in _SOFT[1:] if suspect.best and not suspect.share else ():
        # Such populations lie far from the point itself, so a first one shows where the basin is.
        means = anchored(widest, limit, region, 1).final_samples.mean(axis=1)
        basin = basin_of_point(means, widest, parent.final_samples)
        if basin.contains(parent.final_samples).mean() > _APART:
            break
        best = better(best, basin, limit)
    yield _refined(best, suspect, bar, max_work)
    if best.basin is not first:
        yield _refined(narrowest, suspect, bar, max_work)


def _refined(weight: Weight, suspect: Suspect, bar: float, max_work: float) -> Weight:
    for _ in range(_PASSES):
        last = weight.stratum
        if weight.log_z + weight.error < bar or weight.error < _GOOD_ENOUGH or 8 * last.work > max_work:
            break
        following = last.following(2 * last.work, last.region, Modes(suspect.point))
        weight = Weight(weight.basin, following.measured(4))
    return weight
