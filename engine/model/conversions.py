"""Models to and from networkx graphs and dimod's binary quadratic models. Each is imported when needed."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from engine.errors import ModelError
from engine.model.basis import on_01, on_pm1
from engine.model.couplings import real_numbers
from engine.model.ising import IsingModel


def from_networkx(graph: Any, weight: str | None, field: str) -> IsingModel:
    if not hasattr(graph, "is_directed") or graph.is_directed():
        raise ModelError(f"Expected an undirected networkx graph, not {type(graph).__name__}.")
    nodes, labels = _ordered(graph)
    place, edges = {node: k for k, node in enumerate(nodes)}, list(graph.edges(data=True))
    plain = weight is None or not any(data for _, _, data in edges)
    for u, v, data in () if plain else edges:
        if weight not in data:
            raise ModelError(
                f"The edge from {u!r} to {v!r} has no {weight!r}. Name the attribute of w with weight=, "
                "or make them all 1 with weight=None."
            )
    model = IsingModel.from_edges(
        len(nodes),
        [place[u] for u, _, _ in edges],
        [place[v] for _, v, _ in edges],
        [1.0 if plain else data[weight] for _, _, data in edges],
        [graph.nodes[node].get(field, 0.0) for node in nodes],
        graph.graph.get("offset", 0.0),
        labels,
    )
    model = model.regarded_at(graph.graph.get("temperature", 1.0)).with_spins(graph.graph.get("spins", "pm1"))
    return model.clamped({place[node]: value for node, value in graph.nodes(data="clamp")})


def to_networkx(model: IsingModel) -> Any:
    import networkx

    graph = networkx.Graph(offset=model.offset, temperature=model.temperature, spins=model.spins)
    nodes, (_, first, second) = model.names, model.edges
    graph.add_nodes_from((node, {"field": x}) for node, x in zip(nodes, model.fields.tolist(), strict=True))
    graph.add_weighted_edges_from(
        (nodes[i], nodes[j], w)
        for i, j, w in zip(first.tolist(), second.tolist(), model.weights.tolist(), strict=True)
    )
    for spin, value in model.clamps.items():
        graph.nodes[nodes[spin]]["clamp"] = value
    return graph


def from_dimod(bqm: Any) -> IsingModel:
    if not hasattr(bqm, "to_numpy_vectors"):
        raise ModelError(f"Expected a dimod BinaryQuadraticModel, not {type(bqm).__name__}.")
    variables, labels = _ordered(bqm.variables)
    linear, (first, second, quadratic), constant = bqm.to_numpy_vectors(variables)
    terms = -real_numbers(quadratic, "quadratic"), 0 - real_numbers(linear, "linear"), 0 - float(constant)
    binary = bqm.vartype.name == "BINARY"
    w, theta, offset = on_pm1(first, second, *terms) if binary else terms
    model = IsingModel.from_edges(len(variables), first, second, w, theta, offset, labels)
    return model.with_spins("01" if binary else "pm1")


def to_dimod(model: IsingModel) -> Any:
    import dimod

    terms = model.weights, model.fields, model.offset
    binary, scale = model.spins == "01", -model.temperature
    w, theta, offset = on_01(model.edges, *terms) if binary else terms
    pairs = (model.edges.first.astype(np.int64), model.edges.second.astype(np.int64), scale * w)
    bqm = dimod.BinaryQuadraticModel.from_numpy_vectors(
        scale * theta, pairs, scale * offset, "BINARY" if binary else "SPIN", variable_order=model.names
    )
    bqm.fix_variables({model.names[spin]: max(x, 0) if binary else x for spin, x in model.clamps.items()})
    return bqm


def _ordered(names: Iterable[object]) -> tuple[Sequence[object], Sequence[object] | None]:
    """The spins in order, and their labels. Those numbered from 0 keep their numbers, and need none."""
    listed = list(names)
    return (range(len(listed)), None) if set(listed) == set(range(len(listed))) else (listed, listed)
