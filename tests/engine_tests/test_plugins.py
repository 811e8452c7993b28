"""Users' own methods and families."""

import inspect
import json
import math
import random
import re
import shlex
import shutil
import sqlite3
import sys
import threading
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pytest

import engine
from engine.experiments.execute import local_pool
from engine.experiments.runs import read_run, resume_run
from engine.methods import METHODS
from engine.plugins import loading
from engine.plugins.registry import PLUGINS
from engine.plugins.shipping import packed, unpacked
from engine.progress import Job
from tests.engine_tests.sweeps import untimed
from tests.stand_ins import forget_plugins
from tests.truth import brute_force
from tests.ui_tests.command import isingtui
from tests.ui_tests.driving import exploring

ROOT = Path(__file__).parents[2]
MANUAL = re.search(r"```python mine.py\n(.*?)```", (ROOT / "docs/workbench.md").read_text("utf-8"), re.S)[1]
MODEL = engine.generate("gaussian", n=4)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("mine.py").write_text(MANUAL, "utf-8")


def alone(model, *, gain=1.0):
    return engine.Result(means=np.tanh(gain * model.fields))


def star(rng, *, n=4):
    return engine.IsingModel.from_edges(n, [0] * (n - 1), range(1, n), rng.normal(size=n - 1), 0.3)


def in_a_notebook(source):
    exec(source, {"__name__": "__main__"})


def test_clamps_the_offset_and_the_temperature_are_handled_around_a_plugin():
    def brute(model):
        truth = brute_force(model)
        return engine.Result(log_z=truth.log_z, means=list(truth.means), correlations=truth.correlations)

    engine.register_method("Brute", brute, exact=True)
    model = engine.IsingModel(MODEL.couplings, MODEL.fields, offset=2).clamped({1: -1})
    comparison = engine.compare(model, ["brute"], T=2, observables=["energy"])
    assert list(comparison.errors("brute").values()) == pytest.approx([0] * 6, abs=1e-12)
    assert comparison.results["brute"].observables == pytest.approx(comparison.truth.observables)
    assert engine.compare(model, ["mf"], reference="brute").exact


def test_keyword_parameters_become_settings():
    seen = []

    def every(
        model,
        steps=3,
        *,
        L: Annotated[float, "The length."] = 1,  # noqa: N803
        order: Literal["Up", "down"] = "Up",
        cap=math.inf,
        limit: int | None = None,
        quick=False,
        link=np.tanh,
        correlations=False,
    ):
        seen.append((steps, L, order, cap, limit, quick, link, correlations))
        return alone(model)

    engine.register_method("every", every)
    engine.solve(MODEL, "every")
    engine.solve(
        MODEL, "every", steps="4", l=0.5, order="UP", cap=2, limit="7", quick="yes", correlations=True
    )
    assert seen == [
        (3, 1, "Up", math.inf, None, False, np.tanh, False),
        (4, 0.5, "Up", 2, 7, True, np.tanh, True),
    ]
    with pytest.raises(engine.SettingError, match="steps must be a whole number"):
        engine.solve(MODEL, "every", steps=0.5)
    assert "The length. For every." in engine.solve.__doc__
    assert "one of Up, down" in isingtui("list", "every").stdout


def test_a_models_setting_does_not_reach_a_method_that_has_its_name():
    engine.register_method("own", lambda model, *, beta=0.9: engine.Result(log_z=beta))
    sweep = partial(engine.sweep, "chain", n=3, methods=["own"], beta=[0.1, 0.2])
    assert [row["log_z_mean"] for row in sweep().rows] == [0.9, 0.9]
    assert [row["log_z_mean"] for row in sweep(**{"own.beta": 0.5}).rows] == [0.5, 0.5]


