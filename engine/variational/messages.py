"""The message kernels of BP and TRW.

An edge has a weight ρ, which is 1 for BP, and the coupling J = w/ρ. With a_ki the message from k to i:

    H_i = θ_i + Σ_k ρ_ki a_ki        h = H_i − a_ji        a_ij ← ½ log[cosh(h + J) / cosh(h − J)]

With E = e^(−2|h|) and K = e^(−2|J|) that message is ±½ log[(1 + EK) / (E + K)]: one exp and one log, as K is
fixed. So that K cannot underflow, what |J| has beyond 40 is taken off both |J| and |h|, and added to the
answer. That holds to e^(−40) unless |h| is far below |J|, and there the answer is |h|.

Slot s of the graph holds the message to the spin that owns it, from `neighbours[s]`.
"""

import math

import numpy as np

from engine.runtime.arrays import Floats, Indices
from engine.runtime.compiled import inline, kernel
from engine.runtime.elementary import double_of_bits, exp, log, log_ratio
from engine.variational.scheme import smoothed

_SATURATED = 40.0
_CHUNK = 512


def decays(couplings: Floats) -> Floats:
    """Each K."""
    return np.exp(-2.0 * np.minimum(np.abs(couplings), _SATURATED))


@kernel
def iterate(
    starts: Indices,
    neighbours: Indices,
    reverse: Indices,
    couplings: Floats,
    rho: Floats,
    theta: Floats,
    totals: Floats,
    decay: Floats,
    cavities: Floats,
    block: int,
    a: Floats,
    smoothing: float,
    threshold: float,
    residuals: Floats,
) -> int:
    """The messages to `block` spins are updated at a time: to all at once, or to one after another."""
    scratch = np.empty(_CHUNK)
    _total_fields(starts, rho, theta, a, totals, 0, len(theta))
    for iteration in range(len(residuals)):
        largest = 0
        for first in range(0, len(theta), block):
            begin, end = starts[first], starts[first + block]
            for s in range(begin, end):
                cavities[s] = totals[neighbours[s]] - a[reverse[s]]
            # Three short loops outrun one long one, in which each operation waits for the one before.
            for low in range(begin, end, _CHUNK):
                chunk = range(np.uint32(low), np.uint32(min(low + _CHUNK, end)))
                for k, s in enumerate(chunk):
                    scratch[k] = exp(-2.0 * _beyond(cavities[s], _beyond(couplings[s], _SATURATED)))
                for k, s in enumerate(chunk):
                    scratch[k] = log_ratio(1.0 + scratch[k] * decay[s], scratch[k] + decay[s])
                for k, s in enumerate(chunk):
                    size = min(0.5 * scratch[k] + _beyond(couplings[s], _SATURATED), abs(cavities[s]))
                    a[s], change = smoothed(a[s], math.copysign(size, cavities[s] * couplings[s]), smoothing)
                    largest = max(largest, change)
            _total_fields(starts, rho, theta, a, totals, first, first + block)
        residuals[iteration] = double_of_bits(largest)
        if residuals[iteration] < threshold:
            return iteration + 1
    return len(residuals)


@inline
def _beyond(x: float, level: float) -> float:
    excess = abs(x) - level
    return excess if excess > 0.0 else 0.0


@inline
def _total_fields(
    starts: Indices, rho: Floats, theta: Floats, a: Floats, totals: Floats, first: int, stop: int
) -> None:
    for i in range(np.uint32(first), np.uint32(stop)):
        total = theta[i]
        for s in range(starts[i], starts[i + 1]):
            total += rho[s] * a[s]
        totals[i] = total


@kernel
def pair_beliefs(
    starts: Indices,
    neighbours: Indices,
    reverse: Indices,
    couplings: Floats,
    rho: Floats,
    theta: Floats,
    totals: Floats,
    forward: Indices,
    a: Floats,
    terms: Floats,
    chi: Floats,
) -> None:
    """Fill in the terms of log Z = Σ_i log Z_i + Σ_ij ρ_ij log(Z_ij / Z_i Z_j), and χ on each edge.

    Z_i and Z_ij normalise b_i ∝ exp(H_i x_i) and b_ij ∝ b_i b_j exp(J x_i x_j − a_ji x_i − a_ij x_j).
    """
    n = len(theta)
    _total_fields(starts, rho, theta, a, totals, 0, n)
    for i in range(n):
        terms[i] = log(1.0 + exp(-2.0 * abs(totals[i])))  # log Z_i − |H_i|, until the edges have used it
    for e in range(len(forward)):
        s, back = forward[e], reverse[forward[e]]
        i, j, strength = neighbours[back], neighbours[s], abs(couplings[s])
        # H x − |H| is 0 for the likelier x, so a hub's large field never enters a difference. Likewise J.
        aligned, opposed = couplings[s] - strength, -couplings[s] - strength
        up_i, down_i = totals[i] - abs(totals[i]) - a[s], -totals[i] - abs(totals[i]) + a[s]
        up_j, down_j = totals[j] - abs(totals[j]) - a[back], -totals[j] - abs(totals[j]) + a[back]
        uu, dd = up_i + up_j + aligned, down_i + down_j + aligned
        ud, du = up_i + down_j + opposed, down_i + up_j + opposed
        top = max(max(uu, dd), max(ud, du))
        uu, dd, ud, du = exp(uu - top), exp(dd - top), exp(ud - top), exp(du - top)
        norm = uu + dd + ud + du
        terms[n + e] = rho[s] * (strength + top + log(norm) - terms[i] - terms[j])
        chi[e] = 4.0 * (uu * dd - ud * du) / (norm * norm)
    for i in range(n):
        terms[i] += abs(totals[i])
