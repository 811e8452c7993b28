"""What all four estimators of log Z promise, and what is particular to the three from the lecture."""

import itertools
import math
import re
import threading
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

import engine
from benchmarks.calibration import CASES, score
from engine.counting.annealing.schedule import step_count
from engine.counting.ledger import Ledger
from engine.counting.scaling import samples_needed
from engine.counting.settings import Telescoping
from engine.counting.telescoping import _Ratios
from engine.methods import METHODS
from engine.mixing.influence import dobrushin
from engine.progress import Cost, Job
from tests.truth import brute_force, model_of

COUNTERS = ["annealed", "telescoping", "self-reduction", "naive"]
Z_95 = 1.959963984540


def complete(n, w):
    return dict.fromkeys(itertools.combinations(range(n), 2), w)


EASY = {
    "opposed fields": (model_of(2, {(0, 1): 20}, [40, -40]), 60.0),
    "triangle": (model_of(3, complete(3, -400), [0.3, 0, 0]), 401.836100239154),
    "two edges": (model_of(4, {(0, 1): 1, (2, 3): 1}), 3.640150383206),
    "edge and spin": (model_of(3, {(0, 1): 1}, [0, 0, 0.5]), 2.633336879121),
    "one spin": (model_of(1, {}, 0.3), math.log(2 * math.cosh(0.3))),
    "beta 0": (engine.generate("gaussian", beta=0), 20 * math.log(2)),
    "antiferromagnet": (model_of(4, complete(4, -2), [0.1, 0.2, 0.3, 0.4]), 5.851860513998),
}


@pytest.mark.parametrize("method", COUNTERS)
@pytest.mark.parametrize("name", EASY)
def test_small_models_are_counted(name, method):
    model, log_z = EASY[name]
    result = engine.solve(model, method)
    assert result.converged
    assert abs(result.log_z - log_z) < 4 * result.log_z_stderr
    assert np.ptp(result.log_z_interval) / 2 <= math.log(1.05)


@pytest.mark.parametrize("method", ["naive", "glauber"])
def test_intervals_hold_the_truth(method):
    """The calibration benchmark does this for the slower methods too."""
    scores = [
        score(CASES[1], method, range(30), workers=1),
        score(CASES[2], method, range(30, 60), workers=1),
    ]
    converged, coverage, bias = np.mean(scores, axis=0)
    assert converged == 1
    assert coverage >= 0.87
    assert abs(bias) < 0.45


@pytest.mark.parametrize("method", COUNTERS)
def test_a_seed_fixes_the_result_whatever_the_workers(method):
    model = engine.generate("gaussian", n=14, beta=0.5)
    one, two = (engine.solve(model, method, epsilon=0.004, workers=workers) for workers in (1, 2))
    assert (one.log_z, one.history, one.stages) == (two.log_z, two.history, two.stages)


@pytest.mark.parametrize("method", COUNTERS)
def test_the_history_leads_to_the_result(method):
    result = engine.solve(engine.generate("chain", n=12, beta=0.3), method)
    history = np.array(result.history)
    assert len(history) >= 6
    assert np.isfinite(history[:, :2]).all()
    assert np.isfinite(history[-3:]).all()
    assert (np.diff(history[:, 0]) > 0).all()
    assert result.history[-1][1:] == (result.log_z, *result.log_z_interval)
    assert result.history[-1].work <= result.work
    assert result.stages[-1].position == 1


@pytest.mark.parametrize("method", COUNTERS)
@pytest.mark.parametrize("max_work", [1e6, 1e7])
def test_the_budget_is_kept(method, max_work):
    result = engine.solve(engine.generate("gaussian", beta=0.5), method, epsilon=0.001, max_work=max_work)
    assert not result.converged
    assert result.work <= max_work
    assert math.isfinite(result.log_z)
    assert result.notes


@pytest.mark.parametrize("method", COUNTERS)
def test_a_run_that_can_estimate_nothing_is_refused(method):
    model, row = engine.generate("gaussian"), METHODS[method]
    with pytest.raises(engine.SizeError, match="max_work"):
        row.cost(model, row.settings(max_work=1))
    with pytest.raises(engine.SizeError, match="max_work"):
        engine.solve(model, method, max_work=1)
    with pytest.raises(engine.SizeError, match="max_seconds"):
        engine.solve(model, method, max_seconds=1e-9)


def test_telescoping_refuses_too_many_steps():
    with pytest.raises(engine.SizeError, match="steps"):
        engine.solve(model_of(2, {(0, 1): 1e7}), "telescoping", max_work=1e15)


@pytest.mark.parametrize("method", COUNTERS)
def test_a_hopeless_run_stops_early(method):
    result = engine.solve(engine.generate("lattice", side=12, beta=0.3), method, epsilon=1e-5, max_work=1e11)
    assert not result.converged
    assert result.work < 1e9


