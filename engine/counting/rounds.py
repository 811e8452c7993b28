"""Rounds of independent replicas, each planned from the round before.

The answer comes from the last round alone. Its schedule and effort were fixed before it drew anything, so it
is not biased by the rule that stopped the run.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, Generic

import numpy as np

from engine.counting.ledger import FIRST_SECONDS, OUT_OF_TIME, Ledger, Replica
from engine.counting.replicas import REPLICAS, combined, target
from engine.result import Result, Stage
from engine.sampling.tasks import OutOfTimeError, Pulse

PILOT_REPLICAS = 16
MARGIN = 1.25
"""Work planned over work forecast, since a pilot's variance is itself noisy."""
_MAX_REPLICAS = 128
_MAX_GROWTH, _PILOT_GROWTH = 16.0, 8.0
"""The most that work may grow from one round to the next: to a final one, and to a further pilot."""
_MAX_RETRIES = 5
"""Of rounds that meet the target and fail a diagnostic."""
_MAX_SPREAD = 1.0
"""Of the replicas' log Z. Past it their Zs are so skewed that Student's interval holds too seldom."""
_MARKS = frozenset((2, 3, 4, 6, 8, 11, 16, 23))
"""The counts of replicas at which the running estimate is recorded."""


class Round(ABC, Generic[Replica]):
    """A plan for replicas, and what has been learnt from those that ran."""

    power = 1
    """Replicas are unbiased for Z to this power, which is therefore what is averaged."""

    def __init__(self, work: float) -> None:
        self.work = work
        """The spin updates in one replica."""
        self.log_zs: list[float] = []

    @property
    def spent(self) -> float:
        return len(self.log_zs) * self.work

    @property
    def rough(self) -> bool:
        """Whether the plan has proved so poor that the replicas' spread forecasts nothing."""
        return False

    @property
    def incomplete(self) -> bool:
        """Whether the replicas have proved to leave out a part of Z, which the next round will take in."""
        return False

    @abstractmethod
    def run(self, rng: np.random.Generator, pulse: Pulse) -> Replica:
        """One replica. This is called from several threads."""

    @abstractmethod
    def take(self, replica: Replica) -> float:
        """Learn from a replica, and return its log Z."""

    @abstractmethod
    def following(self, work: float) -> "Round[Replica]":
        """The next round, with about `work` updates in a replica, or the fewest that make sense."""

    @abstractmethod
    def stages(self) -> tuple[Stage, ...]: ...

    def forecast_variance(self, measured: float) -> float:
        """A forecast of Var log Z in a repeat of this round, given what its spread measured."""
        return measured

    def shared_error(self) -> float:
        """An error that all replicas may have in common, and that their spread therefore misses."""
        return 0.0

    def least_work(self) -> float:
        """A forecast of the updates that the target needs, which more replicas can only raise."""
        return 0.0

    def diagnose(self) -> str | None:
        """Why the round's interval may not hold the truth. This is called once, when its replicas are in."""
        return None

    def lower_bound(self) -> float | None:
        """One that holds at the stated confidence whatever the diagnostics say, if the method has one."""
        return None

    def fields(self, with_errors: bool) -> dict[str, Any]:
        """Further fields of the `Result`."""
        return {}


def estimate(first: Round[Any], ledger: Ledger, *failures: str) -> Result:
    """Run rounds until one meets the target and its diagnostics hold. With `failures`, run only the first."""
    if not ledger.affords(first.work):
        return ledger.result(*failures, ledger.shortfall(REPLICAS * first.work))
    rounds = _Rounds(ledger, first)
    try:
        rounds.pilot()
        failures = failures or rounds.refine()
    except OutOfTimeError:
        failures = (*failures, OUT_OF_TIME)
    return rounds.result(failures)


