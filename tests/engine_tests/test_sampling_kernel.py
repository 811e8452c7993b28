"""The pieces of the Glauber kernel, against NumPy and brute force."""

import numpy as np
import pytest
from scipy import stats

import engine
from engine.runtime.compiled import kernel
from engine.sampling import float32_math as singles
from engine.sampling.chains import Chains
from engine.sampling.lanes import LANES, load, rows_of_lanes, store
from engine.sampling.moments import add_states, no_moments
from engine.sampling.network import network_of
from engine.sampling.settings import Glauber
from tests.truth import model_of, random_model

SCRAMBLERS = singles.SCRAMBLERS.tolist()


@kernel
def _tanh_and_log_2cosh(x, tanhs, logs):
    for row in range(len(x)):
        store(tanhs, row, singles.tanh(load(x, row)))
        store(logs, row, singles.log_2cosh(load(x, row)))


def thresholds(state, rows):
    drawn = rows_of_lanes(rows)
    singles.draw_thresholds(state, drawn, rows)
    return drawn


def xoroshiro64_star(a, b, multiplier):
    """The published generator, in Python's integers. Its own multiplier is 0x9E3779BB."""

    def rotated(x, k):
        return (x << k | x >> 32 - k) % 2**32

    while True:
        yield a * multiplier % 2**32
        b ^= a
        a, b = (rotated(a, 26) ^ b ^ b << 9) % 2**32, rotated(b, 13)


def logit_of(bits):
    odd = np.asarray(bits) // 2 | 1
    return 0.5 * np.log(odd / (2**31 - odd))


def test_tanh_and_log_cosh_agree_with_numpy():
    sizes = np.concatenate([[0.0], np.geomspace(1e-9, 1e15, 16 * LANES - 1)])
    x = np.concatenate([sizes, -sizes, np.linspace(-12, 12, 64 * LANES)]).reshape(-1, LANES)
    tanhs, logs = np.empty_like(x), np.empty_like(x)
    _tanh_and_log_2cosh(x, tanhs, logs)
    np.testing.assert_allclose(tanhs, np.tanh(x), rtol=0, atol=3e-7)
    np.testing.assert_allclose(logs, np.logaddexp(x, -x), rtol=1e-15, atol=5e-7)


def test_thresholds_are_the_logits_of_each_lanes_generator():
    state = singles.new_noise(np.random.default_rng(0)).state
    generators = [xoroshiro64_star(*state[:, lane % 8].tolist(), SCRAMBLERS[lane]) for lane in range(LANES)]
    expected = logit_of([[next(generator) for generator in generators] for _ in range(300)])
    drawn = np.concatenate([thresholds(state, 100), thresholds(state, 200)])
    np.testing.assert_allclose(drawn, expected, rtol=3e-7, atol=2e-7)


@pytest.mark.parametrize("first", range(0, LANES, 8))
def test_thresholds_are_right_in_the_far_tails(first):
    bits = [0, 5, 1000, 10**6, 2**31, 2**32 - 10**6, 2**32 - 1000, 2**32 - 1]
    state = np.array(
        [[b * pow(SCRAMBLERS[first], -1, 2**32) % 2**32 for b in bits] * 4, [1] * LANES], np.uint32
    )
    np.testing.assert_allclose(
        thresholds(state, 1)[0, first : first + 8], logit_of(bits), rtol=3e-7, atol=2e-7
    )


def test_lanes_that_share_a_generator_pass_the_spectral_test():
    """No small whole numbers h give Σ h_k·(lane k's word) = 0, which would put the draws on few planes."""
    h = np.arange(-100, 101)
    a, b, c, d = (h * multiplier for multiplier in SCRAMBLERS[::8])
    assert np.isin(np.add.outer(a, b) % 2**32, np.add.outer(c, d) % 2**32).sum() == 1  # h = 0


