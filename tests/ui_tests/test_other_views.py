import math

import numpy as np
import pytest

import engine
from engine.experiments.runs import read_run, recent_runs
from engine.families import FAMILIES
from engine.methods import METHODS
from engine.request import Request
from isingtui.explorer.jobs.surveying import Frame
from isingtui.explorer.state import State
from isingtui.explorer.views.plan_form import plan_fields
from isingtui.figures.maps import cells_of
from tests.ui_tests.driving import exploring

pytestmark = pytest.mark.usefixtures("short_chains")
SMALL = (100, 24)


def timings_aside(rows):
    return [{key: value for key, value in row.items() if not key.startswith("seconds")} for row in rows]


async def test_the_sweep_view_draws_the_engines_figure2_and_opens_a_worst_instance():
    async with exploring(size=SMALL, n=6, instances=1) as explorer:
        await explorer.pilot.press("w", "space", "down", "down", "enter")
        await explorer.type_in("instances", "5")
        await explorer.settle()
        assert "figure2 · 10 × 5 instances" in explorer.text
        sweep, rows = explorer.state.sweep, engine.sweep("figure2", instances=5).rows
        assert timings_aside(sweep.rows) == timings_aside(rows)
        mf = explorer.explorer.sweep.plots["rms_means"].figure.series[0]
        assert mf.y.tolist() == [row["rms_means_mean"] for row in rows if row["method"] == "mf"]
        explorer.explorer.view.results.focus()
        own = explorer.explorer.session.state
        await explorer.press(*["down"] * 5, "i")
        errors = [r["rms_means"] for r in sweep.instance_rows() if (r["c"], r["method"]) == (0.3, "bp")]
        assert explorer.state.comparison.errors("bp")["rms_means"] == max(errors)
        assert "annealed" in explorer.explorer.solve.methods
        await explorer.press("w")
        assert explorer.state.sweep is sweep
        assert explorer.explorer.session.state == own
        assert explorer.explorer.view.results.cursor == 5
        await explorer.go_to("preset")
        await explorer.press("space", *"cu", "enter")
        assert explorer.explorer.view.results.cursor == 0


async def test_axes_and_curves_are_typed_and_checked():
    async with exploring("signed", (100, 30), view="Sweep", n=6, instances=2) as explorer:
        await explorer.type_in("instances", "3")
        await explorer.type_in("beta values", "0.1:x")
        assert "start:stop:count" in explorer.explorer.hint_line.text
        await explorer.pilot.press("escape")
        await explorer.type_in("beta values", "0,2 0.4")
        assert explorer.explorer.session.state.axes[0].values == (0.2, 0.4)
        await explorer.go_to("curves 1")
        await explorer.press("right", "right")
        assert [axis.name for axis in explorer.state.sweep.plan.axes] == ["beta", "c"]
        assert len(explorer.explorer.sweep.plots["rms_means"].figure.series) == 6


async def test_a_long_sweep_waits_is_kept_and_resumes(monkeypatch):
    monkeypatch.setattr("engine.experiments.store.recorder.KEEP_SECONDS", 0)
    async with exploring(size=SMALL, view="Sweep", n=6, instances=1) as explorer:
        await explorer.type_in("instances", "1000000")
        await explorer.settle()
        assert "Enter runs this sweep of 20,000,000 instances" in explorer.text
        await explorer.pilot.press("enter")
        await explorer.until(lambda: explorer.state.sweep.path and explorer.state.sweep.done > 20)
        await explorer.press("escape")
        path = explorer.state.sweep.path
        await explorer.until(lambda: not recent_runs()[0].active)
        done = read_run(path).done
        await explorer.press("n", "u")
        assert "Enter runs the rest of this sweep" in explorer.text
        await explorer.pilot.press("enter")
        await explorer.until(lambda: explorer.state.sweep.done > done)
        assert [run.path for run in recent_runs()] == [path]


async def test_a_row_with_no_errors_opens_its_first_instance(tmp_path):
    run = tmp_path / "chain.run"
    engine.sweep(
        "chain",
        n=4,
        T=[1, 2],
        instance=3,
        instances=2,
        reference="none",
        observables=["energy"],
        out=run,
        keep=True,
    )
    async with exploring(size=SMALL, run=run) as explorer:
        await explorer.press("i")
        assert "that row's first instance" in explorer.text
        assert (explorer.state.model.temperature, explorer.state.request.model.instance) == (1, 3)
        assert (explorer.state.comparison.reference, explorer.explorer.solve.observables) == (
            "exact",
            ("energy",),
        )
        await explorer.press("w")
        assert not explorer.explorer.sweep.outdated


