"""Dobrushin's influence matrix R, and the bound that it gives on the gap of Glauber dynamics.

R_ij is the most that flipping spin j can change the probability that spin i is up, given all the others.
If ‖R‖ < 1, the gap is at least (1 − ‖R‖)/n (Hayes; Wu). Glauber dynamics is the Gibbs sampler.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from engine.mixing.lanczos import perron_brackets
from engine.mixing.least_fields import least_fields
from engine.model import IsingModel, require_model
from engine.model.clamping import reduce
from engine.progress import Cancel, Job
from engine.runtime.arrays import Floats
from engine.runtime.blas import single_threaded
from engine.runtime.compiled import kernel
from engine.runtime.elementary import exp, tanh

DENSE_SPINS = 200
"""Up to here a dense eigensolver takes a few milliseconds."""
TOLERANCE = 1e-10
ROUNDING = 1e-13
"""The norm is raised by this share, so that rounding cannot make the condition hold."""
NORM_WORK = 1e9
"""Lanczos steps times the size of R, after which the upper end of the bracket is taken as the norm."""
LOWER_BOUND_WORK = NORM_WORK / 10
MIN_STEPS = 60


@dataclass(frozen=True, eq=False)
class Dobrushin:
    """What `dobrushin` found."""

    influence: "csr_array[np.float64]" = field(repr=False)
    """R, which need not be symmetric. The rows and columns of clamped spins are empty."""
    norm: float
    """The largest singular value of R, or an upper bound on it if not `exact`."""
    gap_bound: float | None
    """(1 − norm) / the number of free spins, where the condition is satisfied."""
    satisfied: bool
    exact: bool
    """False if `norm` is only an upper bound."""
    violated: bool
    """The condition is known to fail. A result that is not `exact` may leave that open."""
    notes: tuple[str, ...] = ()
    """Why it is not `exact`."""


def dobrushin(model: IsingModel, *, workers: int | None = None, cancel: Cancel | None = None) -> Dobrushin:
    """The influence matrix and its norm, in time and memory linear in the edges.

    Parameters
    ----------
    model : IsingModel
        Its clamped spins act as fields.
    workers : int, optional
        The most threads to use.
    cancel : threading.Event, optional
        Setting it ends the work with `CancelledError`.

    Returns
    -------
    Dobrushin
        The `influence` matrix R, its `norm`, whether the condition ‖R‖ < 1 is `satisfied`, and if so the
        `gap_bound`.

    Examples
    --------
    >>> import engine
    >>> round(dobrushin(engine.generate("chain", n=8, periodic=True, beta=0.3)).norm, 6)
    0.53705
    """
    job = Job(workers, cancel=cancel)
    worst = _WorstCase.of(require_model(model), job)
    matrix = worst.influence()
    low, norm = _norm(matrix, NORM_WORK, job, decisive=True)
    notes = []
    if worst.slack.any():
        notes.append("At spins with many unequal couplings, each influence is its upper bound tanh |w|.")
    if norm - low > 10 * TOLERANCE * norm:
        notes.append(f"The matrix is large, and its norm is only known to lie from {low:.8g} to {norm:.8g}.")
    if norm >= 1 and worst.slack.any():
        low = _norm(worst.lower_influence(), LOWER_BOUND_WORK, job)[0]
    violated = low >= 1 or (norm >= 1 and not notes)
    gap_bound = (1 - norm) / max(1, model.n - len(model.clamps)) if norm < 1 else None
    return Dobrushin(matrix, norm, gap_bound, norm < 1, not notes, violated, tuple(notes))


class _WorstCase(NamedTuple):
    """For each directed edge, |w| and the least field from the other spins."""

    sizes: Floats
    least: Floats
    slack: Floats
    """For each spin, how far its least fields may be too low."""
    columns: NDArray[np.int32]
    starts: NDArray[np.int32]

    @classmethod
    def of(cls, model: IsingModel, job: Job) -> "_WorstCase":
        reduction = reduce(model)
        if reduction.free is None:
            none, rows = np.zeros(0), np.zeros(model.n + 1, np.int32)
            return cls(none, none, np.zeros(model.n), rows[:0], rows)
        graph = reduction.free.edges.graph
        weights = graph.by_slot(reduction.free.weights)
        least, slack = least_fields(graph.starts, weights, reduction.free.fields, job)
        columns, starts = graph.neighbours.astype(np.int32), graph.starts.astype(np.int32)
        if reduction.clamps is not None:
            free = np.flatnonzero(reduction.clamps == 0).astype(np.int32)
            columns, starts = free[columns], starts[np.searchsorted(free, np.arange(model.n + 1))]
            slack = np.asarray(np.bincount(free, slack, model.n), float)
        return cls(np.abs(weights), least, slack, columns, starts)

    def matrix(self, values: Floats) -> "csr_array[np.float64]":
        n = len(self.starts) - 1
        return csr_array((values, self.columns, self.starts), shape=(n, n))

    def influence(self) -> "csr_array[np.float64]":
        return self.matrix(influences(self.sizes, self.least))

    def lower_influence(self) -> "csr_array[np.float64]":
        """A matrix that is nowhere above the true R."""
        return self.matrix(influences(self.sizes, self.least + self.slack.repeat(np.diff(self.starts))))


@kernel
def influences(sizes: Floats, fields: Floats) -> Floats:
    """½[tanh(g + w) − tanh(g − w)] = tanh 2w / (1 + cosh 2g / cosh 2w), for sizes w and fields g ≥ 0."""
    values = np.empty(len(sizes))
    for e in range(len(sizes)):
        w, g = sizes[e], fields[e]
        larger = max(w, g)
        cosh_w = exp(2 * (w - larger)) + exp(-2 * (w + larger))
        cosh_g = exp(2 * (g - larger)) + exp(-2 * (g + larger))
        values[e] = tanh(2 * w) * cosh_w / (cosh_w + cosh_g)
    return values


def _norm(
    matrix: "csr_array[np.float64]", work: float, job: Job, decisive: bool = False
) -> tuple[float, float]:
    """Bounds on the largest singular value, from RᵀR. `decisive` works on while they hold 1 between them."""
    job.check()
    n, unit = matrix.shape[0], float(matrix.data.max(initial=0))
    if unit < np.finfo(float).tiny:
        return 0.0, n * unit
    with single_threaded:
        if n <= DENSE_SPINS:
            dense = matrix.toarray() / unit
            low = high = float(np.linalg.eigvalsh(dense.T @ dense)[-1])
        else:
            threshold = 1 / unit / unit if decisive else math.inf
            low, high = _sparse_bracket(matrix * (1 / unit), work, threshold, job)
    return unit * math.sqrt(low), unit * math.sqrt(high) * (1 + ROUNDING)


def _sparse_bracket(
    matrix: "csr_array[np.float64]", work: float, threshold: float, job: Job
) -> tuple[float, float]:
    """A bracket that still holds `threshold` gets five times the steps."""
    n, transpose = matrix.shape[0], matrix.T
    steps = max(MIN_STEPS, work / (matrix.nnz + n))

    def apply(vector: Floats) -> Floats:
        job.report("norm")
        return np.asarray(transpose @ (matrix @ vector))

    for bracket in perron_brackets(apply, n):
        undecided = bracket.low < threshold <= bracket.high
        if bracket.within(TOLERANCE) or bracket.steps >= (5 * steps if undecided else steps):
            break
    return bracket.low, bracket.high
