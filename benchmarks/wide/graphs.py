"""Models of about a given number of edges, on four kinds of graph."""

import math
from collections.abc import Callable

import numpy as np

import engine
from engine import IsingModel
from engine.model.edges import Edges


def _hubs(edges: int) -> Edges:
    """Each spin joins two earlier ones, the k-th with a chance of about 1/k."""
    later = np.repeat(np.arange(1, edges // 2 + 1), 2)
    earlier = ((later + 1) ** np.random.default_rng(1).random(len(later))).astype(np.int64) - 1
    return IsingModel.from_edges(edges // 2 + 1, earlier, later, np.ones(len(later))).edges


GRAPHS: dict[str, Callable[[int], Edges]] = {
    "dense": lambda edges: engine.generate("gaussian", n=round(math.sqrt(2 * edges))).edges,
    "lattice": lambda edges: engine.generate("lattice", side=round(math.sqrt(edges / 2))).edges,
    "regular": lambda edges: engine.generate("regular", n=edges // 2, degree=4).edges,
    "hubs": _hubs,
}


def model_on(graph: str, size: int) -> IsingModel:
    """Gaussian couplings over √degree, so that every size and kind is about equally warm."""
    edges, rng = GRAPHS[graph](size), np.random.default_rng(size)
    degrees = edges.degrees()
    spread = 0.3 / np.sqrt(np.maximum(degrees[edges.first], degrees[edges.second]))
    return IsingModel.on_edges(edges, rng.normal(0, spread), rng.normal(0, 0.3, edges.n))
