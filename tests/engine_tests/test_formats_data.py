"""Tables of observations, as people have them."""

import gzip
from collections import Counter

import numpy as np
import pandas
import pytest
import scipy.io
import scipy.sparse

from engine import AmbiguityError, FileError, ModelError, SettingError, SizeError, load, load_data
from engine.formats import source
from engine.formats.data import dataset, row_counter

X = (np.random.default_rng(0).random((150, 4)) < [0.2, 0.5, 0.6, 0.8]).astype(int)
NAMES = ["sleep", "mood", "pain", "work"]
PATTERNS = Counter(map(tuple, X.tolist()))


def patterns(data):
    return dict(zip(map(tuple, (data.states() > 0).astype(int).tolist()), data.counts.tolist(), strict=True))


def text(words=("0", "1"), separator=",", header=NAMES, rows=X):
    lines = [[words[value] for value in row] for row in rows]
    return "".join(separator.join(line) + "\n" for line in ([header] if header else []) + lines)


def prefixed(table, first):
    return "".join(f"{first(k)},{line}\n" for k, line in enumerate(table.splitlines()))


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        (tmp_path / "data.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_data(tmp_path / "data.csv", **settings)

    return read


SPELLINGS = {
    "0 and 1": text(),
    "no header": text(header=None),
    "±1": text(("-1", "+1"), " "),
    "signs": text(("-", "+"), "", None),
    "decimal commas": text(("0,0", "1,0"), ";"),
    "1 and 2": text(("1", "2"), "\t"),
    "words": text(("No", "YES")) + "\n\n",
    "truth": text(("FALSE", "True"), ", "),
    "any two words": text(("cat", "dog")),
    "quoted": text(('"no, never"', '"yes, often"')),
    "digits": text(separator="", header=None),
    "Windows": "\ufeff" + text().replace("\n", "\r\n"),
    "titles": "Survey of 2021,,,\n,,,\n" + text(),
    "savetxt": "# sleep mood pain work\n" + text(("0.000e+00", "1.000e+00"), " ", None),
    "identifiers": prefixed(text(), lambda k: f"P{k:03}" if k else "who"),
    "remarks": prefixed(text(), lambda k: ["", "late"][k % 2] if k else "Remarks"),
    "pasted": f"```csv\n{text()}```\n",
    "times": prefixed(text(), lambda k: f"{k / 50:.2f}" if k else "seconds"),
    "pandas' index": prefixed(text(), lambda k: k - 1 if k else ""),
    "R's row names": prefixed(text(), lambda k: f'"{k}"').removeprefix('"0",'),
    "counts": "a,b,c,d,count\n" + "".join(f"{','.join(map(str, x))},{k}\n" for x, k in PATTERNS.items()),
    "counted digits": "".join(f"{''.join(map(str, x))} {k}\n" for x, k in PATTERNS.items()),
    "spins in rows": text(header=None, rows=X.T),
    "named rows": prefixed(text(header=None, rows=X.T), NAMES.__getitem__),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(name, read):
    data = read(SPELLINGS[name])
    assert patterns(data) == PATTERNS
    assert list(data.labels) == NAMES or "sleep" not in SPELLINGS[name]
    assert data.spins == ("pm1" if name in ("±1", "signs") else "01")


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_in_many_pieces(name, read, monkeypatch):
    monkeypatch.setattr(source, "_PIECE", 600)
    monkeypatch.setattr(row_counter, "_PENDING_BYTES", 64)
    assert patterns(read(SPELLINGS[name])) == PATTERNS


def test_arrays_frames_and_their_files(tmp_path):
    frame = pandas.DataFrame(X, columns=NAMES)
    np.save(tmp_path / "x.npy", X.astype(bool))
    np.savez(tmp_path / "x.npz", spikes=X.T, rate=0.02)
    scipy.io.savemat(tmp_path / "x.mat", {"spikes": scipy.sparse.csc_array(X * 1.0), "rate": 0.02})
    frame.replace({0: "no", 1: "yes"}).to_excel(tmp_path / "x.xlsx")
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(text().encode()))
    files = [tmp_path / f"x.{suffix}" for suffix in ("npy", "npz", "mat", "xlsx", "csv.gz")]
    others = [frame, frame.astype("category"), frame.assign(id=range(150)), scipy.sparse.csr_array(X)]
    for table in (X, X.T, X.tolist(), 2.0 * X - 1, *others, *files):
        assert patterns(load_data(table)) == PATTERNS


def test_each_coding_is_said_and_can_be_turned(read):
    table = "party,vote\n" + "left,Y\nright,n\nleft,y\n" * 2
    assert read(table).notes == (
        "In column 'party', 'left' is 0 and 'right' is 1.",
        "In column 'vote', 'n' is 0 and 'y' is 1.",
    )
    assert patterns(read(table, ones="left")) == {(1, 1): 4, (0, 0): 2}


@pytest.mark.parametrize("gap", ["", "NA", "?", "nan", "#N/A", ".", "-"])
@pytest.mark.parametrize("first", [False, True])
def test_a_missing_cell_drops_its_row_and_is_counted(gap, first, read):
    row, rows = f"{gap},0,1,1\n", text(header=None)
    data = read(row + rows if first else rows + row)
    assert (patterns(data), data.dropped) == (PATTERNS, 1)
    assert "Dropped 1 of 151 rows for missing cells in '" in data.notes[-1]


def test_missing_cells_of_arrays_and_frames():
    gaps = np.r_[X, [[np.nan, 0, 1, 1]]]
    for table in (
        gaps,
        np.ma.array(np.nan_to_num(gaps), mask=np.isnan(gaps)),
        pandas.DataFrame(gaps, dtype="Int8"),
    ):
        assert (patterns(data := load_data(table)), data.dropped) == (PATTERNS, 1)


@pytest.mark.parametrize("line", [2, 90, 601])
def test_a_third_value_is_refused_with_its_place(line, read, monkeypatch):
    monkeypatch.setattr(source, "_PIECE", 2000)
    lines = text(rows=np.tile(X, (4, 1))).splitlines()
    lines[line - 1] = "0,9,1,1"
    with pytest.raises(AmbiguityError, match=f"line {line}: column 'mood' has a third value, '9'") as caught:
        read("\n".join(lines))
    assert "missing=9" in caught.value.choices
    assert read("\n".join(lines), missing=9).dropped == 1
    assert read("\n".join(lines), ignore="mood").rows == 600


def test_a_third_value_in_a_first_row_is_no_header(read):
    with pytest.raises(AmbiguityError, match="third value"):
        read("7,1\n" + text(header=None, rows=X[:, :2]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(("", "x")), "every row has a missing cell|has only 'x' and 'blank'"),
        ("a,b\n0,1\n1,9\n0,1\n1,9\n", "'1', '9', which may not be its two states"),
        (text(header=None, rows=np.tile(X, 5)[:15]), "spins_in=rows"),
        (text() + "0,1,0,1,1\n", "line 152: this row has more cells"),
        (text(separator="", header=None) + "101\n", "line 151: this row has 3 digits"),
        (text(header=["a", "b", "a", "c"]), "two columns are named 'a'"),
        ("a,b,count\n0,1,5\n1,0,2.5\n1,1,3\n", "line 3: '2.5' is not a count"),
        ("a,b,p\n0,0,0.1\n0,1,0.2\n1,0,0.25\n1,1,0.45\n", "column 'p' has a third value"),
        ("# nothing\n", "empty"),
        ("a,b\n0,?\n?,1\n1,?\n?,0\n", "every row has a missing cell"),
        ("a,b\n", "no rows of data"),
        (text(("nein", "ja"), header=["a", "b", "c", "ü"]).encode("cp1252"), "encoding=cp1252"),
    ],
)
def test_doubts_are_not_settled_in_silence(content, message, read):
    with pytest.raises(FileError, match=message):
        read(content)


