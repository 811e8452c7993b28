"""Each fixed-point method against closed forms, brute force and its own defining equations."""

import numpy as np
import pytest

import engine
from engine import IsingModel
from engine.progress import Job
from engine.variational import ec, inversion
from tests.truth import brute_force, model_of, public_file, random_model

METHODS = ["mf", "bp", "tap", "bp-lr", "ec", "trw"]
SCHEDULED = ["mf", "bp", "tap", "bp-lr", "trw"]


def random_forest(seed, strength):
    rng = np.random.default_rng(seed)
    couplings = {(rng.integers(i), i): strength ** rng.random() * rng.normal() for i in range(1, 9) if i != 5}
    return model_of(9, couplings, rng.normal(0, strength ** rng.random(), 9))


def star(leaves, w=1.0, theta=0.1):
    spokes = np.arange(1, leaves + 1)
    return IsingModel.from_edges(leaves + 1, 0 * spokes, spokes, np.broadcast_to(w, leaves), theta)


def with_field(model, spin, change):
    return IsingModel(model.couplings, model.fields + change * (np.arange(model.n) == spin))


def slopes(model, method, quantity, step=1e-5):
    """The derivative of a result's field in each θ_i, by central differences."""
    ends = [
        [getattr(engine.solve(with_field(model, i, change), method), quantity) for i in range(model.n)]
        for change in (step, -step)
    ]
    return np.subtract(*ends) / (2 * step)


@pytest.mark.parametrize("update", ["parallel", "sequential"])
@pytest.mark.parametrize("method", ["bp", "bp-lr", "trw"])
@pytest.mark.parametrize("strength", [1, 30, 1000])
def test_messages_are_exact_on_forests(method, strength, update):
    for seed in range(25):
        model = random_forest(seed, strength)
        truth, result = brute_force(model), engine.solve(model, method, correlations=True, update=update)
        assert result.converged
        assert result.log_z == pytest.approx(truth.log_z, rel=1e-11)
        np.testing.assert_allclose(result.means, truth.means, atol=1e-9)
        np.testing.assert_allclose(result.edge_values, truth.correlations[model.edges[1:]], atol=1e-9)
        if method == "bp-lr":
            np.testing.assert_allclose(result.correlations, truth.correlations, atol=1e-9)


@pytest.mark.parametrize("w", [(20, 0.5), (800, -800), (5, 4), (39.9, 40.1), (-1e15, 0.5)])
def test_bp_response_is_exact_across_stiff_edges(w):
    model = model_of(3, {(0, 1): w[0], (1, 2): w[1]}, [0.1, 0, 0.2])
    result = engine.solve(model, "bp-lr", correlations=True)
    milder = model_of(3, {(0, 1): np.clip(w[0], -900, 900), (1, 2): w[1]}, model.fields)  # brute force rounds
    truth = brute_force(milder).correlations
    np.testing.assert_allclose(result.correlations, truth, atol=1e-11)
    np.testing.assert_allclose(
        engine.solve(model, "bp", correlations=True).edge_values, np.diag(truth, 1), atol=1e-11
    )


@pytest.mark.parametrize("h", [0, 1e-9, 0.3, 19, 40, 61, 399, 400, 401, 1e5])
@pytest.mark.parametrize("w", [1e-12, -0.7, 20, -41, 60, 400])
def test_a_message_follows_its_formula_at_any_size(h, w):
    message = 0.5 * (np.logaddexp(h + w, -h - w) - np.logaddexp(h - w, w - h))
    result = engine.solve(model_of(2, {(0, 1): w}, [h, 0.25 - message]), "bp", smoothing=0)
    assert result.means[1] == pytest.approx(np.tanh(0.25), abs=1e-13 + 1e-15 * h)


@pytest.mark.parametrize("method", ["mf", "tap", "bp-lr"])
def test_linear_response_is_the_slope_of_the_means(method):
    model = random_model(1, 7, density=0.7, strength=0.25)
    result = engine.solve(model, method, correlations=True)
    np.testing.assert_allclose(result.correlations, slopes(model, method, "means"), atol=1e-7)


