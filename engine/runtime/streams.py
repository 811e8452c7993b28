"""Random streams. One seed gives the model and the solvers streams that are independent of each other."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence

from engine.settings import SeededSettings

_MODEL, _SOLVER = range(2)


def model_stream(seed: int, instance: int) -> np.random.Generator:
    return _stream(seed, _MODEL, instance)


def solver_stream(settings: SeededSettings, *path: int) -> np.random.Generator:
    """A solver's stream. Each `path`, such as a population's number, is another independent one."""
    seed = settings.seed if settings.solver_seed is None else settings.solver_seed
    return _stream(seed, _SOLVER, settings.instance, *path)


def _stream(seed: int, *key: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(_hashed(seed, key)))


class _Hashed(ISeedSequence):
    """A `SeedSequence` that has done its hashing. A sweep uses each one again at every point."""

    def __init__(self, seed: int, key: tuple[int, ...]) -> None:
        self._words = np.random.SeedSequence(seed, spawn_key=key).generate_state(4, np.uint64)

    def generate_state(self, n_words: int, dtype: Any = np.uint64) -> Any:
        return self._words


_hashed: Any = lru_cache(maxsize=256)(_Hashed)
