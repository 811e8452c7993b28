"""A model, fields or observations from named arrays, as in a Matlab file or in an .npz that is not ours."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.errors import SettingError, suggestion
from engine.formats.matrices import Matrix, side_of_triangle
from engine.formats.source import Source
from engine.formats.tables.vector import as_vector
from engine.model import IsingModel
from engine.model.couplings import real_numbers
from engine.runtime.arrays import Floats
from engine.wording import named

_COUPLINGS, _FIELDS = ("w", "J"), ("th", "theta", "h")


@dataclass(frozen=True)
class Variables:
    source: Source
    shapes: Mapping[str, tuple[int, ...]]
    """The shape of each variable; () if it holds no numbers."""
    fetch: Callable[[str], Any]

    def model(self) -> IsingModel:
        source, (couplings, fields) = self.source, self._chosen()
        terms, offset = Matrix(source, self.fetch(couplings)).terms(), self._one_among(("offset",))
        if not (fields or source.reading.variable or source.reading.fields) and (
            vectors := [name for name in self._vectors(len(terms.linear)) if name != couplings]
        ):
            choices = {f"variable={couplings},{name}": f"{name} holds the fields" for name in vectors}
            choices[f"variable={couplings}"] = "no vector holds fields"
            raise source.question(f"{named(vectors)} may hold the fields.", choices)
        used = [name for name in (couplings, fields, offset) if name]
        source.notes.append(f"from {' and '.join(used)}")
        source.resolved["variable"] = ",".join(filter(None, (couplings, fields)))
        if unused := [name for name in self.shapes if name not in used]:
            source.notes.append(f"{named(unused)} not used")
        if fields:
            if terms.linear.any():
                raise source.error(
                    f"both {fields} and the diagonal hold fields. Add diagonal=ignore, or drop {fields}."
                )
            terms = replace(terms, linear=as_vector(source, self.fetch(fields), len(terms.linear), fields))
        if offset:
            if (constant := real_numbers(self.fetch(offset), offset)).size != 1:
                raise source.error(f"{offset} must be one number.")
            terms = replace(terms, constant=constant.item())
        return terms.model(source)

    def fields(self, n: int) -> Floats:
        """The fields, where they are all that is wanted of the file."""
        found = [name] if (name := self._one_among(_FIELDS)) else self._vectors(n)
        if len(found) != 1:
            raise self.source.error(
                f"it holds {named([*self.shapes], 12)}. Name the {n:,} fields th, theta or h."
            )
        return as_vector(self.source, self.fetch(found[0]), n, found[0])

    def observations(self) -> Any:
        """The table that `variable=` names, or else the only one."""
        told = self.source.reading.variable
        tables = [name for name, shape in self.shapes.items() if len(shape) == 2 <= min(shape)]
        if not (found := [told] if told else tables):
            raise self.source.error("it holds no table of numbers with rows and columns.")
        self._require(found)
        return self.fetch(self._only(found, "the data"))

    def _chosen(self) -> tuple[str, str | None]:
        """The names of the couplings and of the fields: as told, or the usual ones, or a lone matrix."""
        source = self.source
        told = [name.strip() for name in source.reading.variable.split(",", 1) if name.strip()]
        self._require(told)
        fields = told[1] if len(told) > 1 else self._one_among(_FIELDS)
        found = told[:1] or self._among(_COUPLINGS)
        found = found or [name for name, shape in self.shapes.items() if name != fields and _can_be_w(shape)]
        if not found:
            raise source.error(f"it has no square matrix. It holds {named([*self.shapes], 12)}.")
        squares = [name for name in found if _is_square(self.shapes[name])]
        return self._only(squares or found, "the couplings"), fields

    def _require(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.shapes:
                advice = suggestion(name, self.shapes)
                raise SettingError(f"{self.source.path} has no variable {name!r}. {advice}", "variable")

    def _only(self, found: Sequence[str], what: str) -> str:
        if len(found) > 1:
            choices = {f"variable={name}": f"of shape {self.shapes[name]}" for name in found}
            raise self.source.question(f"several variables may hold {what}.", choices)
        return found[0]

    def _among(self, known: Sequence[str]) -> list[str]:
        """Letter case counts only where it must: j is often an index."""
        found = [name for name in self.shapes if name in known]
        return found or [name for name in self.shapes if name.lower() in map(str.lower, known)]

    def _one_among(self, known: Sequence[str]) -> str | None:
        if len(found := self._among(known)) > 1:
            raise self.source.error(f"it holds both {found[0]} and {found[1]}, for one thing. Keep one.")
        return found[0] if found else None

    def _vectors(self, n: int) -> list[str]:
        return [name for name, shape in self.shapes.items() if n > 1 and shape in ((n,), (n, 1), (1, n))]


def _is_square(shape: tuple[int, ...]) -> bool:
    """Whether this is a square matrix, or a stack of them."""
    return len(shape) in (2, 3) and shape[1] > 1 and 0 in np.diff(shape)


def _can_be_w(shape: tuple[int, ...]) -> bool:
    return _is_square(shape) or (math.prod(shape) in shape and bool(side_of_triangle(math.prod(shape))))