class _Rounds:
    def __init__(self, ledger: Ledger, first: Round[Any]) -> None:
        self._ledger = ledger
        self._first = self._current = self._answering = first
        """The round that is running, and the one that the ledger's answer comes from."""
        self._answering_since = 0.0

    def pilot(self) -> None:
        """Run as many replicas of the first round as are cheap."""
        ledger, work = self._ledger, self._current.work
        cheap = FIRST_SECONDS / ledger.update_seconds
        count = int(min(PILOT_REPLICAS, max(2, min(ledger.remaining / 4, cheap) / work)))
        ledger.expect("pilot", (count + REPLICAS) * work)
        self._extend(count)

    def refine(self) -> tuple[str, ...]:
        """Plan each round from the last, and return why the final one has not converged, if so."""
        ledger, failure, retries = self._ledger, self._judge(), 0
        while True:
            last = self._current
            retry = failure is not None and ledger.met and not last.incomplete
            needed = _needed(last, ledger, least_growth=3 if retry or last.rough else 0)
            retries = 0 if last.incomplete else retries + (retry and last is not self._first)
            if retries == _MAX_RETRIES or not (following := _plan(last, needed, ledger)):
                failures = (failure,) if failure else ()
                return failures if retry else (*failures, _obstacle(ledger, needed))
            planned = not (last.rough or last.incomplete) and needed <= _MAX_GROWTH * last.spent
            self._run(following, planned, needed)
            failure = self._judge()
            if ledger.met and not failure and (planned or _settled(following, ledger)):
                return ()

    def result(self, failures: tuple[str, ...]) -> Result:
        """All of it comes from one round, with the replicas that it had when the run ended."""
        ledger, last = self._ledger, self._answering
        if ledger.answer is None:
            return ledger.result(*failures)
        self._record(last)
        ledger.stages = last.stages()
        bound = None if ledger.trusted else last.lower_bound()
        return ledger.result(*failures, lower_bound=bound, **last.fields(ledger.trusted))

    def _judge(self) -> str | None:
        current, ledger = self._current, self._ledger
        ledger.meter.stage = "checking"
        failure = current.diagnose()
        if not failure and np.std(current.log_zs) > _MAX_SPREAD:
            failure = "The replicas differ too widely for their mean to have a known error."
        if failure:
            ledger.distrust()
        else:
            self._record(current)
            ledger.trust(self._answering_since)
        return failure

    def _run(self, current: Round[Any], planned: bool, needed: float) -> None:
        """A planned round that narrowly misses the target gets more replicas of the same kind."""
        ledger, self._current = self._ledger, current
        count = int(min(REPLICAS, ledger.remaining / current.work))
        final = planned or ledger.remaining < 2 * count * current.work
        ledger.expect("estimating" if final else "pilot", count * current.work + (0 if final else needed))
        self._extend(count)
        while planned and not ledger.met and not current.rough:
            assert ledger.answer is not None
            excess = ledger.answer.half_width / target(ledger.settings)
            total = math.ceil(1.1 * len(current.log_zs) * excess**2)
            more = min(total - len(current.log_zs), int(ledger.remaining / current.work))
            if more < 1 or total > _MAX_REPLICAS:
                return
            ledger.expect("estimating", more * current.work)
            self._extend(more)

    def _extend(self, count: int) -> None:
        """Run `count` more replicas. The running estimate moves to this round once it is the narrower."""
        ledger, current = self._ledger, self._current
        log_zs, total = current.log_zs, len(current.log_zs) + count
        for replica in ledger.replicas(current.run, count, current.work):
            ledger.spent += current.work
            log_zs.append(current.take(replica))
            if len(log_zs) == total or len(log_zs) in _MARKS:
                self._record(current, if_narrower=len(log_zs) < total)

    def _record(self, source: Round[Any], if_narrower: bool = False) -> None:
        ledger = self._ledger
        floor = ledger.rounding + source.shared_error()
        answer = combined(source.log_zs, source.power, ledger.settings.confidence, floor)
        if source is not self._answering:
            if if_narrower and ledger.answer and ledger.answer.half_width <= answer.half_width:
                return
            self._answering, self._answering_since = source, ledger.spent
        if answer != ledger.answer:
            if ledger.listened_to:
                ledger.stages = source.stages()
            ledger.record(answer)


def _needed(last: Round[Any], ledger: Ledger, least_growth: float = 0.0) -> float:
    """The updates to plan for a round that is to meet the target, given that variance falls as 1 / work."""
    assert ledger.answer is not None
    _, stderr, half_width = ledger.answer
    growth = MARGIN * last.forecast_variance(stderr**2) * (half_width / stderr / target(ledger.settings)) ** 2
    if last.rough or last.incomplete:
        growth = 0.0
    return max(last.least_work(), last.spent * max(growth, least_growth))


def _plan(last: Round[Any], needed: float, ledger: Ledger) -> Round[Any] | None:
    """The next round, unless it is hopeless or could not improve on the last."""
    if ledger.hopeless(needed) or _too_fine(ledger) or ledger.remaining < min(needed, 1.5 * last.spent):
        return None
    work = needed
    if needed > _MAX_GROWTH * last.spent:  # Too far to extrapolate: another pilot, at a part of the cost.
        work = min(max(min(needed, ledger.remaining) / 8, 2 * last.spent), _PILOT_GROWTH * last.spent)
        if ledger.remaining < _MAX_GROWTH * last.spent:
            work = ledger.remaining
    following = last.following(min(work, 0.95 * ledger.remaining) / REPLICAS)
    return following if PILOT_REPLICAS * following.work <= ledger.remaining else None


def _settled(pilot: Round[Any], ledger: Ledger) -> bool:
    """Whether a pilot that met the target can stand: it did so by more than luck, or cannot be repeated."""
    return _needed(pilot, ledger) < 0.7 * pilot.spent or ledger.remaining < 1.5 * pilot.spent


def _too_fine(ledger: Ledger) -> bool:
    return 4 * ledger.rounding > target(ledger.settings)


def _obstacle(ledger: Ledger, needed: float) -> str:
    if _too_fine(ledger) and not ledger.hopeless(needed):
        return f"Rounding alone may move this model's log Z by {ledger.rounding:.1g}. Raise epsilon."
    return ledger.shortfall(needed)
