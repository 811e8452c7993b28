"""The table of methods, and `solve`.

A method is one module and one row. The module has two functions, and sees a model with no clamps or offset:

    def cost(model: IsingModel, settings: ItsSettings) -> Cost     # cheap; raises SizeError as solve would
    def solve(model: IsingModel, settings: ItsSettings, job: Job) -> Result
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Literal, Protocol, TypeVar, cast

import numpy as np

from engine.counting.settings import Annealing, Automatic, Counting, Telescoping
from engine.errors import SettingError, SizeError, suggestion
from engine.exact.settings import Exact
from engine.model import IsingModel, require_model
from engine.model.clamping import reduce
from engine.model.edges import MAX_DENSE_SPINS
from engine.progress import Cancel, Cost, Job, Listener, Progress, stopwatch
from engine.result import Answer, Explainable, Explanation, Result
from engine.sampling.settings import Glauber
from engine.settings import MethodSettings
from engine.variational.settings import FixedPoint, Scheduled

Given = TypeVar("Given")


class Implementation(Protocol):
    def cost(self, model: IsingModel, settings: MethodSettings) -> Cost: ...
    def solve(self, model: IsingModel, settings: MethodSettings, job: Job) -> Answer: ...


@dataclass(frozen=True)
class Method:
    """A row of the table. Its module is imported on first use, so the table itself loads at once."""

    name: str
    label: str
    kind: Literal["choice", "exact", "fixed point", "counting", "sampling"]
    module: str
    settings: type[MethodSettings]
    summary: str
    bounding: bool = False
    """Whether its results' `bound` is proven, so that it gives a side of the bracket on log Z."""
    candidates: tuple[str, ...] = ()
    """For a choice, the methods that it tries in turn."""

    @property
    def exact(self) -> bool:
        return self.kind == "exact"

    @property
    def stochastic(self) -> bool:
        """Whether it estimates from random samples."""
        return self.kind in ("counting", "sampling")

    @cached_property
    def implementation(self) -> Implementation:
        return cast(Implementation, import_module(self.module))

    def cost(self, model: IsingModel, settings: MethodSettings) -> Cost:
        """A forecast of `run`, which raises `SizeError` where that would."""
        _require_room_for_matrix(model, settings)
        free = reduce(model).free
        return Cost(0.0) if free is None else self.implementation.cost(free, settings)

    def run(self, model: IsingModel, settings: MethodSettings, job: Job) -> Result:
        """The result, with any explanation that the settings ask for among its diagnostics and notes."""
        if isinstance(answer := self.answer(model, settings, job), Result):
            return answer
        result, (diagnostics, sentence) = answer.result, answer.explain(job)
        return replace(
            result, diagnostics={**result.diagnostics, **diagnostics}, notes=(*result.notes, sentence)
        )

    def answer(self, model: IsingModel, settings: MethodSettings, job: Job) -> Answer:
        """`run`, with the explanation left for later."""
        from engine.runtime.blas import single_threaded

        _require_room_for_matrix(model, settings)
        implementation = self.implementation
        start = stopwatch.read()
        reduction = reduce(model)
        listener = job.on_progress

        def finish(result: Result) -> Result:
            return reduction.lift(result, method=result.method or self.name, seconds=stopwatch.read() - start)

        def relay(progress: Progress) -> None:
            if listener:
                listener(replace(progress, partial=progress.partial and finish(progress.partial)))

        job.check()
        if reduction.free is None:
            return finish(_of_no_spins(settings))
        with single_threaded:
            part = job.part(on_progress=relay) if listener else job
            answer = implementation.solve(reduction.free, settings, part)
        if isinstance(answer, Result):
            return finish(answer)

        def explain(job: Job) -> Explanation:
            with single_threaded:
                return answer.explain(job)

        return Explainable(finish(answer.result), explain)


