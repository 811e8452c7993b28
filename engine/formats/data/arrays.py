"""Observations in an array or a data frame. pandas itself is never imported."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import FileError
from engine.formats import FORMATS
from engine.formats.arrays.binary import array_in
from engine.formats.data.coding import Vocabulary
from engine.formats.data.dataset import Dataset, numbered
from engine.formats.data.layout import HEAD_ROWS, layout_of, spins_are_rows
from engine.formats.data.row_counter import RowCounter
from engine.formats.data.settings import DataReading
from engine.formats.source import Source
from engine.progress import Job

_BLOCK_CELLS = 1 << 20


def stored_array(source: Source, kind: str) -> Any:
    """The table in a .npy, .npz or .mat file. A plain .npy is mapped, and so may be of any size."""
    if kind == "npy":
        if source.plain_path != source.path:
            return array_in(source)
        with source.decoding("a NumPy array of numbers"):
            return np.load(source.path, mmap_mode="r", allow_pickle=False)
    with FORMATS[kind].code().opened(source) as variables:
        return variables.observations()


def read_array(table: Any, reading: DataReading, job: Job) -> Dataset:
    header = _names(getattr(table, "columns", None))
    if hasattr(type(table), "energies") and hasattr(table, "rows"):  # what `sample` returns
        own = {"spins_in": "columns", "spins": table.model.spins} | reading.changed()
        table, header, reading = table.rows, _names(table.labels), reading.replace(**own)
    if hasattr(table, "tocsr"):
        table = table.tocsr()
    elif not hasattr(table, "iloc"):
        try:
            table = np.asanyarray(table)
        except ValueError:
            raise FileError("its rows are of unequal length.") from None
    if len(table.shape) != 2 or 0 in table.shape:
        raise FileError(
            f"its shape is {table.shape}. Give a row for each observation, and a column for each spin."
        )
    notes = []
    if transposed := spins_are_rows(table.shape[0], table.shape[1], header is not None, reading):
        table, notes = table.T, ["Each row of the array is a spin."]
        header = _names(getattr(table, "columns", None))
    rows = table.shape[0]
    head = _cells(table, slice(HEAD_ROWS), slice(None))
    spelled = {value: str(value) for value in set(head.ravel().tolist())}
    columns = [[spelled.get(value, "nan") for value in column] for column in head.T.tolist()]
    vocabulary = Vocabulary(reading, signs="+" in spelled)
    layout = layout_of(header, columns, reading, vocabulary)
    counter = RowCounter(layout, vocabulary, "row {} (from 0)".format)
    length = 1 + _BLOCK_CELLS // len(columns)
    spins = slice(None) if layout.spins == list(range(len(columns))) else layout.spins
    for top in range(0, rows, length):
        job.report("reading", top / rows)
        block = slice(top, top + length)
        counts = None if layout.counts is None else _cells(table, block, [layout.counts]).ravel().tolist()
        counter.add_array(top, _cells(table, block, spins), counts and list(map(str, counts)))
    return counter.dataset(reading.spins, notes, transposed)


def _names(columns: Any) -> list[str] | None:
    names = None if columns is None else tuple(map(str, columns))
    return list(names) if names and names != numbered(len(names)) else None


def _cells(table: Any, rows: slice, columns: slice | list[int]) -> NDArray[Any]:
    """A part of the table, as numbers or as text. A masked cell is missing."""
    part = table.iloc[rows, columns] if hasattr(table, "iloc") else table[rows][:, columns]
    if isinstance(part, np.ma.MaskedArray):
        part = np.where(np.ma.getmaskarray(part), "nan", part.data.astype(str))
    cells = np.asarray(part.toarray() if hasattr(part, "toarray") else part)
    if cells.dtype.kind == "V":
        raise FileError("it holds records. Give plain numbers or words.")
    return cells if cells.dtype.kind in "biuf" else cells.astype(str)
