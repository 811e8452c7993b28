"""The Fit view."""

import re

import numpy as np
import pytest

import engine
from isingtui.explorer.jobs import fitting
from isingtui.reports.export import export, offers
from tests.truth import brute_force
from tests.ui_tests.driving import exploring

ROWS = ["no,no"] * 40 + ["no,yes"] * 10 + ["yes,no"] * 20 + ["yes,yes"] * 30


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("\n".join(["[b]rain,wet", *ROWS]))
    return tmp_path / "a.csv"


async def test_a_table_becomes_the_shared_model(tmp_path):
    async with exploring("chain", (80, 24), n=3) as explorer:
        await explorer.press("f", "a")
        assert "Press o to open a table" in explorer.text
        assert "no fitted model yet" in explorer.text
        await explorer.press("o")
        await explorer.press(*"a.csv", "enter")
        assert "'no' is 0 and 'yes' is 1" in explorer.text
        assert "-1.279854" in explorer.text
        assert "auto: passes every check" in explorer.text
        view = explorer.explorer.view
        assert view.command() == "isingtui fit a.csv --methods auto,pseudolikelihood,mf"
        (offer,) = (one for one in offers(view.current_report(), "fit", None) if one.label == "The model")
        export(offer.report, tmp_path / offer.name, offer.table)
        await explorer.press("a")
        await explorer.until(lambda: explorer.state.model.n == 2)
        assert "The exact fit is now the model. x clamps a spin, and e has a row to save it." in explorer.text
        for model in (explorer.state.model, engine.load(tmp_path / offer.name)):
            assert model.labels == ("[b]rain", "wet")
            np.testing.assert_allclose(brute_force(model).probabilities, [0.4, 0.1, 0.2, 0.3], atol=1e-6)
        await explorer.press("u")
        assert explorer.state.model.n == 3


async def test_a_stray_digit_starts_no_file_name():
    async with exploring("chain", (80, 24), view="Fit", n=3) as explorer:
        await explorer.go_to("table")
        await explorer.press("1")
        assert "Digits set a number" in explorer.text
        await explorer.press("s")
        assert explorer.explorer.view.TITLE == "Solve"


async def test_it_asks_about_the_table_and_slow_work_waits(table, monkeypatch):
    table.write_text(table.read_text() + "\nrefused,no\n")
    monkeypatch.setattr(fitting, "WAIT_SECONDS", 0.0)
    async with exploring("chain", (80, 24), n=3) as explorer:
        await explorer.press("f")
        await explorer.type_in("table", "a.csv")
        await explorer.settle()
        assert explorer.text.count("third value, 'refused'") == 1
        await explorer.press("enter")
        assert explorer.state.comparison.data.dropped == 1
        assert "press Enter" in explorer.text
        await explorer.press("enter")
        assert all(outcome.checks for outcome in explorer.state.comparison.outcomes.values())
        assert "missing=refused" in explorer.explorer.view.command()


async def test_a_table_opened_as_a_model_is_offered_to_fit_and_a_failed_check_is_explained(table):
    table.write_text("\n".join(["no,no,no", "no,yes,yes", "yes,no,yes", "yes,yes,no"] * 50))  # of even parity
    async with exploring("chain", (80, 24), n=3) as explorer:
        await explorer.press("o", *"a.csv", "enter")
        assert "does not read as a model" in explorer.text
        await explorer.press("escape")
        assert explorer.state.request.source == "chain"
        await explorer.press("o", *"a.csv", "enter")
        await explorer.press("enter")
        assert "auto: fails 3 of 5 checks · d explains" in explorer.text
        await explorer.press("d")
        assert re.search(r"0\.0 +pairs: .*\n.*\d fails +triplets: ", explorer.text)


async def test_a_narrow_table_keeps_the_misfit_beside_the_held_out_score():
    async with exploring("chain", (80, 24), n=3) as explorer:
        await explorer.press("f", "o")
        await explorer.press(*"a.csv", "enter")
        await explorer.type_in("holdout", "0.2")
        await explorer.until(lambda: "held out" in explorer.text)
        await explorer.settle()
        assert re.search(r"method +held out +misfit +status", explorer.text)
