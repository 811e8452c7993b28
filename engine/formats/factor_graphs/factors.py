"""From tables of potentials to w, θ and the offset. State 0 is −1, and repeated factors multiply."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.errors import FileError
from engine.formats.factor_graphs.tokens import Tokens
from engine.model import IsingModel
from engine.runtime.arrays import Floats, Integers

_ROUNDING = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Factors:
    """Factors on at most two spins."""

    tokens: Tokens
    positions: Integers
    """Where each factor's table is among the tokens."""
    arities: Integers
    scopes: Integers
    """Two spins for each factor, of which the first `arity` count."""
    tables: Floats
    """Four potentials for each factor, of which the first 2^arity count. The last spin varies fastest."""

    def model(self, n: int, labels: list[int] | None = None) -> IsingModel:
        self._refuse((self.tables < 0).any(axis=1), "has a negative entry. Tables hold potentials, not logs.")
        self._refuse(~self.tables.any(axis=1), "is zero in every state, so Z = 0.")
        constant, single, pair = (self.arities == arity for arity in range(3))
        self._refuse(pair & (self.scopes[:, 0] == self.scopes[:, 1]), "names one variable twice.")
        self._refuse(
            pair & ~self.tables.all(axis=1),
            "has a zero in a pair table. That is a hard constraint, which no finite coupling gives.",
        )

        source = self.tokens.source
        source.notes.append("0/1 variables" if source.reading.spins == "01" else "state 0 as −1")

        # log ψ(x, y) = c + a x + b y + w x y, and the four terms are orthogonal.
        logs = np.log(self.tables[pair])
        mm, mp, pm, pp = logs.T
        first, second = self.scopes[pair].T
        weights = ((mm - mp) + (pp - pm)) / 4
        weights[np.abs(weights) <= _ROUNDING * np.abs(logs).mean(axis=1)] = 0  # a product table is no edge
        fields = np.zeros(n)
        fields += np.bincount(first, ((pp - mm) + (pm - mp)) / 4, n)
        fields += np.bincount(second, ((pp - mm) - (pm - mp)) / 4, n)

        # Where one state is ruled out, the other's potential is a constant.
        own = self.tables[single, :2]
        minus, plus = np.log(np.where(own == 0, own[:, ::-1], own)).T
        fields += np.bincount(self.scopes[single, 0], (plus - minus) / 2, n)

        offset = logs.sum() / 4 + (plus + minus).sum() / 2 + np.log(self.tables[constant, 0]).sum()
        model = IsingModel.from_edges(n, first, second, weights, fields, offset, labels)
        return model.clamped(self._clamps(single)).with_spins("01" if source.reading.spins == "01" else "pm1")

    def _clamps(self, single: NDArray[np.bool_]) -> dict[int, int]:
        spins = self.scopes[:, 0]
        up, down = (single & (self.tables[:, state] == 0) for state in range(2))
        self._refuse(
            down & np.isin(spins, spins[up]), "rules out the one state that another factor allows, so Z = 0."
        )
        return dict.fromkeys(spins[up].tolist(), 1) | dict.fromkeys(spins[down].tolist(), -1)

    def _refuse(self, wrong: NDArray[np.bool_] | np.bool_, cause: str) -> None:
        if wrong.any():
            factor = int(wrong.argmax())
            raise self.tokens.error(int(self.positions[factor]), f"factor {factor} {cause}")


def arity_error(tokens: Tokens, position: int, factor: int) -> FileError:
    """The error for a factor whose count of variables, at `position`, is not 0, 1 or 2."""
    arity = tokens.count(position, f"the number of variables of factor {factor}")
    return tokens.error(
        position, f"factor {factor} is on {arity} variables. An Ising model's are on one or two spins."
    )


def runs(starts: Integers, lengths: Integers, width: int) -> tuple[Integers, NDArray[np.bool_]]:
    """The positions in runs of at most `width` tokens, and where they go in an array with a row for each."""
    steps = np.arange(width)
    filled = steps < lengths[:, None]
    return (starts[:, None] + steps)[filled], filled
