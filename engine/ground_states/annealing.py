"""Simulated annealing, for models that are past a proof.

A *run* cools 32 chains, lets them descend, and recombines them by annealing the model of their blocks, and so
on down. Runs are independent and grow longer, and each is recombined with the best state so far.
"""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from engine.exact.work import SECONDS_PER_OPERATION
from engine.ground_states import enumeration
from engine.ground_states.ranking import Ranked, best_first, ranked
from engine.ground_states.recombination import blocks_of, unfrustrated
from engine.ground_states.settings import Search
from engine.model import IsingModel
from engine.model.couplings import MAX_STRENGTH
from engine.progress import Job
from engine.runtime.arrays import Floats, Spins
from engine.runtime.streams import solver_stream
from engine.sampling.chains import Chains
from engine.sampling.lanes import LANES
from engine.sampling.network import network_of, update_seconds
from engine.sampling.tasks import Pulse, WorkMeter

HOT = COLD = 2.5
"""1/T rises geometrically from HOT/h₉₀ to COLD/h₁₀, where h are percentiles of the local fields in a quenched
state. Values from 2 to 3 did best on G14, and on glasses on cubic, Chimera, regular and complete graphs."""
FIRST_SWEEPS, LEAST_SWEEPS = 100, 10
GROWTH = math.sqrt(2)
LONG_RUNS = 24
"""Runs stop growing where the budget holds this many."""
CONFIRMATIONS = 10
"""The search ends early once so many runs have each reached the lowest energy."""
ROUNDING = 1e-12
"""Penalties within this share of each other are equal."""
_ENUMERATED_BLOCKS = 20
_LEVELS = 1.5
"""A run takes about this many times as long as its first annealing."""
_SETUP_SWEEPS, _SETUP_SECONDS = 50, 3e-3
"""What a run costs beside its sweeps."""
_QUENCH = 1e20
"""An inverse temperature at which no spin goes against its local field."""


class Searched(NamedTuple):
    lowest: Ranked
    found: int
    """The runs that reached the lowest penalty by themselves."""
    runs: int


def lowest(model: IsingModel, settings: Search, enough: float, job: Job) -> Searched:
    """The lowest states found. The search ends once one has a penalty of `enough` or less."""
    count, best = settings.count, ranked(model, [unfrustrated(model)], 1)
    reached: list[float] = []
    job.check()
    sweep_seconds = _LEVELS * LANES * model.n * update_seconds(model)
    lengths = list(_lengths(settings.max_work * SECONDS_PER_OPERATION, sweep_seconds))
    meter = WorkMeter(job, "annealing", _LEVELS * LANES * model.n * sum(lengths))

    def run(number: int, pulse: Pulse) -> Ranked:
        return _run(model, lengths[number], count, solver_stream(settings.seeds, number), pulse)

    def found() -> int:
        return sum(own <= best.penalties[0] * (1 + ROUNDING) for own in reached)

    rng = solver_stream(settings.seeds)
    runs = meter.map(run, len(lengths), lengths[0] * sweep_seconds + _SETUP_SECONDS)
    with closing(runs):  # type: ignore[type-var]
        while best.penalties[0] > enough or (count > 1 and not reached):
            if found() >= CONFIRMATIONS or (new := next(runs, None)) is None:
                break
            reached.append(float(new.penalties[0]))
            parents = ranked(model, [best.states[0], new.states[0]], 2).states
            children = _recombined(model, parents, lengths[0], count, rng, meter.pulse)
            best = ranked(model, [*best.states, *new.states, *children], count)
    if reached:  # Flipping blocks can leave single spins against their fields.
        start = best.states[0, :, None].astype(np.float32)
        chains = Chains(network_of(_normalised(model)), 1, rng, meter.pulse, init=start)
        best = ranked(model, [*best.states, _descend(chains)[0]], count)
    mirrors = -best.states[: 0 if model.fields.any() else count]
    best = best_first(model, [*best.states, *mirrors], partial(_flip, model), count, job)
    return Searched(best, found(), len(reached))


