"""A view's plots: as many at a time as can be read, and pages for the rest."""

from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.widget import Widget

from isingtui.explorer.widgets.plot import PlotPanel
from isingtui.explorer.widgets.sheet import Sheet

Pane = PlotPanel | Sheet

SMALLEST_PANE = (41, 13)
MOST_PANES = (3, 3)
BAR_ROWS = 3
"""The tabs, a hint of one line, and the keys."""


class Deck(Widget):
    class Turned(Message):
        """Other panes may now be in view."""

    def __init__(self, *panes: Pane) -> None:
        super().__init__(*panes)
        self.panes = panes
        self.current = panes[0]
        """The pane that zooming, rescaling and exporting apply to."""
        self.zoomed = False
        self._room = Size()
        for pane in panes[1:]:
            pane.display = False

    @property
    def paged(self) -> bool:
        return not all(pane.display for pane in self.panes)

    def offer(self, panes: tuple[Pane, ...]) -> None:
        """Page through only these of the deck's panes. If the first changes, it comes into view."""
        if panes != self.panes:
            stays = self.current in panes and panes[0] is self.panes[0]
            for pane in self.panes:
                pane.display = pane.display and pane in panes
            self.panes = panes
            self.bring(self.current if stays else panes[0])

    def pin(self, pinned: bool) -> None:
        for panel in self.query(PlotPanel):
            panel.pin(pinned and panel in self.panes)

    def turn(self, steps: int) -> None:
        self.bring(self.panes[(self.panes.index(self.current) + steps) % len(self.panes)])

    def bring(self, pane: Pane) -> None:
        """Make a pane the current one. The focus comes along if it was among the panes."""
        follow = self.has_focus_within
        self.current = pane
        self.arrange_panes()
        if follow:
            self.screen.set_focus(pane)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget.has_focus and event.widget is not self.current:
            self.current = next(pane for pane in self.panes if pane is event.widget)
            self.arrange_panes()

    def on_mount(self) -> None:
        self.screen.screen_layout_refresh_signal.subscribe(self, lambda _: self._follow_layout())

    def _follow_layout(self) -> None:
        """Textual sends no Resize to a widget that appears after a scroll, if a size is read first."""
        if self.size and self._usual_size != self._room:
            self.arrange_panes()
        for pane in self.panes if self.size else ():
            pane.redraw()

    @property
    def _usual_size(self) -> Size:
        """With the rows that a long hint takes for a moment, so that the panes keep their places."""
        view = self.query_ancestor("View", Widget)
        return Size(self.size.width, self.size.height + self.screen.size.height - BAR_ROWS - view.size.height)

    def arrange_panes(self) -> None:
        self._room, panes = self._usual_size if self.size else Size(), self.panes
        if [pane for pane in self.children if pane in panes] != list(panes):
            self.sort_children(key=lambda pane: panes.index(pane) if pane in panes else len(panes))
        columns, rows = (
            1 if self.zoomed else max(min(room // least, most), 1)
            for room, least, most in zip(self._room, SMALLEST_PANE, MOST_PANES, strict=True)
        )
        count = len(self.panes)
        if columns * rows >= count:  # All fit: use the fewest rows, and then the fewest columns.
            rows = -(-count // columns)
            columns = -(-count // rows)
        places, page = columns * rows, self.panes.index(self.current) // (columns * rows)
        first = max(min(page * places, count - places), 0)
        self.styles.grid_size_columns, self.styles.grid_size_rows = columns, rows
        for index, pane in enumerate(self.panes):
            pane.display = first <= index < first + places
            pane.styles.column_span = places - count + 1 if index == count - 1 and places > count else 1
            pane.set_class(pane is self.current and places > 1, "current")
            if pane.page != (page_label := f"{index + 1}/{count}" if places < count else ""):
                pane.page = page_label
                pane.redraw()
        self.post_message(self.Turned())
