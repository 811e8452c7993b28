"""The saved state, and the shelf of sweeps."""

import json
from dataclasses import replace

import pytest

import engine
from engine.experiments.plan import SweepPlan
from engine.progress import Job
from isingtui.explorer import saved
from isingtui.explorer.jobs import shelf, sweeping
from isingtui.explorer.preferences import data_folder
from isingtui.explorer.session import Session
from isingtui.explorer.state import State
from tests.stand_ins import counted
from tests.ui_tests.driving import exploring


def restored(content=None):
    if content is not None:
        data_folder().mkdir(parents=True, exist_ok=True)
        (data_folder() / "explorer.json").write_bytes(content)
    saved.restore(session := Session(State()))
    return session


def swept(plan, read=None):
    states = []
    sweeping.start(plan, read, sweeping.Sweeping(), None, True, Job(1), states.append)
    return states[-1].sweep


@pytest.mark.parametrize("preset", ["sparse-beta", "sixteen"])
def test_a_sweep_comes_back_whole_but_for_its_scheduler(preset):
    own = State().with_value("bp.smoothing", 0.2).with_value("clamp", "1:+1")
    state = replace(own.with_plan(SweepPlan.parse(preset, {})), custom=own, scheduler="local")
    saved.save(Session(state))
    back = restored().state
    assert (back.plan(), back.custom.plan(), back.scheduler) == (state.plan(), own.plan(), None)
    assert not (data_folder() / "explorer.json").stat().st_mode & 0o077


def test_a_file_is_found_from_another_folder_and_missed_when_it_is_gone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "w.csv").write_text("0,1\n1,0\n")
    (tmp_path / "h.txt").write_text("0.5\n0.25\n")
    saved.save(Session(State().with_model("w.csv", {"fields": "h.txt", "beta": 2})))
    monkeypatch.chdir(tmp_path.parent)
    assert restored().state.request().build().fields.tolist() == [1, 0.5]
    (tmp_path / "w.csv").unlink()
    assert restored().state.source == "gaussian"
    assert "w.csv, where you left off, is not there" in restored().greeting


@pytest.mark.parametrize(
    "content",
    [b"", b"\xff\x00", b"[]", b'{"choices": {"source": "cha', b'{"choices": {"models": 3}}', b"[" * 10**5],
    ids=len,
)
def test_a_damaged_state_is_passed_over(content):
    assert restored(content).state == State()


async def test_an_outdated_state_keeps_what_still_holds_and_loads_no_code(tmp_path):
    (plugin := tmp_path / "mine.py").write_text("raise SystemExit")
    choices = {
        "source": "chain",
        "models": {
            "chain": {"n": 4, "beta": -1, "gone": 1, "theta": float("nan")},
            "star": {"n": 3},
            "\0": {},
        },
        "solvers": {"smoothing": 0.25, "reference": "mine", "mine.gain": 2},
        "methods": {"solve": ["mine", "bp"], "sweep": [], "other": ["bp"]},
        "axes": {"beta": []},
        "several": {"source": "x", "values": {"n": "-"}, "cases": {"a": ["chain", {}]}},
        "instances": -5,
        "observables": ["energy", "charm"],
        "plugin": str(plugin),
    }
    session = restored(json.dumps({"choices": choices, "view": "Gone"}).encode())
    async with exploring(session, (80, 24)) as explorer:
        assert explorer.state.request.assignments() == {"n": 4, "smoothing": 0.25}
        assert (explorer.state.request.methods, session.state.observables) == (("bp",), ("energy",))


def test_a_home_that_cannot_be_written_is_no_fault(tmp_path):
    (tmp_path / "data").write_text("a file, in place of the folder")
    saved.save(Session(State("tree")))
    assert restored().state == State()
    assert swept(SweepPlan.parse("chain", {"n": 3, "beta": "1,2"})).complete


def test_a_finished_sweep_is_reused_unless_it_is_damaged_or_pushed_out(monkeypatch):
    monkeypatch.setattr(shelf, "SWEEPS", 1)
    runs = counted(monkeypatch, "bp")
    plan, other = (SweepPlan.parse("chain", {"n": n, "beta": "1,2"}) for n in (3, 4))
    first, again = swept(plan), swept(plan)
    assert (again.rows, len(list(again.instance_rows())), len(runs)) == (first.rows, 4, 2)
    again.path.write_bytes(b"damaged")
    for expected, one in ((4, plan), (6, other), (8, plan)):
        assert swept(one).complete
        assert len(runs) == expected


def test_a_sweep_of_a_file_that_has_changed_is_not_reused(tmp_path):
    (path := tmp_path / "pair.csv").write_text("a,b,0.5\n")
    plan = SweepPlan.parse(path, {"beta": "1,2"})
    before = swept(plan, engine.load(path))
    path.write_text("a,b,2\n")
    assert swept(plan, engine.load(path)).rows[0]["log_z_mean"] > before.rows[0]["log_z_mean"]


async def test_a_model_that_was_left_refused_says_why_again():
    saved.save(Session(State().with_model("lattice", {"side": 5000})))
    async with exploring(restored(), (80, 24)) as explorer:
        assert "25,000,000 spins are past the limit" in explorer.text
