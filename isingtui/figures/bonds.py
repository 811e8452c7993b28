"""How the error of a tensor train falls with its bond."""

from collections.abc import Mapping

import numpy as np

from engine.comparison import Comparison
from engine.result import Result
from isingtui.figures.data import Axis, Plot, Series, floats
from isingtui.figures.inks import PLAIN, ink_of
from isingtui.tables import brief

LEAST_BONDS = 3
"""Fewer make no curve: the first has no estimated error, and the last no distance from itself."""


def error_against_bond(comparison: Comparison, partial: Mapping[str, Result] | None = None) -> Plot:
    """The estimated error of log Z, beside its distance from the exact answer or else from the last bond."""
    results, truth = {**comparison.results, **(partial or {})}, comparison.truth
    exact = truth.log_z if truth and comparison.exact else None
    series, blank = [], "tensor draws its error here, as it raises its bond."
    if result := next((one for one in results.values() if one.bonds), None):
        (_, log_z, low, high), bonds = floats(result.history).T, floats(result.bonds)
        errors, gaps = (high - low) / 4, np.abs(log_z - (log_z[-1] if exact is None else exact))
        errors, gaps = (np.where(np.isfinite(one) & (one > 0), one, np.nan) for one in (errors, gaps))
        if len(bonds) >= LEAST_BONDS:
            base = f"bond {result.bonds[-1]}" if exact is None else "exact"
            series.append(Series("estimated", bonds, errors, ink_of(result.method), "marked"))
            series.append(Series(f"against {base}", bonds, gaps, PLAIN, "marked"))
        elif result.converged:
            blank = (
                f"Bond {result.bonds[-1]} was enough, with an error of {brief(errors[-1])} in log Z. "
                "A larger or a colder model needs more, and draws its curve here."
            )
    x, y = Axis("bond", whole=True), Axis("error in log Z", log=True)
    return Plot("Error against bond", x, y, tuple(series), blank=blank)
