"""The full matrix of correlations, or susceptibilities, from a solver that gives only means.

Since x_i has two values, E[x_j | x_i = s] = m_j + χ_ij / (s + m_i). So one solve with spin i pinned gives
row i, and one solve serves a spin in each component. A bucket of width 1 needs no solve: its spin meets all
later ones only through its parent p, and then χ_ij = χ_ip·χ_pj / χ_pp. Forests thus take O(n²) in all.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from engine.exact.elimination.buckets import BucketTree
from engine.model import IsingModel
from engine.progress import Job
from engine.runtime.arrays import Floats, Integers

ENTRY_WORK = 100
"""Filling in one entry of χ with NumPy: 10 ns."""
PIN = 20.0
"""A field that leaves e⁻⁴⁰ of the weight, or less, on a spin's less likely value."""


class Response:
    """Which rows of χ come from pinning. Without a `tree`, all do."""

    def __init__(self, component: Integers, tree: BucketTree | None) -> None:
        self.component, self.tree = component, tree
        pinned = np.arange(len(component)) if tree is None else tree.spins[_needs_pinning(tree)]
        self.pinned = pinned[np.argsort(component[pinned], kind="stable")]
        owners = component[self.pinned]
        self.round_of = np.arange(len(owners)) - np.searchsorted(owners, owners)
        self.rounds = int(self.round_of.max(initial=-1)) + 1

    def work(self, means_work: float) -> float:
        return self.rounds * means_work + ENTRY_WORK * len(self.component) ** 2

    def matrix(
        self,
        model: IsingModel,
        means: Floats,
        on_edges: Floats,
        means_at: Callable[[Floats], Floats],
        job: Job,
    ) -> Floats:
        """χ, given the means, χ on the edges, and a way to get the means in other fields."""
        chi, variances = np.zeros((model.n, model.n)), 1.0 - means**2
        likelier = np.where(means < 0, -1.0, 1.0)
        for turn in range(self.rounds):
            spins = self.pinned[self.round_of == turn]
            fields = model.fields.copy()
            fields[spins] += PIN * likelier[spins]
            shift = means_at(fields) - means
            for i in spins:
                chi[i] = np.where(self.component == self.component[i], shift * (likelier[i] + means[i]), 0.0)
        chi[model.edges.first, model.edges.second] = chi[model.edges.second, model.edges.first] = on_edges
        np.fill_diagonal(chi, variances)

        order = np.arange(model.n) if self.tree is None else self.tree.spins
        for v in reversed(range(model.n)):
            job.check()
            i, later = order[v], order[v + 1 :]
            row = chi[i].take(later)
            if self.tree is not None and self.tree.buckets.width[v] == 1:
                p = order[self.tree.buckets.parent[v]]
                # The true slope is within ±1. Where χ_pp is lost to rounding, so is all of p's row.
                slope = chi[i, p] / max(variances[p], abs(chi[i, p]), 1e-300)
                row = slope * chi[p].take(later)
            chi[i, later] = chi[later, i] = row
        return chi


def _needs_pinning(tree: BucketTree) -> NDArray[np.bool_]:
    """All buckets but the roots, and those whose scope is one spin to which an edge gives χ_ip."""
    couplings = np.diff(tree.buckets.term_starts) - 1
    needs: NDArray[np.bool_] = tree.buckets.width > np.minimum(couplings, 1)
    return needs
