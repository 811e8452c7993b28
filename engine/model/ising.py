"""The Ising model."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from engine.errors import ModelError
from engine.model.basis import STATES, Basis
from engine.model.couplings import canonical_edges, edges_of_matrix, real_number, real_numbers
from engine.model.edges import Edges, require_size
from engine.model.labels import Labels, checked_labels, is_labelled, matched_matrix, matched_vector
from engine.runtime.arrays import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array, sparray, spmatrix


@dataclass(frozen=True, init=False, repr=False, eq=False)
class IsingModel:
    """p(x) = exp(Σ_{i<j} w_ij x_i x_j + Σ_i θ_i x_i + offset) / Z, with x_i = ±1. Immutable.

    `w` is dense or sparse, and either symmetric or one triangle, with a zero diagonal. `theta` is one field
    for each spin, or one number for all. pandas objects are matched by their labels, which the model keeps.

    >>> IsingModel([[0, 0.5], [0.5, 0]], [0.1, 0.0], labels=["a", "b"]).clamped({"b": -1})
    IsingModel(2 spins, 1 edge, 1 clamped)
    """

    edges: Edges
    weights: Floats
    """The coupling on each edge. None is zero."""
    fields: Floats
    offset: float
    origin: str
    """How the model's file was read; empty if it has none."""
    spins: Basis
    """How clamps, tables and files write a state: "pm1" or "01". The arrays are for ±1 either way."""
    _labels: Labels | None
    _clamps: dict[int, int]

    def __init__(
        self,
        w: "ArrayLike | sparray[Any, Any] | spmatrix[Any]",
        theta: ArrayLike = 0.0,
        offset: float = 0.0,
        labels: Iterable[object] | None = None,
    ) -> None:
        if is_labelled(w) and len(shape := np.shape(w)) == 2 and shape[0] == shape[1]:  # type: ignore[arg-type]
            w, labels = matched_matrix(w, None if labels is None else checked_labels(labels, shape[0]))
        self._fill(*edges_of_matrix(w), theta, offset, labels)

    @classmethod
    def from_edges(
        cls,
        n: int,
        first: ArrayLike,
        second: ArrayLike,
        weights: ArrayLike,
        theta: ArrayLike = 0.0,
        offset: float = 0.0,
        labels: Iterable[object] | None = None,
    ) -> Self:
        """A model from a list of edges in any order and direction. Repeated edges add up."""
        require_size(n)
        return cls.__new__(cls)._fill(*canonical_edges(n, first, second, weights), theta, offset, labels)

    @classmethod
    def on_edges(cls, edges: Edges, weights: Floats, theta: ArrayLike = 0.0, offset: float = 0.0) -> Self:
        """A model on edges that are already in order, which saves sorting them."""
        return cls.__new__(cls)._fill(edges, weights, theta, offset, None)

    def _fill(
        self, edges: Edges, weights: Floats, theta: ArrayLike, offset: float, labels: Iterable[object] | None
    ) -> Self:
        if edges.n < 1:
            raise ModelError("A model needs at least one spin.")
        names = None if labels is None else checked_labels(labels, edges.n)
        if is_labelled(theta) and np.size(theta) == max(np.shape(theta)) == edges.n:
            theta, names = matched_vector(theta, names, edges.n)
        weights, fields = real_numbers(weights, "w"), real_numbers(theta, "theta")
        if fields.ndim == 0:
            fields = np.full(edges.n, fields)
        if fields.size != edges.n or edges.n not in fields.shape:
            raise ModelError(f"theta has shape {fields.shape}. Give one field for each of {edges.n} spins.")
        if np.count_nonzero(weights) < len(weights):
            kept = weights != 0
            edges, weights = Edges(edges.n, edges.first[kept], edges.second[kept]), weights[kept]
        self.__setstate__(
            {
                "edges": edges,
                "weights": weights,
                "fields": fields.ravel(),
                "offset": real_number(offset, "offset"),
                "origin": "",
                "spins": "pm1",
                "_labels": names,
                "_clamps": {},
            }
        )
        return self

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        """Freeze the arrays, also after a trip to another process: kernels are compiled for frozen ones."""
        self.__dict__.update(state)
        for array in (self.edges.first, self.edges.second, self.weights, self.fields):
            array.setflags(write=False)

    def _with(self, **changes: object) -> Self:
        copy = type(self).__new__(type(self))
        copy.__setstate__({name: getattr(self, name) for name in self.__dataclass_fields__} | changes)
        return copy

    @property
    def n(self) -> int:
        return self.edges.n

    @cached_property
    def couplings(self) -> "csr_array[np.float64]":
        """w, as a symmetric sparse matrix."""
        matrix = self.edges.sparse(self.weights)
        for array in (matrix.data, matrix.indices, matrix.indptr):
            array.setflags(write=False)
        return matrix

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The spins' names, or their numbers if they were given none."""
        return self._labels or tuple(map(str, range(self.n)))

    @property
    def labelled(self) -> bool:
        return self._labels is not None

    @property
    def clamps(self) -> Mapping[int, int]:
        """The value, +1 or −1, of each clamped spin, in either basis."""
        return MappingProxyType(self._clamps)

    def scaled(self, beta: float) -> Self:
        """The model with w, θ and the offset multiplied by `beta`."""
        factor = real_number(beta, "beta")
        plain = self.on_edges(self.edges, factor * self.weights, factor * self.fields, factor * self.offset)
        return plain._with(origin=self.origin, spins=self.spins, _labels=self._labels, _clamps=self._clamps)

    def clamped(self, values: Mapping[int, int | None] | Mapping[str, int | None]) -> Self:
        """The model with spins, by number or by label, held at +1 or −1; or at 1 or 0, if `spins` is "01".

        None frees a spin, as does 0 for a clamped spin of a ±1 model. Z then sums over the other spins alone,
        so Z(clamped) / Z is the probability of those values.
        """
        asked: dict[int, int] = {}
        for spin, value in values.items():
            index = self.index(spin)
            if value is None or (value == 0 and self.spins == "pm1" and index in self._clamps):
                state = 0
            elif value in (1, -1) or (value == 0 and self.spins == "01"):
                state = 1 if value == 1 else -1
            else:
                states = " or ".join(STATES[self.spins].values())
                raise ModelError(f"Spin {spin!r} can be clamped to {states}, not {value!r}. None frees it.")
            if asked.setdefault(index, state) != state:
                raise ModelError(f"Spin {spin!r} is given two values. Keep one.")
        return self._with(_clamps={k: state for k, state in sorted((self._clamps | asked).items()) if state})

    def with_spins(self, spins: Basis) -> Self:
        """The same distribution and arrays, with its states written as ±1 ("pm1") or as 0 and 1 ("01")."""
        if spins not in STATES:
            raise ModelError(f'spins must be "pm1" or "01", not {spins!r}.')
        return self._with(spins=spins)

    def described(self, origin: str) -> Self:
        return self._with(origin=origin)

    def index(self, spin: int | str) -> int:
        """The position of a spin given by its label (a string) or its number."""
        if isinstance(spin, str):
            for label in (spin, unicodedata.normalize("NFC", spin)):
                if label in self.labels:
                    return self.labels.index(label)
        if isinstance(spin, Integral) and 0 <= int(spin) < self.n:
            return int(spin)
        raise ModelError(f"There is no spin {spin!r}. They run from {self.labels[0]} to {self.labels[-1]}.")

    def summary(self) -> list[str]:
        """The model's size, in a few phrases."""
        counts = {"spin": self.n, "edge": self.edges.size}
        phrases = [f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items()]
        return [*phrases, f"{len(self._clamps):,} clamped"] if self._clamps else phrases

    def __repr__(self) -> str:
        return f"IsingModel({', '.join(self.summary())})"


def require_model(model: object) -> IsingModel:
    if not isinstance(model, IsingModel):
        raise ModelError(
            f"Expected an IsingModel, not {type(model).__name__}. "
            "Make one with engine.generate, engine.load or engine.IsingModel."
        )
    return model
