"""Public model files against their published answers."""

import numpy as np
import pytest

import engine
from engine import AmbiguityError, FileError
from tests.truth import brute_force, public_file


@pytest.mark.parametrize(
    ("name", "log_z"), [("uai/simple5.uai", 11.4619215986), ("fg/testfast.fg", 14.3282332811)]
)
def test_log_z(name, log_z):
    model = engine.load(public_file(name))
    assert engine.solve(model, "exact").log_z == pytest.approx(log_z, abs=1e-9)


@pytest.mark.parametrize(
    ("method", "settings", "probability_error", "log_z_error"),
    [("bp", {}, 8.924e-3, 7.187e-4), ("mf", {"restarts": 20}, 3.234e-1, -1.235)],
)
def test_libdai_errors(method, settings, probability_error, log_z_error):
    model = engine.load(public_file("fg/testfast.fg"))
    exact, result = engine.solve(model, "exact"), engine.solve(model, method, **settings)
    assert np.abs(result.means - exact.means).max() / 2 == pytest.approx(probability_error, rel=4e-4)
    assert result.log_z - exact.log_z == pytest.approx(log_z_error, rel=4e-4)


def test_two_components_with_asymmetric_tables():
    path = public_file("fg/twofactors.fg")
    blocks = path.read_text().strip().split("\n\n")[1:]
    tables = [np.loadtxt(block.splitlines()[4:])[:, 1].reshape((2, 2), order="F") for block in blocks]
    means = [table.sum(axis=other) @ [-1, 1] / table.sum() for table in tables for other in (1, 0)]
    truth = brute_force(engine.load(path))
    assert truth.log_z == pytest.approx(sum(np.log(table.sum()) for table in tables))
    assert truth.means == pytest.approx(means)


def test_a_clamped_spin():
    result = engine.solve(engine.load(public_file("fg/zeroes1.fg")), "exact")
    assert result.log_z == pytest.approx(np.log(9))
    assert result.means == pytest.approx([1, -1 / 3, 1 / 9])


def test_g11_as_a_counted_list_and_as_matrix_market():
    with pytest.raises(AmbiguityError, match="convention=maxcut"):
        engine.load(public_file("edges/G11.txt"))
    names = "edges/G11.txt", "matrix/G11.mtx"
    listed, matrix = (engine.load(public_file(name), convention="maxcut") for name in names)
    assert (listed.couplings != matrix.couplings).nnz == 0
    assert engine.solve(listed, "exact").log_z == pytest.approx(1187.1054923995, abs=1e-8)


def test_g14_is_beyond_exact():
    model = engine.load(public_file("edges/G14.txt"), convention="maxcut")
    assert (model.n, model.edges.size) == (800, 4694)
    with pytest.raises(engine.SizeError):
        engine.solve(model, "exact")


def test_the_best_cut_of_a_torus_with_large_weights():
    model = engine.load(public_file("edges/t2g10_5555"), convention="maxcut")
    # The best cut and its mirror image hold all of Z, and a cut's weight is (Σ weights + exponent) / 2.
    exponent = engine.solve(model, "exact").log_z - np.log(2)
    assert (exponent - model.weights.sum()) / 2 == pytest.approx(6049461, abs=1e-3)


def test_a_biq_mac_qubo_has_its_published_minimum():
    path = public_file("edges/gka1a.sparse")
    with pytest.raises(AmbiguityError) as asked:
        engine.load(path)
    assert list(asked.value.choices) == ["convention=qubo", "convention=coupling", "convention=energy"]
    with pytest.raises(AmbiguityError, match=r"pairs=twice \(Biq Mac"):
        engine.load(path, convention="qubo")
    for pairs, minimum in (("twice", -3414), ("once", -2086)):
        model = engine.load(path, convention="qubo", pairs=pairs, beta=1000)
        assert -engine.solve(model, "exact").log_z / 1000 == pytest.approx(minimum, abs=0.01)


@pytest.mark.parametrize(
    ("name", "settings", "log_z"),
    [
        ("J.mat", {"fields": "h.mat"}, 1.522136),
        ("Jout.mat", {}, 1.506409),
        ("stack.mat", {"slice": 0}, 1.506409),
        ("really-npy.npz", {}, 1.506409),
        ("bqp.json", {}, 1.940190),
    ],
)
def test_files_of_other_programs(monkeypatch, name, settings, log_z):
    monkeypatch.chdir(public_file("cases"))
    assert brute_force(engine.load(name, **settings)).log_z == pytest.approx(log_z, abs=1e-6)


def test_a_table_numbered_from_zero():
    path = public_file("edges/FrustTriangleL3.tsv")
    model, (i, j, w) = engine.load(path), np.loadtxt(path, dtype=int).T
    assert (model.n, model.edges.size) == (9, 16)
    assert np.array_equal(model.couplings.toarray()[i, j], w)


def test_a_symptom_network_on_zero_and_one():
    weights, thresholds = public_file("matrix/mdd_weights.txt"), public_file("matrix/mdd_thresholds.txt")
    model = engine.load(weights, fields=thresholds, spins="01")
    result = engine.solve(model, "exact")
    assert result.log_z == pytest.approx(0.6952433830, abs=1e-9)
    assert (1 + result.means[model.index("dep")]) / 2 == pytest.approx(0.2780313578, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("paskin.uai", "line 9: factor 4 is on 3 variables"),
        ("cancer.uai", "line 1: .*Bayesian network"),
        ("CSP_12.uai", "line 3: variable 13 has 4 states"),
        ("maxprodbug.fg", "line 3: factor 0 has a zero in a pair table"),
    ],
)
def test_what_is_not_an_ising_model(name, cause):
    with pytest.raises(FileError, match=f"{name}, {cause}"):
        engine.load(public_file(f"not-ising/{name}"))
