"""Maximum pseudolikelihood (Besag, 1975): each spin is predicted from the others.

    loss = −½ Σ_i ⟨log p(x_i | the rest)⟩,    p(x_i | the rest) = exp(x_i h_i) / 2 cosh h_i

Each coupling is in two of the terms. The half makes a penalty weigh as it does against the likelihood.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.fitting.descent import minimise
from engine.fitting.preconditioning import whitening
from engine.fitting.problem import Problem, Solution
from engine.fitting.settings import Fitting
from engine.progress import Cost, Job
from engine.runtime.arrays import Floats, Reals

TOLERANCE = 1e-5
FINEST = 1e-9
SINGLES_REACH = 1e-6
"""The residual to which sums in float32, which take half the time, can be trusted."""
SINGLES_FROM = 1 << 17
"""Cells. Smaller tables are quick in doubles."""
_BLOCKS_IN_TASK = 8


def cost(problem: Problem, settings: Fitting) -> Cost:
    """Thirty steps. For each cell, a gradient takes a tanh, and two products with a row of the couplings.

    The preconditioner takes as long as 4n more rows.
    """
    return Cost(30 * (len(problem.data.bits) + 4 * problem.n) * problem.n * (2e-9 + 4e-11 * problem.n))


def solve(problem: Problem, settings: Fitting, job: Job) -> Solution:
    tolerance = settings.tolerance or TOLERANCE
    regressions, n = Regressions(problem, tolerance, job), problem.n

    def gradient(parameters: Floats) -> Floats:
        slopes = regressions.gradient(np.vstack([problem.edges.dense(parameters[n:]), parameters[:n]]))
        return np.concatenate([slopes[n], (slopes[:n] + slopes[:n].T)[problem.pairs]]) / 2

    finest = SINGLES_REACH if regressions.kind is np.float32 else FINEST
    precondition = whitening(problem, job, conditional=True)
    return minimise(problem, gradient, precondition, tolerance, finest, settings, job)


class Regressions:
    """The n logistic regressions at once. Column i of the coefficients gives h_i, from x − m and a last 1."""

    def __init__(self, problem: Problem, tolerance: float, job: Job) -> None:
        self._data, self._means, self._job = problem.data, problem.means, job
        large = len(problem.data.bits) * problem.n >= SINGLES_FROM
        self.kind: Any = np.float32 if large and tolerance >= SINGLES_REACH else np.float64
        self._shares: Reals = (problem.data.counts / problem.data.rows).astype(self.kind)

    def gradient(self, coefficients: Floats) -> Floats:
        """Of the sum of their losses."""

        def of_block(x: Reals, h: Reals, shares: Reals) -> Reals:
            errors = np.tanh(h, out=h)
            errors -= x
            errors *= shares[:, None]
            return np.vstack([x.T @ errors, np.ones(len(x), x.dtype) @ errors])

        slopes = self._summed(of_block, coefficients)
        slopes[:-1] -= np.outer(self._means, slopes[-1])
        return slopes

    def losses(self, coefficients: Floats) -> Floats:
        """−⟨log p(x_i | the rest)⟩ for each spin."""

        def of_block(x: Reals, h: Reals, shares: Reals) -> Reals:
            size = np.abs(h)
            return np.asarray(shares @ (np.log1p(np.exp(-2 * size)) + (size - x * h)))

        return self._summed(of_block, coefficients)

    def _summed(self, of_block: Callable[[Reals, Reals, Reals], Reals], coefficients: Floats) -> Floats:
        weights = coefficients[:-1].astype(self.kind)
        fields = (coefficients[-1] - self._means @ coefficients[:-1]).astype(self.kind)

        def task(blocks: list[slice], job: Job) -> Floats:
            total: Any = 0.0
            for rows in blocks:
                job.check()
                x = self._data.states(rows).astype(self.kind, copy=False)
                h = x @ weights
                h += fields
                total += of_block(x, h, self._shares[rows]).astype(np.float64)
            return np.asarray(total)

        blocks = list(self._data.blocks())
        tasks = [blocks[top : top + _BLOCKS_IN_TASK] for top in range(0, len(blocks), _BLOCKS_IN_TASK)]
        return np.asarray(sum(self._job.map(task, tasks)) if len(tasks) > 1 else task(tasks[0], self._job))
