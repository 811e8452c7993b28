"""The methods of fitting, against brute force, closed forms and published fits."""

import math
import threading

import numpy as np
import pandas
import pytest
from scipy.optimize import minimize

import engine
from engine import CancelledError, ModelError, SettingError, SizeError
from engine.fitting import FIT_METHODS, sampling
from engine.fitting.comparison import FitComparison, FitRequest, compare_fits
from engine.fitting.graphs import allowed_edges
from engine.fitting.problem import Problem
from engine.fitting.settings import Fitting
from engine.fitting.umbrella import Umbrella
from engine.progress import Job
from engine.runtime.blas import single_threaded
from tests.truth import brute_force, model_of, public_file, random_model


@pytest.fixture(autouse=True)
def _one_thread_in_blas():
    """As `fit` has it, for the tests that call its parts."""
    with single_threaded:
        yield


def table_of(model, rows, seed=None):
    """Rows drawn from the list of all states or, without a seed, each in proportion to its probability."""
    truth = brute_force(model)
    p = truth.probabilities
    counts = np.rint(rows * p) if seed is None else np.random.default_rng(seed).multinomial(rows, p)
    return engine.load_data(np.c_[counts, truth.states].astype(np.int64), counts=1, spins_in="columns")


def distance(found, model):
    couplings = abs(found.couplings - model.couplings).max()
    return max(couplings, np.abs(found.fields - model.fields).max())


def moment_errors(fit):
    """The model's ⟨x_i x_j⟩ less the data's, with the means on the diagonal."""
    truth, x, shares = brute_force(fit.model), fit.data.states(), fit.data.counts / fit.data.rows
    errors = truth.correlations + np.outer(truth.means, truth.means) - (x.T * shares) @ x
    return errors + np.diag(truth.means - shares @ x)


@pytest.mark.parametrize(("method", "error"), [("exact", 1e-5), ("pseudolikelihood", 1e-3), ("auto", 1e-5)])
def test_unlimited_data_gives_the_model_back(method, error):
    model = random_model(1, 7, strength=0.4, field=0.4)
    fit = engine.fit(table_of(model, 1e14), method)
    assert fit.converged
    assert not fit.l2
    assert distance(fit.model, model) < error


@pytest.mark.parametrize(("method", "order"), [("mf", 2), ("tap", 3), ("bp", 3)])
def test_closed_forms_are_right_to_their_order(method, order):
    errors = []
    for strength in (0.02, 0.01):
        model = random_model(2, 6, strength=strength, field=0.5)
        errors.append(distance(engine.fit(table_of(model, 1e14), method).model, model))
    assert math.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.25)


@pytest.mark.parametrize("held", [False, True])
def test_bp_is_exact_on_a_tree(held):
    tree = model_of(5, {(0, 1): 0.9, (1, 2): -0.7, (1, 3): 0.5, (3, 4): 1.1}, [0.3, -0.2, 0.5, 0, 0.1])
    assert distance(engine.fit(table_of(tree, 1e14), "bp", graph=tree if held else None).model, tree) < 1e-8


def test_mf_inverts_the_covariance_in_spite_of_an_empty_cell():
    x = np.random.default_rng(0).choice([-1, 1], (300, 5))
    x[x[:, 0] > 0, 1] = 1
    fit, inverse = engine.fit(x, "mf"), np.linalg.inv(np.cov(x.T, bias=True))
    np.testing.assert_allclose(fit.model.couplings.toarray(), np.diag(np.diag(inverse)) - inverse, atol=1e-10)
    assert "among '0', '1' (spins from 0)." in fit.notes[0]


