"""A run file's plan, model and rows as the engine's own objects, and whether a sweep may add to them."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import starmap, zip_longest

import msgspec
import numpy as np

from engine.errors import FileError, SettingError
from engine.experiments.axes import SweepAxis
from engine.experiments.cases import Case
from engine.experiments.execute.work import Work
from engine.experiments.plan import SweepPlan
from engine.experiments.records import model_hash
from engine.experiments.statistics import STATISTICS, Summary, SweepTally
from engine.experiments.store.runfile import PAGE_INSTANCES, RunFile
from engine.families import FAMILIES
from engine.formats.source import expanded
from engine.methods import METHODS
from engine.model import IsingModel
from engine.model.clamp_text import clamp_pairs, spell_clamps
from engine.plugins.declaration import Declaration
from engine.plugins.registry import PLUGINS, stand_in
from engine.progress import Job
from engine.request import usable_settings
from engine.settings import Value, spell

CHECKED_MODELS, CHECK_SECONDS = 64, 1.0
"""Before a run is resumed, a sample of its models is drawn again: about this many, or for this long."""


class _Header(msgspec.Struct, frozen=True, omit_defaults=True):
    source: str
    preset: str | None
    methods: tuple[str, ...]
    instances: int
    fixed: dict[str, str]
    axes: dict[str, tuple[int | float, ...]]
    effective: dict[str, tuple[Value, Value]]
    """Every setting at the first and last points, defaults too, since a later release may change one."""
    model_hash: str | None
    observables: tuple[str, ...] = ()
    plugins: tuple[Declaration, ...] = ()
    cases: dict[str, tuple[str, dict[str, str]]] = {}
    file_hashes: dict[str, str] = {}
    """Of each file of a set that could be read, by its label. Their models are not copied into the run."""


def plan_entry(work: Work) -> dict[str, str]:
    return {"plan": msgspec.json.encode(_header_of(work)).decode()}


def create(file: RunFile, work: Work, with_model: bool) -> None:
    """Begin a run, in the earliest format that holds it."""
    entries: dict[str, str | bytes] = {
        **plan_entry(work),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "isingtui": version("isingtui"),
        "numpy": np.__version__,
    }
    if with_model:
        entries |= model_entry(work)
    plan = work.plan
    file.create(
        entries, plan.metrics, version=3 if plan.plugins() or plan.cases else 2 if plan.observables else 1
    )


def model_entry(work: Work) -> dict[str, bytes]:
    if work.read is None:
        return {}
    from engine.formats.arrays.npz import to_bytes

    return {"model": to_bytes(work.read)}


def open_run(path: str | os.PathLike[str]) -> RunFile:
    file = RunFile(expanded(path).absolute())
    if file.is_blank():
        raise FileError(f"There is no run at {path}. Start one with `isingtui sweep ... --out {path}`.")
    return file


def plan_in(file: RunFile) -> SweepPlan:
    header = _header_in(file)
    cases = {label: Case(*case) for label, case in header.cases.items()}
    try:
        for declaration in header.plugins:
            stand_in(declaration)
        retired = _retired(header)
        values = {name: value for name, value in (header.axes | header.fixed).items() if name not in retired}
        plan = SweepPlan.parse(
            header.source, values, header.methods, header.instances, header.observables, cases
        )
    except (ValueError, TypeError, KeyError) as error:
        if loaded := [one.name for one in header.plugins if one.fingerprint != _fingerprint_here(one)]:
            raise FileError(
                f"{file.path} was made with another version of {loaded[0]}. "
                f"Open it without that plug-in. {error}"
            ) from None
        raise FileError(f"{file.path} holds a plan that this release cannot read. {error}") from None
    if retired:
        axes = (*starmap(SweepAxis, header.axes.items()), *plan.axes[len(plan.setting_axes) :])
        plan = replace(plan, fixed={**header.fixed, **plan.fixed}, axes=axes, retired=retired)
    return replace(plan, preset=header.preset)


def _retired(header: _Header) -> frozenset[str]:
    """The settings that the run's plug-ins had, and that nothing has as they are loaded now."""
    had = {
        prefix + parameter.name.lower()
        for plugin in header.plugins
        for parameter in plugin.parameters
        for prefix in ("", f"{plugin.name}.")
    }
    methods = [*header.methods, *(plugin.name for plugin in header.plugins if plugin.role == "method")]
    given = had.intersection(header.axes | header.fixed)
    return frozenset(given and given.difference(usable_settings(header.source, methods)))


