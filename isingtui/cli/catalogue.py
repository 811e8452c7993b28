"""`list`: families, methods, observables, presets, formats and their settings, from their declarations."""

from collections.abc import Iterable, Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from engine.errors import SettingError, suggestion
from engine.experiments.presets import PRESETS
from engine.families import FAMILIES
from engine.fitting import FIT_METHODS
from engine.fitting.settings import Assessing, Fitting
from engine.formats import FORMATS
from engine.formats.data.settings import DataReading
from engine.formats.settings import Reading
from engine.ground_states.settings import Search
from engine.methods import METHODS
from engine.observables import OBSERVABLES
from engine.request import Shared
from engine.sampling.settings import Sampling
from engine.settings import SeededSettings, Settings, spell
from isingtui.cli import output

OWN_SETTINGS: dict[str, type[Settings]] = {"sample": Sampling, "ground-state": Search}
"""Of the commands that have some."""


def run(name: str | None, as_json: bool) -> None:
    if as_json:
        output.print_json(_document(), "isingtui list")
    elif name:
        _print_one(name.lower())
    else:
        _print_all()


def _print_all() -> None:
    for title, table in (("Families", FAMILIES), ("Methods", METHODS)):
        _section(title, ((name, row.summary, _defaults(row.settings)) for name, row in table.items()))
    _section("Observables", ((name, row.hint, "") for name, row in OBSERVABLES.items()))
    _section("Presets", ((name, row.summary, _preset(name)) for name, row in PRESETS.items()))
    _section(
        "Formats",
        (
            (name, row.summary + " Also written." * row.written, " ".join(row.suffixes))
            for name, row in FORMATS.items()
        ),
    )
    _settings("Settings of model files", Reading)
    _settings("Settings of any model or method", Shared, SeededSettings)
    output.stdout.print("\nFor the meaning and range of each setting: isingtui list NAME")
    output.stdout.print("For those of a command: isingtui list sample, ground-state or fit")


def _print_one(name: str) -> None:
    """All that has the name: binder is both a preset and an observable."""
    if name not in (known := [*FAMILIES, *METHODS, *OBSERVABLES, *PRESETS, *FORMATS, *OWN_SETTINGS, "fit"]):
        raise SettingError(f"Nothing is called {name!r}. {suggestion(name, known)}")
    if name in OBSERVABLES:
        output.stdout.print(f"{name}: {OBSERVABLES[name].hint}")
    if preset := PRESETS.get(name):
        output.stdout.print(preset.summary)
        output.stdout.print(f"isingtui sweep {_preset(name)}", soft_wrap=True)
        if preset.cases:
            _section("Its models", ((label, _typed(*case), "") for label, case in preset.cases.items()))
    for row in (FAMILIES.get(name), METHODS.get(name)):
        if row:
            _settings(f"{name}: {row.summary}", row.settings)
    if name in FORMATS:
        _settings(f"{name}: {FORMATS[name].summary}", Reading)
    if name in OWN_SETTINGS:
        _settings(f"Settings of {name}", OWN_SETTINGS[name])
    if name == "fit":
        _section("Methods of fitting", ((name, row.summary, "") for name, row in FIT_METHODS.items()))
        _settings("Settings of a fit", Fitting, Assessing)
        _settings("Settings of tables of data", DataReading)


def _defaults(group: type[Settings]) -> str:
    common = SeededSettings.declared()
    return " ".join(f"{s.name}={spell(s.default)}" for s in group.declared().values() if s.name not in common)


def _preset(name: str) -> str:
    preset = PRESETS[name]
    options = f"--methods {','.join(preset.methods)} --instances {preset.instances}"
    options += f" --observables {','.join(preset.observables)}" if preset.observables else ""
    return f"{_typed(preset.source, preset.values)} {options}"


def _typed(source: str, values: Mapping[str, str]) -> str:
    return " ".join([source, *(f"{setting}={value}" for setting, value in values.items())])


def _settings(title: str, *groups: type[Settings]) -> None:
    settings = (setting for group in groups for setting in group.declared().values())
    _section(
        title,
        ((s.name, s.about.help, f"{s.allowed}; default {spell(s.default) or 'none'}") for s in settings),
    )


def _section(title: str, rows: Iterable[tuple[str, str, str]]) -> None:
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(style="cyan", min_width=17, no_wrap=True)
    for name, summary, detail in rows:
        table.add_row(Text(name), Text.assemble(summary, ("\n" + detail if detail else "", "dim")))
    output.stdout.print(f"\n{title}", style="bold")
    output.stdout.print(table)


def _document() -> dict[str, Any]:
    def settings(group: type[Settings]) -> dict[str, Any]:
        return {
            name: {"default": s.default, "allowed": s.allowed, "help": s.about.help}
            for name, s in group.declared().items()
        }

    return {
        "families": {
            name: {"summary": r.summary, "settings": settings(r.settings)} for name, r in FAMILIES.items()
        },
        "methods": {
            name: {"summary": r.summary, "settings": settings(r.settings), "provides": r.provides}
            for name, r in METHODS.items()
        },
        "observables": {name: {"summary": r.hint} for name, r in OBSERVABLES.items()},
        "presets": {name: {"summary": r.summary, "command": _preset(name)} for name, r in PRESETS.items()},
        "formats": {name: {"summary": r.summary, "suffixes": r.suffixes} for name, r in FORMATS.items()},
        "file_settings": settings(Reading),
    }
