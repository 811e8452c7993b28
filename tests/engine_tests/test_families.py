import numpy as np
import pytest
from scipy import stats
from scipy.sparse.csgraph import connected_components

import engine
from engine.families import FAMILIES
from tests.truth import brute_force


@pytest.mark.parametrize("family", FAMILIES)
def test_beta_scales_the_same_draw(family):
    cool, warm = (engine.generate(family, beta=beta, seed=4, instance=2) for beta in (1.5, 0.5))
    np.testing.assert_allclose(cool.couplings.toarray(), 3 * warm.couplings.toarray())
    assert engine.generate(family, beta=0).edges.size == 0


def test_seeds_and_instances_are_different_draws():
    draws = {engine.generate("gaussian", seed=s, instance=i).weights[0] for s in range(3) for i in range(3)}
    assert len(draws) == 9


@pytest.mark.parametrize(("n", "c"), [(300, 1), (300, 0.3), (2000, 0.01)])
def test_gaussian_has_the_stated_distribution(n, c):
    model = engine.generate("gaussian", n=n, c=c, beta=0.5, j0=2, j=1.5, jth=3)
    k = c * n
    assert stats.binomtest(model.edges.size, n * (n - 1) // 2, c).pvalue > 1e-3
    assert stats.kstest(model.weights, stats.norm(0.5 * 2 / k, 0.5 * 1.5 / k**0.5).cdf).pvalue > 1e-3
    assert stats.kstest(model.fields, stats.norm(0, 1.5).cdf).pvalue > 1e-3
    assert (model.edges.first < model.edges.second).all()
    assert model.edges.degrees()[: n // 2].mean() == pytest.approx(c * (n - 1), rel=0.03)


def test_signed_is_even_and_its_field_is_not_scaled():
    model = engine.generate("signed", n=200, beta=0.3, theta=0.7)
    assert set(model.weights) == {-0.3, 0.3}
    assert stats.binomtest(int((model.weights > 0).sum()), model.edges.size).pvalue > 1e-3
    assert set(model.fields) == {0.7}


def test_raising_the_density_only_adds_edges():
    thin, thick = (engine.generate("signed", c=c).couplings.toarray() for c in (0.2, 0.6))
    np.testing.assert_array_equal(thin[thin != 0], thick[thin != 0])


@pytest.mark.parametrize(
    ("side", "dimensions", "periodic", "edges"),
    [
        (4, 2, False, 24),
        (4, 2, True, 32),
        (3, 3, True, 81),
        (1, 3, True, 0),
        (5, 1, False, 4),
    ],
)
def test_lattices(side, dimensions, periodic, edges):
    model = engine.generate("lattice", side=side, dimensions=dimensions, periodic=periodic, bonds="antiferro")
    assert (model.n, model.edges.size) == (side**dimensions, edges)
    assert (model.weights == -0.4).all()


@pytest.mark.parametrize("n", [1, 2, 3])
@pytest.mark.parametrize(("bonds", "w"), [("ferro", 0.4), ("antiferro", -0.4)])
def test_the_smallest_rings_follow_the_transfer_matrix(n, bonds, w):
    ring = engine.generate("chain", n=n, periodic=True, bonds=bonds)
    assert brute_force(ring).log_z == pytest.approx(np.log((2 * np.cosh(w)) ** n + (2 * np.sinh(w)) ** n))


def test_the_smallest_tori_have_all_their_bonds():
    def torus(side, **settings):
        return engine.generate("lattice", side=side, periodic=True, beta=1, **settings)

    assert brute_force(torus(2)).log_z == pytest.approx(np.log(12 + 4 * np.cosh(8)))
    assert brute_force(torus(1, dimensions=3)).log_z == pytest.approx(np.log(2) + 3)
    assert torus(2, dimensions=3).weights.tolist() == [2] * 12
    signed = torus(2, dimensions=9, bonds="signed")  # half the pairs' bonds cancel
    assert (set(signed.weights), signed.edges.size) == ({-2, 2}, pytest.approx(9 * 2**7, rel=0.1))
    assert torus(2, dimensions=9, bonds="gaussian").weights.var() == pytest.approx(2, rel=0.1)


def test_the_critical_torus_has_its_published_log_z():
    model = engine.generate("lattice", side=4, periodic=True, beta=0.4406867935097715)
    assert brute_force(model).log_z == pytest.approx(15.521915458755, abs=1e-10)


def test_chains_and_rings_match_their_closed_forms():
    path, ring = (brute_force(engine.generate("chain", n=8, periodic=p)).log_z for p in (False, True))
    assert path == pytest.approx(np.log(2**8 * np.cosh(0.4) ** 7))
    assert ring == pytest.approx(np.log((2 * np.cosh(0.4)) ** 8 + (2 * np.sinh(0.4)) ** 8))


def test_a_tree_is_connected_with_no_loop():
    model = engine.generate("tree", n=500)
    assert model.edges.size == 499
    assert connected_components(model.couplings)[0] == 1


@pytest.mark.parametrize("n", [1, 2, 4, 5, 6, 9, 12, 101])
def test_regular_graphs_of_every_possible_degree(n):
    for degree in (d for d in range(n) if n * d % 2 == 0):
        model = engine.generate("regular", n=n, degree=degree, seed=degree)
        assert (model.edges.degrees() == degree).all()
        assert (model.weights == 0.4).all()


def test_curie_weiss_is_exp_beta_m_squared_over_2n():
    truth = brute_force(engine.generate("curie-weiss", n=6, beta=1.3, theta=0.2))
    total = truth.states.sum(axis=1)
    assert truth.log_z == pytest.approx(np.log(np.exp(1.3 * total**2 / 12 + 0.2 * total).sum()))


@pytest.mark.parametrize(
    ("family", "settings", "cause"),
    [
        ("gausian", {}, "Did you mean gaussian"),
        ("gaussian", {"bta": 1}, "Did you mean beta"),
        ("gaussian", {"n": 2.5}, "whole number"),
        ("gaussian", {"c": 1.1}, "from 0 to 1"),
        ("gaussian", {"n": 10**6}, "edges are past the limit"),
        ("lattice", {"side": 10**6, "dimensions": 24}, "past the limit"),
        ("regular", {"n": 5}, "even"),
        ("regular", {"n": 4, "degree": 4}, "below n"),
    ],
)
def test_bad_settings(family, settings, cause):
    with pytest.raises(engine.EngineError, match=cause):
        engine.generate(family, **settings)
