"""Models with a mode that chains and populations do not reach by themselves."""

import math

import numpy as np
import pytest

import engine
from benchmarks import traps
from benchmarks.calibration import verdict
from engine.counting.annealing import audit, weighing
from engine.counting.annealing.competing_modes import Modes
from engine.counting.annealing.layers import layers_of
from engine.counting.annealing.regions import Basin
from engine.counting.ledger import Ledger
from engine.counting.pilot import relaxation
from engine.counting.settings import Counting
from engine.progress import Cost, Job
from engine.sampling.modes.linkage import linked_states
from engine.sampling.modes.search import ModeSearch
from engine.sampling.moves.cluster_flips import flips_of
from engine.sampling.network import network_of
from engine.sampling.tasks import OutOfTimeError
from tests.truth import brute_force

NAMED = {
    "coexistence": traps.coexistence,
    "clique": traps.clique,
    "product": traps.product,
    "product as a chain": lambda: traps.product(chain=True),
    "small product": lambda: traps.product(24, 20, 25),
    "project": traps.project,
    "boltzmann machine": lambda: traps.boltzmann_machine(np.random.default_rng(5), 100, spread=1.0),
    "knapsacks": lambda: traps.knapsacks(np.random.default_rng(0), 8),
    "decoys": lambda: traps.decoys(np.random.default_rng(0)),
    "decoys with no field": lambda: traps.without_fields(traps.decoys(np.random.default_rng(0))),
    "five light modes": lambda: traps.light_modes(np.random.default_rng(0), 5, log_odds=-4.5),
    "project with no field": lambda: traps.without_fields(traps.project()),
    "two projects": lambda: traps.side_by_side(traps.project(reward=20), traps.project(24, 24)),
}
OTHERS = ["glauber", "sample", "telescoping", "self-reduction", "naive"]


def assert_right(trap, seed=0, **settings):
    assert verdict(trap, "annealed", seed, **settings)[:2] == (True, False)


def test_the_closed_forms():
    assert traps.coexistence().log_z == pytest.approx(176.442554, abs=1e-6)
    assert traps.clique().log_z == pytest.approx(916.216165828, abs=1e-9)
    rng = np.random.default_rng(0)
    for small in (
        traps.coexistence((4, 7)),
        traps.potts(3, 3),
        traps.light_modes(rng, 3, 5, -1.0),
        traps.boltzmann_machine(rng, 8, 3),
        traps.without_fields(traps.side_by_side(traps.product(3, 2, 3), traps.clique(2, 1, 0.5, 2, 0.8))),
    ):
        model, log_z, means = traps.disguised(small, rng)
        assert brute_force(model).log_z == pytest.approx(log_z)
        assert brute_force(model).means == pytest.approx(means, abs=1e-9)


@pytest.mark.parametrize("name", NAMED)
def test_annealing_weighs_the_hidden_mode(name):
    """In a random gauge and order. The tests of BP's start take some of the same traps as they are."""
    epsilon = 0.2 if name == "clique" else 0.1
    assert_right(traps.disguised(NAMED[name](), np.random.default_rng(1)), epsilon=epsilon)


def test_a_hidden_mode_is_weighed_with_a_layer_summed_out(monkeypatch):
    monkeypatch.setattr("engine.sampling.moves.tiled_sweep._LEAST_DEGREE", 1)
    trap = NAMED["boltzmann machine"]()
    assert layers_of(network_of(trap.model))
    assert_right(trap, epsilon=0.1, start="uniform")


@pytest.mark.parametrize("method", ["glauber", "sample", "telescoping", "self-reduction"])
@pytest.mark.parametrize("seed", range(2))
def test_chains_that_agree_are_not_trusted_if_they_lack_a_mode(seed, method):
    """In any gauge. With the items numbered first, some random starts would fall into the mode."""
    model = traps.project().model
    signs = np.random.default_rng(seed).choice([-1, 1], model.n)
    model = engine.IsingModel(model.couplings.toarray() * np.outer(signs, signs), model.fields * signs)
    settings = {} if method == "glauber" else {"max_work": 1e8}
    answer = (
        engine.sample(model, chains=256) if method == "sample" else engine.solve(model, method, **settings)
    )
    assert not answer.converged
    assert "a mode that these lack" in answer.notes[0]
    assert answer.diagnostics.get("r_hat", 1) < 1.1


