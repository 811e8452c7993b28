"""A file's numbers as they are written, and the model that they stand for under a convention."""

from dataclasses import dataclass, replace

from engine.errors import SettingError
from engine.formats.source import Source
from engine.formats.tables.remarks import Remarks
from engine.formats.tables.vector import read_fields
from engine.model import IsingModel
from engine.model.basis import Basis, on_pm1
from engine.runtime.arrays import Floats, Integers

CONVENTIONS = {
    "maxcut": "a max-cut graph: w = −weight",
    "qubo": "a QUBO: p ∝ exp(−Σ Q s s), with s = 0 or 1",
    "coupling": "the numbers are w and θ",
    "energy": "p ∝ exp(−E): w and θ are the numbers negated",
}
SPINS = {"pm1": "±1 spins", "01": "0/1 variables"}

_NOTES = {"coupling": "couplings", "energy": "energies", "maxcut": "max-cut weights", "qubo": "QUBO"}


@dataclass(frozen=True)
class Terms:
    """Σ_e quadratic_e s_first(e) s_second(e) + Σ_i linear_i s_i + constant. Repeated pairs add up."""

    first: Integers
    second: Integers
    quadratic: Floats
    linear: Floats
    constant: float = 0.0
    labels: list[str] | None = None

    def model(self, source: Source, remarks: Remarks | None = None, usual: str = "coupling") -> IsingModel:
        """The model that the settings and the file's remarks make of these numbers."""
        reading, remarks = source.reading, remarks or Remarks(source, [])
        terms = replace(self, constant=self.constant + remarks.offset())
        convention = usual if reading.convention == "auto" else reading.convention
        implied: Basis = "01" if convention == "qubo" else "pm1"
        spins = remarks.spins() or (implied if reading.spins == "auto" else reading.spins)
        if convention in ("qubo", "maxcut") and spins != implied:
            raise SettingError(
                f"convention={convention} is on {SPINS[implied]}. Drop spins={spins}.", "spins"
            )
        if reading.maximize and convention not in ("energy", "qubo"):
            raise SettingError("maximize goes with convention=qubo or convention=energy.", "maximize")
        if reading.fields:
            if self.linear.any():
                raise source.error(f"it holds fields of its own. Drop them, or drop fields={reading.fields}.")
            terms = replace(terms, linear=read_fields(source, len(self.linear), self.labels))
        source.resolved.update(convention=convention, pairs="once")
        if reading.pairs != "auto":
            source.notes.append(f"pairs counted {reading.pairs}")
        if reading.pairs == "twice":
            terms = replace(terms, quadratic=2 * terms.quadratic)
        return remarks.clamped(terms.read_as(source, convention, spins))

    def read_as(self, source: Source, convention: str, spins: Basis) -> IsingModel:
        maximize, n = source.reading.maximize, len(self.linear)
        source.notes[:0] = [_NOTES[convention] + " to maximise" * maximize, SPINS[spins]]
        source.require_size(n, len(self.quadratic))
        w, theta, offset = self.quadratic, self.linear, self.constant
        if convention == "maxcut":
            w = -w
        elif convention != "coupling" and not maximize:
            w, theta, offset = -w, 0 - theta, 0 - offset  # −0.0 would be shown
        if spins == "01":
            w, theta, offset = on_pm1(self.first, self.second, w, theta, offset)
        model = IsingModel.from_edges(n, self.first, self.second, w, theta, offset, self.labels)
        return model.with_spins(spins)
