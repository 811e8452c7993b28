"""Damaged files end in an EngineError or in a model: never in another exception, or in a warning."""

import io
import json
import random
import re
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock
from zipfile import ZipFile

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import engine
from engine import EngineError
from engine.formats import FORMATS
from engine.formats.arrays import matlab
from engine.formats.arrays.npz import to_bytes
from engine.formats.settings import Reading
from engine.formats.source import Source
from tests.engine_tests.test_formats import BANNER, BQM, BQP, THETA, W
from tests.truth import random_model

pytestmark = pytest.mark.filterwarnings("error")

TEXTS = {
    "a.uai": "MARKOV / 3 / 2 2 2 / 3 / 1 0 / 2 0 1 / 2 2 1 / 2 / 0 1 / 4 / 1 2 2.5 1 / 4 / 3 1 1 2",
    "a.fg": "2 / 1 / 5 / 2 / 1 / 1 2 / 2 / 5 7 / 2 2 / 4 / 0 1 / 1 2.5 / 2 3 / 3 4",
    "counted.txt": "4 3 / 1 2 1 / 2 3 -1.5 / 4 1 2",
    "a.json": json.dumps(BQM, indent=1),
    "a.qubo": "c a comment / p qubo 0 3 2 2 / 0 0 1 / 1 1 -2 / 0 1 3 / 1 2 -1.5",
    "bqp.json": json.dumps(BQP, indent=1),
    "a.mtx": f"{BANNER} / 3 3 2 / 2 1 0.5 / 3 2 -1",
    "dense.mtx": "%%MatrixMarket matrix array real general / 2 2 / 0 / 1.5 / 1.5 / 0",
    "matrix.csv": '"","a","b","c" / "a",0,0.5,1 / "b",0.5,0,2 / "c",1,2,0',
    "matrix.txt": "0 0.5 1 / 0.5 0 2 / 1 2 0",
    "named.csv": "Title / # offset: 2 / # clamp: a +1 / source;note;target;weight / a;x;b;0,5 / b;y;c;-1",
    "numbered.txt": "0 1 1 / 1 2 -0.5 / 2 2 3 / 3 0 1",
    "a.coo": "# vartype=SPIN / 0 1 1e-3 / 1 1 2",
}
KNOW_THEIR_LENGTH = list(TEXTS)[:10]
PIECES = [
    "",
    "\n",
    " ",
    "\t",
    ",",
    ";",
    '"',
    "#",
    "-",
    ".",
    "0",
    "1",
    "2",
    "3",
    "-1",
    "0.5",
    "1,5",
    "x",
    "\0",
]
PIECES += [
    "nan",
    "inf",
    "1e999",
    "1e300",
    "1e-320",
    "9" * 30,
    "9" * 5000,
    "1000000000000",
    "²",
    "\xa0",
    "[",
    "{}",
]


def damaged(text, rng):
    pieces = re.split(r"([\s,;]+)", text.replace(" / ", "\n"))
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(pieces))
        end = start + rng.choice([0, 1, 1, 1, 2, 4, len(pieces)])
        pieces[start:end] = [rng.choice(rng.choice([PIECES, pieces]))]
    return "".join(pieces)


def load(path, **settings):
    if path.name == "counted.txt":
        settings.setdefault("convention", "maxcut")
    return engine.load(path, **settings)


def refusals(path, versions, read=load):
    count = 0
    for version in versions:
        path.write_bytes(version.encode() if isinstance(version, str) else version)
        try:
            read(path)
        except EngineError as error:
            assert path.name in str(error)  # noqa: PT017
            count += 1
    return count


@pytest.mark.parametrize("name", TEXTS)
def test_damaged_text(tmp_path, name):
    rng = random.Random(name)
    assert refusals(tmp_path / name, [TEXTS[name].replace(" / ", "\n")]) == 0
    assert refusals(tmp_path / name, (damaged(TEXTS[name], rng) for _ in range(400))) > 200


@pytest.mark.parametrize("name", KNOW_THEIR_LENGTH)
def test_a_file_without_its_last_lines_is_refused(tmp_path, name):
    lines = TEXTS[name].replace(" / ", "\n").splitlines()
    assert refusals(tmp_path / name, ("\n".join(lines[:end]) for end in range(len(lines)))) == len(lines)


