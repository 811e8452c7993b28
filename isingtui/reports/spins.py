"""Tables of each spin's mean and each pair's correlation, by method."""

from collections.abc import Mapping, Sequence

import numpy as np

from engine.comparison import Comparison
from engine.methods import METHODS
from engine.model import IsingModel
from engine.model.basis import STATES, on_01
from engine.result import Result
from engine.runtime.arrays import Floats, Spins
from isingtui.reports.states import in_basis
from isingtui.tables import MATTERS, Column, TextTable


def spins_table(model: IsingModel, comparison: Comparison, methods: Sequence[str]) -> TextTable:
    """Each spin's mean by each method, with its clamp and its field, in the model's basis."""
    binary = model.spins == "01"
    free, low = ("", 0) if binary else (0, -1)
    clamps = np.full(model.n, free, object)
    clamps[list(model.clamps)] = [1 if state > 0 else low for state in model.clamps.values()]
    words = {free: "", 1: STATES[model.spins][1], low: STATES[model.spins][-1]}
    fields = on_01(model.edges, model.weights, model.fields, model.offset)[1] if binary else model.fields
    columns = [
        spin_column(model),
        Column("clamp", clamps, words.__getitem__, rank=0 if model.clamps else 98),
        Column("θ", fields, lambda value: f"{value:z.3f}", rank=99),
    ]
    results = {m: r for m in methods if (r := comparison.results.get(m)) and r.means is not None}
    for rank, (method, result) in enumerate(results.items()):
        means = np.asarray(result.means)
        values, style = ((1 + means) / 2, "z.4f") if binary else (means, "+z.4f")
        columns.append(_column_of(method, result, values, style, min(rank, MATTERS)))
    return TextTable(_titled("P(1) by spin" if binary else "Mean spins", results), tuple(columns))


def spin_column(model: IsingModel) -> Column:
    return Column("spin", model.labels if model.labelled else range(model.n), str, left=True)


def state_column(heading: str, model: IsingModel, state: Spins, rank: int = 0) -> Column:
    return Column(
        heading, in_basis(model, state), ("{}" if model.spins == "01" else "{:+}").format, rank=rank
    )


def _column_of(method: str, result: Result, values: Floats, style: str, rank: int = 0) -> Column:
    label = METHODS[method].label
    heading, short = (label, "") if result.converged else (f"{label} (not converged)", f"{label}?")
    return Column(heading, values, lambda value: format(value, style), rank=rank, short=short)


def _titled(title: str, results: Mapping[str, Result]) -> str:
    return title if all(result.converged for result in results.values()) else f"{title} (?: not converged)"


def pairs_table(model: IsingModel, comparison: Comparison, methods: Sequence[str]) -> TextTable:
    """χ by each method: on all pairs if all have the full matrix, else on the edges."""
    results = {m: r for m in methods if (r := comparison.results.get(m)) and r.edge_values is not None}
    full = bool(results) and all(result.correlations is not None for result in results.values())
    first, second = np.triu_indices(model.n, 1) if full else (model.edges.first, model.edges.second)
    labels = np.array(model.labels, dtype=object)
    columns = [Column("i", labels[first], str, left=True), Column("j", labels[second], str, left=True)]
    scale, basis = (1 / 4, " of 0/1 variables") if model.spins == "01" else (1, "")
    for method, result in results.items():
        values = (
            result.correlations[first, second]
            if full and result.correlations is not None
            else result.edge_values
        )
        columns.append(_column_of(method, result, scale * np.asarray(values), "+z.5f"))
    title = f"Connected correlations{basis}{'' if full else ' on edges'}"
    return TextTable(_titled(title, results), tuple(columns))
