"""The table of observables. With H the model's energy, p ∝ exp(−H/T), S = −H/T and M = Σ x_i.

An observable is one row. Its formula derives it from a method's log Z, ⟨S⟩ and ⟨M⟩. A method that can do
better, or that measures one with no formula, lists it among what its row `provides`.
"""

import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from engine.errors import SettingError, suggestion
from engine.model import IsingModel
from engine.model.clamping import Reduction
from engine.result import Quantity, Result

Pairs: TypeAlias = Literal["correlated", "independent", "unknown"]
"""What a method's log Z implies for ⟨x_i x_j⟩ on an edge: m_i m_j plus its χ_ij, m_i m_j alone, or neither.

Only the first two give an energy that is the slope of the method's own log Z, and so an entropy.
"""

ENTROPY_DIGITS = 6
"""The entropy is a difference of two terms as large as the couplings. It must keep this many decimals."""


class Observation(NamedTuple):
    """What is to be observed, and what turns the free spins' totals into observables of the whole model."""

    names: tuple[str, ...]
    n: int
    """All spins, clamped ones too."""
    temperature: float
    constant: float
    """S(whole) − S(free)."""
    clamped_sum: float
    """M(whole) − M(free)."""

    @classmethod
    def of(cls, names: tuple[str, ...], reduction: Reduction) -> "Observation":
        model = reduction.whole
        return cls(names, model.n, model.temperature, reduction.constant, sum(model.clamps.values()))


class Totals(NamedTuple):
    """What a method found on the free spins. What it did not find is NaN, and so is all that follows."""

    log_z: float
    log_z_stderr: float
    exponent: float
    """⟨S⟩ = Σ w_ij ⟨x_i x_j⟩ + Σ θ_i m_i."""
    spin_sum: float
    """⟨M⟩."""


Formula: TypeAlias = Callable[[Totals, Observation], float]


def _unknown(totals: Totals, whole: Observation) -> float:
    return math.nan


@dataclass(frozen=True)
class Observable(Quantity):
    """A row of the table. Its `hint` is its definition."""

    value: Formula = _unknown
    stderr: Formula = _unknown
    """Sums over spins have none, since the errors of their terms are correlated in a way that is not kept."""
    needs_edges: bool = False
    signed: bool = True


def _energy(totals: Totals, whole: Observation) -> float:
    return -whole.temperature * (totals.exponent + whole.constant) / whole.n


def _free_energy(totals: Totals, whole: Observation) -> float:
    return -whole.temperature * (totals.log_z + whole.constant) / whole.n


def _free_energy_stderr(totals: Totals, whole: Observation) -> float:
    return whole.temperature * totals.log_z_stderr / whole.n


def _entropy(totals: Totals, whole: Observation) -> float:
    rounding = sys.float_info.epsilon * abs(totals.log_z) / whole.n
    return (totals.log_z - totals.exponent) / whole.n if rounding < 10**-ENTROPY_DIGITS else math.nan


def _magnetisation(totals: Totals, whole: Observation) -> float:
    return (totals.spin_sum + whole.clamped_sum) / whole.n


# fmt: off
OBSERVABLES = {row.name: row for row in (
    Observable("energy", "Energy", "E/n", "⟨H⟩/n", value=_energy, needs_edges=True),
    Observable("free_energy", "Free energy", "F/n", "−T log Z / n",
               value=_free_energy, stderr=_free_energy_stderr),
    Observable("entropy", "Entropy", "S/n", "(log Z + ⟨H⟩/T)/n", value=_entropy, needs_edges=True),
    Observable("magnetisation", "Magnetisation", "M/n", "⟨Σ x_i⟩/n, for ±1 spins", value=_magnetisation),
)}
# fmt: on


def observables_named(given: Iterable[str] | None) -> tuple[str, ...]:
    """Checked names, each once, from a list or from "a,b"."""
    if not isinstance(given, Iterable | None):
        raise SettingError(f"observables must be a list of names, not {given!r}.", "observables")
    listed = given.replace(",", " ").split() if isinstance(given, str) else () if given is None else given
    names = tuple(dict.fromkeys(str(name).strip().lower() for name in listed))
    for name in names:
        if name not in OBSERVABLES:
            advice = suggestion(name, OBSERVABLES)
            raise SettingError(f"There is no observable {name!r}. {advice}", "observables")
    return names


def observe(
    whole: Observation, free: IsingModel | None, result: Result, pairs: Pairs
) -> tuple[dict[str, float | None], dict[str, float | None]]:
    """The observables and their standard errors, from a result on the free spins. Its own come first."""
    totals = _totals(free, result, pairs)
    values, stderrs = {}, {}
    for name in whole.names:
        row = OBSERVABLES[name]
        value, stderr = (
            (result.observables[name], result.observables_stderr.get(name))
            if name in result.observables
            else (row.value(totals, whole), row.stderr(totals, whole))
        )
        values[name], stderrs[name] = _number(value), _number(stderr)
    return values, stderrs


def _totals(free: IsingModel | None, result: Result, pairs: Pairs) -> Totals:
    if free is None:
        return Totals(0.0, math.nan, 0.0, 0.0)
    log_z, stderr = (math.nan if x is None else x for x in (result.log_z, result.log_z_stderr))
    if (means := result.means) is None:
        return Totals(log_z, stderr, math.nan, math.nan)
    chi = {"correlated": result.edge_values, "independent": 0.0, "unknown": None}[pairs]
    products = means[free.edges.first] * means[free.edges.second] + (math.nan if chi is None else chi)
    exponent = np.sum(free.weights * products) + np.sum(free.fields * means)
    return Totals(log_z, stderr, float(exponent), float(means.sum()))


def _number(value: float | None) -> float | None:
    """Adding 0 turns −0 into 0."""
    return float(value) + 0.0 if value is not None and math.isfinite(value) else None
