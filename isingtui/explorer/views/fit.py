"""Fit: models of a table of observations, side by side, and whether they account for it."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import engine
from engine.errors import EngineError
from engine.fitting import FIT_METHODS
from engine.fitting.comparison import FitComparison, FitRequest
from engine.fitting.settings import Assessing, Fitting
from engine.formats.data.settings import DataReading
from engine.settings import About, Setting, Settings
from isingtui.explorer.dialogs.picker import Picker
from isingtui.explorer.dialogs.question import QuestionDialog
from isingtui.explorer.dialogs.reading import TextDialog
from isingtui.explorer.jobs.fitting import Fitted, follow_fits
from isingtui.explorer.jobs.runner import Work
from isingtui.explorer.keys import ALWAYS, Action
from isingtui.explorer.preferences import data_folder
from isingtui.explorer.session import Session
from isingtui.explorer.state import State
from isingtui.explorer.views import forms
from isingtui.explorer.views.view import View
from isingtui.explorer.widgets.deck import Pane
from isingtui.explorer.widgets.fields import Field
from isingtui.explorer.widgets.plot import PlotPanel
from isingtui.explorer.widgets.sheet import Sheet
from isingtui.figures import fit as figures
from isingtui.figures.data import NOT_CONVERGED, Axis, Plot
from isingtui.figures.inks import GUIDE, YELLOW
from isingtui.reports import fit as reports
from isingtui.reports.report import Report
from isingtui.reports.solve_text import Status
from isingtui.tables import TextTable, duration, meter

LISTED_COUPLINGS = 10_000
INVITATION = "Press o to open a table: a row for each observation, and a column for each yes-or-no variable."
PLOTS = {
    "couplings": "Those of the method that is marked in the table. Warm ones pull two spins together.",
    "active": "Fitting never looks at this count. Where a line misses the data, pairs are not enough.",
    "convergence": "How far the model's moments still are from the data's.",
    "correlations": "Each point is a pair. Maximum likelihood puts them all on the diagonal.",
    "triplets": "Each point is three spins. Fitting never looks at these.",
    "patterns": "Each point is a row of the table. Rare ones scatter by chance.",
    "means": "Each point is a spin. Maximum likelihood puts them all on the diagonal.",
    "intervals": "A coupling whose interval holds 0 may be absent. Rows are taken to be independent.",
}

_COUPLINGS = "Each method's couplings. On 0 and 1, each is a log odds ratio, given the other spins."
_CODINGS = "Which value of each column counts as high, and each method's field on it."
_LISTS = ("ignore", "missing", "ones", "zeros")
"""An answer to a question adds to these settings."""
_ONLY_FOR = {"sheet": (".xlsx",), "variable": (".mat", ".npz")}
"""The settings that apply only to files with these suffixes."""


class FitChoice(Settings, frozen=True):
    table: Annotated[str, About("The file of observations. o picks one.")] = ""
    methods: Annotated[str, About("The methods that are compared.")] = "auto,pseudolikelihood,mf"


class FitView(View[Fitted]):
    TITLE = "Fit"
    KEY = "f"
    HELP = """\
[b]Wanted[/b]            the w and θ that a table of observations came from
[b]Likelihood[/b]        greatest where ⟨x_i⟩ and ⟨x_i x_j⟩ equal the data's
[b]Pseudolikelihood[/b]  Π_i p(x_i | the rest), which needs no Z
[b]MF[/b]                w_ij = −(C⁻¹)_ij for the covariance C; TAP and BP refine it

