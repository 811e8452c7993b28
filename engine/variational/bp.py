"""Loopy belief propagation: the sum–product algorithm, or cavity method. Exact on forests.

Its fixed points are the stationary points of the Bethe free energy (Yedidia, Freeman and Weiss), which gives
log Z. Correlations come from the pair beliefs. The equations are in `messages`.
"""

import numpy as np

from engine.model import IsingModel
from engine.observables import Observation
from engine.progress import Cost, Job
from engine.result import Answer
from engine.runtime.arrays import Floats, Indices
from engine.variational import messages
from engine.variational.driver import drive, forecast
from engine.variational.scheme import Beliefs, Scheme
from engine.variational.settings import Scheduled

_RESOLVED_COUPLING = 10.0
"""1 − tanh²J is 8e-9 here, and keeps half of its digits."""


def cost(model: IsingModel, settings: Scheduled) -> Cost:
    entries = model.n**2 if settings.correlations else 0
    return forecast(settings, iteration_cost(model, settings), Cost(1e-9 * entries, 8.0 * entries))


def solve(model: IsingModel, settings: Scheduled, job: Job, wanted: Observation | None = None) -> Answer:
    return drive(BeliefPropagation(model, settings), settings, job, wanted)


def iteration_cost(model: IsingModel, settings: Scheduled) -> Cost:
    per_edge = 3e-8 if settings.update == "sequential" else 1e-8
    return Cost(
        1e-7 + 3e-9 * model.n + per_edge * model.edges.size, 56.0 * model.n + 150.0 * model.edges.size
    )


class BeliefPropagation(Scheme):
    """The state is the messages, one in each slot."""

    def __init__(self, model: IsingModel, settings: Scheduled) -> None:
        self.model, self.settings, self.sequential = model, settings, settings.update == "sequential"
        self.size, self.seconds = 2 * model.edges.size, iteration_cost(model, settings).seconds
        self.graph = model.edges.graph
        self.rho, self.couplings = np.ones(self.size), self.graph.by_slot(model.weights)
        self._decays = messages.decays(self.couplings)
        self._totals, self._cavities = np.empty(model.n), np.empty(self.size)

    def reweight(self, rho: Floats) -> None:
        """Give each edge a weight other than 1."""
        self.rho = self.graph.by_slot(rho)
        self.couplings = self.graph.by_slot(self.model.weights / rho)
        self._decays = messages.decays(self.couplings)

    def on(self, model: IsingModel) -> Scheme:
        return type(self)(model, self.settings)

    def advice(self, oscillates: bool) -> str:
        """Smoothing or sequential updates cure strong repulsion, but not frustration."""
        own = super().advice(oscillates)
        if oscillates and not self.sequential:
            own = "Raise smoothing, or set update=sequential."
        return f"{own} On a cold glass, use kikuchi, if need be with loop_length=2."

    def state_with(self, means: Floats) -> Floats:
        """The messages with which each edge's pair belief has these means: at a fixed point, its own.

        With t = tanh J, the cavity means c solve m_i = (c_i + t c_j) / (1 + t c_i c_j), and the same for j.
        With d_i = m_i − t m_j, the root is c_i = 2 d_i / (1 − t² + √((1 − t²)² − 4 t d_i d_j)). The message
        from i is atanh(t c_i).
        """
        t = np.tanh(self.couplings.clip(-_RESOLVED_COUPLING, _RESOLVED_COUPLING))
        senders = means[self.graph.neighbours]
        d = senders - t * senders[self.graph.reverse]
        root = np.sqrt(np.maximum((1 - t * t) ** 2 - 4 * t * d * d[self.graph.reverse], 0.0))
        return np.asarray(np.arctanh(t * (2 * d / (1 - t * t + root)).clip(-1.0, 1.0)))

    def acyclic(self) -> bool:
        return self.graph.is_forest

    def advance(self, state: Floats, smoothing: float, threshold: float, residuals: Floats) -> int:
        block = 1 if self.sequential else self.model.n
        return messages.iterate(
            *self._arrays(), self._decays, self._cavities, block, state, smoothing, threshold, residuals
        )

    def residual(self, state: Floats) -> tuple[Floats, float]:
        """The change that an undamped parallel update would make to each message, and the largest."""
        updated, largest = state.copy(), np.empty(1)
        messages.iterate(
            *self._arrays(), self._decays, self._cavities, self.model.n, updated, 0.0, 0.0, largest
        )
        return updated - state, float(largest[0])

    def terms(self, state: Floats) -> tuple[Floats, Floats]:
        """Each spin's and then each edge's term in log Z, and χ on the edges."""
        terms, chi = np.empty(self.model.n + self.size // 2), np.empty(self.size // 2)
        messages.pair_beliefs(*self._arrays(), self.graph.forward, state, terms, chi)
        return terms, chi

    def beliefs(self, state: Floats, converged: bool) -> Beliefs:
        terms, pairs = self.terms(state)
        return Beliefs(np.tanh(self._totals), float(terms.sum()), pairs=pairs)

    def _arrays(self) -> tuple[Indices, Indices, Indices, Floats, Floats, Floats, Floats]:
        starts, neighbours, reverse = self.graph.starts, self.graph.neighbours, self.graph.reverse
        return starts, neighbours, reverse, self.couplings, self.rho, self.model.fields, self._totals
