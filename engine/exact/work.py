"""What a route is, and the unit in which routes are compared.

Work is counted, never timed, so the same route is taken on every run. The counts are weighted so that an
operation takes about as long on every route.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np

from engine.exact.settings import Exact
from engine.model import IsingModel
from engine.progress import Job
from engine.result import Result
from engine.runtime.arrays import Spins

SECONDS_PER_OPERATION = 1e-10
"""The unit is one state of an enumeration: four flops in BLAS, on one core."""
CALL = 2e6
"""The Python around one small solve: 0.2 ms."""
DRAW_WORK = 150
"""One spin of one draw: a random number, and the look-up or the tanh that it is compared with. 15 ns."""
MAX_WIDTH = 50
"""Offsets into tables are summed as doubles, which count exactly up to 2⁵³."""
HOPELESS = 5e16
"""The work of one table of `MAX_WIDTH`: CPU months. Elimination is not planned past it."""

Advance: TypeAlias = Callable[[float], None]
"""Hears of work done."""


class Forecast(NamedTuple):
    work: float
    finished: bool = True
    """False if planning was given up, so that `work` is only what was certain by then."""
    cramped: bool = False
    """Whether more memory would save work."""


class Route(Protocol):
    """A way to the exact answer on one graph."""

    @property
    def bytes(self) -> float:
        """The memory of one worker."""

    def work(self, settings: Exact) -> float: ...
    def solve(self, model: IsingModel, settings: Exact, job: Job) -> Result: ...


@runtime_checkable
class DrawingRoute(Route, Protocol):
    """A route that also gives independent states, one in each row."""

    def draw_work(self, count: int) -> float: ...
    def draw(self, model: IsingModel, count: int, rng: np.random.Generator, job: Job) -> Spins: ...


def threads_within(job: Job, room: float, each: float) -> int:
    """How many runs of `each` bytes can go side by side."""
    return int(max(1, min(job.workers, room / each)))


def meter(job: Job, stage: str, total: float) -> Advance:
    """Reports the work done so far as a share of `total`."""
    done = 0.0

    def advance(work: float) -> None:
        nonlocal done
        done += work
        job.report(stage, min(done / total, 1.0))

    return advance