def test_tap_says_where_it_has_no_solution():
    fit = engine.fit([[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 30 + [[0, 0, 0], [1, 1, 1]], "tap")
    assert not fit.converged
    assert "no solution" in fit.notes[0]


def test_pseudolikelihood_is_the_optimum_of_its_loss():
    data = table_of(random_model(3, 5, strength=0.4), 2000, seed=0)
    x, pairs = data.states().astype(float), np.triu_indices(5, 1)

    def unpacked(parameters):
        return model_of(5, dict(zip(zip(*pairs, strict=True), parameters[5:], strict=True)), parameters[:5])

    def loss(parameters):
        w = np.zeros((5, 5))
        w[pairs] = parameters[5:]
        conditionals = np.logaddexp(0, -2 * x * (x @ (w + w.T) + parameters[:5])).sum(axis=1)
        return data.counts @ conditionals / data.rows / 2 + 0.05 * (parameters[5:] ** 2).sum() / 2

    best = unpacked(minimize(loss, np.zeros(15), tol=1e-9).x)
    assert distance(engine.fit(data, "pseudolikelihood", l2=0.05).model, best) < 2e-4


def test_penalties_meet_their_conditions_of_optimality():
    fit = engine.fit(table_of(random_model(4, 7, 0.5, 0.4, 0.3), 5000, seed=0), "exact", l1=0.04, l2=0.1)
    w, errors = fit.model.couplings.toarray(), moment_errors(fit)
    assert 3 < fit.model.edges.size < 18
    assert np.abs(errors + 0.1 * w + 0.04 * np.sign(w))[(w != 0) | np.eye(7, dtype=bool)].max() < 1e-6
    assert np.abs(errors[w == 0]).max() <= 0.04


def test_sampling_agrees_with_exact_on_any_number_of_workers():
    data = table_of(random_model(5, 9, strength=0.3, field=0.3), 400, seed=0)
    one, two = (engine.fit(data, "sampling", tolerance=0.005, workers=workers) for workers in (1, 2))
    assert one.converged
    assert np.array_equal(one.model.weights, two.model.weights)
    exact = engine.fit(data, "exact").model
    assert distance(one.model, exact) < 0.02 < distance(engine.fit(data, "pseudolikelihood").model, exact)
    assert np.sqrt(np.mean(moment_errors(one) ** 2)) < 0.005


def test_umbrella_sampling_weighs_modes_that_no_chain_could_cross_between():
    """The barrier is 16 nats, and the data lie in the lighter mode alone."""
    model = engine.IsingModel(0.25 * (1 - np.eye(14)) + 0.01 * random_model(0, 14).couplings, 0.05)
    noise = np.random.default_rng(0).random((500, 14)) < np.linspace(0, 0.3, 500)[:, None]
    data, truth = engine.load_data(noise), brute_force(model)
    problem = Problem.of(data, allowed_edges(None, data), Job(1))
    x = problem.parameters(model.weights, model.fields)
    strata = Umbrella(problem, np.random.default_rng(0)).draw(x, 1, Job(1), lambda: None)
    shares = np.bincount((truth.states > 0).sum(axis=1), truth.probabilities)
    np.testing.assert_allclose(strata.logs, np.log(shares), atol=0.02)
    means = problem.means + np.exp(strata.logs) @ strata.moments[:, :14]
    np.testing.assert_allclose(means, truth.means, atol=0.01)


def test_sampling_takes_penalties():
    data = table_of(random_model(4, 7, 0.5, 0.4, 0.3), 5000, seed=0)
    for penalty in ({"l1": 0.04}, {"l2": 0.3}):
        fit = engine.fit(data, "sampling", tolerance=0.005, **penalty)
        assert fit.converged
        assert distance(fit.model, engine.fit(data, "exact", **penalty).model) < 0.02


def test_random_starts_show_a_mode_that_the_data_lack():
    """Chains that start at these rows would match them, and never cross to the mirror mode."""
    model = engine.IsingModel(0.1 * (1 - np.eye(20)), 0.0)
    spins = engine.sample(model, count=4000).spins

    def verdict(rows):
        data = engine.load_data(rows)
        problem = Problem.of(data, allowed_edges(None, data), Job(1))
        return sampling._verify(
            problem, problem.parameters(model.weights, model.fields), 0.02, Fitting(), Job(1)
        )

    assert not verdict(spins)
    assert "a mode that the data lack" in verdict(spins[spins.sum(axis=1) > 0])


def test_sampling_gives_up_when_it_stalls():
    assert not sampling._obstacle([0.9**k for k in range(20)], False, Fitting())
    assert "seldom pass" in sampling._obstacle([0.99**k for k in range(20)], False, Fitting())


@pytest.mark.parametrize("method", ["exact", "pseudolikelihood", "sampling"])
def test_a_fit_that_is_cut_short_says_so(method):
    fit = engine.fit(table_of(random_model(6, 6, strength=0.4), 3000, seed=0), method, max_iterations=1)
    assert not fit.converged
    assert "max_iterations" in fit.notes[0]
    assert "NOT converged" in repr(fit)


@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
def test_errors_fall_as_the_root_of_the_rows(method):
    model = random_model(7, 10, strength=0.2, field=0.2)
    fits = [engine.fit(table_of(model, rows, seed=1), method) for rows in (10**3, 10**5, 10**7)]
    errors = [np.std(fit.model.weights - model.weights) for fit in fits]
    np.testing.assert_allclose(np.diff(np.log10(errors)), -1, atol=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_the_extended_bic_recovers_a_sparse_graph(seed):
    model = engine.generate("regular", n=30, bonds="signed", beta=0.35, theta=0.1, seed=seed)
    fit = engine.fit(engine.sample(model, count=3000, seed=seed).spins, "pseudolikelihood", l1="auto")
    found, true = (one.couplings.toarray() != 0 for one in (fit.model, model))
    assert found[true].all()
    assert fit.model.edges.size <= 46
    assert f"kept {fit.model.edges.size} of 435 edges" in fit.notes[0]


def test_a_graph_in_any_form_holds_the_fit(tmp_path):
    data, pairs = table_of(random_model(8, 4, strength=0.4), 1000, seed=0), [(0, 1), (1, 3)]
    graph = model_of(4, dict.fromkeys(pairs, 1.0))
    engine.save(graph, tmp_path / "graph.npz")
    frames = pandas.DataFrame(pairs, columns=["from", "to"]), pandas.DataFrame(graph.couplings.toarray())
    for form in (pairs, graph, graph.couplings, graph.couplings.toarray(), tmp_path / "graph.npz", *frames):
        fit = engine.fit(data, "exact", graph=form)
        assert list(zip(fit.model.edges.first, fit.model.edges.second, strict=True)) == pairs
        assert np.abs(moment_errors(fit)[[0, 1, 2], [1, 3, 2]]).max() < 1e-6
    gaps = np.where(np.eye(4, k=1), 1, np.nan)
    for wrong in (
        gaps,
        pandas.DataFrame(gaps),
        [(0, 9)],
        [(0, 1, 2)],
        3,
        engine.IsingModel(np.zeros((2, 2)), labels="ab"),
    ):
        with pytest.raises(ModelError):
            engine.fit(data, graph=wrong)


def test_numbers_in_a_graph_are_names_before_they_are_positions():
    frame = pandas.DataFrame(np.random.default_rng(0).integers(0, 2, (50, 3)), columns=[1, 2, 3])
    for pair in ((1, 2), (0, 1), ("1", "2")):
        assert engine.fit(frame, graph=[pair]).to_pandas().to_numpy()[:, :2].tolist() == [["1", "2"]]


@pytest.mark.parametrize("method", FIT_METHODS)
def test_constant_and_repeated_columns_give_a_finite_fit_and_are_named(method):
    x = np.random.default_rng(0).integers(0, 2, (60, 3))
    fit = engine.fit(np.c_[x, x[:, 0], np.ones(60, int)], method, tolerance=0.01)
    assert np.isfinite([*fit.model.weights, *fit.model.fields, fit.log_likelihood]).all()
    assert fit.l2 == 1 / 60
    assert "no couplings: '4' (spins from 0)." in " ".join(fit.notes)
    assert "among '0', '3' (spins from 0)." in " ".join(fit.notes)


@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
def test_an_optimum_at_infinity_is_found_where_no_pair_shows_it(method):
    """Three spins are never all alike, though each pair shows its four states."""
    fit = engine.fit([[0, 0, 1], [0, 1, 0], [1, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 1]] * 20, method)
    assert fit.converged
    assert fit.l2 == 1 / 120
    assert "joint states never occur, among '0', '1', '2'" in fit.notes[0]


def test_the_method_that_auto_took_is_not_fitted_or_scored_again():
    data = engine.load_data(np.random.default_rng(0).integers(0, 2, (400, 6)))
    request = FitRequest.parse("", {"max_work": 1}, ["auto", "pseudolikelihood"])
    *_, (_, last) = compare_fits(FitComparison.begun(request, data), Job(1))
    chosen, named = last.outcomes.values()
    assert named.fit.model is chosen.fit.model
    assert named.scores is chosen.scores
    assert (len(chosen.notes), named.notes) == (1, ())


def test_auto_goes_by_forecast_and_budgets_refuse():
    x = np.random.default_rng(0).integers(0, 2, (400, 40))
    assert engine.fit(x[:, :10]).method == "exact"
    fit = engine.fit(x, max_work=1e4)
    assert fit.method == "pseudolikelihood"
    assert "past its budget" in fit.notes[0]
    with pytest.raises(SizeError, match="Use sampling"):
        engine.fit(x, "exact")
    with pytest.raises(SizeError, match="Use pseudolikelihood"):
        engine.fit(x, "sampling", max_work=1e4)
    with pytest.raises(SizeError, match="past its limit"):
        engine.fit(np.tile(x, 16), "sampling", spins_in="columns", max_work=1e20)


def test_large_tables_are_summed_alike_on_any_number_of_workers():
    x = np.random.default_rng(0).integers(0, 2, (40_000, 40), np.int8)
    one, two = (engine.fit(x, "pseudolikelihood", workers=workers) for workers in (1, 2))
    assert np.array_equal(one.model.weights, two.model.weights)
    assert np.std(one.model.weights) == pytest.approx(40_000**-0.5, rel=0.1)


@pytest.mark.parametrize("method", FIT_METHODS)
def test_cancelling(method):
    data, stop = table_of(random_model(9, 5), 1000), threading.Event()
    stop.set()
    with pytest.raises(CancelledError):
        engine.fit(data, method, cancel=stop)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("pseudo", {}, "Did you mean pseudolikelihood"),
        ("mf", {"l1": 0.1}, "takes no l1"),
        ("auto", {"l2": -1}, "l2 must be"),
        ("auto", {"holdot": 0.1}, "Did you mean holdout"),
        ("auto", {"holdout": 1e-9}, "without rows"),
    ],
)
def test_bad_settings(method, settings, message):
    with pytest.raises(SettingError, match=message):
        engine.fit([[0, 0], [0, 1], [1, 0], [1, 1]], method, **settings)


def test_the_supreme_court():
    fit = engine.fit(public_file("samples/US_SupremeCourt_n9_N895.txt"))
    weights, fields = (np.loadtxt(public_file(f"samples/{name}_ussc_unsorted.txt")) for name in ("Jij", "hi"))
    assert fit.data.rows == 895
    assert fit.log_likelihood == pytest.approx(-3.278456, abs=1e-6)
    np.testing.assert_allclose([*fit.model.weights, *fit.model.fields], [*weights, *fields], atol=3e-4)


def test_the_house_votes():
    """The optimum is at infinity. Newton's method over all 2¹⁷ states gives a supremum of −6.650744."""
    fit = engine.fit(public_file("samples/house-votes-84.data"))
    assert (fit.data.n, fit.data.rows, fit.data.dropped) == (17, 229, 198)
    assert fit.converged
    assert fit.l2 == 1 / 229
    assert engine.fit(fit.data, l2=1e-9).log_likelihood == pytest.approx(-6.650744, abs=1e-6)


def test_counted_samples_of_a_known_model():
    fit = engine.fit(public_file("samples/output_samples.csv"), l1="auto")
    matrix = np.loadtxt(public_file("samples/input_adjacency.csv"), delimiter=",")
    truth = engine.IsingModel(matrix - np.diag(np.diag(matrix)), np.diag(matrix))
    assert fit.data.rows == 10**6
    assert fit.model.edges.size == truth.edges.size
    assert distance(fit.model, truth) < 0.01
