"""A figure is data: built once, and drawn by either renderer."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from engine.runtime.arrays import Floats, Integers
from isingtui.figures.inks import GUIDE, Ink
from isingtui.tables import Column, TextTable, precise

UNCONVERGED = "not all converged"
NOT_CONVERGED = " (not converged)"
"""Ends the label of a run that did not converge."""
PICTURE_SIDE = 256
MOST_NAMES = 30
"""On paper, an axis with more is numbered."""


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False
    low: float | None = None
    """Limits; where one is None, the data decides."""
    high: float | None = None
    whole: bool = False
    """Only whole numbers make sense as ticks."""
    names: tuple[str, ...] = ()
    """What lies at 1, 2, 3, … where it is not a number."""
    statistic: str = ""
    """What the points are of many values, such as `mean`."""
    spread: str = ""
    """What the series' spreads are, as it reads after `statistic`: ` ± sd`."""

    @classmethod
    def of_names(cls, label: str, names: Sequence[str]) -> "Axis":
        return cls(label, low=0.6, high=len(names) + 0.4, whole=True, names=tuple(names))

    def text(self, spread: bool = True) -> str:
        """The label, which speaks of the spreads only if they are drawn."""
        detail = (self.statistic + self.spread * spread).strip()
        return f"{self.label} ({detail})" if detail else self.label


@dataclass(frozen=True, eq=False)
class Series:
    """Points, in the order in which a line joins them. NaN marks a gap."""

    label: str
    x: Floats
    y: Floats
    ink: Ink
    style: Literal["line", "points", "marked", "guide", "ghost"] = "line"
    """`marked` is a line with a marker at each point; `guide` is a dotted line; `ghost` is specks."""
    spread: tuple[Floats, Floats] | None = None
    variant: str = ""
    """What tells this from other series in the same ink, such as `c=0.5`."""
    unconverged: NDArray[np.bool_] | None = None
    """The points that include runs which did not converge, or leave out some for want of a reference."""
    note: str = ""
    """What a legend adds to the label, where it has the room."""
    names: Callable[[int], str] | None = None
    """What the point with this index is of, such as `spin 7`."""
    items: Integers | range | None = None
    """The spin, or the row of a table, that each point stands for."""
    miss: float = 0.0
    """How far its points lie from the truth. Of several clouds, the nearest is on top."""
    faint: bool = False

    @property
    def backdrop(self) -> bool:
        """Whether it is there only for the others to be compared with."""
        return self.style in ("guide", "ghost")

    @cached_property
    def order(self) -> Integers:
        """The indices of its finite points, from left to right."""
        known = np.flatnonzero(np.isfinite(self.x) & np.isfinite(self.y))
        return known[np.argsort(self.x[known], kind="stable")]

    @property
    def name(self) -> str:
        return f"{self.label}, {self.variant}" if self.variant else self.label


class _PointNames(Sequence[str]):
    """Of all the series' points in turn. There may be millions, so each is spelled when it is asked for."""

    def __init__(self, series: Sequence[Series]) -> None:
        self._series, self._starts = series, [0, *accumulate(len(one.x) for one in series)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: Any) -> Any:
        names = self._series[place := bisect_right(self._starts, index) - 1].names
        return names(index - self._starts[place]) if names else ""


@dataclass(frozen=True)
class AxisLine:
    """A dotted line across the plot, where one coordinate has the value `at`."""

    axis: Literal["x", "y"]
    at: float
    label: str = ""
    ink: Ink = GUIDE


