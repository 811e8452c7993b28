"""A model's factors laid along a sweep, and the passes of a train over them.

A pass is cut into segments. If memory allows, all the trains of each are kept. Otherwise only its first is,
and the others are made again when they are needed.
"""

import math
import sys
from collections.abc import Iterator

import numpy as np

from engine.model import IsingModel
from engine.progress import Cost, Job
from engine.runtime.arrays import Floats
from engine.tensor.frontier import Steps
from engine.tensor.train import Course, Trains, advance

FORWARD, BACKWARD = 0, 1
SLICE_SECONDS = 0.04
_SITE_BYTES = 4
"""For each site of each train, to say which tensor it has."""
_SIGNS = np.array([-1.0, 1.0])


class TensorNetwork:
    def __init__(self, model: IsingModel, steps: Steps, room: float) -> None:
        """`room` is the memory for trains, in bytes."""
        self.model, self.steps, self.room = model, steps, room
        n, first, second = model.edges
        pivots, sites = np.repeat(steps.pivots, np.diff(steps.starts)), steps.spins
        keys = first.astype(np.int64) * (n + 1) + second
        pairs = np.minimum(pivots, sites) * (n + 1) + np.maximum(pivots, sites)
        found = np.searchsorted(keys, pairs)
        self._entries = np.flatnonzero(np.append(keys, -1)[found] == pairs)
        self._edges = found[self._entries]
        self._shares = 1 / np.bincount(self._edges)[self._edges]
        weights = np.zeros(len(sites))
        weights[self._entries] = model.weights[self._edges] * self._shares
        # A field goes in bit by bit, with the couplings that may cancel it. All at once, it could take one of
        # the spin's states below the trains' rounding.
        sizes = np.abs(weights) + sys.float_info.min * (pivots == sites)
        sizes[pivots == sites] += np.add.reduceat(np.abs(weights), steps.starts[:-1])
        totals = np.bincount(sites, sizes, n + 1)
        fields = np.append(model.fields, 0.0)[sites] * (sizes / np.where(totals > 0, totals, 1)[sites])
        factors = np.exp(weights[:, None, None] * np.outer(_SIGNS, _SIGNS) - np.abs(weights)[:, None, None])
        factors[pivots == sites] = np.eye(2)
        factors *= np.exp(fields[:, None] * _SIGNS - np.abs(fields)[:, None])[:, None]
        self.constant = float(np.abs(model.weights).sum() + np.abs(model.fields).sum())
        """Each factor is scaled to a largest value of 1. This is the log of all that was taken out."""
        self.courses = Course.of(steps, factors), Course.of(steps.reversed(), factors[::-1].copy())
        self.lengths = np.diff(np.linspace(0, len(steps.pivots), _segments(steps) + 1).astype(int)).tolist()
        """The number of steps in each segment."""

    def on_edges(self, values: Floats) -> Floats:
        """From a value for each entry."""
        return np.bincount(self._edges, values[self._entries] * self._shares).astype(np.float64)

    def keeps_all(self, bond: int) -> bool:
        tensors, sites = sum(course.slots[-1] for course in self.courses), 2 * self.steps.widths.sum()
        return bool(_tensor_bytes(bond) * tensors + _SITE_BYTES * sites <= self.room)

    def threads(self, bond: int, job: Job) -> Job:
        """As many as can each hold a segment's trains at once."""
        fitting = 2 * self.room / contraction_cost(self.steps, bond).bytes
        return job.part(min(job.workers, max(1, int(fitting))), job.on_progress)

    def segments(self, way: int, bond: int, job: Job) -> list[Trains]:
        """One pass. Give each of its segments to `filled`."""
        segments, trains, kept = [], Trains.blank(bond), self.keeps_all(bond)
        for length in self.lengths[:: 1 - 2 * way]:
            start, trains = trains, self._extended(way, trains, length, job)
            segments.append(trains if kept else start.continued(self.courses[way], 0))
        return segments

    def filled(self, way: int, segments: list[Trains], number: int, job: Job) -> Trains:
        """All the trains of a segment. They are numbered forwards, for either direction."""
        trains = segments[-1 - number if way == BACKWARD else number]
        return trains if trains.log_scales.size else self._extended(way, trains, self.lengths[number], job)

    def slices(self, trains: Trains, job: Job) -> Iterator[tuple[int, int]]:
        end, count = trains.first + len(trains.log_scales), len(self.steps.pivots)
        length = math.ceil(SLICE_SECONDS * count / contraction_cost(self.steps, trains.bond).seconds)
        for start in range(trains.first, end, length):
            job.check()
            yield start, min(start + length, end)

    def _extended(self, way: int, trains: Trains, length: int, job: Job) -> Trains:
        trains = trains.continued(self.courses[way], length)
        for start, stop in self.slices(trains, job):
            advance(self.courses[way], trains, start, stop)
        return trains


def contraction_cost(steps: Steps, bond: int) -> Cost:
    """The time of two passes and their overlaps, and the least memory for that on two threads.

    The time is fitted to square, triangular and irregular graphs at bonds from 4 to 64. The first two
    entries of a step need no factorisation.
    """
    count, entries, width = len(steps.pivots), len(steps.spins), int(steps.widths.max())
    rank = min(bond, full_bond(steps))
    seconds = (entries - 1.9 * count) * (14 + 0.2 * rank**2 + 0.0045 * rank**3) * 1e-6
    segments = _segments(steps)
    tensors, sites = 2 * (segments + 3) * width + 4 * entries / segments, 4 * width * count / segments
    return Cost(seconds, _tensor_bytes(bond) * tensors + _SITE_BYTES * sites)


def full_bond(steps: Steps) -> int:
    """The bond at which nothing is cut."""
    return 1 << min(int(steps.widths.max()) // 2, 30)


def _segments(steps: Steps) -> int:
    """The number that balances the first trains of all against the whole of those in hand."""
    width = max(int(steps.widths.max()), 64)
    return min(len(steps.pivots), math.ceil(math.sqrt(2 * len(steps.spins) / width)))


def _tensor_bytes(bond: int) -> float:
    return 16.0 * bond**2
