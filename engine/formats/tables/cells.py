"""Labels and numbers as they stand in the cells of a file."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import msgspec
from numpy.typing import NDArray

# A spreadsheet runs a cell that starts with one of = + - @, unless it is a plain number.
_FORMULA = re.compile(r"'*(?![-+]?[0-9]+(\.[0-9]+)?\Z)(\s*[-+=@]|[\t\r])")
_INVISIBLE = dict.fromkeys(map(ord, "\xad\u200b\u200e\u200f\u2060\ufeff"))
_BLOCK = 1 << 15


def text_cell(label: str) -> str:
    """`label`, behind an apostrophe if a spreadsheet would take it for a formula.

    >>> text_cell("=b"), text_cell("b"), text_cell("-1")
    ("'=b", 'b', '-1')
    """
    return f"'{label}" if _FORMULA.match(label) else label


def label_of(cell: str) -> str:
    """The inverse of `text_cell`, without the spaces around a cell."""
    cell = composed(cell.strip())
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def composed(label: str) -> str:
    """The one spelling of a name whose accents may be characters of their own, as macOS writes them."""
    return unicodedata.normalize("NFC", label)


def folded(label: str) -> str:
    """What labels have in common that differ only in case, encoding, spacing or a closing stop."""
    if not label.isascii():
        label = unicodedata.normalize("NFKC", label).translate(_INVISIBLE)
    return " ".join(label.casefold().rstrip(".,;").split())


def spelled(values: NDArray[Any]) -> list[str]:
    """Each number in the fewest digits that read back exactly. Text stays as it is."""
    items: list[Any] = values.tolist()
    if values.dtype == object:
        return items
    return msgspec.json.encode(items).decode()[1:-1].split(",")  # ten times as fast as repr


def lines_of(template: str, *columns: NDArray[Any]) -> Iterator[bytes]:
    """`template`, filled from each row of `columns`, in blocks."""
    for start in range(0, len(columns[0]), _BLOCK):
        cells = (spelled(column[start : start + _BLOCK]) for column in columns)
        yield "".join(map(template.format, *cells)).encode()
