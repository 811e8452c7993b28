"""What Solve and Count share: chosen methods on the shared model, and a table of how each did."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from engine.comparison import Comparison
from engine.methods import METHODS
from engine.progress import Job
from engine.request import Request
from isingtui.explorer.dialogs.reading import TextDialog
from isingtui.explorer.jobs.runner import Work
from isingtui.explorer.jobs.solving import Solver, Solving
from isingtui.explorer.session import Session
from isingtui.explorer.views import forms
from isingtui.explorer.views.view import View
from isingtui.explorer.widgets.deck import Pane
from isingtui.explorer.widgets.fields import Field
from isingtui.explorer.widgets.plot import PlotPanel
from isingtui.explorer.widgets.sheet import Sheet
from isingtui.figures.inks import GUIDE, YELLOW, ink_of
from isingtui.reports import solve_document as reports
from isingtui.reports import solve_text
from isingtui.reports.report import Report
from isingtui.reports.solve_text import Status
from isingtui.tables import Column, duration, meter


class ComparingView(View[Solving]):
    COMMAND: ClassVar[str]

    def __init__(self, session: Session, panes: tuple[Pane, ...], offered: Sequence[str]) -> None:
        super().__init__(session, panes, Sheet("Results", "details"))
        self.offered = offered

    @property
    def methods(self) -> tuple[str, ...]:
        return self.session.state.methods[self.COMMAND]

    @property
    def selected(self) -> str | None:
        """The method whose row of the results is selected."""
        results = self.results
        return results.table.columns[0].values[results.cursor] if results.selected and results.table else None

    def extras(self, solver: Solver) -> None:
        """Further work for this view's plots. It runs off the UI thread."""

    def draw_panes(self, state: Solving) -> None:
        raise NotImplementedError

    @property
    def observables(self) -> tuple[str, ...]:
        return ()

    def wanted(self) -> tuple[Request, tuple[str, ...]]:
        return self.session.state.request(self.methods), self.observables

    def command(self) -> str:
        return reports.reproduction(self.COMMAND, *self.wanted())

    def work(self, run_slow: bool) -> Work[Solving]:
        request, observables = self.wanted()
        # Enter runs only what is left. Any other start may follow a fresh reading of the file.
        before = self.state if run_slow and not self.stale else None

        def solve(job: Job, publish: Callable[[Solving], None]) -> None:
            model = before.model if before else request.build(self.session.read(request, job))
            job.check()
            Solver(request, model, job, publish).run(
                run_slow, observables, before.comparison if before else Comparison(), self.extras
            )

        return solve

    def fields(self, form: str) -> Iterator[Field]:
        if form == "Model":
            return super().fields(form)
        offered = [name for name in METHODS if name in self.offered or name in self.methods]
        return forms.solver_fields(self.session.state, self.COMMAND, offered, self._resolved())

    def _resolved(self) -> dict[str, str]:
        """What the settings that are left to the methods came to."""
        comparison = self.state.comparison if self.state else Comparison()
        routes = {
            name: result.algorithm
            for method, result in comparison.results.items()
            for name, setting in METHODS[method].settings.declared().items()
            if result.algorithm and result.algorithm.split(" + ")[0].replace(" ", "-") in setting.choices
        }
        return routes | {"reference": comparison.reference or ""}

    def summary(self, state: Solving) -> list[str]:
        return [self.session.title(state.request), *state.model.summary()]

    def waiting(self, state: Solving) -> str:
        return ", ".join(f"{METHODS[m].label} (about {duration(cost)})" for m, cost in state.waiting.items())

    def activity(self, state: Solving) -> str:
        return ", ".join(
            f"{METHODS[method].label}: {news.stage or 'starting'}" for method, news in state.running.items()
        )

    def draw(self, state: Solving) -> None:
        comparison = state.comparison
        methods = solve_text.listed(state.request, comparison)
        unfinished = {method: Status("press Enter", YELLOW) for method in state.waiting}
        for method, news in state.running.items():
            working = "…" if news.fraction is None else meter(news.fraction, 7)
            unfinished[method] = Status(working, GUIDE) if self.runner.busy else Status("stopped", YELLOW)
        table = solve_text.results_table(comparison, methods, self.COMMAND == "count", unfinished)
        notes = [" ".join(solve_text.notes(comparison, method)) for method in methods]
        table = replace(
            table, columns=(*table.columns, Column("", notes, str, left=True, rank=9, least=20, elastic=True))
        )
        caveat = solve_text.reference_text(comparison)
        hints = [
            (caveat if solve_text.concerns(comparison, method) else "") or note or METHODS[method].summary
            for method, note in zip(methods, notes, strict=True)
        ]
        if state.model.spins == "01" and self.COMMAND == "solve":
            hints = [f"{hint} RMS m and χ are of ±1 spins." for hint in hints]
        self.list_rows(methods)
        self.results.styles.height = len(methods) + 3
        self.results.show(table, solve_text.bracket_text(comparison), hints)
        self.draw_panes(state)
        ink = self.selected and ink_of(self.selected)
        for panel in self.deck.query(PlotPanel):
            panel.stress(lambda series: series.ink == ink, (ink,))

    def report(self, state: Solving) -> Report:
        figures = [pane.figure for pane in self.deck.panes if isinstance(pane, PlotPanel)]
        report = reports.report(self.COMMAND, state.model, state.request, state.comparison, figures)
        return replace(report, model=state.model)

    def on_sheet_chosen(self, event: Sheet.Chosen) -> None:
        if event.sheet is self.results and (state := self.state):
            method = self.results.table.columns[0].values[event.row]
            self.app.push_screen(
                TextDialog(METHODS[method].label, solve_text.details(state.comparison, method))
            )
