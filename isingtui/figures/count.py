"""The figures of the Count view: estimates of log Z, and what they cost."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from engine.comparison import Comparison
from engine.methods import METHODS
from engine.request import Request
from engine.result import Result
from isingtui.figures.data import NOT_CONVERGED, Axis, AxisLine, Plot, Series, floats
from isingtui.figures.inks import YELLOW, Ink, ink_of

if TYPE_CHECKING:
    from engine.counting.scaling import Need


def estimates(
    request: Request,
    comparison: Comparison,
    partial: Mapping[str, Result] | None = None,
    other_start: Result | None = None,
) -> Plot:
    """Running estimates, as differences from the reference: nearly equal values would plot as one line."""
    results = {**comparison.results, **(partial or {})}
    traced = {method: result for method, result in results.items() if result.history}
    centre = comparison.truth or next(iter(traced.values()), None)
    zero, exact = (centre and centre.log_z) or 0.0, comparison.exact
    zero = zero if exact else round(zero, 2)  # as the axis gives it
    series = []
    for method, result, label, ink in _runs(traced, other_start):
        work, log_z, low, high = (floats(column) for column in zip(*result.history, strict=True))
        low, high = (np.where(np.isfinite(end), end, np.nan) for end in (low, high))  # where none holds
        label += NOT_CONVERGED * (method in comparison.results and not result.converged)
        spread, start = (low - zero, high - zero), "" if result is other_start else _start(result)
        series.append(Series(label, work, log_z - zero, ink, spread=spread, note=start))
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
    series = (
        Series(
            label,
            floats(range(len(result.stages) + 1)),
            floats([0.0, *(stage.position for stage in result.stages)]),
            ink,
            "marked",
        )
        for _, result, label, ink in _runs(results, other_start)
        if result.stages
    )
    return Plot(
        "Schedule",
        Axis("stage", whole=True),
        Axis("progress t", low=0, high=1),
        tuple(series),
        blank="Estimators that work in stages draw them here.",
    )


def stage_variances(results: Mapping[str, Result], other_start: Result | None = None) -> Plot:
    series = (
        Series(
            label,
            floats(stage.position for stage in result.stages),
            floats(stage.variance for stage in result.stages),
            ink,
            "marked",
        )
        for _, result, label, ink in _runs(results, other_start)
        if result.stages
    )
    return Plot(
        "Variance of each stage",
        Axis("progress t", low=0, high=1),
        Axis("relative variance", log=True),
        tuple(series),
        blank="Estimators that work in stages draw them here.",
    )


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
        f"Samples needed on a chain, β = {beta:g}",
        Axis("spins n", log=True),
        Axis("samples", log=True, high=ceiling if too_high else None),
        tuple(series),
        blank="Measuring…",
    )


def _runs(
    results: Mapping[str, Result], other_start: Result | None
) -> Iterator[tuple[str, Result, str, Ink]]:
    """Each run's method, result, label and ink. The other start follows its twin, and is named as such."""
    for method, result in results.items():
        if not result.history:
            continue
        yield method, result, METHODS[method].label, ink_of(method)
        if other_start and other_start.method == result.method:
            yield method, other_start, _start(other_start), YELLOW
            other_start = None


def _start(result: Result) -> str:
    return f"{result.algorithm} start" if result.algorithm else ""
