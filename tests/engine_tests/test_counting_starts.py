"""Annealing from BP's solution, the choice of start, and the moves that annealing chooses."""

import math

import numpy as np
import pytest

import engine
from benchmarks import traps
from benchmarks.calibration import verdict
from engine.counting.annealing import stratum
from engine.counting.annealing.forest import strongest_forest
from engine.counting.annealing.layers import layers_of
from engine.counting.annealing.population import LOG_RATIO, AnnealingPlan, anneal
from engine.sampling.moves import tiled_sweep
from engine.sampling.moves.cluster_flips import Cluster, flips_of
from engine.sampling.moves.swendsen_wang import SwendsenWang
from engine.sampling.network import network_of
from tests.engine_tests.test_contract import HARD
from tests.engine_tests.test_counting_annealed import CRITICAL, assert_right
from tests.engine_tests.test_hidden_modes import NAMED
from tests.truth import brute_force, model_of, random_model

WARM = engine.generate("lattice", side=16, bonds="gaussian", beta=0.5, theta=0.2)
FLIPS = flips_of([Cluster(np.array([0, 1, 5], np.uint32), np.array([2, 7], np.uint32))])


def assert_unbiased(model, plan):
    rng = np.random.default_rng(0)
    tracks = [anneal(network_of(model), plan, rng, lambda _: None).track for _ in range(400)]
    logs = [plan.log_z_start(model.n) + track[1:, LOG_RATIO].sum() for track in tracks]
    ratios = np.exp(logs - brute_force(model).log_z)
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / 20 < 0.1
    return ratios.std()


def test_the_forest_keeps_the_strongest_edges_and_knows_its_z():
    kept = {(0, 1): -3.0, (1, 3): 2.0, (2, 3): 1.0, (4, 5): 0.1}
    fields = np.linspace(-1, 2, 7)
    forest = strongest_forest(model_of(7, kept | {(0, 3): 1.5, (0, 2): -0.5}))
    assert sorted(forest.couplings) == sorted(kept.values())
    assert forest.summed(fields)[0] == pytest.approx(brute_force(model_of(7, kept, fields)).log_z)


@pytest.mark.parametrize("jump", [FLIPS, SwendsenWang()], ids=["flips", "Swendsen-Wang"])
def test_a_population_from_a_forest_in_any_fields_is_unbiased(jump):
    model = random_model(3, 8, strength=0.5)
    anchor = np.random.default_rng(0).normal(0, 0.5, 8)
    assert_unbiased(
        model, AnnealingPlan(np.linspace(0, 1, 8), 2, jump, 2, anchor, forest=strongest_forest(model))
    )


def machine(visible, hidden, strength):
    rng = np.random.default_rng(0)
    couplings = np.pad(rng.normal(0, strength, (visible, hidden)), ((0, hidden), (visible, 0)))
    return engine.IsingModel(couplings, rng.normal(0, 0.5, visible + hidden))


@pytest.mark.parametrize("anchored", [False, True])
def test_summing_out_a_layer_is_unbiased_and_lowers_the_variance(monkeypatch, anchored):
    monkeypatch.setattr(tiled_sweep, "_LEAST_DEGREE", 1)
    model = machine(7, 6, 0.3)
    layers = layers_of(network_of(model))
    assert [layer[:2] for layer in layers] == [(0, 7), (7, 13)]
    anchor = np.random.default_rng(1).normal(0, 0.5, 13 * anchored)
    plan = AnnealingPlan(np.linspace(0, 1, 8), 2, FLIPS, 2, anchor)
    assert assert_unbiased(model, plan._replace(layers=layers)) < 0.9 * assert_unbiased(model, plan)
    assert layers_of(network_of(random_model(0, 13))) is None


@pytest.mark.parametrize("start", ["uniform", "bp"])
def test_a_model_of_layers_gives_means_and_observables_with_clamps(monkeypatch, start):
    monkeypatch.setattr(tiled_sweep, "_LEAST_DEGREE", 1)
    monkeypatch.setattr("engine.counting.annealing.starts._FOREST_SHARE", 1)
    model = machine(15, 12, 0.2).clamped({3: 1, 20: -1})
    result = engine.solve(model, "annealed", start=start, observables=["energy"])
    truth = engine.solve(model, "exact", observables=["energy"])
    assert_right(result, truth.log_z)
    assert (np.abs(result.means - truth.means) <= 5 * result.means_stderr).all()
    error = result.observables["energy"] - truth.observables["energy"]
    assert abs(error) < 4 * result.observables_stderr["energy"]


