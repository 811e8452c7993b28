import csv
import json
import shlex
from dataclasses import replace

import pytest

import engine
from engine.progress import Progress, compiling
from isingtui.explorer.actions import in_view
from isingtui.explorer.app import IsingApp
from isingtui.explorer.session import Session
from isingtui.explorer.state import State
from isingtui.reports.solve_text import details
from tests.stand_ins import counted
from tests.truth import brute_force
from tests.ui_tests.command import isingtui
from tests.ui_tests.driving import exploring

SMALL = (80, 24)


def log_z_on_screen(decimals=6, **settings):
    return f"{engine.solve(engine.generate('gaussian', **settings), 'exact').log_z:.{decimals}f}"


async def test_it_opens_on_a_solved_model_and_follows_the_arrow_keys():
    async with exploring() as explorer:
        assert set(explorer.state.comparison.results) == {"exact", "mf", "bp", "annealed"}
        for expected in (
            "20 spins · 190 edges",
            log_z_on_screen(),
            "Dobrushin fails",
            "≤ log Z ≤",
            "Couplings",
        ):
            assert expected in explorer.text
        await explorer.press(*["right"] * 7, "left")
        assert log_z_on_screen(beta=1.3) in explorer.text
        await explorer.press("n")
        assert log_z_on_screen(beta=1.3, instance=1) in explorer.text


async def test_an_invalid_value_is_marked_and_the_results_stay():
    async with exploring(size=SMALL, n=8) as explorer:
        await explorer.type_in("c", "7")
        await explorer.settle()
        assert "c must be a number from 0 to 1, not '7'." in explorer.text
        assert "!7" in explorer.text
        assert log_z_on_screen(4, n=8) in explorer.text
        await explorer.press(*"0:1:5", "enter")
        assert "not '0:1:5'. A range goes in Sweep" in explorer.text
        await explorer.press(".", "4", "enter")
        assert log_z_on_screen(4, n=8, c=0.4) in explorer.text
        await explorer.press("space", ".", "9", "escape")
        assert explorer.state.request.model.c == 0.4


async def test_settings_that_clash_are_marked_and_the_results_stay():
    async with exploring("regular", n=8) as explorer:
        await explorer.go_to("n")
        await explorer.press("right")
        assert "must be even" in explorer.text
        assert "degree     !" in explorer.text
        assert explorer.state.model.n == 8
        await explorer.press("right")
        assert (explorer.state.model.n, explorer.explorer.view.error) == (10, None)


async def test_long_work_waits_for_enter_and_stops_on_escape():
    async with exploring(size=SMALL, n=36, beta=0.3, reference="exact", epsilon=0.5) as explorer:
        assert set(explorer.state.comparison.results) == {"mf", "bp", "annealed"}
        assert "Enter runs exact" in explorer.text
        bp = explorer.state.comparison.results["bp"]
        await explorer.pilot.press("enter")
        await explorer.until(
            lambda: "exact" in explorer.state.running and explorer.state.running["exact"].fraction
        )
        await explorer.press("escape")
        assert "Stopped" in explorer.text
        assert explorer.state.comparison.results["bp"] is bp
        assert "exact" not in explorer.state.comparison.results


async def test_past_exact_it_says_that_the_reference_is_an_estimate():
    async with exploring(n=70, beta=0.3, epsilon=0.3, reference="annealed") as explorer:
        for expected in ("Means against an estimate", "noise floor", "refused"):
            assert expected in explorer.text


async def test_ticking_a_method_by_mouse_and_clicking_a_slider():
    async with exploring(n=8) as explorer:
        model_form, solvers = explorer.explorer.view.forms
        await explorer.pilot.click(solvers, offset=(3, 2))
        await explorer.pilot.click(model_form, offset=(20, 3))
        await explorer.settle()
        assert "bp" not in explorer.state.comparison.results
        assert explorer.state.request.beta == 0


async def test_clamping_a_spin_and_copying_the_command():
    async with exploring(n=6, seed=2) as explorer:
        await explorer.press("x", "down", "space", "space")
        truth = brute_force(engine.generate("gaussian", n=6, seed=2).clamped({1: -1}))
        assert f"{truth.means[3]:+.4f}" in explorer.text
        await explorer.press("y")
        assert explorer.app.clipboard in explorer.text
        document = json.loads(isingtui(*shlex.split(explorer.app.clipboard)[1:], "--json").stdout)
        for method, result in explorer.state.comparison.results.items():
            assert document["results"][method]["log_z"] == result.log_z


async def test_one_plot_at_a_time_on_a_small_screen_with_zoom_log_and_table():
    async with exploring(size=SMALL, n=8) as explorer:
        assert "Convergence" not in explorer.text
        await explorer.press("right_square_bracket")
        assert "2/6 Convergence" in explorer.text
        assert "1e-10" in explorer.text
        await explorer.press("l", "z")
        assert "1e-10" not in explorer.text
        assert "Solvers" not in explorer.text
        await explorer.press("t")
        assert f"{explorer.state.comparison.results['mf'].residuals[0]:.6g}" in explorer.text
        await explorer.press("escape", "escape")
        assert "Solvers" in explorer.text


