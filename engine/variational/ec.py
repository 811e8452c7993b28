"""Expectation-consistent inference (Opper and Winther, 2005): expectation propagation, or adaptive TAP.

A Gaussian site with mean u_i and variance s_i stands in for each spin, and w couples the sites. With
S = diag s, their joint distribution follows from

    K = w (I − S w)⁻¹        f = (I + K S)(θ + w u)        mean μ = u + S f        covariance Σ = S + S K S

The others act on site i as exp(h x + ½ R x²), with R = K_ii / (1 + s_i K_ii) and h = f_i − R μ_i. A true spin
would answer with m = tanh h and v = 1 − m², and the site is moved to do the same:

    s_i ← v / (1 + v R)        u_i ← (m − v h) / (1 + v R)

Unlike the usual precisions, all of these stay finite as a spin saturates.
"""

import numpy as np

from engine.model import IsingModel
from engine.model.edges import require_spins
from engine.observables import Observation
from engine.progress import Cost, Job
from engine.result import Answer
from engine.runtime.arrays import Floats
from engine.runtime.compiled import kernel
from engine.runtime.elementary import double_of_bits, tanh
from engine.variational import response
from engine.variational.driver import drive, forecast
from engine.variational.inversion import SECONDS_PER_FLOP, inverse
from engine.variational.mean_field import lower_bound
from engine.variational.scheme import Beliefs, Correlations, Scheme, require_resolved, smoothed
from engine.variational.settings import FixedPoint

MAX_SPINS = 2_000
"""An iteration takes 3n³ flops: about a second here."""
MAX_COUPLING = 1e4
BLOCK = 64
"""Sites whose corner of K, 32 kB, stays in the first cache while they are updated one by one."""


def cost(model: IsingModel, settings: FixedPoint) -> Cost:
    _require_size(model)
    return forecast(settings, _iteration_cost(model.n), Cost(0.0))


def solve(model: IsingModel, settings: FixedPoint, job: Job, wanted: Observation | None = None) -> Answer:
    _require_size(model)
    return drive(ExpectationConsistent(model, job), settings, job, wanted)


def _require_size(model: IsingModel) -> None:
    require_spins(model.n, MAX_SPINS, "ec", "Use bp or tap instead.")
    require_resolved("ec", "couplings", model.weights, MAX_COUPLING)


def _iteration_cost(n: int) -> Cost:
    return Cost(1e-7 * n + 3e-10 * n * min(n, BLOCK) ** 2 + 3 * n**3 * SECONDS_PER_FLOP, 40.0 * n**2)


