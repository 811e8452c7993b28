"""Sweeps over several models, and the errors of the marginals."""

import json
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import engine
from engine.comparison.measures import errors, noise_floor
from engine.experiments.plan import SweepPlan
from engine.experiments.runs import read_run, resume_run
from engine.progress import Job
from isingtui.explorer.state import State
from isingtui.reports.sweep import preset_of
from tests.engine_tests.sweeps import untimed
from tests.truth import brute_force
from tests.ui_tests.command import isingtui
from tests.ui_tests.driving import exploring

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODELS = {"g2.npz": engine.generate("gaussian", n=5), "g11.npz": engine.generate("gaussian", n=6, seed=1)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set/inner").mkdir(parents=True)
    for name, model in MODELS.items():
        engine.save(model, f"set/{name}")
    for name in ("$bad$.csv", "g2.uai.PR", "README", ".hidden"):
        Path("set", name).write_text("1,2\nthree")


def test_a_folder_is_swept_and_an_unreadable_file_is_reported():
    sweep = engine.sweep("set", beta=[0.5, 1], methods=["mf", "bp"])
    assert [row["model"] for row in sweep.rows[::4]] == ["$bad$.csv", "g2.npz", "g11.npz"]
    assert [row["failed"] for row in sweep.rows] == [1] * 4 + [0] * 8
    assert [reason[:23] for reason in sweep.failures] == ["Not read: set/$bad$.csv"]
    for row in sweep.rows[4:]:
        model = MODELS[row["model"]].scaled(row["beta"])
        gaps = abs((1 + engine.solve(model, row["method"]).means) / 2 - (1 + brute_force(model).means) / 2)
        assert row["mean_marginal_error_mean"] == pytest.approx(gaps.mean())
        assert row["max_marginal_error_mean"] == pytest.approx(gaps.max())


def test_a_set_is_shown_with_a_column_for_each_method():
    sweep = engine.sweep("set", **{"mf.max_iterations": 2})
    mf, bp = (row["mean_marginal_error_mean"] for row in sweep.rows[2:4])
    lines = [line.split() for line in str(sweep).splitlines()]
    assert lines[1:4] == [
        ["model", "mf", "bp"],
        ["$bad$.csv", "–", "–"],
        ["g2.npz", f"{mf:.4g}?", f"{bp:.4g}"],
    ]


@pytest.mark.parametrize("source", ["set", "sixteen", "chain"])
def test_a_set_or_a_plugin_makes_a_run_of_format_3(source):
    engine.register_method("own", lambda model: engine.Result(log_z=0))
    methods = ["own" if source == "chain" else "mf"]
    engine.sweep(source, methods=methods, reference="none", instances=1, out="a.run")
    with closing(sqlite3.connect("a.run")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (3,)


def test_every_unreadable_file_is_named():
    sweep = engine.sweep(["set/g2.npz", *(f"gone{k}.uai" for k in range(8))])
    assert len(sweep.failures) == 8


def test_the_command_takes_several_files_and_its_copy_repeats_it():
    engine.save(MODELS["g11.npz"], "a.csv")
    Path("a.csv").rename("chain")
    said = isingtui("sweep", "set/g2.npz", "./chain", "set/$bad$.csv", "beta=2", "--export", "a.json")
    assert "Mean error of the marginals" in said.stdout
    assert "Not read: set/$bad$.csv" in said.stderr
    first = json.loads(Path("a.json").read_text())
    again = json.loads(isingtui(*shlex.split(first["command"])[1:], "--json").stdout)
    assert [row["log_z_mean"] for row in again["rows"]] == [row["log_z_mean"] for row in first["rows"]]
    assert first["rows"][2]["log_z_mean"] == engine.solve(MODELS["g11.npz"].scaled(2), "mf").log_z
    isingtui("sweep", "set", "--export", "a.svg")
    assert "$bad$.csv" in Path("a.svg").read_text()
    assert (
        "one of this command's inputs"
        in isingtui("sweep", "set", "--export", "set/$bad$.csv", status=2).stderr
    )
    assert "is not a setting" in isingtui("sweep", "set/g2.npz", "beta", "1.5", status=2).stderr


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("set/inner", {}, "no model file in set/inner"),
        ([], {}, "an empty list"),
        ([MODELS["g2.npz"]], {}, "paths of model files, not IsingModel"),
        (["set/$bad$.csv"], {}, "No method gave an answer. Not read"),
        ("set/g11.npz", {"slice": [0, 1]}, "reads a file once"),
    ],
)
def test_refusals(source, settings, message):
    with pytest.raises(engine.EngineError, match=message):
        engine.sweep(source, **settings)


