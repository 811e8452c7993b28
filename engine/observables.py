"""The table of observables. With H the model's energy, p ∝ exp(−H/T), S = −H/T and M = Σ x_i.

An observable is one row, whose formula derives it from some `Totals`. Every method's log Z, means and edge
correlations give the first few of those. A method that finds more lists the observables that follow among
what its row `provides`, and passes its totals to `Observation.values` or its samples to `engine.measuring`.
"""

import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from engine.errors import SettingError, suggestion
from engine.model import IsingModel
from engine.model.clamping import Reduction
from engine.result import Quantity, Result

ENTROPY_DIGITS = 6
"""The entropy is a difference of two terms as large as the couplings. It must keep this many decimals."""


class Totals(NamedTuple):
    """What a method found. What it did not find is NaN, and so is all that follows.

    Those that clamps only shift are of the free spins. The others are of the whole model.
    """

    log_z: float = math.nan
    log_z_stderr: float = math.nan
    exponent: float = math.nan
    """⟨S⟩ = Σ w_ij ⟨x_i x_j⟩ + Σ θ_i m_i, of the free spins."""
    spin_sum: float = math.nan
    """⟨M⟩, of the free spins."""
    exponent_variance: float = math.nan
    sum_variance: float = math.nan
    abs_sum: float = math.nan
    """⟨|M|⟩, of the whole model."""
    abs_variance: float = math.nan
    """⟨M²⟩ − ⟨|M|⟩², of the whole model."""
    sum_fourth: float = math.nan
    """⟨M⁴⟩, of the whole model."""
    overlap_square: float = math.nan
    """⟨q²⟩, where q = Σ x_i x′_i / n over the whole model, for two independent states."""
    overlap_fourth: float = math.nan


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
    clamped: int
    """The number of clamped spins, each of which adds 1/n to q."""

    @classmethod
    def of(cls, names: tuple[str, ...], reduction: Reduction) -> "Observation":
        model, clamps = reduction.whole, reduction.whole.clamps
        return cls(names, model.n, model.temperature, reduction.constant, sum(clamps.values()), len(clamps))

    def needs(self, *totals: str) -> bool:
        """Whether a wanted observable depends on any of these fields of `Totals`."""
        return any(total in OBSERVABLES[name].needs for name in self.names for total in totals)

    def values(self, totals: Totals) -> dict[str, float]:
        """The wanted observables that follow from these totals."""
        found = {name: OBSERVABLES[name].value(totals, self) for name in self.names}
        return {name: value for name, value in found.items() if math.isfinite(value)}


Formula: TypeAlias = Callable[[Totals, Observation], float]


def _unknown(totals: Totals, whole: Observation) -> float:
    return math.nan


@dataclass(frozen=True)
class Observable(Quantity):
    """A row of the table. Its `hint` is its definition."""

    value: Formula = _unknown
    needs: tuple[str, ...] = ()
    """The fields of `Totals` that `value` reads."""
    stderr: Formula = _unknown
    """Most have none: the errors of the means and correlations that they sum are not independent."""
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


def _specific_heat(totals: Totals, whole: Observation) -> float:
    return totals.exponent_variance / whole.n


def _magnetisation(totals: Totals, whole: Observation) -> float:
    return (totals.spin_sum + whole.clamped_sum) / whole.n


def _abs_magnetisation(totals: Totals, whole: Observation) -> float:
    return totals.abs_sum / whole.n


def _susceptibility(totals: Totals, whole: Observation) -> float:
    return totals.sum_variance / (whole.n * whole.temperature)


def _abs_susceptibility(totals: Totals, whole: Observation) -> float:
    return totals.abs_variance / (whole.n * whole.temperature)


def _binder(totals: Totals, whole: Observation) -> float:
    return 1 - _kurtosis(totals.sum_fourth, totals.abs_variance + totals.abs_sum**2) / 3


def _overlap(totals: Totals, whole: Observation) -> float:
    return totals.overlap_square


def _overlap_binder(totals: Totals, whole: Observation) -> float:
    return (3 - _kurtosis(totals.overlap_fourth, totals.overlap_square)) / 2


def _kurtosis(fourth: float, square: float) -> float:
    return fourth / square / square if square > 0 else math.nan


# fmt: off
OBSERVABLES = {row.name: row for row in (
    Observable("energy", "Energy", "E/n", "⟨H⟩/n", value=_energy, needs=("exponent",)),
    Observable("free_energy", "Free energy", "F/n", "−T log Z / n",
               value=_free_energy, needs=("log_z",), stderr=_free_energy_stderr),
    Observable("entropy", "Entropy", "S/n", "(log Z + ⟨H⟩/T)/n", value=_entropy, needs=("log_z", "exponent")),
    Observable("specific_heat", "Specific heat", "C/n", "Var H / (nT²)",
               value=_specific_heat, needs=("exponent_variance",)),
    Observable("magnetisation", "Magnetisation", "M/n", "⟨M⟩/n, with M = Σ x_i for ±1 spins",
               value=_magnetisation, needs=("spin_sum",)),
    Observable("abs_magnetisation", "Absolute magnetisation", "|M|/n", "⟨|M|⟩/n",
               value=_abs_magnetisation, needs=("abs_sum",)),
    Observable("susceptibility", "Susceptibility", "χ M", "Var M / (nT)",
               value=_susceptibility, needs=("sum_variance",)),
    Observable("abs_susceptibility", "Susceptibility of |M|", "χ |M|", "(⟨M²⟩ − ⟨|M|⟩²)/(nT)",
               value=_abs_susceptibility, needs=("abs_variance",)),
    Observable("binder", "Binder cumulant", "U", "1 − ⟨M⁴⟩/(3⟨M²⟩²)",
               value=_binder, needs=("abs_sum", "abs_variance", "sum_fourth")),
    Observable("overlap", "Overlap", "⟨q²⟩", "⟨q²⟩, with q = Σ x_i x′_i / n for two independent states",
               value=_overlap, needs=("overlap_square",)),
    Observable("overlap_binder", "Binder ratio of the overlap", "g", "(3 − ⟨q⁴⟩/⟨q²⟩²)/2",
               value=_overlap_binder, needs=("overlap_square", "overlap_fourth")),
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
    whole: Observation, free: IsingModel | None, result: Result
) -> tuple[dict[str, float | None], dict[str, float | None]]:
    """The observables and their standard errors, from a result on the free spins. Its own come first."""
    totals = _totals_of(free, result) if free else _of_one_state(whole)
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


def _of_one_state(whole: Observation) -> Totals:
    """Where every spin is clamped."""
    zeros, total = Totals._make([0.0] * len(Totals._fields)), whole.clamped_sum
    return zeros._replace(
        log_z_stderr=math.nan, abs_sum=abs(total), sum_fourth=total**4, overlap_square=1.0, overlap_fourth=1.0
    )


def _totals_of(free: IsingModel, result: Result) -> Totals:
    """What follows from a result's log Z, means and edge correlations."""
    log_z, stderr = (math.nan if x is None else x for x in (result.log_z, result.log_z_stderr))
    if (means := result.means) is None:
        return Totals(log_z, stderr)
    chi = math.nan if result.edge_values is None else result.edge_values
    products = means[free.edges.first] * means[free.edges.second] + chi
    exponent = np.sum(free.weights * products) + np.sum(free.fields * means)
    return Totals(log_z, stderr, float(exponent), float(means.sum()))


def _number(value: float | None) -> float | None:
    """Adding 0 turns −0 into 0."""
    return float(value) + 0.0 if value is not None and math.isfinite(value) else None
