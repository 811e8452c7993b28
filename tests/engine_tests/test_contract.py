"""What every registered method promises. A new row in the table of methods is tested here with no edit."""

import math
import threading
from dataclasses import replace

import numpy as np
import pytest

import engine
from engine import IsingModel
from engine.method import OUTPUTS
from engine.methods import METHODS
from engine.progress import Job
from tests.stand_ins import add_method, log_z_alone
from tests.truth import brute_force, model_of, random_model

every_method = pytest.mark.parametrize("method", [*METHODS, "log-z-alone"])
SHARE = 0.3
"""An approximation may keep this share of the error that comes of ignoring every coupling."""
TIMINGS_ASIDE = ("log_z", "log_z_stderr", "means", "correlations", "converged", "iterations", "work")


@pytest.fixture(autouse=True)
def a_method_that_gives_only_log_z(monkeypatch):
    add_method(monkeypatch, "log-z-alone", log_z_alone, kind="exact", provides=("log_z",))


def run(model, method, **settings):
    if METHODS[method].kind == "counting":
        settings = {"max_work": 2e8, **settings}
    return engine.solve(model, method, **settings)


def assert_right(result, log_z=None, means=None, approximation=1e-9):
    """Within five of its own standard errors if it has them, and otherwise within `approximation`."""
    if result.log_z is not None and log_z is not None:
        allowed = approximation if result.log_z_stderr is None else 5 * result.log_z_stderr + 1e-6
        assert result.log_z == pytest.approx(log_z, abs=allowed)
    if result.means is not None and means is not None:
        allowed = max(approximation, 1e-7) if result.means_stderr is None else 5 * result.means_stderr + 2e-3
        assert (np.abs(result.means - means) <= allowed).all()


def is_approximation(method):
    return METHODS[method].kind == "fixed point"


@every_method
@pytest.mark.parametrize("theta", [[0.7], [0.3, -1.2, 0.0, 0.5], [0.0] * 5])
def test_independent_spins(method, theta):
    result = run(IsingModel(np.zeros((len(theta),) * 2), theta), method)
    assert result.converged
    assert_right(result, np.log(2 * np.cosh(theta)).sum(), np.tanh(theta))


def coupled_model(seed, method, offset=0.0):
    """Couplings of both signs, which agree with the fields: their effects on log Z add up, in first order.

    They are weak for an approximation, and else strong enough to show through any error bar.
    """
    rng = np.random.default_rng(seed)
    theta = rng.choice([-1, 1], 7) * rng.uniform(0.5, 0.9, 7)
    sizes = rng.uniform(0.5, 1.5, (7, 7)) * (rng.random((7, 7)) < 0.6)
    strength = 0.02 if is_approximation(method) else 0.15
    return IsingModel(np.triu(strength * sizes * np.sign(np.outer(theta, theta)), 1), theta, offset)


def uncoupled(model):
    return IsingModel(np.zeros((model.n, model.n)), model.fields, model.offset).clamped(dict(model.clamps))


def assert_heeds_the_couplings(result, model, method):
    """Each output that the row provides is given, and is much nearer the truth than with no couplings."""
    truth, blind = brute_force(model), brute_force(uncoupled(model))
    for name in OUTPUTS:
        value = getattr(result, name)
        assert (value is not None) == (name in METHODS[method].provides), name
        if value is not None:
            part = model.edges[1:] if name == "correlations" else ()
            own, true, crude = (np.asarray(getattr(one, name))[part] for one in (result, truth, blind))
            if name == "correlations" and is_approximation(method):
                own = own / max(1, own @ true / (true @ true))  # TRW overstates χ by 1/ρ, however weak w is
            assert np.linalg.norm(own - true) < SHARE * np.linalg.norm(crude - true), name
    if not is_approximation(method):
        assert_right(result, truth.log_z, truth.means)


@pytest.mark.parametrize("kind", ["fixed point", "exact", "sampling"])
@pytest.mark.parametrize("output", OUTPUTS)
def test_a_method_that_ignores_the_couplings_in_any_output_fails_the_contract(monkeypatch, kind, output):
    def blind(model, settings, job):
        right, wrong = (engine.solve(one, "exact", correlations=True) for one in (model, uncoupled(model)))
        excuses = {"log_z_stderr": 1.0, "means_stderr": np.ones(model.n)} if kind == "sampling" else {}
        return replace(right, **{output: getattr(wrong, output)}, **excuses)

    add_method(monkeypatch, "blind", blind, kind=kind)
    for seed in range(3):
        with pytest.raises(AssertionError, match=output):
            test_each_output_heeds_the_couplings("blind", seed)


@every_method
@pytest.mark.parametrize("seed", range(3))
def test_each_output_heeds_the_couplings(method, seed):
    model = coupled_model(seed, method)
    result = run(model, method, correlations=True, edge_correlations=True)
    assert result.converged
    assert_heeds_the_couplings(result, model, method)
    if result.correlations is not None:
        truth = brute_force(model)
        np.testing.assert_allclose(result.correlations, result.correlations.T, atol=1e-9)
        np.testing.assert_allclose(result.correlations, truth.correlations, atol=0.03)
        on_edges = np.where(model.couplings.toarray() != 0, result.correlations, 0)
        rounding = 1e-9 if result.means_stderr is None else 1e-6  # samplers count in single precision
        np.testing.assert_allclose(result.edge_correlations.toarray(), on_edges, atol=rounding)


@every_method
def test_correlations_are_off_by_default_and_change_nothing_else(method):
    model = random_model(0, 6, strength=0.2)
    plain, full = run(model, method), run(model, method, correlations=True)
    assert plain.correlations is None
    assert plain.edge_correlations is None
    assert plain.log_z == pytest.approx(full.log_z, abs=1e-12)


