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
from engine.result import Result
from engine.settings import MethodSettings, SeededSettings

ALWAYS_CHEAP_SPINS = 24
"""Up to here an exact answer takes a few milliseconds, which is not worth a forecast."""
NEVER_CHEAP_SPINS = 500
CHEAP_SECONDS = 0.25
"""Up to so many spins, χ comes unasked if it adds no more than half the time and this: too little to feel."""
BOUNDING_SECONDS = 2.0
"""The most for a side of the bracket that was not asked for."""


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
    observe_reference: bool = True
    """Whether the reference gives them too, where it is not among the methods."""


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
    outcomes: dict[Task, Result | SizeError]
    """Of the tasks that have run. They decide which candidate is next."""
    reference: str | None = None
    tasks: dict[str, Task] = field(default_factory=dict)
    """By the name under which each is shown. The reference's is the first."""
    costs: dict[Task, Cost] = field(default_factory=dict)
    """Of the tasks that were forecast."""
    _choices: list[tuple[dict[str, Task], str]] = field(default_factory=list)
    """For each choice, the candidates in their turns, and the one that was picked."""

    @property
    def outdated(self) -> bool:
        """Whether a candidate that was picked has since refused, or failed its checks."""
        for tasks, picked in self._choices:
            if self._pick(tasks) != picked:
                return True
        return bool(self.reference and isinstance(self.outcomes.get(self.tasks[self.reference]), SizeError))

    @property
    def cost(self) -> Cost:
        """The time and peak memory of running the tasks in turn."""
        costs = [self.costs[task] for task in set(self.tasks.values()) if task in self.costs]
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

    def observables(self, task: Task) -> tuple[str, ...]:
        shown = self.policy.observe_reference or task in map(self.tasks.get, self.request.methods)
        return self.policy.observables if shown else ()

    def twins(self) -> tuple[str, ...]:
        """The other names of the reference's task."""
        own = self.reference and self.tasks[self.reference]
        return tuple([name for name, task in self.tasks.items() if task == own and name != self.reference])

    def seconds_up_to(self, task: Task) -> float:
        """Those of a task that has run, and of the candidates that failed before its turn."""
        turns = next((list(tasks.values()) for tasks, _ in self._choices if task in tasks.values()), [task])
        outcomes = map(self.outcomes.get, turns[: turns.index(task) + 1])
        return sum(outcome.seconds for outcome in outcomes if isinstance(outcome, Result))

    def bounding_tasks(self) -> Iterator[Task]:
        """The sides of the bracket that no other task gives, where they come cheap."""
        for row in METHODS.values():
            if row.bounding and row.name not in self.tasks:
                with suppress(SizeError):
                    if row.cost(self.model, row.settings()).seconds <= BOUNDING_SECONDS:
                        yield Task(row.name, row.settings())

    def _add_reference(self) -> None:
        request = self.request
        candidates = {name: request.solvers[name] for name in request.references}
        if task := self._choose(candidates, self.refused, False):
            self.reference, self.tasks[task.method] = task.method, task

    def _add(self, name: str, forecast: bool) -> None:
        """Give a method its task, unless it refuses."""
        if name in self.tasks or name in self.refused:
            return
        settings, refusals = self.request.solvers[name], dict[str, str]()
        candidates = auto.candidates(settings) if METHODS[name].candidates else {name: settings}
        if task := self._choose(candidates, refusals, forecast):
            self.tasks[name] = task
        else:
            self.refused[name] = refusals[next(reversed(candidates))]

    def _add_observing_costs(self) -> None:
        """They come after the choices, so that an exact observable does not give way to a sampled one."""
        for task in set(self.tasks.values()):
            own = self.costs[task]
            more = METHODS[task.method].observing_cost(self.model, task.settings, self.observables(task))
            self.costs[task] = Cost(own.seconds + more.seconds, max(own.bytes, more.bytes))

    def _choose(
        self, candidates: Mapping[str, MethodSettings], refusals: dict[str, str], forecasting: bool
    ) -> Task | None:
        """One that is not forecast may still refuse later."""
        policy, tasks = self.policy, dict[str, Task]()
        forecasting |= policy.forecast or (len(candidates) > 1 and self.model.n > ALWAYS_CHEAP_SPINS)

        def forecast(name: str) -> float | None:
            task = tasks[name] = self._task(name, candidates[name])
            try:
                if isinstance(outcome := self.outcomes and self.outcomes.get(task), SizeError):
                    raise outcome
                if forecasting and task not in self.costs and name not in refusals:
                    self.costs[task] = METHODS[name].cost(self.model, task.settings)
            except SizeError as error:
                refusals[name] = str(error)
            if name in refusals:
                return None
            runs_anyway = name in self.request.methods and policy.max_seconds is None
            return (
                self.costs[task].seconds if forecasting and not (runs_anyway and METHODS[name].exact) else 0.0
            )

        if len(candidates) == 1:
            return None if forecast(*candidates) is None else tasks.popitem()[1]
        in_turns = {name: tasks[name] for name in auto.turns(candidates, forecast)}
        if picked := self._pick(in_turns):
            self._choices.append((in_turns, picked))
        return in_turns.get(picked)

    def _pick(self, tasks: Mapping[str, Task]) -> str:
        if len(tasks) == 1:  # The usual case, which a sweep of small models meets five times an instance.
            ((name, task),) = tasks.items()
            return "" if isinstance(self.outcomes.get(task), SizeError) else name
        outcomes = {name: self.outcomes.get(task) for name, task in tasks.items()}
        order = [name for name, outcome in outcomes.items() if not isinstance(outcome, SizeError)]
        results = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Result)}
        return auto.pick(order, results) if order else ""

    def _task(self, method: str, settings: MethodSettings) -> Task:
        """Another run of the reference's method must not share its random numbers."""
        task = Task(method, _with_correlations(method, self.model, settings))
        if method != self.reference or task == (own := self.tasks[method]):
            return task
        if (seed := _seed(task)) is not None and seed == _seed(own):
            return Task(method, task.settings.replace(solver_seed=seed + 1))
        return task


def plan_comparison(
    model: IsingModel,
    request: Request,
    policy: Policy,
    outcomes: Mapping[Task, Result | SizeError] | None = None,
) -> ComparisonPlan:
    """The reference is chosen from the request's as `auto` would choose, given the `outcomes` so far."""
    plan = ComparisonPlan(model, request, policy, {}, dict(outcomes or {}))
    plan._add_reference()
    # A costly reference is run only if there is something to measure.
    costly = model.n > ALWAYS_CHEAP_SPINS and plan.reference not in request.methods
    for name in request.methods:
        plan._add(name, forecast=costly)
    if costly and plan.tasks.keys().isdisjoint(request.methods):
        plan.reference, plan.tasks = None, {}
    if policy.forecast and policy.observables:
        plan._add_observing_costs()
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
