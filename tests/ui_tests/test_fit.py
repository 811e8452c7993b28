"""The command `fit`, and the figures of a fit."""

import csv
import json
import shlex
from types import SimpleNamespace

import numpy as np
import pytest

import engine
import isingtui as package
from engine.fitting.checks import CHECKS
from engine.fitting.comparison import FitComparison, FitRequest, compare_fits
from engine.progress import Job
from isingtui.figures import cursor
from isingtui.figures import fit as figures
from isingtui.reports import fit as reports
from tests.truth import brute_force
from tests.ui_tests.command import isingtui
from tests.ui_tests.test_figures import text_of

COUNTS = {"no,no": 40, "no,yes": 10, "yes,no": 20, "yes,yes": 30}


@pytest.fixture
def table(tmp_path):
    rows = [row for row, count in COUNTS.items() for _ in range(count)]
    (path := tmp_path / "my answers.csv").write_text("\n".join(["[b]rain,=wet", *rows, "?,no"]))
    return path


def test_it_says_how_it_read_and_prints_the_log_odds_ratio(table):
    run = isingtui("fit", table, "--methods", "auto,mf")
    assert "'no' is 0 and 'yes' is 1. Dropped 1 of 101 rows" in run.stderr
    assert "2 spins · 100 rows" in run.stdout
    (line,) = (line.split() for line in run.stdout.splitlines() if "[b]rain" in line)
    assert line[:3] == ["[b]rain", "=wet", f"{np.log(6):.4f}"]
    assert "-1.279854" in run.stdout
    assert ["i", "j", "exact", "MF"] in [line.split() for line in run.stdout.splitlines()]


def test_the_saved_model_gives_the_frequencies(table, tmp_path):
    assert "model.csv: exact, 2 spins" in isingtui("fit", table, "--out", tmp_path / "model.csv").stderr
    model = engine.load(tmp_path / "model.csv")
    assert (model.labels, model.spins) == (("[b]rain", "=wet"), "01")
    np.testing.assert_allclose(brute_force(model).probabilities, [0.4, 0.1, 0.2, 0.3], atol=1e-6)


def test_json_and_its_command(table):
    found = json.loads(
        isingtui("fit", table, "bootstrap=40", "holdout=0.2", "--methods", "bp", "--json").stdout
    )
    own = found["results"]["bp"]
    assert own["intervals"]["low"][0][1] < own["couplings"][0][1] < own["intervals"]["high"][0][1]
    assert own["held_out"] < 0 < own["held_out_stderr"]
    again = json.loads(isingtui(*shlex.split(found["command"])[1:], "--json").stdout)
    assert again["results"]["bp"]["intervals"] == own["intervals"]


def test_exports(table, tmp_path):
    run = isingtui("fit", table, "bootstrap=40", "--export", tmp_path / "out.csv")
    assert ["i", "j", "exact", "2.5%", "97.5%"] in [line.split() for line in run.stdout.splitlines()]
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["j"], float(row["auto"])) == ("'=wet", pytest.approx(np.log(6)))
    assert float(row["low"]) < np.log(6) < float(row["high"])


def test_a_refused_method_leaves_the_others(table):
    run = isingtui("fit", table, "max_work=1", "--methods", "sampling,bp")
    assert "refused" in run.stdout
    assert "closed form" in run.stdout
    assert "past its budget" in isingtui("fit", table, "max_work=1", "--methods", "sampling", status=2).stderr
    assert "takes no l1" in isingtui("fit", table, "l1=0.01", "--methods", "exact,mf").stderr


def test_the_data_is_never_overwritten(table):
    before = table.read_text()
    for option in ("--out", "--export"):
        isingtui("fit", table, option, table, status=2)
    assert table.read_text() == before


def test_a_narrow_table_keeps_every_check(table):
    comparison = FitComparison.of(engine.fit(table, "pseudolikelihood"))
    assert len(reports.checks_table(comparison).fitted(40, gap=1)) == 1 + len(CHECKS)
    assert [column.short for column in reports.spins_table(comparison).columns[1:3]] == ["as 0", "as 1"]


def test_plot(table):
    fit = engine.fit(table)
    titles = {(axes.get_title() or axes.get_title("left"))[4:] for axes in package.plot(fit).axes}
    assert {"Couplings by exact", "Active spins", "Patterns", "Convergence"} <= titles


def test_figures_name_the_columns_and_speak_the_basis_of_the_data(table):
    drawn = figures.figures(FitComparison.of(fit := engine.fit(table)))
    picture = drawn["couplings"]
    assert cursor.reading(picture, (0, 1)) == f"spin i [b]rain, spin j =wet · w on 0/1 = {np.log(6):.6g}"
    assert "".join(text_of(picture)[1:]).replace("▀", "").split() == ["[b]rain", "=wet"]
    (axes,) = package.plot(fit, "couplings").axes
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["[b]rain", "=wet"]
    (axes,) = package.plot(engine.IsingModel(1 - np.eye(2), labels=["雨", "wet"])).axes  # past the font
    assert axes.get_ylabel() == "spin i"
    np.testing.assert_allclose(drawn["means"].series[0].x, [0.5, 0.4])
    np.testing.assert_allclose(drawn["correlations"].series[0].y, [0.3 - 0.5 * 0.4], atol=1e-6)


def test_a_pattern_that_a_model_all_but_forbids_is_off_the_scale_and_keeps_its_value():
    rows = np.repeat([[0] * 6, [1] * 6, *np.eye(6), *(1 - np.eye(6))], [300, 300] + [2] * 12, axis=0)
    plot = figures.against_data(FitComparison.of(fit := engine.fit(rows, "mf")), "patterns")
    assert plot.series[0].y.min() == fit.checks()["patterns"].predicted.min() < plot.y.low
    assert "↓" in "".join(text_of(plot))


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([f"{k:03b}" for k in range(8)], "passes every check"),
        (["000", "011", "101", "110"], "The exact fit fails"),
    ],
)
def test_the_last_line_says_whether_pairs_are_enough(tmp_path, rows, said):
    """Three spins of even parity are independent in pairs."""
    (path := tmp_path / "rows.txt").write_text("\n".join(rows * 50))
    run = isingtui("fit", path)
    assert said in run.stdout.splitlines()[-1]
    assert "'0' is 0" not in run.stderr
    assert "fit a model to them. For that, run isingtui fit" in isingtui("solve", path, status=2).stderr


def test_a_verdict_names_the_one_or_two_checks_that_fail():
    misfits = {"means": 0.1, "correlations": 2.5, "triplets": None, "active": 3.0}
    checks = {name: SimpleNamespace(misfit=misfit, converged=True) for name, misfit in misfits.items()}
    assert reports.verdict(SimpleNamespace(checks=checks)) == "fails on pairs and active spins"


def test_a_caption_names_a_bootstrap_only_once_it_has_run(table):
    request = FitRequest.parse(str(table), {"bootstrap": 40}, ["auto"])
    begun = FitComparison.begun(request, request.read(Job(1)))
    *_, (_, done) = compare_fits(begun, Job(1), np.inf)
    assert ["bootstrap=40" in reports.report(one, {}).caption for one in (begun, done)] == [False, True]
