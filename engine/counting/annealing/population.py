"""One population, annealed from t = 0 to t = 1.

At each stage the weights are multiplied by exp(δ·S), and their mean estimates Z(t + δ) / Z(t). If they have
grown uneven, the population is resampled. Then every member moves. The product of the means is unbiased for
Z(1) / Z(0), whether or not the moves mix.

A population may be anchored in a mode by fields h. It then follows p_t ∝ exp(t·S + (1 − t)·h·x), from
independent spins in those fields, and S − h·x takes the place of S in all of the above.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.runtime.arrays import Floats, Indices, Singles
from engine.runtime.compiled import inline, kernel, summing_kernel
from engine.runtime.elementary import exp
from engine.sampling import moves
from engine.sampling.chains import blocks_in_slice
from engine.sampling.float32_math import Noise, new_noise
from engine.sampling.lanes import LANES, Lanes, convert, load, rows_of_lanes, store
from engine.sampling.meter import Pulse
from engine.sampling.moves import SWEEP, Move
from engine.sampling.moves.cluster_flips import NO_FLIPS
from engine.sampling.network import Network

RESAMPLE_BELOW = 0.7
"""The effective size, as a share of the population, under which it is resampled."""

LOG_RATIO, MEAN, VARIANCE, CHANGE, JUMP_CHANGE, JUMP_DRIFT = COLUMNS = range(6)
"""A track's columns: a stage's estimate; S's mean and variance; half its mean squared change, in all the
stage's moves and in its jumps alone; and its mean change in those jumps."""
_COPIED_SITES = 16
"""Resampling copies this many sites of every member before it moves on, so that they stay in the cache."""


