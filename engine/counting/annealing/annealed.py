"""`annealed`: log Z, means and correlations from independent annealed populations."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from engine.counting.annealing.audit import Audit, Portion, RareMode
from engine.counting.annealing.competing_modes import Modes, compared
from engine.counting.annealing.observing import FinalStates, Observer
from engine.counting.annealing.population import AnnealingPlan, anneal
from engine.counting.annealing.regions import Region
from engine.counting.annealing.schedule import (
    blind_stages,
    ordering_strengths,
    squared_length,
)
from engine.counting.annealing.starts import chosen_start, name_of_start
from engine.counting.annealing.stratum import MIN_LINEAGES, POPULATION_SITES, PopulationSummary, Stratum
from engine.counting.ledger import OUT_OF_TIME, Ledger, budget, forecast, strengths
from engine.counting.replicas import REPLICAS, independent_samples, log_mean
from engine.counting.rounds import PILOT_REPLICAS, Round, estimate
from engine.counting.settings import Annealing
from engine.model import IsingModel
from engine.observables import Observation
from engine.progress import Cost, Job
from engine.result import Result, Stage
from engine.sampling.lanes import LANES
from engine.sampling.modes.linkage import linked_states
from engine.sampling.moments import Average, Moments, add_states, moments_size, no_moments
from engine.sampling.moves.cluster_flips import Flips
from engine.sampling.moves.swendsen_wang import SwendsenWang
from engine.sampling.network import network_of
from engine.sampling.tasks import OutOfTimeError, Pulse

_HEAVY_TAIL = 0.15
"""The variance of the replicas' log Z from which a tail can hide. Ten lineages would explain 0.1."""
_MEANS_STATES = 2**14
_MEANS_SECONDS = 0.02
"""So many final states are drawn even if log Z needs fewer, as long as they take no longer than this."""
_UNSOUGHT = 1 / 16
"""The error, in units of epsilon, for modes too light to be sought. BP's start can be precise enough to show
their lack. It is half of what the audit neglects, and raises the variance by 2%."""
_TRACE = 1e-3
"""The lacking share of Z, in units of epsilon, that counts against BP's start."""
_OVERSTATED = 1.5
"""Where BP's start pays, sweeps mix well, and resampling thins the lineages but adds little variance.
A pilot's overstated the next round's by 1.0 to 1.7 times. A round that falls short gets further replicas."""
_USUAL_SLOWNESS = 2.0
"""From the uniform start, lineages show about this many times the trial's difficulty: 1.6 to 3 when warm."""
_NOT_FROM_BP = "BP's solution could hide other modes, so this run returned to the uniform start."
_ONE_MODE = "BP's solution may lie in one mode of several, so the estimate may be too low."
_NO_TRIAL = "max_work is too small to check BP's start, so this run took the uniform one."


class _Replica(NamedTuple):
    """One population for each stratum."""

    outcomes: list[PopulationSummary]
    log_z: float
    moments: Moments
    samples: list[FinalStates]


class _Course(NamedTuple):
    """What each round hands on to the next."""

    fallback: Stratum | None
    """In a run from BP's start, the uniform one. The run returns to it if BP's proves to hide a mode."""
    free: bool
    """Whether the choice of start was left open."""
    wanted: Observation | None
    lacking: float = 0.0
    glimpsed: float = 0.0
    rare: Sequence[RareMode] = ()
    """What the last audit found to be left out. A round that is cut short has no audit of its own."""


def cost(model: IsingModel, settings: Annealing) -> Cost:
    stages, blocks = _first_size(model, settings)
    first = blocks * LANES * model.n * (stages + 1)
    seconds, memory = forecast(model, settings, _uniform_work(model, settings), first)
    return Cost(seconds, memory + 12 * LANES * POPULATION_SITES + 64 * moments_size(model.edges, settings))


