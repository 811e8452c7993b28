"""What the closed forms share: each turns the inverse of the data's covariance into couplings."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from engine.fitting.problem import Problem, Solution
from engine.fitting.settings import Fitting
from engine.progress import Cost, Job
from engine.runtime.arrays import Floats

SINGULAR = 1e-9
"""An eigenvalue of the correlation matrix below this is rounding."""

Formula: TypeAlias = Callable[[Problem, Floats], tuple[Floats, Floats, int]]
"""From (C⁻¹)_ij on the edges: w, θ, and the number of edges whose equation has no solution."""


def cost(problem: Problem, settings: Fitting) -> Cost:
    """That of one eigendecomposition."""
    return Cost(2e-10 * problem.n**3)


def invert(problem: Problem, formula: Formula, job: Job) -> Solution:
    """On a given graph, a spin's row of C⁻¹ comes from it and its neighbours alone, and the two are averaged.

    With l2, each eigenvalue λ of the correlation matrix is inverted as the root k of l2·k² + λk = 1, which
    maximises a Gaussian's likelihood under that penalty.
    """
    n, deviations, correlations = problem.n, np.sqrt(problem.variances), problem.correlations
    near = problem.edges.dense(np.ones(problem.edges.size)) + np.eye(n) > 0
    inverse, dependent = np.zeros((n, n)), np.zeros(n, bool)
    sharing = defaultdict[bytes, list[int]](list)
    for spin, group in enumerate(near):
        sharing[group.tobytes()].append(spin)
    for done, owners in enumerate(sharing.values()):
        job.report("inverting", done / len(sharing))
        group = np.flatnonzero(near[owners[0]])
        values, vectors = np.linalg.eigh(correlations[np.ix_(group, group)])
        job.check()
        dependent[group] |= (np.abs(vectors[:, values < SINGULAR]) > 1e-4).any(axis=1)
        values = np.maximum(values, SINGULAR)
        rows = vectors[np.searchsorted(group, owners)] * (2 / (values + np.sqrt(values**2 + 4 * problem.l2)))
        inverse[np.ix_(np.array(owners), group)] = rows @ vectors.T
    if dependent.any() and not problem.l2:
        spins = tuple(np.flatnonzero(dependent).tolist())
        return Solution(problem.independent(), failure="The covariance has no inverse.", growing=spins)
    job.check()
    on_edges = ((inverse + inverse.T) / (2 * np.outer(deviations, deviations)))[problem.pairs]
    weights, fields, unsolved = formula(problem, on_edges)
    failure = f"{unsolved:,} of {len(weights):,} edges are too strong: their equations have no solution."
    return Solution(problem.parameters(weights, fields), failure=failure if unsolved else "")
