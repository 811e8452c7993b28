"""Checking the values that a user gives to spins: states, and the start of an iteration or a chain."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.errors import ModelError
from engine.model.labels import in_order_of
from engine.result import Result
from engine.runtime.arrays import Floats, Spins

if TYPE_CHECKING:
    from engine.model import IsingModel


def checked_states(states: ArrayLike, model: "IsingModel") -> Spins:
    """One state or many, with the spins along the last axis."""
    values = _by_spin(states, model, "states")
    if values.dtype.kind not in "iuf" or not ((values == 1) | (values == -1)).all():
        raise ModelError("states must hold only +1 and -1. For s of 0 and 1, give 2 * s - 1.")
    return values.astype(np.int8, copy=False)


def checked_init(init: ArrayLike | Result, model: "IsingModel") -> Floats:
    """Means or states of the whole model, cut down to its free spins. A result stands for its means."""
    if isinstance(init, Result):
        if init.means is None:
            raise ModelError(f"init is a result of {init.method}, which has no means. Use another method's.")
        init = init.means.clip(-1.0, 1.0)
    values = _by_spin(init, model, "init")
    if values.dtype.kind not in "iuf" or not values.size or not ((values >= -1) & (values <= 1)).all():
        raise ModelError("init must hold numbers from -1 to 1: the spins' means, or a state.")
    return np.delete(values, list(model.clamps), axis=-1).astype(np.float64, order="C")


def _by_spin(given: ArrayLike, model: "IsingModel", name: str) -> NDArray[Any]:
    ordered = in_order_of(model.labels if model.labelled else None, model.n, given, name)
    try:
        values = np.asarray(ordered)
    except ValueError:
        raise ModelError(f"{name} has rows of unequal length.") from None
    if values.shape[-1:] != (model.n,):
        raise ModelError(f"{name} has shape {values.shape}. Give one value for each of {model.n} spins.")
    return values
