"""Adding up a sum that was split by the states of a cutset: Z = Σ_c Z_c, ⟨f⟩ = Σ_c Z_c ⟨f⟩_c / Z."""

import math
from collections.abc import Iterable

import numpy as np

from engine.runtime.arrays import Floats


def cutset_state(state: int, count: int) -> list[int]:
    """The bits of `state`, as ±1."""
    return [1 if state >> bit & 1 else -1 for bit in range(count)]


def mix(parts: Iterable[tuple[float, Floats]]) -> tuple[float, Floats]:
    """From each part's log Z and averages, those of the whole."""
    top, weight, total = -math.inf, 0.0, np.zeros(1)
    for log_z, averages in parts:
        old, new = math.exp(min(top - log_z, 0.0)), math.exp(min(log_z - top, 0.0))
        top, weight, total = max(top, log_z), old * weight + new, old * total + new * averages
    return top + math.log(weight), total / weight
