"""How each mean has changed since a result was pinned."""

from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from engine.comparison import Comparison
from engine.methods import METHODS
from engine.model import IsingModel
from engine.request import Request, usable_settings
from engine.runtime.arrays import Floats
from engine.settings import Value, spell
from isingtui.figures import maps, solve
from isingtui.figures.data import NOT_CONVERGED, Axis, AxisLine, Figure, Plot, Series
from isingtui.figures.inks import ink_of

MOST_STEMS = 200


class Solved(Protocol):
    @property
    def request(self) -> Request: ...
    @property
    def model(self) -> IsingModel: ...
    @property
    def comparison(self) -> Comparison: ...


def differences(pinned: Solved, now: Solved) -> dict[str, Floats]:
    """By each method that gave means both times; by none, if the spins are not the same."""
    if not _same_spins(pinned.model, now.model):
        return {}
    return {
        method: solve.in_basis(now.model, result.means) - solve.in_basis(now.model, before.means)
        for method, result in now.comparison.results.items()
        if (before := pinned.comparison.results.get(method))
        if result.means is not None and before.means is not None
    }


def leading(found: dict[str, Floats], now: Solved, method: str | None) -> str:
    """That method if it is among those `found`; else the reference, or the first."""
    return next(name for name in (method, now.comparison.reference, *found) if name and name in found)


def label(pinned: Solved, now: Solved, method: str, terse: bool = False) -> str:
    """A difference has converged only if both of its terms have."""
    results = (one.comparison.results[method] for one in (pinned, now))
    doubt = "" if all(result.converged for result in results) else "?" if terse else NOT_CONVERGED
    return METHODS[method].label + doubt


def what_changed(pinned: Request, now: Request) -> str:
    """Such as `β 1 → 1.2`."""
    if pinned.source != now.source:
        return f"{pinned.name} → {now.name}"
    settings = usable_settings(now.source, [*pinned.solvers, *now.solvers])
    before, after = ({**one.model.values(), **one.assignments()} for one in (pinned, now))

    def text(values: dict[str, Value], name: str) -> str:
        return spell(values.get(name, settings[name].default)) or "none"

    names = (name for name in before | after if before.get(name) != after.get(name))
    return ", ".join(f"{settings[name].label} {text(before, name)} → {text(after, name)}" for name in names)


def figure(pinned: Solved, now: Solved, method: str | None = None) -> Figure:
    """One method's changes, on the model's layout; or if it has none, against the spin."""
    found, model, changed = differences(pinned, now), now.model, what_changed(pinned.request, now.request)
    title, symbol = (
        f"Change: {changed}" if changed else "Change since the pin",
        f"Δ{solve.mean_symbol(model)}",
    )
    if not found:
        same = _same_spins(pinned.model, model)
        blank = "No method has given means both times." if same else "The pinned model has other spins."
        return Plot(title, Axis(""), Axis(""), blank=blank)
    values = found[method := leading(found, now, method)]
    moved = (np.abs(values) > maps.LEAST_DIFFERENCE).any()
    if changed and not moved:
        title = f"Same means: {changed}"
    if model.layout is not None:
        picture = maps.on_layout(title, f"{label(pinned, now, method, terse=True)} {symbol}", model, values)
        return replace(picture, scale=maps.reach(model, values, maps.LEAST_DIFFERENCE) if moved else 1)
    series = Series(
        label(pinned, now, method),
        np.arange(float(model.n)),
        values,
        ink_of(method),
        "points",
        spread=(np.minimum(values, 0), np.maximum(values, 0)) if model.n <= MOST_STEMS else None,
        names=partial(solve.spin_name, model) if model.labelled else None,
        items=range(model.n),
    )
    return Plot(title, Axis("spin", whole=True), Axis(symbol), (series,), (AxisLine("y", 0),))


def _same_spins(one: IsingModel, other: IsingModel) -> bool:
    return one.n == other.n and one.names == other.names
