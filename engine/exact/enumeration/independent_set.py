"""Summing out an independent set, such as the large side of a Boltzmann machine, and enumerating the rest.

No two spins of the set are coupled, so given the state h of the others, the *core*, each is alone in a field:

    Z = Σ_h exp S(h) · Π_v e^f·(1 + e^(−2f)),    with f = f_v(h) and P(x_v = 1 | h) = 1/(1 + e^(−2f)).

A slice of the core's states is a table with h = a + b, where a holds some spins and b the others. Then
e^(−2f) = A_v[a]·B_v[b], so a spin costs a few products and a division for each state, and no exp or log.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.exact.mixture import batches, draw_mixture, mix, pick
from engine.exact.response import Response
from engine.exact.settings import Exact
from engine.exact.work import CALL, DRAW_WORK, Advance, meter, threads_within
from engine.model import IsingModel
from engine.model.edges import Edges
from engine.progress import Job, Outcome
from engine.result import Result
from engine.runtime.arrays import Floats, Spins
from engine.runtime.compiled import inline, kernel, summing_kernel
from engine.runtime.elementary import exp, log

MAX_CORE = 50
PAIR_WORK = 3
"""For each state of the core and each spin of the set."""
STATE_WORK = 60
"""For each state of the core, and for each entry of A and B: an exp and a few passes in NumPy."""
SLICE_PAIRS = 1 << 26
"""20 ms."""
SLICE_SPINS = 16
TILE = 8
"""Rows of a slice that are worked on together, so that they stay in the first cache: 16 kB."""
MAX_LOG = 700.0
"""Of a product that a double holds."""
SATURATED = 40.0
"""1 + e^x is e^x from here on."""


class _Factors(NamedTuple):
    """A[v, a] and B[v, b]. For a spin whose `reach` is past `MAX_LOG`, their logs."""

    of_a: Floats
    of_b: Floats
    reach: Floats
    """A bound on log(1 + A·B)."""


class _Slice(NamedTuple):
    a: Floats
    b: Floats
    """Rows of y = (h, 1), each with 0 for the spins that the other holds."""
    factors: _Factors
    chances: Floats
    """p[b, a], within the slice."""
    log_z: float


@dataclass(frozen=True)
class IndependentSet:
    core: NDArray[np.bool_]
    room: float

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """Of the core and of the set."""
        return int(self.core.sum()), int((~self.core).sum())

    @cached_property
    def slice_spins(self) -> int:
        core, others = self.sizes
        most = min(core, SLICE_SPINS, (SLICE_PAIRS // others).bit_length() - 1)
        return next((spins for spins in range(most, 0, -1) if 2 * self._bytes(spins) <= self.room), 0)

    @property
    def bytes(self) -> float:
        return self._bytes(self.slice_spins)

    @property
    def slices(self) -> int:
        return 1 << self.sizes[0] - self.slice_spins

    @property
    def slice_work(self) -> float:
        others, states = self.sizes[1], 2.0**self.slice_spins
        return CALL + PAIR_WORK * others * states + STATE_WORK * (states + 2 * others * math.sqrt(states))

    def work(self, settings: Exact) -> float:
        means_work = self.slices * self.slice_work if self.bytes <= self.room else math.inf
        return means_work + (self._response().work(means_work) if settings.correlations else 0.0)

    def solve(self, model: IsingModel, settings: Exact, job: Job) -> Result:
        advance, (_, first, second) = meter(job, "enumerating", self.work(settings)), model.edges

        def moments_at(fields: Floats) -> tuple[float, Floats]:
            terms = self._terms(model, fields)
            return mix(self._map(lambda number: self._moments(self._slice(terms, number)), job, advance))

        log_z, moments = moments_at(model.fields)
        means, column = moments[:, -1].clip(-1.0, 1.0), np.cumsum(self.core) - 1
        outer, inner = np.where(self.core[first], [second, first], [first, second])
        on_edges, chi = moments[outer, column[inner]] - means[first] * means[second], None
        if settings.correlations:
            chi = self._response().matrix(model, means, on_edges, lambda at: moments_at(at)[1][:, -1], job)
        return Result(
            algorithm="independent set",
            log_z=log_z,
            means=means,
            correlations=chi,
            edge_values=on_edges if settings.wants_edges else None,
        )

    def draw_work(self, count: int) -> float:
        return self.work(Exact()) + DRAW_WORK * count * len(self.core)

    def draw(self, model: IsingModel, count: int, rng: np.random.Generator, job: Job) -> Spins:
        """The core from its slices, and then each spin of the set in its field."""
        terms, advance = self._terms(model, model.fields), meter(job, "drawing", self.draw_work(count))
        pulls = terms[~self.core].T

        def draw_slice(number: int, count: int) -> Spins:
            piece, spins = self._slice(terms, number), np.empty((count, model.n), np.int8)
            for rows in batches(spins, model.n):
                b, a = np.divmod(pick(piece.chances, len(rows), rng), len(piece.a))
                means = np.tanh((y := piece.a[a] + piece.b[b]) @ pulls)
                rows[:, self.core] = y[:, :-1]
                rows[:, ~self.core] = np.where(rng.uniform(-1.0, 1.0, means.shape) < means, 1, -1)
                advance(DRAW_WORK * rows.size)
            return spins

        log_zs = self._map(lambda number: self._slice(terms, number).log_z, job, advance)
        return draw_mixture(log_zs, draw_slice, count, model.n, rng)

    def _bytes(self, slice_spins: int) -> float:
        """Four arrays like each of the slice, A and B together, and the moments."""
        core, others = self.sizes
        return 32.0 * (2.0**slice_spins + others * (2 * math.sqrt(1 << slice_spins) + core + 1))

    def _response(self) -> Response:
        return Response(np.zeros(len(self.core), np.int64), None)

    def _map(self, work: Callable[[int], Outcome], job: Job, advance: Advance) -> Iterator[Outcome]:
        threads = job.part(threads_within(job, self.room, self.bytes))
        for answer in threads.map(lambda number, _: work(number), range(self.slices)):
            advance(self.slice_work)
            yield answer

    def _terms(self, model: IsingModel, fields: Floats) -> Floats:
        """Each spin's couplings to the core, and then its field."""
        return np.column_stack([model.couplings[:, np.flatnonzero(self.core)].toarray(), fields])

    def _slice(self, terms: Floats, number: int) -> _Slice:
        core, spins, pulls = self.sizes[0], self.slice_spins, terms[~self.core]
        low, bits = (spins + 1) // 2, np.arange(core + 1)
        a = (2.0 * (np.arange(1 << low)[:, None] >> bits & 1) - 1) * (bits < low)
        states = np.arange(0, 1 << spins, 1 << low) + (number << spins) + (1 << core)
        b = (2.0 * (states[:, None] >> bits & 1) - 1) * (bits >= low)

        form = np.zeros((core + 1, core + 1))  # S(h) + Σ_v f_v(h) = y·form·y / 2
        form[:-1] = terms[self.core]
        form[:, -1] += pulls.sum(axis=0)
        form[-1] += form[:, -1]
        logs = b @ form @ a.T + (a @ form * a).sum(axis=1) / 2 + (b @ form * b).sum(axis=1)[:, None] / 2

        factors = _Factors(
            pulls @ (-2 * a.T), pulls @ (-2 * b.T), 2 * np.abs(pulls).sum(axis=1) + math.log(2)
        )
        for table in factors[:2]:
            np.exp(table, out=table, where=factors.reach[:, None] <= MAX_LOG)
        _add_logs(factors, logs)
        weights = np.exp(logs - (top := logs.max()))
        return _Slice(a, b, factors, weights / weights.sum(), top + math.log(weights.sum()))

    def _moments(self, piece: _Slice) -> tuple[float, Floats]:
        """log Z, and ⟨x_i y⟩ for each spin."""
        a, b, factors, chances, log_z = piece
        up_a, up_b = np.zeros(factors.of_a.shape), np.empty(factors.of_b.shape)
        _add_chances(factors, chances, up_a, up_b)
        mixed = b.T @ chances @ a
        inner = a.T * chances.sum(axis=0) @ a + b.T * chances.sum(axis=1) @ b + mixed + mixed.T
        moments = np.empty((len(self.core), len(inner)))
        moments[self.core], moments[~self.core] = inner[:-1], 2 * (up_a @ a + up_b @ b) - inner[-1]
        return log_z, moments


