"""The figures of a sweep: a statistic over instances, against the first axis."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from engine.experiments.plan import Plan
from engine.methods import METHODS, Method
from engine.request import usable_settings
from engine.result import Errors
from engine.runtime.arrays import Floats
from engine.settings import spell
from isingtui.figures.data import UNCONVERGED, Axis, Plot, Series, floats
from isingtui.figures.inks import GUIDE, ink_of

if TYPE_CHECKING:
    from engine.experiments.summary import Sweep

Statistic = Literal["auto", "mean", "median"]
SPREADS = {"mean": "mean ± sd", "median": "median, quartiles"}


class Quantity(NamedTuple):
    title: str
    symbol: str
    log: bool = False
    signed: bool = False

    def statistic(self, asked: Statistic) -> Literal["mean", "median"]:
        """What is drawn on a log axis has heavy tails, where a mean and sd say little."""
        return asked if asked != "auto" else "median" if self.log else "mean"


QUANTITIES = {
    "rms_means": Quantity("Error of the means", "RMS m"),
    "iterations": Quantity("Iterations", "iterations"),
    "rms_correlations": Quantity("Error of the correlations", "RMS χ", log=True),
    "log_z_error": Quantity("Error in log Z", "Δ log Z", signed=True),
    "converged_fraction": Quantity("Share converged", "share"),
    "seconds": Quantity("Time in seconds", "time", log=True),
    "rms_edge_correlations": Quantity("Error of the edge correlations", "RMS χ on edges", log=True),
    "log_z": Quantity("log Z", "log Z", signed=True),
}
MAIN = ("rms_means", "iterations", "rms_correlations")
"""The three panels of the exercise's figures."""


def axis_label(plan: Plan, name: str) -> str:
    """The symbol of a swept setting, after its method's name if it has one."""
    method, dot, _ = name.rpartition(".")
    setting = usable_settings(plan.source, METHODS)[name]
    return f"{method}{dot}{setting.label}"


def available(sweep: "Sweep", quantity: str) -> str:
    """`quantity`, or its stand-in where the sweep cannot have it: large models, or no reference."""
    stand_in = {"rms_correlations": "rms_edge_correlations", "log_z_error": "log_z"}.get(quantity)

    def present(name: str) -> bool:
        return any(row[f"{name}_mean"] is not None for row in sweep.rows)

    return stand_in if stand_in and not present(quantity) and present(stand_in) else quantity


def inexact_references(sweep: "Sweep") -> list[Method]:
    """The methods, other than exact ones, that served as the reference."""
    plan, served = sweep.plan, {row["reference"] for row in sweep.rows}
    names = plan.request(plan.points[0], plan.numbers[0]).references if "mixed" in served else served - {None}
    return [METHODS[name] for name in names if not METHODS[name].exact]


def against(sweep: "Sweep") -> str:
    """What a title adds when errors are not measured against the exact answer."""
    rows = [
        row
        for row in sweep.rows
        if (row["reference"] == "mixed" or (row["reference"] and not METHODS[row["reference"]].exact))
        and any(row[f"{name}_count"] for name in Errors._fields)
    ]
    if not rows:
        return ""
    if not (reference := inexact_references(sweep)[0]).stochastic:
        return f", against {reference.label}"
    settled = all(row["reference_converged_fraction"] == 1 for row in rows)
    return ", against an estimate" if settled else ", against an unconverged estimate"


def left_out(row: dict[str, Any], quantity: str) -> bool:
    """Whether a row's statistics of an error cover only some of its instances."""
    return quantity in Errors._fields and 0 < row[f"{quantity}_count"] < row["instances"]


def curves(sweep: "Sweep", quantity: str, statistic: Statistic = "auto") -> Plot:
    """One curve for each method and each value of the further axes."""
    quantity = available(sweep, quantity)
    title, symbol, log, signed = QUANTITIES[quantity]
    statistic, plan = QUANTITIES[quantity].statistic(statistic), sweep.plan
    first, further = (plan.axes[0].name if plan.axes else None), [axis.name for axis in plan.axes[1:]]
    labels = [axis_label(plan, name) for name in further]
    groups: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for row in sorted(sweep.rows, key=lambda row: row[first] if first else 0):
        variant = ", ".join(
            f"{label}={spell(row[name])}" for label, name in zip(labels, further, strict=True)
        )
        groups[row["method"], variant].append(row)
    series, floors, share = [], {}, quantity == "converged_fraction"
    for (method, variant), rows in groups.items():
        x = floats(row[first] if first else 0 for row in rows)
        y, spread = _statistic(rows, quantity, statistic, signed)
        partial = np.array([left_out(row, quantity) for row in rows])
        doubted = None if share else partial | (floats(row["converged_fraction"] for row in rows) < 1)
        if np.isfinite(y).any():
            series.append(
                Series(METHODS[method].label, x, y, ink_of(method), "marked", spread, variant, doubted)
            )
        if np.isfinite(floor := floats(row.get(f"noise_floor_{quantity}") or None for row in rows)).any():
            floors[variant] = Series("noise floor", x, floor, GUIDE, "guide")
    title += against(sweep) if quantity in Errors._fields else ""
    some = any(left_out(row, quantity) for row in sweep.rows)
    return Plot(
        title if sweep.complete else f"{title}, so far",
        _x_axis(plan),
        Axis(
            symbol if share or plan.instances == 1 else f"{symbol} ({SPREADS[statistic]})",
            log,
            low=None if log or signed else 0,
            high=1 if share else None,
        ),
        (*series, *floors.values()),
        blank=_blank(sweep, quantity),
        doubt=f"{UNCONVERGED} or measured" if some else UNCONVERGED,
    )


def _blank(sweep: "Sweep", quantity: str) -> str:
    if not sweep.done:
        return "Nothing to show yet."
    if quantity in Errors._fields and not any(row["reference_converged_fraction"] for row in sweep.rows):
        return "There is no converged reference to compare with."
    return "None of these methods gives this."


def _statistic(
    rows: list[dict[str, Any]], quantity: str, statistic: Statistic, signed: bool
) -> tuple[Floats, tuple[Floats, Floats] | None]:
    def column(suffix: str) -> Floats:
        return floats(row[quantity + suffix] for row in rows)

    if quantity == "converged_fraction":
        return column(""), None
    if statistic == "median":
        return column("_median"), (column("_q1"), column("_q3"))
    mean, sd = column("_mean"), column("_std")
    return mean, (mean - sd if signed else np.maximum(mean - sd, 0), mean + sd)


def _x_axis(plan: Plan) -> Axis:
    """Logarithmic if the values were evidently spaced that way."""
    if not plan.axes:
        return Axis("(no setting is swept)", whole=True)
    name, values = plan.axes[0].name, floats(plan.axes[0].values)
    log = bool(
        values.min() > 0 and values.max() >= 50 * values.min() and np.median(values) < values.max() / 5
    )
    whole = all(isinstance(value, int) for value in plan.axes[0].values)
    return Axis(axis_label(plan, name), log, values.min(), values.max(), whole)
