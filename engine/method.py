"""What a method is, and how one is run.

A method is one module and one row. The module has two functions, and sees a model with no clamps or offset:

    def cost(model: IsingModel, settings: ItsSettings) -> Cost     # cheap; raises SizeError as solve would
    def solve(model: IsingModel, settings: ItsSettings, job: Job) -> Result

If the row `provides` observables, `solve` has a fourth argument, `wanted: Observation | None`, and puts those
that are wanted in its result, as they are for the whole model. Where they take work of their own, there is

    def observing_cost(model, settings, wanted: Observation) -> Cost     # on top of `cost`

If the row `scans`, `cost` also takes a count of temperatures, and the module has

    def solve_across(model, scales, settings, job, wanted: list[Observation] | None) -> list[Result]

A helper process that compiles a method's kernels calls them in the order that the user's process does, and so
one waits for the other. The module can give the helper another order:

    def rehearse(model) -> None
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any, Literal, Protocol, cast

import numpy as np

from engine.model import IsingModel
from engine.model.clamping import reduce
from engine.model.edges import MAX_DENSE_SPINS, require_spins
from engine.observables import OBSERVABLES, Observation, observe
from engine.progress import Cost, Job, Progress, stopwatch
from engine.result import Answer, Explainable, Explanation, Result
from engine.settings import MethodSettings

OUTPUTS = ("log_z", "means", "correlations")


class Implementation(Protocol):
    def cost(self, model: IsingModel, settings: MethodSettings) -> Cost: ...
    def solve(self, model: IsingModel, settings: MethodSettings, job: Job, *wanted: Any) -> Answer: ...


class Scanning(Protocol):
    def cost(self, model: IsingModel, settings: MethodSettings, count: int) -> Cost: ...
    def solve_across(
        self, model: IsingModel, scales: Sequence[float], settings: MethodSettings, job: Job, wanted: Any
    ) -> list[Result]: ...


@dataclass(frozen=True)
class Method:
    """A row of the table. Its module is imported on first use, so the table itself loads at once."""

    name: str
    label: str
    kind: Literal["choice", "exact", "fixed point", "counting", "sampling"]
    module: str
    settings: type[MethodSettings]
    summary: str
    provides: tuple[str, ...] = OUTPUTS
    """Those of `OUTPUTS` that it gives, and any observables that it measures itself."""
    bounding: bool = False
    """Whether its results' `bound` is proven, so that it gives a side of the bracket on log Z."""
    linear_response: bool = False
    """Whether its correlations come from linear response, where its label does not say so."""
    nearly_exact: bool = False
    """Whether it may stand in for an exact method that is slow."""
    candidates: tuple[str, ...] = ()
    """For a choice, the methods that it picks from. Its module sees the whole model."""
    scans: bool = False
    """Whether one run gives any number of temperatures."""

    @property
    def exact(self) -> bool:
        return self.kind == "exact"

    @property
    def stochastic(self) -> bool:
        """Whether it estimates from random samples."""
        return self.kind in ("counting", "sampling")

    @cached_property
    def observes(self) -> bool:
        """Whether it measures any observable itself."""
        return any(name in OBSERVABLES for name in self.provides)

    @property
    def takes_init(self) -> bool:
        """Whether it starts from `job.init`."""
        return self.kind in ("fixed point", "sampling")

    @cached_property
    def implementation(self) -> Implementation:
        return cast(Implementation, import_module(self.module))

    def cost(self, model: IsingModel, settings: MethodSettings) -> Cost:
        """A forecast of `run`, which raises `SizeError` where that would."""
        _require_room_for_matrix(model, settings)
        free = reduce(model).free
        return Cost(0.0) if free is None else self.implementation.cost(free, settings)

    def observing_cost(
        self, model: IsingModel, settings: MethodSettings, observables: tuple[str, ...]
    ) -> Cost:
        """What the observables add to `cost`. One that is past the budget is left out, and adds nothing."""
        forecast, reduction = getattr(self.implementation, "observing_cost", None), reduce(model)
        if not (observables and forecast and reduction.free):
            return Cost(0.0)
        return cast(Cost, forecast(reduction.free, settings, Observation.of(observables, reduction)))

    def run(
        self, model: IsingModel, settings: MethodSettings, job: Job, observables: tuple[str, ...] = ()
    ) -> Result:
        """The result, with any explanation that the settings ask for among its diagnostics and notes."""
        if isinstance(answer := self.answer(model, settings, job, observables), Result):
            return answer
        result, (diagnostics, sentence) = answer.result, answer.explain(job)
        return replace(
            result, diagnostics={**result.diagnostics, **diagnostics}, notes=(*result.notes, sentence)
        )

    def answer(
        self, model: IsingModel, settings: MethodSettings, job: Job, observables: tuple[str, ...] = ()
    ) -> Answer:
        """`run`, with the explanation left for later."""
        from engine.runtime.blas import single_threaded

        _require_room_for_matrix(model, settings)
        implementation = self.implementation
        if self.candidates:
            return implementation.solve(model, settings, job, observables)
        start = stopwatch.read()
        reduction = reduce(model)
        listener = job.on_progress
        wanted = Observation.of(observables, reduction) if observables else None

        def finish(result: Result, observing: Observation | None = wanted) -> Result:
            if observing:
                result = self._observed(result, reduction.free, settings, observing)
            return reduction.lift(result, method=result.method or self.name, seconds=stopwatch.read() - start)

        def relay(progress: Progress) -> None:
            if listener:
                listener(replace(progress, partial=progress.partial and finish(progress.partial, None)))

        job.check()
        if reduction.free is None:
            return finish(_of_no_spins(settings))
        own = settings.replace(edge_correlations=True) if wanted and self._needs_edges(wanted) else settings
        with single_threaded:
            part = job.part(on_progress=relay, init=job.init) if listener else job
            if self.observes:
                answer = implementation.solve(reduction.free, own, part, wanted)
            else:
                answer = implementation.solve(reduction.free, own, part)
        if isinstance(answer, Result):
            return finish(answer)

        def explain(job: Job) -> Explanation:
            with single_threaded:
                return answer.explain(job)

        return Explainable(finish(answer.result), explain)

    def scan_cost(self, coldest: IsingModel, settings: MethodSettings, count: int) -> Cost:
        """A forecast of `scan` over `count` temperatures."""
        free = reduce(coldest).free
        return Cost(0.0) if free is None else cast(Scanning, self.implementation).cost(free, settings, count)

    def scan(
        self, models: Sequence[IsingModel], settings: MethodSettings, job: Job, observables: tuple[str, ...]
    ) -> list[Result]:
        """One run for one model at several temperatures. Each result has an equal share of the time."""
        from engine.runtime.blas import single_threaded

        coldest = min(models, key=lambda model: model.temperature)
        _require_room_for_matrix(coldest, settings)
        if (free := reduce(coldest).free) is None:
            return [self.run(model, settings, job, observables) for model in models]
        start, reductions = stopwatch.read(), [*map(reduce, models)]
        scales = [coldest.temperature / model.temperature for model in models]
        wanted = [Observation.of(observables, reduction) for reduction in reductions] if observables else None
        with single_threaded:
            results = cast(Scanning, self.implementation).solve_across(free, scales, settings, job, wanted)
        seconds = (stopwatch.read() - start) / len(models)
        for k, reduction in enumerate(reductions):
            result = self._observed(results[k], reduction.free, settings, wanted[k]) if wanted else results[k]
            results[k] = reduction.lift(result, method=self.name, seconds=seconds)
        return results

    def _needs_edges(self, wanted: Observation) -> bool:
        derived = (OBSERVABLES[name] for name in wanted.names if name not in self.provides)
        return "correlations" in self.provides and any("exponent" in row.needs for row in derived)

    def _observed(
        self, result: Result, free: IsingModel | None, settings: MethodSettings, wanted: Observation
    ) -> Result:
        """The result with its observables, and without the correlations that were found only for them."""
        values, stderrs = observe(wanted, free, result)
        if missing := [name for name, value in values.items() if value is None]:
            result = replace(result, notes=(*result.notes, f"This run gives no {' or '.join(missing)}."))
        if not settings.wants_edges:
            result = replace(result, edge_values=None, edge_stderr=None)
        return replace(result, observables=values, observables_stderr=stderrs)


def _require_room_for_matrix(model: IsingModel, settings: MethodSettings) -> None:
    if settings.correlations:
        advice = "Ask for edge_correlations instead."
        require_spins(model.n, MAX_DENSE_SPINS, "The full matrix of correlations", advice)


def _of_no_spins(settings: MethodSettings) -> Result:
    return Result(
        log_z=0.0,
        means=np.zeros(0),
        correlations=np.zeros((0, 0)) if settings.correlations else None,
        edge_values=np.zeros(0) if settings.wants_edges else None,
        notes=("Every spin is clamped.",),
    )
