"""Newton's method on the messages, made safe by pseudo-transient continuation (Kelley and Keyes).

A step solves δa/τ = r + (Jacobian − I) δa, where r is the change that a plain update would make. That stands
in for about τ plain updates, and becomes Newton's step as τ grows. To first order it leaves r = δa/τ. How far
that misses decides whether the step is taken, and the next τ.
"""

import math
from collections.abc import Iterator

import numpy as np

from engine.progress import Job
from engine.runtime.arrays import Floats
from engine.variational.bp import BeliefPropagation
from engine.variational.inversion import ONE_SLICE
from engine.variational.linearised import Linearised

MAX_STEPS = 200
SHORTEST, FIRST, LONGEST = 1e-6, 30.0, 1e12
"""Values of τ. The miss grows about in proportion to τ, so each step aims the next at a miss of ½."""

PRODUCTS_PER_STEP = 500
PRODUCT_SECONDS, FEWEST_PRODUCTS = 3.0, 4000
"""Large systems are solved iteratively. They get this long by forecast, and at least this many products."""


def newton_steps(scheme: BeliefPropagation, state: Floats, job: Job) -> Iterator[float]:
    """Move `state` toward the fixed point. After each step, yield the largest change an update would make."""
    tau, (residual, largest) = FIRST, scheme.residual(state)
    # A hub that swings is saturated, where slopes say nothing. The fixed point is unique, so start anew.
    fresh, fresh_largest = scheme.residual(np.zeros(len(state)))
    if fresh @ fresh < residual @ residual:
        state[:], residual, largest = 0.0, fresh, fresh_largest
    products = max(FEWEST_PRODUCTS, int(PRODUCT_SECONDS / (scheme.seconds + 5e-5)))
    for _ in range(MAX_STEPS):
        if products <= 0 or largest == 0:
            return
        step, spent = _step(scheme, state, residual, tau, job)
        new_residual, new_largest = scheme.residual(state + step)
        mismatch = new_residual - step / tau
        miss = math.sqrt((mismatch @ mismatch) / (residual @ residual + 1e-100))
        if miss < 1:
            state += step
            residual, largest = new_residual, new_largest
        tau *= min(max(0.5 / (miss + 1e-9), 0.1), 10.0)
        tau = min(max(tau, SHORTEST), LONGEST)
        products -= spent
        yield largest


def _step(
    scheme: BeliefPropagation, state: Floats, residual: Floats, tau: float, job: Job
) -> tuple[Floats, int]:
    """δa, and the iterations spent on it."""
    shrink = tau / (1.0 + tau)
    linear = Linearised(scheme, state, shrink)
    job.check()
    direct = linear.direct(shrink * residual)
    if linear.n <= ONE_SLICE:
        fields, spent = np.asarray(np.linalg.solve(linear.dense(), linear.received(direct))), 0
    else:
        fields, spent = _solve_sparse(linear, linear.received(direct), 1e-3 / math.sqrt(1 + tau), job)
    return direct + linear.messages(fields), spent


def _solve_sparse(linear: Linearised, right: Floats, tolerance: float, job: Job) -> tuple[Floats, int]:
    """δH by BiCGSTAB, and the iterations spent. If it breaks down δH is 0, and the step misses."""
    from scipy.sparse import csr_array, eye_array
    from scipy.sparse.linalg import bicgstab

    diagonal, entries = linear.entries()
    spent = 0

    def count(_: object) -> None:
        nonlocal spent
        spent += 1
        job.check()

    columns, starts = linear.senders.astype(np.int32), linear.starts.astype(np.int32)
    rows = entries / diagonal[linear.receivers], columns, starts
    matrix = eye_array(linear.n) + csr_array(rows, (linear.n, linear.n))
    right = right / diagonal
    scale = float(np.abs(right).max()) or 1.0  # its tests for breakdown are absolute
    with np.errstate(all="ignore"):
        fields, _ = bicgstab(matrix, right / scale, rtol=tolerance, maxiter=PRODUCTS_PER_STEP, callback=count)
    return (scale * fields if np.abs(fields).max() < 1e30 else np.zeros(linear.n)), spent
