"""bqpjson: the energy is scale × (offset + the linear terms + the quadratic terms)."""

from typing import Literal

import msgspec
import numpy as np

from engine.formats.qubo.documents import decoded
from engine.formats.source import Source
from engine.formats.terms import Terms
from engine.model import IsingModel
from engine.model.couplings import real_number, real_numbers


class _Linear(msgspec.Struct, gc=False):
    id: int
    coeff: float


class _Quadratic(msgspec.Struct, gc=False):
    id_tail: int
    id_head: int
    coeff: float


class _BqpDocument(msgspec.Struct):
    variable_domain: Literal["spin", "boolean"]
    variable_ids: list[int]
    scale: float
    offset: float
    linear_terms: list[_Linear]
    quadratic_terms: list[_Quadratic]


def read(source: Source) -> IsingModel:
    bqp = decoded(source, _BqpDocument, "a bqpjson model")
    ids, pairs, scale = bqp.variable_ids, bqp.quadratic_terms, real_number(bqp.scale, "scale")
    spins = {name: spin for spin, name in enumerate(ids)}
    try:
        ends = np.array([(spins[t.id_tail], spins[t.id_head]) for t in pairs], np.int64).reshape(-1, 2)
        owners = np.array([spins[term.id] for term in bqp.linear_terms], np.int64)
    except KeyError as error:
        raise source.error(f"a term names the variable {error}, which is not in variable_ids.") from None
    linear = real_numbers([term.coeff for term in bqp.linear_terms], "linear_terms")
    terms = Terms(
        ends[:, 0],
        ends[:, 1],
        scale * real_numbers([term.coeff for term in pairs], "quadratic_terms"),
        scale * np.bincount(owners, linear, len(ids)).astype(np.float64),
        scale * real_number(bqp.offset, "offset"),
        None if ids == list(range(len(ids))) else list(map(str, ids)),
    )
    return terms.read_as(source, "energy", "pm1" if bqp.variable_domain == "spin" else "01")
