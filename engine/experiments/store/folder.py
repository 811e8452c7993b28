"""The user's data folder, which holds the runs that were given no path, and a note of those that were."""

import hashlib
import os
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from engine.errors import FileError
from engine.experiments.plan import SweepPlan
from engine.runtime.atomic import atomic_write

SUFFIX = ".run"
_LINK = ".link"


def runs_folder() -> Path:
    return user_data_path("isingtui", appauthor=False) / "runs"


def new_path(plan: SweepPlan) -> Path:
    """An unused path for a run, named by its model and the time."""
    _make_folder()
    name = re.sub(r"[^\w-]", "", plan.preset or Path(plan.source).stem)[:40] or "model"
    return runs_folder() / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}{SUFFIX}"


def remember(path: Path) -> None:
    """Note a run that lies elsewhere. Each has a file of its own, so concurrent sweeps need no lock."""
    with suppress(OSError, FileError):  # the list is a convenience, and not worth a sweep
        _make_folder()
        with atomic_write(_link(path)) as file:
            file.write(os.fsencode(path.resolve()))


def forget(path: Path) -> None:
    with suppress(OSError):
        _link(path).unlink()


def known_paths() -> set[Path]:
    """Where runs were put. Some may be gone since."""
    paths = {path.resolve() for path in runs_folder().glob(f"*{SUFFIX}")}
    for link in runs_folder().glob(f"*{_LINK}"):
        with suppress(OSError):
            paths.add(Path(os.fsdecode(link.read_bytes())))
    return paths


def _make_folder() -> None:
    """Kept runs hold a copy of the user's model, which they did not ask to share."""
    runs_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
    with suppress(OSError):  # some filesystems have no modes
        runs_folder().chmod(0o700)


def _link(path: Path) -> Path:
    return runs_folder() / f"{hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]}{_LINK}"
