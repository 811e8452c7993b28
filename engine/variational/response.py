"""Linear response: the susceptibility χ_ij = ∂m_i/∂θ_j, from the inverse of a dense matrix.

In the true distribution that slope is the connected correlation, by the fluctuation–dissipation theorem. So a
method that has only means gets correlations from it too.
"""

import numpy as np

from engine.model.edges import Edges, require_spins
from engine.progress import Cost, Job
from engine.runtime.arrays import Floats
from engine.runtime.compiled import kernel
from engine.settings import MethodSettings
from engine.variational.inversion import SECONDS_PER_FLOP, bands
from engine.variational.scheme import Correlations

MAX_SPINS = 5_000
"""Two matrices of 200 MB, and 2n³ flops: several seconds."""
CHEAP_SPINS = 1_024
"""Up to this size, the whole inverse is formed even if only the edges were asked for."""

SINGULAR = Correlations(notes=("No correlations: the linear response is singular here.",))
NOT_CHEAP = Correlations(
    notes=(f"No correlations: past {CHEAP_SPINS:,} spins, linear response needs correlations=true.",)
)


def require_size(n: int, settings: MethodSettings) -> None:
    if settings.correlations:
        advice = "Drop correlations, or use bp, which gives them on the edges at any size."
        require_spins(n, MAX_SPINS, "Linear response", advice)


def cost(n: int, settings: MethodSettings) -> Cost:
    require_size(n, settings)
    if settings.wants_edges and affordable(n, settings.correlations):
        return Cost(2 * n**3 * SECONDS_PER_FLOP, 16.0 * n**2)
    return Cost(0.0)


def affordable(n: int, full: bool) -> bool:
    return full or n <= CHEAP_SPINS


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
