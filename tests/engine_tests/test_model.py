import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import engine
from engine import IsingModel, ModelError, SizeError
from engine.model.clamping import reduce
from tests.truth import brute_force, random_model

W = np.array([[0, 0.5, 0], [0.5, 0, -1e-7], [0, -1e-7, 0]])


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("part", [np.array, np.triu, np.tril])
def test_symmetric_or_one_triangle_dense_or_sparse(form, part):
    model = IsingModel(form(part(W)), [1, 2, 3])
    assert isinstance(model.couplings, sparse.csr_array)
    np.testing.assert_array_equal(model.couplings.toarray(), W)
    assert (model.n, model.edges.size, model.labels) == (3, 2, ("0", "1", "2"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[0, 1], [0.2, 0]],), r"w\[0, 1\] = 1.0 but w\[1, 0\] = 0.2"),
        (([[0, 1, 0], [0, 0, 0], [2, 0, 0]],), "not symmetric"),
        (([[1, 0], [0, 0]],), "diagonal"),
        (([[0, 1, 2]],), "square"),
        (([[0, 1], [1]],), "equal length"),
        (([[0, np.nan], [np.nan, 0]],), "finite"),
        (([[0, 1j], [1j, 0]],), "real"),
        ((sparse.csr_array([[0, np.inf], [0, 0]]),), "finite"),
        ((np.zeros((0, 0)),), "at least one spin"),
        ((W, [1, 2]), "each of 3 spins"),
        ((W, [np.inf, 0, 0]), "clamp"),
        ((W, 0, [1, 2]), "one number"),
        ((W, 0, 0, "ab"), "2 labels for 3 spins"),
        ((W, 0, 0, "aba"), "'a' is repeated"),
    ],
)
def test_what_is_not_a_model_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(ModelError, match=cause):
        IsingModel(*arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((3.0, [0], [1], [1]), "n must be an int"),
        ((3, [0, 1], [1], [1]), "one weight for each edge"),
        ((3, [0], [3], [1]), "whole numbers from 0 to 2"),
        ((3, [0.0], [1.0], [1]), "whole numbers from 0 to 2"),
    ],
)
def test_what_is_not_an_edge_list_is_refused(arguments, cause):
    with pytest.raises(ModelError, match=cause):
        IsingModel.from_edges(*arguments)


def test_what_is_not_a_dimod_model_is_refused():
    with pytest.raises(ModelError, match="dimod BinaryQuadraticModel, not dict"):
        IsingModel.from_dimod({(0, 1): 1.0})


def test_a_huge_model_is_refused_before_anything_is_allocated():
    with pytest.raises(SizeError, match="limit"):
        IsingModel(sparse.coo_array((10**12, 10**12)))


def test_a_model_cannot_be_changed_even_through_its_inputs():
    w, theta = W.copy(), np.ones(3)
    model = IsingModel(w, theta)
    w[0, 1] = theta[0] = 9
    assert (model.weights[0], model.fields[0]) == (0.5, 1)
    for each in (model, pickle.loads(pickle.dumps(model))):
        for array in (each.fields, each.weights, each.couplings.data, each.edges.first):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1
    with pytest.raises(AttributeError):
        model.offset = 1


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_symmetry_allows_for_the_rounding_of_the_largest_entries(tmp_path, precision):
    patterns = np.random.default_rng(0).choice([-1, 1], (60, 12)).astype(precision) / 3
    w = -6.7 * patterns @ patterns.T / 60
    np.fill_diagonal(w, 0)
    w[0, 1], w[1, 0] = np.finfo(precision).eps * np.abs(w).max(), 0
    np.save(tmp_path / "w.npy", w)
    for model in (IsingModel(w), engine.load(tmp_path / "w.npy")):
        assert model.couplings.toarray() == pytest.approx(w, abs=1e-6)


def test_a_large_entry_excuses_no_real_asymmetry():
    with pytest.raises(ModelError, match="not symmetric"):
        IsingModel([[0, 1e14, 0.3], [1e14, 0, 0], [0.2, 0, 0]])


