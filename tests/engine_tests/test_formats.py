"""Each format against answers worked out by hand, or by summing the file's own function."""

import io
import itertools
import json
import subprocess
import sys
import zipfile
from math import cosh, e, log
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import engine
from engine import AmbiguityError, FileError, SettingError, SizeError
from engine.formats import FORMATS
from engine.formats.settings import Reading
from tests.truth import brute_force

W = np.array([[0, 0.5, 0, -1], [0.5, 0, 0.25, 0], [0, 0.25, 0, 2], [-1, 0, 2, 0]])
THETA = np.array([0.1, -0.2, 0, 0.4])
PAIR = "MARKOV / 2 / 2 2 / 1 / 2 1 0 / 4 / 1 2 3 4"
BQM = {
    "type": "BinaryQuadraticModel",
    "version": {"bqm_schema": "3.0.0"},
    "num_variables": 3,
    "num_interactions": 2,
    "variable_labels": ["a", "b", [0, 1]],
    "variable_type": "BINARY",
    "offset": 1.5,
    "linear_biases": [1.0, -0.5, 0.25],
    "quadratic_biases": [2.0, -1.0],
    "quadratic_head": [0, 1],
    "quadratic_tail": [1, 2],
}
BQP = {
    "variable_domain": "boolean",
    "variable_ids": [7, 3, 5],
    "scale": 0.5,
    "offset": 1.5,
    "linear_terms": [{"id": 3, "coeff": -0.25}],
    "quadratic_terms": [{"id_tail": 7, "id_head": 3, "coeff": 2}, {"id_tail": 3, "id_head": 5, "coeff": -1}],
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text):
    """The name of a new file, in whose text ` / ` separates lines."""
    Path(name).write_bytes(text.replace(" / ", "\n").encode() + b"\n")
    return name


def log_sum(exponent, states, n):
    return log(sum(np.exp(exponent(np.array(s))) for s in itertools.product(states, repeat=n)))


@pytest.mark.parametrize(
    ("name", "text", "z", "means"),
    [
        ("a.uai", PAIR, 10, [0.2, 0.4]),
        ("no-suffix", "markov 2 2 2 1 2 1 0 4 1 2 3 4", 10, [0.2, 0.4]),
        ("a.fg", "1 /  / 2 / 1 0 / 2 2 / 4 / 0 1 / 1 2 / 2 3 / 3 4", 10, [0.4, 0.2]),
        ("a.uai", "MARKOV / 2 / 2 2 / 2 / 1 0 / 2 0 1 / 2 / 0 1 / 4 / 1 2 2 1", 3, [1, -1 / 3]),
        ("a.uai", "MARKOV / 2 / 2 2 / 3 / 1 0 / 0 / 1 0 / 2 1 2 / 1 5 / 2 3 4", 110, [5 / 11, 0]),
        ("a.fg", "# sparse / 2 / 1 / 7 / 2 / 1 / 0 3 / 1 / 9 / 2 / 2 / 1 3 / 0 1", 12, [-1, 0.5]),
        ("a.coo", "# vartype=BINARY / 0 0 1", 1 + 1 / e, [2 / (1 + e) - 1]),
        ("a.txt", "# vartype=SPIN / # offset=1 / 0 1 1 / 1 0 1", 4 * cosh(2) / e, [0, 0]),
    ],
)
def test_small_models(name, text, z, means):
    truth = brute_force(engine.load(written(name, text)))
    assert truth.log_z == pytest.approx(log(z), abs=1e-14)
    assert truth.means == pytest.approx(means, abs=1e-14)


def test_coo_keeps_a_bias_with_an_exponent():
    assert engine.load(written("a.coo", "# vartype=SPIN / 0 1 1e-3")).weights.tolist() == [-0.001]


def test_coo_without_a_vartype_asks():
    with pytest.raises(AmbiguityError) as asked:
        engine.load(written("a.coo", "0 0 1"))
    assert list(asked.value.choices) == ["spins=pm1", "spins=01"]
    assert brute_force(engine.load("a.coo", spins="01")).log_z == pytest.approx(log(1 + 1 / e))


def test_a_product_table_is_no_edge():
    assert engine.load(written("a.uai", "MARKOV 2 2 2 1 2 0 1 4 0.1 0.7 0.3 2.1")).edges.size == 0


