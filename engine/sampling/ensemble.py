"""Independent Glauber chains, run as tasks and judged together."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import TypeAlias, TypeVar

import numpy as np

from engine.runtime.arrays import Floats, Singles
from engine.sampling.burn_in import MIN_SWEEPS, BurnIn, Observe
from engine.sampling.chains import Chains, drawn
from engine.sampling.diagnostics import ChainDiagnostics, Spread
from engine.sampling.lanes import LANES
from engine.sampling.modes.metastability import LEAST_WINDOW, WINDOWS, Reference, stuck_spins
from engine.sampling.modes.search import ModeSearch, distinct
from engine.sampling.tasks import Pulse, WorkMeter

Outcome = TypeVar("Outcome")

Run: TypeAlias = Callable[[Observe | None], Singles]
"""Runs a task's chains, and returns their final states."""

HIDDEN_MODE = "The chains have not mixed: others, started in a mode that these lack, never join them."
TOO_FEW_SWEEPS = f"There are too few sweeps to tell whether the chains have mixed. Use {MIN_SWEEPS} or more."
_KEPT_BLOCKS = 4
"""Of final states, against which a chain that starts in another mode is compared."""


class Ensemble:
    """The chains of `burn_in`. Task k draws from `stream(k)`.

    They take the rows of `init` in turn, as the means from which to draw a start.
    """

    def __init__(
        self,
        search: ModeSearch,
        burn_in: BurnIn,
        stream: Callable[[int], np.random.Generator],
        meter: WorkMeter,
        init: Floats | None = None,
    ) -> None:
        self._search = search
        self._burn_in = burn_in
        self._stream = stream
        self._meter = meter
        self._init = init
        self._spread: Spread | None = None
        self._final_samples: list[Singles] = []

    @property
    def mixing(self) -> ChainDiagnostics | None:
        return self._spread and self._spread.mixing(self._burn_in.draws)

    def map(self, task: Callable[[int, Run, Pulse], Outcome]) -> Iterator[Outcome]:
        """`task(number, run, pulse)` for each batch of chains, in order."""
        network, burn_in, ordered = self._search.network, self._burn_in, self._search.ordered_state

        def whole(number: int, pulse: Pulse) -> tuple[Outcome, Spread | None, Singles]:
            rng, spreads = self._stream(number), []
            chains = Chains(network, burn_in.blocks_of(number), rng, pulse, init=self._starts(number, rng))

            def run(observe: Observe | None) -> Singles:
                spreads.append(burn_in.run(chains, ordered, observe, mirror=self._init is None))
                if network.symmetric:
                    chains.spins *= rng.choice(np.array([-1, 1], np.float32), (len(chains.spins), 1, LANES))
                return chains.spins

            return task(number, run, pulse), spreads[0], chains.spins

        seconds = burn_in.batch * LANES * network.n * burn_in.sweeps * network.update_seconds
        for outcome, spread, spins in self._meter.map(whole, burn_in.tasks, seconds):
            self._spread = self._spread.joined(spread) if self._spread and spread else spread
            if not self._search.unimodal:
                self._final_samples.extend(spins[: _KEPT_BLOCKS - len(self._final_samples)])
            del spins  # or the next task would run beside them
            yield outcome

    def failed_diagnostic(self) -> str | None:
        """Why the chains cannot be trusted, once they have run. Uncoupled spins mix in one sweep."""
        if not self._search.network.neighbours.size:
            return None
        if self._spread is None:
            return TOO_FEW_SWEEPS
        if not (mixing := self._spread.mixing(self._burn_in.draws)).mixed:
            return mixing.complaint()
        return HIDDEN_MODE if not self._search.unimodal and self._lacks_a_mode(self._spread) else None

    def _starts(self, task: int, rng: np.random.Generator) -> Singles | None:
        if self._init is None:
            return None
        rows, blocks = self._init.reshape(-1, self._search.network.n), self._burn_in.blocks_of(task)
        chains = task * self._burn_in.batch * LANES + np.arange(blocks * LANES).reshape(blocks, LANES)
        return drawn(rows[chains % len(rows)].mT, rng)

    def _lacks_a_mode(self, spread: Spread) -> bool:
        search, blocks, typical = self._search, self._final_samples, self._final_samples[0]
        network, window = search.network, max(LEAST_WINDOW, self._burn_in.sweeps // WINDOWS)
        while len(blocks) < _KEPT_BLOCKS:  # Few chains are made to give as many states as the usual number.
            chains = Chains(network, 1, search.rng, search.pulse, init=blocks[-1])
            chains.advance(window)
            blocks.append(chains.spins[0])
        reference = Reference(np.hstack(blocks), spread.mean[: network.n])
        return any(
            stuck_spins(network, points, reference, window, search.rng, search.pulse).any()
            for points in distinct(chain(search.fixed_points(typical), search.planted_points(typical)))
        )
