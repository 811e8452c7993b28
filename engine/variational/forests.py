"""Spanning forests: how often each edge is in a random one, which is TRW's edge appearance probability ρ."""

import numpy as np

from engine.model import IsingModel
from engine.progress import Job
from engine.runtime.arrays import Floats
from engine.variational.inversion import ONE_SLICE

SEARCHES = 4
"""Breadth-first orders, from evenly spaced spins. Any number gives a valid bound; more even out ρ."""
WEAKEST = 1e-3
"""The least conductance, as a share of the greatest. It keeps the Laplacian well conditioned."""


def edge_probabilities(model: IsingModel, job: Job) -> Floats:
    """Each edge's probability under a distribution of forests that favours strong couplings. None is 0."""
    if model.edges.graph.is_forest:
        return np.ones(model.edges.size)
    strengths = np.abs(model.weights)
    conductances = np.maximum(strengths / strengths.max(), WEAKEST)
    if model.n <= ONE_SLICE:
        return _from_resistances(model, conductances)
    return _from_searches(model, conductances, job)


def _from_resistances(model: IsingModel, conductances: Floats) -> Floats:
    """Kirchhoff: draw trees in proportion to Π c_e, and an edge's probability is c_e times its resistance."""
    n, first, second = model.edges
    roots = np.flatnonzero(model.edges.graph.traversal.distance == 0)
    laplacian = model.edges.dense(-conductances)
    laplacian.flat[:: n + 1] = -laplacian.sum(axis=1)
    laplacian[roots, roots] += 1.0  # grounds each component
    green = np.linalg.inv(laplacian)
    resistances = green[first, first] + green[second, second] - green[first, second] - green[second, first]
    # Dropping edges leaves a forest, so probabilities stay valid when lowered: here by more than rounding.
    return np.asarray(conductances * resistances * (1 - 1e-6))


def _from_searches(model: IsingModel, conductances: Floats, job: Job) -> Floats:
    """Put the spins in order, and let each choose one earlier neighbour in proportion to c: no cycle forms.

    In breadth-first order every spin but a component's first has such a neighbour, so the forest spans.
    """
    n, first, second = model.edges
    probabilities, ranks = np.zeros(model.edges.size), np.empty(n, np.uint32)
    for search in range(SEARCHES):
        job.report("choosing forests", search / SEARCHES)
        seeds = np.roll(np.arange(n), -(search * (n - 1) // (SEARCHES - 1)))
        ranks[model.edges.graph.traverse(seeds).order] = np.arange(n)
        job.check()
        later = np.where(ranks[first] > ranks[second], first, second)
        probabilities += conductances / np.bincount(later, conductances, n)[later]
    return probabilities / SEARCHES
