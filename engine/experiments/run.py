"""Running a sweep."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from pathlib import Path

from engine.errors import EngineError, SettingError
from engine.experiments.cases import MODEL
from engine.experiments.execute.dispatch import Dispatcher, Pool
from engine.experiments.execute.local_pool import machine_pool
from engine.experiments.execute.work import Work
from engine.experiments.plan import SweepPlan, require_sweepable
from engine.experiments.store import folder, stored
from engine.experiments.store.recorder import Recorder
from engine.experiments.store.runfile import RunFile
from engine.experiments.sweep_result import Sweep
from engine.families import FAMILIES
from engine.formats.settings import Reading
from engine.formats.source import expanded
from engine.methods import settings_of_methods
from engine.model import IsingModel
from engine.progress import Job
from engine.request import GIVEN_MODEL, Shared
from engine.settings import Settings, lists_settings

_WATCH_SECONDS = 0.05


def _settings() -> dict[str, type[Settings]]:
    families = {name: row.settings for name, row in FAMILIES.items()}
    return {"any sweep": Shared, **families, "files": Reading, **settings_of_methods()}


@lists_settings(_settings)
def sweep(
    source: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | IsingModel,
    *,
    methods: Sequence[str] | None = None,
    instances: int | None = None,
    observables: Sequence[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    keep: bool = False,
    on_update: Callable[[Sweep], None] | None = None,
    cancel: threading.Event | None = None,
    **settings: object,
) -> Sweep:
    """Compare methods with a reference over a grid of settings, on many instances at each point.

    Parameters
    ----------
    source : str, path, list of paths or IsingModel
        A family, a preset, a file or a model; or a set of files, as a list or a folder. Rows then name each
        under `model`, and `failures` tell of any that cannot be read.
    methods : list of str, optional
        By default the preset's, or else "mf" and "bp", and "tempering" too for a Binder cumulant.
    instances : int, optional
        Draws at each point. By default the preset's, or 100 if anything is random, or else 1. With
        `observables`, which have error bars of their own, only a random model counts.
    observables : list of str, optional
        As for `solve`. Rows gain the statistics of each, such as `energy_mean`, and `energy_stderr`.
    out : path, optional
        Saves the run as it goes. A run that is already there is resumed or extended, and its failed instances
        are tried again.
    workers : int, optional
        By default, the cores that the process may use.
    scheduler : str, optional
        A Dask scheduler's address, or "local".
    keep : bool
        Lists the run among the recent ones, and saves a long one that has no `out` in the user's data folder.
    on_update : callable, optional
        Gets the results so far, a few times a second.
    cancel : threading.Event, optional
        Setting it ends the sweep with `CancelledError`.
    **settings
        Of the model and the methods. One given as a list, or as "start:stop:count", is swept.

    Returns
    -------
    Sweep
        Its `rows` summarise each point and method, and `instance_rows()` gives every instance.

    Examples
    --------
    >>> rows = sweep("tree", beta=[0.5, 1.0], theta=0.1, instances=10, methods=["bp"]).rows
    >>> [(row["beta"], row["rms_means_mean"] < 1e-10) for row in rows]
    [(0.5, True), (1.0, True)]
    """
    name, model = (GIVEN_MODEL, source) if isinstance(source, IsingModel) else (source, None)
    if not isinstance(name, str | os.PathLike):
        if not isinstance(name, list | tuple | Iterator):
            raise SettingError(
                f"Sweep a family, a preset, files or an IsingModel, not {type(name).__name__}."
            )
        name = list(name)
    return run_plan(
        SweepPlan.parse(name, settings, methods, instances, observables),
        Job(workers, cancel=cancel),
        out=None if out is None else Path(out),
        scheduler=scheduler,
        keep=keep,
        listed=keep,
        on_update=on_update,
        model=model,
    )


def run_plan(
    plan: SweepPlan,
    job: Job,
    *,
    out: Path | None = None,
    scheduler: str | None = None,
    keep: bool = False,
    listed: bool = True,
    on_update: Callable[[Sweep], None] | None = None,
    model: IsingModel | None = None,
) -> Sweep:
    """Run what is left of a plan. `listed` notes `out` among the recent runs; `model` stands in for the file.

    However the sweep ends, what is done is saved, and `on_update`, which runs on this thread, hears of it.
    """
    for plugin in plan.plugins():
        plugin.require_function()
    out = out and expanded(out).absolute()
    work = Work(plan, files=_read_all(plan, job)) if plan.cases else Work(plan, model or _read(plan, out))
    recorder = Recorder(work, keep)
    stop, told = threading.Event(), None

    def tell() -> None:
        nonlocal told
        if on_update and (latest := recorder.latest) and latest is not told:
            told = latest
            on_update(latest)

    # The recorder runs on another thread, where KeyboardInterrupt cannot part a save from its count.
    thread = ThreadPoolExecutor(1, thread_name_prefix="engine-run")
    try:
        part = job.part(on_progress=job.on_progress, cancel=stop)
        running = thread.submit(_run, recorder, out, listed, scheduler, part)
        while not wait([running], _WATCH_SECONDS).done:
            tell()
        return running.result()
    finally:
        stop.set()
        thread.shutdown()
        tell()


def _run(recorder: Recorder, out: Path | None, listed: bool, scheduler: str | None, job: Job) -> Sweep:
    with recorder:
        try:
            recorder.begin(out, job)
            if out and listed:
                folder.remember(out)
            if recorder.left:
                _compute(recorder, scheduler, job)
            return recorder.finish(job)
        except EngineError:
            recorder.discard()
            raise


def _compute(recorder: Recorder, scheduler: str | None, job: Job) -> None:
    work, left = recorder.work, recorder.left
    with _pool(work, left, scheduler, job) as pool:
        recorder.note(*pool.notes)
        try:
            for records in Dispatcher(work, pool, *recorder.tasks()).run(job):
                recorder.add(records, job)
                stage = "trying failed instances again" if recorder.retries else "sweeping"
                job.report(
                    stage if pool.slots() else "waiting for workers", 1 - recorder.left / work.plan.total
                )
        finally:
            recorder.save()


def _pool(work: Work, count: int, scheduler: str | None, job: Job) -> AbstractContextManager[Pool]:
    if not scheduler:
        return machine_pool(work, count, job)
    from engine.experiments.execute.dask_pool import cluster_pool

    return cluster_pool(work, scheduler, job)


def _read_all(plan: SweepPlan, job: Job) -> dict[str, IsingModel | str]:
    """The model in each of a set's files, or why it cannot be read."""
    files: dict[str, IsingModel | str] = {}
    for number, (label, case) in enumerate(plan.cases.items()):
        if case.source not in FAMILIES:
            job.report(f"reading {label}", number / len(plan.cases))
            try:
                files[case.source] = plan.request(plan.points[0] | {MODEL: label}, plan.numbers[0]).read()
            except EngineError as error:
                files[case.source] = str(error) if label in str(error) else f"{label}: {error}"
    return files


def _read(plan: SweepPlan, out: Path | None) -> IsingModel | None:
    """The model in the plan's file. If that file is gone, a run that was begun on it has a copy."""
    if plan.source in FAMILIES:
        return None
    gone = not expanded(plan.source).exists()
    if gone and not (file := RunFile(out)).is_blank() and stored.plan_in(file).source == plan.source:
        return stored.model_in(file)
    require_sweepable(plan.source)
    return plan.request(plan.points[0], plan.numbers[0]).read()
