"""A cursor on a figure: where it may be, how it moves, and what it reads off."""

from typing import TypeAlias

import numpy as np

from isingtui.figures.data import Figure, Picture, Plot
from isingtui.tables import precise

Spot: TypeAlias = tuple[int, int]
"""A series and one of its points; or a picture's row and column."""


def holds(figure: Figure, spot: Spot) -> bool:
    """Whether the figure has this spot, which may be from an earlier figure."""
    first, second = spot
    if isinstance(figure, Picture):
        rows, columns = figure.values.shape
        return first < rows and second < columns and not np.isnan(figure.values[spot])
    return first in _walkable(figure) and second in figure.series[first].order


def start(figure: Figure) -> Spot | None:
    """The middle of a picture, or of the first series that is not faint; or the first of its names."""
    if isinstance(figure, Picture):
        cells = np.argwhere(~np.isnan(figure.values))
        if not cells.size:
            return None
        row, column = cells[np.abs(cells - np.array(figure.values.shape) // 2).sum(axis=1).argmin()]
        return int(row), int(column)
    place = min(_walkable(figure), key=lambda place: figure.series[place].faint, default=None)
    if place is None:
        return None
    order = figure.series[place].order
    return place, int(order[0 if figure.sideways else len(order) // 2])


def moved(figure: Figure, spot: Spot, right: int, down: int) -> Spot:
    """On a plot, `right` goes along the series, and `down` to the next series, at the nearest x.

    On a sideways plot they change places.
    """
    if isinstance(figure, Picture):
        return _moved_on_picture(figure, spot, right, down)
    if figure.sideways and abs(right) <= 1:
        right, down = down, right
    (place, point), walkable = spot, _walkable(figure)
    series = figure.series[place]
    if not down:
        rank = int(np.flatnonzero(series.order == point)[0]) + right
        return place, int(series.order[min(max(rank, 0), len(series.order) - 1)])
    place = walkable[(walkable.index(place) + down) % len(walkable)]
    other = figure.series[place]
    if point in other.order and other.x[point] == series.x[point]:
        return place, point
    return place, int(other.order[np.abs(other.x[other.order] - series.x[point]).argmin()])


def item(figure: Figure, spot: Spot) -> int | None:
    """The spin, or the row of a table, that the spot stands for."""
    if isinstance(figure, Picture):
        return None if figure.spins is None else int(figure.spins[spot])
    items = figure.series[spot[0]].items
    return None if items is None else int(items[spot[1]])


def reading(figure: Figure, spot: Spot) -> str:
    if isinstance(figure, Picture):
        value = f"{figure.quantity} = {precise(figure.values[spot])}"
        if (spin := item(figure, spot)) is not None:
            return f"spin {figure.names(spin)}{', clamped' * (spin in figure.clamped)} · {value}"
        row, column = (f"{figure.label(at)}{'…' * (figure.block > 1)}" for at in spot)
        return f"{figure.rows} {row}, {figure.columns} {column} · {value}"
    series, point = figure.series[spot[0]], spot[1]
    x = series.x[point]
    phrases = [
        series.name + (f" ({series.note})" if series.note else ""),
        series.names(point) if series.names else "",
        figure.x.names[round(x) - 1] if figure.x.names else f"{figure.x.label} = {precise(x)}",
        f"{figure.y.label} = {precise(series.y[point])}",
    ]
    ends = [end[point] for end in series.spread or ()]
    if ends and np.isfinite(ends).all() and series.y[point] not in ends:
        phrases[-1] += f" ({ends[0]:.4g} to {ends[1]:.4g})"
    if series.unconverged is not None and series.unconverged[point]:
        phrases.append(figure.doubt)
    return " · ".join(filter(None, phrases))


def _walkable(plot: Plot) -> list[int]:
    return [place for place, series in enumerate(plot.series) if not series.backdrop and series.order.size]


def _moved_on_picture(picture: Picture, spot: Spot, right: int, down: int) -> Spot:
    """Over gaps, and over the further cells of one spin."""
    row, column = spot
    line = (slice(None), column) if down else (row, slice(None))
    stops = np.flatnonzero(~np.isnan(picture.values[line]))
    if picture.spins is not None:
        stops = stops[np.diff(picture.spins[line][stops], prepend=-1) != 0]
    rank = int(np.searchsorted(stops, row if down else column, "right")) - 1 + right + down
    stop = int(stops[min(max(rank, 0), len(stops) - 1)])
    return (stop, column) if down else (row, stop)