@every_method
def test_clamps_and_the_offset(method):
    model = coupled_model(1, method, offset=-12.5).clamped({0: 1, 4: -1})
    result = run(model, method, correlations=True)
    assert_heeds_the_couplings(result, model, method)
    if result.means is not None:
        assert (result.means[0], result.means[4]) == (1, -1)
    if result.correlations is not None:
        assert not result.correlations[[0, 4]].any()
    if result.log_z_interval:
        assert result.log_z_interval[0] <= result.log_z <= result.log_z_interval[1]
        assert result.history[-1].log_z == pytest.approx(result.log_z)


@every_method
def test_every_spin_clamped(method):
    model = model_of(2, {(0, 1): 0.5}, [0.1, 0.2]).clamped({0: 1, 1: -1})
    result = run(model, method)
    assert result.log_z == pytest.approx(-0.6)
    assert result.means.tolist() == [1, -1]


@every_method
def test_a_seed_fixes_the_result_whatever_the_workers(method):
    model = random_model(2, 12, strength=0.15, field=0.2)
    one, three = (run(model, method, correlations=True, workers=workers) for workers in (1, 3))
    for name in TIMINGS_ASIDE:
        np.testing.assert_array_equal(getattr(one, name), getattr(three, name), err_msg=name)


@every_method
def test_cancellation(method):
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(engine.CancelledError):
        engine.solve(random_model(0, 5), method, cancel=cancel)


@every_method
def test_the_row_the_forecast_and_the_result_agree(method):
    row, model = METHODS[method], random_model(0, 6, strength=0.1)
    assert 0 <= row.cost(model, row.settings()).seconds < 5
    result = row.run(model, row.settings(), Job())
    assert result.method == (*row.candidates, method)[0]
    assert result.seconds > 0
    if result.residuals is not None:
        assert len(result.residuals) == result.iterations


@every_method
def test_a_mistyped_setting_is_named(method):
    with pytest.raises(engine.SettingError, match="Did you mean correlations"):
        engine.solve(random_model(0, 3), method, corelations=True)


STAR = IsingModel.from_edges(2001, np.zeros(2000, int), np.arange(1, 2001), np.ones(2000), 0.1)
K4 = IsingModel(-2 * (1 - np.eye(4)), [0.1, 0.2, 0.3, 0.4])
HARD = {
    "huge coupling": (model_of(2, {(0, 1): 800}), 800.693147180560, [0, 0]),
    "opposed fields": (model_of(2, {(0, 1): 20}, [40, -40]), 60, [1, -1]),
    "frustrated triangle": (
        IsingModel(-400 * (1 - np.eye(3)), [0.3, 0, 0]),
        401.836100239154,
        [0.29131261, -0.0971042, -0.0971042],
    ),
    "star": (STAR, 2410.266639537392, None),
    "two edges": (model_of(4, {(0, 1): 1, (2, 3): 1}), 3.640150383206, [0] * 4),
    "edge and lone spin": (model_of(3, {(0, 1): 1}, [0, 0, 0.5]), 2.633336879121, [0, 0, math.tanh(0.5)]),
    "antiferromagnetic K4": (K4, 5.851860513998, brute_force(K4).means),
}


@every_method
@pytest.mark.parametrize("name", HARD)
def test_hard_small_models_get_a_right_answer_or_say_so(method, name):
    model, log_z, means = HARD[name]
    try:
        result = run(model, method, edge_correlations=True)
    except engine.SizeError:
        assert name == "star"
        assert method not in ("auto", "exact", "mf", "bp", "annealed")
        return
    assert result.log_z is None or math.isfinite(result.log_z)
    assert result.means is None or (np.abs(result.means) <= 1).all()
    if not result.converged:
        assert result.notes
        assert METHODS[method].kind not in ("exact", "choice")
    elif not is_approximation(method):
        assert_right(result, log_z, means)
    if result.bound:
        assert (result.log_z - log_z) * (1 if result.bound == "upper" else -1) >= -1e-9


@pytest.mark.parametrize("name", ["opposed fields", "star", "two edges", "edge and lone spin"])
def test_bp_is_exact_on_the_hard_forests(name):
    model, log_z, means = HARD[name]
    result = engine.solve(model, "bp")
    assert result.converged
    assert_right(result, log_z, means)


def test_undamped_bp_admits_that_it_oscillates():
    result = engine.solve(K4, "bp", smoothing=0)
    assert not result.converged
    assert "smoothing" in result.notes[0]


def test_exact_refuses_sixty_dense_spins_and_auto_anneals():
    model = engine.generate("gaussian", n=60, beta=0.3)
    with pytest.raises(engine.SizeError, match="annealed"):
        engine.solve(model, "exact")
    result = engine.solve(model)
    assert result.method == "annealed"
    assert "estimate" in result.notes[-1]


@pytest.mark.parametrize("method", METHODS)
def test_cold_curie_weiss_in_a_field_is_right_or_marked(method):
    model = engine.generate("curie-weiss", n=100, beta=2, theta=0.05)
    if method in ("tensor", "lcbp"):  # they are for sparse graphs
        with pytest.raises(engine.SizeError):
            run(model, method)
        return
    result = run(model, method)
    if method == "glauber":
        assert not result.converged
    if result.converged and result.means is not None and not is_approximation(method):
        assert result.means.mean() == pytest.approx(0.96, abs=0.01)
    assert result.log_z is None or math.isfinite(result.log_z)
