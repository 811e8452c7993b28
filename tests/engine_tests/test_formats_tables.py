"""Tables as people and their programs save them: the clean file's model, or a message with the cause."""

from math import cosh, log

import numpy as np
import pytest

import engine
from engine import AmbiguityError, FileError
from tests.engine_tests.test_formats import W, in_scratch_folder, written  # noqa: F401
from tests.truth import brute_force

R_MATRIX = '"","a","b" / "a",0,0.5 / "b",0.5,0'


def contents(model):
    ends = zip(model.edges.first, model.edges.second, model.weights, strict=True)
    return model.labels, {(int(i), int(j)): w for i, j, w in ends}


def answer(name, text, **settings):
    return contents(engine.load(written(name, text), **settings))


@pytest.mark.parametrize(
    "text",
    [
        R_MATRIX,
        "\ufeff" + R_MATRIX,
        R_MATRIX.replace(" / ", "\r\n"),
        R_MATRIX.replace(" / ", "\r"),
        R_MATRIX.replace(",", ";").replace(".", ","),
        '\ufeffWeights of study 2;;\r\n"";"a";"b"\r\n"a";0;0,5\r\n"b";0,5;0\r\n;;\r\n;;\r',
        f"My network / {R_MATRIX}",
        f"Run,12 / ,, / {R_MATRIX} / ,, /  / ",
        '"a" "b" / "a" 0 0.5 / "b" 0.5 0',
        "Model 3 / a b / 0 0.5 / 0.5 0",
        "a,b / 0,0.5 / 0.5,0",
        "name\ta\tb / a\t0\t0,5 / b\t0,5\t0",
        ",b,a / a,0.5,0 / b,0,0.5",
        ",A,B / a,0,0.5 / b,0.5,0",
        ",a,b / a,, / b,0.5,",
        ",a,b,note / a,0,0.5,checked / b,0.5,0,",
        ",,, / ,,a,b / ,a,0,0.5 / ,b,0.5,0",
        '"","a","b" / "1",0,0.5 / "2",0.5,0',
        "a,b,0.5",
        "a b 0,5",
        "a , b ,\t5e-1 ,,",
        'a,b,"0,5"',
        "a|b|.5",
        "a\t\tb\t\t0.5",
        "0,1,2 / a,b,0.5",
        ",0,1,2 / 0,a,b,0.5",
        "Our couplings, 2024 / a,b / 0,0.5 / 0.5,0",
        "n = 2 / a b 0.5",
        "a b 0.5 # a remark / b a 0.5",
        "a,b,0.5,first",
        "sep=; / Source;Target;Weight / a;b;0,5",
        "weight,note,to,from / 0.5,x,b,a",
        "score,gene,partner / 0.5,a,b",
        "Edges found in run 7 / gene_1,gene_2,score / a,b,0.5",
        "A list of our edges / a b 0.5",
        ",source,target,weight / 0,a,b,0.5",
        '"from" "to" "weight" / "1" "a" "b" 0.5',
        "# w i j / 0.5 a b",
        'i,j,w,note / a,b,0.5,"two / lines"',
    ],
)
def test_one_edge_however_it_is_saved(text):
    model = engine.load(written("a.csv", text))
    assert contents(model) == (("a", "b"), {(0, 1): 0.5})
    assert brute_force(model).log_z == pytest.approx(log(4 * cosh(0.5)))


