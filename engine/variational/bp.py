"""Belief propagation, with the Bethe log Z and correlations from pair beliefs. Exact on forests."""

import numpy as np

from engine.model import IsingModel
from engine.progress import Cost, Job
from engine.result import Answer
from engine.runtime.arrays import Floats, Indices
from engine.variational import messages
from engine.variational.driver import drive, forecast
from engine.variational.scheme import Beliefs, Correlations, Scheme
from engine.variational.settings import Scheduled


def cost(model: IsingModel, settings: Scheduled) -> Cost:
    entries = model.n**2 if settings.correlations else 0
    return forecast(settings, iteration_cost(model, settings), Cost(1e-9 * entries, 8.0 * entries))


def solve(model: IsingModel, settings: Scheduled, job: Job) -> Answer:
    return drive(BeliefPropagation(model, settings), settings, job)


def iteration_cost(model: IsingModel, settings: Scheduled) -> Cost:
    per_edge = 3e-8 if settings.update == "sequential" else 1e-8
    return Cost(
        1e-7 + 3e-9 * model.n + per_edge * model.edges.size, 56.0 * model.n + 150.0 * model.edges.size
    )


class BeliefPropagation(Scheme):
    """The state is the messages, one in each slot."""

    def __init__(self, model: IsingModel, settings: Scheduled) -> None:
        self.model, self.sequential = model, settings.update == "sequential"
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

    def acyclic(self) -> bool:
        return self.graph.is_forest

    def advance(self, state: Floats, smoothing: float, threshold: float, residuals: Floats) -> int:
        block = 1 if self.sequential else self.model.n
        return messages.iterate(
            *self._arrays(), self._decays, self._cavities, block, state, smoothing, threshold, residuals
        )

    def push(self, state: Floats) -> tuple[Floats, float]:
        """The change that a parallel update without smoothing would make, and its residual."""
        updated, residual = state.copy(), np.empty(1)
        messages.iterate(
            *self._arrays(), self._decays, self._cavities, self.model.n, updated, 0.0, 0.0, residual
        )
        return updated - state, float(residual[0])

    def beliefs(self, state: Floats, converged: bool) -> Beliefs:
        terms, pairs = messages.pair_beliefs(*self._arrays(), self.graph.forward, state)
        return Beliefs(np.tanh(self._totals), float(terms.sum()), pairs=pairs)

    def correlations(self, state: Floats, beliefs: Beliefs, full: bool, job: Job) -> Correlations:
        """Pairs that share no edge get 0."""
        if not full or beliefs.pairs is None:
            return Correlations(None, beliefs.pairs)
        matrix = self.model.edges.dense(beliefs.pairs)
        matrix.ravel()[:: self.model.n + 1] = 1.0 - beliefs.means**2
        return Correlations(matrix, beliefs.pairs)

    def _arrays(self) -> tuple[Indices, Indices, Indices, Floats, Floats, Floats, Floats]:
        starts, neighbours, reverse = self.graph.starts, self.graph.neighbours, self.graph.reverse
        return starts, neighbours, reverse, self.couplings, self.rho, self.model.fields, self._totals
