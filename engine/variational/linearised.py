"""The messages' equations to first order, for BP's linear response and for Newton's method.

    δa_ij = r_ij + g_ij (δH_i − δa_ji)        δH_i = δθ_i + Σ_k ρ_ki δa_ki

Here g = ½ [tanh(h + J) − tanh(h − J)], and r is the message's residual. Solving each edge's two equations
leaves n equations in δH, at the price of dividing by their determinant, 1 − g_ij g_ji.
"""

import numpy as np

from engine.progress import Job
from engine.runtime.arrays import Floats
from engine.variational.bp import BeliefPropagation
from engine.variational.inversion import MAX_ENTRY, resolved_inverse

STIFF = 1e-3
"""Dividing by a smaller determinant would cost more than three digits."""


class Linearised:
    """The equations around one state, with every g multiplied by `shrink`. Arrays run over slots."""

    def __init__(self, scheme: BeliefPropagation, state: Floats, shrink: float = 1.0) -> None:
        self.n, self.rho, self.starts = scheme.model.n, scheme.rho, scheme.graph.starts
        self.senders = scheme.graph.neighbours.astype(np.intp)
        self.reverse = scheme.graph.reverse.astype(np.intp)
        self.receivers = self.senders[self.reverse]
        h = (scheme.model.fields + self.received(state))[self.senders] - state[self.reverse]
        self.g: Floats = 0.5 * shrink * (np.tanh(h + scheme.couplings) - np.tanh(h - scheme.couplings))
        self.loop_gain: Floats = self.g * self.g[self.reverse]
        self.det: Floats = 1.0 - self.loop_gain

    def received(self, values: Floats) -> Floats:
        """Σ_k ρ_ki values_ki for each spin i."""
        return np.bincount(self.receivers, self.rho * values, self.n).astype(np.float64, copy=False)

    def entries(self) -> tuple[Floats, Floats]:
        """The matrix of the n equations: its diagonal, and its entry at each (receiver, sender)."""
        return 1.0 + self.received(self.loop_gain / self.det), -self.rho * self.g / self.det

    def dense(self, spare: int = 0) -> Floats:
        """The same matrix, with `spare` further rows and columns of zeros."""
        matrix, spins = np.zeros((self.n + spare, self.n + spare)), np.arange(self.n)
        matrix[spins, spins], matrix[self.receivers, self.senders] = self.entries()
        return matrix

    def messages(self, fields: Floats) -> Floats:
        """δa, given δH and r = 0."""
        return (self.g * fields[self.senders] - self.loop_gain * fields[self.receivers]) / self.det

    def direct(self, residual: Floats) -> Floats:
        """δa, given r and δH = 0."""
        return (residual - self.g * residual[self.reverse]) / self.det


def field_response(scheme: BeliefPropagation, state: Floats, job: Job) -> Floats | None:
    """BP's ∂H_i/∂θ_j, or None where it is singular.

    A strong coupling takes its edge's determinant to 0. Such an edge keeps u = δa_ji as a further unknown:
    δa_ij = g_ij (δH_i − u), and (1 − g_ij g_ji) u = g_ji (δH_j − g_ij δH_i).
    """
    linear, forward, n = Linearised(scheme, state), scheme.graph.forward, scheme.model.n
    stiff = forward[linear.det[forward] < STIFF]
    stiff = stiff[np.argsort(linear.det[stiff])[:n]]  # a forest never has more
    back, dets = linear.reverse[stiff], linear.det[stiff]
    linear.det[stiff] = linear.det[back] = np.inf
    if linear.det.min(initial=1.0) < 1 / MAX_ENTRY:
        return None
    matrix = linear.dense(spare=len(stiff))
    if len(stiff):
        i, j, u = linear.receivers[stiff], linear.senders[stiff], n + np.arange(len(stiff))
        matrix[i, u], matrix[j, i], matrix[j, u] = -1.0, -linear.g[back], linear.g[back]
        matrix[u, u], matrix[u, j], matrix[u, i] = dets, -linear.g[stiff], linear.loop_gain[stiff]
    inverse = resolved_inverse(matrix, job)
    return None if inverse is None else inverse[:n, :n]
