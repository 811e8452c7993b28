import resource
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import engine
from engine import FileError
from engine.experiments import statistics
from engine.experiments.plan import SweepPlan
from engine.experiments.run import run_plan
from engine.experiments.runs import (
    delete_run,
    follow_run,
    read_run,
    recent_runs,
    resume_run,
    run_info,
    stored_model,
)
from engine.experiments.store import folder, recorder, stored
from engine.experiments.store.lock import sole_writer
from engine.methods import METHODS
from engine.progress import Job
from tests.engine_tests.sweeps import eventually, interrupted, untimed, without_seconds
from tests.truth import brute_force

SMALL = {"n": 5, "beta": [0.5, 1.5], "instances": 6}
LONG = SMALL | {"instances": 600}
FIXTURE = Path(__file__).parents[1] / "fixtures" / "run-v1.run"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "a b?#%.run"


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


@contextmanager
def endless_sweep(out):
    cancel = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        settings = SMALL | {"instances": 10**6}
        running = pool.submit(engine.sweep, "gaussian", out=out, workers=1, cancel=cancel, **settings)
        try:
            eventually(lambda: running.done() or (out.exists() and out.stat().st_size and run_info(out).done))
            yield cancel
        finally:
            cancel.set()
            with suppress(engine.CancelledError):
                running.result()


def test_a_run_reads_back_as_it_was_computed(out):
    sweep = engine.sweep("figure2", n=5, instances=3, out=out)
    stored = read_run(out)
    assert (stored.plan, stored.path, stored.done, stored.rows) == (sweep.plan, out, 30, sweep.rows)
    assert untimed(stored) == untimed(engine.sweep("figure2", n=5, instances=3))
    assert stored_model(out) is None
    assert execute(out, "PRAGMA journal_mode") == [("delete",)]


def test_the_same_call_resumes_and_repeats_nothing(out):
    stopped = interrupted("gaussian", out=out, **LONG)
    saved = list(read_run(out).instance_rows())
    assert saved == list(stopped.instance_rows())
    resumed = engine.sweep("gaussian", out=out, **LONG)
    assert untimed(resumed) == untimed(engine.sweep("gaussian", **LONG))
    assert {row["seconds"] for row in saved} <= {row["seconds"] for row in resumed.instance_rows()}


def test_keyboard_interrupt_saves_and_reports_once_more(out):
    updates = []

    def impatient(sweep):
        updates.append(sweep)
        if sweep.done and sum(update.done > 0 for update in updates) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        engine.sweep("gaussian", n=5, instances=10**6, out=out, on_update=impatient)
    assert updates[-1].done == read_run(out).done > 0
    assert not run_info(out).active


def test_more_instances_extend_a_run_and_fewer_read_part_of_it(out):
    few = engine.sweep("gaussian", out=out, **SMALL)
    more = SMALL | {"instances": 9}
    assert untimed(engine.sweep("gaussian", out=out, **more)) == untimed(engine.sweep("gaussian", **more))
    before = out.read_bytes()
    assert engine.sweep("gaussian", out=out, **SMALL).rows == few.rows
    assert (out.read_bytes(), read_run(out).total) == (before, 18)


@pytest.fixture
def mf(monkeypatch):
    """MF raises `mf.errors[instance]` if there is one, and notes in `mf.solved` what it is asked for."""
    module, state = METHODS["mf"].implementation, SimpleNamespace(errors={}, solved=set())
    solve = module.solve

    def fragile(model, settings, job, wanted):
        state.solved.add(settings.instance)
        if error := state.errors.get(settings.instance):
            raise error
        return solve(model, settings, job)

    monkeypatch.setattr(module, "solve", fragile)
    return state


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize("instances", [6, 9])
def test_resuming_tries_failures_again_and_not_refusals(out, mf, in_memory, instances, monkeypatch):
    if not in_memory:
        monkeypatch.setattr(statistics, "KEPT_RECORDS", 16)
    mf.errors = {1: MemoryError(), 2: engine.SizeError("Too large."), 4: OSError("Disk quota exceeded")}
    first = list(engine.sweep("gaussian", out=out, **SMALL).instance_rows())
    del mf.errors[1]
    mf.solved.clear()
    settings = SMALL | {"instances": instances}
    resumed = engine.sweep("gaussian", out=out, **settings)
    assert mf.solved == {1, 4, *range(6, instances)}
    expected = engine.sweep("gaussian", **settings)
    for sweep in (resumed, read_run(out)):
        assert (without_seconds(sweep.instance_rows()), sweep.failures) == (
            untimed(expected)[1],
            expected.failures,
        )
        assert [row["failed"] for row in sweep.rows] == [2, 0, 2, 0]
    assert all(row in list(resumed.instance_rows()) for row in first if row["status"] == "answered")
    del mf.errors[4]
    assert resume_run(out, Job()).failures == read_run(out).failures == {"mf: Too large.": 2}


