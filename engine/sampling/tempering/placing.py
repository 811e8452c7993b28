"""Which moves a model gets, and where the rungs of its ladder go."""

import math
from itertools import pairwise

import numpy as np

from engine.model import IsingModel
from engine.runtime.arrays import Floats
from engine.sampling.modes.search import ModeSearch
from engine.sampling.tasks import Pulse
from engine.sampling.tempering.ladder import Dynamics, Ladder

SPACING = 1.2
"""The most that rungs lie apart, as d = √(Δt·Δ⟨S⟩). For a Gaussian S, erfc(d/2) = 40% of swaps are taken."""
CLUSTER_PERIOD = 4
"""Sweeps. Of 1, 2, 4, 8 and 16, it gives the critical 64 × 64 torus's specific heat soonest."""
_PILOT_SWEEPS, _PILOT_STEPS = 32, 4
"""The pilot's sweeps at each step, and its steps for each rung that the budget allows."""


def dynamics_for(model: IsingModel, search: ModeSearch) -> tuple[Dynamics, bool]:
    """The moves for t ≤ 1, and whether states must travel to the hot end to leave their mode.

    Swendsen–Wang moves are made where one state satisfies every coupling. Among frustrated couplings the
    clusters span the model long before it orders, and flipping them changes nothing. If that state satisfies
    the fields too, the model is a ferromagnet up to a gauge. Its only modes are that state and its mirror
    image, in whole or in part, and these moves join them at any temperature.
    """
    hot = 1 / max(1.0, search.radius)
    if hot == 1:
        return Dynamics(search.network, hot), False
    state, (_, first, second) = search.ordered_state, model.edges
    if (model.weights * state[first] * state[second] < 0).any():
        return Dynamics(search.network, hot), True
    pulls, component = model.fields * state, model.edges.graph.traversal.component
    opposed = np.isin(component[pulls < 0], component[pulls > 0]).any()
    return Dynamics(search.network, hot, CLUSTER_PERIOD), bool(opposed)


def placed(
    model: IsingModel, pilot: Ladder, targets: Floats, most: int, rng: np.random.Generator, pulse: Pulse
) -> Ladder:
    """A ladder from the pilot's one rung to t = 1, with a rung at each target and at most `most` more.

    The rungs between two targets divide the thermodynamic length, ∫ √(Var S) dt, evenly.
    """
    t, lengths, cooled = _cooled(model, pilot, _PILOT_STEPS * most, rng, pulse)
    ends = np.interp(np.union1d(pilot.t, targets), t, lengths)
    counts = np.ceil(np.diff(ends) / max(SPACING, lengths[-1] / most)).astype(int)
    marks = [
        mark
        for gap, count in zip(pairwise(ends), counts, strict=True)
        for mark in np.linspace(*gap, count + 1)[1:-1]
    ]
    return cooled.at(np.unique([*pilot.t, *np.interp(marks, lengths, t), *targets]), rng)


def _cooled(
    model: IsingModel, pilot: Ladder, most: int, rng: np.random.Generator, pulse: Pulse
) -> tuple[list[float], list[float], Ladder]:
    """Cool one rung to t = 1 within about `most` steps. Returns each t, the length up to it, and the rung.

    Each step is aimed at a length of 1, from the one before. As the same chains are followed, ⟨S⟩ stops
    rising where they freeze, even in poor states, and no rungs are wasted there.
    """

    def mean_exponent() -> float:
        trace = np.concatenate([stretch.exponents.ravel() for stretch in pilot.run(_PILOT_SWEEPS, pulse)])
        return float(trace[len(trace) // 2 :].mean())

    t, lengths, before = [float(pilot.t[0])], [0.0], mean_exponent()
    step = 1 / max(1.0, math.hypot(np.linalg.norm(model.weights), np.linalg.norm(model.fields)))
    least_growth = (t[0] + step) ** (-1 / most) - 1
    while t[-1] < 1:
        t.append(min(1.0, t[-1] + step))
        pilot = pilot.at(np.array(t[-1:]), rng)
        after = mean_exponent()
        gap = math.sqrt((t[-1] - t[-2]) * abs(after - before))
        lengths.append(lengths[-1] + gap)
        step, before = max(step / max(gap, 0.5), least_growth * t[-1]), after
    return t, lengths, pilot
