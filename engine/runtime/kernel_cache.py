"""Compiled kernels on disk.

numba's own cache stamps a kernel by its file alone, though the kernel holds code and constants from others,
and it raises on a full disk or a damaged file. So this one takes its place. An entry lies at

    ROOT / install / source / kernel.nbc

where each name is a digest: of the engine's path; of all its source; and of the kernel, its argument types,
the CPU and the toolchain. It holds the SHA-256 of what follows, and then the kernel as numba pickles it.
There is no index, so processes on any number of nodes share a folder without locks. Any fault is a miss.
"""

import hashlib
import os
import pickle
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from platformdirs import user_cache_path

from engine.errors import FileError
from engine.runtime.atomic import atomic_write

UNUSED_SECONDS = 30 * 24 * 3600
"""The kernels of an install that has not loaded any for this long are removed."""
_PACKAGE = Path(__file__).resolve().parents[1]
_TOOLCHAIN = sys.version, numba.__version__, llvmlite.__version__, np.__version__, numba.config.BOUNDSCHECK
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _source_digest() -> str:
    """Changes with any module of the engine. Empty if they cannot be read, as in a zip archive."""
    digest = hashlib.sha256()
    try:
        for folder, below, names in os.walk(_PACKAGE):
            below[:] = sorted(set(below) - {"__pycache__"})
            for name in sorted(name for name in names if name.endswith(".py") and name[0] != "."):
                digest.update(name.encode() + b"\0" + Path(folder, name).read_bytes())
    except OSError:
        return ""
    return digest.hexdigest()[:24] if _PACKAGE.is_dir() else ""


SOURCE = _source_digest()
"""The source that this process runs, whatever has been installed since."""


@cache
def _folders() -> list[Path]:
    """Where this source's kernels may lie, in order of preference."""
    if numba.config.CACHE_DIR:
        roots = [Path(numba.config.CACHE_DIR, "isingtui-kernels").absolute()]
    else:
        roots = [_PACKAGE / "__pycache__" / "kernels"]
        with suppress(RuntimeError):  # there is no home folder
            roots.append(user_cache_path("isingtui", appauthor=False) / "kernels")
    return [root / _digest(str(_PACKAGE)) / SOURCE for root in roots if SOURCE]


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
        self._folders = _folders() if file and not code.co_freevars else []

    def _name(self, signature: object, codegen: Any) -> str:
        return f"{_digest(self._identity, str(signature), codegen.magic_tuple(), _TOOLCHAIN)}.nbc"

    def load_overload(self, signature: object, context: Any) -> Any:
        context.refresh()
        name = self._name(signature, context.codegen())
        for folder in self._folders:
            with suppress(Exception):
                entry = (folder / name).read_bytes()
                checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:  # LLVM aborts on damaged machine code
                    _mark_used(folder.parent)
                    return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: object, compiled: Any) -> None:
        # Dynamic globals are addresses in this process. Across an upgrade, it may mix old and new modules.
        if compiled.library.has_dynamic_globals or _source_digest() != SOURCE:
            return
        payload = serialize.dumps(compiled._reduce())
        for folder in self._folders:
            with suppress(OSError, FileError):
                _remove_old(folder)
                folder.mkdir(parents=True, exist_ok=True)
                with atomic_write(folder / self._name(signature, compiled.codegen)) as file:
                    file.write(hashlib.sha256(payload).digest() + payload)
                return


@cache
def _mark_used(install: Path) -> None:
    with suppress(OSError):
        os.utime(install)


@cache
def _remove_old(current: Path) -> None:
    """Remove the kernels of this install's earlier source, and those of installs that are no longer used."""
    for other in current.parent.glob("*"):
        if other != current:
            shutil.rmtree(other, ignore_errors=True)
    for install in current.parents[1].glob("*"):
        with suppress(OSError):
            if install != current.parent and time.time() - install.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(install)
    for entry in _PACKAGE.glob("**/__pycache__/*.nb[ic]"):  # numba's own, which pip leaves behind
        with suppress(OSError):
            entry.unlink()
