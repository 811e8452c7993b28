"""Compiling kernels before they are needed, on cores that would stand idle.

numba compiles one kernel at a time in a process. So helper processes rehearse: they run a method on a small
model, which leaves its kernels in the cache on disk. Nothing depends on a helper: a kernel that none has
begun is compiled as ever. Marks in the cache tell a later start that it needs no helpers.
"""

import atexit
import os
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from functools import partial
from threading import Thread
from typing import TYPE_CHECKING

import engine
from engine.errors import SizeError
from engine.families import generate
from engine.methods import METHODS, solve
from engine.model import IsingModel
from engine.plugins.registry import built_in
from engine.progress import Job
from engine.runtime.cache_folders import is_marked, mark
from engine.runtime.cores import allowed_cores
from engine.runtime.turns import LOWEST_PRIORITY

if TYPE_CHECKING:
    from engine.experiments.execute.worker_process import WorkerProcess

MOST_HELPERS = 4
"""More would only take memory, since the method that is slowest to compile sets the pace."""
EVERYTHING = "everything"
"""The mark that every rehearsal has been held."""

_DENSE = partial(generate, "gaussian", n=12)
_LATTICE = partial(generate, "lattice", side=6, bonds="gaussian", beta=0.6, theta=0.1)
_helpers: list["WorkerProcess"] = []


def prepare(methods: Iterable[str], workers: int | None, everything: bool = False) -> list[Thread]:
    """Start on the kernels of methods that the caller is about to run in turn, if that is their first use.

    The helpers begin with the last method, and so meet the caller on the way. With `everything`, one helper
    of the lowest priority then compiles all the rest. Returns at once, with the threads that mind them.
    """
    spare = min(Job(workers).workers, allowed_cores()) - 1
    if not spare or is_marked(EVERYTHING):
        return []
    left = deque([name for name in methods if built_in("method", name) and mark(name)][1:])
    helpers = [_new_helper() for _ in range(min(spare, len(left), MOST_HELPERS))]
    threads = [Thread(target=_share_out, args=(helper, left), daemon=True) for helper in helpers if helper]
    if everything and (mark("writable") or is_marked("writable")):
        threads.append(Thread(target=_finish, args=(threads.copy(),), daemon=True))
    for thread in threads:
        thread.start()
    return threads


@atexit.register
def stop_preparing() -> None:
    """A helper also ends with its parent, however that dies, but a moment later."""
    while _helpers:
        _helpers.pop().kill()


def rehearsals() -> dict[str, Callable[[], object]]:
    """Small runs, by name, that between them use the kernels that most work needs."""
    methods = [name for name, row in METHODS.items() if built_in("method", name) and not row.candidates]
    runs: dict[str, Callable[[IsingModel], object]] = {
        "ground state": partial(engine.ground_state, workers=1),
        "mixing": _mixing,
        **{name: partial(_solve, name) for name in methods},
        "sample": partial(engine.sample, workers=1),
    }
    return {name: partial(_on_both_models, run) for name, run in runs.items()}


def rehearse_everything() -> None:
    for rehearsal in rehearsals().values():
        rehearsal()
    mark(EVERYTHING)


def _on_both_models(run: Callable[[IsingModel], object]) -> None:
    run(_DENSE())
    run(_LATTICE())


def _solve(method: str, model: IsingModel | None = None) -> None:
    if rehearse := getattr(METHODS[method].implementation, "rehearse", None):
        rehearse(_DENSE())
    wishes = {"correlations": True, "max_work": 1e8}
    settings = {name: wishes[name] for name in METHODS[method].settings.declared() if name in wishes}
    with suppress(SizeError):
        solve(model or _DENSE(), method, workers=1, **settings)  # type: ignore[arg-type]


def _mixing(model: IsingModel) -> None:
    from engine.sampling.live import LiveChain

    engine.dobrushin(model, workers=1)
    LiveChain(model).advance(2)
    with suppress(SizeError):
        engine.spectral_gap(model, workers=1)


def _new_helper() -> "WorkerProcess | None":
    from engine.experiments.execute.worker_process import WorkerProcess

    try:
        _helpers.append(helper := WorkerProcess())
    except OSError:  # as at a limit on processes or open files
        return None
    return helper


def _share_out(helper: "WorkerProcess", methods: deque[str]) -> None:
    """The helper is offered to sweeps at once, so that they do not start another process beside it."""
    from engine.experiments.execute.worker_process import rest

    rest(helper)
    with suppress(IndexError):
        while helper.call(partial(_solve, methods.pop())):
            pass


def _finish(earlier: list[Thread]) -> None:
    for thread in earlier:
        thread.join()
    if helper := _new_helper():
        with closing(helper):
            if hasattr(os, "nice"):
                helper.call(partial(os.nice, LOWEST_PRIORITY))
            helper.call(rehearse_everything)