@dataclass(frozen=True)
class Plot:
    title: str
    x: Axis
    y: Axis
    series: tuple[Series, ...] = ()
    rules: tuple[AxisLine, ...] = ()
    blank: str = "Nothing to show yet."
    """What stands in the plot's place while it has no points."""
    cursor: float | None = None
    """An x value to point out on screen. It is no part of an export."""
    doubt: str = UNCONVERGED
    """What the legend says of the points that are marked as `unconverged`."""
    bars: bool = False
    """On paper, spreads are error bars and not bands."""
    split: bool = False
    """On paper, each variant has a panel of its own."""

    @property
    def empty(self) -> bool:
        return not any(np.isfinite(series.y).any() for series in self.series)

    @property
    def sideways(self) -> bool:
        """In a terminal, names need a row each, so an x axis of them runs down the side."""
        return bool(self.x.names)

    @property
    def foreground(self) -> list[Series]:
        return [series for series in self.series if not series.backdrop]

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(series.variant for series in self.foreground if series.variant))

    @property
    def unconverged(self) -> bool:
        return any(series.unconverged is not None and series.unconverged.any() for series in self.series)

    @property
    def signed(self) -> bool:
        return (self.y.low or 0) < 0 or any((series.y < 0).any() for series in self.series)

    def rescaled(self) -> "Plot":
        """The plot with its y axis switched between log and linear, unless a log would lose signed values."""
        if self.signed and not self.y.log:
            return self
        y = replace(self.y, log=not self.y.log, low=None, high=None, whole=False)
        return replace(self, title=f"{self.title}, {'log' if y.log else 'linear'} scale", y=y)

    def stressing(self, chosen: Callable[[Series], bool]) -> "Plot":
        """The plot with all but the chosen series faint, unless that would be all of them."""
        if not any(map(chosen, self.foreground)):
            return self
        series = (one if one.backdrop or chosen(one) else replace(one, faint=True) for one in self.series)
        return replace(self, series=tuple(series))

    def over(self, pinned: "Plot") -> "Plot":
        """The plot over the ghost of an earlier one, if that is of the same quantities."""
        if self.empty or pinned.empty or (self.x.label, self.y.label) != (pinned.x.label, pinned.y.label):
            return self
        ghosts = [
            Series("pinned", one.x, one.y, one.ink, "ghost" if one.style == "points" else "guide")
            for one in pinned.foreground
        ]
        return replace(self, series=(*self.series, *ghosts))

    def drawable(self) -> "Plot":
        """The plot with only the upper half of each ±, if a lower half would plunge down a log axis."""
        plunges = (np.any(one.spread[0] < one.y / 10) for one in self.series if one.spread)
        if not (self.y.log and "±" in self.y.spread and any(plunges)):
            return self
        series = (replace(one, spread=(one.y, one.spread[1])) if one.spread else one for one in self.series)
        return replace(self, y=replace(self.y, spread=self.y.spread.replace("±", "+")), series=tuple(series))

    def table(self) -> TextTable:
        def joined(parts: Iterable[np.ndarray]) -> Floats:
            return np.concatenate([np.zeros(0), *parts])

        names = [series.name for series in self.series for _ in series.x]
        x = joined(series.x for series in self.series)
        columns = [
            Column("series", names, str, left=True),
            Column(self.x.label, [self.x.names[round(at) - 1] for at in x], str, left=True)
            if self.x.names
            else Column(self.x.label, x, precise),
            Column(self.y.text(spread=False), joined(series.y for series in self.series), precise),
        ]
        if any(series.names for series in self.series):
            columns.insert(1, Column("of", _PointNames(self.series), str, left=True, rank=2))
        if (self.y.spread or self.bars) and any(
            series.spread for series in self.series
        ):  # and not mere stems
            for end, name in enumerate(("low", "high")):
                ends = joined(s.spread[end] if s.spread else np.full(len(s.x), np.nan) for s in self.series)
                columns.append(Column(name, ends, precise, rank=1))
        if self.unconverged:
            flags = (np.zeros(len(s.x)) if s.unconverged is None else s.unconverged for s in self.series)
            columns.append(
                Column(
                    self.doubt.removeprefix("not "), joined(flags) == 0, lambda flag: "yes" if flag else "no"
                )
            )
        return TextTable(self.title, tuple(columns))


