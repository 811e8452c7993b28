"""The `# name: value` lines of a table, which hold what its cells cannot."""

import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

from engine.formats.source import Source
from engine.formats.tables.cells import composed
from engine.formats.tables.numerals import Numerals
from engine.model import IsingModel
from engine.model.basis import STATES, Basis
from engine.wording import counted, shown

_NUMBER_ALONE = r'[ \t:=,;]+[-+−]?[.0-9][-+.,0-9e]*[ \t,;|"]*$'
_SYNONYMS = {"objectiveoffset": "offset", "constant": "offset", "clamps": "clamp"}
_BASES: dict[str, dict[str, Basis]] = {
    "spins": {"pm1": "pm1", "01": "01"},
    "vartype": {"spin": "pm1", "binary": "01"},
}


class Remarks:
    PATTERN = (
        r"(?i:(?:offset|clamps?|diagonal|identifiers|vartype|table rows)(?=[ \t]*[:=])|objectiveoffset\b"
        r"|clamp(?=[ \t]+\S+[ \t]+[-+]?[01]$)|vartype(?=[ \t]+(?:spin|binary)\b)"
        rf"|spins(?=[ \t]*[:=][ \t]*(?:01|pm1)\b)|(?:offset|constant|scale)(?={_NUMBER_ALONE})"
        r'|end(?=[ \t,;|"]*$))'
    )
    """A remark's name. Words that prose may start with count only before a value that suits them."""

    def __init__(self, source: Source, comments: list[tuple[int, str]]) -> None:
        self._source = source
        self._found: dict[str, list[tuple[int, str]]] = {}
        for line, comment in comments:
            if remark := re.match(rf'"?[#%]+[ \t]*({self.PATTERN})[ \t]*[:=]?(.*)', comment):
                name, value = remark[1].lower(), remark[2].strip(' \t,;|"')  # a spreadsheet pads the line
                self._found.setdefault(_SYNONYMS.get(name, name), []).append((line, value))

    def __contains__(self, name: str) -> bool:
        return name in self._found

    def choice(self, name: str, allowed: Sequence[str]) -> str | None:
        """The value of a remark that is one of a few words."""
        if name not in self:
            return None
        line, value = self._single(name)
        if value.lower() not in allowed:
            raise self._source.error(f"{name} must be {' or '.join(allowed)}, not {shown(value)}.", line)
        return value.lower()

    def spins(self) -> Basis | None:
        """The basis that the file states."""
        for name, bases in _BASES.items():
            if stated := self.choice(name, list(bases)):
                if (chosen := self._source.reading.spins) not in ("auto", bases[stated]):
                    raise self._source.error(f"it says {name}={stated}. Drop spins={chosen}.")
                return bases[stated]
        return None

    def require_whole(self, rows: int, last_line: int) -> None:
        """Refuse a table that states its length, unless it has that many `rows`, and the last one ends."""
        if "table rows" not in self:
            return
        stated, line = self._number("table rows"), self._single("table rows")[0]
        ended = self._source.text.count("\n") >= last_line
        if rows != stated or not ended:
            raise self._source.error(
                f"line {line} announces {counted(int(stated), 'row')}, but the file has "
                f"{rows - (not ended):,} whole. It may have been cut short. If you edited it, delete "
                "that line.",
                last_line,
            )

    def offset(self) -> float:
        source = self._source
        if "scale" in self and self._number("scale") != 1:
            cause = "programs differ on what a scale multiplies. Delete this line, and scale with beta=."
            raise source.error(cause, self._single("scale")[0])
        if "offset" not in self:
            return 0.0
        source.notes.append(f"offset from line {self._single('offset')[0]}")
        return self._number("offset")

    def clamped(self, model: IsingModel) -> IsingModel:
        if "clamp" not in self:
            return model
        spins = {label: spin for spin, label in enumerate(model.labels)}
        states = {"+1": 1, "1": 1, "-1": -1} | ({"0": -1} if model.spins == "01" else {})
        clamps: dict[int, int] = {}
        for line, remark in self._found["clamp"]:
            label, _, value = remark.rpartition(" ")
            if (spin := spins.get(composed(unquote(label.strip())))) is None or value not in states:
                cause = f"a clamp is a spin's label and {' or '.join(STATES[model.spins].values())}"
                raise self._source.error(f"{cause}, not {shown(remark)}.", line)
            if clamps.setdefault(spin, states[value]) != states[value]:
                raise self._source.error(f"{shown(label)} is clamped to both its states.", line)
        return model.clamped(clamps)

    def _number(self, name: str) -> float:
        line, value = self._single(name)
        # The mark is this line's own: a spreadsheet that rewrites the cells' marks leaves it alone.
        own = replace(self._source, notes=[], resolved={}) if "," in value else Source(self._source.path)
        return float(Numerals(own).read([value], [line])[0])

    def _single(self, name: str) -> tuple[int, str]:
        first, *others = self._found[name]
        if others:
            raise self._source.error(f"{name} was already given on line {first[0]}.", others[0][0])
        return first
