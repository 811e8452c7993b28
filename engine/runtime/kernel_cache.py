"""Compiled kernels on disk.

numba's own cache stamps a kernel by its file alone, though the kernel holds code and constants from others,
and it raises on a full disk or a damaged file. So this one takes its place.

An entry lies in one of the `cache_folders`, and is named by a digest of the kernel, its argument types, the
CPU and the toolchain. It holds the SHA-256 of what follows, and then the kernel as numba pickles it.
There is no index, so processes on any number of nodes can share a folder. Any fault is a miss.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from engine.errors import FileError
from engine.progress import compiling
from engine.runtime.atomic import atomic_write
from engine.runtime.cache_folders import SOURCE, folders, note_use, remove_old, source_digest
from engine.runtime.turns import end_turn, take_turn

_TOOLCHAIN = sys.version, numba.__version__, llvmlite.__version__, np.__version__, numba.config.BOUNDSCHECK
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def _file_digest(path: str) -> str | None:
    with suppress(OSError):
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    return None


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One function's compiled forms, behind the interface that numba's dispatcher calls."""

    def __init__(self, function: Callable[..., object]) -> None:
        code = function.__code__
        # Its own file counts again: it may lie outside the engine, or be imported after an upgrade.
        file = _file_digest(code.co_filename)
        self._identity = file, function.__module__, code.co_qualname, code.co_firstlineno
        self._folders = folders() if file and not code.co_freevars else []

    def _name(self, signature: object, codegen: Any) -> str:
        return f"{_digest(self._identity, str(signature), codegen.magic_tuple(), _TOOLCHAIN)}.nbc"

    def load_overload(self, signature: object, context: Any) -> Any:
        rtsys.initialize(context)  # all that loading needs of `context.refresh()`, in a third of the time
        name = self._name(signature, context.codegen())
        if (compiled := self._load(name, context)) is not None:
            return compiled
        compiling.set()
        for folder in self._folders:
            with suppress(OSError):
                take_turn(folder / f"{name}.lock")
                break
        compiling.clear()
        if (compiled := self._load(name, context)) is not None:  # another process had the turn before
            end_turn()
        return compiled

    def save_overload(self, signature: object, compiled: Any) -> None:
        self._save(signature, compiled)
        end_turn()

    def _load(self, name: str, context: Any) -> Any:
        for folder in self._folders:
            with suppress(Exception):
                entry = (folder / name).read_bytes()
                checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:  # LLVM aborts on damaged machine code
                    note_use(folder.parent)
                    return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def _save(self, signature: object, compiled: Any) -> None:
        # Dynamic globals are addresses in this process. Across an upgrade, it may mix old and new modules.
        if compiled.library.has_dynamic_globals or source_digest() != SOURCE:
            return
        payload = serialize.dumps(compiled._reduce())
        for folder in self._folders:
            with suppress(OSError, FileError):
                remove_old(folder)
                folder.mkdir(parents=True, exist_ok=True)
                with atomic_write(folder / self._name(signature, compiled.codegen)) as file:
                    file.write(hashlib.sha256(payload).digest() + payload)
                return