async def test_labels_stay_text_on_screen_and_in_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "[b]net.csv").write_text("source,target,weight\n[red]a,=b,0.5\n")
    async with exploring("[b]net.csv") as explorer:
        for expected in ("[b]net.csv", "[red]a", "=b"):
            assert expected in explorer.text
        await explorer.press("e", "down", "down", "down", "enter")
        rows = list(csv.DictReader((tmp_path / "solve-means.csv").open()))
        assert [row["spin"] for row in rows] == ["[red]a", "'=b"]
        assert rows[0]["command"] == "isingtui solve '[b]net.csv'"


@pytest.mark.parametrize("view", ["Solve", "Sweep", "Count", "Mixing"])
async def test_every_view_exports_and_asks_before_replacing(view, tmp_path, monkeypatch, short_chains):
    monkeypatch.chdir(tmp_path)
    async with exploring("chain", SMALL, view=view, n=5, instances=1, epsilon=0.5) as explorer:
        await explorer.press("e", *view.lower(), "enter")
        (image,) = tmp_path.glob("*.png")
        assert b"isingtui " in image.read_bytes()[:1000]
        await explorer.press("e", "enter")
        assert "Press Enter again" in explorer.text
        await explorer.press("up", "enter")
        (numbers,) = tmp_path.glob("*.json")
        assert json.loads(numbers.read_text())["command"].startswith("isingtui ")


async def test_every_action_is_in_the_palette_and_the_theme_is_remembered():
    async with exploring(size=SMALL, n=4) as explorer:
        offered = {command.title: command for command in explorer.app.get_system_commands(explorer.explorer)}
        missing = {action.run for action in in_view("Solve") if action.bound and action.help not in offered}
        assert missing == {"run"}  # since nothing waits
        offered["Theme: light"].callback()
        await explorer.press("question_mark")
        assert "What to look for" in explorer.text
        await explorer.press("end")
        assert all(action.help in explorer.text for action in in_view("Solve")[-20:]), "a key's line wraps"
    assert IsingApp(explorer.explorer.session).theme == "light"


async def test_lists_page_and_survive_having_no_room():
    async with exploring(size=SMALL, n=4) as explorer:
        await explorer.press("e")
        assert "End the name in .png, .svg or .pdf." in explorer.text
        await explorer.press("pagedown")
        assert explorer.app.screen.offer.label == "All the numbers"
        await explorer.press("escape")
        await explorer.pilot.resize_terminal(3, 2)
        await explorer.press("e", "pageup", "escape", "ctrl+p", "pagedown", "escape")
        assert explorer.app.screen is explorer.explorer


async def test_any_spelling_that_the_command_line_takes_works_in_the_explorer():
    async with exploring(
        "chain", SMALL, n="4.0", reference="Exact", instance="1e3", periodic="Yes"
    ) as explorer:
        await explorer.press("n")
        assert (explorer.state.request.model.instance, explorer.state.comparison.reference) == (1001, "exact")
        await explorer.go_to("reference")
        await explorer.press("right")
        assert explorer.state.comparison.reference == "mf"


async def test_the_form_shows_the_budget_that_each_method_gets():
    async with exploring(size=SMALL, n=4, max_work="1e8") as explorer:
        shown = {field.name: field.text for field in explorer.explorer.solve.fields("Solvers")}
        assert (shown["exact.max_work"], shown["annealed.max_work"]) == ("1e12", "1e8")


async def test_stability_is_explained_with_no_second_run(monkeypatch):
    runs = counted(monkeypatch, "mf")
    async with exploring(n=4) as explorer:
        assert "the error shrinks" in explorer.text
        assert len(runs) == 1


async def test_a_reference_at_work_is_named_beside_what_waits_for_enter():
    async with exploring(size=SMALL, n=36, beta=0.3, reference="exact", epsilon=0.5) as explorer:
        assert "The reference, exact, has not answered yet." in explorer.text
        view = explorer.explorer.view
        view.state = replace(view.state, running={"bp": Progress("iterating")})
        view.runner.busy, view.runner.started = True, 0
        await explorer.until(lambda: not compiling.is_set())
        explorer.explorer.show_bars()
        assert explorer.explorer.hint_line.text.startswith("BP: iterating · Esc stops · Enter runs exact")


async def test_a_narrow_table_shortens_its_footer_and_its_status_by_whole_words():
    async with exploring(size=SMALL, beta=1.8, smoothing=0, epsilon=0.5) as explorer:
        await explorer.press("x", "end")
        assert "proven · 20/20" in explorer.text
        view = explorer.explorer.view
        assert all(words in explorer.text for words in ("not conv│", "Δ log Z", "RMS m", "RMS χ"))
        facts = details(view.state.comparison, "bp").split("\n\n")[-2].splitlines()
        lengths = {line[:22].strip(): len(line[23:]) for line in facts}
        assert lengths["RMS m"] <= 8 < lengths["log Z"]


async def test_observables_that_do_not_fit_are_scrolled_to():
    state = replace(State().with_model("chain", {"n": 4, "epsilon": 0.3}), observables=("specific_heat",))
    async with exploring(Session(state), SMALL) as explorer:
        await explorer.press("tab", "tab")
        assert "1 more →" in explorer.text
        await explorer.press("right")
        heading, row = explorer.text.splitlines()[2:4]
        assert "annealed" in heading
        assert "±" in row
        assert "…" not in row
