"""The Binder ratio of the overlap over disorder: g = (3 − [⟨q⁴⟩]/[⟨q²⟩]²)/2, where [·] averages instances.

That is not the mean of the instances' own ratios. So a record also keeps a = ⟨q²⟩, b = ⟨q⁴⟩ and a·b,
whose mean gives the covariance that the error of g needs.
"""

import math
from collections.abc import Mapping, Sequence

RATIO, SQUARE = "overlap_binder", "overlap"
_MOMENTS = ("overlap_square", "overlap_fourth", "overlap_product")


def measured(observables: tuple[str, ...]) -> tuple[str, ...]:
    """What the methods are asked for."""
    return tuple(dict.fromkeys([*observables, SQUARE])) if RATIO in observables else observables


def names(observables: Sequence[str]) -> tuple[str, ...]:
    """The further metrics of a record."""
    return _MOMENTS if RATIO in observables else ()


def values(found: Mapping[str, float | None]) -> tuple[float | None, ...]:
    """Those metrics, from a result's observables."""
    if RATIO not in found:
        return ()
    if (ratio := found[RATIO]) is None or (a := found[SQUARE]) is None:
        return (None,) * len(_MOMENTS)
    b = (3 - 2 * ratio) * a * a
    return a, b, a * b


def pooled(means: Sequence[float], deviations: Sequence[float], count: float) -> dict[str, float]:
    """A row's g and its error, from those metrics' statistics. One instance keeps its own.

    To first order, an instance moves g by (b̄·δa/ā − δb/2)/ā².
    """
    if count < 2:
        return {}
    (a, b, product), (a_spread, b_spread, _) = means, deviations
    covariance = (product - a * b) * count / (count - 1)
    variance = (b / a * a_spread) ** 2 - b / a * covariance + b_spread**2 / 4
    stderr = math.sqrt(max(variance, 0) / count) / a**2
    return {f"{RATIO}_mean": (3 - b / a**2) / 2, f"{RATIO}_stderr": stderr}