def test_libdai_labels_are_kept():
    assert engine.load(written("a.fg", "1 / 2 / 12 5 / 2 2 / 4 / 0 1 / 1 2 / 2 3 / 3 5")).labels == (
        "5",
        "12",
    )


@pytest.mark.parametrize("name", ["a.uai.evid", "a.evid"])
@pytest.mark.parametrize("evidence", ["1 0 1", "1 / 1 0 1"])
def test_evidence_beside_a_model_is_applied_and_reported(name, evidence):
    written(name, evidence)
    model = engine.load(written("a.uai", PAIR))
    assert brute_force(model).log_z == pytest.approx(log(2 + 4))
    assert f"evidence on 1 spin from {name}" in model.origin
    assert not engine.load("a.uai", evidence="none").clamps
    assert engine.load("a.uai", evidence=written("other", "1 1 0")).clamps == {1: -1}


def test_an_answer_beside_a_model_is_quoted_and_is_no_model():
    written("a.uai", "MARKOV 1 2 1 1 0 2 40 60"), written("a.uai.PR", "PR / 2")
    assert f"log Z ≈ {np.log(100):.5g} by a.uai.PR" in engine.load("a.uai").origin
    assert "PR" not in engine.load("a.uai", beta=2).origin
    for name in ("a.uai.PR", written("a.uai.MAR", "MAR / 1 2 0.4 0.6")):
        with pytest.raises(FileError, match="and no model"):
            engine.load(name)
    written("a.uai.PR", "PR / unknown")
    assert "PR" not in engine.load("a.uai").origin


def test_two_evidence_files_ask():
    written("a.uai.evid", "0"), written("a.evid", "1 0 1")
    with pytest.raises(AmbiguityError, match=r"evidence=a\.evid"):
        engine.load(written("a.uai", PAIR))


@pytest.mark.parametrize(
    ("evidence", "cause"),
    [
        ("1 0", "cut short"),
        ("1 2 1", "no variable '2'"),
        ("1 1 2", "0 or 1"),
        ("2 1 0 1 1", "both states"),
        ("1 0 0", "rules out"),
        ("2 / 1 1 1 / 1 1 0", "more after one case"),
    ],
)
def test_bad_evidence(evidence, cause):
    written("a.uai.evid", evidence)
    with pytest.raises(FileError, match=rf"a\.uai\.evid, line \d: .*{cause}.*evidence=none"):
        engine.load(written("a.uai", "MARKOV 2 2 2 1 1 0 2 0 1"))


def test_max_cut_has_the_right_sign():
    model = engine.load(written("cut", "3 3 / 1 2 1 / 2 3 1 / 1 3 1"), convention="maxcut")
    assert brute_force(model).log_z == pytest.approx(log(6 * e + 2 * e**-3))


@pytest.mark.parametrize("first_line", ["4 2", "4 2 0", "4 2 x", "Two edges / 4 2"])
def test_a_counted_list_needs_a_convention_and_keeps_lone_spins(first_line):
    with pytest.raises(AmbiguityError) as asked:
        engine.load(written("g.txt", f"{first_line} / 1 2 1 / 2 3 -2"))
    assert {"convention=maxcut", "convention=qubo"} <= set(asked.value.choices)
    model = engine.load("g.txt", convention="coupling")
    assert (model.labels, model.weights.tolist()) == (("1", "2", "3", "4"), [1, -2])


@pytest.mark.parametrize(
    ("settings", "sign", "states"),
    [
        ({}, 1, (-1, 1)),
        ({"convention": "energy"}, -1, (-1, 1)),
        ({"spins": "01"}, 1, (0, 1)),
        ({"convention": "energy", "spins": "01"}, -1, (0, 1)),
        ({"convention": "qubo"}, -1, (0, 1)),
        ({"beta": 0.5, "spins": "01"}, 0.5, (0, 1)),
    ],
)
def test_conventions_keep_the_files_own_log_z(settings, sign, states):
    model = engine.load(written("a.csv", "# offset: 3 / a,b,0.5 / b,c,-2 / c,c,0.25"), **settings)
    expected = log_sum(lambda s: sign * (0.5 * s[0] * s[1] - 2 * s[1] * s[2] + 0.25 * s[2] + 3), states, 3)
    assert brute_force(model).log_z == pytest.approx(expected)


