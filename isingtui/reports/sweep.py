"""A sweep's table and document."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from engine.experiments.plan import Plan
from engine.experiments.presets import PRESETS
from engine.methods import METHODS
from engine.settings import spell
from isingtui.figures.inks import RED, ink_of
from isingtui.figures.sweep import (
    MAIN,
    QUANTITIES,
    Statistic,
    against,
    available,
    axis_label,
    curves,
    inexact_references,
    left_out,
)
from isingtui.reports.report import Report, command_line
from isingtui.tables import Column, Table, brief

if TYPE_CHECKING:
    from engine.experiments.summary import Sweep


def summary_table(sweep: "Sweep", statistic: Statistic) -> Table:
    """A row for each point and method, in the order of `sweep.rows`."""
    rows, plan, usual = sweep.rows, sweep.plan, QUANTITIES["rms_means"].statistic(statistic)

    def of(key: str) -> list[Any]:
        return [row[key] for row in rows]

    def measured(quantity: str, rank: int) -> Column:
        quantity = available(sweep, quantity)
        own = QUANTITIES[quantity].statistic(statistic)
        heading = QUANTITIES[quantity].symbol + ("" if own == usual else f" ({own})")
        marked = [(row[f"{quantity}_{own}"], left_out(row, quantity)) for row in rows]
        return Column(heading, [None if cell[0] is None else cell for cell in marked], _marked, rank=rank)

    spread = {"mean": {"sd": "std"}, "median": {"q1": "q1", "q3": "q3"}}[usual]
    shares = of("converged_fraction")
    columns = (
        *(Column(axis_label(plan, axis.name), of(axis.name), _point) for axis in plan.axes),
        Column(
            "method", of("method"), lambda m: METHODS[m].label, left=True, styles=[*map(ink_of, of("method"))]
        ),
        measured("rms_means", 0),
        *(Column(heading, of(f"rms_means_{key}"), rank=3) for heading, key in spread.items()),
        measured("rms_correlations", 1),
        measured("log_z_error", 4),
        measured("iterations", 2),
        Column("converged", shares, _percent, styles=[RED if share != 1 else None for share in shares]),
        Column("instances", of("instances"), str, rank=5),
    )
    title = f"{usual.capitalize()}s over instances{against(sweep)}"
    return Table(title + (" (?: over some)" if _partly_measured(sweep) else ""), columns)


def caveats(sweep: "Sweep") -> list[str]:
    """What a reader must know before trusting the rows."""
    lines = [*sweep.notes, *(f"{count:,} times: {reason}" for reason, count in sweep.failures.items())]
    if not sweep.complete:
        lines.append(f"This sweep is unfinished: it has {sweep.done:,} of {sweep.total:,} instances.")
    if partly := _partly_measured(sweep):
        count, total = min(partly, key=lambda pair: pair[0] / pair[1])
        lines.append(
            f"Errors marked ? cover only the instances on which they could be measured, as few as {count:,} "
            f"of {total:,}. Those may be the easy ones."
        )
    for reference in inexact_references(sweep):
        if not reference.stochastic:
            lines.append(f"The reference is an approximation. Errors are differences from {reference.label}.")
        elif floor := max(row["noise_floor_rms_means"] or 0 for row in sweep.rows):
            lines.append(
                f"The reference is an estimate, with a noise floor of up to {brief(floor)} in RMS m."
            )
        if any(reference.name in (name, *METHODS[name].candidates) for name in sweep.plan.methods):
            lines.append(f"Where {reference.label} is the reference, it is not compared with itself.")
    shares = [share for row in sweep.rows if (share := row["reference_converged_fraction"]) is not None]
    if (least := min(shares, default=1)) < 1:
        few = f"only {_percent(least)}" if least else "none"
        lines.append(f"At some points the reference converged on {few} of the instances.")
    return lines


def essence(plan: Plan) -> object:
    """Equal for plans that compute the same things, however they were spelled and whatever their length."""
    request = plan.request(plan.points[0], plan.numbers[0])
    return replace(request, methods=tuple(sorted(request.methods))), plan.axes


@cache
def _essence_of_preset(name: str) -> object:
    return essence(Plan.parse(name, {}))


def preset_of(plan: Plan) -> str | None:
    """The preset that this plan is, apart from its number of instances."""
    own = essence(plan)
    return next((name for name in PRESETS if _essence_of_preset(name) == own), None)


def reproduction(plan: Plan, **options: object) -> str:
    if preset := preset_of(plan):
        count = plan.instances if plan.instances != PRESETS[preset].instances else None
        return command_line("sweep", preset, {}, {"instances": count, **options})
    options = {"methods": ",".join(plan.methods), "instances": plan.instances, **options}
    return command_line("sweep", plan.source, plan.assignments(), options)


def document(sweep: "Sweep") -> dict[str, Any]:
    plan = sweep.plan
    return {
        "plan": {
            "source": plan.source,
            "settings": plan.assignments(),
            "methods": plan.methods,
            "instances": plan.instances,
        },
        "done": sweep.done,
        "total": sweep.total,
        "run": sweep.path and str(sweep.path),
        "failures": sweep.failures,
        "rows": sweep.rows,
    }


def report(sweep: "Sweep", statistic: Statistic, quantities: tuple[str, ...] = MAIN) -> Report:
    kept = not sweep.path or sweep.path.exists()  # a deleted run takes its instances with it
    return Report(
        reproduction(sweep.plan),
        lambda: document(sweep),
        {"summary": lambda: sweep.rows, "instances": sweep.instance_rows}
        if kept
        else {"summary": lambda: sweep.rows},
        [curves(sweep, quantity, statistic) for quantity in quantities],
    )


def _partly_measured(sweep: "Sweep") -> list[tuple[int, int]]:
    """For each error that covers only some of its row's instances, how many of how many."""
    shown = [available(sweep, name) for name in ("rms_means", "rms_correlations", "log_z_error")]
    return [
        (row[f"{name}_count"], row["instances"])
        for row in sweep.rows
        for name in shown
        if left_out(row, name)
    ]


def _marked(cell: tuple[float, bool]) -> str:
    return brief(cell[0]) + "?" * cell[1]


def _point(value: float) -> str:
    return spell(value) if isinstance(value, int) else f"{value:.5g}"


def _percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{int(100 * share + 1e-9)}%"
