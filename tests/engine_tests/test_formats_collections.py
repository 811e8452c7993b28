"""The layouts of public collections, the containers they come in, and the questions that they raise."""

import bz2
import gzip
import json
import lzma
import re
import struct
import zipfile
import zlib
from math import log
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.sparse

import engine
from engine import AmbiguityError, FileError, SettingError, SizeError
from engine.settings import parse_assignments
from tests.engine_tests.test_formats import BQP, PAIR, THETA, W, in_scratch_folder, log_sum, written  # noqa: F401
from tests.engine_tests.test_formats_damage import TEXTS, load
from tests.engine_tests.test_formats_writing import everything
from tests.truth import brute_force

QBSOLV = "p qubo 0 4 3 5 / 0 0 1 / 1 1 -2 / 2 2 1 / 0 1 3 / 1 2 -1 / 2 3 2 / 0 3 1 / 0 2 -1"
TRIANGLE = "2 3 / 1 1 1 / 1 2 -2 / 2 2 1"


def log_z(name, **settings):
    return brute_force(engine.load(name, **settings)).log_z


def answers(name, **settings):
    """The model under each answer to the question that the file raises."""
    with pytest.raises(AmbiguityError) as asked:
        engine.load(name, **settings)
    return {
        choice: engine.load(name, **settings, **parse_assignments(choice.split()))
        for choice in asked.value.choices
    }


def test_a_triangle_of_q_asks_how_its_pairs_count():
    found = {k: brute_force(m).log_z for k, m in answers(written("q", TRIANGLE), convention="qubo").items()}
    maximised = log(1 + 2 * np.e + np.e**-2)
    expected = {"pairs=twice": 2.210998, "pairs=once": 1.006409, "pairs=twice maximize=true": maximised}
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("# ObjectiveOffset 3 / 2 2 / 1 1 1 / 2 2 -1", {"convention": "qubo"}, -1.373477),
        ("# constant = 3 / 2 2 / 1 1 1 / 2 2 -1", {"convention": "qubo"}, -1.373477),
        ("# constant field, offset 2 / # spins: 2 / 2 2 / 1 1 1 / 2 2 -1", {"convention": "qubo"}, 1.626523),
        ("2 4 / 1 1 1 / 1 2 -2 / 2 1 -2 / 2 2 1", {"convention": "qubo"}, 2.210998),
        ("1 -2 / 0 1", {"convention": "qubo", "pairs": "twice"}, 2.210998),
        ("1 -2 / -2 1", {"convention": "qubo", "pairs": "twice"}, 2.210998),
        ("# vartype BINARY / 0 0 1", {}, log(1 + 1 / np.e)),
        (QBSOLV, {}, 3.297523),
        (
            "c 1 2 3 / c / " + QBSOLV.replace("0 1 3", "c couplers 4 5 / 0 1 3"),
            {"convention": "qubo"},
            3.297523,
        ),
        (QBSOLV.replace("qubo 0", "qubo unconstrained"), {}, 3.297523),
        ("c offset : 1.0 / c scale : 1.0 / " + QBSOLV, {}, 2.297523),
        ("p qubo 0 3 1 0 / 1 1 1", {"maximize": True}, log(4 + 4 * np.e)),
        ("3 3 / 0 0 0.5 / 0 1 -1 / 1 2 0.25", {"convention": "energy"}, 2.664267),
        ("0.5 / -0.3 / 0.2", {"fields": "h"}, 2.265730),
        ("0.5,-0.3,0.2", {"fields": "h"}, 2.265730),
        ("3 3 1 / 1 2 1 / 2 3 1 / 1 3 1", {"convention": "maxcut"}, log(6 * np.e + 2 * np.e**-3)),
    ],
)
def test_layouts(text, settings, expected):
    written("h", "0.1 / 0 / -0.2")
    assert log_z(written("a.txt", text), **settings) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        (QBSOLV.rpartition(" / ")[0], {}, "line 1: this announces 3 diagonal terms and 5 couplers"),
        (QBSOLV.replace("2 3 2", "2 4 2"), {}, "line 7: there is no spin '4'"),
        (QBSOLV, {"convention": "maxcut"}, "says that it is a QUBO"),
        ("a b 1", {"format": "qbsolv"}, "starts with a line such as p qubo"),
        ("My problem / " + QBSOLV, {}, "line 2: 'p qubo 0 4 3 5' may bear on the model"),
        ("p ising 3 2 / 1 2 1 / 2 3 1", {}, "may bear on the model"),
        ("Offset,3 / source,target,weight / a,b,1", {}, "may bear on the model"),
        ("vartype=BINARY / 0 1 1", {}, "may bear on the model"),
        ("# scale: 2 / a,b,1", {}, "line 1: .*scale with beta"),
        ("a,b,1", {"maximize": True}, "maximize goes with"),
        ("0 0.5 / 0.5 0", {"triangle": "upper"}, "no flat list"),
        ("a,b,1", {"encoding": "klingon"}, "no encoding 'klingon'"),
        ("a,b,1", {"sheet": "1"}, "Nothing here uses sheet"),
        ("x,y,oops / a,b,1", {}, "line 1: 'oops' is not a finite number.*header=yes"),
        ("q,r,oops / a,b,1", {}, "'oops' is not a finite number"),
        ("s1,s2,oops / s3,s4,1", {}, "'oops' is not a finite number"),
        ("a,b,c / 2,3,0 / 0,1,2 / 1,0,3", {"format": "matrix"}, "rows in the order of its columns"),
        (",x,y / a,0,1 / b,1,0", {"format": "matrix"}, "need the same names"),
        (",a,b,c / 2,0,1,1 / 1,1,0,1 / 3,1,1,0", {}, "need the same names"),
        (json.dumps(BQP | {"variable_ids": [7, 3]}), {}, "variable 5, which is not in variable_ids"),
    ],
)
def test_what_may_carry_meaning_is_not_passed_over(text, settings, cause):
    with pytest.raises((FileError, SettingError), match=cause):
        engine.load(written("a.txt", text), **settings)


