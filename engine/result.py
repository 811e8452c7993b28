"""What a method returns, and how far that is from a reference."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np

from engine.model.edges import Edges
from engine.runtime.arrays import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from engine.progress import Job


class Estimate(NamedTuple):
    """A running estimate of log Z and its interval, after `work` spin updates."""

    work: float
    log_z: float
    low: float
    high: float


class Stage(NamedTuple):
    """One factor of a product estimator: where it ends, from 0 to 1, and one sample's relative variance."""

    position: float
    variance: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """A method's answer. A field that the method cannot give, or that was not asked for, is None."""

    method: str = ""
    algorithm: str | None = None
    """The route taken, where the method has several."""
    log_z: float | None = None
    log_z_stderr: float | None = None
    log_z_interval: tuple[float, float] | None = None
    bound: Literal["lower", "upper"] | None = None
    """The side of the true log Z on which `log_z` lies: by proof, or for an estimator at its confidence."""
    means: Floats | None = None
    means_stderr: Floats | None = None
    correlations: Floats | None = field(default=None, repr=False)
    """χ_ij = ⟨x_i x_j⟩ − m_i m_j, as an n × n matrix."""
    correlations_stderr: Floats | None = field(default=None, repr=False)
    edges: Edges | None = field(default=None, repr=False)
    edge_values: Floats | None = field(default=None, repr=False)
    """χ on each of `edges`."""
    edge_stderr: Floats | None = field(default=None, repr=False)
    converged: bool = True
    iterations: int | None = None
    residuals: Floats | None = field(default=None, repr=False)
    """The largest change in each iteration."""
    work: float | None = None
    """The spin updates spent."""
    history: tuple[Estimate, ...] = field(default=(), repr=False)
    stages: tuple[Stage, ...] = field(default=(), repr=False)
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    """Sentences for the user. If the method did not converge, the first says why."""

    @property
    def edge_correlations(self) -> "csr_array[np.float64] | None":
        """χ on the edges, as a symmetric sparse matrix."""
        if self.edges is None or self.edge_values is None:
            return None
        return self.edges.sparse(self.edge_values)


class Explanation(NamedTuple):
    """Why a run behaved as it did."""

    diagnostics: dict[str, float]
    sentence: str


class Explainable(NamedTuple):
    """A finished result, and further work that explains it. The result need not wait for that."""

    result: Result
    explain: "Callable[[Job], Explanation]"


Answer: TypeAlias = Result | Explainable


class Errors(NamedTuple):
    """The distance from a reference. A figure that cannot be computed is None."""

    rms_means: float | None = None
    rms_correlations: float | None = None
    rms_edge_correlations: float | None = None
    log_z_error: float | None = None


NO_ERRORS = Errors()


def errors(result: Result, reference: Result) -> Errors:
    """Root mean square errors over spins, pairs i < j and edges, and log Z − log Z(reference).

    Each is measured only if the reference can bear it.
    """
    found = Errors(
        _rms(_difference(result.means, reference.means)),
        _rms_of_pairs(_difference(result.correlations, reference.correlations)),
        _rms(_difference(result.edge_values, reference.edge_values)),
        None if result.log_z is None or reference.log_z is None else result.log_z - reference.log_z,
    )
    if reference.converged:
        return found
    return Errors(**{name: getattr(found, name) for name in measurable(reference)})


def measurable(reference: Result) -> tuple[str, ...]:
    """The errors that a reference can bear: all if it converged, else those with a standard error."""
    if reference.converged:
        return Errors._fields
    return tuple(name for name, floor in noise_floor(reference)._asdict().items() if floor)


def noise_floor(reference: Result) -> Errors:
    """The errors that the exact answer would show against this reference; None where it shows no noise."""
    floors = (
        _rms(reference.means_stderr),
        _rms_of_pairs(
            None if reference.correlations_stderr is None else reference.correlations_stderr.copy()
        ),
        _rms(reference.edge_stderr),
        reference.log_z_stderr,
    )
    return Errors(*(floor if floor and math.isfinite(floor) else None for floor in floors))


def _difference(values: Floats | None, reference: Floats | None) -> Floats | None:
    return None if values is None or reference is None else values - reference


def _rms(values: Floats | None, count: int | None = None) -> float | None:
    if values is None or not (count := values.size if count is None else count):
        return None
    rms = math.sqrt(float(values.dot(values)) / count)
    return rms if math.isfinite(rms) else None


def _rms_of_pairs(scratch: Floats | None) -> float | None:
    """The RMS of a symmetric matrix off its diagonal, which is overwritten."""
    if scratch is None:
        return None
    n = len(scratch)
    entries = scratch.ravel()
    entries[:: n + 1] = 0.0
    return _rms(entries, n * (n - 1))
