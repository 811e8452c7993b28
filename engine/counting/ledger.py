"""What every estimator of log Z keeps: its budget, the work spent, and the running estimate."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from engine.counting.replicas import REPLICAS, Answer, target
from engine.counting.settings import Counting
from engine.errors import SizeError
from engine.model import IsingModel
from engine.model.couplings import sums_by_spin
from engine.progress import Cost, Job, stopwatch
from engine.result import Estimate, Result, Stage
from engine.runtime.arrays import Floats
from engine.runtime.streams import solver_stream
from engine.sampling.lanes import LANES
from engine.sampling.modes.search import ModeSearch
from engine.sampling.network import network_of, precision, update_seconds
from engine.sampling.tasks import Pulse, WorkMeter

Replica = TypeVar("Replica")

DEFAULT_SECONDS = 50.0
"""The forecast time of the default budget."""
FIRST_SECONDS = 2.0
"""What a first round may take, in forecast time, before anything is known."""
OUT_OF_TIME = "max_seconds passed before the estimate was ready. Raise it, or raise epsilon."
_TIMED_SECONDS = 0.01
"""The calls from Python would count for too much in a shorter replica's pace."""
_SWEEP_OVERHEAD = 10
"""What a chain's bookkeeping costs in each sweep, in spin updates."""


def seconds_per_update(model: IsingModel) -> float:
    return update_seconds(model) * (1 + _SWEEP_OVERHEAD / model.n)


def budget(model: IsingModel, settings: Counting) -> float:
    return settings.max_work or DEFAULT_SECONDS / seconds_per_update(model)


def forecast(
    model: IsingModel, settings: Counting, work: float, first: float, fixed_seconds: float = 0.01
) -> Cost:
    """The cost of a run that needs about `work` updates. Refused if it cannot run replicas of `first`."""
    allowed, seconds_each = budget(model, settings), seconds_per_update(model)
    if not _affords(first, seconds_each, allowed):
        raise SizeError(_shortfall("An estimate", max(work, REPLICAS * first), allowed, "max_work"))
    spent = min(work, allowed) if work < 30 * allowed else allowed / 10  # A hopeless run stops early.
    seconds = min(fixed_seconds + spent * seconds_each, settings.max_seconds or math.inf)
    return Cost(seconds, 16 * LANES * model.n + 64 * model.edges.size)


def _shortfall(subject: str, needed: float, allowed: float, settings: str) -> str:
    return (
        f"{subject} needs about {needed:.1e} spin updates, where {allowed:.2g} are allowed. Raise {settings}."
    )


def _affords(work: float, seconds_each: float, allowed: float) -> bool:
    return (2 if work * seconds_each <= FIRST_SECONDS else REPLICAS) * work <= allowed


def exponent_bound(model: IsingModel) -> float:
    """Σ|w| + Σ|θ|, which no |S(x)| exceeds."""
    return float(np.abs(model.weights).sum() + np.abs(model.fields).sum())


def rounding(model: IsingModel) -> float:
    """The most by which rounding the model to the kernels' precision, and summing, can move log Z."""
    return float(np.finfo(precision(model)).eps) * exponent_bound(model) + 1e-14 * model.n


def strengths(model: IsingModel) -> Floats:
    """Each spin's root mean square field at t = 0."""
    return np.sqrt(model.fields**2 + sums_by_spin(model.edges, model.weights**2))


