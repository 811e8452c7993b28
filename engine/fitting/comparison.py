"""Several fits of one table, side by side. The command and the explorer both follow `compare_fits`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from engine.errors import SettingError, SizeError
from engine.fitting import FIT_METHODS, fit_method_named
from engine.fitting.checks import Check
from engine.fitting.graphs import allowed_edges
from engine.fitting.likelihood import Scores, log_z_seconds
from engine.fitting.settings import Assessing, Fitting, shared_out
from engine.formats.data.dataset import Dataset
from engine.formats.data.settings import DataReading
from engine.progress import Job, Progress
from engine.runtime.arrays import Floats
from engine.settings import Value

if TYPE_CHECKING:  # The explorer's first frame does not wait for numba or SciPy.
    from engine.fitting.bootstrap import Intervals
    from engine.fitting.fits import Fit

USUAL_METHODS = ("auto",)


@dataclass(frozen=True)
class FitRequest:
    """A table's file, the methods, and checked settings."""

    source: str
    methods: tuple[str, ...] = USUAL_METHODS
    fitting: Fitting = field(default_factory=Fitting)
    reading: DataReading = field(default_factory=DataReading)
    assessing: Assessing = field(default_factory=Assessing)

    @classmethod
    def parse(cls, source: str, values: Mapping[str, object], methods: Sequence[str] | None = None) -> Self:
        fitting, reading, assessing = shared_out(values, Assessing)
        request = cls(
            source,
            tuple(dict.fromkeys(fit_method_named(name).name for name in methods or USUAL_METHODS)),
            Fitting.parse(fitting, "fit"),
            DataReading.parse(reading, "fit"),
            Assessing.parse(assessing, "fit"),
        )
        if request.assessing.bootstrap == 1:
            raise SettingError("bootstrap is a number of resamples, of which 200 are usual.", "bootstrap")
        return request

    def assignments(self) -> dict[str, Value]:
        return self.reading.changed() | self.fitting.changed() | self.assessing.changed()

    def read(self, job: Job) -> Dataset:
        from engine.formats.data.loading import read_data

        return read_data(self.source, self.reading, job)


@dataclass(frozen=True, eq=False)
class FitOutcome:
    """What is known so far of one method's fit."""

    stage: str = "queued"
    """What it is doing, or "" once it is done."""
    residuals: Floats | None = None
    fit: "Fit | None" = None
    scores: Scores | None = None
    checks: Mapping[str, Check] = field(default_factory=dict)
    intervals: "Intervals | None" = None
    refusal: str = ""
    forecast: float = 0.0
    """The seconds that its next step would take, if that is left waiting."""

    @property
    def next_step(self) -> str:
        return "bootstrap" if self.checks else "likelihood" if self.fit else "fit"

    @property
    def notes(self) -> tuple[str, ...]:
        rough = any(not check.converged for name, check in self.checks.items() if name != "patterns")
        return (
            *([self.refusal] if self.refusal else ()),
            *(self.fit.own_notes if self.fit else ()),
            *(self.scores.notes if self.scores else ()),
            *["The chains that check the model have not mixed, so its checks are rough."] * rough,
            *(self.intervals.notes if self.intervals else ()),
        )


@dataclass(frozen=True, eq=False)
class FitComparison:
    """A snapshot, which may be handed to another thread."""

    request: FitRequest
    data: Dataset
    outcomes: Mapping[str, FitOutcome]

    @classmethod
    def begun(cls, request: FitRequest, data: Dataset) -> Self:
        return cls(request, data, dict.fromkeys(request.methods, FitOutcome()))

    @classmethod
    def of(cls, fit: "Fit") -> Self:
        """One fit, with its scores and checks."""
        outcome = FitOutcome("", fit.residuals, fit, fit.scores(), fit.checks())
        return cls(FitRequest("", (fit.method,), fit.settings), fit.data, {fit.method: outcome})

    @property
    def leading(self) -> str | None:
        """The first method that gave a model. Its model is the one that is saved, and bootstrapped."""
        return next((name for name, outcome in self.outcomes.items() if outcome.fit), None)

    def updated(self, method: str, **changes: object) -> Self:
        return replace(self, outcomes={**self.outcomes, method: replace(self.outcomes[method], **changes)})  # type: ignore[arg-type]

    def heard(self, method: str, progress: Progress) -> Self:
        """With the trace that a report from this method's fit carries."""
        if self.outcomes[method].fit or progress.partial is None or progress.partial.residuals is None:
            return self
        return self.updated(method, residuals=progress.partial.residuals)


def compare_fits(
    state: FitComparison, job: Job, patience: float = math.inf
) -> Iterator[tuple[str, FitComparison]]:
    """Do what is left: a snapshot before each step, with the method that takes it, and a last one with "".

    All the fits come first, then their scores and checks, and then the bootstrap. A step that is forecast to
    take over `patience` seconds is left waiting. Between snapshots, the job's listener gets that method's
    reports, which `FitComparison.heard` takes. A method that `auto` has taken is not run again.
    """
    from engine.fitting.estimation import fit_seconds
    from engine.fitting.fits import as_named, fitted

    data, settings, asked = state.data, state.request.fitting, state.request.assessing
    allowed = allowed_edges(asked.graph or None, data)

    def begins(name: str, stage: str, seconds: float) -> bool:
        nonlocal state
        waits = seconds > patience
        state = state.updated(name, stage="waiting" if waits else stage, forecast=seconds if waits else 0.0)
        return not waits

    for name, outcome in state.outcomes.items():
        row, done = FIT_METHODS[name], outcome.fit or outcome.refusal
        chosen = next(
            (one.fit for one in state.outcomes.values() if one.fit and one.fit.method == name), None
        )
        if not done and begins(name, "fitting", 0 if chosen else fit_seconds(data, allowed, row, settings)):
            yield name, state
            try:
                found = as_named(chosen) if chosen else fitted(data, allowed, row, settings, job)
                state = state.updated(name, stage="fitted", fit=found, residuals=found.residuals)
            except (SizeError, SettingError) as refusal:
                state = state.updated(name, stage="", refusal=str(refusal))
    for name, outcome in state.outcomes.items():
        if (fit := outcome.fit) and not outcome.checks and begins(name, "scoring", log_z_seconds(fit.model)):
            yield name, state
            scores = fit.scores(on_progress=job.on_progress, cancel=job)
            yield name, (state := state.updated(name, stage="checking", scores=scores))
            state = state.updated(name, stage="", checks=fit.checks(on_progress=job.on_progress, cancel=job))
    name, outcome = next((one for one in state.outcomes.items() if not one[1].refusal), ("", FitOutcome()))
    due = asked.bootstrap and outcome.checks and not outcome.intervals
    if due and (fit := outcome.fit) and begins(name, "resampling", asked.bootstrap * fit.seconds):
        yield name, state
        intervals = fit.bootstrap(asked.bootstrap, asked.confidence, on_progress=job.on_progress, cancel=job)
        state = state.updated(name, stage="", intervals=intervals)
    yield "", state
