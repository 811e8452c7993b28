"""Sets of states that are cut out by hyperplanes, so that Z can be split into parts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.runtime.arrays import Singles


class Basin(NamedTuple):
    """The states around a mode: those with normal·x ≥ level."""

    normal: Singles
    level: float

    def contains(self, states: Singles) -> NDArray[np.bool_]:
        """For `states[..., site, state]`."""
        return self.normal @ states >= self.level


class Region(NamedTuple):
    """The states inside some basins and outside others. With none, it is all states."""

    inside: tuple[Basin, ...] = ()
    outside: tuple[Basin, ...] = ()

    def split(self, basin: Basin) -> tuple["Region", "Region"]:
        """The parts inside and outside a basin."""
        return Region((*self.inside, basin), self.outside), Region(self.inside, (*self.outside, basin))

    def contains(self, states: Singles) -> NDArray[np.bool_]:
        """For `states[..., site, state]`."""
        found = np.ones((*states.shape[:-2], states.shape[-1]), np.bool_)
        for basin in self.inside:
            found &= basin.contains(states)
        for basin in self.outside:
            found &= ~basin.contains(states)
        return found

    def holds(self, point: Singles) -> bool:
        return not any(self) or bool(self.contains(point[:, None])[0])


def basin_of_point(point: Singles, fields: Singles, others: Singles) -> Basin:
    """Halfway from a point to the nearest quarter of `others[site, state]`, along its local fields."""
    scores = np.sort(fields @ others)
    return Basin(fields, float(fields @ point + scores[3 * len(scores) // 4]) / 2)


def fitted(basin: Basin, own: Singles, others: Singles) -> Basin:
    """A basin that holds a mode's `own` states with room to spare, and no `others` that are unlike them.

    Its normal is that of the mode's log probability under independent spins. A frozen spin keeps its field.
    """
    own = own[:, basin.contains(own)]
    if not own.size:
        return basin
    means = own.mean(axis=1)
    soft = (basin.normal != 0) & (np.abs(means) < 0.97)
    normal = np.where(soft, np.arctanh(means * soft), basin.normal)
    scores, unlike = normal @ own, normal @ others
    floor = scores.min() - 2 * scores.std() - 1
    unlike = unlike[unlike < floor]
    return Basin(normal, float(floor + unlike.max()) / 2 if unlike.size else float(floor))
