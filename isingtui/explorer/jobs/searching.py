"""Full searches for a model's best state. They can take minutes, so their answers outlast the model.

Models that differ by a positive factor, as at another β or T, have the same best states, and share them.
"""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

import engine
from engine.ground_states.answer import GroundStates
from engine.ground_states.settings import MOST_WORK, Search
from engine.model import IsingModel
from engine.progress import Job
from engine.runtime.arrays import Floats, Indices

HARDER = 10
"""The factor by which each search of a model raises the work of the one before."""
_ROUNDING = 8 * np.finfo(float).eps
"""What scaling a term, and dividing it by the largest, may leave."""


class _Problem(NamedTuple):
    """A model's energy, but for a constant, as `unit` times terms whose largest is 1."""

    first: Indices
    second: Indices
    clamps: dict[int, int]
    terms: Floats
    unit: float

    @classmethod
    def of(cls, model: IsingModel) -> "_Problem":
        terms, (_, first, second) = np.concatenate([model.weights, model.fields]), model.edges
        largest = float(np.abs(terms).max()) or 1.0
        return cls(first, second, dict(model.clamps), terms / largest, largest * model.temperature)

    def is_like(self, other: "_Problem") -> bool:
        return (
            (self.terms.shape, self.clamps) == (other.terms.shape, other.clamps)
            and np.array_equal(self.first, other.first)
            and np.array_equal(self.second, other.second)
            and np.allclose(self.terms, other.terms, rtol=_ROUNDING, atol=0)
        )


class _Made(NamedTuple):
    problem: _Problem
    best: GroundStates
    work: float
    """The last `max_work`."""


class Searches:
    def __init__(self) -> None:
        self._made: list[_Made] = []
        self._answers: WeakKeyDictionary[IsingModel, GroundStates | None] = WeakKeyDictionary()

    def best(self, model: IsingModel) -> GroundStates | None:
        answers = self._answers  # a search that ends meanwhile replaces it
        if self._made and model not in answers:
            made = self._like(model)
            answers[model] = made and made.best
        return answers.get(model)

    def search(self, model: IsingModel, job: Job) -> GroundStates:
        """As the command `ground-state` does, and then harder each time."""
        problem, before = _Problem.of(model), self._like(model)
        work = min(HARDER * before.work, MOST_WORK) if before else Search().max_work
        best = engine.ground_state(model, workers=job.workers, cancel=job, max_work=work)
        if before and not best.proven and before.best.energies[0] < best.energies[0]:
            best = before.best
        others = [made for made in self._made if not made.problem.is_like(problem)]
        self._made, self._answers = [*others, _Made(problem, best, work)], WeakKeyDictionary({model: best})
        return best

    def _like(self, model: IsingModel) -> _Made | None:
        """The search of a model like this one, restated in this one's energies."""
        problem = _Problem.of(model)
        for searched, best, work in self._made:
            if searched.is_like(problem):
                energies = np.asarray(model.energy(best.states))
                gap = (best.energies[0] - best.lower_bound) * problem.unit / searched.unit
                restated = replace(best, energies=energies, lower_bound=energies[0] - gap, labels=model.names)
                return _Made(problem, restated, work)
        return None
