"""Saved runs: reading, following, resuming, listing and deleting them."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.errors import FileError
from engine.experiments.plan import SweepPlan
from engine.experiments.run import run_plan
from engine.experiments.statistics import SweepTally
from engine.experiments.store import folder, stored
from engine.experiments.store.lock import has_writer, sole_writer
from engine.experiments.store.runfile import RunFile
from engine.experiments.sweep_result import Sweep, final_summary
from engine.formats.source import expanded
from engine.model import IsingModel
from engine.progress import Job

FOLLOW_SECONDS = 0.25
_NAP_SECONDS = 0.05


@dataclass(frozen=True)
class RunInfo:
    path: Path
    plan: SweepPlan
    done: int
    total: int
    modified: float
    """Seconds since the epoch."""
    active: bool
    """Whether a sweep is writing it now."""


def read_run(path: str | os.PathLike[str], job: Job | None = None) -> Sweep:
    """The results in a run file as they stand, finished or not.

    Parameters
    ----------
    path : str or path-like
        A file that `sweep` wrote, given `out`.
    job : Job, optional
        Hears of progress through a large run, and can cancel the reading.

    Returns
    -------
    Sweep
    """
    job, file = job or Job(), stored.open_run(path)
    if finished := _as_summarised(file):
        return finished
    tally = SweepTally(stored.plan_in(file))
    for share in stored.catch_up(tally, file):
        job.report("reading the run", share)
    return Sweep(tally.plan, final_summary(tally, file, job), file)


def follow_run(path: str | os.PathLike[str], job: Job) -> Iterator[Sweep]:
    """The results, again whenever the run has grown, until it is complete or has no writer."""
    file = stored.open_run(path)
    if finished := _as_summarised(file):
        yield finished
        return
    tally, shown, followed = SweepTally(stored.plan_in(file)), None, False
    while True:
        active = has_writer(_place(path))  # asked first, so that a writer's last rows are not missed
        due = time.monotonic() + FOLLOW_SECONDS
        if (plan := stored.plan_in(file)) != tally.plan:  # it was extended
            tally, shown, file.last_row = SweepTally(plan), None, 0
        for share in stored.catch_up(tally, file):
            job.report("reading the run", share)
            if time.monotonic() > due:  # a large run is shown while it loads
                shown = tally.done
                yield Sweep(plan, tally.summary(), file)
                due = time.monotonic() + FOLLOW_SECONDS
        if followed and not active and tally.failed.any():  # the writer may have tried those again
            yield read_run(path, job)
            return
        if not active or (tally.done == plan.total and not tally.failed.any()):
            yield Sweep(plan, final_summary(tally, file, job), file)
            return
        followed = True
        if tally.done != shown:
            shown = tally.done
            yield Sweep(plan, tally.summary(), file)
        while time.monotonic() < due:
            job.check()
            time.sleep(_NAP_SECONDS)


def resume_run(
    path: str | os.PathLike[str],
    job: Job,
    *,
    scheduler: str | None = None,
    on_update: Callable[[Sweep], None] | None = None,
) -> Sweep:
    """Finish a run from the plan and the model that it holds."""
    file = stored.open_run(path)
    plan, model = stored.plan_in(file), stored.model_in(file)
    return run_plan(plan, job, out=file.path, scheduler=scheduler, on_update=on_update, model=model)


def stored_model(path: str | os.PathLike[str]) -> IsingModel | None:
    """The model that a run read from a file, as `Request.read` gave it; None for a family."""
    return stored.model_in(stored.open_run(path))


def run_info(path: str | os.PathLike[str]) -> RunInfo:
    """A run's plan and progress, without reading its rows."""
    file, place = stored.open_run(path), _place(path)
    plan = stored.plan_in(file)
    done = file.count() // len(plan.methods)
    return RunInfo(place, plan, done, plan.total, place.stat().st_mtime, has_writer(place))


def recent_runs() -> list[RunInfo]:
    """The runs in the data folder and those written elsewhere, latest first."""
    runs = []
    for path in folder.known_paths():
        with suppress(FileError, OSError):
            runs.append(run_info(path))
    return sorted(runs, key=lambda run: run.modified, reverse=True)


def delete_run(path: str | os.PathLike[str]) -> None:
    """Delete a run. Any other file is refused, and so is a run that is being written."""
    place = _place(path)
    stored.open_run(path)
    with sole_writer(place):
        folder.forget(place)
        try:
            place.unlink()
        except OSError as error:
            raise FileError(f"Cannot delete {path}: {error.strerror}.") from None


def _as_summarised(file: RunFile) -> Sweep | None:
    if not (summary := stored.summary_in(file)):
        return None
    file.last_row = file.count()
    return Sweep(stored.plan_in(file), summary, file)


def _place(path: str | os.PathLike[str]) -> Path:
    return expanded(path).absolute()
