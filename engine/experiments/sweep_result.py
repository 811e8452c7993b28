"""A sweep's results at one moment."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import compress, islice, product
from pathlib import Path
from typing import Any

import numpy as np

from engine.comparison.measures import ERRORS, TABULATED
from engine.display import Displayed, Marked, Table, Tables
from engine.experiments import pooling
from engine.experiments.crossings import Crossing, crossings
from engine.experiments.plan import SweepPlan
from engine.experiments.records import FACTS, FLAGS, FLOORS, LABELS, QUANTITIES
from engine.experiments.statistics import STATISTICS, Summary, SweepTally, describe
from engine.experiments.store.runfile import RunFile
from engine.methods import METHODS
from engine.progress import Job

_AVERAGES = {f"{flag}_fraction": flag for flag in FLAGS} | {floor: floor for floor in FLOORS.values()}
_VALUES_AT_ONCE = 1 << 20


class Sweep(Displayed):
    """The results of a sweep, finished or not. Later progress does not change it."""

    def __init__(self, plan: SweepPlan, summary: Summary, file: RunFile, notes: tuple[str, ...] = ()) -> None:
        self.plan = plan
        self.done = summary.done
        self.total = plan.total
        """Instances over all points."""
        self.failures = summary.failures
        """The commonest reasons why a method or the reference gave no answer, with their counts."""
        self.path: Path | None = file.path
        self.notes = notes
        """Sentences for the user."""
        self._summary, self._file, self._last_row = summary, file, file.last_row

    @property
    def complete(self) -> bool:
        return self.done == self.total

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """A summary for each point and method. What cannot be computed is None.

        Statistics are over the `instances` that gave an answer, whether or not it converged. An error
        needs a reference that converged or has a noise floor, and its `_count` says how many had one.
        An observable's `_stderr` is that of its mean: sd/√count, where sd is no less than the method's own
        standard error on one instance.
        `overlap_binder_mean` is the ratio of the overlap's moments, each averaged over the instances.
        """
        plan = self.plan
        places = {key: (0, plan.metrics.index(metric)) for key, metric in _AVERAGES.items()} | {
            f"{measure}_{name}": (statistic, plan.metrics.index(measure))
            for measure in (*ERRORS, *FACTS, *plan.observables)
            for statistic, name in enumerate(STATISTICS)
        }
        places |= {f"{name}_stderr": (0, plan.metrics.index(f"{name}_stderr")) for name in plan.observables}
        statistics, metrics = zip(*places.values(), strict=True)
        table = self._summary.statistics[statistics, :, metrics].T
        numbers = table.astype(object)
        numbers[~np.isfinite(table)] = None
        counted = np.array(statistics) == STATISTICS.index("count")
        numbers[:, counted] = table[:, counted].astype(int)
        cells = product(plan.points, plan.methods)
        rows = [
            {
                **point,
                "method": method,
                "instances": answered,
                "failed": failed,
                **dict(zip(places, values, strict=True)),
                "worst_instance": None if worst < 0 else plan.numbers[worst],
                "reference": _reference(plan.references, served),
            }
            for (point, method), (answered, failed, worst, *served), values in zip(
                cells, self._summary.counts.tolist(), numbers.tolist(), strict=True
            )
        ]
        for row, name in product(rows, plan.observables):
            if (deviation := row[f"{name}_std"]) is not None:
                own = row[f"{name}_stderr"] or 0.0
                row[f"{name}_stderr"] = max(deviation, own) / math.sqrt(row[f"{name}_count"])
        if moments := [plan.metrics.index(name) for name in pooling.names(plan.observables)]:
            for cell, row in enumerate(rows):
                means, deviations, *_, counts = self._summary.statistics[:, cell, moments].tolist()
                row |= pooling.pooled(means, deviations, counts[0])
        return rows

    @cached_property
    def crossings(self) -> list[Crossing]:
        """Where the Binder cumulants of successive sizes cross, in a sweep over T and `side` or `n`."""
        return crossings(self.plan, self.rows)

    def instance_rows(self) -> Iterator[dict[str, Any]]:
        """A row for each instance and method, in the order of `rows`. They are read as they are asked for."""
        names = (*LABELS[1:], *self.plan.metrics)
        for (number, point), method in product(enumerate(self.plan.points), self.plan.methods):
            pages = self._file.cell(number, method, names, self.plan.numbers, self._last_row, as_stored=True)
            yield from (point | _instance_row(names, values) for page in pages for values in page)

    def copy_to(self, path: Path) -> None:
        """Write the run, as it stands now, to a new file."""
        self._file.copy_to(path)

    def _headline(self) -> str:
        return f"{self.plan.preset or self.plan.name}, {self.done:,} of {self.total:,} instances"

    def _tables(self) -> Tables:
        return {
            "rows": lambda: Table.of_records(self.rows),
            "instances": lambda: Table.of_records(list(self.instance_rows())),
        }

    def _shown(self) -> Table:
        if self._by_model:
            return self._marginals()
        quantities = [QUANTITIES[name] for name in self.plan.observables] or TABULATED
        names = [f"{row.name}_{'median' if row.log else 'mean'}" for row in quantities]
        keys = [*(axis.name for axis in self.plan.axes), "method"]
        return Table.of_records(self.rows, [*keys, *names, "converged_fraction"]).without_empty_columns()

    @property
    def _by_model(self) -> bool:
        """Whether it is shown as papers show a set of models, with a column for each method."""
        measured = any(row["mean_marginal_error_count"] for row in self.rows)
        return bool(self.plan.cases) and measured and not self.plan.observables

    def _marginals(self) -> Table:
        cells = (
            Marked(row["mean_marginal_error_mean"], _is_doubtful(row, "mean_marginal_error"))
            for row in self.rows
        )
        rows = [[*point.values(), *islice(cells, len(self.plan.methods))] for point in self.plan.points]
        return Table([*self.plan.points[0], *self.plan.methods], rows)

    def _remarks(self) -> list[str]:
        served = {row["reference"] for row in self.rows} - {None}
        inexact = any(name == "mixed" or not METHODS[name].exact for name in served)
        caveat = ["Errors are measured against a reference that is not exact."] * inexact
        legend = ["Mean error of the marginals (?: not all converged or measured)."] * self._by_model
        failures = (f"{count:,} × {reason}" for reason, count in self.failures.items())
        return [*legend, *map(str, self.crossings), *self.notes, *caveat, *failures]


def _is_doubtful(row: dict[str, Any], error: str) -> bool:
    return bool(row["converged_fraction"] != 1 or row[f"{error}_count"] < row["instances"] + row["failed"])


def _reference(references: tuple[str, ...], counts: list[int]) -> str | None:
    """Which of a plan's references served."""
    served = list(compress(references, counts))
    return "mixed" if len(served) > 1 else served[0] if served else None


