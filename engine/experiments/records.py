"""What a sweep keeps of one method on one instance."""

import hashlib
import struct
from collections.abc import Sequence
from typing import Literal, NamedTuple

from engine.comparison import Comparison
from engine.comparison.measures import ERRORS, Errors
from engine.experiments import pooling
from engine.model import IsingModel
from engine.observables import OBSERVABLES
from engine.result import Quantity

# fmt: off
FACTS = {row.name: row for row in (
    Quantity("iterations", "Iterations", "iterations",
             "Iterations to convergence. A run that did not converge counts at the limit.", terse="iter."),
    Quantity("seconds", "Time in seconds", "time",
             "The time that each method took on one instance.", log=True),
    Quantity("log_z", "log Z", "log Z", "Each method's own log Z.", signed=True),
)}
"""The fields of a result that a sweep summarises."""
# fmt: on
CONVERGED = Quantity(
    "converged_fraction", "Share converged", "share", "The share of instances on which each method converged."
)
QUANTITIES: dict[str, Quantity] = {**ERRORS, **FACTS, CONVERGED.name: CONVERGED, **OBSERVABLES}
"""All that a sweep can plot."""
FLOORS = {name: f"noise_floor_{name}" for name in ERRORS}
FLAGS = ("converged", "reference_converged")


class Record(NamedTuple):
    """A row of a run file."""

    point: int
    """A position in `SweepPlan.points`."""
    method: str
    instance: int
    model_hash: str | None
    status: Literal["answered", "refused", "failed"]
    reason: str | None
    """Why there is no answer, or nothing to measure it against."""
    reference: str | None
    values: tuple[float | None, ...]
    """One for each of `SweepPlan.metrics`. One that could not be computed is None."""


LABELS = Record._fields[:-1]


def metric_names(observables: Sequence[str]) -> tuple[str, ...]:
    """The names of a record's values, which are also the numeric columns of its run file."""
    observed = (name + suffix for name in observables for suffix in ("", "_stderr"))
    return (*ERRORS, *FACTS, "log_z_stderr", *FLAGS, *FLOORS.values(), *observed, *pooling.names(observables))


def metric_values(
    comparison: Comparison, method: str, noise_floor: Errors, observables: Sequence[str]
) -> tuple[float | None, ...]:
    """A method's values, in the order of `metric_names`."""
    result, truth = comparison.results[method], comparison.truth
    values = (
        *comparison.errors(method).values(),
        None if result.iterations is None else int(result.iterations),
        result.seconds,
        result.log_z,
        result.log_z_stderr,
        bool(result.converged),
        None if truth is None else bool(truth.converged),
        *noise_floor.values(),
    )
    for name in observables:
        values += result.observables[name], result.observables_stderr[name]
    return values + pooling.values(result.observables)


def model_hash(model: IsingModel) -> str:
    """64 bits that change with any coupling, field, clamp or the offset."""
    digest = hashlib.sha256(struct.pack("<qd", model.n, model.offset))
    for array in (model.edges.first, model.edges.second, model.weights, model.fields):
        digest.update(array.tobytes())
    for spin, value in model.clamps.items():
        digest.update(struct.pack("<qb", spin, value))
    return digest.hexdigest()[:16]