@pytest.mark.parametrize("q", [W + np.diag(THETA), np.triu(W) + np.diag(THETA), W + np.triu(W)])
def test_a_qubo_matrix_is_its_quadratic_form(q):
    np.savetxt("q.txt", q)
    np.savetxt("q.csv", [(i, j, value) for (i, j), value in np.ndenumerate(q)], delimiter=",")
    for name in ("q.txt", "q.csv"):
        log_z = brute_force(engine.load(name, convention="qubo")).log_z
        assert log_z == pytest.approx(log_sum(lambda s: -s @ q @ s, (0, 1), 4))


@pytest.mark.parametrize(("vartype", "states"), [("SPIN", (-1, 1)), ("BINARY", (0, 1))])
def test_dimod_json(vartype, states):
    model = engine.load(written("a.json", json.dumps(BQM | {"variable_type": vartype})))
    expected = log_sum(lambda s: -(s @ [1, -0.5, 0.25] + 2 * s[0] * s[1] - s[1] * s[2] + 1.5), states, 3)
    assert brute_force(model).log_z == pytest.approx(expected)
    assert model.labels == ("a", "b", "(0, 1)")


SPARSE = scipy.sparse.csr_array(W)
UNORDERED = {"format": "csc", "shape": (2, 2), "data": [1.0], "indices": [1], "indptr": [0, 9999, 0]}


@pytest.mark.parametrize(
    ("name", "save", "theta"),
    [
        ("a.npy", lambda name: np.save(name, W), 0),
        ("a.npy", lambda name: np.save(name, np.asfortranarray(np.tril(W), ">f4")), 0),
        ("a.npz", lambda name: np.savez(name, w=W, theta=THETA, beta=2), THETA),
        ("a.npz", lambda name: np.savez_compressed(name, J=np.triu(W), h=0.5), 0.5),
        ("a.npz", lambda name: scipy.sparse.save_npz(name, SPARSE), 0),
        ("a.npz", lambda name: scipy.sparse.save_npz(name, SPARSE.tocoo()), 0),
        ("a.mat", lambda name: scipy.io.savemat(name, {"w": W, "th": THETA[:, None]}), THETA),
        ("a.MAT", lambda name: scipy.io.savemat(name, {"J": SPARSE, "j": 3, "H": THETA}, False), THETA),
        ("a.mat", lambda name: scipy.io.savemat(name, {"W": W}, do_compression=True), 0),
        ("a.mat", lambda name: scipy.io.savemat(name, {"w": SPARSE}, format="4"), 0),
        ("a.mtx", lambda name: scipy.io.mmwrite(name, W), 0),
        ("a.mtx", lambda name: scipy.io.mmwrite(name, SPARSE, symmetry="symmetric"), 0),
        ("a.mtx", lambda name: scipy.io.mmwrite(name, SPARSE, symmetry="general"), 0),
    ],
)
def test_arrays(name, save, theta):
    save(name)
    model = engine.load(name)
    assert np.array_equal(model.couplings.toarray(), W)
    assert (model.fields == theta).all()


@pytest.mark.parametrize(
    ("name", "save", "cause"),
    [
        ("a.npz", lambda name: np.savez(name, A=W[:3], b=THETA), "no square matrix. It holds 'A', 'b'"),
        ("a.mat", lambda name: scipy.io.savemat(name, {"w": {"x": 1}}), "w is of class struct"),
        ("a.npz", lambda name: np.savez(name, w=W, th=THETA, h=THETA), "both th and h"),
        ("a.npz", lambda name: np.savez(name, w=W, h=THETA[:3]), r"h has shape \(3,\)"),
        ("a.npz", lambda name: np.savez(name, w=W, offset=[1, 2]), "offset must be one number"),
        ("a.npz", lambda name: scipy.sparse.save_npz(name, scipy.sparse.dia_array(W)), "layout is 'dia'"),
        ("a.npz", lambda name: np.savez(name, isingtui_model=1, fields=THETA, clamps=[0]), "one clamp"),
        ("a.mat", lambda name: Path(name).write_bytes(b"MATLAB 7.3".ljust(124) + b"\0\2IM"), "version 7.3"),
        ("a.npz", lambda name: np.savez(name, w=np.array([{}])), "pickled"),
        ("a.npy", lambda name: np.save(name, np.array([{}])), "pickled"),
        ("a.npz", lambda name: np.savez(name, **UNORDERED), "out of order"),
        ("a.mat", lambda name: scipy.io.savemat(name, {"w": 1j * W}), "complex numbers"),
        ("a.npy", lambda name: np.save(name, 1j * W), "real numbers"),
        ("a.npy", lambda name: np.save(name, W[:3]), "square"),
        ("a.npy", lambda name: np.save(name, np.where(W == 2, np.nan, W)), r"w\[2, 3\] = nan"),
    ],
)
def test_bad_arrays(name, save, cause):
    save(name)
    with pytest.raises(FileError, match=f"{name}: .*{cause}"):
        engine.load(name)