[b]What to look for[/b]
Triplets, active spins and patterns were not fitted, so they test the model. misfit is the worst of \
the checks, in standard errors: about 1 if the model is true, and a failure above 2. Couplings on 0 and 1 \
are four times those on ±1, and spins chooses between them. With holdout, the best \
method has the highest likelihood on rows that it never saw. sparse keeps only the edges that the data \
support, and bootstrap gives them intervals. d gives the marked fit's notes and checks. a hands \
the model to the other views, and e has a row to save it."""
    ACTIONS = (
        Action("o", "open", "Open a table of observations", "open table", (ALWAYS,)),
        Action("a", "adopt", "Make the marked fit the model of the other views", "adopt model", (ALWAYS,)),
        Action("d", "details", "Give the marked fit's notes and checks, and how the table was read"),
    )
    FORMS = ("Data", "Methods")

    def __init__(self, session: Session) -> None:
        self.plots = {name: PlotPanel(name.capitalize(), about) for name, about in PLOTS.items()}
        self.misfits, self.couplings = Sheet("Misfit"), Sheet("Strongest pairs")
        self.spins = Sheet("Codings and fields")
        self._tables = (self.misfits, self.couplings, self.spins)
        panes: tuple[Pane, ...] = (*self.plots.values(), *self._tables)
        super().__init__(session, panes, Sheet("Fits", "details", marks_row=True))
        self._reread = False
        self._announced: object = None

    @property
    def comparison(self) -> FitComparison | None:
        return self.state.comparison if self.state else None

    @property
    def marked(self) -> str:
        """The method on whose row the cursor is."""
        methods = list(self.comparison.outcomes) if self.comparison else [""]
        return methods[min(self.results.cursor, len(methods) - 1)]

    def wanted(self) -> FitRequest:
        state = self.session.state
        choice, groups = state.own(FitChoice), (Fitting, DataReading, Assessing)
        values = {name: value for group in groups for name, value in state.own(group).changed().items()}
        return FitRequest.parse(choice.table, values, choice.methods.split(","))

    def command(self) -> str:
        return reports.reproduction(request) if (request := self.wanted()).source else ""

    def work(self, run_slow: bool) -> Work[Fitted]:
        request, before, self._reread = self.wanted(), None if self._reread else self.comparison, False
        if not request.source:
            return lambda _, publish: publish(Fitted())
        return partial(follow_fits, request, before, run_slow)

    def fields(self, form: str) -> Iterator[Field]:
        state = self.session.state
        choice = state.own(FitChoice)
        if form == "Data":
            setting = FitChoice.declared()["table"]
            read = self.comparison.data.reading if self.comparison and not self.error else {}
            yield Field("table", setting, choice.table, _with_table, shown=Path(choice.table).name, path=True)
            for field in forms.own_fields(state, DataReading, ("spins",), read):
                ends = _ONLY_FOR.get(field.name)
                if field.given or not ends or any(end in choice.table.lower() for end in ends):
                    yield field
            return
        for name, row in FIT_METHODS.items():
            setting, ticked = (
                Setting(name, bool, False, About(row.summary)),
                name in choice.methods.split(","),
            )
            yield Field(
                f"method:{name}", setting, ticked, partial(_tick, name), row.label, ink=figures.fit_ink(name)
            )
        yield from forms.own_fields(state, Fitting, ("l2", "sparse", "holdout"))
        yield from forms.own_fields(state, Assessing, ("bootstrap",))

    def summary(self, state: Fitted) -> list[str]:
        comparison = state.comparison
        return [Path(comparison.request.source).name, *comparison.data.summary()] if comparison else []

    def waiting(self, state: Fitted) -> str:
        outcomes = state.comparison.outcomes if state.comparison else {}
        return ", ".join(
            f"{FIT_METHODS[name].label}'s {one.next_step} (about {duration(one.forecast)})"
            for name, one in outcomes.items()
            if one.forecast
        )

    def activity(self, state: Fitted) -> str:
        if not (state.comparison and state.method):
            return "Reading"
        return f"{FIT_METHODS[state.method].label}: {state.comparison.outcomes[state.method].stage}"

    def draw(self, state: Fitted) -> None:
        if not (comparison := state.comparison):
            self.deck.offer((self.plots["couplings"],))
            self.plots["couplings"].show(Plot("Fit a model to data", Axis(""), Axis(""), blank=INVITATION))
            self.results.show(TextTable("Fits", ()), hints=INVITATION)
            return
        self.list_rows(list(comparison.outcomes))
        data, outcomes, drawn = comparison.data, comparison.outcomes, figures.makers(comparison, self.marked)
        plots: list[Pane] = [self.plots[name] for name in drawn]
        self.deck.offer((*plots, *self._tables))
        ink, checked = (
            figures.fit_ink(self.marked),
            [(one.fit, bool(one.checks)) for one in outcomes.values()],
        )
        for name, make in drawn.items():
            own = {"couplings": self.marked, "convergence": comparison, "intervals": comparison}.get(name)
            self.plots[name].show(make, (data, list(outcomes), checked, own))
        for name in figures.SCATTERED:
            self.plots[name].stress(lambda series: series.ink == ink, ink)
        hints = [" ".join(one.notes) or FIT_METHODS[name].summary for name, one in outcomes.items()]
        self.results.styles.height = len(outcomes) + 3
        marked, table = (
            outcomes[self.marked],
            reports.results_table(comparison, dict(self._unfinished(state))),
        )
        more = "d has notes" if marked.notes else "d explains" * bool(marked.checks)
        said = " · ".join(filter(None, (reports.verdict(marked), more)))
        self.results.show(table, said and f"{FIT_METHODS[self.marked].label}: {said}", hints)
        self.misfits.show(reports.checks_table(comparison), hints="About 1 or less, if the model is true.")
        self.couplings.show(reports.couplings_table(comparison, LISTED_COUPLINGS), hints=_COUPLINGS)
        self.spins.show(reports.spins_table(comparison), hints=" ".join(data.notes) or _CODINGS)
        if data is not self._announced:
            self._announced = data
            self.post_message(self.Say(" ".join(data.notes)))

    def _unfinished(self, state: Fitted) -> Iterator[tuple[str, Status]]:
        for name, one in state.comparison.outcomes.items() if state.comparison else ():
            if one.forecast:
                yield name, Status("press Enter", YELLOW)
            elif one.stage and not self.runner.busy:
                yield name, Status("stopped", YELLOW)
            elif name == state.method and state.news and state.news.fraction is not None:
                yield name, Status(meter(state.news.fraction, 7), GUIDE)

    def report(self, state: Fitted) -> Report | None:
        if not (state.comparison and state.comparison.leading):
            return None
        shown = {name: panel.figure for name, panel in self.plots.items() if panel in self.deck.panes}
        return reports.report(state.comparison, shown, self.marked)

    def action_open(self) -> None:
        picker = Picker(self.session, "Open a table of observations")
        self.app.push_screen(picker, lambda path: self.open_table(str(path)) if path else None)

    def open_table(self, source: str) -> None:
        self.session.state, self._reread = _with_table(self.session.state, source), True
        self.invalidate()
        self.sync()

    def action_adopt(self) -> None:
        """By way of a file, so that the other views' commands, runs and saved state can name it."""
        fit = self.comparison.outcomes[self.marked].fit if self.comparison and not self.stale else None
        if not (fit and self.comparison):
            self.post_message(self.Say("There is no fitted model yet."))
            return
        terms = repr((fit.data.labels, fit.data.spins)).encode() + b"".join(
            part.tobytes() for part in fit.terms
        )
        folder = data_folder() / "fits" / hashlib.sha256(terms).hexdigest()[:12]
        doubt = "" if fit.converged else "-not-converged"
        path = folder / f"{Path(self.comparison.request.source).stem[:60]}-{fit.method}{doubt}.npz"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            engine.save(fit.model, path)
        except (OSError, EngineError) as error:
            self.post_message(self.Say(f"The model cannot be kept: {error}"))
        else:
            name = f"The {FIT_METHODS[fit.method].label} fit{NOT_CONVERGED * (not fit.converged)}"
            said = f"{name} is now the model. x clamps a spin, and e has a row to save it."
            self.post_message(self.Open(path, said))

    def on_view_ambiguous(self, event: View.Ambiguous) -> None:
        """The question is about the table, and not about the shared model."""

        def answered(answer: str | None) -> None:
            if answer:
                state, (name, _, value) = self.session.state, answer.partition("=")
                earlier = getattr(state.own(DataReading), name) if name in _LISTS else ""
                self.session.state = state.with_own(
                    DataReading, name, ",".join(filter(None, [earlier, value]))
                )
                self.sync()

        event.stop()
        error = event.error
        if all(answer.partition("=")[0] in DataReading.declared() for answer in error.choices):
            dialog = QuestionDialog("How should this table be read?", error.question, error.choices)
            self.app.push_screen(dialog, answered)

    def on_sheet_chosen(self, event: Sheet.Chosen) -> None:
        if event.sheet is self.results:
            self.action_details()

    def action_details(self) -> None:
        if comparison := self.comparison:
            row, outcome = FIT_METHODS[self.marked], comparison.outcomes[self.marked]
            parts = row.summary, *outcome.notes, reports.checks_text(outcome), *comparison.data.notes
            self.app.push_screen(TextDialog(row.label, "\n\n".join(filter(None, parts))))


def _with_table(state: State, source: str) -> State:
    """How one table was read says nothing of another."""
    if source == state.own(FitChoice).table:
        return state
    state = replace(state, groups={**state.groups, DataReading.__name__: {}})
    return state.with_own(Assessing, "graph", "").with_own(FitChoice, "table", source)


def _tick(method: str, state: State, text: str) -> State:
    chosen = set(state.own(FitChoice).methods.split(",")) - {method} | ({method} if text == "true" else set())
    if not chosen:
        raise engine.SettingError("Keep at least one method.")
    return state.with_own(FitChoice, "methods", ",".join(name for name in FIT_METHODS if name in chosen))
