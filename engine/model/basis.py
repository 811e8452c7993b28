"""The two ways to write a spin: x = ±1, or s = (1 + x) / 2, which is 0 or 1."""

from typing import Literal, TypeAlias

import numpy as np

from engine.model.couplings import sums_by_spin
from engine.model.edges import Edges
from engine.runtime.arrays import Floats, Indices, Integers

Basis: TypeAlias = Literal["pm1", "01"]

STATES: dict[Basis, dict[int, str]] = {"pm1": {1: "+1", -1: "-1"}, "01": {1: "1", -1: "0"}}
"""How each basis spells the states x = +1 and x = −1."""


def on_pm1(
    first: Integers | Indices, second: Integers | Indices, quadratic: Floats, linear: Floats, constant: float
) -> tuple[Floats, Floats, float]:
    """w, θ and the offset of Σ quadratic s s + Σ linear s + constant, as a function of x."""
    n, weights = len(linear), quadratic / 4
    fields = linear / 2 + np.bincount(first, weights, n) + np.bincount(second, weights, n)
    return weights, fields, constant + linear.sum() / 2 + weights.sum()


def on_01(edges: Edges, weights: Floats, fields: Floats, offset: float) -> tuple[Floats, Floats, float]:
    """The inverse of `on_pm1`. Digits that are only its rounding are dropped, so that 0.3 comes back."""
    sizes = np.abs(fields) + sums_by_spin(edges, np.abs(weights))
    linear = _significant(fields - sums_by_spin(edges, weights), sizes)
    size = abs(offset) + np.abs(fields).sum() + np.abs(weights).sum()
    return 4 * weights, 2 * linear, float(_significant(offset - fields.sum() + weights.sum(), size))


def _significant(sums: Floats | float, sizes: Floats | float) -> Floats:
    """Each sum, down to the 15th digit of the total size of its terms: a double holds no more."""
    digits = 14 - np.floor(np.log10(np.maximum(sizes, 1e-200)))
    rounded = np.round(sums * 10**digits) / 10**digits
    return np.where(digits > 3, rounded, sums) + 0.0  # quarters of large whole numbers are exact as they are
