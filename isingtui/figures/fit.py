"""The figures of a fit: how it converged, the couplings, and the checks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from engine.fitting import FIT_METHODS
from engine.fitting.checks import CHECKS, Check
from engine.fitting.comparison import FitComparison
from engine.model.basis import STATES
from engine.runtime.arrays import Floats, Integers
from isingtui.figures import solve
from isingtui.figures.data import (
    NOT_CONVERGED,
    Axis,
    AxisLine,
    Figure,
    Picture,
    Plot,
    Series,
    floats,
)
from isingtui.figures.inks import GREEN, GUIDE, PALETTE, PLAIN, VIOLET, Ink, ink_of

MOST_POINTS = 5_000
"""Of one method in a scatter. Beyond this, an even sample is drawn, with the worst misses."""
MOST_INTERVALS = 20

SCATTERED = ("correlations", "triplets", "patterns", "means")
COUPLING_FACTORS = {"pm1": 1, "01": 4}
"""From a coupling on ±1 to one in the data's own basis."""

_BASES = {"pm1": "±1", "01": "0/1"}
_INKS = {"auto": PALETTE[7], "exact": PLAIN, "sampling": GREEN, "pseudolikelihood": VIOLET}
_DATA = GUIDE._replace(marker="•", paper_marker="o")


def fit_ink(method: str) -> Ink:
    """MF, TAP and BP keep the inks that they have as solvers."""
    return _INKS.get(method) or ink_of(method)


def label(comparison: FitComparison, method: str) -> str:
    """A choice goes by the name of the method that it took."""
    fit = comparison.outcomes[method].fit
    own = FIT_METHODS[method].label
    return f"{own}: {FIT_METHODS[fit.method].label}" if fit and fit.method != method else own


def makers(comparison: FitComparison, method: str | None = None) -> dict[str, Callable[[], Figure]]:
    """What builds each figure, with the most telling first. The couplings are those of `method`."""
    return {
        "couplings": partial(couplings, comparison, method),
        **({"intervals": partial(intervals, comparison)} if comparison.request.assessing.bootstrap else {}),
        "active": partial(active, comparison),
        "convergence": partial(convergence, comparison),
        **{name: partial(against_data, comparison, name) for name in SCATTERED},
    }


def figures(comparison: FitComparison) -> dict[str, Figure]:
    return {name: make() for name, make in makers(comparison).items()}


def convergence(comparison: FitComparison) -> Plot:
    traces = (
        Series(
            _legend(comparison, name),
            np.arange(float(len(trace))),
            np.maximum(trace, solve.ROUNDING),
            fit_ink(name),
        )
        for name, outcome in comparison.outcomes.items()
        if (trace := outcome.residuals) is not None and trace.size
    )
    return Plot(
        "Convergence",
        Axis("iteration", low=0, whole=True),
        Axis("error in the moments", log=True),
        tuple(traces),
        blank="Iterative methods, such as exact and pseudolikelihood, draw their traces here.",
    )


def couplings(comparison: FitComparison, method: str | None = None) -> Picture:
    """By default, of the leading method."""
    method = method or comparison.leading
    if method is None or (fit := comparison.outcomes[method].fit) is None:
        return Picture("Couplings", np.zeros((0, 0)), "w")
    picture, title = solve.couplings(fit.model), f"Couplings by {_legend(comparison, method)}"
    values = COUPLING_FACTORS[fit.data.spins] * picture.values
    return replace(picture, title=title, values=values, quantity=f"w on {_BASES[fit.data.spins]}")


