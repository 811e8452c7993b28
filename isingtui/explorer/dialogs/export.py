"""Asking what to export, and where."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, OptionList, Static

from engine.errors import EngineError
from engine.wording import either
from isingtui.explorer.dialogs.popup import Popup
from isingtui.explorer.widgets.panel import plain
from isingtui.reports.export import Offer, require_target


class ExportChoice(NamedTuple):
    offer: Offer
    path: Path


class ExportDialog(Popup[ExportChoice]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "step(-1)"), Binding("down", "step(1)")]

    def __init__(self, offers: Sequence[Offer]) -> None:
        super().__init__()
        self._offers = offers
        self._options = OptionList(*(plain(offer.label) for offer in offers), compact=True)
        self._options.can_focus = False
        self._name_input = Input(offers[0].name, compact=True, max_length=4096)
        self._name_input.cursor_blink = False
        self._advice = Static(classes="advice")
        self._confirmed: Path | None = None

    @property
    def offer(self) -> Offer:
        return self._offers[self._options.highlighted or 0]

    def compose(self) -> ComposeResult:
        keys = "↑↓ what · enter write · esc cancel"
        yield self.box("Export", keys, self._options, self._name_input, self._advice)

    def action_step(self, steps: int) -> None:
        self._options.highlighted = ((self._options.highlighted or 0) + steps) % len(self._offers)

    def on_option_list_option_highlighted(self) -> None:
        if self._name_input.value in (offer.name for offer in self._offers):
            self._name_input.value = self.offer.name
            self._name_input.select_all()
        self.on_input_changed()

    def on_input_changed(self) -> None:
        choice = either(self.offer.suffixes)
        self._advise(f"End the name in {choice}. It goes in {Path.cwd()}")

    def on_input_submitted(self) -> None:
        try:
            path = Path(self._name_input.value.strip()).expanduser()
            if path.name and not path.suffix[1:].isalpha():  # as in `my figure` or `beta0.5`
                path = path.with_name(path.name + Path(self.offer.name).suffix)
            require_target(path, self.offer.suffixes)
            exists = path.exists()
        except (EngineError, OSError, RuntimeError) as error:  # RuntimeError: ~ names no user
            self._advise(str(error), wrong=True)
            return
        if exists and path != self._confirmed:
            self._confirmed = path
            self._advise(f"{path} exists. Press Enter again to replace it.", wrong=True)
        else:
            self.action_answer(ExportChoice(self.offer, path))

    def _advise(self, text: str, wrong: bool = False) -> None:
        self._advice.update(plain(text))
        self._advice.set_class(wrong, "error")
