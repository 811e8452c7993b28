"""After a round: which modes need populations of their own, and how much weight may still be missing."""

import math
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from engine.counting.annealing.regions import Region, fitted
from engine.counting.annealing.stratum import Stratum
from engine.counting.annealing.suspects import Suspect, suspects
from engine.counting.annealing.weighing import Weight, weighed
from engine.counting.ledger import Ledger
from engine.counting.replicas import log_mean
from engine.runtime.arrays import Singles
from engine.sampling.lanes import LANES

MAX_STRATA = 16
_NEGLIGIBLE = 1 / 8
"""The share of Z, in units of epsilon, that is added to the errors instead of being annealed. It raises the
variance by 7%."""
_SCARCE = 0.05
"""The part of its predicted share under which a mode counts as lacking."""
_FEW_STATES = 16
"""Fewer in a mode are likely to be the offspring of one or two."""
_LIKELY, _UNLIKELY = 8, 2
"""The weighings for a stratum: of modes that mean field gives some weight, and of those it may underrate."""
_AUDIT_SHARE = 0.03
"""The work that one weighing may take, for each update of the round."""
_MAX_ERROR = 2.0
"""A mode that no state is in gets the benefit of the doubt: by Markov's inequality, even a rough weighing is
unlikely to be e² times too high."""


class Portion(NamedTuple):
    """A stratum of the next round."""

    source: Stratum
    """Whose populations it is planned from."""
    region: Region
    share: float
    """Of Z."""


class RareMode(NamedTuple):
    share: float
    """The part of Z in it that the populations may lack."""
    states: Singles


