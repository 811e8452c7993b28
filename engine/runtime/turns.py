"""Letting one process compile a kernel while the others that need it wait, instead of all doing the same.

It only saves work. Where files cannot be locked, or a turn lasts too long, each process goes ahead by itself.
"""

import os
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

LOWEST_PRIORITY = 19
"""A process as nice as this takes no turn, since on a busy machine it would keep the others waiting."""
PATIENCE_SECONDS = 20.0
"""Longer than a kernel takes. The process whose turn it is may have been suspended."""
_POLL_SECONDS = 0.005

_turn = ExitStack()  # numba compiles one kernel at a time, so a process never has two


def take_turn(lock: Path) -> None:
    """Wait until no other process holds this file, and hold it until `end_turn` or the end of the process."""
    end_turn()
    if sys.platform == "win32" or os.nice(0) >= LOWEST_PRIORITY:
        return
    import fcntl

    lock.parent.mkdir(parents=True, exist_ok=True)
    file = _turn.enter_context(lock.open("ab"))
    _turn.callback(lock.unlink)
    end = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < end:
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(_POLL_SECONDS)


def end_turn() -> None:
    with suppress(OSError):
        _turn.close()
