"""Statistics of a sweep's records as they arrive, in bounded memory.

A cell is one method at one point. Counts and moments cover all of a cell's records. Quartiles need the values
themselves, so each cell keeps those of its first instances; a larger sweep gets its final ones from its file.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.comparison.answers import OF_REFERENCE
from engine.comparison.measures import leading_error
from engine.experiments.cases import UNREAD
from engine.experiments.plan import SweepPlan
from engine.experiments.records import Record
from engine.runtime.arrays import Floats, Integers

STATISTICS = ("mean", "std", "median", "q1", "q3", "count")
KEPT_RECORDS = 1 << 15
"""Over all cells. Each summary sorts them."""
MAX_REASONS, SHOWN_REASONS = 1000, 5
OTHER_REASONS = "Other reasons."
_PAGE = 1 << 14


class Summary(NamedTuple):
    """All that a sweep's rows are made from."""

    done: int
    failures: dict[str, int]
    statistics: Floats
    """`STATISTICS` of each metric in each cell, as [statistic, cell, metric]."""
    counts: Integers
    """For each cell: answers, failures, the worst instance, and how often each of the references served."""


class SweepTally:
    """The running statistics of each cell, and which instances are done."""

    def __init__(self, plan: SweepPlan) -> None:
        self.plan = plan
        cells = len(plan.points) * len(plan.methods)
        self.done = 0
        self.answered, self.refused, self.failed = np.zeros((3, cells), np.int64)
        self._served = {name: np.zeros(cells, np.int64) for name in plan.references}
        self.worst = np.full(cells, -1)
        """The position, among the instances, of each cell's largest leading error."""
        leading = [leading_error([method], plan.references) for method in plan.methods]
        self._leading = np.tile([plan.metrics.index(name) for name in leading], len(plan.points))
        self._largest = np.full(cells, -np.inf)
        self._reasons: Counter[str] = Counter()
        self._finished = np.zeros((plan.instances, len(plan.points)), bool)
        self._count, self._mean, self._squares = np.zeros((3, cells, len(plan.metrics)))
        self._kept = np.full(
            (cells, len(plan.metrics), min(plan.instances, max(4, KEPT_RECORDS // cells))), np.nan
        )
        self._reach = 0
        """One past the furthest position, among the instances, that has arrived."""

    @property
    def holds_all(self) -> bool:
        """Whether every value is in memory, so that `summary` is final."""
        return self._reach <= self._kept.shape[-1]

    def add(self, records: Sequence[Record]) -> None:
        """Count whole instances. Those past the plan's last are left out."""
        plan, numbers = self.plan, self.plan.numbers
        if not (records := [record for record in records if record.instance in numbers]):
            return
        points, methods, instances, _, statuses, _, references, metrics = zip(*records, strict=True)
        point, position = np.array(points), np.array([instance - numbers.start for instance in instances])
        cell = point * len(plan.methods) + np.array([plan.methods.index(method) for method in methods])
        values = np.array(metrics, float)
        values[np.isinf(values)] = np.nan

        if self._finished[position, point].any():  # as when rows were deleted from a run by hand
            raise ValueError("an instance comes twice")
        self._finished[position, point] = True
        self.done += len(records) // len(plan.methods)
        status, reference = np.array(statuses, object), np.array(references, object)
        for counts, kind in (
            (self.answered, status == "answered"),
            (self.refused, status == "refused"),
            (self.failed, status == "failed"),
            *((served, reference == name) for name, served in self._served.items()),
        ):
            np.add.at(counts, cell[kind], 1)
        for reason in _reasons(records):
            known = reason in self._reasons or len(self._reasons) < MAX_REASONS
            self._reasons[reason if known else OTHER_REASONS] += 1
        early = position < self._kept.shape[-1]
        self._kept[cell[early], :, position[early]] = values[early]
        self._reach = max(self._reach, int(position.max()) + 1)
        self._note_worst(cell, position, np.abs(values[np.arange(len(cell)), self._leading[cell]]))
        if plan.instances > self._kept.shape[-1]:
            self._merge_moments(cell, values)

    def _note_worst(self, cell: Integers, position: Integers, error: Floats) -> None:
        """Ties go to the earlier instance, so the order of arrival does not matter."""
        for row in np.flatnonzero(error >= self._largest[cell]):
            here = cell[row]
            if (error[row], -position[row]) > (self._largest[here], -self.worst[here]):
                self._largest[here], self.worst[here] = error[row], position[row]

    @np.errstate(over="ignore", invalid="ignore")
    def _merge_moments(self, cell: Integers, values: Floats) -> None:
        """Pool two groups: Σ(x − mean)² is the sum of theirs, plus (their means' gap)² · n₁n₂ / (n₁ + n₂)."""
        present = ~np.isnan(values)
        places = (cell[:, None] * values.shape[1] + np.arange(values.shape[1])).ravel()

        def by_cell(terms: Floats | float) -> Floats:
            totals = np.bincount(places, np.where(present, terms, 0.0).ravel(), self._mean.size)
            return totals.astype(np.float64, copy=False).reshape(self._mean.shape)

        count = by_cell(1.0)
        mean = by_cell(values) / np.maximum(count, 1)
        gap, weight = mean - self._mean, count / np.maximum(self._count + count, 1)
        self._squares += by_cell((values - mean[cell]) ** 2) + gap**2 * self._count * weight
        self._mean += gap * weight
        self._count += count

    def summary(self) -> Summary:
        table = describe(self._kept[..., : max(self._reach, 1)])
        if not self.holds_all:
            table[0] = np.where(self._count > 0, self._mean, np.nan)
            table[1] = _deviation(self._squares, self._count)
            table[STATISTICS.index("count")] = self._count
        counts = self.answered, self.refused + self.failed, self.worst, *self._served.values()
        return Summary(self.done, self.failures(), table, np.stack(counts, axis=1))

    def failures(self) -> dict[str, int]:
        """Unread files, and the commonest reasons for a missing answer or reference, with their counts."""
        ranked = sorted(self._reasons.items(), key=lambda item: (-item[1], item[0]))
        unread = [item for item in ranked if item[0].startswith(UNREAD)]
        shown = Counter(
            dict([*unread, *(item for item in ranked if item not in unread)][: len(unread) + SHOWN_REASONS])
        )
        return dict(shown + Counter({OTHER_REASONS: self._reasons.total() - shown.total()}))

    def holds(self, record: Record) -> bool:
        """Whether its instance has been counted."""
        return bool(self._finished[record.instance - self.plan.numbers.start, record.point])

    def unfinished(self) -> Iterator[Integers]:
        """The tasks still to do, in order and in pages."""
        scans, points = self.plan.scans, len(self.plan.points)
        step = max(1, _PAGE // points)
        for start in range(0, self.plan.instances, step):
            positions, which = np.nonzero(~self._finished[start : start + step, scans].all(axis=2))
            yield (start + positions) * points + scans[which, 0]


def _reasons(records: Sequence[Record]) -> Iterator[str]:
    """Each reason under its method's name. One that holds for all of them counts once for its instance."""
    told = set()
    for record in records:
        if record.reason and not record.reason.startswith((OF_REFERENCE, UNREAD)):
            yield f"{record.method}: {record.reason}"
        elif record.reason and (record.point, record.instance) not in told:
            told.add((record.point, record.instance))
            yield record.reason


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def describe(values: Floats) -> Floats:
    """`STATISTICS` along the last axis, leaving out NaN. Sorting makes the sums independent of order.

    `np.nanquantile` loops over the cells in Python. With it, a summary of figure1 takes 11.5 ms and not 0.4,
    and there are five a second.
    """
    ordered = np.sort(values)  # NaN goes last
    present = ~np.isnan(ordered)
    count = present.sum(axis=-1)

    def quantile(share: float) -> Floats:
        rank = share * np.maximum(count - 1, 0)[..., None]
        low, high = (np.take_along_axis(ordered, end(rank).astype(int), -1) for end in (np.floor, np.ceil))
        return np.asarray(low + (high - low) * (rank % 1))[..., 0]

    quartiles = [quantile(share) for share in (0.5, 0.25, 0.75)]
    mean = ordered.sum(axis=-1, where=present) / count
    ordered -= mean[..., None]
    squares = np.square(ordered, out=ordered).sum(axis=-1, where=present)
    return np.array([mean, _deviation(squares, count), *quartiles, count])


def _deviation(squares: Floats, count: Floats) -> Floats:
    """The sample standard deviation, which one value does not have."""
    return np.where(count > 1, np.sqrt(np.maximum(squares, 0) / np.maximum(count - 1, 1)), np.nan)
