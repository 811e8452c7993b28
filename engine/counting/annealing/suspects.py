"""The metastable modes that a stratum's populations lack, or may hold in the wrong proportion."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from engine.counting.annealing.competing_modes import Modes
from engine.counting.annealing.competitors import connected_sets
from engine.counting.annealing.regions import Basin, basin_of_point
from engine.counting.ledger import Ledger
from engine.runtime.arrays import Singles
from engine.sampling.lanes import LANES
from engine.sampling.modes.metastability import APART, LEAST_WINDOW, WINDOWS, Reference, stuck_spins
from engine.sampling.modes.search import local_fields

_NEAREST_AMONG = 128
"""States, as for a sampler's check."""
_CORE_SAMPLE = 15
"""A core's spins turn together, so up to this many show which way a state has it."""
_BY_SIZE = 8
"""The places for modes that would count if mean field had missed much of their entropy."""

Wanted: TypeAlias = Callable[[], NDArray[np.bool_]]
"""Which competitors the caller still has a use for, given the suspects that it has had."""


class Suspect(NamedTuple):
    point: Singles
    """The mode's means."""
    basins: tuple[Basin, ...]
    """Their normals are the mode's local fields: on few spins, which leaves the rest of the model free, and
    perhaps on more, which holds the mode better."""
    share: float
    """Of the populations' final states, those in the first basin."""
    log_odds: float = 0.0
    """Mean field's estimate, against the best mode."""
    hope: float = 0.0
    """The most that the log odds could plausibly be."""
    best: bool = False
    rises: bool = False
    """Whether its odds may have risen too late for the populations."""


def suspects(ledger: Ledger, modes: Modes, states: Singles, work: float, wanted: Wanted) -> Iterator[Suspect]:
    """The best mode and the `wanted` competitors, where chains do not leave them, the most lacking first.

    `states[site, state]` are the populations' final states. The chains make at most about `work` updates.
    """
    if ledger.search.unimodal:
        return
    blocks = 1 + int(work / (WINDOWS * LEAST_WINDOW * LANES * ledger.model.n))
    waiting = (k for k in _most_lacking(modes, states, wanted(), blocks * (LANES - 1)) if wanted()[k])
    reference, seen, first = Reference(states[:, :_NEAREST_AMONG], states.mean(axis=1)), set(), True
    while (some := list(islice(waiting, LANES - 1))) or first:
        for suspect in _metastable(ledger, modes, some, states, reference, wanted, with_best=first):
            if (key := np.sign(suspect.basins[0].normal).astype(np.int8).tobytes()) not in seen:
                seen.add(key)
                yield suspect
        first = False


def _most_lacking(modes: Modes, states: Singles, among: NDArray[np.bool_], room: int) -> list[int]:
    """Every rising competitor and, in the `room` that is left, others that too few states may be in."""
    best, competitors = modes
    rising, hopes = competitors.rising, competitors.hopes
    shares = np.ones(len(competitors))
    for k in np.flatnonzero(among).tolist():
        core = competitors.cluster(k).core
        core = core[:: 1 + len(core) // _CORE_SAMPLE]
        shares[k] = (np.count_nonzero(best[core] @ states[core] < 0) + 1) / states.shape[1]
    order = np.lexsort((np.log(shares) - competitors.promises, ~rising))
    order = order[(among & (rising | (shares < expit(hopes))))[order]]
    leading, rest = np.split(order, [max(room - _BY_SIZE, int(rising[order].sum()))])
    return [*leading.tolist(), *rest[np.argsort(-hopes[rest])[:_BY_SIZE]].tolist()]


def _metastable(
    ledger: Ledger,
    modes: Modes,
    chosen: list[int],
    states: Singles,
    reference: Reference,
    wanted: Wanted,
    with_best: bool,
) -> Iterator[Suspect]:
    """Lane 0 follows the best mode, and the next ones that with a competitor grafted on."""
    network, (best, competitors) = ledger.network, modes
    points = np.repeat(best[:, None], LANES, axis=1)
    for lane, k in enumerate(chosen, 1):
        points[:, lane] = competitors.grafted(k, best)
    stuck = stuck_spins(network, points, reference, LEAST_WINDOW, ledger.search.rng, ledger.meter.pulse)
    if not stuck.any():
        return
    fields = local_fields(network, points).astype(np.float32)

    def suspect(lane: int, marks: NDArray[np.bool_]) -> Suspect:
        """Marked by its stuck spins and the neighbours that follow them, or by all that do so from afar."""
        point, near, far = points[:, lane].copy(), marks.copy(), marks.copy()
        differing = marks | (np.abs(point - reference.means) > APART)
        near[network.neighbours[np.repeat(marks, np.diff(network.starts))]] = True
        near &= differing
        for spins in connected_sets(network, differing):
            far[spins] = marks[spins].any()
        scopes = (near, far) if (far & ~near).any() else (near,)
        basins = tuple(basin_of_point(point, fields[:, lane] * scope, states) for scope in scopes)
        return Suspect(point, basins, float(basins[0].contains(states).mean()))

    for spins in connected_sets(network, stuck[:, 0]) if with_best else ():
        found = suspect(0, np.bincount(spins, minlength=network.n) > 0)
        anchor, falling = found.basins[0].normal, np.flatnonzero(competitors.falling).tolist()
        yield found._replace(best=True, rises=any(anchor[competitors.cluster(k).core].any() for k in falling))
    for lane, k in enumerate(chosen, 1):
        if wanted()[k] and (marks := stuck[:, lane] & ~(stuck[:, 0] & (points[:, lane] == best))).any():
            yield suspect(lane, marks)._replace(
                log_odds=competitors.gains[k], hope=competitors.hopes[k], rises=competitors.rising.item(k)
            )
