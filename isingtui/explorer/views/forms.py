"""The fields of the views' forms, derived from the declared settings. Each carries its own edit."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from engine.families import FAMILIES
from engine.families.bonds import matters
from engine.formats import FORMATS
from engine.method import Method
from engine.methods import METHODS
from engine.model import IsingModel
from engine.model.basis import Basis
from engine.model.clamp_text import parse_clamps
from engine.observables import OBSERVABLES, observables_named
from engine.plugins.registry import absent
from engine.request import Shared
from engine.settings import About, SeededSettings, Setting, Settings, spell
from engine.wording import counted
from isingtui.charset import UNICODE
from isingtui.explorer.session import Session
from isingtui.explorer.state import USUAL_METHODS, State
from isingtui.explorer.widgets.fields import Edit, Field, Option
from isingtui.figures.inks import ink_of

HIDDEN = ("correlations", "edge_correlations", "stability", "seed", "instance", "solver_seed")
"""The methods' settings that no form shows as they are."""
MINOR = ("j0", "j", "jth", "dimensions", "spread", "seed", "instance", "clamp")
"""The families' settings that are folded away. Of the methods', all are but those that have a symbol."""
GROUPS = ("exact", "nearly exact", "fixed point", "bounding", "sampling", "counting")
OBSERVED = Setting("observables", str, "", About("Energy, specific heat and the like. Space lists them."))


def choice(
    name: str, value: str, choices: Mapping[str, str], about: str, edit: Edit, label: str = ""
) -> Field:
    """`choices` gives each one's line in the list."""
    setting = Setting(label or name, str, value, About(about), tuple(choices))
    options = tuple(Option(one, one, meaning) for one, meaning in choices.items())
    return Field(name, setting, value, edit, label, options=options)


def declared(state: State, name: str, setting: Setting, methods: Iterable[str] = ()) -> Field:
    """The field of a setting of the model or of the methods."""
    method, _, plain = name.rpartition(".")
    label = f"{METHODS[method].label} {_label(setting)}" if method else _label(setting)
    value = state.value(name, setting.default, methods)
    given = value != setting.default or name in state.models.get(state.source, ())
    return Field(
        name,
        replace(setting, name=name) if method else setting,
        value,
        lambda state, text: state.with_value(name, text),
        label,
        given=given or bool(method and plain in state.solvers),
    )


def own_fields(
    state: State, group: type[Settings], main: Collection[str], resolved: Mapping[str, str] = {}
) -> Iterator[Field]:
    """The fields of a view's own settings. All but the `main` ones are folded away."""
    values = state.own(group).values()
    for name, setting in group.declared().items():
        edit, minor = partial(_set_own, group, name), name not in main
        given = values[name] != setting.default
        field = Field(name, setting, values[name], edit, _label(setting), minor=minor, given=given)
        yield field.resolved_to(resolved.get(name, ""))


def source_field(current: str, sources: Iterable[str], about: str, edit: Edit) -> Field:
    names = dict.fromkeys([*sources, current], "")
    field = choice("family", current, names, about, edit, "family" if current in FAMILIES else "model")
    return replace(field, shown=Path(current).name, options=tuple(map(_source_option, names)))


def model_fields(session: Session, state: State) -> Iterator[Field]:
    family, settings, read = FAMILIES.get(state.source), state.model_settings, session.read_model
    about = family.summary if family else read.origin if read else state.source
    yield source_field(state.source, session.sources, about, lambda old, new: replace(old, source=new))
    if family:
        names = [name for name in settings if matters(name, state.models.get(state.source, {}))]
        yield from (replace(_of_model(state, name), minor=name in MINOR) for name in names)
        return
    yield from (_of_model(state, name) for name in ("beta", "T"))
    clamp = declared(state, "clamp", settings["clamp"])
    yield replace(clamp, edit=partial(_set_clamp, read.spins if read else "pm1"))
    for name, resolved in _reading(state, read).items():
        if name not in ("beta", "T", "clamp"):
            yield replace(declared(state, name, settings[name]), minor=True).resolved_to(resolved)