class ExpectationConsistent(Scheme):
    """The state is s and then u."""

    sequential = True

    def __init__(self, model: IsingModel, job: Job) -> None:
        self.model, self.job = model, job.part()
        self.size, self.seconds = 2 * model.n, _iteration_cost(model.n).seconds
        self.w = model.edges.dense(model.weights)
        self._blocks = [slice(first, first + BLOCK) for first in range(0, model.n, BLOCK)]
        self._cached_state = self._k = self._f = np.empty(0)  # a state, and its K and f

    def on(self, model: IsingModel) -> Scheme:
        return ExpectationConsistent(model, self.job)

    def start(self, rng: np.random.Generator, first: bool) -> Floats:
        """The first has no means. A random start tends to end in a single mode, and is far less accurate."""
        s = self._safe_variances()
        return np.concatenate([s, np.zeros(len(s)) if first else rng.uniform(-1.0, 1.0, len(s))])

    def state_with(self, means: Floats) -> Floats:
        """The Gaussian's mean solves μ = u + S (θ + w μ), which gives u for μ = m."""
        s = self._safe_variances() * (1.0 - means * means)
        return np.concatenate([s, means - s * (self.model.fields + self.w @ means)])

    def _safe_variances(self) -> Floats:
        """Small enough that the precision S⁻¹ − w is diagonally dominant."""
        return np.asarray(1.0 / (1.0 + 2.0 * np.abs(self.w).sum(axis=1)))

    def advance(self, state: Floats, smoothing: float, threshold: float, residuals: Floats) -> int:
        s, u, k, f = self._gaussian(state)
        if len(self._blocks) == 1:
            done = _iterate(k, f, s, u, smoothing, threshold, residuals)
        else:
            residuals[0] = max(self._update_block(k, f, s, u, block, smoothing) for block in self._blocks)
            done = 1
        self._cached_state = state.copy()
        return done

    def _update_block(
        self, k: Floats, f: Floats, s: Floats, u: Floats, block: slice, smoothing: float
    ) -> float:
        """Update some sites on their own corner of K, and then the rest of K by one matrix product."""
        self.job.check()
        old_s, old_u, residual = s[block].copy(), u[block].copy(), np.empty(1)
        # On a cold model, the asymmetry that rounding leaves would grow a thousandfold in each sweep.
        k[block] = rows = 0.5 * (k[block] + k[:, block].T)
        k[:, block] = rows.T
        corner, fields = k[block, block].copy(), f[block].copy()
        _iterate(corner, fields, s[block], u[block], smoothing, 0.0, residual)
        change = s[block] - old_s
        f += (u[block] - old_u + change * fields) @ rows
        k += rows.T @ ((np.diag(change) + change[:, None] * corner * change) @ rows)
        return float(residual[0])

    def _gaussian(self, state: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """s, u, K and f."""
        s, u = state.reshape(2, -1)
        if not np.array_equal(state, self._cached_state):
            resolvent = inverse(np.eye(len(s)) - s[:, None] * self.w, self.job)
            self._k = np.empty_like(resolvent)
            for block in self._blocks:
                self.job.check()
                self._k[block] = self.w[block] @ resolvent
            bare = self.model.fields + self.w @ u
            self._f = bare + self._k @ (s * bare)
            self._cached_state = state.copy()
        return s, u, self._k, self._f

    def beliefs(self, state: Floats, converged: bool) -> Beliefs:
        """log Z = log Z_MF(m) + ½ Σ_i [s_i K_ii − log(1 + s_i K_ii)] − ½ log det(I − S w)."""
        s, u, k, f = self._gaussian(state)
        k_ii = np.maximum(k.diagonal(), 0.0)
        means = np.tanh(f - k_ii / (1.0 + s * k_ii) * (u + s * f))
        _, log_det = np.linalg.slogdet(np.eye(len(s)) - s[:, None] * self.w)
        gaussian = 0.5 * float((s * k_ii - np.log1p(s * k_ii)).sum() - log_det)
        return Beliefs(means, lower_bound(self.model, means) + gaussian)

    def correlations(self, state: Floats, beliefs: Beliefs, full: bool, job: Job) -> Correlations:
        s, _, k, _ = self._gaussian(state)
        return response.correlations_of(np.diag(s) + s[:, None] * k * s, self.model.edges, full, job)

    def edge_slopes(self, state: Floats) -> Floats:
        (s, _, k, _), (_, first, second) = self._gaussian(state), self.model.edges
        return s[first] * k[first, second] * s[second]


@kernel
def _iterate(
    k: Floats, f: Floats, s: Floats, u: Floats, smoothing: float, threshold: float, residuals: Floats
) -> int:
    """A site's new s is below 1/R, as its old one was, so the Gaussian stays positive definite."""
    n = len(s)
    row = np.empty(n)
    for iteration in range(len(residuals)):
        largest = 0
        for i in range(n):
            gain = 1.0 + s[i] * max(k[i, i], 0.0)
            reaction = max(k[i, i], 0.0) / gain
            h = f[i] - reaction * (u[i] + s[i] * f[i])
            m = tanh(h)
            v = 1.0 - m * m
            shrink = 1.0 / (1.0 + v * reaction)
            new_s, s_change = smoothed(s[i], v * shrink, smoothing)
            new_u, u_change = smoothed(u[i], (m - v * h) * shrink, smoothing)
            largest = max(largest, s_change, u_change)

            # Sherman and Morrison. The pivot is 1 − Δs K_ii, written without the subtraction.
            pivot = smoothing + (1.0 - smoothing) * shrink * gain
            k_step, f_step = (new_s - s[i]) / pivot, (new_u - u[i] + (new_s - s[i]) * f[i]) / pivot
            s[i], u[i] = new_s, new_u
            for j in range(n):
                row[j] = k[i, j]
                f[j] += f_step * row[j]
            for j in range(n):
                factor = k_step * row[j]
                for other in range(n):
                    k[j, other] += factor * row[other]
        residuals[iteration] = double_of_bits(largest)
        if residuals[iteration] < threshold:
            return iteration + 1
    return len(residuals)
