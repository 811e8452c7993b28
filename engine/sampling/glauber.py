"""`glauber`: means and correlations as averages along independent chains, with R-hat and error bars."""

from functools import partial

import numpy as np

from engine.model import IsingModel
from engine.progress import Cost, Job
from engine.result import Result
from engine.runtime.arrays import Singles
from engine.runtime.streams import solver_stream
from engine.sampling.burn_in import BurnIn, burn_in_for
from engine.sampling.ensemble import Ensemble, Run
from engine.sampling.lanes import LANES
from engine.sampling.meter import Pulse, WorkMeter
from engine.sampling.modes.search import ModeSearch
from engine.sampling.moments import Average, Moments, add_states, moments_size, no_moments
from engine.sampling.network import Network, network_of, update_seconds
from engine.sampling.settings import Glauber

_WANTED_REPLICAS = 64
_GROUP_VALUES = 2**23
"""The sums that one task may hold over all its groups, before it makes do with fewer groups."""
_MAX_DRAWS = 2**24
"""Sums of ±1 are exact in float32 up to here."""


def cost(model: IsingModel, settings: Glauber) -> Cost:
    per_update = 2.2 * update_seconds(model) + 1e-11 * model.n * settings.correlations
    per_update += 2e-10 * model.edges.size / model.n * settings.wants_edges
    chains = LANES * -(-settings.chains // LANES)
    memory = 12 * LANES * model.n + 64 * moments_size(model.edges, settings)
    return Cost(2e-3 + chains * settings.sweeps * model.n * per_update, memory)


def solve(model: IsingModel, settings: Glauber, job: Job) -> Result:
    network, burn_in = network_of(model), burn_in_for(model.n, settings.chains, settings.sweeps, _MAX_DRAWS)
    groups, kept = _groups(model, settings, burn_in), max(1, 2 * burn_in.draws)

    def task(number: int, run: Run, pulse: Pulse) -> Moments:
        moments = no_moments(model.edges, settings, groups)
        weight = groups / (LANES * burn_in.blocks_of(number) * kept)

        def observe(states: Singles) -> None:
            add_states(moments, network, model.edges, states, np.full((len(states), LANES), weight), pulse)

        run(observe)
        return moments

    ensemble, average = ensemble_for(model, network, burn_in, settings, job), Average(model)
    for number, moments in enumerate(ensemble.map(task)):
        average.add(moments, np.log(burn_in.blocks_of(number)))
    notes, mixing = notes_on(ensemble), ensemble.mixing
    return Result(
        **average.fields(settings, 1 / (LANES * burn_in.blocks * kept), with_errors=not notes),
        converged=not notes,
        iterations=settings.sweeps,
        work=float(burn_in.blocks * LANES * model.n * settings.sweeps),
        diagnostics={"r_hat": mixing.r_hat, "ess": mixing.ess} if mixing else {},
        notes=notes,
    )


def ensemble_for(
    model: IsingModel, network: Network, burn_in: BurnIn, settings: Glauber, job: Job
) -> Ensemble:
    meter = WorkMeter(job, "sampling", burn_in.blocks * LANES * model.n * burn_in.sweeps)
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