def test_random_numbers_and_a_start_are_supplied():
    engine.register_method("noise", lambda model, *, rng: engine.Result(log_z=rng.random()))
    first, again, other = (engine.solve(MODEL, "noise", instance=k).log_z for k in (1, 1, 2))
    assert first == again != other
    engine.register_method("stay", lambda model, *, init: engine.Result(means=init))
    assert engine.solve(MODEL, "stay", init=[0.5] * 4).means.tolist() == [0.5] * 4
    with pytest.raises(engine.SettingError, match="noise takes no init"):
        engine.solve(MODEL, "noise", init=[0.5] * 4)


def test_a_family_is_seeded_and_scaled():
    engine.register_family("star", star)
    one, double, other = (engine.generate("star", **own) for own in ({}, {"beta": 2}, {"instance": 1}))
    assert (double.weights == 2 * one.weights).all()
    assert (other.weights != one.weights).all()
    assert all(
        row["rms_means_mean"] < 1e-10 for row in engine.sweep("star", n=[3, 5], instances=2).rows[1::2]
    )
    engine.register_family("star", lambda rng, *, beta=1: engine.IsingModel([[0, beta], [beta, 0]], 1))
    assert (engine.generate("star", beta=0.5).weights[0], engine.generate("star", beta=0.5).fields[0]) == (
        0.5,
        1,
    )
    engine.register_family("star", lambda rng: np.eye(2))
    with pytest.raises(engine.PluginError, match="star returned ndarray, not an IsingModel"):
        engine.generate("star")


@pytest.mark.parametrize(
    ("register", "name", "function", "message"),
    [
        (engine.register_method, "bp", alone, "built-in"),
        (engine.register_family, "figure1", star, "built-in"),
        (engine.register_method, "a.b", alone, "cannot be called"),
        (engine.register_method, "x", 3, "must be a function"),
        (engine.register_method, "x", lambda: 0, "must be a function"),
        (engine.register_method, "x", lambda model, gain: 0, "needs a default for its parameter gain"),
        (engine.register_method, "x", lambda model, T=1.0: 0, "cannot have a setting T"),  # noqa: N803
    ],
)
def test_what_cannot_be_registered(register, name, function, message):
    with pytest.raises(engine.PluginError, match=message):
        register(name, function)
    assert "x" not in METHODS


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda model: 1 / 0, r"raised ZeroDivisionError at line \d+ of test_plugins.py"),
        (lambda model: sys.exit(3), "raised SystemExit"),
        (lambda model: model.fields.fill(0), "raised ValueError"),
        (lambda model: None, "returned NoneType"),
        (lambda model: engine.Result(), "returned no log_z"),
        (lambda model: engine.Result(log_z="1"), "returned log_z of type str"),
        (lambda model: engine.Result(log_z=math.nan), "returned NaN"),
        (lambda model: engine.Result(means=[0.1]), r"returned means of shape \(1,\), not \(4,\)"),
        (lambda model: engine.Result(means=[2] * 4), "returned means outside"),
        (lambda model: engine.Result(log_z=1, bound="both"), "returned the bound"),
        (lambda model: engine.Result(log_z=1, diagnostics={"a": "b"}), "returned diagnostics"),
    ],
)
def test_a_failure_is_named_and_harms_no_other_method(function, message):
    engine.register_method("bad", function)
    with pytest.raises(engine.PluginError, match=f"The plug-in bad {message}"):
        engine.solve(MODEL, "bad")
    comparison = engine.compare(MODEL, ["bad", "bp"])
    assert (list(comparison.results), comparison.failed) == (["exact", "bp"], {"bad"})
    sweep = engine.sweep(MODEL, methods=["bad", "bp"], workers=1)
    assert [(row["instances"], row["failed"]) for row in sweep.rows] == [(0, 1), (1, 0)]
    assert re.search(message, *sweep.failures)


def test_the_command_reports_a_failure_and_goes_on():
    Path("mine.py").write_text(MANUAL.replace("/ 2", "/ None"))
    said = isingtui("solve", "chain", "--methods", "shrunk,bp", "--plugin", "mine.py")
    assert re.search(r"shrunk .* failed.*\n.*BP .* converged", said.stdout)
    assert "The plug-in shrunk raised TypeError at line 10 of mine.py" in said.stderr


