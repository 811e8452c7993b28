"""The explorer's keys. The bottom line, the help page and the command palette all derive from these."""

from textual.binding import Binding

from isingtui.explorer.widgets.panel import Key

COMMANDS = (
    Binding("enter", "run", "Start the work that waits, or that was stopped", priority=True),
    Binding("escape", "stop", "Stop the work, or leave the zoom", key_display="esc"),
    Binding("p", "turn(1)", "Next plot"),
    Binding("P", "turn(-1)", "Previous plot"),
    Binding("z", "zoom", "Zoom the plot to full screen, and back"),
    Binding("l", "rescale", "Switch the plot between log and linear"),
    Binding("t", "tabulate", "Show the plot's numbers as a table"),
    Binding("e", "export", "Export plots or numbers to a file"),
    Binding("y", "copy_command", "Copy the command that reproduces this view"),
    Binding("n", "new_instance(1)", "New random instance"),
    Binding("N", "new_instance(-1)", "Previous random instance"),
    Binding("o", "open", "Open a model file or a run"),
    Binding("r", "runs", "Recent runs: reopen, resume or delete"),
    Binding("c", "spins", "Clamp spins, in the table of spins"),
    Binding("w", "worst", "Open the worst instance of the sweep's row"),
    Binding("s", "pause", "Pause or run the live dynamics"),
    Binding("question_mark", "help", "Explain this view", key_display="?"),
    Binding("q", "app.quit", "Quit"),
)
SHARED_KEYS: tuple[Key, ...] = (
    ("e", "export", "screen.export"),
    ("o", "open", "screen.open"),
    ("z", "zoom", "screen.zoom"),
    ("y", "copy command", "screen.copy_command"),
    ("tab", "panel", "app.focus_next"),
    ("^p", "commands", "app.command_palette"),
)
LAST_KEYS: tuple[Key, ...] = (("?", "help", "screen.help"), ("q", "quit", "app.quit"))
