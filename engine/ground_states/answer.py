"""What `ground_state` returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.display import Displayed, Table, Tables
from engine.runtime.arrays import Floats, Spins
from engine.wording import counted


@dataclass(frozen=True, eq=False, repr=False)
class GroundStates(Displayed):
    """The lowest states that were found, and what is known of them."""

    states: Spins
    """Distinct rows of ±1."""
    energies: Floats
    """Rising, as `model.energy` gives them."""
    proven: bool
    """Whether no other state is lower than any of these, but for rounding."""
    lower_bound: float
    """No state has a lower energy."""
    algorithm: str
    found: int = 0
    """Of the `runs`, those that reached the lowest energy by themselves."""
    runs: int = 0
    """Independent runs of annealing; 0 where none was needed."""
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    labels: Sequence[str] | range = ()
    """The model's `names`."""

    def _headline(self) -> str:
        count, n = self.states.shape
        phrases = [
            f"{counted(count, 'state')} of {counted(n, 'spin')}",
            f"energy {'from ' * (count > 1)}{self.energies[0]:z.10g}",
            "proven" if self.proven else f"NOT proven, lower bound {self.lower_bound:z.10g}",
        ]
        return ", ".join([*phrases, self.algorithm, f"{self.seconds:.2g} s"])

    def _tables(self) -> Tables:
        return {"states": lambda: Table(self.labels, self.states, self.energies.tolist(), "energy")}