def test_the_option_may_come_before_the_command():
    Path("star.py").write_text(
        f"import engine\n{inspect.getsource(star)}engine.register_family('star', star)"
    )
    said = isingtui("--plugin", "mine.py", "--plugin", "star.py", "ground-state", "star", "n=3", "--json")
    assert json.loads(said.stdout)["model"]["n"] == 3


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("gone.py", None, "Cannot read the plug-in gone.py"),
        ("model.csv", "0,1", "is a Python file"),
        ("a.py", "def f(:", "a.py raised SyntaxError"),
        ("a.py", "\nimport nothing_here", "a.py raised ModuleNotFoundError at line 2"),
        ("a.py", "def f(model): pass", "registers nothing"),
    ],
)
def test_a_file_that_is_no_plugin(name, text, message):
    if text:
        Path(name).write_text(text)
    assert message in isingtui("solve", "chain", "--plugin", name, status=2).stderr


def test_entry_points_load_without_being_named(monkeypatch, tmp_path):
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[isingtui.plugins]\nbroken = gone\nmine = mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(loading, "installed_packages", set())
    monkeypatch.setattr(loading, "_searched", False)
    said = isingtui("solve", "chain", "--methods", "shrunk", "--json")
    assert "plug-in broken is left out" in said.stderr
    assert json.loads(said.stdout)["command"] == "isingtui solve chain --methods shrunk"
    forget_plugins()
    del sys.modules["mine"]
    monkeypatch.setattr(loading, "_searched", False)
    monkeypatch.delitem(vars(engine), "solve", raising=False)
    with pytest.warns(UserWarning, match="broken"):
        assert engine.solve(MODEL, "shrunk").iterations == 50
    del sys.modules["mine"]


def test_a_run_opens_and_exports_without_its_plugins_and_runs_no_code():
    """The fixture is half done. The text beside it is the plug-in that it was made with."""
    shutil.copy(ROOT / "tests/fixtures/run-v3-plugins.run", "a.run")
    Path("mine.py").write_text("open('ran', 'w')")
    isingtui("export", "a.run", "--out", "a.json")
    isingtui("export", "a.run", "--out", "a.svg")
    document = json.loads(Path("a.json").read_text())
    assert [row["instances"] for row in document["rows"]] == [1] * 4
    assert shlex.split(document["command"])[-2:] == ["--plugin", "mine.py"]
    with pytest.raises(engine.PluginError, match="is not loaded"):
        resume_run("a.run", Job(1))
    assert not Path("ran").exists()

    Path("mine.py").write_text((ROOT / "tests/fixtures/run-v3-plugins.txt").read_text())
    fresh = json.loads(isingtui(*shlex.split(document["command"])[1:], "--json").stdout)
    resumed = resume_run("a.run", Job(1))
    assert [row["rms_means_mean"] for row in resumed.rows] == pytest.approx(
        [row["rms_means_mean"] for row in fresh["rows"]], abs=1e-12
    )


def test_a_run_is_not_resumed_with_other_code():
    source = "import engine\nK = 1\ndef k(): return K\n"
    source += "engine.register_method('x', lambda m, *, a=1: engine.Result(log_z=k() * m.n))"
    sweep = partial(engine.sweep, "chain", n=3, methods=["x"], a=2, out="a.run")
    in_a_notebook(source)
    sweep()
    in_a_notebook(f"n = 7\n{source}")
    assert sweep(instances=2).done == 2
    for edited in (source.replace("K = 1", "K = 2"), source.replace("return K", "return -K")):
        in_a_notebook(edited)
        with pytest.raises(engine.FileError, match="another version of the plug-in x"):
            sweep()
    engine.register_method("x", lambda model, *, a=False: 0)
    with pytest.raises(engine.FileError, match="Open it without that plug-in"):
        read_run("a.run")


