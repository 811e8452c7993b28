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
    low = (1 / 2 + r * (1 / 6)) + r2 * (1 / 24 + r * (1 / 120))
    middle = (1 / 720 + r * (1 / 5040)) + r2 * (1 / 40320 + r * (1 / 362880))
    high = (1 / 3628800 + r * (1 / 39916800)) + r2 * (1 / 479001600 + r * (1 / 6227020800))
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
    log2 to within 0.09, so their difference gives k, and |s| < 0.21.
    """
    biased = np.uint64(bits_of_double(p) - bits_of_double(q) + _HALF_BIT) + _SIGN_BIT
    exponent = np.int64(biased >> np.uint64(52))  # k + 2048; AVX2 shifts unsigned integers only
    scaled = double_of_bits(bits_of_double(q) + ((exponent - 2048) << 52))
    k = double_of_bits(exponent | _TWO_TO_52_BITS) - (2.0**52 + 2048)
    s = (p - scaled) / (p + scaled)
    z = s * s
    z2 = z * z
    z4 = z2 * z2
    low = (2 / 3 + z * (2 / 5)) + z2 * (2 / 7 + z * (2 / 9))
    middle = (2 / 11 + z * (2 / 13)) + z2 * (2 / 15 + z * (2 / 17))
    series = low + z4 * (middle + z4 * (2 / 19 + z * (2 / 21)))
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
