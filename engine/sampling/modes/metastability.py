"""Whether a point is a mode that some states lack: do chains that start there fail to join them?

Glauber dynamics is reversible. If chains leave a mode within a few sweeps, others enter it at the rate that
its weight calls for, so it cannot hide. This test needs no estimate of that weight.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.runtime.arrays import Floats, Singles
from engine.runtime.compiled import kernel
from engine.sampling.chains import blocks_in_slice, drawn
from engine.sampling.float32_math import Noise, new_noise
from engine.sampling.lanes import LANES, convert, load, rows_of_lanes, store, total, where
from engine.sampling.modes.search import local_fields
from engine.sampling.moves import glauber
from engine.sampling.network import Network
from engine.sampling.tasks import Pulse

WINDOWS = 32
"""A spin that mixes stays on its rarer side for a window about half the time, and for all of them never."""
LEAST_WINDOW = 6
"""Sweeps. Over fewer, the noise of a spin that is not frozen would end its stay."""
APART = 0.5
_MINORITY = 0.1, 0.25
"""The most that a spin may lean towards a point, in the nearest states and in all, and still be followed.
The first is about 0, and the second allows for a mirror image that has somewhat less than half the weight."""


class Reference(NamedTuple):
    """What the points are compared with."""

    states: Singles
    """As `[site, state]`."""
    means: Floats | Singles
    """Of those states, or of more like them."""


def stuck_spins(
    network: Network,
    points: Singles,
    reference: Reference,
    window: int,
    rng: np.random.Generator,
    pulse: Pulse,
) -> NDArray[np.bool_]:
    """Start a chain at each of `points[site, lane]`, and follow it for up to `WINDOWS` × `window` sweeps.

    A spin is followed if the point and the nearest quarter of the states disagree on it. It has joined them
    once its mean over a window is closer to theirs. Returns those that never did, as `[site, lane]`.
    """
    states, overall = reference.states, reference.means[:, None].astype(np.float32)
    if network.symmetric:
        states, overall = np.hstack([states, -states]), 0 * overall
    signs = np.sign(points)
    leaning: NDArray[np.bool_] = (signs * overall < _MINORITY[1]) & (np.abs(points - overall) > APART / 2)
    if not leaning.any():
        return leaning
    spins, means, noise = rows_of_lanes(network.n), rows_of_lanes(network.n), new_noise(rng)
    # Drawn from the means: their signs alone can give a hub a field quite unlike the mode's.
    spins[:], means[:] = drawn(points, rng), points
    nearest = _nearest(network, means, states)
    leaning &= signs * nearest < _MINORITY[0]
    sides = signs * (leaning & (np.abs(points - nearest) > APART))
    levels, followed = sides * np.maximum(sides * (points + nearest) / 2, sides * overall), bool(sides.any())
    length, done, end = max(1, blocks_in_slice(network) // window), 0, WINDOWS // 4
    while followed and done < WINDOWS:
        windows = min(length, end - done)
        followed = _follow(network, spins, noise, windows, window, levels, sides, means)
        pulse(0)
        if (done := done + windows) == end and followed:  # A chain may have joined other states by now.
            sides *= sides * _nearest(network, means, states) < _MINORITY[0]
            end *= 2
    return np.asarray(sides != 0)


def _nearest(network: Network, means: Singles, states: Singles) -> Singles:
    """Nearness is the log probability under independent spins in the point's local fields."""
    scores, count = states.T @ local_fields(network, means).astype(np.float32), states.shape[1] // 4
    chosen = np.zeros(scores.shape, np.float32)
    chosen[scores.argpartition(-count, axis=0)[-count:], np.arange(LANES)] = 1 / count
    return states @ chosen


@kernel
def _follow(
    network: Network,
    spins: Singles,
    noise: Noise,
    windows: int,
    window: int,
    levels: Singles,
    sides: Singles,
    means: Singles,
) -> bool:
    """Clear `sides` where a window's mean is not on that side of its level. Returns whether any is left."""
    unused = np.empty(LANES)
    for _ in range(windows):
        for step in range(window):
            glauber.step(glauber.GlauberSweep(0), network, spins, noise, 1.0, unused)
            for i in range(len(spins)):
                store(means, i, load(means, i) * min(step, 1) + load(spins, i) * (1 / window))
        left = convert(0, np.float32)
        for i in range(len(spins)):
            side = load(sides, i)
            side = where((load(levels, i) - load(means, i)) * side < 0.0, side, 0)
            store(sides, i, side)
            left += side * side
        if total(left) == 0:
            return False
    return True