def test_a_retry_that_is_stopped_loses_nothing(out, mf):
    mf.errors = dict.fromkeys(range(6), MemoryError())
    before = list(engine.sweep("gaussian", out=out, **SMALL).instance_rows())
    mf.errors = dict.fromkeys(range(6), engine.CancelledError())
    with pytest.raises(engine.CancelledError):
        resume_run(out, Job())
    assert list(read_run(out).instance_rows()) == before


def test_a_follower_ends_with_what_was_tried_again(out, mf):
    mf.errors = {1: MemoryError()}
    engine.sweep("gaussian", out=out, **SMALL)
    mf.errors, following = {}, follow_run(out, Job())
    with sole_writer(out):
        assert next(following).failures
    rows = resume_run(out, Job()).rows
    assert [(sweep.failures, sweep.rows) for sweep in following] == [({}, rows)]


def test_a_second_writer_that_the_locks_missed_is_not_called_damage(out):
    engine.sweep("gaussian", out=out, **SMALL)
    file = stored.open_run(out)
    with pytest.raises(FileError, match="Another sweep has written"):
        file.append(file.records(0, 2), ())


def test_another_spelling_of_a_plan_is_the_same_plan(out):
    engine.sweep("figure2", n=5, instances=1, out=out)
    again = engine.sweep(
        "signed", n=5, c="0.1:1:10", smoothing=0.5, methods=["bp", "mf"], instances=2, out=out
    )
    assert again.done == read_run(out).done == 20


@pytest.mark.parametrize(
    ("source", "change", "words"),
    [
        ("signed", {}, "model is gaussian"),
        ("gaussian", {"seed": 1}, "seed=0, not 1"),
        ("gaussian", {"bp.smoothing": 0.7}, "bp.smoothing=0.5, not 0.7"),
        ("gaussian", {"beta": [0.5, 1]}, "beta=0.5,1.5, not beta=0.5,1"),
        ("gaussian", {"methods": ["bp"]}, "methods are mf,bp"),
        ("gaussian", {"instance": 3, "instances": 50}, "instance=0, not 3"),
    ],
)
def test_a_different_plan_is_refused(out, source, change, words):
    engine.sweep("gaussian", out=out, **SMALL)
    before = out.read_bytes()
    with pytest.raises(FileError, match=words):
        engine.sweep(source, out=out, **SMALL | change)
    assert out.read_bytes() == before


def test_models_that_are_drawn_differently_are_not_mixed(out, monkeypatch):
    engine.sweep("gaussian", out=out, **SMALL)
    before = out.read_bytes()
    monkeypatch.setattr("engine.families.gaussian.model_stream", lambda *key: np.random.default_rng(key))
    with pytest.raises(FileError, match=f"NumPy {np.__version__}"):
        engine.sweep("gaussian", out=out, **SMALL | {"instances": 9})
    assert out.read_bytes() == before


def a_newer_run(path):
    engine.sweep("gaussian", out=path, **SMALL)
    execute(path, "PRAGMA user_version = 4")


