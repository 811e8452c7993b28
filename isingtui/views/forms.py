"""The fields of the views' forms, all derived from the declared settings."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from engine.clamps import parse_clamps
from engine.errors import SettingError
from engine.families import FAMILIES
from engine.methods import METHODS
from engine.request import usable_settings
from engine.settings import About, Setting, spell
from isingtui.charset import UNICODE
from isingtui.figures.inks import ink_of
from isingtui.session import Session
from isingtui.widgets.fields import Field

TICK = "method:"
"""Starts the name of a method's tick box."""


def choice(
    name: str, text: str, choices: Iterable[str], about: str, label: str = "", shown: str = ""
) -> Field:
    return Field(name, Setting(label or name, str, text, About(about), tuple(choices)), text, label, shown)


def declared(session: Session, name: str, setting: Setting) -> Field:
    label = setting.label if UNICODE and "." not in name else name
    return Field(name, setting, session.text(name, setting.default), label)


def model_fields(session: Session) -> Iterator[Field]:
    family = FAMILIES.get(session.source)
    about = family.summary if family else f"The file {session.source}"
    yield choice("family", session.source, session.sources, about, shown=Path(session.source).name)
    for name, setting in session.model_settings().items():
        yield declared(session, name, setting)


def solver_fields(session: Session, offered: Iterable[str], chosen: Collection[str]) -> Iterator[Field]:
    for name in offered:
        method = METHODS[name]
        setting = Setting(name, bool, False, About(method.summary))
        yield Field(TICK + name, setting, spell(name in chosen), method.label, ink=ink_of(name))
    for name, setting in session.solver_settings(chosen).items():
        yield replace(declared(session, name, setting), indented=not setting.about.symbol)


def every_method() -> list[str]:
    return [name for name, method in METHODS.items() if method.kind != "choice"]


def ticked(chosen: Collection[str], name: str, text: str) -> tuple[str, ...]:
    """The chosen methods after a tick box has changed."""
    method = name.removeprefix(TICK)
    if not (methods := tuple(m for m in METHODS if (text == "true" if m == method else m in chosen))):
        raise SettingError("Keep at least one method.")
    return methods


def apply(session: Session, name: str, text: str) -> None:
    """Check a field's text and store it."""
    if name == "family":
        session.source = text
        return
    value = usable_settings(session.source, METHODS)[name].check(text)
    if name == "clamp" and text:
        parse_clamps(text)
    session.set(name, "" if value is None else spell(value))
