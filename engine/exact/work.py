"""What a route is, and the unit in which routes are compared.

Work is counted, never timed, so the same route is taken on every run. The counts are weighted so that an
operation takes about as long on every route.
"""

from typing import NamedTuple, Protocol

from engine.exact.settings import Exact
from engine.model import IsingModel
from engine.progress import Job
from engine.result import Result

SECONDS_PER_OPERATION = 1e-10
"""The unit is one state of an enumeration: four flops in BLAS, on one core."""
CALL = 2e6
"""The Python around one small solve: 0.2 ms."""
MAX_WIDTH = 50
"""Offsets into tables are summed as doubles, which count exactly up to 2⁵³."""
HOPELESS = 5e16
"""The work of one table of `MAX_WIDTH`: CPU months. Elimination is not planned past it."""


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


def lanes(job: Job, room: float, each: float) -> int:
    """How many runs of `each` bytes can go side by side."""
    return int(max(1, min(job.workers, room / each)))
