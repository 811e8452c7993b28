"""Whatever is written reads back with the same p and Z, and a write that fails loses nothing."""

import csv
import os
import random
import stat
from pathlib import Path

import numpy as np
import pytest

import engine
from engine import FileError, IsingModel, SettingError
from engine.formats.arrays.npz import from_bytes, to_bytes
from engine.formats.tables.cells import label_of, text_cell
from engine.runtime.atomic import atomic_write
from tests.truth import brute_force, model_of, random_model

TABLES = [(name, layout) for name in ("a.csv", "a.tsv") for layout in ("edges", "matrix")]
TARGETS = [("a.npz", "auto"), ("a.uai", "auto"), *TABLES]
AWKWARD = ["0", "1", "2", "01", "1.0", "-1", "0.5", "0,5", "1e3", "nan", "NA", "a", "A", "source", "target"]
AWKWARD += [
    "weight",
    "i",
    "j",
    "w",
    "=b",
    "'=b",
    "+",
    "#a",
    "# a",
    "% a",
    "x y",
    "a,b",
    "a;1",
    'a"b',
    "1 2",
    "é",
]


def models(count, awkward=AWKWARD):
    """Small models with lone spins, clamps, an offset, and labels that look like anything but labels."""
    rng = random.Random(0)

    def number():
        return rng.choice([0, rng.randint(-2, 3), rng.uniform(-30, 30), rng.gauss(0, 1e-9)])

    def name():
        jumble = "".join(rng.choices("ab1.,;|#'\"=- ", k=rng.randint(1, 4))).strip() or "x"
        return rng.choice([rng.choice(awkward), str(rng.randrange(5)), jumble])

    for _ in range(count):
        n = rng.randint(1, 5)
        w = np.triu([[number() for _ in range(n)] for _ in range(n)], 1)
        theta = rng.choice([0, [number() for _ in range(n)]])
        labels = list(dict.fromkeys(name() for _ in range(n)))
        clamps = {spin: rng.choice([-1, None, None, None, 1]) for spin in range(n)}
        yield IsingModel(w, theta, number(), labels if len(labels) == n else None).clamped(clamps)


def everything(model):
    arrays = model.edges.first, model.edges.second, model.weights, model.fields
    return [array.tolist() for array in arrays], model.offset, model.labels, dict(model.clamps)


@pytest.mark.parametrize(("name", "layout"), [("a.npz", "auto"), *TABLES])
def test_tables_and_npz_keep_everything(tmp_path, name, layout):
    for model in models(150):
        engine.save(model, tmp_path / name, format=layout)
        assert everything(engine.load(tmp_path / name)) == everything(model)


def test_uai_keeps_p_and_z(tmp_path):
    for model in models(100):
        engine.save(model, tmp_path / "a.uai")
        found, truth = brute_force(engine.load(tmp_path / "a.uai")), brute_force(model)
        assert found.log_z == pytest.approx(truth.log_z, abs=1e-12)
        assert np.array_equal(found.states, truth.states)
        assert found.probabilities == pytest.approx(truth.probabilities, rel=1e-11)


def test_bytes_keep_any_label():
    for model in models(50, ["", " ", "a\0", "a\nb", "\udc80"]):
        assert everything(from_bytes(to_bytes(model))) == everything(model)
        assert to_bytes(from_bytes(to_bytes(model))) == to_bytes(model)


@pytest.mark.parametrize(("name", "layout"), TARGETS)
def test_a_weak_coupling_survives(tmp_path, name, layout):
    engine.save(model_of(2, {(0, 1): 1e-7}), tmp_path / name, format=layout)
    assert engine.load(tmp_path / name).weights == pytest.approx([1e-7], rel=1e-8, abs=0)


@pytest.mark.parametrize(("name", "layout"), TARGETS)
def test_a_model_of_many_blocks_survives(tmp_path, name, layout):
    model = random_model(0, 330)
    engine.save(model, tmp_path / name, format=layout)
    found = engine.load(tmp_path / name)
    assert np.abs(found.couplings - model.couplings).max() < 1e-14
    assert np.abs(found.fields - model.fields).max() < 1e-13


@pytest.mark.parametrize("layout", ["edges", "matrix"])
def test_a_table_survives_a_spreadsheet(tmp_path, layout):
    model = IsingModel([[0, 0.5], [0.5, 0]], [0.25, 0], -1.5, ["=SUM(A1)", "b, c"]).clamped({1: -1})
    engine.save(model, path := tmp_path / "a.csv", format=layout)
    rows = list(csv.reader(path.read_text().splitlines()))
    assert not any(cell.startswith("=") for row in rows for cell in row)
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=";", quoting=csv.QUOTE_ALL).writerows([*row, "", ""][:3] for row in rows)
    assert everything(engine.load(path)) == everything(model)


@pytest.mark.parametrize("label", ["=1+1", "+a", "-1+2", "@a", "\ta", " =a", "'=a"])
def test_a_formula_is_kept_as_text(label):
    assert text_cell(label) == "'" + label
    assert label_of(text_cell(label)) == label


