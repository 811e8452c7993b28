import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.comparison import compare, forecast, missing_bounds
from engine.progress import Job
from engine.request import Request
from engine.settings import About, Setting, parse_assignments, spell
from tests.truth import brute_force


@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**80), 2**80) | st.booleans())
def test_a_spelled_value_reads_back_exactly(value):
    assert Setting("x", type(value), None, About("")).check(spell(value)) == value


@pytest.mark.parametrize(
    ("kind", "text", "value"), [(int, "1e3", 1000), (bool, "Yes", True), (float, " 2", 2)]
)
def test_values_as_people_type_them(kind, text, value):
    assert Setting("x", kind, None, About("")).check(text) == value


@pytest.mark.parametrize("given", ["nan", "inf", "", "1,5", None, True, [1], 1, -0.1])
def test_a_bad_value_names_the_setting_and_its_range(given):
    with pytest.raises(engine.SettingError, match="smoothing must be a number at least 0 and below 1"):
        Request.parse("gaussian", {"smoothing": given}, ["bp"])


def test_one_namespace():
    values = parse_assignments(["n=9", "Seed=3", "smoothing=0.7", "bp.smoothing=0.9"])
    request = Request.parse("Gaussian", values, ["MF", "bp"])
    assert (request.model.n, request.model.seed, request.solvers["mf"].seed) == (9, 3, 3)
    assert (request.solvers["mf"].smoothing, request.solvers["bp"].smoothing) == (0.7, 0.9)
    assert Request.parse("gaussian", request.assignments(), request.methods) == request


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("smothing", "Did you mean smoothing"),
        ("bp.smothing", "Did you mean bp.smoothing"),
        ("side", "a setting of lattice"),
        ("chains", "Add glauber"),
        ("mf.smoothing", "Add mf"),
        ("convention", "model files"),
    ],
)
def test_a_setting_that_nothing_uses_is_an_error(name, advice):
    with pytest.raises(engine.SettingError, match=advice):
        Request.parse("gaussian", {name: "1"}, ["bp"])


def test_solver_seed_changes_the_solver_alone():
    requests = [Request.parse("gaussian", values, ["mf"]) for values in ({}, {"solver_seed": 1})]
    np.testing.assert_array_equal(*(request.build().weights for request in requests))
    first, second = (compare(r.build(), r, Job()).results["mf"].residuals[0] for r in requests)
    assert first != second


def test_errors_are_as_defined():
    request = Request.parse("gaussian", {"n": 8, "c": 0.5}, ["bp"])
    model = request.build()
    comparison, truth = compare(model, request, Job()), brute_force(model)
    bp, errors = comparison.results["bp"], comparison.errors("bp")
    difference = bp.correlations - truth.correlations
    assert comparison.reference == "exact"
    assert errors.rms_means == pytest.approx(np.sqrt(np.mean((bp.means - truth.means) ** 2)))
    assert errors.rms_correlations == pytest.approx(np.sqrt(np.mean(difference[np.triu_indices(8, 1)] ** 2)))
    assert errors.rms_edge_correlations == pytest.approx(np.sqrt(np.mean(difference[model.edges[1:]] ** 2)))
    assert errors.log_z_error == pytest.approx(bp.log_z - truth.log_z)
    comparison.bounds = missing_bounds(model, request, Job())
    lower, upper = comparison.bracket()
    assert lower < truth.log_z < upper


def test_past_exact_the_reference_is_an_estimate_with_a_noise_floor():
    request = Request.parse("gaussian", {"n": 60, "beta": 0.3}, ["exact", "bp"])
    comparison = compare(request.build(), request, Job())
    assert (comparison.reference, list(comparison.refused)) == ("annealed", ["exact"])
    assert forecast(request.build(), request).reference == "annealed"
    assert 0 < comparison.noise_floor().rms_means < 0.05
    assert comparison.errors("annealed").rms_means is None


def test_no_reference_is_computed_when_every_method_refuses():
    request = Request.parse("gaussian", {"n": 60}, ["exact"])
    comparison = compare(request.build(), request, Job())
    assert (comparison.results, list(comparison.refused)) == ({}, ["exact"])


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import engine.request, engine.experiments.plan, engine.comparison", "numba scipy"),
        ("import engine; engine.sweep('chain', instances=1)", "textual rich plotext matplotlib isingtui"),
    ],
)
def test_what_the_engine_does_not_import(code, absent):
    check = f"{code}; import sys; print(*(name for name in {absent.split()} if name in sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).split() == []
