"""The explorer's screen: the views, the bars around them, and what each key does."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from engine.errors import EngineError
from engine.experiments.plan import SweepPlan
from engine.families import FAMILIES
from engine.model import IsingModel
from engine.progress import compiling
from isingtui.explorer import actions, keys
from isingtui.explorer import help as help_pages
from isingtui.explorer.dialogs.reading import TableDialog, TextDialog
from isingtui.explorer.file_actions import FileActions
from isingtui.explorer.history import difference
from isingtui.explorer.session import Session
from isingtui.explorer.views import VIEWS
from isingtui.explorer.views.fit import FitView
from isingtui.explorer.views.solve import SolveView
from isingtui.explorer.views.sweep import SweepView
from isingtui.explorer.views.view import View
from isingtui.explorer.widgets.bars import HintLine, KeyBar, TopBar
from isingtui.explorer.widgets.form import Form, numeral_of
from isingtui.explorer.widgets.panel import Panel
from isingtui.explorer.widgets.plot import PlotPanel

Shown = TypeVar("Shown", bound=View[Any])

PATIENCE_SECONDS = 0.4
"""Work that ends sooner is not announced."""


class Explorer(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = actions.bindings()
    HORIZONTAL_BREAKPOINTS = [(0, "-tiny"), (56, "-narrow"), (100, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-low"), (18, "-short"), (34, "-tall")]  # noqa: RUF012

    def __init__(self, session: Session, run: Path | None = None) -> None:
        super().__init__()
        self.session, self._run = session, run
        self.views = {view.TITLE: view for view in (make(session) for make in VIEWS)}
        self.solve, self.sweep = self.view_of(SolveView), self.view_of(SweepView)
        self.view: View[Any] = self.sweep if run else self.views.get(session.view, self.solve)
        session.view = self.view.TITLE
        show_run, show_table = (partial(self.call_next, show) for show in (self._show_run, self._show_table))
        self.files = FileActions(self, session, self.flash, self._show_model, show_run, show_table)
        self.top_bar, self.hint_line, self.key_bar = TopBar(), HintLine(), KeyBar()
        self._flash: str | BaseException = session.greeting
        self._browsing = False
        """The last key only moved the cursor, so help matters more than what is running."""

    def view_of(self, kind: type[Shown]) -> Shown:
        return next(view for view in self.views.values() if isinstance(view, kind))

    def compose(self) -> ComposeResult:
        """The other views are mounted on their first visit, which keeps the first frame quick."""
        self.view.show_forms()
        yield from (self.top_bar, self.view, self.hint_line, self.key_bar)

    def on_mount(self) -> None:
        self._clock = self.set_interval(0.2, self.show_bars)
        self.set_focus(self.view.last_focus)
        self.call_after_refresh(self._begin)

    def _begin(self) -> None:
        """The first frame is out; only now do the slow imports start to compete with it."""
        if self._run:
            self.files.open_run(self._run)
        else:
            self.view.enter()

    def flash(self, message: str | BaseException) -> None:
        """Say something under the view, until the next key or click."""
        self._flash = message
        self.show_bars()

    async def on_event(self, event: events.Event) -> None:
        if self._flash and isinstance(event, events.Key | events.MouseDown):
            self.flash("")
        if isinstance(event, events.Key):
            along_plot = isinstance(self._panel, PlotPanel) and event.key.endswith(("left", "right"))
            self._browsing = along_plot or event.key in ("up", "down", "tab", "shift+tab", "home", "end")
        await super().on_event(event)

    def on_key(self, event: events.Key) -> None:
        """A number that no panel has taken goes to a setting, or its Enter would act on the panel."""
        numeral = numeral_of(event)
        if numeral and not self.view.begin_number(numeral):
            self.flash("Digits set a number, on its row. The letters in the top line lead to the views.")

    def on_panel_hint_changed(self) -> None:
        self.show_bars()

    def on_view_say(self, event: View.Say) -> None:
        self.flash(event.text)

    def on_deck_turned(self) -> None:
        self.show_bars()

    def on_screen_suspend(self) -> None:
        self.show_bars()

    def on_screen_resume(self) -> None:
        self.show_bars()

    def on_descendant_focus(self) -> None:
        self.show_bars()

    def show_bars(self) -> None:
        view, panel = self.view, self._panel
        summary = [] if view.state is None else view.summary(view.state)
        if view.fade_if_stale() and summary:
            summary = [f"out of date: {summary[0]}", *summary[1:]]
        self.top_bar.show([tab.button for tab in actions.TABS], view.TITLE, summary)
        self.hint_line.show(*self._hint(panel))
        own = panel.keys if panel else ()
        if not self.is_active:  # a dialog has the keys
            self.key_bar.show((), ())
        elif self._typing:
            self.key_bar.show(own, ())
        else:
            facts = {
                keys.WAITING: view.can_run,
                keys.UNDOABLE: bool(self.session.history.past),
                keys.PLOT: isinstance(panel, PlotPanel),
                keys.PAGED: view.deck.paged,
                keys.RANDOM: view is not self.sweep and self.session.state.source in FAMILIES,
            }
            self.key_bar.show(*actions.bottom_line(view.TITLE, [fact for fact in facts if facts[fact]], own))
        (self._clock.resume if view.runner.busy else self._clock.pause)()

    @property
    def _panel(self) -> Panel | None:
        around = self.focused.ancestors_with_self if self.focused else ()
        return next((widget for widget in around if isinstance(widget, Panel)), None)

    @property
    def _typing(self) -> bool:
        return isinstance(panel := self._panel, Form) and panel.editing is not None

    @property
    def _invitation(self) -> str:
        """What Enter would start."""
        if not (view := self.view).can_run:
            return ""
        return (
            "Stopped. Enter takes it up again." if view.stopped else f"Enter runs {view.waiting(view.state)}."
        )

    @property
    def _activity(self) -> str:
        """What has been running for long enough to be announced."""
        view = self.view
        if not view.runner.busy or time.monotonic() - view.runner.started <= PATIENCE_SECONDS:
            return ""
        if compiling.is_set():
            return "Compiling the kernels, on first use only"
        activity = view.state is not None and view.activity(view.state)
        return f"{activity or 'Working'} · Esc stops"

    def _hint(self, panel: Panel | None) -> tuple[str, str]:
        """The most urgent thing to say, and its tone."""
        view = self.view
        if self.files.errand:
            return " · ".join(filter(None, (self.files.errand, self.files.progress, "Esc stops"))), "notice"
        news = " · ".join(filter(None, (self._activity, self._invitation)))
        complaint = panel.complaint if isinstance(panel, Form) else ""
        flash = "" if view.error and self._flash is self.session.greeting else self._flash
        if trouble := complaint or flash or (self.is_active and view.error):  # a dialog may say it too
            if trouble is flash and isinstance(trouble, str):
                return "\n".join(filter(None, (trouble, news))), "notice"
            expected = isinstance(trouble, str | EngineError)
            return (str(trouble) if expected else f"Unexpected {type(trouble).__name__}: {trouble}"), "error"
        if news and not (self._typing or self._browsing):
            return news, "notice"
        return (panel.hint if panel else ""), ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "run":
            return self.view.can_run and not self._typing
        if action == "own":
            return parameters[0] == self.view.TITLE
        rows = (row for row in actions.ACTIONS if row.run.partition("(")[0] == action)
        return all(row.works_in(self.view.TITLE) for row in rows)

    async def action_own(self, title: str, action: str) -> None:
        await self.views[title].run_action(action)

    async def action_view(self, title: str) -> None:
        await self._switch(self.views[title])
        self.view.enter()

    async def _switch(self, view: View[Any]) -> None:
        if isinstance(form := self._panel, Form):
            form.finish_typing()
        if view is not self.view:
            self.view.last_focus = self._panel or self.view.last_focus
            self.view.leave()
            if not view.is_mounted:
                view.display = False
                view.show_forms()
                await self.mount(view, before=self.hint_line)
            self.view.display, view.display, self.view = False, True, view
            self.session.view = view.TITLE
            self.set_focus(view.last_focus, scroll_visible=False)

    def _show_model(self) -> None:
        for view in self.views.values():
            view.invalidate()
        self.view.sync()

    async def _show_run(
        self, plan: SweepPlan, stored: IsingModel | None, changed: bool, path: Path, resume: bool
    ) -> None:
        await self._switch(self.sweep)
        self.sweep.open_run(plan, stored, changed, path, resume)

    async def _show_table(self, source: str) -> None:
        await self._switch(fit := self.view_of(FitView))
        fit.open_table(source)
        fit.enter()

    async def on_sweep_view_inspect(self, event: SweepView.Inspect) -> None:
        self.session.state = self.session.state.visiting(event.request, event.observables)
        await self.action_view(self.solve.TITLE)
        back = f"{self.sweep.KEY} leads back to the sweep and your model"
        self.flash(f"This is that row's {event.which} instance. {back}.")

    async def on_view_open(self, event: View.Open) -> None:
        await self.action_view(self.solve.TITLE)
        self.files.open(event.path, event.said)

    def on_view_errand(self, event: View.Errand) -> None:
        self.files.start(event.doing, event.work)

    def on_view_ambiguous(self, event: View.Ambiguous) -> None:
        self.files.ask(event.error, self.session.state.source, self.session.state.values())

    def action_run(self) -> None:
        self.flash("")  # this key does not pass through `on_event`
        self.view.restart(run_slow=True)

    def action_stop(self) -> None:
        if self.files.errand:
            self.files.stop()
        elif self.view.deck.zoomed and not self.view.runner.busy:
            self.view.set_zoom(False)
        else:
            self.view.stop()

    def action_turn(self, steps: int) -> None:
        self.view.deck.turn(steps)

    def action_pick_plot(self) -> None:
        self.view.pick_plot()

    def action_pin(self) -> None:
        self.flash(self.view.toggle_pin())

    def action_zoom(self) -> None:
        self.view.set_zoom(not self.view.deck.zoomed)

    def action_rescale(self) -> None:
        self.flash(self.view.rescale())

    def action_tabulate(self) -> None:
        pane = self.view.deck.current
        self.app.push_screen(TableDialog(pane.figure.table() if isinstance(pane, PlotPanel) else pane.table))

    def action_export(self) -> None:
        if report := self.view.current_report():
            self.files.export(self.view.offers(report))
        else:
            self.flash("There are no results yet.")

    def action_copy_command(self) -> None:
        try:
            command = self.view.command()
        except EngineError as error:
            self.flash(error)
            return
        if command:
            self.app.copy_to_clipboard(command)
        run = self.session.copies.get(self.session.state.source)
        caveat = f" (this view uses the model in {run}, which the file no longer holds)" if run else ""
        self.flash(f"Copied: {command}{caveat}" if command else "There is no command to copy yet.")

    def action_undo(self) -> None:
        self._travel(self.session.history.undo, "Undone: {}. U redoes it.", "There is nothing to undo.")

    def action_redo(self) -> None:
        self._travel(self.session.history.redo, "Redone: {}.", "There is nothing to redo.")

    def action_reset(self) -> None:
        reset = partial(self.session.history.record, self.session.fresh)
        self._travel(reset, "The settings are reset. u brings them back.", "There is nothing to reset.")

    def _travel(self, move: Callable[[], None], done: str, refused: str) -> None:
        """Go to another state, and say what that changed."""
        before = self.session.state
        move()
        if self.session.state is before:
            self.flash(refused)
            return
        self.view.sync()
        self.view.redraw()
        self.flash(done.format(difference(before, self.session.state)))

    def action_new_instance(self, steps: int) -> None:
        state, name = self.session.state, "seed" if self.view is self.sweep else "instance"
        self.session.state = state.with_value(name, max(int(state.value(name) or 0) + steps, 0))
        self.view.sync()

    def action_open(self) -> None:
        self.files.pick_file()

    def action_runs(self) -> None:
        self.files.pick_run()

    async def action_spins(self) -> None:
        await self.action_view(self.solve.TITLE)
        self.solve.deck.bring(self.solve.spins)
        self.set_focus(self.solve.spins)

    def action_help(self) -> None:
        self.app.push_screen(TextDialog(self.view.TITLE, help_pages.page(self.view)))
