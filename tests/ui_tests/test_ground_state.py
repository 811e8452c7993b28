import json
import shlex
import time
import zlib
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import engine
from engine.progress import Job, Progress
from isingtui.explorer.jobs.searching import Searches
from isingtui.explorer.preferences import data_folder
from isingtui.explorer.views import solve
from tests.truth import brute_force
from tests.ui_tests.command import isingtui
from tests.ui_tests.driving import exploring

TRIANGLE = "3 3\n1 2 1\n2 3 2\n1 3 4\n"
QUBO = "source,target,weight\n=a,=a,-1\nb,b,-2\n=a,b,5\n"
"""00 gives 0, 10 gives −1, 01 gives −2 and 11 gives 2."""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "triangle.txt").write_text(TRIANGLE)
    (tmp_path / "qubo.csv").write_text(QUBO)


def document(*words):
    return json.loads(isingtui("ground-state", *words, "--json").stdout)


@pytest.mark.parametrize("scale", ["beta=1", "beta=0.3", "T=7"])
@pytest.mark.parametrize(
    ("words", "headline", "values"),
    [
        ("triangle.txt convention=maxcut", "Maximum cut 6, proven", [6, 6, 5, 5]),
        ("qubo.csv convention=qubo", "Minimum objective -2, proven", [-2, -1, 0, 2]),
        ("qubo.csv convention=qubo maximize=true", "Maximum objective 2, proven", [2, 0, -1, -2]),
        ("qubo.csv convention=qubo clamp=b:0", "Minimum objective -1, proven", [-1, 0]),
    ],
)
def test_a_file_is_reported_in_its_own_terms(words, headline, values, scale):
    words = [*words.split(), scale, "count=4"]
    assert headline in isingtui("ground-state", *words).stdout
    objective = document(*words)["objective"]
    assert [*objective["values"], objective["bound"]] == [*values, values[0]]


def test_rounding_does_not_show(tmp_path):
    (tmp_path / "tenths.csv").write_text("i,j,w\na,a,0.1\nb,b,0.7\nc,c,0.3\na,b,0.3\nb,c,1.1\n")
    assert "objective 0, proven" in isingtui("ground-state", "tenths.csv", "convention=qubo", "T=7").stdout
    assert "energy -1.2, proven" in isingtui("ground-state", "chain", "n=4").stdout


def test_states_keep_their_labels_and_basis(tmp_path):
    words = ["qubo.csv", "convention=qubo", "count=2"]
    printed = isingtui("ground-state", *words, "--out", "best.csv").stdout
    assert ["=a", "0", "1"] in [line.split() for line in printed.splitlines()]
    assert (tmp_path / "best.csv").read_text() == "'=a,b\n0,1\n1,0\n"
    assert document(*words, "--out", "best.npy")["states"] == np.load("best.npy").tolist() == [[0, 1], [1, 0]]


def test_an_unproven_cut_has_a_bound_and_a_target_is_a_cut(tmp_path):
    _, first, second = engine.generate("signed", n=70).edges
    rows = "".join(f"{i + 1} {j + 1} 1\n" for i, j in zip(first, second, strict=True))
    (tmp_path / "dense.txt").write_text(f"70 {len(first)}\n{rows}")
    found = document("dense.txt", "convention=maxcut", "max_work=1e9", "--workers", "1")
    state, cut = np.array(found["states"][0]), found["objective"]["values"][0]
    assert (state[first] != state[second]).sum() == cut < found["objective"]["bound"] < 1.05 * cut
    again = shlex.split(found["command"])[1:]
    assert f"Best cut {cut:.0f}, and none is above" in isingtui(*again).stdout
    assert "target" in isingtui(*again, f"target={cut:.0f}").stderr
    assert "target" not in isingtui(*again, f"target={cut + 1:.0f}").stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [("chain count=0", "from 1 to"), ("chain --out x.png", ".npy"), ("qubo.csv --out qubo.csv", "inputs")],
)
def test_bad_requests(words, cause):
    assert cause in isingtui("ground-state", *words.split(), status=2).stderr


async def test_the_best_state_shows_beside_the_means_and_follows_a_clamp():
    model = engine.generate("gaussian", n=6, seed=2)
    states = brute_force(model).states
    async with exploring(n=6, seed=2) as explorer:
        await explorer.press("x")
        for value in (1, -1):
            await explorer.press("space")
            allowed = states[states[:, 0] == value]
            column = explorer.explorer.view.spins.table.columns[-1]
            assert (column.heading, *column.values) == ("best", *allowed[model.energy(allowed).argmin()])
            assert f"H = {model.energy(allowed).min():.6g} · proven" in explorer.text


