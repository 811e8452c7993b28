"""The run file: one SQLite database that holds a sweep's plan and a row for each instance and method.

It uses the rollback journal, since write-ahead logging needs shared memory, which NFS does not give. Readers
and the writer therefore take turns, so every operation here is short and has a connection of its own.
Where the filesystem gives no locks, a run cannot be written, and is read for as long as nothing changes it.

Each metric has a column of its name. One that a file lacks reads as NULL, and is added by the next write.
The formats differ only in what the plan may hold: format 2 adds `observables`, and format 3 `plugins`,
`cases` and `file_hashes`. So earlier formats read as they are. A run is begun in the earliest that holds it,
and keeps that. The number stops an earlier release from resuming a plan of which it would ignore a part.
"""

import sqlite3
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from engine.errors import FileError
from engine.experiments.records import FLAGS, FLOORS, LABELS, Record
from engine.experiments.store.diagnosis import NoLocksError, explain, not_a_run

APPLICATION_ID = int.from_bytes(b"ISNG")
FORMAT_VERSION = 3
PAGE_INSTANCES = 2048
READ_SECONDS, WRITE_SECONDS = 10.0, 0.1
"""How long each waits for the file's lock. A writer keeps its rows, and tries again at the next save."""
_ROWS_AT_ONCE = 256
_ROWS_SCANNED = 1 << 16

_WHOLE = ("iterations", *FLAGS)
_FINITE = "BETWEEN 1e-308 AND 1e308"
_IF_VALID = {
    **{
        error: f"CASE WHEN reference_converged OR {floor} {_FINITE} THEN {error} END"
        for error, floor in FLOORS.items()
    },
    **{floor: f"nullif({floor}, 0)" for floor in FLOORS.values()},
}
"""Release 0.1 also stored errors against an unconverged reference with no noise floor. Those are invalid."""


