"""Annealing on models that are cold, critical or built to mislead it."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

import engine
from benchmarks import traps
from engine.counting.annealing.population import LOG_RATIO, AnnealingPlan, anneal
from engine.counting.annealing.schedule import Profile
from engine.sampling.moves.cluster_flips import Cluster, flips_of
from engine.sampling.network import network_of
from tests.truth import model_of, public_file, random_model

CRITICAL = 0.4406867935097715


def assert_right(result, log_z):
    assert result.converged, result.notes
    assert abs(result.log_z - log_z) < 4 * result.log_z_stderr


@pytest.mark.parametrize(
    "model",
    [
        engine.generate("gaussian", n=20, beta=3, jth=0.1),
        engine.generate("lattice", side=8, beta=1, theta=0.01),
        engine.generate("curie-weiss", n=100, beta=2, theta=0.05),
        engine.generate("lattice", side=10, bonds="gaussian", beta=1),
        random_model(1, 10, strength=1000, field=1000),
        random_model(2, 12, density=0.4, strength=3e5),
        model_of(2, {(0, 1): 800}),
    ],
    ids=["glass", "ferromagnet", "curie-weiss", "grid", "w=1000", "w=3e5", "w=800"],
)
def test_cold_models(model):
    result, truth = engine.solve(model, "annealed"), engine.solve(model, "exact")
    assert_right(result, truth.log_z)
    assert (np.abs(result.means - truth.means) < 5 * result.means_stderr).all()


@pytest.mark.parametrize(
    ("side", "epsilon", "log_z"),
    [(4, 0.01, 15.521915458755), (16, 0.1, 238.642256635133)],
)
def test_the_critical_torus(side, epsilon, log_z):
    model = engine.generate("lattice", side=side, periodic=True, beta=CRITICAL)
    assert_right(engine.solve(model, "annealed", epsilon=epsilon), log_z)


def test_a_star_with_many_leaves():
    star = engine.IsingModel.from_edges(2001, [0] * 2000, range(1, 2001), np.ones(2000), 0.1)
    assert_right(engine.solve(star, "annealed", epsilon=0.5), 2410.266639537392)


@pytest.mark.parametrize(("jump_every", "late"), [(1, False), (1000, True)])
def test_a_mode_that_enters_late_is_noticed(jump_every, late):
    """With flips at the last stage alone, the mode is in the final states and not in the weights."""
    model, log_z, _ = traps.clique(theta=13.2)
    clique = Cluster(np.arange(16, dtype=np.uint32), np.arange(16, model.n, dtype=np.uint32))
    plan = AnnealingPlan(np.linspace(0, 1, 160), 2, flips_of([clique]), jump_every)
    profile, logs = Profile(plan), []
    for seed in range(32):
        track = anneal(network_of(model), plan, np.random.default_rng(seed), lambda _: None).track
        profile.add(track)
        logs.append(model.n * math.log(2) + track[:, LOG_RATIO].sum())
    assert (np.median(logs) < log_z - 1) == late
    assert profile.drifts() == late


@pytest.mark.parametrize(
    ("name", "max_work"), [("DBN_11", 1e9), ("DBN_14", 1e9), ("Grids_11", 2e9), ("Segmentation_14", 2e9)]
)
def test_competition_models(name, max_work):
    model = engine.load(public_file(f"uai/{name}.uai"))
    published = float(public_file(f"uai/{name}.uai.PR").read_text().split()[-1]) * math.log(10)
    assert_right(engine.solve(model, "annealed", epsilon=0.1, max_work=max_work), published)


def test_a_starved_run_gives_a_bound_and_no_interval():
    """Kaufman's formula gives the truth."""
    model = engine.generate("lattice", side=64, periodic=True, beta=CRITICAL)
    result = engine.solve(model, "annealed", max_work=3e8, edge_correlations=True)
    assert (result.converged, result.bound) == (False, "lower")
    assert 3700 < result.log_z < 3808.672283420
    assert (result.log_z_stderr, result.log_z_interval, result.means_stderr, result.edge_stderr) == (
        None,
    ) * 4
    assert not np.isfinite([entry[2:] for entry in result.history]).any()


def test_a_run_cut_short_comes_from_one_round(monkeypatch):
    """Time runs out after each number of slices in turn, so also in the middle of each round."""
    model, seen = engine.generate("gaussian", n=12), set()
    for slices in range(8, 400, 47):
        ticks = itertools.count()
        monkeypatch.setattr("engine.sampling.tasks.time", SimpleNamespace(monotonic=ticks.__next__))
        result = engine.solve(
            model, "annealed", max_seconds=slices, epsilon=0.02, workers=1, observables=["energy"]
        )
        assert result.diagnostics["stages"] == len(result.stages)
        seen.add(len(result.stages))
    assert len(seen) > 1


def test_a_transition_inside_one_step_is_noticed():
    result = engine.solve(engine.generate("curie-weiss", n=100, beta=3), "annealed", max_work=1e5)
    assert "changes abruptly" in result.notes[0]


def test_too_few_lineages_are_noticed():
    result = engine.solve(engine.generate("lattice", side=8, beta=0.3, theta=0.2), "annealed", max_work=1e6)
    assert "effective lineages" in result.notes[0]


def test_a_glass_beyond_the_budget_is_not_called_converged():
    assert not engine.solve(engine.load(public_file("uai/Grids_18.uai")), "annealed", max_work=1e9).converged


def test_log_z_does_not_depend_on_what_else_is_asked():
    model = engine.generate("gaussian", beta=2)
    asked = {}, {"edge_correlations": True}, {"correlations": True}
    assert len({engine.solve(model, "annealed", **extra).log_z for extra in asked}) == 1
