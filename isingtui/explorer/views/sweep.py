"""Sweep: errors over many random models, filling in live."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual.message import Message

from engine.comparison.measures import TABULATED
from engine.errors import FileError
from engine.experiments.plan import SweepPlan
from engine.experiments.records import CONVERGED, QUANTITIES
from engine.methods import METHODS
from engine.model import IsingModel
from engine.observables import OBSERVABLES
from engine.progress import Job
from engine.request import Request
from isingtui.explorer.jobs import shelf, sweeping
from isingtui.explorer.jobs.runner import Work
from isingtui.explorer.jobs.sweeping import Publish, Sweeping
from isingtui.explorer.keys import ALWAYS, Action
from isingtui.explorer.session import Session
from isingtui.explorer.state import State
from isingtui.explorer.views import plan_form
from isingtui.explorer.views.view import View
from isingtui.explorer.widgets.fields import Field
from isingtui.explorer.widgets.plot import PlotPanel
from isingtui.explorer.widgets.sheet import Sheet
from isingtui.figures.data import Axis, Plot, Series
from isingtui.figures.layers import MOST_SPREADS
from isingtui.figures.sweep import MAIN, OF_A_SET, curves, main_quantities, position, variant_of
from isingtui.reports import sweep as reports
from isingtui.reports.report import Report
from isingtui.tables import duration, meter

if TYPE_CHECKING:
    from engine.experiments.sweep_result import Sweep

_ERRORS = [row.name for row in TABULATED]
USUAL_PLOTS = tuple(dict.fromkeys([_ERRORS[0], *MAIN, *_ERRORS, CONVERGED.name, "seconds"]))
"""A sweep's observables come before these, and take their place if it has no reference."""


