"""The Textual application: wiring only."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import Theme
from textual.widgets import OptionList

from isingtui.explorer import actions, preferences
from isingtui.explorer.jobs.runner import stop_all
from isingtui.explorer.screen import Explorer
from isingtui.explorer.session import Session
from isingtui.explorer.widgets.typeahead import Typeahead
from isingtui.figures.inks import COOL, GREEN, RED, WARM, YELLOW, Look


def _theme(name: str, dark: bool, **colours: Any) -> Theme:
    inks = {"primary": COOL, "accent": WARM, "success": GREEN, "warning": YELLOW, "error": RED}
    colours |= {role: ink.on_dark if dark else ink.on_light for role, ink in inks.items()}
    return Theme(name, dark=dark, **colours)


OWN_THEMES = (
    _theme("dark", True, foreground="#d8dee9", background="#12161d", surface="#1a202a", panel="#252d3a"),
    _theme("light", False, foreground="#24292f", background="#fcfcfb", surface="#f0f1f3", panel="#e1e4e8"),
)
THEMES = {
    "dark": "dark",
    "light": "light",
    "ansi-dark": "the terminal's colours, on a dark background",
    "ansi-light": "the terminal's colours, on a light background",
}


class IsingApp(App[None]):
    TITLE = "isingtui"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", priority=True),
        Binding("pageup", "page_list('page_up')", priority=True),
        Binding("pagedown", "page_list('page_down')", priority=True),
    ]

    def __init__(self, session: Session, run: Path | None = None) -> None:
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self._opening = (session, run)
        self.typeahead = Typeahead(self, super().on_event)
        self.animation_level = "none"
        for theme in OWN_THEMES:
            self.register_theme(theme)
        remembered = preferences.remembered_theme()
        self._apply_theme(remembered if remembered in THEMES else "dark")

    def get_default_screen(self) -> Explorer:
        self.explorer = Explorer(*self._opening)
        return self.explorer

    def on_mount(self) -> None:
        self.run_worker(self.typeahead.run())

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            if event.key.startswith("alt+") and event.is_printable:  # how Esc and a quick letter arrive
                self.typeahead.keys.put_nowait(events.Key("escape", None))
                event = events.Key(str(event.character), event.character)
            self.typeahead.keys.put_nowait(event)
        else:
            await super().on_event(event)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "page_list" or bool(self.screen.query(OptionList))

    async def action_page_list(self, action: str) -> None:
        """Left to itself, Textual's list raises KeyError when it is paged while it has no room on screen."""
        for options in self.screen.query(OptionList):
            if options.scrollable_content_region:
                await options.run_action(action)

    async def action_quit(self) -> None:
        """The work stops first, since it would slow the closing of the screen."""
        if self.explorer.files.may_quit():
            stop_all(0)
            await super().action_quit()

    def choose_theme(self, name: str) -> None:
        self._apply_theme(name)
        preferences.remember_theme(name)

    def _apply_theme(self, name: str) -> None:
        """A terminal with few colours gets the theme's counterpart in those colours."""
        few_colours = Look.of(self.console).ansi or self.no_color
        self.theme = f"ansi-{name.removeprefix('ansi-')}" if few_colours else name

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if screen is self.explorer:
            for action in actions.in_view(self.explorer.view.TITLE):
                if action.bound and (action.run != "run" or self.explorer.view.can_run):
                    run = partial(self.explorer.run_action, action.run)
                    yield SystemCommand(action.help, f"Key: {action.written}", run)
        for name, description in THEMES.items():
            yield SystemCommand(
                f"Theme: {description}", "Remembered from now on", partial(self.choose_theme, name)
            )
