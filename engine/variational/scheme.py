"""What a fixed-point method gives the driver, and the damped update that all their kernels share."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from engine.errors import SizeError
from engine.model import IsingModel
from engine.progress import Job
from engine.runtime.arrays import Floats
from engine.runtime.compiled import inline
from engine.runtime.elementary import bits_of_double

EPSILON = sys.float_info.epsilon
BASIS_ENTRIES = 2e7
"""160 MB for the states that Arnoldi, GMRES or Anderson keeps. On large models they keep fewer."""
LARGEST_TABULATED = 1e8
"""A table of logs adds a region's terms together, and one of this size rounds the others by 1e-8."""


class Beliefs(NamedTuple):
    """What a state says of the model."""

    means: Floats
    log_z: float | None
    bound: Literal["lower", "upper"] | None = None
    pairs: Floats | None = None
    """χ on the edges, where the method has beliefs about pairs."""


class Correlations(NamedTuple):
    """χ as far as it was asked for and can be given, and why not where it cannot."""

    matrix: Floats | None = None
    on_edges: Floats | None = None
    notes: tuple[str, ...] = ()


class Scheme(ABC):
    """One method's fixed-point equations on one model. Their unknowns are a flat array, the state."""

    model: IsingModel
    size: int
    """The length of a state."""
    seconds: float
    """A forecast of one iteration."""
    sequential: bool
    """Whether an update sees the earlier updates of the same iteration."""
    accelerator = ""
    """The name of the method in `accelerated_steps`, if there is one."""
    notes: tuple[str, ...] = ()
    """Sentences for the user about the equations that were set up."""
    failed_diagnostic = ""
    """Why even a run that settles must not count as converged."""

    def on(self, model: IsingModel) -> "Scheme":
        """The same equations for another model on the same edges. Only `thermodynamics` needs them."""
        raise NotImplementedError

    def advice(self, oscillates: bool) -> str:
        """What would make a run converge."""
        return "Raise smoothing." if oscillates else "Raise max_iterations."

    def start(self, rng: np.random.Generator, first: bool) -> Floats:
        return rng.uniform(-1.0, 1.0, self.size)

    @abstractmethod
    def state_with(self, means: Floats) -> Floats:
        """A new state whose beliefs have about these means."""

    def accelerated_steps(self, state: Floats) -> Iterator[float]:
        """A faster method for a slow run, in place. Each step yields the largest change left to make."""
        return iter(())

    def acyclic(self) -> bool:
        """Whether no unknown depends on itself, however indirectly."""
        return self.model.edges.size == 0

    @abstractmethod
    def advance(self, state: Floats, smoothing: float, threshold: float, residuals: Floats) -> int:
        """Iterate in place until `residuals` is full or one is below `threshold`; return how many ran."""

    @abstractmethod
    def beliefs(self, state: Floats, converged: bool) -> Beliefs: ...

    def correlations(self, state: Floats, beliefs: Beliefs, full: bool, job: Job) -> Correlations:
        """χ on the edges, and the whole matrix too if `full`. By default, other pairs get 0."""
        if not full or beliefs.pairs is None:
            return Correlations(None, beliefs.pairs)
        matrix = self.model.edges.dense(beliefs.pairs)
        matrix.ravel()[:: self.model.n + 1] = 1.0 - beliefs.means**2
        return Correlations(matrix, beliefs.pairs)

    def edge_slopes(self, state: Floats) -> Floats:
        """∂ log Z / ∂w_ij − m_i m_j on each edge: the correlations that the method's own log Z implies."""
        pairs = self.beliefs(state, converged=False).pairs
        return np.zeros(self.model.edges.size) if pairs is None else pairs


def require_resolved(method: str, what: str, terms: Floats, largest: float) -> None:
    """Refuse terms so large that the method's rounding would pass for an answer."""
    if (strongest := np.abs(terms).max(initial=0.0)) > largest:
        raise SizeError(
            f"{method} loses its precision on {what} above {largest:,.0f}, and this model has one of "
            f"{strongest:.3g}. Use bp or mf instead."
        )


def require_tabulable(method: str, model: IsingModel) -> None:
    """For a method that keeps tables of logs. The field on a spin with no edge shares none."""
    terms = np.append(model.weights, model.fields[model.edges.degrees() > 0])
    require_resolved(method, "terms", terms, LARGEST_TABULATED)


@inline
def smoothed(old: float, proposal: float, smoothing: float) -> tuple[float, int]:
    """Damping: η·old + (1 − η)·proposal, and the bits of the change. A change of a few ulps counts as none.

    Bits sort as the changes do, and a loop that takes the largest integer vectorises.
    """
    share = 1.0 - smoothing
    change = share * (proposal - old)
    # Past η = 0.999 the allowance shrinks with the step, or a step too small to take would pass for none.
    rounding = 4 * EPSILON * min(1.0, 1000.0 * share) * abs(old)
    return old + change, bits_of_double(0.0 if abs(change) <= rounding else abs(change))
