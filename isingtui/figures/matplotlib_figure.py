"""Figures as PNG, SVG or PDF, for a report."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from io import BytesIO
from string import ascii_lowercase
from textwrap import fill
from typing import Any, BinaryIO

import matplotlib.figure
import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.font_manager import findfont, get_font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.markers import CARETDOWN, CARETUP
from matplotlib.ticker import LogLocator, MaxNLocator
from matplotlib.transforms import offset_copy
from numpy.typing import NDArray

from engine.runtime.arrays import Floats
from isingtui.figures import strokes
from isingtui.figures.data import MOST_NAMES, NOT_CONVERGED, Figure, Picture, Plot, Series
from isingtui.figures.inks import COOL, GUIDE, WARM
from isingtui.figures.legend import OFF_SCALE, common_ink, grouped
from isingtui.figures.mosaic import LONGEST_LABEL
from isingtui.figures.panels import arranged
from isingtui.figures.scales import Scale, scales
from isingtui.tables import brief, printable, shortened

Keys = dict[str, tuple[Line2D, str]]
"""A legend's labels, each with its sample and its note."""

PANEL_INCHES = (3.5, 2.9)
DASHES: tuple[Any, ...] = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
RULES = {"x": "-.", "y": "--"}
"""Guides are dotted, so a legend tells all three apart."""
SUBSCRIPTS = {"i": "\u1d62", "j": "\u2c7c", "k": "\u2096", "n": "\u2099"}
FONT = "DejaVu Sans"
"""matplotlib's own."""
LETTER_INCHES = 0.05
AXIS_LETTERS = 26
"""How many fit along a panel's x axis, with gaps between its labels."""
MOST_MARKERS = 25
MOST_BANDS = 3
"""More would overlap beyond reading, so their spreads are drawn as bars."""
CAPTION_POINTS = 8.5
MANY_POINTS = 2000
"""Beyond this, points are stored as pixels even in SVG and PDF."""
STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # TrueType, which journals ask for
    "savefig.dpi": 200,
    "svg.fonttype": "none",
}


class Page(matplotlib.figure.Figure):
    """A figure that keeps its style when it is saved, and that a notebook shows without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png", dpi=100)
        return image.getvalue()


def _styled() -> AbstractContextManager[None]:
    """The user's matplotlibrc is for other plots, and may ask for what is not here, such as LaTeX."""
    return style.context(STYLE, after_reset=True)


def write(figures: Sequence[Figure], file: BinaryIO, kind: str, command: str, caption: str = "") -> None:
    """The file's metadata holds `command`, which reproduces it."""
    metadata = {"Subject" if kind == "pdf" else "Description": command}
    draw(figures, caption).savefig(file, format=kind, metadata=metadata)


def draw(figures: Sequence[Figure], caption: str = "") -> Page:
    """The figures in panels, over a legend and the caption."""
    panels, columns = arranged(figures)
    rows = -(-len(panels) // columns)
    zoom = 1.3 if len(panels) == 1 else 1.0
    longest = max((len(name) for one in panels if isinstance(one, Plot) for name in _named(one)), default=0)
    with _styled():
        height = zoom * PANEL_INCHES[1] + LETTER_INCHES * longest
        page = Page(figsize=(zoom * PANEL_INCHES[0] * columns, height * rows))
        legends: dict[Axes, Keys] = {}
        for index, panel in enumerate(panels):
            axes = page.add_subplot(rows, columns, index + 1)
            letter = f"({ascii_lowercase[index]}) " if 1 < len(panels) <= len(ascii_lowercase) else ""
            axes.set_title(_literal(letter + _subscripted(panel.title), int(42 * zoom)))
            if isinstance(panel, Picture):
                _picture(page, axes, panel)
            elif keys := _plot(axes, panel):
                legends[axes] = keys
        _add_foot(page, legends, caption, columns)
    return page


def _named(figure: Figure) -> Sequence[str]:
    """The names along its x axis, if they are few enough to write, and the font has their letters."""
    names, font = figure.x.names if isinstance(figure, Plot) else figure.labels, get_font(findfont(FONT))
    letters = (ord(letter) for name in names for letter in printable(name))
    return names if len(names) <= MOST_NAMES and all(map(font.get_char_index, letters)) else ()


def _points(names: Sequence[str]) -> float:
    """The size of letters at which they fit side by side along an axis."""
    return min(8, 140 / len(names))


def _literal(text: str, width: int = 1000) -> str:
    """A file's name is not mathematics. Lines break at `width` letters, and not at no-break spaces."""
    return fill(printable(text), width, break_on_hyphens=False).replace("$", r"\$")


def _subscripted(text: str) -> str:
    """The x_i of a moment in angle brackets, and f_n(m), as they are written on paper."""
    return re.sub(r"(?<=x)_[ijk](?=[^⟨]*⟩)|(?<=\bf)_n(?=\(m\))", lambda at: SUBSCRIPTS[at[0][1]], text)


def _add_foot(page: Page, legends: dict[Axes, Keys], caption: str, columns: int) -> None:
    """The caption, under one legend for the page; or one for each panel, if a look has two meanings."""
    width, height = page.get_size_inches()

    def layout(keys: Keys, inches: float) -> dict[str, Any]:
        labels = [_literal(f"{label} ({note})" if note else label) for label, (_, note) in keys.items()]
        fitting = int(inches * 72 / (5.2 * sum(map(len, labels)) / len(labels) + 44))
        lines = -(-len(keys) // max(fitting, 1))
        handles = [line for line, _ in keys.values()]
        return {"handles": handles, "labels": labels, "ncols": -(-len(keys) // lines)}

    text = _literal(caption, int((width - 0.3) * 72 / (0.56 * CAPTION_POINTS)))
    below = foot = (text.count("\n") + 1.8) * 1.25 * CAPTION_POINTS / 72 if text else 0.0
    shared: Keys = {}
    for label, key in (entry for keys in legends.values() for entry in keys.items()):
        (line, note), (before, noted) = key, shared.get(label, key)
        if before.get_linestyle() == "None":  # Points in one panel may be a line in another.
            before.set_linestyle(line.get_linestyle())
        before.set_marker(before.get_marker() or line.get_marker())
        shared[label] = before, note or noted
    looks = {(line.get_color(), line.get_marker(), line.get_linestyle()) for line, _ in shared.values()}
    if len(looks) < len(shared):
        height, shared = 1.2 * height, {}
        for axes, keys in legends.items():
            options = layout(keys, width / columns)
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize=8, **options)
    elif shared:
        options = layout(shared, width)
        foot += 0.1 + 0.2 * -(-len(shared) // options["ncols"])
    page.set_figheight(height := height + foot)
    if shared:
        page.legend(loc="lower center", bbox_to_anchor=(0.5, below / height), borderaxespad=0, **options)
    page.text(0.15 / width, 0.07 / height, text, fontsize=CAPTION_POINTS, verticalalignment="bottom")
    page.set_layout_engine(ConstrainedLayoutEngine(w_pad=0.1, rect=(0, foot / height, 1, 1 - foot / height)))


def _plot(axes: Axes, plot: Plot) -> Keys:
    """Draw a plot, and return its entries for the legend."""
    x, y = scales(plot)
    keys = _keys(plot, y)
    for series in plot.series:
        _series(axes, series, plot, x, y)
        for edge, beyond in enumerate(y.beyond(series.y) if series.style == "points" else ()):
            if beyond.size:
                look = _look(series, plot, marker=(CARETDOWN, CARETUP)[edge], markersize=5, clip_on=False)
                on_edge = axes.get_xaxis_transform()
                axes.plot(series.x[beyond], np.full(len(beyond), edge), transform=on_edge, **look)
                keys[OFF_SCALE] = Line2D([], [], color="black", linestyle="none", marker=look["marker"]), ""
    for rule in plot.rules:
        across = axes.axvline if rule.axis == "x" else axes.axhline
        line = across(rule.at, color=rule.ink.on_light, linestyle=RULES[rule.axis], linewidth=0.8, zorder=1)
        if rule.label:
            keys[rule.label] = line, ""
    for scale, name, ruler in zip((x, y), "xy", (axes.xaxis, axes.yaxis), strict=True):
        margin = 0.03 * (scale.high - scale.low)
        limits = np.array([scale.low - margin, scale.high + margin])
        if scale.axis.log:
            (axes.set_xscale if name == "x" else axes.set_yscale)("log", nonpositive="clip")
            if scale.high - scale.low < 2:  # too few powers of ten to read values from
                ruler.set_major_locator(LogLocator(subs=(1, 2, 5)))
                ruler.set_major_formatter(lambda x, _: brief(x).replace(".0e", "e"))
                ruler.set_minor_formatter("")
        elif scale.axis.whole:
            ruler.set_major_locator(MaxNLocator(6, integer=True))
        elif name == "x":  # whose labels would run together
            longest = max((len(text) for _, text in scale.ticks(7)), default=1)
            ruler.set_major_locator(MaxNLocator(np.clip(AXIS_LETTERS // longest, 3, 7), steps=[1, 2, 5, 10]))
        label = _literal(_subscripted(scale.axis.text()))
        axes.set(**{f"{name}lim": 10**limits if scale.axis.log else limits, f"{name}label": label})
    if names := _named(plot):
        axes.set_xticks(range(1, len(names) + 1), map(_literal, names), rotation=90, fontsize=_points(names))
    axes.grid(color=GUIDE.on_light, alpha=0.15, linewidth=0.6)
    return keys


def _keys(plot: Plot, y: Scale) -> Keys:
    keys: Keys = {}
    for label, group in grouped(plot.series, "label").items():
        look = _look(replace(group[0], ink=common_ink(group), variant=""), plot)
        name, doubt, _ = label.partition(NOT_CONVERGED)
        lost = any(one.spread and _too_wide(one.spread, y)[-1:].any() for one in group)
        notes = doubt.strip(" ()"), group[0].note, f"interval {OFF_SCALE}" * lost
        keys[name] = Line2D([], [], **look), "; ".join(filter(None, notes))
    for variant, group in grouped(plot.foreground, "variant").items():
        look = _look(replace(group[0], ink=common_ink(group), style="marked"), plot, marker="")
        keys[variant] = Line2D([], [], **look), ""
    if plot.unconverged:
        hollow = Line2D([], [], color="black", linestyle="none", marker="o", markerfacecolor="white")
        keys[plot.doubt] = hollow, ""
    return keys


def _look(series: Series, plot: Plot, **changes: Any) -> dict[str, Any]:
    """Variants differ in their dashes, which a page in black and white keeps.

    A plain line's marker tells it from other lines. On a lone one it might be taken for a point.
    """
    lone = "" if sum(one.style == "line" for one in plot.series) == 1 else series.ink.paper_marker
    varied = series.variant in plot.variants
    dashes = DASHES[plot.variants.index(series.variant) % len(DASHES)] if varied else "-"
    return {
        "color": series.ink.on_light,
        "marker": {"guide": "", "ghost": ".", "line": lone}.get(series.style, series.ink.paper_marker),
        "linestyle": {"points": "none", "ghost": "none", "guide": ":"}.get(series.style, dashes),
        "alpha": {"points": 0.75, "ghost": 0.4}.get(series.style),
        **changes,
    }


def _series(axes: Axes, series: Series, plot: Plot, x: Scale, y: Scale) -> None:
    place, look = plot.series.index(series), _look(series, plot)
    depth = (
        1.5 if series.backdrop else 3 + sorted(plot.series, key=lambda one: -one.miss).index(series) / 1000
    )
    if plot.x.names and series.style == "points":  # side by side, so that none hides another
        series = replace(series, x=series.x + 0.6 * ((place + 0.5) / len(plot.series) - 0.5))
    _spread(axes, series, plot, x, y)
    marked = np.flatnonzero(np.isfinite(series.y))
    if series.style == "line":
        marked = marked[-1:]
    elif series.style == "marked":
        every = -(-len(series.x) // MOST_MARKERS) or 1
        marked = marked[place % every :: every]
    # Earlier series lie under later ones and are thicker, so that all of those that coincide show.
    thickness = 1 + 0.45 * sum(_coincide(series, later, y) for later in plot.series[place + 1 :])
    axes.plot(
        series.x,
        np.where(series.y > 0, series.y, np.nan) if plot.y.log else series.y,
        markevery=marked.tolist() if 0 < marked.size < len(series.x) else None,
        rasterized=len(series.x) > MANY_POINTS,
        linewidth=STYLE["lines.linewidth"] * thickness**2,
        markersize=(size := STYLE["lines.markersize"] * thickness),
        zorder=depth,
        **look,
    )
    if (doubted := series.unconverged) is not None:
        look |= {"linestyle": "none", "markerfacecolor": "white", "markersize": size, "zorder": depth}
        axes.plot(series.x[doubted], series.y[doubted], **look)


def _coincide(one: Series, other: Series, y: Scale) -> bool:
    """Whether two curves cannot be told apart at half of the points that they share."""
    if {one.style, other.style} - {"line", "marked"}:
        return False
    _, own, others = np.intersect1d(one.x, other.x, return_indices=True)
    apart = np.abs(y.fraction(one.y[own]) - y.fraction(other.y[others]))
    return 2 * int((apart < 0.005).sum()) > max(int(np.isfinite(apart).sum()), 2)


def _spread(axes: Axes, series: Series, plot: Plot, x: Scale, y: Scale) -> None:
    """A band; or bars, if bands would overlap too much or this one would run off the plot."""
    if not series.spread:
        return
    colour, (low, high) = series.ink.on_light, series.spread
    spread = [one for one in plot.series if one.spread]
    fills = _too_wide(series.spread, y)
    if not (plot.bars or series.style == "points" or len(spread) > MOST_BANDS or fills.any()):
        axes.fill_between(series.x, low, high, color=colour, alpha=0.16, linewidth=0)
        return
    shown = np.arange(len(series.x))
    if series.style == "line":
        shown = strokes.spaced(x.fraction(series.x), 1 / MOST_MARKERS, 0)
    shown = shown[~fills[shown]]
    # Side by side, a point or so apart.
    shift = 0 if plot.bars or series.style != "marked" else spread.index(series) - (len(spread) - 1) / 2
    moved = offset_copy(axes.transData, axes.figure, x=0.9 * shift, units="points")  # type: ignore[arg-type]
    look: dict[str, Any] = {"color": colour, "alpha": 0.8 if plot.bars else 0.4, "linewidth": 0.8}
    axes.vlines(series.x[shown], low[shown], high[shown], transform=moved, **look)


def _too_wide(spread: tuple[Floats, Floats], y: Scale) -> NDArray[np.bool_]:
    """Where a spread would fill the plot's height, and only hide it."""
    return (y.fraction(spread[0]) < 0) & (y.fraction(spread[1]) > 1)


def _picture(page: Page, axes: Axes, picture: Picture) -> None:
    shades = [COOL.on_light, "white" if picture.spins is None else "#f0f0f0", WARM.on_light]
    colours = LinearSegmentedColormap.from_list(
        "", shades[not picture.signed :], 2 if picture.two_valued else 255
    )
    low, high = picture.centre - picture.reach * picture.signed, picture.centre + picture.reach
    rows, columns = (size * picture.block - 0.5 for size in picture.values.shape)
    extent = (-0.5, columns, rows, -0.5)
    image = axes.imshow(picture.values, colours, vmin=low, vmax=high, extent=extent, interpolation="nearest")
    if picture.spins is None:
        axes.set(xlabel=picture.columns, ylabel=picture.rows)
        axes.spines[:].set_visible(True)
        for ruler in (axes.xaxis, axes.yaxis):
            ruler.set_major_locator(MaxNLocator(5, integer=True))
            if picture.labels and all(label.isdecimal() for label in picture.ends(0)):
                ruler.set_major_formatter(lambda at, _: _literal("".join(picture.labels[int(at) :][:1])))
        if names := [_literal(shortened(name, LONGEST_LABEL)) for name in _named(picture)]:
            size = _points(names)
            axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
            axes.set_yticks(range(len(names)), names, fontsize=size)
            axes.set(xlabel="", ylabel="")
    else:
        down, across = np.nonzero(np.isin(picture.spins, [*picture.clamped]))
        axes.plot(across, down, "kx", markersize=5)
        axes.set(xticks=[], yticks=[], xlabel="× clamped" if down.size else "")
        axes.spines[:].set_visible(False)
    ticks = [low, high] if picture.two_valued else None
    page.colorbar(image, axes.inset_axes((1.04, 0, 0.05, 1)), label=_literal(picture.quantity), ticks=ticks)
