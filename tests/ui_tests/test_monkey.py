"""Random keys, clicks, resizes and bad values, in every view, while jobs run."""

import gc
import random
import threading
from contextlib import suppress

import pytest
from textual.errors import NoWidget

from engine import EngineError, IsingModel
from engine.experiments.axes import SweepAxis
from isingtui.explorer import saved
from isingtui.explorer.actions import in_view
from isingtui.explorer.dialogs.picker import Picker
from isingtui.explorer.jobs.runner import stop_all
from isingtui.explorer.session import Session
from isingtui.explorer.state import State
from isingtui.explorer.views import VIEWS
from isingtui.explorer.views.fit import FitChoice
from isingtui.explorer.views.forms import model_fields
from isingtui.explorer.views.plan_form import plan_fields
from tests.ui_tests.driving import exploring

MOVES = ["up", "down", "down", "left", "right", "right", "shift+left", "tab", "shift+tab", "space", "enter"]
OTHER_KEYS = ["shift+right", "pageup", "pagedown", "home", "end", "backspace", "delete", "ctrl+p", "f1", "f2"]
VALUES = [
    "",
    "-1",
    "0",
    "1e999",
    "nan",
    "[b]",
    "0.5",
    "7",
    "1:2",
    "0,1",
    "1e-300",
    "1e6",
    "β",
    "3:+1",
    "9" * 30,
]
UNUSUAL = {"0,7": 0.7, ",5": 0.5, "+1": 1.0, "−0,2": -0.2, "1E-1": 0.1, "2.": 2.0, "-0": 0.0, "1/4": 0.25}
UNUSUAL |= {"4.0": 4, "007": 7, "1,000": 1000, "0,1:0,5:3": (0.1, 0.3, 0.5), "0,2; 0,4": (0.2, 0.4)}
"""Valid spellings, for the settings that take such numbers, with what they mean."""
SIZES = [(80, 24), (160, 48), (120, 30), (56, 18), (30, 8), (5, 3)]


@pytest.fixture(autouse=True)
def _confined(tmp_path, monkeypatch, short_chains):
    """Files stay in a scratch folder, and whatever is typed as a scheduler's address is never dialled."""

    def no_cluster(*_):
        raise EngineError("There is no cluster in this test.")

    def take_nearby(picker, path, really=Picker._take):
        if path.resolve().is_relative_to(tmp_path):
            really(picker, path)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.csv").write_text("a,b,0.5\nb,c,-1\n")
    (tmp_path / "votes.csv").write_text(
        "a,b,c\n" + "".join(f"{k % 2},{k % 3 % 2},{k % 5 % 2}\n" for k in range(40))
    )
    monkeypatch.setattr("engine.experiments.execute.dask_pool.cluster_pool", no_cluster)
    monkeypatch.setattr(Picker, "_take", take_nearby)


@pytest.fixture
def unseen_frames():
    """Here every frame is painted, since any of them might crash."""


def models_alive():
    """Those of this test: what was there before it is frozen, and not listed."""
    gc.collect()
    return sum(type(thing) is IsingModel for thing in gc.get_objects())


async def leave_dialogs(explorer):
    while explorer.app.screen is not explorer.explorer:
        await explorer.app.pop_screen()


async def misbehave(explorer, rng):
    app, pilot, luck = explorer.app, explorer.pilot, rng.random()
    if luck < 0.65:
        await pilot.press(rng.choice(MOVES * 3 + OTHER_KEYS))
    elif luck < 0.77:
        await pilot.press(*rng.choice(list(UNUSUAL)), rng.choice(["enter", "tab", "up"]))
    elif luck < 0.85:
        await pilot.press("space", "ctrl+u", *rng.choice(VALUES), rng.choice(["enter", "escape", "down"]))
    elif luck < 0.96:
        with suppress(NoWidget):  # the pilot's own, on a screen that is not laid out yet
            await pilot.click(offset=(rng.randrange(app.size.width), rng.randrange(app.size.height)))
    else:
        await pilot.resize_terminal(*rng.choice(SIZES))


@pytest.mark.parametrize("view", [view.TITLE for view in VIEWS])
async def test_nothing_crashes_goes_stale_or_piles_up_and_all_can_be_undone(view, monkeypatch):
    monkeypatch.setattr("isingtui.explorer.app.IsingApp.action_quit", lambda _: None)
    rng, threads = random.Random(view), threading.active_count()
    keys = [action.key for action in in_view(view) if action.bound]
    rng.shuffle(keys)
    small = State(
        axes=(SweepAxis("beta", (0.2, 0.6, 1.0)),), instances=1, solvers={"epsilon": 0.3, "max_work": 1e6}
    )
    first = small.with_value("n", 6).with_own(FitChoice, "table", "votes.csv")
    session = Session(first, 2 if view == "Solve" else 1, fresh=small.with_value("n", 4))
    async with exploring(session, (80, 24), view=view) as explorer:
        screen = explorer.explorer
        for key in keys:  # each of the view's own keys reaches it, in whatever state the others leave it
            await leave_dialogs(explorer)
            await screen.action_view(view)
            await explorer.pilot.press(key)
            for _ in range(rng.choice((1, 1, 2))):
                await misbehave(explorer, rng)
            assert not screen.hint_line.text.startswith("Unexpected"), screen.hint_line.text
            assert threading.active_count() < threads + 60
        await leave_dialogs(explorer)
        await explorer.pilot.press("escape", "f1")
        saved.save(session)
        saved.restore(again := Session(State()))
        assert (again.state.values(), again.state.aside) == (session.state.values(), session.state.aside)
        last, changes = session.state, len(session.history.past)
        for key, expected in (("u", first), ("U", last)):
            await explorer.pilot.press(*key * changes)
            assert session.state == expected
        session.state = first
        await explorer.press("f1")
        assert explorer.state.request == first.request(screen.solve.methods)
        assert set(screen.solve.methods) <= set(explorer.state.comparison.results)
        stop_all(10)
        await explorer.until(
            lambda: not any(t.name.startswith(("isingtui", "engine")) for t in threading.enumerate())
        )
        assert models_alive() < 30


@pytest.mark.parametrize(("typed", "meant"), UNUSUAL.items())
def test_an_unusual_spelling_means_what_it_says(typed, meant):
    state, several = State("signed"), isinstance(meant, tuple)
    name = "beta values" if several else "n" if isinstance(meant, int) else "theta"
    field = next(
        one for one in (*plan_fields(state), *model_fields(Session(state), state)) if one.name == name
    )
    state = field.edit(state, field.read(typed))
    assert (state.axes[0].values if several else state.value(name)) == pytest.approx(meant)
