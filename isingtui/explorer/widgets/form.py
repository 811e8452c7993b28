"""A panel of settings: pick one with ↑↓, nudge it with ←→, or press Enter and type."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input

from engine.errors import EngineError
from isingtui.explorer.widgets.fields import Field
from isingtui.explorer.widgets.panel import Key, Panel

Apply = Callable[[Field, str, bool], None]
"""Takes a field, its new text, and whether more is being typed. Raises `EngineError` to reject it."""


class Place(NamedTuple):
    line: int
    start: int
    width: int


class Form(Panel):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("left", "nudge(-1)"),
        Binding("right", "nudge(1)"),
        Binding("shift+left", "nudge(-10)"),
        Binding("shift+right", "nudge(10)"),
        Binding("space", "edit"),
        Binding("enter", "edit(False)"),
        Binding("escape", "revert"),
    ]
    COMPONENT_CLASSES: ClassVar[set[str]] = {"form--cursor"}

    def __init__(self, name: str, apply: Apply, first: str = "") -> None:
        super().__init__(name=name)
        self._apply = apply
        self._fields: list[Field] = []
        self._places: list[Place] = []
        self._selected = first
        self._faulty = ""
        self._editor = Input(compact=True, max_length=4096)
        self._editor.cursor_blink = False  # a blinking cursor would send bytes while idle
        self._editor.display = False
        self.editing: Field | None = None
        """The field being typed in, as it was before."""
        self.complaint = ""
        """Why what is being typed was rejected."""

    def compose(self) -> ComposeResult:
        yield self._editor

    @property
    def field(self) -> Field:
        return next((field for field in self._fields if field.name == self._selected), self._fields[0])

    @property
    def hint(self) -> str:
        if self.editing and self.editing.setting.numeric:
            return f"{self.editing.name}: {self.editing.setting.allowed}."
        return self.field.hint if self._fields else ""

    @property
    def keys(self) -> tuple[Key, ...]:
        if self.editing:
            return (("enter", "done", "focused.submit"), ("esc", "undo", ""))
        if self._fields and self.field.ink:
            return (("space", "tick", "focused.edit"),)
        adjust: Key = ("←→", "adjust", "focused.nudge(1)")
        return (adjust, ("space", "type", "focused.edit")) if self._fields and self.field.typed else (adjust,)

    def show(self, fields: Sequence[Field], footnote: str = "", faulty: str = "") -> None:
        """`faulty` names a field to mark as invalid."""
        self._fields, self._faulty = list(fields), faulty
        self.caption(self.name or "", footnote)
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.editing) if action == "revert" else not self.editing or action == "move"

    def action_move(self, lines: int) -> None:
        """Go up or down a line; past the end, to the neighbouring form."""
        self._close_editor()
        here = self._places[self._fields.index(self.field)]
        there = [index for index, place in enumerate(self._places) if place.line == here.line + lines]
        forms = list(self.parent.query_children(Form)) if self.parent else []
        if there:
            self._select(min(there, key=lambda index: abs(self._places[index].start - here.start)))
        elif 0 <= (neighbour := forms.index(self) + lines) < len(forms):
            forms[neighbour].focus(scroll_visible=False)._select(0 if lines > 0 else -1)

    def action_nudge(self, steps: int) -> None:
        if self.field.ink:
            index = self._fields.index(self.field) + (1 if steps > 0 else -1)
            if 0 <= index < len(self._fields) and self._fields[index].ink:
                self._select(index)
        elif (text := self.field.nudged(steps)) is not None:
            self._change(self.field, text)

    def action_edit(self, cycle: bool = True) -> None:
        """Enter does not cycle a choice: one meant for waiting work must not pick another preset."""
        field = self.field
        if field.setting.choices and not cycle:
            return
        if not field.typed:
            self._change(field, field.nudged(1) or "")
            return
        self.editing, editor = field, self._editor
        with editor.prevent(Input.Changed):
            editor.value = field.text
        column = field.value_column(self.size.width)
        editor.styles.offset = (column, self._places[self._fields.index(field)].line)
        editor.styles.width = max(self.size.width - column, 1)
        editor.display = True
        self.screen.set_focus(editor, scroll_visible=False)
        self._changed()

    def action_revert(self) -> None:
        if self.editing:
            self._change(self.editing, self.editing.text)
            self._close_editor()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if self.editing:
            self._change(self.editing, event.value.strip(), typing=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if self.editing:
            self._change(self.editing, event.value.strip())
            if not self.complaint:
                self._close_editor()

    def on_descendant_blur(self) -> None:
        if not self._editor.has_focus:
            self._close_editor()

    def on_click(self, event: events.Click) -> None:
        if event.widget is not self or (offset := event.get_content_offset(self)) is None:
            return
        self._close_editor()
        for index, (field, place) in enumerate(zip(self._fields, self._places, strict=True)):
            if place.line == offset.y and 0 <= (column := offset.x - place.start) < place.width:
                self._select(index)
                if (text := field.slid(column, place.width)) is not None:
                    self._change(field, text)
                elif field.ink or column >= field.value_column(place.width):
                    self.action_edit()
                return

    def on_show(self) -> None:
        self._reveal()

    def on_resize(self) -> None:
        self.redraw()

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.redraw()
        if has_focus and self._fields:
            self._select(self._fields.index(self.field))

    def redraw(self) -> None:
        self._places = _layout(self._fields, self.size.width)
        lines = [Strip([]) for _ in range(self._places[-1].line + 1 if self._places else 0)]
        look, selected = self.look, self._fields and self.field
        for field, place in zip(self._fields, self._places, strict=True):
            invalid = field.name == self._faulty or (field is selected and bool(self.complaint))
            cell = Strip(field.segments(place.width, look, invalid)).adjust_cell_length(place.width)
            if field is selected and self.has_focus:
                cell = self.highlighted(cell, "form--cursor")
            lines[place.line] += cell
        if len(lines) != len(self._lines):
            self.styles.height = len(lines) + 2
        self.display_lines(lines)

    def _select(self, index: int) -> None:
        self._selected = self._fields[index].name
        self.call_after_refresh(self._reveal)
        self._changed()

    def _reveal(self) -> None:
        """Scroll the cursor's line, and one on each side, into view: from the very top if that will do."""
        if isinstance(sidebar := self.parent, Widget) and self.has_focus_within and self.size.area:
            line = self.virtual_region.y + self._places[self._fields.index(self.field)].line
            least = max(line + 3 - sidebar.size.height, 0)
            sidebar.scroll_to(
                y=least and min(max(sidebar.scroll_y, least), line), animate=False, immediate=True
            )

    def _change(self, field: Field, text: str, typing: bool = False) -> None:
        try:
            self._apply(field, text, typing)
            self.complaint = ""
        except EngineError as error:
            self.complaint = str(error)
        self._changed()

    def _close_editor(self) -> None:
        """Leave the editor. Text that was rejected is dropped, and the field returns to what it was."""
        if self.editing and self.complaint:
            self._change(self.editing, self.editing.text)
        if self._editor.has_focus:
            self.screen.set_focus(self, scroll_visible=False)
        self.editing, self.complaint, self._editor.display = None, "", False
        self._changed()

    def _changed(self) -> None:
        self._editor.set_class(bool(self.complaint), "rejected")
        self.redraw()
        self.post_message(self.HintChanged())


def _layout(fields: Sequence[Field], width: int) -> list[Place]:
    """A line for each field, except that two tick boxes share one where they fit."""
    places: list[Place] = []
    needed = [len(field.label) + 4 if field.ink else width for field in fields]
    for index, need in enumerate(needed):
        last = places[-1] if places else Place(-1, 1, 0)
        split = max(width // 2 - 1, needed[index - 1] + 1)
        if last.start == 0 and split <= width // 2 + 1 and split + need <= width:
            places[-1] = last._replace(width=split)
            places.append(Place(last.line, split, width - split))
        else:
            places.append(Place(last.line + 1, 0, width))
    return places
