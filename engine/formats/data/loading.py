"""`load_data`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from engine.errors import AmbiguityError, FileError, ModelError, SettingError
from engine.formats.arrays.binary import binary_format
from engine.formats.data.arrays import read_array, stored_array
from engine.formats.data.coding import RowError
from engine.formats.data.dataset import Dataset
from engine.formats.data.settings import DataReading
from engine.formats.data.text import read_text
from engine.formats.guess import require_readable
from engine.formats.settings import Reading
from engine.formats.source import Source
from engine.progress import Cancel, Job, Listener
from engine.settings import lists_settings


@lists_settings(lambda: {"load_data": DataReading})
def load_data(
    data: Any, *, on_progress: Listener | None = None, cancel: Cancel | None = None, **settings: object
) -> Dataset:
    """Read a table of observations, with a row for each and a column for each spin.

    Parameters
    ----------
    data : path, array_like, sparse matrix, DataFrame or Samples
        A file may be text, .xlsx, .npy, .npz or .mat. Each column has two values, such as 0 and 1, −1 and 1,
        or two words. Rows with a missing cell are dropped, and counted.
    on_progress, cancel
        As for `solve`.
    **settings
        Those below.

    Returns
    -------
    Dataset
        The distinct rows and their counts. Its `notes` say how each column was coded.

    Raises
    ------
    FileError
        If a file has no reading, or several (`AmbiguityError`). For an array or a frame, it is `ModelError`.

    Examples
    --------
    >>> data = load_data([["yes", "no"], ["No", "no"], ["yes", "?"], ["yes", "yes"]])
    >>> data
    Dataset(2 spins, 3 rows, 3 distinct, 1 dropped)
    >>> data.notes[0]
    "In every column, 'no' is 0 and 'yes' is 1."
    """
    return read_data(data, parsed_reading(settings), Job(1, on_progress, cancel))


def parsed_reading(settings: Mapping[str, object]) -> DataReading:
    """In Python, a list may stand for `a,b`, and a number for its digits."""
    words = {
        name: ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        for name, value in settings.items()
        if value is not None
    }
    return DataReading.parse(words, "load_data")


def read_data(data: Any, reading: DataReading, job: Job) -> Dataset:
    if isinstance(data, Dataset):
        for name in reading.changed():
            raise SettingError(f"This data has been read already. Give {name} to load_data.", name)
        return data
    if not isinstance(data, str | os.PathLike):
        try:
            with _placed("The data"):
                return read_array(data, reading, job)
        except FileError as error:
            raise ModelError(str(error)) from None
    own = Reading(encoding=reading.encoding, sheet=reading.sheet, variable=reading.variable)
    source = Source.at(data, own)
    require_readable(source)
    if source.suffix in (".uai", ".fg", ".coo"):
        raise source.error("this is a model, to solve. A fit needs a table of observations.")
    with source.blamed(), _placed(str(source.path)):
        if kind := binary_format(source):
            return read_array(stored_array(source, kind), reading, job)
        return read_text(source, reading, job)


@contextmanager
def _placed(name: str) -> Iterator[None]:
    """Say where a fault is, unless its message does."""
    try:
        yield
    except (RowError, FileError) as fault:
        place, error = (
            (f"{name}, {fault.args[0]}", fault.args[1]) if isinstance(fault, RowError) else (name, fault)
        )
        if str(error).startswith((name, "Cannot read")):
            raise
        if isinstance(error, AmbiguityError):
            raise AmbiguityError(f"{place}: {error.question}", error.choices) from None
        raise FileError(f"{place}: {error}") from None
