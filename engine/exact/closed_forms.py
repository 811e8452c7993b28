"""The closed form for a complete graph with one coupling and one field: only M = Σ x_i matters."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from engine.exact.settings import Exact
from engine.exact.work import CALL
from engine.model import IsingModel
from engine.progress import Job
from engine.result import Result
from engine.runtime.arrays import Floats

ROUNDING = 1e-14
"""Clamping adds the same couplings to each field in a different order, so fields agree only to this."""


def log_weights(n: int, coupling: float, field: float) -> tuple[Floats, Floats]:
    """M = −n, −n + 2, …, n, and for each log C(n, (n + M)/2) + coupling·(M² − n)/2 + field·M."""
    up = np.arange(n + 1.0)
    total = 2 * up - n
    log_factorials = gammaln(up + 1)
    log_binomials = log_factorials[n] - (log_factorials + log_factorials[::-1])
    return total, log_binomials + coupling * (total * total - n) / 2 + field * total


def is_uniform(model: IsingModel) -> bool:
    n, weights = model.n, model.weights
    if n < 2 or len(weights) != n * (n - 1) // 2 or weights[0] != weights[-1]:
        return False
    scale = abs(model.fields[0]) + n * abs(weights[0])
    return bool(np.ptp(weights) == 0 and np.ptp(model.fields) <= ROUNDING * scale)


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
