"""Choosing a file: typing narrows the list, and Tab completes."""

import os
from functools import cache
from mimetypes import MimeTypes
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, OptionList, Static

from engine.experiments.cases import is_companion, natural_order
from engine.formats import FORMATS
from engine.formats.source import PACKERS
from isingtui.explorer.dialogs.popup import Popup
from isingtui.explorer.session import Session
from isingtui.explorer.widgets.panel import plain

LISTED = 300
READABLE = {".run", ".xlsx", *PACKERS, *(suffix for row in FORMATS.values() for suffix in row.suffixes)}
PARENT = f"..{os.sep}"


class Picker(Popup[Path]):
    """It opens on the folder in which a file was last picked, and answers with a path from here if it can."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)"),
        Binding("down", "step(1)"),
        Binding("tab", "complete"),
        Binding("backspace", "climb", priority=True),
    ]

    def __init__(self, session: Session, title: str, runs: bool = False) -> None:
        super().__init__()
        self._session, self._title, self._runs = session, title, runs
        self._folder = session.folder if os.path.isdir(session.folder) else Path()  # noqa: PTH112
        self._names_in = cache(_names_in)
        self._matches: list[str] = []
        self._entry = Input(placeholder="Type a part of a name, or a path", compact=True, max_length=4096)
        self._entry.cursor_blink = False
        self._where, self._advice = Static(classes="where"), Static(classes="advice")
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        keys = "tab complete · enter open · backspace up · esc cancel"
        yield self.box(self._title, keys, self._where, self._entry, self._list, self._advice)

    def on_mount(self) -> None:
        self.on_input_changed()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "climb" or not self._entry.value

    def action_step(self, steps: int) -> None:
        if self._matches:
            self._list.highlighted = ((self._list.highlighted or 0) + steps) % len(self._matches)

    def action_climb(self) -> None:
        self._take(self._folder / PARENT)

    def action_complete(self) -> None:
        """As far as the names agree, and from there to the one at the cursor."""
        head, part = os.path.split(self._entry.value)
        if self._matches:
            starting = [name for name in self._matches if name.startswith(part)]
            shared = os.path.commonprefix(starting)  # noqa: RUF071  (letter by letter is meant)
            name = shared if len(shared) > len(part) else self._matches[self._list.highlighted or 0]
            self._entry.value = os.path.join(head, name)  # noqa: PTH118  (Path would drop the last slash)
            self._entry.cursor_position = len(self._entry.value)

    def on_input_changed(self) -> None:
        folder, part = self._typed()
        try:
            names = self._names_in(folder)
        except (OSError, ValueError) as error:
            names, advice = [], f"Cannot list this folder: {getattr(error, 'strerror', error)}."
        else:
            advice = ""
        found = [name for name in _matching(names, part) if self._runs or not name.lower().endswith(".run")]
        self._matches = [*found[:LISTED], *([] if part else [PARENT])]
        self._list.set_options(map(plain, self._matches))
        self._list.highlighted = 0 if self._matches else None
        if len(found) > LISTED:
            advice = f"These are the first of {len(found):,}. Type to narrow them."
        self._where.update(plain(os.path.abspath(folder)))  # noqa: PTH100  (which also resolves "..")
        self._advice.update(plain(advice or ("" if found else "No model file is listed here.")))

    def on_input_submitted(self) -> None:
        if self._matches:
            self._take(self._typed()[0] / self._matches[self._list.highlighted or 0])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._take(self._typed()[0] / self._matches[event.option_index])

    def _typed(self) -> tuple[Path, str]:
        """The folder that the text leads to, from this one or else the working one, and what follows it."""
        text = self._entry.value.strip().strip("'\"")  # dropped files come in quotes
        head, part = os.path.split(os.path.expanduser(text))  # noqa: PTH111  (Path raises on odd names)
        folders = self._folder / head, Path(head)
        return next(filter(os.path.isdir, folders), folders[0]), part

    def _take(self, path: Path) -> None:
        path = Path(os.path.abspath(path))  # noqa: PTH100
        if os.path.isdir(path):  # noqa: PTH112
            self._folder, self._entry.value = path, ""
            self.on_input_changed()
        else:
            self._session.folder = path.parent
            self.action_answer(path.relative_to(here) if path.is_relative_to(here := Path.cwd()) else path)


def _names_in(folder: Path) -> list[str]:
    """Its files, and then its folders, each with a slash."""
    with os.scandir(folder) as entries:
        names = [entry.name + os.sep * os.path.isdir(entry) for entry in entries]  # noqa: PTH112
    return sorted(names, key=lambda name: (name.endswith(os.sep), natural_order(name)))


def _matching(names: list[str], part: str) -> list[str]:
    """A file that is named in full comes first, whatever its kind; then those that start with `part`."""
    wanted = part.lower()
    exact = [name for name in (*names, PARENT) if name.rstrip(os.sep) == part]
    found = [name for name in names if wanted in name.lower() and name not in exact and _offered(name, part)]
    return [*exact, *sorted(found, key=lambda name: not name.lower().startswith(wanted))]


def _offered(name: str, part: str) -> bool:
    """Collections name their models in any way, so only what is known to be something else is left out."""
    if name.startswith(".") or name.endswith(os.sep):
        return not name.startswith(".") or part.startswith(".")
    suffix = Path(name).suffix.lower()
    return suffix == ".run" or (
        not is_companion(name) and (suffix in READABLE or suffix not in _known_suffixes())
    )


@cache
def _known_suffixes() -> set[str]:
    return {*MimeTypes().types_map[True], ".docx", ".pptx", ".toml"}
