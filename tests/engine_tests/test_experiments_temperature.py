"""Sweeps over T: one run of tempering for all temperatures, averages over disorder, and crossings."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

import engine
from benchmarks.tempering import listed
from engine.experiments.crossings import crossings
from engine.experiments.execute import local_pool
from engine.experiments.execute.dispatch import WorkerLostError
from engine.experiments.execute.work import Batch, Work
from engine.experiments.plan import SweepPlan
from engine.experiments.runs import read_run
from engine.method import Method
from engine.observables import OBSERVABLES
from engine.progress import Job
from engine.sampling.tempering import tempered
from tests.engine_tests.sweeps import untimed

SMALL = {
    "n": [4, 5],
    "T": [2.0, 0.8, 1.3],
    "precision": 0.3,
    "methods": ["tempering", "bp"],
    "observables": ["energy", "overlap_binder"],
    "instances": 2,
}


@pytest.fixture
def runs(monkeypatch):
    """The number of temperatures in each run of tempering."""
    counts, solve_across = [], tempered.solve_across

    def counted(model, scales, *others):
        counts.append(len(scales))
        return solve_across(model, scales, *others)

    monkeypatch.setattr(tempered, "solve_across", counted)
    return counts


def test_one_run_gives_every_observable_at_every_temperature(runs):
    model = engine.generate("gaussian", n=9)
    model = engine.IsingModel(model.couplings, model.fields, 3.5).clamped({0: 1, 3: -1}).at_temperature(1.7)
    sweep = engine.sweep(model, T=[2.0, 0.7, 1.2], methods=["tempering"], observables=list(OBSERVABLES))
    assert (runs, sweep.plan.instances) == ([3], 1)
    for row in sweep.rows:
        assert (row["converged_fraction"], row["reference"]) == (1, "exact")
        assert max(row["rms_means_mean"], row["rms_correlations_mean"]) < 0.01
        for name, truth in listed(model.at_temperature(row["T"])).items():
            assert abs(row[f"{name}_mean"] - truth) < 4.5 * row[f"{name}_stderr"] < 0.1, name


@pytest.mark.parametrize("order", [("T", "n"), ("n", "T")])
def test_there_is_a_run_for_each_curve_and_instance(runs, order):
    sweep = engine.sweep("gaussian", workers=1, **{name: SMALL[name] for name in order} | SMALL)
    assert runs == [3] * 4
    for row in sweep.instance_rows():
        truth = listed(sweep.plan.request(row, row["instance"]).build())["energy"]
        assert abs(row["energy"] - truth) < (5 * row["energy_stderr"] if row["energy_stderr"] else 0.2)


def test_a_reference_that_scans_runs_once_too(runs):
    sweep = engine.sweep("chain", n=5, T=[1, 2], theta=0.3, reference="tempering", methods=["bp"])
    assert runs == [2]
    assert all(0 < row["rms_means_mean"] < 0.01 for row in sweep.rows)


def test_scans_are_the_same_on_any_workers_and_in_any_sittings(tmp_path):
    whole, out = engine.sweep("gaussian", workers=1, **SMALL), tmp_path / "a.run"
    engine.sweep("gaussian", out=out, workers=3, **SMALL | {"instances": 1})
    assert untimed(engine.sweep("gaussian", out=out, workers=2, **SMALL)) == untimed(whole)
    assert untimed(read_run(out)) == untimed(whole)


def test_scans_are_the_same_on_dask():
    pytest.importorskip("distributed")
    here = engine.sweep("gaussian", workers=1, **SMALL)
    assert untimed(engine.sweep("gaussian", scheduler="local", workers=1, **SMALL)) == untimed(here)


def test_a_worker_process_is_trusted_with_scans(monkeypatch):
    work, admitted = Work(SweepPlan.parse("gaussian", {"n": 4, "T": "1,2"}, ["tempering"], 2)), []

    process = SimpleNamespace(assign=admitted.append, run=lambda batch: work.run(batch, Job(1)))
    monkeypatch.setattr(local_pool, "wake", lambda: process)
    monkeypatch.setattr(local_pool, "SAMPLE_INSTANCES", 1)
    pool, records = local_pool.LocalPool(work, 4, Job(2)), work.run(Batch((0,), 0.0), Job(1)).records
    for _ in range(2):
        pool._review(records, 0.0)
    pool._threads.shutdown()
    assert (admitted, list(pool._idle)) == ([work], [process])


def test_a_point_that_failed_or_is_missing_is_filled_in_from_its_whole_scan(tmp_path):
    out = tmp_path / "a.run"
    whole = untimed(engine.sweep("gaussian", out=out, workers=1, **SMALL))
    with closing(sqlite3.connect(out)) as database, database:
        database.execute(
            "UPDATE results SET status = 'failed', energy = NULL WHERE point = 2 AND instance = 0"
        )
        database.execute("DELETE FROM results WHERE id > (SELECT max(id) - 2 FROM results)")
    assert untimed(engine.sweep("gaussian", out=out, **SMALL)) == whole


def test_a_lost_worker_fails_every_point_of_its_scan():
    work = Work(SweepPlan.parse("gaussian", {"n": "4,5", "T": "1,2,3"}, ["tempering"], 2))
    failed = work.failed(work.task(3, 1), WorkerLostError())
    assert [(record.point, record.instance) for record in failed] == [(1, 1), (3, 1), (5, 1)]


def test_a_scan_past_its_share_of_memory_is_handed_back():
    work = Work(SweepPlan.parse("chain", {"n": 500, "T": "1:3:200", "reference": "none"}, ["tempering"], 1))
    outcome = work.run(Batch((0,), 0.0, max_bytes=5e7), Job(1))
    assert (outcome.records, [task for task, _ in outcome.too_large]) == ([], [0])


def test_points_that_cannot_share_a_run_go_one_by_one(runs, monkeypatch):
    sweep = engine.sweep("chain", n=3, T=[1e-310, 1, 2], methods=["tempering"], observables=["energy"])
    assert (runs, [row["instances"] for row in sweep.rows]) == ([1, 1], [0, 1, 1])
    monkeypatch.setattr(tempered, "MAX_BYTES", 3e4)
    sweep = engine.sweep("chain", n=3, T="1:2:4", methods=["tempering"], observables=["energy"])
    assert (runs[2:], sweep.failures) == ([1] * 4, {})


def test_a_scan_that_crashes_costs_no_other_method_its_answer(monkeypatch):
    monkeypatch.setattr(tempered, "solve_across", lambda *_: 1 / 0)
    sweep = engine.sweep("chain", n=3, T=[1, 2], methods=["tempering", "bp"], observables=["energy"])
    assert [row["instances"] for row in sweep.rows] == [0, 1, 0, 1]


def test_a_choice_that_falls_back_on_the_references_run_has_its_observables(monkeypatch):
    def run(row, model, settings, job, observables=()):
        if row.name != "annealed":
            raise engine.SizeError("Refused late.")
        found = dict.fromkeys(observables, 1.0)
        return engine.Result(method=row.name, log_z=1.0, observables=found, observables_stderr=found)

    monkeypatch.setattr(Method, "run", run)
    sweep = engine.sweep("chain", n=3, methods=["auto"], reference="annealed", observables=["energy"])
    assert sweep.rows[0]["energy_mean"] == 1


def test_a_run_is_not_resumed_on_a_model_that_differs_only_in_its_temperature(tmp_path):
    settings = {"methods": ["exact"], "observables": ["energy"], "out": tmp_path / "a.run"}
    engine.sweep(engine.generate("chain", n=3, beta=0.5), **settings)
    with pytest.raises(engine.FileError, match="its model is at T=1"):
        engine.sweep(engine.generate("chain", n=3, beta=1).at_temperature(2), instances=2, **settings)


def test_a_scan_of_a_model_with_no_free_spin():
    sweep = engine.sweep("chain", n=2, clamp="0:+1,1:+1", T=[1, 2], observables=["energy", "binder"])
    assert [row["energy_mean"] for row in sweep.rows if row["method"] == "tempering"] == [-0.5, -0.5]


def test_observables_wait_for_no_slow_reference_and_ask_none_of_it(monkeypatch):
    asked, run = [], Method.run

    def watched(row, model, settings, job, observables=()):
        asked.append((row.name, model.n, observables))
        return run(row, model, settings, job, observables)

    monkeypatch.setattr(Method, "run", watched)
    sweep = engine.sweep(
        "lattice", dimensions=3, side=[3, 6], methods=["bp"], observables=["energy"], workers=1
    )
    assert asked == [("exact", 27, ()), ("bp", 27, ("energy",)), ("bp", 216, ("energy",))]
    assert ([row["reference"] for row in sweep.rows], sweep.failures) == (["exact", None], {})


def test_the_overlaps_ratio_is_of_moments_averaged_over_instances():
    sweep = engine.sweep(
        "gaussian", n=6, T=[0.4], methods=["exact"], observables=["overlap_binder"], instances=200
    )
    (row,) = sweep.rows
    truths = [listed(sweep.plan.request(row, k).build()) for k in range(200)]
    square = np.array([one["overlap"] for one in truths])
    fourth = (3 - 2 * np.array([one["overlap_binder"] for one in truths])) * square**2
    without = (3 - 199 * (fourth.sum() - fourth) / (square.sum() - square) ** 2) / 2
    assert row["overlap_binder_mean"] == pytest.approx((3 - fourth.mean() / square.mean() ** 2) / 2)
    assert row["overlap_binder_stderr"] == pytest.approx(without.std() * 199**0.5, rel=0.03)  # the jackknife
    assert abs(row["overlap_binder_mean"] - np.mean([one["overlap_binder"] for one in truths])) > 0.01


def test_instances_that_happen_to_agree_do_not_shrink_the_error():
    sweep = engine.sweep(
        "chain", n=4, T="1:3:9", methods=["tempering"], precision=0.3, observables=["energy"], instances=2
    )
    own = np.reshape([row["energy_stderr"] for row in sweep.instance_rows()], (9, 2)).mean(axis=1)
    spread = np.array([row["energy_std"] for row in sweep.rows])
    assert (spread < own).any()
    assert [row["energy_stderr"] for row in sweep.rows] == pytest.approx(np.maximum(own, spread) / 2**0.5)


def crossing_of(temperatures, noise=0.0, rng=None, critical=2.0, converged=1):
    """Of two curves that obey finite-size scaling exactly."""
    plan = SweepPlan.parse("lattice", {"T": temperatures, "side": [16, 8]}, ["tempering"], 1, ["binder"])
    rows = [
        point
        | {"method": "tempering", "converged_fraction": converged, "binder_stderr": noise or None}
        | {"binder_mean": 2 / 3 / (1 + 0.1 * np.exp((point["T"] - critical) * point["side"]))}
        for point in plan.points
    ]
    for row in rows if rng else ():
        row["binder_mean"] += rng.normal(0, noise)
    return next(iter(crossings(plan, rows)), None)


@pytest.mark.parametrize(("temperatures", "noise"), [("1.95:2.05:11", 0.001), ("1.02:3.5:41", 0.002)])
def test_a_crossings_error_covers_the_truth(temperatures, noise):
    rng = np.random.default_rng(0)
    found = [crossing_of(temperatures, noise, rng) for _ in range(60)]
    scores = np.array([(one.T - 2) / one.stderr for one in found])
    assert 0.4 < np.sqrt(np.mean(scores**2)) < 1.3
    assert found[0].sizes == (8, 16)


@pytest.mark.parametrize("temperatures", ["1.8,2.3", "1.5:2.6:4", "1.53:2.63:12", "1.9:2.11:30"])
def test_a_crossings_error_covers_a_coarse_grid(temperatures):
    found = crossing_of(temperatures)
    assert found.stderr / 30 < abs(found.T - 2) < 2 * found.stderr


def test_curves_that_do_not_clearly_cross_give_no_crossing():
    assert crossing_of("1.5:1.9:9") is None
    assert crossing_of("2.1:3:9") is None
    assert crossing_of("1.99:2.01:5", noise=0.01) is None
    assert "not all converged" in str(crossing_of("1.9:2.1:9", converged=0.5))


def test_the_binder_preset_on_small_sizes_comes_near_onsagers_temperature():
    sweep = engine.sweep("binder", T="2.1:2.4:7", side=[8, 16], instances=2)
    (found,) = sweep.crossings
    assert found.converged
    assert abs(found.T - 2.269) < 0.03
    assert str(found) in str(sweep)


def test_the_transition_preset_orders_each_method_at_its_own_temperature():
    sweep = engine.sweep("transition", T=[2.15, 2.85, 2.95, 3.95, 4.05], instances=1)
    assert all(row["converged_fraction"] == 1 for row in sweep.rows)
    least = {"mf": 0.1, "bp": 0.1, "tempering": 0.5}  # The |M| of a finite lattice is never 0.
    ordered = {r["method"]: r["T"] for r in sweep.rows if r["abs_magnetisation_mean"] > least[r["method"]]}
    assert ordered == {"mf": 3.95, "bp": 2.85, "tempering": 2.15}
