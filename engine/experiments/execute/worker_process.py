"""A worker process on this machine, and the program that it runs.

It is a fresh interpreter on two pipes. Forking is unsafe beside threads, and `multiprocessing` would run the
user's script again in the child. After a sweep it rests for a while, in case another follows.

It is not loky's because, in trials of loky 3.7: workers outlived a killed parent; a worker that died in the
middle of an answer hung the pool; its two helper processes ran a `random.py` from the working folder; and an
exit that skips the interpreter's shutdown, as the explorer's does, printed warnings of leaked semaphores.
"""

import atexit
import gc
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, cast

from engine.errors import PluginError
from engine.experiments.execute.work import Batch, Outcome, Work
from engine.progress import Job
from engine.runtime import GC_ALLOCATIONS, ONE_BLAS_THREAD

PROCESS_BYTES = 150e6
"""An interpreter with NumPy, SciPy and numba loaded."""
REST_SECONDS = 20.0
"""A process that gets no work for this long ends itself."""
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as worker; worker._serve()"


class WorkerProcess:
    def __init__(self) -> None:
        """Start the process, or raise `OSError`."""
        path = [entry for entry in sys.path if isinstance(entry, str)]  # imports ignore the others too
        self._child = subprocess.Popen(
            [sys.executable or "", "-P", "-c", _PROGRAM, *path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | ONE_BLAS_THREAD,
            process_group=0,  # Ctrl+C is for the parent. A session of its own would cancel a low priority.
        )
        self._requests, self._answers = (
            cast(IO[bytes], self._child.stdin),
            cast(IO[bytes], self._child.stdout),
        )
        self._unsent: list[Work] = []
        self._turn = threading.Lock()

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def assign(self, work: Work) -> None:
        """Name the sweep that later batches belong to."""
        self._unsent = [work]

    def run(self, batch: Batch) -> Outcome | None:
        """The batch's outcome, or None if the process has died or cannot be sent a plug-in."""
        return cast(Outcome | None, self._ask(batch))

    def call(self, function: Callable[[], object]) -> bool:
        """Have the process call a function, and say whether it came to the end."""
        return self._ask(function) is True

    def _ask(self, order: object) -> object:
        try:
            with self._turn:
                while self._unsent:
                    pickle.dump(self._unsent.pop(), self._requests)
                pickle.dump(order, self._requests)
                self._requests.flush()
                return pickle.load(self._answers)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError, PluginError):
            return None

    def kill(self) -> None:
        self._child.kill()

    def close(self) -> None:
        self.kill()
        for pipe in (self._requests, self._answers):
            with suppress(OSError):
                pipe.close()
        self._child.wait()


_resting: deque[WorkerProcess] = deque()


def rest(process: WorkerProcess) -> None:
    _resting.append(process)


def wake() -> WorkerProcess | None:
    """A process that is resting, if one is still alive."""
    with suppress(IndexError):
        while not (process := _resting.pop()).alive:
            process.close()
        return process
    return None


@atexit.register
def dismiss_resting() -> None:
    while process := wake():
        process.close()


def _serve() -> None:
    orders: SimpleQueue[Work | Batch | Callable[[], object]] = SimpleQueue()

    def listen() -> None:
        """The pipe ends with the parent, however that dies, and so does this process, even in mid-batch."""
        try:
            while True:
                orders.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    gc.set_threshold(GC_ALLOCATIONS)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a plug-in prints must not get among the answers
    threading.Thread(target=listen, daemon=True).start()
    with suppress(Empty, PluginError):
        while True:
            if isinstance(order := orders.get(timeout=REST_SECONDS), Work):
                work = order
            elif isinstance(order, Batch):
                with work.plugins_installed():
                    pickle.dump(work.run(order, Job(1)), answers)
            else:
                order()
                pickle.dump(True, answers)
            answers.flush()
    os._exit(0)