def _instance_row(names: tuple[str, ...], values: tuple[Any, ...]) -> dict[str, Any]:
    row = {
        name: None if value in (math.inf, -math.inf) else value
        for name, value in zip(names, values, strict=True)
    }
    return row | {name: bool(row[name]) for name in FLAGS if row[name] is not None}


def final_summary(tally: SweepTally, file: RunFile, job: Job) -> Summary:
    """The summary with quartiles over every instance, read as few metrics at a time as memory asks."""
    plan, summary = tally.plan, tally.summary()
    if tally.holds_all:
        return summary
    table = summary.statistics
    width = max(1, _VALUES_AT_ONCE // plan.instances)
    for cell, (point, method) in enumerate(product(range(len(plan.points)), plan.methods)):
        present = np.flatnonzero(~np.isnan(table[0, cell]))
        for start in range(0, len(present), width):
            metrics = present[start : start + width]
            names = [plan.metrics[metric] for metric in metrics]
            values, filled = np.empty((len(names), plan.instances)), 0
            for page in file.cell(point, method, names, plan.numbers, file.last_row):
                job.report("summarising", cell / table.shape[1])
                values[:, filled : filled + len(page)] = np.array(page, float).T
                filled += len(page)
            values[np.isinf(values)] = np.nan
            table[:, cell, metrics] = describe(values[:, :filled])
    return summary