@pytest.mark.parametrize("name", TEXTS)
def test_every_reader_on_another_format(tmp_path, name):
    (path := tmp_path / name).write_text(TEXTS[name].replace(" / ", "\n"))
    read = []
    for other in FORMATS:
        with suppress(EngineError):
            read.append(load(path, format=other))
    assert 1 <= len(read) <= 3


@pytest.mark.parametrize(
    ("model", "setting", "text"),
    [
        ("a.uai", "evidence", "2 / 0 1 / 2 0"),
        ("matrix.csv", "fields", "node,theta / a,0.5 / b,1 / c,-2"),
        ("matrix.csv", "fields", "a b c / 0.5 1 -2"),
    ],
)
def test_damaged_companions(tmp_path, model, setting, text):
    (tmp_path / model).write_text(TEXTS[model].replace(" / ", "\n"))
    rng = random.Random(text)
    versions = (damaged(text, rng) for _ in range(400))
    assert (
        refusals(tmp_path / "other", versions, lambda path: load(tmp_path / model, **{setting: path})) > 200
    )


def saved(save, *arguments, **named):
    save(file := io.BytesIO(), *arguments, **named)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("own.npz", to_bytes(random_model(0, 4))),
        ("other.npz", saved(np.savez_compressed, w=W, h=THETA)),
        ("sparse.npz", saved(scipy.sparse.save_npz, scipy.sparse.csr_array(W))),
        ("a.npy", saved(np.save, W)),
        ("a.mat", saved(scipy.io.savemat, {"w": W, "h": THETA})),
        ("sparse.mat", saved(scipy.io.savemat, {"w": scipy.sparse.csc_array(W)})),
        ("packed.mat", saved(scipy.io.savemat, {"w": W}, do_compression=True)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_binary(tmp_path, name, data):
    rng = random.Random(name)
    assert refusals(tmp_path / name, [data[: rng.randrange(len(data))] for _ in range(60)]) >= 58
    places = (rng.randrange(len(data)) for _ in range(300))
    assert refusals(tmp_path / name, (data[:at] + rng.randbytes(1) + data[at + 1 :] for at in places)) > 50


def test_an_edge_list_with_no_weights_is_not_taken_for_a_cut_one(tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n2,3\n3,4\n1,4\n")
    with pytest.raises(EngineError, match="Add a column of weights"):
        engine.load(tmp_path / "a.csv")


def test_a_matlab_array_of_an_unknown_class_never_reaches_scipy(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"w": W})
    data = bytearray(path.read_bytes())
    data[144] = 30  # the class, after the header and two tags
    with pytest.raises(ValueError, match="unknown class"):
        matlab._checked(Source(path, Reading()), bytes(data))


def test_an_array_that_is_longer_than_its_header_is_refused(tmp_path):
    np.save(member := io.BytesIO(), W)
    with ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("w.npy", member.getvalue() + bytes(8))
    with pytest.raises(EngineError, match="longer than its header"):
        engine.load(tmp_path / "a.npz")


@pytest.mark.parametrize("reading", [{"spins_in": "rows"}, {"columns": "1,2"}])
def test_a_late_row_of_observations_with_too_many_cells_is_named(reading, tmp_path):
    (tmp_path / "a.csv").write_text("0,1,1\n1,0,1\n1,1,0\n" * 100 + "1,0,1,1\n")
    with pytest.raises(EngineError, match=r"line 301.*more cells"):
        engine.load_data(tmp_path / "a.csv", **reading)


def test_a_folder_that_cannot_be_listed_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "iterdir", Mock(side_effect=PermissionError(13, "Permission denied")))
    with pytest.raises(EngineError, match=r"Cannot list .*Permission denied"):
        engine.sweep(tmp_path)


def test_a_spreadsheets_error_at_the_start_of_a_row_is_not_taken_for_a_cut(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c\n#DIV/0!,0.5,2\n0.5,0,1\n2,1,0\n")
    with pytest.raises(EngineError, match="line 2: '#DIV/0!"):
        engine.load(tmp_path / "a.csv")
