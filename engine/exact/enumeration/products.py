"""The sum over all states of a few spins, as matrix products.

With the spins in three groups a, b and c, a state's weight is A[b, a]·B[c, b]·C[a, c]. Each table holds one
group's own energy and its couplings to the next group. The product of two tables, times the third entry by
entry, is the joint distribution of two groups, and the three of those give every mean and correlation.

`moments` is always Σ weight·y yᵀ with y = (x, 1), so its last row holds the means and its corner holds Z.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from engine.runtime.arrays import Floats
from engine.runtime.compiled import inline, kernel, summing_kernel
from engine.runtime.elementary import exp

NEGLIGIBLE = 1e-150
"""Smaller table entries are dropped, so that no product of two is subnormal, which is slow."""
TRUSTED = 1e-120
"""If the scaled Z is above this, the dropped entries made up less than 1e-20 of it."""


class Group(NamedTuple):
    """A group's spins, and those of the next group."""

    start: int
    size: int
    next_start: int
    next_size: int


@cache
def layout(n: int) -> tuple[tuple[Group, Group, Group], Floats]:
    """The three groups, and `signs[i, state]`: the value of a group's i-th spin, which is the i-th bit."""
    a, b, c = n // 3, (n + 1) // 3, (n + 2) // 3
    signs = 2.0 * (np.arange(1 << c) >> np.arange(c)[:, None] & 1) - 1.0
    return (Group(0, a, a, b), Group(a, b, a + b, c), Group(a + b, c, 0, a)), signs


@kernel
def sum_by_products(
    w: Floats, theta: Floats, groups: tuple[Group, Group, Group], signs: Floats, pairs: bool, moments: Floats
) -> float:
    """Fill `moments` and return the log of their scale. It stops early if Z is below `TRUSTED`.

    Two products give the means; the third is needed only for `pairs`.
    """
    a, b, c = 1 << groups[0].size, 1 << groups[1].size, 1 << groups[2].size
    space = np.empty((4, b * c))  # one allocation, which the allocator keeps from call to call
    tables = (
        space[0][: b * a].reshape((b, a)),
        space[1][: c * b].reshape((c, b)),
        space[2][: a * c].reshape((a, c)),
    )
    log_scale = 0.0
    for g in range(3):
        log_scale += _fill_table(w, theta, groups[g], signs, tables[g])
    for g in range(3 if pairs else 2):
        table = tables[g]
        joint = space[3][: table.size].reshape(table.shape)
        np.dot(tables[(g + 1) % 3].T, tables[(g + 2) % 3].T, joint)
        for row in range(table.shape[0]):
            for state in range(table.shape[1]):
                joint[row, state] *= table[row, state]
        read_moments(joint, groups[g], signs, moments)
        if moments[-1, -1] < TRUSTED:
            break
    return log_scale


@kernel
def _fill_table(w: Floats, theta: Floats, group: Group, signs: Floats, table: Floats) -> float:
    """Fill a group's table, scaled to a maximum of 1, and return the log of the scale.

    Given a column, the next group's spins are independent, so each one doubles the rows with a product.
    """
    states = table.shape[1]
    pulls, up, down = np.empty((group.next_size, states)), np.empty(states), np.empty(states)
    peak = table[0]
    for state in range(states):
        peak[state] = 0.0
    for i in range(group.size):
        _fill_field(theta[group.start + i], w[group.start + i, group.start :], i, up)
        for state in range(states):
            peak[state] += up[state] * signs[i, state]
    for j in range(group.next_size):
        _fill_field(0.0, w[group.next_start + j, group.start :], group.size, pulls[j])
        for state in range(states):
            peak[state] += abs(pulls[j, state])
    top = -math.inf
    for state in range(states):
        top = peak[state] if peak[state] > top else top
    for state in range(states):
        peak[state] = exp(peak[state] - top)
    for j in range(group.next_size):
        for state in range(states):
            against = exp(-2.0 * abs(pulls[j, state]))
            up[state], down[state] = (1.0, against) if pulls[j, state] > 0 else (against, 1.0)
        for row in range(1 << j):
            low, high = table[row], table[row + (1 << j)]
            for state in range(states):
                plus, minus = low[state] * up[state], low[state] * down[state]
                high[state] = plus if plus > NEGLIGIBLE else 0.0
                low[state] = minus if minus > NEGLIGIBLE else 0.0
    return top


@inline
def _fill_field(theta: float, w: Floats, spins: int, field: Floats) -> None:
    """θ + Σ_i w_i x_i over a group's first `spins`, in each of its states. Each spin doubles the states."""
    field[0] = theta
    for i in range(spins):
        for state in range(1 << i):
            field[state + (1 << i)] = field[state] + w[i]
            field[state] -= w[i]
    for state in range(1 << spins, len(field)):
        field[state] = field[state - (1 << spins)]


@summing_kernel
def read_moments(joint: Floats, group: Group, signs: Floats, moments: Floats) -> None:
    """Write the moments that a group's joint table holds. Each of the next group's spins halves the rows."""
    states, one = joint.shape[1], len(moments) - 1
    signed = np.empty(states)
    for step in range(group.next_size + group.size):
        for state in range(states):
            signed[state] = 0.0
        if step < group.next_size:
            j = group.next_size - 1 - step
            spin = group.next_start + j
            for row in range(1 << j):
                low, high = joint[row], joint[row + (1 << j)]
                for state in range(states):
                    signed[state] += high[state] - low[state]
                    low[state] += high[state]
        else:
            j = step - group.next_size
            spin = group.start + j
            for state in range(states):
                signed[state] = joint[0, state] * signs[j, state]
        for i in range(group.size):
            total = 0.0
            for state in range(states):
                total += signed[state] * signs[i, state]
            moments[spin, group.start + i] = moments[group.start + i, spin] = total
        total = 0.0
        for state in range(states):
            total += signed[state]
        moments[spin, one] = moments[one, spin] = total
    total = 0.0
    for state in range(states):
        total += joint[0, state]
    moments[one, one] = total