class RunFile:
    """A run at `path`. With none, a private database that spills to disk and ends with this object."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.last_row = 0
        """The id of the last row that was written or read through this object."""
        if path is None:
            self._private = sqlite3.connect("", isolation_level=None, check_same_thread=False)
            self._turn = threading.Lock()
            weakref.finalize(self, self._private.close)

    @contextmanager
    def _connection(self, writing: bool = False, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        """Readers too open for writing where they may, to roll back what a killed writer left half done."""
        try:
            if self.path is None:
                with self._turn, self._private as database:
                    yield database
            elif not writing and self._lacks_locks:
                with _at_rest(self.path), _open(self.path, "mode=ro&immutable=1", 0) as database:
                    yield database
            else:
                patience = WRITE_SECONDS if writing else READ_SECONDS
                with _open(self.path, f"mode={mode}", patience) as database:
                    yield database
        except sqlite3.Error as error:
            raise explain(error, self.path, writing) from error

    @cached_property
    def _lacks_locks(self) -> bool:
        assert self.path
        try:
            with _open(self.path, "mode=rw", 0) as database:
                database.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return isinstance(explain(error, self.path, writing=False), NoLocksError)
        return False

    def is_blank(self) -> bool:
        """Whether there is nothing at the path to lose. Anything else but a run in this format is refused."""
        try:
            if self.path is None or not self.path.exists():
                return True
        except OSError as error:
            raise FileError(f"Cannot use {self.path}: {error.strerror}. Choose another path.") from None
        if not self.path.is_file():
            raise not_a_run(self.path)
        with self._connection() as database:
            kind, version = database.execute(
                "SELECT * FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        if self.path.stat().st_size == 0:
            return True
        if kind != APPLICATION_ID:
            raise not_a_run(self.path)
        if version > FORMAT_VERSION:
            raise FileError(
                f"{self.path} is a run in format {version}, and this release reads up to format "
                f"{FORMAT_VERSION}. Upgrade isingtui to open it."
            )
        return False

    def create(self, entries: Mapping[str, str | bytes], metrics: Sequence[str], version: int) -> None:
        """Make the tables, with the first entries of `run`. All or nothing."""
        with self._storing(entries, "rwc") as database:
            database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            database.execute(f"PRAGMA user_version = {version}")
            database.execute("CREATE TABLE run (name TEXT PRIMARY KEY, value NOT NULL)")
            database.execute(
                "CREATE TABLE results (id INTEGER PRIMARY KEY, point INTEGER NOT NULL, method TEXT NOT NULL, "
                "instance INTEGER NOT NULL, model_hash TEXT, status TEXT NOT NULL, reason TEXT, "
                f"reference TEXT, {', '.join(map(_declared, metrics))}, UNIQUE (point, method, instance))"
            )

    def store(self, entries: Mapping[str, str | bytes]) -> None:
        """Set entries of the table `run`. All or nothing."""
        with self._storing(entries, "rw"):
            pass

    @contextmanager
    def _storing(self, entries: Mapping[str, str | bytes], mode: str) -> Iterator[sqlite3.Connection]:
        with self._connection(writing=True, mode=mode) as database:
            database.execute(f"PRAGMA busy_timeout = {1000 * READ_SECONDS:.0f}")
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.executemany("REPLACE INTO run VALUES (?, ?)", entries.items())

    def entry(self, name: str) -> Any:
        """An entry of the table `run`, or None."""
        with self._connection() as database:
            return database.execute("SELECT (SELECT value FROM run WHERE name = ?)", (name,)).fetchone()[0]

    def append(self, records: Sequence[Record], metrics: Sequence[str]) -> None:
        """Save whole instances, all or none."""
        with self._connection(writing=True) as database:
            database.execute("BEGIN IMMEDIATE")
            columns, places = _add_columns(database, metrics)
            # Many rows to a statement: executemany would win the GIL back from the workers for each row.
            for start in range(0, len(records), _ROWS_AT_ONCE):
                rows = records[start : start + _ROWS_AT_ONCE]
                statement = f"INSERT INTO results {columns} VALUES {', '.join([places] * len(rows))}"
                database.execute(statement, list(chain.from_iterable(row[:-1] + row.values for row in rows)))
        self.last_row += len(records)

    def replace_failed(self, records: Sequence[Record], metrics: Sequence[str]) -> None:
        """Put these in the place of the rows that failed, all or none. Other rows stay as they are."""
        with self._connection(writing=True) as database:
            database.execute("BEGIN IMMEDIATE")
            columns, places = _add_columns(database, metrics)
            database.executemany(
                f"UPDATE results SET {columns} = {places} "
                "WHERE point = ? AND method = ? AND instance = ? AND status = 'failed'",
                ((*row[:-1], *row.values, row.point, row.method, row.instance) for row in records),
            )
            database.execute("DELETE FROM run WHERE name = 'summary'")

    def failures(self) -> Iterator[list[tuple[int, int]]]:
        """The point and instance of each row that failed, in pages."""
        query = "SELECT point, instance FROM results WHERE id > ? AND id <= ? AND status = 'failed'"
        for start in range(0, self.count(), _ROWS_SCANNED):
            with self._connection() as database:
                page = database.execute(query, (start, start + _ROWS_SCANNED)).fetchall()
            yield page

    def count(self) -> int:
        """The rows stored. None is ever removed, so their ids count them."""
        with self._connection() as database:
            return int(database.execute("SELECT coalesce(max(id), 0) FROM results").fetchone()[0])

    def records(self, after: int, limit: int, metrics: Sequence[str] = ()) -> list[Record]:
        """The rows that follow a given id, in the order saved, with invalid errors as None."""
        with self._connection() as database:
            query = f"{_select(database, (*LABELS, *metrics))} WHERE id > ? ORDER BY id LIMIT ?"
            rows, first = database.execute(query, (after, limit)).fetchall(), len(LABELS)
        return [Record._make((*row[:first], row[first:])) for row in rows]

    def cell(
        self,
        point: int,
        method: str,
        columns: Sequence[str],
        instances: range,
        last_row: int,
        as_stored: bool = False,
    ) -> Iterator[list[tuple[Any, ...]]]:
        """Some columns for one point and method, in pages, by instance. `as_stored` keeps invalid errors."""
        condition = (
            "WHERE point = ? AND method = ? AND instance >= ? AND instance < ? "
            "AND +id <= ? ORDER BY instance"  # + keeps to the unique index
        )
        for start in instances[::PAGE_INSTANCES]:
            stop = min(start + PAGE_INSTANCES, instances.stop)
            with self._connection() as database:
                query = f"{_select(database, columns, as_stored)} {condition}"
                page = database.execute(query, (point, method, start, stop, last_row)).fetchall()
            if page:
                yield page

    def copy_to(self, path: Path) -> "RunFile":
        copy = RunFile(path)
        with self._connection() as source, copy._connection(writing=True, mode="rwc") as target:
            source.backup(target)
        copy.last_row = self.last_row
        return copy


def _declared(metric: str) -> str:
    return f"[{metric}] {'INTEGER' if metric in _WHOLE else 'REAL'}"


def _columns(database: sqlite3.Connection) -> set[str]:
    return {column[0] for column in database.execute("SELECT * FROM results LIMIT 0").description}


def _select(database: sqlite3.Connection, names: Sequence[str], as_stored: bool = False) -> str:
    present, terms = _columns(database).union(LABELS), {} if as_stored else _IF_VALID
    listed = ", ".join(terms.get(name, f"[{name}]") if name in present else "NULL" for name in names)
    return f"SELECT {listed} FROM results"


def _add_columns(database: sqlite3.Connection, metrics: Sequence[str]) -> tuple[str, str]:
    """Give each metric a column, within the caller's transaction. Returns a record's columns and places."""
    present, names = _columns(database), (*LABELS, *metrics)
    for name in metrics:
        if name not in present:
            database.execute(f"ALTER TABLE results ADD {_declared(name)}")
    return f"([{'], ['.join(names)}])", f"({', '.join('?' * len(names))})"


@contextmanager
def _open(path: Path, options: str, patience: float) -> Iterator[sqlite3.Connection]:
    opened = sqlite3.connect(f"{path.as_uri()}?{options}", timeout=patience, isolation_level=None, uri=True)
    with closing(opened), opened as database:
        yield database


@contextmanager
def _at_rest(path: Path) -> Iterator[None]:
    """Refuse a read without locks that a write overlapped, whatever it seemed to find."""

    def stamp() -> tuple[int, int] | None:
        with suppress(OSError):
            if not Path(f"{path.resolve()}-journal").exists():
                return (status := path.stat()).st_mtime_ns, status.st_size
        return None

    before = stamp()
    try:
        yield
    finally:
        if before is None or stamp() != before:
            raise NoLocksError(
                f"Cannot read {path}: its filesystem gives no file locks, and a write to it is unfinished. "
                "Open it where it was written, or copy it and any -journal file to another filesystem."
            )
