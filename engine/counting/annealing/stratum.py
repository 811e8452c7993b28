"""Annealing for one region's part of Z: a plan, what its populations showed, and the next plan."""

import math
import statistics
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from engine.counting.annealing.competing_modes import Modes, compared
from engine.counting.annealing.population import LOG_RATIO, AnnealingPlan, Population, anneal
from engine.counting.annealing.regions import Region
from engine.counting.annealing.schedule import Profile, with_approach
from engine.counting.ledger import Ledger
from engine.counting.replicas import REPLICAS, independent_samples, replica_variance
from engine.runtime.arrays import Floats, Singles, Spins
from engine.sampling.lanes import LANES
from engine.sampling.moves import Move
from engine.sampling.moves.swendsen_wang import SwendsenWang
from engine.sampling.tasks import Pulse

MIN_LINEAGES = 10.0
"""The effective ancestors that a population needs. With fewer, its Z has too heavy a tail."""
POPULATION_SITES = 2**19
"""Sites over all of a population's blocks: 64 MB."""
_STRAYING = 0.02
"""The share of final states outside the region from which a failing stratum is steered back."""
_STEERING = 20.0
"""The log odds against straying at t = 0. Half are left at t = ½, which no population overcomes."""
_MAX_BLOCKS = 4096
_NOTHING = 1e-100
"""The share of a population that stands for none, so that logs stay finite."""
_SEARCH_SHARE = 0.003
"""The search's updates for each of the populations'. Comparing its points takes several times as long."""
_SEARCH_SWEEPS = 24
_QUENCH_SHARE = 0.1
"""Of the budget, the most that the search for a planted state may take."""
_STAGE_POWERS = 0.55, 0.4
"""Further work goes to the schedule with this power, and to the population with the rest. The second is for
rugged models, where sweeps are of less use than members."""
_FLIP_SWEEPS = 4
"""The most that one try of all the clusters may cost."""
_FLIP_SHARES = 0.06, 0.7
"""The work on clusters for each unit on sweeps: at first, and once sweeps alone have proved slow."""
_HELPFUL = 0.07
"""The share of S's movement that flips must cause, for each sweep's worth of cost, to be of use."""
_SLOW = 12.0
"""Sweeps for each independent sample, from which they count as slow."""
_CRITICAL = 7.0
"""The same, from which Swendsen–Wang moves pay. They saved up to 2.3 times above it, and nothing below."""
_SWENDSEN_WANG_SHARE = 0.5
"""Their work for each unit on sweeps. On the critical 32×32 torus, 0.25 to 1 did about equally well."""
_LONG_SECONDS = 0.25
"""A shorter run is not worth compiling them for."""


class PopulationSummary(NamedTuple):
    """What is kept of one population."""

    log_z: float
    """The log of an unbiased estimate of the region's part of Z."""
    whole_log_z: float
    """The same for all the states that the population reached."""
    track: Floats
    lineages: float
    final_samples: Spins
    """One block of final states, in the region or not, drawn by their weights."""


