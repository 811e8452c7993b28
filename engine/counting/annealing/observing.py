"""Observables from the final populations, with errors from the spread of the independent replicas.

Members of one population share ancestors, so the overlap is taken between the states of two replicas. The
replicas pair off in order, and each pair is an independent group with the product of their Zs as its weight.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.counting.annealing.audit import RareMode
from engine.counting.annealing.population import Population
from engine.counting.replicas import log_mean
from engine.measuring import Measured, measured, powers
from engine.observables import OBSERVABLES, Observation
from engine.runtime.arrays import Floats, Singles
from engine.sampling.lanes import LANES
from engine.sampling.modes.search import mean_exponents
from engine.sampling.network import Network

_PAIRED_STATES = 256
"""The most that a replica draws for the overlap. Each meets all those of the other replica."""
_OF_PAIRS = "overlap_square"
"""What every observable of the overlap needs."""


class FinalStates(NamedTuple):
    """What the observables need of one population."""

    log_z: float
    weights: Floats
    exponents: Floats
    sums: Floats
    drawn: Singles
    """As `[site, state]`, by the weights, if the overlap is wanted."""


class Observer:
    def __init__(self, wanted: Observation, network: Network) -> None:
        self._wanted = wanted
        self._network = network
        self._signs = (1, -1) if network.symmetric else (1,)
        self._typical = 0.0
        self._log_zs: list[float] = []
        self._groups: list[Floats] = []
        self._pairs: list[Floats] = []
        self._last: tuple[Singles, Floats] = np.zeros((network.n, 0), np.float32), np.zeros(0)

    def sample(self, population: Population, log_z: float, strata: int, offset: float) -> FinalStates:
        """Several threads call this at once. `offset` is uniform on (0, 1)."""
        count = min(len(population.weights), _PAIRED_STATES // strata) * self._wanted.needs(_OF_PAIRS)
        sums = population.spins.sum(axis=1, dtype=np.float64).ravel()
        return FinalStates(
            log_z, population.weights, population.exponents, sums, population.drawn(offset, count)
        )

    def take(self, samples: list[FinalStates]) -> None:
        """A replica: one sample for each stratum."""
        log_z = float(np.logaddexp.reduce([sample.log_z for sample in samples]))
        if not self._groups:
            self._typical = float(np.median(max(samples, key=lambda sample: sample.log_z).exponents))
        shares = np.exp([sample.log_z - log_z for sample in samples])
        means = [self._mean(s.exponents - self._typical, s.sums, s.weights / len(s.weights)) for s in samples]
        self._log_zs.append(log_z)
        self._groups.append(shares @ np.array(means))
        if self._wanted.needs(_OF_PAIRS):
            counts = [len(sample.drawn.T) for sample in samples]
            drawn = np.hstack([sample.drawn for sample in samples]), np.repeat(shares / counts, counts)
            if len(self._groups) % 2 == 0:
                self._pairs.append(self._with_last(*drawn))
            self._last = drawn

    def measured(self, weighted: bool, states: int, rare: Sequence[RareMode], log_z_error: float) -> Measured:
        """From so many `states` in all. `log_z_error` is shared by the replicas.

        Their spread cannot show what none of them holds. So the errors also take in the effect of each `rare`
        mode, and of an excitation just too rare to be seen: one flipped spin, of probability 1 / `states`.
        """
        wanted, log_zs = self._wanted, np.array(self._log_zs) * weighted
        weights = np.exp(log_zs - log_zs.max())
        paired = [name for name in wanted.names if _OF_PAIRS in OBSERVABLES[name].needs]
        # The free energy is left to follow from the result's own log Z.
        single = [n for n in wanted.names if n not in paired and OBSERVABLES[n].needs != ("log_z",)]
        groups = np.array(self._groups)
        exponent, _, total, _, size, *_ = weights @ groups / weights.sum()
        flipped = math.copysign(1, total) * (size - 2) - wanted.clamped_sum
        excited = self._mean(np.array([exponent - math.log(states)]), np.array([flipped]), np.ones(1))
        events = [(1 / states, excited), *((mode.share, self._of_mode(mode)) for mode in rare)]
        values, stderrs = self._with_events(single, groups, weights, events)
        for name in stderrs:
            if "log_z" in OBSERVABLES[name].needs:
                stderrs[name] = math.hypot(stderrs[name], log_z_error / wanted.n)
        if not self._pairs:
            return Measured(values, stderrs)
        drawn, shares = self._last
        excited = self._with_last(np.vstack([-drawn[:1], drawn[1:]]), shares)
        events = [(2 / (len(weights) * len(shares)), excited)]
        events += [(2 * share, self._with_last(x, np.full(len(x.T), 1 / len(x.T)))) for share, x in rare]
        products = weights[: 2 * len(self._pairs)].reshape(-1, 2).prod(axis=1) + 1e-300
        overlaps = self._with_events(paired, np.array(self._pairs), products, events)
        return Measured(values | overlaps.values, stderrs | overlaps.stderrs)

    def _with_events(
        self, names: list[str], groups: Floats, weights: Floats, events: list[tuple[float, Floats]]
    ) -> Measured:
        """The jackknife's errors, widened by each event's effect. One is its probability and powers."""
        wanted, log_z = self._wanted._replace(names=tuple(names)), log_mean(self._log_zs)
        values, stderrs = measured(wanted, groups, self._typical, weights, log_z)
        mean = weights @ groups / weights.sum()
        for chance, own in events:
            mixed = measured(wanted, (mean + chance * (own - mean))[None], self._typical, log_z=log_z).values
            for name in stderrs:
                stderrs[name] = math.hypot(stderrs[name], mixed.get(name, math.nan) - values[name])
        return Measured(values, stderrs)

    def _mean(self, exponents: Floats, sums: Floats, shares: Floats) -> Floats:
        """Of the `powers` of single states. With no fields, each stands for its mirror image too."""
        return np.asarray(
            np.mean([shares @ powers(self._wanted, exponents, sign * sums) for sign in self._signs], axis=0)
        )

    def _of_mode(self, mode: RareMode) -> Floats:
        block = np.ascontiguousarray(mode.states[:, :LANES])
        exponents = mean_exponents(self._network, block) - self._typical
        return self._mean(exponents, block.sum(axis=0, dtype=np.float64), np.full(LANES, 1 / LANES))

    def _with_last(self, states: Singles, shares: Floats) -> Floats:
        """The mean `powers` of the overlap between these states and those of the last replica."""
        (others, other_shares), n = self._last, self._network.n
        agreeing = ((states.T @ others + n) / 2).astype(np.intp)
        chances = np.bincount(agreeing.ravel(), np.outer(shares, other_shares).ravel())
        agreements, none = 2.0 * np.arange(len(chances)) - n, np.zeros(len(chances))
        tables = (powers(self._wanted, none, none, sign * agreements) for sign in self._signs)
        return np.asarray(np.mean([chances @ table for table in tables], axis=0))