def _fingerprint_here(stored: Declaration) -> str:
    known = PLUGINS.get((stored.role, stored.name))
    return (known.declaration if known else stored).fingerprint


def model_in(file: RunFile) -> IsingModel | None:
    if (data := file.entry("model")) is None:
        return None
    from engine.formats.arrays.npz import from_bytes

    return from_bytes(data)


def keep_summary(file: RunFile, plan: SweepPlan, summary: Summary) -> None:
    """Spare the readers of a large, finished run its rows. They can do without, so this may fail."""
    if summary.done == plan_in(file).total and not summary_in(file):
        arrays = summary.statistics.astype("<f8").tobytes(), summary.counts.astype("<i8").tobytes()
        entry = msgspec.msgpack.encode((summary.done, summary.failures, *arrays, *_layout(plan)))
        with suppress(FileError):
            file.store({"summary": entry})


def _layout(plan: SweepPlan) -> list[tuple[str, ...]]:
    """What lies along the axes of a summary's arrays."""
    return [plan.methods, plan.metrics, plan.references]


def summary_in(file: RunFile) -> Summary | None:
    """The summary that was kept, unless the run has been extended since, or it is of other metrics.

    That of release 0.1 does not name its metrics, and may count invalid errors. It is not used.
    """
    plan = plan_in(file)
    cells = len(plan.points) * len(plan.methods)
    with suppress(TypeError, ValueError):
        done, failures, statistics, counts, *names = msgspec.msgpack.decode(
            file.entry("summary"),
            type=tuple[int, dict[str, int], bytes, bytes, tuple[str, ...], tuple[str, ...], tuple[str, ...]],
        )
        whole = done == plan.total and done * len(plan.methods) == file.count()
        if whole and names == _layout(plan):
            table = np.frombuffer(statistics, "<f8").reshape(len(STATISTICS), cells, len(plan.metrics))
            return Summary(done, failures, table, np.frombuffer(counts, "<i8").reshape(cells, -1))
    return None


def catch_up(tally: SweepTally, file: RunFile) -> Iterator[float]:
    """Add to the tally the rows that it has not seen, and yield the share read after each page."""
    count, methods = file.count(), len(tally.plan.methods)
    while file.last_row < count:
        records = file.records(file.last_row, PAGE_INSTANCES * methods, tally.plan.metrics)
        try:
            tally.add(records)
        except (ValueError, IndexError, TypeError):
            raise FileError(
                f"{file.path} is damaged: its rows do not fit its plan. Start a new run."
            ) from None
        file.last_row = file.last_row + len(records) if records else count
        yield min(1.0, file.last_row / count)


