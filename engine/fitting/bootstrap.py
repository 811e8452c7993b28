"""The couplings' uncertainty, from fits to rows that are drawn again with replacement (Efron, 1979)."""

from typing import NamedTuple

import numpy as np

from engine.errors import SizeError
from engine.fitting import FitMethod
from engine.fitting.estimation import estimate
from engine.fitting.settings import Fitting
from engine.formats.data.dataset import Dataset
from engine.model import IsingModel
from engine.model.edges import Edges
from engine.progress import Job
from engine.runtime.arrays import Floats
from engine.runtime.streams import solver_stream
from engine.settings import SeededSettings

MAX_VALUES = 2.5e8
"""Couplings, over all resamples: 1 GB."""


class Intervals(NamedTuple):
    """Symmetric n × n matrices, for w on ±1."""

    low: Floats
    high: Floats
    stderr: Floats
    confidence: float
    converged: bool = True
    notes: tuple[str, ...] = ()


def bootstrap(
    model: IsingModel,
    data: Dataset,
    edges: Edges,
    row: FitMethod,
    settings: Fitting,
    resamples: int,
    confidence: float,
    job: Job,
) -> Intervals:
    """Percentile intervals. Each resample is fitted as the data was, with its own choice of edges."""
    if resamples * edges.size > MAX_VALUES:
        raise SizeError(
            f"{resamples:,} resamples of {edges.size:,} couplings are past the limit of {MAX_VALUES:,.0f} "
            "values. Take fewer."
        )

    def refit(number: int, part: Job) -> tuple[Floats, bool, bool]:
        rng = solver_stream(SeededSettings(seed=settings.seed, instance=1), number)
        resample = data.with_counts(rng.multinomial(data.rows, data.counts / data.rows))
        again = estimate(resample, edges, row, settings.replace(seed=int(rng.integers(2**31))), part, model)
        weights = again.model.edges.dense(again.model.weights)[edges.first, edges.second]
        return weights, bool(again.failure), again.l2 != settings.l2

    weights, failures, infinite = np.empty((resamples, edges.size), np.float32), 0, 0
    for number, (own, failed, unbounded) in enumerate(job.map(refit, range(resamples))):
        job.report("bootstrap", (number + 1) / resamples)
        weights[number], failures, infinite = own, failures + failed, infinite + unbounded
    deviations = weights.std(axis=0, ddof=1)
    # Of B resamples, the k-th smallest lies at the quantile k/(B + 1), which is Weibull's rule.
    ends = np.quantile(
        weights, [(1 - confidence) / 2, (1 + confidence) / 2], 0, method="weibull", overwrite_input=True
    )
    notes = [f"{failures:,} of the {resamples:,} resamples did not converge."] if failures else []
    if (resamples + 1) * (1 - confidence) < 2 - 1e-9:
        notes.append(f"{resamples:,} resamples are too few for a confidence of {confidence:g}.")
    converged = not notes
    if infinite > resamples * (1 - confidence) / 2:  # enough of them to set an end
        notes.append(
            f"In {infinite:,} of the {resamples:,} resamples some couplings were infinite but for l2. "
            "The intervals of those couplings are too narrow."
        )
    low, high, stderr = (edges.dense(np.asarray(values, float)) for values in (*ends, deviations))
    return Intervals(low, high, stderr, confidence, converged, tuple(notes))