async def test_the_explorer_gives_a_max_cut_file_its_cut():
    async with exploring("triangle.txt", convention="maxcut", beta=0.3) as explorer:
        await explorer.press("x")
        assert "best: cut 6 · proven" in explorer.text


async def test_a_key_searches_in_full_and_states_and_the_model_are_exported(monkeypatch):
    async def export(steps_up, name):
        await explorer.press("e", *["up"] * steps_up, "enter")
        await explorer.until(lambda: "Wrote" in explorer.text, 20)
        return name

    monkeypatch.setattr(solve, "EXTRAS_EDGES", 0)
    async with exploring("triangle.txt", (80, 24), convention="maxcut", beta=0.3) as explorer:
        await explorer.press("b")
        await explorer.until(lambda: "best: cut 6 · proven" in explorer.text, 20)
        assert "triangle.txt: Maximum cut 6, proven." in explorer.text
        drawn = np.loadtxt(await export(2, "states.csv"), delimiter=",", skiprows=1)
        best = np.loadtxt(await export(0, "best-state.csv"), delimiter=",", skiprows=1)
        saved = engine.load(await export(3, "solve-model.csv"))
    assert best[0] == best[1] != best[2]
    weights = 2 * np.exp(0.6 * np.array([0, 3, 5, 6]))  # of the four cuts
    assert drawn.shape == (1000, 3)
    assert np.mean(np.abs(drawn @ best) == 3) == pytest.approx(weights[-1] / weights.sum(), abs=0.05)
    assert brute_force(saved).probabilities.max() == pytest.approx(weights[-1] / weights.sum() / 2)


async def test_each_further_key_searches_harder_until_a_proof_and_keeps_the_best(monkeypatch, tmp_path):
    def search(model, max_work, **_):
        works.append(max_work)
        exact, rank = ground_state(model, count=8), [[2], [4], [0]][len(works) - 1]  # cuts of 5, 3 and 6
        return replace(exact, states=exact.states[rank], energies=exact.energies[rank], proven=rank == [0])

    works, ground_state = [], engine.ground_state
    monkeypatch.setattr(solve, "EXTRAS_EDGES", 0)
    monkeypatch.setattr(engine, "ground_state", search)
    async with exploring("triangle.txt", convention="maxcut") as explorer:
        for said in ["Best cut 5,", "Best cut 5,", "Maximum cut 6", "Maximum cut 6"]:
            await explorer.press("b")
            await explorer.until(lambda: "e exports the state" in explorer.text, 20)
            assert said in explorer.text
            assert ("b raises max_work" in explorer.text) == said.startswith("Best")
        (tmp_path / "other.txt").write_text(TRIANGLE.replace("3 4", "3 5"))
        for name in "other.txt", "triangle.txt":  # the answer is there when the file is read again
            explorer.explorer.files.open_model(name, {"convention": "maxcut"})
            await explorer.until(lambda name=name: explorer.state.request.source == name)
            await explorer.press("x")
            assert ("best: cut" in explorer.text) == (name == "triangle.txt")
    assert works == [1e11, 1e12, 1e13]


def test_a_search_carries_over_to_the_same_model_at_another_scale_and_to_no_other(monkeypatch):
    ground_state = partial(engine.ground_state, algorithm="annealing", max_work=1e7)
    monkeypatch.setattr(engine, "ground_state", lambda model, **_: ground_state(model))
    model, searches = engine.generate("gaussian", n=60, jth=0.3), Searches()
    found = searches.search(model, Job(1))
    assert found.lower_bound < found.energies[0]
    for other, factor in (model.scaled(1.1), 1.1), (model.scaled(0.3).at_temperature(7), 0.3):
        best = searches.best(other)
        assert best.states.tolist() == found.states.tolist()
        assert best.energies == pytest.approx(factor * found.energies)
        assert best.lower_bound == pytest.approx(factor * found.lower_bound)
    (n, first, second), weights = model.edges, model.weights.copy()
    weights[0] *= 1 + 1e-12
    nudged = engine.IsingModel.from_edges(n, first, second, weights, model.fields)
    for other in model.scaled(0), model.clamped({0: 1}), nudged, engine.generate("gaussian", n=9):
        assert searches.best(other) is None


async def test_a_search_outlasts_the_explorer(monkeypatch):
    monkeypatch.setattr(solve, "EXTRAS_EDGES", 0)
    Searches().search(engine.load("triangle.txt", convention="maxcut"), Job(1))
    async with exploring("triangle.txt", convention="maxcut", beta=0.3) as explorer:
        await explorer.press("x")
        assert "best: cut 6 · proven" in explorer.text


