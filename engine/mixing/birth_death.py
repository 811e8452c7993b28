"""The spectral gap of a birth–death chain, to full relative accuracy however small it is.

Number the steps e → e + 1. Let F_e and G_e be the stationary mass at or below e and above it, and c_e the
flow across that step. The Green's function, F_e G_f / √(c_e c_f) for e ≤ f, is symmetric and positive, and
its largest eigenvalue is one over the gap. It takes no subtraction to apply, and its scale is kept as a log.
"""

import math

import numpy as np

from engine.mixing.lanczos import perron_brackets
from engine.runtime.arrays import Floats
from engine.runtime.compiled import kernel

NEGLIGIBLE = 1e-60
"""Smaller factors are raised to this, which changes no digit and keeps clear of slow subnormal numbers."""


def log_gap(log_up: Floats, log_down: Floats) -> float:
    """`log_up[e]` is the log probability of the step e → e + 1, and `log_down[e]` of its reverse."""
    log_diagonal, decays = _green(log_up, log_up - log_down)
    log_scale = float(log_diagonal.max())
    roots = np.maximum(np.exp((log_diagonal - log_scale) / 2), NEGLIGIBLE)
    for bracket in perron_brackets(lambda vector: _apply(roots, decays, vector), len(roots)):
        if bracket.within(1e-11):
            break
    return -log_scale - math.log(bracket.low)


@kernel
def _green(log_up: Floats, log_ratios: Floats) -> tuple[Floats, Floats]:
    """The log of the diagonal F_e G_e / c_e, and √(F_e G_{e+1} / F_{e+1} G_e), the decay from e to e + 1.

    Masses are kept relative to the nearest state's π, and `log_ratios[e]` is log π_{e+1}/π_e. No large logs
    then cancel.
    """
    size = len(log_up)
    below = np.zeros(size)  # log F_e/π_e
    for e in range(1, size):
        below[e] = np.logaddexp(0.0, below[e - 1] - log_ratios[e - 1])
    log_diagonal, decays = np.empty(size), np.empty(size)
    beyond = -math.inf  # log G_{e+1}/π_{e+1}
    for e in range(size - 1, -1, -1):
        above = log_ratios[e] + np.logaddexp(0.0, beyond)  # log G_e/π_e
        log_diagonal[e] = -np.logaddexp(-below[e], -above) - log_up[e]  # F + G = 1, so 1/FG = 1/F + 1/G
        decays[e] = 1 / math.sqrt((1 + math.exp(log_ratios[e] - below[e])) * (1 + math.exp(-beyond)))
        beyond = above
    return log_diagonal, decays


@kernel
def _apply(roots: Floats, decays: Floats, vector: Floats) -> Floats:
    """The entry (e, f) is roots[e]·roots[f] times the decays between them, so two running sums apply it."""
    image = np.empty(len(vector))
    carried = 0.0
    for e in range(len(vector)):
        image[e] = carried
        carried = decays[e] * (carried + roots[e] * vector[e])
    carried = 0.0
    for e in range(len(vector) - 1, -1, -1):
        carried = decays[e] * carried + roots[e] * vector[e]
        image[e] = roots[e] * (image[e] + carried)
    return image
