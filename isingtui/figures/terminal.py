"""Figures as lines of styled text."""

from dataclasses import replace
from textwrap import wrap
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from isingtui.figures import legend
from isingtui.figures.cursor import Spot
from isingtui.figures.data import Figure, Picture, Plot
from isingtui.figures.inks import GUIDE, Look
from isingtui.figures.layers import Canvas, layers, with_spreads
from isingtui.figures.mosaic import cell_at, footer_of, mosaic
from isingtui.figures.plotext_canvas import Layer, paint
from isingtui.figures.scales import Ticks, scales
from isingtui.tables import printable, shortened

Line = list[Segment]

SMALLEST = (16, 4)
FRAME_ROWS = 3
"""The legend, the axis and its ticks."""
COLUMNS_PER_TICK = 7

_TURNED = {"┊": "┈", "┈": "┊", "↑": "→", "↓": "←"}


class Drawing(NamedTuple):
    lines: list[Line]
    footer: str
    """For the border under the lines: the labels of the axes that they leave out, or a map's crosses."""


class Framing(NamedTuple):
    """How a plot's room is shared out. A sideways plot's canvas is turned as it is painted."""

    canvas: Canvas
    side_ticks: Ticks
    tags: dict[int, Segment]
    right: int
    """The column after the canvas, where the tags start."""


def draw(figure: Figure, width: int, height: int, look: Look, spot: Spot | None = None) -> Drawing:
    """At most `height` lines. The title and the footer are left to the border around them."""
    if not _fits(figure, width, height):
        return Drawing(_notice(figure.blank if figure.empty else "Too small.", width, height, look), "")
    if isinstance(figure, Picture):
        return Drawing(mosaic(figure, width, height, look, spot), footer_of(figure))
    plot = _as_drawn(figure)
    canvas, side_ticks, tags, right = _frame(plot, width, height, look, spot)
    strata, axes = layers(plot, canvas, spot), Style() if look.ansi else look.style(GUIDE)
    side, foot = f"↑ {plot.y.text()}", plot.x.label
    foot_ticks = canvas.x.ticks(canvas.columns // COLUMNS_PER_TICK + 1)
    if plot.sideways:
        strata, foot_ticks = [*map(_turned, strata)], canvas.y.ticks(canvas.rows // COLUMNS_PER_TICK + 1)
        some = f", {len(side_ticks)} of {len(plot.x.names)}" * (len(side_ticks) < len(plot.x.names))
        side, foot = f"↓ {plot.x.label}{some}", plot.y.text()
    body = paint(strata, foot_ticks, side_ticks, right, height - 1, axes)
    for row, tag in tags.items():
        body[row].append(tag)
    cut = any(end.size for one in plot.series if one.style == "points" for end in canvas.y.beyond(one.y))
    header, labelled = legend.header(plot, side, cut, width, look)
    footer = foot and f"{foot} →"
    if not labelled:  # Names speak for themselves, and leave the room to the label of the values.
        footer = footer if plot.sideways and cell_len(side + footer) > width - 7 else f"{side} · {footer}"
    return Drawing([header, *body], footer)


def spot_at(
    figure: Figure, width: int, height: int, look: Look, cell: tuple[int, int], spot: Spot | None = None
) -> Spot | None:
    """What `draw`, with its cursor on `spot`, puts nearest to a column and row."""
    if not _fits(figure, width, height):
        return None
    if isinstance(figure, Picture):
        return cell_at(figure, width, height, *cell)
    canvas, *_, right = _frame(_as_drawn(figure), width, height, look, spot)
    nearest = []
    for place, series in enumerate(figure.series):
        x, y = (part[series.order] for part in canvas.fractions(series))
        x, y = x * (canvas.columns - 1), np.clip(y, 0, 1) * (canvas.rows - 1)
        x_left, y_left = canvas.columns - 1 - x, canvas.rows - 1 - y
        before, down = (y_left, x) if figure.sideways else (x_left, y_left)
        distances = np.nan_to_num(
            np.hypot(right - 1 - before - cell[0], 2 * (1 + down - cell[1])), nan=np.inf
        )
        if distances.size and not series.backdrop:
            nearest.append((distances.min(), place, int(series.order[distances.argmin()])))
    return min(nearest)[1:] if nearest else None


def _fits(figure: Figure, width: int, height: int) -> bool:
    return not figure.empty and width >= SMALLEST[0] and height >= SMALLEST[1] + isinstance(figure, Plot)


def _as_drawn(plot: Plot) -> Plot:
    """Without the spreads that are not drawn, which then neither stretch the axis nor show in its label."""
    spread = with_spreads(plot := plot.drawable())
    series = tuple(
        replace(one, spread=None) if one.spread and one not in spread else one for one in plot.series
    )
    return replace(plot, series=series, y=plot.y if spread else replace(plot.y, spread=""))


def _frame(plot: Plot, width: int, height: int, look: Look, spot: Spot | None) -> Framing:
    (x, y), rows, tags = scales(plot), height - FRAME_ROWS, {}
    if plot.sideways:
        x, names = x.of_names(rows, plot.series[spot[0]].x[spot[1]] if spot else plot.cursor or 1)
        ticks = [(1 - at, shortened(printable(name), width // 2)) for at, name in names]
    else:
        y, ticks = y.on_rows(rows)
        tags = legend.margin(plot, y, rows, look) if width >= 2 * SMALLEST[0] else {}
    right = width - max((len(tag.text) for tag in tags.values()), default=0)
    columns = max(right - 1 - max((cell_len(text) for _, text in ticks), default=0), 2)
    size = (rows, columns) if plot.sideways else (columns, rows)
    return Framing(Canvas(x, y, *size, look), ticks, tags, right)


def _turned(layer: Layer) -> Layer:
    """By a quarter, clockwise."""
    stroke = layer.stroke._replace(x=layer.stroke.y, y=1 - layer.stroke.x)
    return layer._replace(stroke=stroke, symbol=_TURNED.get(layer.symbol, layer.symbol))


def _notice(message: str, width: int, height: int, look: Look) -> list[Line]:
    lines = wrap(printable(message), max(width - 2, 1))[:height]
    above: list[Line] = [[] for _ in range((height - len(lines)) // 2)]
    return above + [[Segment(line.center(width), look.style(GUIDE))] for line in lines]
