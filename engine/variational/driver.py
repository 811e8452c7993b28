"""The fixed-point driver: runs a scheme from one or more starts and makes a `Result` of the best."""

import math
from functools import partial

import numpy as np

from engine.errors import ModelError
from engine.observables import Observation
from engine.progress import Cost, Job
from engine.result import Answer, Explainable, Result
from engine.runtime.arrays import Floats
from engine.runtime.streams import solver_stream
from engine.variational import stability, thermodynamics
from engine.variational.iteration import Trajectory
from engine.variational.scheme import Beliefs, Correlations, Scheme
from engine.variational.settings import FixedPoint

USUAL_ITERATIONS = 150
"""For forecasts: what an error that shrinks ×0.82 a step needs to fall from 1 to the default tolerance."""
FINGERPRINT_LENGTH = 64
QUICK_SECONDS, STALE_ITERATIONS = 0.002, 40
"""Beliefs cost several iterations. Unless one is this quick, reports renew them only after so many."""


def forecast(settings: FixedPoint, iteration: Cost, correlations: Cost) -> Cost:
    """The cost of a usual solve, from that of one iteration and that of the correlations."""
    runs = settings.restarts + settings.stability
    seconds = runs * min(settings.max_iterations, USUAL_ITERATIONS) * iteration.seconds
    return Cost(seconds + correlations.seconds, iteration.bytes + correlations.bytes)


def drive(scheme: Scheme, settings: FixedPoint, job: Job, wanted: Observation | None = None) -> Answer:
    if settings.restarts == 1:
        run, beliefs = run_from_start(scheme, settings, 0, job)
        diagnostics: dict[str, float] = {}
        notes: list[str] = []
    else:
        run, beliefs, distinct, settled = _best_run(scheme, settings, job)
        diagnostics = {"fixed_points": distinct, "converged_starts": settled}
        notes = [_restarts_note(settings.restarts, settled, distinct)]
    if not (converged := run.converged and not scheme.failed_diagnostic):
        notes.insert(0, scheme.failed_diagnostic or run.why_not_converged())
    chi = Correlations()
    if settings.wants_edges:
        job.check()
        chi = scheme.correlations(run.state, beliefs, settings.correlations, job)
    notes += scheme.notes + chi.notes
    result = Result(
        log_z=beliefs.log_z,
        bound=beliefs.bound,
        means=beliefs.means,
        correlations=chi.matrix,
        edge_values=chi.on_edges,
        observables=wanted.values(thermodynamics.totals(run, beliefs, wanted, job)) if wanted else {},
        converged=converged,
        iterations=run.iterations,
        residuals=run.residuals,
        diagnostics=diagnostics,
        notes=tuple(notes),
    )
    return Explainable(result, partial(stability.assess, run)) if settings.stability else result


def _start(scheme: Scheme, settings: FixedPoint, number: int, init: Floats | None) -> Floats:
    """The first run starts from the caller's means, if there are any. All others start at random."""
    if number or init is None:
        return scheme.start(solver_stream(settings, number), first=number == 0)
    if init.ndim != 1:
        raise ModelError("An iteration starts from one mean for each spin. Give init a single row.")
    return scheme.state_with(init)


def run_from_start(scheme: Scheme, settings: FixedPoint, number: int, job: Job) -> tuple[Trajectory, Beliefs]:
    job.check()
    run = Trajectory(scheme, _start(scheme, settings, number, job.init), settings)
    shown: tuple[int, Beliefs] | None = None

    def so_far() -> Result:
        nonlocal shown
        if not shown or scheme.seconds < QUICK_SECONDS or run.iterations >= shown[0] + STALE_ITERATIONS:
            shown = run.iterations, scheme.beliefs(run.state, converged=False)
        return _unfinished(run, shown[1])

    for _ in run.slices():
        job.report(
            "iterating", (number + run.iterations / settings.max_iterations) / settings.restarts, so_far
        )
    job.check()
    return run, scheme.beliefs(run.state, run.converged)


def _unfinished(run: Trajectory, beliefs: Beliefs) -> Result:
    return Result(
        log_z=beliefs.log_z,
        bound=beliefs.bound,
        means=beliefs.means,
        converged=False,
        iterations=run.iterations,
        residuals=run.residuals,
    )


def _best_run(scheme: Scheme, settings: FixedPoint, job: Job) -> tuple[Trajectory, Beliefs, int, int]:
    """The converged run with the largest log Z, and the counts of fixed points and converged runs."""
    # A run stops about tolerance / (1 − |λ|) from its fixed point, and √tolerance allows for a slow one.
    same = max(1e-6, 3 * math.sqrt(settings.tolerance))
    found = np.empty((settings.restarts, FINGERPRINT_LENGTH))
    distinct = settled = 0
    best = run, beliefs = run_from_start(scheme, settings, 0, job)
    for number in range(settings.restarts):
        if number:
            job.report("restarting", number / settings.restarts, partial(_unfinished, *best))
            run, beliefs = run_from_start(scheme, settings, number, job)
        if run.converged:
            settled += 1
            found[distinct] = _fingerprint(beliefs.means)
            distinct += bool((np.abs(found[:distinct] - found[distinct]).max(axis=1) > same).all())
        if (run.converged, beliefs.log_z or 0.0) > (best[0].converged, best[1].log_z or 0.0):
            best = run, beliefs
    return *best, distinct, settled


def _fingerprint(means: Floats) -> Floats:
    """The means folded into a few numbers, so that many fixed points of a large model take little memory."""
    spins = np.arange(len(means))
    weights = np.cos((spins // FINGERPRINT_LENGTH) ** 2)  # 1 for the first spins, then without pattern
    folded = np.bincount(spins % FINGERPRINT_LENGTH, weights * means, FINGERPRINT_LENGTH)
    return folded / math.sqrt(math.ceil(len(means) / FINGERPRINT_LENGTH))


def _restarts_note(starts: int, settled: int, distinct: int) -> str:
    if not settled:
        return f"None of {starts:,} starts converged."
    who = f"All {starts:,}" if settled == starts else f"{settled:,} of {starts:,}"
    if distinct == 1:
        return f"{who} starts converged, to one fixed point."
    return f"{who} starts converged, to {distinct:,} fixed points. This one has the best free energy."
