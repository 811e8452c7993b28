"""`telescoping`: Z = 2ⁿ Π Z(t + δ) / Z(t) over k equal steps, each ratio the mean of exp(δ·S) at t.

The steps are so short that |δ·S| ≤ 1. Chains carry on from one step to the next, with a burn-in at each.
Chains that lag behind t give too low a product on the way up, and too high a one on the way down. So each
replica takes one of the two directions at random, and any gap between them counts as error.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.counting import proven
from engine.counting.annealing.schedule import shown_stages, squared_length, step_count
from engine.counting.ledger import OUT_OF_TIME, Ledger, forecast
from engine.counting.pilot import relaxation
from engine.counting.replicas import independent_samples
from engine.counting.rounds import Round, estimate
from engine.counting.settings import Telescoping
from engine.errors import SizeError
from engine.model import IsingModel
from engine.progress import Cost, Job
from engine.result import Result, Stage
from engine.runtime.arrays import Floats, Integers
from engine.sampling.chains import Chains
from engine.sampling.lanes import LANES
from engine.sampling.tasks import OutOfTimeError, Pulse

_PILOT_SAMPLES = 2
_SLOW_BURN_IN = 50
_MAX_SWEEPS = 2**22
"""The longest chain. Further work goes to more chains."""


def cost(model: IsingModel, settings: Telescoping) -> Cost:
    if settings.proven:
        return proven.cost(model, settings)
    if step_count(model) > _MAX_SWEEPS:
        raise SizeError(
            f"Σ|w| + Σ|θ| calls for over {_MAX_SWEEPS:,} steps, which is the limit. Use annealed."
        )
    sweeps = 60 * LANES * 8 * step_count(model) + 6 * squared_length(model) * independent_samples(settings)
    return forecast(model, settings, sweeps * model.n, _least(model))


def solve(model: IsingModel, settings: Telescoping, job: Job) -> Result:
    if settings.proven:
        return proven.solve(model, settings, job)
    ledger, steps = Ledger(model, settings, job, cost(model, settings)), step_count(model)
    try:
        sweeps, settling, failures = relaxation(ledger)
    except OutOfTimeError:
        return ledger.result(OUT_OF_TIME)
    # Over all the steps δ·⟨S⟩ rises by at most 1, and a burn-in leaves exp(−2·burn_in / sweeps) of each rise
    # undone. The two further sweeps allow for mixing that is slower on the way than at t = 1.
    burn_in = 1 if failures else math.ceil((sweeps + 2) * math.log(max(10, 1 / settings.epsilon)) / 2)
    return estimate(_Ratios(ledger, settling, burn_in, np.full(steps, _PILOT_SAMPLES), 1), ledger, *failures)


def _least(model: IsingModel) -> int:
    """The work of the smallest replica."""
    return LANES * model.n * step_count(model) * (1 + _PILOT_SAMPLES)


class _Pass(NamedTuple):
    moments: Floats
    """Each step's mean of exp(δ·S), and of its square."""
    upwards: bool


class _Ratios(Round[_Pass]):
    """A replica is `blocks` blocks of chains."""

    def __init__(self, ledger: Ledger, settling: int, burn_in: int, samples: Integers, blocks: int) -> None:
        super().__init__(blocks * LANES * ledger.model.n * (settling + int((burn_in + samples).sum())))
        self._ledger = ledger
        self._settling = settling
        self._burn_in = burn_in
        self._samples = samples
        self._blocks = blocks
        self._sums = np.zeros((2, len(samples)))
        self._upwards: list[bool] = []

    def run(self, rng: np.random.Generator, pulse: Pulse) -> _Pass:
        steps, upwards = len(self._samples), rng.random() < 0.5
        order = np.arange(steps)[:: 1 if upwards else -1]
        lengths = self._burn_in + self._samples[order]
        lengths[0] += self._settling
        step_of = np.repeat(order, lengths)
        kept = np.arange(len(step_of)) >= np.repeat(np.cumsum(lengths) - self._samples[order], lengths)
        means = []
        for exponents in Chains(self._ledger.network, self._blocks, rng, pulse).exponents(step_of / steps):
            factors = np.exp(exponents / steps)
            means.append([factors.mean(axis=1), np.square(factors).mean(axis=1)])
        sums = np.array([np.bincount(step_of, row * kept) for row in np.hstack(means)])
        return _Pass(sums / self._samples, upwards)

    def take(self, replica: _Pass) -> float:
        self._sums += replica.moments
        self._upwards.append(replica.upwards)
        return self._ledger.model.n * math.log(2) + float(np.log(replica.moments[0]).sum())

    def shared_error(self) -> float:
        """Half the gap between the two directions, less what two standard errors of noise would give.

        Where chains are slow, a light mode that the pilot's 128 chains never showed may lag in both.
        """
        log_zs, upwards = np.array(self.log_zs), np.array(self._upwards)
        up, down = log_zs[upwards], log_zs[~upwards]
        unseen = min(1 / 128, self._ledger.settings.epsilon / 6) * (self._burn_in > _SLOW_BURN_IN)
        if min(len(up), len(down)) < 2:
            return unseen
        noise = math.sqrt(up.var(ddof=1) / len(up) + down.var(ddof=1) / len(down))
        return unseen + math.sqrt(max(0.0, (down.mean() - up.mean()) ** 2 - 4 * noise**2)) / 2

    def diagnose(self) -> str | None:
        both = 2 <= sum(self._upwards) <= len(self._upwards) - 2
        return None if both else "There are too few replicas to compare the way up with the way down."

    def following(self, work: float) -> "_Ratios":
        """Samples in proportion to each step's standard deviation, which makes the total variance least."""
        steps, spreads = len(self._samples), np.sqrt(self._variances()) + 1e-9
        sweeps = work / (LANES * self._ledger.model.n)
        blocks = math.ceil(sweeps / min(_MAX_SWEEPS, 200 * self._burn_in * steps))
        samples = (
            max(sweeps / blocks - self._settling - self._burn_in * steps, _PILOT_SAMPLES * steps)
            * spreads
            / spreads.sum()
        )
        counts = np.maximum(1, np.rint(samples)).astype(np.int64)
        return _Ratios(self._ledger, self._settling, self._burn_in, counts, blocks)

    def stages(self) -> tuple[Stage, ...]:
        steps = len(self._samples)
        return shown_stages(np.arange(1, steps + 1) / steps, self._variances())

    def _variances(self) -> Floats:
        return np.asarray(np.maximum(len(self.log_zs) * self._sums[1] / self._sums[0] ** 2 - 1, 0))