def test_lanes_that_share_a_generator_are_independent():
    drawn = thresholds(singles.new_noise(np.random.default_rng(2)).state, 100_000).reshape(-1, 4, 8)
    cells = (8 + 8 * np.tanh(drawn.astype(float))).astype(int).mT @ 16 ** np.arange(4)
    assert stats.chisquare(np.bincount(cells.ravel(), minlength=16**4)).pvalue > 0.001


def test_rare_flips_come_at_their_rate():
    fields = np.repeat([-5.0, 5.0], 500)  # a spin opposes its field once in 22,000 updates
    chains = Chains(network_of(model_of(1000, {}, fields)), 1, np.random.default_rng(0), lambda _: None)
    flips = sum((5000 - trace).sum() for trace in chains.exponents(np.ones(4000))) / 10
    expected = 1000 * LANES * 4000 / (1 + np.exp(10))
    assert abs(flips - expected) < 3.5 * np.sqrt(expected)


def test_thresholds_are_logistic_and_uncorrelated():
    drawn = thresholds(singles.new_noise(np.random.default_rng(1)).state, 20_000).astype(float)
    assert stats.kstest(2 * drawn.ravel(), "logistic").pvalue > 0.01
    lanes_and_lags = np.corrcoef(np.hstack([drawn[1:], drawn[:-1]]).T) - np.eye(2 * LANES)
    assert np.abs(lanes_and_lags).max() < 4.5 / np.sqrt(len(drawn))


@pytest.mark.parametrize(("strength", "tolerance"), [(0.3, 1e-4), (3e5, 1e-6)])
def test_a_sweep_gives_the_exponent_of_the_new_state(strength, tolerance):
    model = random_model(0, 150, density=0.1, strength=strength)
    chains = Chains(network_of(model), 2, np.random.default_rng(0), lambda _: None)
    exponents = chains.advance(3, t=0.5 / strength)
    x = chains.spins.mT.reshape(-1, model.n).astype(float)
    expected = (x * (x @ model.couplings)).sum(axis=1) / 2 + x @ model.fields
    np.testing.assert_allclose(exponents, expected, rtol=0, atol=tolerance)


def test_a_weak_field_survives_between_strong_couplings_that_cancel():
    """In float32, 3e7 + 0.3 − 3e7 is 0."""
    model = model_of(3, {(0, 1): 3e7, (0, 2): 3e7}, [0.3, 1e9, -1e9])
    chains = Chains(network_of(model), 1000, np.random.default_rng(0), lambda _: None)
    chains.advance(2)
    assert chains.spins[:, 0].mean() == pytest.approx(np.tanh(0.3), abs=0.02)


@pytest.mark.parametrize("groups", [1, 2, 4, 8, 16, 32])
def test_each_group_of_neighbouring_lanes_has_its_own_weighted_sums(groups):
    model, rng = engine.generate("gaussian", n=7, jth=0.5), np.random.default_rng(groups)
    states, weights = rng.choice(np.float32([-1, 1]), (3, 7, LANES)), rng.random((3, LANES))
    moments = no_moments(model.edges, Glauber(correlations=True), groups)
    add_states(moments, network_of(model), model.edges, states, weights, lambda _: None)

    x, w = states.reshape(3, 7, groups, -1), weights.reshape(3, groups, -1)
    (_, i, j), couplings = model.edges, np.zeros((7, 7))
    couplings[i, j] = couplings[j, i] = model.weights
    c = np.tanh(np.einsum("ij,bjgl->bigl", couplings, x) + model.fields[:, None, None])
    pairs = np.einsum("bgl,bigl,bjgl->gij", w, x, c)
    assert moments.spins == pytest.approx(np.einsum("bgl,bigl->gi", w, x))
    assert moments.means == pytest.approx(np.einsum("bgl,bigl->gi", w, c), abs=1e-4)
    assert moments.on_edges == pytest.approx((pairs[:, i, j] + pairs[:, j, i]) / 2, abs=1e-4)
    assert moments.matrix == pytest.approx(pairs, abs=1e-4)
