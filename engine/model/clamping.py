"""Clamped spins and the offset, handled once: methods see a model with neither."""

import math
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.errors import ModelError
from engine.model.couplings import MAX_STRENGTH, sums_by_spin
from engine.model.ising import IsingModel
from engine.result import Estimate, Result
from engine.runtime.arrays import Floats, Indices, Spins

_CANCELLATION = 64
"""A sum that is this many times smaller than its terms has lost two digits, and is done again exactly."""
_DECISIVE = 400.0
"""A field that outweighs a spin's couplings by this much leaves the other state e^−800: 0 in a double."""


class Reduction(NamedTuple):
    """A model's free spins, as a model of their own, and the way back."""

    whole: IsingModel
    free: IsingModel | None
    """None if every spin is clamped."""
    constant: float
    """log Z(whole) − log Z(free)."""
    clamps: Floats | None = None
    """Each spin's clamp, or 0 if it is free; None if all are free."""

    def lift(self, result: Result, **changes: Any) -> Result:
        """A result on the free spins as one on the whole model, with any further `changes`."""
        if self.constant and result.log_z is not None:
            changes["log_z"] = result.log_z + self.constant
            if result.log_z_interval:
                changes["log_z_interval"] = tuple(end + self.constant for end in result.log_z_interval)
            changes["history"] = tuple(
                Estimate(work, *(value + self.constant for value in values))
                for work, *values in result.history
            )
        if self.clamps is not None:
            free = self.clamps == 0
            free_edges = free[self.whole.edges.first] & free[self.whole.edges.second]
            for names, masks in (
                (("means", "means_stderr"), (free,)),
                (("correlations", "correlations_stderr"), (free, free)),
                (("edge_values", "edge_stderr"), (free_edges,)),
            ):
                for name in names:
                    if (values := getattr(result, name)) is not None:
                        changes[name] = np.zeros([len(mask) for mask in masks])
                        changes[name][np.ix_(*masks)] = values
            if result.means is not None:
                changes["means"] += self.clamps
        lifted = object.__new__(Result)  # dataclasses.replace takes ten times as long, which a sweep feels
        vars(lifted).update(vars(result), edges=self.whole.edges, labels=self.whole.names, **changes)
        return lifted

    def lift_states(self, spins: Spins) -> Spins:
        """States of the free spins, which lie along the last axis, as states of the whole model."""
        if self.clamps is None:
            return spins
        whole = np.tile(self.clamps.astype(np.int8), (*spins.shape[:-1], 1))
        whole[..., self.clamps == 0] = spins
        return whole


def reduce(model: IsingModel) -> Reduction:
    """Fold each clamped spin into its neighbours' fields and the constant."""
    if not model.clamps:
        if not model.offset:
            return Reduction(model, model, 0.0)
        free = IsingModel.on_edges(model.edges, model.weights, model.fields)
        return Reduction(model, _laid_out(free, model, slice(None)), model.offset)
    clamps = np.zeros(model.n)
    clamps[list(model.clamps)] = list(model.clamps.values())
    _, first, second = model.edges
    is_free, on_first, on_second = clamps == 0, clamps[first], clamps[second]
    fixed = np.concatenate([model.weights * on_first * on_second, model.fields * clamps, [model.offset]])
    constant = math.fsum(fixed[fixed != 0].tolist())
    if not is_free.any():
        return Reduction(model, None, constant, clamps)
    edges, number = model.edges.induced(is_free), (np.cumsum(is_free) - 1).astype(np.uint32)
    kept, crossing = is_free[first] & is_free[second], is_free[first] != is_free[second]
    neighbours = number[np.where(on_first == 0, first, second)[crossing]]
    fields = _added(model.fields[is_free], neighbours, (model.weights * (on_first + on_second))[crossing])
    if (past := np.abs(fields) > MAX_STRENGTH).any():
        # Such a spin has one state, and a weaker field holds it there as well. The rest goes into log Z.
        enough = sums_by_spin(edges, np.abs(model.weights[kept])) + _DECISIVE
        weaker = np.where(past, fields.clip(-enough, enough), fields)
        if np.abs(weaker).max() > MAX_STRENGTH:
            raise ModelError(
                f"These clamps give a spin a field past {MAX_STRENGTH:g}, against couplings as strong. "
                "Clamp that spin too, or scale the model down with beta."
            )
        constant, fields = constant + math.fsum(np.abs(fields - weaker).tolist()), weaker
    free = IsingModel.on_edges(edges, model.weights[kept], fields)
    return Reduction(model, _laid_out(free, model, is_free), constant, clamps)


def _laid_out(free: IsingModel, whole: IsingModel, spins: NDArray[np.bool_] | slice) -> IsingModel:
    """With the places that those spins have in the whole model, if it has a layout."""
    return free if whole.layout is None else free.with_layout(partial(getitem, whole.layout, spins))


def _added(fields: Floats, spins: Indices, terms: Floats) -> Floats:
    """`fields` with each term added to its spin's, and without the loss of small terms among large ones."""
    sums: Floats = fields + np.bincount(spins, terms, len(fields))
    sizes = np.abs(fields) + np.bincount(spins, np.abs(terms), len(fields))
    if (lossy := np.flatnonzero(sizes > _CANCELLATION * np.maximum(np.abs(sums), 1))).size:
        order = np.argsort(spins)
        ordered, bounds = terms[order].tolist(), np.searchsorted(spins[order], [lossy, lossy + 1])
        for spin, start, end in zip(lossy.tolist(), *bounds.tolist(), strict=True):
            sums[spin] = math.fsum([fields[spin], *ordered[start:end]])
    return sums
