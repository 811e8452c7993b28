"""An upper bound on log Z that suits dense graphs: a log-determinant relaxation, sharpened for ±1 spins.

Summing out spin k leaves log 2cosh h_k, where h_k = θ_k + Σ_{j>k} w_kj x_j. That is concave in h², so for any
ξ, with p = ξ / tanh ξ,

    log 2cosh h ≤ log 2cosh ξ + (h² − ξ²) / 2p

The right side is an Ising model of the later spins, and the next is summed out in the same way (Jaakkola and
Jordan, 1997). This is a Cholesky factorisation with the pivots p, and every choice of ξ gives a bound.

The least of them is the greatest ⟨S⟩ + Σ_k entropy(v_k) over positive semidefinite matrices of moments, where
v_k is the variance of x_k that a linear regression on the later spins leaves, and entropy(v) is that of a
spin with variance v. The v_k are the covariance's pivots. So Wainwright and Jordan's (2006) entropy,
½ log det(covariance + I/3) + ½ n log(πe/2), is never smaller, and is too large even for independent spins.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from engine.model import IsingModel
from engine.model.edges import require_spins
from engine.progress import Cost, Job
from engine.result import Result
from engine.runtime.arrays import Floats, Integers
from engine.variational.driver import run_from_start
from engine.variational.inversion import SECONDS_PER_FLOP
from engine.variational.mean_field import MeanField
from engine.variational.response import MAX_SPINS
from engine.variational.scheme import EPSILON
from engine.variational.settings import LogDet, Scheduled

PANEL = 32
"""Spins whose share of a pass is one matrix product."""
SMALLEST_XI = 1e-9
"""Here p is 1, its limit at 0."""
STEPS = [0.5**halvings for halvings in range(40)]
BOLD_STEPS = 8
"""Those that are tried toward the target that looks ahead, which as a rule lies downhill."""


def cost(model: IsingModel, settings: LogDet) -> Cost:
    """Measured: about 15 passes, and 25 more for each unit of the RMS field that the couplings exert."""
    require_spins(n := model.n, MAX_SPINS, "logdet", "Use trw instead.")
    passes = min(15 + 25 * math.sqrt(2 * np.sum(model.weights**2) / n), 10 * settings.max_iterations)
    return Cost(passes * (8e-6 * n + 5e-9 * n**2 + 0.5 * n**3 * SECONDS_PER_FLOP), 40.0 * n**2)


def solve(model: IsingModel, settings: LogDet, job: Job) -> Result:
    """The residuals are duality gaps: the most by which the bound could still fall, for each spin."""
    cost(model, settings)  # which refuses a model that is too large
    order = _order(model, job)
    couplings = model.edges.dense(model.weights)[np.ix_(order, order)]
    terms = np.column_stack([np.triu(couplings), model.fields[order]])
    best, floor = _sum_out(terms, None, job), -math.inf
    earlier, gaps = best.xi, list[float]()
    while True:
        target, moments = _moments(best.fields, None, job)
        entropy = np.sum(np.logaddexp(target, -target) - target * np.tanh(target))
        floor = max(floor, float(np.vdot(terms, moments) + entropy))
        gaps.append(max(best.log_z - best.rounding - floor, 0.0) / model.n)
        so_far = Result(
            log_z=best.log_z + best.rounding,
            bound="upper",
            means=moments[np.argsort(order), -1].clip(-1.0, 1.0),
            converged=False,
            iterations=len(gaps),
            residuals=np.array(gaps),
        )
        if gaps[-1] < settings.gap:
            return replace(so_far, converged=True)
        job.report("tightening", partial=partial(replace, so_far))
        spent = len(gaps) == settings.max_iterations
        if spent or not (lower := _lowered(terms, best, target, job)):
            note = f"Not converged: the bound holds, and could fall by at most {gaps[-1] * model.n:.2g}."
            return replace(so_far, notes=(f"{note} Raise {'max_iterations' if spent else 'gap'}.",))
        # Steps zigzag across a narrow valley, and two of them together point along it: parallel tangents.
        further = _sum_out(terms, lower.xi * lower.xi / earlier, job)
        earlier, best = best.xi, further if further.log_z < lower.log_z else lower


def _order(model: IsingModel, job: Job) -> Integers:
    """The least biased spins first, by mean field: the parabola fits best where h stays small."""
    rough = Scheduled(update="sequential", smoothing=0.0, tolerance=1e-3, max_iterations=50)
    run, _ = run_from_start(MeanField(model, rough), rough, 0, job.part(init=job.init))
    return np.argsort(np.abs(run.state), kind="stable")


class _Bound(NamedTuple):
    xi: Floats
    fields: Floats
    """Row k has the coefficients of h_k: those of the later spins, and then the constant."""
    log_z: float
    rounding: float
    """The factorisation is exact for terms that differ from the model's by less than this in all."""


