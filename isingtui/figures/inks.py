"""Colours and markers. Each method keeps one ink everywhere, taken from its place in the table of methods."""

from dataclasses import dataclass
from typing import NamedTuple

from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.console import Console
from rich.style import Style

from engine.methods import METHODS
from isingtui.charset import UNICODE
from isingtui.tables import Column

FADE = 0.3


class Ink(NamedTuple):
    on_dark: str
    on_light: str
    ansi: str
    marker: str
    paper_marker: str


@dataclass(frozen=True)
class Look:
    """What the terminal can show, and on what background."""

    dark: bool = True
    ansi: bool = False
    """Use the terminal's own 16 colours."""
    shaded: bool = True
    """Colour alone can carry a value: there are enough colours, and half blocks."""

    @classmethod
    def of(cls, console: Console, dark: bool = True, ansi: bool = False, no_color: bool = False) -> "Look":
        few_colours = console.color_system not in ("256", "truecolor")
        plain = few_colours or no_color or console.no_color or not UNICODE
        return cls(dark, ansi or few_colours, not plain)

    @property
    def ground(self) -> ColorTriplet:
        """A colour that barely stands out from the background."""
        return ColorTriplet(38, 43, 54) if self.dark else ColorTriplet(232, 234, 238)

    def style(self, ink: Ink, faint: bool = False) -> Style:
        colour = ink.ansi if self.ansi else ink.on_dark if self.dark else ink.on_light
        if faint and not self.ansi:  # Dimming alone leaves too much of a colour.
            full, ground = Color.parse(colour).get_truecolor(), self.ground
            return Style(color=Color.from_triplet(blend_rgb(full, ground, FADE)), dim=True)
        return Style(color=colour, dim=faint or None)

    def cell_style(self, column: Column, row: int) -> Style:
        ink = column.styles[row] if column.styles else None
        return self.style(ink) if ink else Style.null()


PALETTE = (
    Ink("#d8dee9", "#24292f", "default", "■", "s"),
    Ink("#ffa657", "#d55e00", "red", "●", "o"),
    Ink("#58b7ff", "#0072b2", "bright_blue", "◆", "D"),
    Ink("#5fd7a0", "#00875f", "green", "▲", "^"),
    Ink("#f0d75a", "#a07800", "yellow", "▼", "v"),
    Ink("#b79bff", "#6f42c1", "magenta", "◇", "d"),
    Ink("#ff8ac2", "#c2418b", "bright_magenta", "○", "p"),
    Ink("#4fd6e0", "#00838f", "cyan", "□", "h"),
    Ink("#b5d96b", "#5f7f00", "bright_green", "+", "P"),
    Ink("#9db4ff", "#3b4cc0", "blue", "▽", "H"),
    Ink("#e0b089", "#8c564b", "bright_cyan", "△", ">"),
    Ink("#ff7b72", "#cf222e", "bright_red", "×", "X"),
    Ink("#fff3a8", "#6b6b00", "bright_yellow", "@", "*"),
    Ink("#a8b8c8", "#50657a", "white", "&", "8"),
    Ink("#2fb5a3", "#00564d", "cyan", "◄", r"$\clubsuit$"),
    Ink("#c9a227", "#7a4f01", "yellow", "►", r"$\spadesuit$"),
    Ink("#e58bf0", "#9c27b0", "bright_magenta", "★", "<"),
)
PLAIN, WARM, COOL, GREEN, YELLOW, VIOLET = PALETTE[:6]
RED = PALETTE[11]
GUIDE = Ink("#7d8590", "#7d8590", "bright_black", "┈", "")
LETTERS = "ZYWUSRNLKJHGFDCPTEMB"
"""Markers for the methods beyond the palette. None is another marker's stand-in in ASCII.

The initials of the built-in methods come last, so that a plug-in is not taken for one of them.
"""
RAMP = (COOL, PALETTE[7], GREEN, YELLOW, WARM, RED, PALETTE[6], VIOLET)
"""Colours in the order of the spectrum, for the values of a setting."""


def ink_of(method: str) -> Ink:
    """Past the end of the palette, as for plug-ins, its colours come round again with letters as markers."""
    inked = [name for name, row in METHODS.items() if row.kind != "choice"]
    place = inked.index(method) if method in inked else 0
    if (beyond := place - len(PALETTE)) < 0:
        return PALETTE[place]
    letter = LETTERS[beyond % len(LETTERS)]
    # The two cycles have no common factor, and they start from a vivid colour that is seldom seen.
    colour = (PALETTE.index(RED) - beyond) % len(PALETTE)
    # On paper a letter cannot be drawn hollow, so each round borrows the shapes of other colours.
    shift = 1 + beyond // len(PALETTE) % (len(PALETTE) - 1)
    return PALETTE[colour]._replace(marker=letter, paper_marker=PALETTE[colour - shift].paper_marker)


def shade(ink: Ink, place: int, count: int) -> Ink:
    """An ink's markers, in the colour of one of `count` values of a setting."""
    colours = RAMP[place * max(6 // count, 1) % len(RAMP)]
    return colours._replace(marker=ink.marker, paper_marker=ink.paper_marker)
