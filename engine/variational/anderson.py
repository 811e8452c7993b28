"""Anderson acceleration: the mixture of the last few updates whose changes cancel best.

Like Newton's method, it would as soon go to a saddle as to a minimum. So the step is reversed along each
direction that the last few updates show to grow: one whose eigenvalue λ has a real part above 1.
"""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from engine.runtime.arrays import Floats
from engine.variational.scheme import BASIS_ENTRIES

DEPTH = 20
"""The most updates that are mixed."""
RIDGE = 1e-10
"""As a share of the trace. It keeps the least squares solvable when the changes are nearly parallel."""
LONGEST_STEP = 1.0
"""Beyond the plain update, in any entry. The entries are logs of probabilities."""


def anderson_steps(change_at: Callable[[Floats], tuple[Floats, float]], state: Floats) -> Iterator[float]:
    """Move `state` toward a stable fixed point. `change_at` gives an update's change, and its residual."""
    depth = max(3, min(DEPTH, int(BASIS_ENTRIES / (4 * len(state)))))
    moves, responses = np.empty((2, depth, len(state)))
    change, residual = change_at(state)
    for step in count():
        yield residual
        row = step % depth
        moves[row] = change + _extrapolation(moves[:step], responses[:step], change)
        state += moves[row]
        before, (change, residual) = change, change_at(state)
        responses[row] = change - before


def _extrapolation(moves: Floats, responses: Floats, change: Floats) -> Floats | float:
    """Each row of `moves` altered the change by that of `responses`."""
    gram = responses @ responses.T
    if not gram.trace() > 0:
        return 0.0
    gram += RIDGE * gram.trace() * np.eye(len(gram))
    weights = np.linalg.solve(gram, responses @ change)
    inverse_rates, modes = np.linalg.eig(np.linalg.solve(gram, responses @ moves.T))  # each is 1 / (λ − 1)
    signs = np.where(inverse_rates.real > 0, 1.0, -1.0)
    mixture = (modes @ (signs * np.linalg.lstsq(modes, weights)[0])).real
    step = mixture @ moves + mixture @ responses
    return np.asarray(step / max(1.0, np.abs(step).max() / LONGEST_STEP))
