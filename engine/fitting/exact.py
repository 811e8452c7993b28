"""Maximum likelihood with exact moments. The gradient is the model's moments less the data's."""

import numpy as np

from engine.errors import SizeError
from engine.exact.settings import Exact
from engine.exact.work import SECONDS_PER_OPERATION
from engine.fitting.descent import minimise
from engine.fitting.preconditioning import whitening
from engine.fitting.problem import Problem, Solution
from engine.fitting.settings import Fitting
from engine.methods import METHODS
from engine.model import IsingModel
from engine.progress import Cost, Job
from engine.runtime.arrays import Floats

TOLERANCE = 1e-7
FINEST = 1e-11
SOLVES = 60
"""What a forecast takes a fit to need. Simulated data takes about half as many, and the House votes more."""
BUDGET_SECONDS = 180.0

_ON_EDGES = Exact(edge_correlations=True)
_TINY = 1e-200
"""Stands in for a coupling of 0, whose edge the model would drop."""


def cost(problem: Problem, settings: Fitting) -> Cost:
    budget = settings.max_work or BUDGET_SECONDS / SECONDS_PER_OPERATION
    distinct = np.linspace(0.1, 0.2, problem.edges.size)
    try:
        one = METHODS["exact"].cost(IsingModel.on_edges(problem.edges, distinct), _ON_EDGES)
    except SizeError:
        one = Cost(np.inf)
    if (work := SOLVES * one.seconds / SECONDS_PER_OPERATION) > budget:
        lift = f", or raise max_work to {1.1 * work:.1e}" if work < np.inf else ""
        raise SizeError(
            f"An exact fit of {problem.n:,} spins and {problem.edges.size:,} edges is past its budget. "
            f"Use sampling or pseudolikelihood{lift}."
        )
    return Cost(SOLVES * one.seconds, one.bytes)


def solve(problem: Problem, settings: Fitting, job: Job) -> Solution:
    (i, j), solver, quiet = problem.pairs, METHODS["exact"].implementation, job.part()

    def gradient(parameters: Floats) -> Floats:
        result = solver.solve(problem.model(np.where(parameters, parameters, _TINY)), _ON_EDGES, quiet)
        shift = result.means - problem.means  # type: ignore[union-attr, operator]
        return np.concatenate([shift, result.edge_values + shift[i] * shift[j]]) - problem.targets  # type: ignore[union-attr]

    precondition = whitening(problem, job, conditional=False)
    return minimise(problem, gradient, precondition, settings.tolerance or TOLERANCE, FINEST, settings, job)