def intervals(comparison: FitComparison) -> Plot:
    """The leading method's strongest couplings, by name, with their intervals."""
    series, names, subject, doubt = [], [], "pair", ""
    name = comparison.leading or ""
    if name and (fit := comparison.outcomes[name].fit) and (found := comparison.outcomes[name].intervals):
        pairs = np.column_stack([fit.allowed.first, fit.allowed.second]).astype(np.int64)
        strongest = pairs[np.argsort(-np.abs(fit.terms[0][*pairs.T]), kind="stable")[:MOST_INTERVALS]]
        names = [_named(comparison, strongest, point) for point in range(len(strongest))]
        subject = subject if len(names) == len(pairs) else "strongest pairs"
        low, high = (COUPLING_FACTORS[fit.data.spins] * end[*strongest.T] for end in (found.low, found.high))
        points = np.arange(1.0, len(names) + 1), fit.terms[0][*strongest.T]
        legend, doubt = _legend(comparison, name), NOT_CONVERGED * (not found.converged)
        series.append(Series(legend, *points, fit_ink(name), "points", (low, high)))
    return Plot(
        f"Intervals at {100 * comparison.request.assessing.confidence:g}%{doubt}",
        Axis.of_names(subject, names),
        Axis(f"w on {_BASES[comparison.data.spins]}"),
        tuple(series),
        (AxisLine("y", 0),),
        bars=True,
    )


def active(comparison: FitComparison) -> Plot:
    """The distribution of the count of spins at +1, down to a tenth of one row's share."""
    series, least = list[Series](), 0.1 / comparison.data.rows
    high = STATES[comparison.data.spins][1]
    for name, check in _checks(comparison, "active"):
        counts = np.arange(float(len(check.observed)))
        if not series:
            seen = check.observed > 0
            series.append(Series("data", counts[seen], check.observed[seen], _DATA, "points"))
        shares = np.where(check.predicted >= least, check.predicted, np.nan)
        series.append(Series(_legend(comparison, name, check.converged), counts, shares, fit_ink(name)))
    return Plot(
        "Active spins", Axis(f"K, the spins at {high}", whole=True), Axis("P(K)", log=True), tuple(series)
    )


def against_data(comparison: FitComparison, statistic: str) -> Plot:
    """Each model's values of one of `CHECKS` against the data's. A model that fits lies on the diagonal."""
    log, binary, series = statistic == "patterns", comparison.data.spins == "01", []
    for name, check in _checks(comparison, statistic):
        if not (shown := _thinned(check)).size:
            continue
        x, y = check.observed[shown], check.predicted[shown]
        if binary and check.spins is not None:  # a variable of 0 and 1 is (1 + x) / 2
            order = check.spins.shape[1]
            x, y = ((values + (order == 1)) / 2**order for values in (x, y))
        names = None if check.spins is None else partial(_named, comparison, check.spins[shown])
        legend = _legend(comparison, name, check.converged)
        series.append(replace(solve.cloud(legend, x, y, fit_ink(name)), names=names))
    if series:
        ends = floats([series[0].x.min(), series[0].x.max()])
        series.append(Series("", ends, ends, GUIDE, "guide"))
    title = statistic.capitalize() + (" on 0 and 1" if binary and not log else "")
    least = 1e-3 / comparison.data.rows  # A poor model's rarest patterns are marked at the edge.
    low = least if log and any((one.y < least).any() for one in series) else None
    return Plot(title, Axis(f"data {CHECKS[statistic]}", log), Axis("model", log, low), tuple(series))


def _legend(comparison: FitComparison, method: str, converged: bool = True) -> str:
    """Marked if the fit has not converged, or what is drawn of it has not."""
    fit = comparison.outcomes[method].fit
    return taken(comparison, method) + ("" if converged and (not fit or fit.converged) else NOT_CONVERGED)


def taken(comparison: FitComparison, method: str) -> str:
    """Only the method that a choice took, unless that one is shown too."""
    fit = comparison.outcomes[method].fit
    alone = fit and fit.method not in comparison.outcomes
    return FIT_METHODS[fit.method].label if fit and alone else label(comparison, method)


def _named(comparison: FitComparison, spins: Integers, point: int) -> str:
    return ", ".join(comparison.data.labels[spin] for spin in spins[point])


def _checks(comparison: FitComparison, statistic: str) -> Iterator[tuple[str, Check]]:
    return ((name, one.checks[statistic]) for name, one in comparison.outcomes.items() if one.checks)


def _thinned(check: Check) -> np.ndarray:
    misses: Floats = np.abs(check.observed - check.predicted)
    return np.union1d(np.arange(0, len(misses), 1 + len(misses) // MOST_POINTS), np.argsort(misses)[-100:])
