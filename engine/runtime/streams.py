"""Random streams. One seed gives the model and the solvers streams that are independent of each other."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from engine.settings import SeededSettings

_MODEL, _SOLVER = range(2)


def model_stream(seed: int, instance: int) -> np.random.Generator:
    return _stream(seed, _MODEL, instance)


def solver_stream(settings: SeededSettings, *path: int) -> np.random.Generator:
    """A solver's stream. Each `path`, such as a population's number, is another independent one."""
    seed = settings.seed if settings.solver_seed is None else settings.solver_seed
    return _stream(seed, _SOLVER, settings.instance, *path)


def _stream(seed: int, *key: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(_CachedSeedSequence(seed, key)))  # type: ignore[arg-type]


class _CachedSeedSequence(ISpawnableSeedSequence):
    """`SeedSequence(seed, spawn_key=key)`, which remembers the hashing that a sweep repeats at each point.

    Hashing afresh takes 8 µs, three times in an instance of figure1, which takes 660 µs: 4%. Caching the
    `SeedSequence` itself would share its count of children, and `spawn` would not repeat.
    """

    def __init__(self, seed: int, key: tuple[int, ...]) -> None:
        self._seed, self._key = seed, key

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return _words(self._seed, self._key, n_words, dtype).copy()

    def spawn(self, n_children: int) -> Any:
        return self._parent.spawn(n_children)

    @cached_property
    def _parent(self) -> np.random.SeedSequence:
        return np.random.SeedSequence(self._seed, spawn_key=self._key)


@lru_cache(maxsize=256)
def _words(seed: int, key: tuple[int, ...], count: int, dtype: Any) -> Any:
    return np.random.SeedSequence(seed, spawn_key=key).generate_state(count, dtype)