@pytest.mark.parametrize(("method", "runs"), list(zip(COUNTERS, [60, 60, 180, 60], strict=True)))
def test_whatever_a_starved_run_shows_holds(method, runs):
    """Intervals, also those on the way, and bounds: from budgets for a first look, to nearly enough."""
    model = engine.generate("lattice", side=6, beta=0.3, theta=0.05)
    truth, held = engine.solve(model, "exact").log_z, []
    for seed, max_work in enumerate(np.geomspace(3e5, 2e7, runs)):
        with suppress(engine.SizeError):
            result = engine.solve(model, method, max_work=max_work, seed=seed, workers=1)
            assert (result.log_z_interval is None) == (result.log_z_stderr is None)
            held += [low <= truth <= high for _, _, low, high in result.history if math.isfinite(low)][-1:]
            held += [result.log_z <= truth] if result.bound else []
    assert len(held) >= 10
    assert np.mean(held) >= 0.88


def test_a_run_that_outgrows_its_forecast_says_so(monkeypatch):
    monkeypatch.setattr("engine.counting.annealing.annealed.squared_length", lambda _model: 0.0)
    cancel, stages = threading.Event(), []

    def listen(progress):
        stages.append(progress.stage)
        if "forecast" in progress.stage:
            cancel.set()

    with pytest.raises(engine.CancelledError):
        engine.solve(engine.generate("gaussian"), "annealed", epsilon=1e-3, on_progress=listen, cancel=cancel)
    assert re.search(r"longer than forecast: now about \d+ s", stages[-1])


def test_the_new_forecast_goes_by_the_pace_of_the_replicas(monkeypatch):
    monkeypatch.setattr("engine.counting.ledger.stopwatch", SimpleNamespace(read=itertools.count().__next__))
    ledger = Ledger(engine.generate("chain"), Telescoping(), Job(1), Cost(1.0))
    list(ledger.replicas(lambda _rng, _pulse: None, 2, 1e8))
    ledger.expect("estimating", 7e9)
    assert "now about 70 s" in ledger.meter.stage


def test_replicas_that_differ_widely_give_no_interval(monkeypatch):
    monkeypatch.setattr("engine.counting.rounds._MAX_SPREAD", 1e-6)
    result = engine.solve(engine.generate("chain", n=12), "telescoping")
    assert "differ too widely" in result.notes[0]
    assert result.log_z_interval is None


def test_telescoping_counts_the_lag_of_its_chains_as_error():
    """With no burn-in to speak of, and two samples a step, the way up and the way down disagree."""
    model = engine.generate("curie-weiss", n=60, beta=4, theta=0.4)
    ledger = Ledger(model, Telescoping(), Job(1), Cost(1.0))
    ratios = _Ratios(ledger, 0, 0, np.full(step_count(model), 2), 1)
    assert "too few replicas" in ratios.diagnose()
    for seed in range(32):
        ratios.log_zs.append(ratios.take(ratios.run(np.random.default_rng(seed), lambda _: None)))
    error = np.mean(ratios.log_zs) + model.offset - engine.solve(model, "exact").log_z
    assert ratios.shared_error() > max(0.1, abs(error) / 2)


@pytest.mark.parametrize("method", COUNTERS)
def test_long_runs_report_partial_results_and_stop(method):
    model, cancel, partials = engine.generate("chain", n=12), threading.Event(), []

    def listen(progress):
        if progress.partial:
            partials.append(progress.partial)
            cancel.set()

    endless = {"epsilon": 2e-5, "max_work": 1e14}
    with pytest.raises(engine.CancelledError):
        engine.solve(model, method, on_progress=listen, cancel=cancel, **endless)
    assert not partials[0].converged
    assert partials[0].history


