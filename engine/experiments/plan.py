"""What a sweep computes: a grid of settings, some methods, and a number of instances at each point."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TypeVar

import numpy as np

from engine.errors import FileError, SettingError
from engine.experiments.axes import MAX_POINTS, SweepAxis, parse_axis
from engine.experiments.cases import MODEL, Case, Cases, cases_in, is_folder
from engine.experiments.presets import DEFAULT_INSTANCES, PRESETS, default_methods
from engine.experiments.records import LABELS, metric_names
from engine.families import FAMILIES
from engine.methods import METHODS
from engine.observables import observables_named
from engine.plugins.plugin import Plugin
from engine.plugins.registry import plugins_among
from engine.request import Request, require_source, usable_settings
from engine.runtime.arrays import Integers
from engine.settings import TEMPERATURE, About, Setting, Settings, Value, spell

Group = TypeVar("Group", bound=Settings)

LISTED = "<files>"
"""The source of a list of files."""
MAX_INSTANCES = 100_000_000
MAX_NUMBER = 10**18
"""Of an instance. It fits SQLite's 64-bit integers."""
INSTANCES = Setting(
    "instances",
    int,
    None,
    About("Random instances at each point.", low=1, high=MAX_INSTANCES),
    optional=True,
)


@dataclass(frozen=True)
class SweepPlan:
    source: str
    """A family's name or a file's path; or with `cases`, a folder's path, a preset's name or `LISTED`."""
    preset: str | None
    fixed: Mapping[str, Value]
    axes: tuple[SweepAxis, ...]
    """The first is the x axis, and each combination of the others is a curve."""
    methods: tuple[str, ...]
    instances: int
    observables: tuple[str, ...] = ()
    cases: Cases = field(default_factory=dict)
    """The models, if there are several. They are the last axis."""
    retired: frozenset[str] = frozenset()
    """Settings of a stored run that its plug-in no longer has. They label rows, and enter no request."""

    @classmethod
    def parse(
        cls,
        source: str | os.PathLike[str] | Sequence[object],
        values: Mapping[str, object],
        methods: Sequence[str] | None = None,
        instances: object = None,
        observables: Iterable[str] | None = None,
        cases: Cases | None = None,
    ) -> "SweepPlan":
        """A checked plan for a family, a preset, a file, a folder or a list of files.

        Values are text as typed, numbers or lists. `cases` are those of an earlier plan, with its source.

        >>> SweepPlan.parse("figure1", {"beta": "0.5:1.5:3", "n": 12}).assignments()
        {'beta': '0.5,1,1.5', 'n': '12', 'c': '1'}
        """
        preset, usual, count = None, {}, INSTANCES.check(instances)
        names = observables_named(observables)
        if isinstance(methods, str):
            methods = methods.split(",")
        if isinstance(source, os.PathLike) and os.fspath(source).lower() in (*PRESETS, *FAMILIES):
            source = f"./{os.fspath(source)}" if Path(source).exists() else source
        if not isinstance(source, str | os.PathLike):
            cases, source = cases_in(source), LISTED
        elif row := PRESETS.get((source := os.fspath(source)).lower()):
            source, preset, usual = row.source, source.lower(), {} if cases else dict(row.values)
            if name := next((name for name in values if name in row.varied), None):
                raise SettingError(f"The models of {preset} differ in {name}, so it cannot be set.", name)
            methods, count, cases = methods or row.methods, count or row.instances, cases or row.cases
            names = row.observables if observables is None else names
        elif not cases and source.lower() not in FAMILIES and is_folder(source):
            cases = cases_in([source])
        try:
            first = next(iter(cases.values())).source if cases else source
            bare = Request.parse(first, _only(values, "reference"), methods or default_methods(names))
            fixed, axes = _split(values, bare, usual)
        except FileError:
            require_sweepable(first)
            raise
        axes += (SweepAxis(MODEL, tuple(cases)),) if cases else ()
        source = source if cases else bare.source
        plan = cls(source, preset, fixed, axes, bare.methods, 1, names, cases or {})
        # A name may go to several methods, each with limits of its own; the ends of an axis test them all.
        for end in (min, max):
            request = plan.request({axis.name: end(axis.values) for axis in axes}, plan.numbers[0])
        plan = replace(plan, instances=int(count or (DEFAULT_INSTANCES if _is_random(request, names) else 1)))
        _require_size(plan)
        _require_own_columns(plan)
        return plan

    @property
    def name(self) -> str:
        """The family, the preset of several models, or what was read, without its folder."""
        return (
            f"{len(self.cases):,} files" if self.source == LISTED else Path(self.source).name or self.source
        )

    @property
    def setting_axes(self) -> tuple[SweepAxis, ...]:
        """All but that of the models."""
        return self.axes[:-1] if self.cases else self.axes

    @cached_property
    def points(self) -> tuple[dict[str, Value], ...]:
        """The axes' values at each point, a curve at a time: x varies fastest."""
        names = [axis.name for axis in self.axes]
        grid = product(*(axis.values for axis in reversed(self.axes)))
        return tuple(dict(zip(names, reversed(values), strict=True)) for values in grid)

    @cached_property
    def scans(self) -> Integers:
        """The points that are solved together, as `[scan, member]`.

        They are those that differ only in T, if a method gives them all in one run. Otherwise each is alone.
        """
        names = [axis.name for axis in reversed(self.axes)]
        grid = np.arange(len(self.points)).reshape([len(axis.values) for axis in reversed(self.axes)])
        if TEMPERATURE.name not in names or not any(
            METHODS[name].scans for name in (*self.methods, *self.references)
        ):
            return grid.reshape(-1, 1)
        along = names.index(TEMPERATURE.name)
        return np.moveaxis(grid, along, -1).reshape(-1, grid.shape[along])

    @cached_property
    def metrics(self) -> tuple[str, ...]:
        """The numbers that are kept of each method on each instance."""
        return metric_names(self.observables)

    @cached_property
    def references(self) -> tuple[str, ...]:
        """The methods to try in turn as the reference."""
        return self.request(self.points[0], self.numbers[0]).references

    def plugins(self) -> tuple[Plugin, ...]:
        """Those that it uses, as they are registered now."""
        return plugins_among([self.source], [*self.methods, *self.references])

    @property
    def numbers(self) -> range:
        """The instances' numbers. They start at the setting `instance`."""
        first = int(self.fixed.get("instance") or 0)
        return range(first, first + self.instances)

    @property
    def total(self) -> int:
        """Instances over all points."""
        return self.instances * math.prod(len(axis.values) for axis in self.axes)

    def assignments(self) -> dict[str, str]:
        """The text from which, with the plan's other fields, `parse` rebuilds its settings."""
        swept = {axis.name: axis.text for axis in self.setting_axes}
        return swept | {name: spell(value) for name, value in self.fixed.items()}

    def request(self, point: Mapping[str, Value], instance: int) -> Request:
        """One instance on its own. `point` gives each axis a value, and may be a whole row of results."""
        source, own = self.cases[str(point[MODEL])] if self.cases else Case(self.source)
        values = {**own, **self.fixed, **{axis.name: point[axis.name] for axis in self.setting_axes}}
        values = {name: value for name, value in values.items() if name not in self.retired}
        return at_instance(Request.parse(source, values, self.methods), instance)