def solver_fields(
    state: State, command: str, offered: Sequence[str], resolved: Mapping[str, str] = {}
) -> Iterator[Field]:
    """The view's usual methods and any other that is ticked, a list of the rest, and their settings."""
    chosen, usual = state.methods[command], USUAL_METHODS[command]
    for name in offered:
        setting = Setting(name, bool, False, About(METHODS[name].summary))
        tick = partial(_tick, command, name)
        field = Field(f"method:{name}", setting, name in chosen, tick, METHODS[name].label, ink=ink_of(name))
        yield replace(field, minor=name not in usual, given=name in chosen)
    if others := len(set(offered) - {*usual, *chosen}):
        setting = Setting("Methods", str, "", About("Space lists every method, by its kind."))
        options = sorted(map(_method_option, offered), key=lambda option: GROUPS.index(option.group))
        label, edit = f"+ {counted(others, 'more method')}", partial(_set_methods, command)
        field = Field("methods", setting, ",".join(chosen), edit, label, options=tuple(options))
        yield replace(field, several=True, button=True)
    for name, setting in solver_settings(state, chosen).items():
        field = declared(state, name, setting, chosen)
        yield replace(field, minor=not setting.about.symbol).resolved_to(resolved.get(name, ""))


def observables_field(state: State) -> Field:
    options = tuple(Option(row.name, row.title, row.hint) for row in OBSERVABLES.values())
    shown = " ".join(OBSERVABLES[name].symbol for name in state.observables)
    field = Field("observables", OBSERVED, ",".join(state.observables), _set_observables, "observe", shown)
    return replace(field, options=options, several=True)


def solver_settings(state: State, methods: Collection[str]) -> dict[str, Setting]:
    """The settings that these methods show in a form. One with differing defaults appears per method."""
    owners: dict[str, dict[str, Setting]] = defaultdict(dict)
    for method in sorted(methods, key=lambda name: METHODS[name].kind != "fixed point"):
        for name, setting in METHODS[method].settings.declared().items():
            if name not in HIDDEN:
                owners[name][f"{method}.{name}"] = setting
    shown: dict[str, Setting] = {}
    for name, single in owners.items():
        first = next(iter(single.values()))
        if name in state.model_settings or any(one.default != first.default for one in single.values()):
            shown |= single
        else:
            shown |= {name: first} | {key: s for key, s in single.items() if key in state.solvers}
    if any(issubclass(METHODS[method].settings, SeededSettings) for method in methods):
        shown["solver_seed"] = SeededSettings.declared()["solver_seed"]
    return shown | {"reference": Shared.declared()["reference"]}


def every_method() -> list[str]:
    return [name for name, method in METHODS.items() if not (method.candidates or absent("method", name))]


def _of_model(state: State, name: str) -> Field:
    """Beside a temperature, β is none, and neither row may let it pass for one."""
    field = declared(state, name, state.model_settings[name])
    if name not in ("beta", "T") or state.value("T") is None:
        return field
    if name == "beta":
        field = replace(field, label=f"{field.label} scale")
        about = "With T, it is only a scale, and no temperature. 1 gives the usual units."
    elif (beta := state.value("beta")) != 1:
        about = f"The model is also scaled by beta = {spell(beta)}. Set that to 1 for the usual units."
    else:
        return field
    return replace(field, setting=replace(field.setting, about=replace(field.setting.about, help=about)))


def _reading(state: State, read: IsingModel | None) -> dict[str, str]:
    """The settings that bear on the file, with what they came to; and any that is given, and may be wrong."""
    row = FORMATS.get(str(state.value("format")))
    offered = row.settings if row and not (read and read.reading.get("format") == row.name) else ()
    used = read.reading if read else {}
    names = ("format", *used, *offered, *state.models.get(state.source, ()))
    return {name: used.get(name, "") for name in names}


def _label(setting: Setting) -> str:
    return (setting.label if UNICODE else setting.name).replace("_", " ")


def _source_option(source: str) -> Option:
    if not (family := FAMILIES.get(source)):
        return Option(source, Path(source).name, source, "opened")
    group = "lattices" if "side" in family.settings.declared() else "graphs"
    return Option(source, source, family.summary, group)


def _method_option(name: str) -> Option:
    return Option(name, METHODS[name].label, METHODS[name].summary, _group(METHODS[name]))


def _group(method: Method) -> str:
    if method.nearly_exact or method.candidates:
        return "nearly exact"
    return "bounding" if method.bounding else method.kind


def _tick(command: str, method: str, state: State, text: str) -> State:
    others = set(state.methods[command]) - {method}
    return _set_methods(command, state, ",".join(others | {method} if text == "true" else others))


def _set_methods(command: str, state: State, text: str) -> State:
    return state.with_methods(command, (name for name in METHODS if name in text.split(",")))


def _set_clamp(spins: Basis, state: State, text: str) -> State:
    parse_clamps(text, spins)  # so that a refusal names this model's states
    return state.with_value("clamp", text)


def _set_observables(state: State, text: str) -> State:
    return replace(state, observables=observables_named(text))


def _set_own(group: type[Settings], name: str, state: State, text: str) -> State:
    return state.with_own(group, name, text)