def test_words_above_a_table_may_be_a_header_or_a_title():
    assert answers(written("a.csv", "gene,partner,z / a,b,1"))["header=yes"].labels == ("a", "b")
    found = answers(written("a.txt", "My network / 0 0.5 / 0.5 0"))
    assert [model.labels for model in found.values()] == [("My", "network"), ("0", "1")]


def test_a_first_row_that_may_count_the_others_asks():
    found = answers(written("a.txt", "3 2 0.5 / 1 2 1 / 1 3 1"), convention="energy")
    assert {choice: model.edges.size for choice, model in found.items()} == {
        "format=edges": 3,
        "format=counted": 2,
    }


def test_three_rows_of_whole_numbers_may_be_a_qubo_matrix():
    assert [m.n for m in answers(written("a.txt", "1 2 3 / 4 5 6 / 7 8 9"), convention="qubo").values()] == [
        3,
        6,
    ]


@pytest.mark.parametrize(
    ("triangle", "places"), [("upper", np.triu_indices(4, 1)), ("lower", np.tril_indices(4, -1))]
)
def test_a_flat_triangle_asks_for_its_order(triangle, places):
    np.savetxt("column.txt", W[places]), np.savetxt("row.txt", [W[places]]), np.save("a.npy", W[places])
    scipy.io.savemat("a.mat", {"pairs": W[places]})
    for name in ("column.txt", "row.txt", "a.npy", "a.mat"):
        assert np.array_equal(answers(name)[f"triangle={triangle}"].couplings.toarray(), W)


@pytest.mark.parametrize(("domain", "states"), [("spin", (-1, 1)), ("boolean", (0, 1))])
def test_bqpjson(domain, states):
    model = engine.load(written("a.json", json.dumps(BQP | {"variable_domain": domain})))
    expected = log_sum(lambda s: -0.5 * (1.5 - 0.25 * s[1] + 2 * s[0] * s[1] - s[1] * s[2]), states, 3)
    assert brute_force(model).log_z == pytest.approx(expected)
    assert (model.labels, model.spins) == (("7", "3", "5"), "pm1" if domain == "spin" else "01")


@pytest.mark.parametrize(
    ("name", "save"), [("a.mat", scipy.io.savemat), ("a.npz", lambda name, arrays: np.savez(name, **arrays))]
)
def test_variables_of_any_name(name, save):
    save(name, {"Jout": W, "beta": 2.0, "title": "run 1"})
    save(fields := name.replace("a.", "h."), {"hout": THETA, "beta": 2.0})
    assert everything(engine.load(name, fields=fields)) == everything(engine.IsingModel(W, THETA))
    with pytest.raises(FileError, match="Name the 4 fields"):
        engine.load(name, fields=name)
    save(name, {"J": W, "b": THETA})
    assert [m.fields.tolist() for m in answers(name).values()] == [THETA.tolist(), [0] * 4]
    save(name, {"A": W, "B": 2 * W})
    assert [model.weights[0] for model in answers(name).values()] == [0.5, 1]
    with pytest.raises(SettingError, match="no variable 'C'"):
        engine.load(name, variable="C")


