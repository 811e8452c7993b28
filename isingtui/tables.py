"""A table is data too: raw values for files, and how to show them to people."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from rich.cells import cell_len, set_cell_size

GAP = 2
SAMPLED_ROWS = 200
"""Columns are as wide as this many rows at each end need, so that a million rows cost no more."""

MATTERS = 2
"""Columns up to this rank matter."""

_CONTROLS = dict.fromkeys((*range(32), *range(127, 160)), " ")


def printable(text: str) -> str:
    """Text from a user's file, without the control characters that a terminal would obey."""
    return text.translate(_CONTROLS)


def shortened(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"


def _tidy(number: str) -> str:
    return number.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def brief(value: float, digits: int = 3) -> str:
    """So many significant digits, or two with an exponent."""
    if value == 0 or 1e-3 <= abs(value) < 1e5:
        return f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"
    return _tidy(f"{value:.1e}")


def precise(value: float) -> str:
    return _tidy(f"{value:.6g}")


def with_error(value: float | None, stderr: float | None, sampled: bool) -> str | None:
    """A number to six decimals, or to the second digit of its standard error where that comes sooner.

    One that was `sampled`, and has no standard error, is marked as rough.
    """
    if value is None:
        return None
    if (sampled and stderr is None) or not math.isfinite(stderr or 0):
        return f"~{value:z.3f}"
    if not stderr or stderr < 5e-7:
        return f"{value:z.6f}"
    decimals = min(max(1 - math.floor(math.log10(float(f"{stderr:.1e}"))), 0), 6)
    return f"{value:z.{decimals}f} ±{stderr:.{decimals}f}"


def duration(seconds: float) -> str:
    for unit, size, smallest in (("days", 86400, 2), ("h", 3600, 1.5), ("min", 60, 1.5), ("s", 1, 0.995)):
        if seconds >= smallest * size:
            return f"{seconds / size:,.{0 if seconds >= 9.95 * size else 1}f} {unit}"
    return f"{seconds * 1e3:.{0 if seconds >= 0.00995 else 1}f} ms"


def meter(fraction: float, width: int) -> str:
    """A progress bar in text."""
    filled = round(min(max(fraction, 0), 1) * width)
    return f"{'━' * filled}{'─' * (width - filled)} {int(100 * fraction)}%"


def missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    values: Sequence[Any] | np.ndarray
    show: Callable[[Any], str] = brief
    left: bool = False
    rank: int = 0
    """Where room is short, the columns of highest rank go first. Rank 0 stays."""
    styles: Sequence[Any] | None = None
    """For each row, an `Ink` or None."""
    short: str = ""
    """Its heading on a screen, where that is not the one in files."""
    least: int = 0
    """Its least width, which keeps a live table from jumping about."""
    elastic: bool = False
    """A last column that takes whatever room is left, and is cut short there."""
    terse: Callable[[Any], str] | None = None
    """What replaces `show`, before a column that matters is left out."""
    terse_heading: str = ""

    def tightened(self) -> "Column":
        return replace(self, show=self.terse or self.show, short=self.terse_heading or self.short, least=0)

    def cell(self, row: int) -> str:
        value = self.values[row]
        return "–" if missing(value) else printable(self.show(value))

    def padded(self, text: str, width: int) -> str:
        padding = " " * (width - cell_len(text))
        return text + padding if self.left else padding + text

    @property
    def width(self) -> int:
        if self.elastic:
            return self.least
        rows = range(len(self.values))
        sampled = {*rows[:SAMPLED_ROWS], *rows[-SAMPLED_ROWS:]}
        return max(
            self.least, *(cell_len(text) for text in (self.short or self.heading, *map(self.cell, sampled)))
        )


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: tuple[Column, ...]

    def __len__(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @property
    def headed(self) -> bool:
        return any(column.heading for column in self.columns)

    def fitted(self, room: int, gap: int = GAP) -> list[tuple[Column, int]]:
        """The columns that fit in `room` cells, each with its width."""
        widths, tight = {column: column.width for column in self.columns}, False
        while sum(widths.values()) + gap * (len(widths) - 1) > room:
            last = max(reversed(widths), key=lambda column: column.rank)
            if last.rank <= MATTERS and not tight:
                widths, tight = {column: column.width for column in map(Column.tightened, widths)}, True
            elif last.rank:
                del widths[last]
            else:
                break
        return list(widths.items())

    def records(self) -> Iterator[dict[str, Any]]:
        headings = [column.heading for column in self.columns]
        lists = (c.values.tolist() if isinstance(c.values, np.ndarray) else c.values for c in self.columns)
        return (dict(zip(headings, row, strict=True)) for row in zip(*lists, strict=True))
