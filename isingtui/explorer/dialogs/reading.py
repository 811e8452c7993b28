"""Dialogs that only show something."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from isingtui.explorer.dialogs.popup import Popup
from isingtui.explorer.widgets.panel import plain
from isingtui.explorer.widgets.sheet import Sheet
from isingtui.tables import TextTable


class TextDialog(Popup[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "answer")]

    def __init__(self, title: str, text: str | Content) -> None:
        super().__init__()
        self._title, self.text = title, plain(text) if isinstance(text, str) else text

    def compose(self) -> ComposeResult:
        yield self.box(self._title, "↑↓ scroll · esc close", VerticalScroll(Static(self.text)))


class TableDialog(Popup[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("t", "answer")]

    def __init__(self, table: TextTable) -> None:
        super().__init__()
        self.sheet = Sheet(table.title)
        self.sheet.show(table, "esc close")

    def compose(self) -> ComposeResult:
        yield self.sheet
