"""A guess at the inverse Hessian of a loss, from the data's correlations."""

import numpy as np

from engine.fitting.descent import Map
from engine.fitting.problem import Problem
from engine.progress import Job
from engine.runtime.arrays import Floats, Singles

FLOOR = 0.1
"""Smaller eigenvalues are raised to this. From 0.05 to 0.3, the steps needed differ little."""


def whitening(problem: Problem, job: Job, *, conditional: bool) -> Map:
    """The inverse Hessian that Gaussian data would have, for the likelihood or the `conditional` ones.

    In the eigenvectors of the correlation matrix it is diagonal: the curvature in the coupling of two of them
    is λ_a λ_b, or λ_a + λ_b. That halves the steps. Spins that seldom change are far from Gaussian, and it
    would double theirs, so each λ is raised to the power of the spins' mean variance.

    A guess needs no more than float32, in which the four products of matrices take half the time.
    """
    n, (values, vectors) = problem.n, problem.spectrum
    values = np.maximum(values, FLOOR) ** problem.variances.mean()
    curvatures = np.add.outer(values, values) / 2 if conditional else np.outer(values, values)
    of_fields = 2 * np.eye(n) if conditional else (vectors / values) @ vectors.T
    scales = np.sqrt(problem.spreads + problem.l2 * problem.penalised)
    basis, divisors = vectors.astype(np.float32), curvatures.astype(np.float32)

    def rotated(matrix: Singles, by: Singles) -> Singles:
        for _ in range(2):
            job.check()
            matrix = matrix.T @ by
        return matrix

    def precondition(slope: Floats) -> Floats:
        scaled = slope / scales
        pairs = rotated(
            rotated(problem.edges.dense(scaled[n:]).astype(np.float32), basis) / divisors, basis.T
        )
        return np.asarray(np.concatenate([of_fields @ scaled[:n], pairs[problem.pairs]]) / scales)

    return precondition