def test_a_model_and_observations_are_not_taken_for_each_other(tmp_path):
    (tmp_path / "pair.uai").write_text("MARKOV\n2\n2 2\n1\n2 0 1\n4\n2 1 1 2\n")
    with pytest.raises(FileError, match="this is a model"):
        load_data(tmp_path / "pair.uai")
    (tmp_path / "survey.csv").write_text(prefixed(text(("no", "yes")), lambda row: row or "id"))
    with pytest.raises(FileError, match=r"cannot tell which columns.*fit a model to them"):
        load(tmp_path / "survey.csv")


def test_settings_choose_the_columns(read):
    assert read(text(), columns="work,1").labels == ("work", "sleep")
    assert patterns(read(text(("", "x")), zeros="blank")) == PATTERNS
    assert read(text() + ",,,\n,,,\n").notes[0] == "Skipped 2 empty rows."
    with pytest.raises(SettingError, match="Did you mean sleep"):
        read(text(), ignore="slep")
    with pytest.raises(SettingError, match="read already"):
        load_data(read(text()), ignore="sleep")
    with pytest.raises(SettingError, match="counts must name one column"):
        read(text(), counts="sleep,mood")
    with pytest.raises(FileError, match="no column with two values"):
        read(text(), ignore=NAMES)


def test_the_table_in_an_archive_is_the_only_one_or_the_one_named(tmp_path):
    np.savez(path := tmp_path / "data.npz", before=X, after=X[:9], weights=np.ones(4))
    assert patterns(load_data(path, variable="before")) == PATTERNS
    with pytest.raises(AmbiguityError, match="variable=after"):
        load_data(path)
    with pytest.raises(SettingError, match="Did you mean after"):
        load_data(path, variable="aftr")
    np.savez(path, weights=np.ones(4))
    with pytest.raises(FileError, match="no table"):
        load_data(path)


@pytest.mark.parametrize(
    "table",
    [[0, 1, 1], [[0, 1], [1]], np.zeros((0, 3)), [[0, 1], [1, 2], [2, 0], [0, 0]], np.zeros((3, 2), "i4,i4")],
)
def test_arrays_that_are_no_tables_of_spins(table):
    with pytest.raises(ModelError):
        load_data(table)


def test_limits(read, monkeypatch):
    with pytest.raises(SizeError, match="2,001 columns"):
        load_data(np.eye(2001, dtype=bool)[:3], spins_in="columns")
    with pytest.raises(SizeError, match="counts add up"):
        read("a,count\n0,900000000000000\n1,900000000000000\n")
    monkeypatch.setattr(dataset, "MAX_CELLS", 64)
    with pytest.raises(SizeError, match="distinct rows"):
        load_data(X)


@pytest.mark.parametrize(
    "words",
    [("low", "high"), ("Inactive", "active"), ("unwell", "well"), ("mildly disagree", "mildly agree")],
)
def test_a_word_that_denies_the_other_is_the_zero(read, words):
    assert patterns(read(text(words))) == PATTERNS
    assert load_data([[word] for word in words], ones=words[0]).codings[0].high == words[0].lower()


@pytest.mark.parametrize("name", ["n", "freq"])
def test_a_column_of_ones_and_twos_like_the_others_is_no_count(read, name):
    assert patterns(read(text(("1", "2"), header=[*NAMES[:3], name]))) == PATTERNS
