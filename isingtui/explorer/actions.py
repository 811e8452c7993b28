"""The explorer's actions. The bindings, the bottom line, the help page and the palette derive from these."""

from collections.abc import Collection

from textual.binding import Binding, BindingType

from isingtui.explorer.keys import ALWAYS, PAGED, PLOT, RANDOM, UNDOABLE, WAITING, Action
from isingtui.explorer.views import VIEWS
from isingtui.explorer.widgets.panel import Key

TABS = tuple(Action(view.KEY, f"view({view.TITLE!r})", f"Go to {view.TITLE}", view.TITLE) for view in VIEWS)
SHARING = ("Solve", "Sweep", "Count", "Mixing")
"""The views of the shared model."""
PINNING = ("Solve", "Sweep")
_OWN = tuple(
    action._replace(run=f"own({view.TITLE!r}, {action.run!r})", views=(view.TITLE,))
    for view in VIEWS
    for action in view.ACTIONS
)
ACTIONS = (
    *TABS,
    Action("↑ ↓", "", "Move between settings, or rows", bound=False),
    Action("← →", "", "Adjust the setting; with shift, by ten steps", bound=False),
    Action("0-9", "", "Type a new value; enter takes it, and esc drops it", bound=False),
    Action("space", "", "Edit a value, list the choices, tick, unfold, or act on a row", bound=False),
    Action("enter", "run", "Start the work that waits or was stopped; else, as space", "run", (WAITING,)),
    Action("escape", "stop", "Stop the work, or leave the zoom"),
    Action("u", "undo", "Undo the last change", "undo", (UNDOABLE,)),
    Action("U", "redo", "Redo what was undone"),
    Action("R", "reset", "Reset all settings; u brings them back"),
    *_OWN,
    Action("l", "rescale", "Switch the plot between log and linear", "log", (PLOT,)),
    Action("t", "tabulate", "Show the plot's numbers as a table", "table", (PLOT,)),
    Action("p", "pick_plot", "Pick a plot by its name", "plots", (PAGED,)),
    Action("right_square_bracket", "turn(1)", "Next plot"),
    Action("left_square_bracket", "turn(-1)", "Previous plot"),
    Action("arrows", "", "On a plot, read off its points; space opens the spin or instance", bound=False),
    Action("o", "open", "Open a model file or a run", "open", (ALWAYS,)),
    Action("e", "export", "Export plots or numbers to a file", "export", (ALWAYS,)),
    Action("n", "new_instance(1)", "New random instance", "new", (RANDOM,), SHARING),
    Action("N", "new_instance(-1)", "Previous random instance", views=SHARING),
    Action("x", "spins", "Clamp spins, in the table of spins", "clamp", ("Solve",)),
    Action("g", "pin", "Pin the results as a ghost, or drop the ghost", "pin", PINNING, PINNING),
    Action("r", "runs", "Recent runs: reopen, resume or delete", "runs", ("Sweep",)),
    Action("z", "zoom", "Zoom the plot to full screen, and back", "zoom", (ALWAYS,)),
    Action("y", "copy_command", "Copy the command that reproduces this view", "copy command", (ALWAYS,)),
    Action(
        "tab",
        "app.focus_next",
        "Move to the next panel; with shift, back, as to the table",
        "panel",
        (ALWAYS,),
        bound=False,
    ),
    Action(
        "ctrl+p",
        "app.command_palette",
        "Every action by name, and themes",
        "commands",
        (ALWAYS,),
        bound=False,
    ),
    Action("question_mark", "help", "Explain this view", "help", (ALWAYS,)),
    Action("q", "app.quit", "Quit", "quit", (ALWAYS,)),
)
"""Where a view's own action and a later one share a key, the view's has it."""
ALWAYS_SHOWN = 2
"""The bottom line drops what does not fit, but never this many at its end."""


def bindings() -> list[BindingType]:
    """The function keys also lead to the views, since they work even while a value is being typed."""
    numbered = (Binding(f"f{number}", tab.run) for number, tab in enumerate(TABS, 1))
    return [*(action.binding for action in ACTIONS if action.bound), *numbered]


def in_view(view: str) -> list[Action]:
    by_key: dict[str, Action] = {}
    for action in ACTIONS:
        if action.works_in(view):
            by_key.setdefault(action.key, action)
    return list(by_key.values())


def bottom_line(
    view: str, situation: Collection[str], panel_keys: Collection[Key]
) -> tuple[list[Key], list[Key]]:
    """The keys to show as far as they fit, and those to show always. Waiting work goes before the panel's."""
    shown = [action for action in in_view(view) if {ALWAYS, view, *situation}.intersection(action.shown)]
    keys = [action.button for action in shown]
    urgent = sum(WAITING in action.shown for action in shown)
    return [*keys[:urgent], *panel_keys, *keys[urgent:-ALWAYS_SHOWN]], keys[-ALWAYS_SHOWN:]
