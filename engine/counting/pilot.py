"""How fast Glauber dynamics mixes at t = 1, for the estimators that are right only where it does."""

from functools import partial
from typing import NamedTuple

from engine.counting.ledger import Ledger
from engine.runtime.streams import solver_stream
from engine.sampling.burn_in import burn_in_for
from engine.sampling.ensemble import Ensemble

_CHAINS = 128
_SWEEPS = 64, 256, 1024, 4096
_DRAWS = 256
_BUDGET_SHARE = 0.02


class Relaxation(NamedTuple):
    sweeps: float
    """The sweeps that are worth one independent sample."""
    settling: int = 0
    """The sweeps after which chains from random starts agreed. They can linger in a mode of no weight."""
    failures: tuple[str, ...] = ()


def relaxation(ledger: Ledger) -> Relaxation:
    """Run ever longer chains from dispersed starts, until they agree or have had their share of work."""
    if not ledger.model.edges.size:
        return Relaxation(1.0)
    allowed = max(_BUDGET_SHARE * ledger.remaining, min(ledger.remaining / 3, 0.3 / ledger.update_seconds))
    slowest = 1.0
    for sweeps in _SWEEPS:
        work = _CHAINS * sweeps * ledger.model.n
        if work > (ledger.remaining / 2 if sweeps == _SWEEPS[0] else allowed):
            break
        burn_in, path = burn_in_for(ledger.model.n, _CHAINS, sweeps, _DRAWS), ledger.streams(1)
        ensemble = Ensemble(
            ledger.search, burn_in, partial(solver_stream, ledger.settings, path), ledger.meter
        )
        for _ in ensemble.map(lambda _number, run, _pulse: run(None)):
            pass
        ledger.spent += work
        failure, mixing = ensemble.failed_diagnostic(), ensemble.mixing
        # A light mode that holds chains only for a while shows in the shorter runs alone.
        slowest = max(slowest, mixing.inefficiency * burn_in.every if mixing else 1.0)
        if not failure:
            return Relaxation(slowest, sweeps // 2)
    if not ledger.spent:
        return Relaxation(1.0, 0, ("max_work is too small to check that Glauber dynamics mixes. Raise it.",))
    return Relaxation(1.0, 0, (f"{failure} This method is right only where they do. Use annealed.",))
