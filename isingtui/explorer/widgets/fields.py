"""One field of a form: how it looks, and what an arrow key or a click on its slider makes of it."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

from engine.errors import SettingError
from engine.settings import Setting, Value, spell
from isingtui.explorer.state import State
from isingtui.figures.inks import COOL, GUIDE, RED, Ink, Look
from isingtui.tables import printable

VALUE_WIDTH = 5
ROOMY = 26
"""A form this wide has a wider column of labels."""

Edit = Callable[[State, str], State]
"""The state with a field's new text taken in. Raises `EngineError` to reject it."""


class Option(NamedTuple):
    """One of the things that a field's list offers."""

    name: str
    label: str
    about: str = ""
    group: str = ""


@dataclass(frozen=True)
class Field:
    name: str
    setting: Setting
    value: Value
    edit: Edit = field(compare=False)
    label: str = ""
    shown: str = ""
    """What stands in place of `text`, such as a file's name in place of its path."""
    resolved: str = ""
    """What a value that is `auto` or empty came to."""
    minor: bool = False
    """It is folded away, unless it has been `given` a value."""
    given: bool = False
    ink: Ink | None = None
    """Makes it a tick box in this ink. Tick boxes share lines."""
    options: tuple[Option, ...] = ()
    """What its list offers, where that is more than the names of the setting's choices."""
    several: bool = False
    """Its text names any number of its options, with commas between."""
    button: bool = False
    """Only its label shows."""
    path: bool = False
    """Its text names a file, so a digit is not meant for it unless it is being edited."""

    @property
    def text(self) -> str:
        return "" if self.value is None else spell(self.value)

    @property
    def listed(self) -> tuple[Option, ...]:
        return self.options or tuple(Option(name, name) for name in self.setting.choices)

    @property
    def typed(self) -> bool:
        """Whether its value is typed, rather than picked from a few."""
        return not (self.listed or self.button or self.setting.kind is bool)

    @property
    def hint(self) -> str:
        if self.ink or self.button:
            return self.setting.about.help
        resolved = f" ({self.text or 'by default'}: {self.resolved})" if self.resolved else ""
        return f"{self.setting.name}{resolved} · {self.setting.about.help}"

    def resolved_to(self, value: str) -> "Field":
        """With what it came to, if it was left open."""
        return replace(self, resolved=value) if self.text in ("", "auto") else self

    def value_column(self, width: int) -> int:
        return max(cell_len(self.label or self.name) + 1, _usual_column(width))

    def juts(self, width: int) -> bool:
        """Whether its label is too long for the usual column of values."""
        return not (self.ink or self.button) and self.value_column(width) > _usual_column(width)

    def read(self, typed: str) -> str:
        """Typed text as the setting takes it."""
        return plain_number(typed, self.setting.kind is int) if self.setting.numeric else typed.strip()

    def nudged(self, steps: int, times: int = 1) -> str | None:
        """The text after `times` presses of an arrow that is worth `steps`, or None if it cannot move."""
        setting = self.setting
        if setting.kind is bool:
            return spell(not self.value) if times % 2 else None
        if setting.choices:
            choices = ("",) * setting.optional + setting.choices
            place = choices.index(self.text) if self.text in choices else 0
            return choices[(place + (times if steps > 0 else -times)) % len(choices)]
        if (value := self._number()) is None:
            if setting.about.usual:  # An empty slider is a factor, which starts at 1.
                return self._accepted(1)
            return "0" if setting.kind is int and not self.text else None
        step = setting.about.step or (1 if setting.kind is int else None)
        farthest_first = range(steps * times, 0, -1 if steps > 0 else 1)
        values = (value + count * step if step else _along_decades(value, count) for count in farthest_first)
        return next(filter(None, map(self._accepted, values)), None)

    def slid(self, column: int, width: int) -> str | None:
        """The text after a click at this column, or None if the slider is not there."""
        track, usual = self._track(width), self.setting.about.usual
        if not usual or column not in track:
            return None
        step = self.setting.about.step or 1
        value = usual[0] + (usual[1] - usual[0]) * track.index(column) / (len(track) - 1)
        return self._accepted(round(value / step) * step)

    def segments(self, width: int, look: Look, invalid: bool, flush_right: bool) -> list[Segment]:
        label, quiet = self.label or self.name, look.style(GUIDE)
        if self.button:
            return [Segment(label, quiet)]
        if self.ink:
            ticked = self.text == "true"
            style = look.style(self.ink) if ticked else quiet
            return [Segment(f"[{self.ink.marker if ticked else ' '}] {label}", style)]
        column, track, usual = self.value_column(width), self._track(width), self.setting.about.usual
        value = printable(self.shown or self.resolved or self.text) or "–"
        if flush_right and not track:
            column = max(width - cell_len(value), min(cell_len(label) + 1, width - VALUE_WIDTH))
        wrong = look.style(RED) + Style(bold=True) if invalid else None
        style = wrong or (Style(bold=True) if self.text and not self.resolved else quiet)
        parts = [
            Segment(_fitted(label, column - 1) + ("!" if invalid else " "), wrong),
            Segment(_fitted(value, (track.start - 1 if track else width) - column), style),
        ]
        if track and usual and (number := self._number()) is not None:
            place = round(min(max((number - usual[0]) / (usual[1] - usual[0]), 0), 1) * (len(track) - 1))
            parts += [
                Segment(f" {'━' * place}●", look.style(COOL)),
                Segment("─" * (len(track) - 1 - place), quiet),
            ]
        return parts

    def _track(self, width: int) -> range:
        start = self.value_column(width) + max(VALUE_WIDTH, len(self.text)) + 1
        return (
            range(start, width)
            if self.setting.about.usual and self.text and not self.shown and width - start >= 4
            else range(0)
        )

    def _number(self) -> float | None:
        return self.value if self.setting.numeric and isinstance(self.value, int | float) else None

    def _accepted(self, value: float) -> str | None:
        about = self.setting.about
        value = min(max(value, -math.inf if about.low is None else about.low), about.high or math.inf)
        if self.setting.kind is float:
            value = round(value, 10) + 0.0 if about.step else float(f"{value:.10g}")
        try:
            return spell(self.setting.check(value))
        except SettingError:
            return None


def plain_number(typed: str, whole: bool = False) -> str:
    """One comma is a decimal mark, unless it groups the thousands of a `whole` number. A fraction is divided.

    >>> plain_number(" −0,7"), plain_number("1,000", whole=True), plain_number("1,000,000")
    ('-0.7', '1000', '1000000')
    >>> plain_number("1/4")
    '0.25'
    """
    text = typed.strip().replace("−", "-")
    if "/" in text:
        with suppress(ValueError, ZeroDivisionError):
            above, below = (float(plain_number(part, whole)) for part in text.split("/"))
            return f"{above / below:.10g}"
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text) and (whole or text.count(",") > 1):
        return text.replace(",", "")
    return text.replace(",", ".") if text.count(",") == 1 and "." not in text else text


def _usual_column(width: int) -> int:
    return 12 if width >= ROOMY else 10


def _fitted(text: str, room: int) -> str:
    room = max(room, 1)
    return set_cell_size(text, room) if cell_len(text) <= room else set_cell_size(text, room - 1) + "…"


def _along_decades(value: float, steps: int) -> float:
    """Along 1, 2, 5, 10, 20, …"""
    rung = min(max(round(3 * math.log10(value)) + steps, -900), 900) if value > 0 else 0
    return (1, 2, 5)[rung % 3] * 10.0 ** (rung // 3)
