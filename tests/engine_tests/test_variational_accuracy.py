"""Median errors over seeded instances: the reference statistics, and what the refinements gain."""

import numpy as np
import pytest

import engine
from engine.comparison.measures import errors


def medians(methods, instances, family, **settings):
    """For each method: the median RMS error of the means and of χ, and the median iterations."""
    rows = {method: [] for method in methods}
    for instance in range(instances):
        model = engine.generate(family, n=20, instance=instance, **settings)
        exact = engine.solve(model, "exact", correlations=True, workers=1)
        for method in methods:
            result = engine.solve(model, method, correlations=True, instance=instance)
            rows[method].append([*list(errors(result, exact).values())[:2], result.iterations])
    return [np.median(rows[method], axis=0) for method in methods]


@pytest.mark.parametrize(
    ("family", "settings", "mf", "bp"),
    [
        ("gaussian", {"beta": 0.2}, (0.0073, 0.0033, 69), (0.00035, 0.0075, 55)),
        ("gaussian", {"beta": 1.0}, (0.18, 0.069, 176), (0.028, 0.049, 99)),
        ("signed", {"c": 0.3}, (0.068, 0.12, 254), (0.0034, 0.049, 80)),
    ],
)
def test_mf_and_bp_agree_with_the_reference_statistics(family, settings, mf, bp):
    np.testing.assert_allclose(medians(["mf", "bp"], 300, family, **settings), [mf, bp], rtol=0.25)


def test_the_refinements_beat_bp_on_a_warm_model():
    bp, response, ec = medians(["bp", "bp-lr", "ec"], 200, "gaussian", beta=0.5)
    assert response[1] < bp[1] / 8
    assert ec[0] < bp[0] / 1.5


def test_ec_beats_bp_on_a_glass_in_a_weak_field():
    bp, ec = medians(["bp", "ec"], 200, "gaussian", beta=1.0, j=1.5, jth=0.1)
    assert ec[0] < bp[0] / 5
