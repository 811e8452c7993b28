"""The Curie–Weiss model p(x) ∝ exp(βM²/2n + θM), in which only M = Σ x_i matters. Everything takes O(n)."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import entr, log_expit, logsumexp, softmax

from engine.errors import SettingError
from engine.exact.closed_forms import log_weights
from engine.families.curie_weiss import CurieWeiss
from engine.mixing import birth_death
from engine.mixing.influence import influences
from engine.model.couplings import real_numbers
from engine.runtime.arrays import Floats
from engine.runtime.blas import single_threaded


def log_z(n: int, beta: float, theta: float = 0.0) -> float:
    """The log of the partition function, the same as for the family `curie-weiss`.

    Parameters
    ----------
    n : int
        The number of spins.
    beta, theta : float
        The inverse temperature, at least 0, and the field, which `beta` does not scale.

    Returns
    -------
    float

    Examples
    --------
    >>> round(log_z(2, 1.0), 4)  # log(2e + 2)
    2.0064
    """
    return float(logsumexp(_log_weights(*_checked(n, beta, theta))[1]))


def magnetisation_distribution(n: int, beta: float, theta: float = 0.0) -> tuple[Floats, Floats]:
    """The distribution of the magnetisation m = M/n.

    Parameters
    ----------
    n, beta, theta
        As for `log_z`.

    Returns
    -------
    m, probabilities : ndarray
        The n + 1 values of m, from −1 to 1, and the probability of each.

    Examples
    --------
    >>> magnetisation_distribution(2, 0.0)
    (array([-1.,  0.,  1.]), array([0.25, 0.5 , 0.25]))
    """
    m, logs = _log_weights(*_checked(n, beta, theta))
    return m, softmax(logs)


def free_energy(n: int, beta: float, theta: float = 0.0) -> tuple[Floats, Floats]:
    """f_n(m) = βm²/2 + θm + (1/n) log C(n, n(1 + m)/2), so that P(m) ∝ exp(n f_n(m)).

    Parameters
    ----------
    n, beta, theta
        As for `log_z`.

    Returns
    -------
    m, f : ndarray
        The n + 1 values of m, and f_n at each. A physicist's free energy per spin is −f/β.

    Examples
    --------
    >>> free_energy(2, 1.0)[1].round(4)
    array([0.5   , 0.3466, 0.5   ])
    """
    m, logs = _log_weights(*_checked(n, beta, theta))
    return m, logs / (len(m) - 1)


def free_energy_limit(m: ArrayLike, beta: float, theta: float = 0.0) -> Floats:
    """The limit of f_n(m): βm²/2 + θm + the entropy of a spin with mean m.

    Parameters
    ----------
    m : array_like
        Magnetisations, from −1 to 1.
    beta, theta
        As for `log_z`.

    Returns
    -------
    ndarray
        Of the shape of `m`.

    Examples
    --------
    >>> free_energy_limit([0, 1], 2.0).round(4)
    array([0.6931, 1.    ])
    """
    _, beta, theta = _checked(1, beta, theta)
    m = real_numbers(m, "m")
    if (np.abs(m) > 1).any():
        raise SettingError("m is a mean spin, and must be from -1 to 1.", "m")
    limit: Floats = beta * m * m / 2 + theta * m + entr((1 + m) / 2) + entr((1 - m) / 2)
    return limit


def maxima(beta: float, theta: float = 0.0) -> tuple[float, ...]:
    """The local maxima of the limit of f_n: the stable solutions of m = tanh(βm + θ).

    Parameters
    ----------
    beta, theta
        As for `log_z`.

    Returns
    -------
    tuple of float
        One or two, in rising order.

    Examples
    --------
    >>> [round(m, 4) for m in maxima(2.0)]
    [-0.9575, 0.9575]
    """
    _, beta, theta = _checked(1, beta, theta)
    if beta <= 1 and theta == 0:
        return (0.0,)
    # The limit is concave beyond ±spinodal, so each side holds at most one maximum.
    spinodal = math.sqrt(1 - 1 / beta) if beta > 1 else 0.0

    def excess(m: float, field: float) -> float:
        return math.tanh(beta * m + field) - m

    return tuple(
        side * float(brentq(excess, spinodal, 1.0, args=(side * theta,), xtol=1e-300, maxiter=2000))
        for side in (-1, 1)
        if excess(spinodal, side * theta) > 0 or side * theta >= 0
    )


def log_gap(n: int, beta: float, theta: float = 0.0) -> float:
    """The log of the gap of one Glauber step. It is that of M alone, which is a birth–death chain.

    Parameters
    ----------
    n, beta, theta
        As for `log_z`.

    Returns
    -------
    float
        Accurate also where the gap itself would underflow.

    Examples
    --------
    >>> round(log_gap(1000, 2.0), 6)
    -334.668643
    """
    n, beta, theta = _checked(n, beta, theta)
    up = np.arange(float(n))  # among the spins other than the one that flips
    fields = beta * (2 * up - (n - 1)) / n + theta
    log_up = np.log((n - up) / n) + log_expit(2 * fields)
    log_down = np.log((up + 1) / n) + log_expit(-2 * fields)
    with single_threaded:
        return birth_death.log_gap(log_up, log_down)


def dobrushin_norm(n: int, beta: float, theta: float = 0.0) -> float:
    """‖R‖: n − 1 equal influences, each at the least field that θ and the other n − 2 spins can make.

    Parameters
    ----------
    n, beta, theta
        As for `log_z`.

    Returns
    -------
    float
        Below 1, it proves fast mixing.

    Examples
    --------
    >>> round(dobrushin_norm(1000, 0.5), 4)
    0.4995
    """
    n, beta, theta = _checked(n, beta, theta)
    if n == 1 or (w := beta / n) == 0:
        return 0.0
    reach = (n - 2) * w
    least = abs(theta) - reach if abs(theta) >= reach else abs(math.remainder(abs(theta) - n % 2 * w, 2 * w))
    return (n - 1) * float(influences(np.array([w]), np.array([least]))[0])


def _checked(n: int, beta: float, theta: float) -> tuple[int, float, float]:
    settings = CurieWeiss.parse({"n": n, "beta": beta, "theta": theta}, "curie-weiss")
    return settings.n, settings.beta, settings.theta


def _log_weights(n: int, beta: float, theta: float) -> tuple[Floats, Floats]:
    total, logs = log_weights(n, beta / n, theta)
    return total / n, logs + beta / 2
