"""The weight of a mode, by annealing from its own mean-field solution.

Along exp(t·S + (1 − t)·h·x), with h the mode's local fields, the mode is a fixed point of mean field at every
t, and every other one's bound gains on it only as t rises. So there is no transition on the way to it.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.counting.annealing.competing_modes import Modes
from engine.counting.annealing.regions import Basin, Region
from engine.counting.annealing.schedule import blind_schedule, blind_stages
from engine.counting.annealing.stratum import Stratum, blind_stratum
from engine.counting.annealing.suspects import Suspect
from engine.counting.ledger import Ledger
from engine.counting.replicas import log_mean
from engine.runtime.arrays import Floats

_SOFT = 1.0
"""The largest field of a soft anchor. It frees spins that move together, which mean field freezes."""
_CLEARLY = 2.0
"""The gain in log Z that shows another anchor to be better, however rough the two estimates are."""
_PASSES = 3
"""After the blind one. Each has four populations, of twice the work of those before."""
_GOOD_ENOUGH = 0.5


class Weight(NamedTuple):
    basin: Basin
    stratum: Stratum

    @property
    def log_z(self) -> float:
        return log_mean(self.stratum.log_zs)

    @property
    def error(self) -> float:
        """Three standard errors, and the amount by which the log of so noisy an estimate falls short."""
        stratum = self.stratum
        variance = max(stratum.lineage_variance(), float(np.var(stratum.whole_log_zs, ddof=1)))
        return 3 * math.sqrt(variance / len(stratum.log_zs)) + variance / 2 + stratum.profile.bridging_error()


def weighed(
    ledger: Ledger, suspect: Suspect, inherited: Floats, region: Region, bar: float, max_work: float
) -> Weight:
    """The part of Z in a suspect's basin and in `region`, measured until it is below `bar` or roughly known.

    Each of the suspect's basins is tried, and then a soft anchor. A poor anchor errs low, so the highest
    estimate is kept. `inherited` is the anchor that holds populations in `region`, if there is one.
    """
    schedule = blind_schedule(ledger.strength, blind_stages(ledger.strength))
    schedule = np.union1d(schedule, 1 - schedule[1::4])  # The anchor lets go as abruptly as the spins freeze.

    def tried(basin: Basin, limit: float) -> Weight:
        anchor = np.clip(basin.normal.astype(np.float64), -limit, limit)
        anchor = np.where(anchor == 0, inherited, anchor) if inherited.size else anchor
        stratum = blind_stratum(ledger, region.split(basin)[0], schedule, 1, anchor)
        return Weight(basin, _measured(ledger, stratum, 2))

    narrow, *wider = suspect.basins
    best = tried(narrow, math.inf)
    for other in (*(tried(basin, math.inf) for basin in wider), tried(narrow, _SOFT)):
        if other.log_z > best.log_z + min(_CLEARLY, (other.error + best.error) / 3):
            best = other
    for _ in range(_PASSES):
        last = best.stratum
        if best.log_z + best.error < bar or best.error < _GOOD_ENOUGH or 8 * last.work > max_work:
            break
        following = last.following(2 * last.work, last.region, Modes(suspect.point, []))
        best = Weight(best.basin, _measured(ledger, following, 4))
    return best


def _measured(ledger: Ledger, stratum: Stratum, populations: int) -> Stratum:
    for _ in range(populations):
        stratum.take(stratum.run(ledger.stream(), ledger.meter.pulse)[0])
    ledger.charge(populations * stratum.work)
    return stratum