def solve(model: IsingModel, settings: Annealing, job: Job, wanted: Observation | None = None) -> Result:
    ledger = Ledger(model, settings, job, cost(model, settings))
    try:
        plan, fallback = chosen_start(
            ledger, settings.start, *_first_size(model, settings), _uniform_work(model, settings)
        )
    except OutOfTimeError:
        return ledger.result(OUT_OF_TIME)
    whole = Stratum(ledger, Region(), plan, blind=True)
    course = _Course(fallback, settings.start == "auto", wanted)
    result = estimate(Annealed(ledger, [whole], course, within_reach=False), ledger)
    if settings.start == "bp" and result.algorithm == "uniform":
        return replace(result, notes=(*result.notes, _NOT_FROM_BP if fallback else _NO_TRIAL))
    return result


def rehearse(model: IsingModel) -> None:
    """The population's kernel first, and then those that `solve` reaches last."""
    network, rng = network_of(model), np.random.default_rng(0)
    anneal(network, AnnealingPlan(np.arange(2.0), 1), rng, lambda _: None)
    compared(network, network, [linked_states(model, rng)], Region(), lambda _: None)


def _uniform_work(model: IsingModel, settings: Annealing) -> float:
    """A guess at the updates from the uniform start. However loose the target, lineages must survive."""
    samples = max(independent_samples(settings), MIN_LINEAGES * REPLICAS)
    coldness = min(float(np.median(ordering_strengths(model)) ** 2), 4.0)
    sweeps = (3 + 2.5 * coldness) * squared_length(model) * samples + 2000 * LANES
    return sweeps * model.n


def _first_size(model: IsingModel, settings: Annealing) -> tuple[int, int]:
    """The stages and blocks of the first round's populations."""
    sweeps = budget(model, settings) / (4 * PILOT_REPLICAS * LANES * model.n)
    stages = int(min(blind_stages(strengths(model).max()), max(1, 8 * sweeps - 1)))
    return stages, 2 if sweeps > 100 * stages else 1


