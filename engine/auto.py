"""`auto`: the best of several methods by their forecasts, and the next one if that fails its checks.

The candidates are listed from the most precise. The default reference is chosen in the same way.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from engine.errors import SizeError
from engine.methods import METHODS, own_values
from engine.model import IsingModel
from engine.progress import Cost, Job
from engine.result import Result
from engine.settings import MethodSettings

QUICK_SECONDS = 3.0
"""No method this quick gives way to a less precise one."""
WORTH = 10
"""A more precise method may take so many times as long."""
NEARLY_EXACT = 1e-5
"""The error in log Z at which an estimate may stand in for an exact answer that is within budget."""
NOTE = "This is an estimate: the exact answer is slow, or past its budget."


def cost(model: IsingModel, settings: MethodSettings) -> Cost:
    own, refusals = candidates(settings), list[SizeError]()
    if not (order := turns(own, forecaster(lambda name: METHODS[name].cost(model, own[name]), refusals))):
        raise refusals[-1]
    return METHODS[order[0]].cost(model, own[order[0]])


def solve(model: IsingModel, settings: MethodSettings, job: Job, observables: tuple[str, ...]) -> Result:
    own, refusals, results = candidates(settings), list[SizeError](), dict[str, Result]()
    order = turns(own, forecaster(lambda name: METHODS[name].cost(model, own[name]), refusals))
    while order and (name := pick(order, results)) not in results:
        try:
            results[name] = METHODS[name].run(model, own[name], job, observables)
        except SizeError as error:
            refusals.append(error)
            order.remove(name)
    if not order:
        raise refusals[-1]
    return noted(results[name], sum(result.seconds for result in results.values()))


def candidates(settings: MethodSettings) -> dict[str, MethodSettings]:
    """Each candidate's settings. What was left alone keeps that method's default."""
    names = next(row.candidates for row in METHODS.values() if row.settings is type(settings))
    changed = settings.changed()
    return {name: METHODS[name].settings.parse(own_values(name, changed, names), name) for name in names}


def turns(names: Iterable[str], forecast: Callable[[str], float | None]) -> list[str]:
    """The order in which to try the candidates. `forecast` gives one's seconds, or None if it refuses.

    An exact answer that is within budget gives way only to a nearly exact one.
    """
    seconds: dict[str, float] = {}
    for name in names:
        exact = [one for one in seconds if METHODS[one].exact]
        if exact and (seconds[exact[0]] <= QUICK_SECONDS or not METHODS[name].nearly_exact):
            break
        if (own := forecast(name)) is not None:
            seconds[name] = own
    limit = max(QUICK_SECONDS, WORTH * min(seconds.values(), default=0.0))
    return sorted(seconds, key=lambda name: seconds[name] > limit)


def pick(order: Sequence[str], results: Mapping[str, Result]) -> str:
    """The first that is untried or has passed its checks. If all failed, the one with the least error."""
    needed = NEARLY_EXACT if any(METHODS[name].exact for name in order) else math.inf
    for name in order:
        if name not in results or (results[name].converged and (results[name].log_z_stderr or 0) <= needed):
            return name
    return min(reversed(order), key=lambda name: results[name].log_z_stderr or math.inf)


def noted(result: Result, seconds: float) -> Result:
    """A candidate's result as that of `auto`, which took `seconds` over all that it tried."""
    notes = result.notes if METHODS[result.method].exact else (*result.notes, NOTE)
    return replace(result, notes=notes, seconds=seconds)


def forecaster(cost: Callable[[str], Cost], refusals: list[SizeError]) -> Callable[[str], float | None]:
    """What `turns` takes. It adds each refusal to the list."""

    def forecast(name: str) -> float | None:
        try:
            return cost(name).seconds
        except SizeError as error:
            refusals.append(error)
            return None

    return forecast