class Stratum:
    """One region of states, the plan for annealing it, and what the populations of that plan have shown."""

    def __init__(
        self,
        ledger: Ledger,
        region: Region,
        plan: AnnealingPlan,
        needs_flips: bool = False,
        blind: bool = False,
    ) -> None:
        self.region = region
        self.plan = plan
        self.needs_flips = needs_flips
        self.work = plan.work(ledger.model.n)
        self.profile = Profile(plan)
        self.log_zs: list[float] = []
        self.whole_log_zs: list[float] = []
        self._ledger = ledger
        self._log_z_start = plan.log_z_start(ledger.model.n)
        self.blind = blind
        """Whether its schedule knows only the size of the couplings."""
        self._lineages: list[float] = []
        self._final_samples: list[Spins] = []

    @property
    def rough(self) -> bool:
        """Whether some step is too long for the weights to bridge."""
        return bool(self.profile.coarse().any())

    @property
    def lineages(self) -> float:
        return statistics.median(self._lineages)

    def run(self, rng: np.random.Generator, pulse: Pulse) -> tuple[PopulationSummary, Population]:
        """One population, whose weights end as zero outside the region. Several threads call this at once."""
        population = anneal(self._ledger.network, self.plan, rng, pulse)
        log_ratio = float(population.track[1:, LOG_RATIO].sum())
        log_z = whole = self._log_z_start + log_ratio
        drawn = population.drawn(rng.random()).astype(np.int8, order="C")
        lineages = population.effective_lineages()
        if any(self.region):
            weights = population.weights * self.region.contains(population.spins).ravel()
            if (share := float(weights.mean())) > _NOTHING:
                population.weights[:] = weights / share
            log_z += math.log(max(share, _NOTHING))
            if self.region.inside:  # An anchor must keep the population in its basin.
                lineages = population.effective_lineages() if share > _NOTHING else 1.0
        return PopulationSummary(log_z, whole, population.track, lineages, drawn), population

    def take(self, outcome: PopulationSummary) -> float:
        """Learn from a population, and return its log Z. A blind plan's is bridged across coarse steps."""
        self.profile.add(outcome.track)
        self._lineages.append(outcome.lineages)
        if len(self._final_samples) * self._ledger.model.n < POPULATION_SITES:
            self._final_samples.append(outcome.final_samples)
        bridge = 0.0
        if self.blind:
            bridge = float((self.profile.bridged(outcome.track) - outcome.track[1:, LOG_RATIO]).sum())
        self.log_zs.append(outcome.log_z + bridge)
        self.whole_log_zs.append(outcome.whole_log_z + bridge)
        return self.log_zs[-1]

    def measured(self, populations: int) -> "Stratum":
        """Itself, after so many populations that are no part of a round."""
        summaries = self._ledger.replicas(lambda rng, pulse: self.run(rng, pulse)[0], populations, self.work)
        for summary in summaries:
            self.take(summary)
        self._ledger.charge(populations * self.work)
        return self

    def following(self, work: float, region: Region, modes: Modes) -> "Stratum":
        """The next plan, with about `work` updates in a population, and with flips between `modes`."""
        n, length = self._ledger.model.n, self.profile.length()
        needs_flips = self.needs_flips or self._calls_for_flips(modes)
        jump: Move = modes.flips(room=_FLIP_SWEEPS * n)
        share = _FLIP_SHARES[needs_flips]
        if self._calls_for_swendsen_wang():
            jump, share, needs_flips = SwendsenWang(), _SWENDSEN_WANG_SHARE, False
        jump_every = max(1, math.ceil(jump.work(n) / (share * self.plan.stage_work(n))))
        sweeps = work / (LANES * (self.plan.stage_work(n) + jump.work(n) / jump_every))
        anchor = self._anchor(region, modes.best)
        hold = float(np.abs(anchor).max(initial=0))
        fewest = 2 + 2 * length + 2 * math.log1p(hold)
        blocks = 2 * (sweeps / (2 * fewest)) ** (1 - _STAGE_POWERS[needs_flips])
        blocks = max(1, int(min(blocks, POPULATION_SITES // n, _MAX_BLOCKS)))
        schedule = self.profile.placed(int(max(fewest, sweeps / blocks - 1)), self._ledger.strength, hold)
        schedule = with_approach(schedule, modes.swing, jump_every)
        plan = self.plan._replace(
            schedule=schedule, blocks=blocks, jump=jump, jump_every=jump_every, anchor=anchor
        )
        return Stratum(self._ledger, region, plan, needs_flips)

    def lineage_variance(self) -> float:
        """One population's Var log Z: the chance of two members' sharing an ancestor, less chance alone."""
        shared = min(0.99, statistics.fmean(1 / lineages for lineages in self._lineages))
        return max(0.0, -math.log1p(-shared) - 1 / (self.plan.blocks * LANES))

    def error(self) -> float:
        """Three standard errors of log Z, and the amount by which the log of a noisy estimate falls short."""
        variance = max(self.lineage_variance(), replica_variance(self.whole_log_zs))
        return 3 * math.sqrt(variance / len(self.log_zs)) + variance / 2 + self.profile.bridging_error()

    def unit_cost(self) -> float:
        """Variance times work, which does not depend on the population's size."""
        return self.lineage_variance() * self.work

    def least_work(self) -> float:
        """The updates that the next round needs for enough lineages to survive, if that can be told."""
        if not self._lineages or self.rough:
            return 0.0
        return 1.5 * MIN_LINEAGES * REPLICAS * self.unit_cost()

    def failed_diagnostic(self) -> str | None:
        if self.rough:
            t = self.plan.schedule[1 + self.profile.divergences().argmax()]
            return f"The distribution changes abruptly near t = {t:.3g}, between two stages. Raise max_work."
        if self.lineages < MIN_LINEAGES:
            return f"Only {self.lineages:.1f} effective lineages survive in a population, too few to trust."
        if self.profile.drifts():
            return "A mode enters the populations too late to be weighed rightly: log Z may be too low."
        return None

    @cached_property
    def final_samples(self) -> Singles:
        """As `[site, state]`, dealt so that neighbouring states come from different populations."""
        dealt = np.stack(self._final_samples, axis=1).mT.astype(np.float32, order="C")
        return dealt.reshape(len(dealt), -1)

    @cached_property
    def modes(self) -> Modes:
        """The region's modes, from a search whose effort is in proportion to that of the populations."""
        ledger, search, states = self._ledger, self._ledger.search, self.final_samples
        if search.unimodal:
            return Modes(np.zeros(ledger.model.n, np.float32))
        each = 6 * _SEARCH_SWEEPS * LANES * ledger.model.n
        repeats = int(min(16, max(1, _SEARCH_SHARE * len(self.log_zs) * self.work / each)))
        typical = [states[:, k * LANES % states.shape[1] :][:, :LANES] for k in range(repeats)]
        blocks = chain(
            list(search.remembered),
            [-points for points in search.remembered if ledger.network.symmetric],
            (search.relaxed(block, sweeps=_SEARCH_SWEEPS) for block in typical),
            *(search.fixed_points(block, _SEARCH_SWEEPS) for block in typical),
            search.planted_points(typical[0], _QUENCH_SHARE * ledger.budget),
        )
        ledger.charge(repeats * each)
        found = compared(
            ledger.network, self.plan.excess(ledger.network), blocks, self.region, ledger.meter.pulse
        )
        if found is None:
            return Modes(states.mean(axis=1))
        search.remembered.append(found.points())
        return found

    def _anchor(self, region: Region, best: Singles) -> Floats:
        """The last one, turned towards the region's best mode if the populations stray to other regions."""
        strays = self.final_samples[:, ~region.contains(self.final_samples)]
        if strays.size < _STRAYING * self.final_samples.size or not self.failed_diagnostic():
            return self.plan.anchor
        away = (best - strays.mean(axis=1)).astype(np.float64)
        steering: Floats = _STEERING * away / max(float(away @ away), _STEERING)
        return steering + self.plan.anchor if self.plan.anchor.size else steering

    def _calls_for_flips(self, modes: Modes) -> bool:
        """Whether a transition is foreseen, or a placed schedule did badly in a way that flips can mend."""
        if modes.swing or self.blind:
            return modes.swing > 0
        n = self._ledger.model.n
        helpful = self.profile.flips_share() > _HELPFUL * self.plan.jump.work(n) / n
        return (self._slower_than(_SLOW) and helpful) or self.profile.abrupt() or self.profile.drifts()

    def _calls_for_swendsen_wang(self) -> bool:
        """Whether sweeps have proved slow in a long run. Under frustration, one cluster takes all spins."""
        ledger = self._ledger
        if isinstance(self.plan.jump, SwendsenWang):
            return True
        seconds = self.unit_cost() * independent_samples(ledger.settings) * ledger.update_seconds
        return (
            not self.blind
            and self._slower_than(_CRITICAL)
            and seconds > _LONG_SECONDS
            and not ledger.search.frustrated
        )

    def _slower_than(self, sweeps: float) -> bool:
        """Whether each independent sample took more than so many."""
        return self.unit_cost() / self._ledger.model.n > sweeps * self.profile.length() ** 2
