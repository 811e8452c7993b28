"""This machine's cores as a pool.

Workers are threads, which start at once and share the model. But each instance holds Python's interpreter
lock for part of its time, and for a small one that part is large. So in a long sweep of small instances,
threads start processes and pass their batches on. So they do with a plug-in, which may hold the lock
throughout. A process that fails only sends the work back to a thread.
"""

import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from threading import Event, Lock, Semaphore
from typing import Any

from engine.comparison.plan import ALWAYS_CHEAP_SPINS
from engine.errors import EngineError
from engine.experiments.execute.dispatch import STOP_SECONDS, Pool, memory_budget
from engine.experiments.execute.work import Batch, Outcome, Work
from engine.experiments.execute.worker_process import PROCESS_BYTES, WorkerProcess, rest, wake
from engine.experiments.records import Record
from engine.methods import METHODS
from engine.progress import Job

BATCH_SECONDS = 0.05
SMALL_SECONDS = 0.002
"""Threads queue for the lock if an instance takes less than this for each of them."""
START_SECONDS = 1.0
"""What starting a process takes, and so the least work that makes one worthwhile."""
SAMPLE_INSTANCES = 32
USUAL_SECONDS = 0.001
"""An instance of a few spins and no sampling. It decides only how many processes start before a sample."""


@contextmanager
def machine_pool(work: Work, count: int, job: Job) -> Iterator[Pool]:
    """A pool for `count` tasks, on the job's workers."""
    local = LocalPool(work, count, job)
    try:
        yield Pool(local.submit, lambda: job.workers, BATCH_SECONDS)
    finally:
        local.close()


class LocalPool:
    def __init__(self, work: Work, count: int, job: Job) -> None:
        self._work, self._left, self._stop = work, count, Event()
        self._job = job.part(cancel=self._stop)
        self._threads = ThreadPoolExecutor(job.workers, thread_name_prefix="engine-sweep")
        self._running: set[Future[Any]] = set()
        self._vacancies = int(min(job.workers - 1, memory_budget(work) / PROCESS_BYTES))
        self._processes: list[WorkerProcess] = []
        self._idle: deque[WorkerProcess] = deque()
        self._plugged = bool(work.plan.plugins())
        self._books = Lock()
        self._small_turns = Semaphore(2)  # more threads than this on small instances only slow each other
        self._sampled, self._sampled_seconds = 0, 0.0
        self._instance_seconds = math.inf
        if self._vacancies and count * USUAL_SECONDS > START_SECONDS and _begins_small(work):
            self._recruit([])  # so that they load their kernels while this process does

    def submit(self, batch: Batch) -> Future[Outcome]:
        return self._watch(self._threads.submit(self._run, batch))

    def _watch(self, future: Future[Any]) -> Future[Any]:
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def _run(self, batch: Batch) -> Outcome:
        with self._books:
            process = self._idle.popleft() if self._idle else None
        if process and (outcome := process.run(batch)):
            self._idle.append(process)
            return outcome
        small = len(batch.tasks) > 1 and self._instance_seconds < SMALL_SECONDS
        with self._small_turns if small else nullcontext():
            start = time.thread_time()
            outcome = self._work.run(batch, self._job)
        self._review(outcome.records, time.thread_time() - start)
        return outcome

    def _review(self, records: list[Record], seconds: float) -> None:
        """Measure the instances, and start processes if they are small and many are left."""
        instances = len(records) // len(self._work.plan.methods)
        with self._books:
            self._left -= instances
            self._sampled += instances
            self._sampled_seconds += seconds
            enough = self._sampled >= SAMPLE_INSTANCES or self._sampled_seconds > START_SECONDS
            if not (enough and records) or self._stop.is_set():
                return
            first_sample = self._instance_seconds == math.inf  # that one includes loading the kernels
            each = self._instance_seconds = self._sampled_seconds / self._sampled
            self._sampled, self._sampled_seconds = 0, 0.0
            if not first_sample and (each < SMALL_SECONDS * self._job.workers or self._plugged):
                self._recruit(records[: len(self._work.plan.methods) * self._work.plan.scans.shape[1]], each)

    def _recruit(self, known: list[Record], each: float = USUAL_SECONDS) -> None:
        """Wake the resting processes, and start as many as there is work for, at `each` seconds a task."""
        shares = int(self._left * each / START_SECONDS)  # one of them stays with this process
        while self._vacancies:
            worthwhile = shares > len(self._processes) + 1
            rested = None if self._plugged else wake()  # it may hold old copies of the user's modules
            if not (process := rested or (self._start() if worthwhile else None)):
                break
            self._vacancies -= 1
            self._processes.append(process)
            self._watch(self._threads.submit(self._try_out, process, known))

    def _start(self) -> WorkerProcess | None:
        try:
            return WorkerProcess()
        except OSError:  # as at a limit on processes or open files
            self._vacancies = 0
            return None

    def _try_out(self, process: WorkerProcess, known: list[Record]) -> None:
        """Use a process if it reproduces the known records, or else the first task's. That loads its kernels.

        It need not reproduce what this process cannot, such as the numbers of an unseeded plug-in.
        """
        process.assign(self._work)
        batch = Batch((self._work.task(known[0].point, known[0].instance) if known else 0,), 0.0)
        outcome = process.run(batch)
        known = known or self._work.run(batch, self._job).records
        if outcome and (
            not (differing := self._differing(known, outcome))
            or differing <= self._differing(known, self._work.run(batch, self._job))
        ):
            self._idle.append(process)
        else:
            process.kill()

    def _differing(self, known: list[Record], outcome: Outcome) -> set[tuple[str, str]]:
        """The method and the field, wherever the outcome does not repeat these records."""
        return {
            (record.method, name)
            for record, again in zip(known, outcome.records, strict=True)
            for name, one, other in zip(Record._fields, *map(self._untimed, (record, again)), strict=True)
            if one != other
        }

    def _untimed(self, record: Record) -> Record:
        named = zip(self._work.plan.metrics, record.values, strict=True)
        return record._replace(values=tuple(value for name, value in named if name != "seconds"))

    def close(self) -> None:
        self._stop.set()
        with self._books:
            self._threads.shutdown(wait=False, cancel_futures=True)
            while self._idle:
                self._processes.remove(process := self._idle.pop())
                rest(process)
        for process in self._processes:
            process.kill()
        wait(self._running.copy(), STOP_SECONDS)  # no longer: a thread that is compiling cannot stop
        for process in self._processes:
            process.close()


def _begins_small(work: Work) -> bool:
    """Whether the first instance is sure to be small. A forecast would wait for numba."""
    if work.plan.plugins() or any(METHODS[name].stochastic for name in work.plan.methods):
        return False
    try:
        return work.build(work.request(*work.locate(0))).n <= ALWAYS_CHEAP_SPINS
    except EngineError:
        return False
