"""`glauber`: means, correlations and observables as averages along independent chains, with error bars."""

from functools import partial

import numpy as np

from engine.model import IsingModel
from engine.observables import Observation
from engine.progress import Cost, Job
from engine.result import Result
from engine.runtime.arrays import Singles
from engine.runtime.streams import solver_stream
from engine.sampling.burn_in import BurnIn, burn_in_for
from engine.sampling.chains import Chains
from engine.sampling.draws import Draws
from engine.sampling.ensemble import Ensemble, Run
from engine.sampling.lanes import LANES
from engine.sampling.modes.search import ModeSearch
from engine.sampling.moments import Average, Moments, add_states, moments_size, no_moments
from engine.sampling.network import Network, network_of, update_seconds
from engine.sampling.settings import Glauber
from engine.sampling.tally import Tally, tally_of, totals_of_states
from engine.sampling.tasks import Pulse, WorkMeter

_WANTED_REPLICAS = 64
"""A standard error from g replicas is itself uncertain by 1/√(2g): here, 9%."""
_GROUP_VALUES = 2**23
"""The sums that one task may hold over all its groups, before it makes do with fewer groups."""
_MAX_DRAWS = 2**24
"""Sums of ±1 are exact in float32 up to here."""
JUDGED_DRAWS = 16
"""Draws in each half that the diagnostics see where none is averaged. More would add only time."""


def cost(model: IsingModel, settings: Glauber) -> Cost:
    per_update = 2.2 * update_seconds(model) + 1e-11 * model.n * settings.correlations
    per_update += 2e-10 * model.edges.size / model.n * settings.wants_edges
    chains = LANES * -(-settings.chains // LANES)
    memory = 12 * LANES * model.n + 64 * moments_size(model.edges, settings)
    return Cost(2e-3 + chains * settings.sweeps * model.n * per_update, memory)


def solve(model: IsingModel, settings: Glauber, job: Job, wanted: Observation | None = None) -> Result:
    network, burn_in = network_of(model), burn_in_for(model.n, settings.chains, settings.sweeps, _MAX_DRAWS)
    groups, kept = _groups(model, settings, burn_in), max(1, 2 * burn_in.draws)

    def task(number: int, run: Run, pulse: Pulse) -> tuple[Moments, Tally | None]:
        moments, tally = no_moments(model.edges, settings, groups), None
        weight = groups / (LANES * burn_in.blocks_of(number) * kept)

        def observe(states: Singles) -> None:
            nonlocal tally
            add_states(moments, network, model.edges, states, np.full((len(states), LANES), weight), pulse)
            if wanted:
                tally = tally_of(wanted, totals_of_states(network, states), network.symmetric).joined(tally)

        run(observe)
        return moments, tally

    ensemble, average, tally = ensemble_for(model, network, burn_in, settings, job), Average(model), None
    for number, (moments, own) in enumerate(ensemble.map(task)):
        average.add(moments, np.log(burn_in.blocks_of(number)))
        tally = own and own.joined(tally)
    values, stderrs = tally.measured(0, wanted) if tally and wanted else ({}, {})
    notes, mixing = notes_on(ensemble), ensemble.mixing
    return Result(
        **average.fields(settings, 1 / (LANES * burn_in.blocks * kept), with_errors=not notes),
        observables=values,
        observables_stderr={} if notes else stderrs,
        converged=not notes,
        iterations=settings.sweeps,
        work=float(burn_in.blocks * LANES * model.n * settings.sweeps),
        diagnostics={"r_hat": mixing.r_hat, "ess": mixing.ess} if mixing else {},
        notes=notes,
    )


def series(model: IsingModel, settings: Glauber, job: Job, steps: int, every: int = 1) -> Draws:
    """Each chain's state after `settings.sweeps` and then each `every` sweeps, as `[chain, step, site]`."""
    network, burn_in = network_of(model), burn_in_for(model.n, settings.chains, settings.sweeps, JUDGED_DRAWS)
    spins = np.empty((settings.chains, steps, model.n), np.int8)

    def task(number: int, run: Run, pulse: Pulse) -> None:
        rows, start = spins[number * burn_in.batch * LANES :][: burn_in.batch * LANES], run(None)
        rows[:, 0] = start.astype(np.int8).mT.reshape(-1, model.n)[: len(rows)]
        if steps == 1:
            return
        chains, done = Chains(network, len(start), solver_stream(settings, number, 0), pulse, init=start), 1
        for states, _ in chains.draws(steps - 1, every):
            by_chain = states.astype(np.int8).transpose(1, 3, 0, 2).reshape(-1, len(states), model.n)
            rows[:, done : done + len(states)] = by_chain[: len(rows)]
            done += len(states)

    ensemble = ensemble_for(model, network, burn_in, settings, job, (steps - 1) * every)
    for _ in ensemble.map(task):
        pass
    diagnostics = {"r_hat": ensemble.mixing.r_hat} if ensemble.mixing else {}
    return Draws(spins, notes_on(ensemble), diagnostics | {"thinning": every})


def ensemble_for(
    model: IsingModel, network: Network, burn_in: BurnIn, settings: Glauber, job: Job, later_sweeps: int = 0
) -> Ensemble:
    meter = WorkMeter(job, "sampling", burn_in.blocks * LANES * model.n * (burn_in.sweeps + later_sweeps))
    search = ModeSearch(model, network, solver_stream(settings), meter.pulse)
    return Ensemble(search, burn_in, partial(solver_stream, settings), meter, job.init)


def notes_on(ensemble: Ensemble) -> tuple[str, ...]:
    failure = ensemble.failed_diagnostic()
    return (f"{failure} Raise sweeps, or use annealed for means and correlations.",) if failure else ()


def _groups(model: IsingModel, settings: Glauber, burn_in: BurnIn) -> int:
    """Into how many replicas each task's lanes are split, so that the standard errors are steady."""
    groups, size = 2, moments_size(model.edges, settings)
    while groups < LANES and groups * burn_in.tasks < _WANTED_REPLICAS and 2 * groups * size <= _GROUP_VALUES:
        groups *= 2
    return groups
