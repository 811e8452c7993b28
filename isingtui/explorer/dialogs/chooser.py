"""Picking one thing, or ticking several, from a list in groups."""

from collections.abc import Collection, Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList, Static

from isingtui.explorer.dialogs.popup import Popup
from isingtui.explorer.widgets.fields import Option
from isingtui.explorer.widgets.panel import plain


class Chooser(Popup[list[str]]):
    """It answers with the names that were chosen. The groups come in the order of their first options."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "pick"),
        Binding("enter", "finish", priority=True),
    ]

    def __init__(
        self, title: str, options: Sequence[Option], chosen: Collection[str], several: bool = False
    ) -> None:
        super().__init__()
        groups = [option.group for option in options]
        self._options = sorted(options, key=lambda option: groups.index(option.group))
        self._title, self._several = title, several
        self._chosen, self._touched, self._typed = set(chosen), False, ""
        self._list = OptionList(*map(self._line, range(len(options))), compact=True)
        marked = (index for index, option in enumerate(self._options) if option.name in chosen)
        self._list.highlighted = 0 if several else next(marked, 0)
        self._about = Static(classes="advice")
        self._about.display = any(option.about for option in options)

    def compose(self) -> ComposeResult:
        keys = "space tick · enter done · esc cancel" if self._several else "enter choose · esc cancel"
        yield self.box(self._title, keys, self._list, self._about)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        self._about.update(plain(self._options[event.option_index].about))

    def on_option_list_option_selected(self) -> None:
        self.action_pick()

    def on_key(self, event: events.Key) -> None:
        """Typing a part of a label leads to it. Once that has begun, no letter is a key of its own."""
        letter = (event.character or "").lower() if event.is_printable else ""
        if event.key == "backspace":
            self._typed = self._typed[:-1]
        elif not letter or (letter == " " and not self._typed):
            self._typed = ""
        elif self._seek(self._typed + letter) or (letter != " " and self._seek(letter)):
            event.stop()
        elif letter == " " and self._several:
            self._typed = ""
        elif self._typed:
            event.stop()

    def _seek(self, typed: str) -> bool:
        """Go to the label in which this comes soonest, if any has it."""
        places = [(option.label.lower().find(typed), index) for index, option in enumerate(self._options)]
        if found := [place for place in places if place[0] >= 0]:
            self._list.highlighted, self._typed = min(found)[1], typed
        return bool(found)

    def action_pick(self) -> None:
        if self._several:
            self._chosen, self._touched = self._chosen ^ {self._at_cursor}, True
            index = self._list.highlighted or 0
            self._list.replace_option_prompt_at_index(index, self._line(index))
        else:
            self.action_answer([self._at_cursor])

    def action_finish(self) -> None:
        """If nothing has been ticked yet, Enter means the option at the cursor."""
        if not (self._several and (self._touched or self._at_cursor in self._chosen)):
            self.action_pick()
        if self._several:
            self.action_answer([option.name for option in self._options if option.name in self._chosen])

    @property
    def _at_cursor(self) -> str:
        return self._options[self._list.highlighted or 0].name

    def _line(self, index: int) -> Content:
        option, options = self._options[index], self._options
        leads = index == 0 or options[index - 1].group != option.group
        room = max(len(one.group) for one in options)
        group = (option.group if leads else "").ljust(room and room + 2)
        tick = f"[{'x' if option.name in self._chosen else ' '}] " if self._several else ""
        label = option.label.ljust(min(max(len(one.label) for one in options), 28)) + "  "
        return (
            plain(group).stylize("$text-primary") + plain(tick + label).stylize("bold") + plain(option.about)
        )
