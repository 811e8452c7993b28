"""`self-reduction`: Z = exp S(x*) / Π_i p(x*_i | x*_1 … x*_(i−1)), one conditional marginal at a time.

A pilot fixes each spin to its likelier value. Fresh chains then estimate the conditionals: the samples that
chose a value would overrate it.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.counting.annealing.schedule import shown_stages, squared_length
from engine.counting.ledger import OUT_OF_TIME, Ledger, forecast
from engine.counting.pilot import relaxation
from engine.counting.replicas import REPLICAS, independent_samples
from engine.counting.rounds import Round, estimate
from engine.counting.settings import Counting
from engine.model import IsingModel
from engine.progress import Cost, Job
from engine.result import Result, Stage
from engine.runtime.arrays import Floats, Singles
from engine.runtime.compiled import kernel
from engine.sampling.chains import Chains, blocks_in_slice
from engine.sampling.diagnostics import ChainDiagnostics, Spread, spread_of
from engine.sampling.float32_math import Noise, tanh
from engine.sampling.lanes import LANES, convert, load, store, total
from engine.sampling.moves import glauber
from engine.sampling.network import Network, local_field
from engine.sampling.tasks import OutOfTimeError, Pulse

_SMALLEST = 1e-7
"""The resolution of a conditional probability in float32."""
_MAX_R_HAT = 1.25
"""Looser than for a sampler, since each conditional has only a few independent samples in a chain."""
_SLACK = 1.5
"""The factor by which the burn-in may fall short of what a round measures, since that is noisy."""


class _Path(NamedTuple):
    """What one block of chains saw of each spin, with the earlier spins held. Arrays are `[spin, lane]`."""

    spins: Floats
    means: Floats
    """The time average of tanh h, which has the spin's mean and less noise."""
    squares: Floats


class _Lengths(NamedTuple):
    """In sweeps. The last two are for each spin."""

    settling: int
    burn_in: int
    samples: int

    def work(self, n: int) -> int:
        return LANES * (self.settling * n + (self.burn_in + self.samples) * _triangle(n))


def cost(model: IsingModel, settings: Counting) -> Cost:
    per_spin = 60 * LANES * 50 + 3 * min(model.n, squared_length(model)) * independent_samples(settings)
    return forecast(model, settings, _triangle(model.n) * per_spin, _least(model))


def solve(model: IsingModel, settings: Counting, job: Job) -> Result:
    ledger = Ledger(model, settings, job, cost(model, settings))
    try:
        sweeps, settling, failures = relaxation(ledger)
        burn_in = 2 if failures or not model.edges.size else _burn_in(ledger, sweeps)
        lengths = _Lengths(max(settling, burn_in), burn_in, burn_in)
        work = lengths.work(model.n)
        if not ledger.affords(2 * work):
            return ledger.result(*failures, ledger.shortfall(REPLICAS * work))
        state = np.zeros(model.n)
        _walk(ledger.network, state, lengths, ledger.stream(), ledger.meter.pulse)
        ledger.spent += work
    except OutOfTimeError:
        return ledger.result(OUT_OF_TIME)
    return estimate(_Conditionals(ledger, state, lengths), ledger, *failures)


def _burn_in(ledger: Ledger, sweeps: float) -> int:
    """For chains that need so many `sweeps` for an independent sample.

    Holding a spin disturbs the rest. What is left of that after the burn-in adds up over n spins.
    """
    return math.ceil(sweeps * math.log(4 * ledger.model.n / ledger.settings.epsilon) / 2)


def _least(model: IsingModel) -> int:
    """The work of the smallest pilot and replica."""
    return 2 * _Lengths(2, 2, 2).work(model.n)


def _triangle(n: int) -> int:
    """The updates in one sweep for each spin, with the spins before it held."""
    return n * (n + 1) // 2


