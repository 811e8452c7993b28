"""Matlab's .mat, up to version 7."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.io import matlab

from engine.formats.arrays.binary import MAX_ARRAY_ENTRIES, checked_sparse, require_entries
from engine.formats.arrays.variables import Variables
from engine.formats.source import Source
from engine.model import IsingModel

_NOT_NUMBERS = ("cell", "struct", "object", "char", "function", "opaque", "unknown")

# From the layout of versions 5 to 7: a header, then elements that each start with a type and a length.
_HEADER_BYTES = 128
_NUMBER_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13}
_COMPRESSED_TYPE = 15
_SPARSE_CLASS, _LAST_NUMBER_CLASS, _OPAQUE_CLASS, _COMPLEX_FLAG = 5, 15, 17, 0x800
_HEADING_BYTES = 1024  # enough for a variable's class, shape and name


def read(source: Source) -> IsingModel:
    with opened(source) as variables:
        return variables.model()


@contextmanager
def opened(source: Source) -> Iterator[Variables]:
    with source.open() as file:
        data = file.read()
    with source.decoding("a Matlab file"), np.errstate(over="raise", invalid="raise"):
        generation, _ = matlab.matfile_version(_as_file(data))
        if generation == 2:
            raise source.error("Matlab's version 7.3 is not read. Save it again with save(..., '-v7').")
        parts = (
            [part.getvalue() for _, part in matlab.varmats_from_mat(_as_file(data))] if generation else [data]
        )
        contents = {
            name: (shape, kind, part)
            for part in parts
            for name, shape, kind in (generation and _opaque(part)) or matlab.whosmat(_as_file(part))
            if name != "__function_workspace__"
        }

        def fetch(name: str) -> Any:
            shape, kind, part = contents[name]
            if kind in _NOT_NUMBERS:
                raise source.error(f"{name} is of class {kind}. It must hold numbers.")
            source.require_size(max(shape))
            if kind != "sparse":
                require_entries(source, shape, math.prod(shape))
            file = _as_file(_checked(source, part) if generation else part)
            array = matlab.loadmat(file, variable_names=[name], spmatrix=False)[name]
            return array if isinstance(array, np.ndarray) else checked_sparse(array)

        shapes = {name: () if kind in _NOT_NUMBERS else shape for name, (shape, kind, _) in contents.items()}
        yield Variables(source, shapes, fetch)


def _as_file(data: bytes) -> Any:
    """SciPy takes any binary file, though its type stubs admit only paths."""
    return io.BytesIO(data)


def _unpacked(data: bytes, most: int) -> tuple[str, int, memoryview]:
    """The byte order, type and body of a file's only variable. Of a packed one, at most `most` bytes."""
    order = "<" if data[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    kind, body = next(_elements(memoryview(data)[_HEADER_BYTES:], order))
    if kind == _COMPRESSED_TYPE:
        element = memoryview(zlib.decompressobj().decompress(body, most))
        kind, length = struct.unpack_from(order + "II", element)
        body = element[8 : 8 + length]
    return order, kind, body


def _opaque(data: bytes) -> list[tuple[str, tuple[int, ...], str]]:
    """What `whosmat` would say of a string, a table or a datetime, on which it fails. Empty for the rest."""
    order, _, body = _unpacked(data, _HEADING_BYTES)
    elements = _elements(body, order)
    if struct.unpack_from(order + "I", next(elements)[1])[0] & 0xFF != _OPAQUE_CLASS:
        return []
    return [(bytes(next(elements)[1]).decode("latin1").rstrip("\0"), (), "opaque")]


def _checked(source: Source, data: bytes) -> bytes:
    """A file of one variable, whose elements are checked: SciPy trusts them, and crashes on a wrong type."""
    order, kind, body = _unpacked(data, 9 * MAX_ARRAY_ENTRIES)
    (_, flags), _shape, _name, *arrays = _elements(body, order)
    flag_bits, _ = struct.unpack(order + "II", flags)
    if flag_bits & _COMPLEX_FLAG:
        raise source.error("it holds complex numbers, where real ones are needed.")
    array_class = flag_bits & 0xFF
    if not _SPARSE_CLASS <= array_class <= _LAST_NUMBER_CLASS:
        raise ValueError("an array has an unknown class")
    if len(arrays) != (3 if array_class == _SPARSE_CLASS else 1):
        raise ValueError("an array has too few parts, or too many")
    if not _NUMBER_TYPES.issuperset(number_type for number_type, _ in arrays):
        raise ValueError("an array has an unknown type of number")
    return b"".join([data[:_HEADER_BYTES], struct.pack(order + "II", kind, len(body)), body])


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    while data:
        kind, length = struct.unpack_from(order + "II", data)
        if kind >> 16:  # up to four bytes share a word with their type and length
            yield kind & 0xFFFF, data[4:8]
            length = 0
        elif length > len(data) - 8:
            raise ValueError("an element runs past its end")
        else:
            yield kind, data[8 : 8 + length]
        data = data[8 + length + (0 if kind == _COMPRESSED_TYPE else -length % 8) :]
