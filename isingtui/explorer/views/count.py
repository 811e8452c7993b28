"""Count: estimates of log Z, and what each costs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from engine.errors import SizeError
from engine.methods import METHODS
from engine.progress import Job
from isingtui.explorer.jobs.runner import WAIT_SECONDS, Work
from isingtui.explorer.jobs.solving import Solver, Solving
from isingtui.explorer.session import Session
from isingtui.explorer.views.comparing import ComparingView
from isingtui.explorer.widgets.plot import PlotPanel
from isingtui.figures import count as figures

if TYPE_CHECKING:
    from engine.counting.scaling import Need

CHAIN_SIZES = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)


class CountView(ComparingView):
    TITLE = "Count"
    KEY = "c"
    HELP = """\
[b]Wanted[/b]          Z = Σ_x exp S(x), to a relative error ε
[b]naive[/b]           2^n × the mean of exp S over uniform spins
[b]telescoping[/b]     2^n × Π Z(t + δ)/Z(t), in equal steps from t = 0 to 1
[b]self-reduction[/b]  exp S(x) / Π p(x_i | the spins before it)
[b]annealed[/b]        telescoping with populations, and steps that adapt

[b]What to look for[/b]
Choose the chain, with β = 1, and raise n. One naive sample has relative variance \
(1 + tanh² β)^(n−1) − 1, so naive counting soon gives up, while annealing needs only polynomially many \
samples. Annealing starts from uniform spins, or from BP's solution where that pays. The plots of the \
stages show both, until you choose a start. The line under the table gives proven bounds on log Z."""
    COMMAND = "count"

    def __init__(self, session: Session) -> None:
        self.estimates = PlotPanel(
            "Estimates of log Z", "Each estimate and its interval, as work is spent. It should close on 0."
        )
        self.needs = PlotPanel(
            "Samples needed", "Naive counting needs exponentially many samples; annealing does not."
        )
        self.schedule = PlotPanel(
            "Schedule", "Steps from the start (0) to the model (1). Short ones mark hard going."
        )
        self.variances = PlotPanel(
            "Variance of each stage", "Each stage adds this variance, over its samples, to that of log Z."
        )
        offered = [name for name, method in METHODS.items() if method.kind == "counting"]
        super().__init__(session, (self.estimates, self.needs, self.schedule, self.variances), offered)
        self._measured: tuple[object, tuple[Need, ...]] = (None, ())

    def work(self, run_slow: bool) -> Work[Solving]:
        compare = super().work(run_slow)

        def then_the_other_start(job: Job, publish: Callable[[Solving], None]) -> None:
            last: list[Solving] = []

            def keep(state: Solving) -> None:
                last[:] = [state]
                publish(state)

            compare(job, keep)
            with suppress(SizeError):
                publish(_with_other_start(last[0], job))

        return then_the_other_start

    def extras(self, solver: Solver) -> None:
        """Measure the samples needed on a chain, unless the settings that they depend on are unchanged."""
        from engine.counting.scaling import samples_needed

        request = solver.state.request
        epsilon, confidence = (float(request.solver_value(name) or 0) for name in ("epsilon", "confidence"))
        basis = (_beta(solver.state), epsilon, confidence)
        if basis == self._measured[0]:
            solver.update(needs=self._measured[1])
            return
        for need in samples_needed(*basis, CHAIN_SIZES, 0, solver.job.part(workers=1)):
            solver.update(needs=(*solver.state.needs, need))
        self._measured = (basis, solver.state.needs)

    def draw_panes(self, state: Solving) -> None:
        partial = state.partial_results()
        results = {**state.comparison.results, **partial}
        other, basis = state.other_start, (state.model, results, state.other_start)
        self.estimates.show(lambda: figures.estimates(state.request, state.comparison, partial), basis)
        self.schedule.show(lambda: figures.schedule(results, other), basis)
        self.variances.show(lambda: figures.stage_variances(results, other), basis)
        self.needs.show(
            lambda: figures.samples_needed(state.needs, _beta(state)), (_beta(state), state.needs)
        )


def _with_other_start(state: Solving, job: Job) -> Solving:
    """The lecture's scheme is the uniform one, so both are shown unless one was chosen.

    The other gets a limited time.
    """
    for name, result in state.comparison.results.items():
        if (settings := state.request.solvers[name]).values().get("start") == "auto" and result.history:
            start = "bp" if result.algorithm == "uniform" else "uniform"
            settings = settings.replace(start=start, max_seconds=max(WAIT_SECONDS, result.seconds))
            other = METHODS[name].run(state.model, settings, job)
            return state if other.algorithm in (None, result.algorithm) else replace(state, other_start=other)
    return state


def _beta(state: Solving) -> float:
    """The coupling of the chain: the model's β, over its temperature."""
    return state.request.beta / state.model.temperature
