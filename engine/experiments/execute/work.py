"""What a worker does, whether it is a thread or a process on another machine.

Tasks are numbered an instance at a time, `position * len(points) + point`, so that all points fill evenly and
more instances only add numbers. A task is one of the plan's `scans`, and goes by the first of its points.
"""

import math
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from engine.comparison import Comparison, ComparisonPlan, Policy, execute, plan_comparison
from engine.comparison.answers import OF_REFERENCE
from engine.comparison.measures import measurable, unmeasured
from engine.comparison.plan import ALWAYS_CHEAP_SPINS, CHEAP_SECONDS
from engine.errors import CancelledError, EngineError, FileError, ModelError, SizeError
from engine.experiments import pooling
from engine.experiments.cases import UNREAD
from engine.experiments.execute.scan import Scan, TooLargeError, scan_settings
from engine.experiments.plan import SweepPlan, at_instance
from engine.experiments.records import Record, metric_values, model_hash
from engine.methods import METHODS
from engine.model import IsingModel
from engine.plugins.plugin import Plugin
from engine.plugins.registry import install
from engine.plugins.shipping import packed, unpacked
from engine.progress import Cost, Job
from engine.request import Request

_plugins_turn = threading.Lock()


class Batch(NamedTuple):
    tasks: tuple[int, ...]
    seconds: float
    """No task starts after this long."""
    threads: int = 1
    max_bytes: float = math.inf
    """A task that needs more for each thread is handed back."""


class Outcome(NamedTuple):
    records: list[Record]
    seconds: float
    unstarted: tuple[int, ...] = ()
    too_large: tuple[tuple[int, float], ...] = ()
    """Tasks handed back, with the bytes that each needs."""


class _ReferenceError(EngineError):
    """The reference failed. So does its instance, whose errors would otherwise be missing for good."""


@dataclass
class Work:
    """A plan with the models that it reads: all that a worker needs to run any of its tasks."""

    plan: SweepPlan
    read: IsingModel | None = None
    """The file's model, where the source is not a family."""
    files: Mapping[str, IsingModel | str] = field(default_factory=dict)
    """For a set of files: by its path, each one's model, or why it cannot be read."""
    _requests: dict[int, Request] = field(default_factory=dict)
    _costs: dict[int, Cost] = field(default_factory=dict)
    _shipped: tuple[tuple[str, bytes], ...] = ()
    """The plan's plug-ins, if this work came from another process."""

    def __reduce__(self) -> tuple[Any, ...]:
        shipped = self._shipped or tuple(map(packed, self.plan.plugins()))
        return Work, (self.plan, self.read, self.files, {}, {}, shipped)

    @contextmanager
    def plugins_installed(self) -> Iterator[None]:
        """Give a worker the plug-ins. Sweeps that share a worker take turns, since theirs may differ.

        A local worker's standard output is the command's, so what they print goes to standard error.
        """
        if not self._shipped:
            yield
            return
        with _plugins_turn, redirect_stdout(sys.stderr):
            for plugin in self._plugins:
                install(plugin)
            yield

    @cached_property
    def _plugins(self) -> list[Plugin]:
        return [unpacked(*one) for one in self._shipped]

    @cached_property
    def _policy(self) -> Policy:
        """A choice may fall back on the reference's run, which must then have the observables."""
        choosing = any(METHODS[name].candidates for name in self.plan.methods)
        return Policy(observables=pooling.measured(self.plan.observables), observe_reference=choosing)

    @cached_property
    def _scans(self) -> dict[int, list[int]]:
        """By each of its points."""
        return {point: scan for scan in self.plan.scans.tolist() for point in scan}

    def locate(self, task: int) -> tuple[int, int]:
        """A task's point and instance."""
        position, point = divmod(task, len(self.plan.points))
        return point, self.plan.numbers[position]

    def task(self, point: int, instance: int) -> int:
        return self.plan.numbers.index(instance) * len(self.plan.points) + self._scans[point][0]

    def request(self, point: int, instance: int) -> Request:
        if point not in self._requests:
            self._requests[point] = self.plan.request(self.plan.points[point], instance)
        return at_instance(self._requests[point], instance)

    def build(self, request: Request) -> IsingModel:
        """In a set, a file that gives no model is named, as when it lacks a spin that is to be clamped."""
        if isinstance(read := self.files.get(request.source, self.read), str):
            raise FileError(f"{UNREAD} {read}")
        try:
            return request.build(read)
        except EngineError as error:
            if not self.files:
                raise
            raise FileError(f"{UNREAD} {request.source}: {error}") from None

    def hash_of(self, point: int, instance: int) -> str | None:
        """The hash of an instance's model as this process draws it, or None if it cannot."""
        try:
            return model_hash(self.build(self.request(point, instance)))
        except EngineError:
            return None

    def run(self, batch: Batch, job: Job) -> Outcome:
        from engine.runtime.blas import single_threaded

        with single_threaded:  # each solve asks for this too, but only the first to ask pays for it
            return self._run(batch, job.part(workers=batch.threads))

    def _run(self, batch: Batch, job: Job) -> Outcome:
        start = time.perf_counter()
        records: list[Record] = []
        too_large, unstarted = [], batch.tasks[:0]
        for position, task in enumerate(batch.tasks):
            if position and time.perf_counter() - start > batch.seconds:
                unstarted = batch.tasks[position:]
                break
            job.check()
            try:
                records += self._task(task, batch.max_bytes, job)
            except TooLargeError as need:
                too_large.append((task, need.args[0]))
        return Outcome(records, time.perf_counter() - start, unstarted, tuple(too_large))

    def failed(self, task: int, error: BaseException) -> list[Record]:
        first, instance = self.locate(task)
        return [
            record for point in self._scans[first] for record in self._failed(point, instance, None, error)
        ]

    def _failed(self, point: int, instance: int, digest: str | None, error: BaseException) -> list[Record]:
        return [self._unanswered(point, method, instance, digest, error) for method in self.plan.methods]

    def _unanswered(
        self, point: int, method: str, instance: int, digest: str | None, error: BaseException
    ) -> Record:
        return Record(
            point, method, instance, digest, *_verdict(error), None, (None,) * len(self.plan.metrics)
        )

    def _task(self, task: int, max_bytes: float, job: Job) -> list[Record]:
        first, instance = self.locate(task)
        points = self._scans[first]
        scan = Scan(points, lambda point: self.build(self.request(point, instance)), max_bytes)
        return [record for point in points for record in self._instance(point, instance, scan, job)]

    def _instance(self, point: int, instance: int, scan: Scan, job: Job) -> list[Record]:
        request, digest = self.request(point, instance), None
        try:
            model = self.build(request)
            digest = model_hash(model)
            comparison, crashes = self._compare(point, model, request, scan, job)
        except (CancelledError, TooLargeError):
            raise
        except Exception as error:  # noqa: BLE001  (one bad instance must not end a sweep of hours)
            return self._failed(point, instance, digest, error)
        reason, floor, records = _why_unmeasured(comparison), comparison.noise_floor(), []
        for method in request.methods:
            if method in comparison.results:
                values = metric_values(comparison, method, floor, self.plan.observables)
                record = Record(
                    point, method, instance, digest, "answered", reason, comparison.reference, values
                )
            else:
                cause = crashes.get(method) or SizeError(comparison.refused[method])
                record = self._unanswered(point, method, instance, digest, cause)
            records.append(record)
        return records

    def _compare(
        self, point: int, model: IsingModel, request: Request, scan: Scan, job: Job
    ) -> tuple[Comparison, dict[str, Exception]]:
        """A method that crashes does not take the others' answers with it."""
        # Small models cost the same in every instance, and forecasting each would take as long as solving it.
        known = self._costs.get(point) if model.n <= ALWAYS_CHEAP_SPINS else None
        plan = _plan_instance(model, request, self._policy if known else self._policy._replace(forecast=True))
        cost = self._costs[point] = known or plan.cost
        scan.require_room(cost)
        scan.supply(plan, point, job)
        comparison, crashes = Comparison(), {}
        for method, news in execute(plan, job, comparison):
            if isinstance(news, Exception) and not isinstance(news, SizeError):
                if method == comparison.reference:
                    raise _ReferenceError(f"{OF_REFERENCE}, {method}, failed: {_verdict(news)[1]}")
                crashes[method] = news
        return comparison, crashes


