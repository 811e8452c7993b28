"""Checking the states that a user gives."""

import numpy as np
from numpy.typing import ArrayLike

from engine.errors import ModelError
from engine.model.labels import Labels, in_order_of
from engine.runtime.arrays import Spins


def checked_states(states: ArrayLike, n: int, labels: Labels | None, name: str = "states") -> Spins:
    """One state of `n` spins or many, with the spins along the last axis."""
    ordered = in_order_of(labels, n, states, name)
    try:
        values = np.asarray(ordered)
    except ValueError:
        raise ModelError(f"{name} has rows of unequal length.") from None
    if values.shape[-1:] != (n,):
        raise ModelError(
            f"{name} has shape {values.shape}. Give one value for each of {n} spins, or rows of them."
        )
    if values.dtype.kind not in "iuf" or not ((values == 1) | (values == -1)).all():
        raise ModelError(f"{name} must hold only +1 and -1. For s of 0 and 1, give 2 * s - 1.")
    return values.astype(np.int8, copy=False)
