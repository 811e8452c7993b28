"""Checks on the names in an edge table, where any slip would make a spin of its own."""

from collections.abc import Sequence

import numpy as np

from engine.formats.tables.cells import folded
from engine.formats.tables.entries import Entries
from engine.formats.tables.numerals import is_missing, is_number, whole_number
from engine.wording import shown


def checked_names(entries: Entries, headed: bool) -> Entries:
    """The entries with one spin for each name. `headed` says that a header vouches for the columns."""
    reading = entries.source.reading
    if reading.format != "edges" and not reading.columns:
        _require_real_names(entries, headed)
    return entries if reading.case == "keep" else _regardless_of_case(entries)


def stand_as_written(labels: Sequence[str]) -> bool:
    """Whether an edge table with these labels reads back in this order, and with no question."""
    if not any(map(is_number, labels)):
        return len(set(map(folded, labels))) == len(labels)
    digits = "".join(labels)
    if not (digits.isascii() and digits.isdigit() and max(map(len, labels)) <= 18):
        return False
    return list(map(str, sorted(set(map(int, labels))))) == list(labels)


def _require_real_names(entries: Entries, headed: bool) -> None:
    """Among numbers, a name or two may be a gap, a slip or a title. Other numbers may be values."""
    names, odd = entries.names, []
    for spin, name in enumerate(names):
        if not is_number(name):
            odd.append(spin)
            if len(odd) > 2:
                return
    if len(odd) == len(names) or (headed and not odd):
        return
    uses = np.bincount(np.concatenate([entries.first, entries.second]))
    title = not headed and odd == [0, 1] and uses[0] == uses[1] == 1
    for spin in odd or [spin for spin, name in enumerate(names) if whole_number(name) is None]:
        slip = len(odd) == 1 and uses[spin] == 1 and any(map(str.isdigit, names[spin]))
        if not odd or title or slip or is_missing(names[spin]):
            raise entries.source.error(
                f"{shown(names[spin])} is not a spin's number. "
                + ("If this is a title, start it with #. " if title else "")
                + "To read the identifiers as names, add format=edges.",
                entries.line_of(spin),
            )


def _regardless_of_case(entries: Entries) -> Entries:
    names, source = entries.names, entries.source
    keys = list(map(folded, names))
    if len(set(keys)) == len(keys):
        return entries
    places: dict[str, int] = {}
    firsts = np.array([places.setdefault(key, spin) for spin, key in enumerate(keys)])
    if source.reading.case == "auto":
        spin = int((firsts != np.arange(len(names))).argmax())
        earlier = f"{shown(names[firsts[spin]])} on line {entries.line_of(firsts[spin])}"
        raise source.question(
            f"{shown(names[spin])} differs from {earlier} only in case, encoding or punctuation.",
            {"case=ignore": "they are one spin", "case=keep": "they are two spins"},
            entries.line_of(spin),
        )
    source.notes.append("case ignored")
    kept, spins = np.unique(firsts, return_inverse=True)
    return entries.renumbered(spins, [names[spin] for spin in kept])
