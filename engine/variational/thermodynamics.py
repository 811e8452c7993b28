"""What a fixed point implies for the observables, as a single phase.

With S scaled by t, and a field h on every spin, ⟨S⟩ and ⟨M⟩ are the slopes of the method's own log Z, and
Var S = d⟨S⟩/dt and Var M = d⟨M⟩/dh. Those follow the fixed point x = U(x) along its branch, by implicit
differentiation: (I − ∂U/∂x) dx = dU. Unlike a second run, that cannot slip into another phase.

Within one phase M and q hardly fluctuate, so ⟨|M|⟩ is |⟨M⟩| and ⟨q²⟩ is (Σ m_i² / n)².
"""

import math
from collections.abc import Callable

import numpy as np

from engine.model import IsingModel
from engine.observables import Observation, Totals
from engine.progress import Job
from engine.runtime.arrays import Floats
from engine.variational.iteration import Trajectory
from engine.variational.scheme import BASIS_ENTRIES, EPSILON, Beliefs, Scheme

NUDGE = 1e-5
"""About ∛ε, which balances a central difference's rounding against its truncation."""
NOISE = 1e-8
"""The RMS error allowed in an entry of dU: rounding leaves about ε / NUDGE times its size."""
RESOLUTION = 1e-4
"""A variance is given if rounding moves it by less than this a spin."""
RESTART, MOST_PRODUCTS = 100, 2000
"""Of GMRES. Each product takes two updates."""


def totals(run: Trajectory, beliefs: Beliefs, wanted: Observation, job: Job) -> Totals:
    scheme, model = run.scheme, run.scheme.model
    exponent = exponent_variance = sum_variance = math.nan

    def exponent_of(other: Scheme, state: Floats) -> float:
        (_, first, second), means = model.edges, other.beliefs(state, converged=False).means
        products = means[first] * means[second] + other.edge_slopes(state)
        return float(np.sum(model.weights * products) + np.sum(model.fields * means))

    def sum_of(other: Scheme, state: Floats) -> float:
        return float(other.beliefs(state, converged=False).means.sum())

    def in_field(h: float) -> IsingModel:
        return IsingModel.on_edges(model.edges, model.weights, model.fields + h)

    if wanted.needs("exponent"):
        exponent = exponent_of(scheme, run.state)
    if wanted.needs("exponent_variance"):
        exponent_variance = _variance(run, exponent_of, lambda dt: model.scaled(1.0 + dt), job)
    if wanted.needs("sum_variance", "abs_variance"):
        sum_variance = _variance(run, sum_of, in_field, job)
    spin_sum = float(beliefs.means.sum())
    return Totals(
        log_z=math.nan if beliefs.log_z is None else beliefs.log_z,
        exponent=exponent,
        spin_sum=spin_sum,
        exponent_variance=exponent_variance,
        sum_variance=sum_variance,
        abs_sum=abs(spin_sum + wanted.clamped_sum),
        abs_variance=sum_variance,
        overlap_square=((float(beliefs.means @ beliefs.means) + wanted.clamped) / wanted.n) ** 2,
    )


def _variance(
    run: Trajectory, mean: Callable[[Scheme, Floats], float], moved: Callable[[float], IsingModel], job: Job
) -> float:
    """The slope of `mean` as the model is moved. NaN if it is negative, at a saddle, or cannot be found."""
    from scipy.sparse.linalg import LinearOperator, gmres

    scheme, state, n = run.scheme, run.state, run.scheme.model.n

    def update(other: Scheme, point: Floats) -> Floats:
        job.report("observables")
        other.advance(point, 0.0, 0.0, np.empty(1))
        return point

    def along(function: Callable[[Scheme, Floats], Floats | float], direction: Floats) -> Floats:
        step = NUDGE / (np.abs(direction).max(initial=0.0) or 1.0)
        ahead, behind = (function(scheme, state + sign * step * direction) for sign in (1, -1))
        return np.asarray((ahead - behind) / (2 * step))

    strength = np.abs(scheme.model.weights).sum() + np.abs(scheme.model.fields).sum()
    if EPSILON * strength / NUDGE > RESOLUTION * n:
        return math.nan
    above, below = scheme.on(moved(NUDGE)), scheme.on(moved(-NUDGE))
    shift = (update(above, state.copy()) - update(below, state.copy())) / (2 * NUDGE)
    if shift.any():
        size = len(state)
        restart = max(10, min(RESTART, int(BASIS_ENTRIES / size)))
        shift, failed = gmres(
            LinearOperator((size, size), lambda dx: dx - along(update, dx), dtype=np.float64),
            shift,
            rtol=10 * NOISE,
            atol=NOISE * math.sqrt(size),
            restart=restart,
            maxiter=MOST_PRODUCTS // restart,
        )
        if failed:
            return math.nan
    variance = (mean(above, state) - mean(below, state)) / (2 * NUDGE) + float(along(mean, shift))
    return max(variance, 0.0) if variance > -RESOLUTION * n else math.nan
