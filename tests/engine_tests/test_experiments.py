import gc
import json
import sys
import threading
import time
import tracemalloc

import numpy as np
import psutil
import pytest

import engine
from engine.comparison.measures import ERRORS
from engine.experiments import statistics, sweep_result
from engine.experiments.execute import local_pool, worker_process
from engine.experiments.execute.work import Batch, Work
from engine.experiments.plan import SweepPlan
from engine.experiments.records import FACTS, Record
from engine.methods import METHODS
from engine.progress import Cost, Job
from tests.engine_tests.sweeps import interrupted, untimed, without_seconds
from tests.truth import brute_force

SMALL = {"n": 6, "beta": [0.5, 1.5], "instances": 30}

# Medians of 600 instances: RMS error of the means, of χ, and iterations, each for MF and then BP.
REFERENCE = {
    ("figure1", "beta"): {
        0.2: (0.0073, 0.00035, 0.0033, 0.0075, 69, 55),
        0.5: (0.080, 0.0068, 0.032, 0.031, 144, 74),
        1.0: (0.18, 0.028, 0.069, 0.049, 176, 99),
        2.0: (0.18, 0.060, 0.071, 0.054, 127, 126),
    },
    ("figure2", "c"): {
        0.1: (0.012, 0.00050, 0.015, 0.015, 97, 59),
        0.3: (0.068, 0.0034, 0.12, 0.049, 254, 80),
        0.6: (0.40, 0.011, 0.19, 0.098, 357, 117),
    },
}


@pytest.mark.parametrize(("preset", "axis"), REFERENCE)
def test_the_exercise_figures_agree_with_the_reference_tables(preset, axis):
    table = REFERENCE[preset, axis]
    rows = engine.sweep(preset, instances=600, **{axis: list(table)}).rows
    for value, expected in table.items():
        here = [row for row in rows if row[axis] == value]
        measured = [
            row[f"{name}_median"] for name in ("rms_means", "rms_correlations", "iterations") for row in here
        ]
        assert measured == pytest.approx(expected, rel=0.25)
    if preset == "figure1":
        assert [row["converged_fraction"] for row in rows[1::2]] == pytest.approx([1, 1, 1, 0.87], abs=0.05)


def test_an_instance_row_is_the_error_against_brute_force():
    sweep = engine.sweep("gaussian", n=6, beta=[0.5, 1.5], instances=2, seed=4, instance=10)
    rows = list(sweep.instance_rows())
    assert [(row["method"], row["instance"]) for row in rows[:4]] == [
        ("mf", 10),
        ("mf", 11),
        ("bp", 10),
        ("bp", 11),
    ]
    for row in rows:
        draw = {"seed": 4, "instance": row["instance"]}
        model = engine.generate("gaussian", n=6, beta=row["beta"], **draw)
        result, truth = engine.solve(model, row["method"], correlations=True, **draw), brute_force(model)
        pairs = (result.correlations - truth.correlations)[np.triu_indices(6, 1)]
        assert row["rms_means"] == pytest.approx(np.sqrt(np.mean((result.means - truth.means) ** 2)))
        assert row["rms_correlations"] == pytest.approx(np.sqrt(np.mean(pairs**2)))
        assert row["log_z_error"] == pytest.approx(result.log_z - truth.log_z)
        assert (row["iterations"], row["converged"]) == (result.iterations, result.converged)


@pytest.mark.parametrize("in_memory", [True, False])
def test_summaries_are_numpys_statistics_of_the_instances(in_memory, monkeypatch):
    if not in_memory:
        monkeypatch.setattr(statistics, "KEPT_RECORDS", 16)
        monkeypatch.setattr(sweep_result, "_VALUES_AT_ONCE", 100)
    sweep = engine.sweep("signed", n=4, c=[0.2, 0.9], beta=0.8, max_iterations=60, instances=30)
    instances = list(sweep.instance_rows())
    assert any(one["rms_edge_correlations"] is None for one in instances)
    for row in json.loads(json.dumps(sweep.rows, allow_nan=False)):
        own = [one for one in instances if (one["c"], one["method"]) == (row["c"], row["method"])]
        assert (row["instances"], row["failed"], row["reference"]) == (30, 0, "exact")
        assert row["converged_fraction"] == pytest.approx(np.mean([one["converged"] for one in own]))
        assert row["worst_instance"] == max(own, key=lambda one: one["rms_means"])["instance"]
        for measure in (*ERRORS, *FACTS):
            values = [one[measure] for one in own if one[measure] is not None]
            expected = [np.mean(values), np.std(values, ddof=1), *np.quantile(values, [0.5, 0.25, 0.75])]
            expected.append(len(values))
            assert [row[f"{measure}_{name}"] for name in statistics.STATISTICS] == pytest.approx(expected)


