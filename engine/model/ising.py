"""The Ising model."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from engine.errors import ModelError
from engine.model.basis import STATES, Basis
from engine.model.couplings import MAX_STRENGTH, canonical_edges, edges_of_matrix, real_number, real_numbers
from engine.model.edges import Edges, require_size
from engine.model.labels import Labels, checked_labels, is_labelled, matched_matrix, matched_vector
from engine.model.states import checked_states
from engine.runtime.arrays import Floats
from engine.settings import TEMPERATURE

if TYPE_CHECKING:
    from scipy.sparse import csr_array, sparray, spmatrix

_BLOCK_ENTRIES = 1 << 20
"""The states whose energies are found together take 8 MB as doubles."""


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
    temperature: float
    """The T by which the weights, fields and offset have been divided already."""
    origin: str
    """How the model's file was read; empty if it has none."""
    spins: Basis
    """How clamps, tables and files write a state: "pm1" or "01". The arrays are for ±1 either way."""
    _layout: Callable[[], ArrayLike] | None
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
                "temperature": 1.0,
                "origin": "",
                "spins": "pm1",
                "_layout": None,
                "_labels": names,
                "_clamps": {},
            }
        )
        return self

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        """Freeze the arrays, also after a trip to another process: kernels are compiled for frozen ones."""
        self.__dict__.update(state)
        self.edges.freeze()
        self.weights.setflags(write=False)
        self.fields.setflags(write=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def _with(self, **changes: object) -> Self:
        copy = type(self).__new__(type(self))
        copy.__setstate__(self.__getstate__() | changes)
        return copy

    def _with_terms(self, weights: Floats, fields: Floats, offset: float, temperature: float) -> Self:
        new = self.on_edges(self.edges, weights, fields, offset)
        return self._with(
            edges=new.edges,
            weights=new.weights,
            fields=new.fields,
            offset=new.offset,
            temperature=temperature,
        )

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

    @cached_property
    def layout(self) -> Floats | None:
        """Where the spins lie, as one row of coordinates for each; None if the model has no geometry."""
        if self._layout is None:
            return None
        coordinates = real_numbers(self._layout(), "layout")
        if coordinates.ndim != 2 or len(coordinates) != self.n or not coordinates.size:
            raise ModelError(
                f"layout has shape {coordinates.shape}. Give a row of coordinates for each of {self.n} spins."
            )
        coordinates.setflags(write=False)
        return coordinates

    @property
    def labelled(self) -> bool:
        return self._labels is not None

    @property
    def clamps(self) -> Mapping[int, int]:
        """The value, +1 or −1, of each clamped spin, in either basis."""
        return MappingProxyType(self._clamps)

    def energy(self, states: ArrayLike) -> float | Floats:
        """H(x) = −T·(Σ_{i<j} w_ij x_i x_j + Σ_i θ_i x_i + offset), so that p(x) = exp(−H(x)/T) / Z.

        For a model read from a QUBO or from dimod, this is the file's own energy. Clamps do not enter it.

        Parameters
        ----------
        states : array_like, shape (n,) or (..., n)
            Each spin as +1 or −1, whatever `spins` is. pandas objects are matched by their labels.

        Returns
        -------
        float or ndarray
            One energy for each state.

        Examples
        --------
        >>> model = IsingModel([[0, 1], [1, 0]], [0.5, 0])
        >>> model.energy([1, 1])
        -1.5
        >>> model.energy([[1, -1], [-1, -1]])
        array([ 0.5, -0.5])
        """
        checked = checked_states(states, self.n, self._labels)
        rows, length = checked.reshape(-1, self.n), max(1, _BLOCK_ENTRIES // self.n)
        exponents = np.empty(len(rows))
        for top in range(0, len(rows), length):
            x = rows[top : top + length].T.astype(np.float64, order="C")
            pairs = (x * np.asarray(self.couplings @ x)).sum(axis=0) / 2
            exponents[top : top + length] = pairs + self.fields @ x
        energies = 0.0 - self.temperature * (exponents + self.offset)
        return float(energies[0]) if checked.ndim == 1 else energies.reshape(checked.shape[:-1])

    def at_temperature(self, T: float) -> Self:  # noqa: N803
        """The Gibbs (Boltzmann) distribution p ∝ exp(−H/T) of the same energy H.

        Parameters
        ----------
        T : float
            The temperature, above 0. It replaces the model's own, which is 1 at first.

        Returns
        -------
        IsingModel
            With the weights, fields and offset of H divided by T.

        Examples
        --------
        >>> warm = IsingModel([[0, 1], [1, 0]]).at_temperature(4)
        >>> warm.temperature, warm.weights, warm.energy([1, 1])
        (4.0, array([0.25]), -1.0)
        """
        temperature = float(TEMPERATURE.check(T) or self.temperature)
        ratio = temperature / self.temperature
        largest = max(np.abs(self.weights).max(initial=0), np.abs(self.fields).max(), abs(self.offset))
        if not ratio or largest > MAX_STRENGTH * ratio:
            raise ModelError(f"T={temperature:g} takes this model's terms past {MAX_STRENGTH:g}. Raise T.")
        return self._with_terms(self.weights / ratio, self.fields / ratio, self.offset / ratio, temperature)

    def scaled(self, beta: float) -> Self:
        """The model with w, θ and the offset multiplied by `beta`."""
        factor = real_number(beta, "beta")
        return self._with_terms(
            factor * self.weights, factor * self.fields, factor * self.offset, self.temperature
        )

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

    def with_layout(self, coordinates: ArrayLike | Callable[[], ArrayLike]) -> Self:
        """The same model, with a place for each spin.

        Parameters
        ----------
        coordinates : array_like of shape (n, dimensions), or callable
            A function that returns them is called only if `layout` is read. It must be picklable.

        Returns
        -------
        IsingModel

        Examples
        --------
        >>> IsingModel([[0, 1], [1, 0]]).with_layout([[0, 0], [1, 0.5]]).layout.tolist()
        [[0.0, 0.0], [1.0, 0.5]]
        """
        if callable(coordinates):
            return self._with(_layout=coordinates)
        checked = self._with(_layout=lambda: coordinates).layout
        return self._with(_layout=partial(np.asarray, checked))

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
