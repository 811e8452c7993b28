"""Keeping a frequent request to a steady pace."""

import time
from collections.abc import Callable

from textual.timer import Timer
from textual.widget import Widget


class Throttle:
    """Calls an action at once if it has not run lately, and otherwise once, a little later."""

    def __init__(self, owner: Widget, interval: float, action: Callable[[], None]) -> None:
        self._owner, self._interval, self._action = owner, interval, action
        self._timer: Timer | None = None
        self._allowed = 0.0

    @property
    def pending(self) -> bool:
        return self._timer is not None

    def request(self, not_before: float = 0.0) -> None:
        self.drop()
        if (delay := max(self._allowed - time.monotonic(), not_before)) > 0:
            self._timer = self._owner.set_timer(delay, self._fire)
        else:
            self._fire()

    def drop(self) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = None

    def reset(self) -> None:
        """Let the next request through at once."""
        self._allowed = 0.0

    def _fire(self) -> None:
        self._timer, self._allowed = None, time.monotonic() + self._interval
        self._action()
