"""Enumeration of all 2ⁿ states. Conditioning on a cutset slices it, for threads and for Esc."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engine.exact.enumeration.exponents import draw_by_groups, sum_by_exponents
from engine.exact.enumeration.products import TRUSTED, layout, sum_by_products
from engine.exact.mixture import cutset_state, draw_mixture, mix
from engine.exact.settings import Exact
from engine.exact.work import CALL, threads_within
from engine.model import IsingModel
from engine.progress import Job
from engine.result import Result
from engine.runtime.arrays import Floats, Integers, Spins

SLICE_SPINS = (27, 24, 21, 18)
"""Three groups of 9 spins take 8 MB and 2²⁷ operations, or 13 ms. Smaller slices are used only where
memory is too short for two workers.
"""
EXPONENT_SLICE_SPINS = 23
"""Fewer, since the sum by exponents may take an exp for each state."""
PAIRS_WORK = 1.5
"""For each state, against 1 without correlations: three matrix products, against two."""
THIRD_GROUP_WORK = 60
"""For each draw, and each state of the last group: an exp and a few passes in NumPy."""


@dataclass(frozen=True)
class Enumeration:
    n: int
    room: float

    @property
    def slice_spins(self) -> int:
        return next((spins for spins in SLICE_SPINS if 2 * _bytes(spins) <= self.room), SLICE_SPINS[-1])

    @property
    def bytes(self) -> float:
        return _bytes(min(self.n, self.slice_spins))

    @property
    def states(self) -> float:
        return math.ldexp(1.0, self.n) if self.n < 1000 else math.inf

    def work(self, settings: Exact) -> float:
        return CALL / 2 + (PAIRS_WORK if settings.wants_edges else 1.0) * self.states

    def solve(self, model: IsingModel, settings: Exact, job: Job) -> Result:
        w, theta, pairs = model.edges.dense(model.weights), model.fields.copy(), settings.wants_edges
        if (cut := self.n - self.slice_spins) > 0:
            threads = job.part(threads_within(job, self.room, self.bytes), job.on_progress)
            log_z, moments = mix(_slices(w, theta, cut, pairs, threads))
        else:
            log_z, moments = _sum(w, theta, pairs, job)
        means = np.minimum(np.maximum(moments[-1, :-1], -1.0), 1.0)
        chi = moments[:-1, :-1] - means[:, None] * means
        return Result(
            algorithm="enumeration",
            log_z=log_z,
            means=means,
            correlations=chi if settings.correlations else None,
            edge_values=model.edges.entries(chi) if pairs else None,
        )

    def draw_work(self, count: int) -> float:
        free = min(self.n, self.slice_spins, EXPONENT_SLICE_SPINS)
        visits = min(count, self.states / (1 << free)) * (CALL + (1 << free))
        return PAIRS_WORK * self.states + visits + THIRD_GROUP_WORK * (count << (free + 2) // 3)

    def draw(self, model: IsingModel, count: int, rng: np.random.Generator, job: Job) -> Spins:
        """Every slice is summed, and those that are drawn are visited again."""
        w, theta = model.edges.dense(model.weights), model.fields.copy()
        if (cut := self.n - min(self.slice_spins, EXPONENT_SLICE_SPINS)) <= 0:
            return draw_by_groups(w, theta, count, rng, job)
        order = _strongest_first(w)
        cutset, free = order[:cut], order[cut:]

        def draw_slice(state: int, count: int) -> Spins:
            x, spins = np.array(cutset_state(state, cut), float), np.empty((count, self.n), np.int8)
            fields = theta[free] + w[np.ix_(free, cutset)] @ x
            spins[:, cutset] = x
            spins[:, free] = draw_by_groups(w[np.ix_(free, free)], fields, count, rng, job)
            return spins

        threads = job.part(threads_within(job, self.room, self.bytes), job.on_progress)
        log_zs = (log_z for log_z, _ in _slices(w, theta, cut, False, threads))
        return draw_mixture(log_zs, draw_slice, count, self.n, rng)


def _strongest_first(w: Floats) -> Integers:
    return np.argsort(-np.abs(w).sum(axis=1), kind="stable")


def _bytes(spins: int) -> float:
    return math.ldexp(32.0, spins - spins // 3)


def _sum(w: Floats, theta: Floats, pairs: bool, job: Job) -> tuple[float, Floats]:
    """log Z, and ⟨y yᵀ⟩ with y = (x, 1)."""
    n = len(theta)
    moments = np.zeros((n + 1, n + 1))
    log_scale = sum_by_products(w, theta, *layout(n), pairs, moments)
    if moments[n, n] < TRUSTED:
        if n > EXPONENT_SLICE_SPINS:
            return mix(_slices(w, theta, n - EXPONENT_SLICE_SPINS, pairs, job))
        log_scale = sum_by_exponents(w, theta, moments)
    return log_scale + math.log(moments[n, n]), moments / moments[n, n]


def _slices(w: Floats, theta: Floats, cut: int, pairs: bool, job: Job) -> Iterator[tuple[float, Floats]]:
    """`_sum` for each state of a cutset: the `cut` most strongly coupled spins, which frustrate the most."""
    free = len(theta) - cut
    order = _strongest_first(w)
    w, theta, back = w[np.ix_(order, order)], theta[order], np.append(np.argsort(order), len(theta))
    free_w = w[cut:, cut:].copy()
    source = np.r_[np.full(cut, free), : free + 1][back]  # A cutset spin is the constant 1, up to its sign.

    def one_slice(state: int, part: Job) -> tuple[float, Floats]:
        x = np.array(cutset_state(state, cut), float)
        pull = w[:, :cut] @ x
        log_z, moments = _sum(free_w, theta[cut:] + pull[cut:], pairs, part)
        signs = np.concatenate([x, np.ones(free + 1)])[back]
        own_exponent = float(x @ (theta[:cut] + pull[:cut] / 2))
        return log_z + own_exponent, moments[source][:, source] * signs[:, None] * signs

    for done, answer in enumerate(job.map(one_slice, range(1 << cut)), 1):
        job.report("enumerating", done / (1 << cut))
        yield answer