async def test_a_run_is_opened_listed_and_deleted(tmp_path):
    (model := tmp_path / "pair.csv").write_text("a,b,0.5\na,a,0.3\n")
    rows = engine.sweep(model, beta=[1, 2], out=tmp_path / "pair.run", keep=True).rows
    model.unlink()
    async with exploring(size=SMALL, run=tmp_path / "pair.run") as explorer:
        assert explorer.state.sweep.rows == rows
        await explorer.press("i")
        assert explorer.state.model.labels == ("a", "b")
        await explorer.press("r")
        assert "pair.csv over beta" in explorer.text
        await explorer.press("d", "enter")
        assert (tmp_path / "pair.run").exists()
        await explorer.press("d", "down", "enter")
        assert not (tmp_path / "pair.run").exists()


async def test_the_count_view_shows_naive_counting_fail():
    async with exploring("chain", view="Count", n=200, beta=1, max_work=1e8, epsilon=0.1) as explorer:
        if explorer.explorer.view.can_run:
            await explorer.press("enter")
        results = explorer.state.comparison.results
        assert not results["naive"].converged
        assert results["annealed"].log_z == pytest.approx(math.log(2**200 * math.cosh(1) ** 199), abs=0.1)
        for expected in ("Estimates of log Z", "Samples needed", "Schedule", "not converged", "≤ log Z ≤"):
            assert expected in explorer.text


async def test_the_mixing_view_follows_curie_weiss_through_its_transition():
    async with exploring("curie-weiss", view="Mixing", beta=0.5) as explorer:
        assert "-5.283808" in explorer.text
        assert "fails at β = 1.01" in explorer.text
        await explorer.press("shift+right", "shift+right")
        assert "-17.904041" in explorer.text
        assert len(explorer.state.curie_weiss[0].rules) == 2


async def test_a_million_curie_weiss_spins_need_no_model():
    async with exploring("curie-weiss", SMALL, n=10**6, beta=0.5) as explorer:
        assert "past the limit" in explorer.text
        await explorer.press("m")
        assert explorer.state.point.norm == pytest.approx(0.5, abs=1e-5)


async def test_the_live_chain_runs_only_while_it_is_seen_and_not_paused():
    async with exploring("lattice", view="Mixing", side=3, epsilon=0.5) as explorer:
        mixing = explorer.explorer.view
        await explorer.until(lambda: mixing.frame.sweeps >= 4)
        await explorer.press("h")
        assert "paused" in explorer.text
        assert not mixing.live.busy
        await explorer.press("h")
        assert mixing.live.busy
        await explorer.press("s")
        assert not mixing.live.busy


async def test_a_sweep_that_outlives_its_settings_says_so():
    async with exploring(size=SMALL, view="Sweep", n=6, instances=1_000_000) as explorer:
        await explorer.pilot.press("enter")
        await explorer.until(lambda: explorer.state.sweep)
        await explorer.pilot.press("s", "up", "right")
        await explorer.pilot.press("w")
        await explorer.until(lambda: "These rows are of the earlier ones" in explorer.text)
        await explorer.pilot.press("enter")
        await explorer.until(lambda: explorer.state.sweep.plan.fixed["n"] == 7)


async def test_a_runs_copy_of_a_changed_file_is_named_and_never_mixed_with_it(tmp_path):
    (model := tmp_path / "pair.csv").write_text("a,b,0.5\n")
    engine.sweep(model, beta=[1, 2], out=tmp_path / "pair.run")
    model.write_text("a,b,2\n")
    async with exploring(size=SMALL, run=tmp_path / "pair.run") as explorer:
        await explorer.press("s")
        assert "pair.csv as in pair.run" in explorer.text
        await explorer.press("w")
        explorer.explorer.files.open_model(str(model), {})
        await explorer.settle()
        assert explorer.state.sweep.path is None
        assert explorer.state.sweep.rows[1]["log_z_mean"] == pytest.approx(math.log(4 * math.cosh(2)))


async def test_points_with_unconverged_runs_are_marked():
    async with exploring(view="Sweep", n=6, max_iterations=60, instances=5) as explorer:
        assert "? unconverged" in explorer.text
        shares = [row["converged_fraction"] for row in explorer.state.sweep.rows if row["method"] == "mf"]
        marks = explorer.explorer.sweep.plots["rms_means"].figure.series[0].unconverged
        assert marks.tolist() == [share < 1 for share in shares]


@pytest.mark.parametrize("source", FAMILIES)
def test_every_setting_on_offer_can_become_an_axis(source):
    state = State(source).with_methods("sweep", METHODS)
    picker = next(field for field in plan_fields(state) if field.name == "x axis")
    for name in picker.setting.choices:
        assert picker.edit(state, name).plan().axes[0].name == name


