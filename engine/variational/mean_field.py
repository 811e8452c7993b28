"""Naive mean field: the independent spins that are nearest to the model in Kullback–Leibler divergence.

    m_i ← tanh(θ_i + Σ_j w_ij m_j)        log Z_MF = Σ_{i<j} w_ij m_i m_j + Σ_i θ_i m_i + Σ_i entropy(m_i)

By the Gibbs–Bogoliubov inequality, log Z_MF is a lower bound at any m: the evidence lower bound, or minus the
variational free energy.
"""

import numpy as np

from engine.model import IsingModel
from engine.observables import Observation
from engine.progress import Cost, Job
from engine.result import Answer
from engine.runtime.arrays import Floats, Indices
from engine.runtime.compiled import inline, kernel
from engine.runtime.elementary import double_of_bits, log, tanh
from engine.variational import response
from engine.variational.driver import drive, forecast
from engine.variational.inversion import resolved_inverse
from engine.variational.scheme import EPSILON, Beliefs, Correlations, Scheme, smoothed
from engine.variational.settings import Scheduled


def cost(model: IsingModel, settings: Scheduled) -> Cost:
    return forecast(settings, MeanField.iteration_cost(model), response.cost(model.n, settings))


def solve(model: IsingModel, settings: Scheduled, job: Job, wanted: Observation | None = None) -> Answer:
    response.require_size(model.n, settings)
    return drive(MeanField(model, settings), settings, job, wanted)


def rehearse(model: IsingModel) -> None:
    """The kernels that `solve` reaches last."""
    scheme, means = MeanField(model, Scheduled()), np.zeros(model.n)
    scheme.correlations(means, scheme.beliefs(means, converged=True), full=True, job=Job(1))


class MeanField(Scheme):
    """The state is m."""

    reaction = False
    """Whether fields carry Onsager's reaction term, which makes this TAP."""

    def __init__(self, model: IsingModel, settings: Scheduled) -> None:
        self.model, self.settings, self.sequential = model, settings, settings.update == "sequential"
        self.size, self.seconds = model.n, self.iteration_cost(model).seconds
        graph = model.edges.graph
        self._graph = graph.starts, graph.neighbours, graph.by_slot(model.weights)

    @classmethod
    def iteration_cost(cls, model: IsingModel) -> Cost:
        seconds = 1e-7 + 6e-9 * model.n + 2e-9 * (1 + cls.reaction) * model.edges.size
        return Cost(seconds, 56.0 * model.n + 36.0 * model.edges.size)

    def on(self, model: IsingModel) -> Scheme:
        return type(self)(model, self.settings)

    def state_with(self, means: Floats) -> Floats:
        return means.copy()

    def advance(self, state: Floats, smoothing: float, threshold: float, residuals: Floats) -> int:
        block, theta = 1 if self.sequential else self.size, self.model.fields
        return _iterate(*self._graph, theta, self.reaction, block, state, smoothing, threshold, residuals)

    def beliefs(self, state: Floats, converged: bool) -> Beliefs:
        return Beliefs(state.copy(), lower_bound(self.model, state), "lower")

    def correlations(self, state: Floats, beliefs: Beliefs, full: bool, job: Job) -> Correlations:
        """The susceptibility χ = (diag(1/v) − A)⁻¹ with v = 1 − m².

        Since v may be 0, it is found as D (I − D A D)⁻¹ D with D = diag √v.
        """
        if not response.affordable(self.size, full):
            return response.NOT_CHEAP
        deviations = np.sqrt(1.0 - state * state)
        on_edges, diagonal = self.field_slopes(state)
        matrix = np.zeros((self.size, self.size))
        _fill_scaled(*self.model.edges[1:], -on_edges, deviations, matrix)
        matrix.ravel()[:: self.size + 1] = 1.0 - diagonal
        if (inverse := resolved_inverse(matrix, job)) is None:
            return response.SINGULAR
        return response.correlations_of(inverse, self.model.edges, full, job, deviations)

    def field_slopes(self, means: Floats) -> tuple[Floats, Floats | float]:
        """A, the slope of each spin's field in each mean: A_ij on the edges, and v_i A_ii."""
        return self.model.weights, 0.0


def lower_bound(model: IsingModel, means: Floats) -> float:
    """log Z_MF at these means, rounded down."""
    terms = np.empty(model.n + model.edges.size)
    magnitude = _free_energy_terms(*model.edges[1:], model.weights, model.fields, means, terms)
    return float(terms.sum()) - 4 * EPSILON * magnitude


@kernel
def _fill_scaled(first: Indices, second: Indices, values: Floats, deviations: Floats, matrix: Floats) -> None:
    """D V D, for the symmetric V with these values on its edges."""
    for edge in range(len(values)):
        i, j = first[edge], second[edge]
        matrix[i, j] = matrix[j, i] = values[edge] * deviations[i] * deviations[j]


@kernel
def _iterate(
    starts: Indices,
    neighbours: Indices,
    w: Floats,
    theta: Floats,
    reaction: bool,
    block: int,
    m: Floats,
    smoothing: float,
    threshold: float,
    residuals: Floats,
) -> int:
    """Spins are updated `block` at a time: all at once, or one by one."""
    fields = np.empty(len(m))
    for iteration in range(len(residuals)):
        largest = 0
        for first in range(0, len(m), block):
            spins = range(np.uint32(first), np.uint32(first + block))
            for i in spins:
                field = theta[i]
                for s in range(starts[i], starts[i + 1]):
                    field += w[s] * m[neighbours[s]]
                fields[i] = field
            if reaction:
                for i in spins:
                    onsager = 0.0
                    for s in range(starts[i], starts[i + 1]):
                        onsager += w[s] * w[s] * (1.0 - m[neighbours[s]] * m[neighbours[s]])
                    fields[i] -= m[i] * onsager
            for i in spins:
                m[i], change = smoothed(m[i], tanh(fields[i]), smoothing)
                largest = max(largest, change)
        residuals[iteration] = double_of_bits(largest)
        if residuals[iteration] < threshold:
            return iteration + 1
    return len(residuals)


@kernel
def _free_energy_terms(
    first: Indices, second: Indices, w: Floats, theta: Floats, m: Floats, terms: Floats
) -> float:
    """Fill in each spin's and edge's term, for NumPy to sum in pairs. Returns the scale of their rounding."""
    n, magnitude = len(m), 0.0
    for i in range(n):
        terms[i] = theta[i] * m[i] + _entropy_term(0.5 + 0.5 * m[i]) + _entropy_term(0.5 - 0.5 * m[i])
    for e in range(len(w)):
        terms[n + e] = w[e] * m[first[e]] * m[second[e]]
    for term in terms:
        magnitude += abs(term)
    return magnitude


@inline
def _entropy_term(p: float) -> float:
    return -p * log(max(p, 1e-300))
