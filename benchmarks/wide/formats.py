"""A file in each format that is read, including those that the product does not write."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io

import engine
from engine import IsingModel
from engine.formats import FORMATS

SQUARE_FORMATS = ("matrix", "npy")
"""Their size is n², whatever the number of edges."""
_READING = {"counted": {"convention": "maxcut"}}


def sample_file(model: IsingModel, name: str, folder: Path) -> Callable[[], IsingModel]:
    """Write the model in the format `name`, and return what loads it."""
    path = path_for(name, folder)
    if FORMATS[name].written:
        engine.save(model, path, format=name)
    else:
        _WRITERS[name](model, path)
    return partial(engine.load, path, **_READING.get(name, {}))


def path_for(name: str, folder: Path) -> Path:
    return folder / f"model{''.join(FORMATS[name].suffixes[:1])}"


def _edge_rows(model: IsingModel, path: Path, header: str, base: int) -> None:
    rows = np.column_stack([model.edges.first + base, model.edges.second + base, model.weights])
    np.savetxt(path, rows, "%d %d %.17g", header=header, comments="")


def _libdai(model: IsingModel, path: Path) -> None:
    factors = (
        f"\n2\n{i} {j}\n2 2\n4\n0 {same}\n1 {1 / same}\n2 {1 / same}\n3 {same}\n"
        for i, j, same in zip(model.edges.first, model.edges.second, np.exp(model.weights), strict=True)
    )
    path.write_text(f"{model.edges.size}\n{''.join(factors)}")


def _dimod(model: IsingModel, path: Path) -> None:
    document = {
        "type": "BinaryQuadraticModel",
        "variable_type": "SPIN",
        "variable_labels": list(range(model.n)),
        "linear_biases": (-model.fields).tolist(),
        "quadratic_head": model.edges.first.tolist(),
        "quadratic_tail": model.edges.second.tolist(),
        "quadratic_biases": (-model.weights).tolist(),
        "offset": 0.0,
    }
    path.write_text(json.dumps(document))


def _bqpjson(model: IsingModel, path: Path) -> None:
    pairs = zip(model.edges.first.tolist(), model.edges.second.tolist(), model.weights.tolist(), strict=True)
    document = {
        "variable_domain": "spin",
        "variable_ids": list(range(model.n)),
        "scale": 1.0,
        "offset": 0.0,
        "linear_terms": [{"id": i, "coeff": -h} for i, h in enumerate(model.fields.tolist())],
        "quadratic_terms": [{"id_tail": i, "id_head": j, "coeff": -w} for i, j, w in pairs],
    }
    path.write_text(json.dumps(document))


_WRITERS: dict[str, Callable[[IsingModel, Path], None]] = {
    "fg": _libdai,
    "counted": lambda model, path: _edge_rows(model, path, f"{model.n} {model.edges.size}", 1),
    "mtx": lambda model, path: scipy.io.mmwrite(path, model.couplings),
    "mat": lambda model, path: scipy.io.savemat(path, {"w": model.couplings, "theta": model.fields}),
    "npy": lambda model, path: np.save(path, model.couplings.toarray()),
    "dimod": _dimod,
    "bqpjson": _bqpjson,
    "qbsolv": lambda model, path: _edge_rows(model, path, f"p qubo 0 {model.n} 0 {model.edges.size}", 0),
    "coo": lambda model, path: _edge_rows(model, path, "# vartype=SPIN", 0),
}
