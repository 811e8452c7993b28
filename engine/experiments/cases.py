"""A set of models in one sweep: a list of files, a folder of them, or a preset's own."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from engine.errors import FileError, SettingError
from engine.formats.source import expanded

MODEL = "model"
"""The name of the axis whose values are the cases' labels."""
UNREAD = "Not read:"
"""Starts the reason why a file's instances failed."""
_COMPANION = re.compile(
    r"^\.|^(readme|licen[cs]e)|\.(evid|pr|mar|map|run(-lock|-journal)?|md|py|ipynb|png|svg|pdf)$",
    re.IGNORECASE,
)
"""What lies beside the models of a collection: evidence, published answers, notes, runs and figures."""


class Case(NamedTuple):
    source: str
    """A family's name, or a file's path."""
    values: Mapping[str, str] = {}


Cases: TypeAlias = Mapping[str, Case]
"""By the label under which each is shown."""


def cases_in(paths: Sequence[object]) -> dict[str, Case]:
    """Each file, and those directly in each folder. They go by their names, unless two share one."""
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    if not files:
        raise FileError(f"There is no model file in {', '.join(map(str, paths)) or 'an empty list'}.")
    names = [Path(file).name for file in files]
    labels = names if len(set(names)) == len(names) else files
    return {
        os.fsencode(label).decode(errors="replace"): Case(file)
        for label, file in zip(labels, files, strict=True)
    }


def is_folder(path: str | os.PathLike[str]) -> bool:
    return os.path.isdir(os.path.expanduser(path))  # noqa: PTH111, PTH112  (Path raises on odd names)


def is_companion(name: str) -> bool:
    return bool(_COMPANION.search(name))


def _files(path: object) -> Iterator[str]:
    """Each is spelled with its folder, so that one called `chain` is not taken for the family."""
    if not isinstance(path, str | os.PathLike):
        raise SettingError(f"A list to sweep holds the paths of model files, not {type(path).__name__}.")
    if not is_folder(path):
        yield os.fspath(path) if os.path.dirname(path) else f"./{path}"  # noqa: PTH120
        return
    try:
        names = [one.name for one in expanded(path).iterdir() if not is_folder(one)]
    except OSError as error:
        raise FileError(f"Cannot list {path}: {error.strerror}.") from None
    for name in sorted(names, key=natural_order):
        if not is_companion(name):
            yield os.path.join(path, name)  # noqa: PTH118  (Path would drop "./")


def natural_order(name: str) -> tuple[str, str]:
    """G2 comes before G11."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower()), name
