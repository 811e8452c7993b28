import itertools
import os
import threading
from pathlib import Path

import numpy as np
import pytest

import engine
from engine.ground_states import annealing, bounds
from engine.ground_states.ranking import penalty
from engine.progress import Job

ROUTES = ("enumeration", "elimination", "annealing")
BRIEF = {"max_work": 1e9, "workers": 1}


def spectrum(model):
    """Every energy that the clamps allow, rising."""
    states = 1 - 2 * (np.arange(2**model.n)[:, None] >> np.arange(model.n) & 1)
    for spin, value in model.clamps.items():
        states = states[states[:, spin] == value]
    pairs = np.einsum("ki,ij,kj->k", states, np.triu(model.couplings.toarray()), states)
    return np.sort(-model.temperature * (pairs + states @ model.fields + model.offset))


def side_by_side(*models):
    starts = np.cumsum([0, *(model.n for model in models)])
    parts = [
        (model.edges.first + start, model.edges.second + start, model.weights, model.fields)
        for model, start in zip(models, starts, strict=False)
    ]
    return engine.IsingModel.from_edges(starts[-1], *map(np.concatenate, zip(*parts, strict=True)))


def strip(width, length):
    rng, sites = np.random.default_rng(0), np.arange(width * length).reshape(length, width)
    first, second = np.r_[sites.flat, sites[:-1].flat], np.r_[np.roll(sites, 1, 1).flat, sites[1:].flat]
    return engine.IsingModel.from_edges(sites.size, first, second, rng.standard_normal(len(first)))


def glass(side, **settings):
    return engine.generate("lattice", side=side, bonds="gaussian", beta=1, **settings)


SMALL = {
    "dense": engine.generate("gaussian", n=17),
    "components": engine.generate("gaussian", n=14, c=0.15, seed=3),
    "degenerate": engine.generate("triangular", side=3, periodic=True, bonds="antiferro"),
    "clamps, offset and T": engine.generate("curie-weiss", n=9, theta=0.1).clamped({2: -1}).at_temperature(3),
    "one spin": engine.IsingModel([[0]], -0.3, 2),
    "no edges": engine.IsingModel(np.zeros((5, 5)), [1, 0, -2, 0.5, 0]),
    "no terms": engine.generate("chain", n=6, beta=0),
    "all clamped": engine.generate("chain", n=2).clamped({0: 1, 1: -1}),
    "opposed": engine.IsingModel([[0, 20], [20, 0]], [40, -40]),
    "strong triangle": engine.IsingModel(-400 * (1 - np.eye(3)), [0.3, 0, 0]),
    "huge": engine.generate("gaussian", n=10).scaled(4e14),
    "tiny": engine.generate("gaussian", n=10).scaled(1e-200),
}


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("algorithm", ROUTES)
@pytest.mark.parametrize("name", SMALL)
def test_every_route_finds_the_lowest_states(name, algorithm, count):
    model = SMALL[name]
    lowest, truth = engine.ground_state(model, count, algorithm=algorithm, **BRIEF), spectrum(model)[:count]
    rounding = 1e-12 * np.abs(truth).max()
    np.testing.assert_allclose(lowest.energies, truth, atol=rounding)
    np.testing.assert_array_equal(lowest.energies, model.energy(lowest.states))
    assert len(np.unique(lowest.states, axis=0)) == len(truth)
    assert all((lowest.states[:, spin] == value).all() for spin, value in model.clamps.items())
    assert lowest.lower_bound <= truth[0] + rounding
    assert lowest.proven or algorithm == "annealing"
    assert not lowest.proven or lowest.lower_bound == lowest.energies[0]


def test_more_states_than_there_are():
    lowest = engine.ground_state(engine.generate("chain", n=3), 100)
    assert (len(lowest.states), lowest.notes) == (8, ("The model has only 8 states.",))


@pytest.mark.parametrize("algorithm", ROUTES)
def test_a_huge_coupling_does_not_hide_a_small_field(algorithm):
    for sign in (1, -1):
        model = engine.IsingModel.from_edges(3, [0, 1], [1, 2], [1e15, -1e15], [2e-3 * sign, 0, 1e-3 * sign])
        assert engine.ground_state(model, algorithm=algorithm, **BRIEF).states.tolist() == [
            [sign, sign, -sign]
        ]


def test_the_two_proofs_agree_past_one_block_and_one_slice():
    model = engine.generate("gaussian", n=27, c=0.5, seed=1)
    one, other = (engine.ground_state(model, 200, algorithm=route, workers=2) for route in ROUTES[:2])
    np.testing.assert_array_equal(one.states, other.states)


