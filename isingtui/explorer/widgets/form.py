"""A panel of settings: pick one with ↑↓, and then nudge it with ←→, or type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Input

from engine.errors import EngineError
from isingtui.explorer.widgets import rows
from isingtui.explorer.widgets.fields import Field
from isingtui.explorer.widgets.panel import Key, Panel
from isingtui.explorer.widgets.sidebar import Sidebar

Apply = Callable[[Field, str, bool], None]
"""Takes a field, its new text, and whether an arrow key gave it. Raises `EngineError` to reject it."""

STEPS = {"left": -1, "right": 1, "shift+left": -10, "shift+right": 10}
NUMERALS = "0123456789.,-+−"


def numeral_of(key: events.Key) -> str:
    """The key's character if a number can begin with it, and else nothing."""
    return key.character if key.character and key.character in NUMERALS else ""


class Form(Panel):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        *(Binding(key, f"nudge({steps})") for key, steps in STEPS.items()),
        Binding("space,enter", "edit"),
        Binding("backspace,delete", "clear"),
        Binding("escape", "revert"),
    ]
    COMPONENT_CLASSES: ClassVar[set[str]] = {"form--cursor"}

    @dataclass
    class Listing(Message):
        """The user wants to pick from a field's list."""

        form: "Form"
        field: Field

    def __init__(self, name: str, apply: Apply, first: str = "") -> None:
        super().__init__(name=name)
        self._apply = apply
        self._offered: list[Field] = []
        self._fields: list[Field] = []
        """Those in view."""
        self._places: list[rows.Place] = []
        self._selected, self._faulty, self._unfolded = first, "", False
        self._editor = Input(compact=True, max_length=4096, select_on_focus=False)
        self._editor.cursor_blink = False  # a blinking cursor would send bytes while idle
        self._editor.display = False
        self.editing: Field | None = None
        """The field being typed in."""
        self.complaint = ""
        """Why what was entered was rejected."""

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
            return (("enter", "done", "focused.submit"), ("esc", "cancel", ""))
        if not self._fields:
            return ()
        field, edit, fold = self.field, "focused.edit", "hide" if self._unfolded else "show"
        if field.ink or field.button or field.several:
            return (("space", "tick" if field.ink else "list" if field.several else fold, edit),)
        adjust: Key = ("←→", "adjust", "focused.nudge(1)")
        if field.typed:
            return (adjust, ("0-9", "type", edit)) if field.setting.numeric else (("space", "type", edit),)
        return (adjust, ("space", "list", edit)) if field.listed else (adjust,)

    def show(self, fields: Sequence[Field], footnote: str = "", faulty: str = "") -> None:
        """`faulty` names a field to mark as invalid."""
        self.caption(self.name or "", footnote)
        if (self._offered, self._faulty) != (fields, faulty):
            self._offered, self._faulty = list(fields), faulty
            self.redraw()

    def select(self, name: str) -> bool:
        """Put the cursor on a field, even one that is folded away, if the form has it."""
        if found := any(field.name == name for field in (*self._fields, *self._offered)):
            self._selected, self.complaint = name, ""
            self.call_after_refresh(self._reveal)
            self._changed()
        return found

    def change(self, field: Field, text: str, nudged: bool = False) -> None:
        try:
            self._apply(field, text, nudged)
            self.complaint = ""
        except EngineError as error:
            self.complaint = str(error)
        self._changed()

    def begin_typing(self, text: str) -> None:
        field, editor = self.field, self._editor
        self.editing, self.complaint = field, ""
        with editor.prevent(Input.Changed):
            editor.value = text
        editor.cursor_position = len(text)
        column = min(field.value_column(self.size.width), max(self.size.width - 8, 0))
        editor.styles.offset = (column, self._places[self._fields.index(field)].line)
        editor.styles.width = max(self.size.width - column, 1)
        editor.display = True
        self.screen.set_focus(editor, scroll_visible=False)
        self._changed()

    def finish_typing(self) -> None:
        """Enter what is being typed, or drop it if it is rejected."""
        if not self._enter():
            self._close_editor()

    def repeat(self, key: str, times: int) -> bool:
        """Take many presses of an arrow as one change, if they are for a value."""
        if taken := key in STEPS and not (self.field.ink or self.field.button):
            self.action_nudge(STEPS[key], times)
        return taken

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.editing) if action == "revert" else not self.editing or action == "move"

    def action_move(self, lines: int) -> None:
        """Go up or down a line; past the end, to the neighbouring form. What was being typed is entered."""
        if not self._enter():
            return
        here = self._places[self._fields.index(self.field)]
        there = [index for index, place in enumerate(self._places) if place.line == here.line + lines]
        forms = list(self.parent.query_children(Form)) if self.parent else []
        if there:
            nearest = min(there, key=lambda index: abs(self._places[index].start - here.start))
            self.select(self._fields[nearest].name)
        elif 0 <= (neighbour := forms.index(self) + lines) < len(forms):
            form = forms[neighbour]
            form.focus(scroll_visible=False).select(form._fields[0 if lines > 0 else -1].name)

    def action_nudge(self, steps: int, times: int = 1) -> None:
        field = self.field
        if field.ink:
            index = self._fields.index(field) + (1 if steps > 0 else -1)
            if 0 <= index < len(self._fields) and self._fields[index].ink:
                self.select(self._fields[index].name)
        elif field.name == rows.FOLD:
            self._unfold(steps > 0)
        elif field.several and steps > 0:
            self.action_edit()
        elif (text := field.nudged(steps, times)) is not None:
            self.change(field, text, nudged=True)

    def action_edit(self) -> None:
        field = self.field
        if field.name == rows.FOLD:
            self._unfold(not self._unfolded)
        elif field.listed:
            self.post_message(self.Listing(self, field))
        elif field.typed:
            self.begin_typing(field.text)
            self._editor.select_all()
        else:
            self.change(field, field.nudged(1) or "")

    def action_clear(self) -> None:
        if self.field.typed:
            self.begin_typing("")

    def action_revert(self) -> None:
        self._close_editor()

    def on_key(self, event: events.Key) -> None:
        if self.complaint and not self.editing:
            self.complaint = ""
            self._changed()
        numeral = numeral_of(event)
        if numeral and self.has_focus and self.field.typed and not self.field.path:
            event.stop()
            self.begin_typing(numeral)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if self.complaint:
            self.complaint = ""
            self._changed()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._enter()

    def on_descendant_blur(self) -> None:
        """Turning to another window leaves a half-typed value as it is."""
        if self.app.app_focus and not self._editor.has_focus:
            self.finish_typing()

    def on_click(self, event: events.Click) -> None:
        if event.widget is not self or (offset := event.get_content_offset(self)) is None:
            return
        for field, place in zip(self._fields, self._places, strict=True):
            if place.line == offset.y and 0 <= (column := offset.x - place.start) < place.width:
                self.select(field.name)
                if (text := field.slid(column, place.width)) is not None:
                    self.change(field, text)
                elif field.ink or field.button or column >= field.value_column(place.width):
                    self.action_edit()
                return

    def on_show(self) -> None:
        self._reveal()

    def on_resize(self) -> None:
        self.redraw()
        self.call_after_refresh(self._reveal)

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.redraw()
        if has_focus and self._fields:
            self.call_after_refresh(self._reveal)

    def redraw(self) -> None:
        self._fields = rows.in_view(self._offered, self._unfolded, (self._selected, self._faulty))
        self._places = rows.places(self._fields, self.size.width)
        lines = [Strip([]) for _ in range(self._places[-1].line + 1 if self._places else 0)]
        look, selected = self.look, self._fields and self.field
        ragged = any(field.juts(self.size.width) for field in self._fields if field.minor)
        for field, place in zip(self._fields, self._places, strict=True):
            invalid = field.name == self._faulty or (field is selected and bool(self.complaint))
            segments = field.segments(place.width, look, invalid, flush_right=ragged and field.minor)
            cell = Strip(segments).adjust_cell_length(place.width)
            if field is selected and self.has_focus:
                cell = self.highlighted(cell, "form--cursor")
            lines[place.line] += cell
        if len(lines) != len(self._lines):
            self.styles.height = len(lines)
        self.display_lines(lines)

    def _unfold(self, unfolded: bool) -> None:
        self._unfolded = unfolded
        self.select(rows.FOLD)

    def _reveal(self) -> None:
        """Show the cursor's line and one on each side; at an open fold, also what it has unfolded."""
        if isinstance(sidebar := self.parent, Sidebar) and self.has_focus_within and self.size.area:
            line = self._places[self._fields.index(self.field)].line
            last = self._places[-1].line if self._unfolded and self._selected == rows.FOLD else line
            sidebar.reveal(self.virtual_region.y + line, self.virtual_region.y + last + 2)

    def _enter(self) -> bool:
        """Take what has been typed, if anything. If rejected it stays, and a new number replaces it."""
        if field := self.editing:
            self.complaint = ""
            if (text := field.read(self._editor.value)) != field.text:
                self.change(field, text)
            if not self.complaint:
                self._close_editor()
            elif field.setting.numeric:
                self.complaint += " A range goes in Sweep, under values." * (":" in text)
                self._editor.select_all()
        return self.editing is None

    def _close_editor(self) -> None:
        self.editing, self.complaint = None, ""
        if self._editor.has_focus:
            self.screen.set_focus(self, scroll_visible=False)
        self._editor.display = False
        self._changed()

    def _changed(self) -> None:
        self._editor.set_class(bool(self.complaint), "rejected")
        self.redraw()
        self.post_message(self.HintChanged())
