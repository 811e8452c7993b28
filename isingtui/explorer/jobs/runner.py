"""Background work for a view: one piece at a time, and only the newest is heard."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from engine.errors import CancelledError
from engine.progress import Job

Snapshot = TypeVar("Snapshot")
Answer = TypeVar("Answer")
Work = Callable[[Job, Callable[[Snapshot], None]], object]
"""Takes its job, and a function with which to publish what it has so far."""
Then = Callable[[], object]
"""What is left to do on the UI thread."""

WAIT_SECONDS = 4.0
"""Work that is forecast to take longer waits for Enter."""
CHECK_SECONDS = 0.02

_RUNNERS: "WeakSet[Runner[Any]]" = WeakSet()


class Runner(Generic[Snapshot]):
    """`post` hands a call to the UI thread. `on_state` and `on_end` run there, for the newest work alone.

    The thread is a daemon and not a Textual worker, since a quit must not wait for a kernel to compile.
    """

    def __init__(
        self,
        post: Callable[[Callable[[], None]], object],
        on_state: Callable[[Snapshot], object],
        on_end: Callable[[Exception | None], None],
        saves: bool = False,
    ) -> None:
        self._post, self._on_state, self._on_end = post, on_state, on_end
        self.saves = saves
        """Whether its work must be given time to save before the process ends."""
        self.busy = False
        self.started = 0.0
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._queued: tuple[Work[Snapshot], Job, threading.Event] | None = None
        self._unread: list[Snapshot] = []
        self._thread: threading.Thread | None = None
        _RUNNERS.add(self)

    def start(self, work: Work[Snapshot], workers: int | None) -> None:
        """Cancel what is running, and run `work` once that has stopped."""
        self.forget()
        self.busy, self.started = True, time.monotonic()
        with self._lock:
            self._queued = (work, Job(workers, cancel=self._stop), self._stop)
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="isingtui", daemon=True)
                self._thread.start()

    def cancel(self) -> None:
        """Stop the work. What it publishes on its way out is still heard."""
        self._stop.set()
        self.busy = False

    def forget(self) -> None:
        """Stop the work, and hear no more of it."""
        self.cancel()
        with self._lock:
            self._stop, self._queued, self._unread = threading.Event(), None, []

    def _serve(self) -> None:
        while True:
            with self._lock:
                if self._queued is None:
                    self._thread = None
                    return
                (work, job, stop), self._queued = self._queued, None
            failure = None
            try:
                work(job, partial(self._publish, stop))
            except CancelledError:
                pass
            except Exception as error:  # noqa: BLE001  (shown to the user by on_end)
                failure = error
            self._post(partial(self._finish, stop, failure))

    def _publish(self, stop: threading.Event, state: Snapshot) -> None:
        """A state that the UI has not yet read is replaced, not queued."""
        with self._lock:
            if stop is not self._stop:
                return
            announced, self._unread = bool(self._unread), [state]
        if not announced:
            self._post(self._deliver)

    def _deliver(self) -> None:
        with self._lock:
            unread, self._unread = self._unread, []
        if unread:
            self._on_state(unread[0])

    def _finish(self, stop: threading.Event, failure: Exception | None) -> None:
        if stop is self._stop:
            self.busy = False
            self._on_end(failure)


def abandonable(work: Callable[[], Answer], job: Job) -> Answer:
    """Run work that cannot be stopped, such as reading a file. If the job is cancelled, it is left behind."""
    outcome: Future[Answer] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001  (raised again below)
            outcome.set_exception(error)

    threading.Thread(target=run, name="isingtui", daemon=True).start()
    while wait([outcome], CHECK_SECONDS).not_done:
        job.check()
    return outcome.result()


def stop_all(patience: float) -> None:
    """Cancel all work, and wait up to `patience` seconds for any that has something to save."""
    runners = list(_RUNNERS)
    for runner in runners:
        runner.forget()
    for runner in runners:
        if runner.saves and (thread := runner._thread):
            thread.join(patience)