def test_fields_are_not_in_two_arrays():
    np.savez("a.npz", w=W + np.eye(4), h=THETA)
    with pytest.raises(FileError, match="both h and the diagonal hold fields"):
        engine.load("a.npz", diagonal="fields")


BANNER = "%%MatrixMarket matrix coordinate real symmetric"


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("a.uai", "", 1, "empty"),
        ("a.uai", PAIR.replace("MARKOV", "BAYES"), 1, "Bayesian network"),
        ("a.uai", "MARKOV / 0 / 0", 2, "no variables"),
        ("a.fg", "0", 1, "no variables"),
        ("a.uai", PAIR.replace("1 2 3 4", "0 0 0 0"), 6, "factor 0 is zero in every state"),
        ("a.uai", PAIR[:-2], 7, "cut short"),
        ("a.uai", PAIR + " / 5", 8, "more after the last table"),
        ("a.uai", PAIR.replace("3", "nan"), 7, "'nan' is not a finite number"),
        ("a.uai", PAIR.replace("3", "-3"), 6, "factor 0 has a negative entry"),
        ("a.uai", PAIR.replace("3", "0"), 6, "factor 0 has a zero in a pair table"),
        ("a.uai", PAIR.replace("2 1 0", "2 1 1"), 6, "factor 0 names one variable twice"),
        ("a.uai", PAIR.replace("2 1 0", "2 1 2"), 5, "no variable '2'"),
        ("a.uai", PAIR.replace("2 2", "2 3"), 3, "variable 1 has 3 states"),
        ("a.uai", PAIR.replace("/ 4 /", "/ 3 /"), 6, "factor 0 needs a table of 4 entries"),
        ("a.uai", "MARKOV / 3 / 2 2 2 / 2 / 1 0 / 3 0 1 2", 6, "factor 1 is on 3 variables"),
        ("a.uai", "MARKOV / 1 / 2 / 2 / 1 0 / 1 0 / 2 0 1 / 2 1 0", 8, "factor 1 rules out .* Z = 0"),
        ("a.uai", "MARKOV / 1 / 2 / 1000000000000 / 1 0", 5, "cut short"),
        ("a.fg", "1 / 2 / 0 1 / 2 2 / 3 / 0 1 / 1 1 / 2 1", 2, "factor 0 has a zero in a pair table"),
        ("a.fg", "1 / 1 / 4 / 3 / 1 / 0 1", 4, "variable 4 of factor 0 has 3 states"),
        ("a.fg", "1 / 1 / 0 / 2 / 2 / 0 1 / 0 2", 6, "comes twice"),
        ("a.fg", "1 / 1 / 0 / 2 / 1 / 2 1", 6, "past the end"),
        ("a.fg", "1000000000000 / 1 / 0 / 2 / 1 / 0 1", 6, "cut short"),
        ("g.txt", "3 3 / 1 2 1 / 2 3 1", 3, "announces 3 edges, but the file has 2"),
        ("g.txt", "3 2 / 1 3 1 / 0 1 1", 2, "no spin '3'. They run from 0 to 2"),
        ("g.txt", "9 5 0 / 1 2 1 / 2 3 1", 1, "may announce 5 edges"),
        ("a.coo", "# vartype=SPIN / 0 1 inf", 2, "'inf' is not a finite number"),
        ("a.coo", "# vartype=REAL / 0 1 1", 1, "vartype must be spin or binary"),
        ("a.json", json.dumps(BQM)[:-9], 1, "not valid JSON"),
        ("a.json", json.dumps(BQM | {"offset": np.nan}).replace('"offset', ' / "offset'), 2, "not finite"),
        ("a.mtx", f"{BANNER} / 3 3 2 / 2 1 0,5 / 3 1 1", 3, "'2 1 0,5' is not an entry"),
        ("a.mtx", f"{BANNER} / 3 3 2 / 2 1 nan / 3 1 1", 3, "'2 1 nan' is not an entry"),
        ("a.mtx", f"{BANNER} / 3 3 40000000 / 2 1 1", 3, "cut short"),
        ("a.mtx", f"{BANNER} / 3 3 1 / 2 1 1 / 3 1 1", 4, "more than the 1 that it announces"),
    ],
)
def test_refusals_name_the_file_the_line_and_the_cause(name, text, line, cause):
    with pytest.raises(FileError, match=f"{name}, line {line}: .*{cause}"):
        engine.load(written(name, text))


