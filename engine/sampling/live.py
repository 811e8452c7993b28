"""One Glauber chain to watch."""

import numpy as np
from numpy.typing import ArrayLike

from engine.errors import ModelError
from engine.model import IsingModel
from engine.model.clamping import reduce
from engine.runtime.arrays import Floats, Spins
from engine.runtime.streams import solver_stream
from engine.sampling.chains import Chains
from engine.sampling.network import network_of
from engine.settings import SeededSettings


class LiveChain:
    """A chain that starts from `spins`, or at random, and advances on demand. Clamped spins stay put."""

    def __init__(self, model: IsingModel, seed: int = 0, spins: ArrayLike | None = None) -> None:
        reduction = reduce(model)
        self._held = np.zeros(model.n, np.int8) if reduction.held is None else reduction.held.astype(np.int8)
        self._chains = None
        if spins is not None and (np.shape(spins) != (model.n,) or not np.all(np.abs(spins) == 1)):
            raise ModelError(f"spins must hold +1 or -1 for each of {model.n:,} spins.")
        if reduction.free is not None:
            rng = solver_stream(SeededSettings.parse({"seed": seed}, "LiveChain"))
            self._chains = Chains(network_of(reduction.free), 1, rng, lambda _updates: None)
            if spins is not None:
                self._chains.spins[0, :, 0] = np.asarray(spins)[self._held == 0]

    @property
    def spins(self) -> Spins:
        """A copy of the present state."""
        spins = self._held.copy()
        if self._chains:
            spins[self._held == 0] = self._chains.spins[0, :, 0]
        return spins

    def advance(self, sweeps: int) -> Floats:
        """Sweep, and return the mean spin after each sweep."""
        totals = np.full(sweeps, float(self._held.sum()))
        if self._chains and sweeps:
            totals += np.concatenate(
                [states[:, 0, :, 0].sum(axis=1) for states, _ in self._chains.draws(sweeps)]
            )
        return np.asarray(totals / len(self._held))
