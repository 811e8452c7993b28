"""Inputs of any size: models on four kinds of graph, sets of models, and tables of observations."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

import engine
from engine import IsingModel
from engine.runtime.arrays import Spins


def _hubs(edges: int) -> IsingModel:
    """Each spin joins two earlier ones, the k-th with a chance of about 1/k."""
    later = np.repeat(np.arange(1, edges // 2 + 1), 2)
    earlier = ((later + 1) ** np.random.default_rng(1).random(len(later))).astype(np.int64) - 1
    return IsingModel.from_edges(edges // 2 + 1, earlier, later, np.ones(len(later)))


GRAPHS: dict[str, Callable[[int], IsingModel]] = {
    "dense": lambda edges: engine.generate("gaussian", n=round(math.sqrt(2 * edges))),
    "lattice": lambda edges: engine.generate("lattice", side=round(math.sqrt(edges / 2))),
    "regular": lambda edges: engine.generate("regular", n=edges // 2, degree=4),
    "hubs": _hubs,
}


def model_on(graph: str, size: int) -> IsingModel:
    """Gaussian couplings over √degree, so that every size and kind is about equally warm."""
    plain, rng = GRAPHS[graph](size), np.random.default_rng(size)
    edges, degrees = plain.edges, plain.edges.degrees()
    spread = 0.3 / np.sqrt(np.maximum(degrees[edges.first], degrees[edges.second]))
    model = IsingModel.on_edges(edges, rng.normal(0, spread), rng.normal(0, 0.3, edges.n))
    return model if plain.layout is None else model.with_layout(plain.layout)


def model_file(graph: str, size: int, folder: Path) -> Path:
    engine.save(model_on(graph, size), path := folder / "model.npz")
    return path


def observations(rows: int, columns: int) -> Spins:
    """Of 0 and 1. Each column repeats the one before it in 70% of the rows."""
    flips = np.random.default_rng(rows).integers(10, size=(rows, columns), dtype=np.uint8) < 3
    return np.logical_xor.accumulate(flips, axis=1).astype(np.int8)


def table_file(rows: int, columns: int, folder: Path, words: tuple[str, str] = ("0", "1")) -> Path:
    with (path := folder / "table.csv").open("w") as file:
        print(*(f"q{k}" for k in range(columns)), sep=",", file=file)
        file.writelines(
            ",".join([words[k] for k in row.tobytes()]) + "\n" for row in observations(rows, columns)
        )
    return path


def model_set(count: int, folder: Path) -> Path:
    """A folder of so many small models."""
    (path := folder / f"set{count}").mkdir(exist_ok=True)
    for k in range(count):
        engine.save(engine.generate("gaussian", n=12, instance=k), path / f"{k}.uai")
    return path
