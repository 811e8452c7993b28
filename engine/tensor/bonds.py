"""Raising the bond until the error is small, and the estimate of that error."""

import math
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.errors import SizeError
from engine.model import IsingModel
from engine.progress import Cost, Job
from engine.runtime.arrays import Floats
from engine.tensor.contraction import Contraction, contract
from engine.tensor.frontier import shared_steps
from engine.tensor.network import TensorNetwork, contraction_cost, full_bond
from engine.tensor.settings import Tensor
from engine.tensor.sweeps import PlaneSweep, best_sweep, require_promise

BONDS = 4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024
USUAL_BOND = 16
"""Enough for a square glass at β = 1."""
WORK_SECONDS = 1e-9
"""`max_work` counts spin updates, for all estimators alike. This is one."""
PATIENCE_SECONDS, PATIENCE_USUAL_BONDS = 4.0, 8
"""By default, the bond rises for the longer of these, and on a plane until the error is within epsilon."""
ERROR_POWER, VAIN_SHARE = 1.5, 0.25
"""Off a plane, the error falls at best as the time to this power: so it did on tori, cubes, Chimera and
random graphs. If that would not reach the next goal, which is epsilon and then accuracy, the bond gets only
this share of the patience."""
DEFAULT_SECONDS = 120.0
"""The budget without `max_work`, which is also that of `exact`."""
LEAST_SECONDS = 5e-5
"""The first two bonds, for each spin of a square lattice."""
PLANNED_SPINS = 100_000
"""Past this, a forecast does not search for the sweep."""
TRAIN_SHARE = 0.5
"""Of `memory_gb`. The rest is left for the interpreter, its libraries and the model."""
PLANAR = 1.15
"""A sweep with at most so many entries for each spin and edge has found a plane. A torus has 1.7."""
PLANAR_EDGES = 4
"""For each spin: Euler's 3, or 4 with both diagonals. A dense graph has few entries for each edge too."""
COLD_COUPLING = 5.0
"""Past this |w|, rounding can outweigh the cuts. The two trains then share errors, of first order."""
FLOOR = 1e-9
"""The least error that is claimed. A smaller drift is rounding."""


class Rung(NamedTuple):
    """A contraction, judged beside the one before."""

    network: TensorNetwork
    found: Contraction
    before: Contraction | None
    seconds: float
    """Forecast for all the rungs so far."""

    @property
    def error(self) -> float:
        """In log Z: the change since the last bond, and that part of the drift which may be left.

        The part is of second order, the largest |ε_t|, unless the drift has stopped falling or the model is
        cold. The formula was fitted on a few hundred models, and holds on others: see docs/methods/tensor.md.
        """
        if self.before is None or not self.found.sound:
            return math.inf
        rounding = 4 * sys.float_info.epsilon * self.network.constant
        return abs(self.found.log_z - self.before.log_z) + self._left + rounding

    @property
    def moment_error(self) -> float:
        """In any one mean or ⟨x_i x_j⟩: their change since the last bond, of which a share is left.

        They err in first order: by twice the drift, or as its root falls if that is more. Rounding does
        not fall, and can spoil the means of a symmetric model while log Z stays right.
        """
        if self.before is None or not self.found.sound:
            return math.inf
        found, before = self.found, self.before
        change = max(_largest(found.means - before.means), _largest(found.products - before.products))
        falls = before.sound and not self._cold
        return (
            min(change, max(2 * found.drift, change * math.sqrt(self.decay) if falls else change))
            + self._left
        )

    @property
    def decay(self) -> float:
        """The drift, as a share of the last one."""
        return min(1.0, (self.found.drift + FLOOR) / (self.before.drift + FLOOR)) if self.before else 1.0

    @property
    def _cold(self) -> bool:
        return _largest(self.network.model.weights) > COLD_COUPLING

    @property
    def _left(self) -> float:
        return self.found.drift * max(self._cold, self.found.worst, self.decay**2) + FLOOR

    def within(self, epsilon: float) -> bool:
        return 2 * self.error <= math.log1p(epsilon)


