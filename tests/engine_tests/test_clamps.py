"""Clamps, typed and summed, and the basis in which a model speaks."""

import json
import pickle
from math import e, log, tanh
from pathlib import Path

import numpy as np
import pytest

import engine
from engine import FileError, IsingModel, ModelError, SettingError
from engine.model.clamp_text import parse_clamps, spell_clamps, with_clamps
from engine.model.clamping import reduce
from engine.request import Request
from tests.engine_tests.test_formats import in_scratch_folder, written  # noqa: F401
from tests.truth import brute_force, model_of

MOOD = "source,target,weight / sleep,mood,2 / mood,mood,-1"


def test_clamps_by_label():
    assert parse_clamps("3:+1, a,b:-1,x:y:1,3:1") == {"3": 1, "a,b": -1, "x:y": 1}
    assert dict(Request.parse("chain", {"clamp": "3:-1"}).build().clamps) == {3: -1}
    assert spell_clamps({"a": 1, "b": -1, "c": None}, "01") == "a:1,b:0,c:free"
    votes = engine.IsingModel([[0, 1], [1, 0]], labels=["party", "b"]).with_spins("01")
    for text in ("b:−1,party:republican", "party:republican,b:0"):
        with pytest.raises(SettingError, match=r"not 'republican'\. Write party:1 or party:0\. If"):
            with_clamps(votes, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("3=1", "as in"), ("0:+1,0:-1", "two values"), ("1:0", "Write 1:-1"), (" :1", "as in")],
)
def test_no_typed_clamp_is_dropped(text, cause):
    with pytest.raises(SettingError, match=cause):
        Request.parse("chain", {"clamp": text}).build()


def test_no_clamp_in_a_file_is_dropped():
    for remark in ("# clamp a -1", "# Clamps: a -1"):
        assert engine.load(written("a.csv", f"{remark} / a,b,1")).clamps == {0: -1}
    with pytest.raises(FileError, match="has a line # clamp"):
        engine.load("a.csv", fields=written("h.csv", "# clamp: b +1 / 1 / 2"))


def test_replacing_a_files_clamp_is_reported():
    model = engine.load(written("a.csv", "# clamp: a +1 / a,b,1"))
    assert with_clamps(model, "a:+1,b:-1").origin == model.origin
    for text, clamps in (("a:-1", {0: -1}), ("a:free", {})):
        assert with_clamps(model, text).clamps == clamps
        assert with_clamps(model, text).origin.endswith("replaces 1 of its clamps")


@pytest.mark.parametrize(("value", "z"), [("0", 1 + 1 / e), ("-1", 1 + 1 / e), ("1", 1 + e), ("+1", 1 + e)])
def test_a_model_on_0_and_1_is_clamped_to_them(value, z):
    request = Request.parse(written("a.csv", MOOD), {"spins": "01", "clamp": f"sleep:{value}"})
    for model in (request.build(), request.read().clamped({"sleep": int(value)})):
        assert engine.solve(model, "exact").log_z == pytest.approx(log(z))
        assert not model.clamped({"sleep": None}).clamps


def test_the_basis_survives():
    model = engine.load(written("a.csv", MOOD), spins="01", beta=0.5).scaled(3).clamped({"sleep": 0})
    copies = [model, pickle.loads(pickle.dumps(model))]
    for name, layout in (("b.npz", "auto"), ("b.csv", "edges"), ("b.tsv", "matrix"), ("b.uai", "auto")):
        engine.save(model, name, format=layout)
        copies.append(engine.load(name, spins="01" if name == "b.uai" else None))
    for copy in copies:
        assert (copy.spins, copy.clamps) == ("01", {0: -1})
        assert brute_force(copy).log_z == pytest.approx(log(1 + e**-1.5))
    with pytest.raises(FileError, match="Drop spins=pm1"):
        engine.load("b.csv", spins="pm1")
    with pytest.raises(ModelError, match="pm1"):
        model.with_spins("binary")


