"""The Sweep view's own fields: which of the shared model's settings are swept, and how often."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import cast

from engine.errors import EngineError, SettingError
from engine.experiments.axes import SweepAxis, parse_axis
from engine.experiments.plan import INSTANCES, SweepPlan
from engine.experiments.presets import PRESETS
from engine.settings import About, Setting, spell
from isingtui.explorer.session import Session
from isingtui.explorer.state import USUAL_AXIS, State
from isingtui.explorer.views import forms
from isingtui.explorer.widgets.fields import Field, plain_number
from isingtui.figures.sweep import Statistic
from isingtui.reports.sweep import preset_of

CUSTOM, NOTHING = "custom", "none"
INVITATION = "Pick a ready-made sweep, with its model. Your own is kept."
VALUES = About("A list (0.2,0.5,1 or 0,2;0,5) or start:stop:count (0.1:2:20).")
STATISTICS: dict[str, str] = {
    "auto": "The median for χ and times, and else the mean.",
    "mean": "Mean ± sd.",
    "median": "Median and quartiles.",
}
SCHEDULER = Setting("scheduler", str, "", About("A Dask scheduler's address, or local. Empty: threads."))


def plan_fields(state: State) -> Iterator[Field]:
    preset, instances = _preset(state), state.instances
    with suppress(EngineError):
        instances = state.plan().instances
    own = {CUSTOM: "Your own sweep."} if preset == CUSTOM or state.custom else {}
    presets = own | {name: row.summary for name, row in PRESETS.items()}
    about = INVITATION if preset == CUSTOM else presets[preset]
    yield forms.choice("preset", preset, presets, about, _pick_preset)
    yield from () if state.several else _axis_fields(state)
    yield Field("instances", INSTANCES, instances, _set_instances)
    yield forms.observables_field(state)
    statistic = forms.choice("show", state.statistic, STATISTICS, STATISTICS[state.statistic], _set_statistic)
    yield replace(statistic, minor=True, given=state.statistic != "auto")
    yield Field(
        "scheduler", SCHEDULER, state.scheduler, _set_scheduler, minor=True, given=bool(state.scheduler)
    )


def model_fields(session: Session, state: State) -> Iterator[Field]:
    """A set of models has no settings to show, and picking one model leaves the set."""
    if several := state.several:
        about = f"A set of {len(several.cases):,} models. Pick a family to sweep that instead."
        yield forms.source_field(several.name, session.sources, about, partial(_leave_set, several))
        return
    if temperatures := dict(state.usable_axes).get("T"):  # which change the default of β
        state = state.with_value("T", temperatures[0])
    for field in forms.model_fields(session, state):
        if field.name == "beta" and temperatures:
            yield replace(field, minor=True, given=field.value != 1)
        else:
            yield replace(field, minor=True) if field.name == "T" else field


def solver_fields(state: State) -> Iterator[Field]:
    ticked = state.swept_methods
    return forms.solver_fields(state, "sweep", list(dict.fromkeys([*forms.every_method(), *ticked])))


def _axis_fields(state: State) -> Iterator[Field]:
    axes, sweepable = {axis.name: axis for axis in state.usable_axes}, _sweepable(state)
    for slot, name in enumerate([*axes, NOTHING][: max(len(axes), 2)]):
        names = (other for other in (*sweepable, name) if other == name or other not in axes)
        free = {other: state.usable_settings[other].about.help for other in names if other != NOTHING}
        pick = partial(_pick_axis, slot)
        if slot:
            about = "A further setting to vary, with a curve for each value."
            free = {NOTHING: "One curve for each method."} | free
            yield forms.choice(f"curves {slot}", name, free, about, pick, "curves")
        else:
            yield forms.choice("x axis", name, free, "The setting along the horizontal axis.", pick)
        if name in axes:
            setting = Setting(name, str, "", VALUES)
            yield Field(f"{name} values", setting, axes[name].text, partial(_set_values, name), "  values")


def _preset(state: State) -> str:
    with suppress(EngineError):
        return preset_of(state.plan()) or CUSTOM
    return CUSTOM


def _own_sweep(state: State) -> State | None:
    return replace(state, custom=None) if _preset(state) == CUSTOM else state.custom


def _pick_preset(state: State, name: str) -> State:
    """The user's own sweep is set aside, and `CUSTOM` brings it back."""
    own = _own_sweep(state)
    if name in PRESETS:
        return replace(state.with_plan(SweepPlan.parse(name, {})), custom=own)
    return state.with_sweep_of(own) if own else state


def _leave_set(several: SweepPlan, state: State, source: str) -> State:
    if source == several.name:
        return state
    return replace(state, source=source, several=None, custom=_own_sweep(state))


def _pick_axis(slot: int, state: State, name: str) -> State:
    """An axis that is picked again has the values that it had."""
    axes, first = list(state.usable_axes), slot == 0
    spare = {**state.spare_axes, **{(first, axis.name): axis for axis in axes[slot : slot + 1]}}
    picked = (
        [] if name == NOTHING else [spare.get((first, name)) or _usual_axis(state, name, 10 if first else 3)]
    )
    return replace(state, axes=(*axes[:slot], *picked, *axes[slot + 1 :]), spare_axes=spare)


def _set_values(name: str, state: State, text: str) -> State:
    """Between colons, semicolons or bare spaces, a comma is a decimal mark."""
    if not re.search(r"[:;]|,\s|\s,", text):
        text = ";".join(text.split())
    whole = state.usable_settings[name].kind is int
    for typed, meant in ((":", ":"), (";", ",")):
        if typed in text:
            text = meant.join(plain_number(piece, whole) for piece in text.split(typed))
    entered = _axis(state, name, text.replace("−", "-"))
    return replace(state, axes=tuple(entered if axis.name == name else axis for axis in state.usable_axes))


def _set_instances(state: State, text: str) -> State:
    return replace(state, instances=cast(int | None, INSTANCES.check(text)))


def _set_statistic(state: State, name: str) -> State:
    return replace(state, statistic=cast(Statistic, name))


def _set_scheduler(state: State, text: str) -> State:
    return replace(state, scheduler=text or None)


def _axis(state: State, name: str, given: object) -> SweepAxis:
    if (axis := parse_axis(name, state.usable_settings[name], given)) is None:
        raise SettingError(f"Give {name} several values. {VALUES.help}")
    return axis


def _sweepable(state: State) -> list[str]:
    settings = state.model_settings | forms.solver_settings(state, state.swept_methods)
    return [
        name
        for name, setting in settings.items()
        if setting.numeric
        and (setting.default is not None or setting.about.usual)
        and name not in ("instance", "dimensions")
    ]


def _usual_axis(state: State, name: str, count: int) -> SweepAxis:
    """A first guess: the range of the setting's slider, or else up to its present value."""
    setting = state.usable_settings[name]
    if name == USUAL_AXIS.name and count > 3:
        return USUAL_AXIS
    if setting.about.usual:
        high = setting.about.usual[1]
        first, last = (0.0, 0.9 * high) if setting.about.below == high else (high / 10, high)
        return _axis(state, name, f"{spell(first)}:{spell(last)}:{count}")
    value = float(state.value(name, setting.default, state.swept_methods) or count)
    if setting.kind is int:
        last = max(int(value), 4)
        step = 2 * max(last // (2 * count), 1)  # even, which regular graphs need of n
        return _axis(state, name, sorted(range(last, 1, -step)[:count]))
    lower = (float(f"{value / 10**k:g}") for k in (1, 2))
    return _axis(state, name, [value, *(max(one, setting.about.low or 0) for one in lower)])
