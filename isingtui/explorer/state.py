"""All that the user has chosen in the explorer, as checked values.

Text is checked once, on its way in. What is rejected raises `SettingError`, and never enters a state.
Where the user is looking is no part of it: the view, the plot, the zoom and the cursors.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from engine.errors import SettingError
from engine.experiments.axes import SweepAxis
from engine.experiments.cases import Case
from engine.experiments.plan import SweepPlan
from engine.experiments.presets import DEFAULT_METHODS
from engine.methods import METHODS, method_named, own_values
from engine.model.clamp_text import parse_clamps
from engine.request import Request, Shared, model_defaults, model_settings, references_named, usable_settings
from engine.settings import Setting, Settings, Value
from isingtui.reports.solve_document import COUNT_METHODS, SOLVE_METHODS

if TYPE_CHECKING:
    from isingtui.figures.sweep import Statistic

Group = TypeVar("Group", bound=Settings)
Item = TypeVar("Item")

USUAL_AXIS = SweepAxis("beta", tuple(tenths / 10 for tenths in range(1, 21)))
USUAL_METHODS = {"solve": SOLVE_METHODS, "sweep": DEFAULT_METHODS, "count": COUNT_METHODS}


@dataclass(frozen=True, eq=False)
class Pin:
    """A view's results, kept to compare later ones with."""

    results: Any
    caption: str


