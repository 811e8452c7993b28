"""The Ising model."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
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
from engine.model.edges import Edges
from engine.model.labels import Labels, checked_labels, is_labelled, matched_matrix, matched_vector
from engine.model.states import checked_states
from engine.runtime.arrays import Floats
from engine.settings import TEMPERATURE
from engine.wording import counted

if TYPE_CHECKING:
    from scipy.sparse import csr_array, sparray, spmatrix

_BLOCK_ENTRIES = 1 << 20
"""The states whose energies are found together take 8 MB as doubles."""


@dataclass(frozen=True, init=False, repr=False, eq=False)
class IsingModel:
    """p(x) = exp(Σ_{i<j} w_ij x_i x_j + Σ_i θ_i x_i + offset) / Z, with x_i = ±1. Immutable.

    That is the Gibbs distribution of the model's `energy` at its `temperature`, and Z is the partition
    function. It is also called a Boltzmann machine, or a binary pairwise Markov random field.

    Parameters
    ----------
    w : array_like or sparse matrix, shape (n, n)
        The couplings: symmetric or one triangle, with a zero diagonal.
    theta : array_like or float
        One field for each spin, or one for all.
    offset : float
        A constant in the exponent. It moves log Z, and leaves p alone.
    labels : iterable, optional
        The spins' names. pandas objects bring their own, and are matched by them.

    Examples
    --------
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
    reading: Mapping[str, str]
    """The file settings that applied, each with the value that the reader chose for it, if it chose one."""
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
        """A model from a list of edges in any order and direction. Repeated edges add up.

        Parameters
        ----------
        n : int
            The number of spins.
        first, second : array_like of int
            The ends of each edge, from 0 to n − 1.
        weights : array_like
            The coupling on each edge.
        theta, offset, labels
            As for `IsingModel`.

        Returns
        -------
        IsingModel

        Examples
        --------
        >>> IsingModel.from_edges(3, [0, 2, 1], [1, 1, 0], [0.5, -1, 0.25]).weights
        array([ 0.75, -1.  ])
        """
        if not isinstance(n, Integral):
            raise ModelError(f"n must be an int, the number of spins, not {n!r}.")
        return cls.__new__(cls)._fill(*canonical_edges(n, first, second, weights), theta, offset, labels)

    @classmethod
    def on_edges(cls, edges: Edges, weights: Floats, theta: ArrayLike = 0.0, offset: float = 0.0) -> Self:
        """A model on edges that are already in order, which saves sorting them."""
        return cls.__new__(cls)._fill(edges, weights, theta, offset, None)

    @staticmethod
    def from_networkx(graph: Any, weight: str | None = "weight", field: str = "field") -> "IsingModel":
        """A model with a spin for each node of an undirected graph, labelled with the node as text.

        Parameters
        ----------
        graph : networkx.Graph or MultiGraph
        weight : str or None
            The edges' attribute that holds w. With None, or if no edge has any attribute, each w is 1.
        field : str
            The nodes' attribute that holds θ, which is otherwise 0.

        Returns
        -------
        IsingModel

        Examples
        --------
        >>> import networkx
        >>> IsingModel.from_networkx(networkx.petersen_graph())
        IsingModel(10 spins, 15 edges)
        """
        from engine.model.conversions import from_networkx

        return from_networkx(graph, weight, field)

    def to_networkx(self) -> Any:
        """The model as a graph.

        Returns
        -------
        networkx.Graph
            Edges have a `weight`, and nodes a `field` and any `clamp`. The graph has the `offset`,
            `temperature` and `spins`. `from_networkx` reads them all back.

        Examples
        --------
        >>> IsingModel([[0, 2], [2, 0]], labels="ab").to_networkx().edges["a", "b"]
        {'weight': 2.0}
        """
        from engine.model.conversions import to_networkx

        return to_networkx(self)

    @staticmethod
    def from_dimod(bqm: Any) -> "IsingModel":
        """The model whose `energy` is that of a dimod model, so that p ∝ exp(−energy).

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
            If it is BINARY, the model's `spins` are "01".

        Returns
        -------
        IsingModel

        Examples
        --------
        >>> import dimod
        >>> IsingModel.from_dimod(dimod.BQM.from_ising({}, {("a", "b"): 2})).energy([1, 1])
        2.0
        """
        from engine.model.conversions import from_dimod

        return from_dimod(bqm)

    def to_dimod(self) -> Any:
        """The model's `energy`, whatever its temperature, as a dimod model.

        Returns
        -------
        dimod.BinaryQuadraticModel
            BINARY if `spins` is "01". Clamped spins are fixed, and so are not among its variables.

        Examples
        --------
        >>> float(IsingModel([[0, 2], [2, 0]], labels="ab").to_dimod().energy({"a": 1, "b": 1}))
        -2.0
        """
        from engine.model.conversions import to_dimod

        return to_dimod(self)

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
                "reading": {},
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
    def _indices(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @property
    def names(self) -> Sequence[str] | range:
        """What pandas, networkx and dimod call the spins: their labels, or else their numbers as such."""
        return self._labels or range(self.n)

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
        checked = checked_states(states, self)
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
        """The model with w, θ and the offset, and so its energy, multiplied by `beta`.

        Parameters
        ----------
        beta : float
            The factor. To keep the energy, use `at_temperature`.

        Returns
        -------
        IsingModel

        Examples
        --------
        >>> IsingModel([[0, 1], [1, 0]]).scaled(3).energy([1, 1])
        -3.0
        """
        factor = real_number(beta, "beta")
        return self._with_terms(
            factor * self.weights, factor * self.fields, factor * self.offset, self.temperature
        )

    def clamped(self, values: Mapping[int, int | None] | Mapping[str, int | None]) -> Self:
        """The model conditioned on the values of some spins.

        Parameters
        ----------
        values : mapping
            From a spin's number or label to +1 or −1; or to 1 or 0, if `spins` is "01". None frees a spin,
            as does 0 for a clamped spin of a ±1 model.

        Returns
        -------
        IsingModel
            With the same spins. Its Z sums over the free ones alone, so Z(clamped) / Z is the probability of
            those values.

        Examples
        --------
        >>> dict(IsingModel([[0, 1], [1, 0]], labels="ab").clamped({"b": -1}).clamps)
        {1: -1}
        """
        if not hasattr(values, "items"):
            raise ModelError(f"Give clamps as in {{3: +1, 7: -1}}, not as a {type(values).__name__}.")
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
        """The same distribution and arrays, with its states written another way in clamps, tables and files.

        Parameters
        ----------
        spins : {"pm1", "01"}
            As ±1, or as 0 and 1.

        Returns
        -------
        IsingModel

        Examples
        --------
        >>> dict(IsingModel([[0, 1], [1, 0]]).with_spins("01").clamped({0: 0}).clamps)
        {0: -1}
        """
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

    def regarded_at(self, temperature: float) -> Self:
        """The same arrays, taken to have been divided by `temperature` already."""
        return self._with(temperature=TEMPERATURE.check(temperature))

    def described(self, origin: str, reading: Mapping[str, str] | None = None) -> Self:
        """The same model, with another `origin`, and perhaps another `reading`."""
        return self._with(origin=origin, reading=self.reading if reading is None else reading)

    def index(self, spin: int | str) -> int:
        """The position of a spin in the model's arrays.

        Parameters
        ----------
        spin : str or int
            Its label, or its number.

        Returns
        -------
        int

        Examples
        --------
        >>> IsingModel([[0, 1], [1, 0]], labels="ab").index("b")
        1
        """
        if isinstance(spin, str):
            for label in (spin, unicodedata.normalize("NFC", spin)):
                if label in self._indices:
                    return self._indices[label]
        if isinstance(spin, Integral) and 0 <= int(spin) < self.n:
            return int(spin)
        raise ModelError(f"There is no spin {spin!r}. They run from {self.labels[0]} to {self.labels[-1]}.")

    def summary(self) -> list[str]:
        """The model's size, in a few phrases."""
        phrases = [counted(self.n, "spin"), counted(self.edges.size, "edge")]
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