@pytest.mark.parametrize(
    "text",
    [
        "0 0.5 0 -1 / 0.5 0 0.25 0 / 0 0.25 0 2 / -1 0 2 0",
        "0 0,5 0 −1 / 0,5 0 0,25 0 / 0 0,25 0 2 / −1 0 2 0",
        "Couplings of our small model /   0\t0.5  0 -1 / 0.5 0\t0.25 0 / 0 0.25 0 2 / -1 0 2 0",
        "0,0.5,0,-1 / 0,0,0.25,0 / 0,0,0,2 / 0,0,0,0",
        "0 / 0.5 0 / 0 0.25 0 / -1 0 2 0",
        "0 0.5 0 -1 / 0 0.25 0 / 0 2 / 0",
        ",0.5,0,-1 / 0.5,,0.25,0 / 0,0.25,,2 / -1,0,2,",
        "0,1,2,3 / 0,0.5,0,-1 / 0.5,0,0.25,0 / 0,0.25,0,2 / -1,0,2,0",
        ",0,1,2,3 / 0,0,0.5,0,-1 / 1,0.5,0,0.25,0 / 2,0,0.25,0,2 / 3,-1,0,2,0",
        "id,0,1,2,3 / 0,0,0.5,0,-1 / 1,0.5,0,0.25,0 / 2,0,0.25,0,2 / 3,-1,0,2,0",
        "0 1 0.5 / 1 2 0.25 / 3 0 -1 / 2 3 2",
        "J,i,j / 0.5,0,1 / 0.25,1,2 / -1,3,0 / 2,2,3",
        "I,J,j / 0,1,0.5 / 1,2,0.25 / 3,0,-1 / 2,3,2",
        "0.0e+00 1.0e+00 0.5 / 1.0 2.0 0.25 / # 1 3 9 / 3 00 -1 / 2 3 2",
    ],
)
def test_four_numbered_spins_however_they_are_saved(text):
    model = engine.load(written("a.txt", text))
    assert np.array_equal(model.couplings.toarray(), W)
    assert not model.labelled


def test_the_origin_says_how_the_file_was_read():
    model = engine.load(written("a.csv", "a,b,1 / b,c,2"))
    assert model.origin == "edge table, couplings, ±1 spins, 3 labels"
    model = engine.load(written("a.csv", "Title / a,b,1 / b,a,1 / # b,c,2"), spins="01", convention="energy")
    notes = "energies, 0/1 variables, 1 title line skipped, 1 commented row skipped, 1 repeat counted once"
    assert notes in model.origin


def test_spins_are_the_identifiers_that_appear():
    assert answer("a.txt", "10 9 1 / 9 200 2") == (("9", "10", "200"), {(0, 1): 1, (0, 2): 2})
    assert answer("a.txt", "10 b 1 / b 9 2")[0] == ("10", "b", "9")
    assert answer("a.txt", '1_0 "x y" 1 / NA 1_0 2')[0] == ("1_0", "x y", "NA")
    assert answer("a.csv", "source,target,weight / [red]a,=b,0.5") == (("[red]a", "=b"), {(0, 1): 0.5})


def test_a_loop_is_a_field():
    assert engine.load(written("a.txt", "1 2 1 / 2 2 0.5 / 7 7 0 / 1 1 -1")).fields.tolist() == [-1, 0.5, 0]
    with pytest.raises(FileError, match=r"line 2: .*to itself"):
        engine.load("a.txt", convention="maxcut")


