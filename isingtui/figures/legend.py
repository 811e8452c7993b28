"""A plot's legend: what its keys are, and how they are fitted above it in a terminal."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import cycle
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from rich.segment import Segment
from rich.style import Style

from isingtui.figures.data import NOT_CONVERGED, UNCONVERGED, Plot, Series
from isingtui.figures.inks import GUIDE, PLAIN, Ink, Look
from isingtui.figures.scales import Scale
from isingtui.tables import printable

OFF_SCALE = "off scale"
LONGEST_TAG = 7
TAG_REACH = 2
"""In rows."""


class Wording(IntEnum):
    NOTED, WHOLE, TERSE, BARE = range(4)


class Need(IntEnum):
    """Where a row is too short for all the names, earlier kinds of key keep theirs."""

    DOUBT, VARIANT, SERIES, RULE = range(4)


class Key(NamedTuple):
    need: Need
    symbol: str
    label: str
    style: Style
    note: str = ""

    def segment(self, wording: Wording) -> Segment:
        """A name is never cut. A series without one keeps its marker, which the table of results names."""
        name, doubted, _ = self.label.partition(NOT_CONVERGED)
        doubt = "?" * bool(doubted)
        words = (
            (self.symbol, self.label, self.note and f"({self.note})"),
            (self.symbol, self.label),
            (self.symbol, name.replace(" ± ", "±") + doubt),
            (self.symbol + doubt,) * (self.need == Need.SERIES),
        )[wording]
        text = printable(" ".join(filter(None, words)))
        return Segment(text and " " * (1 + (wording < Wording.TERSE)) + text, self.style)


def grouped(series: Iterable[Series], by: str) -> dict[str, list[Series]]:
    """The series that have points, and a `label` or a `variant`, by its value."""
    groups: dict[str, list[Series]] = {}
    for one in series:
        if np.isfinite(one.y).any():
            groups.setdefault(getattr(one, by), []).append(one)
    groups.pop("", None)
    return groups


def common_ink(group: list[Series]) -> Ink:
    """The first one's markers, and its colour too if all of the group have that."""
    first = group[0].ink
    if all(one.ink.on_dark == first.on_dark for one in group):
        return first
    neutral = GUIDE if group[0].backdrop else PLAIN
    return neutral._replace(marker=first.marker, paper_marker=first.paper_marker)


def header(plot: Plot, y_label: str, off_scale: bool, width: int, look: Look) -> tuple[list[Segment], bool]:
    """The one row above the data, and whether the y axis's label has room in it beside the legend."""
    keys, label = list(_keys(plot, off_scale, look)), Segment(f"{printable(y_label)} ")
    for start in ([label], []):
        for wording in (Wording.NOTED, Wording.WHOLE, Wording.TERSE):
            if Segment.get_line_length(row := start + [key.segment(wording) for key in keys]) <= width:
                return row, bool(start)
    row = [key.segment(Wording.BARE) for key in keys]
    for place, key in sorted(enumerate(keys), key=lambda pair: (bool(pair[1].style.dim), pair[1].need)):
        named = [*row[:place], key.segment(Wording.TERSE), *row[place + 1 :]]
        row = named if Segment.get_line_length(named) <= width else row
    return Segment.adjust_line_length(row, width, pad=False), False


def least_width(plot: Plot) -> int:
    """Of a row that names every series."""
    return Segment.get_line_length([key.segment(Wording.TERSE) for key in _keys(plot, False, Look())])


def margin(plot: Plot, y: Scale, rows: int, look: Look) -> dict[int, Segment]:
    """By row, the tags beside the ends of the variants' curves. One with no row near its end is left out."""
    tags, found = _tags(plot), dict[int, Segment]()
    for one in sorted(plot.foreground, key=lambda one: one.faint):
        if one.variant and one.order.size:
            distances = np.abs(np.arange(rows) - (1 - y.fraction(one.y[one.order[-1]])) * (rows - 1))
            near = [row for row in np.argsort(distances).tolist() if distances[row] <= TAG_REACH]
            if free := [row for row in near if row not in found]:
                found[free[0]] = Segment(f" {tags[one.variant]}", look.style(one.ink, one.faint))
    return found


def _values(variant: str) -> str:
    return ",".join(part.rpartition("=")[2] for part in variant.split(", "))


def _tags(plot: Plot) -> dict[str, str]:
    """What stands for each variant beside its curves: its values if all are short, and else a character."""
    tags = {variant: printable(_values(variant)) for variant in plot.variants}
    if all(len(tag) <= LONGEST_TAG and tag.isascii() for tag in tags.values()):
        return tags
    return dict(zip(tags, cycle("123456789" + ascii_lowercase), strict=False))


def _keys(plot: Plot, off_scale: bool, look: Look) -> Iterator[Key]:
    def style(group: list[Series]) -> Style:
        return look.style(common_ink(group), faint=all(one.faint for one in group))

    for label, group in grouped(plot.series, "label").items():
        symbol = {"guide": "┈", "ghost": "·"}.get(group[0].style, group[0].ink.marker)
        yield Key(Need.RULE if group[0].backdrop else Need.SERIES, symbol, label, style(group), group[0].note)
    tags = _tags(plot)
    for place, (variant, group) in enumerate(grouped(plot.foreground, "variant").items()):
        symbol = "" if tags[variant] == _values(variant) else f"{tags[variant]}:"
        yield Key(Need.VARIANT, symbol, _values(variant) if place else variant, style(group))
    for rule in {rule.label: rule for rule in plot.rules if rule.label}.values():
        upright = (rule.axis == "x") != plot.sideways
        yield Key(Need.RULE, "┊" if upright else "┈", rule.label, look.style(rule.ink))
    if plot.unconverged:
        yield Key(Need.DOUBT, "?", "unconverged" if plot.doubt == UNCONVERGED else "in doubt", Style())
    if off_scale:
        yield Key(Need.RULE, "←" if plot.sideways else "↕", OFF_SCALE, Style())