async def test_a_run_opens_whole_beside_a_plugin_that_has_dropped_its_settings():
    engine.register_method("x", lambda model, *, gain=1.0, a=1: alone(model, gain=gain))
    made = engine.sweep("chain", gain=[1, 2], n=[3, 4], theta=0.1, methods=["x"], out="a.run", **{"x.a": 2})
    engine.register_method("x", lambda model: alone(model))
    read = read_run("a.run")
    assert (untimed(read), read.plan.assignments()) == (untimed(made), made.plan.assignments())
    isingtui("export", "a.run", "--out", "a.svg")
    with pytest.raises(engine.FileError, match="another version of the plug-in x"):
        resume_run("a.run", Job(1))
    async with exploring(run=Path("a.run").absolute()) as driver:
        await driver.until(lambda: driver.explorer.sweep.sweep)
        assert re.search(r"2 +4 +\S x +0\.\d+", driver.text)


def test_a_swept_setting_does_not_share_a_column_with_the_results():
    engine.register_method("x", lambda model, *, iterations=1: alone(model))
    with pytest.raises(engine.SettingError, match=r"as in x\.iterations"):
        engine.sweep("chain", n=3, methods=["x"], iterations=[1, 2])
    sweep = engine.sweep("chain", n=3, methods=["x"], **{"x.iterations": [1, 2]})
    assert [row["x.iterations"] for row in sweep.instance_rows()] == [1, 2]


@pytest.mark.parametrize("command", ["solve", "sweep", "count"])
def test_what_a_plugin_prints_stays_out_of_the_results(command):
    Path("mine.py").write_text(
        "print('loading')\n" + MANUAL.replace("    return", "    print('ran')\n    return")
    )
    shown = isingtui(command, "chain", "n=3", "--methods", "shrunk", "--plugin", "mine.py", "--json")
    assert "shrunk" in json.loads(shown.stdout)["command"]
    assert shown.stderr.split()[:2] == ["loading", "ran"]


CLASSY = """
import functools
from dataclasses import dataclass

import numba
import numpy as np

import engine
import helper
from helper import second

TABLE, WEIGHTS, UNUSED = {"a": [101]}, np.array([102]), 100


DEFAULT = 110


@numba.njit
def compiled(default=DEFAULT):
    return 103 + default


@dataclass
class Solver:
    gain: float
    shift = 104

    def __call__(self, model, extra):
        return helper.first() + second() + compiled() + TABLE["a"][0] + WEIGHTS[0] + 105


engine.register_method("x", functools.partial(Solver(106), extra=107))
"""