def _sum_out(terms: Floats, xi: Floats | None, job: Job) -> _Bound:
    """The bound, which is not finite if ξ is far too small. By default ξ is max |h|, which is always safe."""
    n = len(terms)
    fields, chosen = terms.copy(), np.empty(n) if xi is None else xi
    pivots = np.empty(n) if xi is None else xi / np.tanh(xi)
    with np.errstate(over="ignore", invalid="ignore"):
        for top in range(0, n, PANEL):
            job.check()
            panel = slice(top, min(top + PANEL, n))
            fields[panel, top:] += (fields[:top, panel].T / pivots[:top]) @ fields[:top, top:]
            for k in range(top, panel.stop):
                fields[k, top : k + 1] = 0.0
                fields[k, k + 1 :] += (fields[top:k, k] / pivots[top:k]) @ fields[top:k, k + 1 :]
                if xi is None:
                    chosen[k] = max(np.abs(fields[k]).sum(), SMALLEST_XI)
                    pivots[k] = chosen[k] / math.tanh(chosen[k])
        squares = np.einsum("kj,kj->k", fields, fields)
        log_z = np.sum(np.logaddexp(chosen, -chosen) + (squares - chosen**2) / (2 * pivots))
        magnitude = np.sum(np.abs(fields).sum(axis=1) ** 2 / pivots + pivots)
    return _Bound(chosen, fields, float(log_z), (n + 8) * EPSILON * float(magnitude))


def _lowered(terms: Floats, bound: _Bound, target: Floats, job: Job) -> _Bound | None:
    """A tighter bound, by moving ξ toward √⟨h²⟩. None if rounding hides every gain."""

    def toward(xi: Floats, steps: list[float]) -> _Bound | None:
        trials = (_sum_out(terms, (1 - step) * bound.xi + step * xi, job) for step in steps)
        return next((trial for trial in trials if trial.log_z < bound.log_z), None)

    return toward(target, STEPS[:BOLD_STEPS]) or toward(_moments(bound.fields, bound.xi, job)[0], STEPS)


def _moments(fields: Floats, fixed: Floats | None, job: Job) -> tuple[Floats, Floats]:
    """Each √⟨h_k²⟩, and the rows of ⟨x_k x_j⟩, with the means last.

    From the last spin back, x_k is h_k / p_k plus uncorrelated noise that makes ⟨x_k²⟩ = 1. With the ξ
    `fixed`, these are the bound's slopes. Else each ξ_k moves at once to √⟨h_k²⟩, which keeps the moments
    semidefinite: the relaxation's value there is a floor under every bound.
    """
    n = len(fields)
    moments, xi = np.eye(n + 1), np.empty(n)
    for stop in range(n, 0, -PANEL):
        job.check()
        top = max(stop - PANEL, 0)
        beyond = fields[top:stop, stop:] @ moments[stop:, stop:]
        for k in range(stop - 1, top - 1, -1):
            h, rows, row = fields[k, k + 1 :], moments[k + 1 : stop, k + 1 :], moments[k, k + 1 :]
            inside = len(rows)
            row[:inside] = rows @ h
            row[inside:] = beyond[k - top] + h[:inside] @ rows[:, inside:]
            xi[k] = math.sqrt(max(float(row @ h), SMALLEST_XI**2))
            size = xi[k] if fixed is None else fixed[k]
            row *= math.tanh(size) / size
            moments[k + 1 :, k] = row
    return xi, moments[:n]
