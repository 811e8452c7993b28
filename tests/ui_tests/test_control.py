"""Typing, undo, folded forms, lists, and results that are stale."""

import math
from itertools import count
from typing import get_args

import pytest
from textual.events import Key

import engine
from engine.experiments.plan import SweepPlan
from engine.request import Request
from isingtui.explorer import saved
from isingtui.explorer.history import History, difference
from isingtui.explorer.session import Session
from isingtui.explorer.state import State
from isingtui.explorer.views import forms, plan_form
from isingtui.explorer.widgets.fields import plain_number
from isingtui.figures.sweep import Statistic
from isingtui.reports.sweep import preset_of
from tests.stand_ins import counted
from tests.ui_tests.driving import exploring

SMALL = (80, 24)


def edited(state, name, text):
    return next(field for field in plan_form.plan_fields(state) if field.name == name).edit(state, text)


async def test_a_typed_value_is_solved_when_it_is_entered_and_can_be_undone(monkeypatch):
    runs = counted(monkeypatch, "bp")
    async with exploring(size=SMALL, n=4) as explorer:
        await explorer.press(*"0,7")
        assert (explorer.state.request.beta, len(runs)) == (1, 1)
        await explorer.press("enter")
        assert (explorer.state.request.beta, len(runs)) == (0.7, 2)
        await explorer.press("up", "5", "down", "9", "escape")
        assert (explorer.state.model.n, explorer.state.request.beta) == (5, 0.7)
        await explorer.press("u", "u")
        assert (explorer.state.model.n, explorer.state.request.beta) == (4, 1)
        assert "Undone: beta 0.7 → 1" in explorer.text
        await explorer.press("U", "R")
        assert explorer.explorer.session.state == State()
        assert "The settings are reset" in explorer.text
        await explorer.press("u")
        assert (explorer.state.model.n, explorer.state.request.beta) == (4, 0.7)
        await explorer.press("l")
        assert "has negative values" in explorer.text
        await explorer.press("x", "6", "enter", "p", *"against time", "enter", "t", "t")
        assert (explorer.state.request.beta, explorer.state.model.clamps) == (6, {})
        assert explorer.explorer.view.deck.current.name == "Error against time"
        assert explorer.app.screen is explorer.explorer


@pytest.mark.parametrize(
    ("typed", "whole", "meant"),
    [
        (" −0,7", False, -0.7),
        (",5", False, 0.5),
        ("1,000", True, 1000),
        ("0,125", False, 0.125),
        ("2,000,000", False, 2e6),
    ],
)
def test_commas_in_numbers(typed, whole, meant):
    assert float(plain_number(typed, whole)) == meant


@pytest.mark.parametrize("text", ["0,2:0,6:3", "0,2; 0,4; 0,6", "0.2,0.4,0.6"])
def test_commas_in_an_axis(text):
    assert edited(State(), "beta values", text).axes[0].values == (0.2, 0.4, 0.6)


def test_a_held_key_is_one_step_of_undo(monkeypatch):
    clock = count(step=0.1)
    monkeypatch.setattr("isingtui.explorer.history.time.monotonic", lambda: next(clock))
    history = History(start := State())
    for beta in (2, 3, 4):
        history.record(start.with_value("beta", beta), "beta")
    clock = count(100)
    history.record(start.with_value("beta", 5), "beta")
    assert [state.value("beta") for state in history.past] == [None, 4]
    assert difference(start, history.present) == "beta 1 → 5"


async def test_arrows_that_pile_up_make_one_change(monkeypatch):
    async with exploring(size=SMALL, n=4) as explorer:
        changes, view = [], explorer.explorer.view
        monkeypatch.setattr(view, "sync", lambda really=view.sync: changes.append(really()))
        await explorer.go_to("smoothing")
        for _ in range(40):
            explorer.app.typeahead.keys.put_nowait(Key("right", None))
        await explorer.settle()
        assert (explorer.state.request.solver_value("smoothing"), len(changes)) == (0.95, 2)


