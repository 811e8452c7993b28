"""Choosing a file."""

import os

from rich.text import Text
from textual import events
from textual.widgets import Button, Input
from textual_fspicker import FileOpen, Icons

# The usual icons are emoji, which many terminals at the far end of SSH draw at the wrong width.
Icons.set_picker(lambda location: Text("/" if os.path.isdir(location) else " "))  # noqa: PTH112


class Picker(FileOpen):
    def __init__(self) -> None:
        super().__init__(title="Open a model or a run")

    def on_key(self, event: events.Key) -> None:
        """Typing goes to the path, wherever the focus is."""
        if event.is_printable and event.character:
            event.stop()
            entry = self.query_one(Input)
            entry.select_on_focus = False
            self.set_focus(entry)
            entry.insert(event.character, len(entry.value))

    def on_mount(self) -> None:
        for entry in self.query(Input):
            entry.cursor_blink, entry.compact = False, True
            entry.placeholder = "Pick a file above, or type its path"
        for button in self.query(Button):
            button.compact = True
