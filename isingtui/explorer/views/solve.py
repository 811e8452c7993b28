"""Solve: the methods side by side on one model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import engine
from engine.ground_states.answer import GroundStates
from engine.methods import METHODS
from engine.model import IsingModel
from engine.model.basis import STATES
from engine.model.clamp_text import parse_clamps, spell_clamps
from engine.progress import Job
from isingtui.explorer.jobs.runner import Then
from isingtui.explorer.jobs.searching import HARDER, Searches
from isingtui.explorer.jobs.solving import Solver, Solving
from isingtui.explorer.keys import Action
from isingtui.explorer.session import Session
from isingtui.explorer.views import forms
from isingtui.explorer.views.comparing import ComparingView
from isingtui.explorer.widgets.fields import Field
from isingtui.explorer.widgets.plot import PlotPanel
from isingtui.explorer.widgets.sheet import Sheet
from isingtui.figures import bonds, change, maps
from isingtui.figures import solve as figures
from isingtui.figures.data import Picture
from isingtui.reports.export import Offer
from isingtui.reports.ground_states import best_value, objective, verdict
from isingtui.reports.report import Report
from isingtui.reports.solve_text import listed, observables_table
from isingtui.reports.spins import spins_table, state_column
from isingtui.reports.states import NOT_DRAWN_WELL, STATE_SUFFIXES, write_states
from isingtui.tables import Column, TextTable, precise

EXTRAS_EDGES = 50_000
"""Larger models have their condition checked in the Mixing view alone, and a best state only on request."""
BEST_STATE_WORK = 3e9
"""About 0.2 s, which proves 31 spins of any graph, or a grid of side 19."""
DRAWN_STATES = 1_000


class SolveView(ComparingView):
    TITLE = "Solve"
    KEY = "s"
    HELP = """\
[b]The model[/b]   p(x) ∝ exp(Σ w_ij x_i x_j + Σ θ_i x_i), with x_i = ±1
[b]Wanted[/b]      log Z, the means m_i = ⟨x_i⟩, and χ_ij = ⟨x_i x_j⟩ − m_i m_j
[b]MF[/b]          m_i ← tanh(θ_i + Σ_j w_ij m_j), and χ by linear response
[b]BP[/b]          a_ij ← atanh(tanh w_ij · tanh(θ_i + Σ_k a_ki)), k other than j
[b]Smoothing[/b]   new = η·old + (1 − η)·proposal

