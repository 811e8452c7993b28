"""NumPy archives: our own lossless model file, and other people's arrays.

Version 1 holds `isingtui_model` (the version), `first`, `second` and `weights` (the edges), `fields`,
`offset`, `clamps` (+1, −1 or 0 for each spin) and, if the spins have names, `labels` (a JSON list, as bytes).
Version 2 adds `spins`, the basis. A model on ±1 does without it, and is written as version 1.

Either may hold `layout` and `temperature`, which change neither p nor Z. Their members' names lack ".npy":
release 0.1.0 refuses an unknown member with that suffix, and passes over all others.
"""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from engine.formats.arrays.binary import checked_sparse, length_of, read_header, read_npy
from engine.formats.arrays.variables import Variables
from engine.formats.matrices import Matrix
from engine.formats.source import Source
from engine.model import IsingModel
from engine.runtime.atomic import atomic_write

VERSION = 2
"""The latest version."""

_MARK = "isingtui_model"
_PARTS = ("first", "second", "weights", "fields", "offset", "clamps", "labels", "spins")
_MAX_COMPRESSION = 1032  # deflate's best ratio


def read(source: Source) -> IsingModel:
    with source.open() as file:
        return _read(source, file)


@contextmanager
def opened(source: Source) -> Iterator[Variables]:
    with source.open() as file, _archive_in(source, file) as archive:
        yield archive.variables()


def write(model: IsingModel, path: Path) -> None:
    with atomic_write(path) as file:
        _write(model, file)


def to_bytes(model: IsingModel) -> bytes:
    """The model's .npz file. Equal models give equal bytes."""
    file = io.BytesIO()
    _write(model, file)
    return file.getvalue()


def from_bytes(data: bytes) -> IsingModel:
    source = Source(Path("The stored model"))
    with source.blamed():
        return _read(source, io.BytesIO(data))


def _write(model: IsingModel, file: IO[bytes]) -> None:
    clamps = np.zeros(model.n, np.int8)
    clamps[list(model.clamps)] = list(model.clamps.values())
    arrays: dict[str, Any] = {
        _MARK: 1,
        "first": model.edges.first,
        "second": model.edges.second,
        "weights": model.weights,
        "fields": model.fields,
        "offset": model.offset,
        "clamps": clamps,
    }
    if model.labelled:  # NumPy's own strings would pad every label to the longest
        arrays["labels"] = np.frombuffer(json.dumps(model.labels).encode(), np.uint8)
    if model.spins != "pm1":
        arrays |= {_MARK: 2, "spins": model.spins}
    members = {f"{name}.npy": array for name, array in arrays.items()}
    if model.layout is not None:
        members["layout"] = model.layout
    if model.temperature != 1:
        members["temperature"] = model.temperature
    with ZipFile(file, "w") as archive:
        for name, array in members.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


class _Archive:
    def __init__(self, source: Source, archive: ZipFile, size: int) -> None:
        self._source, self._archive, self._most = source, archive, _MAX_COMPRESSION * size
        self.names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._read(f"{name}.npy")

    def extra(self, name: str) -> NDArray[Any] | None:
        return self._read(name) if name in self._archive.namelist() else None

    def _read(self, name: str) -> NDArray[Any]:
        member = self._archive.getinfo(name)
        with self._archive.open(member) as file:
            array = read_npy(self._source, file, min(member.file_size, self._most))
            if file.read(1):  # reading to the end also checks the CRC
                raise ValueError(f"{name} is longer than its header says")
        return array

    def variables(self) -> Variables:
        shapes = {}
        for name in self.names:
            with self._archive.open(f"{name}.npy") as file:
                shape, dtype = read_header(file)
            shapes[name] = shape if dtype.kind in "biufc" else ()
        return Variables(self._source, shapes, self.__getitem__)


@contextmanager
def _archive_in(source: Source, file: IO[bytes]) -> Iterator[_Archive]:
    size = length_of(file)
    with source.decoding("an .npz archive"), ZipFile(file) as zipped:
        yield _Archive(source, zipped, size)


def _read(source: Source, file: IO[bytes]) -> IsingModel:
    with _archive_in(source, file) as archive:
        if _MARK in archive.names:
            return _own(source, archive)
        if {"format", "shape", "data"} <= set(archive.names):
            return Matrix(source, _sparse(source, archive)).terms().model(source)
        return archive.variables().model()


def _own(source: Source, archive: _Archive) -> IsingModel:
    if (version := archive[_MARK].item()) not in range(1, VERSION + 1):
        raise source.error(f"it has format version {version}, past {VERSION}. Upgrade isingtui to read it.")
    if strangers := set(archive.names) - {_MARK, *_PARTS}:
        raise ValueError(f"it holds an unknown array, {min(strangers)!r}")
    source.allow_only((), "an isingtui model")
    source.notes.append(f"isingtui model, version {version}")
    fields, clamps = archive["fields"], archive["clamps"]
    if fields.ndim != 1 or clamps.shape != fields.shape:
        raise ValueError("it needs one field and one clamp for each spin")
    labels = json.loads(archive["labels"].tobytes()) if "labels" in archive.names else None
    edges = archive["first"], archive["second"], archive["weights"]
    model = IsingModel.from_edges(len(fields), *edges, fields, archive["offset"].item(), labels)
    model = model.with_spins(archive["spins"].item() if version > 1 else "pm1")
    if (layout := archive.extra("layout")) is not None:
        model = model.with_layout(layout)
    if (temperature := archive.extra("temperature")) is not None:
        model = model.regarded_at(temperature.item())
    spins = np.flatnonzero(clamps)
    return model.clamped(dict(zip(spins.tolist(), clamps[spins].tolist(), strict=True)))


def _sparse(source: Source, archive: _Archive) -> Any:
    """The matrix that `scipy.sparse.save_npz` wrote. `load_npz` would trust its sizes and indices."""
    from scipy import sparse

    layout, shape = archive["format"].astype(str).item(), tuple(archive["shape"].tolist())
    source.require_size(max(shape))
    source.notes.append("SciPy sparse matrix")
    if layout == "coo":
        ends = tuple(archive["coords"]) if "coords" in archive.names else (archive["row"], archive["col"])
        return sparse.coo_array((archive["data"], ends), shape=shape)
    if layout not in ("csr", "csc"):
        raise source.error(f"its sparse layout is {layout!r}. Save the matrix as csr, csc or coo.")
    kind = sparse.csr_array if layout == "csr" else sparse.csc_array
    return checked_sparse(kind((archive["data"], archive["indices"], archive["indptr"]), shape=shape))
