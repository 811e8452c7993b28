"""Arrays in NumPy's binary layout, read without trusting their headers."""

import math
import os
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import SizeError
from engine.formats.source import Source
from engine.model.edges import MAX_DENSE_SPINS

MAX_ARRAY_ENTRIES = MAX_DENSE_SPINS**2

_SIGNATURES = {b"\x93NUMPY": "npy", b"PK\x03\x04": "npz", b"MATLAB ": "mat"}


def binary_format(source: Source) -> str | None:
    """The format of a file of arrays. Its first bytes count for more than its suffix."""
    if (name := source.suffix[1:]) not in _SIGNATURES.values():
        return None
    with source.open() as file:
        opening = file.read(8)
    return next((found for mark, found in _SIGNATURES.items() if opening.startswith(mark)), name)


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def read_npy(source: Source, file: IO[bytes], size: int) -> NDArray[Any]:
    """The array in a file of `size` bytes. Its header is checked first, and nothing is unpickled."""
    shape, dtype = read_header(file)
    if dtype.hasobject:
        raise source.error("it holds pickled Python objects, which are never loaded. Save plain numbers.")
    length = math.prod(shape) * dtype.itemsize
    require_entries(source, shape, length // 8)
    if length > size:
        raise source.error(f"it is too short for an array of shape {shape}. It may have been cut short.")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def require_entries(source: Source, shape: tuple[int, ...], entries: int, line: int | None = None) -> None:
    if entries > MAX_ARRAY_ENTRIES:
        raise SizeError(
            f"{source.place(line)}: an array of shape {shape} is past the limit of {MAX_DENSE_SPINS:,} × "
            f"{MAX_DENSE_SPINS:,} numbers. Use a sparse matrix or an edge table."
        )


def checked_sparse(matrix: Any) -> Any:
    """A sparse matrix from a file, with its indices checked: SciPy's compiled code trusts them."""
    if matrix.format != "coo":
        matrix.check_format(full_check=True)
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # not checked above if the last one is 0 or less
            raise ValueError("a sparse matrix has its rows or columns out of order")
    return matrix


def array_in(source: Source) -> NDArray[Any]:
    with source.open() as file, source.decoding("a NumPy array"):
        return read_npy(source, file, length_of(file))


def length_of(file: IO[bytes]) -> int:
    length = file.seek(0, os.SEEK_END)
    file.seek(0)
    return length