def test_pandas_objects_are_matched_by_label():
    frame = pd.DataFrame(W, list("abc"), list("abc"))
    theta = pd.Series({"c": 3.0, "a": 1.0, "b": 2.0})
    for model in (
        IsingModel(frame, theta),
        IsingModel(frame[["b", "c", "a"]], theta.to_frame()),
        IsingModel(frame.reset_index(drop=True), theta),
        IsingModel(frame, pd.Series([1, 2, 3])),
        IsingModel(frame.iloc[::-1], theta, labels="abc"),
        IsingModel(W, theta, labels="abc"),
        IsingModel(W, theta.sort_index()),
        IsingModel.from_edges(3, [0, 1], [1, 2], [0.5, -1e-7], theta, labels="abc"),
    ):
        assert (model.labels, model.fields.tolist()) == (("a", "b", "c"), [1, 2, 3])
        np.testing.assert_array_equal(model.couplings.toarray(), W)
    numbered = IsingModel(pd.DataFrame(W).iloc[::-1], pd.Series([3, 1, 2], [2, 0, 1]))
    assert numbered.fields[numbered.index("2")] == 3
    assert numbered.couplings[numbered.index("0"), numbered.index("1")] == 0.5
    with pytest.raises(ModelError, match="theta has no field labelled 'c'"):
        IsingModel(frame, theta.rename({"c": "d"}))
    with pytest.raises(ModelError, match="w has no column labelled 'a'"):
        IsingModel(frame.rename(columns=str.upper))


def test_repeated_edges_add_up_and_zeros_vanish():
    model = IsingModel.from_edges(4, [3, 0, 1, 2, 1], [0, 3, 2, 1, 0], [1.0, 2.0, 5.0, -5.0, 0.25])
    assert (model.edges.first.tolist(), model.edges.second.tolist()) == ([0, 0], [1, 3])
    assert model.weights.tolist() == [0.25, 3.0]


def test_scaling_keeps_labels_and_clamps():
    model = IsingModel(W, [1, 2, 3], 4.0, "abc").clamped({"b": -1}).scaled(0.5)
    np.testing.assert_array_equal(model.couplings.toarray(), W / 2)
    assert (model.fields.tolist(), model.offset) == ([0.5, 1, 1.5], 2)
    assert (model.labels, dict(model.clamps)) == (("a", "b", "c"), {1: -1})
    assert not model.clamped({1: 0}).clamps


@pytest.mark.parametrize(
    "clamps", [{3: 1}, {-1: 1}, {"z": 1}, {0: 2}, {0.5: 1}, {0: 0}, {0: 1, "0": -1}, [1, 1, 1]]
)
def test_bad_clamps(clamps):
    with pytest.raises(ModelError):
        IsingModel(W).clamped(clamps)


def test_clamping_splits_z():
    model = random_model(0, 6)
    up, down = (engine.solve(model.clamped({2: value}), "exact").log_z for value in (1, -1))
    truth = brute_force(model)
    assert np.logaddexp(up, down) == pytest.approx(truth.log_z)
    assert np.tanh((up - down) / 2) == pytest.approx(truth.means[2])


@pytest.mark.parametrize("seed", range(5))
def test_the_free_spins_have_the_clamped_distribution(seed):
    model = random_model(seed, 7, density=0.7).clamped({1: 1, 2: -1, 6: 1})
    reduction = reduce(model)
    whole, free = brute_force(model), brute_force(reduction.free)
    assert free.log_z + reduction.constant == pytest.approx(whole.log_z)
    np.testing.assert_allclose(free.probabilities, whole.probabilities)


def test_the_graph_is_the_csr_matrix_with_each_edge_paired():
    model = random_model(3, 9, density=0.4)
    graph, matrix = model.edges.graph, model.couplings
    np.testing.assert_array_equal(graph.starts, matrix.indptr)
    np.testing.assert_array_equal(graph.neighbours, matrix.indices)
    np.testing.assert_array_equal(graph.by_slot(model.weights), matrix.data)
    np.testing.assert_array_equal(graph.neighbours[graph.forward], model.edges.second)
    np.testing.assert_array_equal(graph.neighbours[graph.reverse[graph.forward]], model.edges.first)
    owners = np.repeat(np.arange(9), np.diff(graph.starts))
    np.testing.assert_array_equal(graph.neighbours > owners, np.arange(len(owners)) >= graph.later[owners])
    assert {array.dtype for array in (graph.starts, graph.later, graph.neighbours)} == {np.dtype(np.uint32)}


