"""Counted edge lists, as in G-set, Biq Mac and QOBLIB: a line `n m`, then m rows `i j weight`."""

import numpy as np

from engine.formats.source import Source
from engine.formats.tables.entries import Entries
from engine.formats.tables.numerals import whole_number
from engine.formats.tables.table import InputTable
from engine.formats.terms import CONVENTIONS
from engine.model import IsingModel
from engine.wording import counted

_QUBOS = {
    "pairs=twice": "Biq Mac, QOBLIB: minimise sᵀQs",
    "pairs=twice maximize=true": "MQLib, OR-Library: maximise sᵀQs",
    "pairs=once": "minimise the sum of the entries as listed",
}


def counts(cells: list[str]) -> tuple[int, int] | None:
    """n and m, if `cells` can be the first line. Some collections put a third word on it."""
    if len(cells) not in (2, 3) or not all(cell.isascii() and cell.isdigit() for cell in cells[:2]):
        return None
    n, m = (10**18 if (number := whole_number(cell)) is None else number for cell in cells[:2])
    return (n, m) if n else None


def read(source: Source) -> IsingModel:
    table = InputTable(source)
    table.take_header_for_title()
    line, cells = table.sample[0]
    if not (sizes := counts(cells)):
        raise source.error("a counted edge list starts with the numbers of spins and of edges.", line)
    n, m = sizes
    source.require_size(n, m, line)
    entries = Entries.of(table, skip=1)
    if (found := len(entries.lines)) != m:
        raise source.error(
            f"line {line} announces {counted(m, 'edge')}, but the file has {found:,}."
            + (" It may have been cut short." if found < m else ""),
            int(entries.lines[min(m, found - 1)]) if found else line,
        )
    entries = entries.among(0 if entries.names[:1] == ["0"] else 1, n)
    if source.reading.convention == "auto":
        loops = (entries.first == entries.second).any()  # which no max-cut graph has
        names = (name for name in CONVENTIONS if not (loops and name == "maxcut"))
        choices = {f"convention={name}": CONVENTIONS[name] for name in names}
        raise source.question("max-cut, QUBO and Ising collections share this layout. Which is it?", choices)
    if source.reading.convention == "qubo" and source.reading.pairs == "auto" and _is_triangle(entries):
        raise source.question("this lists each pair in one order, and collections differ on it.", _QUBOS)
    table.account_for_skipped_lines()
    return entries.without_repeats().terms().model(source, table.remarks)


def _is_triangle(entries: Entries) -> bool:
    """Whether there are pairs, and none comes in both orders."""
    pairs, n = entries.first != entries.second, len(entries.names)
    first, second = entries.first[pairs], entries.second[pairs]
    return bool(pairs.any()) and not np.isin(first * n + second, second * n + first).any()
