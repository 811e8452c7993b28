"""What the ladders show at the temperatures that were asked for, and what follows from it."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from engine.measuring import Measured
from engine.model import IsingModel
from engine.observables import Observation, Totals
from engine.runtime.arrays import Floats
from engine.sampling.diagnostics import ChainDiagnostics
from engine.sampling.lanes import LANES
from engine.sampling.moments import ROUNDING, Average, Moments, add_states, no_moments
from engine.sampling.tally import Tally, tally_of
from engine.sampling.tasks import Pulse
from engine.sampling.tempering.ladder import Ladder
from engine.settings import MethodSettings

_MOMENT_PERIOD = 8
"""Sweeps between the states that enter the means and correlations, which cost more than a sweep."""
_LEAST_HEAT = 0.1
"""A smaller specific heat comes of rare excitations, and needs only the absolute precision of this one."""


class Subject(NamedTuple):
    """What is to be recorded."""

    model: IsingModel
    targets: Floats
    settings: MethodSettings
    whole: Observation
    """That of any target: they differ in nothing that is tallied."""
    groups: int = 0
    """Of lanes, for the means and correlations. With 0 they are not recorded."""
    bridged: bool = False
    """Whether log Z is wanted. The ladder must then start at t = 0."""


class Measurements:
    """Sums over the sweeps so far, lane by lane, at each target."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.round_trips = 0.0
        self._tallies: list[Tally] = []
        self._moments = [
            no_moments(subject.model.edges, subject.settings, subject.groups) for _ in subject.targets
        ]
        self._states = 0
        self._rungs = np.empty(0)
        self._bridges: Floats | float = -math.inf

    @property
    def sweeps(self) -> int:
        return sum(tally.draws for tally in self._tallies)

    @property
    def tally(self) -> Tally:
        return reduce(Tally.joined, self._tallies)

    def take(self, ladder: Ladder, sweeps: int, pulse: Pulse) -> None:
        """Run the ladder, and add what it shows."""
        model, targets, settings, whole, groups, bridged = self.subject
        network, trips = ladder.dynamics.network, ladder.traffic.round_trips[0]
        every = (
            min(sweeps, _MOMENT_PERIOD) if groups and (settings.wants_edges or not network.symmetric) else 0
        )
        rungs, tally = np.searchsorted(ladder.t, targets), None
        for exponents, sums, states in ladder.run(sweeps, pulse, targets, every):
            totals = np.concatenate([(exponents[:, rungs] * targets[:, None])[None], sums])
            tally = tally_of(whole, totals, network.symmetric).joined(tally)
            if bridged:
                self._rungs, halves = ladder.t, np.diff(ladder.t)[:, None] / 2
                terms = np.stack([halves * exponents[:, :-1], -halves * exponents[:, 1:]])
                self._bridges = np.logaddexp(self._bridges, logsumexp(terms, axis=1))
            if draws := states.shape[1]:
                self._states += draws
                weights = np.full((draws, LANES), groups / LANES)
                for t, moments, own in zip(targets.tolist(), self._moments, states, strict=True):
                    scaled = network._replace(weights=network.weights * t, fields=network.fields * t)
                    add_states(moments, scaled, model.edges, own, weights, pulse)
        assert tally is not None
        self._tallies.append(tally)
        self.round_trips += float(ladder.traffic.round_trips[0] - trips)

    def absorb(self, later: "Measurements") -> None:
        self._tallies += later._tallies
        self._states += later._states
        self._bridges = np.logaddexp(self._bridges, later._bridges)
        self.round_trips += later.round_trips
        for own, other in zip(self._moments, later._moments, strict=True):
            for sums, more in zip(own, other, strict=True):
                sums += more

    def mixing(self) -> list[ChainDiagnostics]:
        """At each target, from two halves that are as equal as the calls of `take` allow."""
        ends = np.cumsum([tally.draws for tally in self._tallies])
        cut = int(np.abs(ends[:-1] - ends[-1] / 2).argmin()) + 1
        earlier, later = (reduce(Tally.joined, half) for half in (self._tallies[:cut], self._tallies[cut:]))
        return earlier.mixing(later, self.subject.whole.n)

    def heat_errors(self) -> Floats:
        """The relative standard error of the specific heat at each target."""
        free, tally = plain(self.subject.model, "specific_heat"), self.tally
        heats = (tally.measured(k, free) for k in range(len(self.subject.targets)))
        return np.array(
            [error["specific_heat"] / max(heat["specific_heat"], _LEAST_HEAT) for heat, error in heats]
        )

    def moments(self, k: int, with_errors: bool) -> dict[str, Any]:
        """The means and correlations at the k-th target, as fields of a `Result`."""
        average, states = Average(self.subject.model), self._states or self.sweeps
        average.add(Moments(*(sums / states for sums in self._moments[k])))
        return average.fields(self.subject.settings, 1 / (LANES * states), with_errors)

    def observables(self, k: int, whole: Observation, with_log_z: bool) -> Measured:
        """Those at the k-th target. The ones that need log Z are linear in it and in ⟨S⟩, lane by lane."""
        tally = self.tally
        values, stderrs = tally.measured(k, whole)
        if with_log_z and self.subject.bridged:
            totals = zip(self._log_zs(k).tolist(), tally.exponents(k).tolist(), strict=True)
            lanes = [whole.values(Totals(log_z, exponent=exponent)) for log_z, exponent in totals]
            for name in set(whole.names).intersection(*lanes) - set(values):
                own = np.array([lane[name] for lane in lanes])
                values[name] = float(own.mean())
                stderrs[name] = math.hypot(own.std() / math.sqrt(LANES - 3), ROUNDING * values[name])
        return Measured(values, stderrs)

    def _log_zs(self, k: int) -> Floats:
        """Each lane's part in log Z, to first order. Their mean is the estimate from all lanes together.

        Neighbouring rungs give Z(t + δ)/Z(t) = ⟨e^(δS/2)⟩_t / ⟨e^(−δS/2)⟩_(t+δ): bridge sampling through
        their geometric mean (Meng and Wong, 1996).
        """
        bridges = np.asarray(self._bridges)[:, : np.searchsorted(self._rungs, self.subject.targets[k])]
        pooled = np.logaddexp.reduce(bridges, axis=2, keepdims=True)
        up, down = pooled + LANES * np.exp(bridges - pooled)
        return np.asarray(self.subject.model.n * math.log(2) + (up - down).sum(axis=0))


def plain(model: IsingModel, *names: str) -> Observation:
    """Of a model that is the whole, at T = 1."""
    return Observation(names, model.n, 1.0, 0.0, 0.0, 0)
