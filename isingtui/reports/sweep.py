"""A sweep's tables, caveats and document, and the command that repeats it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import starmap
from typing import TYPE_CHECKING, Any

from engine.comparison.measures import ERRORS, TABULATED, leading_error
from engine.experiments.cases import MODEL, UNREAD
from engine.experiments.plan import LISTED, SweepPlan
from engine.experiments.presets import PRESETS
from engine.experiments.records import CONVERGED, FLOORS, QUANTITIES
from engine.methods import METHODS
from engine.settings import spell
from engine.wording import counted
from isingtui.figures import captions
from isingtui.figures.data import MOST_NAMES
from isingtui.figures.inks import RED, ink_of
from isingtui.figures.sweep import (
    Statistic,
    against,
    available,
    axis_label,
    curves,
    inexact_references,
    left_out,
    main_quantities,
    statistic_of,
)
from isingtui.reports.report import Records, Report, command_line
from isingtui.reports.solve_text import error_text, method_column, rank_of
from isingtui.tables import Column, TextTable, brief, missing, with_error

if TYPE_CHECKING:
    from engine.experiments.sweep_result import Sweep

_TERSE = {"mean": "mean", "median": "med."}


def tables(sweep: "Sweep", statistic: Statistic, quantities: tuple[str, ...] = ()) -> list[TextTable]:
    """The errors, and any observables. Those displace the errors unless a reference was named.

    A set of models has a table of each plotted error, as in papers.
    """
    plan, observed = sweep.plan, [observables_table(sweep)] if sweep.plan.observables else []
    if plan.cases:
        plotted = (available(sweep, name) for name in quantities or main_quantities(plan))
        return [
            _by_method(sweep, one, statistic) for one in plotted if one not in plan.observables
        ] + observed
    asked = "reference" in plan.fixed and plan.references
    return observed if observed and not asked else [errors_table(sweep, statistic), *observed]


def _by_method(sweep: "Sweep", quantity: str, statistic: Statistic) -> TextTable:
    """One quantity, with a row for each point and a column for each method."""
    plan, own, step = sweep.plan, statistic_of(quantity, statistic), len(sweep.plan.methods)

    def cell(row: dict[str, Any]) -> tuple[float, bool] | None:
        value = row[quantity if quantity == CONVERGED.name else f"{quantity}_{own}"]
        return None if value is None else (value, _is_doubtful(row, quantity))

    columns = [
        Column(METHODS[method].label, [*map(cell, sweep.rows[place::step])], _aligned)
        for place, method in enumerate(plan.methods)
    ]
    title = QUANTITIES[quantity].title + (against(sweep) if quantity in ERRORS else "")
    if plan.instances > 1 and quantity != CONVERGED.name:
        title += f": {own}s over instances"
    if any(cell and cell[1] for column in columns for cell in column.values):
        title += " (?: not all converged or measured)" if plan.instances > 1 else " (?: not converged)"
    return TextTable(title, (*_axis_columns(plan, plan.points), *columns))


def summary_table(sweep: "Sweep", statistic: Statistic) -> TextTable:
    """What the sweep is for, with a row for each point and method in the order of `sweep.rows`."""
    return observables_table(sweep) if sweep.plan.observables else errors_table(sweep, statistic)


def errors_table(sweep: "Sweep", statistic: Statistic) -> TextTable:
    rows, leading = sweep.rows, leading_error(sweep.plan.methods, sweep.plan.references)
    usual = statistic_of(leading, statistic)

    def of(key: str) -> list[Any]:
        return [row[key] for row in rows]

    def measured(quantity: str, rank: int) -> Column:
        quantity = available(sweep, quantity)
        own = statistic_of(quantity, statistic)
        symbol, signed = QUANTITIES[quantity].symbol, QUANTITIES[quantity].signed and quantity in ERRORS
        heading, terse_heading = symbol, QUANTITIES[quantity].terse
        if own != usual and several:
            heading, terse_heading = (
                f"{symbol} ({own})",
                f"{_TERSE[own]} {symbol.removeprefix('RMS ')}",
            )

        def show(row: dict[str, Any], digits: int = 3) -> str:
            value = row[f"{quantity}_{own}"]
            return (
                "–" if missing(value) else error_text(value, signed, digits) + "?" * left_out(row, quantity)
            )

        return Column(
            heading, rows, show, rank=rank, terse=partial(show, digits=2), terse_heading=terse_heading
        )

    several, shares = sweep.plan.instances > 1, of("converged_fraction")
    spread = {"mean": {"sd": "std"}, "median": {"q1": "q1", "q3": "q3"}}[usual] if several else {}
    inks = [RED if share != 1 else None for share in shares]
    columns = (
        *_key_columns(sweep),
        measured(leading, 0),
        *(Column(heading, of(f"{leading}_{key}"), rank=3) for heading, key in spread.items()),
        *(measured(row.name, rank_of(row)) for row in TABULATED if row.name != leading),
        measured("iterations", 3),
        Column("converged", shares, _percent, styles=inks, terse_heading="conv."),
        *[Column("instances", of("instances"), str, rank=5)] * several,
    )
    title = f"Errors{f', {usual} over instances' * several}{against(sweep)}"
    return TextTable(title + (" (?: over some)" if _partly_measured(sweep) else ""), columns)


def observables_table(sweep: "Sweep") -> TextTable:
    """The mean of each observable over instances, with its standard error."""

    def column(rank: int, name: str) -> Column:
        return Column(
            name, [cell(row, name) for row in sweep.rows], str, rank=rank, short=QUANTITIES[name].symbol
        )

    def cell(row: dict[str, Any], name: str) -> str | None:
        method = METHODS[row["method"]]
        # A choice that converged, and gave no standard error, was exact.
        sampled = method.stochastic or bool(method.candidates and row["converged_fraction"] != 1)
        text = with_error(row[f"{name}_mean"], row[f"{name}_stderr"], sampled)
        return text and text + "?" * _is_doubtful(row, name)

    columns = [*starmap(column, enumerate(sweep.plan.observables))]
    doubted = any(text and text.endswith("?") for one in columns for text in one.values)
    title = "Observables: mean ± standard error" + " (?: not all converged or gave it)" * doubted
    return TextTable(title, (*_key_columns(sweep), *columns))


def _key_columns(sweep: "Sweep") -> list[Column]:
    plan, methods = sweep.plan, [row["method"] for row in sweep.rows]
    return [
        *_axis_columns(plan, sweep.rows),
        method_column(methods, lambda method: METHODS[method].label, ink_of),
    ]


def _axis_columns(plan: SweepPlan, rows: Sequence[Mapping[str, Any]]) -> list[Column]:
    """Models too many to name along an exported axis are numbered, as they are there."""
    numbers = {
        label: f"{number} " * (len(plan.cases) > MOST_NAMES) for number, label in enumerate(plan.cases, 1)
    }
    models = (
        [Column(MODEL, [numbers[row[MODEL]] + row[MODEL] for row in rows], str, left=True)] if numbers else []
    )
    return models + [
        Column(axis_label(plan, name), [row[name] for row in rows], _point) for name, _ in plan.setting_axes
    ]


def extent(plan: SweepPlan, done: int | None = None) -> str:
    """Such as `2,000 instances`, or `7 of 20 points` where each point has only the one."""
    unit = "instance" if plan.instances > 1 else "model" if plan.cases and not plan.setting_axes else "point"
    part = "" if done in (None, plan.total) else f"{done:,} of "
    return part + counted(plan.total, unit)


def findings(sweep: "Sweep") -> list[str]:
    """The critical temperature, from the largest sizes whose cumulants cross; then the other crossings."""
    lines = [*map(str, reversed(sweep.crossings))]
    return [f"Critical temperature: {lines[0]}", *lines[1:]] if lines else []


def caveats(sweep: "Sweep") -> list[str]:
    """What a reader must know before trusting the rows."""
    lines = [*sweep.notes]
    lines += (
        why if count == 1 or why.startswith(UNREAD) else f"{count:,} times: {why}"
        for why, count in sweep.failures.items()
    )
    if not sweep.complete:
        lines.append(f"This sweep is unfinished: it has {extent(sweep.plan, sweep.done)}.")
    if partly := _partly_measured(sweep):
        count, total = min(partly, key=lambda pair: pair[0] / pair[1])
        lines.append(
            f"Errors marked ? cover only the instances on which they could be measured, as few as {count:,} "
            f"of {total:,}. Those may be the easy ones."
        )
    leading = leading_error(sweep.plan.methods, sweep.plan.references)
    for reference in inexact_references(sweep):
        if not reference.stochastic:
            lines.append(f"The reference is an approximation. Errors are differences from {reference.label}.")
        elif floor := max(row[FLOORS[leading]] or 0 for row in sweep.rows):
            size = f"{brief(floor)} in {QUANTITIES[leading].symbol}"
            lines.append(f"The reference is an estimate, with a noise floor of up to {size}.")
        if any(reference.name in (name, *METHODS[name].candidates) for name in sweep.plan.methods):
            lines.append(f"Where {reference.label} is the reference, it is not compared with itself.")
    shares = [share for row in sweep.rows if (share := row["reference_converged_fraction"]) is not None]
    if (least := min(shares, default=1)) < 1:
        few = f"only {_percent(least)}" if least else "none"
        lines.append(f"At some points the reference converged on {few} of the instances.")
    return list(dict.fromkeys(lines))


def plan_key(plan: SweepPlan) -> object:
    """Equal for plans that compute the same things, however they were spelled and whatever their length."""
    request = plan.request(plan.points[0], plan.numbers[0])
    request = replace(request, methods=tuple(sorted(request.methods)))
    return request, plan.axes, frozenset(plan.observables)


@cache
def _key_of_preset(name: str) -> object:
    return plan_key(SweepPlan.parse(name, {}))


def preset_of(plan: SweepPlan) -> str | None:
    """The preset that this plan is, apart from its number of instances."""
    own = plan_key(plan)
    return next((name for name in PRESETS if _key_of_preset(name) == own), None)


def reproduction(plan: SweepPlan, **options: object) -> str:
    if preset := preset_of(plan):
        count = plan.instances if plan.instances != PRESETS[preset].instances else None
        return command_line("sweep", preset, {}, {"instances": count, **options})
    options = {
        "methods": ",".join(plan.methods),
        "instances": plan.instances,
        "observables": ",".join(plan.observables),
        **options,
    }
    source = [case.source for case in plan.cases.values()] if plan.source == LISTED else plan.source
    return command_line("sweep", source, plan.assignments(), options)


def document(sweep: "Sweep") -> dict[str, Any]:
    plan = sweep.plan
    return {
        "plan": {
            "source": plan.source,
            "settings": plan.assignments(),
            "methods": plan.methods,
            "instances": plan.instances,
            "observables": plan.observables,
        },
        "done": sweep.done,
        "total": sweep.total,
        "run": sweep.path and str(sweep.path),
        "failures": sweep.failures,
        "rows": sweep.rows,
        "crossings": [crossing._asdict() for crossing in sweep.crossings],
    }


def report(sweep: "Sweep", statistic: Statistic, quantities: tuple[str, ...] = ()) -> Report:
    plotted = quantities or main_quantities(sweep.plan)
    records: dict[str, Records] = {"summary": lambda: _summary_rows(sweep, plotted)}
    if not sweep.path or sweep.path.exists():  # a deleted run takes its instances with it
        records["instances"] = sweep.instance_rows
    return Report(
        reproduction(sweep.plan),
        lambda: document(sweep),
        records,
        [curves(sweep, quantity, statistic) for quantity in plotted],
        captions.of_sweep(sweep),
    )


def _summary_rows(sweep: "Sweep", plotted: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Of their many columns, those that are plotted come first."""
    first = [*(axis.name for axis in sweep.plan.axes), "method"]
    for name in plotted:
        ends = ("mean", "stderr") if name in sweep.plan.observables else ("mean", "std", "median")
        first += (f"{available(sweep, name)}_{end}" for end in ends)
    return ({key: row[key] for key in first if key in row} | row for row in sweep.rows)


def _partly_measured(sweep: "Sweep") -> list[tuple[int, int]]:
    """For each error that covers only some of its row's instances, how many of how many."""
    shown = [available(sweep, row.name) for row in TABULATED]
    return [
        (row[f"{name}_count"], row["instances"])
        for row in sweep.rows
        for name in shown
        if left_out(row, name)
    ]


def _is_doubtful(row: dict[str, Any], quantity: str) -> bool:
    return row["converged_fraction"] != 1 or left_out(row, quantity)


def _aligned(cell: tuple[float, bool]) -> str:
    return brief(cell[0]) + ("?" if cell[1] else " ")


def _point(value: float) -> str:
    return spell(value) if isinstance(value, int) else f"{value:.5g}"


def _percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{int(100 * share + 1e-9)}%"
