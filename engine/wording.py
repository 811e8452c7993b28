"""Counts, quotations and lists, as messages and notes word them."""

from collections.abc import Iterable, Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(text: str) -> str:
    """A piece of a file, fit to quote in a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def named(labels: Sequence[str], most: int = 6) -> str:
    """Some labels, for a sentence."""
    rest = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(shown, labels[:most])) + rest or "nothing"


def either(choices: Iterable[str]) -> str:
    """As in "a, b or c"."""
    return " or ".join(", ".join(choices).rsplit(", ", 1))
