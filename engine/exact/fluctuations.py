"""The observables that do not follow from log Z, the means and the correlations on edges.

Each takes a closed form, or one more elimination that carries a variance or a distribution. The overlap q is
a sum over the edges that join two replicas of the model, and ⟨q²⟩ alone also follows from the full matrix.
They share `max_work` with the answer itself. One that is past it is left out, with a note.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TypeAlias

import numpy as np

from engine.errors import SizeError
from engine.exact.cache import cached_split
from engine.exact.closed_forms import ClosedForm, sum_weights
from engine.exact.elimination.carrying import Carrying
from engine.exact.enumeration import overlaps
from engine.exact.refusal import refusal
from engine.exact.settings import Exact
from engine.exact.torus import Torus
from engine.exact.work import HOPELESS, MAX_WIDTH, Forecast, Route
from engine.model import IsingModel
from engine.observables import Observation, Totals
from engine.progress import Job
from engine.result import Result
from engine.runtime.arrays import Floats

RESOLVED = 1e-8
"""Chances are rounded by 1e-16, so below this ⟨M²⟩/n has too few digits to divide by."""
SPARSE_EDGES = 2
"""Up to this many edges for each spin, eliminating two replicas is quicker than listing the states."""


Measure: TypeAlias = Callable[[Result], dict[str, float]]
"""Does the work that was planned for some fields of `Totals`, given the answer itself."""


@dataclass
class Fluctuations:
    """The plan for the wanted observables. Each step adds to `work`, or refuses."""

    model: IsingModel
    settings: Exact
    wanted: Observation
    job: Job
    route: Route | None
    """The one that answers, if it is for the whole model."""
    work: float
    """At first, that of the answer itself."""
    with_matrix: Callable[[], tuple[Forecast, Callable[[], Result]]]
    """The work of solving again for the full matrix, and the way to do so."""

    def __post_init__(self) -> None:
        self.bytes, self._measures, self._notes = 0.0, list[Measure](), list[str]()
        planned = set[str]()
        for totals, by_products, plan in (
            (["exponent_variance"], [], self._exponent_variance),
            (["abs_sum", "abs_variance", "sum_fourth"], ["sum_variance"], self._of_sum),
            (["sum_variance"], [], self._sum_variance),
            (["overlap_fourth"], ["overlap_square"], self._of_overlap),
            (["overlap_square"], [], self._overlap_square),
        ):
            if self.wanted.needs(*totals) and planned.isdisjoint(totals):
                try:
                    self._measures.append(plan())
                    planned.update(by_products)
                except SizeError as error:
                    self._notes.append(str(error))

    def added_to(self, result: Result) -> Result:
        found = {name: value for measure in self._measures for name, value in measure(result).items()}
        observables = self.wanted.values(Totals(**found))
        return replace(result, observables=observables, notes=(*result.notes, *self._notes))

    def _exponent_variance(self) -> Measure:
        model, route = self.model, self.route
        if isinstance(route, Torus):
            return lambda _: {"exponent_variance": route.exponent_variance(model, self.job)}
        if isinstance(route, ClosedForm):
            exponents = (model.weights[0] * _values(model.n) / 2 + model.fields[0]) * _values(model.n)
            return lambda _: {"exponent_variance": _variance(sum_weights(model), exponents)}
        terms = np.concatenate([model.fields, model.weights])
        carry = self._carried("The exact specific heat", model, terms, distribution=False)
        return lambda _: {"exponent_variance": float(carry()[0])}

    def _sum_variance(self) -> Measure:
        if isinstance(self.route, ClosedForm):
            return lambda _: {"sum_variance": _variance(sum_weights(self.model), _values(self.model.n))}
        carry = self._of_spins("The exact susceptibility", distribution=False)
        return lambda _: {"sum_variance": float(carry()[0])}

    def _of_sum(self) -> Measure:
        wanted = self.wanted
        distribution = (
            partial(sum_weights, self.model)
            if isinstance(self.route, ClosedForm)
            else self._of_spins("The exact distribution of M", distribution=True)
        )

        def measure(_: Result) -> dict[str, float]:
            weights, sums = distribution(), _values(self.model.n) + wanted.clamped_sum
            size, square, fourth = (float(np.average(np.abs(sums) ** k, weights=weights)) for k in (1, 2, 4))
            if square < RESOLVED * wanted.n and wanted.needs("sum_fourth"):
                self._notes.append("M is 0 in all but the rarest states, so ⟨M⁴⟩/⟨M²⟩² is lost to rounding.")
                fourth = math.nan
            spread, abs_spread = _variance(weights, sums), _variance(weights, np.abs(sums))
            return {"abs_sum": size, "abs_variance": abs_spread, "sum_fourth": fourth, "sum_variance": spread}

        return measure

    def _of_spins(self, what: str, distribution: bool) -> Callable[[], Floats]:
        terms = np.append(np.ones(self.model.n), np.zeros(self.model.edges.size))
        return self._carried(what, self.model, terms, distribution)

    def _of_overlap(self) -> Measure:
        distribution = self._agreement_chances("The exact ⟨q⁴⟩")

        def measure(_: Result) -> dict[str, float]:
            chances = distribution()
            squares = ((_values(self.model.n) + self.wanted.clamped) / self.wanted.n) ** 2
            return {"overlap_square": float(chances @ squares), "overlap_fourth": float(chances @ squares**2)}

        return measure

    def _agreement_chances(self, what: str) -> Callable[[], Floats]:
        model, (n, first, second) = self.model, self.model.edges
        small = n <= overlaps.MAX_SPINS and overlaps.STATE_BYTES * 2**n <= self.settings.room
        if small and len(first) > SPARSE_EDGES * n:
            self._spend(what, Forecast(overlaps.STATE_WORK * 2**n), overlaps.STATE_BYTES * 2**n)
            return partial(overlaps.agreement_chances, model)
        if len(first) > MAX_WIDTH * n:
            raise self._refusal(what, Forecast(HOPELESS, finished=False))
        # Each spin is joined to its twin by a coupling that is too weak to count, but is an edge.
        ends = np.r_[first, first + n, :n], np.r_[second, second + n, n : 2 * n]
        weights = np.r_[model.weights, model.weights, np.full(n, sys.float_info.min)]
        both = IsingModel.from_edges(2 * n, *ends, weights, np.tile(model.fields, 2))
        terms = np.append(np.zeros(2 * n), both.edges.second - both.edges.first == n)
        return self._carried(what, both, terms, distribution=True)

    def _overlap_square(self) -> Measure:
        """n²⟨q²⟩ = Σ_ij ⟨x_i x_j⟩², over the clamped spins too."""
        again = None
        if not self.settings.correlations:
            what, size = "The exact overlap", 8.0 * self.model.n**2
            if size > self.settings.room:
                raise SizeError(f"{what} needs the full matrix, of {size / 1e9:.2g} GB. Raise memory_gb.")
            forecast, again = self.with_matrix()
            self._spend(what, forecast, size)

        def measure(result: Result) -> dict[str, float]:
            result = again() if again else result
            chi, means = np.asarray(result.correlations), np.asarray(result.means)
            squares = np.vdot(chi, chi) + 2 * means @ chi @ means + (means @ means + self.wanted.clamped) ** 2
            return {"overlap_square": float(squares) / self.wanted.n**2}

        return measure

    def _carried(
        self, what: str, model: IsingModel, terms: Floats, distribution: bool
    ) -> Callable[[], Floats]:
        """The way to what `Carrying` finds, over all the parts of a model."""
        parts = cached_split(model.edges, self.settings.room, self.settings.max_work, True, self.job)
        if isinstance(parts, Forecast):
            raise self._refusal(what, parts)
        passes, left = [], self.settings.max_work - self.work
        for part in parts:
            assert part.elimination is not None
            own = terms[np.append(part.spins, model.n + part.edge_places)]
            passes.append(
                Carrying(part.of(model), part.elimination, own, distribution).fitted(left, self.job)
            )
        forecast = Forecast(sum(one.work for one in passes), cramped=any(one.plan.cutset for one in passes))
        self._spend(what, forecast, max(one.bytes for one in passes))
        return lambda: reduce(np.convolve if distribution else np.add, (one.run(self.job) for one in passes))

    def _spend(self, what: str, forecast: Forecast, size: float) -> None:
        if not forecast.finished or self.work + forecast.work > self.settings.max_work:
            raise self._refusal(what, forecast)
        self.work, self.bytes = self.work + forecast.work, max(self.bytes, size)

    def _refusal(self, what: str, forecast: Forecast) -> SizeError:
        return refusal(
            what, forecast._replace(work=self.work + forecast.work), self.settings, "use tempering"
        )


def _values(n: int) -> Floats:
    """Those that a sum of n spins can take."""
    return np.arange(-n, n + 1.0, 2.0)


def _variance(weights: Floats, values: Floats) -> float:
    return float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))