class BondLadder:
    """The bonds that the settings allow. Raises `SizeError` if they do not allow two."""

    def __init__(self, model: IsingModel, settings: Tensor, job: Job) -> None:
        self._model, self._settings = model, settings
        self._room = TRAIN_SHARE * 1e9 * settings.memory_gb
        self._budget = _budget(model, settings)
        self._sweep: PlaneSweep = best_sweep(model.edges, model.layout, job)
        steps = self._sweep.steps
        top = min(settings.max_bond, max(2, full_bond(steps)))
        self._bonds = [bond for bond in BONDS if bond < top] or [top // 2]
        self._bonds.append(top)
        costs = [contraction_cost(steps, bond) for bond in self._bonds]
        if (least := costs[0].seconds + costs[1].seconds) > self._budget:
            raise _past_budget(least)
        if costs[1].bytes > self._room:
            needed = costs[1].bytes / TRAIN_SHARE / 1e9
            raise SizeError(f"tensor needs {needed:.2g} GB for this model. Raise memory_gb, or use annealed.")
        sparse = model.edges.size <= PLANAR_EDGES * model.n
        self._planar = sparse and len(steps.spins) <= PLANAR * (model.n + model.edges.size)
        usual = contraction_cost(steps, USUAL_BOND)
        patience = max(PATIENCE_SECONDS, PATIENCE_USUAL_BONDS * usual.seconds)
        self._patience = self._budget if settings.max_work else min(patience, self._budget)
        seconds = 1.6 * usual.seconds if self._planar else min(self._patience, sum(c.seconds for c in costs))
        self.cost = Cost(min(seconds, self._budget), min(self._room, 10 * usual.bytes))
        """The usual bonds on a plane, and else the most that it may take."""

    def climb(self, job: Job) -> Iterator[Rung]:
        """Until the accuracy is reached, or the next bond is past the budget or would not help."""
        settings, rung = self._settings, None
        deadline = time.monotonic() + (settings.max_seconds or math.inf)
        job.check()
        network = TensorNetwork(self._model, self._sweep.steps, self._room)
        for bond in self._bonds:
            cost = contraction_cost(network.steps, bond)
            seconds = cost.seconds + (rung.seconds if rung else 0.0)
            if rung and rung.before and not self._goes_on(rung, Cost(seconds, cost.bytes), deadline):
                return
            rung = Rung(network, contract(network, bond, job), rung and rung.found, seconds)
            if bond == USUAL_BOND and self._planar and rung.found.drift > 1:
                rung = self._better_shared(rung, job)
                network = rung.network
            yield rung
        if rung and rung.found.bond >= full_bond(network.steps):  # Nothing was cut, so a repeat would agree.
            yield rung._replace(before=rung.found)

    def _goes_on(self, rung: Rung, following: Cost, deadline: float) -> bool:
        settings = self._settings
        spent = (
            following.seconds > self._budget or following.bytes > self._room or time.monotonic() > deadline
        )
        if spent or rung.error <= settings.accuracy or rung.found.drift <= FLOOR >= rung.error / 3:
            return False
        converged = rung.within(settings.epsilon)
        if self._planar:  # The error falls suddenly once the bond is enough.
            return following.seconds <= self._patience or not converged
        goal = settings.accuracy if converged else math.log1p(settings.epsilon) / 2
        at_best = min(rung.error, rung.found.drift) * (rung.seconds / self._patience) ** ERROR_POWER
        in_vain = at_best > goal and not settings.max_work
        return following.seconds <= self._patience * (VAIN_SHARE if in_vain else 1)

    def _better_shared(self, rung: Rung, job: Job) -> Rung:
        """The rung with the edges shared between the directions, if that repays thrice the time."""
        steps = shared_steps(self._model.edges, self._sweep.steps, self._sweep.places)
        if (
            not steps
            or (seconds := rung.seconds + contraction_cost(steps, USUAL_BOND).seconds) > self._budget
        ):
            return rung
        network = TensorNetwork(self._model, steps, self._room)
        found = contract(network, USUAL_BOND, job)
        better = 3 * found.drift < rung.found.drift
        return Rung(network, found, rung.before, seconds) if better else rung._replace(seconds=seconds)


def forecast(model: IsingModel, settings: Tensor) -> Cost:
    """Finding the sweep of a huge model takes seconds, so it is taken for a plane until it is solved."""
    if model.n <= PLANNED_SPINS:
        return BondLadder(model, settings, Job(1)).cost
    require_promise(model.edges)
    return Cost(min(3 * LEAST_SECONDS * model.n, _budget(model, settings)), 1e9 * settings.memory_gb)


def _budget(model: IsingModel, settings: Tensor) -> float:
    seconds = DEFAULT_SECONDS if settings.max_work is None else settings.max_work * WORK_SECONDS
    if LEAST_SECONDS * model.n > seconds:
        raise _past_budget(LEAST_SECONDS * model.n)
    return seconds


def _largest(values: Floats) -> float:
    return float(np.abs(values).max(initial=0))


def _past_budget(seconds: float) -> SizeError:
    return SizeError(f"tensor needs max_work={seconds / WORK_SECONDS:.1g} or more for this model. Raise it.")