class SweepView(View[Sweeping]):
    TITLE = "Sweep"
    KEY = "w"
    HELP = """\
[b]At each point[/b]  many random models, each compared with the reference
[b]RMS m[/b]          √(mean over spins of (m_i − reference)²)
[b]RMS χ[/b]          the same over all pairs i < j
[b]Bars[/b]           mean ± sd or standard error, or quartiles: the axis says which
[b]Tc[/b]             where the Binder cumulants of the two largest sizes cross

[b]What to look for[/b]
BP beats MF by far when couplings are weak or sparse. Runs that did not converge are counted in, and \
their share is plotted. Move to a row of the table and press i to see its worst instance. A sweep that \
outlasts a few seconds is saved as it goes: r lists saved runs, to reopen or resume."""
    ACTIONS = (Action("i", "worst", "Inspect the worst instance of the table's row", "inspect", (ALWAYS,)),)
    SAVES = True
    FORMS = ("Sweep", "Model", "Solvers")

    @dataclass
    class Inspect(Message):
        """Open this instance in the Solve view."""

        request: Request
        observables: tuple[str, ...]
        which: str

    def __init__(self, session: Session) -> None:
        rows = (QUANTITIES[name] for name in (*USUAL_PLOTS, *OF_A_SET, *OBSERVABLES))
        self.plots = {row.name: PlotPanel(row.title, row.hint, "solve it") for row in rows}
        super().__init__(session, tuple(self.plots.values()), Sheet("Results", "solve it", marks_row=True))
        self.deck.panes = tuple(self.plots[name] for name in USUAL_PLOTS)

    @property
    def sweep(self) -> "Sweep | None":
        return self.state.sweep if self.state else None

    @property
    def chosen(self) -> State:
        return self.session.state.swapped

    def wanted(self) -> object:
        plan = self.chosen.plan()
        return reports.plan_key(plan), plan.instances

    def command(self) -> str:
        return reports.reproduction(self.chosen.plan())

    @property
    def stale(self) -> bool:
        return super().stale or bool(self.state and self.state.earlier and self.state.sweep)

    def work(self, run_slow: bool) -> Work[Sweeping]:
        chosen = self.chosen
        plan, before, scheduler = chosen.plan(), self.state or Sweeping(), chosen.scheduler
        if run_slow and before.opened and not self.outdated:
            return partial(sweeping.carry_on, before, True, scheduler)

        def start(job: Job, publish: Publish) -> None:
            read = None if plan.cases else self.session.read(plan.request(plan.points[0], 0), job)
            sweeping.start(plan, read, before, scheduler, run_slow, job, publish)

        return start

    @property
    def can_run(self) -> bool:
        """A full disk or a scheduler that is down may have been put right since."""
        passing = isinstance(self.error, FileError) or getattr(self.error, "setting", None) == "scheduler"
        return passing or super().can_run

    def enter(self) -> None:
        self.session.history.go_back_to(self.session.state.returned())
        if self.runner.busy:  # A long sweep is not given up because the model was changed in another view.
            self.redraw()
        else:
            super().enter()

    def leave(self) -> None:
        """A sweep goes on behind other views."""

    def open_run(
        self, plan: SweepPlan, stored: IsingModel | None, changed: bool, path: Path, resume: bool
    ) -> None:
        """`stored` is the run's copy of a file's model; `changed` says that the file no longer holds it."""
        chosen = self.session.state = self.session.state.returned().swapped.with_plan(plan).swapped
        if stored:
            self.session.remember(
                plan.request(plan.points[0], 0), stored, copy_in=path.name if changed else ""
            )
        self.begin(partial(sweeping.carry_on, Sweeping(read=stored, opened=path), resume, chosen.scheduler))

    def fields(self, form: str) -> Iterator[Field]:
        chosen = self.chosen
        if form == "Sweep":
            return plan_form.plan_fields(chosen)
        hidden = {"instance", *(axis.name for axis in chosen.usable_axes)}
        fields = (
            plan_form.model_fields(self.session, chosen)
            if form == "Model"
            else plan_form.solver_fields(chosen)
        )
        return (field for field in fields if field.name not in hidden)

    def apply(self, field: Field, text: str, nudged: bool = False) -> None:
        super().apply(
            replace(field, edit=lambda state, new: field.edit(state.swapped, new).swapped), text, nudged
        )
        self.redraw()

    def summary(self, state: Sweeping) -> list[str]:
        if not (sweep := state.sweep):
            return []
        plan = sweep.plan
        whole = (
            f"{len(plan.points):,} × {plan.instances:,} instances"
            if plan.instances > 1
            else reports.extent(plan)
        )
        progress = whole if sweep.complete else f"{sweep.done:,} of {sweep.total:,}"
        return [reports.preset_of(plan) or plan.name, progress]

    def waiting(self, state: Sweeping) -> str:
        if self.outdated:
            return "the changed settings. These rows are of the earlier ones"
        if state.waiting:
            plan, seconds = state.waiting
            scheduler = self.session.state.scheduler
            where = f"on {scheduler}" if scheduler else f"about {duration(seconds)}"
            known = scheduler or math.isfinite(seconds)
            return f"this sweep of {reports.extent(plan)}" + (f" ({where})" if known else "")
        unfinished = state.opened and state.sweep and not state.sweep.complete
        return "the rest of this sweep" if unfinished and not self.runner.busy else ""

    def activity(self, state: Sweeping) -> str:
        if not (sweep := state.sweep) or state.stage:
            return state.stage.capitalize()
        verb = "following" if state.following else "saving in"
        return meter(sweep.done / sweep.total, 8) + (f" {verb} {sweep.path.name}" if sweep.path else "")

    def draw(self, state: Sweeping) -> None:
        if not (sweep := state.sweep):
            blank = "Press Enter to start this sweep." if state.waiting else ""
            for panel in self.plots.values():
                panel.show(Plot(str(panel.name), Axis(""), Axis(""), blank=blank))
            return
        statistic, plan = self.session.state.statistic, sweep.plan
        self.list_rows(list(product([plan.source], plan.points, plan.methods)))
        running = self.runner.busy and not sweep.complete and f"{self.activity(state)} · Esc stops"
        self.results.show(reports.summary_table(sweep, statistic), hints=running or _hint(sweep))
        names = (*plan.observables, *(OF_A_SET if plan.cases else ()), *USUAL_PLOTS)
        names = names if plan.references else plan.observables or names
        self.deck.offer(tuple(self.plots[name] for name in dict.fromkeys(names)))
        stressed = self._stressed(sweep)
        for name, panel in self.plots.items():
            panel.stress(stressed, (plan, self.results.cursor))
            panel.show(partial(self._plot, sweep, name), (sweep, statistic, self.results.cursor))

    def report(self, state: Sweeping) -> Report | None:
        if not state.sweep:
            return None
        figures = [self.plots[name].figure for name in main_quantities(state.sweep.plan)]
        return replace(reports.report(state.sweep, self.session.state.statistic), figures=figures)

    def action_worst(self) -> None:
        """Open the worst instance of the table's row; or if no error ranks them, the first."""
        if not (sweep := self.sweep):
            self.post_message(self.Say("There are no results yet."))
            return
        plan, row = sweep.plan, self._row(sweep)
        worst = row["worst_instance"]
        instance, which = (plan.numbers[0], "first") if worst is None else (worst, "worst")
        self.post_message(self.Inspect(plan.request(row, instance), plan.observables, which))

    def on_sheet_chosen(self) -> None:
        self.action_worst()

    def on_plot_panel_moved(self, event: PlotPanel.Moved) -> None:
        self.results.move_to(event.item)
        self.redraw()

    def on_plot_panel_chosen(self, event: PlotPanel.Chosen) -> None:
        self.results.move_to(event.item)
        self.action_worst()

    def _stressed(self, sweep: "Sweep") -> Callable[[Series], bool] | None:
        """Among many curves, those at the setting of the table's row; or if there is one, its method's."""
        plan, row = sweep.plan, self._row(sweep)
        if len(sweep.rows) <= MOST_SPREADS * (len(plan.axes[0].values) if plan.axes else 1):
            return None
        variant, label = variant_of(plan, row), METHODS[row["method"]].label
        return lambda series: series.variant == variant if variant else series.label == label

    def _row(self, sweep: "Sweep") -> dict[str, Any]:
        return sweep.rows[min(self.results.cursor, len(sweep.rows) - 1)]

    def _plot(self, sweep: "Sweep", quantity: str) -> Plot:
        """The curves, with a cursor at the table's row."""
        plot = curves(sweep, quantity, self.session.state.statistic)
        return replace(plot, cursor=position(sweep.plan, self._row(sweep))) if sweep.plan.axes else plot


def _hint(sweep: "Sweep") -> str:
    if told := [*reports.findings(sweep)[:1], *reports.caveats(sweep)]:
        return " ".join(told)
    if sweep.path and sweep.path.exists() and not shelf.holds(sweep.path):
        return f"Saved in {sweep.path}"
    return "Space opens this row's worst instance in Solve." if sweep.plan.references else ""