def test_bp_response_is_that_slope_with_a_stiff_edge_in_a_loop():
    model = model_of(
        4, {(0, 1): 9, (1, 2): 0.4, (0, 2): -0.3, (2, 3): -7, (1, 3): 0.2}, [0.1, 0.3, -0.2, 0.4]
    )
    result = engine.solve(model, "bp-lr", correlations=True)
    np.testing.assert_allclose(result.correlations, slopes(model, "bp-lr", "means"), atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_the_means_are_the_slope_of_log_z(method):
    model = random_model(2, 6, strength=0.3)
    np.testing.assert_allclose(engine.solve(model, method).means, slopes(model, method, "log_z"), atol=1e-6)


@pytest.mark.parametrize(("method", "order"), [("mf", 2), ("tap", 3), ("bp", 3), ("ec", 3)])
def test_the_error_in_log_z_has_the_order_of_the_expansion(method, order):
    base = random_model(3, 6)
    models = [IsingModel(scale * base.couplings, base.fields) for scale in (0.004, 0.002)]
    larger, smaller = (engine.solve(model, method).log_z - brute_force(model).log_z for model in models)
    assert np.log2(larger / smaller) == pytest.approx(order, abs=0.15)


def test_ec_meets_its_conditions_as_opper_and_winther_write_them():
    model = random_model(4, 8, strength=0.35, field=0.5)
    result = engine.solve(model, "ec", correlations=True)
    m, v, precision = result.means, 1 - result.means**2, np.linalg.inv(result.correlations)
    sites = np.diag(precision)
    np.testing.assert_allclose(np.diag(result.correlations), v, atol=1e-10)
    np.testing.assert_allclose(np.diag(sites) - precision, model.couplings.toarray(), atol=1e-9)
    np.testing.assert_allclose(np.tanh(m / v - (precision @ m - model.fields)), m, atol=1e-9)


@pytest.mark.parametrize("iterations", [3, 2000])
def test_ec_by_blocks_is_ec_site_by_site(monkeypatch, iterations):
    model = engine.generate("gaussian", n=30)
    whole = engine.solve(model, "ec", correlations=True, max_iterations=iterations)
    monkeypatch.setattr(ec, "BLOCK", 7)
    blocked = engine.solve(model, "ec", correlations=True, max_iterations=iterations)
    assert blocked.converged == whole.converged
    assert blocked.log_z == pytest.approx(whole.log_z, abs=1e-10)
    np.testing.assert_allclose(blocked.correlations, whole.correlations, atol=1e-10)


@pytest.mark.parametrize("method", SCHEDULED)
def test_sequential_updates_reach_the_same_point_sooner(method):
    model = engine.generate("lattice", side=5, beta=0.1, theta=0.2)
    parallel, sequential = (
        engine.solve(model, method, update=update, smoothing=0) for update in ("parallel", "sequential")
    )
    np.testing.assert_allclose(sequential.means, parallel.means, atol=1e-11)
    assert sequential.iterations < parallel.iterations


HARD = {
    "strong pair": (model_of(2, {(0, 1): 800}), 800.693147180560),
    "opposed fields": (model_of(2, {(0, 1): 20}, [40, -40]), 60),
    "star": (star(2000), 2410.266639537392),
    "two edges": (model_of(4, {(0, 1): 1, (2, 3): 1}), 3.640150383206),
    "lone spin": (model_of(3, {(0, 1): 1}, [0, 0, 0.5]), 2.633336879121),
    "triangle": (IsingModel(-400 * np.tri(3, k=-1), [0.3, 0, 0]), 401.836100239154),
    "clique": (IsingModel(-2 * np.tri(4, k=-1), [0.1, 0.2, 0.3, 0.4]), 5.851860513998),
}


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("method", METHODS)
def test_models_that_break_other_libraries(method, name):
    model, log_z = HARD[name]
    if (method, name) == ("ec", "star"):
        with pytest.raises(engine.SizeError, match="2,000 spins"):
            engine.solve(model, method)
        return
    result = engine.solve(model, method, correlations=model.n < 10, edge_correlations=True, stability=True)
    assert np.isfinite([result.log_z, *result.residuals, *result.diagnostics.values()]).all()
    assert np.abs(result.means).max() <= 1
    assert result.edge_values is None or np.isfinite(result.edge_values).all()
    if method in ("bp", "bp-lr", "trw") and model.edges.size < model.n:
        assert result.converged
        assert result.log_z == pytest.approx(log_z, rel=1e-12)
    if result.bound:
        assert (result.log_z - log_z) * (1 if result.bound == "upper" else -1) > -1e-11


@pytest.mark.parametrize("theta", [[0.3], [0.0, -2.0, 900.0]])
@pytest.mark.parametrize("method", METHODS)
def test_independent_spins_are_exact(method, theta):
    model = IsingModel(np.zeros((len(theta), len(theta))), theta)
    result = engine.solve(model, method, correlations=True, stability=True, restarts=2)
    assert result.converged
    assert result.log_z == pytest.approx(np.logaddexp(theta, np.negative(theta)).sum())
    np.testing.assert_allclose(result.means, np.tanh(theta), atol=1e-12)
    np.testing.assert_allclose(result.correlations, np.diag(1 - np.tanh(theta) ** 2), atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_answers_are_finite_at_any_strength(method):
    for seed in range(45):
        strength = (ec.MAX_COUPLING / 5 if method == "ec" else 1e14) ** (seed / 44)
        model = random_model(seed, 6, density=0.7, strength=strength, field=[0, 1, strength][seed % 3])
        result = engine.solve(
            model, method, correlations=True, stability=True, smoothing=0.5 * (seed % 2), max_iterations=200
        )
        assert np.isfinite([result.log_z, *result.residuals, *result.diagnostics.values()]).all()
        assert np.abs(result.means).max() <= 1
        assert result.correlations is None or np.isfinite(result.correlations).all()


def test_bp_is_exact_on_a_large_hub():
    w = np.random.default_rng(0).normal(0, 1, 100_000)
    result = engine.solve(star(len(w), w), "bp")
    sides = [0.1 * x + np.logaddexp(0.1 + w * x, -0.1 - w * x).sum() for x in (1, -1)]
    assert result.converged
    assert result.log_z == pytest.approx(np.logaddexp(*sides), rel=1e-13)


def test_a_singular_response_gives_none_and_a_note():
    ring = engine.generate("chain", n=5, periodic=True, beta=50.0)
    result = engine.solve(ring, "bp-lr", correlations=True)
    assert result.correlations is None
    assert result.edge_values is None
    assert "singular" in result.notes[-1]


@pytest.mark.parametrize("method", ["mf", "tap", "bp-lr"])
def test_linear_response_past_its_limits(method):
    model = engine.generate("lattice", side=71, beta=0.1, theta=0.1)
    result = engine.solve(model, method, edge_correlations=True)
    assert result.converged
    assert result.edge_values is None
    assert "No correlations" in result.notes[0]
    with pytest.raises(engine.SizeError, match="5,000 spins"):
        engine.solve(model, method, correlations=True)


def test_bp_response_on_a_large_forest_gives_its_edges():
    result = engine.solve(engine.generate("tree", n=20_000, beta=0.4), "bp-lr", edge_correlations=True)
    np.testing.assert_allclose(result.edge_values, np.tanh(0.4), atol=1e-9)


def test_ec_refuses_couplings_that_it_cannot_resolve():
    with pytest.raises(engine.SizeError, match="Use bp"):
        engine.solve(model_of(2, {(0, 1): 1e9}), "ec")


def test_inversion_by_panels_pivots():
    matrix = np.random.default_rng(0).normal(size=(inversion.ONE_SLICE + 50,) * 2)
    matrix[:200, :200] = 0
    np.testing.assert_allclose(
        inversion.resolved_inverse(matrix.copy(), Job()), np.linalg.inv(matrix), atol=1e-8
    )
    matrix[5] = matrix[400]
    assert inversion.resolved_inverse(matrix, Job()) is None


@pytest.mark.parametrize(
    ("method", "restarts", "probability_error", "log_z_error"),
    [("bp", 1, 8.924e-3, 7.187e-4), ("mf", 50, 3.234e-1, -1.235)],
)
def test_the_errors_that_libdai_publishes(method, restarts, probability_error, log_z_error):
    model = engine.load(public_file("fg/testfast.fg"))
    truth, result = brute_force(model), engine.solve(model, method, restarts=restarts)
    assert np.abs(result.means - truth.means).max() / 2 == pytest.approx(probability_error, rel=5e-4)
    assert result.log_z - truth.log_z == pytest.approx(log_z_error, rel=5e-4)


def test_ec_keeps_its_precision_on_a_cold_glass_of_several_blocks():
    model = engine.generate("gaussian", n=100, beta=3, jth=0)
    result = engine.solve(model, "ec", max_iterations=10)
    assert np.isfinite([result.log_z, *result.means]).all()