def test_a_tally_has_true_moments_in_flat_memory():
    plan = SweepPlan.parse("gaussian", {}, ["mf"], 10**6)
    counted, values = statistics.SweepTally(plan), 1e6 + np.random.default_rng(0).normal(size=(8, 5000))
    for number, page in enumerate(values):
        if number == 6:
            tracemalloc.start()
        figures = ((x,) * len(plan.metrics) for x in page)
        counted.add(
            [Record(0, "mf", k, "", "answered", None, None, x) for k, x in enumerate(figures, 5000 * number)]
        )
    gc.collect()  # which empties the interpreter's list of spare tuples
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 8 * 2 * 5000  # less than one number for each record
    assert not counted.holds_all
    mean, deviation = counted.summary().statistics[:2, 0, plan.metrics.index("log_z")]
    assert (mean - 1e6, deviation) == pytest.approx((values.mean() - 1e6, values.std(ddof=1)), abs=1e-6)


def test_the_rows_do_not_depend_on_the_number_of_workers():
    one, two, five = (untimed(engine.sweep("gaussian", workers=count, **SMALL)) for count in (1, 2, 5))
    assert one == two == five


def test_worker_processes_give_the_same_rows_even_if_one_dies(monkeypatch, tmp_path):
    monkeypatch.setattr(local_pool, "START_SECONDS", 1e-3)
    monkeypatch.setattr(local_pool, "SMALL_SECONDS", 1.0)
    run, outcomes, children, cancel = local_pool.WorkerProcess.run, [], set(), threading.Event()

    def mortal(process, batch):
        children.update(psutil.Process().children())
        if len(outcomes) == 3:
            process.kill()
        outcomes.append(run(process, batch))
        return outcomes[-1]

    def on_update(sweep):
        if len(outcomes) == 4:
            cancel.set()

    before, settings = set(psutil.Process().children()), {"out": tmp_path / "a.run", "n": 6}
    monkeypatch.setattr(local_pool.WorkerProcess, "run", mortal)
    with pytest.raises(engine.CancelledError):
        engine.sweep("gaussian", instances=10**6, workers=2, on_update=on_update, cancel=cancel, **settings)
    assert [outcome is None for outcome in outcomes] == [False, False, False, True]
    assert [child.is_running() for child in children - before] == [False]
    done = [record.instance for outcome in outcomes[1:3] for record in outcome.records]
    first, stop = min(done), max(done) + 1  # threads reach the process in any order
    expected = engine.sweep("gaussian", n=6, instance=first, instances=stop - first, workers=1)
    rows = engine.sweep("gaussian", instances=stop, workers=1, **settings).instance_rows()
    assert without_seconds(row for row in rows if row["instance"] >= first) == untimed(expected)[1]


@pytest.mark.parametrize(
    ("settings", "methods", "count", "started"),
    [
        ({"n": 20}, ["bp"], 2000, 1),
        ({"n": 20}, ["bp"], 500, 0),
        ({"n": 30}, ["bp"], 2000, 0),
        ({"n": 20}, ["annealed"], 2000, 0),
        ({"n": [5, 20], "clamp": "9:+1"}, ["bp"], 2000, 0),
    ],
)
def test_only_a_long_sweep_of_small_instances_starts_a_process_at_once(
    settings, methods, count, started, monkeypatch
):
    starts = []
    monkeypatch.setattr(local_pool.LocalPool, "_start", lambda pool: starts.append(pool))
    local_pool.LocalPool(Work(SweepPlan.parse("gaussian", settings, methods)), count, Job(2)).close()
    assert len(starts) == started


