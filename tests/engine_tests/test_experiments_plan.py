import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import SettingError
from engine.experiments.plan import SweepPlan
from engine.experiments.presets import PRESETS


@pytest.mark.parametrize(
    ("name", "typed", "values"),
    [
        ("c", "0.1:1:10", (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)),
        ("j0", "0.3:-0.3:3", (0.3, 0.0, -0.3)),
        ("beta", "0.2, 0.5,1,0.5", (0.2, 0.5, 1.0)),
        ("beta", [0.5], (0.5,)),
        ("beta", np.array([0.25, 1]), (0.25, 1.0)),
        ("n", range(4, 9, 2), (4, 6, 8)),
        ("n", "10:20:4", (10, 13, 17, 20)),
        ("bp.smoothing", "0:0.9:2", (0.0, 0.9)),
    ],
)
def test_lists_and_ranges_become_axes(name, typed, values):
    plan = SweepPlan.parse("gaussian", {name: typed})
    assert plan.axes == ((name, values),)
    assert [type(value) for value in plan.axes[0].values] == [type(value) for value in values]
    assert SweepPlan.parse("gaussian", plan.assignments()) == plan


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=6), st.integers(0, 2**70))
def test_assignments_rebuild_the_plan_exactly(betas, seed):
    plan = SweepPlan.parse("gaussian", {"beta": betas, "seed": seed, "clamp": "1:+1,2:-1"}, ["bp"], "7")
    assert SweepPlan.parse(plan.source, plan.assignments(), plan.methods, plan.instances) == plan


def test_single_values_give_a_single_point():
    plan = SweepPlan.parse("gaussian", {"beta": np.array(0.5), "n": "8", "clamp": "1:+1,2:-1"})
    assert (plan.axes, plan.points, plan.total) == ((), ({},), 100)
    assert plan.fixed == {"beta": 0.5, "n": 8, "clamp": "1:+1,2:-1"}


def test_the_first_axis_varies_fastest():
    plan = SweepPlan.parse("signed", {"c": "0.1,0.2", "beta": "1,2"})
    assert [(point["c"], point["beta"]) for point in plan.points] == [(0.1, 1), (0.2, 1), (0.1, 2), (0.2, 2)]


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_is_a_plan(name):
    plan = SweepPlan.parse(name, {})
    assert (plan.preset, plan.source) == (name, PRESETS[name].source)
    assert plan.assignments() == PRESETS[name].values


def test_settings_beside_a_preset_override_it():
    plan = SweepPlan.parse("figure1", {"c": "0.5,1", "n": 12}, ["tap"], 5)
    assert [axis.name for axis in plan.axes] == ["beta", "c"]
    assert (plan.fixed, plan.methods, plan.instances) == ({"n": 12}, ("tap",), 5)
    assert [axis.name for axis in SweepPlan.parse("sparse-beta", {"beta": 0.5}).axes] == ["c"]


@pytest.mark.parametrize(
    ("source", "values", "methods", "instances"),
    [
        ("lattice", {}, None, 1),
        ("curie-weiss", {}, None, 1),
        ("model.uai", {}, None, 1),
        ("lattice", {"bonds": "signed"}, None, 100),
        ("lattice", {}, ["glauber"], 100),
        ("tree", {}, None, 100),
    ],
)
def test_one_instance_is_enough_where_nothing_is_random(source, values, methods, instances):
    assert SweepPlan.parse(source, values, methods).instances == instances


@pytest.mark.parametrize(
    ("values", "setting", "words"),
    [
        ({"c": "0.5,1.5,0.7"}, "c", "from 0 to 1"),
        ({"c": "0:2:3"}, "c", "from 0 to 1"),
        ({"beta": "0:1"}, "beta", "start:stop:count"),
        ({"beta": "0.1:2:0.1"}, "beta", "start:stop:count"),
        ({"beta": "0:1:1"}, "beta", "two ends"),
        ({"beta": "0:1:1e12"}, "beta", "100000"),
        ({"beta": "1,nan"}, "beta", "nan"),
        ({"beta": []}, "beta", "no values"),
        ({"T": [1, None]}, "T", "Each value of T"),
        ({"beta": range(10**12)}, "beta", "limit"),
        ({"beta": "0:1:1000", "c": "0:1:1000"}, "c", "limit"),
        ({"n": "4,4.5"}, "n", "whole number"),
        ({"betta": "1,2"}, "betta", "Did you mean beta"),
        ({"bp.smoothing": "0.5,1"}, "bp.smoothing", "below 1"),
        ({"update": "parallel,sequential"}, "update", "Only numbers"),
        ({"instance": "1,2"}, "instance", "--instances"),
        ({"instance": 10**20}, "instance", "numbered below"),
        ({"epsilon": 0.1, "reference": "exact"}, "epsilon", "Nothing here uses"),
    ],
)
def test_bad_values_are_refused_before_any_work(values, setting, words):
    with pytest.raises(SettingError, match=words) as refusal:
        SweepPlan.parse("gaussian", values)
    assert refusal.value.setting == setting


@pytest.mark.parametrize(("source", "words"), [(3, "Sweep a family"), ([3], "paths of model files")])
def test_what_cannot_be_swept_is_refused(source, words):
    with pytest.raises(SettingError, match=words):
        engine.sweep(source)


@pytest.mark.parametrize("instances", [0, "many", 2.5, 10**8])
def test_bad_numbers_of_instances_are_refused(instances):
    with pytest.raises(SettingError) as refusal:
        SweepPlan.parse("figure1", {}, None, instances)
    assert refusal.value.setting == "instances"


def test_a_request_names_one_instance():
    request = SweepPlan.parse("gaussian", {"beta": "0.5,1", "seed": 3}).request({"beta": 0.5}, 7)
    assert request.assignments() == {"beta": 0.5, "seed": 3, "instance": 7}
    expected = engine.generate("gaussian", beta=0.5, seed=3, instance=7)
    assert np.array_equal(request.build().weights, expected.weights)


def test_plans_and_runs_load_without_numba_scipy_or_dask():
    script = (
        "import sys, engine.experiments.runs as runs; runs.SweepPlan.parse('figure1', {});"
        "print({'numba', 'scipy', 'distributed'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
