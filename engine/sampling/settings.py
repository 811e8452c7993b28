"""Settings of the samplers."""

from typing import Annotated, Literal

from engine.settings import About, Instance, Seed, SeededSettings, Settings, SolverSeed


class Glauber(SeededSettings, frozen=True):
    chains: Annotated[int, About("Independent chains.", low=1, high=10**7, step=64)] = 256
    sweeps: Annotated[int, About("Passes over all spins in each chain.", low=1, high=10**9, step=100)] = 200


class Tempering(SeededSettings, frozen=True):
    precision: Annotated[
        float, About("Relative error asked of the specific heat, as four standard errors.", above=0, below=1)
    ] = 0.02
    max_work: Annotated[
        float | None, About("Spin updates allowed; by default, about a CPU minute's worth.", above=0)
    ] = None


class Sampling(Settings, frozen=True):
    count: Annotated[
        int | None, About("States to draw; by default 256. For a time series, its chains.", low=1, high=10**7)
    ] = None
    sampler: Annotated[
        Literal["auto", "exact", "tensor", "glauber", "tempering"],
        About("auto takes the most exact one that is affordable and passes its checks."),
    ] = "auto"
    chains: Annotated[int | None, About("Glauber chains, each for one state.", low=1, high=10**7)] = None
    sweeps: Annotated[
        int | None, About("Glauber sweeps before a state; by default 200.", low=1, high=10**9)
    ] = None
    steps: Annotated[int | None, About("States of each chain, in a time series.", low=1, high=10**9)] = None
    every: Annotated[int, About("Sweeps between the states of a time series.", low=1, high=10**9)] = 1
    max_work: Annotated[float | None, About("The budget of tensor and of tempering.", above=0)] = None
    seed: Seed = 0
    instance: Instance = 0
    solver_seed: SolverSeed = None

    @property
    def states(self) -> int:
        """At one time. A time series has one chain, unless more are asked for."""
        return self.count or self.chains or (1 if self.steps else Glauber().chains)
