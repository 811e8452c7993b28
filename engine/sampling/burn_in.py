"""How a chain is run: a dispersed start, half the sweeps as burn-in, and two halves to compare."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine.runtime.arrays import Floats, Singles
from engine.runtime.compiled import kernel
from engine.sampling.chains import CACHED_SITES, Chains
from engine.sampling.diagnostics import Spread, spread_of
from engine.sampling.lanes import LANES, MIRROR, convert, load, rows_of_lanes, store

MIN_SWEEPS = 8
"""Fewer leave under two draws in each half, from which nothing can be judged."""
_WANTED_TASKS = 32
"""To share among threads. It cannot follow `workers`, since each task has a random stream of its own."""
_TASK_UPDATES = 2**21
"""In a smaller task, the calls from Python take longer than the sweeps."""

Observe = Callable[[Singles], None]
"""Sees the kept draws, as `[block, site, lane]`."""


class BurnIn(NamedTuple):
    """`tasks` batches of at most `batch` blocks. Each ends with twice `draws` draws, `every` sweeps apart."""

    blocks: int
    batch: int
    sweeps: int
    draws: int
    every: int

    @property
    def tasks(self) -> int:
        return -(-self.blocks // self.batch)

    def blocks_of(self, task: int) -> int:
        return min(self.batch, self.blocks - task * self.batch)

    def run(self, chains: Chains, ordered: Singles, observe: Observe | None, mirror: bool) -> Spread | None:
        """Take the chains through all the sweeps. R-hat also sees their overlap with the state `ordered`."""
        quench = self.sweeps // 10
        chains.advance(quench)
        if mirror:  # Random starts can all fall into one mode. Its mirror image is the likeliest other.
            chains.spins *= MIRROR
        chains.advance(self.sweeps - quench - 2 * self.draws * self.every)
        if self.draws:
            return self._half(chains, ordered, observe).joined(self._half(chains, ordered, observe))
        if observe:
            observe(chains.spins)
        return None

    def _half(self, chains: Chains, ordered: Singles, observe: Observe | None) -> Spread:
        """The spread of every spin, of the overlap and of S."""
        blocks, n, _ = chains.spins.shape
        sums, collective = rows_of_lanes(blocks, n), np.zeros((2, blocks, 2, LANES))
        seen = 0
        for states, exponents in chains.draws(self.draws, self.every):
            _tally(states, exponents, ordered, seen, sums, collective)
            seen += len(states)
            if observe:
                observe(states.reshape(-1, n, LANES))
        overlaps = collective[0, :, :1]
        # With no field x and −x are alike, so each series is judged in the orientation nearer to `ordered`.
        signs = np.where(overlaps < 0, -1, 1) if chains.network.symmetric else np.ones(1)
        overlaps *= signs
        sums *= (signs / self.draws).astype(np.float32)
        spins, both = spread_of(sums), spread_of(collective[0], collective[1] / self.draws)
        return Spread(
            spins.series, *(np.concatenate(parts) for parts in zip(spins[1:], both[1:], strict=True))
        )


def burn_in_for(n: int, chains: int, sweeps: int, max_draws: int) -> BurnIn:
    blocks = -(-chains // LANES)
    worthwhile = min(blocks // 2, _TASK_UPDATES // (LANES * n * sweeps))
    batch = max(1, min(CACHED_SITES // n, max(worthwhile, blocks // _WANTED_TASKS)))
    every = max(1, -(-(sweeps // 4) // max_draws))
    return BurnIn(blocks, batch, sweeps, sweeps // 4 // every if sweeps >= MIN_SWEEPS else 0, every)


@kernel
def _tally(
    states: Singles, exponents: Floats, ordered: Singles, seen: int, sums: Singles, collective: Floats
) -> None:
    """Add the spins to `sums`. `collective` follows the mean and scatter of the overlap and S (Welford)."""
    draws, blocks, n, _ = states.shape
    for draw in range(draws):
        for block in range(blocks):
            overlap = convert(0, np.float32)
            for i in range(n):
                spin = load(states, (draw * blocks + block) * n + i)
                store(sums, block * n + i, load(sums, block * n + i) + spin)
                overlap += ordered[i] * spin
            values = convert(overlap, np.float64), load(exponents, draw * blocks + block)
            for quantity in range(2):
                row, value = 2 * block + quantity, values[quantity]
                step = value - load(collective, row)
                mean = load(collective, row) + step / (seen + draw + 1)
                store(collective, row, mean)
                scatter = 2 * blocks + row
                store(collective, scatter, load(collective, scatter) + step * (value - mean))
