"""exp, log and tanh as straight-line code.

A call to the C library's versions stops a loop from vectorising; these inline, and are good to a few ulps.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from engine.runtime.compiled import inline

_LN2 = math.log(2)
_LOG2_E = 1 / _LN2
_LN2_HIGH = 0.6931471803691238  # ends in zero bits, so that its product with an exponent is exact
_LN2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_HALF_BIT = 1 << 51  # half a unit of the exponent
_SIGN_BIT = np.uint64(1 << 63)
_TWO_TO_52_BITS = 0x4330000000000000
# Chebyshev fits (mpmath.chebyfit), which reach a double's precision in fewer terms than Taylor series.
# fmt: off
_EXP = (0.5000000000000001, 0.16666666666666669, 0.04166666666662413, 0.008333333333330062,
        0.0013888888917213717, 0.00019841269863053618, 2.4801521295954376e-05, 2.7557268459997064e-06,
        2.7620088445409746e-07, 2.510038549551032e-08)
"""(e^r − 1 − r) / r², in powers of r, for |r| ≤ ½ ln 2."""
_ATANH = (0.6666666666666694, 0.39999999999335556, 0.2857142883604555, 0.22222182776674482,
          0.18184610246294064, 0.15283703752403147, 0.1511848710872457)
"""2 (atanh s − s) / s³, in powers of s², for |s| ≤ 0.2."""
# fmt: on


def _reinterpretation(source: Any, target: Any) -> Callable[[Any], Any]:
    def typed(_context: Any, _value: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), emit

    function: Callable[[Any], Any] = intrinsic(typed)
    return function


bits_of_double = _reinterpretation(types.float64, types.int64)
double_of_bits = _reinterpretation(types.int64, types.float64)


@inline
def _split_exp(x: float) -> tuple[float, float]:
    """(2^k, e^r − 1) such that x = k ln 2 + r and |r| ≤ ½ ln 2."""
    shifted = bits_of_double(x * _LOG2_E + _ROUNDER)
    k = double_of_bits(shifted) - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    c0, c1, c2, c3, c4, c5, c6, c7, c8, c9 = _EXP
    low, middle, high = c0 + r * c1 + r2 * (c2 + r * c3), c4 + r * c5 + r2 * (c6 + r * c7), c8 + r * c9
    return double_of_bits((shifted + 1023) << 52), r + r2 * (low + r4 * (middle + r4 * high))


@inline
def exp(x: float) -> float:
    """e^x for x ≤ 709. It is 0 below −708, where results would be subnormal."""
    scale, rest = _split_exp(x if x > -708.0 else -708.0)
    return scale + scale * rest if x > -708.0 else 0.0


@inline
def log_ratio(p: float, q: float) -> float:
    """ln(p / q) with one division, for p and q from 2.3e-308 to 1e307.

    With p ≈ 2^k q it is k ln 2 + 2 atanh s, where s = (p − 2^k q) / (p + 2^k q). The bits of a double are its
    log2 to within 0.09, so their difference gives k, and |s| ≤ 0.2.
    """
    biased = np.uint64(bits_of_double(p) - bits_of_double(q) + _HALF_BIT) + _SIGN_BIT
    exponent = np.int64(biased >> np.uint64(52))  # k + 2048; AVX2 shifts unsigned integers only
    scaled = double_of_bits(bits_of_double(q) + ((exponent - 2048) << 52))
    k = double_of_bits(exponent | _TWO_TO_52_BITS) - (2.0**52 + 2048)
    s = (p - scaled) / (p + scaled)
    z = s * s
    z2 = z * z
    c0, c1, c2, c3, c4, c5, c6 = _ATANH
    series = c0 + z * c1 + z2 * (c2 + z * c3 + z2 * (c4 + z * c5 + z2 * c6))
    result: float = k * _LN2 + s * (2.0 + z * series)
    return result


@inline
def log(x: float) -> float:
    """ln x for x from 2.3e-308 to 1e307."""
    return log_ratio(x, 1.0)


@inline
def tanh(x: float) -> float:
    """tanh x = −u / (2 + u) with u = e^(−2|x|) − 1, which keeps its relative accuracy near 0."""
    size = abs(x)
    scale, rest = _split_exp(-2.0 * (size if size < 20.0 else 20.0))
    u = scale * rest + (scale - 1.0)
    return math.copysign(u / (2.0 + u), x)
