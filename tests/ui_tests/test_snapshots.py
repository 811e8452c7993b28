"""Each view as text. After a deliberate change, run `pytest --snapshot-update` and read the difference."""

import itertools
import threading

import pytest

from engine.experiments.axes import SweepAxis
from isingtui.explorer.session import Session
from isingtui.explorer.state import State
from isingtui.explorer.views import VIEWS
from tests.ui_tests.driving import exploring

# Sparse, warm and to a loose tolerance, so that nothing on screen depends on a processor's rounding.
MODEL = {"side": 3, "bonds": "gaussian", "theta": 0.2, "tolerance": 1e-8}


@pytest.fixture(autouse=True)
def _every_method_takes_the_same_time(monkeypatch):
    class Clock(threading.local):
        def __init__(self):
            self.read = itertools.count(step=1 / 512).__next__

    monkeypatch.setattr("engine.method.stopwatch", Clock())
    monkeypatch.setattr("engine.progress.REPORT_SECONDS", 1e9)


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=lambda size: "x".join(map(str, size)))
async def test_views(size, snapshot):
    state = State(instances=5, axes=(SweepAxis("beta", (0.1, 0.2, 0.3, 0.4, 0.5)),), paused=True)
    async with exploring(Session(state.with_model("lattice", MODEL)), size) as explorer:
        for view in VIEWS:
            await explorer.press(view.KEY)
            text = "\n".join(line.rstrip() for line in explorer.text.splitlines())
            assert text == snapshot(name=view.TITLE)
