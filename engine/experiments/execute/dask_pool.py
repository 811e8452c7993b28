"""Dask workers as a pool: those of a running scheduler, or processes started on this machine."""

import asyncio
import pickle
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any, NamedTuple

from engine.errors import EngineError, SettingError
from engine.experiments.execute.dispatch import POLL_SECONDS, STOP_SECONDS, Pool, WorkerLostError
from engine.experiments.execute.work import Batch, Outcome, Work
from engine.progress import Job

LOCAL = "local"
CONNECT_SECONDS = 3
CENSUS_SECONDS = 1.0
BATCH_SECONDS = 0.25
_KEYED = ("tls://", "wss://")
_OPEN_TO_ALL = (
    "This Dask cluster asks for no key, so anyone who can reach its ports can run code as its owner. "
    "docs/servers.md shows how to start one that does."
)


class _Identity(NamedTuple):
    """What a worker must share with its client for their rows to belong together."""

    release: str
    source: str
    model_hash: str | None

    @classmethod
    def here(cls, work: Work) -> "_Identity":
        from engine.runtime.cache_folders import SOURCE

        return cls(version("isingtui"), SOURCE, work.hash_of(*work.locate(len(work.plan.points) - 1)))


_verified: set[_Identity] = set()


@contextmanager
def cluster_pool(work: Work, address: str, job: Job) -> Iterator[Pool]:
    connection = _Connection(work, address, job.workers)
    connection.start()
    try:
        while not wait([connection.opened], POLL_SECONDS).done:
            job.report("starting workers" if address == LOCAL else f"connecting to {address}")
        yield connection.opened.result()
    finally:
        connection.closing.set()
        connection.join(STOP_SECONDS)


class _Connection(threading.Thread):
    """Connects, counts the workers and closes. Each can take seconds, for which cancelling must not wait."""

    def __init__(self, work: Work, address: str, workers: int) -> None:
        super().__init__(name="engine-cluster")
        self.opened: Future[Pool] = Future()
        self.closing = threading.Event()
        self._work, self._address, self._workers = work, address, workers
        self._slots = 0
        self._trouble: Exception | None = None

    def run(self) -> None:
        with ExitStack() as stack:
            try:
                client = _connect(self._address, self._workers, stack)
                self._slots = sum(client.nthreads().values())
                self.opened.set_result(self._pool(client))
                while not self.closing.wait(CENSUS_SECONDS):
                    self._slots = sum(client.nthreads().values())
            except Exception as error:  # noqa: BLE001  (handed to the sweep's own thread)
                self._trouble = error
                if not self.opened.done():
                    self.opened.set_exception(self._explain(error))

    def _pool(self, client: Any) -> Pool:
        from distributed import KilledWorker

        identity = _Identity.here(self._work)
        # As a task's result, the work is sent once, and the scheduler can make it again if its worker dies.
        with warnings.catch_warnings(action="ignore"):  # Dask remarks on a large model
            work = client.submit(pickle.loads, pickle.dumps(self._work), pure=False)

        # Dask's own executor waits for ever if a result is lost with its worker, and then fails to be redone.
        async def fetch(task: Any) -> Any:
            return await client.gather(task, asynchronous=True)

        def submit(batch: Batch) -> Future[Outcome]:
            try:
                task = client.submit(_run_batch, work, identity, *batch, pure=False)
                return asyncio.run_coroutine_threadsafe(fetch(task), client.loop.asyncio_loop)
            except Exception as error:
                raise self._explain(error) from error

        def result(future: Future[Outcome]) -> Outcome:
            try:
                return future.result()
            except KilledWorker:
                raise WorkerLostError("each worker that tried it died, perhaps for lack of memory") from None
            except Exception as error:
                raise self._explain(error) from error

        def slots() -> int:
            if self._trouble:
                raise self._explain(self._trouble)
            return self._slots

        notes = () if client.scheduler.address.startswith(_KEYED) else (_OPEN_TO_ALL,)
        return Pool(submit, slots, BATCH_SECONDS, result, self._address == LOCAL, notes)

    def _explain(self, error: Exception) -> EngineError:
        if isinstance(error, EngineError):
            return error
        return EngineError(
            f"The Dask cluster ({self._address}) failed: {str(error).strip() or type(error).__name__}. "
            "Check that its scheduler is running, and that it and every worker have this release of isingtui."
        )


def _connect(address: str, workers: int, stack: ExitStack) -> Any:
    try:
        import dask
        import distributed

        from engine.experiments.execute.dask_local_cluster import local_cluster

        target = stack.enter_context(local_cluster(workers)) if address == LOCAL else address
    except ImportError:
        raise SettingError(
            "A scheduler needs Dask and cryptography, the extra cluster. "
            "In the checkout, run: pip install '.[cluster]'",
            "scheduler",
        ) from None
    if address.startswith(_KEYED) and not dask.config.get("distributed.comm.tls.client.cert"):
        raise SettingError(
            f"{address} asks for a key, and Dask's configuration names none. Set DASK_CONFIG to the folder "
            "of the cluster's keys, as in docs/servers.md.",
            "scheduler",
        )
    try:
        client = distributed.Client(  # type: ignore[no-untyped-call]
            target, timeout=CONNECT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise SettingError(
            f"No Dask scheduler answers at {address} ({error}). Start one as in docs/servers.md, and give "
            "its address, as in tls://host:8786, with the same keys. Or use --scheduler local.",
            "scheduler",
        ) from None
    stack.callback(client.close)
    return client


def _run_batch(work: Work, client: _Identity, *batch: Any) -> Outcome:
    """What a Dask worker runs."""
    with work.plugins_installed():
        if client not in _verified:
            if (own := _Identity.here(work)) != client:
                raise EngineError(
                    f"A worker with isingtui {own.release} and NumPy {version('numpy')} would not compute "
                    "what this machine does. Install the same versions of both on every machine, "
                    "and restart the workers."
                )
            _verified.add(client)
        return work.run(Batch(*batch), Job(1, cancel=_Unwanted()))


class _Unwanted(threading.Event):
    """Set once the running task's client has cancelled it or died. Dask itself lets such a task run on."""

    def __init__(self) -> None:
        from distributed import get_worker

        super().__init__()
        worker = get_worker()
        self._task = worker.state.tasks[worker.get_current_task()]

    def is_set(self) -> bool:
        return bool(self._task.state == "cancelled")