@pytest.mark.parametrize("method", COUNTERS)
def test_a_run_that_is_out_of_time_gives_what_it_has(method, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr("engine.sampling.chains.SLICE_SECONDS", 0.002)
    monkeypatch.setattr("engine.sampling.tasks.time", SimpleNamespace(monotonic=lambda: next(ticks)))
    endless = {"epsilon": 2e-5, "max_work": 1e14, "max_seconds": 130, "workers": 1}
    result = engine.solve(engine.generate("chain", n=12), method, **endless)
    assert "max_seconds" in result.notes[0]
    assert result.log_z == pytest.approx(12 * math.log(2) + 11 * math.log(math.cosh(0.4)), abs=0.1)


@pytest.mark.parametrize("method", ["telescoping", "self-reduction"])
def test_methods_that_need_mixing_say_when_it_fails(method):
    result = engine.solve(engine.generate("curie-weiss", n=40, beta=2, theta=0.05), method, max_work=1e8)
    assert not result.converged
    assert "not mixed" in result.notes[0]


def test_a_budget_too_small_for_the_pilot_gives_no_interval():
    result = engine.solve(engine.generate("chain", n=12), "telescoping", max_work=1e5)
    assert "too small to check" in result.notes[0]
    assert result.log_z_interval is None


@pytest.mark.parametrize(
    ("method", "model"),
    [
        ("self-reduction", engine.generate("lattice", side=4, beta=0.8, theta=0.6)),
        ("telescoping", engine.generate("curie-weiss", n=6, beta=3, theta=1)),
    ],
)
def test_random_starts_are_left_to_settle(method, model):
    """They linger against the field for far longer than the autocorrelation time."""
    truth = engine.solve(model, "exact").log_z
    runs = [engine.solve(model, method, seed=seed) for seed in range(20)]
    assert abs(np.mean([(run.log_z - truth) / run.log_z_stderr for run in runs])) < 0.7


@pytest.mark.parametrize("other_check", ["_MAX_R_HAT", "_SLACK"])
def test_self_reduction_notices_chains_that_stop_mixing(monkeypatch, other_check):
    """The pilot is told that they mix, so only the conditionals can show that they do not."""
    monkeypatch.setattr(f"engine.counting.self_reduction.{other_check}", math.inf)
    monkeypatch.setattr("engine.counting.self_reduction.relaxation", lambda _ledger: (1.0, 0, ()))
    model = engine.generate("curie-weiss", n=40, beta=2, theta=0.05)
    result = engine.solve(model, "self-reduction", max_work=1e8)
    assert "no longer mix" in result.notes[0]
    assert result.log_z_interval is None


def test_naive_knows_its_variance():
    result = engine.solve(engine.generate("chain", n=8, beta=0.4), "naive", epsilon=0.005)
    assert result.stages[0].variance == pytest.approx(1.5700519864, rel=0.1)


def test_naive_is_not_trusted_on_a_long_chain():
    result = engine.solve(engine.generate("chain", n=200, beta=1), "naive")
    assert not result.converged
    assert "cannot be trusted" in result.notes[0]
    assert (result.bound, result.log_z_stderr, result.log_z_interval) == ("lower", None, None)
    assert 200 * math.log(2) < result.log_z < 200 * math.log(2) + 199 * math.log(math.cosh(1))


def test_naive_is_not_fooled_by_a_state_that_it_never_draws():
    """Nearly all of Z lies near the two aligned states, while exp S hardly varies over uniform samples."""
    result = engine.solve(engine.generate("curie-weiss", n=120, beta=1.6), "naive", epsilon=0.3, max_work=2e8)
    assert not result.converged


def test_telescoping_takes_equal_steps_that_keep_each_factor_bounded():
    result = engine.solve(engine.generate("chain", n=12, beta=0.3, theta=0.1), "telescoping")
    assert [stage.position for stage in result.stages] == pytest.approx([0.2, 0.4, 0.6, 0.8, 1])


def test_the_proven_interval_holds_and_is_not_taken_from_the_data():
    model = engine.generate("gaussian", n=10, beta=0.3)
    runs = [engine.solve(model, "telescoping", proven=True, seed=seed) for seed in range(5)]
    for run in runs:
        assert run.converged
        assert run.log_z_interval[0] < brute_force(model).log_z < run.log_z_interval[1]
        assert np.ptp(run.log_z_interval) / 2 <= math.log(1.05)
    assert len({(run.work, run.log_z_stderr) for run in runs}) == 1


def test_a_proof_is_refused_where_the_condition_fails_on_the_way():
    """At t = 1 the field pins every spin. At small t it does not, and the couplings are too strong."""
    pinned = model_of(8, complete(8, 4.0), 30.0)
    assert dobrushin(pinned).satisfied
    for model in pinned, engine.generate("lattice", side=4, beta=0.5):
        with pytest.raises(engine.SizeError, match="Dobrushin"):
            engine.solve(model, "telescoping", proven=True, max_work=1e15)


def test_a_proof_past_the_budget_is_refused():
    with pytest.raises(engine.SizeError, match="max_work"):
        engine.solve(engine.generate("chain", n=5000, beta=0.3), "telescoping", proven=True)


def test_samples_needed_grow_exponentially_for_naive_and_linearly_for_annealing():
    needs = {need.n: need for need in samples_needed(0.4, 0.05, 0.95, [8, 16, 64, 128], 0, Job(1))}
    assert needs[8].naive_predicted == pytest.approx(1.5700519864 * (Z_95 / math.log(1.05)) ** 2)
    assert needs[16].naive_measured == pytest.approx(needs[16].naive_predicted, rel=0.15)
    assert needs[128].naive_measured is None
    assert needs[128].naive_predicted > 1000 * needs[64].naive_predicted
    assert needs[128].annealed_predicted == pytest.approx(2 * needs[64].annealed_predicted, rel=0.05)
    assert all(0.7 < need.annealed_measured / need.annealed_predicted < 2.5 for need in needs.values())