def half_a_run(path):
    engine.sweep("gaussian", out=path, **SMALL)
    path.write_bytes(path.read_bytes()[:6000])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: path.write_text("my thesis\n" * 100), "not a run"),
        (lambda path: path.write_text("x"), "not a run"),
        (lambda path: execute(path, "CREATE TABLE results (x)"), "not a run"),
        (a_newer_run, "Upgrade"),
        (half_a_run, "damaged"),
    ],
)
def test_other_files_are_refused_and_left_untouched(out, make, words):
    make(out)
    before = out.read_bytes()
    for action in (read_run, delete_run, lambda path: engine.sweep("gaussian", out=path, **SMALL)):
        with pytest.raises(FileError, match=words):
            action(out)
    assert (out.read_bytes(), list(out.parent.iterdir())) == (before, [out])


def test_a_plan_of_a_later_release_is_refused(out):
    engine.sweep("gaussian", out=out, **SMALL)
    execute(out, """UPDATE run SET value = replace(value, '"bp"', '"new"') WHERE name = 'plan'""")
    with pytest.raises(FileError, match=r"cannot read\. There is no method 'new'"):
        read_run(out)


def test_paths_that_cannot_hold_a_run_are_refused(tmp_path):
    for path in (tmp_path, tmp_path / "missing" / "a.run", tmp_path / ("x" * 300)):
        for action in (read_run, lambda path: engine.sweep("gaussian", out=path, **SMALL)):
            with pytest.raises(FileError):
                action(path)
    assert not list(tmp_path.iterdir())


def test_a_tilde_that_names_no_user_is_a_letter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("~$pair.csv").write_text("source,target,weight\na,b,0.5\n")
    assert engine.sweep("~$pair.csv", out="~$pair.run").rows == read_run("~$pair.run").rows
    with pytest.raises(FileError, match="no run at"):
        read_run("~$other.run")


def test_an_empty_file_becomes_a_run(out):
    out.touch()
    assert engine.sweep("gaussian", out=out, **SMALL).complete


def test_a_run_has_one_writer(out, tmp_path):
    with endless_sweep(out):
        (alias := tmp_path / "alias.run").symlink_to(out)
        for action in (delete_run, lambda path: resume_run(path, Job())):
            with pytest.raises(FileError, match="Another sweep"):
                action(alias)
        assert run_info(out).active
    assert not run_info(out).active


def test_following_ends_with_all_that_the_writer_saved(out):
    with endless_sweep(out) as cancel:
        seen = []
        for sweep in follow_run(out, Job()):
            seen.append(sweep.done)
            if len(seen) == 3:
                cancel.set()
    assert seen[0] < seen[1] < seen[2]
    assert sweep.rows == read_run(out).rows
    assert [later.done for later in follow_run(out, Job())][-1] == sweep.done


def test_a_reader_that_holds_the_file_only_delays_the_writer(out):
    with endless_sweep(out):
        with closing(sqlite3.connect(out, timeout=30)) as reader:
            reader.execute("BEGIN")
            (held,) = reader.execute("SELECT count(*) FROM results").fetchone()
            threading.Event().wait(0.8)
        eventually(lambda: 2 * run_info(out).done > held or not run_info(out).active)
        assert run_info(out).active


def test_a_full_disk_ends_the_sweep_and_spares_the_earlier_rows(out):
    earlier = engine.sweep("gaussian", out=out, **SMALL)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (out.stat().st_size + 20_000, limits[1]))
    try:
        with pytest.raises(FileError, match="disk is full"):
            engine.sweep("gaussian", out=out, **LONG)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert execute(out, "PRAGMA integrity_check") == [("ok",)]
    assert engine.sweep("gaussian", out=out, **SMALL).rows == earlier.rows
    assert resume_run(out, Job()).done == 1200


def test_a_run_outlives_its_model_file(out, tmp_path):
    model, path = engine.generate("gaussian", n=5), tmp_path / "model.npz"
    engine.save(model, path)
    settings = {"beta": [0.5, 1.5], "instances": 600}
    interrupted(path, out=out, **settings)
    expected = untimed(engine.sweep(model, **settings))
    engine.save(model.scaled(2), path)
    with pytest.raises(FileError, match="different sweep"):
        engine.sweep(path, out=out, **settings)
    path.unlink()
    assert np.array_equal(stored_model(out).weights, model.weights)
    assert untimed(resume_run(out, Job())) == untimed(engine.sweep(path, out=out, **settings)) == expected