def instance_seconds(plan: SweepPlan, model: IsingModel, request: Request) -> float:
    """A forecast for one point, with its share of what its scan does once."""
    policy = Policy(forecast=True, observables=plan.observables, observe_reference=False)
    own = _plan_instance(model, request, policy)
    count, seconds = plan.scans.shape[1], own.cost.seconds
    for name, task in own.tasks.items() if count > 1 else ():
        if (row := METHODS[task.method]).scans:
            with suppress(SizeError, ModelError):
                coldest = model.at_temperature(min(dict(plan.axes)["T"]))
                share = row.scan_cost(coldest, scan_settings(own, name), count).seconds / count
                seconds += share - own.costs[task].seconds
    return seconds


def _plan_instance(model: IsingModel, request: Request, policy: Policy) -> ComparisonPlan:
    """Errors are a by-product of a sweep of observables, so its default reference must be exact and quick."""

    def against(reference: str) -> ComparisonPlan:
        return plan_comparison(
            model, replace(request, shared=request.shared.replace(reference=reference)), policy
        )

    if not policy.observables or len(request.references) < 2 or model.n <= ALWAYS_CHEAP_SPINS:
        return plan_comparison(model, request, policy)
    plan = against(exact := next(name for name in request.references if METHODS[name].exact))
    quick = plan.reference and (
        exact in request.methods or plan.costs[plan.tasks[exact]].seconds <= CHEAP_SECONDS
    )
    return plan if quick else against("none")


def _verdict(error: BaseException) -> tuple[Literal["refused", "failed"], str]:
    reason = str(error) if isinstance(error, EngineError) else f"{type(error).__name__}: {error}"
    return "refused" if isinstance(error, SizeError) else "failed", reason


def _why_unmeasured(comparison: Comparison) -> str | None:
    """Why some or all of an instance's errors are missing, if the reference is the cause."""
    if (truth := comparison.truth) is None:
        return comparison.reference_refusal or None
    if truth.converged:
        return None
    bearable = measurable(truth)
    if bearable and not unmeasured(truth):
        return None
    lacking = "only errors that have a noise floor are" if bearable else "no error is"
    return f"{OF_REFERENCE}, {comparison.reference}, did not converge, so {lacking} measured."