@dataclass(frozen=True)
class State:
    source: str = "gaussian"
    models: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    """Each source keeps its own values, since each has its own defaults. A clamp stays as it was typed, since
    its meaning depends on the model."""
    solvers: Mapping[str, Value] = field(default_factory=dict)
    methods: Mapping[str, tuple[str, ...]] = field(default_factory=USUAL_METHODS.copy)
    """The methods ticked in each view, by the name of its command."""
    groups: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    """The values of settings that one view has to itself, by the name of their class."""
    axes: tuple[SweepAxis, ...] = (USUAL_AXIS,)
    spare_axes: Mapping[tuple[bool, str], SweepAxis] = field(default_factory=dict)
    """Those that gave way to another, by whether they were the x axis and by name."""
    several: SweepPlan | None = None
    """A sweep of a set of models. Its models and axes stand in for `source` and `axes` in the Sweep view."""
    custom: "State | None" = None
    """What there was before the user's own sweep gave way to a preset."""
    aside: tuple[Mapping[str, Value], tuple[str, ...]] | None = None
    """The Sweep view's `solvers` and `observables`, once a preset or a run has brought its own."""
    visit: "tuple[State, State] | None" = None
    """While one of a sweep's instances stands in for the shared model: the states before and on arrival."""
    instances: int | None = None
    observables: tuple[str, ...] = ()
    statistic: "Statistic" = "auto"
    scheduler: str | None = None
    rescaled: frozenset[tuple[str, str]] = frozenset()
    """The plots that have been switched between log and linear, each by its view and its name."""
    pins: Mapping[str, Pin | None] = field(default_factory=dict)
    """By the title of their view."""
    paused: bool = False
    """Whether the live chain stands still."""

    @cached_property
    def model_settings(self) -> dict[str, Setting]:
        shared = Shared.declared()
        return {**model_settings(self.source).declared(), "T": shared["T"], "clamp": shared["clamp"]}

    @cached_property
    def usable_settings(self) -> dict[str, Setting]:
        return usable_settings(self.source, METHODS)

    @cached_property
    def swapped(self) -> "State":
        """As the Sweep view sees it; and from there, as the others do again. A `plan` is of that side."""
        if self.aside is None:
            return self
        solvers, observables = self.aside
        return replace(self, solvers=solvers, observables=observables, aside=(self.solvers, self.observables))

    def value(self, name: str, default: Value = None, methods: Iterable[str] = ()) -> Value:
        """A setting's value. That of `method.name` is the one that the method gets among these `methods`."""
        method, _, plain = name.rpartition(".")
        if method:
            return own_values(method, self.solvers, list(methods), self._references).get(plain, default)
        home = self.models.get(self.source, {}) if name in self.model_settings else self.solvers
        return {**model_defaults(home.get("T")), **home}.get(name, default)

    def with_value(self, name: str, given: object) -> "State":
        value = self.usable_settings[name].check(given)
        if name == "clamp":
            parse_clamps(str(value))
        of_model = name in self.model_settings
        home = {**(self.models.get(self.source, {}) if of_model else self.solvers), name: value}
        if value is None and "." not in name:  # back to the default, which may be each method's own
            del home[name]
        return (
            replace(self, models={**self.models, self.source: home})
            if of_model
            else replace(self, solvers=home)
        )

    def own(self, group: type[Group]) -> Group:
        """A view's own settings. A value that an earlier release saved, and this one rejects, is left out."""
        values = {}
        for name, value in self.groups.get(group.__name__, {}).items():
            with suppress(KeyError, SettingError):
                values[name] = group.declared()[name].check(value)
        return group(**values)

    def with_own(self, group: type[Settings], name: str, given: object) -> "State":
        values = self.own(group).replace(**{name: group.declared()[name].check(given)}).changed()
        return replace(self, groups={**self.groups, group.__name__: values})

    def with_model(self, source: str, values: Mapping[str, object], whole: bool = True) -> "State":
        """Switched to a model with these settings. If `whole`, all others go back to their defaults."""
        solvers = {} if whole else self.solvers
        state = replace(self, source=source, models={**self.models, source: {}}, solvers=solvers)
        for name, value in values.items():
            state = state.with_value(name, value)
        return state

    def with_request(self, command: str, request: Request) -> "State":
        """Set up to repeat a request. The other methods stay ticked, and keep their settings."""
        taken = usable_settings(request.source, request.solvers)
        state = replace(self, solvers={name: v for name, v in self.solvers.items() if name not in taken})
        state = state.with_model(request.source, request.assignments(), whole=False)
        return state.with_methods(command, [*self.methods[command], *request.methods])

    def visiting(self, request: Request, observables: tuple[str, ...] = ()) -> "State":
        """With one of the sweep's instances to solve, against a reference, until `returned`."""
        home = self.returned()
        there = replace(home.with_request("solve", request), observables=observables or home.observables)
        there = there if request.references else there.with_value("reference", "auto")
        return replace(there, visit=(home, there))

    def returned(self) -> "State":
        """Without what `visiting` changed. What the user has changed since then stays."""
        if not self.visit:
            return self
        home, there = self.visit
        visited = _taken_back(*(one.models.get(there.source, {}) for one in (home, there, self)))
        models = _taken_back(home.models, there.models, self.models)
        if self.models[there.source] != there.models[there.source]:
            models[there.source] = visited
        return replace(
            self,
            source=home.source if self.source == there.source else self.source,
            models=models,
            solvers=_taken_back(home.solvers, there.solvers, self.solvers),
            methods=_taken_back(home.methods, there.methods, self.methods),
            observables=home.observables if self.observables == there.observables else self.observables,
            visit=None,
        )

    def with_pin(self, view: str, pin: Pin | None) -> "State":
        return replace(self, pins={**self.pins, view: pin})

    def with_methods(self, command: str, methods: Iterable[str]) -> "State":
        if not (names := tuple(dict.fromkeys(method_named(name).name for name in methods))):
            raise SettingError("Keep at least one method.")
        return replace(self, methods={**self.methods, command: names})

    def with_plan(self, plan: SweepPlan) -> "State":
        implied = model_defaults(plan.points[0].get("T"))  # so that the other views have the sweep's β too
        source, own = next(iter(plan.cases.values()), Case(plan.source))
        fixed = {name: value for name, value in plan.fixed.items() if name not in plan.retired}
        state = self.with_model(source, {**implied, **own, **fixed}).with_methods("sweep", plan.methods)
        state = replace(state, axes=plan.setting_axes, several=plan if plan.cases else None)
        return replace(state, instances=plan.instances, observables=plan.observables)._apart_from(self)

    def with_sweep_of(self, other: "State") -> "State":
        """With all that makes up the other's sweep. The rest stays."""
        state = replace(self, source=other.source, solvers=other.solvers, several=other.several, custom=None)
        models = {**self.models, other.source: other.models.get(other.source, {})}
        state = replace(state.with_methods("sweep", other.swept_methods), models=models, axes=other.axes)
        return replace(state, instances=other.instances, observables=other.observables)._apart_from(self)

    def values(self, methods: Iterable[str] = ()) -> dict[str, Value]:
        """The settings that apply to this model under these methods."""
        chosen = list(methods)
        usable = usable_settings(self.source, [*chosen, *self._references] if chosen else ())
        own = self.model_settings
        solvers = {name: value for name, value in self.solvers.items() if name in usable and name not in own}
        return {**self.models.get(self.source, {}), **solvers}

    def request(self, methods: Iterable[str] = ()) -> Request:
        chosen = list(methods)
        return Request.parse(self.source, self.values(chosen), chosen)

    @property
    def swept_methods(self) -> tuple[str, ...]:
        return self.methods["sweep"]

    @property
    def usable_axes(self) -> tuple[SweepAxis, ...]:
        """The swept settings that the present model and methods have."""
        usable = usable_settings(self.source, self.swept_methods)
        return tuple(axis for axis in self.axes if axis.name in usable) or (USUAL_AXIS,)

    def plan(self) -> SweepPlan:
        return self._plan

    @cached_property
    def _plan(self) -> SweepPlan:
        source, cases, axes = self.source, None, dict(self.usable_axes)
        values = self.values(self.swept_methods)
        if several := self.several:
            source, cases, axes = several.source, several.cases, dict(several.setting_axes)
            of_models = usable_settings(next(iter(cases.values())).source, ()).keys() - {"reference"}
            values = {name: value for name, value in values.items() if name not in self.model_settings}
            values |= {name: value for name, value in several.fixed.items() if name in of_models}
        fixed = {name: value for name, value in values.items() if name not in (*axes, "instance")}
        return SweepPlan.parse(
            source, {**axes, **fixed}, self.swept_methods, self.instances, self.observables, cases
        )

    def _apart_from(self, before: "State") -> "State":
        """With the other views keeping the methods' settings and the observables that they had `before`."""
        theirs = before.aside or (before.solvers, before.observables)
        return replace(self, aside=None if theirs == (self.solvers, self.observables) else theirs)

    @property
    def _references(self) -> tuple[str, ...]:
        return references_named(str(self.solvers.get("reference", "auto")))


def _taken_back(
    before: Mapping[str, Item], lent: Mapping[str, Item], now: Mapping[str, Item]
) -> dict[str, Item]:
    """`before`, with only the changes that lead from `lent` to `now`."""
    kept = {name: value for name, value in before.items() if name in now or name not in lent}
    return kept | {name: value for name, value in now.items() if name not in lent or lent[name] != value}
