"""Random thresholds and elementary functions on float32 lanes, each good to a few parts in 10⁷."""

import math
from typing import NamedTuple

import numpy as np

from engine.runtime.arrays import Indices, Singles
from engine.runtime.compiled import inline, kernel
from engine.sampling.lanes import (
    LANES,
    Lanes,
    convert,
    first_quarter,
    load,
    reinterpret,
    rows_of_lanes,
    store,
    where,
)

NOISE_ROWS = 64
"""Thresholds are drawn this many rows at a time, so that the generators stay in registers."""

SCRAMBLERS = np.array([0x9E3779BB * 0x915F77F5**k % 2**32 for k in range(4)], np.uint32).repeat(LANES // 4)
"""Four lanes share a generator, and each multiplies its word by another of these odd numbers.

The first is that of xoroshiro64*. Their ratio has a good spectral test (Steele and Vigna), so the four
products lie on an even lattice of 2³² points, and are independent to about the rounding of a float32.
"""

_LN2 = math.log(2)
_MANTISSA_BITS = 23
_HALF_BIT = 1 << _MANTISSA_BITS - 1  # half a unit of the exponent
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS  # adding it leaves the nearest integer in the low bits


class Noise(NamedTuple):
    """Eight xoroshiro64* generators (Blackman and Vigna), in the first lanes, and room for what they draw."""

    state: Indices
    thresholds: Singles


def new_noise(rng: np.random.Generator) -> Noise:
    return Noise(rng.integers(1, 2**32, (2, LANES), dtype=np.uint32), rows_of_lanes(NOISE_ROWS))


@kernel
def draw_thresholds(state: Indices, thresholds: Singles, rows: int) -> None:
    """Fill rows with L = ½ log(u / (1 − u)), for uniform u, so that P(L < h) = 1 / (1 + e^(−2h)).

    u and 1 − u are each rounded from an integer, so both tails are resolved to a probability of 2⁻³⁰.
    """
    a, b = load(state, 0), load(state, 1)
    for row in range(rows):
        odd, a, b = next_odd(a, b)
        store(thresholds, row, reinterpret(odd, np.float32))
    store(state, 0, a)
    store(state, 1, b)
    for row in range(rows):  # One loop for both would run out of 128-bit registers.
        store(thresholds, row, logistic(reinterpret(load(thresholds, row), np.int32)))


@inline
def next_odd(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """A uniform odd number below 2³¹, which is 2³¹·u, and the next state of the generator (a, b)."""
    mixed = a ^ b
    following = ((a << 26) | (a >> 6)) ^ mixed ^ (mixed << 9)
    odd = ((first_quarter(a) * load(SCRAMBLERS, 0)) >> 1) | 1
    return odd, first_quarter(following), first_quarter((mixed << 13) | (mixed >> 19))


@inline
def logistic(odd: Lanes) -> Lanes:
    """L = ½ log(u / (1 − u))."""
    return _half_log_ratio(convert(odd, np.float32), convert(2**31 - odd, np.float32))


@inline
def exponential(odd: Lanes) -> Lanes:
    """E = −½ log u, so that P(E < h) = 1 − e^(−2h) for h ≥ 0."""
    return _half_log_ratio(convert(2.0**31, np.float32), convert(odd, np.float32))


@inline
def tanh(x: Lanes) -> Lanes:
    single = convert(x, np.float32)
    decay = _decay(_size(single))
    size = (1.0 - decay) / (1.0 + decay)
    return where(single < 0.0, 0.0 - size, size)


@inline
def log_2cosh(x: Lanes) -> Lanes:
    """|x| + log(1 + e^(−2|x|)), in the precision of x."""
    size = _size(x)
    return size + 2.0 * _half_log_ratio(1.0 + _decay(convert(size, np.float32)), convert(1, np.float32))


@inline
def _size(x: Lanes) -> Lanes:
    return where(x < 0.0, 0.0 - x, x)


@inline
def _half_log_ratio(u: Lanes, v: Lanes) -> Lanes:
    """½ log(u / v) = k·½ ln 2 + atanh s, where u = 2^k m and s = (m − v) / (m + v).

    The bits of a float are its log2 to within 0.09, so their rounded difference gives k. Then |s| ≤ 0.2, the
    range on which the polynomial is a minimax fit.
    """
    bits = reinterpret(u, np.int32)
    k_bits = (bits - reinterpret(v, np.int32) + _HALF_BIT) & (-1 << _MANTISSA_BITS)
    m = reinterpret(bits - k_bits, np.float32)
    s = (m - v) / (m + v)
    z = s * s
    whole = convert(k_bits, np.float32) * (0.5 * _LN2 / (1 << _MANTISSA_BITS))
    return s * (1.0 + z * (0.33320915 + z * 0.20884592)) + whole


@inline
def _decay(x: Lanes) -> Lanes:
    """e^(−2x) for x ≥ 0, from −2x = k ln 2 + r. It stops falling at e^(−40)."""
    exponent = -2.0 * where(x < 20.0, x, 20.0)
    shifted = exponent * (1 / _LN2) + _ROUNDER
    r = exponent - (shifted - _ROUNDER) * _LN2
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * reinterpret((reinterpret(shifted, np.int32) + 127) << _MANTISSA_BITS, np.float32)
