"""Mixing: when Glauber dynamics forgets where it started, in theory and live."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from engine.model import IsingModel
from engine.progress import Job
from engine.request import Request
from isingtui.explorer.jobs.runner import Runner, Work
from isingtui.explorer.jobs.surveying import Frame, Surveying, animate, survey
from isingtui.explorer.keys import ALWAYS, Action
from isingtui.explorer.session import Session
from isingtui.explorer.views.view import View
from isingtui.explorer.widgets.deck import Deck
from isingtui.explorer.widgets.plot import PlotPanel
from isingtui.explorer.widgets.sheet import Sheet
from isingtui.figures import mixing as figures
from isingtui.figures.data import Picture
from isingtui.reports import mixing as reports
from isingtui.reports.report import Report, command_line
from isingtui.tables import duration


class MixingView(View[Surveying]):
    TITLE = "Mixing"
    KEY = "m"
    HELP = """\
[b]Glauber[/b]      pick a spin; set it to +1 with probability 1/(1 + e^(−2h))
[b]Influence[/b]    R_ij: the most that flipping j can change that for spin i
[b]Dobrushin[/b]    if ‖R‖ < 1, the spectral gap is at least (1 − ‖R‖)/n
[b]Curie-Weiss[/b]  P(M) ∝ exp(n f_n(m)), f_n = βm²/2 + log C(n, n(1+m)/2) / n

[b]What to look for[/b]
Choose curie-weiss, and move β through 1. ‖R‖ passes 1, f_n and P(M) split in two, the gap turns from \
polynomial to exponentially small in n, and the live chain sticks on one side."""
    ACTIONS = (Action("h", "pause", "Halt or run the live dynamics", "halt/run", (ALWAYS,)),)
    FORMS = ("Model",)

    def __init__(self, session: Session) -> None:
        self.norms = PlotPanel("Dobrushin's condition", "While the norm is below 1, fast mixing is proven.")
        self.gaps = PlotPanel(
            "Spectral gap", "The bound lies below the true gap, and ends where the norm reaches 1."
        )
        self.influence = PlotPanel(
            "Influence", "How much flipping spin j can change the chance that spin i is up."
        )
        self.lecture = (
            PlotPanel("Curie-Weiss f_n(m)", "One maximum up to β = 1, and two beyond. Hold → on β."),
            PlotPanel("Curie-Weiss P(M)", "Past β = 1 it splits, and a chain rarely crosses the valley."),
            PlotPanel(
                "Curie-Weiss gap against n",
                "Polynomial in n up to β = 1. Beyond, a straight fall: exponential.",
            ),
        )
        self.trace = PlotPanel("Glauber dynamics", "One chain, sweeping the spins in order. h halts it.")
        self.spins = PlotPanel("Spins", "The chain's present state. Try lattice with side=48, near β = 0.44.")
        panes = (self.norms, self.gaps, self.trace, self.spins, self.influence, *self.lecture)
        super().__init__(session, panes, Sheet("Results"))
        self.live: Runner[Frame] = Runner(self.call_later, self._show_frame, self._end)
        self.frame = Frame()
        self._animated: IsingModel | None = None

    @property
    def paused(self) -> bool:
        return self.session.state.paused

    def wanted(self) -> Request:
        return self.session.state.request()

    def command(self) -> str:
        request = self.wanted()
        return command_line("mixing", request.source, request.assignments())

    def work(self, run_slow: bool) -> Work[Surveying]:
        request, before = self.wanted(), self.state

        def start(job: Job, publish: Callable[[Surveying], None]) -> None:
            survey(request, self.session.read(request, job), before, run_slow, job, publish)

        return start

    def summary(self, state: Surveying) -> list[str]:
        model = state.point.model
        return [
            self.session.title(state.request),
            *(model.summary() if model else [f"{state.point.n:,} spins"]),
        ]

    def waiting(self, state: Surveying) -> str:
        return (
            f"{' and '.join(state.waiting)} (about {duration(sum(state.waiting.values()))})"
            if state.waiting
            else ""
        )

    def activity(self, state: Surveying) -> str:
        return "Finding spectral gaps" if state.scanned else "Finding the norm across β"

    def draw(self, state: Surveying) -> None:
        point = state.point
        self.deck.offer(self._ordered(state))
        pending = "…" if self.runner.busy and "the true gap" not in state.waiting else "press Enter"
        hint = " ".join(reports.notes(point)) or "The gap is that of one step, which redraws one random spin."
        self.results.show(reports.facts_table(point, state.crossing, pending), hints=hint)
        self.norms.show(partial(figures.norms, point, state.scan, state.crossing))
        self.gaps.show(partial(figures.gaps, point, state.scan))
        self.influence.show(state.influence)
        for panel, plot in zip(self.lecture, state.curie_weiss, strict=True):
            panel.show(plot)
        self._steer_chain()

    def report(self, state: Surveying) -> Report:
        panels = (self.norms, self.gaps, self.influence, *self.lecture)
        return reports.report(
            state.request, state.point, state.scan, state.crossing, [p.figure for p in panels]
        )

    def action_pause(self) -> None:
        self.session.state = replace(self.session.state, paused=not self.paused)
        self._steer_chain()

    def stop(self) -> None:
        if not self.runner.busy and self.live.busy:
            self.action_pause()
        super().stop()

    def leave(self) -> None:
        super().leave()
        self.live.forget()

    def on_deck_turned(self, _: Deck.Turned) -> None:
        self._steer_chain()

    def _ordered(self, state: Surveying) -> tuple[PlotPanel, ...]:
        """What says most about this model comes first."""
        theory, live = (self.norms, self.gaps), (self.trace, self.spins)
        if state.closed_form:
            return (*theory, self.trace, *self.lecture, self.spins, self.influence)
        if state.planar:
            return (self.spins, self.trace, *theory, self.influence, *self.lecture)
        return (*theory, *live, self.influence, *self.lecture)

    def _steer_chain(self) -> None:
        """The chain runs on the model shown, and only while it can be seen."""
        model = self.state.point.model if self.state else None
        if not (model and self.display and (self.trace.display or self.spins.display)) or self.paused:
            self.live.forget()
        elif not self.live.busy or model is not self._animated:
            self.live.start(partial(animate, model, self.frame), 1)
        self._animated = model
        self._show_frame(self.frame if model and model.n == len(self.frame.spins) else Frame())

    def _show_frame(self, frame: Frame) -> None:
        self.frame = frame
        self.trace.show(partial(figures.trace, frame.means, frame.sweeps, self.paused), (frame, self.paused))
        self.spins.show(partial(self._picture, frame), (frame, self.paused))

    def _picture(self, frame: Frame) -> Picture:
        picture = frame.picture()
        return replace(picture, title=picture.title + ", paused" * self.paused, blank=self.trace.figure.blank)
