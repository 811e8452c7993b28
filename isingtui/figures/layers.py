"""A plot's series as layers of strokes and marks, for a terminal."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from rich.style import Style

from engine.runtime.arrays import Floats, Integers
from isingtui.figures import strokes
from isingtui.figures.data import AxisLine, Plot, Series
from isingtui.figures.inks import Look
from isingtui.figures.plotext_canvas import Layer
from isingtui.figures.scales import Scale

COLUMNS_PER_MARK = 6
"""On a plain line. A marked one has a marker at every point, while they are `LEAST_COLUMNS` apart."""
LEAST_COLUMNS = 1.5
COLUMNS_PER_BAR = 3.5
COLUMNS_PER_TURN = 3
MOST_SPREADS = 4
"""With more series than this, their error bars would hide them."""
LEAST_SHOWN = 3
"""A cloud of points keeps one in so many of its cells, however well another covers it."""


class Depth(IntEnum):
    """Later ones cover earlier ones."""

    BACKDROP, SPREAD, LINE, LINES_TURN, MARK, MARKS_TURN, POINT, POINTS_TURN, DOUBT = range(9)


Placed = Iterator[tuple[Depth, Layer]]


@dataclass(frozen=True)
class Canvas:
    """The cells inside the axes."""

    x: Scale
    y: Scale
    columns: int
    rows: int
    look: Look

    def fractions(self, series: Series) -> tuple[Floats, Floats]:
        return self.x.fraction(series.x), self.y.fraction(series.y)

    def cells(self, x: Floats, y: Floats) -> Floats:
        """A number for the cell of each point."""
        column, row = np.rint(x * (self.columns - 1)), np.rint(np.clip(y, 0, 1) * (self.rows - 1))
        return np.asarray(column * self.rows + row)

    def marks(self, x: Floats, y: Floats, symbol: str, style: Style) -> Layer:
        return Layer(strokes.dots(x, y, self.columns, self.rows), symbol, style)

    def specks(self, x: Floats, y: Floats, style: Style) -> Layer:
        return Layer(strokes.dots(x, y, 2 * self.columns, 4 * self.rows), "braille", style)


def with_spreads(plot: Plot) -> list[Series]:
    """The series whose spreads are drawn: those that are not faint, if they are few enough.

    Plain lines are running estimates, and however many there are, each keeps the spread at its end.
    """
    chosen = [series for series in plot.series if series.spread and not series.faint]
    return chosen if len(chosen) <= MOST_SPREADS else [one for one in chosen if one.style == "line"]


def layers(plot: Plot, canvas: Canvas, spot: tuple[int, int] | None) -> list[Layer]:
    """From the bottom up. `spot` is the series and the point that the cursor is on."""
    rules = plot.rules if plot.cursor is None else (*plot.rules, AxisLine("x", plot.cursor))
    placed = [(False, Depth.BACKDROP, _rule(rule, canvas)) for rule in rules]
    for series in reversed(ranked := sorted(plot.series, key=lambda one: one.miss)):  # the first ends on top
        draw = _backdrop if series.backdrop else _points if series.style == "points" else _curve
        for depth, layer in (*draw(series, ranked, canvas), *_doubts(series, canvas)):
            placed.append((not (series.faint or series.backdrop), depth, layer))
    ordered = [layer for *_, layer in sorted(placed, key=lambda entry: entry[:2])]
    if spot:
        series = plot.series[spot[0]]
        x, y = (np.clip(np.nan_to_num(part[[spot[1]]]), 0, 1) for part in canvas.fractions(series))
        style = canvas.look.style(series.ink) + Style(reverse=True)
        ordered.append(canvas.marks(x, y, series.ink.marker, style))
    return ordered


def _rule(rule: AxisLine, canvas: Canvas) -> Layer:
    style = canvas.look.style(rule.ink)
    if rule.axis == "x":
        along = np.linspace(0, 1, canvas.rows)
        return canvas.marks(np.full_like(along, canvas.x.fraction(rule.at)), along, "┊", style)
    along = np.linspace(0, 1, canvas.columns)
    return canvas.marks(along, np.full_like(along, canvas.y.fraction(rule.at)), "┈", style)


def _backdrop(series: Series, _: list[Series], canvas: Canvas) -> Placed:
    (x, y), style = canvas.fractions(series), canvas.look.style(series.ink)
    if series.style == "ghost":
        yield Depth.SPREAD, canvas.marks(x, y, "·", style)
    else:
        yield Depth.BACKDROP, canvas.specks(*strokes.resampled(x, y, canvas.columns * 2 // 3), style)


def _points(series: Series, ranked: list[Series], canvas: Canvas) -> Placed:
    (x, y), style = canvas.fractions(series), canvas.look.style(series.ink, series.faint)
    marks = canvas.marks(x, y, series.ink.marker, style)
    yield Depth.POINT, marks
    peers = [one for one in ranked if one.style == "points" and one.faint == series.faint]
    if place := peers.index(series):
        x_own, y_own, _ = marks.stroke
        above = np.concatenate([canvas.cells(*canvas.fractions(one)) for one in peers[:place]])
        if LEAST_SHOWN * np.isin(canvas.cells(x_own, y_own), above, invert=True).sum() < len(x_own):
            turn = slice(place, None, max(len(peers), LEAST_SHOWN))
            yield Depth.POINTS_TURN, canvas.marks(x_own[turn], y_own[turn], series.ink.marker, style)
    for edge, beyond in enumerate(canvas.y.beyond(series.y)):
        yield Depth.POINT, canvas.marks(x[beyond], np.full(len(beyond), float(edge)), "↓↑"[edge], style)
    if series.spread:
        barred = strokes.strided(np.where(np.isnan(y), np.nan, x), 0.5 / canvas.columns, 0)
        yield from _spread(series, canvas, x, barred)


def _curve(series: Series, ranked: list[Series], canvas: Canvas) -> Placed:
    """Curves take turns on top, so that all of those that coincide show."""
    (x, y), style = canvas.fractions(series), canvas.look.style(series.ink, series.faint)
    peers = [one for one in ranked if one.style in ("line", "marked") and one.faint == series.faint]
    place, known = peers.index(series), np.where(np.isnan(y), np.nan, x)
    yield Depth.LINE, Layer(strokes.line(x, y, canvas.columns), "braille", style)
    if series.style == "marked":
        marked = strokes.strided(known, LEAST_COLUMNS / canvas.columns, place)
        barred = strokes.strided(known, COLUMNS_PER_BAR / canvas.columns, place)
    else:
        marked = strokes.spaced(known, COLUMNS_PER_MARK / canvas.columns, place / len(peers))
        barred = marked if sum(bool(one.spread) for one in ranked) <= MOST_SPREADS else marked[-1:]
    if (series.style == "line" or series.faint) and (canvas.look.shaded or len(ranked) == 1):
        marked = marked[-1:]  # Where colour tells lines apart, a marker at the end is enough.
    yield from _spread(series, canvas, x, barred)
    yield Depth.MARK, canvas.marks(x[marked], y[marked], series.ink.marker, style)
    if place:
        turn, own = COLUMNS_PER_TURN / canvas.columns, marked[place :: len(peers)]
        yield Depth.LINES_TURN, canvas.specks(*strokes.in_turn(x, y, turn, place, len(peers)), style)
        yield Depth.MARKS_TURN, canvas.marks(x[own], y[own], series.ink.marker, style)


def _spread(series: Series, canvas: Canvas, x: Floats, points: Integers) -> Placed:
    if series.spread:
        low, high = (canvas.y.fraction(end) for end in series.spread)
        low = np.where(series.spread[0] <= 0, np.nan_to_num(low), low)  # below all of a log axis
        barred = points[(low[points] > 0) | (high[points] < 1)]  # a bar that fills the plot only hides it
        bars = strokes.segments(x[barred], low[barred], x[barred], high[barred])
        yield Depth.SPREAD, Layer(bars, "braille", canvas.look.style(series.ink) + Style(dim=True))


def _doubts(series: Series, canvas: Canvas) -> Placed:
    if series.unconverged is not None and series.unconverged.any():
        x, y = (part[series.unconverged] for part in canvas.fractions(series))
        style = canvas.look.style(series.ink, series.faint) + Style(bold=not series.faint)
        yield Depth.DOUBT, canvas.marks(x, y, "?", style)
