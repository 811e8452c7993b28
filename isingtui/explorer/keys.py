"""What a key does, as a row of a table."""

from typing import NamedTuple

from textual.binding import Binding

from isingtui.explorer.widgets.panel import Key

ALWAYS, WAITING, UNDOABLE = "always", "work waits for Enter", "there is a change to undo"
PLOT, PAGED = "a plot has the focus", "some plots are out of view"
RANDOM = "one instance of a family is shown"

_WRITTEN = {"escape": "esc", "question_mark": "?", "left_square_bracket": "[", "right_square_bracket": "]"}


class Action(NamedTuple):
    key: str
    run: str
    """A Textual action of the screen, or of `app`; in a view's own table, of that view."""
    help: str
    label: str = ""
    """Its word in the bottom line."""
    shown: tuple[str, ...] = ()
    """The views and situations in which the bottom line shows it."""
    views: tuple[str, ...] = ()
    """The views in which it works, if not in all."""
    bound: bool = True
    """False where the panels or Textual take the key themselves. The palette leaves these out."""

    @property
    def written(self) -> str:
        return _WRITTEN.get(self.key, self.key)

    @property
    def binding(self) -> Binding:
        """While work waits, its key goes to it and not to the panel that has the focus."""
        return Binding(self.key, self.run, priority=WAITING in self.shown)

    @property
    def button(self) -> Key:
        action = self.run if self.run.startswith("app.") else f"screen.{self.run}"
        return self.written.replace("ctrl+", "^"), self.label, action

    def works_in(self, view: str) -> bool:
        return not self.views or view in self.views