@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize("count", [3, 4])
def test_a_stack_of_matrices(axis, count):
    scipy.io.savemat("a.mat", {"J": np.stack([k * W for k in range(1, count + 1)], axis)})
    assert [2 * model.weights[0] for model in answers("a.mat").values()] == list(range(1, count + 1))
    with pytest.raises(SettingError, match="no slice 4"):
        engine.load("a.mat", slice=4)


def test_a_cube_with_no_telling_axis_is_refused():
    np.save("a.npy", np.ones((3, 3, 3)))
    with pytest.raises(FileError, match="either axis"):
        engine.load("a.npy", slice=0)


@pytest.mark.parametrize("packed", [False, True])
def test_matlab_objects_beside_the_matrix(packed):
    def element(kind, body):
        return struct.pack("<II", kind, len(body)) + body + bytes(-len(body) % 8)

    def add_string(name):
        words = b"".join(element(1, word) for word in (name, b"MCOS", b"string"))
        variable = element(14, element(6, struct.pack("<II", 17, 0)) + words + element(14, b""))
        if packed:
            variable = struct.pack("<II", 15, len(body := zlib.compress(variable))) + body
        data = Path("a.mat").read_bytes()
        Path("a.mat").write_bytes(data[:128] + variable + data[128:])

    scipy.io.savemat("a.mat", {"J": W}, do_compression=packed)
    add_string(b"title")
    assert np.array_equal(engine.load("a.mat").couplings.toarray(), W)
    add_string(b"h")
    with pytest.raises(FileError, match="h is of class opaque"):
        engine.load("a.mat")


def test_arrays_under_the_wrong_suffix():
    np.save("a.npy", W), np.savez("b.npz", w=W)
    for name in (Path("a.npy").rename("a.npz"), Path("b.npz").rename("b.npy")):
        assert np.array_equal(engine.load(name).couplings.toarray(), W)


@pytest.mark.parametrize(("name", "way"), [("a.bqm", "dimod.*to_serializable"), ("a.rda", "R's.*write.csv")])
def test_a_format_that_is_not_read_is_named_with_the_way_out(name, way):
    with pytest.raises(FileError, match=way):
        engine.load(written(name, "binary"))


@pytest.mark.parametrize(("suffix", "packer"), [(".gz", gzip), (".bz2", bz2), (".XZ", lzma)])
def test_compressed_files(suffix, packer):
    for name, text in TEXTS.items():
        plain = load(Path(written(name, text)))
        Path(name + suffix).write_bytes(data := packer.compress(Path(name).read_bytes()))
        settings = {"convention": "maxcut"} if name == "counted.txt" else {}
        assert everything(engine.load(name + suffix, **settings)) == everything(plain)
        Path(name + suffix).write_bytes(data[:-6])
        with pytest.raises(FileError, match="cut short"):
            engine.load(name + suffix)


def test_evidence_beside_a_compressed_model():
    Path("a.uai.gz").write_bytes(gzip.compress(PAIR.replace(" / ", "\n").encode()))
    Path("a.uai.evid.gz").write_bytes(gzip.compress(b"1 0 1"))
    assert log_z("a.uai.gz") == pytest.approx(log(6))


def test_the_limit_is_on_what_is_unpacked(monkeypatch):
    monkeypatch.setattr("engine.formats.source._UNPACKED_AT_ONCE", 100)
    Path("a.csv.gz").write_bytes(gzip.compress(b"\n" * 10_000 + b"a,b,1\n"))
    workbook("a.xlsx", [["a", "b", 1]])
    assert engine.load("a.csv.gz").n == 2
    monkeypatch.setattr("engine.formats.source.MAX_FILE_BYTES", 8000)
    for name in ("a.csv.gz", "a.xlsx"):
        assert Path(name).stat().st_size < 8000
        with pytest.raises(SizeError, match="unpacked"):
            engine.load(name)


