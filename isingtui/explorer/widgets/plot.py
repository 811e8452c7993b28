"""A figure in a panel."""

from collections.abc import Callable

from textual.strip import Strip

from isingtui.explorer.widgets.panel import Panel
from isingtui.figures import terminal
from isingtui.figures.data import Axis, Figure, Plot


class PlotPanel(Panel):
    """The figure is built only when it is looked at, so that hidden plots cost nothing."""

    def __init__(self, name: str, hint: str) -> None:
        super().__init__(name=name)
        self._hint = hint
        self._source: Figure | Callable[[], Figure] = Plot(name, Axis(""), Axis(""), blank="")
        self._basis: object = None
        self._figure: Figure | None = None
        self._rescaled = False
        self.page = ""
        """Its place among the plots, as in 2/6, while not all of them are in view."""

    @property
    def hint(self) -> str:
        return self._hint

    @property
    def figure(self) -> Figure:
        if self._figure is None:
            figure = self._source() if callable(self._source) else self._source
            self._figure = figure.rescaled() if self._rescaled and isinstance(figure, Plot) else figure
        return self._figure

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

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        if self._figure is None:
            self.redraw()

    def redraw(self) -> None:
        if self.display and self.size.area:
            figure = self.figure
            self.caption(f"{self.page} {figure.title}".strip(), terminal.footer(figure))
            self.display_lines([Strip(line) for line in terminal.draw(figure, *self.size, self.look)])
