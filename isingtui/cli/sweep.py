"""`sweep` and `export`."""

from dataclasses import dataclass
from pathlib import Path

from engine.errors import EngineError, SettingError, suggestion
from engine.experiments.plan import SweepPlan
from engine.experiments.records import QUANTITIES
from engine.experiments.run import run_plan
from engine.experiments.runs import read_run
from engine.experiments.sweep_result import Sweep
from engine.observables import OBSERVABLES
from engine.preparation import prepare
from engine.progress import Job, Progress
from isingtui.cli import arguments, output
from isingtui.cli.meter import ProgressMeter
from isingtui.figures.sweep import Statistic
from isingtui.reports import sweep as reports
from isingtui.reports.export import IMAGES, require_target
from isingtui.reports.report import Report


@dataclass(frozen=True)
class Output:
    """How a sweep is to be shown and exported. Checked at once, before the sweep runs."""

    path: Path | None
    as_json: bool = False
    per_instance: bool = False
    statistic: Statistic = "auto"
    plots: str | None = None

    def __post_init__(self) -> None:
        if self.path:
            require_target(self.path)
        if self.per_instance and (not self.path or self.path.suffix.lower() in IMAGES):
            raise SettingError("--per-instance applies to an export of numbers. Name a .csv or .json file.")
        for name in self.quantities:
            if name not in QUANTITIES:
                raise SettingError(f"There is no plot {name!r}. {suggestion(name, QUANTITIES)}")

    @property
    def quantities(self) -> tuple[str, ...]:
        return tuple(arguments.names(self.plots) or ())

    def report(self, sweep: Sweep) -> Report:
        return reports.report(sweep, self.statistic, self.quantities)

    def require_suited_to(self, plan: SweepPlan, run: Path | None) -> None:
        """Refuse plots that the plan does not compute, and an export over one of its files."""
        for name in self.quantities:
            if name in OBSERVABLES and name not in plan.observables:
                raise SettingError(f"This sweep has no {name} to plot. Run it with --observables {name}.")
        arguments.require_apart(self.path, run)
        for source in (plan.source, *(case.source for case in plan.cases.values())):
            arguments.require_apart(self.path, source, plan.fixed)

    def write(self, sweep: Sweep) -> None:
        if self.path:
            output.write(self.report(sweep), self.path, "instances" if self.per_instance else None)


def run(
    words: list[str],
    methods: str | None,
    observables: str | None,
    shown: Output,
    instances: int | None,
    workers: int | None,
    out: Path | None = None,
    scheduler: str | None = None,
) -> None:
    plan = SweepPlan.parse(*arguments.split_several(words), arguments.names(methods), instances, observables)
    shown.require_suited_to(plan, out)
    sweep = _run_with_meter(plan, workers, out, scheduler)
    shown.write(sweep)
    if shown.as_json:
        output.print_json(reports.document(sweep), reports.reproduction(plan))
    else:
        settings = " ".join(f"{name}={value}" for name, value in plan.assignments().items())
        name = plan.name if plan.cases else plan.source
        each = f"{plan.instances:,} instances at each point"
        output.headline(f"{name} {settings}".strip(), *[each] * (plan.instances > 1))
        for table in reports.tables(sweep, shown.statistic, shown.quantities):
            output.print_table(table)
        output.print_figures(shown.report(sweep).figures if plan.axes else [])
        for number, finding in enumerate(reports.findings(sweep)):
            output.stdout.print(finding, style="" if number else "bold", soft_wrap=output.PIPED)
    for caveat in reports.caveats(sweep):
        if caveat not in sweep.notes:  # those were shown as they came
            output.note(caveat, "yellow")


def export_run(path: Path, shown: Output) -> None:
    sweep = read_run(path)
    shown.require_suited_to(sweep.plan, path)
    for caveat in reports.caveats(sweep):
        output.note(caveat, "yellow")
    shown.write(sweep)


def _run_with_meter(plan: SweepPlan, workers: int | None, out: Path | None, scheduler: str | None) -> Sweep:
    latest: Sweep | None = None

    def update(sweep: Sweep) -> None:
        nonlocal latest
        if sweep.path and not out and not (latest and latest.path):
            output.note(f"Saving as it goes in {sweep.path}")
        for note in sweep.notes[len(latest.notes) if latest else 0 :]:
            output.note(note, "yellow")
        latest = sweep

    def hear(progress: Progress) -> None:
        if latest and progress.stage == "sweeping":
            progress = Progress(reports.extent(plan, latest.done), latest.done / latest.total)
        meter.update(progress)

    if not scheduler:
        prepare([*plan.references[:1], *plan.methods], workers)
    try:
        with ProgressMeter("Sweep") as meter:
            return run_plan(
                plan, Job(workers, hear), out=out, scheduler=scheduler, keep=True, on_update=update
            )
    except (KeyboardInterrupt, EngineError):
        if latest and latest.path and latest.path.exists():
            output.note(f"Stopped, with {reports.extent(plan, latest.done)} saved. To resume:")
            output.note_command(reports.reproduction(plan, out=latest.path, scheduler=scheduler))
        raise
