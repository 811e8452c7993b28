"""`auto`: the exact answer where it is within budget, else annealing."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from engine.errors import SizeError
from engine.methods import METHODS, Method, own_values
from engine.model import IsingModel
from engine.progress import Cost, Job
from engine.result import Result
from engine.settings import MethodSettings

NOTE = "This is an estimate: the exact answer is past its budget."


def cost(model: IsingModel, settings: MethodSettings) -> Cost:
    *preferred, (last, own) = candidates(settings)
    for method, share in preferred:
        with suppress(SizeError):
            return method.cost(model, share)
    return last.cost(model, own)


def solve(model: IsingModel, settings: MethodSettings, job: Job, observables: tuple[str, ...]) -> Result:
    *preferred, (last, own) = candidates(settings)
    for method, share in preferred:
        with suppress(SizeError):
            return method.run(model, share, job, observables)
    return noted(last.run(model, own, job, observables))


def candidates(settings: MethodSettings) -> Iterator[tuple[Method, MethodSettings]]:
    """The methods to try in turn, each with its settings. What was left alone keeps the method's default."""
    names = next(row.candidates for row in METHODS.values() if row.settings is type(settings))
    for name in names:
        row = METHODS[name]
        yield row, row.settings.parse(own_values(name, settings.changed(), names), name)


def noted(result: Result) -> Result:
    """A candidate's result as that of `auto`."""
    return result if METHODS[result.method].exact else replace(result, notes=(*result.notes, NOTE))
