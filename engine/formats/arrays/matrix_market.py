"""Matrix Market: a banner, comments, a line of sizes, then the entries."""

import io
import re
from typing import Any

import numpy as np
from scipy.io import mminfo, mmread

from engine.formats.arrays.binary import require_entries
from engine.formats.matrices import Matrix
from engine.formats.source import Source
from engine.formats.tables.remarks import Remarks
from engine.model import IsingModel
from engine.wording import shown

_PREAMBLE = re.compile(r"(?:[ \t]*(?:%.*)?\n)*+")
_REAL = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_WHOLE = {"integer": ["[-+]?[0-9]++"], "unsigned-integer": [r"\+?[0-9]++"]}
_VALUES = {"real": [_REAL], "double": [_REAL], **_WHOLE, "pattern": []}


def read(source: Source) -> IsingModel:
    text = source.text.rstrip() + "\n"
    with source.decoding("a Matrix Market file"):
        rows, columns, count, layout, field, symmetry = mminfo(io.BytesIO(text.encode()))
        sizes = _PREAMBLE.match(text).end()  # type: ignore[union-attr]
        line = source.line_at(sizes)
        if rows != columns or field not in _VALUES:
            cause = f"the matrix is {rows:,} × {columns:,} and {field}."
            raise source.error(f"{cause} It must be square and real.", line)
        if layout == "array":
            require_entries(source, (rows, columns), rows * columns, line)
            count = {"general": rows * rows, "skew-symmetric": rows * (rows - 1) // 2}.get(
                symmetry, rows * (rows + 1) // 2
            )
        source.require_size(rows, count / 2, line)
        cells = ["[0-9]++"] * 2 * (layout == "coordinate") + _VALUES[field]
        _require_entries_as_announced(source, text, text.index("\n", sizes) + 1, cells, count)
        matrix = mmread(io.BytesIO(text.replace("+", "").encode()), spmatrix=False)  # SciPy refuses +1
    if layout == "coordinate":
        _require_no_repeats(source, matrix)
    comments = [(line, words.strip()) for line, words in enumerate(text[:sizes].split("\n"), 1)]
    return Matrix(source, matrix).terms().model(source, Remarks(source, comments))


def _require_entries_as_announced(
    source: Source, text: str, start: int, cells: list[str], count: int
) -> None:
    """SciPy reads as much of a number as it can and drops the rest, so that it takes 0,5 for 0."""
    entry = r"[ \t]++".join(cells)
    if wrong := re.compile(rf"(?m)^(?![ \t]*+(?:{entry}[ \t]*+)?$).*").search(text, start):
        cause = (
            f"{shown(wrong[0].strip())} is not an entry of the kind that line 1 announces, in finite numbers."
        )
        raise source.error(cause, source.line_at(wrong.start()))
    found = text.count("\n", start) - len(re.compile(r"\n[ \t]*+(?=\n)").findall(text, start - 1))
    if found > count:
        raise source.error(
            f"it has {found:,} entries, more than the {count:,} that it announces.", text.count("\n")
        )
    if found < count:
        cause = f"the file ends after {found:,} of {count:,} entries. It may have been cut short."
        raise source.error(cause, text.count("\n"))


def _require_no_repeats(source: Source, matrix: Any) -> None:
    """SciPy would add them up, which doubles a symmetric matrix that lists both its triangles."""
    keys = np.sort(matrix.row.astype(np.int64) * matrix.shape[0] + matrix.col)
    if (repeats := keys[1:][np.diff(keys) == 0]).size:
        i, j = divmod(int(repeats[0]), matrix.shape[0])
        raise source.error(f"the entry {i + 1} {j + 1} is given twice. A symmetric file lists one triangle.")
