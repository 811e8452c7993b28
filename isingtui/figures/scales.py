"""Limits and round ticks for an axis. A log axis works in log10 of the values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

import numpy as np

from engine.runtime.arrays import Floats
from isingtui.figures.data import Axis, Plot
from isingtui.tables import precise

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

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """At most `most` round ticks, each as its fraction and its label."""
        if self.axis.log and math.floor(self.high) > math.ceil(self.low):
            powers = _round_numbers(self.low, self.high, most, whole=True)
            marks = [
                (10.0**power, f"{10.0**power:g}" if -3 <= power <= 3 else f"1e{power:.0f}")
                for power in powers
            ]
        else:
            low, high = (10.0**self.low, 10.0**self.high) if self.axis.log else (self.low, self.high)
            marks = [(value, _label(value)) for value in _round_numbers(low, high, most, self.axis.whole)]
        return [(float(self.fraction(value)), label) for value, label in marks]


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


def _label(value: float) -> str:
    short = precise(value)
    return short if math.isclose(float(short), value, rel_tol=1e-12) else f"{value:.11g}"
