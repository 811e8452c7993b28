"""A text of numbers split by any white space, as in UAI and libDAI files."""

import re

import numpy as np
from numpy.typing import NDArray

from engine.errors import FileError
from engine.formats.source import Source, chunks, lines_in
from engine.formats.tables.numerals import floats
from engine.runtime.arrays import Floats, Integers
from engine.wording import shown

_COMMENT = re.compile("#.*")


def uncommented(text: str) -> str:
    return _COMMENT.sub("", text) if "#" in text else text


class Tokens:
    """All the numbers of `text`, in one array. Lines are counted only when an error needs one."""

    def __init__(self, source: Source, text: str) -> None:
        self.source, self._text = source, text
        parts: list[Floats] = []
        for chunk in chunks(text):
            words = chunk.split()
            try:
                parts.append(floats(words))
            except ValueError:
                parts.append(np.fromiter(map(_number_or_nan, words), np.float64, len(words)))
                break
        self.values = np.concatenate(parts)
        self.refuse(~np.isfinite(self.values), 0, "{} is not a finite number.")

    def __len__(self) -> int:
        return len(self.values)

    def small_counts(self) -> bytes:
        """The values as bytes, which Python walks fastest. 255 is any other value, or the end."""
        counts = self.values.clip(0, 255).astype(np.uint8)
        counts[counts != self.values] = 255
        return counts.tobytes() + b"\xff" * 16

    def count(self, position: int, what: str) -> int:
        """The whole number at `position`."""
        self.require(position + 1, what)
        return int(self.whole(np.array([position]), what)[0])

    def whole(self, positions: Integers, what: str) -> Integers:
        values = self.values[positions]
        wrong = (values < 0) | (values > 2**53) | (values != np.floor(values))
        self.refuse(wrong, positions, f"{what} must be a whole number from 0 to 2^53, not {{}}.")
        return values.astype(np.int64)

    def require(self, length: int, what: str) -> None:
        if len(self) < length:
            raise self.error(len(self) - 1, f"the file ends before {what}. It may have been cut short.")

    def require_end(self, length: int, what: str) -> None:
        """Refuse a file that does not end after `length` numbers, which complete `what`."""
        self.require(length, f"the end of {what}")
        if len(self) > length:
            raise self.error(length, f"there is more after {what}. Check the counts above.")

    def refuse(self, wrong: NDArray[np.bool_], positions: Integers | int, cause: str) -> None:
        """Blame the first wrong token, which takes the place of {} in `cause`.

        `positions` gives each token's position, or the first's if they follow one another.
        """
        if wrong.any():
            first = int(wrong.argmax())
            position = positions + first if isinstance(positions, int) else int(positions.flat[first])
            raise self.error(position, cause.format(shown(self.locate(position)[1])))

    def error(self, position: int, cause: str) -> FileError:
        return self.source.error(cause, self.locate(position)[0])

    def locate(self, position: int) -> tuple[int, str]:
        """A token's line, and its spelling."""
        for number, words in enumerate(map(str.split, lines_in(self._text)), 1):
            if 0 <= position < len(words):
                return number, words[position]
            position -= len(words)
        return 1, ""


def _number_or_nan(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan
