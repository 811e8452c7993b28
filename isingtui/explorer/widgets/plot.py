"""A figure in a panel, with a cursor that reads off its points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip

from isingtui.explorer.widgets.panel import FAR, Key, Panel
from isingtui.figures import cursor, terminal
from isingtui.figures.cursor import Spot
from isingtui.figures.data import Axis, Figure, Plot, Series


class PlotPanel(Panel):
    """The figure is built only when it is looked at, so that hidden plots cost nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "move(-1, 0)"),
        Binding("right", "move(1, 0)"),
        Binding("shift+left", "move(-10, 0)"),
        Binding("shift+right", "move(10, 0)"),
        Binding("home", f"move({-FAR}, 0)"),
        Binding("end", f"move({FAR}, 0)"),
        Binding("up", "move(0, -1)"),
        Binding("down", "move(0, 1)"),
        Binding("enter,space", "choose"),
    ]

    @dataclass
    class Moved(Message):
        """The cursor is now on this spin, or on the point of this row of a table."""

        item: int

    @dataclass
    class Chosen(Message):
        panel: "PlotPanel"
        item: int

    def __init__(self, name: str, about: str, verb: str = "") -> None:
        """`verb` says what choosing a point does."""
        super().__init__(name=name)
        self.about, self._verb = about, verb
        self._source: Figure | Callable[[], Figure] = Plot(name, Axis(""), Axis(""), blank="")
        self._basis: object = None
        self._figure: Figure | None = None
        self._ghost: Figure | None = None
        self._rescaled = False
        self._stressed: tuple[Callable[[Series], bool] | None, object] = (None, None)
        self._spot: Spot | None = None
        self._drawn: object = None
        self._footer = ""
        self.page = ""
        """Its place among the plots, as in 2/6, while not all of them are in view."""

    @property
    def hint(self) -> str:
        return cursor.reading(self.figure, spot) if (spot := self.spot) else self.about

    @property
    def keys(self) -> tuple[Key, ...]:
        if self._verb and self.spot:
            return ("←→↑↓", "point", ""), ("space", self._verb, "focused.choose")
        return () if self.figure.empty else (("←→↑↓", "point", ""),)

    @property
    def figure(self) -> Figure:
        """As it is exported: with its ghost, and with neither the cursor nor any stress."""
        if self._figure is None:
            figure = self._built()
            if isinstance(figure, Plot):
                figure = figure.over(self._ghost) if isinstance(self._ghost, Plot) else figure
                figure = figure.rescaled() if self._rescaled else figure
            self._figure = figure
        return self._figure

    @property
    def spot(self) -> Spot | None:
        """Where the cursor is. It keeps its place while the figure changes."""
        return self._spot if self._spot and self.has_focus and cursor.holds(self.figure, self._spot) else None

    def show(self, figure: Figure | Callable[[], Figure], basis: object = None) -> None:
        """Show a figure, or what a function builds. It is not built again while `basis` stays the same."""
        if (basis := figure if basis is None else basis) != self._basis:
            self._source, self._basis, self._figure = figure, basis, None
            self.redraw()

    def set_rescaled(self, rescaled: bool) -> None:
        """Whether a log axis is drawn linear, and a linear one log."""
        if rescaled != self._rescaled:
            self._rescaled, self._figure = rescaled, None
            self.redraw()

    def pin(self, pinned: bool) -> None:
        """Keep the present plot as a ghost under the later ones, or drop the ghost."""
        self._ghost, self._figure = self._built() if pinned else None, None
        self.redraw()

    def stress(self, chosen: Callable[[Series], bool] | None, basis: object = None) -> None:
        """Put the chosen series on top, and dim the rest. Nothing is redrawn while `basis` stays the same."""
        if (basis := chosen if basis is None else basis) != self._stressed[1]:
            self._stressed = chosen, basis
            self.redraw()

    def action_move(self, right: int, down: int) -> None:
        if spot := self.spot:
            self._point(cursor.moved(self.figure, spot, right, down))
        elif spot := cursor.start(self._shown()):
            self._point(cursor.moved(self.figure, spot, right, 0) if abs(right) == FAR else spot)

    def action_choose(self) -> None:
        if not (spot := self.spot):
            self.action_move(0, 0)
        elif self._verb and (item := cursor.item(self.figure, spot)) is not None:
            self.post_message(self.Chosen(self, item))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        if spot := terminal.spot_at(self._shown(), *self.size, self.look, offset, self.spot):
            self._point(spot)
            if event.chain > 1:
                self.action_choose()

    def on_resize(self) -> None:
        self.redraw()

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        if self._spot:
            self.redraw()

    def redraw(self) -> None:
        if not (self.display and self.size.area):
            return
        figure, spot = self.figure, self.spot
        if (drawn := (figure, spot, self._stressed[1], self.size, self.look)) != self._drawn:
            self._drawn = drawn
            lines, self._footer = terminal.draw(self._shown(), *self.size, self.look, spot)
            self.display_lines([Strip(line) for line in lines])
            if spot:
                self.post_message(self.HintChanged())
        self.caption(f"{self.page} {figure.title}".strip(), self._footer)

    def _built(self) -> Figure:
        return self._source() if callable(self._source) else self._source

    def _shown(self) -> Figure:
        """Among clouds of points, the cursor's own is stressed."""
        figure, spot, (chosen, _) = self.figure, self.spot, self._stressed
        if isinstance(figure, Plot) and spot and (own := figure.series[spot[0]]).style == "points":
            return figure.stressing(lambda series: series is own)
        return figure.stressing(chosen) if isinstance(figure, Plot) and chosen else figure

    def _point(self, spot: Spot) -> None:
        self._spot = spot
        self.redraw()
        if (item := cursor.item(self.figure, spot)) is not None:
            self.post_message(self.Moved(item))
