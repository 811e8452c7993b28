"""Full searches for a model's best state. They can take minutes, so their answers outlast the model."""

from weakref import WeakKeyDictionary

import engine
from engine.experiments.records import model_hash
from engine.ground_states.answer import GroundStates
from engine.ground_states.settings import MOST_WORK, Search
from engine.model import IsingModel
from engine.progress import Job

HARDER = 10
"""The factor by which each search of a model raises the work of the one before."""


class Searches:
    def __init__(self) -> None:
        self._made: dict[tuple[str, float], tuple[GroundStates, float]] = {}
        """The best so far, and the last `max_work`, by a model's terms and temperature."""
        self._hashes: WeakKeyDictionary[IsingModel, str] = WeakKeyDictionary()

    def best(self, model: IsingModel) -> GroundStates | None:
        made = self._made and self._made.get(self._key(model))
        return made[0] if made else None

    def search(self, model: IsingModel, job: Job) -> GroundStates:
        """As the command `ground-state` does, and then harder each time."""
        best, before = self._made.get(key := self._key(model), (None, 0.0))
        work = min(HARDER * before, MOST_WORK) or Search().max_work
        found = engine.ground_state(model, workers=job.workers, cancel=job, max_work=work)
        if not best or found.proven or found.energies[0] <= best.energies[0]:
            best = found
        self._made[key] = best, work
        return best

    def _key(self, model: IsingModel) -> tuple[str, float]:
        if model not in self._hashes:
            self._hashes[model] = model_hash(model)
        return self._hashes[model], model.temperature
