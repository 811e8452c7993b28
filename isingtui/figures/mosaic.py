"""Pictures in the terminal: shaded half blocks, or characters where colour cannot carry a value."""

from functools import cache
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.color import Color, blend_rgb
from rich.segment import Segment
from rich.style import Style

from engine.runtime.arrays import Floats
from isingtui.figures.cursor import Spot
from isingtui.figures.data import Picture, one_of_block
from isingtui.figures.inks import COOL, GUIDE, WARM, Look
from isingtui.tables import brief, printable, shortened

LEVELS = 8
GLYPHS = "=-·+#"
LONGEST_LABEL = 14
CLAMPED, CURSOR = "×", "○"


class Placing(NamedTuple):
    indent: int
    across: int
    down: int
    """In half cells, where a character is one wide and two high."""
    labels: dict[int, str]
    """By line. All the rows' names, if each has a line; else the first and the last. A map has none."""


def mosaic(picture: Picture, width: int, height: int, look: Look, spot: Spot | None) -> list[list[Segment]]:
    """A key, and under it the matrix, as large as fits and with square cells."""
    indent, across, down, labels = _placing(picture, width, height)
    shown = _resized(picture.values - picture.centre, down if look.shaded else -(-down // 2), across)
    sizes = np.minimum(np.abs(shown) / picture.reach, 1) * (LEVELS if look.shaded else 2)
    # In a matrix, any entry is to be told from none. On a map, what is small is to look it.
    levels = np.sign(shown) * (np.ceil(sizes - 1e-9) if picture.spins is None else np.rint(sizes))
    cells = [[None if np.isnan(level) else int(level) for level in row] for row in levels.tolist()]
    if look.shaded:
        lower: list[list[int | None]] = [*cells[1::2], [None] * across]
        body = [
            [_half_blocks(*pair, look) for pair in zip(*two, strict=True)]
            for two in zip(cells[::2], lower, strict=False)
        ]
    else:
        body = [[_glyph(level, look) for level in row] for row in cells]
    rows, columns = picture.values.shape
    clamped = () if picture.spins is None else np.argwhere(np.isin(picture.spins, [*picture.clamped]))
    for symbol, spots in ((CLAMPED, clamped), (CURSOR, [spot] if spot else ())):
        for row, column in spots:
            line = body[int((row + 0.5) * down / rows) // 2]
            line[int((column + 0.5) * across / columns)] = Segment(symbol, Style(bold=True, reverse=True))
    margins = {line: " " * (indent - 1 - cell_len(label)) + f"{label} " for line, label in labels.items()}
    return [Segment.adjust_line_length(_key(picture, width, look), width, pad=False)] + [
        list(Segment.simplify([Segment(margins.get(line, " " * indent), look.style(GUIDE)), *row]))
        for line, row in enumerate(body)
    ]


def footer_of(picture: Picture) -> str:
    """What a matrix's columns are, or a map's crosses."""
    if picture.spins is not None:
        return f"{CLAMPED} clamped" * bool(picture.clamped)
    first, last = (shortened(name, LONGEST_LABEL) for name in picture.ends(axis=1))
    return f"{picture.columns}: {first} to {last} →"


def cell_at(picture: Picture, width: int, height: int, column: int, row: int) -> Spot | None:
    """The entry that `mosaic` draws at a character."""
    (indent, across, down, _), (rows, columns) = _placing(picture, width, height), picture.values.shape
    spot = (2 * row - 1) * rows // down, (2 * (column - indent) + 1) * columns // (2 * across)
    inside = 0 <= spot[0] < rows and 0 <= spot[1] < columns
    return spot if inside and not np.isnan(picture.values[spot]) else None


def _placing(picture: Picture, width: int, height: int) -> Placing:
    rows, columns = picture.values.shape
    named = 0 < len(picture.labels) < height
    names = picture.labels if named else picture.ends(axis=0)
    names = [shortened(printable(name), min(LONGEST_LABEL, width // 3)) for name in names] * (
        picture.spins is None
    )
    margin = max((cell_len(name) + 1 for name in names), default=0)
    zoom = min(2 * (height - 1) / rows, (width - margin) / columns)
    zoom = int(zoom) if zoom >= 1 and int(zoom) / zoom > 0.7 else zoom
    across, down = max(int(columns * zoom + 1e-9), 1), max(int(rows * zoom + 1e-9), 1)
    labels = {(down - 1) // 2: names[-1], 0: names[0]} if names else {}
    if named and down >= 2 * len(names):
        labels = {int((row + 0.5) * down / rows) // 2: name for row, name in enumerate(names)}
    return Placing(margin + (width - margin - across) // 2, across, down, labels)


def _resized(values: Floats, rows: int, columns: int) -> Floats:
    """Entries are repeated to grow. To shrink, each block is shown by one of its own."""
    down, across = (
        np.arange(new) * old // new for new, old in zip((rows, columns), values.shape, strict=True)
    )

    def blocks(join: np.ufunc, entries: Floats) -> Floats:
        return np.asarray(join.reduceat(join.reduceat(entries, down), across, axis=1))

    known = np.nan_to_num(values)
    sums = blocks(np.add, known), blocks(np.add, np.abs(known))
    return one_of_block(blocks(np.fmax, values), blocks(np.fmin, values), *sums)


def _key(picture: Picture, width: int, look: Look) -> list[Segment]:
    """Its words give way before its numbers do."""
    top = LEVELS if look.shaded else 2
    step = 2 * top if picture.two_valued else 2 if look.shaded else 1
    levels = range(-top * picture.signed, top + 1, step)
    low, high = (brief(picture.centre + side * picture.reach) for side in (-picture.signed, 1))
    shades = (_half_blocks(level, level, look) if look.shaded else _glyph(level, look) for level in levels)
    scale = [Segment(f"{low} "), *shades, Segment(f" {high}")]
    rows, quantity = f"↓ {picture.rows}   " if picture.rows else "", f"{picture.quantity}: "
    room = width - Segment.get_line_length(scale)
    return [
        Segment(next((text for text in (rows + quantity, quantity) if cell_len(text) <= room), "")),
        *scale,
    ]


def _colour(level: int, look: Look) -> Color:
    ink = WARM if level > 0 else COOL
    full = Color.parse(ink.on_dark if look.dark else ink.on_light).get_truecolor()
    return Color.from_triplet(blend_rgb(look.ground, full, abs(level) / LEVELS))


@cache
def _half_blocks(upper: int | None, lower: int | None, look: Look) -> Segment:
    if upper is None:
        return Segment(" ") if lower is None else Segment("▄", Style(color=_colour(lower, look)))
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
