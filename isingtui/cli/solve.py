"""`solve` and `count`: several methods on one model."""

from dataclasses import replace
from pathlib import Path

from rich.console import RenderableType

from engine.comparison import Comparison, Policy, execute, plan_comparison
from engine.errors import NO_ANSWER, CancelledError, SettingError, SizeError
from engine.experiments.axes import parse_axis
from engine.methods import METHODS
from engine.model import IsingModel
from engine.observables import observables_named
from engine.preparation import prepare
from engine.progress import Job, Progress
from engine.request import Request
from engine.settings import TEMPERATURE
from isingtui.cli import arguments, output
from isingtui.cli.meter import ProgressMeter
from isingtui.figures import bonds, count, maps, solve
from isingtui.figures.data import Figure
from isingtui.reports import solve_document as reports
from isingtui.reports import solve_text, spins

ACROSS_METHODS, ACROSS_OBSERVABLES = "mf,bp,tempering", "energy,specific_heat,abs_magnetisation"
"""The defaults where T has several values, which makes a sweep of one instance."""
LISTED_SPINS = 100
"""The means of a model up to this size are listed, if it comes from a file."""


def run(
    command: str,
    words: list[str],
    methods: str | None,
    observables: str | None,
    correlations: bool,
    workers: int | None,
    target: Path | None,
    as_json: bool,
) -> None:
    counting = command == "count"
    source, values = arguments.split(words)
    if not counting and parse_axis(TEMPERATURE.name, TEMPERATURE, values.get(TEMPERATURE.name)):
        if correlations:
            raise SettingError("--correlations prints those of one temperature. Give T one value.")
        from isingtui.cli import sweep

        methods, observables = methods or ACROSS_METHODS, observables or ACROSS_OBSERVABLES
        sweep.run(words, methods, observables, sweep.Output(target, as_json), instances=1, workers=workers)
        return
    chosen = arguments.names(methods) or (reports.COUNT_METHODS if counting else reports.SOLVE_METHODS)
    request = Request.parse(source, values, chosen)
    policy = Policy(bracket=True, observables=observables_named(observables))
    output.require_writable(target, request)
    prepare([*request.references[:1], *request.methods], workers)
    model, comparison = _compare(request, policy, workers, counting)
    correlations = correlations or any(settings.wants_edges for settings in request.solvers.values())
    figures = [] if as_json and not target else _figures(model, request, comparison, counting)
    refused = all(method in comparison.refused for method in request.methods)
    if target and not refused:
        output.write(reports.report(command, model, request, comparison, figures), target)
    if as_json:
        document = reports.document(model, request, comparison, correlations)
        output.print_json(document, reports.reproduction(command, request, policy.observables))
    if refused:
        raise SizeError("\n".join(f"{method}: {comparison.refused[method]}" for method in request.methods))
    if not as_json:
        _print(model, request, comparison, counting, correlations, figures)
    for method in solve_text.listed(request, comparison):
        for sentence in solve_text.notes(comparison, method):
            output.note(f"{METHODS[method].label}: {sentence}")
    if caveat := solve_text.reference_text(comparison):
        output.note(caveat, "yellow")


def _compare(
    request: Request, policy: Policy, workers: int | None, counting: bool
) -> tuple[IsingModel, Comparison]:
    """A slow method holds back no other's answer: those so far are shown, and Ctrl+C leaves them there."""
    comparison = Comparison()

    def so_far() -> RenderableType:
        return output.ruled(solve_text.results_table(comparison, list(comparison.results), counting))

    try:
        with ProgressMeter("Building the model") as meter:
            job = Job(workers, meter.update)
            model = request.build()
            output.note_origin(request, model)
            meter.start("Planning")
            for method, news in execute(plan_comparison(model, request, policy), job, comparison):
                if isinstance(news, Progress):
                    meter.interim = so_far() if comparison.results else None
                    meter.start(method)
                elif isinstance(news, Exception) and not isinstance(news, NO_ANSWER):
                    raise news
    except (KeyboardInterrupt, CancelledError):
        if comparison.results:
            output.stderr.print("\nStopped. These had answered:", so_far())
        raise
    return model, comparison


def _figures(model: IsingModel, request: Request, comparison: Comparison, counting: bool) -> list[Figure]:
    trains = bonds.error_against_bond(comparison)
    if counting:
        return [count.estimates(request, comparison), count.stage_variances(comparison.results), trains]
    return [
        solve.convergence(request, comparison.results),
        solve.means(comparison, model),
        solve.correlations(comparison, model),
        *maps.figures(model, comparison),
        trains,
    ]


def _print(
    model: IsingModel,
    request: Request,
    comparison: Comparison,
    counting: bool,
    correlations: bool,
    figures: list[Figure],
) -> None:
    methods = solve_text.listed(request, comparison)
    output.headline(request.source, *model.summary())
    if listing := not counting and request.from_file and model.n <= LISTED_SPINS:
        table = spins.spins_table(model, comparison, methods)
        columns = (column for column in table.columns if model.clamps or column.heading != "clamp")
        output.print_table(replace(table, columns=tuple(columns)))
    if correlations:
        output.print_table(spins.pairs_table(model, comparison, methods))
    output.print_figures(figures[:2])  # after the long tables, so that they stay on the screen
    output.print_table(solve_text.results_table(comparison, methods, counting))
    if comparison.observables:
        output.print_table(solve_text.observables_table(comparison, methods))
    if bracket := solve_text.bracket_text(comparison):
        output.stdout.print(f"\nProven: {bracket}")
    if listing and model.n > output.stdout.height:  # It may hold a published log Z, and has scrolled away.
        output.note_origin(request, model)
