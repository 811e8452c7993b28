"""Writing a file so that it is either whole or untouched."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from engine.errors import FileError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` when the block ends without an error.

    A file that was there keeps its permissions and group, and a symbolic link keeps pointing at it.
    """
    # Unlike their pathlib namesakes, these two accept an unknown ~user and a loop of links.
    target = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        if obstacle := _obstacle(target):
            raise FileError(f"Cannot write {path}: {obstacle}.")
        # Whoever opened a draft could read on after its mode changed, so a replacement starts out private.
        opener = partial(os.open, mode=0o600 if target.exists() else 0o666)
        with open(draft, "xb", opener=opener) as file:
            with suppress(FileNotFoundError):
                _copy_permissions(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _copy_permissions(target: Path, draft: Path) -> None:
    before = target.stat()
    mode = stat.S_IMODE(before.st_mode)
    if before.st_gid != draft.stat().st_gid:
        try:
            os.chown(draft, -1, before.st_gid)
        except OSError:  # what was granted to one group must not pass to another
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    draft.chmod(mode)


def _obstacle(target: Path) -> str:
    """Why `target` must not be replaced, even where renaming would be allowed."""
    if not target.exists():
        return "" if target.parent.is_dir() else f"there is no folder {target.parent}"
    if not target.is_file():
        return "it is a folder" if target.is_dir() else "it is not an ordinary file"
    return "" if os.access(target, os.W_OK) else "it is read-only"
