"""One field of a form: how it looks, and what an arrow key or a click on its slider makes of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from engine.errors import SettingError
from engine.settings import Setting, Value, spell
from isingtui.explorer.state import State
from isingtui.figures.inks import COOL, GUIDE, RED, Ink, Look
from isingtui.tables import printable

TAB_STOPS = (10, 15)
VALUE_WIDTH = 5

Edit = Callable[[State, str], State]
"""The state with a field's new text taken in. Raises `EngineError` to reject it."""


@dataclass(frozen=True)
class Field:
    name: str
    setting: Setting
    value: Value
    edit: Edit = field(compare=False)
    label: str = ""
    shown: str = ""
    """What stands in place of `text`, such as a file's name in place of its path."""
    indented: bool = False
    """Among long labels, its value lines up with theirs."""
    ink: Ink | None = None
    """Makes it a tick box in this ink. Tick boxes share lines."""

    @property
    def text(self) -> str:
        return "" if self.value is None else spell(self.value)

    @property
    def typed(self) -> bool:
        """Whether its value is typed, rather than picked from a few."""
        return not self.setting.choices and self.setting.kind is not bool

    @property
    def hint(self) -> str:
        named = "" if self.ink else f"{self.setting.name} · "
        return named + self.setting.about.help

    def value_column(self, width: int) -> int:
        """Where the value starts: at the next tab stop after the label, if that leaves it room."""
        needed = cell_len(self.label or self.name) + 1
        stop = TAB_STOPS[self.indented and TAB_STOPS[1] + len(self.text) <= width]
        return max(needed, stop)

    def nudged(self, steps: int) -> str | None:
        """The text after `steps` presses of the right arrow, or None if it cannot move."""
        setting = self.setting
        if setting.kind is bool:
            return spell(not self.value)
        if setting.choices:
            choices = ("",) * setting.optional + setting.choices
            place = choices.index(self.text) if self.text in choices else 0
            return choices[(place + (1 if steps > 0 else -1)) % len(choices)]
        if (value := self._number()) is None:
            if setting.about.usual:  # An empty slider is a factor, which starts at 1.
                return self._accepted(1)
            return "0" if setting.kind is int and not self.text else None
        step = setting.about.step or (1 if setting.kind is int else None)
        return self._accepted(value + steps * step if step else _along_decades(value, steps))

    def slid(self, column: int, width: int) -> str | None:
        """The text after a click at this column, or None if the slider is not there."""
        track, usual = self._track(width), self.setting.about.usual
        if not usual or column not in track:
            return None
        step = self.setting.about.step or 1
        value = usual[0] + (usual[1] - usual[0]) * track.index(column) / (len(track) - 1)
        return self._accepted(round(value / step) * step)

    def segments(self, width: int, look: Look, invalid: bool) -> list[Segment]:
        label, quiet = self.label or self.name, look.style(GUIDE)
        if self.ink:
            ticked = self.text == "true"
            style = look.style(self.ink) if ticked else quiet
            return [Segment(f"[{self.ink.marker if ticked else ' '}] {label}", style)]
        room = width - self.value_column(width)
        value = printable(self.shown or self.text)
        value = value if len(value) <= room else value[: max(room - 1, 0)] + "…"
        wrong = look.style(RED) + Style(bold=True) if invalid else None
        parts = [
            Segment(label.ljust(self.value_column(width) - 1) + ("!" if invalid else " "), wrong),
            Segment(value.ljust(VALUE_WIDTH), wrong or Style(bold=True)) if value else Segment("–", quiet),
        ]
        track, usual = self._track(width), self.setting.about.usual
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


def _along_decades(value: float, steps: int) -> float:
    """Along 1, 2, 5, 10, 20, …"""
    rung = min(max(round(3 * math.log10(value)) + steps, -900), 900) if value > 0 else 0
    return (1, 2, 5)[rung % 3] * 10.0 ** (rung // 3)