def test_symmetrize_averages():
    assert answer("a.txt", "0 1 / 0.2 0", symmetrize=True)[1] == {(0, 1): 0.6}
    assert answer("a.txt", "a b 1 / b a 0.2 / b c 1", symmetrize=True)[1] == {(0, 1): 0.6, (1, 2): 0.5}


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("0 1 0.5 / 1 2 0.5 / 0 2 0.5", {(0, 1): 0.5, (0, 2): 0.5, (1, 2): 0.5}),
        ("0 1 2 / 1 0 3 / 2 3 0", {(0, 1): 1, (0, 2): 2, (1, 2): 3}),
        ("0 -1 1 / -1 0 1 / 1 1 0", {(0, 1): -1, (0, 2): 1, (1, 2): 1}),
        ("u,v,w / 0,0.5,0 / 0.5,0,1 / 0,1,0", {(0, 1): 0.5, (1, 2): 1}),
        ("u,v,w / 0,1,1 / 1,0,1 / 1,1,0", {(0, 1): 1}),
    ],
)
def test_three_columns_with_one_sensible_reading(text, edges):
    assert answer("a.txt", text)[1] == edges


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("0 1 1 / 1 0 1 / 1 1 0", {"format=matrix": [1, 1, 1], "format=edges": [1]}),
        ("a 0 1 / b 1 0", {"format=matrix": [1], "format=edges": [1]}),
        ("1 0.5 / 0.5 2", {"diagonal=fields": [0.5], "diagonal=ignore": [0.5]}),
        ("a;b;1,234", {"decimal=point": [1234], "decimal=comma": [1.234]}),
        ("a;b;0,5 / b;c;1.234", {"decimal=comma": [0.5, 1234]}),
        ("from,to,r,p / a,b,0.5,0.01", {"columns=1,2,3": [0.5], "columns=1,2,4": [0.01]}),
        ("a,b,1 / b.,a,1", {"case=ignore": [1], "case=keep": [1, 1]}),
        ("a,b,1 / b\u200b,a,1", {"case=ignore": [1], "case=keep": [1, 1]}),
        ("a,b,1 / B,a,1", {"case=ignore": [1], "case=keep": [1, 1]}),
    ],
)
def test_ambiguous_tables_ask_and_take_the_answer(text, readings):
    with pytest.raises(AmbiguityError) as asked:
        engine.load(written("a.txt", text))
    assert set(readings) <= set(asked.value.choices)
    for choice, weights in readings.items():
        assert engine.load("a.txt", **dict([choice.split("=")])).weights.tolist() == weights


def test_the_diagonal_is_fields_or_nothing():
    written("a.txt", "1 0.5 / 0.5 2")
    assert engine.load("a.txt", diagonal="fields").fields.tolist() == [1, 2]
    assert engine.load("a.txt", diagonal="ignore").fields.tolist() == [0, 0]


def test_columns_by_name():
    assert answer("a.csv", "x,y,z,t / 1,2,3,4", columns="T,x,y") == (("1", "4"), {(0, 1): 2})
    for columns, cause in {"x,y,w": "no column 'w'", "x,y,y": "three different columns"}.items():
        with pytest.raises(engine.SettingError, match=cause):
            engine.load("a.csv", columns=columns)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (" / ", 1, "empty"),
        ("source,target,weight", 1, "found none"),
        ("0 1 / 0.2 0", 2, r"w\[0, 1\] = 1.0, but w\[1, 0\] = 0.2.*symmetrize=true"),
        ("0 0.5 1 / 0.5 0 1", 2, "cut short"),
        ("0 0.5 1 2 / 0.5 0 1 2 / 1 1 0 2 / 2 2", 4, "has 2 numbers, and others have 4"),
        (",a,b,c / a,0,1,2 / b,1,0,3", 3, "cut short"),
        (",a,b / a,0,nan / b,nan,0", 2, "'nan' is not a finite number"),
        (",a,a / a,0,1 / a,1,0", 3, "'a' is repeated"),
        (",a,b,c / b,0,1,1 / a,1,0,1 / d,1,1,0", 2, "need the same names"),
        ("a,b,1 / c,d,1 / b,a,2", 3, "is 2.0 here, but 1.0 on line 1"),
        ("a,a,1 / a,a,2", 2, "the field on 'a'"),
        ("a,b,1 / b,c", 2, "cut short"),
        ("a,b,1 / b,,1", 2, "name is missing"),
        ("a,b,nan / c,d,1", 1, "'nan' is not a finite number"),
        ("a,b,oops / b,c,1", 1, "'oops' is not a finite number"),
        ("a,b / b,c,1", 1, "no weight"),
        ("x,y, / b,c,1", 1, "no weight"),
        ("x,y,O.5 / b,c,1", 1, "'O.5' is not a finite number"),
        ("a,b,1 / source,target,weight / b,c,1", 2, "'weight' is not a finite number"),
        ("a,b,1 / b,c,oops / c,d,1", 2, "'oops' is not a finite number"),
        ("a,b,1 / b,c,1_0", 2, "'1_0' is not a finite number"),
        ("a,b,1 / b,c,1e300", 2, "past the limit"),
        ("a;b;0,5 / b;c;0.5", 2, "one decimal mark"),
        ("source,target,weight / 1,2,0,5", 2, "4 cells where 3 are expected"),
        ("a,b,0,5 / b,c,0,25", 1, "4 cells"),
        ("1,2,1 / 2,NaN,1 / 2,3,1 / 3,4,1", 2, "'NaN' is not a spin's number"),
        ("Run number 3 / 1 2 1 / 2 3 1", 1, "If this is a title"),
        ("a,b,1 / #tag,b,1", 2, "a comment or a row"),
        ("b,# of pets,1 / # of pets,c,1", 2, "a comment or a row"),
        ('a,b,1 / "b,c,1 / c,d,1', 2, "quotation mark"),
        ("# offset: soon / a,b,1", 1, "'soon' is not a finite number"),
        ("# clamp: c +1 / a,b,1", 1, "a clamp is a spin's label"),
        ("# clamp: a +1 / # clamp: a -1 / a,b,1", 2, "both its states"),
        ("# offset: 1 / # offset: 2 / a,b,1", 2, "already given on line 1"),
        ("source,target / 0,1 / 1,2 / 2,3 / 3,4", 1, "no column of weights"),
        (" / ".join([*(f",a,b{k},1" for k in range(60)), "a,c,1"]), 61, "starts further left"),
    ],
)
def test_refusals_name_the_file_the_line_and_the_cause(text, line, cause):
    with pytest.raises(FileError, match=f"a.csv, line {line}: .*{cause}"):
        engine.load(written("a.csv", text))