async def test_a_key_tells_a_stored_best_before_it_searches_harder(monkeypatch):
    def search(model, max_work, **_):
        works.append(max_work)
        return replace(ground_state(model), proven=False)

    works, ground_state = [], engine.ground_state
    monkeypatch.setattr(solve, "EXTRAS_EDGES", 0)
    monkeypatch.setattr(engine, "ground_state", search)
    Searches().search(engine.load("triangle.txt", convention="maxcut"), Job(1))
    async with exploring("triangle.txt", convention="maxcut") as explorer:
        for done in [1e11], [1e11, 1e12]:
            await explorer.press("b")
            assert (works, "cut 6" in explorer.text) == (done, True)


def test_a_stored_search_goes_on_harder_and_serves_no_other_model_nor_when_damaged(monkeypatch):
    def search(model, max_work, **_):
        works.append(max_work)
        return ground_state(model, algorithm="annealing", max_work=1e7)

    works, ground_state, model = [], engine.ground_state, engine.generate("gaussian", n=60, jth=0.3)
    monkeypatch.setattr(engine, "ground_state", search)
    found, later = Searches().search(model, Job(1)), Searches()
    assert later.recall(model.scaled(0.7))
    best = later.best(model.scaled(1.1))
    assert (best.states.tolist(), best.proven, best.notes) == (found.states.tolist(), False, found.notes)
    assert best.lower_bound == pytest.approx(1.1 * found.lower_bound)
    Searches().search(model, Job(1))
    assert works == [1e11, 1e12]
    nudged = engine.IsingModel.on_edges(model.edges, model.weights, model.fields * (1 + 1e-13))
    assert not Searches().recall(nudged)
    (file,) = (data_folder() / "searches").iterdir()
    whole = file.read_bytes()
    for damaged in (
        b"",
        whole[:-9],
        whole[:99] + bytes([whole[99] ^ 1]) + whole[100:],
        zlib.compress(b"other"),
    ):
        file.write_bytes(damaged)
        assert not Searches().recall(model)


def test_a_model_with_no_terms_is_said_to_have_no_better_state():
    assert "every state is as good" in isingtui("ground-state", "chain", "beta=0").stderr
    assert "every state is as good" not in isingtui("ground-state", "chain").stderr


def test_searches_stop_growing_at_the_most_work_that_the_setting_allows(monkeypatch):
    def search(model, max_work, **_):
        works.append(max_work)
        return ground_state(model, max_work=max_work)

    works, ground_state, searches = [], engine.ground_state, Searches()
    monkeypatch.setattr(engine, "ground_state", search)
    for _ in range(8):
        searches.search(engine.generate("gaussian", n=4), Job(1))
    assert works[-4:] == [1e15, 1e16, 1e16, 1e16]


async def test_only_escape_or_a_second_quit_stops_states_on_their_way_to_a_file(monkeypatch, tmp_path):
    def endless(*_, cancel, **__):
        while True:
            cancel.check()
            time.sleep(0.01)

    monkeypatch.setattr(engine, "sample", endless)
    async with exploring("chain", (120, 35), n=3) as explorer:
        await explorer.pilot.press("e", "up", "up", "enter", "b")
        await explorer.until(lambda: "states.csv is not written yet. Ask again" in explorer.text, 20)
        await explorer.pilot.press("q")
        assert "Quit again to abandon it" in explorer.text
        assert explorer.explorer.files.may_quit()
        await explorer.press("escape")
        assert "Stopped. states.csv is not written." in explorer.text
    assert not (tmp_path / "states.csv").exists()


async def test_a_search_shows_how_far_it_has_come(monkeypatch):
    def halfway(*_, on_progress, cancel, **__):
        on_progress(Progress("annealing", 0.5))
        while True:
            cancel.check()
            time.sleep(0.01)

    monkeypatch.setattr(solve, "EXTRAS_EDGES", 0)
    monkeypatch.setattr(engine, "ground_state", halfway)
    async with exploring("chain", (80, 24), n=3) as explorer:
        await explorer.pilot.press("b")
        await explorer.until(lambda: "best state · annealing ━━━━─── 50% · Esc stops" in explorer.text, 20)
        await explorer.press("escape")
        assert "Stopped searching chain for the best state." in explorer.text


def test_a_question_has_a_line_for_each_answer_and_the_verdict_comes_last():
    answers = isingtui("ground-state", "triangle.txt", status=2).stderr.splitlines()[2:]
    assert [line.split()[0] for line in answers[:2]] == ["convention=maxcut", "convention=qubo"]
    lines = isingtui("ground-state", "triangle.txt", "convention=maxcut").stdout.splitlines()
    assert lines[-1].startswith("Maximum cut 6, proven")
