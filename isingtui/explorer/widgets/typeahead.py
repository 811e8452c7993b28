"""Keys that arrive in a burst, as they do over a slow link or on a busy machine.

Textual sends each key to the widget that has the focus when the key arrives, but acts on it later. So the
digits after the first would miss the editor that it opens. Here each key waits for the effect of the last,
and the repeats of a held arrow that have piled up meanwhile count as one change.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import Any

from textual.app import App
from textual.events import Key

from isingtui.explorer.widgets.form import Form

ROUNDS = 2
"""A key's action may post a message, whose handler moves the focus."""
PATIENCE_SECONDS = 0.25
"""A widget that is being removed never answers. The app and its first screen always do."""


class Typeahead:
    def __init__(self, app: App[Any], deliver: Callable[[Key], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self.keys: asyncio.Queue[Key] = asyncio.Queue()

    async def run(self) -> None:
        while True:
            burst = [await self.keys.get()]
            burst += [self.keys.get_nowait() for _ in range(self.keys.qsize())]
            for _, presses in groupby(burst, attrgetter("key")):
                await self._press(*presses)
            for _ in burst:
                self.keys.task_done()

    async def _press(self, first: Key, *repeats: Key) -> None:
        await self._send(first)
        focused = self._app.focused if self._app.screen_stack else None
        if not (repeats and isinstance(focused, Form) and focused.repeat(first.key, len(repeats))):
            for key in repeats:
                await self._send(key)

    async def _send(self, key: Key) -> None:
        await self._deliver(key)
        for _ in range(ROUNDS):
            await self._settle()

    async def _settle(self) -> None:
        """Follow the key's path, from the focus up to the app, until each has dealt with its messages."""
        if not self._app.screen_stack:
            return
        lasting = (self._app, self._app.screen_stack[0])
        for node in (self._app.focused or self._app.screen).ancestors_with_self:
            reached = asyncio.Event()
            if node.call_later(reached.set):
                with suppress(TimeoutError):
                    await asyncio.wait_for(reached.wait(), None if node in lasting else PATIENCE_SECONDS)
