"""The theme, which is remembered between starts, and the folder for all else that is."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path, user_data_path

from engine.errors import FileError
from engine.runtime.atomic import atomic_write


def data_folder() -> Path:
    return user_data_path("isingtui", appauthor=False)


def keep_latest(folder: Path, count: int) -> None:
    for old in sorted(folder.iterdir(), key=lambda path: path.lstat().st_mtime)[:-count]:
        old.unlink()


def _file() -> Path:
    return user_config_path("isingtui") / "theme"


def remembered_theme() -> str | None:
    with suppress(OSError, UnicodeError):
        return _file().read_text().strip()
    return None


def remember_theme(name: str) -> None:
    with suppress(OSError, FileError):  # a read-only home is no reason to refuse a theme
        _file().parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(_file()) as file:
            file.write(f"{name}\n".encode())
