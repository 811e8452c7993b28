"""The loop corrections, and the advice that BP gives when it fails."""

import itertools
import threading

import numpy as np
import pytest

import engine
from benchmarks.wide.inputs import model_on
from engine import IsingModel, progress
from engine.methods import METHODS
from engine.progress import Job
from engine.variational import lcbp, regions
from tests.truth import brute_force, model_of, public_file, random_model

LATTICE = engine.generate("lattice", side=4, bonds="gaussian", beta=0.5, theta=0.2)


def weighted(n, pairs, strength=0.8):
    rng = np.random.default_rng(n)
    return model_of(n, {pair: rng.normal(0, strength) for pair in pairs}, rng.normal(0, 0.4, n))


def assert_exact(model, method):
    result, truth = engine.solve(model, method, edge_correlations=True), brute_force(model)
    assert result.converged
    assert result.log_z == (pytest.approx(truth.log_z, abs=1e-9) if method == "kikuchi" else None)
    np.testing.assert_allclose(result.means, truth.means, atol=1e-9)
    np.testing.assert_allclose(result.edge_values, truth.correlations[model.edges[1:]], atol=1e-9)


@pytest.mark.parametrize(
    "pairs",
    [
        [(0, 1), (1, 2), (1, 3)],
        [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (2, 4)],
        [(k, k + 2) for k in range(6)] + [(k, k + 1) for k in (0, 2, 4, 6)],
        [*itertools.combinations(range(4), 2), (3, 4)],
    ],
    ids=["tree", "two triangles", "ladder", "clique"],
)
def test_kikuchi_is_exact_where_its_regions_form_a_junction_tree(pairs):
    assert_exact(weighted(9, pairs), "kikuchi")


@pytest.mark.parametrize("length", [3, 4, 7])
def test_lcbp_is_exact_on_one_loop(length, monkeypatch):
    monkeypatch.setattr(lcbp, "BATCH", 25)
    ring = [(k, (k + 1) % length) for k in range(length)]
    assert_exact(weighted(10, [*ring, (0, 7), (7, 8)]), "lcbp")


def test_lcbp_is_exact_on_a_complete_graph():
    assert_exact(random_model(0, 7), "lcbp")


@pytest.mark.parametrize(("method", "error"), [("kikuchi", 1.302e-5), ("lcbp", 1.671e-4)])
def test_the_errors_that_libdai_publishes(method, error):
    model = engine.load(public_file("fg/testfast.fg"))
    result, truth = engine.solve(model, method), engine.solve(model, "exact")
    assert np.abs(result.means - truth.means).max() / 2 == pytest.approx(error, rel=4e-4)
    assert result.log_z is None or result.log_z - truth.log_z == pytest.approx(-1.179e-5, rel=4e-4)


@pytest.mark.parametrize("method", ["kikuchi", "lcbp"])
def test_a_correction_is_far_nearer_than_bp(method):
    truth = engine.solve(LATTICE, "exact").means
    own, plain = (np.linalg.norm(engine.solve(LATTICE, name).means - truth) for name in (method, "bp"))
    assert own < plain / 30


@pytest.mark.parametrize("seed", range(6))
def test_regions_are_the_loops_and_their_intersections(seed):
    model, length = random_model(seed, 8, density=0.45), 3 + seed % 2
    linked = model.couplings.toarray() != 0
    sets = {frozenset([i]) for i in range(8)} | {
        frozenset(loop)
        for size in range(2, length + 1)
        for loop in itertools.permutations(range(8), size)
        if linked[loop, np.roll(loop, 1)].all()
    }
    sets = {one for one in sets if not any(one < other for other in sets)}
    while more := {one & other for one in sets for other in sets if one & other} - sets:
        sets |= more
    expected = {}
    for one in sorted(sets, key=len, reverse=True):
        expected[one] = 1 - sum(c for other, c in expected.items() if one < other)
    graph = regions.regions(regions.clusters(model.edges, length), Job())
    spins = [frozenset(np.flatnonzero(np.isin(graph.of_spins, row)).tolist()) for row in graph.subsets]
    assert dict(zip(spins, graph.counting, strict=True)) == expected


def test_without_loops_kikuchi_finds_bps_fixed_point():
    dense = engine.generate("gaussian", n=12, beta=0.5)
    for model, settings in ((LATTICE, {"loop_length": 2}), (dense, {})):
        own, plain = engine.solve(model, "kikuchi", **settings), engine.solve(model, "bp")
        np.testing.assert_allclose([own.log_z, *own.means], [plain.log_z, *plain.means], atol=1e-9)
        assert any("Bethe" in note for note in own.notes) == (model is dense)


@pytest.mark.parametrize(("temperature", "ordered"), [(2.41, True), (2.44, False)])
def test_kikuchi_orders_at_its_known_temperature_and_does_not_stop_at_the_saddle(temperature, ordered):
    """It is 2.4257 on the square lattice."""
    torus = engine.generate("lattice", side=6, periodic=True, beta=1)
    result = engine.solve(torus, "kikuchi", T=temperature, stability=True)
    assert result.converged
    assert "Anderson acceleration finished" in result.notes[-1]
    assert result.diagnostics["spectral_radius"] < 1
    assert abs(result.means.mean()) > 0.3 if ordered else abs(result.means.mean()) < 1e-8


