"""Spanning forests: whether a graph is one, and how often each edge is in a random one."""

import numpy as np

from engine.model import IsingModel
from engine.model.adjacency import Adjacency
from engine.model.traversal import Traversal, traverse
from engine.progress import Job
from engine.runtime.arrays import Floats, Integers

RESISTANCE_SPINS = 600
SEARCHES = 4
WEAKEST = 1e-3
"""The least conductance, as a share of the greatest. It keeps the Laplacian well conditioned."""


def is_forest(model: IsingModel, graph: Adjacency) -> bool:
    return model.edges.size < model.n and model.edges.size == model.n - len(_roots(graph))


def edge_probabilities(model: IsingModel, graph: Adjacency, job: Job) -> Floats:
    """Each edge's probability under a distribution of forests that favours strong couplings. None is 0."""
    if is_forest(model, graph):
        return np.ones(model.edges.size)
    strengths = np.abs(model.weights)
    conductances = np.maximum(strengths / strengths.max(), WEAKEST)
    if model.n <= RESISTANCE_SPINS:
        return _from_resistances(model, graph, conductances)
    return _from_searches(model, graph, conductances, job)


def _from_resistances(model: IsingModel, graph: Adjacency, conductances: Floats) -> Floats:
    """Kirchhoff: draw trees in proportion to Π c_e, and an edge's probability is c_e times its resistance."""
    n, first, second = model.edges
    roots = _roots(graph)
    laplacian = model.edges.dense(-conductances)
    laplacian.flat[:: n + 1] = -laplacian.sum(axis=1)
    laplacian[roots, roots] += 1.0  # grounds each component
    green = np.linalg.inv(laplacian)
    resistances = green[first, first] + green[second, second] - green[first, second] - green[second, first]
    # Dropping edges leaves a forest, so probabilities stay valid when lowered: here by more than rounding.
    return np.asarray(conductances * resistances * (1 - 1e-6))


def _from_searches(model: IsingModel, graph: Adjacency, conductances: Floats, job: Job) -> Floats:
    """Put the spins in order, and let each choose one earlier neighbour in proportion to c: no cycle forms.

    In breadth-first order every spin but a component's first has such a neighbour, so the forest spans.
    """
    n, first, second = model.edges
    probabilities, ranks = np.zeros(model.edges.size), np.empty(n, np.uint32)
    for search in range(SEARCHES):
        job.report("choosing forests", search / SEARCHES)
        ranks[_search(graph, search * (n - 1) // (SEARCHES - 1)).order] = np.arange(n)
        job.check()
        later = np.where(ranks[first] > ranks[second], first, second)
        probabilities += conductances / np.bincount(later, conductances, n)[later]
    return probabilities / SEARCHES


def _search(graph: Adjacency, origin: int = 0) -> Traversal:
    return traverse(graph.starts, graph.neighbours, np.roll(np.arange(len(graph.starts) - 1), -origin))


def _roots(graph: Adjacency) -> Integers:
    """One spin of each component."""
    return np.flatnonzero(_search(graph).distance == 0)
