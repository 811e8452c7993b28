"""What a comparison runs, with which settings, and what it is measured against."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from engine import auto
from engine.errors import SizeError
from engine.methods import METHODS
from engine.model import IsingModel
from engine.progress import Cost
from engine.request import Request
from engine.settings import MethodSettings, SeededSettings

ALWAYS_CHEAP_SPINS = 24
NEVER_CHEAP_SPINS = 500
CHEAP_SECONDS = 0.25
BOUNDING_SECONDS = 2.0


class Policy(NamedTuple):
    """What a caller wants of a comparison beyond its answers. By default, the methods just run in turn."""

    forecast: bool = False
    """Find every cost and refusal before anything runs."""
    bracket: bool = False
    """Complete the proven bracket on log Z, where that is cheap."""
    quick_seconds: float | None = None
    """With a forecast: only fixed points and exact answers under this run in turn, and have their stability
    explained. The others run side by side."""
    max_seconds: float | None = None
    """With a forecast: a method that would take longer is held back."""
    observables: tuple[str, ...] = ()


class Task(NamedTuple):
    """One run. Methods whose tasks are equal share it."""

    method: str
    settings: MethodSettings


@dataclass
class ComparisonPlan:
    model: IsingModel
    request: Request
    policy: Policy
    refused: dict[str, str]
    reference: str | None = None
    tasks: dict[str, Task] = field(default_factory=dict)
    """By the name under which each is shown. The reference's is the first."""
    costs: dict[Task, Cost] = field(default_factory=dict)
    """Of the tasks that were forecast."""

    @property
    def cost(self) -> Cost:
        """The time and peak memory of running the tasks in turn."""
        costs = self.costs.values()
        return Cost(sum(cost.seconds for cost in costs), max((cost.bytes for cost in costs), default=0.0))

    @property
    def held(self) -> dict[str, float]:
        """The forecast, in seconds, of each method that is too slow to be run."""
        if (limit := self.policy.max_seconds) is None:
            return {}
        seconds = {name: self.costs[task].seconds for name, task in self.tasks.items()}
        return {name: forecast for name, forecast in seconds.items() if forecast > limit}

    def in_turn(self, task: Task) -> bool:
        """Whether it runs on the caller's thread, and not beside others on one of its own."""
        quick = self.policy.quick_seconds
        return quick is None or (self.costs[task].seconds < quick and not METHODS[task.method].stochastic)

    def explains(self, task: Task) -> bool:
        """Whether its stability, which was not asked for, follows its result."""
        watched = self.policy.quick_seconds is not None and self.in_turn(task)
        return watched and task.settings.values().get("stability") is False

    def twins(self) -> tuple[str, ...]:
        """The other names of the reference's task."""
        own = self.reference and self.tasks[self.reference]
        return tuple([name for name, task in self.tasks.items() if task == own and name != self.reference])

    def bounding_tasks(self) -> Iterator[Task]:
        """The sides of the bracket that no other task gives, where they come cheap."""
        for row in METHODS.values():
            if row.bounding and row.name not in self.tasks:
                with suppress(SizeError):
                    if row.cost(self.model, row.settings()).seconds <= BOUNDING_SECONDS:
                        yield Task(row.name, row.settings())

    def _accepts(self, name: str, forecast: bool) -> bool:
        """Give a method its task, unless it refuses. One that is not forecast may still refuse later."""
        if name in self.tasks or name in self.refused:
            return name in self.tasks
        row, settings = METHODS[name], self.request.solvers[name]
        forecast = forecast or self.policy.forecast or bool(row.candidates)
        refusal = ""
        for method, own in auto.candidates(settings) if row.candidates else ((row, settings),):
            task = Task(method.name, _with_correlations(method.name, self.model, own))
            try:
                if forecast:
                    self.costs[task] = method.cost(self.model, task.settings)
            except SizeError as error:
                refusal = str(error)
            else:
                self.tasks[name] = task
                return True
        self.refused[name] = refusal
        return False

    def _put_first(self, reference: str) -> None:
        """Make a method the reference. Another run of the same method must not share its random numbers."""
        self.reference, own = reference, self.tasks[reference]
        self.tasks = {reference: own} | self.tasks
        for name, task in self.tasks.items():
            if task.method != own.method or task == own:
                continue
            if (seed := _seed(task)) is not None and seed == _seed(own):
                self.tasks[name] = Task(task.method, task.settings.replace(solver_seed=seed + 1))
                self.costs[self.tasks[name]] = self.costs.pop(task)


def plan_comparison(
    model: IsingModel, request: Request, policy: Policy, refused: Mapping[str, str] | None = None
) -> ComparisonPlan:
    """The reference is the first of the request's that accepts. `refused` holds refusals known already."""
    plan = ComparisonPlan(model, request, policy, dict(refused or {}))
    reference = None
    for candidate in request.references:
        costly = model.n > ALWAYS_CHEAP_SPINS and candidate not in request.methods
        if costly and not any(plan._accepts(name, forecast=True) for name in request.methods):
            break  # there would be nothing to measure
        if plan._accepts(candidate, forecast=False):
            reference = candidate
            break
    for name in request.methods:
        plan._accepts(name, forecast=False)
    if reference:
        plan._put_first(reference)
    return plan


def _seed(task: Task) -> int | None:
    if not isinstance(settings := task.settings, SeededSettings):
        return None
    return settings.seed if settings.solver_seed is None else settings.solver_seed


def _with_correlations(method: str, model: IsingModel, settings: MethodSettings) -> MethodSettings:
    """The settings, asking for correlations on edges always, and for the full matrix where it is cheap."""
    if "correlations" not in METHODS[method].provides:
        return settings
    full = settings.replace(edge_correlations=True, correlations=True)
    if settings.correlations or model.n <= ALWAYS_CHEAP_SPINS:
        return full
    plain, cost = settings.replace(edge_correlations=True), METHODS[method].cost
    try:
        cheap = model.n <= NEVER_CHEAP_SPINS and (
            cost(model, full).seconds <= 1.5 * cost(model, plain).seconds + CHEAP_SECONDS
        )
    except SizeError:
        return plain
    return full if cheap else plain