def test_dimod_json_must_agree_on_its_size():
    with pytest.raises(FileError, match="disagree on the number of spins"):
        engine.load(written("a.json", json.dumps(BQM | {"num_variables": 4})))


def test_matrix_market_entries_are_not_doubled():
    with pytest.raises(FileError, match="given twice"):
        engine.load(written("a.mtx", f"{BANNER} / 2 2 2 / 2 1 1 / 1 2 1"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.uai", "MARKOV / 1000000000000 / 2 2"),
        ("g.txt", "# huge / 1000000000000 1 / 1 2 1"),
        ("g.txt", "# huge / 5 1000000000000 / 1 2 1"),
        ("a.mtx", f"{BANNER} / 1000000000000 1000000000000 1 / 2 1 1"),
        ("a.mtx", "%%MatrixMarket matrix array real general / 1000000 1000000 / 1"),
    ],
)
def test_huge_claims_in_text_are_refused(name, text):
    with pytest.raises(SizeError, match=f"{name}, line 2: .*past the limit"):
        engine.load(written(name, text))


@pytest.mark.parametrize(("side", "cause"), [(10**6, "past the limit"), (9000, "cut short")])
def test_huge_claims_in_binary_headers_are_refused(tmp_path, side, cause):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (side, side)}
    )
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("w.npy", header.getvalue())
    scipy.io.savemat("a.mat", {"w": np.zeros((7, 7))})
    sides = [np.array([size, size], np.int32).tobytes() for size in (7, side)]
    (tmp_path / "a.mat").write_bytes((tmp_path / "a.mat").read_bytes().replace(*sides))
    for name in ("a.npy", "a.npz", "a.mat"):
        with pytest.raises(engine.EngineError, match=f"{name}: .*{cause}"):
            engine.load(name)


@pytest.mark.parametrize(
    ("name", "text", "settings"),
    [
        ("a.uai", PAIR, {"convention": "energy"}),
        ("a.csv", "a,b,1", {"evidence": "a.evid"}),
        ("a.csv", "a,b,1", {"diagonal": "ignore"}),
        ("a.json", json.dumps(BQM), {"spins": "01"}),
        ("a.csv", "a,b,1", {"spins": "01", "convention": "maxcut"}),
        ("a.csv", "a,b,1", {"symetrize": True}),
    ],
)
def test_a_setting_that_is_not_used_is_an_error(name, text, settings):
    with pytest.raises(SettingError) as refusal:
        engine.load(written(name, text), **settings)
    assert refusal.value.setting == next(iter(settings))


def test_what_is_not_a_text_file(tmp_path):
    (tmp_path / "latin.csv").write_bytes("a,b,1\né,b,2".encode("latin-1"))
    (tmp_path / "empty.npz").touch()
    causes = {"latin.csv": "line 2: .*UTF-8", "empty.npz": "empty", "gone.uai": "No such file", ".": "folder"}
    for name, cause in (causes | {written("a.ods", "PK"): "Save it as .xlsx", None: "path"}).items():
        with pytest.raises(FileError, match=cause):
            engine.load(name)


def test_the_table_of_formats_is_complete_and_light():
    used = {name for row in FORMATS.values() for name in row.settings}
    assert used | {"beta", "format"} == set(Reading.declared())
    for row in FORMATS.values():
        assert callable(row.code().read)
        assert hasattr(row.code(), "write") == row.written
    probe = "import sys, engine.formats.settings; sys.exit('scipy' in sys.modules or 'numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe], check=False).returncode == 0
