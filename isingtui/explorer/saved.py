"""Where the explorer left off, kept as plain data in the user's data folder.

What is read back is checked as if it had been typed. It names families and methods, and never loads one. Nor
does it hold a scheduler's address, so that a start never dials one unasked.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

import msgspec

from engine.errors import EngineError
from engine.experiments.axes import parse_axis
from engine.experiments.cases import Case
from engine.experiments.plan import INSTANCES, SweepPlan
from engine.families import FAMILIES
from engine.methods import METHODS
from engine.observables import OBSERVABLES
from engine.runtime.atomic import atomic_write
from engine.settings import Value
from isingtui.explorer.history import History
from isingtui.explorer.preferences import data_folder
from isingtui.explorer.session import Session
from isingtui.explorer.state import USUAL_METHODS, State
from isingtui.figures.sweep import Statistic

MAX_BYTES = 10**7
PATHS = ("fields", "evidence", "table", "graph")
"""The settings that name files."""
_REJECTED = (EngineError, KeyError, ValueError, OSError)


class _Set(msgspec.Struct):
    source: str
    values: dict[str, str]
    cases: dict[str, tuple[str, dict[str, str]]]


class _Choices(msgspec.Struct):
    """A `State`, as data."""

    source: str = State.source
    models: dict[str, dict[str, Value]] = {}
    solvers: dict[str, Value] = {}
    methods: dict[str, list[str]] = {}
    groups: dict[str, dict[str, Value]] = {}
    axes: dict[str, list[int | float]] = {}
    several: _Set | None = None
    custom: "_Choices | None" = None
    aside: "_Choices | None" = None
    instances: int | None = None
    observables: list[str] = []
    statistic: Statistic = "auto"
    rescaled: frozenset[tuple[str, str]] = frozenset()


class _Place(msgspec.Struct):
    choices: _Choices
    view: str = ""
    working_folder: str = ""
    """That from which its paths start."""
    picked_folder: str = "."


def save(session: Session) -> None:
    """A home that cannot be written is no reason to fail."""
    with suppress(OSError, EngineError):
        place = _Place(_choices(session.state), session.view, str(Path.cwd()), str(session.folder))
        text = json.dumps(msgspec.to_builtins(place)).encode()  # which, unlike msgspec's, takes any file name
        if text != _stored():
            data_folder().mkdir(parents=True, exist_ok=True)
            _file().touch(mode=0o600)
            with atomic_write(_file()) as file:
                file.write(text)


def restore(session: Session) -> None:
    """Bring back all that still makes sense. What is damaged leaves the session as it is."""
    try:
        place = msgspec.convert(json.loads(_stored()), _Place)
        moved = place.working_folder != str(Path.cwd())
        state = _state(place.choices, session.fresh, place.working_folder if moved else "")
    except (ValueError, RecursionError, OSError, msgspec.ValidationError):
        return
    session.history, session.restored = History(state), True
    session.view, session.folder = place.view, session.folder if moved else Path(place.picked_folder)
    if place.choices.source not in FAMILIES and state.source in FAMILIES:
        session.greeting = f"{place.choices.source}, where you left off, is not there now."
    elif _choices(state) != _choices(session.fresh):
        session.greeting = "This is where you left off. R resets the settings."


def forget() -> None:
    with suppress(OSError):
        _file().unlink()


def _file() -> Path:
    return data_folder() / "explorer.json"


def _stored() -> bytes:
    with suppress(OSError):
        if _file().is_file() and _file().stat().st_size <= MAX_BYTES:
            return _file().read_bytes()
    return b""


def _choices(state: State) -> _Choices:
    plan = state.several
    cases = {label: (case.source, dict(case.values)) for label, case in plan.cases.items()} if plan else {}
    return _Choices(
        state.source,
        {source: dict(values) for source, values in state.models.items() if values or source not in FAMILIES},
        dict(state.solvers),
        {command: list(names) for command, names in state.methods.items()},
        {name: dict(values) for name, values in state.groups.items()},
        {axis.name: list(axis.values) for axis in state.usable_axes},
        _Set(plan.source, plan.assignments(), cases) if plan else None,
        _choices(state.custom) if state.custom else None,
        _choices(State(solvers=state.aside[0], observables=state.aside[1])) if state.aside else None,
        state.instances,
        list(state.observables),
        state.statistic,
        state.rescaled,
    )


def _state(saved: _Choices, fresh: State, folder: str) -> State:
    """`folder` is where the saved paths start, if that is not the working folder."""
    state = replace(fresh, solvers=_with_values(replace(fresh, source=""), saved.solvers).solvers)
    for source, values in saved.models.items():
        if found := _located(source, folder):
            state = _with_values(state.with_model(found, {}, whole=False), _with_paths(values, folder))
    state = replace(state, source=_located(saved.source, folder) or fresh.source)
    for command in fresh.methods:
        with suppress(*_REJECTED):
            plugged = (name for name in fresh.methods[command] if name not in USUAL_METHODS[command])
            known = (name for name in saved.methods[command] if name in METHODS)
            state = state.with_methods(command, [*known, *plugged])
    with suppress(*_REJECTED):
        axes = (parse_axis(name, state.usable_settings[name], values) for name, values in saved.axes.items())
        state = replace(state, axes=tuple(filter(None, axes)) or fresh.axes)
    with suppress(*_REJECTED):
        state = replace(state, instances=cast(int | None, INSTANCES.check(saved.instances)))
    if aside := saved.aside and _state(saved.aside, fresh, folder):
        state = replace(state, aside=(aside.solvers, aside.observables))
    with suppress(*_REJECTED):
        state = replace(state, several=_plan(saved.several, state, folder) if saved.several else None)
    return replace(
        state,
        groups={name: _with_paths(values, folder) for name, values in saved.groups.items()},
        custom=_state(saved.custom, fresh, folder) if saved.custom else None,
        observables=tuple(name for name in dict.fromkeys(saved.observables) if name in OBSERVABLES),
        statistic=saved.statistic,
        rescaled=saved.rescaled,
    )


def _with_paths(values: Mapping[str, Value], folder: str) -> dict[str, Value]:
    """With the settings that name files made to lead to them from here."""
    found = {name: _file_at(str(values[name]), folder) for name in PATHS if name in values}
    return {name: found.get(name) or value for name, value in values.items()}


def _with_values(state: State, values: Mapping[str, Value]) -> State:
    for name, value in values.items():
        with suppress(*_REJECTED):
            state = state.with_value(name, value)
    return state


def _plan(saved: _Set, state: State, folder: str) -> SweepPlan | None:
    cases = {
        label: Case(found, values)
        for label, (source, values) in saved.cases.items()
        if (found := _located(source, folder))
    }
    return SweepPlan.parse(saved.source, saved.values, state.swept_methods, cases=cases) if cases else None


def _located(source: str, folder: str) -> str | None:
    return source if source in FAMILIES else _file_at(source, folder)


def _file_at(named: str, folder: str) -> str | None:
    """The path that leads from here to a file, if it is there."""
    path = os.path.join(folder, os.path.expanduser(named)) if folder else named  # noqa: PTH111, PTH118
    return path if os.path.isfile(os.path.expanduser(path)) else None  # noqa: PTH111, PTH113  (Path raises)
