"""What every view does: show the shared model's form, run work when a setting changes, and draw its news."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.widget import Widget

from engine.errors import AmbiguityError, EngineError
from engine.progress import Job
from isingtui.explorer.dialogs.chooser import Chooser
from isingtui.explorer.jobs.runner import Runner, Then, Work
from isingtui.explorer.keys import Action
from isingtui.explorer.session import Session
from isingtui.explorer.state import Pin
from isingtui.explorer.views import forms
from isingtui.explorer.widgets.deck import Deck, Pane
from isingtui.explorer.widgets.fields import Field, Option
from isingtui.explorer.widgets.form import Form
from isingtui.explorer.widgets.panel import Panel
from isingtui.explorer.widgets.plot import PlotPanel
from isingtui.explorer.widgets.sheet import Sheet
from isingtui.explorer.widgets.sidebar import Sidebar
from isingtui.explorer.widgets.throttle import Throttle
from isingtui.figures.captions import with_pin
from isingtui.figures.data import Plot
from isingtui.reports.export import Offer, offers
from isingtui.reports.report import Report

Snapshot = TypeVar("Snapshot")

RESTART_SECONDS = 0.09
"""A held key restarts the work no more often than this, so that each start has time to show something."""
DRAW_SECONDS = 0.08
FADE_SECONDS = 0.5
"""Stale results that are replaced sooner do not fade, or a held key would make them flicker."""
PINNED = "Pinned. Change a setting, and compare. g drops the ghost."
PINNED_EARLY = "Pinned, but without what is still running. When that ends, g g pins it all."


class View(Widget, Generic[Snapshot]):
    """A subclass says what to compute (`wanted`, `work`) and how to show it (`draw`, `report`)."""

    TITLE: ClassVar[str]
    KEY: ClassVar[str]
    HELP: ClassVar[str]
    """Its equations and what to look for, in Textual's markup."""
    ACTIONS: ClassVar[tuple[Action, ...]] = ()
    SAVES: ClassVar[bool] = False
    FORMS: ClassVar[tuple[str, ...]] = ("Model", "Solvers")

    @dataclass
    class Ambiguous(Message):
        """The model's file can be read in several ways."""

        error: AmbiguityError

    @dataclass
    class Open(Message):
        """Make the model in this file the shared one, and solve it."""

        path: Path
        said: str

    @dataclass
    class Errand(Message):
        """Work that a key asks for once. `doing` announces it."""

        doing: str
        work: Callable[[Job], Then]

    @dataclass
    class Say(Message):
        """Something for the line under the view."""

        text: str

    def __init__(self, session: Session, panes: tuple[Pane, ...], results: Sheet) -> None:
        super().__init__(id=self.TITLE.lower())
        self.session = session
        self.forms = tuple(
            Form(title, self._apply, "beta" * (title == self.FORMS[0])) for title in self.FORMS
        )
        self.sidebar = Sidebar(*self.forms)
        self.slider = Form("", self._apply).add_class("slider")
        """In the zoom, the one setting that stays at hand."""
        self.last_focus: Widget = self.forms[0]
        self.deck, self.results = Deck(*panes), results
        self.main = Vertical(self.deck, self.results, self.slider, classes="main")
        self.runner: Runner[Snapshot] = Runner(self.call_later, self._take, self._end, self.SAVES)
        self.state: Snapshot | None = None
        """The last good results. They stay while a setting is invalid."""
        self.error: Exception | None = None
        self.stopped = False
        self._pin: Pin | None = None
        self._rows: Sequence[object] = ()
        self._asked: object = None
        self._answered: object = None
        self._stale_since = math.inf
        self._edited = self._slid = ""
        self._last_form = self.forms[0]
        self._zoomed_from: Widget | None = None
        self._run_slow = False
        self._restarts = Throttle(self, RESTART_SECONDS, self.restart)
        self._draws = Throttle(self, DRAW_SECONDS, self._draw)

    def wanted(self) -> object:
        """What the settings ask for. The work restarts when this changes. Raises `EngineError`."""
        raise NotImplementedError

    def command(self) -> str:
        """The command line for the present settings, or nothing if there is none. Raises `EngineError`."""
        raise NotImplementedError

    def work(self, run_slow: bool) -> Work[Snapshot]:
        """The work for the present settings. If `run_slow`, it includes what would wait for Enter."""
        raise NotImplementedError

    def draw(self, state: Snapshot) -> None:
        raise NotImplementedError

    def report(self, state: Snapshot) -> Report | None:
        raise NotImplementedError

    def summary(self, state: Snapshot) -> list[str]:
        """What the results on screen are of."""
        raise NotImplementedError

    def waiting(self, state: Snapshot) -> str:
        """What Enter would start, and for how long; empty if nothing waits."""
        raise NotImplementedError

    def activity(self, state: Snapshot) -> str:
        """What is running."""
        raise NotImplementedError

    def fields(self, form: str) -> Iterator[Field]:
        """The fields of one of `FORMS`."""
        return forms.model_fields(self.session, self.session.state)

    def footnote(self, form: str) -> str:
        return ""

    def offers(self, report: Report) -> list[Offer]:
        """What can be exported."""
        pane = self.deck.current
        return offers(report, self.TITLE.lower(), pane.figure if isinstance(pane, PlotPanel) else None)

    def apply(self, field: Field, text: str, nudged: bool = False) -> None:
        """Take a field's new text, or raise `EngineError`."""
        self.session.history.record(field.edit(self.session.state, text), field.name if nudged else "")

    def compose(self) -> ComposeResult:
        yield self.sidebar
        yield self.main

    @property
    def pinned(self) -> Snapshot | None:
        """Earlier results, to compare with."""
        return self._pin.results if self._pin else None

    @property
    def settled(self) -> bool:
        """Nothing is running, or about to run or be drawn."""
        return not (self.runner.busy or self._restarts.pending or self._draws.pending)

    @property
    def outdated(self) -> bool:
        """Whether the settings have changed since the work was started."""
        return not (self._restarts.pending or self._wants(self._asked))

    @property
    def stale(self) -> bool:
        """Whether the results on screen are of other settings."""
        return self.state is not None and not self._wants(self._answered)

    def fade_if_stale(self) -> bool:
        """Dim the results if they are stale, and say whether they are dim."""
        stale, now = self.stale, time.monotonic()
        since = min(self._stale_since, -math.inf if self.settled else now)
        self._stale_since = since if stale else math.inf
        self.main.set_class(faded := now - self._stale_since > FADE_SECONDS, "stale")
        return faded

    @property
    def can_run(self) -> bool:
        """Whether Enter would start something."""
        if self.error or self._restarts.pending:
            return False
        return self.stopped or (self.state is not None and bool(self.waiting(self.state)))

    def enter(self) -> None:
        """The view has come to the front."""
        self._stale_since = -math.inf
        self.sync()
        self.redraw()

    def leave(self) -> None:
        """The view has gone behind another. Work that nobody is watching goes on only if it was asked for."""
        self._restarts.drop()
        if self.runner.busy and not self._run_slow:
            self.runner.forget()
            self.invalidate()

    def sync(self) -> None:
        """Bring the forms, and soon the work, into line with the settings."""
        self._restarts.request()
        self.show_forms()

    def restart(self, run_slow: bool = False) -> None:
        try:
            wanted = self.wanted()
            if wanted != self._asked or run_slow:
                self.begin(self.work(run_slow))
                self._run_slow = run_slow
        except EngineError as error:
            self.error, self._asked = error, None
        self.show_forms()

    def begin(self, work: Work[Snapshot]) -> None:
        """Start work that stands for the present settings."""
        self._restarts.drop()
        self._asked, self.error, self.stopped = self.wanted(), None, False
        self._draws.reset()
        self.runner.start(work, self.session.workers)

    def current_report(self) -> Report | None:
        """The report of the latest results, which are drawn first so that its figures are of them too."""
        if self.state is None:
            return None
        self.draw(self.state)
        if (report := self.report(self.state)) and self._pin:
            return replace(report, caption=with_pin(report.caption, self._pin.caption))
        return report

    def toggle_pin(self) -> str:
        """Keep the results as a ghost under later ones, or drop the ghost. Returns what to tell the user."""
        if self._pin:
            pin, said = None, "The ghost is gone."
        elif report := self.current_report():
            pin = Pin(self.state, report.caption)
            said = PINNED_EARLY if self.runner.busy and self.activity(pin.results) else PINNED
        else:
            return "There are no results yet."
        self.session.state = self.session.state.with_pin(self.TITLE, pin)
        self._draw()
        return said

    def rescale(self) -> str:
        """Switch the current plot between log and linear. Returns why not, if it cannot be."""
        pane, state = self.deck.current, self.session.state
        if not (isinstance(pane, PlotPanel) and isinstance(plot := pane.figure, Plot)):
            return "Only a plot with a y axis has a log scale."
        if (name := (self.TITLE, str(pane.name))) not in state.rescaled and plot.rescaled() is plot:
            return f"{plot.title} has negative values, which a log axis cannot show."
        self.session.state = replace(state, rescaled=state.rescaled ^ {name})
        self.redraw()
        return ""

    def begin_number(self, numeral: str) -> bool:
        """Start typing on the setting that was last at the cursor if it is a number, or else on β."""
        forms = [self.slider] * self.slider.display if self.deck.zoomed else [self._last_form, *self.forms]
        for form in forms:
            if (form is forms[0] and form.field.setting.numeric) or form.select("beta"):
                form.begin_typing(numeral)
                return True
        return False

    def pick_plot(self) -> None:
        def picked(names: list[str] | None) -> None:
            if names and panes[names[0]] in self.deck.panes:
                self.deck.bring(panes[names[0]])

        panes = {str(pane.name): pane for pane in self.deck.panes}
        options = [Option(name, name, pane.about) for name, pane in panes.items()]
        self.app.push_screen(Chooser("Plots", options, [str(self.deck.current.name)]), picked)

    def invalidate(self) -> None:
        """The settings are the same but what they name is not, as when a file is read again."""
        self._asked = None

    def stop(self) -> None:
        if self.runner.busy:
            self.runner.cancel()
            self.stopped = True
            self._draws.request()

    def set_zoom(self, zoomed: bool) -> None:
        """Give the current pane the whole view but for one slider, or take it back, and the focus too."""
        form = next((form for form in self.forms if form.has_focus), None)
        self._slid = form.field.name if form and form.field.setting.numeric else "beta"
        if zoomed:
            self._zoomed_from = None if self.deck.has_focus_within else form or self.results
        self.deck.zoomed = zoomed
        self.set_class(zoomed, "zoomed")
        self.deck.arrange_panes()
        self.show_forms()
        within = self.slider if form and self.slider.display else self.deck.current
        self.screen.set_focus(within if zoomed else self._zoomed_from or self.deck.current)

    def redraw(self) -> None:
        self._draws.request()

    def list_rows(self, rows: Sequence[object]) -> None:
        """Say what each row of the results is to be of. The cursor stays with its own, or goes to the top."""
        results, before, self._rows = self.results, self._rows, rows
        if before and rows != before:
            marked = before[min(results.cursor, len(before) - 1)]
            results.cursor = rows.index(marked) if marked in rows else 0

    def show_forms(self) -> None:
        faulty = (getattr(self.error, "setting", None) or self._edited) if self.error else ""
        slid: list[Field] = []
        for title, form in zip(self.FORMS, self.forms, strict=True):
            form.show(fields := list(self.fields(title)), self.footnote(title), faulty)
            at_hand = (one for one in fields if one.given or not one.minor or one.name == form.field.name)
            slid += (field for field in at_hand if self.deck.zoomed and field.name == self._slid)
        self.slider.display = bool(slid)
        if slid:
            self.slider.show(slid[:1], faulty=faulty)
        self.post_message(Panel.HintChanged())

    def on_descendant_focus(self) -> None:
        self._last_form = next((form for form in self.forms if form.has_focus_within), self._last_form)
        if not self.sidebar.has_focus_within:
            self.sidebar.scroll_home(animate=False)

    def on_sheet_moved(self, event: Sheet.Moved) -> None:
        """The plots follow the selected row of the results."""
        if event.sheet is self.results:
            self.redraw()

    def on_form_listing(self, event: Form.Listing) -> None:
        def picked(names: list[str] | None) -> None:
            if names is not None:
                event.form.change(field, ",".join(names))

        field = event.field
        chosen = field.text.split(",") if field.several else [field.text]
        self.app.push_screen(Chooser(field.setting.name, field.listed, chosen, field.several), picked)

    def _wants(self, asked: object) -> bool:
        try:
            return self.wanted() == asked
        except EngineError:
            return False

    def _apply(self, field: Field, text: str, nudged: bool) -> None:
        self.apply(field, text, nudged)
        self._edited = self._edited if self.error else field.name  # an error stays with its cause
        self.sync()

    def _take(self, state: Snapshot) -> None:
        self.state, self._answered = state, self._asked
        self._draws.request()

    def _end(self, failure: Exception | None) -> None:
        self.error = failure or self.error
        if isinstance(failure, AmbiguityError):
            self.post_message(self.Ambiguous(failure))
        self._draws.request()

    def _draw(self) -> None:
        for pane in self.deck.panes:
            if isinstance(pane, PlotPanel):
                pane.set_rescaled((self.TITLE, pane.name) in self.session.state.rescaled)
        if self.state is not None and self.display:
            self._follow_pin()
            self.draw(self.state)
        self.show_forms()

    def _follow_pin(self) -> None:
        """The panels take their ghosts from what they show."""
        if (pin := self.session.state.pins.get(self.TITLE)) is not self._pin:
            self._pin = None
            if pin:
                self.draw(pin.results)
            self.deck.pin(pin is not None)
            self._pin = pin
