"""Running a comparison's plan, and telling of each step."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from engine import auto
from engine.comparison.answers import Comparison
from engine.comparison.plan import ComparisonPlan, Task, plan_comparison
from engine.errors import NO_ANSWER, CancelledError, PluginError, SizeError
from engine.methods import METHODS
from engine.progress import Job, Progress
from engine.result import Explainable, Explanation, Result

POLL_SECONDS = 0.02
STARTED = Progress("")

News: TypeAlias = Progress | Result | Explanation | Exception


class Event(NamedTuple):
    method: str
    """Empty where the news is of the whole comparison."""
    news: ComparisonPlan | News
    """One of `NO_ANSWER` is recorded. Any other exception is a failure, which the caller may raise."""


def execute(plan: ComparisonPlan, job: Job, comparison: Comparison) -> Generator[Event, None, None]:
    """Run the tasks that `comparison` has no result for, and record each answer in it before telling of it.

    The first event is the plan. Another follows if a candidate refuses after all or fails its checks, and the
    next one takes its place. A method that runs in turn yields `STARTED`, and reports to the job's listener.
    One that runs beside others yields its reports, and starts only when the events of those in turn have been
    taken. Closing the iterator stops all work.
    """
    return _Execution(plan, job, comparison).events()


class _Execution:
    """Its state changes on the caller's thread alone. Other threads send their news through a queue."""

    def __init__(self, plan: ComparisonPlan, job: Job, comparison: Comparison) -> None:
        self._plan, self._job, self._comparison = plan, job, comparison
        self._started: set[Task] = set()
        self._flying: dict[Task, threading.Event] = {}
        """The tasks on other threads, and what stops each."""
        self._news: queue.SimpleQueue[tuple[Task, News]] = queue.SimpleQueue()
        self._unexplained: list[tuple[Task, Callable[[Job], Explanation]]] = []

    def events(self) -> Generator[Event, None, None]:
        plan, comparison = self._plan, self._comparison
        comparison.candidates, comparison.observables = plan.request.references, plan.policy.observables
        try:
            while True:
                comparison.reference, comparison.twins = plan.reference, plan.twins()
                comparison.refused.update(plan.refused)
                yield Event("", plan)
                yield from self._follow(plan)
                if not plan.outdated:
                    break
                old, plan = plan, plan_comparison(plan.model, plan.request, plan.policy, plan.outcomes)
                self._plan = plan
                for name in plan.request.methods:
                    if old.tasks.get(name) != plan.tasks.get(name):
                        comparison.results.pop(name, None)
                        comparison.refused.pop(name, None)
        finally:
            for stop in self._flying.values():
                stop.set()
        if plan.policy.bracket and (comparison.results or plan.held) and not comparison.bounds:
            for task in plan.bounding_tasks():
                yield Event(task.method, STARTED)
                with suppress(SizeError):
                    comparison.bounds.append(METHODS[task.method].run(plan.model, task.settings, self._job))

    def _follow(self, plan: ComparisonPlan) -> Iterator[Event]:
        """Until every task has ended, or the plan is outdated."""
        comparison, held, apart = self._comparison, plan.held, []
        for name, task in plan.tasks.items():
            if name not in comparison.results and task in plan.outcomes:
                yield from self._record(task, plan.outcomes[task])
            elif name in comparison.results and comparison.results[name].method == task.method:
                plan.outcomes[task] = comparison.results[name]
            if name in comparison.results or name in held or task in self._started:
                continue
            if not plan.in_turn(task):
                apart.append(task)
                continue
            self._started.add(task)
            yield Event(name, STARTED)
            yield from self._record(task, self._attempt(task, self._job))
            if plan.outdated:
                return
        for task in dict.fromkeys(apart):
            self._launch(task)
        while self._unexplained:
            task, explain = self._unexplained.pop(0)
            yield from self._record(task, explain(self._job))
        while self._flying and not plan.outdated:
            self._job.check()
            with suppress(queue.Empty):
                yield from self._record(*self._news.get(timeout=POLL_SECONDS))

    def _attempt(self, task: Task, job: Job) -> Result | Exception:
        plan, row, settings = self._plan, METHODS[task.method], task.settings
        try:
            if not plan.explains(task):
                return row.run(plan.model, settings, job, plan.observables(task))
            answer = row.answer(plan.model, settings.replace(stability=True), job, plan.observables(task))
        except Exception as error:  # noqa: BLE001  (it becomes an event)
            return error
        if not isinstance(answer, Explainable):
            return answer
        self._unexplained.append((task, answer.explain))
        return answer.result

    def _launch(self, task: Task) -> None:
        """The thread is a daemon, since a quit must not wait for a kernel to compile."""

        def tell(news: News) -> None:
            self._news.put((task, news))

        self._job.check()
        self._started.add(task)
        self._flying[task] = threading.Event()
        part = self._job.part(on_progress=tell, cancel=self._flying[task])
        threading.Thread(target=lambda: tell(self._attempt(task, part)), name="engine", daemon=True).start()

    def _record(self, task: Task, news: News) -> Iterator[Event]:
        if isinstance(news, CancelledError):
            raise news
        comparison = self._comparison
        if self._flying and isinstance(news, Result | Exception):
            self._flying.pop(task, None)
        if isinstance(news, Result | SizeError):
            self._plan.outcomes[task] = news
        for name, own in self._plan.tasks.items():
            if own != task:
                continue
            if isinstance(news, Result):
                comparison.results[name] = (
                    news if name == task.method else auto.noted(news, self._plan.seconds_up_to(task))
                )
            elif isinstance(news, Explanation):
                comparison.explanations[name] = news
            elif isinstance(news, NO_ANSWER):
                comparison.refused[name] = str(news)
                if isinstance(news, PluginError):
                    comparison.failed.add(name)
            yield Event(name, news)
