"""Numbers in the cells of a table, as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np

from engine.formats.source import Source
from engine.model.couplings import MAX_STRENGTH
from engine.runtime.arrays import Floats
from engine.wording import shown

NO_DIAGONAL = ("NA", "-", "–", "—")
"""What R and printed tables have where a spin meets itself."""

_NUMBER = re.compile(r"[-+−–]?(?:[0-9]+(?:[.,][0-9]+)*[.,]?|[.,][0-9]+)(?:[eE][-+−]?[0-9]+)?")
_WHOLE = re.compile(r"[-+]?[0-9]{1,18}(?:[.,]0+)?|[0-9](?:\.[0-9]+)?[eE]\+[0-9][0-9]")
# A comma that cannot be one between thousands, as that of 1,234 can.
_DECIMAL_COMMA = re.compile(r"(?m)^(?! *[-+−–]?[1-9][0-9]{0,2}(?:,[0-9]{3})+ *$)[^,\n]*,[^,.\n]*$")
_GROUPED = {
    "point": re.compile(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?"),
    "comma": re.compile(r"[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]*)?"),
}
_MARKS = {"point": ".", "comma": ","}
_THOUSANDS = {"point": ",", "comma": "."}
_MISSING = re.compile(r"(?i)[-+]?(?:nan|inf|infinity)|n/?a|null|none|#[a-z/0]+[!?]|#n/a|[-?]")
_JSON_FLOATS = msgspec.json.Decoder(list[float])
_MINUS = str.maketrans("−–", "--")


def floats(words: Sequence[str]) -> Floats:
    """The value of each word, or a ValueError."""
    with suppress(msgspec.DecodeError):  # JSON's spelling is the usual one, and is read four times as fast
        values = _JSON_FLOATS.decode(f"[{','.join(words)}]")
        if len(values) == len(words):
            return np.fromiter(values, np.float64, len(words))
    return np.fromiter(map(float, words), np.float64, len(words))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_missing(cell: str) -> bool:
    """Whether `cell` is what programs write where they have no number."""
    return _MISSING.fullmatch(cell) is not None


def counts_up(cells: list[str], n: int, starts: tuple[int, ...] = (0, 1)) -> bool:
    """Whether the cells merely number n rows or columns."""
    return len(cells) == n and any(cells == list(map(str, range(start, start + n))) for start in starts)


def whole_number(cell: str) -> int | None:
    """The value of 7, 7.0 or 7.000e+00, and None for anything that is not a whole number."""
    if not _WHOLE.fullmatch(cell := cell.strip()):
        return None
    if "e" not in cell.lower():
        return int(cell.replace(",", ".").partition(".")[0])
    return int(value) if (value := float(cell)).is_integer() and value < 2**53 else None


class Numerals:
    """Reads one file's numbers. The first that have a decimal mark settle it for the rest."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._mark: str = source.reading.decimal

    def read(self, cells: Sequence[str], lines: Sequence[int], per_line: int = 1) -> Floats:
        """The value of each cell. Each of `lines` has `per_line` of the cells."""
        text = "\n".join(cells)
        if self._mark == "auto" and ("," in text or "." in text):
            self._mark = "comma" if "," in text and _DECIMAL_COMMA.search(text) else "point"
            self._source.resolved["decimal"] = self._mark
            if self._mark == "comma":
                self._source.notes.append("decimal commas")
        if "_" not in text and not (self._mark == "comma" and "." in text):  # float() would let these by
            plain = [cell.replace(",", ".") for cell in cells] if self._mark == "comma" else cells
            with suppress(ValueError):
                values = floats(plain)
                if (np.abs(values) <= MAX_STRENGTH).all():
                    return values
        return np.array(
            [self._one(cell.strip(), lines[index // per_line]) for index, cell in enumerate(cells)]
        )

    def _one(self, cell: str, line: int) -> float:
        source, mark = self._source, "point" if self._mark == "auto" else self._mark
        if not is_number(cell):
            cause = f"{shown(cell)} is not a finite number." if cell else "a number is missing."
            raise source.error(cause, line)
        digits, thousands = cell.translate(_MINUS), _THOUSANDS[mark]
        if thousands in digits:
            if not _GROUPED[mark].fullmatch(digits):
                raise source.error(
                    f"{shown(cell)} is not a number with a decimal {mark}. Use one decimal mark throughout.",
                    line,
                )
            if source.reading.decimal == "auto" and sum(map(digits.count, ".,")) == 1:
                raise source.question(
                    f"the {thousands!r} in {shown(cell)} may be a decimal mark, or may mark thousands.",
                    {f"decimal={name}": f"{sign!r} is the decimal mark" for name, sign in _MARKS.items()},
                    line,
                )
        try:
            value = float(digits.replace(thousands, "").replace(",", "."))
        except ValueError:
            raise source.error(f"{shown(cell)} is not a number.", line) from None
        if abs(value) > MAX_STRENGTH:
            raise source.error(f"{shown(cell)} is past the limit of {MAX_STRENGTH:g} in size.", line)
        return value
