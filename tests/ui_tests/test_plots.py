"""Picking plots, reading off their points, and pinning a result."""

from types import SimpleNamespace

import numpy as np
import pytest

import engine
from engine.request import Request
from isingtui.figures.change import figure as change_figure
from tests.ui_tests.driving import exploring

LATTICE = {"side": 3, "bonds": "gaussian", "theta": 0.2}


def exact_means(family, clamps=None, **values):
    return engine.solve(engine.generate(family, **values).clamped(clamps or {}), "exact").means


async def small_sweep(explorer):
    sweep = explorer.explorer.sweep
    fields = {field.name: field for field in sweep.fields("Sweep")}
    sweep.apply(fields["instances"], "3")
    sweep.apply(fields["beta values"], "0.2,0.4,0.6")
    return sweep


async def test_a_plot_is_picked_by_name_and_its_cursor_opens_a_spin():
    async with exploring(size=(80, 24), n=6) as explorer:
        view = explorer.explorer.solve
        await explorer.press("p")
        assert "Error against time" in explorer.text
        await explorer.press("down", "down", "down", "enter")
        assert view.deck.current is view.couplings
        await explorer.press("left_square_bracket", "p", "home", "enter", "tab", "tab", "end")
        means = exact_means("gaussian", n=6)
        assert f"MF · spin {means.argmax()} · exact m = {means.max():.6g}" in explorer.text
        await explorer.press("down", "space")
        assert (explorer.explorer.focused, view.spins.cursor) == (view.spins, means.argmax())


async def test_the_selected_method_is_stressed_on_screen_and_not_in_exports():
    async with exploring("lattice", **LATTICE) as explorer:
        view = explorer.explorer.solve
        assert "Map of the means: exact" in explorer.text
        explorer.explorer.set_focus(view.results)
        await explorer.press("down", "down")
        assert "Map of the means: BP" in explorer.text
        assert "Map of the errors: BP" in explorer.text
        assert [one.label for one in view.means._shown().foreground if not one.faint] == ["BP"]
        assert not any(one.faint for one in view.means.figure.series)
        await explorer.press("up", "up", "up")
        assert view.selected is None


async def test_a_pin_shows_what_a_clamp_does_to_each_mean_on_the_layout():
    async with exploring("lattice", (80, 24), **LATTICE) as explorer:
        view = explorer.explorer.solve
        await explorer.press("g", "tab", "tab", "right", "left", "space")
        change = exact_means("lattice", {3: 1}, **LATTICE) - exact_means("lattice", **LATTICE)
        np.testing.assert_allclose(view.change.figure.values, change.reshape(3, 3), atol=1e-12)
        assert "Change: clamp none → 3:+1" in explorer.text
        assert f"spin 3, clamped · exact Δm = {change[3]:.6g}" in explorer.text
        np.testing.assert_allclose(view.spins.table.columns[-1].values, change, atol=1e-12)
        assert "Pinned: lattice" in view.current_report().caption
        await explorer.press("g")
        assert view.change not in view.deck.panes
        assert all(one.label != "pinned" for one in view.means.figure.series)


async def test_a_pin_without_a_layout_and_with_other_spins():
    async with exploring(size=(80, 24), n=6) as explorer:
        view = explorer.explorer.solve
        await explorer.press("g")
        await explorer.type_in("beta", "0.5")
        await explorer.settle()
        before, after = exact_means("gaussian", n=6), exact_means("gaussian", n=6, beta=0.5)
        assert view.change.figure.title == "Change: β 1 → 0.5"
        np.testing.assert_allclose(view.change.figure.series[0].y, after - before, atol=1e-12)
        np.testing.assert_allclose(view.means.figure.series[-1].x, before)
        await explorer.type_in("n", "7")
        await explorer.settle()
        assert "The pinned model has other spins." in explorer.text


def test_rounding_is_no_change():
    def solved(beta):
        request = Request.parse("lattice", {"side": 3, "beta": beta}, ["exact"])
        model = request.build()
        return SimpleNamespace(request=request, model=model, comparison=engine.compare(model, ["exact"]))

    picture = change_figure(solved(0.3), solved(0.4))
    assert (picture.title, picture.scale) == ("Same means: β 0.3 → 0.4", 1)


async def test_a_sweeps_cursor_opens_the_worst_instance_of_its_point():
    async with exploring(size=(80, 24), n=6) as explorer:
        sweep = await small_sweep(explorer)
        await explorer.press("w")
        await explorer.press("g")
        explorer.explorer.set_focus(sweep.deck.current)
        await explorer.press("end", "down")
        row = sweep.sweep.rows[sweep.results.cursor]
        assert (row["method"], row["beta"]) == ("bp", 0.6)
        assert "┈ pinned" in explorer.text
        await explorer.press("space")
        assert explorer.state.request.beta == 0.6
        assert explorer.state.comparison.errors("bp")["rms_means"] >= row["rms_means_mean"]


@pytest.mark.parametrize("scrolled", [False, True])
async def test_a_view_has_its_layout_on_the_first_visit(scrolled):
    async with exploring(size=(120, 35), n=6) as explorer:
        sweep = await small_sweep(explorer)
        if scrolled:
            explorer.explorer._refresh_layout(scroll=True)
        await explorer.explorer.action_view("Sweep")
        assert sweep.deck.size is not None  # as drawing does, before the layout
        await explorer.settle()
        assert "2/6 Iterations" in explorer.text
        assert "iterations (mean ± sd)" in explorer.text
