"""Kikuchi's cluster variation method on short loops, by the double loop of Heskes, Albers and Kappen (2003).

    log Z ≈ the greatest ⟨S⟩ + Σ_R c_R entropy(b_R), over beliefs b_R that agree where regions overlap

At a stationary point, Σ_R c_R log b_R = S + constant. The negative c make the problem non-convex. So the
outer loop replaces part of each such entropy by its tangent, which leaves a counting number c̃ and a convex
problem. The inner loop makes the n outer regions α around each inner region β agree on it:

    log b_β ← (c̃_β log b_β + Σ_α log marginal of b_α) / (c̃_β + n)        b_α ← b_α b_β / marginal of b_α

That keeps Σ c̃_R log b_R as it is. A new tangent is thus taken by adding to the outer regions whatever
Σ c_R log b_R lacks of S, and no messages need be stored.
"""

import math
from collections.abc import Iterator

import numpy as np

from engine.model import IsingModel
from engine.observables import Observation
from engine.progress import Cost, Job
from engine.result import Answer
from engine.runtime.arrays import Floats, Integers
from engine.runtime.compiled import kernel
from engine.runtime.elementary import exp, log
from engine.variational.anderson import anderson_steps
from engine.variational.driver import drive, forecast
from engine.variational.iteration import ROUNDING_NOISE
from engine.variational.regions import MASKS, PARITIES, PROJECTIONS, Regions, clusters, regions
from engine.variational.scheme import EPSILON, Beliefs, Scheme, require_tabulable
from engine.variational.settings import Clustered

SWEEPS = 3
"""Of the inner loop, for each tangent."""
LINK_SECONDS = 6e-8
"""One sweep, for each link from an inner region to an outer one."""
LARGEST_FIELD = 10.0
"""Of a start whose mean is ±1."""


def cost(model: IsingModel, settings: Clustered) -> Cost:
    kinds = _clusters(model, settings)
    iteration = _iteration_seconds(sum(rows.size for rows in kinds))
    return forecast(settings, Cost(iteration, 1500.0 * sum(map(len, kinds))), Cost(0.0))


def solve(model: IsingModel, settings: Clustered, job: Job, wanted: Observation | None = None) -> Answer:
    kinds = _clusters(model, settings)
    scheme = Kikuchi(model, regions(kinds, job), job)
    if settings.loop_length is None and len(kinds) == 2:
        scheme.notes = (
            "This graph has too many short loops to take as regions, so this is Bethe's approximation.",
        )
    return drive(scheme, settings, job, wanted)


def _clusters(model: IsingModel, settings: Clustered) -> list[Integers]:
    require_tabulable("kikuchi", model)
    return clusters(model.edges, settings.loop_length)


def _iteration_seconds(links: int) -> float:
    return 4e-5 + SWEEPS * LINK_SECONDS * links


