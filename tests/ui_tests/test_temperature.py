"""Scans over temperature, in the commands and the explorer."""

import json
import math
import re
import shlex

import pytest

from engine.experiments.plan import SweepPlan
from isingtui.explorer.jobs.sweeping import forecast_seconds
from tests.ui_tests.command import isingtui
from tests.ui_tests.driving import exploring

SMALL_BINDER = ("binder", "T=2:2.5:6", "side=4,8", "--instances", "2")


def test_solve_takes_a_range_of_temperatures():
    found = json.loads(
        isingtui("solve", "chain", "n=2", "T=1:2:3", "--observables", "energy", "--json").stdout
    )
    rows = [row for row in found["rows"] if row["method"] == "tempering"]
    assert [row["T"] for row in rows] == [1, 1.5, 2]
    assert all(
        abs(row["energy_mean"] + math.tanh(1 / row["T"]) / 2) < 4 * row["energy_stderr"] for row in rows
    )
    again = json.loads(isingtui(*shlex.split(found["command"])[1:], "--json").stdout)
    assert [row["energy_mean"] for row in again["rows"]] == [row["energy_mean"] for row in found["rows"]]
    assert "one temperature" in isingtui("solve", "chain", "T=1,2", "--correlations", status=2).stderr


def test_errors_are_printed_beside_observables_only_if_a_reference_is_named():
    words = ("solve", "chain", "n=3", "T=1,2", "--methods", "bp")
    assert "C/n" in (shown := isingtui(*words).stdout)
    assert "RMS m" not in shown
    assert "RMS m" in isingtui(*words, "reference=exact").stdout


def test_a_sweep_prints_marks_and_exports_its_critical_temperature(tmp_path):
    shown = isingtui("sweep", *SMALL_BINDER, "--export", tmp_path / "a.json").stdout
    (crossing,) = json.loads((tmp_path / "a.json").read_text())["crossings"]
    estimate = re.search(r"Critical temperature: T = (\S+ ± \S+),", shown)[1]
    assert float(estimate.split()[0]) == pytest.approx(crossing["T"], abs=1e-3)
    assert f"Tc = {estimate}" in shown


def test_the_list_spells_out_a_presets_observables():
    assert re.search(r"(?s)⟨M⁴⟩.*--observables binder", isingtui("list", "binder").stdout)


def test_a_glasss_forecast_counts_its_ladder_once():
    few, many = (forecast_seconds(SweepPlan.parse("glass", {"T": f"1:2:{k}"}), None) for k in (2, 6))
    assert many == pytest.approx(few, rel=0.05)


async def test_the_explorer_shows_a_runs_observables_and_its_critical_temperature(tmp_path):
    isingtui("sweep", *SMALL_BINDER, "--out", tmp_path / "a.run")
    async with exploring(run=tmp_path / "a.run", settle=False) as explorer:
        await explorer.until(lambda: "Tc = 2." in explorer.text)
        assert "RMS" not in explorer.text
        explorer.explorer.view.results.focus()
        await explorer.until(lambda: "Critical temperature: T = 2." in explorer.text)


def test_an_exact_choice_is_not_marked_as_rough():
    shown = isingtui("solve", "chain", "n=2", "T=1,2", "--methods", "auto", "--observables", "energy").stdout
    assert " -0.380797" in shown  # −tanh(1)/2