def require_sweepable(source: str) -> None:
    require_source(source, PRESETS, "a file, a family nor a preset")


def at_instance(request: Request, instance: int) -> Request:
    """The request for another of the seed's draws, by the model and the solvers alike."""

    def moved(group: Group) -> Group:
        return group.replace(instance=instance) if hasattr(group, "instance") else group

    solvers = {name: moved(settings) for name, settings in request.solvers.items()}
    return Request(request.source, moved(request.model), request.shared, request.methods, solvers)


def _only(values: Mapping[str, object], name: str) -> dict[str, object]:
    return {name: values[name]} if name in values else {}


def _split(
    values: Mapping[str, object], bare: Request, usual: Mapping[str, str]
) -> tuple[dict[str, Value], tuple[SweepAxis, ...]]:
    """The single values, and the axes in the order given. `usual` are a preset's."""
    usable = usable_settings(bare.source, bare.solvers)
    values = {**{name: value for name, value in usual.items() if name in usable}, **values}
    fixed, axes = {}, []
    for name, given in values.items():
        if name not in usable:  # the request words the refusal
            Request.parse(bare.source, {**_only(values, "reference"), name: given}, bare.methods)
        with _blaming(name):
            axis = parse_axis(name, usable[name], given)
            if usable[name].name == "instance" and (axis or name != "instance"):
                raise SettingError(
                    "A sweep steps through the instances itself. Give instance one number, the first, "
                    "and say how many with --instances."
                )
            if axis and bare.from_file and name != "beta" and name in bare.model.declared():
                raise SettingError(f"A sweep reads a file once. Give {name} one value.")
            if axis:
                axes.append(axis)
            else:
                fixed[name] = usable[name].check(given)
    return fixed, tuple(axes)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Name the setting as it was typed: `bp.smoothing`, not `smoothing`."""
    try:
        yield
    except SettingError as error:
        error.setting = name
        raise


def _is_random(request: Request, observables: Sequence[str]) -> bool:
    """Whether one instance is too few. An observable of a fixed model has its method's own error bar."""
    if not observables and any(METHODS[name].stochastic for name in request.methods):
        return True
    return not request.from_file and FAMILIES[request.source].random(request.model)


def _require_own_columns(plan: SweepPlan) -> None:
    """A row holds the axes' values beside the results, and a plug-in's setting may be named like one."""
    for name, _ in plan.setting_axes:
        if name in (*LABELS, *plan.metrics, "failed"):
            raise SettingError(
                f"{name} is also a column of the results. Sweep it under its method's name, "
                f"as in {plan.methods[-1]}.{name}, or rename the setting.",
                name,
            )


def _require_size(plan: SweepPlan) -> None:
    if (points := plan.total // plan.instances) > MAX_POINTS:
        raise SettingError(
            f"{points:,} points are past the limit of {MAX_POINTS:,}. Sweep fewer values.", plan.axes[-1].name
        )
    if plan.numbers.stop > MAX_NUMBER:
        raise SettingError(
            f"A sweep's instances are numbered below {MAX_NUMBER:.0e}. Vary seed instead.", "instance"
        )
    if plan.total > MAX_INSTANCES:
        raise SettingError(
            f"{plan.total:,} instances over all points are past the limit of {MAX_INSTANCES:,}. "
            "Use fewer, or split the sweep by seed.",
            "instances",
        )