def test_lines_are_counted_through_a_long_file():
    rows = [f"{i},{i + 1},0.5" for i in range(80_000)]
    with pytest.raises(FileError, match=r"line 80003: .* on line 70003"):
        engine.load(written("a.csv", "\n".join(["# chain", "", *rows, "70001,70000,1"])))


@pytest.mark.parametrize(
    "text",
    [
        "0.5 / -1 / 2",
        "0,5 / -1 / 2,0",
        "theta / 0,5 / -1,0 / 2,0",
        "0.5 -1 2",
        "c,a,b / 2,0.5,-1",
        "c 2 / a 0.5 / b -1",
        "Node;Threshold / C;2 / a;0,5 / b;-1",
        "theta,se,node / 0.5,0.1,a / 2,0.1,c / -1,0.1,b",
        '"","x" / "1",0.5 / "2",-1 / "3",2',
        ",0 / 0,0.5 / 1,-1 / 2,2",
        ",0 / c,2 / a,0.5 / b,-1",
    ],
)
def test_fields_in_order_or_by_label(text):
    model = engine.load(written("a.csv", "a,b,1 / b,c,1"), fields=written("h.csv", text))
    assert model.fields.tolist() == [0.5, -1, 2]


def test_fields_by_number_and_from_an_array():
    written("a.txt", "5 7 1"), np.save("h.npy", [[1], [2]])
    assert engine.load("a.txt", fields=written("h.txt", "7 2 / 5 1")).fields.tolist() == [1, 2]
    assert engine.load("a.txt", fields="h.npy", convention="energy").fields.tolist() == [-1, -2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 / 2", "2 fields for a model of 3 spins"),
        ("1 / 2 / 3 / 4", "4 fields for a model of 3 spins"),
        ("nan / 1 / 2 / 3", "'nan' is not a finite number"),
        ("a,1 / b,2", "no field for 'c'"),
        ("a,1 / b,2 / d,3", "no spin 'd'"),
        ("a,1 / b,2 / a,3", "already has a field, on line 1"),
    ],
)
def test_fields_that_do_not_match(text, cause):
    with pytest.raises(FileError, match=rf"h\.csv, line \d: .*{cause}"):
        engine.load(written("a.csv", "a,b,1 / b,c,1"), fields=written("h.csv", text))


def test_fields_are_not_given_twice():
    with pytest.raises(FileError, match="fields of its own"):
        engine.load(written("a.csv", "a,b,1 / a,a,1"), fields=written("h.csv", "1 / 2"))