def _lengths(seconds: float, sweep_seconds: float) -> Iterator[int]:
    """The sweeps of each run, within a budget. There is always one."""
    left, setup = seconds / sweep_seconds, _SETUP_SWEEPS + _SETUP_SECONDS / sweep_seconds
    sweeps, longest = max(LEAST_SWEEPS, min(FIRST_SWEEPS, left - setup)), max(FIRST_SWEEPS, left / LONG_RUNS)
    while True:
        yield round(sweeps)
        left -= sweeps + setup
        if (sweeps := min(GROWTH * sweeps, longest)) + setup > left:
            return


def _run(model: IsingModel, sweeps: int, count: int, rng: np.random.Generator, pulse: Pulse) -> Ranked:
    if not model.edges.size:
        return ranked(model, [unfrustrated(model)], count)
    states = _anneal(model, sweeps, rng, pulse)
    return ranked(model, [*states[:count], *_recombined(model, states, sweeps, count, rng, pulse)], count)


def _recombined(
    model: IsingModel, states: Spins, sweeps: int, count: int, rng: np.random.Generator, pulse: Pulse
) -> Spins:
    if (blocks := blocks_of(model, states, pulse)) is None:
        return states[:1]
    pulse(0)
    if blocks.model.n <= _ENUMERATED_BLOCKS:
        return blocks.lift(enumeration.lowest(blocks.model, count, Job(1)).states)
    return blocks.lift(
        _run(blocks.model, max(sweeps // 2, min(sweeps, FIRST_SWEEPS)), count, rng, pulse).states
    )


def _anneal(model: IsingModel, sweeps: int, rng: np.random.Generator, pulse: Pulse) -> Spins:
    """A local minimum from each of 32 chains, the lowest first."""
    model = _normalised(model)
    pulse(0)
    chains = Chains(network_of(model), 1, rng, pulse)
    chains.advance(3, _QUENCH)
    fields = np.abs(_local_fields(model, chains.spins[0, :, 0].astype(np.int8)))
    weak, strong = _deciles(fields[fields > 1e-6])
    # The first tenth melts the spins that are held more strongly still.
    melting = np.geomspace(1 / max(fields.max(), strong), HOT / strong, sweeps // 10)
    for _ in chains.exponents(
        np.append(melting, np.geomspace(HOT / strong, COLD / weak, sweeps - len(melting)))
    ):
        pass
    return _descend(chains)


def _descend(chains: Chains) -> Spins:
    """The chains' states, the lowest first, once single flips no longer lower that one."""
    before, after = -math.inf, chains.advance(2, _QUENCH)
    while after.max() > before:
        before, after = after.max(), chains.advance(2, _QUENCH)
    states: Spins = chains.spins[0].astype(np.int8).T[np.argsort(-after, kind="stable")]
    return states


def _normalised(model: IsingModel) -> IsingModel:
    """In units of a weak spin's couplings. The kernel then takes float32, unless some are far stronger."""
    sizes = np.abs(model.weights)
    weak = _deciles(sizes)[0] * max(1, 2 * len(sizes) / model.n)
    unit = max(weak, 2 * max(sizes.max(initial=0), np.abs(model.fields).max()) / MAX_STRENGTH)
    return IsingModel.on_edges(model.edges, model.weights / unit, model.fields / unit)


def _deciles(values: Floats) -> tuple[float, float]:
    """The first and the last, from a sample; 1 if there are no values."""
    sample = np.sort(values[:: 1 + len(values) // 10_000]).tolist() or [1.0]
    return sample[len(sample) // 10], sample[9 * len(sample) // 10]


def _local_fields(model: IsingModel, state: Spins) -> Floats:
    (n, first, second), w = model.edges, model.weights
    return model.fields + np.bincount(first, w * state[second], n) + np.bincount(second, w * state[first], n)


def _flip(model: IsingModel, state: Spins, spin: int) -> tuple[Spins, Floats]:
    flipped = np.where(np.arange(model.n) == spin, -state, state)
    return flipped, 2 * flipped * _local_fields(model, flipped)
