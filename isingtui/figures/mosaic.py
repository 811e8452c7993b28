"""Pictures in the terminal: shaded half blocks, or characters where colour cannot carry a value."""

from functools import cache

import numpy as np
from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.segment import Segment
from rich.style import Style

from engine.runtime.arrays import Floats
from isingtui.figures.data import Picture
from isingtui.figures.inks import COOL, GUIDE, WARM, Look
from isingtui.tables import brief

LEVELS = 8
GLYPHS = "=-·+#"
_ZERO_ON_DARK, _ZERO_ON_LIGHT = ColorTriplet(38, 43, 54), ColorTriplet(232, 234, 238)


def mosaic(picture: Picture, width: int, height: int, look: Look) -> list[list[Segment]]:
    """A key, and under it the matrix, as large as fits and with square cells."""
    rows, columns = picture.values.shape
    last = str((picture.size or rows) - 1)
    margin = len(last) + 1
    # In half-cell units a character is one wide and two high.
    zoom = min(2 * (height - 1) / rows, (width - margin) / columns)
    zoom = int(zoom) if zoom >= 1 and int(zoom) / zoom > 0.7 else zoom
    across, down = max(int(columns * zoom), 1), max(int(rows * zoom), 1)
    shown = _resized(_resized(picture.values, down if look.shaded else -(-down // 2)).T, across).T
    shown = shown / picture.reach
    levels = np.sign(shown) * np.ceil(np.abs(shown) * (LEVELS if look.shaded else 2) - 1e-9)
    cells = [[None if np.isnan(level) else int(level) for level in row] for row in levels.tolist()]
    if look.shaded:
        lower: list[list[int | None]] = [*cells[1::2], [None] * across]
        body = [
            [_half_blocks(*pair, look) for pair in zip(*two, strict=True)]
            for two in zip(cells[::2], lower, strict=False)
        ]
    else:
        body = [[_glyph(level, look) for level in row] for row in cells]
    indent = margin + (width - margin - across) // 2
    numbers = {len(body) - 1: f"{last} ", 0: "0 "}
    return [_key(picture, look)] + [
        list(Segment.simplify([Segment(numbers.get(index, "").rjust(indent), look.style(GUIDE)), *row]))
        for index, row in enumerate(body)
    ]


def _resized(values: Floats, size: int) -> Floats:
    """`size` rows: repeated to grow, and to shrink, each block's entry of largest size."""
    starts = np.arange(size) * len(values) // size
    if size >= len(values):
        return values[starts]
    highest, lowest = np.fmax.reduceat(values, starts), np.fmin.reduceat(values, starts)
    # A tie, as between spins, goes to the block's first entry so that neither sign is favoured.
    return np.where(highest > -lowest, highest, np.where(highest < -lowest, lowest, values[starts]))


def _key(picture: Picture, look: Look) -> list[Segment]:
    signed = bool((picture.values < 0).any())
    top = LEVELS if look.shaded else 2
    levels = range(-top if signed else 0, top + 1, 2 if look.shaded else 1)
    return [
        Segment(f"↓ {picture.rows}   {picture.quantity}: {brief(-picture.reach) if signed else 0} "),
        *(_half_blocks(level, level, look) if look.shaded else _glyph(level, look) for level in levels),
        Segment(f" {brief(picture.reach)}"),
    ]


def _colour(level: int, look: Look) -> Color:
    ink = WARM if level > 0 else COOL
    full = Color.parse(ink.on_dark if look.dark else ink.on_light).get_truecolor()
    zero = _ZERO_ON_DARK if look.dark else _ZERO_ON_LIGHT
    return Color.from_triplet(blend_rgb(zero, full, abs(level) / LEVELS))


@cache
def _half_blocks(upper: int | None, lower: int | None, look: Look) -> Segment:
    if upper is None:
        return Segment(" ")
    if upper == lower:
        return Segment(" ", Style(bgcolor=_colour(upper, look)))
    return Segment(
        "▀", Style(color=_colour(upper, look), bgcolor=None if lower is None else _colour(lower, look))
    )


@cache
def _glyph(level: int | None, look: Look) -> Segment:
    if level is None:
        return Segment(" ")
    return Segment(GLYPHS[level + 2], look.style(GUIDE if level == 0 else WARM if level > 0 else COOL))
