"""One Glauber chain to watch."""

import numpy as np

from engine.model import IsingModel
from engine.model.clamping import reduce
from engine.model.states import checked_init
from engine.runtime.arrays import Floats, Spins
from engine.runtime.streams import solver_stream
from engine.sampling.chains import Chains
from engine.sampling.network import network_of
from engine.settings import SeededSettings


class LiveChain:
    """A chain that starts from `spins`, or at random, and advances on demand. Clamped spins stay put."""

    def __init__(self, model: IsingModel, seed: int = 0, spins: Spins | None = None) -> None:
        self._reduction, self._chains = reduce(model), None
        if free := self._reduction.free:
            rng = solver_stream(SeededSettings(seed=seed))
            self._chains = Chains(network_of(free), 1, rng, lambda _updates: None)
            if spins is not None:
                self._chains.spins[0, :, 0] = checked_init(spins, model)

    @property
    def spins(self) -> Spins:
        """A copy of the present state."""
        free = self._chains.spins[0, :, 0] if self._chains else np.empty(0)
        return self._reduction.lift_states(free.astype(np.int8))

    def advance(self, sweeps: int) -> Floats:
        """Sweep, and return the mean spin after each sweep."""
        model = self._reduction.whole
        totals = np.full(sweeps, float(sum(model.clamps.values())))
        if self._chains and sweeps:
            totals += np.concatenate(
                [states[:, 0, :, 0].sum(axis=1) for states, _ in self._chains.draws(sweeps)]
            )
        return np.asarray(totals / model.n)