@pytest.mark.parametrize(
    ("view", "keys"), [("Solve", ["down"] * 4 + ["right", "space", "n"]), ("Mixing", ["h", "right"])]
)
async def test_undo_puts_back_all_that_was_chosen(view, keys):
    def chosen():
        forms = [[field.text for field in form._fields] for form in shown.forms]
        return forms, shown.state.request, shown.deck.current.figure.y.log, screen.views["Mixing"].live.busy

    async with exploring("lattice", view=view, side=3, bonds="gaussian") as explorer:
        explorer.explorer.view.deck.turn(2)
        screen, shown = explorer.explorer, explorer.explorer.view
        state, before = screen.session.state, chosen()
        await explorer.press("l", *keys)
        assert all(now != then for now, then in zip(chosen()[:3], before, strict=False))
        while screen.session.state is not state:
            await explorer.press("u")
        assert chosen() == before


def test_a_visit_to_an_instance_leaves_only_the_users_own_changes():
    home = State().with_value("beta", 0.3).with_value("smoothing", 0.9)
    there = home.visiting(Request.parse("gaussian", {"beta": 1.8, "instance": 7, "smoothing": 0.2}, ["tap"]))
    assert (there.value("beta"), there.value("smoothing"), there.returned()) == (1.8, 0.2, home)
    assert there.with_value("n", 5).returned() == home.with_value("n", 5)
    assert home.visiting(Request.parse("chain", {"n": 3}, ["mf"])).returned() == home


def test_what_is_rejected_never_enters_a_state():
    with pytest.raises(engine.SettingError, match="must list spins"):
        State().with_value("clamp", "3")
    with pytest.raises(engine.SettingError, match="at least one"):
        State().with_methods("solve", [])
    with pytest.raises(engine.SettingError, match="guess"):
        State().with_methods("solve", ["guess"])


async def test_a_temperature_reaches_every_view_and_the_form_shows_its_beta():
    async with exploring("chain", n=5, epsilon=0.5) as explorer:
        screen = explorer.explorer
        await explorer.go_to("T")
        await explorer.press("right", "shift+right", "shift+right")
        shown = {field.name: field.text for field in screen.solve.fields("Model")}
        assert (shown["beta"], shown["T"]) == ("1", "2")
        assert explorer.state.comparison.truth.log_z == pytest.approx(math.log(2**5 * math.cosh(0.5) ** 4))
        for key, title in (("c", "Samples needed, β = 0.5"), ("m", "P(M), β = 0.5")):
            await explorer.press(key)
            assert title in explorer.text
        await explorer.type_in("T", "")
        await explorer.settle()
        assert explorer.state.request == State().with_model("chain", {"n": 5}).request()


async def test_a_run_over_temperatures_shows_the_beta_that_it_had(tmp_path):
    engine.sweep("lattice", side=3, T=[2, 3], out=tmp_path / "warm.run")
    async with exploring(size=SMALL, run=tmp_path / "warm.run") as explorer:
        state = explorer.explorer.session.state
        assert state.value("beta") == 1
        assert explorer.state.file_for(state.plan(), None) == tmp_path / "warm.run"


def test_the_spins_are_drawn_where_the_layout_puts_them():
    layout = np.array([[1, 0], [0, 1], [0, 0], [2, 1]])
    frame = Frame(np.array([1, 1, -1, -1], np.int8), cells=cells_of(layout))
    np.testing.assert_array_equal(frame.picture().values, [[-1, 1, np.nan], [1, np.nan, -1]])
    cube = engine.generate("lattice", side=3, dimensions=3)
    assert cells_of(cube.layout)[0].tolist() == [0, 1, 2, -1, 9, 10, 11]


async def test_a_first_sweep_that_waits_says_so_in_its_plots():
    async with exploring(size=SMALL, view="Sweep", instances=1_000_000, n=4) as explorer:
        assert "Press Enter to start this sweep." in explorer.text


async def test_beside_a_temperature_beta_is_called_a_scale():
    async with exploring("lattice", (80, 24), side=3, beta=0.45) as explorer:
        assert "β scale" not in explorer.text
        await explorer.type_in("T", "2.269")
        await explorer.settle()
        assert "β scale   0.45" in explorer.text
        assert "also scaled by beta = 0.45" in explorer.text
        await explorer.type_in("beta", "1")
        await explorer.go_to("T")
        await explorer.settle()
        assert "T · Temperature" in explorer.text


async def test_the_errors_of_a_model_on_0_and_1_say_that_they_are_of_spins(tmp_path):
    engine.save(engine.generate("chain", n=3).with_spins("01"), path := tmp_path / "binary.npz")
    async with exploring(str(path)) as explorer:
        await explorer.press("shift+tab", "down")
        assert "RMS m and χ are of ±1 spins" in explorer.text