def test_elimination_agrees_with_the_cold_limit_of_log_z():
    model = glass(14, theta=0.2)
    lowest = engine.ground_state(model)
    assert (lowest.algorithm, lowest.proven) == ("elimination", True)
    assert lowest.energies[0] == pytest.approx(
        -1e-4 * engine.solve(model.at_temperature(1e-4), "exact").log_z
    )


def test_each_component_takes_its_own_route():
    parts = [engine.generate("gaussian", n=18), glass(4, theta=0.1), engine.generate("gaussian", n=50)]
    lowest = engine.ground_state(side_by_side(*parts), 6, **BRIEF)
    assert (lowest.algorithm, lowest.proven) == ("annealing + elimination + enumeration", False)
    levels = [
        spectrum(parts[0])[:6],
        spectrum(parts[1])[:6],
        engine.ground_state(parts[2], 6, **BRIEF).energies,
    ]
    np.testing.assert_allclose(lowest.energies, sorted(map(sum, itertools.product(*levels)))[:6])


def test_a_star_is_proven_whatever_the_budget():
    star = engine.IsingModel.from_edges(2001, np.zeros(2000, int), np.arange(1, 2001), np.ones(2000), 0.1)
    lowest = engine.ground_state(star, 2, max_work=1)
    assert lowest.proven
    np.testing.assert_allclose(lowest.energies, [-2200.1, -2197.9])


def test_an_unfrustrated_model_is_proven_without_a_run():
    model = engine.generate("lattice", side=40, bonds="antiferro", beta=1)
    lowest = engine.ground_state(model, **BRIEF)
    assert (lowest.energies[0], lowest.proven, lowest.runs) == (-model.edges.size, True, 0)
    assert engine.ground_state(model, 2, **BRIEF).proven  # its mirror image
    assert "first state is proven" in engine.ground_state(model, 3, **BRIEF).notes[0]


def test_annealing_comes_within_a_thousandth_on_a_long_strip(monkeypatch):
    model = strip(10, 200)
    truth, found = engine.ground_state(model), engine.ground_state(model, algorithm="annealing", **BRIEF)
    assert truth.proven
    assert not found.proven
    assert found.energies[0] == pytest.approx(truth.energies[0], rel=1e-3)
    assert 1.15 * truth.energies[0] < found.lower_bound <= truth.energies[0]
    monkeypatch.setattr(annealing, "blocks_of", lambda *_: None)
    unmixed = engine.ground_state(model, algorithm="annealing", **BRIEF)
    assert unmixed.energies[0] > 0.995 * truth.energies[0]
    assert "larger max_work" in unmixed.notes[0]


def test_annealing_moves_spins_that_are_welded_together():
    small = glass(6, theta=0.3)
    sites, (_, first, second) = np.arange(36), small.edges
    weights = np.r_[small.weights, np.full(36, 1e9)]
    fields = np.r_[small.fields, np.zeros(36)]
    welded = engine.IsingModel.from_edges(72, np.r_[first, sites], np.r_[second, sites] + 36, weights, fields)
    found = engine.ground_state(welded, algorithm="annealing", **BRIEF)
    np.testing.assert_array_equal(found.states[0], np.tile(engine.ground_state(small).states[0], 2))


def test_runs_end_when_they_agree_or_reach_the_target():
    model = engine.generate("gaussian", n=60, beta=2).clamped({0: 1}).at_temperature(3)
    agreed = engine.ground_state(model, workers=1)
    assert (agreed.found, agreed.proven) == (10, False)
    assert "10 of" in agreed.notes[0]
    reached = engine.ground_state(model, target=agreed.energies[0], workers=1)
    assert (reached.runs, reached.energies[0]) == (1, agreed.energies[0])
    assert "target" in reached.notes[0]
    assert reached.lower_bound < agreed.lower_bound < agreed.energies[0]
    assert engine.ground_state(model, target=agreed.energies[0] - 1e-6, workers=1).found == 10


def test_the_result_does_not_depend_on_the_workers():
    model = glass(8, dimensions=3)
    one, two = (engine.ground_state(model, 3, max_work=1e9, workers=workers) for workers in (1, 2))
    np.testing.assert_array_equal(one.states, two.states)
    assert (one.found, one.runs, one.lower_bound) == (two.found, two.runs, two.lower_bound)


@pytest.mark.parametrize("seed", range(12))
def test_the_bounds_hold_and_say_something(seed):
    family = ("gaussian", "signed", "complete")[seed % 3]
    model = engine.generate(
        family, n=22, beta=1, seed=seed, **({"bonds": "antiferro"} if seed % 3 == 2 else {})
    )
    least = penalty(model, engine.ground_state(model).states[0])
    assert 0 < bounds.by_pieces(model, 1, Job(1)) <= least
    assert 0.6 * least < bounds.semidefinite(model, Job(1)) <= least
    assert bounds.least_penalty(model, 1e6, Job(1)) <= least * (1 + 1e-12)


