"""The lowest states, in the terms of the model's file: its labels, its basis, and its cut or objective."""

from typing import Any, NamedTuple

import numpy as np

from engine.formats.settings import Reading
from engine.ground_states.answer import GroundStates
from engine.model import IsingModel
from engine.request import Request
from isingtui.reports.solve_document import model_document
from isingtui.reports.spins import spin_column, state_column
from isingtui.reports.states import in_basis
from isingtui.tables import Column, TextTable

SHOWN_STATES = 10
"""The table of spins has a column for so many states, where they fit."""


class Objective(NamedTuple):
    """What a file asks to have optimised, which is shift + scale·H. Neither `beta` nor `T` enters it."""

    name: str = "energy"
    shift: float = 0.0
    scale: float = 1.0
    rounding: float = 0.0
    """A value this near a whole number is that number, so that a minimum of 0 does not show as 1e-16."""

    def at(self, energy: float) -> float:
        value = float(self.shift + self.scale * energy)
        return float(round(value)) if abs(value - round(value)) <= self.rounding else value

    def energy_at(self, value: float) -> float:
        return (value - self.shift) / self.scale


def objective(request: Request, model: IsingModel) -> Objective:
    """`model` is the one that `request` builds."""
    goal, reading = Objective(), request.model
    if isinstance(reading, Reading) and reading.beta:
        if reading.convention == "maxcut" and not model.fields.any():  # No edge is cut where all spins agree.
            scale = -0.5 / reading.beta
            goal = Objective("cut", -scale * float(model.energy(np.ones(model.n))), scale)
        elif reading.maximize or reading.convention == "qubo":
            goal = Objective("objective", 0.0, (-1 if reading.maximize else 1) / reading.beta)
    sizes = float(np.abs(model.weights).sum() + np.abs(model.fields).sum() + abs(model.offset))
    return goal._replace(rounding=2e-15 * abs(goal.scale) * model.temperature * sizes)


def best_value(lowest: GroundStates, goal: Objective) -> str:
    return f"{goal.name} {_number(goal.at(lowest.energies[0]))}"


def verdict(lowest: GroundStates, goal: Objective) -> str:
    """The best value, and what is known of it."""
    best = best_value(lowest, goal)
    extreme, beyond = ("Maximum", "above") if goal.scale < 0 else ("Minimum", "below")
    if lowest.lower_bound == lowest.energies[0]:
        return f"{extreme} {best}, proven"
    return f"Best {best}, and none is {beyond} {_number(goal.at(lowest.lower_bound))}"


def levels_table(lowest: GroundStates, goal: Objective) -> TextTable:
    columns = (
        Column("state", range(1, len(lowest.states) + 1), str, left=True),
        Column(goal.name, list(map(goal.at, lowest.energies)), _number),
        Column("spins unlike #1", (lowest.states != lowest.states[0]).sum(axis=1), str),
    )
    return TextTable("Best states" if lowest.proven else "Best states found", columns)


def states_table(model: IsingModel, lowest: GroundStates) -> TextTable:
    columns = (
        state_column(f"state #{rank + 1}" if len(lowest.states) > 1 else "value", model, state, rank)
        for rank, state in enumerate(lowest.states[:SHOWN_STATES])
    )
    return TextTable("Spins", (spin_column(model), *columns))


def document(model: IsingModel, request: Request, lowest: GroundStates, goal: Objective) -> dict[str, Any]:
    return {
        "model": model_document(model, request),
        **{name: value for name, value in vars(lowest).items() if name != "labels"},
        "states": in_basis(model, lowest.states),
        "objective": {
            "name": goal.name,
            "maximize": goal.scale < 0,
            "values": list(map(goal.at, lowest.energies)),
            "bound": goal.at(lowest.lower_bound),
        },
    }


def _number(value: float) -> str:
    """Ten digits, or all of a whole number."""
    return f"{value:z.0f}" if value.is_integer() else f"{value:.10g}"
