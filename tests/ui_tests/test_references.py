"""What people are shown when the reference is not the exact answer."""

import csv
import json

import pytest

import engine
from engine.errors import SizeError
from isingtui.figures.sweep import curves
from tests.stand_ins import raising, rough, stand_in, starved
from tests.ui_tests.command import isingtui
from tests.ui_tests.driving import exploring

SOLVE = ("solve", "gaussian", "n=4", "reference=annealed", "--methods", "bp")


def row_of(label, text):
    return next(line for line in reversed(text.splitlines()) if f" {label}  " in line)


def test_a_starved_reference_is_a_bound_and_bears_no_error(monkeypatch, tmp_path):
    stand_in(monkeypatch, "annealed", starved)
    printed = isingtui(*SOLVE, "--export", tmp_path / "a.csv")
    assert "≥ 1.4 " in row_of("annealed", printed.stdout)
    assert row_of("BP", printed.stdout).count("–") == 3
    assert "±" not in printed.stdout
    assert "against" not in printed.stdout
    assert "No error is measured: the reference, annealed, did not converge." in printed.stderr
    assert {row["rms_means"] + row["log_z_error"] for row in csv.DictReader((tmp_path / "a.csv").open())} == {
        ""
    }
    found = json.loads(isingtui(*SOLVE, "--json").stdout)
    assert {found["results"]["bp"]["rms_means"], *found["noise_floor"].values()} == {None}


def test_a_rough_reference_says_which_errors_it_cannot_bear(monkeypatch):
    stand_in(monkeypatch, "annealed", rough)
    printed = isingtui(*SOLVE)
    assert "against an unconverged estimate" in printed.stdout
    assert (
        "no error bar in m, so no error is measured there. Its noise floor: 0.5 in log Z." in printed.stderr
    )


def test_an_approximate_reference_is_named():
    printed = isingtui("solve", "gaussian", "n=4", "reference=ec", "--methods", "bp")
    assert "Means against EC" in printed.stdout
    assert "differences from EC" in printed.stderr


async def test_the_explorer_does_not_plot_against_a_starved_reference(monkeypatch):
    stand_in(monkeypatch, "annealed", starved)
    async with exploring(n=4, reference="annealed") as explorer:
        assert explorer.explorer.solve.means.figure.empty
        for expected in (
            "≥ 1.4",
            "Results; the reference did not converge",
            "The reference did not converge",
        ):
            assert expected in explorer.text


async def test_the_explorer_has_no_reference_once_it_refuses_late(monkeypatch):
    stand_in(monkeypatch, "annealed", raising(SizeError("Raise max_work.")))
    async with exploring(n=4, reference="annealed") as explorer:
        assert (explorer.state.comparison.reference, explorer.explorer.view.error) == (None, None)
        assert "Results; the reference refused" in explorer.text


def test_a_reference_that_refused_is_named_though_it_was_not_asked_for(monkeypatch):
    stand_in(monkeypatch, "annealed", raising(SizeError("Raise max_work.")))
    assert (
        "No error is measured. The reference, annealed, refused: Raise max_work." in isingtui(*SOLVE).stderr
    )


@pytest.mark.parametrize("usable", [0, 2])
def test_a_sweep_marks_errors_that_cover_only_some_instances(usable, monkeypatch):
    def some(model, settings, job):
        return engine.solve(model, "exact") if settings.instance < usable else starved(model, settings, job)

    stand_in(monkeypatch, "annealed", some)
    printed = isingtui("sweep", "chain", "n=4", "beta=0.2,0.4", "reference=annealed", "--instances", 5)
    assert "did not converge, so no error is measured" in printed.stderr
    assert ("against" in printed.stdout) == bool(usable)
    assert "noise floor" not in printed.stdout + printed.stderr
    assert (
        ("as few as 2 of 5" in printed.stderr)
        == ("?" in row_of("BP", printed.stdout.split("╭")[0]))
        == bool(usable)
    )
    plot = curves(engine.sweep("chain", n=4, beta=[0.2, 0.4], reference="annealed", instances=5), "rms_means")
    assert (plot.unconverged, plot.empty) == (bool(usable), not usable)
