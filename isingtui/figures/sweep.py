"""The figures of a sweep: a statistic over instances, against the first axis."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from engine.comparison.measures import ERRORS, leading_error
from engine.experiments.cases import MODEL
from engine.experiments.plan import SweepPlan
from engine.experiments.records import CONVERGED, FLOORS, QUANTITIES
from engine.method import Method
from engine.methods import METHODS
from engine.observables import OBSERVABLES
from engine.request import usable_settings
from engine.runtime.arrays import Floats
from isingtui.figures.data import UNCONVERGED, Axis, AxisLine, Plot, Series, floats
from isingtui.figures.inks import GUIDE, ink_of, shade
from isingtui.figures.solve import correlations_note
from isingtui.tables import precise

if TYPE_CHECKING:
    from engine.experiments.sweep_result import Sweep

Statistic = Literal["auto", "mean", "median"]
SPREADS = {"mean": " ± sd", "median": ", quartiles"}
MAIN = ("iterations", "rms_correlations")
"""With the error of the means, the three panels of the exercise's figures."""
OF_A_SET = ("mean_marginal_error", "max_marginal_error", "log_z_error")
"""What papers report of a set of models."""
EXACT = 1e-8
"""On a set of models, smaller errors are marked at the foot of the plot, and do not flatten the others."""


def main_quantities(plan: SweepPlan) -> tuple[str, ...]:
    """What is plotted unless something else is asked for: the observables, or else three panels of errors."""
    usual = OF_A_SET if plan.cases else (leading_error(plan.methods, plan.references), *MAIN)
    return plan.observables or tuple(dict.fromkeys(usual))


def position(plan: SweepPlan, row: dict[str, Any]) -> float:
    """Where a row lies along the x axis."""
    if not plan.axes:
        return 0
    name, values = plan.axes[0]
    return float(values.index(row[name]) + 1 if name == MODEL else row[name])


def statistic_of(quantity: str, asked: Statistic) -> Literal["mean", "median"]:
    """What is drawn on a log axis has heavy tails, where a mean and sd say little."""
    return asked if asked != "auto" else "median" if QUANTITIES[quantity].log else "mean"


def axis_label(plan: SweepPlan, name: str) -> str:
    """The symbol of a swept setting, after its method's name if it has one."""
    method, dot, _ = name.rpartition(".")
    setting = usable_settings(plan.source, METHODS).get(name)
    return f"{method}{dot}{setting.label}" if setting else name


def available(sweep: "Sweep", quantity: str) -> str:
    """`quantity`, or its stand-in where the sweep cannot have it: large models, or no reference."""
    stand_in = QUANTITIES[quantity].stand_in

    def present(name: str) -> bool:
        return any(row[f"{name}_mean"] is not None for row in sweep.rows)

    return stand_in if stand_in and not present(quantity) and present(stand_in) else quantity


def inexact_references(sweep: "Sweep") -> list[Method]:
    """The methods, other than exact ones, that served as the reference."""
    plan, served = sweep.plan, {row["reference"] for row in sweep.rows}
    names = plan.references if "mixed" in served else served - {None}
    return [METHODS[name] for name in names if not METHODS[name].exact]


def against(sweep: "Sweep") -> str:
    """What a title adds when errors are not measured against the exact answer."""
    rows = [
        row
        for row in sweep.rows
        if (row["reference"] == "mixed" or (row["reference"] and not METHODS[row["reference"]].exact))
        and any(row[f"{name}_count"] for name in ERRORS)
    ]
    if not rows:
        return ""
    if not (reference := inexact_references(sweep)[0]).stochastic:
        return f", against {reference.label}"
    settled = all(row["reference_converged_fraction"] == 1 for row in rows)
    return ", against an estimate" if settled else ", against an unconverged estimate"


def left_out(row: dict[str, Any], quantity: str) -> bool:
    """Whether a row's statistics of an error or an observable cover only some of its instances."""
    return (quantity in ERRORS or quantity in OBSERVABLES) and 0 < row[f"{quantity}_count"] < row["instances"]


def variant_of(plan: SweepPlan, row: dict[str, Any]) -> str:
    """What tells a row's curve from the others of its method: its values of the further axes."""
    return ", ".join(
        row[name] if name == MODEL else f"{axis_label(plan, name)}={precise(row[name])}"
        for name, _ in plan.axes[1:]
    )


