"""Settings of the search for ground states."""

from typing import Annotated, Literal

from engine.exact.settings import Exact, MemoryGb
from engine.settings import About, Instance, Seed, SeededSettings, Settings, SolverSeed

MOST_WORK = 1e16


class Search(Settings, frozen=True):
    count: Annotated[int, About("How many of the lowest states to find.", low=1, high=10_000)] = 1
    algorithm: Annotated[
        Literal["auto", "enumeration", "elimination", "annealing"],
        About("The route; auto takes a proof where one is within the budgets."),
    ] = "auto"
    max_work: Annotated[
        float,
        About(
            "Operations for a proof, and as many for annealing; 1e11 is about ten CPU seconds.",
            above=0,
            high=MOST_WORK,
        ),
    ] = 1e11
    memory_gb: MemoryGb = 1.0
    target: Annotated[float | None, About("Annealing stops as soon as the energy is this low.")] = None
    seed: Seed = 0
    instance: Instance = 0
    solver_seed: SolverSeed = None

    @property
    def seeds(self) -> SeededSettings:
        return SeededSettings(seed=self.seed, instance=self.instance, solver_seed=self.solver_seed)

    @property
    def room(self) -> float:
        """The bytes that tables may take."""
        return Exact(memory_gb=self.memory_gb).room