class AnnealingPlan(NamedTuple):
    """Stage 0 draws independent spins, and each later stage ends at its `schedule` value."""

    schedule: Floats
    blocks: int
    jump: Move = NO_FLIPS
    """A move across barriers, which is watched for drift."""
    jump_every: int = 1
    """It is made at every this many stages, counted back from the last."""
    anchor: Floats = np.zeros(0)
    """The fields h, or none."""
    move: Move = SWEEP
    """Made at every stage."""

    def log_z_start(self, n: int) -> float:
        """log Z(0)."""
        return float(np.logaddexp(self.anchor, -self.anchor).sum()) if self.anchor.size else n * math.log(2)

    def work(self, n: int) -> int:
        stages = len(self.schedule)
        return (
            self.blocks
            * LANES
            * (self.move.work(n) * stages + self.jump.work(n) * -(-stages // self.jump_every))
        )


class Population(NamedTuple):
    spins: Singles
    exponents: Floats
    earlier: Floats
    """S before the present stage's moves."""
    log_weights: Floats
    weights: Floats
    """Both are scaled so that the weights' mean is one."""
    lineages: Indices
    """Each member's ancestor at t = 0."""
    track: Floats

    def effective_lineages(self) -> float:
        shares = np.bincount(self.lineages, self.weights) / len(self.weights)
        return 1 / float(shares @ shares)

    def drawn(self, rng: np.random.Generator) -> Singles:
        """One block of members, drawn by their weights."""
        marks = (np.arange(LANES) + rng.random()) * (len(self.weights) / LANES)
        blocks, lanes = np.divmod(self.weights[:-1].cumsum().searchsorted(marks), LANES)
        return np.asarray(self.spins[blocks, :, lanes].T)


def anneal(network: Network, plan: AnnealingPlan, rng: np.random.Generator, pulse: Pulse) -> Population:
    size, stages = plan.blocks * LANES, len(plan.schedule)
    population = Population(
        spins=rows_of_lanes(plan.blocks, network.n),
        exponents=np.zeros(size),
        earlier=np.zeros(size),
        log_weights=np.zeros(size),
        weights=np.ones(size),
        lineages=np.arange(size, dtype=np.uint32),
        track=np.zeros((stages, len(COLUMNS))),
    )
    network = network._replace(bias=np.zeros_like(network.bias))  # which changes with t
    noise, offsets = new_noise(rng), rng.random(stages)
    steps, work = stages * plan.blocks, plan.work(network.n)
    length = max(1, blocks_in_slice(network) * steps * LANES * network.n // work)
    for first in range(0, steps, length):
        last = min(first + length, steps)
        _advance(network, plan, population, noise, offsets, first, last)
        pulse(work * (last - first) / steps)
    return population


@kernel
def _advance(
    network: Network,
    plan: AnnealingPlan,
    population: Population,
    noise: Noise,
    offsets: Floats,
    first: int,
    last: int,
) -> None:
    """Steps `first` to `last`, where a step moves one block at one stage."""
    gains = np.empty(LANES)
    for step in range(first, last):
        stage, block = divmod(step, plan.blocks)
        t, row = plan.schedule[stage], population.track[stage]
        if block == 0 and stage > 0:
            row[LOG_RATIO], evenness = _reweigh(population, t - plan.schedule[stage - 1])
            if evenness < RESAMPLE_BELOW:
                _resample(population, offsets[stage])
        if block == 0:
            for i in range(len(plan.anchor)):
                network.bias[i] = (1 - t) * plan.anchor[i]
        spins, exponents = population.spins[block], population.exponents[block * LANES :]
        moves.step(plan.move, network, spins, noise, t, exponents)
        before = load(exponents, 0) - _overlap(plan.anchor, spins)
        if (len(plan.schedule) - 1 - stage) % plan.jump_every:
            store(exponents, 0, before)
        else:
            moves.step(plan.jump, network, spins, noise, t, exponents)
            store(exponents, 0, load(exponents, 0) - _overlap(plan.anchor, spins))
            store(gains, 0, load(exponents, 0) - before)
            for lane in range(LANES):
                share = population.weights[block * LANES + lane] / len(population.weights)
                row[JUMP_CHANGE] += share * gains[lane] ** 2 / 2
                row[JUMP_DRIFT] += share * gains[lane]
        if block == plan.blocks - 1:
            row[MEAN], row[VARIANCE], row[CHANGE] = _observe(population)


@inline
def _overlap(fields: Floats, spins: Singles) -> Lanes:
    overlap = convert(0, np.float64)
    for i in range(len(fields)):
        overlap += fields[i] * convert(load(spins, i), np.float64)
    return overlap


@summing_kernel
def _reweigh(population: Population, step: float) -> tuple[float, float]:
    """Multiply the weights by exp(step·S). Returns the log of their mean, and the effective size's share."""
    logs, weights, size = population.log_weights, population.weights, len(population.weights)
    for c in range(size):
        logs[c] += step * population.exponents[c]
    top = logs[0]
    for c in range(size):
        top = max(top, logs[c])
    total = squares = 0.0
    for c in range(size):
        weights[c] = exp(logs[c] - top)
        total += weights[c]
        squares += weights[c] * weights[c]
    log_mean, scale = top + math.log(total / size), size / total
    for c in range(size):
        logs[c] -= log_mean
        weights[c] *= scale
    return log_mean, total * total / (squares * size)


@kernel
def _resample(population: Population, offset: float) -> None:
    """Systematic resampling, in place: a member's further copies take the places of those that get none."""
    size, n = len(population.weights), population.spins.shape[1]
    copies = np.empty(size, np.int64)
    reached, placed = offset, 0
    for c in range(size):
        reached += population.weights[c]
        copies[c] = (min(int(reached), size) if c < size - 1 else size) - placed
        placed += copies[c]
        population.weights[c], population.log_weights[c] = 1.0, 0.0
    sources, places = np.empty(size, np.uint32), np.empty(size, np.uint32)
    vacant = moves = 0
    for c in range(size):
        for _ in range(copies[c] - 1):
            while copies[vacant] != 0:
                vacant += 1
            population.earlier[vacant], population.lineages[vacant] = (
                population.earlier[c],
                population.lineages[c],
            )
            sources[moves] = c // LANES * n * LANES + c % LANES
            places[moves] = vacant // LANES * n * LANES + vacant % LANES
            vacant, moves = vacant + 1, moves + 1
    _copy_members(population.spins.reshape(-1), n, sources[:moves], places[:moves])


@kernel
def _copy_members(spins: Singles, n: int, sources: Indices, places: Indices) -> None:
    """Members are given by the position of their first spin in the flattened blocks."""
    for first in range(0, n, _COPIED_SITES):
        for move in range(len(sources)):
            for i in range(first, min(first + _COPIED_SITES, n)):
                spins[places[move] + np.uint32(i * LANES)] = spins[sources[move] + np.uint32(i * LANES)]


@summing_kernel
def _observe(population: Population) -> tuple[float, float, float]:
    weights, exponents, earlier = population.weights, population.exponents, population.earlier
    origin, mean, square, jump = exponents[0], 0.0, 0.0, 0.0
    for c in range(len(weights)):
        mean += weights[c] * (exponents[c] - origin)
        square += weights[c] * (exponents[c] - origin) ** 2
        jump += weights[c] * (exponents[c] - earlier[c]) ** 2
    for c in range(len(weights)):
        earlier[c] = exponents[c]
    mean /= len(weights)
    return origin + mean, max(0.0, square / len(weights) - mean * mean), jump / (2 * len(weights))