def test_a_table_on_0_and_1_is_written_with_its_own_numbers():
    model = engine.load(written("a.csv", "# offset: 0.7 / a,b,0.1 / b,c,-7.3 / b,b,0.3"), spins="01")
    engine.save(model.clamped({"a": 0}), "b.csv")
    assert Path("b.csv").read_text().splitlines()[1:-1] == [
        *("# spins: 01", "# offset: 7.0e-01", "# clamp: a 0", "source,target,weight"),
        *("a,a,0.0", "b,b,0.3", "c,c,0.0", "a,b,0.1", "b,c,-7.3"),
    ]
    with pytest.raises(FileError, match=r"past the limit.*\.npz"):
        engine.save(model_of(2, {(0, 1): 1e15}).with_spins("01"), "b.csv")


def test_tables_and_sample_files_speak_0_and_1():
    from isingtui.cli import sample, solve

    words = [written("a.csv", MOOD + " / mood,x,0.5"), "spins=01", "clamp=sleep:0"]
    for name in ("s.npy", "s.csv"):
        sample.run(words, Path(name), 1)
    states = np.load("s.npy")
    assert np.array_equal(states, np.loadtxt("s.csv", delimiter=",", skiprows=1))
    assert [set(column) for column in states.T] == [{0}, {0, 1}, {0, 1}]
    solve.run("solve", words, "exact", None, False, 1, Path("r.json"), False)
    model = json.loads(Path("r.json").read_text())["model"]
    assert (model["spins"], model["clamps"]) == ("01", {"sleep": 0})


def test_means_and_correlations_are_those_of_0_and_1():
    from engine.comparison import Comparison, Policy, execute, plan_comparison
    from engine.progress import Job
    from isingtui.reports.spins import pairs_table, spins_table

    values = {"spins": "01", "clamp": "sleep:0", "edge_correlations": True}
    request = Request.parse(written("a.csv", MOOD + " / mood,x,0.5"), values, ["exact"])
    model, comparison = request.build(), Comparison()
    list(execute(plan_comparison(model, request, Policy()), Job(1), comparison))
    z = 2 + e**-1 + e**-0.5
    mood, x = (e**-1 + e**-0.5) / z, (1 + e**-0.5) / z
    _, clamps, fields, means = spins_table(model, comparison, ["exact"]).columns
    assert [clamps.cell(row) for row in range(3)] == ["0", "", ""]
    assert fields.values.tolist() == [0, -1, 0]
    assert means.values == pytest.approx([0, mood, x])
    assert pairs_table(model, comparison, ["exact"]).columns[2].values[-1] == pytest.approx(
        e**-0.5 / z - mood * x
    )


@pytest.mark.parametrize("free", range(4))
def test_clamped_couplings_are_summed_exactly(free):
    others = [spin for spin in range(4) if spin != free]
    model = model_of(4, {(free, spin): w for spin, w in zip(others, (1e14, 0.3, -1e14), strict=True)})
    clamped = model.clamped(dict.fromkeys(others, 1))
    assert engine.solve(clamped, "exact").means[free] == pytest.approx(tanh(0.3), abs=1e-15)
    assert engine.solve(clamped.clamped({free: 1}), "exact").log_z == 0.3


@pytest.mark.parametrize("method", ["exact", "bp", "auto"])
def test_the_strongest_clamped_coupling_and_a_field(method):
    model = model_of(3, {(0, 1): 1e15, (1, 2): 0.25}, [0, 2, 0.5]).clamped({0: 1})
    result = engine.solve(model, method)
    assert result.means == pytest.approx([1, 1, tanh(0.75)])
    assert result.log_z - 1e15 == pytest.approx(2 + log(2 * np.cosh(0.75)), abs=0.25)


def test_a_field_past_the_limit_against_couplings_as_strong():
    model = IsingModel.from_edges(3, [0, 1], [1, 2], [1e15, 1e15], 2.0).clamped({0: 1})
    with pytest.raises(ModelError, match="These clamps"):
        engine.solve(model, "exact")


def test_the_free_spins_keep_their_places():
    free = reduce(engine.generate("lattice", side=2).clamped({1: 1})).free
    assert free.layout.tolist() == engine.generate("lattice", side=2).layout[[0, 2, 3]].tolist()
