"""Full searches for a model's best state. They can take minutes, so their answers outlast the explorer.

Models that differ by a positive factor, as at another β or T, have the same best states, and share them.
"""

import hashlib
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

import engine
from engine.errors import EngineError
from engine.ground_states.answer import GroundStates
from engine.ground_states.settings import MOST_WORK, Search
from engine.model import IsingModel
from engine.progress import Job
from engine.runtime.arrays import Floats, Indices
from engine.runtime.atomic import atomic_write
from isingtui.explorer.preferences import data_folder, keep_latest

HARDER = 10
"""The factor by which each search of a model raises the work of the one before."""
KEPT = 100
"""The models whose answers stay in the data folder."""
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

    @property
    def file(self) -> Path:
        """Named by terms in single precision, which hides the rounding by which like problems differ."""
        digest = hashlib.sha256(ascii(sorted(self.clamps.items())).encode())
        for array in self.first, self.second, self.terms.astype(np.float32):
            digest.update(array.tobytes())
        return data_folder() / "searches" / digest.hexdigest()[:32]


class _Stored(msgspec.Struct):
    terms: bytes
    unit: float
    state: bytes
    energy: float
    standing: tuple[bool, float, str, int, int, tuple[str, ...]]
    """The fields of `GroundStates` from `proven` to `notes`."""
    work: float


class _Made(NamedTuple):
    problem: _Problem
    best: GroundStates
    work: float
    """The last `max_work`."""

    def store(self) -> None:
        """A home that cannot be written is no reason to fail. The checksum of zlib tells of damage."""
        (problem, best, work), path = self, self.problem.file
        standing = best.proven, best.lower_bound, best.algorithm, best.found, best.runs, best.notes
        terms, state = problem.terms.tobytes(), best.states[0].tobytes()
        stored = _Stored(terms, problem.unit, state, best.energies[0], standing, work)
        with suppress(OSError, EngineError):
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with atomic_write(path) as file:
                file.write(zlib.compress(msgspec.msgpack.encode(stored, enc_hook=np.generic.item), 1))
            keep_latest(path.parent, KEPT)

    @classmethod
    def stored(cls, problem: _Problem) -> "_Made | None":
        try:
            kept = msgspec.msgpack.decode(zlib.decompress(problem.file.read_bytes()), type=_Stored)
        except (OSError, zlib.error, msgspec.DecodeError):
            return None
        best = GroundStates(np.frombuffer(kept.state, np.int8)[None], np.array([kept.energy]), *kept.standing)
        searched = problem._replace(terms=np.frombuffer(kept.terms), unit=kept.unit)
        return cls(searched, best, kept.work) if searched.is_like(problem) else None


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

    def recall(self, model: IsingModel) -> bool:
        """Take in what an earlier explorer found, and say if there was any. Call it off the UI thread."""
        if made := None if self._like(model) else _Made.stored(_Problem.of(model)):
            self._made, self._answers = [*self._made, made], WeakKeyDictionary()
        return made is not None

    def search(self, model: IsingModel, job: Job) -> GroundStates:
        """As the command `ground-state` does, and then harder each time."""
        self.recall(model)
        problem, before = _Problem.of(model), self._like(model)
        work = min(HARDER * before.work, MOST_WORK) if before else Search().max_work
        best = engine.ground_state(
            model, workers=job.workers, on_progress=job.on_progress, cancel=job, max_work=work
        )
        if before and not best.proven and before.best.energies[0] < best.energies[0]:
            best = before.best
        others = [made for made in self._made if not made.problem.is_like(problem)]
        (latest := _Made(problem, best, work)).store()
        self._made, self._answers = [*others, latest], WeakKeyDictionary({model: best})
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