[b]What to look for[/b]
Hold → on β. MF's means leave the diagonal first: they are too near ±1. BP is exact on a tree, and \
fails as loops and couplings grow. Set η to 0 at a large β to see the iteration oscillate. Under more \
methods, TAP, BP-LR and EC do better. Space on a row of the results gives its notes in full, and \
the plots put that row's method on top. Press g to pin the results; then change β, or clamp a spin, and \
the first plot shows the change in each mean. On a lattice it is a map, where space clamps a spin. \
b finds the best state. e exports that, the model, or states drawn from it."""
    COMMAND = "solve"
    ACTIONS = (Action("b", "best", "Find the best state: ground state, maximum cut, QUBO optimum"),)

    def __init__(self, session: Session) -> None:
        self.means = PlotPanel("Means", "Each point is a spin. A right answer lies on the diagonal.", "open")
        self.convergence = PlotPanel(
            "Convergence", "A straight fall is convergence; a level line is oscillation."
        )
        self.correlations = PlotPanel(
            "Correlations", "Each point is a pair. BP gives 0 for pairs with no edge."
        )
        self.couplings = PlotPanel(
            "Couplings", "Warm couplings pull two spins together, and cool ones apart."
        )
        self.costs = PlotPanel(
            "Error against time", "Lower and further left is better. Tick more methods to compare."
        )
        self.map = PlotPanel(
            "Map of the means", "Each spin where it lies. The results' row picks the method.", "clamp"
        )
        self.error_map = PlotPanel(
            "Map of the errors", "Where the selected method's means are wrong.", "clamp"
        )
        self.best = PlotPanel("Best state", "The state of lowest energy that was found.", "clamp")
        self.change = PlotPanel("Change", "How far each mean has moved since the pin.", "clamp")
        self.bonds = PlotPanel("Error against bond", "A larger bond keeps more of each message.")
        self.spins = Sheet("Spins", "clamp")
        self.observed = Sheet("Observables")
        self._panes = (
            self.means,
            self.convergence,
            self.correlations,
            self.couplings,
            self.costs,
            self.spins,
        )
        self._laid_out = (
            *(self.means, self.map, self.convergence, self.error_map, self.correlations, self.spins),
            *(self.best, self.couplings, self.costs),
        )
        # Those that estimate log Z alone belong to the Count view.
        offered = [
            m for m in forms.every_method() if METHODS[m].kind != "counting" or "means" in METHODS[m].provides
        ]
        super().__init__(session, (*self._laid_out, self.bonds, self.observed, self.change), offered)
        self.deck.panes = self._panes
        self._searches = Searches()
        self._asked_best: IsingModel | None = None
        """The model whose best state the user last asked for."""
        self._listed = ""
        """The source of the model whose spins are in the table."""

    @property
    def observables(self) -> tuple[str, ...]:
        return self.session.state.observables

    def fields(self, form: str) -> Iterator[Field]:
        yield from super().fields(form)
        if form == "Solvers":
            yield forms.observables_field(self.session.state)

    def extras(self, solver: Solver) -> None:
        if self._searches.recall(model := solver.state.model):
            solver.update()
        if model.edges.size <= EXTRAS_EDGES:
            solver.update(dobrushin=engine.dobrushin(model, workers=1))
            lowest = engine.ground_state(model, workers=1, cancel=solver.job, max_work=BEST_STATE_WORK)
            solver.update(lowest=lowest)

    def footnote(self, form: str) -> str:
        if not (form == "Model" and self.state and (found := self.state.dobrushin)):
            return ""
        return "Dobrushin " + ("holds" if found.satisfied else "fails" if found.violated else "unproven")

    def draw_panes(self, state: Solving) -> None:
        state = replace(state, lowest=self._final(state) or state.lowest)
        comparison, model, method = state.comparison, state.model, self.selected
        leading = (self.change,) * bool(self.pinned) + (self.observed,) * bool(comparison.observables)
        traced = {**comparison.results, **state.partial_results()}
        trailing = (self.bonds,) * any(result.bonds for result in traced.values())
        self.deck.offer(leading + (self._panes if model.layout is None else self._laid_out) + trailing)
        self.bonds.show(lambda: bonds.error_against_bond(comparison, traced), (model, traced))
        self.observed.show(
            _observed(state), hints="A column for each method. ← → show those that do not fit."
        )
        self.convergence.show(
            lambda: figures.convergence(state.request, traced),
            (state.model, [result for result in traced.values() if result.residuals is not None]),
        )
        self.couplings.show(state.couplings)
        basis = (state.model, comparison.results)
        self.means.show(lambda: figures.means(comparison, model), basis)
        self.correlations.show(lambda: figures.correlations(comparison, model), basis)
        self.costs.show(lambda: figures.error_against_time(comparison), basis)
        self.map.show(lambda: maps.means(model, comparison, method), (basis, method))
        self.error_map.show(lambda: maps.errors(model, comparison, method), (basis, method))
        self.best.show(lambda: _best_map(state), (model, state.lowest))
        if pinned := self.pinned:
            self.change.show(lambda: change.figure(pinned, state, method), (basis, method, pinned.model))
        high, low = (word.replace("-", "−") for word in STATES[state.model.spins].values())
        table = spins_table(state.model, comparison, listed(state.request, comparison))
        if state.lowest or state.model.edges.size <= EXTRAS_EDGES:
            table = replace(table, columns=(*table.columns, _best_state(state, model is self._asked_best)))
        if pinned:
            table = replace(table, columns=(*table.columns, *_change(pinned, state, method)))
        if (source := state.request.source) != self._listed:
            self._listed, self.spins.cursor = source, 0
        self.spins.show(
            table,
            _best_energy(state, quick=not self._final(state)),
            hints=f"Space holds the spin at {high}, then at {low}, then frees it. The other means follow.",
        )

    def offers(self, report: Report) -> list[Offer]:
        state = self.state
        assert state is not None

        def best(path: Path, job: Job) -> str:
            found = self._final(state) or self._searches.search(state.model, job)
            write_states(state.model, found.states, path)
            return verdict(found, objective(state.request, state.model))

        def drawn(path: Path, job: Job) -> str:
            samples = engine.sample(
                state.model, count=DRAWN_STATES, workers=job.workers, on_progress=job.on_progress, cancel=job
            )
            write_states(state.model, samples.rows, path)
            return ". ".join([samples.summary, *[NOT_DRAWN_WELL] * (not samples.converged)])

        many = f"{DRAWN_STATES:,} states, drawn from the model"
        lowest = Offer("The best state", "best-state.csv", STATE_SUFFIXES, report, write=best)
        *parts, whole = super().offers(report)
        parts.insert(0 if state.model is self._asked_best else len(parts), lowest)
        return [*parts, Offer(many, "states.csv", STATE_SUFFIXES, report, write=drawn), whole]

    def action_best(self) -> None:
        def show(state: Solving, lowest: GroundStates) -> None:
            self._asked_best = state.model
            if self.state and self.state.model is state.model:
                self.deck.bring(self.best if self.best in self.deck.panes else self.spins)
                self.redraw()
            found = verdict(lowest, objective(state.request, state.model))
            again = "" if lowest.proven else f", and b raises max_work {HARDER}-fold"
            said = " ".join([f"{self.session.title(state.request)}: {found}.", *lowest.notes])
            self.post_message(self.Say(f"{said} e exports the state{again}."))

        def search(state: Solving, job: Job) -> Then:
            """What is known is told first. Only a further key starts a harder search."""
            self._searches.recall(state.model)
            lowest = self._final(state)
            if not lowest or (state.model is self._asked_best and not lowest.proven):
                lowest = self._searches.search(state.model, job)
            return partial(show, state, lowest)

        if self.state and not self.stale:
            doing = f"Searching {self.state.request.name} for the best state"
            self.post_message(self.Errand(doing, partial(search, self.state)))
        else:
            self.post_message(self.Say("There is no model of these settings yet."))

    def _final(self, state: Solving) -> GroundStates | None:
        """The best state, if it is proven or a full search has been made."""
        quick = state.lowest if state.lowest and state.lowest.proven else None
        return quick or self._searches.best(state.model)

    def on_sheet_chosen(self, event: Sheet.Chosen) -> None:
        if event.sheet is self.spins:
            self._clamp(event.row)

    def on_plot_panel_moved(self, event: PlotPanel.Moved) -> None:
        self.spins.move_to(event.item)

    def on_plot_panel_chosen(self, event: PlotPanel.Chosen) -> None:
        if event.panel is self.means:
            self.spins.move_to(event.item)
            self.deck.bring(self.spins)
        else:
            self._clamp(event.item)

    def _clamp(self, spin: int) -> None:
        """Hold a spin at +1, then at −1, and then free it."""
        chosen = self.session.state
        if self.state and self.state.request.source == chosen.source:
            label = str(self.spins.table.columns[0].values[spin])
            clamps = parse_clamps(str(chosen.value("clamp", "")))
            if clamps.get(label) in (None, 1):
                clamps[label] = -1 if clamps.get(label) else 1
            else:
                del clamps[label]
            self.session.state = chosen.with_value("clamp", spell_clamps(clamps, self.state.model.spins))
            self.sync()


def _observed(state: Solving) -> TextTable:
    """The methods are ranked as they stand, so that those that do not fit can be scrolled to."""
    table = observables_table(state.comparison, listed(state.request, state.comparison))
    return replace(table, columns=tuple(replace(one, rank=rank) for rank, one in enumerate(table.columns)))


def _best_state(state: Solving, asked: bool) -> Column:
    """It is blank until the state is found, so that the other columns hold still.

    Where room is short, the means come before it unless it was `asked` for.
    """
    rank = 0 if asked else len(METHODS)
    if state.lowest is None:
        return Column("best", [""] * state.model.n, str, rank=rank)
    return state_column("best" if state.lowest.proven else "best?", state.model, state.lowest.states[0], rank)


def _best_map(state: Solving) -> Picture:
    if state.lowest is None and state.model.edges.size > EXTRAS_EDGES:
        blank = f"Beyond {EXTRAS_EDGES:,} edges, it is found on request: press b."
        return replace(maps.state("Best state", state.model, None), blank=blank)
    title = "Best state" + (" found, unproven" if state.lowest and not state.lowest.proven else "")
    return maps.state(title, state.model, state.lowest.states[0] if state.lowest else None)


def _change(pinned: Solving, state: Solving, method: str | None) -> Iterator[Column]:
    if found := change.differences(pinned, state):
        method = change.leading(found, state, method)
        yield Column(f"Δ {change.label(pinned, state, method, terse=True)}", found[method], "{:+z.4f}".format)


def _best_energy(state: Solving, quick: bool) -> str:
    if state.lowest is None:
        return ""
    goal, energy = objective(state.request, state.model), state.lowest.energies[0]
    value = f"H = {precise(energy)}" if goal.name == "energy" else best_value(state.lowest, goal)
    standing = "proven" if state.lowest.proven else "b tries harder" if quick else "unproven"
    return f"best{'' if state.lowest.proven else ' so far'}: {value} · {standing}"
