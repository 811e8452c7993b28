"""From a square matrix, whichever file it came in, to the terms of a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.errors import SettingError
from engine.formats.arrays.binary import require_entries
from engine.formats.source import Source
from engine.formats.terms import Terms
from engine.model.couplings import MAX_STRENGTH, asymmetry
from engine.runtime.arrays import Floats, Integers
from engine.wording import shown


def side_of_triangle(count: int) -> int | None:
    """The n, from 3 on, that has `count` pairs."""
    n = (1 + math.isqrt(1 + 8 * count)) // 2
    return n if n >= 3 and n * (n - 1) // 2 == count else None


@dataclass(frozen=True)
class Matrix:
    source: Source
    values: Any
    """A NumPy array, or a SciPy sparse one. It may also be a stack of matrices, or a flat triangle."""
    labels: list[str] | None = None
    lines: Sequence[int] = ()
    """The line of each row, in a text table."""
    advice: str = ""
    """Another possible cause, should the matrix not be symmetric."""

    def terms(self, diagonal: str | None = None) -> Terms:
        """The terms, under the source's settings. `diagonal` is what the file itself says that it holds."""
        square = _unfolded(self.source, _sliced(self.source, self.values))
        return replace(self, values=square)._terms(diagonal)

    def _terms(self, diagonal: str | None) -> Terms:
        reading, n = self.source.reading, self._side()
        rows, columns, values = self._entries()
        above, below, on = rows < columns, rows > columns, rows == columns
        fields, kept = np.zeros(n), ~on
        fields[rows[on]] = values[on]
        if reading.counts_both_triangles:
            if above.any() and below.any():
                self.source.notes.append("both triangles counted")
        elif reading.symmetrize:
            self.source.notes.append("averaged with its transpose")
            values = values / 2
        elif above.any() and below.any():
            order = np.argsort(keys := columns[below] * n + rows[below])
            upper = rows[above] * n + columns[above], values[above]
            lower = keys[order], values[below][order]
            if found := asymmetry(n, upper, lower, self.values.dtype):
                i, j, one, other = found
                raise self.source.error(
                    f"the matrix is not symmetric: {self._entry(i, j, one)}, but {self._entry(j, i, other)}. "
                    f"{self.advice}To average the two, add symmetrize=true.",
                    self._line(j),
                )
            kept = above
        if fields.any():
            meaning = self.source.resolved["diagonal"] = self._diagonal(fields, diagonal)
            fields = fields if meaning == "fields" else np.zeros(n)
        return Terms(rows[kept], columns[kept], values[kept], fields, labels=self.labels)

    def _side(self) -> int:
        shape = self.values.shape
        if len(shape) != 2 or shape[0] != shape[1]:
            raise self.source.error(f"the matrix has shape {shape}. It must be square.")
        if self.values.dtype.kind not in "biuf":
            raise self.source.error(f"the matrix must hold real numbers, not {self.values.dtype.name}.")
        self.source.require_size(shape[0])
        return int(shape[0])

    def _entries(self) -> tuple[Integers, Integers, Floats]:
        """The entries that are not zero, row by row."""
        if isinstance(self.values, np.ndarray):
            self.source.require_size(0, np.count_nonzero(self.values) / 2)
            rows, columns = np.nonzero(self.values)
            values = self.values[rows, columns]
        else:
            sparse = self.values.tocsr()
            sparse.sum_duplicates()
            sparse.eliminate_zeros()
            sparse = sparse.tocoo()
            rows, columns, values = sparse.row.astype(np.int64), sparse.col.astype(np.int64), sparse.data
        with np.errstate(all="ignore"):
            values = values.astype(np.float64, copy=False)
        if (wrong := np.flatnonzero(~(np.abs(values) <= MAX_STRENGTH))).size:
            entry = self._entry(rows[wrong[0]], columns[wrong[0]], values[wrong[0]])
            raise self.source.error(f"{entry}. Values must be finite, and at most {MAX_STRENGTH:g} in size.")
        return rows, columns, values

    def _diagonal(self, entries: Floats, stated: str | None) -> str:
        reading = self.source.reading
        meaning = stated if reading.diagonal == "auto" else reading.diagonal
        if meaning is None and reading.convention == "qubo":
            return "fields"
        if meaning is None:
            spin = int(np.flatnonzero(entries)[0])
            raise self.source.question(
                f"the diagonal is not zero: {self._entry(spin, spin, entries[spin])}.",
                {"diagonal=fields": "it holds the fields θ", "diagonal=ignore": "leave it out"},
                self._line(spin),
            )
        self.source.notes.append("fields on the diagonal" if meaning == "fields" else "diagonal ignored")
        return meaning

    def _entry(self, row: int, column: int, value: float) -> str:
        i, j = (shown(self.labels[spin]) if self.labels else spin for spin in (row, column))
        return f"w[{i}, {j}] = {value}"

    def _line(self, row: int) -> int | None:
        return self.lines[row] if self.lines else None


def _sliced(source: Source, values: Any) -> Any:
    """The matrix that `slice=` chooses. NumPy stacks them along the first axis, and Matlab along the last."""
    index, shape = source.reading.slice, values.shape
    axes = [axis for axis in (0, 2) if len(shape) == 3 and shape[2 - axis] == shape[1]]
    if len(axes) == 2:
        axes = [axis for axis in axes if np.allclose(values, values.swapaxes(1, 2 - axis))]
        if len(axes) != 1:
            raise source.error("either axis of this cube may count the matrices. Save one matrix alone.")
    count = shape[axes[0]] if axes else 1
    if index is None and count > 1:
        choices = {
            f"slice={k}": f"matrix {k + 1:,} of {count:,}" for k in (*range(min(count - 1, 8)), count - 1)
        }
        raise source.question(f"the array of shape {shape} is a stack of matrices.", choices)
    if (index or 0) >= count:
        raise SettingError(f"{source.path} has no slice {index}. They run from 0 to {count - 1}.", "slice")
    if not axes:
        return values
    source.notes.append(f"slice {index or 0}")
    source.resolved["slice"] = str(index or 0)
    return values.take(index or 0, axes[0])


def _unfolded(source: Source, values: Any) -> Any:
    """The matrix of a flat list of pairs. Three numbers are such a list if `fields=` is given too."""
    triangle, count = source.reading.triangle, math.prod(values.shape)
    if not (isinstance(values, np.ndarray) and count in values.shape and (n := side_of_triangle(count))):
        if triangle != "auto":
            raise SettingError(f"{source.path} is no flat list of n(n − 1)/2 couplings.", "triangle")
        return values
    if triangle == "auto" and not (n == 3 and source.reading.fields):
        choices = {"triangle=upper": "12 13 14 … 23 24 …, as squareform", "triangle=lower": "21 31 32 41 …"}
        raise source.question(f"these may be the couplings of {n:,} spins. In which order?", choices)
    require_entries(source, (n, n), n * n)
    source.notes.append("flat triangle")
    source.resolved["triangle"] = "lower" if triangle == "lower" else "upper"
    matrix = np.zeros((n, n), values.dtype)
    matrix[np.tril_indices(n, -1) if triangle == "lower" else np.triu_indices(n, 1)] = values.ravel()
    return matrix
