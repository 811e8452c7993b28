"""`ground_state`: each component by a proof where one is within the budgets, and the rest by annealing."""

import math
from typing import NamedTuple

import numpy as np

from engine.errors import SizeError
from engine.ground_states import annealing, bounds
from engine.ground_states.answer import GroundStates
from engine.ground_states.proofs import Part, proven_parts
from engine.ground_states.ranking import Ranked, lowest_choices
from engine.ground_states.settings import Search
from engine.model import IsingModel, require_model
from engine.model.clamping import Reduction, reduce
from engine.progress import Cancel, Job, Listener, stopwatch
from engine.runtime.arrays import Spins
from engine.runtime.blas import single_threaded
from engine.settings import lists_settings

MAX_VALUES = 200_000_000
"""The most spins, over all states, that are returned. Ranking holds a few copies."""
BOUND_SHARE = 0.25
"""The lower bound may take this share of `max_work`, on top of the annealing."""


class _Evidence(NamedTuple):
    """What is known of the states. The defaults are those of a proof."""

    proven: bool = True
    gap: float = 0.0
    """The lowest penalty found, less its lower bound."""
    found: int = 0
    runs: int = 0
    notes: tuple[str, ...] = ()


@lists_settings(lambda: {"ground_state": Search})
def ground_state(
    model: IsingModel,
    count: int = 1,
    *,
    workers: int | None = None,
    on_progress: Listener | None = None,
    cancel: Cancel | None = None,
    **settings: object,
) -> GroundStates:
    """The states of lowest energy: the MAP assignment, a graph's maximum cut, or a QUBO's minimum.

    Parameters
    ----------
    model : IsingModel
        Its clamped spins keep their values.
    count : int
        How many states. Those of equal energy count separately, as does a mirror image.
    workers, on_progress, cancel
        As for `solve`.
    **settings
        Those below.

    Returns
    -------
    GroundStates
        The lowest if `proven` is true, and otherwise the best found.

    Examples
    --------
    >>> lowest = ground_state(IsingModel([[0, 1], [1, 0]], [0.5, 0]), count=2)
    >>> lowest.states.tolist(), lowest.energies.tolist(), lowest.proven
    ([[1, 1], [-1, -1]], [-1.5, -0.5], True)
    """
    checked = Search.parse({"count": count, **settings}, "ground_state")
    return search(require_model(model), checked, Job(workers, on_progress, cancel))


def search(model: IsingModel, settings: Search, job: Job) -> GroundStates:
    start, count = stopwatch.read(), settings.count
    if count * model.n > MAX_VALUES:
        raise SizeError(
            f"{count:,} states of {model.n:,} spins are past the limit of {MAX_VALUES:,} values. Lower count."
        )
    reduction = reduce(model)
    with single_threaded:
        parts, evidence = _parts(reduction, settings, job)
        states = _joined(reduction, parts, count)
        energies = np.asarray(model.energy(states))
    order, notes = np.argsort(energies, kind="stable"), evidence.notes
    if not (model.weights.any() or model.fields.any()):
        notes += ("With no couplings or fields, as at β = 0, every state is as good.",)
    if parts and len(states) < count:
        notes += (f"The model has only {len(states):,} states.",)
    return GroundStates(
        states=states[order],
        energies=energies[order],
        proven=evidence.proven,
        lower_bound=float(energies.min() - model.temperature * evidence.gap),
        algorithm=" + ".join(sorted({part.algorithm for part in parts})) or "none",
        found=evidence.found,
        runs=evidence.runs,
        notes=notes,
        seconds=stopwatch.read() - start,
        labels=model.names,
    )


def _parts(reduction: Reduction, settings: Search, job: Job) -> tuple[list[Part], _Evidence]:
    """The lowest states of each part of the free spins. All that is not proven is annealed as one part."""
    if (free := reduction.free) is None:
        return [], _Evidence(notes=("Every spin is clamped.",))
    parts, cramped = proven_parts(free, settings, job)
    rest = np.ones(free.n, bool)
    for part in parts:
        rest[part.spins] = False
    if not rest.any():
        return parts, _Evidence()
    if settings.algorithm not in ("auto", "annealing"):
        limit = f"memory_gb={settings.memory_gb:g}" if cramped else f"max_work={settings.max_work:g}"
        raise SizeError(f"The {settings.algorithm} of this model is past {limit}. Use algorithm=auto.")
    inside = rest[free.edges.first]
    edges = free.edges.induced(rest) if parts else free.edges
    hard = IsingModel.on_edges(edges, free.weights[inside], free.fields[rest])
    enough = _target_penalty(reduction, settings) - sum(part.lowest.penalties[0] for part in parts)
    lowest, evidence = _annealed(hard, settings, max(enough, 0), job)
    if cramped and not evidence.proven:
        advice = "More memory_gb, or a smaller count, would allow a proof."
        evidence = evidence._replace(notes=(*evidence.notes, advice))
    return [*parts, Part(np.flatnonzero(rest), "annealing", lowest)], evidence


def _annealed(model: IsingModel, settings: Search, enough: float, job: Job) -> tuple[Ranked, _Evidence]:
    """The best states that annealing finds, held against a lower bound."""
    lowest, found, runs = annealing.lowest(model, settings, enough, job)
    best = float(lowest.penalties[0])
    bound = 0.0 if best <= enough else bounds.least_penalty(model, BOUND_SHARE * settings.max_work, job)
    met = lowest.penalties <= bound * (1 + annealing.ROUNDING)
    if met.all():
        return lowest, _Evidence(found=found, runs=runs)
    if met[0]:
        note = "The first state is proven to be a ground state, but the others are the best found."
    elif best <= enough:
        note = "The search stopped at the target, with only the plainest lower bound."
    elif found >= annealing.CONFIRMATIONS:
        note = f"Not proven, though {found} of {runs} independent runs did as well."
    else:
        reached = f"only {found} of {runs} independent runs did as well"
        if not found:
            reached = f"it combines {runs} independent runs, of which none did as well alone"
        note = f"Not proven{f', and {reached}' * (runs > 1)}. A larger max_work may find a better state."
    return lowest, _Evidence(False, 0.0 if met[0] else best - bound, found, runs, (note,))


def _joined(reduction: Reduction, parts: list[Part], count: int) -> Spins:
    """The lowest states of the whole model: its clamps, and a state of each part."""
    choices = lowest_choices([part.lowest.penalties for part in parts], count)
    states = np.zeros((len(choices[0]) if parts else 1, reduction.free.n if reduction.free else 0), np.int8)
    for part, chosen in zip(parts, choices, strict=True):
        states[:, part.spins] = part.lowest.states[chosen]
    return reduction.lift_states(states)


def _target_penalty(reduction: Reduction, settings: Search) -> float:
    """The free spins' penalty at the target energy, with room for rounding."""
    if settings.target is None or (free := reduction.free) is None:
        return -math.inf
    sizes = float(np.abs(free.weights).sum() + np.abs(free.fields).sum())
    return settings.target / reduction.whole.temperature + reduction.constant + sizes * (1 + 1e-14)
