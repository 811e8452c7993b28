"""What a method returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np

from engine.display import Displayed, Table, Tables
from engine.runtime.arrays import Floats
from engine.wording import counted

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from engine.model.edges import Edges
    from engine.progress import Job


@dataclass(frozen=True)
class Quantity:
    """A number that results have, as tables and plots show it."""

    name: str
    title: str
    symbol: str
    hint: str
    log: bool = False
    """Whether it has heavy tails, so that it takes a log axis and the median."""
    signed: bool = False
    stand_in: str | None = None
    """The quantity that is shown where this one is missing."""
    terse: str = ""
    """A shorter symbol, for narrow tables."""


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


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Displayed):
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
    edges: "Edges | None" = field(default=None, repr=False)
    edge_values: Floats | None = field(default=None, repr=False)
    """χ on each of `edges`."""
    edge_stderr: Floats | None = field(default=None, repr=False)
    observables: Mapping[str, float | None] = field(default_factory=dict)
    """Those that were asked for, by name."""
    observables_stderr: Mapping[str, float | None] = field(default_factory=dict)
    converged: bool = True
    iterations: int | None = None
    residuals: Floats | None = field(default=None, repr=False)
    """The largest change in each iteration."""
    work: float | None = None
    """The spin updates spent."""
    history: tuple[Estimate, ...] = field(default=(), repr=False)
    bonds: tuple[int, ...] = field(default=(), repr=False)
    """Of the tensor train, at each estimate of `history`."""
    stages: tuple[Stage, ...] = field(default=(), repr=False)
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    """Sentences for the user. If the method did not converge, the first says why."""
    labels: Sequence[str] | range | None = None
    """The model's `names`."""

    @property
    def edge_correlations(self) -> "csr_array[np.float64] | None":
        """χ on the edges, as a symmetric sparse matrix."""
        if self.edges is None or self.edge_values is None:
            return None
        return self.edges.sparse(self.edge_values)

    def _headline(self) -> str:
        phrases = [self.method]
        for name, value, stderr in (
            ("log Z", self.log_z, self.log_z_stderr),
            *((name, value, self.observables_stderr.get(name)) for name, value in self.observables.items()),
        ):
            sign = {"lower": "≥", "upper": "≤", None: "="}[self.bound if name == "log Z" else None]
            if value is not None:
                phrases.append(f"{name} {sign} {value:.8g}" + (f" ± {stderr:.2g}" if stderr else ""))
        phrases.append("converged" if self.converged else "NOT converged")
        phrases.append(counted(self.iterations, "iteration") if self.iterations else "")
        return ", ".join(filter(None, [*phrases, f"{self.seconds:.2g} s"]))

    def _tables(self) -> Tables:
        tables, labels, chi = {}, self.labels, self.correlations
        columns = {"mean": self.means, "stderr": self.means_stderr}
        if given := {name: values for name, values in columns.items() if values is not None}:
            tables["means"] = lambda: Table([*given], np.column_stack([*given.values()]), labels, "spin")
        if chi is not None:
            tables["correlations"] = lambda: Table(labels or range(len(chi)), chi, labels, "spin")
        return tables


class Explanation(NamedTuple):
    """Why a run behaved as it did."""

    diagnostics: dict[str, float]
    sentence: str


class Explainable(NamedTuple):
    """A finished result, and further work that explains it. The result need not wait for that."""

    result: Result
    explain: "Callable[[Job], Explanation]"


Answer: TypeAlias = Result | Explainable
