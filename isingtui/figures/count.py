"""The figures of the Count view: estimates of log Z, and what they cost."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from engine.comparison import Comparison
from engine.methods import METHODS
from engine.request import Request
from engine.result import Result, Stage
from engine.runtime.arrays import Floats
from isingtui.figures.data import NOT_CONVERGED, Axis, AxisLine, Plot, Series, floats
from isingtui.figures.inks import YELLOW, ink_of

if TYPE_CHECKING:
    from engine.counting.scaling import Need

_PROGRESS = Axis("progress t", low=0, high=1)
_NO_STAGES = "Estimators that work in stages draw them here."


def estimates(request: Request, comparison: Comparison, partial: Mapping[str, Result] | None = None) -> Plot:
    """Running estimates, as differences from the reference: nearly equal values would plot as one line."""
    results = {**comparison.results, **(partial or {})}
    traced = {method: result for method, result in results.items() if result.history}
    centre = comparison.truth or next(iter(traced.values()), None)
    zero, exact = (centre and centre.log_z) or 0.0, comparison.exact
    zero = zero if exact else round(zero, 2)  # as the axis gives it
    series = []
    for method, result in traced.items():
        work, log_z, low, high = (floats(column) for column in zip(*result.history, strict=True))
        low, high = (np.where(np.isfinite(end), end, np.nan) for end in (low, high))  # where none holds
        label = METHODS[method].label + NOT_CONVERGED * (
            method in comparison.results and not result.converged
        )
        spread = low - zero, high - zero
        series.append(Series(label, work, log_z - zero, ink_of(method), spread=spread, note=_start(result)))
    # Early intervals can be enormous. The plot frames where the estimates end, and the target around them.
    ends = [0.0, *(float(one.y[-1]) for one in series)]
    margin = max(5 * float(request.solver_value("epsilon") or 0.05), 0.15 * (max(ends) - min(ends)))
    confidence = request.solver_value("confidence")
    return Plot(
        "Estimates of log Z",
        Axis("spin updates", log=True),
        Axis(
            "Δ log Z" if exact else f"log Z {'+' if zero < 0 else '−'} {abs(zero):.2f}",
            low=min(ends) - margin,
            high=max(ends) + margin,
            spread=f"{100 * float(confidence):g}% CI" if confidence else "intervals",
        ),
        tuple(series),
        (AxisLine("y", 0.0, "exact", ink_of(str(comparison.reference))),) if exact else (),
        blank="Estimators draw their running estimates and intervals here.",
    )


def schedule(results: Mapping[str, Result], other_start: Result | None = None) -> Plot:
    def points(stages: Sequence[Stage]) -> tuple[Floats, Floats]:
        return floats(range(len(stages) + 1)), floats([0.0, *(stage.position for stage in stages)])

    series = _staged(results, other_start, points)
    return Plot("Schedule", Axis("stage", whole=True), _PROGRESS, series, blank=_NO_STAGES)


def stage_variances(results: Mapping[str, Result], other_start: Result | None = None) -> Plot:
    def points(stages: Sequence[Stage]) -> tuple[Floats, Floats]:
        return floats(stage.position for stage in stages), floats(stage.variance for stage in stages)

    series, y = _staged(results, other_start, points), Axis("relative variance", log=True)
    return Plot("Variance of each stage", _PROGRESS, y, series, blank=_NO_STAGES)


def samples_needed(needs: Sequence["Need"], beta: float) -> Plot:
    sizes = floats(need.n for need in needs)
    series = []
    for method in ("naive", "annealed"):
        predicted, measured = (
            floats(getattr(need, f"{method}_{kind}") for need in needs) for kind in ("predicted", "measured")
        )
        series += [
            Series(method, sizes, measured, ink_of(method), "points"),
            Series("predicted", sizes, predicted, ink_of(method), "guide", variant=method),
        ]
    # Naive's curve leaves the top of the plot, rather than pressing annealing's flat against the bottom.
    ceiling = 1e6 * max((need.annealed_predicted for need in needs), default=0)
    too_high = any(need.naive_predicted > ceiling > 0 for need in needs)
    return Plot(
        f"Samples needed, β = {beta:.3g}",
        Axis("chain's n", log=True),
        Axis("samples", log=True, high=ceiling if too_high else None),
        tuple(series),
        blank="Measuring…",
    )


def _staged(
    results: Mapping[str, Result],
    other_start: Result | None,
    points: Callable[[Sequence[Stage]], tuple[Floats, Floats]],
) -> tuple[Series, ...]:
    """A curve for each run of several stages. That from the other start follows its twin."""
    series = []
    for method, result in results.items():
        label = METHODS[method].label
        if len(result.stages) > 1:
            series.append(
                Series(label, *points(result.stages), ink_of(method), "marked", note=_start(result))
            )
        if other_start and other_start.method == result.method:
            series.append(
                Series(f"{label} {_start(other_start)}", *points(other_start.stages), YELLOW, "marked")
            )
            other_start = None
    return tuple(series)


def _start(result: Result) -> str:
    """Such as `from uniform`, for a method that has a choice of starts."""
    chosen = result.algorithm and "start" in METHODS[result.method].settings.declared()
    return f"from {result.algorithm}" if chosen else ""