@pytest.mark.parametrize("seed", range(4))
def test_samplers_find_a_mode_that_one_hub_switches_on(seed):
    for trap in traps.soft_leaves(), traps.decoys(np.random.default_rng(seed)):
        assert not engine.sample(trap.model, chains=256, seed=seed).converged


def test_many_light_modes_add_up(monkeypatch):
    monkeypatch.setattr(audit, "MAX_STRATA", 2)
    assert_refuted(traps.light_modes(np.random.default_rng(0), 24, 24, -5.0), "lack a mode")


def test_order_among_one_hot_variables_is_weighed_or_reported():
    assert not verdict(traps.potts(), "annealed", 0, epsilon=0.2, max_work=1.5e8).missed


def test_populations_with_a_heavy_tail_give_no_interval(monkeypatch):
    monkeypatch.setattr(audit, "suspects", lambda *_: [])
    result = engine.solve(traps.potts().model, "annealed", max_work=5e8)
    assert "rare ones find more weight" in result.notes[0]
    assert result.log_z_interval is None


def test_a_mode_that_holds_chains_only_for_a_while_lengthens_the_burn_in():
    """At equilibrium this machine's chains mix in one sweep, but random starts take hundreds to get there."""
    sweeps, _, failures = relaxation(
        Ledger(traps.relative("boltzmann", 2).model, Counting(), Job(1), Cost(1.0))
    )
    assert not failures
    assert sweeps > 10


def test_naive_bounds_its_variance_by_the_hidden_mode():
    model, log_z, _ = traps.project()
    result = engine.solve(model, "naive", max_work=1e9)
    assert (result.converged, result.bound) == (False, "lower")
    assert result.log_z < log_z


@pytest.mark.parametrize("kind", ["wishart", "with a glass", "in a crowd"])
def test_relatives_of_the_traps(kind, monkeypatch):
    """Of the kinds that no named trap stands for. The calibration benchmark runs them all."""
    monkeypatch.setattr("benchmarks.calibration.TEXTBOOK_WORK", 1e8)
    trap = traps.relative(kind, seed := 1000)
    assert_right(trap, seed, epsilon=0.2)
    for method in OTHERS:
        assert not verdict(trap, method, seed, **({} if method in OTHERS[:2] else {"max_work": 3e7})).missed


def test_a_planted_state_is_found_by_the_quench():
    """Mean field at the planted state is a proven bound, which the paramagnet alone falls short of."""
    model = traps.wishart(np.random.default_rng(0), n=128, beta=3.1)
    means, w = np.ones(128), model.couplings.toarray()
    for _ in range(50):
        means = (means + np.tanh(w @ means)) / 2
    up = (1 + means) / 2
    bound = means @ w @ means / 2 - (up * np.log(up) + (1 - up) * np.log1p(-up)).sum() + math.log(2)
    result = engine.solve(model, "annealed", epsilon=0.3)
    assert result.converged
    assert result.log_z_interval[1] > bound
    assert result.diagnostics["strata"] >= 3


def test_the_strongest_bonds_give_the_hidden_state_in_any_gauge():
    rng = np.random.default_rng(0)
    trap = traps.disguised(traps.product(reward=50, penalty=60, chain=True), rng)
    assert abs(linked_states(trap.model, rng)[:, 0] @ np.sign(trap.means)) == trap.model.n


def assert_refuted(trap, words, max_work=1e8):
    result = engine.solve(trap.model, "annealed", epsilon=0.1, max_work=max_work)
    assert (result.converged, result.bound, result.means_stderr) == (False, "lower", None)
    assert words in result.notes[0]
    assert result.log_z < trap.log_z


