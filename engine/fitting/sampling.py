"""Maximum likelihood with moments from Markov chains: Boltzmann learning, in few and long steps.

It starts from the pseudolikelihood's answer. Each round draws from the present model by umbrella sampling,
and then maximises the likelihood nearby by reweighting some of the draws (Geyer and Thompson, 1992). The
draws grow in number as the error nears their own noise.
"""

import math
from itertools import islice

import numpy as np

from engine.errors import SizeError
from engine.fitting import pseudolikelihood
from engine.fitting.descent import descend, report
from engine.fitting.preconditioning import whitening
from engine.fitting.problem import Problem, Solution
from engine.fitting.settings import Fitting
from engine.fitting.umbrella import KEPT_SWEEPS, Strata, Umbrella
from engine.progress import Cost, Job
from engine.runtime.arrays import Floats
from engine.runtime.streams import solver_stream
from engine.sampling.lanes import LANES
from engine.settings import SeededSettings

TOLERANCE = 2e-3
"""Or the data's own standard error 1/√N, if that is less."""
BUDGET_SECONDS = 180.0
MAX_MOMENTS = 1.1e8
"""Each parameter has one for each K. This is 600 spins with all their pairs, and 440 MB."""
DAMPING = 0.05
"""The least ridge on a round's move, in its term's variance. `_improved` has the formula."""
NOISE_LIMIT = 6
"""In the noise of independent draws. Successive sweeps have up to about three times that."""
GROSS = 0.25
"""An error that the noise of one short round in the modes' weights does not explain."""
PATIENCE = 12
"""It gives up if so many rounds take less than a fifth off the error."""

_ROUND = KEPT_SWEEPS * LANES
_INNER_STEPS = 12


def cost(problem: Problem, settings: Fitting) -> Cost:
    """A fit takes about 20 draws for each independent one that its tolerance needs, and ten rounds."""
    n, moments = problem.n, (problem.n + 1) * (problem.n + problem.edges.size)
    if moments > MAX_MOMENTS:
        raise SizeError(f"Sampling {n:,} spins with so many edges is past its limit. Use pseudolikelihood.")
    updates = (20 / _tolerance(problem, settings) ** 2 + 20 * _ROUND) * n
    if updates > 3 * _budget(problem, settings):
        raise SizeError(
            f"Sampling {n:,} spins is past its budget. Use pseudolikelihood, or raise max_work to "
            f"{updates:.0e}."
        )
    return Cost(updates * _update_seconds(problem), 4.0 * (moments + _ROUND * n))


def solve(problem: Problem, settings: Fitting, job: Job) -> Solution:
    """Steps go by the error that is left once the modes' weights are set. One that doubles it is halved, and
    one that raises it halves the next: reweighting cannot foresee how a rare mode will move.

    `noise` is the error of as many independent draws. Once the error is within 2.5 times that, the `stride`
    between kept sweeps grows by (1.5 error / tolerance)², held between 1.3 and 2.5: noise falls as its root.

    It has converged only when draws from the model as it stands match the data, with no such correction.
    """
    tolerance, budget = _tolerance(problem, settings), _budget(problem, settings)
    if (x := problem.start) is None:
        job.report("starting from the pseudolikelihood")
        start = pseudolikelihood.solve(problem, Fitting(), job.part())
        if start.growing:
            return start
        x = start.parameters
    umbrella = Umbrella(problem, solver_stream(SeededSettings(seed=settings.seed)))
    best = accepted = problem.independent()
    residuals = [error := _size(problem, problem.least_slope(accepted, -problem.targets))]
    stride, reach, work, least = 1, 1.0, 0.0, math.inf
    while True:
        work += stride * _ROUND * problem.n
        if obstacle := _obstacle(residuals, work > budget, settings):
            break
        strata = umbrella.draw(x, stride, job, lambda: report(job, residuals, tolerance))
        as_drawn = _error(problem, x, strata, np.exp(strata.logs))
        if as_drawn <= tolerance:
            return Solution(x, (*residuals, as_drawn), _verify(problem, x, tolerance, settings, job))
        tilted, shares = umbrella.tilted(x, strata.logs)
        slope = _slope(problem, strata, shares)
        residuals.append(residual := _size(problem, problem.least_slope(tilted, slope)))
        noise = (_kept_effectively(strata, shares) * stride) ** -0.5
        if residual < least:
            best, least = tilted, residual
        if residual > 2 * max(error, 2 * noise) and len(residuals) > 2:
            x, reach = (accepted + x) / 2, reach / 2
            continue
        if residual <= tolerance or residual < 2.5 * noise:
            stride = math.ceil(stride * np.clip((1.5 * residual / tolerance) ** 2, 1.3, 2.5))
        x = accepted = tilted
        error, reach = residual, min(1.5 * reach, 1) if residual < max(error, 2.5 * noise) else reach / 2
        if residual > 0.9 * tolerance:
            with np.errstate(divide="ignore"):
                strata = strata._replace(logs=np.log(shares))
            x = _improved(problem, umbrella, strata, x, slope, reach, job)
    failure = f"The moments are still off by {least:.2g}, above {tolerance:.2g}."
    failure = failure if least > tolerance else "The weights of the model's modes are not yet settled."
    return Solution(best, tuple(residuals), f"{failure} {obstacle}")


def _slope(problem: Problem, strata: Strata, shares: Floats) -> Floats:
    return np.asarray(shares.astype(np.float32) @ strata.moments - problem.targets)