async def test_the_first_screen_is_whole_and_the_rest_is_found():
    async with exploring(size=SMALL, n=4) as explorer:
        assert not {"TAP", "tolerance", "seed", "↓"} & set(explorer.text.split())
        await explorer.go_to("methods")
        await explorer.press("space")
        await explorer.press(*"ta", "enter")
        assert "tap" in explorer.state.comparison.results
        await explorer.press(*["down"] * 4, "space")
        await explorer.until(lambda: "reference" in explorer.text, 10)
        await explorer.press(*["up"] * 12)
        assert "↓ more" in explorer.text


async def test_observables_are_chosen_for_solve_and_swept_over_temperature():
    async with exploring("chain", SMALL, n=2, instances=1) as explorer:
        await explorer.go_to("observables")
        await explorer.press("space", "enter")
        assert f"{-0.4 * math.tanh(0.4) / 2:.5f}" in explorer.text
        await explorer.press("y")
        assert explorer.app.clipboard.endswith("--observables energy")
        session = explorer.explorer.session
        session.state = edited(edited(session.state, "x axis", "T"), "T values", "1,2")
        await explorer.press("w")
        energies = [row["energy_mean"] for row in explorer.state.sweep.rows if row["method"] == "bp"]
        assert energies == pytest.approx([-math.tanh(1) / 2, -math.tanh(0.5) / 2])
        assert {field.name: field.text for field in explorer.explorer.sweep.fields("Model")}["beta"] == "1"


def test_neither_a_preset_nor_another_axis_loses_the_users_sweep(tmp_path):
    engine.save(engine.generate("chain", n=3), path := tmp_path / "m.uai")
    own = edited(State().with_model(str(path), {"clamp": "0:+1", "smoothing": 0.1}), "beta values", "1,3")
    assert (
        edited(edited(edited(own, "preset", "figure1"), "preset", "sixteen"), "preset", "custom").plan()
        == own.plan()
    )
    picked = edited(own, "preset", "transition").swapped
    assert (picked.solvers, picked.observables) == ({"smoothing": 0.1}, ())
    assert preset_of(picked.swapped.plan()) == "transition"
    saved.save(Session(picked))
    saved.restore(again := Session(State()))
    assert (again.state.solvers, again.state.aside) == (picked.solvers, picked.aside)
    assert edited(picked.swapped, "preset", "custom").aside is None
    assert edited(edited(own, "x axis", "T"), "x axis", "beta").plan() == own.plan()


def test_repeating_a_request_keeps_the_other_methods_and_their_settings():
    plan = SweepPlan.parse("tree", {"beta": "1,2", "tolerance": 1e-6})
    request = plan.request(plan.points[1], 3)
    state = State().with_value("precision", 0.1).with_value("smoothing", 0.9).with_request("solve", request)
    assert state.request(request.methods) == request
    assert ("annealed" in state.methods["solve"], state.value("precision")) == (True, 0.1)


async def test_stale_results_fade_and_the_copied_command_is_of_the_present_model():
    async with exploring(size=SMALL, n=4, instances=1) as explorer:
        sweep = explorer.explorer.sweep
        await explorer.press("w")
        assert not sweep.main.has_class("stale")
        await explorer.press("s", "up", "3", "4", "enter", "w", "y")
        assert sweep.main.has_class("stale")
        assert "out of date: gaussian" in explorer.text
        assert "n=34" in explorer.app.clipboard


async def test_a_view_is_reached_by_a_click_and_while_typing_but_never_by_a_digit():
    async with exploring(size=SMALL, n=4) as explorer:
        screen = explorer.explorer
        await explorer.press("f")
        await explorer.go_to("method:mf")
        await explorer.press("4")
        assert (screen.view.TITLE, "Digits set a number" in explorer.text) == ("Fit", True)
        await explorer.press("s", "up", "5", "f4")
        assert (screen.view.TITLE, explorer.state.point.n) == ("Mixing", 5)
        await explorer.pilot.click(offset=(explorer.text.index("Solve"), 0))
        await explorer.press("right")
        assert (screen.view.TITLE, explorer.state.model.n) == ("Solve", 6)


@pytest.mark.parametrize("row", ["family", "method:exact"])
async def test_a_number_typed_on_a_row_that_takes_none_goes_to_beta(row):
    async with exploring(size=SMALL, n=4) as explorer:
        before = explorer.explorer.session.state
        await explorer.go_to(row)
        await explorer.press("2", "enter")
        assert explorer.explorer.session.state == before.with_value("beta", 2)