# fmt: off
METHODS = {method.name: method for method in (
    Method("auto", "auto", "choice", "engine.auto", Automatic,
           "Exact where that is affordable, else annealed.", candidates=("exact", "annealed")),
    Method("exact", "exact", "exact", "engine.exact.choice", Exact,
           "Enumeration, elimination or a closed form, whichever is cheapest."),
    Method("mf", "MF", "fixed point", "engine.variational.mean_field", Scheduled,
           "Mean field with linear response. Its log Z is a lower bound.", bounding=True),
    Method("bp", "BP", "fixed point", "engine.variational.bp", Scheduled,
           "Belief propagation with pair beliefs. Exact on forests."),
    Method("annealed", "annealed", "counting", "engine.counting.annealing.annealed", Annealing,
           "Population annealing: log Z, means and correlations, with error bars."),
    Method("tap", "TAP", "fixed point", "engine.variational.tap", Scheduled,
           "Mean field with Onsager's reaction term, for dense, weak couplings."),
    Method("bp-lr", "BP-LR", "fixed point", "engine.variational.bp_response", Scheduled,
           "BP's means, with correlations for all pairs from its linear response."),
    Method("ec", "EC", "fixed point", "engine.variational.ec", FixedPoint,
           "Expectation consistency between independent spins and a Gaussian."),
    Method("trw", "TRW", "fixed point", "engine.variational.trw", Scheduled,
           "Tree-reweighted BP. Its converged log Z is an upper bound.", bounding=True),
    Method("glauber", "Glauber", "sampling", "engine.sampling.glauber", Glauber,
           "Means and correlations from Glauber chains, with R-hat and error bars."),
    Method("telescoping", "telescoping", "counting", "engine.counting.telescoping", Telescoping,
           "Z as a product of ratios over equal steps in temperature."),
    Method("self-reduction", "self-reduction", "counting", "engine.counting.self_reduction", Counting,
           "Z from a product of conditional marginals, one spin at a time."),
    Method("naive", "naive", "counting", "engine.counting.naive", Counting,
           "Z as an average over uniform samples, of which it needs exponentially many."),
)}
# fmt: on


def method_named(name: str) -> Method:
    if (key := str(name).strip().lower()) not in METHODS:
        raise SettingError(f"There is no method {name!r}. {suggestion(key, METHODS)}", "methods")
    return METHODS[key]


def own_values(
    method: str, values: Mapping[str, Given], chosen: Sequence[str], references: Sequence[str] = ()
) -> dict[str, Given]:
    """The values that go to one method: the plain names that it declares, and its own `method.name`.

    A plain budget is meant for the `chosen` methods that have it, or else for the `references`. It is meant
    for an exact method only if no other has it: `max_work` counts operations there, and elsewhere spin
    updates. It may raise the budget of a method that it is not meant for, and never lowers it.
    """
    own = {}
    for name, setting in METHODS[method].settings.declared().items():
        if (key := f"{method}.{name}") in values:
            own[name] = values[key]
        elif name in values and (
            not setting.budget
            or method in (_meant_for(name, chosen) or _meant_for(name, references))
            or setting.raised_by(values[name])
        ):
            own[name] = values[name]
    return own


def _meant_for(budget: str, methods: Sequence[str]) -> list[str]:
    owners = [name for name in methods if budget in METHODS[name].settings.declared()]
    return [name for name in owners if not METHODS[name].exact] or owners


def solve(
    model: IsingModel,
    method: str = "auto",
    *,
    workers: int | None = None,
    on_progress: Listener | None = None,
    cancel: Cancel | None = None,
    **settings: object,
) -> Result:
    """Run one method on a model. `isingtui list` shows the methods and their settings.

    `on_progress` hears from long work about ten times a second. Setting `cancel` ends the work with
    `CancelledError`. A size that the method refuses raises `SizeError` at once.
    """
    row = method_named(method)
    checked = row.settings.parse(settings, row.name)
    return row.run(require_model(model), checked, Job(workers, on_progress, cancel))


def _require_room_for_matrix(model: IsingModel, settings: MethodSettings) -> None:
    if settings.correlations and model.n > MAX_DENSE_SPINS:
        raise SizeError(
            f"The full matrix of correlations is limited to {MAX_DENSE_SPINS:,} spins, and this model has "
            f"{model.n:,}. Ask for edge_correlations instead."
        )


def _of_no_spins(settings: MethodSettings) -> Result:
    return Result(
        log_z=0.0,
        means=np.zeros(0),
        correlations=np.zeros((0, 0)) if settings.correlations else None,
        edge_values=np.zeros(0) if settings.wants_edges else None,
        notes=("Every spin is clamped.",),
    )
