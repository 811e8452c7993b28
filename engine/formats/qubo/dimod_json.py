"""dimod's JSON: what `BinaryQuadraticModel.to_serializable` gives. Its biases and offset are energies."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from engine.formats.qubo.documents import decoded
from engine.formats.source import Source
from engine.formats.terms import Terms
from engine.model import IsingModel
from engine.model.couplings import real_numbers

_Index = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class _DimodDocument(msgspec.Struct):
    variable_type: Literal["SPIN", "BINARY"]
    variable_labels: list[Any]
    linear_biases: list[float]
    quadratic_head: list[_Index]
    quadratic_tail: list[_Index]
    quadratic_biases: list[float]
    offset: float
    num_variables: int | None = None
    num_interactions: int | None = None


def read(source: Source) -> IsingModel:
    advice = "Write one with json.dump(bqm.to_serializable(), file)."
    bqm = decoded(source, _DimodDocument, "a dimod model", advice)
    n, m = len(bqm.variable_labels), len(bqm.quadratic_biases)
    source.require_size(n, m)
    if len(bqm.linear_biases) != n or bqm.num_variables not in (n, None):
        raise source.error(
            "variable_labels, linear_biases and num_variables disagree on the number of spins."
        )
    if {len(bqm.quadratic_head), len(bqm.quadratic_tail)} != {m} or bqm.num_interactions not in (m, None):
        raise source.error("the quadratic lists and num_interactions disagree on the number of edges.")
    ends = np.array([bqm.quadratic_head, bqm.quadratic_tail], np.int64)
    if (wrong := np.flatnonzero((ends >= n).any(axis=0) | (ends[0] == ends[1]))).size:
        raise source.error(f"interaction {wrong[0]} must join two different variables, from 0 to {n - 1}.")
    # JSON has no tuples, so dimod writes a label (0, 1) as a list.
    labels = [str(tuple(label) if isinstance(label, list) else label) for label in bqm.variable_labels]
    terms = Terms(
        ends[0],
        ends[1],
        real_numbers(bqm.quadratic_biases, "quadratic_biases"),
        real_numbers(bqm.linear_biases, "linear_biases"),
        real_numbers(bqm.offset, "offset").item(),
        None if bqm.variable_labels == list(range(n)) else labels,
    )
    return terms.read_as(source, "energy", "pm1" if bqm.variable_type == "SPIN" else "01")