def independent_set(edges: Edges, room: float) -> IndependentSet | None:
    """Take the spin with the fewest edges left, put its neighbours in the core, and repeat."""
    core, (n, first, second) = np.zeros(edges.n, bool), edges
    while len(first):
        if len(first) > MAX_CORE * n:
            return None
        degrees = np.bincount(first, minlength=n) + np.bincount(second, minlength=n)
        spin = np.argmin(np.where(degrees > 0, degrees, n))
        core[second[first == spin]] = core[first[second == spin]] = True
        if core.sum() > MAX_CORE:
            return None
        left = ~(core[first] | core[second])
        first, second = first[left], second[left]
    return IndependentSet(core, room)


@kernel
def _add_logs(factors: _Factors, logs: Floats) -> None:
    """Add Σ_v log(1 + A·B). A log is taken only when the product might overflow."""
    of_a, of_b, reach = factors
    products, states = np.ones((TILE, logs.shape[1])), logs.shape[1]
    for top in range(0, len(logs), TILE):
        rows, bound = min(TILE, len(logs) - top), 0.0
        for v in range(len(reach) + 1):
            if v == len(reach) or bound + reach[v] > MAX_LOG >= reach[v]:
                for row in range(rows):
                    for a in range(states):
                        logs[top + row, a] += log(products[row, a])
                        products[row, a] = 1.0
                bound = 0.0
            if v < len(reach) and reach[v] <= MAX_LOG:
                bound += reach[v]
                for row in range(rows):
                    factor = of_b[v, top + row]
                    for a in range(states):
                        products[row, a] *= 1.0 + of_a[v, a] * factor
            elif v < len(reach):
                for row in range(rows):
                    for a in range(states):
                        x = of_a[v, a] + of_b[v, top + row]
                        logs[top + row, a] += x if x > SATURATED else log(1.0 + _capped_exp(x))


@summing_kernel
def _add_chances(factors: _Factors, chances: Floats, up_a: Floats, up_b: Floats) -> None:
    """P(x_v = +1, a) and P(x_v = +1, b)."""
    of_a, of_b, reach = factors
    for top in range(0, len(chances), TILE):
        for v in range(len(reach)):
            for b in range(top, min(top + TILE, len(chances))):
                factor, total = of_b[v, b], 0.0
                if reach[v] <= MAX_LOG:
                    for a in range(chances.shape[1]):
                        up = chances[b, a] / (1.0 + of_a[v, a] * factor)
                        up_a[v, a] += up
                        total += up
                else:
                    for a in range(chances.shape[1]):
                        up = chances[b, a] / (1.0 + _capped_exp(of_a[v, a] + factor))
                        up_a[v, a] += up
                        total += up
                up_b[v, b] = total


@inline
def _capped_exp(x: float) -> float:
    return exp(x if x < SATURATED else SATURATED)