def test_a_cavity_that_does_not_settle_is_reported():
    cold = engine.generate("lattice", side=6, bonds="signed", beta=2, theta=0.1)
    one, two = (engine.solve(cold, "lcbp", max_iterations=100, workers=workers) for workers in (1, 2))
    assert not one.converged
    assert "did not settle in a cavity" in one.notes[0]
    np.testing.assert_array_equal(one.means, two.means)


@pytest.mark.parametrize(
    ("method", "family", "size", "settings", "words"),
    [
        ("kikuchi", "gaussian", {"n": 60}, {"loop_length": 4}, "Lower loop_length"),
        ("kikuchi", "gaussian", {"n": 300}, {"loop_length": 3}, "Lower loop_length"),
        ("kikuchi", "chain", {"n": 250_000}, {}, "use bp"),
        ("lcbp", "gaussian", {"n": 17}, {}, "15 neighbours"),
        ("lcbp", "lattice", {"side": 100}, {}, "past its limit"),
        ("logdet", "chain", {"n": 5001}, {}, "Use trw"),
    ],
)
def test_the_forecast_and_the_run_refuse_alike(method, family, size, settings, words):
    model, row = engine.generate(family, **size), METHODS[method]
    with pytest.raises(engine.SizeError, match=words):
        row.cost(model, row.settings(**settings))
    with pytest.raises(engine.SizeError, match=words):
        engine.solve(model, method, **settings)


def test_the_cavities_report_progress_and_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(progress, "REPORT_SECONDS", 0)
    cancel, stages = threading.Event(), []
    with pytest.raises(engine.CancelledError):
        engine.solve(
            LATTICE, "lcbp", cancel=cancel, on_progress=lambda now: (stages.append(now.stage), cancel.set())
        )
    assert stages == ["cavities"]


@pytest.mark.parametrize("seed", range(3))
def test_bps_advice_works_on_the_repulsive_benchmark(seed):
    rng = np.random.default_rng(seed)
    model = IsingModel(np.triu(rng.uniform(-0.5, 0, (16, 16)), 1), rng.uniform(-0.25, 0.25, 16))
    assert "Raise smoothing, or set update=sequential" in engine.solve(model, "bp").notes[0]
    assert engine.solve(model, "bp", update="sequential").converged
    assert engine.solve(model, "bp", smoothing=0.9).converged


@pytest.mark.parametrize(
    "model",
    [
        engine.generate("gaussian", beta=5, jth=0.1, seed=1),
        engine.generate("lattice", side=10, bonds="gaussian", beta=2, theta=0.1),
        engine.generate("regular", n=60, bonds="signed", beta=3, theta=0.1),
    ],
)
def test_bps_advice_works_on_cold_glasses(model):
    note = engine.solve(model, "bp", update="sequential").notes[0]
    assert "use kikuchi" in note
    assert "sequential" not in note
    assert engine.solve(model, "kikuchi").converged


def test_more_smoothing_is_said_to_have_failed_where_it_does():
    model = engine.generate("regular", n=60, bonds="signed", beta=3, theta=0.1)
    assert "smoothing 0.9 was tried" in engine.solve(model, "bp", stability=True).notes[-1]
    assert not engine.solve(model, "bp", smoothing=0.9).converged


def test_regions_that_run_away_stay_finite_and_are_marked():
    result = engine.solve(
        engine.generate("gaussian", n=9, beta=2), "kikuchi", loop_length=4, smoothing=0, max_iterations=900
    )
    assert not result.converged
    assert np.isfinite([result.log_z, *result.means]).all()
    assert "loop_length=2" in result.notes[0]


def test_the_loops_around_hubs_settle_and_beat_bp():
    model = model_on("hubs", 100)
    truth, result, bethe = (engine.solve(model, method) for method in ("exact", "kikuchi", "bp"))
    assert result.converged
    assert np.abs(result.means - truth.means).max() < np.abs(bethe.means - truth.means).max()


def test_one_huge_field_does_not_pass_other_changes_off_as_rounding():
    model = IsingModel(np.pad(LATTICE.couplings.toarray(), (0, 1)), [*LATTICE.fields, 1e15])
    np.testing.assert_allclose(
        engine.solve(model, "kikuchi").means[:-1], engine.solve(LATTICE, "kikuchi").means, atol=1e-7
    )


@pytest.mark.parametrize("method", ["kikuchi", "lcbp", "ec"])
def test_stability_with_no_edges(method):
    result = engine.solve(engine.generate("chain", n=3, beta=0, theta=0.2), method, stability=True)
    assert result.diagnostics["spectral_radius"] == 0.5
    assert result.means == pytest.approx(np.tanh(0.2))


@pytest.mark.parametrize("method", ["kikuchi", "lcbp"])
@pytest.mark.parametrize(("coupling", "field"), [(1e15, 0.1), (0.3, 1e15)])
def test_terms_that_would_round_the_others_away_are_refused(method, coupling, field):
    with pytest.raises(engine.SizeError, match="loses its precision"):
        engine.solve(engine.IsingModel([[0, coupling], [0, 0]], [field, 0.2]), method)


def test_loop_corrections_are_forecast_to_stop_at_once_where_the_cavities_are_exact():
    row, model = METHODS["lcbp"], engine.generate("gaussian", n=8)
    assert engine.solve(model, "lcbp").iterations == 1
    assert row.cost(model, row.settings()) == row.cost(model, row.settings(max_iterations=1))