@pytest.mark.parametrize("tabs", range(4))
async def test_leaving_the_zoom_gives_the_focus_back(tabs):
    async with exploring(size=SMALL, n=4) as explorer:
        await explorer.press(*["tab"] * tabs)
        before = explorer.app.focused
        await explorer.press("z", "escape")
        assert explorer.app.focused is before


async def test_the_zoom_of_a_sweep_over_temperature_puts_no_hidden_beta_under_the_arrows():
    async with exploring(size=SMALL, n=4, instances=1, view="Sweep") as explorer:
        await explorer.press("space", *"transition", "enter")
        before = explorer.explorer.session.state
        await explorer.press("z", "right")
        assert explorer.explorer.session.state == before
        assert explorer.app.focused.spot


async def test_a_pin_says_if_it_lacks_what_is_still_running():
    async with exploring(size=SMALL, instances=100_000, view="Sweep") as explorer:
        await explorer.pilot.press("enter")
        await explorer.until(lambda: explorer.state.sweep and explorer.state.sweep.done)
        await explorer.pilot.press("g")
        assert "without what is still running" in explorer.text
        await explorer.press("escape")
        await explorer.press("g", "g")
        assert "Pinned. Change a setting" in explorer.text


async def test_a_dropped_ghost_comes_back_as_it_was():
    async with exploring(size=SMALL, n=4) as explorer:
        view = explorer.explorer.solve
        await explorer.press("g", "right")
        drawn = [series.y.tolist() for series in view.means.figure.series]
        await explorer.press("g")
        assert view.pinned is None
        await explorer.press("u")
        assert (view.pinned.request.beta, view.state.request.beta) == (1, 1.05)
        assert [series.y.tolist() for series in view.means.figure.series] == drawn


async def test_mixing_opens_a_lattice_on_its_spins_and_the_zoom_keeps_the_slider():
    async with exploring("lattice", SMALL, side=3) as explorer:
        await explorer.press("m")
        assert explorer.explorer.view.deck.current.name == "Spins"
        await explorer.press("z", "right")
        assert "Model" not in explorer.text
        assert "0.45  ━" in explorer.text
        assert explorer.state.request.beta == 0.45


@pytest.mark.parametrize(
    ("name", "text", "given", "expected"),
    [
        (
            "m.csv",
            "from;to;weight\na;b;0,5\n",
            {},
            {"format": "edges", "decimal": "comma", "convention": "coupling"},
        ),
        ("m.csv", "a,b,0.5\n", {"spins": "01"}, {"decimal": "point", "spins": "", "header": "no"}),
        (
            "m.csv",
            "a,b\n0,1\n1,0\n",
            {},
            {"header": "yes", "diagonal": None, "triangle": None, "sheet": None},
        ),
        ("m.csv", "1,2\n2,0\n", {"convention": "qubo"}, {"header": "no", "diagonal": "fields"}),
        ("m.qubo", "p qubo 0 2 1 1\n0 0 1\n0 1 2\n", {}, {"format": "qbsolv", "convention": "qubo"}),
        ("m.uai", "MARKOV 1 2 1 1 0 2 1 3\n", {}, {"format": "uai", "evidence": "none", "spins": "pm1"}),
    ],
)
def test_a_files_settings_show_what_they_came_to(name, text, given, expected, tmp_path):
    (path := tmp_path / name).write_text(text)
    session, request = Session(State().with_model(str(path), given)), Request.parse(str(path), given)
    session.remember(request, request.read())
    resolved = {field.name: field.resolved for field in forms.model_fields(session, session.state)}
    assert {name: resolved.get(name) for name in expected} == expected
    assert all(field.resolved for field in forms.model_fields(session, session.state) if field.text == "auto")


def test_every_list_of_a_sweep_says_what_its_choices_mean():
    state = State().with_methods("sweep", ["mf", "bp", "annealed", "tempering"])
    lists = {field.name: field.listed for field in plan_form.plan_fields(state) if field.listed}
    assert lists.keys() == {"preset", "x axis", "curves 1", "observables", "show"}
    assert all(option.about for options in lists.values() for option in options)
    assert {option.name for option in lists["show"]} == set(get_args(Statistic))