def test_the_semidefinite_bound_has_its_known_value_on_a_pentagon():
    pentagon = engine.generate("chain", n=5, periodic=True, bonds="antiferro", beta=1)
    assert bounds.semidefinite(pentagon, Job(1)) == pytest.approx(5 - 5 * np.cos(np.pi / 5), abs=0.005)


@pytest.mark.parametrize(("beta", "temperature"), [(1, 1), (0.4, 1), (1, 3)])
def test_a_bound_that_is_met_is_a_proof_at_any_scale(beta, temperature):
    model = engine.generate("complete", n=41, bonds="antiferro", beta=beta).at_temperature(temperature)
    lowest = engine.ground_state(model, **BRIEF)
    assert (lowest.energies[0], lowest.proven) == (pytest.approx(-20 * beta), True)


@pytest.mark.parametrize(
    ("sizes", "unit"), [([0.1, 0.3, 0.7], 0.1), ([1.5, 2.25], 0.75), ([1, 1.0001], 0), ([1e-300, 1e15], 0)]
)
def test_a_bound_is_rounded_only_to_a_unit_of_every_term(sizes, unit):
    assert bounds._common_unit(np.array(sizes)) == unit


def test_how_a_result_shows_itself():
    model = engine.IsingModel([[0, 1], [1, 0]], [0.5, 0], labels=["a", "<b>"])
    lowest = engine.ground_state(model, 2)
    assert repr(lowest).startswith("GroundStates(2 states of 2 spins, energy from -1.5, proven, enumeration")
    rows = [line.split() for line in str(lowest).splitlines()[1:]]
    assert rows == [["energy", "a", "<b>"], ["-1.5", "1", "1"], ["-0.5", "-1", "-1"]]
    assert "<th>&lt;b&gt;</th>" in lowest._repr_html_()
    assert model.energy(frame := lowest.to_pandas()).tolist() == frame.index.tolist()
    assert "NOT proven, lower bound" in repr(engine.ground_state(glass(9), algorithm="annealing", max_work=1))
    assert "max_work : " in engine.ground_state.__doc__


def test_a_proof_that_is_past_the_memory():
    lowest = engine.ground_state(glass(14, theta=0.1), 2, memory_gb=1e-3, **BRIEF)
    assert "More memory_gb" in lowest.notes[-1]
    assert engine.ground_state(glass(14), memory_gb=1e-3, **BRIEF).proven


@pytest.mark.parametrize("algorithm", ROUTES)
def test_cancelling(algorithm):
    (stop := threading.Event()).set()
    with pytest.raises(engine.CancelledError):
        engine.ground_state(glass(5), algorithm=algorithm, cancel=stop)


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        (glass(3), {"count": 0}, "from 1 to"),
        (glass(3), {"cont": 2}, "Did you mean count"),
        (glass(200), {"count": 10_000}, "past the limit"),
        (glass(7), {"algorithm": "enumeration"}, "past max_work"),
        (glass(14), {"algorithm": "elimination", "memory_gb": 1e-6}, "past memory_gb"),
        (np.eye(2), {}, "Expected an IsingModel"),
    ],
)
def test_refusals(model, settings, cause):
    with pytest.raises(engine.EngineError, match=cause):
        engine.ground_state(model, **settings)


@pytest.mark.skipif("ISINGTUI_TEST_DATA" not in os.environ, reason="needs the public files")
def test_published_optima():
    def lowest(name, **reading):
        model = engine.load(Path(os.environ["ISINGTUI_TEST_DATA"], "edges", name), **reading)
        return model, engine.ground_state(model, workers=1)

    for name, cut in ("G11.txt", 564), ("t2g10_5555", 6049461):
        model, found = lowest(name, convention="maxcut")
        assert (-(found.energies[0] + model.weights.sum()) / 2, found.proven) == (cut, True)
    assert lowest("gka1a.sparse", convention="qubo", pairs="twice")[1].energies[0] == -3414
    model, found = lowest("G14.txt", convention="maxcut")
    assert 3060 <= (4694 - found.energies[0]) / 2 <= 3064 < (4694 - found.lower_bound) / 2 < 3210


@pytest.mark.parametrize(
    ("found", "said"),
    [(0, "combines 20 independent runs, of which none"), (3, "only 3 of 20"), (10, "though 10 of 20")],
)
def test_an_unproven_answer_says_how_many_runs_reached_it(monkeypatch, found, said):
    search = annealing.lowest
    monkeypatch.setattr(annealing, "lowest", lambda *given: search(*given)._replace(found=found, runs=20))
    model = engine.generate("gaussian", n=60, jth=0)
    assert said in engine.ground_state(model, algorithm="annealing", max_work=1e7).notes[0]