def _kept_effectively(strata: Strata, shares: Floats) -> float:
    """The number of equally weighted draws that the kept ones are worth."""
    return float(1 / (shares**2 / np.maximum(np.bincount(strata.levels, minlength=len(shares)), 1)).sum())


def _obstacle(residuals: list[float], out_of_work: bool, settings: Fitting) -> str:
    """Why there is to be no further round, if so."""
    if len(residuals) > PATIENCE and min(residuals[-PATIENCE:]) > 0.8 * min(residuals[:-PATIENCE]):
        return "The model has modes between which the chains seldom pass. Add l2, or use fewer columns."
    if len(residuals) > settings.max_iterations:
        return "Raise max_iterations."
    return "Raise max_work or tolerance." if out_of_work else ""


def _improved(
    problem: Problem, umbrella: Umbrella, strata: Strata, x: Floats, slope: Floats, reach: float, job: Job
) -> Floats:
    """`reach` of the way to the best parameters near x. The kept draws tell how the `slope` at x changes.

    M draws know the curvature in p parameters only so well, and nothing of a pair that is rarer than 1/M. So
    a move pays ½ (DAMPING + 2p/M) times its term's variance, and as much as one more such draw would add.
    It also stops before the weights leave an effective half of the draws.
    """
    n, (logs, _, kept, levels) = problem.n, strata
    count = _kept_effectively(strata, np.exp(logs))
    counts = np.maximum(np.bincount(levels, minlength=n + 1), 1)
    damping = (DAMPING + 2 * len(x) / count) * problem.spreads + 16 / count
    ridge, efficiency, ends = problem.l2 * problem.penalised, 1.0, np.cumsum(list(map(len, kept)))

    def weighed(z: Floats) -> tuple[Floats, Floats]:
        """z with the modes' weights set, and the weight that it gives each draw."""
        half, fields = problem.edges.dense((z - x)[n:] / 2).astype(np.float32), (z - x)[:n].astype(np.float32)
        gains = np.concatenate(list(job.map(lambda y, _: np.einsum("ki,ki->k", y @ half + fields, y), kept)))
        centres = np.bincount(levels, gains, n + 1) / counts
        weights = np.exp(np.clip(gains - centres[levels], -50, 50))
        totals = np.maximum(np.bincount(levels, weights, n + 1), 1)
        tilted, shares = umbrella.tilted(z, logs + centres + np.log(totals / counts))
        return tilted, weights * (shares / totals)[levels]

    def gradient(z: Floats) -> Floats:
        nonlocal efficiency
        tilted, weights = weighed(z)
        efficiency = 1 / (count * (weights**2).sum())
        roots = np.split(np.sqrt(np.maximum(weights, 1e-20)).astype(np.float32), ends[:-1])

        def moments(window: int, _: Job) -> Floats:
            y = kept[window] * roots[window][:, None]
            return np.concatenate([roots[window] @ y, (y.T @ y)[problem.pairs]], dtype=np.float64)

        return np.asarray(sum(job.map(moments, range(len(kept)))) + ridge * tilted + damping * (z - x))

    offset = slope + ridge * x - gradient(x)
    l1 = problem.l1 * problem.penalised if problem.l1 else None
    steps = descend(lambda z: offset + gradient(z), x, whitening(problem, job, conditional=False), l1)
    best, first = x, _size(problem, next(steps)[1])
    for z, remaining in islice(steps, _INNER_STEPS):
        if efficiency < 0.5:  # The variance of the log weights, −ln(efficiency), goes as the move's square.
            best = best + (z - best) * 0.5 * math.sqrt(math.log(0.5) / math.log(efficiency))
            break
        best = z
        if _size(problem, remaining) < first / 8:
            break
    return weighed(x + reach * (best - x))[0]


def _verify(problem: Problem, x: Floats, tolerance: float, settings: Fitting, job: Job) -> str:
    """Chains that start at the data may never meet a mode that differs in more than K. Random starts do."""
    umbrella = Umbrella(problem, solver_stream(SeededSettings(seed=settings.seed), 1), at_data=False)
    for _ in range(2):  # the first round is burn-in
        strata = umbrella.draw(x, 1, job, lambda: job.report("confirming"))
    tilted, shares = umbrella.tilted(x, strata.logs)
    as_drawn, error = _error(problem, x, strata, np.exp(strata.logs)), _error(problem, tilted, strata, shares)
    if error <= 2 * tolerance + NOISE_LIMIT * _kept_effectively(strata, shares) ** -0.5 and as_drawn < GROSS:
        return ""
    return (
        f"Chains from random starts miss the data's moments by {max(as_drawn, error):.2g}: the model has a "
        "mode that the data lack. Add l2, or compare with pseudolikelihood."
    )


def _error(problem: Problem, x: Floats, strata: Strata, shares: Floats) -> float:
    return _size(problem, problem.least_slope(x, _slope(problem, strata, shares)))


def _size(problem: Problem, errors: Floats) -> float:
    """The root mean square, each in its term's deviation. One row can add 4²/N to a pair's variance."""
    variances = np.maximum(problem.spreads, 16 / problem.data.rows * problem.penalised)
    return float(np.sqrt(np.mean(errors**2 / variances)))


def _tolerance(problem: Problem, settings: Fitting) -> float:
    return settings.tolerance or min(TOLERANCE, problem.data.rows**-0.5)


def _update_seconds(problem: Problem) -> float:
    """For an update among all pairs, and its share of the sums."""
    return 8e-9 + 1e-10 * problem.n


def _budget(problem: Problem, settings: Fitting) -> float:
    return settings.max_work or BUDGET_SECONDS / _update_seconds(problem)