class Annealed(Round[_Replica]):
    """Z as a sum over strata, whose regions do not overlap and cover all states. At first there is one."""

    def __init__(self, ledger: Ledger, strata: list[Stratum], course: _Course, within_reach: bool) -> None:
        super().__init__(sum(stratum.work for stratum in strata))
        self._ledger = ledger
        self._strata = strata
        self._course = course
        self._within_reach = within_reach
        """Whether the target for log Z is within reach, so that the replicas' Zs can serve as weights."""
        self._observer = Observer(course.wanted, ledger.network) if course.wanted else None
        self._retreating = False
        self._average = Average(ledger.model)
        self._audit = Audit(ledger, thorough=bool(course.fallback))
        self._unbiased: list[float] = []
        """The replicas' log Z without bridging, for Markov's bound."""

    @property
    def rough(self) -> bool:
        return any(stratum.rough for stratum in self._strata)

    @property
    def incomplete(self) -> bool:
        return self._retreating or len(self._audit.parts) > len(self._strata)

    def run(self, rng: np.random.Generator, pulse: Pulse) -> _Replica:
        network, edges = self._ledger.network, self._ledger.model.edges
        moments, log_z = no_moments(edges, self._ledger.settings), -math.inf
        outcomes: list[PopulationSummary] = []
        samples = []
        for stratum in self._strata:
            outcome, population = stratum.run(rng, pulse)
            log_z = float(np.logaddexp(log_z, outcome.log_z))
            share = math.exp(outcome.log_z - log_z)
            if outcomes:  # The earlier strata make room for this one.
                for sums in moments:
                    sums *= 1 - share
            weights = population.weights * (share / len(population.weights))
            add_states(moments, network, edges, population.spins, weights.reshape(-1, LANES), pulse)
            outcomes.append(outcome)
            offset = rng.random()  # drawn in any case, so that log Z does not depend on what is observed
            if self._observer:
                samples.append(self._observer.sample(population, outcome.log_z, len(self._strata), offset))
        return _Replica(outcomes, log_z, moments, samples)

    def take(self, replica: _Replica) -> float:
        log_z = float(np.logaddexp.reduce(list(map(Stratum.take, self._strata, replica.outcomes))))
        self._unbiased.append(replica.log_z)
        # Where log Z is out of reach, one population would get all the weight. Equal weights serve better.
        self._average.add(replica.moments, log_z if self._within_reach else 0.0)
        if self._observer:
            self._observer.take(replica.samples)
        return log_z

    def following(self, work: float) -> "Annealed":
        """Neyman's allocation: work in proportion to each part's error at unit cost, or to its least need."""
        ledger, parts = self._ledger, self._audit.parts
        errors = np.array([share * math.sqrt(s.unit_cost() + 1) for s, _, share in parts])
        wants = np.maximum(REPLICAS * work * errors / errors.sum(), self._least_works())
        strata = []
        for (source, region, _), want in zip(parts, wants, strict=True):
            modes = source.modes.within(ledger.network, region, ledger.meter.pulse)
            strata.append(source.following(work * want / wants.sum(), region, modes))
        course = self._course._replace(fallback=None) if self._retreating else self._course
        return Annealed(ledger, strata, course, self.least_work() < 10 * self._ledger.budget)

    def stages(self) -> tuple[Stage, ...]:
        return self._heaviest().profile.stages()

    def forecast_variance(self, measured: float) -> float:
        """The geometric mean of the measured variance and the lineages' estimate, which is less noisy.

        The measured one counts for at most 1.5 times the other, so that one outlier does not double the work.
        The other counts for at least a twelfth of it, since the lineages miss what they all lack.
        """
        by_lineages = max(self._lineage_variance() / len(self.log_zs), measured / 12)
        forecast = math.sqrt(by_lineages * min(measured, 1.5 * by_lineages))
        return min(forecast, by_lineages) / _OVERSTATED if self._course.fallback else forecast

    def shared_error(self) -> float:
        errors = (stratum.profile.bridging_error() for stratum in self._strata)
        error = self._course.lacking + float(np.dot(self._shares(), list(errors)))
        if self._course.fallback:  # A forest's couplings are held as w / t, and so rounded more coarsely.
            ledger, schedule = self._ledger, self._strata[0].plan.schedule
            coarseness = float((np.diff(schedule)[1:] / schedule[1:-1]).sum())
            error += _UNSOUGHT * ledger.settings.epsilon + coarseness * ledger.rounding
        return error

    def least_work(self) -> float:
        """Enough for the target if sweeps were independent, for lineages to survive, and for the means."""
        ledger, parts = self._ledger, self._audit.parts
        length = np.average([p.source.profile.length() for p in parts], weights=[p.share for p in parts])
        source = parts[0].source
        unit_cost = source.plan.stage_work(ledger.model.n) * float(length) ** 2
        if source.plan.layers:  # Their weights vary less than S does.
            unit_cost = min(unit_cost, source.unit_cost())
        for_target = unit_cost * independent_samples(ledger.settings)
        for_means = _MEANS_STATES * ledger.model.n * (3 + 2 * length)
        cheap = min(_MEANS_SECONDS / ledger.update_seconds, ledger.remaining / 4)
        return max(for_target, sum(self._least_works()), min(for_means, cheap))

    def diagnose(self) -> str | None:
        self._audit.examine(self._strata, log_z := log_mean(self.log_zs))
        failure = self._failed_diagnostic(log_z)
        if (fallback := self._course.fallback) and self._start_fails(fallback, failure):
            self._audit.parts, self._retreating = [Portion(fallback, Region(), 1.0)], True
            failure = failure or _ONE_MODE
        rare = self._audit.unseen(self._heaviest(), 1 / self._states()) if self._observer else ()
        lacking = 0.0 if failure else self._audit.lacking
        self._course = self._course._replace(lacking=lacking, glimpsed=self._audit.glimpsed, rare=rare)
        return failure

    def lower_bound(self) -> float:
        return max(self._ledger.markov_bound(log_mean(self._unbiased)), self._mean_field_bound())

    def fields(self, with_errors: bool) -> dict[str, Any]:
        heaviest, states = self._heaviest(), self._states()
        diagnostics = {
            "populations": len(self.log_zs),
            "population_size": heaviest.plan.blocks * LANES,
            "stages": len(heaviest.plan.schedule) - 1,
            "families": heaviest.lineages,
            "clusters": len(flips.bounds) // 2 if isinstance(flips := heaviest.plan.jump, Flips) else 0,
            "strata": len(self._strata),
        }
        if isinstance(heaviest.plan.jump, SwendsenWang):
            diagnostics["swendsen_wang_every"] = heaviest.plan.jump_every
        floor = 1 / states + 2 * max(self._course.lacking, self._course.glimpsed)
        found = self._average.fields(self._ledger.settings, floor, with_errors)
        if self._observer:
            values, stderrs = self._observer.measured(
                self._within_reach or with_errors,
                states,
                self._course.rare,
                self._ledger.rounding + self.shared_error(),
            )
            found |= {"observables": values, "observables_stderr": stderrs if with_errors else {}}
        start = name_of_start(heaviest.plan) if self._course.fallback else "uniform"
        return found | {"algorithm": start, "diagnostics": diagnostics}

    def _failed_diagnostic(self, log_z: float) -> str | None:
        if self.incomplete or self._audit.unweighed:
            return "The populations lack a mode of some weight, so their estimate is too low."
        if failure := next(filter(None, map(Stratum.failed_diagnostic, self._strata)), None):
            return failure
        if np.var(self.log_zs) > _HEAVY_TAIL:
            return "The populations differ more than their lineages explain: rare ones find more weight."
        if self._mean_field_bound() > log_z + np.std(self.log_zs) + self._ledger.settings.epsilon / 2:
            return "The estimate lies below mean field's proven bound."
        return None

    def _start_fails(self, fallback: Stratum, failure: str | None) -> bool:
        """Whether BP's start shows any sign of hiding a mode, or has proved dearer than the uniform one.

        Strata could add the modes that were found, but where BP hides one it tends to hide many.
        """
        ledger, audit, (own,) = self._ledger, self._audit, self._strata
        if self.incomplete or audit.overlooked or audit.lacking > _TRACE * ledger.settings.epsilon:
            return True
        if failure and ledger.met and not own.blind:
            return True
        uniform_cost = _USUAL_SLOWNESS * fallback.profile.difficulty() * own.plan.stage_work(ledger.model.n)
        return self._course.free and own.unit_cost() > uniform_cost

    def _lineage_variance(self) -> float:
        """Of one replica's log Z."""
        return float(np.square(self._shares()) @ [stratum.lineage_variance() for stratum in self._strata])

    def _mean_field_bound(self) -> float:
        """At the best mode that any search has found."""
        ledger = self._ledger
        bounds = (Modes(points[:, 0]).bound(ledger.network) for points in ledger.search.remembered)
        return max(bounds, default=-math.inf) - 8 * ledger.rounding

    def _least_works(self) -> list[float]:
        """For each part. Among several, one that failed would not get its turn from a rise in the total."""
        parts = [part.source for part in self._audit.parts]
        retried = [len(parts) > 1 and not part.blind and bool(part.failed_diagnostic()) for part in parts]
        return [
            max(s.least_work(), 3 * REPLICAS * s.work * again)
            for s, again in zip(parts, retried, strict=True)
        ]

    def _shares(self) -> list[float]:
        """Each stratum's, of Z."""
        if len(self._strata) == 1:
            return [1.0]
        totals = np.logaddexp.reduce([stratum.log_zs for stratum in self._strata], axis=1)
        return list(np.exp(totals - np.logaddexp.reduce(totals)))

    def _heaviest(self) -> Stratum:
        return self._strata[int(np.argmax(self._shares()))]

    def _states(self) -> int:
        """The final states of the heaviest stratum."""
        return len(self.log_zs) * self._heaviest().plan.blocks * LANES
