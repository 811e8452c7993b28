"""A table in a panel. Only the rows in view are formatted, so a million cost no more than ten."""

from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip

from isingtui.explorer.widgets.panel import FAR, Key, Panel
from isingtui.tables import GAP, MATTERS, Column, TextTable

CRAMPED = 60
BORDER_CELLS = 6
"""What a border keeps for itself, around its text."""


class Sheet(Panel):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("left", "shift(-1)"),
        Binding("right", "shift(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home", f"move({-FAR})"),
        Binding("end", f"move({FAR})"),
        Binding("enter,space", "choose"),
    ]
    COMPONENT_CLASSES: ClassVar[set[str]] = {"sheet--cursor", "sheet--heading"}

    @dataclass
    class Moved(Message):
        sheet: "Sheet"

    @dataclass
    class Chosen(Message):
        sheet: "Sheet"
        row: int

    def __init__(self, name: str, verb: str = "", marks_row: bool = False) -> None:
        """`verb` says what choosing a row does. With `marks_row`, some row is always selected."""
        super().__init__(name=name)
        self._verb, self._marks_row = verb, marks_row
        self.table = TextTable(name, ())
        self.cursor = 0
        self.selected = marks_row
        """Whether the cursor's row is selected, so that it shows even without the focus."""
        self.page = ""
        self._top = 0
        self._skipped = 0
        """How many of the columns that can be left out have been scrolled past."""
        self._hidden: list[Column] = []
        """The columns that are out of view to the right."""
        self._width = 0
        self._footnote = ""
        self._hints: list[str] | str = ""
        self._fitted: list[tuple[Column, int]] | None = None

    @property
    def about(self) -> str:
        return self._hints if isinstance(self._hints, str) else ""

    @property
    def hint(self) -> str:
        if isinstance(self._hints, str):
            return self._hints
        return self._hints[self.cursor] if self._hints else ""

    @property
    def keys(self) -> tuple[Key, ...]:
        return (("↑↓", "row", ""), *([("space", self._verb, "focused.choose")] if self._verb else []))

    def show(self, table: TextTable, footnote: str = "", hints: list[str] | str = "") -> None:
        """`hints` is one line of help, or one for each row."""
        self.table, self._footnote, self._hints, self._fitted = table, footnote, hints, None
        self.cursor = max(min(self.cursor, len(table) - 1), 0)
        self.redraw()

    def move_to(self, row: int) -> None:
        self.cursor = max(min(row, len(self.table) - 1), 0)
        self.redraw()

    def action_move(self, rows: int) -> None:
        """Moving up from the first row selects none."""
        self.selected = self._marks_row or self.cursor + rows >= 0
        self.move_to(self.cursor + rows)
        self.post_message(self.Moved(self))
        self.post_message(self.HintChanged())

    def action_shift(self, columns: int) -> None:
        self._skipped, self._fitted = max(self._skipped + min(columns, len(self._hidden)), 0), None
        self.redraw()

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 2, 1))

    def action_choose(self) -> None:
        if len(self.table):
            self.post_message(self.Chosen(self, self.cursor))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        if self._top <= (row := self._top + offset.y - self.table.headed) < len(self.table):
            self.action_move(row - self.cursor)
            if event.chain > 1:
                self.action_choose()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def on_resize(self) -> None:
        self.redraw()

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.redraw()

    def redraw(self) -> None:
        if not (self.display and self.size.area):
            return
        if self._fitted is None or self._width != self.size.width:
            self._width = self.size.width
            optional = sorted(
                (c for c in self.table.columns if c.rank and not c.elastic), key=lambda c: c.rank
            )
            self._skipped = max(min(self._skipped, len(optional) - 1), 0)
            rest = tuple(column for column in self.table.columns if column not in optional[: self._skipped])
            gap = GAP if self.size.width > CRAMPED else 1
            self._fitted = TextTable("", rest).fitted(self.size.width, gap)
            shown = {column.heading for column, _ in self._fitted}
            self._hidden = [column for column in rest if not (column.elastic or column.heading in shown)]
        rows, room = len(self.table), max(self.size.height - self.table.headed, 1)
        self._top = max(min(self._top, self.cursor, rows - room), self.cursor - room + 1, 0)
        self.caption(f"{self.page} {self.table.title}".strip(), self._footer(scrolls=rows > room))
        heading = self.get_component_rich_style("sheet--heading", partial=True)
        lines = [self._line([(c.short or c.heading, heading) for c, _ in self._fitted])] * self.table.headed
        look = self.look
        for row in range(self._top, min(self._top + room, rows)):
            line = self._line(
                [(column.cell(row), look.cell_style(column, row)) for column, _ in self._fitted]
            )
            if row == self.cursor and (self.has_focus or self.selected):
                line = self.highlighted(line.adjust_cell_length(self.size.width), "sheet--cursor")
            lines.append(line)
        self.display_lines(lines)

    def _footer(self, scrolls: bool) -> str:
        """The footnote, the cursor's place and the columns out of view, in the fullest wording that fits."""
        told = self.has_focus or any(column.rank <= MATTERS for column in self._hidden)
        row, rows, more = self.cursor + 1, len(self.table), len(self._hidden) * told
        phrases = self._footnote.split(" · ")
        tails = [(f"row {row:,} of {rows:,}", f"{more} more →"), (f"{row:,}/{rows:,}", "→"), ("", "→")]
        wordings = [(*phrases, place * scrolls, beyond * bool(more)) for place, beyond in tails]
        wordings += [tuple(phrases[:kept]) for kept in range(len(phrases), 0, -1)]
        texts = [" · ".join(filter(None, wording)) for wording in wordings]
        return next(
            (text for text in texts if cell_len(text) <= self.outer_size.width - BORDER_CELLS), texts[-1]
        )

    def _line(self, cells: list[tuple[str, Style]]) -> Strip:
        fitted = self._fitted or []
        line = Strip(
            Segment(" " * before + column.padded(text, width), style)
            for before, (column, width), (text, style) in zip(
                _gaps(fitted, self.size.width), fitted, cells, strict=True
            )
        )
        if len(line.text.rstrip()) > self.size.width:
            return line.crop(0, self.size.width - 1) + Strip([Segment("…")])
        return line


def _gaps(fitted: list[tuple[Column, int]], room: int) -> list[int]:
    """Before each column. Where they are narrow, spare cells part the headings that would run together."""
    spare = room - sum(width for _, width in fitted)
    widest = GAP if any(column.elastic for column, _ in fitted) else 2 * GAP
    gap = max(min(spare // max(len(fitted) - 1, 1), widest), 1)
    full = [
        at for at, (one, width) in enumerate(fitted) if at and cell_len(one.short or one.heading) == width
    ]
    parted = full[: max(spare - len(fitted) + 1, 0)] if gap == 1 else []
    return [gap * bool(at) + (at in parted) for at in range(len(fitted))]
