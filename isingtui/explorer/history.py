"""The states that the explorer has been in, for undo and redo."""

import math
import time
from collections import deque
from pathlib import Path

from engine.settings import spell
from isingtui.explorer.state import State

DEPTH = 500
GESTURE_SECONDS = 1.0
"""Longer than keyboards wait before they repeat, so that a held key makes one step."""
NOUNS = {
    "methods": "the methods",
    "axes": "the axes",
    "instances": "the instances",
    "observables": "the observables",
    "aside": "the sweep's settings",
    "rescaled": "a plot's scale",
    "pins": "the pin",
    "paused": "halting or running the chain in Mixing",
}
"""What an undo calls these parts of the state."""


class History:
    def __init__(self, state: State) -> None:
        self.present = state
        self.past: deque[State] = deque(maxlen=DEPTH)
        self.future: list[State] = []
        self._gesture, self._changed_at = "", -math.inf

    def record(self, state: State, gesture: str = "") -> None:
        """Move on to `state`. Changes in quick succession that name the same `gesture` are one step."""
        if state == self.present:
            return
        now = time.monotonic()
        if not (gesture and gesture == self._gesture and now - self._changed_at < GESTURE_SECONDS):
            self.past.append(self.present)
        elif state == self.past[-1]:  # the gesture has come back to where it began
            self.past.pop()
            gesture = ""
        self.present, self.future, self._gesture, self._changed_at = state, [], gesture, now

    def go_back_to(self, state: State) -> None:
        """Like `record`; but if that is where the last step began, the step is undone instead."""
        if state is not self.present and self.past and state == self.past[-1]:
            self.undo()
        else:
            self.record(state)

    def undo(self) -> None:
        if self.past:
            self.future.append(self.present)
            self.present, self._gesture = self.past.pop(), ""

    def redo(self) -> None:
        if self.future:
            self.past.append(self.present)
            self.present, self._gesture = self.future.pop(), ""


def difference(before: State, after: State) -> str:
    """What changed, in a few words.

    >>> difference(State(), State().with_value("beta", 0.5))
    'beta 1 → 0.5'
    """
    if before.source != after.source:
        return f"{Path(before.source).name} → {Path(after.source).name}"
    given = (name for one in (before, after) for name in (*one.models.get(one.source, ()), *one.solvers))
    texts = {name: [_text(one, name) for one in (before, after)] for name in given}
    phrases = [f"{name} {old} → {new}" for name, (old, new) in texts.items() if old != new]
    own = [{item for values in one.groups.values() for item in values.items()} for one in (before, after)]
    phrases += sorted({name for name, _ in own[0] ^ own[1]})
    phrases += [noun for part, noun in NOUNS.items() if getattr(before, part) != getattr(after, part)]
    return ", ".join(phrases) or "a setting"


def _text(state: State, name: str) -> str:
    known = state.model_settings.get(name) or state.usable_settings.get(name)
    return spell(state.value(name, known.default if known else None)) or "none"
