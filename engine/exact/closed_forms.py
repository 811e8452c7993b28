"""The closed form for a complete graph with one coupling and one field: only M = Σ x_i matters."""

import math
from dataclasses import dataclass

import numpy as np

from engine.exact.mixture import batches, pick
from engine.exact.settings import Exact
from engine.exact.work import CALL, DRAW_WORK
from engine.model import IsingModel
from engine.progress import Job
from engine.result import Result
from engine.runtime.arrays import Floats, Spins

ROUNDING = 1e-14
"""Clamping adds the same couplings to each field in a different order, so fields agree only to this."""
HARMLESS = 1e-10
"""Fields that differ by more are not one field, however large the couplings beside them."""


def log_weights(n: int, coupling: float, field: float) -> tuple[Floats, Floats]:
    """M = −n, −n + 2, …, n, and for each log C(n, (n + M)/2) + coupling·(M² − n)/2 + field·M."""
    from scipy.special import gammaln

    up = np.arange(n + 1.0)
    total = 2 * up - n
    log_factorials = gammaln(up + 1)
    log_binomials = log_factorials[n] - (log_factorials + log_factorials[::-1])
    return total, log_binomials + coupling * (total * total - n) / 2 + field * total


def sum_weights(model: IsingModel) -> Floats:
    """In proportion to P(M), for M = −n, −n + 2, …, n."""
    _, exponents = log_weights(model.n, model.weights[0], model.fields[0])
    weights: Floats = np.exp(exponents - exponents.max())
    return weights


def is_uniform(model: IsingModel) -> bool:
    n, weights = model.n, model.weights
    if n < 2 or len(weights) != n * (n - 1) // 2 or weights[0] != weights[-1]:
        return False
    scale = abs(model.fields[0]) + n * abs(weights[0])
    return bool(np.ptp(weights) == 0 and np.ptp(model.fields) <= min(ROUNDING * scale, HARMLESS))


@dataclass(frozen=True)
class ClosedForm:
    n: int
    bytes: float = 0.0

    def work(self, settings: Exact) -> float:
        return CALL / 2 + 20.0 * self.n**2

    def solve(self, model: IsingModel, settings: Exact, job: Job) -> Result:
        n = model.n
        total, exponents = log_weights(n, model.weights[0], model.fields[0])
        top = exponents.max()
        weights = np.exp(exponents - top)
        z = weights.sum()
        mean = float(total @ (weights - weights[::-1])) / (2 * n * z)  # exactly 0 without a field
        variance = 1 - mean**2
        # Var M = n·χ_ii + n(n − 1)·χ_ij
        pair = (weights @ (total - n * mean) ** 2 / z - n * variance) / (n * (n - 1))
        chi = None
        if settings.correlations:
            chi = np.full((n, n), pair)
            np.fill_diagonal(chi, variance)
        return Result(
            algorithm="closed form",
            log_z=float(top) + math.log(z),
            means=np.full(n, mean),
            correlations=chi,
            edge_values=np.full(model.edges.size, pair) if settings.wants_edges else None,
        )

    def draw_work(self, count: int) -> float:
        return CALL / 2 + DRAW_WORK * count * self.n

    def draw(self, model: IsingModel, count: int, rng: np.random.Generator, job: Job) -> Spins:
        """The number of spins that are up, and then which they are."""
        weights, spins = sum_weights(model), np.empty((count, self.n), np.int8)
        for rows in batches(spins, self.n):
            job.report("drawing")
            rows[:] = np.where(np.arange(self.n) < pick(weights, len(rows), rng)[:, None], 1, -1)
            rng.permuted(rows, axis=1, out=rows)
        return spins
