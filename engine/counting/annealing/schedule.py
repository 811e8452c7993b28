"""Where to put the stages between t = 0 and t = 1, from what earlier populations measured."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.counting.annealing.population import (
    CHANGE,
    COLUMNS,
    JUMP_CHANGE,
    JUMP_DRIFT,
    LOG_RATIO,
    MEAN,
    VARIANCE,
    AnnealingPlan,
)
from engine.counting.ledger import exponent_bound, strengths
from engine.model import IsingModel
from engine.model.couplings import sums_by_spin
from engine.result import Stage
from engine.runtime.arrays import Floats

MAX_DIVERGENCE = 2.0
"""The largest divergence between neighbouring stages that weights can be trusted to bridge."""
_DRIFT_ERRORS = 6.0
"""The standard errors from which a drift counts. Every stage is tested, so it must be many."""
_APPROACH_NATS = 10
_SHOWN_STAGES = 400
_MAX_INEFFICIENCY = 10.0
"""The most that 2τ is taken to be, since one move cannot measure a longer time."""
_EVEN_SHARE = 0.1
"""The share of stages that is spread blindly, so that nothing a pilot missed is crossed in one step."""


def ordering_strengths(model: IsingModel) -> Floats:
    """The `strengths`, or the field of aligned neighbours, if couplings of one sign make that larger."""
    return np.maximum(strengths(model), np.abs(sums_by_spin(model.edges, model.weights)))


def squared_length(model: IsingModel) -> float:
    """A guess at `Profile.length` squared: a spin adds to it as its field grows, until it freezes."""
    return 0.55 * float(np.square(np.log1p(ordering_strengths(model))).sum())


def step_count(model: IsingModel) -> int:
    """The fewest equal steps δ with |δ·S| ≤ 1 for every state."""
    return max(1, math.ceil(exponent_bound(model)))


def blind_stages(strength: float) -> int:
    """Enough for a first look: a dozen, and four for each factor of e that `blind_schedule` spans."""
    return int(12 + 4 * math.log1p(strength))


def blind_schedule(strength: float, stages: int) -> Floats:
    """Even steps until t·strength reaches 1, where the strongest spin starts to freeze; then geometric."""
    octaves = math.log1p(max(strength, 1e-3))
    schedule = np.expm1(np.linspace(0, octaves, stages + 1))
    return np.asarray(schedule / schedule[-1])


def with_release(schedule: Floats) -> Floats:
    """Add stages before t = 1 to a blind schedule: an anchor lets go as abruptly as the spins freeze."""
    return np.union1d(schedule, 1 - schedule[1::4])


def with_approach(schedule: Floats, swing: float, jump_every: int) -> Floats:
    """Add stages before t = 1, so that a mode whose log odds grow as t·swing gains one nat between flips.

    Until the populations hold such a mode, their variance gives no hint that it needs stages.
    """
    if not swing:
        return schedule
    return np.union1d(schedule, 1 - np.arange(_APPROACH_NATS * jump_every) / (swing * jump_every))


class Profile:
    """The mean and variance of S along a schedule, pooled over populations. With a start, S is S − S₀."""

    def __init__(self, plan: AnnealingPlan) -> None:
        self.schedule = schedule = plan.schedule
        self._flipping = np.arange(len(schedule))[: 0 : -plan.jump_every][::-1]
        self._steps = np.diff(schedule)
        self._count = 0
        self._mean = np.zeros((len(schedule), len(COLUMNS)))
        self._scatter = np.zeros(len(schedule))
        self._drifts: list[Floats] = []

    def add(self, track: Floats) -> None:
        vars(self).pop("_both_divergences", None)
        self._count += 1
        self._drifts.append(track[self._flipping, JUMP_DRIFT])
        change = track - self._mean
        self._mean += change / self._count
        self._scatter += change[:, MEAN] ** 2 * (1 - 1 / self._count)

    def divergences(self) -> Floats:
        """Each step's symmetrised Kullback–Leibler divergence: δ·Δ⟨S⟩, which is δ²·Var S for small δ."""
        return np.maximum(*self._both_divergences)

    def abrupt(self) -> bool:
        """Whether ⟨S⟩ jumps inside a step by more than the variance at its ends can explain."""
        by_rise, by_variance = self._both_divergences
        return bool((by_rise > MAX_DIVERGENCE + 3 * by_variance).any())

    def drifts(self) -> bool:
        """Whether cluster flips move ⟨S⟩, which they cannot do to a properly weighted population.

        If they do, a mode entered the populations late, and its weight up to then was lost.
        """
        by_stage = np.array(self._drifts) * self.schedule[self._flipping]
        drifts = np.column_stack([by_stage, by_stage.sum(axis=1)])
        errors = drifts.std(axis=0) / math.sqrt(len(drifts) - 1)
        return bool((np.abs(drifts.mean(axis=0)) > _DRIFT_ERRORS * errors + 0.01).any())

    def coarse(self) -> NDArray[np.bool_]:
        return self.divergences() > MAX_DIVERGENCE

    def bridged(self, track: Floats) -> Floats:
        """A track's log ratios, with the trapezoid rule on d log Z / dt = ⟨S⟩ across the coarse steps."""
        trapezoids = self._steps * (track[:-1, MEAN] + track[1:, MEAN]) / 2
        return np.where(self.coarse(), trapezoids, track[1:, LOG_RATIO])

    def bridging_error(self) -> float:
        """⟨S⟩ rises with t, so a step's log ratio is known to within half its divergence either way."""
        return float(self.divergences()[self.coarse()].sum()) / 4

    def length(self) -> float:
        """∫ sd(S) dt. With K well-placed stages, one independent sample adds length² / K to Var log Z."""
        return float(np.sqrt(self.divergences()).sum())

    def difficulty(self) -> float:
        """(∫ √(2τ·Var S) dt)²: Var log Z times the states that the populations hold over all their stages."""
        return float(np.sqrt(self.divergences() * self._inefficiency()).sum()) ** 2

    def flips_share(self) -> float:
        """The mean share of S's movement that cluster flips cause, over the stages that try them."""
        tried = self._mean[self._flipping]
        return float(np.minimum(1, tried[:, JUMP_CHANGE] / (tried[:, CHANGE] + 1e-200)).mean())

    def placed(self, stages: int, strength: float, hold: float) -> Floats:
        """A schedule whose stages add equally to the variance, counting how slowly the moves change S.

        Spins freeze from t = 1 / `strength` on, and an anchor lets go of them by t = 1 − 1 / `hold`.
        """
        # One move misses the slow tail of the correlations, which grows with the inefficiency: it is squared.
        inefficiency = self._inefficiency()
        lengths = np.sqrt(self.divergences() * inefficiency**2 + self._steps**2 * self._hidden_variance())
        blind = np.diff(np.log1p(max(strength, 1e-3) * self.schedule) - np.log1p(hold * (1 - self.schedule)))
        shares = lengths + blind / blind.sum() * max(_EVEN_SHARE * lengths.sum(), 1e-9)
        distance = np.concatenate([[0.0], np.cumsum(shares)])
        return np.asarray(np.interp(np.linspace(0, distance[-1], stages + 1), distance, self.schedule))

    def stages(self) -> tuple[Stage, ...]:
        return shown_stages(self.schedule[1:], np.expm1(np.minimum(self.divergences(), 500)))

    def _inefficiency(self) -> Floats:
        """2τ: with ρ = 1 − jump / variance the correlation across a move, (1 + ρ) / (1 − ρ) moves."""
        variance, jump = self._variance()[1:], self._mean[1:, CHANGE]
        return np.clip(2 * variance / np.maximum(jump, 1e-12 * variance + 1e-200) - 1, 1, _MAX_INEFFICIENCY)

    def _hidden_variance(self) -> Floats:
        """Var S = d⟨S⟩/dt, so a rise that flips bring at once was due over the steps since the last flips.

        Those steps count as one, since only the stages that flip can follow it.
        """
        ends = np.concatenate([[0], self._flipping])
        slopes = np.abs(self._mean[self._flipping, JUMP_DRIFT]) / (np.diff(self.schedule[ends]) + 1e-200)
        return np.repeat(slopes * np.diff(ends) ** 2, np.diff(ends))

    @cached_property
    def _both_divergences(self) -> tuple[Floats, Floats]:
        means, spread = self._mean[:, MEAN], np.sqrt(self._variance())
        return self._steps * (means[1:] - means[:-1]), self._steps**2 * spread[:-1] * spread[1:]

    def _variance(self) -> Floats:
        return self._mean[:, VARIANCE] + self._scatter / max(1, self._count)


def shown_stages(positions: Floats, variances: Floats) -> tuple[Stage, ...]:
    """All the stages, or of very many, an even selection that ends with the last."""
    kept = slice(None, None, -math.ceil(len(positions) / _SHOWN_STAGES))
    return tuple(map(Stage, positions[kept].tolist(), variances[kept].tolist()))[::-1]