def test_a_process_starts_whatever_is_in_the_path_or_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "random.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [tmp_path, None, *filter(None, sys.path)])
    worker = worker_process.WorkerProcess()
    worker.assign(Work(SweepPlan.parse("gaussian", {"n": 4})))
    assert [record.status for record in worker.run(Batch((0,), 0.0)).records] == ["answered"] * 2
    worker.close()


def test_threads_do_the_work_if_no_process_can_start(monkeypatch, tmp_path):
    monkeypatch.setattr(local_pool, "START_SECONDS", 1e-3)
    monkeypatch.setattr(local_pool, "SMALL_SECONDS", 1.0)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    assert [row["instances"] for row in engine.sweep("gaussian", n=4, instances=300, workers=2).rows] == [
        300
    ] * 2


def test_a_methods_own_setting_can_be_an_axis():
    rows = engine.sweep("gaussian", n=6, beta=0.3, instances=3, **{"bp.smoothing": [0.1, 0.9]}).rows
    mf_light, bp_light, mf_heavy, bp_heavy = (row["iterations_mean"] for row in rows)
    assert mf_light == mf_heavy
    assert bp_heavy > 3 * bp_light


def test_a_model_is_swept_over_beta():
    model = engine.generate("gaussian", n=5).clamped({0: -1})
    rows = engine.sweep(model, beta=[0.5, 2], methods=["exact"]).rows
    assert [row["log_z_mean"] for row in rows] == pytest.approx(
        [brute_force(model.scaled(b)).log_z for b in (0.5, 2)]
    )
    assert rows[0]["log_z_std"] is None


def test_an_estimated_reference_is_named_and_has_a_noise_floor():
    settings = {"n": [4, 60], "beta": 0.3, "instances": 2, "epsilon": 0.2}
    small, large = engine.sweep("gaussian", methods=["bp"], **settings).rows
    assert (small["reference"], small["noise_floor_rms_means"]) == ("exact", None)
    assert large["reference"] == "annealed"
    assert 0 < large["noise_floor_rms_means"] < 0.1


def test_updates_fill_all_points_evenly_and_never_change():
    updates = []
    last = interrupted("gaussian", n=6, beta="0.1:1:5", instances=10**5, workers=1)
    counts = [row["instances"] for row in last.rows]
    assert max(counts) - min(counts) <= 3  # batches may finish out of turn
    final = engine.sweep("gaussian", n=6, instances=1000, on_update=updates.append)
    assert updates[-1] is final
    assert updates[0].done < final.done
    for update in updates:
        assert (
            2 * update.done
            == len(list(update.instance_rows()))
            == sum(row["instances"] for row in update.rows)
        )


def test_refusals_are_counted_and_the_rest_goes_on():
    sweep = engine.sweep(
        "gaussian", n=[6, 60], beta=0.2, methods=["exact", "bp"], reference="exact", instances=2
    )
    assert [(row["instances"], row["failed"]) for row in sweep.rows] == [(2, 0), (2, 0), (0, 2), (2, 0)]
    assert (sweep.rows[3]["rms_means_mean"], sweep.rows[3]["reference"]) == (None, None)
    assert sorted(reason.split(":")[0] for reason in sweep.failures) == [
        "The reference, exact, refused",
        "exact",
    ]
    assert list(sweep.failures.values()) == [2, 2]


def test_a_sweep_that_every_method_refuses_is_an_error_and_leaves_no_file(tmp_path):
    with pytest.raises(engine.SizeError, match="annealed"):
        engine.sweep("gaussian", n=60, methods=["exact"], instances=3, out=tmp_path / "a.run")
    assert not list(tmp_path.iterdir())


def test_a_hopeless_sweep_is_not_run_to_its_end():
    with pytest.raises(engine.EngineError, match="no spin '99'"):
        engine.sweep("gaussian", clamp="99:+1", instances=10**7)


