"""From data to a model: what is done around every method."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.errors import SettingError, SizeError
from engine.fitting import FIT_METHODS, FitMethod, selection
from engine.fitting.problem import Problem, Solution
from engine.fitting.settings import Fitting
from engine.formats.data.dataset import Dataset
from engine.model import IsingModel
from engine.model.edges import Edges
from engine.progress import Job
from engine.runtime.arrays import Integers
from engine.runtime.blas import single_threaded
from engine.wording import counted, named

LAST_RESORT = "This is {}: maximum likelihood is past its budget."


class Estimation(NamedTuple):
    method: str
    model: IsingModel
    l2: float = 0.0
    residuals: tuple[float, ...] = ()
    failure: str = ""
    notes: tuple[str, ...] = ()


def estimate(
    data: Dataset, edges: Edges, row: FitMethod, settings: Fitting, job: Job, start: IsingModel | None = None
) -> Estimation:
    """A constant column gets no couplings, and the field of half a row in its other state."""
    if settings.l1 and not row.iterative:
        raise SettingError(f"{row.name} takes no l1. Use l1=auto, or an iterative method.", "l1")
    with single_threaded:
        whole = Problem.of(data, edges, job)
        places = np.flatnonzero(varying := np.abs(whole.means) < 1)
        fields, notes = np.sign(whole.means) * math.log(2 * data.rows + 1) / 2, []
        if not varying.all():
            constant = _named(data, np.flatnonzero(~varying))
            notes.append(f"Constant, and so given a finite field and no couplings: {constant}.")
        if not varying.any():
            none, first = np.zeros(0), (row.candidates or (row.name,))[0]
            return Estimation(first, _model(data, none, none, none, fields), notes=tuple(notes))
        problem = replace(whole.among(varying), l1=settings.l1, l2=settings.l2)
        if settings.sparse:
            chosen = selection.select_edges(problem, settings.gamma, job)
            notes.append(f"The extended BIC kept {chosen.size:,} of {counted(problem.edges.size, 'edge')}.")
            problem = replace(problem, edges=chosen)
        if start:
            weights = start.edges.dense(start.weights)[np.ix_(varying, varying)][problem.pairs]
            problem = replace(problem, start=problem.parameters(weights, start.fields[varying]))
        method = chosen_method(problem, row, settings)
        if row.candidates and method.name == row.candidates[-1]:
            notes.append(LAST_RESORT.format(method.label))
        problem, solution, remark, spins = _finite_solution(problem, method, settings, job)
    if spins:
        notes.append(remark.format(_named(data, places[spins])))
    inner = problem.model(solution.parameters)
    fields[varying] = inner.fields
    model = _model(data, places[inner.edges.first], places[inner.edges.second], inner.weights, fields)
    return Estimation(method.name, model, problem.l2, solution.residuals, solution.failure, tuple(notes))


def fit_seconds(data: Dataset, edges: Edges, row: FitMethod, settings: Fitting) -> float:
    """A forecast, from sizes alone. A refusal takes no time. A sparse fit is priced by its selection."""
    problem = Problem(data, edges, np.zeros(data.n), np.eye(data.n))
    if settings.sparse:
        return selection.seconds(problem)
    try:
        return float(chosen_method(problem, row, settings).code().cost(problem, settings).seconds)
    except SizeError:
        return 0.0


def chosen_method(problem: Problem, row: FitMethod, settings: Fitting) -> FitMethod:
    """The method itself, or a choice's first candidate that is quick. `SizeError` if past its budget."""
    *preferred, last = (FIT_METHODS[name] for name in row.candidates or (row.name,))
    for method in preferred:
        with suppress(SizeError):
            if method.code().cost(problem, settings).seconds <= method.quick_seconds:
                return method
    last.code().cost(problem, settings)
    return last


def _finite_solution(
    problem: Problem, method: FitMethod, settings: Fitting, job: Job
) -> tuple[Problem, Solution, str, list[int]]:
    """Where the optimum is at infinity, each coupling gets a standard normal prior: l2 = 1/N.

    A closed form is finite in spite of an empty cell, and needs the prior only for a singular covariance.
    The last two values are a remark, and the spins whose names it lacks.
    """
    if not problem.edges.size:
        return problem, Solution(problem.independent()), "", []
    solve, cause = method.code().solve, "some pairs never show one of their four states"
    spins = [] if problem.l1 or problem.l2 else problem.empty_cells().tolist()
    if not (spins and method.iterative):
        solution: Solution = solve(problem, settings, job)
        if not solution.growing:
            return problem, solution, f"Couplings are poorly known where {cause}: among {{}}.", spins
        spins, cause = list(solution.growing), "some joint states never occur"
    problem = replace(problem, l2=1 / problem.data.rows)
    remark = f"The best couplings are infinite, since {cause}, among {{}}. They are kept finite by"
    return problem, solve(problem, settings, job), f"{remark} l2={problem.l2:.3g}.", spins


def _named(data: Dataset, spins: Integers) -> str:
    """Spins count from 0, whereas settings such as `ignore` count columns from 1."""
    return named([data.labels[k] for k in spins]) + " (spins from 0)" * (not data.labelled)


def _model(
    data: Dataset, first: np.ndarray, second: np.ndarray, weights: np.ndarray, fields: np.ndarray
) -> IsingModel:
    labels = data.labels if data.labelled else None
    return IsingModel.from_edges(data.n, first, second, weights, fields, labels=labels).with_spins(data.spins)