@pytest.mark.parametrize(
    ("name", "layout", "model"),
    [
        ("a.uai", "auto", model_of(2, {(0, 1): 800})),
        ("a.uai", "auto", model_of(2, {}, -800)),
        ("a.uai", "auto", IsingModel([[0]], offset=1e4)),
        ("a.csv", "edges", IsingModel([[0]], labels=[" a"])),
        ("a.csv", "matrix", IsingModel.from_edges(10_001, [0], [1], [1])),
        ("a.mtx", "auto", IsingModel([[0]])),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, name, layout, model):
    (path := tmp_path / name).write_text("precious")
    with pytest.raises(FileError, match=r"\.npz"):
        engine.save(model, path, format=layout)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "precious")]


def test_the_format_must_suit_the_suffix(tmp_path):
    with pytest.raises(FileError, match=r"Use \.csv"):
        engine.save(IsingModel([[0]]), tmp_path / "a.npz", format="matrix")
    with pytest.raises(SettingError, match="format must be one of"):
        engine.save(IsingModel([[0]]), tmp_path / "a.fg", format="fg")


@pytest.mark.parametrize("name", ["a.uai.evid", "a.evid"])
def test_uai_is_never_left_beside_foreign_evidence(tmp_path, name):
    (tmp_path / name).write_text("1 0 1")
    model = model_of(2, {(0, 1): 1})
    with pytest.raises(FileError, match=f"{name} lies beside it"):
        engine.save(model, tmp_path / "a.uai")
    assert [path.name for path in tmp_path.iterdir()] == [name]
    engine.save(model.clamped({0: 1, 1: -1}), tmp_path / "a.uai")
    assert engine.load(tmp_path / "a.uai").clamps == {0: 1, 1: -1}


def test_a_version_1_model_still_opens():
    model = engine.load(Path(__file__).parents[1] / "fixtures" / "model-v1.npz")
    arrays = [[0, 0, 1], [1, 2, 2], [0.5, -800.0, 1e-7], [0.1, 0.0, -2.5, 0.75]]
    assert everything(model) == (arrays, -3.25, ("a", "=b", "θ, c", "lone"), {1: -1, 3: 1})


def test_a_version_2_model_still_opens():
    model = engine.load(Path(__file__).parents[1] / "fixtures" / "model-v2.npz")
    assert everything(model) == ([[0], [1], [0.5], [0.5, 0.0]], 0.0, ("sleep", "mood"), {0: -1})
    assert model.spins == "01"


@pytest.mark.parametrize("layout", ["edges", "matrix"])
@pytest.mark.parametrize("spins", ["pm1", "01"])
def test_a_written_table_is_refused_wherever_it_is_cut(tmp_path, layout, spins):
    model = random_model(1, 3).with_spins(spins).clamped({0: 1})
    engine.save(model, path := tmp_path / "a.csv", format=layout)
    whole = path.read_bytes()
    for end in range(len(whole) - len(b"# end\n")):
        path.write_bytes(whole[:end])
        with pytest.raises(FileError):
            engine.load(path)
    path.write_bytes(whole.rstrip())
    assert engine.load(path).weights == pytest.approx(model.weights)


def test_labels_that_would_read_back_as_one_are_refused(tmp_path):
    with pytest.raises(FileError, match="only in their encoding"):
        engine.save(IsingModel(np.zeros((2, 2)), labels=["\xe9", "e\u0301"]), tmp_path / "a.csv")


def test_a_later_version_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", isingtui_model=3)
    with pytest.raises(FileError, match=r"version 3.*Upgrade"):
        engine.load(tmp_path / "a.npz")


def test_our_own_file_takes_no_convention(tmp_path):
    engine.save(IsingModel([[0]]), tmp_path / "a.npz")
    with pytest.raises(SettingError, match="Nothing here uses convention"):
        engine.load(tmp_path / "a.npz", convention="energy")


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), FileError)],
)
def test_a_failed_write_leaves_the_old_file(tmp_path, failure, raised):
    def write_half():
        with atomic_write(path) as file:
            file.write(b"new")
            raise failure

    (path := tmp_path / "a").write_text("old")
    with pytest.raises(raised):
        write_half()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_write_keeps_permissions_and_links(tmp_path):
    for name in ("ordinary", "private"):
        (tmp_path / name).touch()
    (tmp_path / "private").chmod(0o600)
    (tmp_path / "link").symlink_to("private")
    for name in ("new", "link"):
        with atomic_write(tmp_path / name) as file:
            file.write(b"text")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert (modes["new"], modes["private"]) == (modes["ordinary"], 0o600)
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "private").read_text() == "text"


@pytest.mark.parametrize(
    ("name", "cause"), [("gone/a", "no folder"), (".", "a folder"), ("pipe", "ordinary")]
)
def test_a_write_says_what_is_in_its_way(tmp_path, name, cause):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileError, match=f"Cannot write {tmp_path}.*{cause}"), atomic_write(tmp_path / name):
        pass


def test_npz_keeps_the_layout_and_temperature_where_the_first_release_does_not_look(tmp_path):
    model, path = engine.generate("lattice", side=3, theta=0.1).at_temperature(2.5), tmp_path / "warm.npz"
    engine.save(model, path)
    back = engine.load(path)
    np.testing.assert_array_equal(back.layout, model.layout)
    np.testing.assert_array_equal(back.weights, model.weights)
    assert back.energy([1] * 9) == pytest.approx(-12 * 0.4 - 9 * 0.1)
    with np.load(path) as archive:
        assert (archive["isingtui_model"], archive["temperature"]) == (1, 2.5)
        assert {name for name in archive.zip.namelist() if not name.endswith(".npy")} == {
            "layout",
            "temperature",
        }