class Kikuchi(Scheme):
    """The state is each region's log b, as a coefficient for the product of each subset of its spins."""

    sequential = True
    accelerator = "Anderson acceleration"

    def __init__(self, model: IsingModel, graph: Regions, job: Job) -> None:
        self.model, self.graph, self.job = model, graph, job
        self._entries = np.flatnonzero(graph.subsets)
        self._subsets, owners = graph.subsets.ravel()[self._entries], self._entries // 16
        self.size, self.seconds = len(self._entries), _iteration_seconds(len(graph.parents))
        self._counting, is_outer = graph.counting[owners], owners < graph.outer
        self._shares = is_outer / np.bincount(self._subsets, is_outer)[self._subsets]
        self._terms = np.zeros(self._subsets.max() + 1)
        self._terms[graph.of_spins], self._terms[graph.of_edges] = model.fields, model.weights
        self._convex, self._longest_step = _convex_counting(graph), 1.0 + np.abs(self._terms).sum()

    def on(self, model: IsingModel) -> Scheme:
        return Kikuchi(model, self.graph, self.job)

    def advice(self, oscillates: bool) -> str:
        """Where frustrated loops overlap, as in a cubic glass, the optimum can have probabilities of 0."""
        if self.graph.states.max() <= 4:
            return super().advice(oscillates)
        return "Set loop_length=2." if oscillates else "Raise max_iterations, or set loop_length=2."

    def start(self, rng: np.random.Generator, first: bool) -> Floats:
        """The first has small means, which only break the symmetry."""
        return self.state_with(rng.uniform(-1.0, 1.0, self.model.n) * (0.01 if first else 1.0))

    def state_with(self, means: Floats) -> Floats:
        """Independent spins."""
        fields, limit = np.zeros(len(self._terms)), math.tanh(LARGEST_FIELD)
        fields[self.graph.of_spins] = np.arctanh(means.clip(-limit, limit))
        return fields[self._subsets]

    def advance(self, state: Floats, smoothing: float, threshold: float, residuals: Floats) -> int:
        for iteration in range(len(residuals)):
            change, largest = self._change(state)
            state += (1.0 - smoothing) * change
            residuals[iteration] = (1.0 - smoothing) * largest
            if residuals[iteration] < threshold:
                return iteration + 1
        return len(residuals)

    def accelerated_steps(self, state: Floats) -> Iterator[float]:
        return anderson_steps(self._change, state)

    def _change(self, state: Floats) -> tuple[Floats, float]:
        """What a step of the outer loop would add, and the most that is not rounding."""
        graph, counted = self.graph, self._counting * state
        lacking = self._terms - np.bincount(self._subsets, counted)
        tables = self._tables(state + self._shares * lacking[self._subsets])
        for _ in range(SWEEPS):
            self.job.check()
            _sweep(tables, graph.states, self._convex, graph.starts, graph.parents, graph.masks, PROJECTIONS)
        change = (tables @ PARITIES / graph.states[:, None]).ravel()[self._entries] - state
        largest = float(np.abs(change).max())
        if largest > self._longest_step:  # regions that overlap heavily can run away
            change *= self._longest_step / largest
        rounding = min(16 * EPSILON * np.abs(tables).max(), ROUNDING_NOISE)
        return change, largest if largest > rounding else 0.0

    def _tables(self, state: Floats) -> Floats:
        """Each log b, up to a constant, and 0 past the region's states."""
        coefficients = np.zeros(self.graph.subsets.shape)
        coefficients.ravel()[self._entries] = state
        return np.where(self.graph.states[:, None] > MASKS, coefficients @ PARITIES, 0.0)

    def beliefs(self, state: Floats, converged: bool) -> Beliefs:
        graph, (_, first, second) = self.graph, self.model.edges
        tables = np.where(graph.states[:, None] > MASKS, self._tables(state), -np.inf)
        tables -= tables.max(axis=1, keepdims=True)
        b = np.exp(tables)
        b /= b.sum(axis=1, keepdims=True)
        entropies = -(b * np.log(np.maximum(b, 1e-300))).sum(axis=1)
        moments = np.bincount(self._subsets, self._shares * (b @ PARITIES).ravel()[self._entries]).clip(-1, 1)
        means, log_z = moments[graph.of_spins], np.sum(self._terms * moments) + graph.counting @ entropies
        return Beliefs(means, float(log_z), pairs=moments[graph.of_edges] - means[first] * means[second])


def _convex_counting(graph: Regions) -> Floats:
    """Each inner region's c̃.

    An outer region's entropy less that of a part of it is concave. So each outer region shares its count of 1
    evenly among the negative regions within it, and those keep as much of their c as they are given.

    Where loops overlap so much that some c passes 1, as around hubs, the inner loop then often runs away.
    There they keep half of that, which cured each of six warm graphs that did, for 5% more iterations.
    """
    counting = graph.counting[graph.outer :]
    inner = np.repeat(np.arange(len(counting)), np.diff(graph.starts))
    claims = np.bincount(graph.parents, counting[inner] < 0)
    given = np.bincount(inner, 1.0 / np.maximum(claims[graph.parents], 1.0))
    kept = np.maximum(counting, -given)
    return np.maximum(kept, kept / 2) if graph.counting.max() > 1 else kept


@kernel
def _sweep(
    tables: Floats,
    states: Integers,
    convex: Floats,
    starts: Integers,
    parents: Integers,
    masks: Integers,
    projections: Integers,
) -> None:
    """One pass of the inner loop. Each marginal is summed from its own largest term, so none underflows."""
    outer = len(tables) - len(convex)
    top, sums, new = np.empty(8), np.empty(8), np.empty(8)
    for k in range(len(convex)):
        own, size = outer + k, states[outer + k]
        for y in range(size):
            new[y] = convex[k] * tables[own, y]
        for link in range(starts[k], starts[k + 1]):
            parent, mask = np.uint32(parents[link]), np.uint32(masks[link])
            for y in range(size):
                top[y], sums[y] = -np.inf, 0.0
            for x in range(states[parent]):
                own_x = np.uint32(projections[mask, x])
                top[own_x] = max(top[own_x], tables[parent, x])
            for x in range(states[parent]):
                own_x = np.uint32(projections[mask, x])
                sums[own_x] += exp(tables[parent, x] - top[own_x])
            for y in range(size):
                top[y] += log(sums[y])
                new[y] += top[y] - top[0]
            for x in range(states[parent]):
                tables[parent, x] -= top[np.uint32(projections[mask, x])]
        for y in range(size):
            tables[own, y] = new[y] / (convex[k] + starts[k + 1] - starts[k])
        for link in range(starts[k], starts[k + 1]):
            parent, mask = np.uint32(parents[link]), np.uint32(masks[link])
            for x in range(states[parent]):
                tables[parent, x] += tables[own, np.uint32(projections[mask, x])]
