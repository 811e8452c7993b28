"""Tables of each spin's mean and each pair's correlation, by method."""

from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Floats
from engine.comparison import Comparison
from engine.methods import METHODS
from engine.model import IsingModel
from engine.result import Result
from isingtui.tables import Column, Table


def spins_table(model: IsingModel, comparison: Comparison, methods: Sequence[str]) -> Table:
    """Each spin's mean by each method."""
    clamps = np.zeros(model.n, np.int8)
    clamps[list(model.clamps)] = list(model.clamps.values())
    columns = [
        Column("spin", model.labels if model.labelled else range(model.n), str, left=True),
        Column("clamp", clamps, lambda value: f"{value:+d}" if value else ""),
        Column("θ", model.fields, lambda value: f"{value:.3f}", rank=99),
    ]
    results = {m: r for m in methods if (r := comparison.results.get(m)) and r.means is not None}
    for rank, (method, result) in enumerate(results.items()):
        columns.append(_column_of(method, result, np.asarray(result.means), 4, rank))
    return Table(_titled("Mean spins", results), tuple(columns))


def _column_of(method: str, result: Result, values: Floats, digits: int, rank: int = 0) -> Column:
    label = METHODS[method].label
    heading, short = (label, "") if result.converged else (f"{label} (not converged)", f"{label}?")
    return Column(heading, values, lambda value: f"{value:+.{digits}f}", rank=rank, short=short)


def _titled(title: str, results: Mapping[str, Result]) -> str:
    return title if all(result.converged for result in results.values()) else f"{title} (?: not converged)"


def pairs_table(model: IsingModel, comparison: Comparison, methods: Sequence[str]) -> Table:
    """χ by each method: on all pairs if all have the full matrix, else on the edges."""
    results = {m: r for m in methods if (r := comparison.results.get(m)) and r.edge_values is not None}
    full = bool(results) and all(result.correlations is not None for result in results.values())
    first, second = np.triu_indices(model.n, 1) if full else (model.edges.first, model.edges.second)
    labels = np.array(model.labels, dtype=object)
    columns = [Column("i", labels[first], str, left=True), Column("j", labels[second], str, left=True)]
    for method, result in results.items():
        values = (
            result.correlations[first, second]
            if full and result.correlations is not None
            else result.edge_values
        )
        columns.append(_column_of(method, result, np.asarray(values), 5))
    return Table(_titled("Connected correlations" + ("" if full else " on edges"), results), tuple(columns))