class _Conditionals(Round[_Path]):
    power = -1

    def __init__(self, ledger: Ledger, state: Floats, lengths: _Lengths) -> None:
        model = ledger.model
        super().__init__(lengths.work(model.n))
        self._ledger = ledger
        self._state = state
        self._lengths = lengths
        _, first, second = model.edges
        self._exponent = float(model.weights @ (state[first] * state[second]) + model.fields @ state)
        self._sums = np.zeros((2, model.n))
        self._spread: Spread | None = None

    def run(self, rng: np.random.Generator, pulse: Pulse) -> _Path:
        return _walk(self._ledger.network, self._state, self._lengths, rng, pulse)

    def take(self, replica: _Path) -> float:
        means = replica.means.mean(axis=1)
        self._sums += means, replica.squares.mean(axis=1)
        spread = spread_of(replica.spins[None])
        self._spread = self._spread.joined(spread) if self._spread else spread
        return self._exponent - float(np.log(self._chances(means)).sum())

    def following(self, work: float) -> "_Conditionals":
        """Chains can be slower with some spins held than the pilot's were, so the burn-in follows them."""
        burn_in = max(self._lengths.burn_in, _burn_in(self._ledger, self._mixing().inefficiency))
        n, idle = len(self._state), self._lengths._replace(burn_in=burn_in, samples=0)
        samples = max(burn_in, int((work - idle.work(n)) / (LANES * _triangle(n))))
        return _Conditionals(self._ledger, self._state, idle._replace(samples=samples))

    def stages(self) -> tuple[Stage, ...]:
        n, (means, squares) = len(self._state), self._sums / len(self.log_zs)
        variances = np.maximum(squares - means**2, 0) / (2 * self._chances(means)) ** 2
        return shown_stages(np.arange(1, n + 1) / n, variances)

    def shared_error(self) -> float:
        """Rounding, and a state too rare to have been seen."""
        model = self._ledger.model
        if not model.edges.size:
            return 2 * _SMALLEST * np.count_nonzero(model.fields)
        unseen = 1 / (LANES * self._lengths.samples * len(self.log_zs))
        return 2 * _SMALLEST * model.n + unseen

    def diagnose(self) -> str | None:
        """R-hat alone would pass any long run, however short its burn-in."""
        r_hat, _, sweeps = self._mixing()
        mixed = r_hat <= _MAX_R_HAT and _burn_in(self._ledger, sweeps) <= _SLACK * self._lengths.burn_in
        if mixed or not self._ledger.model.edges.size:
            return None
        return (
            "With some spins held, the chains no longer mix, so the conditionals may be wrong. Use annealed."
        )

    def _mixing(self) -> ChainDiagnostics:
        assert self._spread is not None
        return self._spread.mixing(self._lengths.samples)

    def _chances(self, means: Floats) -> Floats:
        return np.maximum((1 + self._state * means) / 2, _SMALLEST)


def _walk(
    network: Network, state: Floats, lengths: _Lengths, rng: np.random.Generator, pulse: Pulse
) -> _Path:
    """Hold the spins at `state`, one after another. Where that is 0, fill in the likelier value."""
    chains, sums = Chains(network, 1, rng, pulse), np.zeros((3, network.n, LANES))
    settling, burn_in, samples = lengths
    chains.advance(settling)
    each, length = burn_in + samples, blocks_in_slice(network)
    for first in range(0, network.n * each, length):
        last = min(first + length, network.n * each)
        _steps(network, chains.spins[0], chains.noise, state, burn_in, each, first, last, sums)
        pulse((last - first) * LANES * (network.n - (first + last) / (2 * each)))
    return _Path(*(sums / samples))


@kernel
def _steps(
    network: Network,
    spins: Singles,
    noise: Noise,
    state: Floats,
    burn_in: int,
    each: int,
    first: int,
    last: int,
    sums: Floats,
) -> None:
    """Sweeps `first` to `last` of a walk that gives `each` sweeps to every spin."""
    n, unused = len(state), np.empty(LANES)
    for step in range(first, last):
        i, done = divmod(step, each)
        glauber.step(glauber.GlauberSweep(i), network, spins, noise, 1.0, unused)
        if done >= burn_in:
            mean = convert(tanh(local_field(network, spins, i)), np.float64)
            store(sums, i, load(sums, i) + load(spins, i))
            store(sums, n + i, load(sums, n + i) + mean)
            store(sums, 2 * n + i, load(sums, 2 * n + i) + mean * mean)
        if done == each - 1:
            if state[i] == 0:
                state[i] = 1.0 if total(load(sums, n + i)) >= 0 else -1.0
            store(spins, i, state[i])
