"""The inverse of a dense matrix, in slices between which the job can be cancelled."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dgetrf, dgetri

from engine.progress import Job
from engine.runtime.arrays import Floats

SECONDS_PER_FLOP = 4e-11
"""25 Gflop/s: one core in BLAS."""
ONE_SLICE = 600
"""The largest matrix that goes to LAPACK whole: 2n³ flops are then under 20 ms."""
PANEL = 128
MAX_ENTRY = 1e12
"""An inverse with a larger entry is rounding error."""


def bands(n: int, job: Job) -> Iterator[slice]:
    """The rows of a matrix, a slice's worth at a time."""
    for top in range(0, n, ONE_SLICE):
        job.check()
        yield slice(top, top + ONE_SLICE)


def resolved_inverse(matrix: Floats, job: Job) -> Floats | None:
    """The inverse, or None if there is none to working precision. `matrix` is overwritten."""
    try:
        result = inverse(matrix, job)
    except np.linalg.LinAlgError:
        return None
    return result if -MAX_ENTRY < result.min() <= result.max() < MAX_ENTRY else None


def inverse(matrix: Floats, job: Job) -> Floats:
    """The inverse, in the place of `matrix`."""
    if len(matrix) > ONE_SLICE:
        return _gauss_jordan(matrix, job)
    factors, pivots, singular = dgetrf(matrix.T, overwrite_a=True)  # LAPACK reads by columns
    if singular:
        raise np.linalg.LinAlgError("Singular matrix")
    return np.asarray(dgetri(factors, pivots, lwork=PANEL * len(matrix), overwrite_lu=True)[0].T)


def _gauss_jordan(matrix: Floats, job: Job) -> Floats:
    """Inversion in place with partial pivoting, by panels.

    At n = 4,000 it takes 3.1 s, as LAPACK does. But LAPACK's are two calls, of 0.9 s and 2.2 s, and Esc must
    be answered within 0.3 s.
    """
    n = len(matrix)
    rows = np.arange(n)
    for start in range(0, n, PANEL):
        panel = slice(start, start + PANEL)
        for row, pivot in enumerate((start + dgetrf(matrix[start:, panel])[1]).tolist(), start):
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
