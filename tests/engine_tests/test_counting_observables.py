"""The observables from annealing, against sums over all states."""

import itertools

import numpy as np
import pytest

import engine
from benchmarks import traps
from benchmarks.calibration import exact_observables
from engine.observables import OBSERVABLES
from tests.truth import brute_force, model_of, random_model


def errors(model, truth, **settings):
    """In standard errors."""
    result = engine.solve(model, "annealed", observables=OBSERVABLES, workers=1, **settings)
    assert result.converged
    found, stderrs = result.observables, result.observables_stderr
    return result, [(found[name] - truth[name]) / (stderrs[name] + 1e-12) for name in OBSERVABLES]


def test_errors_are_as_large_as_they_claim_with_clamps_an_offset_and_a_temperature():
    base = random_model(7, 10, strength=0.5, field=0.5)
    model = engine.IsingModel(base.couplings, base.fields, 3.5).clamped({0: 1, 4: 1}).at_temperature(1.5)
    truth = exact_observables(model)
    settings = {"start": "uniform", "epsilon": 0.1, "correlations": True}
    runs, table = zip(*(errors(model, truth, seed=seed, **settings) for seed in range(40)), strict=True)
    assert np.abs(np.mean(table, axis=0)).max() < 0.6
    spreads = dict(zip(OBSERVABLES, np.std(table, axis=0), strict=True))
    assert max(spreads.values()) < 1.45
    assert min(spreads.values()) > 0.6
    assert np.abs(errors(model, truth, start="bp")[1]).max() < 4
    exact, free = brute_force(model), [i for i in range(model.n) if i not in model.clamps]
    pairs = tuple(np.transpose(list(itertools.combinations(free, 2))))
    for scores in (
        [(run.means - exact.means)[free] / run.means_stderr[free] for run in runs],
        [(run.correlations - exact.correlations)[pairs] / run.correlations_stderr[pairs] for run in runs],
    ):
        assert 0.8 < np.std(scores) < 1.25
        assert np.abs(np.mean(scores, axis=0)).max() < 0.6
    edges = model.edges.first, model.edges.second
    assert runs[0].edge_values == pytest.approx(runs[0].correlations[edges])
    assert runs[0].edge_stderr == pytest.approx(runs[0].correlations_stderr[edges], rel=0.01)


@pytest.mark.parametrize(
    "model",
    [
        engine.generate("lattice", side=3, beta=3),
        engine.generate("gaussian", n=10, beta=4, jth=0.1),
        engine.generate("curie-weiss", n=10, beta=5, theta=0.6),
        model_of(2, {(0, 1): 800}),
        model_of(1, {}, [0.3]),
        model_of(3, {(0, 1): 1.0}).clamped({2: 1}),
    ],
    ids=["frozen", "glass", "rare phase", "w=800", "one spin", "clamp with no field"],
)
def test_errors_cover_what_is_too_rare_to_be_seen(model):
    assert np.abs(errors(model, exact_observables(model))[1]).max() < 4


@pytest.mark.parametrize(("log_odds", "strata"), [(0.5, 2), (-6.0, 1)])
def test_a_hidden_mode_counts_in_the_observables_or_in_their_errors(log_odds, strata):
    """Either the switch and all 24 items are on, or it is off and they are free. All else costs 40."""
    model = traps.project(24, 24 * np.log(2) + log_odds, 60, price=0).model
    result = engine.solve(model, "annealed", observables=OBSERVABLES, start="uniform")
    p = 1 / (1 + np.exp(-log_odds))
    truth = {
        "magnetisation": (25 * p - (1 - p)) / 25,
        "susceptibility": (p * (1 - p) * 26**2 + (1 - p) * 24) / 25,
        "specific_heat": p * (1 - p) * (24 * np.log(2) + log_odds) ** 2 / 25,
        "overlap": (p * p * 25**2 + (1 - p * p) * 25) / 25**2,
    }
    assert (result.converged, result.diagnostics["strata"]) == (True, strata)
    for name, value in truth.items():
        assert abs(result.observables[name] - value) < 4 * result.observables_stderr[name] < 0.5 + value / 4


def test_observing_does_not_change_log_z_and_a_starved_run_has_no_errors():
    model = engine.generate("lattice", side=8, beta=0.3, theta=0.2)
    assert (
        len({engine.solve(model, "annealed", observables=names).log_z for names in (None, OBSERVABLES)}) == 1
    )
    starved = engine.solve(model, "annealed", observables=OBSERVABLES, max_work=1e6)
    assert set(starved.observables_stderr.values()) == {None}
    assert None not in starved.observables.values()
