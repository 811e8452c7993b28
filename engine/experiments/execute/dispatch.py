"""Handing a sweep's tasks to an executor: in batches, a few at a time, and within the memory budget."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from itertools import chain, islice

from engine.experiments.execute.work import Batch, Outcome, Work
from engine.experiments.records import Record
from engine.progress import Job

POLL_SECONDS = 0.04
STOP_SECONDS = 0.1
MAX_BATCH = 1000


class WorkerLostError(Exception):
    """Every worker that tried a batch died."""


@dataclass(frozen=True)
class Pool:
    """Workers behind a `concurrent.futures` executor."""

    submit: Callable[[Batch], Future[Outcome]]
    slots: Callable[[], int]
    """How many batches can run at once. On a cluster, this changes."""
    batch_seconds: float
    """Long enough to hide the cost of handing a batch over."""
    result: Callable[[Future[Outcome]], Outcome] = Future.result
    """A finished batch's outcome, or its failure in the engine's terms."""
    one_machine: bool = True
    """Whether the workers share their cores and memory."""
    notes: tuple[str, ...] = ()
    """Sentences for the user."""


class Dispatcher:
    """Keeps a pool busy with `count` tasks.

    Each thread has an equal share of the memory budget. A worker hands back a task that needs more, and that
    task runs when there is room. Its own settings never change, so neither does its result.

    A worker that dies takes its whole queue with it, so a lost task is only a suspect. It fails if it is lost
    again with nothing else under way. That idles the pool, so suspects wait for one another, or for the end.
    """

    def __init__(self, work: Work, pool: Pool, tasks: Iterator[int], count: int) -> None:
        self._work, self._pool, self._fresh = work, pool, tasks
        self._count = self._waiting = count
        self._budget = memory_budget(work) if pool.one_machine else math.inf
        self._size = 1
        self._returned: deque[int] = deque()
        self._ready: deque[tuple[Batch, float]] = deque()
        self._flying: dict[Future[Outcome], tuple[Batch, float]] = {}
        """Each batch under way, and the bytes set aside for it."""
        self._suspects: deque[tuple[Batch, float]] = deque()
        self._isolating = False
        """Whether the suspects are being tried."""
        self._alone: Future[Outcome] | None = None

    def run(self, job: Job) -> Iterator[list[Record]]:
        """The records of finished instances, in any order. An empty list comes while there are none."""
        while self._waiting or self._ready or self._flying or self._suspects:
            job.check()
            slots = max(1, self._pool.slots())
            self._feed(slots)
            finished, _ = wait(self._flying, POLL_SECONDS, FIRST_COMPLETED)
            for future in sorted(finished, key=lambda one: one.cancelled() or one.exception() is not None):
                yield self._collect(future, slots)
            yield []

    def _feed(self, slots: int) -> None:
        if self._alone in self._flying:
            return
        due = self._isolating or len(self._suspects) >= slots or not (self._ready or self._waiting)
        self._isolating = due and bool(self._suspects)
        if self._isolating:
            if not self._flying:
                batch, room = self._suspects.popleft()
                self._alone = self._pool.submit(batch)
                self._flying[self._alone] = batch, room
            return
        while len(self._flying) < 2 * slots and (self._ready or self._waiting):
            if not self._ready:
                self._ready.append(self._next_batch(slots))
            reserved = [room for _, room in (*self._flying.values(), self._ready[0])]
            if self._flying and sum(heapq.nlargest(slots, reserved)) > self._budget:
                return
            batch, room = self._ready.popleft()
            self._flying[self._pool.submit(batch)] = batch, room

    def _next_batch(self, slots: int) -> tuple[Batch, float]:
        size = max(1, min(self._size, self._waiting // slots))
        returned = [self._returned.popleft() for _ in range(min(size, len(self._returned)))]
        tasks = tuple(islice(chain(returned, self._fresh), size))
        self._waiting -= size
        # With fewer instances than cores, the instances divide the cores among them.
        few = self._pool.one_machine and self._count < slots
        threads = (slots + self._waiting) // self._count if few else 1
        share = self._budget // slots if slots > 1 and self._budget < math.inf else math.inf
        batch = Batch(tasks, 2 * self._pool.batch_seconds, threads, share)
        return batch, min(threads * share, self._budget)

    def _collect(self, future: Future[Outcome], slots: int) -> list[Record]:
        batch, room = self._flying.pop(future)
        try:
            outcome = self._pool.result(future)
        except WorkerLostError as error:
            if future is self._alone:
                return self._work.failed(batch.tasks[0], error)
            queue = self._suspects if len(batch.tasks) == 1 else self._ready
            queue.extend((batch._replace(tasks=(task,)), room) for task in batch.tasks)
            return []
        self._returned += outcome.unstarted
        self._waiting += len(outcome.unstarted)
        for task, need in outcome.too_large:
            # What cannot run beside another runs alone on every core, and keeps the budget by itself.
            threads = slots if 2 * need > self._budget else batch.threads
            self._ready.append((Batch((task,), 0.0, threads), min(threads * need, self._budget)))
        rate = (len(batch.tasks) - len(outcome.unstarted)) / max(outcome.seconds, 1e-6)
        self._size = max(1, min(int(rate * self._pool.batch_seconds), 4 * self._size, MAX_BATCH))
        return outcome.records


def memory_budget(work: Work) -> float:
    """The largest `memory_gb` in the plan, in bytes; no limit where no method has that setting."""
    plan = work.plan
    request = plan.request({axis.name: max(axis.values) for axis in plan.axes}, plan.numbers[0])
    budgets = (getattr(settings, "memory_gb", None) for settings in request.solvers.values())
    return 1e9 * max(filter(None, budgets), default=math.inf)
