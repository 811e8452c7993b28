"""Why SQLite failed on a run file.

Its codes alone mislead. A filesystem without locks is "busy" (ENOLCK) or an "I/O error" (ENOSYS), and a full
one is "unable to open". So the operating system is asked too.
"""

import errno
import sqlite3
import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from engine.errors import FileError

_LOCK_FAILURES = (
    sqlite3.SQLITE_IOERR_LOCK,
    sqlite3.SQLITE_IOERR_RDLOCK,
    sqlite3.SQLITE_IOERR_UNLOCK,
    sqlite3.SQLITE_IOERR_CHECKRESERVEDLOCK,
)


class BusyError(FileError):
    """Another program has the database locked for now."""


class NoLocksError(FileError):
    """The filesystem gives no file locks."""


def explain(error: sqlite3.Error, path: Path | None, writing: bool) -> FileError:
    extended = getattr(error, "sqlite_errorcode", 0)
    code, name = extended & 0xFF, path or "the sweep's temporary file"
    verb = "write to" if writing else "read"
    if extended in _LOCK_FAILURES or (code == sqlite3.SQLITE_BUSY and path and _refuses_locks(path)):
        return NoLocksError(
            f"Cannot write to {name}: its filesystem gives no file locks. Keep the run on one that does, "
            "with --out, or have it mounted with locks (Lustre: flock; NFS: a working lock service)."
        )
    if code == sqlite3.SQLITE_BUSY:
        return BusyError(f"Another program has {name} locked. Close that program, and try again.")
    if code == sqlite3.SQLITE_NOTADB:
        return not_a_run(name)
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
        return FileError(f"{name} is damaged ({error}). Restore it from a copy, or start a new run.")
    if code == sqlite3.SQLITE_CONSTRAINT:
        return FileError(
            f"Another sweep has written to {name}, perhaps from a node that does not share this one's file "
            "locks. Stop it, and resume the run."
        )
    shortage = _shortage(path) if path and writing else None
    if shortage or (writing and code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)):
        way_out = "The rows saved so far are intact. Make room, and resume the run."
        return FileError(
            f"Cannot write to {name}: the disk is full, over quota or failing ({shortage or error}). "
            + (way_out if path else "Make room in TMPDIR, or save the run elsewhere with --out.")
        )
    if code == sqlite3.SQLITE_IOERR:
        return FileError(f"Cannot read {name}: its disk or file server is failing ({error}). Try again.")
    return FileError(f"Cannot {verb} {name} ({error}). Check the path and its permissions.")


def not_a_run(path: object) -> FileError:
    return FileError(f"{path} is not a run file, and was left as it is. Choose another path.")


def _shortage(path: Path) -> str | None:
    """The system's words, if there is no room for a new file beside `path`."""
    try:
        with TemporaryFile(dir=path.resolve().parent, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return error.strerror
    return None


def _refuses_locks(path: Path) -> bool:
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        with _file_to_lock(path) as probe:
            fcntl.lockf(probe, fcntl.LOCK_SH | fcntl.LOCK_NB, 1)  # SQLite's own locks are not on this byte
    except OSError as error:
        return error.errno == errno.ENOLCK
    return False


def _file_to_lock(path: Path) -> IO[bytes]:
    """A new file beside `path` where possible, since closing `path` drops this process's locks on it."""
    try:
        return TemporaryFile(dir=path.resolve().parent)
    except OSError:
        return path.open("rb")
