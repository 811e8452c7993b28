"""The figures of the Solve view: how several methods did on one model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from engine.comparison import Comparison
from engine.comparison.measures import ERRORS, measurable
from engine.methods import METHODS
from engine.model import IsingModel
from engine.request import Request
from engine.result import Result
from engine.runtime.arrays import Floats
from isingtui.figures.data import NOT_CONVERGED, Axis, AxisLine, Picture, Plot, Series, floats, matrix_picture
from isingtui.figures.inks import GUIDE, Ink, ink_of

ROUNDING = 1e-16
"""Errors below this are drawn at it, since a log axis has no place for 0."""
LEAST_REACH = 0.01
"""Of a scale for means or correlations, so that rounding is not blown up to look like structure."""


def legend_label(method: str, result: Result) -> str:
    return METHODS[method].label + ("" if result.converged else NOT_CONVERGED)


def correlations_note(method: str) -> str:
    return "χ by linear response" if METHODS[method].linear_response else ""


def in_basis(model: IsingModel | None, means: Floats) -> Floats:
    """Means as the model's file would have them: for variables of 0 and 1, P(1)."""
    return (1 + means) / 2 if _binary(model) else means


def mean_symbol(model: IsingModel | None) -> str:
    return "P(1)" if _binary(model) else "m"


def spin_name(model: IsingModel | None, spin: int) -> str:
    return str(model.labels[spin] if model and model.labelled else spin)


def reference_label(comparison: Comparison) -> str:
    """What errors are measured against, in words that say so when it is an estimate; empty if nothing."""
    truth = comparison.truth
    if comparison.reference is None or (truth and not measurable(truth)):
        return ""
    row = METHODS[comparison.reference]
    if not row.stochastic or (row.nearly_exact and (truth is None or truth.converged)):
        return row.label
    return "an estimate" if truth is None or truth.converged else "an unconverged estimate"


def cloud(label: str, truth: Floats, values: Floats, ink: Ink) -> Series:
    """Values against the truth."""
    return Series(label, truth, values, ink, "points", miss=float(np.nan_to_num(abs(values - truth)).mean()))


def convergence(request: Request, results: Mapping[str, Result]) -> Plot:
    tolerance = float(request.solver_value("tolerance") or 0)
    traces = (
        Series(
            METHODS[method].label,
            np.arange(1.0, len(result.residuals) + 1),
            np.maximum(result.residuals, ROUNDING),
            ink_of(method),
        )
        for method, result in results.items()
        if result.residuals is not None
    )
    return Plot(
        "Convergence",
        Axis("iteration", low=0, whole=True),
        Axis("largest change", log=True),
        tuple(traces),
        (AxisLine("y", tolerance, "tolerance"),) if tolerance else (),
        blank="Fixed-point methods, such as MF and BP, draw their traces here.",
    )


def means(comparison: Comparison, model: IsingModel | None = None) -> Plot:
    def values(result: Result) -> Floats | None:
        return None if result.means is None else in_basis(model, result.means)

    limits = (0, 1) if _binary(model) else (-1, 1)
    plot = _against_reference(comparison, "Means", mean_symbol(model), values, "rms_means", limits)
    series = (
        one
        if one.backdrop
        else replace(one, names=lambda spin: f"spin {spin_name(model, spin)}", items=range(len(one.x)))
        for one in plot.series
    )
    return replace(plot, series=tuple(series))


def correlations(comparison: Comparison, model: IsingModel | None = None) -> Plot:
    truth, unit = comparison.truth, 1 / 4 if _binary(model) else 1
    full = truth.correlations if truth else None
    edges = truth.edges if truth else None
    ends = (edges.first, edges.second) if edges else (np.zeros(0, int),) * 2
    first, second = ends if full is None else np.triu_indices(len(full), 1)

    def values(result: Result) -> Floats | None:
        if full is None:
            return None if result.edge_values is None else unit * result.edge_values
        return None if result.correlations is None else unit * result.correlations[first, second]

    def names(pair: int) -> str:
        return f"spins {spin_name(model, first[pair])} and {spin_name(model, second[pair])}"

    symbol = "χ" + " of 0/1" * _binary(model) + " on edges" * (full is None)
    error = "rms_edge_correlations" if full is None else "rms_correlations"
    plot = _against_reference(comparison, "Correlations", symbol, values, error, (-unit, unit))
    notes = {ink_of(method): correlations_note(method) for method in comparison.results}
    series = (one if one.backdrop else replace(one, names=names, note=notes[one.ink]) for one in plot.series)
    return replace(plot, series=tuple(series))


