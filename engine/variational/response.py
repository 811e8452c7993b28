"""Linear response: the susceptibility χ_ij = ∂m_i/∂θ_j, from the inverse of a dense matrix.

In the true distribution that slope is the connected correlation, by the fluctuation–dissipation theorem. So a
method that has only means gets correlations from it too.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dgetrf, dgetri

from engine.errors import SizeError
from engine.model.edges import Edges
from engine.progress import Cost, Job
from engine.runtime.arrays import Floats
from engine.runtime.compiled import kernel
from engine.settings import MethodSettings
from engine.variational.scheme import Correlations

MAX_SPINS = 5_000
"""Two matrices of 200 MB, and 2n³ flops: several seconds."""
CHEAP_SPINS = 1_024
"""Up to this size, the whole inverse is formed even if only the edges were asked for."""

SECONDS_PER_FLOP = 4e-11
"""25 Gflop/s: one core in BLAS."""
ONE_SLICE = 600
"""The largest matrix that goes to LAPACK whole: 2n³ flops are then under 20 ms."""
PANEL = 128
MAX_RESPONSE = 1e12
"""An inverse with a larger entry is rounding error."""

SINGULAR = Correlations(notes=("No correlations: the linear response is singular here.",))
NOT_CHEAP = Correlations(
    notes=(f"No correlations: past {CHEAP_SPINS:,} spins, linear response needs correlations=true.",)
)


def require_size(n: int, settings: MethodSettings) -> None:
    if settings.correlations and n > MAX_SPINS:
        raise SizeError(
            f"Linear response is limited to {MAX_SPINS:,} spins, and this model has {n:,}. "
            "Drop correlations, or use bp, which gives them on the edges at any size."
        )


def cost(n: int, settings: MethodSettings) -> Cost:
    require_size(n, settings)
    if settings.wants_edges and affordable(n, settings.correlations):
        return Cost(2 * n**3 * SECONDS_PER_FLOP, 16.0 * n**2)
    return Cost(0.0)


def affordable(n: int, full: bool) -> bool:
    return full or n <= CHEAP_SPINS


def bands(n: int, job: Job) -> Iterator[slice]:
    """The rows of a matrix, a slice's worth at a time."""
    for top in range(0, n, ONE_SLICE):
        job.check()
        yield slice(top, top + ONE_SLICE)


def correlations_of(
    matrix: Floats, edges: Edges, full: bool, job: Job, scales: Floats | None = None
) -> Correlations:
    """χ_ij = scales_i matrix_ij scales_j. At a fixed point the matrix is symmetric, up to rounding."""
    chi, scales = np.empty(matrix.shape), np.ones(edges.n) if scales is None else scales
    for rows in bands(edges.n, job):
        _symmetrise(matrix, scales, rows.start, min(rows.stop, edges.n), chi)
    return Correlations(chi if full else None, edges.entries(chi))


@kernel
def _symmetrise(matrix: Floats, scales: Floats, top: int, bottom: int, chi: Floats) -> None:
    for i in range(top, bottom):
        for j in range(len(scales)):
            chi[i, j] = 0.5 * (matrix[i, j] + matrix[j, i]) * (scales[i] * scales[j])


def invert(matrix: Floats, job: Job) -> Floats | None:
    """The inverse, or None if there is none to working precision. `matrix` is overwritten."""
    try:
        result = inverse(matrix, job)
    except np.linalg.LinAlgError:
        return None
    return result if -MAX_RESPONSE < result.min() <= result.max() < MAX_RESPONSE else None


def inverse(matrix: Floats, job: Job) -> Floats:
    """The inverse, in the place of `matrix`."""
    if len(matrix) > ONE_SLICE:
        return _gauss_jordan(matrix, job)
    factors, pivots, singular = dgetrf(matrix.T, overwrite_a=True)  # LAPACK reads by columns
    if singular:
        raise np.linalg.LinAlgError("Singular matrix")
    return np.asarray(dgetri(factors, pivots, lwork=PANEL * len(matrix), overwrite_lu=True)[0].T)


def _gauss_jordan(matrix: Floats, job: Job) -> Floats:
    """Inversion in place with partial pivoting, by panels, between which the job can be cancelled.

    At n = 4,000 it takes 3.1 s, as LAPACK does. But LAPACK's are two calls, of 0.9 s and 2.2 s, and Esc must
    be answered within 0.3 s.
    """
    n = len(matrix)
    rows = np.arange(n)
    for start in range(0, n, PANEL):
        panel = slice(start, start + PANEL)
        for row, pivot in enumerate(start + dgetrf(matrix[start:, panel])[1], start):
            matrix[[row, pivot]], rows[[row, pivot]] = matrix[[pivot, row]], rows[[pivot, row]]
        columns = matrix[:, panel].copy()
        pivot_inverse = np.linalg.inv(columns[panel])
        matrix[:, panel] = 0.0
        matrix[panel, panel] = np.eye(len(pivot_inverse))
        matrix[panel] = pivot_rows = pivot_inverse @ matrix[panel]
        columns[panel] = 0.0
        job.report("linear response", start / n)
        for band in bands(n, job):
            matrix[band] -= columns[band] @ pivot_rows
    for band in bands(n, job):
        matrix[band] = matrix[band].take(np.argsort(rows), axis=1)
    return matrix