@dataclass(frozen=True, eq=False)
class Picture:
    """A matrix, coloured by sign and size. Each cell may stand for a block of `block` × `block` entries."""

    title: str
    values: Floats
    quantity: str
    rows: str = "spin i"
    columns: str = "spin j"
    block: int = 1
    size: int | None = None
    """The rows of the matrix itself, where cells stand for blocks."""
    blank: str = "Nothing to show yet."
    centre: float = 0.0
    """The value that has no colour."""
    scale: float | None = None
    """The distance from `centre` that gets the full colour, on both sides; by default, the largest."""
    spins: Integers | None = None
    """If this is a map of a model, the spin in each cell, or −1."""
    names: Callable[[int], str] = str
    """The label of each of `spins`."""
    clamped: Mapping[int, int] = field(default_factory=dict)
    labels: Sequence[str] = ()
    """The names of a square matrix's rows and columns, if it has any."""

    def label(self, index: int) -> str | int:
        """The name, or else the number, of a row or a column of `values`: of the first in its block."""
        return self.labels[index * self.block] if self.labels else index * self.block

    def ends(self, axis: int) -> tuple[str, str]:
        """Those of the matrix's first and last rows, or columns."""
        names = self.labels or range(self.size or self.values.shape[axis])
        return str(names[0]), str(names[-1])

    @property
    def empty(self) -> bool:
        return not self.values.size

    @cached_property
    def reach(self) -> float:
        """The distance from `centre` that gets the full colour."""
        return self.scale or float(np.nanmax(np.abs(self.values - self.centre), initial=0.0)) or 1.0

    @cached_property
    def signed(self) -> bool:
        return self.spins is not None or self.scale is not None or bool((self.values < self.centre).any())

    @cached_property
    def two_valued(self) -> bool:
        """Whether it has only the two ends of its range, as a state of the spins has."""
        return self.signed and not (np.abs(np.abs(self.values - self.centre) - self.reach) > 0).any()

    def table(self) -> TextTable:
        if self.spins is not None:
            spins, cells = np.unique(self.spins, return_index=True)
            values = self.values.ravel()[cells[spins >= 0]]
            labels = Column("spin", [*map(self.names, spins[spins >= 0].tolist())], str, left=True)
            return TextTable(self.title, (labels, Column(self.quantity, values, precise)))
        rows, columns = np.nonzero(np.nan_to_num(self.values))
        quantity = self.quantity if self.block == 1 else f"a {self.quantity} of the block"
        return TextTable(
            self.title,
            (
                Column(self.rows, [*map(self.label, rows.tolist())], str, left=bool(self.labels)),
                Column(self.columns, [*map(self.label, columns.tolist())], str, left=bool(self.labels)),
                Column(quantity, self.values[rows, columns], precise),
            ),
        )


Figure: TypeAlias = Plot | Picture


def floats(values: Iterable[object]) -> Floats:
    """An array in which None has become NaN."""
    return np.array(list(values), dtype=np.float64)


def matrix_picture(
    title: str, quantity: str, n: int, rows: np.ndarray, columns: np.ndarray, values: Floats, mirror: bool
) -> Picture:
    """A sparse n × n matrix. A large one is reduced to blocks, each shown by `one_of_block`."""
    block = -(-n // PICTURE_SIDE)
    side = -(-n // block)
    cells = rows // block * side + columns // block
    highest, lowest = np.zeros(side * side), np.zeros(side * side)
    np.maximum.at(highest, cells, values)
    np.minimum.at(lowest, cells, values)
    sums = (np.bincount(cells, part, side * side).astype(np.float64) for part in (values, np.abs(values)))
    matrix = one_of_block(*(part.reshape(side, side) for part in (highest, lowest, *sums)))
    if mirror:
        matrix = matrix + np.triu(matrix, 1).T
    return Picture(title, matrix, quantity, block=block, size=n)


def one_of_block(highest: Floats, lowest: Floats, total: Floats, total_size: Floats) -> Floats:
    """The highest or the lowest entry of each block, so that each sign keeps its share of the picture.

    A block shows its highest where the positive entries' share of its total size exceeds a threshold. The
    thresholds are spread evenly over (0, 1) along any row or diagonal, and are symmetric.
    """
    i, j = np.arange(highest.shape[0])[:, None], np.arange(highest.shape[1])
    # Roberts's R2 sequence: the reciprocals of the plastic number and of its square.
    threshold = (0.5 + 0.7548776662 * np.maximum(i, j) + 0.5698402910 * np.abs(i - j)) % 1
    return np.where(total + total_size > 2 * threshold * total_size, highest, lowest)
