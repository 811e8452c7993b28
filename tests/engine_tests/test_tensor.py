"""`tensor` against `exact` and Kac and Ward's determinant, and each of its checks."""

import itertools
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import engine
from benchmarks import traps
from benchmarks.planar import SHAPES, kac_ward, planar_model
from engine.observables import OBSERVABLES
from engine.progress import Job
from engine.tensor import bonds, draws, tensor
from engine.tensor.contraction import Contraction
from engine.tensor.lost_modes import lost_spins
from tests.truth import public_file


def assert_holds(result, truth):
    assert abs(result.log_z - truth.log_z) <= 2 * result.log_z_stderr
    assert (abs(result.means - truth.means) <= 2 * result.means_stderr).all()
    assert (abs(result.edge_values - truth.edge_values) <= 2 * result.edge_stderr).all()


def both(model, **settings):
    return (
        engine.solve(model, m, edge_correlations=True, **s) for m, s in (("tensor", settings), ("exact", {}))
    )


@pytest.mark.parametrize("beta", [0.3, 1, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_errors_hold_on_renumbered_models_with_fields(shape, beta):
    model, _ = planar_model(shape, 6 if shape == "periodic" else 12, beta, field=0.3, seed=5)
    result, truth = both(model)
    assert result.converged
    assert result.log_z_stderr < 1e-5
    assert_holds(result, truth)


@pytest.mark.parametrize("shape", ["square", "triangular"])
def test_log_z_is_kac_and_wards_past_the_reach_of_exact(shape):
    model, points = planar_model(shape, 30, 0.6, seed=1)
    assert engine.solve(model, "tensor").log_z == pytest.approx(kac_ward(model, points)[0], abs=1e-6)


@pytest.mark.parametrize("name", ["Grids_12", "Grids_18", "Segmentation_11", "Segmentation_14", "DBN_14"])
def test_cold_public_models(name):
    result, truth = both(engine.load(public_file(f"uai/{name}.uai")))
    assert result.converged
    assert_holds(result, truth)


def test_frustrated_triangles_share_their_edges(monkeypatch):
    shared = []
    monkeypatch.setattr(bonds, "shared_steps", lambda *a, f=bonds.shared_steps: shared.append(a) or f(*a))
    result, truth = both(planar_model("triangular", 18, 3, "antiferro")[0], accuracy=1e-2)
    assert shared
    assert result.converged
    assert_holds(result, truth)


def test_the_answer_depends_on_neither_workers_nor_memory():
    model = engine.generate("lattice", side=24, bonds="gaussian", beta=1, theta=0.1)
    one, two, tight = (
        engine.solve(model, "tensor", **given)
        for given in ({"workers": 1}, {"workers": 2}, {"memory_gb": 0.02})
    )
    assert one.log_z == two.log_z
    assert np.array_equal(one.means, two.means)
    assert (tight.algorithm, tight.log_z) == (one.algorithm, pytest.approx(one.log_z, abs=1e-10))


def test_observables_lie_within_their_errors_with_clamps_and_an_offset():
    glass = engine.generate("lattice", side=6, bonds="gaussian", beta=1, theta=0.2)
    model = engine.IsingModel.on_edges(glass.edges, glass.weights, glass.fields, 3.0).clamped({4: 1, 20: -1})
    result, truth = (engine.solve(model, m, T=1.3, observables=OBSERVABLES) for m in ("tensor", "exact"))
    for name, value in truth.observables.items():
        assert abs(result.observables[name] - value) <= 4 * result.observables_stderr[name], name
        assert result.observables_stderr[name] < 0.05, name


def test_correlations_off_the_edges_come_from_draws(monkeypatch):
    model = engine.generate("lattice", side=8, bonds="gaussian", beta=0.8, theta=0.2)
    result, truth = (engine.solve(model, m, correlations=True) for m in ("tensor", "exact"))
    assert (abs(result.correlations - truth.correlations) <= 5 * result.correlations_stderr).all()
    monkeypatch.setattr(draws, "LEAST_ACCEPTANCE", 1.1)
    rejected = engine.solve(model, "tensor", correlations=True)
    assert (rejected.correlations, rejected.notes) == (None, (tensor._REJECTED,))


def test_sweeps_that_disagree_give_no_error_bar():
    result = engine.solve(planar_model("periodic", 10, 12, "signed", 0.01)[0], "tensor", max_bond=8)
    assert (result.converged, result.log_z_stderr) == (False, None)
    assert "still disagree" in result.notes[0]


def test_an_error_past_epsilon_is_not_converged():
    model = engine.generate("lattice", side=16, bonds="gaussian", beta=1, theta=0.1)
    result, truth = both(model, max_bond=8, epsilon=1e-9)
    assert not result.converged
    assert "past ε" in result.notes[0]
    assert_holds(result, truth)


@pytest.mark.parametrize("seed", [900, 901])
def test_a_hubs_field_does_not_round_its_other_state_away(seed):
    trap = traps.relative("project", seed)
    assert engine.solve(trap.model, "tensor").log_z == pytest.approx(trap.log_z, abs=1e-8)


@pytest.mark.parametrize(
    ("model", "held"),
    [(engine.generate("lattice", side=8, beta=1, theta=0.001), -1), (traps.project().model, -1), (None, 1)],
    ids=["the mirror image", "a mode of more entropy", "nothing lost"],
)
def test_the_moments_of_one_mode_are_proven_wrong(model, held):
    model = model or traps.project().model
    hub = int(np.abs(model.couplings).sum(axis=0).argmax())
    likelier = int(np.sign(engine.solve(model, "exact").means[hub]))
    part = engine.solve(
        model.clamped({hub: -likelier}) if held < 0 else model, "exact", edge_correlations=True
    )
    products = part.edge_values + part.means[model.edges.first] * part.means[model.edges.second]
    found = Contraction(8, part.log_z, 0.0, 0.0, part.means, products)
    assert bool(lost_spins(model, found, 1e-9, Job(1))) == (held < 0)


def test_a_lost_mode_takes_the_error_bars_away(monkeypatch):
    monkeypatch.setattr(tensor, "lost_spins", lambda *_: 7)
    result = engine.solve(engine.generate("lattice"), "tensor")
    assert (result.converged, result.log_z_stderr, result.history[-1].high) == (False, None, np.inf)
    assert "7 spins" in result.notes[0]


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (engine.generate("gaussian", n=100), {}, "does not suit"),
        (engine.generate("regular", n=20_000), {}, "does not suit"),
        (engine.generate("regular", n=1000), {}, "does not suit"),
        (engine.generate("lattice", side=64), {"max_work": 1e6}, "max_work"),
        (engine.generate("lattice", side=64), {"memory_gb": 0.001}, "memory_gb"),
    ],
)
def test_refusals(model, settings, message):
    with pytest.raises(engine.SizeError, match=message):
        engine.solve(model, "tensor", **settings)


