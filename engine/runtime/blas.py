"""Keeping BLAS to one thread, so that `workers` alone decides how many cores are used.

In the OpenBLAS of NumPy's and SciPy's wheels, the limit is process-wide. In MKL, and under OpenMP, each
thread has its own.
"""

import threading
from collections.abc import Sequence
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it too)
from threadpoolctl import OpenBLASController, ThreadpoolController


class _Limit:
    """Overlapping users share a limit: the first sets it, and the last restores it."""

    def __init__(self, libraries: Sequence[Any]) -> None:
        self._libraries, self._lock = libraries, threading.Lock()
        self._users = 0
        self._before: list[int] = []

    def change_users(self, change: int) -> None:
        with self._lock:
            self._users += change
            if self._users == 0:
                self._set(self._before)
            elif self._users == change:
                self._before = [library.num_threads for library in self._libraries]
                self._set([1] * len(self._before))

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(self._libraries, counts, strict=True):
            library.set_num_threads(count)
        # threadpoolctl silently ignores all threads but the first to set a limit, until that one lets go.
        OpenBLASController.clear_controlling_thread()


class _ThreadsLimit(_Limit, threading.local):
    """A limit that each thread holds for itself."""


class _SingleThreaded:
    def __init__(self, libraries: Sequence[Any]) -> None:
        own = [
            one
            for one in libraries
            if one.internal_api == "mkl" or one.info().get("threading_layer") == "openmp"
        ]
        self._limits = [
            _Limit([one for one in libraries if one not in own]),
            *([_ThreadsLimit(own)] if own else []),
        ]

    def __enter__(self) -> None:
        for limit in self._limits:
            limit.change_users(+1)

    def __exit__(self, *_: object) -> None:
        for limit in self._limits:
            limit.change_users(-1)


single_threaded = _SingleThreaded(ThreadpoolController().select(user_api="blas").lib_controllers)