def test_a_mended_file_is_tried_again_and_a_changed_one_is_refused():
    shutil.copy(FIXTURES / "run-v3-set.run", "a.run")
    assert [row["failed"] for row in read_run("a.run").rows] == [1, 1, 0, 0, 0, 0]
    Path("set/$bad$.csv").write_text("from,to,weight\na,b,0.5")
    assert not resume_run("a.run", Job(1)).failures
    assert [row["log_z_mean"] for row in read_run("a.run").rows] == pytest.approx(
        [row["log_z_mean"] for row in engine.sweep("set").rows]
    )
    kept = untimed(read_run("a.run"))
    for change, message in (
        (lambda: Path("set/$bad$.csv").write_text("from,to,weight\na,b,1"), "csv has changed"),
        (lambda: Path("set/$bad$.csv").write_text(""), "csv cannot be read now"),
        (Path("set/$bad$.csv").unlink, "where this has g2.npz"),
    ):
        change()
        with pytest.raises(engine.FileError, match=message):
            engine.sweep("set", out="a.run")
    shutil.rmtree("set")
    assert untimed(read_run("a.run")) == kept


def test_the_noise_floors_of_the_marginals_are_what_noise_gives():
    rng, stderr = np.random.default_rng(0), np.full(50, 0.01)
    floor = noise_floor(engine.Result(means=np.zeros(50), means_stderr=stderr))
    noisy = [
        errors(engine.Result(means=rng.normal(0, stderr)), engine.Result(means=0 * stderr))
        for _ in range(500)
    ]
    for name in ("mean_marginal_error", "max_marginal_error"):
        assert floor[name] == pytest.approx(np.median([one[name] for one in noisy]), rel=0.03)


def test_the_sixteen_spins_are_the_standard_ones():
    plan = SweepPlan.parse("sixteen", {}, ["ec"])
    assert (len(plan.points), plan.instances) == (12, 100)
    for point in plan.points:
        graph, kind, d = point["model"].split()
        models = [plan.request(point, instance).build() for instance in range(20)]
        weights, fields = (
            np.concatenate([getattr(m, name) for m in models]) for name in ("weights", "fields")
        )
        assert (models[0].n, models[0].edges.size) == (16, {"full": 120, "grid": 24}[graph])
        ends = {"repulsive": (-2, 0), "mixed": (-1, 1), "attractive": (0, 2)}[kind]
        assert np.quantile(weights / float(d), [0, 1]) == pytest.approx(ends, abs=0.03)
        assert np.quantile(fields, [0, 1]) == pytest.approx((-0.25, 0.25), abs=0.01)


async def test_the_explorer_opens_a_set_and_shows_one_of_its_models():
    engine.sweep(["set/g2.npz", "set/g11.npz"], out="a.run")
    async with exploring(run=Path("a.run").absolute()) as driver:
        view = driver.explorer.sweep
        await driver.until(lambda: view.sweep)
        assert "g11.npz┤" in driver.text
        assert not view.outdated
        view.action_worst()
        await driver.settle()
        assert (driver.state.request.source, driver.state.model.n) == ("set/g2.npz", 5)


def test_the_explorers_state_keeps_a_set_until_another_sweep_is_picked():
    state = State().with_plan(SweepPlan.parse("sixteen", {}))
    assert preset_of(state.plan()) == "sixteen"
    assert preset_of(state.with_model("tree", {"update": "sequential", "n": 5}).plan()) == "sixteen"
    assert preset_of(SweepPlan.parse("sixteen", {"spread": 0.1})) is None
    assert preset_of(state.with_plan(SweepPlan.parse("figure1", {})).plan()) == "figure1"


@pytest.mark.parametrize("name", ["beta", "low", "n"])
def test_no_setting_makes_a_presets_labels_untrue(name):
    with pytest.raises(engine.SettingError, match=f"differ in {name}"):
        SweepPlan.parse("sixteen", {name: 1})


def test_a_path_is_not_taken_for_a_preset_and_a_file_that_lacks_a_clamps_spin_is_named():
    Path("glass").mkdir()
    for n in (2, 3):
        engine.save(engine.generate("chain", n=n), f"glass/{n}.npz")
    sweep = engine.sweep(Path("glass"), clamp="2:+1")
    assert [row["instances"] for row in sweep.rows] == [0, 0, 1, 1]
    (reason,) = sweep.failures
    assert reason.startswith("Not read: ./glass/2.npz: There is no spin")