class Ledger:
    """Work is entered in the replicas' order, so nothing here depends on the number of workers."""

    def __init__(self, model: IsingModel, settings: Counting, job: Job, forecast: Cost) -> None:
        self.model = model
        self.settings = settings
        self.network = network_of(model)
        self.update_seconds = seconds_per_update(model)
        self.rounding = rounding(model)
        self.strength = float(strengths(model).max())
        self.budget = budget(model, settings)
        self.spent = 0.0
        self.meter = WorkMeter(job, "pilot", self.budget, settings.max_seconds)
        self.search = ModeSearch(model, self.network, solver_stream(settings), self.meter.pulse)
        self.stages: tuple[Stage, ...] = ()
        self.listened_to = job.on_progress is not None
        self._forecast = forecast
        self._pace = self.update_seconds
        """The seconds that an update has lately taken. It is only ever shown, so no result depends on it."""
        self._answers: list[tuple[float, Answer]] = []
        self._trusted_from: float = math.inf
        """The work from which the answers' intervals hold."""
        self._streams = 0

    @property
    def remaining(self) -> float:
        return self.budget - self.spent

    @property
    def answer(self) -> Answer | None:
        return self._answers[-1][1] if self._answers else None

    @property
    def trusted(self) -> bool:
        """Whether the answer's interval holds, however wide it is."""
        return bool(self._answers) and self._answers[-1][0] >= self._trusted_from

    @property
    def met(self) -> bool:
        return self.answer is not None and self.answer.half_width <= target(self.settings)

    def streams(self, count: int) -> int:
        """Reserve `count` fresh paths for `solver_stream`, and return the first."""
        self._streams += count
        return self._streams - count

    def stream(self) -> np.random.Generator:
        return solver_stream(self.settings, self.streams(1))

    def replicas(
        self, run: Callable[[np.random.Generator, Pulse], Replica], count: int, work: float
    ) -> Iterator[Replica]:
        """`count` runs of about `work` updates, on the job's threads. Each has a fresh stream."""
        path = self.streams(count)

        def task(number: int, pulse: Pulse) -> Replica:
            start = stopwatch.read()
            replica = run(solver_stream(self.settings, path + number), pulse)
            if work * self.update_seconds > _TIMED_SECONDS:
                self._pace = (stopwatch.read() - start) / work
            return replica

        return self.meter.map(task, count, work * self.update_seconds)

    def charge(self, work: float) -> None:
        """Enter work on diagnostics, which run even if the budget is spent."""
        self.spent += min(work, self.remaining)

    def expect(self, stage: str, work: float) -> None:
        """Tell the listener what runs now, and how much more work is foreseen."""
        self.meter.expected = self.spent + max(1.0, min(work, self.remaining))
        seconds = min(self.meter.expected * self._pace, self.settings.max_seconds or math.inf)
        if seconds > 2 * self._forecast.seconds + 1:
            stage += f" (longer than forecast: now about {seconds:.0f} s of one core)"
        self.meter.stage = stage

    def record(self, answer: Answer) -> None:
        if self._answers and self._answers[-1][0] == self.spent:
            self._answers.pop()
        self._answers.append((self.spent, answer))
        self._publish()

    def trust(self, since: float) -> None:
        """The diagnostics hold for the answers that were recorded once `since` updates were spent."""
        self._trusted_from = min(self._trusted_from, since)
        self._publish()

    def distrust(self) -> None:
        """A diagnostic has failed. That takes back the earlier intervals too, which knew even less."""
        self._trusted_from = math.inf
        self._publish()

    def markov_bound(self, log_z: float) -> float:
        """A lower bound at the stated confidence, from the log of an unbiased estimate: P(Ẑ > Z/α) ≤ α.

        It is at least n log 2, which Jensen's inequality proves, since ⟨S⟩ = 0 for uniform spins.
        """
        return max(log_z + math.log1p(-self.settings.confidence) - self.rounding, self.model.n * math.log(2))

    def affords(self, work: float) -> bool:
        """Whether two replicas of `work` are worth running: a full round is in reach, or they are cheap."""
        return _affords(work, self.update_seconds, self.remaining)

    def hopeless(self, needed: float) -> bool:
        """Whether `needed` more updates are too far past the budget to go on.

        An early forecast is rough and cheap to improve, so the less is spent, the further out it must be.
        """
        return needed > self.remaining * max(3.0, min(1000.0, self.budget / max(self.spent, 1.0)))

    def shortfall(self, needed: float) -> str:
        asked = f"epsilon={self.settings.epsilon:g}"
        subject = f"A checked estimate at {asked}"
        if self.answer and self.trusted and not self.met:
            subject = f"The interval is ±{self.answer.half_width:.2g} in log Z, and {asked}"
        return _shortfall(subject, self.spent + needed, self.budget, "max_work or epsilon")

    def result(self, *failures: str, lower_bound: float | None = None, **fields: Any) -> Result:
        """The last answer, which is converged if there are no `failures`. With no answer, it is refused.

        Where the answer's interval may not hold, `lower_bound` takes its place.
        """
        if self.answer is None:
            raise SizeError(" ".join(failures))
        if lower_bound is not None and not self.trusted:
            fields |= {"log_z": lower_bound, "bound": "lower"}
        running = _running_result(self._answers, self._trusted_from, self.spent, self.stages)
        return replace(running, converged=not failures, notes=failures, **fields)

    def _publish(self) -> None:
        if self.listened_to and self._answers:
            self.meter.partial = partial(
                _running_result, self._answers.copy(), self._trusted_from, self.spent, self.stages
            )


def _running_result(
    answers: list[tuple[float, Answer]], trusted_from: float, spent: float, stages: tuple[Stage, ...]
) -> Result:
    history = tuple(
        Estimate(work, answer.log_z, *(answer.interval if work >= trusted_from else (-math.inf, math.inf)))
        for work, answer in answers
    )
    work, answer = answers[-1]
    return Result(
        log_z=answer.log_z,
        log_z_stderr=answer.stderr if work >= trusted_from else None,
        log_z_interval=answer.interval if work >= trusted_from else None,
        converged=False,
        work=spent,
        history=history,
        stages=stages,
    )