class Audit:
    """Weighs each stratum's suspects, and splits off those that its populations lack."""

    def __init__(self, ledger: Ledger, thorough: bool) -> None:
        self.parts: list[Portion] = []
        self.lacking = 0.0
        """The share of Z that is known to be left out."""
        self.glimpsed = 0.0
        """The largest share of a mode that only a few states are in, too few for their spread to show it."""
        self.unweighed = False
        """Whether a mode of some weight is left with no stratum."""
        self.rare: list[RareMode] = []
        """The modes that are lacking or glimpsed, and that no stratum of their own holds."""
        self.overlooked = False
        """Whether there were more suspects than could be weighed."""
        self._ledger = ledger
        self._thorough = thorough
        self._negligible = _NEGLIGIBLE * ledger.settings.epsilon
        self._log_z = self._work = 0.0
        self._room = 0

    def examine(self, strata: list[Stratum], log_z: float) -> None:
        self._log_z, self._room = log_z, MAX_STRATA - len(strata)
        self._work = _AUDIT_SHARE * sum(stratum.work * len(stratum.log_zs) for stratum in strata)
        for stratum in strata:
            rest = Portion(stratum, stratum.region, self._share(stratum.log_zs))
            for suspect in self._worth_weighing(rest, self._work / (6 * len(strata))):
                if rest.region.holds(suspect.point):
                    rest = self._split_if_lacking(rest, suspect)
            self.parts.append(rest)
        self.lacking += sum(self._lost(*pair) for pair in permutations(strata, 2))
        self.unweighed |= self.lacking > 3 * self._negligible

    def unseen(self, stratum: Stratum, chance: float) -> list[RareMode]:
        """The `rare` modes and, of those too light to be weighed, the one that may add most to a variance.

        That has mean field's odds, up to the `chance` from which the populations would hold it.
        """
        modes = stratum.modes.competitors
        if not (light := np.flatnonzero(modes.hopes <= math.log(self._negligible))).size:
            return self.rare
        mode = modes.taken(light[[np.argmax(modes.gains[light] + 2 * np.log(modes.sizes[light]))]])
        states = stratum.final_samples[:, :LANES].copy()
        states[mode.members] = np.copysign(1, mode.means)[:, None]
        return [*self.rare, RareMode(min(math.exp(mode.gains[0]), chance), states)]

    def _worth_weighing(self, part: Portion, work: float) -> list[Suspect]:
        """While a stratum fails its diagnostics, more work may yet bring in any mode that rises early."""
        ledger, stratum, competitors = self._ledger, part.source, part.source.modes.competitors
        outweighed = stratum.modes.bound(ledger.network) > log_mean(stratum.whole_log_zs) + 1
        settled = outweighed or not stratum.failed_diagnostic()
        if not (settled or (competitors.rising | competitors.falling).any()):
            return []
        least = math.log(self._negligible / max(part.share, self._negligible))
        # The longer search is for a round that may be the last.
        thorough = self._thorough or ledger.met or ledger.spent > ledger.budget / 20
        possible = (competitors.hopes > least) & (competitors.rising | settled)
        probable = possible & (competitors.rising | (competitors.gains >= least))
        likely: list[Suspect] = []
        unlikely: list[Suspect] = []

        def wanted() -> NDArray[np.bool_]:
            return possible if thorough and len(unlikely) <= _UNLIKELY else probable

        for suspect in suspects(ledger, stratum.modes, stratum.final_samples, work * thorough, wanted):
            scarce = suspect.log_odds >= least and suspect.share < _SCARCE * expit(suspect.log_odds)
            if suspect.rises or (settled and scarce):
                likely.append(suspect)
            elif settled and thorough and suspect.share < expit(suspect.hope):
                unlikely.append(suspect)
        # Past those that are weighed, mean field's word is taken for rising modes that no state is in.
        absent = [suspect.log_odds for suspect in likely[_LIKELY:] if suspect.rises and not suspect.share]
        self.lacking += part.share * float(expit(absent).sum())
        self.overlooked |= len(likely) > _LIKELY or len(unlikely) > _UNLIKELY
        return likely[:_LIKELY] + unlikely[:_UNLIKELY]

    def _split_if_lacking(self, rest: Portion, suspect: Suspect) -> Portion:
        """The rest of a stratum, less the suspect's basin if it weighs more than the populations give it."""
        ledger, stratum, states = self._ledger, rest.source, rest.source.final_samples
        bar = self._log_z + math.log(self._negligible + suspect.share * self._share(stratum.whole_log_zs))
        work = max(self._work, _AUDIT_SHARE * ledger.budget / 100)
        each = self._share_of_a_state(stratum)
        for weight in weighed(ledger, suspect, stratum, rest.region, bar, work):
            count = int(weight.stratum.region.contains(states).sum())
            own, held = self._share(weight.stratum.log_zs), each * count
            error = weight.error + stratum.error() if count else min(weight.error, _MAX_ERROR)
            if own * math.exp(-error) > held + each * math.sqrt(count):
                return self._made_up(rest, weight, own, held)
            if count < _FEW_STATES:
                self.rare.append(RareMode(min(own, self._negligible), weight.stratum.final_samples))
                self.glimpsed = max(self.glimpsed, self.rare[-1].share)
                break
        return rest

    def _made_up(self, rest: Portion, weight: Weight, own: float, held: float) -> Portion:
        """Count a mode's `own` share of Z, less what is `held`, as error; or else split its basin off."""
        stratum, states = rest.source, weight.stratum.final_samples
        if self.lacking + own - held <= self._negligible:
            self.rare.append(RareMode(own - held, states))
            self.lacking += own - held
            return rest
        if not self._room:
            self.unweighed = True
            return rest
        within, without = rest.region.split(fitted(weight.basin, states, stratum.final_samples))
        self.parts.append(Portion(weight.stratum, within, own))
        self._room -= 1
        return Portion(stratum, without, max(rest.share - held, rest.share / 100))

    def _lost(self, visitor: Stratum, owner: Stratum) -> float:
        """The share of Z that one stratum's populations find in another's region, and that its own do not.

        Half of the visitor's states there give the direction in which they differ from the owner's, and the
        other half a median along it. Past that, the owner should find at least half as much weight.
        """
        strays, home = (s.final_samples[:, owner.region.contains(s.final_samples)] for s in (visitor, owner))
        found = self._share_of_a_state(visitor) * len(strays.T)
        if len(strays.T) < 2 or not home.size:
            return found
        direction = strays[:, ::2].mean(axis=1) - home.mean(axis=1)
        beyond = int(np.count_nonzero(direction @ home >= np.median(direction @ strays[:, 1::2])))
        return max(0.0, found - 4 * self._share(owner.log_zs) * beyond / len(home.T))

    def _share(self, log_zs: list[float]) -> float:
        return math.exp(min(log_mean(log_zs) - self._log_z, 50.0))

    def _share_of_a_state(self, stratum: Stratum) -> float:
        return self._share(stratum.whole_log_zs) / len(stratum.final_samples.T)
