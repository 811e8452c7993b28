"""What the writers of the two kinds of table share."""

import re
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from engine.errors import FileError
from engine.formats.tables.cells import composed, text_cell
from engine.formats.tables.remarks import Remarks
from engine.model import IsingModel
from engine.model.basis import STATES, on_01
from engine.model.couplings import MAX_STRENGTH
from engine.runtime.arrays import Floats
from engine.wording import shown

END = b"# end\n"
"""Follows the rows of a table that states its length, so that a last row without a line end was cut."""

_PLAIN = re.compile(r"[\w.]+")


def separator_for(path: Path) -> str:
    return "," if path.suffix.lower() == ".csv" else "\t"


def as_table(model: IsingModel, path: Path, rows: int | None, **others: str) -> tuple[Floats, Floats, bytes]:
    """w and θ in the model's basis, and the remarks. Labels are %-encoded, so each line is one cell."""
    weights, fields, offset = model.weights, model.fields, model.offset
    remarks = [*([("table rows", str(rows))] if rows else []), *others.items()]
    if model.spins == "01":
        weights, fields, offset = on_01(model.edges, weights, fields, offset)
        remarks.append(("spins", "01"))
        if max(np.abs(weights).max(initial=0), np.abs(fields).max(), abs(offset)) > MAX_STRENGTH:
            raise FileError(f"Cannot write {path}: on 0 and 1, a term is past the limit. Save it as .npz.")
    if offset:
        remarks.append(("offset", np.format_float_scientific(offset, trim="0")))
    for spin, state in model.clamps.items():
        remarks.append(("clamp", f"{quote(model.labels[spin])} {STATES[model.spins][state]}"))
    return weights, fields, "".join(f"# {name}: {value}\n" for name, value in remarks).encode()


def label_cells(model: IsingModel, path: Path) -> NDArray[np.object_]:
    """Each label as a cell that reads back the same, and that no spreadsheet runs."""
    if model.labelled and len(set(map(composed, model.labels))) < model.n:
        raise FileError(f"Cannot write {path}: two labels differ only in their encoding. Save it as .npz.")
    return np.array(
        [label if _PLAIN.fullmatch(label) else _quoted(label, path) for label in model.labels], object
    )


def _quoted(label: str, path: Path) -> str:
    if (
        not label
        or label != label.strip()
        or re.search(r"[\0-\x1f\ud800-\udfff]|^# " + Remarks.PATTERN, label)
    ):
        raise FileError(
            f"Cannot write {path}: a table cannot keep the label {shown(label)}. Save it as .npz."
        )
    return '"' + text_cell(label).replace('"', '""') + '"'