def test_it_reports_each_bond_and_can_be_cancelled():
    cancel, model = threading.Event(), engine.generate("lattice", side=100, bonds="gaussian", beta=2)
    with pytest.raises(engine.CancelledError):
        engine.solve(model, "tensor", cancel=cancel, on_progress=lambda _: cancel.set())


def test_auto_takes_tensor_past_exact_and_moves_on_when_it_fails(monkeypatch):
    model = engine.generate("lattice", side=32, bonds="gaussian", beta=0.3, theta=0.1)
    first = engine.solve(model)
    assert (first.method, engine.compare(model, ["bp"]).reference) == ("tensor", "tensor")
    monkeypatch.setattr(tensor, "lost_spins", lambda *_: 7)
    second, comparison = engine.solve(model, epsilon=0.3), engine.compare(model, ["bp"], epsilon=0.3)
    assert (second.method, comparison.reference) == ("annealed", "annealed")
    assert second.log_z == pytest.approx(first.log_z, abs=4 * second.log_z_stderr)
    assert not comparison.results["tensor"].converged


def test_auto_counts_the_time_of_a_method_that_failed(monkeypatch):
    monkeypatch.setattr(tensor, "lost_spins", lambda *_: 7)
    ticking = SimpleNamespace(read=itertools.count().__next__)  # so that each method takes 1
    monkeypatch.setattr("engine.method.stopwatch", ticking)
    model = engine.generate("lattice", side=32, beta=0.01)
    assert engine.solve(model).seconds == engine.compare(model, ["auto"]).results["auto"].seconds == 2


def test_off_a_plane_the_bond_stops_early_if_it_rises_in_vain(monkeypatch):
    monkeypatch.setattr(bonds, "PATIENCE_SECONDS", 0.0)
    cube = engine.generate("lattice", side=5, dimensions=3, bonds="gaussian", beta=1.5, theta=0.1)
    result = engine.solve(cube, "tensor")
    assert (result.converged, result.algorithm) == (False, "bond 16")
    assert engine.solve(cube, "tensor", max_work=3 * result.work).algorithm == "bond 24"


def test_a_specific_heat_that_is_lost_in_rounding_is_left_out():
    result = engine.solve(
        engine.IsingModel([[0, 1e15], [0, 0]], 0.1), "tensor", observables=["specific_heat"]
    )
    assert result.observables == {"specific_heat": None}


def test_a_dense_model_is_not_taken_for_a_plane():
    """On a plane the bond would rise for minutes, where annealing takes a moment."""
    model = engine.generate("gaussian", n=50, beta=0.5)
    assert not bonds.BondLadder(model, tensor.Tensor(), Job(1))._planar
    assert engine.solve(model).method == "annealed"
