"""One writer to a run.

The writer holds an exclusive SQLite lock on an empty file beside the run. The operating system drops the
lock when its holder dies, however it dies, so a file that is left behind blocks nobody. SQLite's locks work
over NFS and between the threads of one process.

It is not filelock's because, in trials of filelock 4.7, `FileLock` was granted while a sweep of release 0.1.0
held the run, and a user who may only read the run could not ask whether it has a writer.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from engine.errors import FileError
from engine.experiments.store.diagnosis import BusyError, NoLocksError, explain

_PATIENCE_SECONDS = 0.2
"""Long enough for `has_writer` to finish looking."""


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Be the only writer of a run, or raise `FileError`."""
    marker = _marker(path)
    was_there = os.path.lexists(marker)
    try:
        while not (holder := _acquire(marker)):
            pass
    except sqlite3.Error as error:
        if isinstance(reason := explain(error, path, writing=True), BusyError):
            reason = FileError(
                f"Another sweep is writing {path}. Stop it first, or follow it with `isingtui open`."
            )
        elif isinstance(reason, NoLocksError) and not was_there:
            with suppress(OSError):
                marker.unlink()
        raise reason from None
    with closing(holder):
        try:
            yield
        finally:
            with suppress(OSError):
                marker.unlink()


def has_writer(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{_marker(path).as_uri()}?mode=ro", timeout=0, uri=True)) as database:
            database.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return isinstance(explain(error, path, writing=False), BusyError)
    return False


def _marker(path: Path) -> Path:
    real = path.resolve()
    return real.with_name(f"{real.name}-lock")


def _acquire(marker: Path) -> sqlite3.Connection | None:
    """The lock; or None if its last holder removed the file meanwhile, so that it guards nothing."""
    database = sqlite3.connect(
        marker, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
    )
    held = False
    try:
        with suppress(FileNotFoundError):
            opened = marker.stat().st_ino
            database.execute("PRAGMA journal_mode = OFF")
            database.execute("BEGIN EXCLUSIVE")
            held = marker.stat().st_ino == opened
    finally:
        if not held:
            database.close()
    return database if held else None
