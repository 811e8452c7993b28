"""Tables with the habits of pandas, R and networkx."""

import pytest

import engine
from engine import AmbiguityError, FileError
from tests.engine_tests.test_formats import in_scratch_folder, written  # noqa: F401
from tests.engine_tests.test_formats_tables import answer

PATH = {(0, 1): 0.5, (1, 2): -1}


@pytest.mark.parametrize(
    "text",
    [
        ",0,1,2 / 0,1,2,0.5 / 1,2,3,-1",
        ",0,1,2 / 0,1,2,0.5 / 1,2,3,-1 / 2,1,3,0",
        ",,0 / 1,2,0.5 / 2,3,-1",
        "level_0,level_1,0 / 1,1,0 / 1,2,0.5 / 2,1,0.5 / 2,3,-1",
        ",level_0,level_1,0 / 0,1,2,0.5 / 1,2,3,-1",
        '"","V1","V2","V3" / "1",1,2,0.5 / "2",2,3,-1',
        '"V1" "V2" "V3" / "1" 1 2 0.5 / "2" 2 3 -1 / "3" 1 3 0',
        "1 2 {'weight': 0.5} / 2 3 {'weight': -1}",
        "1,2,{'colour': 'a, b', 'weight': np.float64(0.5)} / 2,3,{'weight': -1, 'old weight': 7}",
    ],
)
def test_a_numbered_path(text):
    assert answer("a.txt", text) == (("1", "2", "3"), PATH)


@pytest.mark.parametrize("weights", [("0.5", "-1"), ("{'weight': 0.5}", "{'weight': -1}")])
def test_a_networkx_grid_has_tuples_for_names(weights):
    text = "(0, 0) (0, 1) {} / (0, 1) (1, 1) {}".format(*weights)
    assert answer("a.edgelist", text) == (("(0, 0)", "(0, 1)", "(1, 1)"), PATH)


@pytest.mark.parametrize("attributes", ["{}", "{'J': 1}"])
def test_a_networkx_edge_needs_a_weight(attributes):
    with pytest.raises(FileError, match=r"line 2: .*no attribute 'weight'"):
        engine.load(written("a.txt", f"# graph / a b {attributes} / c d {{'weight': 1}}"))


def test_three_numbered_rows_may_be_a_qubo_matrix():
    with pytest.raises(AmbiguityError, match="format=matrix"):
        engine.load(written("a.csv", ",0,1,2 / 0,1,2,5 / 1,2,3,-1 / 2,1,3,0"), convention="qubo")


@pytest.mark.parametrize(
    "text",
    [
        '"","a","b","c" / "a",NA,0.5,0 / "b",0.5,NA,-1 / "c",0,-1,NA',
        "a b c / NA 0.5 0 / 0.5 NA -1 / 0 -1 NA",
        ",a,b,c / a,-,0.5,0 / b,,-,-1 / c,,,-",
        ",a,b,c / a,—,, / b,0.5,—, / c,0,-1,—",
    ],
)
def test_a_diagonal_may_be_marked_as_absent(text):
    assert answer("a.txt", text) == (("a", "b", "c"), PATH)


def test_a_missing_coupling_is_not_zero():
    with pytest.raises(FileError, match="line 2: 'NA' is not a finite number"):
        engine.load(written("a.csv", ",a,b,c / a,0,NA,1 / b,NA,0,1 / c,1,1,0"))


def test_stacked_names_are_not_spins():
    assert answer("a.csv", "level_0,level_1,0 / a,b,0.5 / b,c,-1") == (("a", "b", "c"), PATH)


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2 / 1,2,1 / 2,3,-1",
        "0,1,2 / 1,2,0.52731 / 2,3,-1.0",
        "0\t1\t2 / 1.0\t2.0\t0.5 / 2.0\t3.0\t-1.0",
        "My couplings / 0 1 2 / 1 2 0.5 / 2 3 -1",
    ],
)
def test_a_first_row_0_1_2_asks(text):
    with pytest.raises(AmbiguityError, match="header=yes"):
        engine.load(written("a.csv", text))
    assert engine.load("a.csv", header="yes").labels == ("1", "2", "3")
    assert engine.load("a.csv", header="no").couplings[0, 1] == 2


def test_a_matrix_may_start_with_0_1_2():
    assert answer("a.csv", "0,1,2 / 1,0,0.50000 / 2,0.50000,0.0")[1] == {(0, 1): 1, (0, 2): 2, (1, 2): 0.5}


def test_header_no_makes_the_first_row_data():
    with pytest.raises(FileError, match="line 1: 'oops' is not a finite number"):
        engine.load(written("a.csv", "x,y,oops / a,b,1"), header="no")


def test_a_matrix_with_numbered_rows_and_no_header():
    assert answer("a.csv", "1,0,0.5,0 / 2,0.5,0,-1 / 3,0,-1,0") == (("1", "2", "3"), PATH)


@pytest.mark.parametrize("text", ["0 / 0.5 / -1.0 / 2.0", "0,1,2 / 0.5,-1,2", ",0,1,2 / 0,0.5,-1,2"])
def test_fields_under_pandas_numbers(text):
    model = engine.load(written("a.csv", "a,b,1 / b,c,1"), fields=written("h.csv", text))
    assert model.fields.tolist() == [0.5, -1, 2]


def test_one_field_too_many_is_not_taken_for_a_header():
    with pytest.raises(FileError, match="4 fields for a model of 3 spins"):
        engine.load(written("a.csv", "a,b,1 / b,c,1"), fields=written("h.csv", "0 / 0.1 / 0.2 / 0.3"))
