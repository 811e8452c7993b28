"""The largest eigenvalue of a symmetric operator A, bracketed by the Lanczos recurrence.

Step k makes the unit vector p_k(A) q from the start q. The largest root of the polynomial p_k is a lower
bound on λ. If q has a component c along λ's eigenvector then |c p_k(λ)| ≤ 1, and since p_k grows past its
largest root, that is an upper bound. Neither needs the vectors to stay orthogonal, so only two are kept.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from engine.runtime.arrays import Floats
from engine.runtime.compiled import kernel, summing_kernel


class Bracket(NamedTuple):
    low: float
    high: float
    steps: int

    def within(self, relative: float, absolute: float = 0.0) -> bool:
        return self.high - self.low <= relative * abs(self.low) + absolute


def brackets(apply: Callable[[Floats], Floats], start: Floats, overlap: float) -> Iterator[Bracket]:
    """Ever narrower brackets, until one closes. `overlap` is a lower bound on |c|."""
    vector, previous = start / math.sqrt(start @ start), np.zeros(len(start))
    alphas: list[float] = []
    betas: list[float] = []
    low, high, due = -math.inf, math.inf, 1
    while low < high:
        alpha, beta = _advance(apply(vector), vector, previous, betas[-1] if betas else 0.0)
        vector, previous = previous, vector
        alphas.append(alpha)
        betas.append(beta)
        if len(alphas) == 1:
            low, high = alpha, alpha + beta / overlap
        if len(alphas) == due or beta == 0:
            low, high = _narrow(np.array(alphas), np.array(betas), 1 / overlap, low, high)
            due += 1 + due // 64
            yield Bracket(low, high, len(alphas))


def perron_brackets(apply: Callable[[Floats], Floats], size: int) -> Iterator[Bracket]:
    """The brackets where no entry of A is negative.

    The eigenvector then has no negative entry either, so its overlap with a constant start is at least
    1/√size. Half of that leaves room for rounding.
    """
    return brackets(apply, np.ones(size), 0.5 / math.sqrt(size))


@summing_kernel
def _advance(image: Floats, vector: Floats, previous: Floats, last_beta: float) -> tuple[float, float]:
    """β q_next = A q − α q − β_last q_previous, written over `previous`."""
    alpha = squares = 0.0
    for i in range(len(vector)):
        previous[i] = image[i] - last_beta * previous[i]
        alpha += previous[i] * vector[i]
    for i in range(len(vector)):
        previous[i] -= alpha * vector[i]
        squares += previous[i] * previous[i]
    beta = math.sqrt(squares)
    inverse = 1 / beta if beta else 0.0
    for i in range(len(vector)):
        previous[i] *= inverse
    return alpha, beta


@kernel
def _narrow(alphas: Floats, betas: Floats, limit: float, low: float, high: float) -> tuple[float, float]:
    """Bisect for the largest root of p_k, and for the first point past it where some p_j is `limit`."""
    root = low
    for level in (math.inf, limit):
        below, above = root, high
        for _ in range(100):
            middle = (below + above) / 2
            if not below < middle < above:
                break
            # pivot = β_j p_{j+1} / p_j. All are positive exactly when `middle` is past every root.
            value, correction, past = 1.0, 0.0, True
            for j in range(len(alphas)):
                pivot = middle - alphas[j] - correction
                if pivot <= 0:
                    past = False
                    break
                value *= pivot / betas[j]
                correction = betas[j] * betas[j] / pivot
                if value > level:
                    break
            if past and (level == math.inf or value > level):
                above = middle
            else:
                below = middle
        if level == math.inf:
            root = above
    return root, above
