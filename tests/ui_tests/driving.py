"""Driving the explorer through Textual's pilot."""

import asyncio
import time
from contextlib import asynccontextmanager

from isingtui.explorer.app import IsingApp
from isingtui.explorer.jobs.runner import stop_all
from isingtui.explorer.session import Session
from isingtui.explorer.state import State


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.explorer = pilot, pilot.app, pilot.app.explorer

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def state(self):
        return self.explorer.view.state

    async def until(self, condition, seconds=180):
        """The limit allows for compiling every kernel; nothing here is a test of speed."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.01)
        await self.pilot.pause()

    async def settle(self):
        files = self.explorer.files
        for _ in range(2):  # what one piece of work delivers may start another
            await self.app.typeahead.keys.join()
            await self.pilot.pause()
            await self.until(
                lambda: self.explorer.view.settled and not files.runner.busy and not files.exporting
            )

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.settle()

    async def go_to(self, name):
        """Put the cursor on a field."""
        for form in self.explorer.view.forms:
            if form.select(name):
                self.explorer.set_focus(form)
                return await self.pilot.pause()
        raise AssertionError(f"No field {name}")

    async def type_in(self, name, text):
        await self.go_to(name)
        await self.pilot.press("space", "ctrl+u", *text, "enter")


@asynccontextmanager
async def exploring(
    source="gaussian", size=(160, 48), run=None, settle=True, instances=None, view="", **values
):
    """`source` may also be a whole session. `view` is the title of the one to open on."""
    given = isinstance(source, Session)
    session = source if given else Session(State(instances=instances).with_model(source, values))
    session.view = view or session.view
    try:
        async with IsingApp(session, run).run_test(size=size) as pilot:
            driver = Driver(pilot)
            if settle:
                await driver.until(lambda: driver.state or driver.explorer.view.error)
                await driver.settle()
            yield driver
    finally:
        stop_all(10)
