"""Runs of release 0.1.0, in which a clamp to 0 freed a spin and the last of two clamps won."""

import shutil
from math import exp, log
from pathlib import Path

import pytest

import engine
from engine.experiments.runs import resume_run
from engine.progress import Job
from engine.settings import parse_assignments
from tests.engine_tests.test_formats import in_scratch_folder, written  # noqa: F401

MOOD = "source,target,weight / sleep,mood,2 / mood,mood,-1 / mood,pain,0.5 / pain,energy,-1"
BETAS = [0.5, 1.0, 2.0]


def log_z(sweep):
    return [row["log_z_mean"] for row in sweep.rows]


@pytest.mark.parametrize("by_command", [False, True])
def test_an_unfinished_run_resumes_as_the_same_model(by_command):
    """It was begun with spins=01 clamp=sleep:0,pain:+1,pain:-1,energy:1, and has its first point."""
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "run-v1-clamps.run", "a.run")
    if by_command:
        same = {"spins": "01", "beta": BETAS, "methods": ["bp"], "out": "a.run", "workers": 1}
        with pytest.raises(engine.FileError, match="it has clamp=sleep:free,pain:-1,energy:"):
            engine.sweep(written("mood.csv", MOOD), clamp="sleep:0,pain:-1,energy:+1", **same)
        sweep = engine.sweep("mood.csv", clamp="sleep:free,pain:-1,energy:+1", **same)
    else:
        sweep = resume_run("a.run", Job(1))
    assert log_z(sweep) == pytest.approx([log(2 + exp(-beta) + exp(beta)) for beta in BETAS])


def test_clamp_may_be_given_twice():
    assert parse_assignments(["clamp=0:+1", "clamp=1:-1"]) == {"clamp": "0:+1,1:-1"}


def test_a_new_run_keeps_its_clamp_to_0():
    settings = {"spins": "01", "clamp": "sleep:0,pain:0,energy:1", "beta": BETAS, "workers": 1}
    for _ in range(2):
        engine.sweep(written("mood.csv", MOOD), methods=["bp"], out="a.run", **settings)
    assert log_z(resume_run("a.run", Job(1))) == pytest.approx([log(1 + exp(-beta)) for beta in BETAS])
