"""Limits and round ticks for an axis. A log axis works in log10 of the values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, product

import numpy as np

from engine.runtime.arrays import Floats, Integers
from isingtui.figures.data import Axis, Plot
from isingtui.tables import precise

Ticks = list[tuple[float, str]]
"""Each tick's fraction of the axis, and its label."""

HUGE = 1e300
SPREAD_DECADES = 0.5
"""How far a spread may stretch a log axis beyond the values: mean − sd can be arbitrarily near 0."""


@dataclass(frozen=True)
class Scale:
    axis: Axis
    low: float
    high: float

    def fraction(self, values: Floats | float) -> Floats:
        """Where values fall, from 0 at `low` to 1 at `high`. NaN where they have no place."""
        with np.errstate(over="ignore"):
            return np.clip((_placed(self.axis, values) - self.low) / (self.high - self.low), -1e6, 1e6)

    def beyond(self, values: Floats) -> tuple[Integers, Integers]:
        """The indices of the values below the scale, and of those above it."""
        slack = 1e-9 * (self.high - self.low)
        ends = np.array([self.low - slack, self.high + slack])
        low, high = 10 ** np.minimum(ends, 308) if self.axis.log else ends
        return np.flatnonzero(values < low), np.flatnonzero(values > high)

    def ticks(self, most: int) -> Ticks:
        """At most `most` round ticks."""
        if self._by_decades:
            powers = _round_numbers(self.low, self.high, most, whole=True)
            return [((power - self.low) / (self.high - self.low), _power_label(power)) for power in powers]
        low, high = (10.0**self.low, 10.0**self.high) if self.axis.log else (self.low, self.high)
        values = _round_numbers(low, high, most, self.axis.whole)
        if self.axis.log and high > 5 * low:  # Equal steps would bunch at the top.
            decades = range(math.floor(self.low), math.ceil(self.high) + 1)
            values = [at for p in decades for digit in (1, 2, 5) if low <= (at := digit * 10.0**p) <= high]
        return [(float(self.fraction(value)), _label(value)) for value in values]

    def on_rows(self, rows: int) -> tuple["Scale", Ticks]:
        """The scale, widened as little as lets round ticks fall on rows that are equally far apart."""
        if rows < 5 or (self.axis.log and not self._by_decades):
            return self, self.ticks(rows // 3 + 2)
        power = math.floor(math.log10(self.high - self.low))
        digits = (1, 2, 3, 4, 5) if self.axis.log else (1, 2, 5)
        steps = [digit * 10.0**p for p in range(power - 2, power + 2) for digit in digits]
        steps = [step for step in (*steps, 1.0) if step >= 1] if self.axis.log or self.axis.whole else steps

        def ends(unit: float) -> tuple[int, int]:
            """In rows from 0."""
            return math.floor(self.low / unit + 1e-9), math.ceil(self.high / unit - 1e-9)

        def fits(step: float, apart: int) -> bool:
            first, last = ends(step / apart)
            return last - first < rows

        def waste(choice: tuple[float, int]) -> float:
            """A row's worth on the axis, and a little more for ticks that are crowded or sparse."""
            step, apart = choice
            return step / apart * (1 + 0.15 * abs(math.log(apart / max(rows / 6, 2.5))))

        choices = product(steps, range(2, (rows + 1) // 2))
        step, apart = min((choice for choice in choices if fits(*choice)), key=waste)
        first, last = ends(unit := step / apart)
        if first and (self.axis.low is None or self.axis.low < 0):
            first -= (rows - 1 - (last - first)) // 2
        label = _power_label if self.axis.log else _label
        marked = (row for row in range(rows) if (first + row) % apart == 0)
        ticks = [(row / (rows - 1), label((first + row) // apart * step)) for row in marked]
        return Scale(self.axis, first * unit, (first + rows - 1) * unit), ticks

    def of_names(self, rows: int, around: float) -> tuple["Scale", Ticks]:
        """The scale of as many of the axis's names as can have a row each, about the one at `around`."""
        names = self.axis.names
        apart = max(rows // len(names), 1)
        first = max(min(round(around) - 1 - rows // 2, len(names) - rows), 0)
        low = first + 1 - max(rows - 1 - apart * (len(names) - 1), 0) // 2 / apart
        scale = Scale(self.axis, low, low + (rows - 1) / apart)
        shown = enumerate(names[first : first + rows], first + 1)
        return scale, [(float(scale.fraction(at)), name) for at, name in shown]

    @property
    def _by_decades(self) -> bool:
        return self.axis.log and math.floor(self.high) > math.ceil(self.low)


def scales(plot: Plot) -> tuple[Scale, Scale]:
    def rules(axis: str) -> Floats:
        return np.array([rule.at for rule in plot.rules if rule.axis == axis], dtype=np.float64)

    spreads = [end for series in plot.series if series.spread for end in series.spread]
    return (
        _scale(plot.x, [rules("x"), *(series.x for series in plot.series)], []),
        _scale(plot.y, [rules("y"), *(series.y for series in plot.series)], spreads),
    )


def _placed(axis: Axis, values: Floats | float) -> Floats:
    numbers = np.asarray(values, dtype=np.float64)
    usable = (np.abs(numbers) < HUGE) & ((numbers > 1 / HUGE) | (not axis.log))
    numbers = np.where(usable, numbers, np.nan)
    return np.log10(numbers) if axis.log else numbers


def _extent(axis: Axis, parts: Iterable[Floats]) -> tuple[float, float] | None:
    placed = _placed(axis, np.concatenate([np.zeros(0), *parts]))
    placed = placed[np.isfinite(placed)]
    return (float(placed.min()), float(placed.max())) if placed.size else None


def _scale(axis: Axis, values: list[Floats], spreads: list[Floats]) -> Scale:
    low, high = _extent(axis, values) or (0.0, 1.0)
    if wider := _extent(axis, spreads):
        stretch = SPREAD_DECADES if axis.log else math.inf
        low, high = max(min(low, wider[0]), low - stretch), min(max(high, wider[1]), high + stretch)
    if axis.low is not None:
        low = float(_placed(axis, axis.low))
    if axis.high is not None:
        high = float(_placed(axis, axis.high))
    if not high - low > max(1e-9 * abs(low), 1e-9 if axis.log else 1e-290):
        margin = 0.5 if axis.log else max(abs(low) / 10, 1e-290) if low else 1.0
        low, high = low if axis.low is not None else low - margin, low + margin
    return Scale(axis, low, high)


def _round_numbers(low: float, high: float, most: int, whole: bool) -> list[float]:
    """The multiples, between `low` and `high`, of the smallest round step that gives at most `most`."""
    start = math.floor(math.log10((high - low) / max(most, 2)))
    steps = (digit * 10.0**power for power in count(max(start, 0) if whole else start) for digit in (1, 2, 5))
    while True:
        step = next(steps)
        multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        if len(multiples) <= max(most, 3):
            return [multiple * step for multiple in multiples]


def _power_label(power: float) -> str:
    return f"{10.0**power:g}" if -3 <= power <= 3 else f"1e{power:.0f}"


def _label(value: float) -> str:
    short = precise(value)
    return short if math.isclose(float(short), value, rel_tol=1e-12) else f"{value:.11g}"