def test_an_unknown_source_gets_the_nearest_name():
    with pytest.raises(engine.FileError, match="Did you mean figure1"):
        engine.sweep("figure_1")


def test_a_crash_costs_one_method_one_instance(monkeypatch):
    mf = METHODS["mf"].implementation
    solve = mf.solve

    def fragile(model, settings, job, wanted):
        return 1 / 0 if settings.instance == 2 else solve(model, settings, job)

    monkeypatch.setattr(mf, "solve", fragile)
    sweep = engine.sweep("gaussian", n=5, instances=4)
    assert [(row["instances"], row["failed"]) for row in sweep.rows] == [(3, 1), (4, 0)]
    assert sweep.failures == {"mf: ZeroDivisionError: division by zero": 1}
    assert [row["status"] for row in sweep.instance_rows()][:4] == [
        "answered",
        "answered",
        "failed",
        "answered",
    ]


@pytest.fixture
def watched(monkeypatch):
    """Makes MF claim some memory, and notes the threads of the solves that run at the same time."""

    def watch(gigabytes):
        mf, lock, running, seen = METHODS["mf"].implementation, threading.Lock(), [], []
        solve = mf.solve

        def slow(model, settings, job, wanted):
            with lock:
                running.append(job.workers)
                seen.append(sorted(running))
            time.sleep(0.1)
            with lock:
                running.remove(job.workers)
            return solve(model, settings, job)

        monkeypatch.setattr(mf, "cost", lambda model, settings: Cost(1.0, gigabytes * 1e9))
        monkeypatch.setattr(mf, "solve", slow)
        return seen

    return watch


@pytest.mark.parametrize(
    ("gigabytes", "instances", "busiest"),
    [
        (0.1, 8, [1, 1, 1, 1]),
        (0.4, 6, [1, 1]),
        (0.8, 4, [4]),
        (3.0, 4, [4]),
        (0.1, 1, [4]),
        (0.1, 3, [1, 1, 2]),
    ],
)
def test_instances_share_the_cores_and_the_memory_budget(watched, gigabytes, instances, busiest):
    settings = {"n": 4, "methods": ["mf"], "instances": instances, "memory_gb": 1, "workers": 4}
    expected = untimed(engine.sweep("gaussian", **settings))
    seen = watched(gigabytes)
    assert untimed(engine.sweep("gaussian", **settings)) == expected
    assert max(seen, key=len) == busiest


def test_a_sweep_from_python_writes_nothing_unasked(tmp_path, monkeypatch):
    monkeypatch.setattr("engine.experiments.store.recorder.KEEP_SECONDS", 0)
    assert engine.sweep("gaussian", **SMALL).path is None
    engine.sweep("gaussian", out=tmp_path / "a.run", **SMALL)
    assert [path.name for path in tmp_path.iterdir()] == ["a.run"]


def test_a_resting_process_serves_the_next_sweep_and_is_dismissed(monkeypatch):
    monkeypatch.setattr(local_pool, "START_SECONDS", 1e9)  # so that no sweep starts a process of its own
    monkeypatch.setattr(local_pool, "SMALL_SECONDS", 1.0)
    worker, run, served = worker_process.WorkerProcess(), worker_process.WorkerProcess.run, []

    def counted(self, batch):
        served.append(run(self, batch))
        return served[-1]

    monkeypatch.setattr(worker_process.WorkerProcess, "run", counted)
    for settings in ({"n": 5}, {"n": 6, "seed": 1}):
        plan = SweepPlan.parse("gaussian", settings, instances=600)
        worker.assign(Work(plan))
        assert worker.run(Batch((0,), 0.0))  # it is ready before the sweep begins
        served.clear()
        worker_process.rest(worker)
        shared = engine.sweep("gaussian", instances=600, workers=2, **settings)
        alone = engine.sweep("gaussian", instances=600, workers=1, **settings)
        assert len(served) > 1
        assert untimed(shared) == untimed(alone)
        assert worker_process.wake() is worker
    worker_process.rest(worker)
    worker_process.dismiss_resting()
    assert not worker.alive
