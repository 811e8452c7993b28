"""Observables from samples, with standard errors by the jackknife over independent groups of them."""

import math
from typing import NamedTuple

import numpy as np

from engine.observables import Observation, Totals
from engine.runtime.arrays import Floats


class Measured(NamedTuple):
    values: dict[str, float]
    stderrs: dict[str, float]


def powers(whole: Observation, exponents: Floats, sums: Floats, agreements: Floats | None = None) -> Floats:
    """What is averaged for each sample, along a new last axis: S, S², M, M², |M|, M⁴, q² and q⁴.

    The arguments are of the free spins: S less any typical value, Σ x_i, and Σ x_i x′_i with an independent
    state. Without that typical value, Var S would be the difference of two large numbers.
    """
    total = sums + whole.clamped_sum
    overlap = np.full(sums.shape, np.nan) if agreements is None else (agreements + whole.clamped) / whole.n
    square, overlap_square = total * total, overlap * overlap
    columns = (
        exponents,
        exponents**2,
        total,
        square,
        np.abs(total),
        square**2,
        overlap_square,
        overlap_square**2,
    )
    return np.moveaxis(np.stack(columns), 0, -1)  # faster than stacking along the last axis


def measured(
    whole: Observation, groups: Floats, typical: float, weights: Floats | None = None, log_z: float = math.nan
) -> Measured:
    """The observables from the mean `powers` of each independent group, such as a chain or a population.

    With `log_z`, the weights are in proportion to the groups' own estimates of Z, whose mean it is. Leaving
    out a group then moves log Z too, which gives the entropy its error. With g groups and θ_k the estimate
    without the k-th, the variance is (g − 1)/g · Σ (θ_k − θ̄)² (Tukey, 1958).
    """
    count = len(groups)
    shares = np.full(count, 1 / count) if weights is None else weights / weights.sum()
    values = whole.values(_totals(whole, shares @ groups, typical, log_z))
    if count < 2 or shares.max() > 1 - 1e-9:
        return Measured(values, {})
    others = (shares @ groups - shares[:, None] * groups) / (1 - shares[:, None])
    log_zs = log_z + np.log((1 - shares) * count / (count - 1))
    without = [whole.values(_totals(whole, others[k], typical, log_zs[k])) for k in range(count)]
    spreads = {name: np.std([one.get(name, math.nan) for one in without]) for name in values}
    return Measured(values, {name: float(spread) * math.sqrt(count - 1) for name, spread in spreads.items()})


def _totals(whole: Observation, means: Floats, typical: float, log_z: float) -> Totals:
    exponent, exponent_square, total, square, size, fourth, overlap_square, overlap_fourth = means.tolist()
    return Totals(
        log_z=log_z,
        exponent=typical + exponent,
        spin_sum=total - whole.clamped_sum,
        exponent_variance=max(exponent_square - exponent**2, 0.0),
        sum_variance=max(square - total**2, 0.0),
        abs_sum=size,
        abs_variance=max(square - size**2, 0.0),
        sum_fourth=fourth,
        overlap_square=overlap_square,
        overlap_fourth=overlap_fourth,
    )