def test_a_fingerprint_follows_the_users_own_code_and_nothing_else(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def with_another(number):
        Path(str(number)).mkdir()
        for name, text in {"helper": "first = lambda: 108\nsecond = lambda: 109", "own": CLASSY}.items():
            Path(f"{number}/{name}.py").write_text(text.replace(str(number), "7"))
        loading.load_file(f"{number}/own.py")
        del sys.modules["helper"], sys.path[-1]
        return PLUGINS["method", "x"].declaration.fingerprint

    assert with_another(99) == with_another(100)
    assert len({with_another(number) for number in (98, *range(101, 111))}) == 11


def test_runs_of_two_versions_of_an_absent_plugin_are_open_together():
    for name, function in (("a.run", alone), ("b.run", lambda model: alone(model))):
        engine.register_method("x", function)
        engine.sweep("chain", n=3, methods=["x"], out=name, **({"gain": [1, 2]} if function is alone else {}))
    forget_plugins()
    first, _ = engine.read_run("a.run"), engine.read_run("b.run")
    assert first.plan.request(first.rows[1], 0).solvers["x"].gain == 2


@pytest.mark.parametrize("change", ['"name":"../x"', '"name":"bp"'])
def test_a_run_cannot_replace_a_built_in_method_or_bring_an_odd_name(change):
    shutil.copy(ROOT / "tests/fixtures/run-v3-plugins.run", "a.run")
    with closing(sqlite3.connect("a.run")) as database, database:
        database.execute("UPDATE run SET value = replace(value, ?, ?)", ('"name":"shrunk"', change))
    bp = METHODS["bp"]
    with pytest.raises(engine.FileError):
        read_run("a.run")
    assert METHODS["bp"] is bp


def served_by_a_process(monkeypatch, methods, **settings):
    """The first records that a worker process adds to a sweep, or None if the process is turned away."""
    monkeypatch.setattr(local_pool, "START_SECONDS", 1e-3)
    run, served, cancel = local_pool.WorkerProcess.run, [], threading.Event()

    def watched(process, batch):
        served.append(run(process, batch))
        if len(served) == 2:
            cancel.set()
        return served[-1]

    def kill(process):
        process._child.kill()
        cancel.set()

    monkeypatch.setattr(local_pool.WorkerProcess, "run", watched)
    monkeypatch.setattr(local_pool.WorkerProcess, "kill", kill)
    with pytest.raises(engine.CancelledError):
        engine.sweep("gaussian", n=4, methods=methods, instances=10**5, workers=2, cancel=cancel, **settings)
    return served[1].records if served[1:] else None


def test_the_manuals_method_runs_in_worker_processes(monkeypatch):
    """From a file that is gone by then, and from a notebook; beside one that prints, and is not seeded."""
    loading.load_file("mine.py")
    Path("mine.py").unlink()
    in_a_notebook(MANUAL.replace('"shrunk"', '"typed"'))
    engine.register_method("noisy", lambda model: print(flush=True) or engine.Result(log_z=random.random()))
    records = served_by_a_process(monkeypatch, ["shrunk", "typed", "noisy"], gain=0.5)
    model = engine.generate("gaussian", n=4, instance=records[0].instance)
    error = engine.solve(model, "shrunk", gain=0.5).means - brute_force(model).means
    assert [record.values[0] for record in records[:2]] == pytest.approx([np.sqrt(np.mean(error**2))] * 2)
    assert records[2].status == "answered"


def test_a_process_is_not_used_if_a_plugin_answers_otherwise_there(monkeypatch):
    monkeypatch.setattr(math, "tau", 6.0)
    in_a_notebook("import engine, math; engine.register_method('x', lambda m: engine.Result(log_z=math.tau))")
    assert served_by_a_process(monkeypatch, ["x"], reference="none") is None


def test_functions_from_a_notebook_run_on_dask(capfd):
    in_a_notebook(
        MANUAL.replace("    return", "    print('ran', flush=True)\n    return")
        + "engine.register_family('pair', lambda rng: engine.IsingModel([[0, 1], [1, 0]], rng.random(2)))"
    )
    sweep = partial(engine.sweep, "pair", gain=[0.5, 1], methods=["shrunk"], instances=3, workers=1)
    there = sweep(scheduler="local")
    assert not capfd.readouterr().out
    assert untimed(there) == untimed(sweep())


def test_a_function_that_cannot_travel_is_named():
    lock = threading.Lock()
    engine.register_method("locked", lambda model: lock)
    with pytest.raises(engine.PluginError, match="locked cannot be sent"):
        packed(PLUGINS["method", "locked"])
    with pytest.raises(engine.PluginError, match="cannot load the plug-in locked"):
        unpacked("locked", b"cnothing_here\nf\n.")


async def test_the_manuals_method_in_the_explorer():
    loading.load_file("mine.py")
    engine.register_family("star", star)
    async with exploring("star") as driver:
        await driver.go_to("method:shrunk")
        await driver.press("space")
        await driver.type_in("gain", "0")
        await driver.settle()
        assert driver.state.comparison.results["shrunk"].means == pytest.approx(np.tanh([0.3] * 4))
        assert "shrunk" in driver.text


async def test_the_explorer_opens_a_run_without_its_plugins():
    shutil.copy(ROOT / "tests/fixtures/run-v3-plugins.run", "a.run")
    async with exploring(run=Path("a.run").absolute()) as driver:
        await driver.until(lambda: driver.explorer.sweep.sweep)
        assert re.search(r"3 +\S shrunk +0\.\d+", driver.text)
