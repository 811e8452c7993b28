"""Mean field with Onsager's reaction term (Thouless, Anderson and Palmer).

It is Plefka's expansion of the Gibbs free energy, to second order in w. With v = 1 − m²:

    m_i ← tanh(θ_i + Σ_j w_ij m_j − m_i Σ_j w_ij² v_j)        log Z = log Z_MF + ½ Σ_{i<j} w_ij² v_i v_j
"""

import numpy as np

from engine.model import IsingModel
from engine.observables import Observation
from engine.progress import Cost, Job
from engine.result import Answer
from engine.runtime.arrays import Floats
from engine.variational import response
from engine.variational.driver import drive, forecast
from engine.variational.mean_field import MeanField, lower_bound
from engine.variational.scheme import Beliefs
from engine.variational.settings import Scheduled


def cost(model: IsingModel, settings: Scheduled) -> Cost:
    return forecast(settings, Tap.iteration_cost(model), response.cost(model.n, settings))


def solve(model: IsingModel, settings: Scheduled, job: Job, wanted: Observation | None = None) -> Answer:
    response.require_size(model.n, settings)
    return drive(Tap(model, settings), settings, job, wanted)


class Tap(MeanField):
    reaction = True

    def beliefs(self, state: Floats, converged: bool) -> Beliefs:
        onsager = 0.5 * float(self.model.weights @ self.edge_slopes(state))
        return Beliefs(state.copy(), lower_bound(self.model, state) + onsager)

    def edge_slopes(self, state: Floats) -> Floats:
        (_, first, second), v = self.model.edges, 1.0 - state * state
        return self.model.weights * v[first] * v[second]

    def field_slopes(self, means: Floats) -> tuple[Floats, Floats]:
        """A_ij = w_ij + 2 w_ij² m_i m_j, and A_ii = −Σ_j w_ij² v_j."""
        (n, first, second), w, v = self.model.edges, self.model.weights, 1.0 - means * means
        onsager = np.bincount(first, w * w * v[second], n) + np.bincount(second, w * w * v[first], n)
        return w + 2.0 * w * w * means[first] * means[second], -v * onsager
