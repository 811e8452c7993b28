import mpmath
import numba
import numpy as np
import pytest

from engine.runtime import elementary

RNG = np.random.default_rng(0)
TINY = 10.0 ** RNG.uniform(-300, 0, 2000)


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("exp", np.concatenate([RNG.uniform(-707, 709, 20000), RNG.normal(0, 1, 20000), [0.0]])),
        ("log", np.concatenate([TINY, 1 / TINY, RNG.uniform(0.4, 2.5, 20000), 1 + TINY, [1.0]])),
        ("tanh", np.concatenate([TINY, -TINY, RNG.normal(0, 3, 20000), [0.0, 800.0, -1e15]])),
    ],
)
def test_agrees_with_numpy_to_a_few_ulps(name, points):
    function = getattr(elementary, name)
    each = numba.njit(lambda xs: np.array([function(x) for x in xs]))
    np.testing.assert_allclose(each(points), getattr(np, name)(points), rtol=7e-16, atol=0)


def test_exp_is_zero_far_below_its_range():
    assert elementary.exp(-709.0) == elementary.exp(-1e300) == elementary.exp(-np.inf) == 0


def test_log_ratio_holds_where_the_ratio_itself_would_overflow_or_round():
    p, q = np.exp(RNG.uniform(-700, 700, (2, 2000)))
    q[::2] = p[::2] * RNG.uniform(0.3, 3, 1000)
    truth = [float(mpmath.log(mpmath.fdiv(a, b, dps=40))) for a, b in zip(p, q, strict=True)]
    np.testing.assert_allclose(list(map(elementary.log_ratio, p, q)), truth, rtol=7e-16, atol=0)
