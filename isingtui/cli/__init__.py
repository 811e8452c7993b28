"""The command line. `commands` declares it; each command's work is in a module of its own."""

import atexit
import errno
import gc
import os
import signal
import sys
from contextlib import suppress
from textwrap import fill
from typing import NoReturn

from engine.errors import AmbiguityError, CancelledError, EngineError, ObservationsError
from engine.runtime import GC_ALLOCATIONS, ONE_BLAS_THREAD
from isingtui import charset

READER_GONE = 1
BAD_INPUT = 2
INTERRUPTED = 130
WRITE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)


def main() -> None:
    from isingtui.cli.commands import app, with_default_command

    charset.install()
    os.environ.update(ONE_BLAS_THREAD)
    gc.set_threshold(GC_ALLOCATIONS)
    atexit.register(gc.freeze)  # or the interpreter's last collections would walk numba's objects for 0.2 s
    for name in ("SIGTERM", "SIGHUP"):
        # Stop as on Ctrl+C, so that a sweep saves its rows. What nohup has set to be ignored stays so.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        if sys.stdout is None:
            _fail("Standard output is closed.")
        try:
            app(with_default_command(sys.argv[1:]), prog_name="isingtui")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        _drop_output()
        sys.exit(READER_GONE)
    except OSError as error:
        if error.filename or error.errno not in WRITE_FAULTS:  # faults of named files come as FileError
            raise
        _drop_output()
        _fail(f"Cannot write the output: {error.strerror}.")
    except AmbiguityError as error:
        width = max(map(len, error.choices), default=0)
        choices = (f"  {answer:{width}}  {meaning}" for answer, meaning in error.choices.items())
        _fail("\n".join([error.question, "Add one of:", *choices]))
    except ObservationsError as error:
        _fail(f"{error} For that, run isingtui fit on the file, or press f in the explorer.")
    except EngineError as error:
        _fail(str(error))
    except MemoryError:
        _fail("This machine ran out of memory. Use a smaller model, or a smaller memory_gb.")
    except (KeyboardInterrupt, CancelledError):
        sys.exit(INTERRUPTED)


def _drop_output() -> None:
    """Python flushes standard output as it ends, and would fail on what is left there once more."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str) -> NoReturn:
    from isingtui.tables import printable

    lines = [*map(printable, f"Error: {message}".splitlines())]
    with suppress(OSError):  # standard error may be on the same full disk
        if sys.stderr and sys.stderr.isatty():
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            lines = [fill(line, width, break_long_words=False, break_on_hyphens=False) for line in lines]
        print("\n".join(lines), file=sys.stderr)
    sys.exit(BAD_INPUT)
