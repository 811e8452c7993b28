"""The table of errors: how far a result is from a reference.

An error is one row. Tables, JSON, sweeps, run files and plots all follow from it.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from engine.methods import METHODS
from engine.result import Quantity, Result
from engine.runtime.arrays import Floats

Errors: TypeAlias = Mapping[str, float | None]
"""Every error, by name. One that cannot be computed is None."""


@dataclass(frozen=True, kw_only=True)
class ErrorMeasure(Quantity):
    """The `size` of the difference in one field of two results."""

    field: str
    stderr: str
    """The field of its standard errors, whose `size` is the noise floor."""
    size: Callable[[Any], float | None]
    """It may overwrite its argument."""
    output: str
    """What a method's row must provide for it."""
    subject: str
    """What it is an error in, as a sentence names that."""
    rank: int = 4
    """Narrow tables drop the highest ranks first, and never 0."""
    on_request: bool = False
    """It is kept, exported and plotted like the others, and the default tables and notes leave it out."""
    noise: Callable[[Any], float] | None = None
    """The noise floor from the standard errors, where that is not their `size`."""

    def floor(self, reference: Result) -> float | None:
        stderr = getattr(reference, self.stderr)
        floor = None if stderr is None else (self.noise or self.size)(+stderr)  # + copies an array
        return floor if floor and math.isfinite(floor) else None


def _rms(values: Floats, count: int | None = None) -> float | None:
    if not (count := values.size if count is None else count):
        return None
    rms = math.sqrt(float(values.dot(values)) / count)
    return rms if math.isfinite(rms) else None


def _rms_of_pairs(scratch: Floats) -> float | None:
    """The RMS of a symmetric matrix off its diagonal."""
    n = len(scratch)
    entries = scratch.ravel()
    entries[:: n + 1] = 0.0
    return _rms(entries, n * (n - 1))


def _mean_marginal(differences: Floats) -> float | None:
    """P(x = +1) = (1 + m)/2. On a few spins `dot` takes half the time of `sum`, which a sweep feels."""
    mean = float(differences.dot(np.sign(differences))) / (2 * len(differences))
    return mean if math.isfinite(mean) else None


def _largest_marginal(scratch: Floats) -> float | None:
    largest = float(scratch.item(np.abs(scratch, scratch).argmax())) / 2
    return largest if math.isfinite(largest) else None


def _mean_noise(stderrs: Floats) -> float:
    """A normal deviate's mean size is √(2/π) of its standard deviation."""
    return math.sqrt(2 / math.pi) * float(stderrs.mean()) / 2


def _largest_noise(stderrs: Floats) -> float:
    """The largest of k normal deviates has the median size √2·erf⁻¹(2^(−1/k)) standard deviations.

    That of the k noisiest spins, each taken at the least of their errors, is a floor for every k.
    """
    from scipy.special import erfinv

    counts = np.arange(len(stderrs), 0, -1)
    return math.sqrt(2) * float((np.sort(stderrs) * erfinv(0.5 ** (1 / counts))).max()) / 2


# fmt: off
ERRORS = {row.name: row for row in (
    ErrorMeasure("rms_means", "Error of the means", "RMS m",
                 "The RMS error of the means, over instances. Runs that did not converge count too.",
                 field="means", stderr="means_stderr", size=_rms, output="means", subject="m", rank=0),
    ErrorMeasure("rms_correlations", "Error of the correlations", "RMS χ",
                 "Linear response has heavy tails, so the median is shown unless show is mean.",
                 field="correlations", stderr="correlations_stderr", size=_rms_of_pairs,
                 output="correlations", subject="χ", rank=1, log=True, stand_in="rms_edge_correlations"),
    ErrorMeasure("rms_edge_correlations", "Error of the edge correlations", "RMS χ edges",
                 "The RMS error of the correlations on edges.",
                 field="edge_values", stderr="edge_stderr", size=_rms,
                 output="correlations", subject="χ on edges", rank=1, log=True, terse="edge χ"),
    ErrorMeasure("log_z_error", "Error in log Z", "Δ log Z",
                 "log Z minus the reference's. MF is never above it, and TRW never below.",
                 field="log_z", stderr="log_z_stderr", size=float,
                 output="log_z", subject="log Z", rank=2, signed=True, stand_in="log_z"),
    ErrorMeasure("mean_marginal_error", "Mean error of the marginals", "mean |Δp|",
                 "The mean, over spins, of the absolute error in P(x = +1).",
                 field="means", stderr="means_stderr", size=_mean_marginal, noise=_mean_noise,
                 output="means", subject="p", on_request=True),
    ErrorMeasure("max_marginal_error", "Largest error of the marginals", "max |Δp|",
                 "The largest, over spins, of the absolute error in P(x = +1).",
                 field="means", stderr="means_stderr", size=_largest_marginal, noise=_largest_noise,
                 output="means", subject="p at worst", on_request=True),
)}
# fmt: on

NO_ERRORS: Errors = dict.fromkeys(ERRORS)
USUAL = {name: row for name, row in ERRORS.items() if not row.on_request}
TABULATED = [row for row in USUAL.values() if all(row.name != one.stand_in for one in ERRORS.values())]
"""The errors that have a column of their own. The others only stand in for one of these."""


def errors(result: Result, reference: Result) -> Errors:
    """Each error that the reference can bear."""
    found = dict(NO_ERRORS)
    for name in ERRORS if reference.converged else measurable(reference):
        row = ERRORS[name]
        own, truth = getattr(result, row.field), getattr(reference, row.field)
        if own is not None and truth is not None:
            found[name] = row.size(own - truth)
    return found


def noise_floor(reference: Result) -> Errors:
    """The errors that the exact answer would show against this reference; None where it shows no noise."""
    return {name: row.floor(reference) for name, row in ERRORS.items()}


def measurable(reference: Result) -> list[str]:
    """The errors that a reference can bear: all if it converged, else those with a standard error."""
    return [name for name, row in ERRORS.items() if reference.converged or row.floor(reference)]


def unmeasured(reference: Result) -> list[ErrorMeasure]:
    """The errors whose quantity the reference gives, but too poorly for them to be measured."""
    bearable = measurable(reference)
    given = (row for row in USUAL.values() if getattr(reference, row.field) is not None)
    return [row for row in given if row.name not in bearable]


def leading_error(methods: Iterable[str], references: Iterable[str]) -> str:
    """The first error that one of the methods and one of the references provide for; else the very first."""
    own, truth = ({x for name in names for x in METHODS[name].provides} for names in (methods, references))
    return next((name for name, row in ERRORS.items() if row.output in own & truth), next(iter(ERRORS)))
