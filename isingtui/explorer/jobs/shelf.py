"""The latest sweeps, kept so that coming back to one does not compute it again.

A short sweep that finished is copied here. One that has a run file, finished or not, is only linked to.
"""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import engine
from engine.errors import EngineError
from engine.experiments.plan import SweepPlan
from engine.experiments.records import model_hash
from engine.families import FAMILIES
from engine.model import IsingModel
from engine.progress import Job
from isingtui.explorer.preferences import data_folder, keep_latest
from isingtui.reports.sweep import plan_key

if TYPE_CHECKING:
    from engine.experiments.sweep_result import Sweep

SWEEPS = 24


def find(plan: SweepPlan, read: IsingModel | None, job: Job) -> "Sweep | None":
    """A link's run may have been extended, replaced or deleted since."""
    from engine.experiments.runs import read_run, run_info, stored_model

    with suppress(OSError, EngineError):
        if (entry := _entry(plan, read)) and entry.exists():
            path = entry.resolve() if entry.is_symlink() else entry
            held, model = run_info(path).plan, stored_model(path)
            same_model = model is None or (read is not None and model_hash(model) == model_hash(read))
            if same_model and (plan_key(held), held.instances) == (plan_key(plan), plan.instances):
                return read_run(path, job)
    return None


def put(sweep: "Sweep", read: IsingModel | None) -> None:
    """The shelf is a convenience, and not worth an error."""
    entry = _entry(sweep.plan, read)
    if not entry or sweep.failures or not (sweep.path or sweep.complete):
        return
    draft = entry.with_suffix(f".{os.getpid()}")
    with suppress(OSError, EngineError):
        entry.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft.unlink(missing_ok=True)
        if sweep.path:
            draft.symlink_to(sweep.path)
        else:
            sweep.copy_to(draft)
        draft.replace(entry)
        keep_latest(entry.parent, SWEEPS)


def holds(path: Path | None) -> bool:
    """Whether a run file is one of the shelf's copies, which are not the user's to extend."""
    return path is not None and path.parent == _folder()


def _folder() -> Path:
    return data_folder() / "sweeps"


def _entry(plan: SweepPlan, read: IsingModel | None) -> Path | None:
    """None where the plan does not fix the answer: a plug-in's code or a set's files may change."""
    if plan.plugins() or any(case.source not in FAMILIES for case in plan.cases.values()):
        return None
    request = plan.request(plan.points[0], plan.numbers[0])
    parts = (request, plan.axes, plan.instances, sorted(plan.observables), read and model_hash(read))
    return _folder() / f"{hashlib.sha256(ascii((parts, _release())).encode()).hexdigest()[:32]}.run"


@cache
def _release() -> float:
    """Changes whenever the engine does, even within one version."""
    return max(path.stat().st_mtime for path in Path(engine.__file__).parent.rglob("*.py"))
