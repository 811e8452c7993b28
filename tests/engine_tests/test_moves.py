"""What every move promises. A new row in the table of moves is tested here with no edit."""

import numpy as np
import pytest
from scipy import stats

import engine
from engine.counting.annealing.population import LOG_RATIO, AnnealingPlan, anneal
from engine.sampling.chains import Chains
from engine.sampling.float32_math import new_noise
from engine.sampling.lanes import LANES, rows_of_lanes
from engine.sampling.moves import MOVES, SWEEP, Then, step
from engine.sampling.moves.cluster_flips import Cluster, flips_of
from engine.sampling.network import network_of
from tests.truth import brute_force, random_model

MODEL = random_model(4, 5, strength=0.8, field=0.5)
CLUSTERS = ([0, 1], [2, 4]), ([3], [4, 0, 1]), ([0, 1, 2, 3, 4], [])
EXAMPLES = {kind.__name__: module.init(network_of(MODEL)) for kind, module in MOVES.items()} | {
    "flips with rims": flips_of([Cluster(*(np.array(part, np.uint32) for part in c)) for c in CLUSTERS])
}
every_move = pytest.mark.parametrize("move", EXAMPLES.values(), ids=EXAMPLES)


def exponents_of(states):
    return 0.5 * ((states @ MODEL.couplings.toarray()) * states).sum(axis=-1) + states @ MODEL.fields


@every_move
@pytest.mark.parametrize("bias", [0.0, -0.2])
def test_a_move_keeps_the_distribution_and_tracks_the_exponent(move, bias):
    truth = brute_force(engine.IsingModel(0.7 * MODEL.couplings, 0.7 * MODEL.fields + bias))
    rng, network = np.random.default_rng(0), network_of(MODEL)
    network.bias[:] = bias
    before, noise = rng.choice(32, (2000, LANES), p=truth.probabilities), new_noise(rng)
    spins, exponents = rows_of_lanes(2000, 5), exponents_of(truth.states[before])
    spins[:] = truth.states[before].mT
    for block, exponent in zip(spins, exponents, strict=True):
        step(move, network, block, noise, 0.7, exponent)
    after = (spins.mT > 0) @ (1 << np.arange(5))[::-1]
    assert (after != before).mean() > 0.1
    assert stats.chisquare(np.bincount(after.ravel()), truth.probabilities * after.size).pvalue > 0.001
    np.testing.assert_allclose(exponents, exponents_of(spins.mT), atol=1e-5)


@every_move
def test_chains_take_a_move_and_a_temperature_for_each_lane(move):
    chains = Chains(network_of(MODEL), 1, np.random.default_rng(0), lambda _: None, Then(SWEEP, move))
    temperatures = np.linspace(0, 1, LANES)
    trace = np.vstack(list(chains.exponents(np.broadcast_to(temperatures, (20_000, LANES)))))
    truths = [brute_force(MODEL.scaled(t)) for t in temperatures]
    means = [truth.probabilities @ exponents_of(truth.states) for truth in truths]
    batches = trace.reshape(50, -1, LANES).mean(axis=1)
    errors = (batches.mean(axis=0) - means) / (batches.std(axis=0, ddof=1) / np.sqrt(50))
    assert np.abs(errors).max() < 4
    assert 0.6 < errors.std() < 1.5


@every_move
def test_annealing_takes_a_move(move):
    plan = AnnealingPlan(np.linspace(0, 1, 30), 64, jump=move)
    track = anneal(network_of(MODEL), plan, np.random.default_rng(0), lambda _: None).track
    assert plan.log_z_start(5) + track[1:, LOG_RATIO].sum() == pytest.approx(
        brute_force(MODEL).log_z, abs=0.05
    )