def test_models_on_the_same_edges_share_a_graph_that_is_not_pickled():
    model = random_model(3, 30)
    size = len(pickle.dumps(model))
    assert model.scaled(2).at_temperature(3).edges.graph is model.edges.graph
    assert len(pickle.dumps(model)) <= size + 50
    engine.dobrushin(model).influence.indices[:] = 0
    assert model.edges.graph.neighbours.any()


@pytest.mark.parametrize("temperature", [1, 0.3, 7.0])
def test_the_energy_gives_the_gibbs_distribution_at_any_temperature(temperature):
    drawn = random_model(1, 6)
    model = IsingModel(drawn.couplings, drawn.fields, 1.5).clamped({2: -1})
    heated = model.at_temperature(5).at_temperature(temperature)
    truth = brute_force(heated)
    energies = model.energy(truth.states)
    assert heated.temperature == temperature
    np.testing.assert_allclose(heated.energy(truth.states), energies)
    np.testing.assert_allclose(np.exp(-energies / temperature - truth.log_z), truth.probabilities)
    np.testing.assert_allclose(heated.scaled(2).energy(truth.states), 2 * energies)
    assert model.energy(truth.states[3].astype(int).tolist()) == pytest.approx(energies[3])
    np.testing.assert_allclose(model.energy(truth.states.reshape(4, 8, 6)), energies.reshape(4, 8))


def test_many_energies_are_found_in_blocks():
    model = engine.generate("chain", n=400_000, beta=1)
    states = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (5, model.n))
    np.testing.assert_array_equal(model.energy(states), -(states[:, 1:] * states[:, :-1]).sum(axis=1))
    assert model.energy(states[:0]).shape == (0,)


def test_states_in_pandas_are_matched_by_label():
    model = IsingModel(W, [1, 2, 3], labels="abc")
    frame = pd.DataFrame({"c": [-1, 1], "a": [1, 1], "b": [1, -1]})
    np.testing.assert_array_equal(model.energy(frame), model.energy([[1, 1, -1], [1, -1, 1]]))
    assert model.energy(frame.iloc[0]) == model.energy([1, 1, -1])
    with pytest.raises(ModelError, match="no spin labelled 'c'"):
        model.energy(frame.rename(columns={"c": "d"}))


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ([1, 1], "each of 3 spins"),
        (1, "each of 3 spins"),
        ([[1, 1, 1], [1]], "unequal"),
        ([0, 1, 1], r"2 \* s - 1"),
        ([True] * 3, r"2 \* s - 1"),
        ([1, 1, np.nan], r"only \+1 and -1"),
        (["1"] * 3, r"only \+1 and -1"),
    ],
)
def test_bad_states_are_refused(states, message):
    with pytest.raises(ModelError, match=message):
        IsingModel(W).energy(states)


@pytest.mark.parametrize("temperature", [0, -1, np.inf, np.nan, "warm", 1e-300])
def test_bad_temperatures_are_refused(temperature):
    with pytest.raises(engine.EngineError, match=r"T must be a number above 0|Raise T"):
        IsingModel(W).at_temperature(temperature)


@pytest.mark.parametrize(
    ("family", "size"),
    [("chain", {"n": 5}), ("lattice", {"side": 4}), ("lattice", {"side": 3, "dimensions": 3})],
)
def test_neighbours_lie_one_step_apart_in_the_layout(family, size):
    model = engine.generate(family, **size)
    layout = pickle.loads(pickle.dumps(model.scaled(0).clamped({0: 1}).at_temperature(2))).layout
    distances = np.abs(layout[:, None] - layout).sum(axis=2)
    np.testing.assert_array_equal(distances == 1, model.couplings.toarray() != 0)
    assert layout[1, 0] == 1


def test_a_layout_is_optional_and_checked():
    assert IsingModel(W).layout is None
    with pytest.raises(ModelError, match="each of 3 spins"):
        IsingModel(W).with_layout([[0, 0], [1, 1]])
