"""Captions for exported figures: all that a reader needs to know what was computed."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from engine.comparison import Comparison
from engine.comparison.measures import ERRORS
from engine.families.bonds import matters
from engine.methods import METHODS
from engine.model import IsingModel
from engine.request import GIVEN_MODEL, Request, model_defaults
from engine.settings import Settings, Value, spell
from isingtui.tables import precise, shortened

if TYPE_CHECKING:
    from engine.experiments.sweep_result import Sweep

ALWAYS_STATED = ("smoothing", "tolerance", "max_iterations", "epsilon", "confidence")
"""Of the methods' settings. The others are stated where they differ from their defaults."""
LONGEST_VALUE = 60


def of_model(request: Request, model: IsingModel | None) -> str:
    name = "The model" if request.source == GIVEN_MODEL else request.name
    size = f" ({', '.join(model.summary())})" if model else ""
    return _sentence(name + size, _model_settings(request, ()))


def of_comparison(request: Request, model: IsingModel | None, comparison: Comparison) -> str:
    reference = [comparison.reference] if comparison.reference and comparison.truth else []
    sentences = [of_model(request, model), *_methods(request, list(comparison.results), ())]
    return " ".join([*sentences, *_against(reference)])


def of_sweep(sweep: "Sweep") -> str:
    plan = sweep.plan
    request, swept = plan.request(plan.points[0], plan.numbers[0]), {"instance", *dict(plan.axes)}
    subject = f"{plan.name}, {len(plan.cases):,} models" if plan.cases else request.name
    subject += f", {plan.instances:,} instances at each point" * (plan.instances > 1)
    subject += f" (unfinished: {sweep.done:,} of {sweep.total:,} in all)" * (not sweep.complete)
    varied = request.model.declared().keys() - plan.fixed.keys() if plan.cases else set()
    model = _sentence(subject, _model_settings(request, swept | varied))
    served = {row["reference"] for row in sweep.rows if any(row[f"{name}_count"] for name in ERRORS)}
    references = [name for name in plan.references if served & {name, "mixed"} and not plan.observables]
    return " ".join([model, *_methods(request, plan.methods, swept), *_against(references)])


def with_pin(caption: str, pinned: str) -> str:
    """The caption, and the sentences of a pinned result's that differ from it."""
    differing = [one for one in re.split(r"(?<=\.) ", pinned) if one not in caption]
    return f"{caption} Pinned: {' '.join(differing) or 'the same.'}"


def _model_settings(request: Request, swept: Collection[str]) -> list[str]:
    """All of a family's settings that matter. Of a file's, only those that were given."""
    given = values = request.model.changed(model_defaults(request.shared.T))
    if not request.from_file:
        values = {name: value for name, value in request.model.values().items() if matters(name, given)}
    if "beta" not in given and (request.shared.T is not None or "T" in swept):
        values.pop("beta", None)  # It is 1 only so that T alone sets the temperature.
    shared = {name: value for name, value in request.shared.changed().items() if name != "reference"}
    return [*_stated(request.model, values, swept), *_stated(request.shared, shared, swept)]


def _methods(request: Request, methods: Sequence[str], swept: Collection[str]) -> Iterator[str]:
    """A sentence for each group of methods with the same settings."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for method in methods:
        if settings := request.solvers.get(method):
            usual = {name: value for name, value in settings.values().items() if name in ALWAYS_STATED}
            own = {name.removeprefix(f"{method}.") for name in swept} | request.model.declared().keys()
            if stated := tuple(_stated(settings, usual | settings.changed(), own)):
                groups.setdefault(stated, []).append(METHODS[method].label)
    return (_sentence(", ".join(labels), stated) for stated, labels in groups.items())


def _against(references: Sequence[str]) -> list[str]:
    labels = " or ".join(METHODS[name].label for name in references)
    return [f"Errors are measured against {labels}."] if labels else []


def _stated(settings: Settings, values: dict[str, Value], left_out: Collection[str]) -> Iterator[str]:
    for name, value in values.items():
        if name not in left_out and value is not None:
            text = precise(value) if isinstance(value, float) else shortened(spell(value), LONGEST_VALUE)
            yield f"{settings.declared()[name].label}\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{text}"


def _sentence(subject: str, settings: Sequence[str]) -> str:
    return f"{subject}: {', '.join(settings)}." if settings else f"{subject}."
