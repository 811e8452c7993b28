"""MF ≤ log Z ≤ TRW, wherever a result claims it."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
from engine.progress import Job
from engine.variational import forests, iteration, newton
from tests.truth import brute_force, random_model

MODELS = st.builds(
    random_model,
    seed=st.integers(0, 10**6),
    n=st.integers(1, 8),
    density=st.sampled_from([0.15, 0.3, 0.6, 1.0]),
    strength=st.sampled_from([1e-6, 0.3, 1.0, 5.0, 100.0, 1e6, 1e13]),
    field=st.sampled_from([0.0, 0.3, 5.0, 1e6]),
)
OPTIONS = st.fixed_dictionaries(
    {
        "tolerance": st.sampled_from([1e-13, 1e-3, 0.3, 1e9]),
        "smoothing": st.sampled_from([0, 0.5, 0.99, 1 - 1e-15]),
        "max_iterations": st.sampled_from([1, 10, 300]),
        "update": st.sampled_from(["parallel", "sequential"]),
    }
)


@settings(max_examples=300)
@given(MODELS, OPTIONS)
def test_no_bound_is_on_the_wrong_side(model, options):
    log_z = brute_force(model).log_z
    lower, upper = (engine.solve(model, method, **options) for method in ("mf", "trw"))
    assert lower.bound == "lower"
    assert upper.bound == ("upper" if upper.converged else None)
    assert lower.log_z <= log_z <= upper.log_z


@pytest.mark.parametrize("method", ["bp", "tap", "bp-lr", "ec"])
def test_the_other_methods_claim_no_bound(method):
    assert engine.solve(random_model(0, 5), method).bound is None


@pytest.mark.parametrize("largest_for_resistances", [0, 100])
def test_edge_probabilities_are_those_of_spanning_forests(monkeypatch, largest_for_resistances):
    """Edmonds: they are if no set of spins holds more than its size less one, and the total is a forest's."""
    monkeypatch.setattr(forests, "ONE_SLICE", largest_for_resistances)
    subsets = np.array(list(itertools.product([False, True], repeat=9))[1:])
    for seed in range(40):
        plain = random_model(seed, 9, density=(1 + seed % 5) / 5)
        model = engine.IsingModel.on_edges(plain.edges, plain.weights**7)
        rho = forests.edge_probabilities(model, Job())
        inside = subsets[:, model.edges.first] & subsets[:, model.edges.second]
        links = model.edges.dense(np.ones(model.edges.size))
        assert (rho > 0).all()
        assert (inside @ rho <= subsets.sum(axis=1) - 1 + 1e-12).all()
        assert rho.sum() == pytest.approx(np.linalg.matrix_rank(np.diag(links.sum(0)) - links), rel=1e-5)


@pytest.mark.parametrize("beta", [1, 2, 10])
def test_trw_converges_on_cold_dense_models(beta):
    for instance in range(10):
        result = engine.solve(engine.generate("gaussian", beta=beta, instance=instance), "trw")
        assert result.bound == "upper"
        assert result.iterations < 300


@pytest.mark.parametrize("n", [300, 1500])
def test_trw_converges_where_hubs_make_messages_oscillate(n):
    rng, later = np.random.default_rng(0), np.repeat(np.arange(1, n), 2)
    earlier = (rng.random(len(later)) ** 6 * later).astype(int)
    model = engine.IsingModel.from_edges(
        n, later, earlier, rng.normal(size=len(later)), rng.normal(0, 0.5, n)
    )
    assert engine.solve(model, "trw").bound == "upper"


def test_newton_finds_the_point_that_messages_find(monkeypatch):
    model = engine.generate("lattice", side=6, bonds="gaussian", beta=1.0, theta=0.1)
    dense = engine.solve(model, "trw")
    monkeypatch.setattr(newton, "ONE_SLICE", 0)
    sparse = engine.solve(model, "trw")
    monkeypatch.setattr(newton, "MAX_STEPS", 0)
    plain = engine.solve(model, "trw", max_iterations=100_000)
    assert plain.converged
    for result in (dense, sparse):
        assert result.iterations < plain.iterations / 4
        np.testing.assert_allclose(result.means, plain.means, atol=1e-9)


def test_the_bracket_holds_the_published_value_for_the_critical_torus():
    model = engine.generate("lattice", side=32, periodic=True, beta=0.4406867935097715)
    lower, upper = engine.solve(model, "mf"), engine.solve(model, "trw")
    assert upper.bound == "upper"
    assert lower.log_z < 952.648079548543 < upper.log_z < 1.15 * 952.648079548543


def fan(n, strength):
    """A hub that is joined to every spin of a chain."""
    rng, rim = np.random.default_rng(0), np.arange(1, n)
    ends = np.r_[0 * rim, rim[:-1]], np.r_[rim, rim[1:]]
    return engine.IsingModel.from_edges(n, *ends, rng.normal(0, strength, 2 * n - 3), rng.normal(0, 0.1, n))


def test_newton_takes_few_steps_at_a_huge_hub():
    result = engine.solve(fan(10_000, 1.0), "trw")
    assert result.bound == "upper"
    assert result.iterations < 80


def test_unstable_messages_do_not_undo_newtons_progress(monkeypatch):
    model = fan(2000, 1.0)
    whole = engine.solve(model, "trw")
    monkeypatch.setattr(newton, "MAX_STEPS", whole.iterations - iteration.PATIENCE - 3)
    cut = engine.solve(model, "trw", stability=True)
    assert (cut.converged, cut.bound, len(cut.residuals)) == (False, None, cut.iterations)
    assert "Raise tolerance" in cut.notes[0]
    assert cut.log_z == pytest.approx(whole.log_z, rel=1e-4)
    assert engine.solve(model, "trw", tolerance=3 * cut.residuals[-1]).bound == "upper"
