"""Variable elimination within a memory budget.

Where the tables do not fit, some spins are held, and the rest are eliminated once for each of their states.
Which spins are held depends on the budget alone, so the answer does not depend on the number of workers.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.exact.elimination.buckets import bucket_tree
from engine.exact.elimination.schedule import Schedule
from engine.exact.elimination.storage import storage
from engine.exact.mixture import held_values, mix
from engine.exact.response import Response
from engine.exact.settings import Exact
from engine.exact.work import CALL, HOPELESS, lanes
from engine.model import IsingModel
from engine.model.clamping import reduce
from engine.model.edges import Edges
from engine.progress import Job
from engine.result import Result
from engine.runtime.arrays import Floats, Integers

BYTES_PER_SPIN = 32
"""Tables may always take this much, which is less than the model does, and enough for any forest."""
SPARE_RUNS = 8
SPARE_WORK = 1.1
"""Once spins are held, more are, at up to this factor in work, until `SPARE_RUNS` runs fit side by side."""


@dataclass(frozen=True)
class Elimination:
    """A route for one graph. `schedule` is for the spins that are not `held`."""

    held: tuple[int, ...]
    schedule: Schedule
    room: float
    component: Integers

    @property
    def bytes(self) -> float:
        return self.schedule.storage.bytes

    @property
    def run_work(self) -> float:
        return self.schedule.storage.work + (3 * CALL if self.held else CALL)

    @property
    def means_work(self) -> float:
        """Of log Z, the means and the correlations on edges."""
        return math.ldexp(self.run_work, len(self.held))

    @cached_property
    def response(self) -> Response:
        return Response(self.component, None if self.held else self.schedule.tree)

    def work(self, settings: Exact) -> float:
        return self.means_work + (self.response.work(self.means_work) if settings.correlations else 0.0)

    def solve(self, model: IsingModel, settings: Exact, job: Job) -> Result:
        done, total = 0.0, self.work(settings)

        def advance(work: float) -> None:
            nonlocal done
            done += work
            job.report("eliminating", min(done / total, 1.0))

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
            diagnostics={"width": int(self.schedule.tree.buckets.width.max()), "held": len(self.held)},
        )

    def _sum(self, model: IsingModel, job: Job, advance: Callable[[float], None]) -> tuple[float, Floats]:
        """log Z, and ⟨x_i⟩ for each spin followed by ⟨x_i x_j⟩ for each edge."""
        if not self.held:
            return self.schedule.run(model, job, advance)
        first, second = model.edges.first, model.edges.second
        side_by_side = min(lanes(job, self.room, self.bytes), 1 << len(self.held))
        alone = side_by_side == 1  # A run is then on the caller's thread, and reports as it goes.

        def run(state: int, part: Job) -> tuple[float, Floats]:
            reduction = reduce(
                model.clamped(dict(zip(self.held, held_values(state, len(self.held)), strict=True)))
            )
            assert reduction.free is not None
            assert reduction.held is not None
            threads = part.part(workers=job.workers // side_by_side)
            log_z, inner = self.schedule.run(reduction.free, threads, advance if alone else lambda _: None)
            means, free = reduction.held.copy(), reduction.held == 0
            means[free] = inner[: reduction.free.n]
            products = means[first] * means[second]
            products[free[first] & free[second]] = inner[reduction.free.n :]
            return log_z + reduction.constant, np.concatenate([means, products])

        def runs() -> Iterator[tuple[float, Floats]]:
            for answer in job.part(workers=side_by_side).map(run, range(1 << len(self.held))):
                advance(0.0 if alone else self.run_work)
                yield answer

        return mix(runs())


def plan_elimination(edges: Edges, turn: Integers, room: float, job: Job) -> Elimination | None:
    """Eliminate by increasing `turn` in `room` bytes. None if that is hopeless."""
    room = max(room, BYTES_PER_SPIN * edges.n)
    plans = _holding_ever_more(edges, turn, room, job)
    plan = next(plans)
    while plan.bytes > room and plan.means_work <= HOPELESS:
        plan = next(plans)
    if plan.means_work > HOPELESS:
        return None
    affordable = SPARE_WORK * plan.means_work
    while plan.held and plan.bytes * SPARE_RUNS > room:
        smaller = next(plans, None)
        if smaller is None or smaller.means_work > affordable or smaller.bytes > room:
            break
        plan = smaller
    return plan


def _holding_ever_more(edges: Edges, turn: Integers, room: float, job: Job) -> Iterator[Elimination]:
    """Plans that hold no spin, then one, and so on. The next is the spin in the most table entries."""
    held: tuple[int, ...] = ()
    free, rest = np.ones(edges.n, bool), edges
    while True:
        tree = bucket_tree(rest, np.argsort(turn[free]), job)
        yield Elimination(held, Schedule(tree, storage(tree, room)), room, edges.graph.traversal.component)
        if not rest.size:
            return
        held += (int(np.flatnonzero(free)[tree.spins[np.argmax(tree.load)]]),)
        free[held[-1]] = False
        rest = edges.induced(free)
