"""Variable elimination within a memory budget.

Where the tables do not fit, elimination runs once for each state of a *cutset* of spins. That is cutset
conditioning (Dechter, "Bucket elimination"). The cutset depends on the budget alone, so the answer does not
depend on the number of workers.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from engine.exact.elimination.buckets import bucket_tree
from engine.exact.elimination.drawing import draw_in_reverse
from engine.exact.elimination.schedule import Schedule
from engine.exact.elimination.storage import storage
from engine.exact.mixture import cutset_state, draw_mixture, mix
from engine.exact.response import Response
from engine.exact.settings import Exact
from engine.exact.work import CALL, DRAW_WORK, HOPELESS, Advance, meter, threads_within
from engine.model import IsingModel
from engine.model.clamping import reduce
from engine.model.edges import Edges
from engine.progress import Job
from engine.result import Result
from engine.runtime.arrays import Floats, Integers, Spins

BYTES_PER_SPIN = 32
"""Tables may always take this much, which is less than the model does, and enough for any forest."""
SPARE_RUNS = 8
SPARE_WORK = 1.1
"""A cutset grows further, at up to this factor in work, until `SPARE_RUNS` runs fit side by side."""

Summation: TypeAlias = Callable[[IsingModel, Floats, Job, Advance], tuple[float, Floats]]
"""Gives log Z and some averages of the free spins' model. The array has the cutset's values, and else 0."""


@dataclass(frozen=True)
class Elimination:
    """A route for one graph. `schedule` is for the spins outside the `cutset`."""

    cutset: tuple[int, ...]
    schedule: Schedule
    room: float
    component: Integers
    turn: Integers

    @property
    def bytes(self) -> float:
        return self.schedule.storage.bytes

    @property
    def run_work(self) -> float:
        return self.schedule.storage.work + (3 * CALL if self.cutset else CALL)

    @property
    def means_work(self) -> float:
        """Of log Z, the means and the correlations on edges."""
        return math.ldexp(self.run_work, len(self.cutset))

    @cached_property
    def response(self) -> Response:
        return Response(self.component, None if self.cutset else self.schedule.tree)

    def work(self, settings: Exact) -> float:
        return self.means_work + (self.response.work(self.means_work) if settings.correlations else 0.0)

    def solve(self, model: IsingModel, settings: Exact, job: Job) -> Result:
        advance = meter(job, "eliminating", self.work(settings))

        def means_at(fields: Floats) -> Floats:
            shifted = IsingModel.on_edges(model.edges, model.weights, fields)
            return self._sum(shifted, job, advance)[1][: model.n]

        log_z, moments = self._sum(model, job, advance)
        means = moments[: model.n].clip(-1.0, 1.0)
        on_edges = moments[model.n :] - means[model.edges.first] * means[model.edges.second]
        chi = self.response.matrix(model, means, on_edges, means_at, job) if settings.correlations else None
        return Result(
            algorithm="elimination",
            log_z=log_z,
            means=means,
            correlations=chi,
            edge_values=on_edges if settings.wants_edges else None,
            diagnostics={"width": int(self.schedule.tree.buckets.width.max()), "held": len(self.cutset)},
        )

    def draw_work(self, count: int) -> float:
        again = min(count, 2 ** len(self.cutset)) * self.run_work if self.cutset else 0.0
        return self.means_work + again + DRAW_WORK * count * len(self.turn)

    def draw(self, model: IsingModel, count: int, rng: np.random.Generator, job: Job) -> Spins:
        """With a cutset, each of its states is summed, and those that are drawn are visited again."""
        advance = meter(job, "drawing", self.draw_work(count))
        if not self.cutset:
            with self.schedule.passes(model, job, advance) as passes:
                return draw_in_reverse(passes, count, rng)

        def collect(free: IsingModel, _: Floats, job: Job, advance: Advance) -> tuple[float, Floats]:
            with self.schedule.passes(free, job, advance) as passes:
                return passes.collect(), np.empty(0)

        def draw_given(state: int, count: int) -> Spins:
            free, clamps, _ = self._given(model, state)
            spins = np.tile(clamps.astype(np.int8), (count, 1))
            with self.schedule.passes(free, job, advance) as passes:
                spins[:, clamps == 0] = draw_in_reverse(passes, count, rng)
            return spins

        log_zs = (log_z for log_z, _ in self.runs(model, collect, self.bytes, job, advance))
        return draw_mixture(log_zs, draw_given, count, model.n, rng)

    def runs(
        self, model: IsingModel, run: Summation, bytes_each: float, job: Job, advance: Advance
    ) -> Iterator[tuple[float, Floats]]:
        """`run` for each state of the cutset, with the cutset's own terms added to its log Z."""
        side_by_side = min(threads_within(job, self.room, bytes_each), 1 << len(self.cutset))
        alone = side_by_side == 1  # A run is then on the caller's thread, and reports as it goes.

        def one(state: int, part: Job) -> tuple[float, Floats, float]:
            (free, clamps, constant), untold = self._given(model, state), list[float]()
            threads = part.part(workers=job.workers // side_by_side)
            log_z, values = run(free, clamps, threads, advance if alone else untold.append)
            return log_z + constant, values, sum(untold)

        for log_z, values, work in job.part(workers=side_by_side).map(one, range(1 << len(self.cutset))):
            advance(work + self.run_work - self.schedule.storage.work)
            yield log_z, values

    def _given(self, model: IsingModel, state: int) -> tuple[IsingModel, Floats, float]:
        """The free spins' model, each spin's value or 0 if it is free, and the cutset's own exponent."""
        values = dict(zip(self.cutset, cutset_state(state, len(self.cutset)), strict=True))
        _, free, constant, clamps = reduce(model.clamped(values))
        assert free is not None
        return free, np.zeros(model.n) if clamps is None else clamps, constant

    def _sum(self, model: IsingModel, job: Job, advance: Advance) -> tuple[float, Floats]:
        """log Z, and ⟨x_i⟩ for each spin followed by ⟨x_i x_j⟩ for each edge."""
        if not self.cutset:
            return self.schedule.run(model, job, advance)
        first, second = model.edges.first, model.edges.second

        def run(rest: IsingModel, clamps: Floats, job: Job, advance: Advance) -> tuple[float, Floats]:
            log_z, inner = self.schedule.run(rest, job, advance)
            means, free = clamps.copy(), clamps == 0
            means[free] = inner[: rest.n]
            products = means[first] * means[second]
            products[free[first] & free[second]] = inner[rest.n :]
            return log_z, np.concatenate([means, products])

        return mix(self.runs(model, run, self.bytes, job, advance))


def plan_elimination(edges: Edges, turn: Integers, room: float, job: Job) -> Elimination | None:
    """Eliminate by increasing `turn` in `room` bytes. None if that is hopeless."""
    room = max(room, BYTES_PER_SPIN * edges.n)
    plans = growing_cutsets(edges, turn, room, job)
    plan = next(plans)
    while plan.bytes > room and plan.means_work <= HOPELESS:
        plan = next(plans)
    if plan.means_work > HOPELESS:
        return None
    affordable = SPARE_WORK * plan.means_work
    while plan.cutset and plan.bytes * SPARE_RUNS > room:
        smaller = next(plans, None)
        if smaller is None or smaller.means_work > affordable or smaller.bytes > room:
            break
        plan = smaller
    return plan


def growing_cutsets(edges: Edges, turn: Integers, room: float, job: Job) -> Iterator[Elimination]:
    """Plans with a cutset of no spin, then one, and so on. The next is the spin in the most table entries."""
    cutset: tuple[int, ...] = ()
    free, rest, component = np.ones(edges.n, bool), edges, edges.graph.traversal.component
    while True:
        tree = bucket_tree(rest, np.argsort(turn[free]), job)
        yield Elimination(cutset, Schedule(tree, storage(tree, room)), room, component, turn)
        if not rest.size:
            return
        cutset += (int(np.flatnonzero(free)[tree.spins[np.argmax(tree.load)]]),)
        free[cutset[-1]] = False
        rest = edges.induced(free)
