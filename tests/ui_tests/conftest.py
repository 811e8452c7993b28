import asyncio
import gc

import pytest
from textual._context import active_app

from isingtui.cli import GC_ALLOCATIONS

gc.set_threshold(GC_ALLOCATIONS)  # as the command does


@pytest.fixture(autouse=True)
def _brisk_pilot(monkeypatch):
    """After each key, Textual's pilot waits up to a second for the CPU to go idle, which it never is while
    the engine works. These tests wait for the states that they need instead."""

    async def yield_once(*_, **__):
        await asyncio.sleep(0.002)
        await active_app.get().typeahead.keys.join()

    for module in ("textual.app", "textual.pilot"):
        monkeypatch.setattr(f"{module}.wait_for_idle", yield_once)


@pytest.fixture(autouse=True)
def unseen_frames(monkeypatch):
    """Textual paints each frame even with no terminal. These tests paint those that they read."""
    monkeypatch.setattr("textual._compositor.Compositor.render_update", lambda *_, **__: None)


@pytest.fixture(autouse=True)
def _old_objects_frozen():
    """The garbage collector would walk through all that earlier tests have imported, again and again."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def short_chains(monkeypatch):
    """For tests that pass through the Count view without reading its plot of the samples needed."""
    monkeypatch.setattr("isingtui.explorer.views.count.CHAIN_SIZES", (4, 6))
