"""What is drawn is true of the numbers, and can be read."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
from engine.families import FAMILIES
from engine.methods import METHODS
from isingtui import charset, plot
from isingtui.figures import cursor, maps, matplotlib_figure, mixing, solve, terminal
from isingtui.figures.data import Axis, AxisLine, Picture, Plot, Series, floats, matrix_picture
from isingtui.figures.inks import COOL, PALETTE, WARM, Look, ink_of
from isingtui.figures.sweep import curves
from isingtui.reports.solve_text import NOT_CONVERGED, status_column
from isingtui.tables import Column, TextTable, with_error
from tests.ui_tests.test_figures import LOOKS, PLOTS, text_of

X = np.linspace(0, 1, 10)
PLACES = np.arange(1.0, 26)
NAMED = Plot(
    "t",
    Axis.of_names("pair", [f"pair {letter}" for letter in "abcdefghijklmnopqrstuvwxy"]),
    Axis("w"),
    (Series("", PLACES, PLACES, COOL, "points", (PLACES - 2, PLACES + 2)),),
)


def body(figure, width=60, height=16, **look):
    """The segments inside the axes."""
    lines = terminal.draw(figure, width, height, Look(**look)).lines
    return [part for line in lines if any("┤" in s.text or "│" in s.text for s in line) for part in line]


def count(segments, symbol):
    return sum(segment.text.count(symbol) for segment in segments)


@pytest.fixture(scope="module")
def sweep():
    values = {"beta": "0.1:1:4", "c": f"{0.1 + 0.2!r},0.6,0.9", "n": 8, "max_iterations": 60}
    return engine.sweep("signed", instances=4, workers=1, **values)


@settings(max_examples=60)
@given(st.floats(-50, 50), st.floats(1e-6, 100), st.integers(9, 45), st.booleans())
def test_equal_steps_are_equally_many_rows_apart(low, span, height, log):
    y = 10 ** floats([low, low + span + 2]) if log else floats([low, low + span])
    lines = text_of(Plot("t", Axis("x"), Axis("y", log), (Series("", X[:2], y, COOL, "points"),)), 70, height)
    ticks = {row: float(line.split("┤")[0]) for row, line in enumerate(lines) if "┤" in line}
    rows, values = np.array([*ticks]), np.log10([*ticks.values()]) if log else np.array([*ticks.values()])
    assert len(set(np.diff(rows))) == 1
    step = (values[1] - values[0]) / (rows[1] - rows[0])
    marked = np.array([row for row, line in enumerate(lines) if COOL.marker in line])
    drawn = values[0] + step * (marked[::-1] - rows[0])
    np.testing.assert_allclose(drawn, np.log10(y) if log else y, rtol=0, atol=0.501 * abs(step))


def test_every_point_has_its_marker():
    x = np.linspace(0, 1, 20)
    line = Series("", x, x**2, COOL, "marked")
    assert count(body(Plot("t", Axis("x"), Axis("y"), (line,)), 50), COOL.marker) == 20


@pytest.mark.parametrize("style", ["line", "marked"])
def test_coinciding_curves_both_show(style):
    both = Plot("t", Axis("x"), Axis("y"), tuple(Series("", X, X, ink, style) for ink in (COOL, WARM)))
    for ink in (COOL, WARM):
        assert sum(len(s.text) for s in body(both) if s.style == Look().style(ink)) > 15
        assert count(body(both, shaded=False), ink.marker) >= 4


def test_a_legend_names_what_is_drawn_and_a_point_shows_on_a_curve():
    here = Series("here", X[-1:], X[-1:], WARM, "points")
    figure = Plot("t", Axis("x"), Axis("y"), (Series("curve", X, X, COOL), here))
    assert count(body(figure), WARM.marker) == 1
    figure = replace(figure, series=(figure.series[0], replace(here, y=floats([None]))))
    assert text_of(figure)[0].split() == ["↑", "y", COOL.marker, "curve"]


def test_a_plot_that_waits_for_the_methods_does_not_blame_them():
    comparison = engine.compare(engine.generate("chain", n=3), ["exact"])
    assert solve.means(comparison).blank == "No method has given this so far."


def test_an_error_has_two_digits_after_it_is_rounded():
    assert with_error(0.5033, 0.000999, sampled=True) == "0.5033 ±0.0010"


def test_the_better_cloud_is_on_top_unless_the_other_is_stressed():
    wide, tight = solve.cloud("wide", X, X + 0.001, WARM), solve.cloud("tight", X[:4], X[:4], COOL)
    clouds = Plot("t", Axis("x"), Axis("y"), (wide, tight))
    assert (count(body(clouds), WARM.marker), count(body(clouds), COOL.marker)) == (6, 4)
    covered = body(replace(clouds, series=(wide, solve.cloud("all", X, X, COOL))))
    assert (count(covered, WARM.marker), count(covered, COOL.marker)) == (3, 7)
    assert count(body(clouds.stressing(lambda series: series is wide)), WARM.marker) == 10
    dimmed = body(clouds.stressing(lambda series: series is tight))
    assert {s.style.dim for s in dimmed if WARM.marker in s.text} == {True}


def test_an_outlier_is_marked_at_the_edge_and_does_not_stretch_the_axis():
    comparison = engine.compare(engine.generate("gaussian", n=10, beta=0.3), ["mf"], workers=1)
    wild = comparison.results["mf"].correlations.copy()
    wild[0, 1] = 10
    comparison.results["mf"] = replace(comparison.results["mf"], correlations=wild)
    figure = solve.correlations(comparison)
    assert figure.y.high <= 1
    assert count(body(figure), "↑") == 1
    assert "off scale" in text_of(figure)[0]


@pytest.mark.parametrize("width", [39, 52, 100])
def test_a_legend_of_every_method_takes_one_row_and_cuts_no_name(width):
    series = tuple(Series(row.label, X, X, ink_of(name), "points") for name, row in METHODS.items())[:12]
    figure = Plot("t", Axis("x"), Axis("y"), series).stressing(lambda one: one is series[-1])
    first, second, *_ = text_of(figure, width)
    assert "│" in second or "┤" in second
    assert series[-1].label in first.split()
    markers, labels = {one.ink.marker for one in series}, {one.label for one in series}
    assert markers <= set(first.split()) <= markers | labels | {"↑", "y"}
    assert ("↑ y" in first) != ("↑ y" in terminal.draw(figure, width, 16, Look()).footer)


def test_spins_that_are_all_up_keep_the_key_of_both_states():
    assert mixing.spins(np.ones(9, np.int8), 3).two_valued


def test_a_narrow_legend_keeps_the_critical_temperature():
    series = tuple(
        Series("tempering", X, X * k, ink_of("tempering"), variant=f"side={k}") for k in (8, 16, 32, 64)
    )
    figure = Plot("t", Axis("T"), Axis("U"), series, (AxisLine("x", 0.5, "Tc = 2.26889 ± 0.00087"),))
    assert text_of(figure, 52)[0].endswith("tempering side=8 16 32 64 ┊ Tc = 2.26889±0.00087")


def test_a_setting_stands_beside_the_end_of_its_curve():
    series = (Series("MF", X, X * k, WARM, "marked", variant=f"c={k}") for k in (0.25, 0.5, 1))
    lines = text_of(Plot("t", Axis("x"), Axis("y"), tuple(series)))
    assert [line.split()[-1] for line in lines if f"{WARM.marker} " in line[-6:]] == ["1", "0.5", "0.25"]


def test_names_run_down_the_side_and_follow_the_cursor():
    first, *rows, _, _ = text_of(NAMED, 60, 8)
    assert "pair, 5 of 25" in first
    assert [row.split("┤")[0] for row in rows] == list(NAMED.x.names[:5])
    assert (np.diff([row.index(COOL.marker) for row in rows]) > 0).all()
    spot = cursor.moved(NAMED, (0, 23), 0, 1)
    assert "pair y" in "".join(part.text for part in terminal.draw(NAMED, 60, 8, Look(), spot).lines[5])
    assert next(NAMED.table().records())["pair"] == "pair a"


def test_a_label_speaks_of_spreads_only_where_they_are_drawn(sweep):
    figure = curves(sweep, "rms_means")
    assert "(mean)" in text_of(figure, 100)[0]
    assert "(mean ± sd)" in text_of(figure.stressing(lambda series: series.variant == "c=0.6"), 100)[0]


def test_many_running_estimates_keep_their_last_intervals():
    lines = (Series("", X / k, 0 * X, COOL, spread=(0 * X - 1, 0 * X + 1)) for k in range(1, 6))
    figure = Plot("t", Axis("x"), Axis("y", low=-2, high=2, spread="intervals"), tuple(lines))
    assert "(intervals)" in text_of(figure)[0]
    assert len(next(line for line in text_of(figure) if "┤" in line and "-1" in line).split()) == 1 + 5


def test_unconverged_points_are_marked_among_several_curves():
    doubted = np.arange(10) >= 7
    series = (Series("MF", X, X + k, WARM, "marked", variant=f"c={k}", unconverged=doubted) for k in range(3))
    segments = body(Plot("t", Axis("x"), Axis("y"), tuple(series)))
    assert (count(segments, "?"), count(segments, WARM.marker)) == (9, 21)


def test_a_spread_that_would_plunge_down_a_log_axis_is_drawn_upwards():
    series = Series("", X, X + 1, COOL, "marked", (0 * X, 2 * X + 2))
    linear = Plot("t", Axis("x"), Axis("y", statistic="mean", spread=" ± sd"), (series,))
    assert linear.drawable() is linear
    logged = linear.rescaled().drawable()
    assert logged.y.text() == "y (mean + sd)"
    np.testing.assert_array_equal(logged.series[0].spread, [X + 1, 2 * X + 2])
    assert logged.title == "t, log scale"
    assert not replace(linear, series=(replace(series, y=-X),)).rescaled().y.log


@pytest.mark.parametrize("n", [200, 800, 20_000])
@pytest.mark.parametrize("share", [0.2, 0.5])
def test_a_shrunken_matrix_keeps_its_symmetry_and_each_signs_share(n, share):
    rng = np.random.default_rng(n)
    first, second = np.unique(np.sort(rng.integers(n, size=(2, 10 * n)), axis=0), axis=1)
    weights = np.where(rng.random(len(first)) < share, 1.0, -1.0)
    picture = matrix_picture("t", "w", n, first, second, weights, mirror=True)
    np.testing.assert_array_equal(picture.values, picture.values.T)
    lines = terminal.draw(picture, 80, 21, Look()).lines[1:]
    cells = [
        [(s.style.color if s.text[0] == "▀" and upper else s.style.bgcolor) for s in line[1:] for _ in s.text]
        for line in lines
        for upper in (True, False)
    ]
    warm = np.array([[colour.triplet.red > 200 for colour in row] for row in cells])
    assert warm.shape == (40, 40)
    np.testing.assert_array_equal(warm, warm.T)
    assert warm.mean() == pytest.approx(share, abs=0.04)


def test_two_values_have_a_key_of_two():
    assert (
        text_of(Picture("t", floats([[1, -1], [-1, 1]]), "x", ""), look=Look(shaded=False))[0] == "x: -1 =# 1"
    )


def test_a_narrow_key_loses_its_words_and_not_its_digits():
    picture = Picture("t", floats([[0, 123], [-5, 0]]), "coupling", "row")
    keys = [text_of(picture, width, look=Look(shaded=False))[0] for width in (26, 16)]
    assert keys == ["coupling: -123 =-·+# 123", "-123 =-·+# 123"]


def test_cells_are_terse_before_a_column_that_matters_goes():
    error, time = Column("Δ log Z", [0.5], rank=2), Column("time", [1.0], rank=3)
    table = TextTable("", (error, time, status_column([NOT_CONVERGED])))
    assert [[column.cell(0) for column, _ in table.fitted(room)] for room in (28, 22, 17, 16)] == [
        ["0.5", "1", "not converged"],
        ["0.5", "not converged"],
        ["0.5", "not conv"],
        ["not conv"],
    ]


def test_no_two_methods_or_plug_ins_look_alike(monkeypatch):
    for number in range(60):
        monkeypatch.setitem(METHODS, f"mine{number}", METHODS["bp"])
    inks = [ink_of(name) for name, row in METHODS.items() if row.kind != "choice"]
    for colour, marker in (("on_dark", "marker"), ("on_light", "paper_marker")):
        assert len({(getattr(ink, colour), getattr(ink, marker)) for ink in inks}) == len(inks)
    plain = [ink.marker if ink.marker.isascii() else charset.stand_in(ink.marker) for ink in inks]
    assert len(set(plain[: len(PALETTE) + 20])) == len(PALETTE) + 20
    series = tuple(Series(str(ink), X, X, ink, "points") for ink in inks[13:19])
    assert matplotlib_figure.draw([Plot("t", Axis("x"), Axis("y"), series)])._repr_png_()


def test_a_model_of_zeros_and_ones_is_plotted_as_such(tmp_path):
    (path := tmp_path / "two.qubo").write_text("p qubo 0 2 2 0\n0 0 -1\n1 1 2\n")
    model = engine.load(path)
    figure = solve.means(engine.compare(model, ["mf"], workers=1), model)
    assert (figure.x.label, figure.y.label) == ("exact P(1)", "P(1)")
    np.testing.assert_allclose(figure.series[0].y, 1 / (1 + np.exp([-1, 2])))
    assert [row["of"] for row in figure.table().records()] == ["spin 0", "spin 1", "", ""]


@pytest.mark.parametrize(
    ("family", "values"),
    [(name, {"side": 4}) for name, row in FAMILIES.items() if "side" in row.settings.declared()]
    + [("lattice", {"side": 3, "dimensions": 3}), ("chain", {"n": 7}), ("chain", {"n": 101})],
)
def test_a_map_has_every_spin_and_its_value(family, values):
    model = engine.generate(family, **values)
    picture = maps.on_layout("t", "m", model, np.arange(model.n) / 8)
    assert picture.values.size <= 8 * model.n
    assert [*picture.table().records()] == [{"spin": str(i), "m": i / 8} for i in range(model.n)]


def test_a_map_puts_spins_where_they_lie_and_stays_small():
    model = engine.generate("lattice", side=3)
    assert maps.cells_of(model.layout).tolist() == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]
    scattered = np.random.default_rng(0).random((5000, 2))
    cells = maps.cells_of(scattered)
    row, column = np.nonzero(cells >= 0)
    assert len(cells) <= 201
    np.testing.assert_allclose(scattered[cells[row, column]], np.c_[column, row] / 200, atol=0.005)


def test_a_large_antiferromagnet_keeps_both_signs():
    model = engine.generate("lattice", side=300)
    picture = maps.state("t", model, (-1) ** model.layout.sum(axis=1).astype(int))
    assert (picture.title, picture.values.mean()) == ("t, 10,000 of the spins", 0)


@settings(max_examples=40)
@given(PLOTS, st.lists(st.sampled_from([(1, 0), (-10, 0), (0, 1), (0, -1)]), max_size=5), LOOKS)
def test_a_cursor_stays_on_the_points_of_any_plot(figure, moves, look):
    figure = replace(figure, series=tuple(figure.series))
    spots = [cursor.start(figure), terminal.spot_at(figure, 50, 14, look, (20, 5))]
    for spot in filter(None, spots):
        for move in moves:
            spot = cursor.moved(figure, spot, *move)
        assert cursor.holds(figure, spot)
        assert cursor.reading(figure, spot)
        assert len(terminal.draw(figure, 50, 14, look, spot).lines) <= 14


def test_a_click_finds_what_is_drawn_there():
    points = Plot("t", Axis("x"), Axis("y"), (Series("", X, X**2, COOL, "points"),))
    picture = maps.on_layout("t", "m", engine.generate("lattice", side=5), np.ones(25))
    for figure, spot in ((points, (0, 7)), (picture, (1, 3)), (NAMED, (0, 1)), (NAMED, (0, 20))):
        lines = terminal.draw(figure, 50, 14, Look(), spot).lines
        flags = [[bool(s.style and s.style.reverse) for s in line for _ in s.text] for line in lines]
        ((row, column),) = ((y, line.index(True)) for y, line in enumerate(flags) if any(line))
        assert terminal.spot_at(figure, 50, 14, Look(), (column, row), spot) == spot


def test_a_page_has_a_panel_for_each_setting_a_caption_and_a_true_legend(sweep):
    page = plot(sweep, "rms_means,rms_correlations")
    titles = [axes.get_title("left") for axes in page.axes]
    assert titles[:3] == [
        "(a) Error of the means, c=0.3",
        "(b) Error of the correlations, c=0.3",
        "(c) Error of the means, c=0.6",
    ]
    assert len({axes.get_ylim() for axes in page.axes[::2]}) == 1
    np.testing.assert_allclose(np.diff(page.axes[0].get_xticks()), 0.2)
    legend = [text.get_text() for text in page.legends[0].texts]
    assert legend == ["MF (χ by linear response)", "BP", "not all converged"]
    caption = " ".join(page.texts[0].get_text().split())
    assert all(
        fact in caption for fact in ("4 instances", "n = 8", "η = 0.5", "max_iterations = 60", "exact")
    )
    assert "β" not in caption


def test_an_interval_wider_than_the_plot_is_named_and_not_painted():
    wide = Series("naive", X, 0 * X, WARM, spread=(X - 50, X + 50))
    page = matplotlib_figure.draw([Plot("t", Axis("x"), Axis("y", low=-1, high=1), (wide,))])
    assert not any(drawn.get_paths() for drawn in page.axes[0].collections)
    assert page.legends[0].texts[0].get_text() == "naive (interval off scale)"