def test_a_mode_with_no_room_for_a_stratum_is_reported(monkeypatch):
    monkeypatch.setattr(audit, "MAX_STRATA", 1)
    assert_refuted(traps.product(), "lack a mode")


def test_a_mode_that_is_never_weighed_is_reported(monkeypatch):
    monkeypatch.setattr(audit, "_LIKELY", 0)
    assert_refuted(traps.light_modes(np.random.default_rng(0), 6, log_odds=-2.0), "lack a mode")


def test_a_basin_that_cuts_through_its_mode_is_reported(monkeypatch):
    """The anchored populations then find weight outside it that the others lack."""

    def halved(basin, own, _others):
        return Basin(basin.normal, float(np.median(basin.normal @ own)))

    monkeypatch.setattr(audit, "fitted", halved)
    monkeypatch.setattr(audit, "MAX_STRATA", 2)
    monkeypatch.setattr(Modes, "flips", lambda _modes, room: flips_of([]))
    assert_refuted(traps.coexistence(), "lack a mode", 5e8)


def test_an_estimate_below_a_proven_bound_is_reported(monkeypatch):
    monkeypatch.setattr(audit, "suspects", lambda *_: [])
    assert_refuted(traps.product(), "below mean field's proven bound")


def assert_a_negligible_mode_counts(converged=True, **settings):
    trap = traps.product(24, 24 * math.log(2) - 5.5, 25)
    result = engine.solve(trap.model, "annealed", **settings)
    assert (result.converged, result.diagnostics["strata"]) == (converged, 1)
    assert result.means_stderr.min() > math.exp(-5.5)
    assert (abs(result.means - trap.means) < 4 * result.means_stderr).all()
    assert abs(result.log_z - trap.log_z) < 4 * result.log_z_stderr
    return result


@pytest.mark.parametrize("seed", range(3))
def test_a_negligible_mode_is_added_to_the_errors(seed):
    """In some runs no state is in it, and in others one or two."""
    assert_a_negligible_mode_counts(seed=seed)


def test_a_negligible_mode_is_not_lost_among_the_ordinary_states_of_a_wider_basin(monkeypatch):
    """The widest is made to win, as noise sometimes lets it."""
    monkeypatch.setattr(weighing, "_APART", 1.0)
    monkeypatch.setattr(weighing, "_SOFT", (1.0, 0.02))
    monkeypatch.setattr(weighing, "_CLEARLY", -math.inf)
    for seed in range(3):
        assert_a_negligible_mode_counts(seed=seed)


@pytest.mark.parametrize("finding", ["lacking", "glimpsed"])
def test_a_round_that_is_cut_short_inherits_the_last_audit(monkeypatch, finding):
    """Time runs out as the last round's own audit begins. A mode that is badly weighed is only glimpsed."""
    examine = audit.Audit.examine

    def in_time(self, strata, log_z):
        if self._ledger.trusted:
            raise OutOfTimeError
        examine(self, strata, log_z)

    monkeypatch.setattr(audit.Audit, "examine", in_time)
    monkeypatch.setattr(audit, "_MAX_ERROR", 0 if finding == "lacking" else math.inf)
    monkeypatch.setattr(weighing.Weight, "error", 0.0 if finding == "lacking" else math.inf)
    result = assert_a_negligible_mode_counts(converged=False)
    assert "max_seconds" in result.notes[0]


@pytest.mark.parametrize(("coupling", "unimodal"), [(0.09, True), (0.11, False)])
def test_no_mode_is_sought_while_the_largest_eigenvalue_is_below_one(coupling, unimodal):
    """A star of 100 leaves has the eigenvalue 10 w, though its hub's couplings sum to 100 w."""
    star = engine.IsingModel.from_edges(101, [0] * 100, range(1, 101), [coupling, -coupling] * 50)
    assert ModeSearch(star, network_of(star), np.random.default_rng(0), lambda _: None).unimodal == unimodal
