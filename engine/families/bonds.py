"""Bonds and fields on a given graph.

    w = β·(high + low + (high − low)·u) / 2        θ_i = θ + spread·v

`bonds` names the distribution of u, and `noise` that of v. With the default range, w = β·u.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Literal

import numpy as np

from engine.errors import SettingError
from engine.families.common import MAX_SCALE, Beta, Theta, signs
from engine.model import IsingModel
from engine.runtime.arrays import Floats, Indices, Integers
from engine.runtime.streams import model_stream
from engine.settings import About, Instance, Seed, Settings, Value

_UNITS: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "ferro": lambda _, size: np.ones(size),
    "antiferro": lambda _, size: -np.ones(size),
    "signed": lambda rng, size: signs(rng.standard_normal(size)),
    "gaussian": lambda rng, size: rng.standard_normal(size),
    "uniform": lambda rng, size: rng.uniform(-1, 1, size),
}

Bonds = Annotated[
    Literal["ferro", "antiferro", "signed", "gaussian", "uniform"],
    About("Each coupling is β times +1, −1, a random sign, a standard normal, or uniform from low to high."),
]


def _end(sign: str, name: str) -> About:
    text = f"The {name} end of uniform bonds. In other bonds it replaces {sign}1."
    return About(text, low=-MAX_SCALE, high=MAX_SCALE, step=0.1, usual=(-2, 2))


def matters(name: str, given: Mapping[str, Value]) -> bool:
    """Whether a setting is worth showing, beside the `given` ones that are not at their defaults."""
    uniform = given.get("bonds") == "uniform"
    acts = {"low": uniform, "high": uniform, "noise": bool(given.get("spread"))}
    return name in given or acts.get(name, True)


class Bonded(Settings, frozen=True, kw_only=True):
    """The settings of a family that is a graph. They follow those of the graph itself."""

    beta: Beta = 0.4
    theta: Theta = 0.0
    bonds: Bonds = "ferro"
    low: Annotated[float, _end("−", "lower")] = -1.0
    high: Annotated[float, _end("+", "upper")] = 1.0
    spread: Annotated[
        float,
        About(
            "Size of the random fields; β does not scale it.", low=0, high=MAX_SCALE, step=0.05, usual=(0, 2)
        ),
    ] = 0.0
    noise: Annotated[
        Literal["gaussian", "uniform", "signed"],
        About("Each field is θ plus spread times a standard normal, uniform in ±1, or a random sign."),
    ] = "gaussian"
    seed: Seed = 0
    instance: Instance = 0


def bonded(
    n: int,
    first: Integers | Indices,
    second: Integers | Indices,
    settings: Bonded,
    rng: np.random.Generator | None = None,
) -> IsingModel:
    """The model on a graph. Repeated bonds add up. A random graph passes on the `rng` that drew it."""
    low, high = settings.low, settings.high
    if low > high:
        raise SettingError(f"low must be at most high = {high:g}, not {low:g}.", "low")
    rng = rng or model_stream(settings.seed, settings.instance)
    units = _UNITS[settings.bonds](rng, len(first))
    weights = settings.beta * ((high + low) / 2 + (high - low) / 2 * units)
    fields = settings.theta + (settings.spread * _UNITS[settings.noise](rng, n) if settings.spread else 0.0)
    if n == 1:  # A bond from the spin to itself is a constant, since x² = 1.
        return IsingModel.from_edges(n, [], [], [], fields, float(weights.sum()))
    return IsingModel.from_edges(n, first, second, weights, fields)


def is_disordered(settings: Settings) -> bool:
    values = settings.values()
    return values["bonds"] not in ("ferro", "antiferro") or bool(values["spread"])