def require_same_run(file: RunFile, work: Work, job: Job) -> None:
    """Refuse to add rows that would not belong with the stored ones."""
    difference = next(_differences(_with_budgets_shared(file), _header_of(work)), None)
    if work.read and (model := model_in(file)) and model.temperature != work.read.temperature:
        difference = difference or f"its model is at T={model.temperature:g}"  # hashes see only w/T
    if difference:
        raise FileError(
            f"{file.path} holds a different sweep: {difference}. "
            "Choose another --out, or repeat that run's settings to resume it."
        )
    count, deadline = file.count(), time.monotonic() + CHECK_SECONDS
    # The first rows cover the first points, of which only some may draw other models now.
    methods, stride = len(work.plan.methods), max(1, count // CHECKED_MODELS)
    first = range(0, min(count, methods * min(len(work.plan.points), CHECKED_MODELS)), methods)
    for row in (*first, *range(count - 1, -1, -stride)):
        job.check()
        for record in file.records(row, 1):
            if record.model_hash and record.model_hash != work.hash_of(record.point, record.instance):
                raise FileError(
                    f"The models in {file.path} are not those that the same seed draws here. It was begun "
                    f"with isingtui {file.entry('isingtui')} and NumPy {file.entry('numpy')}. "
                    "Resume it with those versions, or choose another --out."
                )
        if time.monotonic() > deadline:
            break


def _with_budgets_shared(file: RunFile) -> _Header:
    """The header, with each plain budget shared out as here. Runs of release 0.1 gave it to every method."""
    stored, plan = _header_in(file), plan_in(file)
    given = {*stored.fixed, *stored.axes}
    usable = usable_settings(plan.request(plan.points[0], 0).source, METHODS)
    first, last = (_effective(plan, point) for point in (0, -1))
    shared = {
        name: (first[name], last[name])
        for name in first
        if usable[name].budget and usable[name].name in given
    }
    return msgspec.structs.replace(stored, effective=stored.effective | shared)


def _header_in(file: RunFile) -> _Header:
    try:
        return _with_clamps_migrated(file, msgspec.json.decode(file.entry("plan"), type=_Header))
    except (msgspec.DecodeError, TypeError, SettingError) as error:
        raise FileError(f"{file.path} is damaged: its plan cannot be read ({error}).") from None


def _with_clamps_migrated(file: RunFile, header: _Header) -> _Header:
    """In release 0.1.0, whose models were all on ±1, a clamp to 0 freed a spin and the last of two won."""
    pairs = list(clamp_pairs(header.fixed.get("clamp", "")))
    meant = {label: value or None for label, value in pairs}
    if meant.items() == set(pairs) or ((model := model_in(file)) and model.spins == "01"):
        return header
    text = spell_clamps(meant, "pm1")
    return msgspec.structs.replace(
        header, fixed=header.fixed | {"clamp": text}, effective=header.effective | {"clamp": (text, text)}
    )


def _header_of(work: Work) -> _Header:
    plan = work.plan
    first, last = (_effective(plan, point) for point in (0, -1))
    return _Header(
        plan.source,
        plan.preset,
        plan.methods,
        plan.instances,
        {name: spell(value) for name, value in plan.fixed.items()},
        dict(plan.setting_axes),
        {name: (first[name], last[name]) for name in first if name in last},
        None if work.read is None else model_hash(work.read),
        plan.observables,
        tuple(plugin.declaration for plugin in plan.plugins()),
        {label: (case.source, dict(case.values)) for label, case in plan.cases.items()},
        {
            label: model_hash(read)
            for label, case in plan.cases.items()
            if isinstance(read := work.files.get(case.source), IsingModel)
        },
    )


def _effective(plan: SweepPlan, point: int) -> dict[str, Value]:
    request = plan.request(plan.points[point], plan.numbers[0])
    values = request.model.values() | request.shared.values()
    for method, settings in request.solvers.items():
        values |= {f"{method}.{name}": value for name, value in settings.values().items()}
    return values


def _differences(stored: _Header, asked: _Header) -> Iterator[str]:
    if stored.source != asked.source and (stored.source in FAMILIES or asked.source in FAMILIES):
        yield f"its model is {stored.source}, not {asked.source}"
    if stored.model_hash != asked.model_hash:
        yield f"its model, read from {stored.source}, is not the one in {asked.source} now"
    if set(stored.methods) != set(asked.methods):
        yield f"its methods are {','.join(stored.methods)}, not {','.join(asked.methods)}"
    for plugin in stored.plugins:
        if (plugin.name, plugin.fingerprint) not in [(one.name, one.fingerprint) for one in asked.plugins]:
            yield f"it was made with another version of the plug-in {plugin.name}"
    for own, other in zip_longest(stored.cases, asked.cases, fillvalue="nothing"):
        if own != other:
            yield f"among its models it has {own}, where this has {other}"
    for label, digest in stored.file_hashes.items():
        if asked.file_hashes.get(label) != digest:
            yield f"its {label} {'has changed' if label in asked.file_hashes else 'cannot be read now'}"
    if set(stored.observables) != set(asked.observables):
        had, wanted = (",".join(header.observables) or "none" for header in (stored, asked))
        yield f"its observables are {had}, not {wanted}"
    if list(stored.axes.items()) != list(asked.axes.items()):
        yield f"it sweeps {_swept(stored)}, not {_swept(asked)}"
    for name, ends in stored.effective.items():
        for there, here in zip(ends, asked.effective.get(name, ends), strict=True):
            if there != here:
                yield f"it has {name}={spell(there)}, not {spell(here)}"


def _swept(header: _Header) -> str:
    return (
        " ".join(f"{name}={SweepAxis(name, values).text}" for name, values in header.axes.items())
        or "nothing"
    )
