"""The explorer's actions. The bindings, the bottom line, the help page and the palette derive from these."""

from collections.abc import Collection
from typing import NamedTuple

from textual.binding import Binding

from isingtui.explorer.widgets.panel import Key

VIEWS = ("Solve", "Sweep", "Count", "Mixing")
WAITING, PLOT, PAGED = "work waits for Enter", "a plot has the focus", "some plots are out of view"

_WRITTEN = {"escape": "esc", "question_mark": "?"}


class Action(NamedTuple):
    key: str
    run: str
    """A Textual action of the screen, or of `app`."""
    help: str
    label: str = ""
    """Its word in the bottom line."""
    shown: tuple[str, ...] = ()
    """The views and situations in which the bottom line shows it."""
    views: tuple[str, ...] = VIEWS
    """The views in which it works."""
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


ACTIONS = (
    *(Action(str(index + 1), f"view({index})", f"Go to {view}") for index, view in enumerate(VIEWS)),
    Action("↑ ↓", "", "Move between settings, or rows", bound=False),
    Action("← →", "", "Adjust the setting; with shift, by ten steps", bound=False),
    Action("space", "", "Type a value, tick a method, or act on a table's row", bound=False),
    Action("enter", "run", "Start the work that waits, or that was stopped", "run", (WAITING,)),
    Action("escape", "stop", "Stop the work, or leave the zoom"),
    Action("l", "rescale", "Switch the plot between log and linear", "log", (PLOT,)),
    Action("t", "tabulate", "Show the plot's numbers as a table", "table", (PLOT,)),
    Action("p", "turn(1)", "Next plot", "next plot", (PAGED,)),
    Action("P", "turn(-1)", "Previous plot"),
    Action("s", "pause", "Pause or run the live dynamics", "pause", ("Mixing",), views=("Mixing",)),
    Action("n", "new_instance(1)", "New random instance", "new", ("Solve", "Count", "Mixing")),
    Action("N", "new_instance(-1)", "Previous random instance"),
    Action("c", "spins", "Clamp spins, in the table of spins", "clamp", ("Solve",)),
    Action("w", "worst", "Open the worst instance of the sweep's row", "worst", ("Sweep",), views=("Sweep",)),
    Action("r", "runs", "Recent runs: reopen, resume or delete", "runs", ("Sweep",)),
    Action("e", "export", "Export plots or numbers to a file", "export", VIEWS),
    Action("o", "open", "Open a model file or a run", "open", VIEWS),
    Action("z", "zoom", "Zoom the plot to full screen, and back", "zoom", VIEWS),
    Action("y", "copy_command", "Copy the command that reproduces this view", "copy command", VIEWS),
    Action("tab", "app.focus_next", "Move to the next panel", "panel", VIEWS, bound=False),
    Action(
        "ctrl+p", "app.command_palette", "Every action by name, and themes", "commands", VIEWS, bound=False
    ),
    Action("question_mark", "help", "Explain this view", "help", VIEWS),
    Action("q", "app.quit", "Quit", "quit", VIEWS),
)
ALWAYS_SHOWN = 2
"""The bottom line drops what does not fit, but never this many at its end."""


def in_view(view: str) -> list[Action]:
    return [action for action in ACTIONS if view in action.views]


def bottom_line(situation: Collection[str], panel_keys: Collection[Key]) -> tuple[list[Key], list[Key]]:
    """The keys to show as far as they fit, and those to show always. Waiting work goes before the panel's."""
    shown = [action for action in ACTIONS if any(when in situation for when in action.shown)]
    keys = [action.button for action in shown]
    urgent = sum(WAITING in action.shown for action in shown)
    return [*keys[:urgent], *panel_keys, *keys[urgent:-ALWAYS_SHOWN]], keys[-ALWAYS_SHOWN:]