def test_a_long_sweep_is_kept_and_listed_until_it_is_deleted(out, monkeypatch):
    assert engine.sweep("gaussian", keep=True, out=out, **SMALL).path == out
    monkeypatch.setattr(recorder, "KEEP_SECONDS", 1e9)
    assert engine.sweep("gaussian", keep=True, **SMALL).path is None
    monkeypatch.setattr(recorder, "KEEP_SECONDS", 0.01)
    model = engine.generate("gaussian", n=5)
    kept = engine.sweep(model, keep=True, beta=[0.5, 1], instances=600)
    assert kept.path.parent == folder.runs_folder()
    assert read_run(kept.path).rows == kept.rows
    assert np.array_equal(stored_model(kept.path).fields, model.fields)
    listed = [(run.path, run.done, run.total, run.active) for run in recent_runs()]
    assert listed == [(kept.path, 1200, 1200, False), (out, 12, 12, False)]
    for run in recent_runs():
        delete_run(run.path)
    assert (recent_runs(), list(folder.runs_folder().iterdir()), out.exists()) == ([], [], False)


def test_a_sweep_that_cannot_be_kept_says_so_and_finishes(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "KEEP_SECONDS", 0)
    (tmp_path / "data").write_text("not a folder")
    sweep = run_plan(SweepPlan.parse("gaussian", {"n": 5}), Job(), keep=True)
    assert (sweep.complete, sweep.path) == (True, None)
    assert "--out" in sweep.notes[0]


def test_a_version_1_run_opens_and_resumes(out):
    """The fixture is a run on a file, since deleted, that was stopped early. Never make it anew."""
    shutil.copy(FIXTURE, out)
    stored, model = read_run(out), stored_model(out)
    assert stored.plan.assignments() == {"beta": "0.5,1", "smoothing": "0.6"}
    assert (stored.done, stored.total, model.labels) == (5, 8, ("a", "b", "c", "d"))
    for sweep in (stored, resume_run(out, Job())):
        for row in sweep.rows:
            truth = brute_force(model.scaled(row["beta"])).log_z
            assert row["log_z_mean"] - row["log_z_error_mean"] == pytest.approx(truth)
    assert [row["instances"] for row in read_run(out).rows] == [4, 4, 4, 4]


def test_a_large_finished_run_reopens_from_its_summary_until_it_is_extended(out, monkeypatch):
    monkeypatch.setattr(statistics, "KEPT_RECORDS", 16)
    first = engine.sweep("gaussian", out=out, **SMALL)
    engine.sweep("gaussian", out=out, **SMALL | {"instances": 5})
    with monkeypatch.context() as patch:
        patch.delattr(stored, "catch_up")
        for reopened in (read_run(out), *follow_run(out, Job())):
            assert reopened.rows == first.rows
            assert list(reopened.instance_rows()) == list(first.instance_rows())
    stopped = interrupted("gaussian", out=out, **SMALL | {"instances": 10**5})
    assert read_run(out).done == stopped.done


def test_a_damaged_summary_is_made_again_from_the_rows(out, monkeypatch):
    monkeypatch.setattr(statistics, "KEPT_RECORDS", 16)
    rows = engine.sweep("gaussian", out=out, **SMALL).rows
    execute(out, "UPDATE run SET value = substr(value, 1, 99) WHERE name = 'summary'")
    assert read_run(out).rows == rows


def test_a_run_with_rows_deleted_by_hand_is_not_miscounted(tmp_path):
    engine.sweep("gaussian", n=4, instances=3, out=tmp_path / "a.run")
    with closing(sqlite3.connect(tmp_path / "a.run")) as database, database:
        database.execute("DELETE FROM results WHERE id <= 2")
    with pytest.raises(FileError, match="rows do not fit"):
        read_run(tmp_path / "a.run")