def test_a_warm_model_starts_from_the_forest_and_saves_work():
    truth = engine.solve(WARM, "exact")
    chosen, plain = (engine.solve(WARM, "annealed", start=start) for start in ("auto", "uniform"))
    assert (chosen.algorithm, plain.algorithm) == ("bp-forest", "uniform")
    assert chosen.work < plain.work / 3
    assert_right(chosen, truth.log_z)
    assert (np.abs(chosen.means - truth.means) < 5 * chosen.means_stderr).all()
    assert engine.solve(WARM, "annealed", workers=1).log_z == chosen.log_z


def test_a_loose_target_still_gets_the_trial():
    """Enough lineages must survive whatever epsilon is, so the uniform start would not be cheap."""
    model = engine.generate("regular", n=600, bonds="gaussian", beta=0.5, theta=0.2)
    assert engine.solve(model, "annealed", epsilon=0.9).algorithm == "bp-forest"


def test_a_dense_model_starts_from_the_fields():
    model = engine.generate("curie-weiss", n=150, beta=0.8, theta=0.3)
    result = engine.solve(model, "annealed")
    assert result.algorithm == "bp-fields"
    assert_right(result, engine.solve(model, "exact").log_z)


@pytest.mark.parametrize(
    "model",
    [
        engine.generate("gaussian"),
        engine.generate("lattice", side=14, bonds="gaussian", beta=1.2),
        engine.generate("lattice", side=14, bonds="gaussian", beta=1.2, theta=0.3),
    ],
    ids=["small", "glass", "glass in a field"],
)
def test_no_trial_is_run_where_it_cannot_pay(model):
    chosen, plain = (engine.solve(model, "annealed", start=s, max_work=1e8) for s in ("auto", "uniform"))
    assert chosen.algorithm == "uniform"
    assert chosen.history[0] == plain.history[0]


@pytest.mark.parametrize("start", ["auto", "bp"])
def test_a_start_in_one_phase_of_two_is_given_up(start):
    model = engine.generate("lattice", side=12, beta=0.7, theta=0.005)
    result = engine.solve(model, "annealed", start=start, epsilon=0.1)
    assert result.algorithm == "uniform"
    assert any("returned to the uniform start" in note for note in result.notes) == (start == "bp")
    assert_right(result, engine.solve(model, "exact").log_z)


def test_a_budget_with_no_room_for_the_trial_is_reported():
    result = engine.solve(WARM, "annealed", start="bp", max_work=1e6)
    assert result.algorithm == "uniform"
    assert "too small to check BP's start" in result.notes[-1]


@pytest.mark.parametrize(
    "name", ["coexistence", "small product", "project", "boltzmann machine", "decoys with no field"]
)
def test_the_traps_from_bp(name):
    assert verdict(NAMED[name](), "annealed", 0, start="bp", epsilon=0.15)[:2] == (True, False)


def test_a_light_mode_is_not_crowded_out_by_likelier_small_ones():
    """It has a few percent of Z, and over a thousand modes of the lattices are likelier."""
    trap = traps.in_a_crowd(traps.relative("coexistence", seed := 7405), seed, 8)
    result = engine.solve(trap.model, "annealed", seed=seed, max_work=4e8, workers=1)
    assert result.algorithm == "uniform"
    assert result.means_stderr is None or (np.abs(result.means - trap.means) < 6 * result.means_stderr).all()


@pytest.mark.parametrize("name", HARD)
def test_hard_small_models_from_bp(name):
    model, log_z, _ = HARD[name]
    assert_right(engine.solve(model, "annealed", start="bp"), log_z)


@pytest.mark.parametrize("theta", [[0.7], [0.0, 0.0], [0.3, -1.2]])
def test_independent_spins_from_bp(theta):
    result = engine.solve(model_of(len(theta), {}, theta), "annealed", start="bp")
    assert result.log_z == pytest.approx(sum(math.log(2 * math.cosh(h)) for h in theta), abs=1e-5)


@pytest.mark.parametrize("bonds", ["ferro", "antiferro", "signed"])
def test_slow_sweeps_get_swendsen_wang_moves_unless_the_model_is_frustrated(monkeypatch, bonds):
    monkeypatch.setattr(stratum, "_LONG_SECONDS", 0)
    monkeypatch.setattr(stratum, "_CRITICAL", 3)
    beta = 1 if bonds == "signed" else CRITICAL
    model = engine.generate("lattice", side=16, periodic=True, bonds=bonds, beta=beta)
    result = engine.solve(model, "annealed", start="uniform", epsilon=0.1)
    assert ("swendsen_wang_every" in result.diagnostics) == (bonds != "signed")
    if bonds != "signed":
        assert_right(result, 238.642256635133)