def curves(sweep: "Sweep", quantity: str, statistic: Statistic = "auto") -> Plot:
    """One curve for each method and each value of the further axes."""
    quantity = available(sweep, quantity)
    shown, statistic, plan = QUANTITIES[quantity], statistic_of(quantity, statistic), sweep.plan
    title, symbol, log, signed = shown.title, shown.symbol, shown.log, shown.signed
    along, observed, share = _x_axis(plan), quantity in OBSERVABLES, quantity == CONVERGED.name
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, row in sorted(enumerate(sweep.rows), key=lambda pair: position(plan, pair[1])):
        groups[row["method"], variant_of(plan, row)].append(number)
    variants = list(dict.fromkeys(variant for _, variant in groups))
    # Errors are compared between methods, and an observable between settings, as where curves cross.
    split = len(plan.methods) > 1 and not observed
    style: Literal["points", "marked"] = "points" if along.names else "marked"
    if along.names and quantity in ERRORS and not signed:  # they differ by decades from model to model
        log = all(row[f"{quantity}_{statistic}"] != 0 for row in sweep.rows)
    bottom = None if log or signed else 0.0
    if log and along.names and _spans(floats(row[f"{quantity}_{statistic}"] for row in sweep.rows), EXACT):
        bottom = EXACT
    of_pairs = quantity in ERRORS and ERRORS[quantity].output == "correlations"
    series, floors = [], {}
    for (method, variant), numbers in groups.items():
        rows = [sweep.rows[number] for number in numbers]
        x = floats(position(plan, row) for row in rows)
        y, spread = _statistic(rows, quantity, statistic, signed)
        partial = np.array([left_out(row, quantity) for row in rows])
        doubted = None if share else partial | (floats(row["converged_fraction"] for row in rows) < 1)
        ink = ink_of(method)
        ink = shade(ink, variants.index(variant), len(variants)) if variant and not split else ink
        if np.isfinite(y).any():
            label, note = METHODS[method].label, correlations_note(method) if of_pairs else ""
            series.append(
                Series(label, x, y, ink, style, spread, variant, doubted, note, items=np.array(numbers))
            )
        floor = floats(row[FLOORS[quantity]] if quantity in FLOORS else None for row in rows)
        if np.isfinite(floor).any():
            floors[variant] = Series("noise floor", x, floor, GUIDE, "guide", variant=variant)
    title += against(sweep) if quantity in ERRORS else ""
    spread_name = " ± s.e." if observed and statistic == "mean" else SPREADS[statistic]
    some = any(left_out(row, quantity) for row in sweep.rows)
    return Plot(
        title if sweep.complete else f"{title}, so far",
        along,
        Axis(
            symbol,
            log,
            low=bottom,
            high=1 if share else None,
            statistic="" if share or plan.instances == 1 else statistic,
            spread=spread_name if any(one.spread for one in series) else "",
        ),
        (*series, *floors.values()),
        _critical_lines(sweep, quantity),
        blank=_blank(sweep, quantity),
        doubt=f"{UNCONVERGED} or measured" if some else UNCONVERGED,
        bars=observed,
        split=split,
    )


def _critical_lines(sweep: "Sweep", quantity: str) -> tuple[AxisLine, ...]:
    """A line where this cumulant crosses for the largest sizes, if T is along the x axis."""
    own = [one for one in sweep.crossings if one.observable == quantity and sweep.plan.axes[0].name == "T"]
    return tuple(
        AxisLine("x", one.T, f"Tc = {one.estimate}{'' if one.converged else '?'}") for one in own[-1:]
    )


def _spans(values: Floats, level: float) -> bool:
    return bool((values < level).any() and (values > 100 * level).any())


def _blank(sweep: "Sweep", quantity: str) -> str:
    if not sweep.done:
        return "Nothing to show yet."
    if quantity in ERRORS and not any(row["reference_converged_fraction"] for row in sweep.rows):
        return "There is no converged reference to compare with."
    if quantity in ERRORS and not any(
        ERRORS[quantity].output in METHODS[r].provides for r in sweep.plan.references
    ):
        return "The reference does not give this."
    return "None of these methods gives this."


def _statistic(
    rows: list[dict[str, Any]], quantity: str, statistic: Statistic, signed: bool
) -> tuple[Floats, tuple[Floats, Floats] | None]:
    def column(suffix: str) -> Floats:
        return floats(row[quantity + suffix] for row in rows)

    if quantity == CONVERGED.name:
        return column(""), None
    if statistic == "median":
        centre, low, high = column("_median"), column("_q1"), column("_q3")
    else:
        centre, reach = column("_mean"), column("_stderr" if quantity in OBSERVABLES else "_std")
        low, high = centre - reach if signed else np.maximum(centre - reach, 0), centre + reach
    return centre, (low, high) if (high > low).any() else None


def _x_axis(plan: SweepPlan) -> Axis:
    """Logarithmic if the values were evidently spaced that way."""
    if not plan.axes:
        return Axis("(no setting is swept)", whole=True)
    if not plan.setting_axes:
        return Axis.of_names(MODEL, list(plan.cases))
    name, values = plan.axes[0].name, floats(plan.axes[0].values)
    log = bool(
        values.min() > 0 and values.max() >= 50 * values.min() and np.median(values) < values.max() / 5
    )
    whole = all(isinstance(value, int) for value in plan.axes[0].values)
    return Axis(axis_label(plan, name), log, values.min(), values.max(), whole)