def error_against_time(comparison: Comparison) -> Plot:
    points = tuple(
        Series(
            legend_label(method, result),
            floats([1e3 * result.seconds]),
            floats([max(error, ROUNDING)]),
            ink_of(method),
            "points",
        )
        for method, result in _approximations(comparison)
        if (error := comparison.errors(method)["rms_means"]) is not None
    )
    rules = []
    if comparison.reference and comparison.truth:
        label = f"time of {METHODS[comparison.reference].label}"
        rules.append(AxisLine("x", 1e3 * comparison.truth.seconds, label, ink_of(comparison.reference)))
    if floor := comparison.noise_floor()["rms_means"]:
        rules.append(AxisLine("y", floor, "noise floor"))
    return Plot(
        "Error against time",
        _decades(
            "time in ms", [*(one.x[0] for one in points), *(rule.at for rule in rules if rule.axis == "x")]
        ),
        _decades("RMS m", [*(one.y[0] for one in points), *(rule.at for rule in rules if rule.axis == "y")]),
        points,
        tuple(rules),
        blank=blank(comparison, "rms_means"),
    )


def couplings(model: IsingModel) -> Picture:
    picture = matrix_picture("Couplings", "w" + " on ±1" * _binary(model), *model.edges, model.weights, True)
    return replace(picture, labels=model.labels if model.labelled else ())


def _binary(model: IsingModel | None) -> bool:
    return model is not None and model.spins == "01"


def _decades(label: str, values: list[float]) -> Axis:
    """A log axis over whole decades, which holds still while its few points move."""
    logs = np.log10([value for value in values if value > 0] or [1.0])
    return Axis(label, True, 10 ** np.floor(logs.min()), 10 ** (np.floor(logs.max()) + 1))


def _approximations(comparison: Comparison) -> Iterator[tuple[str, Result]]:
    return (
        (name, result) for name, result in comparison.results.items() if not comparison.is_reference(name)
    )


def blank(comparison: Comparison, error: str) -> str:
    """Why there is no such error to show."""
    if comparison.truth is None:
        if comparison.reference:
            return f"The reference, {METHODS[comparison.reference].label}, has not answered yet."
        return "There is no reference to compare with."
    if error not in measurable(comparison.truth):
        return "The reference did not converge, so nothing is compared with it."
    if ERRORS[error].output not in METHODS[comparison.truth.method].provides:
        return "The reference does not give this."
    return "No method has given this so far."


def _against_reference(
    comparison: Comparison,
    title: str,
    symbol: str,
    values: Callable[[Result], Floats | None],
    error: str,
    possible: tuple[float, float],
) -> Plot:
    """Each method's values against the reference's. A right answer lies on the diagonal."""
    reference, label = comparison.truth, reference_label(comparison)
    truth = values(reference) if reference and error in measurable(reference) else None
    series = [
        cloud(legend_label(method, result), truth, own, ink_of(method))
        for method, result in _approximations(comparison)
        if truth is not None and truth.size and (own := values(result)) is not None
    ]
    x, y = Axis(f"{comparison.reference} {symbol}"), Axis(symbol)
    if series and truth is not None:
        centre, half = sum(possible) / 2, (possible[1] - possible[0]) / 2
        reach = max(LEAST_REACH * half, np.abs(truth - centre).max(), *(_reach(s.y - centre) for s in series))
        reach = half if reach > 0.7 * half else reach
        one_sided = all(part.min() > centre - 0.02 * reach for part in (truth, *(one.y for one in series)))
        ends = centre + floats([-0.02 if one_sided and truth.max() > centre + reach / 2 else -1, 1]) * reach
        y = replace(y, low=ends[0], high=ends[1])
        series.append(Series("", ends, ends, GUIDE, "guide"))
        if floor := comparison.noise_floor()[error]:
            shifts = (-floor * half, floor * half)
            series += [Series("noise floor", ends, ends + shift, GUIDE, "guide") for shift in shifts]
    title = f"{title} against {label}" if label else title
    return Plot(title, x, y, tuple(series), blank=blank(comparison, error))


def _reach(values: Floats) -> float:
    """The largest size, but for outliers: those beyond three times the size that nine in ten stay under."""
    sizes = np.abs(values[np.isfinite(values)])
    if len(sizes) < 30:
        return float(sizes.max(initial=0))
    return float(min(sizes.max(), 3 * np.quantile(sizes[:: 1 + len(sizes) // 10_000], 0.9)))