def workbook(name, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet(f"Sheet {len(book.worksheets) * 'I'}")
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


@pytest.mark.parametrize(
    "rows",
    [
        [["source", "target", "weight"], ["a, 1", "b;2", 1e-7]],
        [["Study 2"], [], [None, None, "a, 1", "b;2"], [None, "a, 1", 0, 1e-7], [None, "b;2", None, 0]],
    ],
)
def test_a_workbook(rows):
    model = engine.load(workbook("a.xlsx", rows), fields=workbook("h.xlsx", [["b;2", 2], ["a, 1", 0.5]]))
    assert everything(model) == ([[0], [1], [1e-7], [0.5, 2]], 0, ("a, 1", "b;2"), {})


def test_a_workbook_of_several_sheets_asks():
    workbook("a.xlsx", [["a", "b", 1]], [["a", "b", 2]], [["Read me"]])
    assert [model.weights[0] for model in answers("a.xlsx").values()] == [1, 2]
    assert engine.load("a.xlsx", sheet="Sheet II").weights == engine.load("a.xlsx", sheet=3).weights == 2
    with pytest.raises(SettingError, match="no sheet 'J'"):
        engine.load("a.xlsx", sheet="J")
    with pytest.raises(FileError, match="fields on their own"):
        engine.load("a.xlsx", sheet=2, fields="a.xlsx")


@pytest.mark.parametrize(
    ("cell", "cause"), [("=1/2", "formula has no value"), ("#DIV/0!", "not a finite number")]
)
def test_a_cell_without_a_number_is_not_zero(cell, cause):
    with pytest.raises(FileError, match=f"line 2: .*{cause}"):
        engine.load(workbook("a.xlsx", [[None, "a", "b"], ["a", 0, cell], ["b", None, 0]]))


def test_a_formula_gives_its_stored_value():
    workbook("a.xlsx", [["a", "b", 1], ["b", "c", "=1/2"], ["c", "d", 2], ["d", "e", "=1/2"]])
    with zipfile.ZipFile("a.xlsx") as plain, zipfile.ZipFile("b.xlsx", "w") as computed:
        for name in plain.namelist():
            computed.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>0.5</v>", plain.read(name)))
    assert engine.load("b.xlsx").weights.tolist() == [1, 0.5, 2, 0.5]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_asks(encoding):
    Path("a.csv").write_text("café,b,0.5\n", encoding)
    with pytest.raises(AmbiguityError, match=f"encoding={encoding}"):
        engine.load("a.csv")
    assert engine.load("a.csv", encoding=encoding).labels == ("café", "b")


def test_a_name_is_one_spin_however_its_accents_are_encoded():
    written("a.csv", "# clamp: cafe%CC%81 +1 / caf\xe9,b,1 / cafe\u0301,c,1")
    model = engine.load("a.csv", fields=written("h.csv", "b,2 / cafe\u0301,1 / c,3"))
    assert (model.labels, model.fields.tolist(), model.clamps) == (("caf\xe9", "b", "c"), [1, 2, 3], {0: 1})
    assert model.index("cafe\u0301") == 0


def test_matrix_market_with_plus_signs_and_unsigned_integers():
    written("a.mtx", "%%MatrixMarket matrix coordinate real symmetric / 2 2 1 / 2 1 +0.3e+1")
    scipy.io.mmwrite("b.mtx", scipy.sparse.coo_array(np.array([[0, 3], [3, 0]], np.uint64)))
    assert "unsigned-integer" in Path("b.mtx").read_text()
    assert engine.load("a.mtx").weights == engine.load("b.mtx").weights == 3


def test_networkx_names_that_hold_numpy_numbers():
    text = "(np.int64(1), np.int64(0)) (0, 0) {'weight': 0.5} / (1, 0) (np.int64(1), 1) {'weight': 2}"
    model = engine.load(written("a.txt", text))
    assert (model.labels, model.weights.tolist()) == (("(1, 0)", "(0, 0)", "(1, 1)"), [0.5, 2])


def test_a_uai_table_has_its_last_variable_fastest():
    truth = brute_force(engine.load(written("a.uai", "MARKOV / 2 / 2 2 / 1 / 2 0 1 / 4 / 1 2 3 4")))
    assert truth.states.tolist() == [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    assert truth.probabilities == pytest.approx([0.1, 0.2, 0.3, 0.4])


def test_a_binary_file_given_a_text_format_is_offered_its_own():
    engine.save(engine.generate("chain", n=3), "chain.npz")
    with pytest.raises(AmbiguityError, match="not UTF-8 text") as asked:
        engine.load("chain.npz", format="uai")
    assert "format=auto" in asked.value.choices
