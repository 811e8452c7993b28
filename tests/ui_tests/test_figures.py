import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from engine.methods import METHODS
from isingtui import charset
from isingtui.figures import matplotlib_figure, strokes, terminal
from isingtui.figures.data import Axis, AxisLine, Picture, Plot, Series, floats, matrix_picture
from isingtui.figures.inks import COOL, PALETTE, WARM, Look, ink_of
from isingtui.figures.scales import scales

NUMBERS = st.floats() | st.floats(-2, 2) | st.sampled_from([0.0, 1.0, 1 + 1e-15, 1e-320, 1e308])
LOOKS = st.builds(Look, st.booleans(), st.booleans(), st.booleans())


@st.composite
def series(draw):
    size = draw(st.integers(0, 30))
    x, y, low, high = (floats(draw(st.lists(NUMBERS, min_size=size, max_size=size))) for _ in range(4))
    style = draw(st.sampled_from(["line", "points", "marked", "guide"]))
    spread = draw(st.sampled_from([None, (low, high)]))
    return Series("[b]s", x, y, WARM, style, spread, draw(st.sampled_from(["", "c=1"])))


AXES = st.builds(Axis, st.just("axis"), st.booleans(), whole=st.booleans()) | st.just(
    Axis("axis", low=0, high=1)
)
AXES |= st.just(Axis("axis", log=True, low=1, high=20))
RULES = st.builds(AxisLine, st.sampled_from("xy"), NUMBERS)
PLOTS = st.builds(Plot, st.just("t"), AXES, AXES, st.lists(series(), max_size=3), st.lists(RULES, max_size=2))


def text_of(figure, width=60, height=16, look=Look()):  # noqa: B008
    return [
        "".join(segment.text for segment in line) for line in terminal.draw(figure, width, height, look).lines
    ]


@settings(max_examples=300)
@given(PLOTS, st.integers(0, 120), st.integers(0, 40), LOOKS)
def test_any_plot_at_any_size_is_drawn_within_its_box(plot, width, height, look):
    lines = text_of(plot, width, height, look)
    assert len(lines) <= height
    assert all(cell_len(line) <= max(width, 1) for line in lines)


@given(st.integers(1, 300), st.integers(1, 300), st.integers(16, 120), st.integers(4, 40), LOOKS)
def test_any_picture_fits(rows, columns, width, height, look):
    values = np.random.default_rng(rows).normal(size=(rows, columns))
    lines = text_of(Picture("t", values, "w"), width, height, look)
    assert 2 <= len(lines) <= height
    assert all(cell_len(line) <= width for line in lines[1:])


def test_a_cell_under_a_gap_is_drawn():
    values = np.tile([[np.nan], [1.0]], (3, 16))
    assert text_of(Picture("t", values, "m", spins=np.zeros((6, 16), int)), 16, 4)[1:] == ["▄" * 16] * 3


def test_points_land_beside_their_ticks_on_a_log_axis():
    points = Series("", floats([0, 1, 2]), floats([1e-10, 1e-5, 1]), COOL, "points")
    lines = text_of(Plot("t", Axis("x"), Axis("y", log=True), (points,)))
    marked = {line.split("┤")[0].strip(): line.index(COOL.marker) for line in lines if COOL.marker in line}
    assert list(marked) == ["1", "1e-5", "1e-10"]
    assert marked["1"] > marked["1e-5"] > marked["1e-10"]


def test_ticks_are_round():
    line = Series("", floats([0.03, 0.97]), floats([952.6401, 952.6452]), COOL)
    x, y = scales(Plot("t", Axis("x"), Axis("y"), (line,)))
    assert [label for _, label in x.ticks(5)] == ["0.2", "0.4", "0.6", "0.8"]
    assert [label for _, label in y.ticks(3)] == ["952.642", "952.644"]


def test_a_line_is_cut_where_it_leaves_the_plot_or_has_a_gap():
    stroke = strokes.line(floats([0, 0.25, 0.5, 0.7, 0.9, 1]), floats([0, 2, 0, np.nan, 1, 1]), 80)
    np.testing.assert_allclose(stroke.x, [0, 0.125, 0.375, 0.5, 0.9, 1], atol=1e-6)
    assert stroke.breaks == [0, 2, 4]


def test_thinning_keeps_a_lone_spike():
    y = np.full(100_000, 0.5)
    y[31_415] = 1
    stroke = strokes.line(np.linspace(0, 1, len(y)), y, 50)
    assert len(stroke.x) <= 102
    assert stroke.y.max() == 1


def test_a_large_matrix_keeps_its_strongest_entries():
    rows, columns = np.array([0, 1, 5000]), np.array([9998, 9999, 5001])
    picture = matrix_picture("t", "w", 10_000, rows, columns, floats([0.5, -2, 1]), mirror=True)
    assert (picture.values[0, -1], picture.values[-1, 0], picture.values[125, 125]) == (-2, -2, 1)


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_files_carry_their_command(kind, start):
    plot = Plot("t", Axis("x"), Axis("y", log=True), (Series("s", floats([1, 2]), floats([0, 5]), COOL),))
    matplotlib_figure.write(
        [plot, Picture("p", np.eye(3), "w")], file := io.BytesIO(), kind, "isingtui solve chain"
    )
    assert file.getvalue().startswith(start)
    assert b"isingtui solve chain" in file.getvalue()


def test_inks_differ_without_colour_and_without_unicode():
    assert len({ink_of(method) for method in METHODS if method != "auto"}) == len(METHODS) - 1
    for part in ("on_dark", "on_light", "paper_marker"):
        assert len({getattr(ink, part) for ink in PALETTE}) == len(PALETTE)
    assert len(
        {ink.marker if ink.marker.isascii() else charset.stand_in(ink.marker) for ink in PALETTE}
    ) == len(PALETTE)


def test_every_character_that_the_product_uses_has_a_stand_in():
    used = {c for path in Path(charset.__file__).parent.rglob("*.py") for c in path.read_text("utf-8")}
    assert {c for c in used if not c.isascii() and "?" in charset.stand_in(c)} == set()
