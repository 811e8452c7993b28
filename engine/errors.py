"""What the engine raises. Each message names the cause and the way out."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

SIMILARITY = 0.75
"""The share of letters in which a misspelling matches its name: one wrong in four, but not one in three."""
SHORTEST_ABBREVIATION = 3


class EngineError(Exception):
    """Bad input, or work that the engine refuses."""


class ModelError(EngineError, ValueError):
    """The numbers given are not an Ising model."""


class SettingError(EngineError, ValueError):
    """A setting is unknown, or its value is not allowed. `setting` names it where one is to blame."""

    def __init__(self, message: str, setting: str | None = None) -> None:
        super().__init__(message)
        self.setting = setting


class SizeError(EngineError):
    """The work is past a limit or a budget, or outside what a method can do. Nothing was allocated."""


class PluginError(EngineError):
    """A user's own method or family cannot be loaded, raised, or returned nonsense."""


NO_ANSWER = (SizeError, PluginError)
"""What ends one method of a comparison, and leaves the others running."""


class FileError(EngineError):
    """A file cannot be read or written."""


class ObservationsError(FileError):
    """A table is not a model, and may be one of observations."""


class AmbiguityError(FileError):
    """A file has several readings. `choices` maps each answer, as `name=value`, to what it means."""

    def __init__(self, question: str, choices: Mapping[str, str]) -> None:
        super().__init__(question, dict(choices))
        self.question = question
        self.choices = dict(choices)

    def __str__(self) -> str:
        options = "; ".join(f"{answer} ({meaning})" for answer, meaning in self.choices.items())
        return f"{self.question} Add one of: {options}."


class CancelledError(Exception):
    """The work was stopped on request. Not an `EngineError`, since nothing was wrong."""


def suggestion(wrong: str, known: Iterable[str], otherwise: str = "") -> str:
    """The sentence that follows "no such name": the name that was misspelt or cut short, or else them all."""
    names = {name.lower().strip("-="): name for name in known}
    word = wrong.lower().strip("-=")
    nearest = (
        [name for name in names if len(word) >= SHORTEST_ABBREVIATION and name.startswith(word)]
        or get_close_matches(word, names, n=1, cutoff=SIMILARITY)
        or [name for name in names if sorted(name) == sorted(word)]
    )
    if nearest:
        return f"Did you mean {names[nearest[0]]}?"
    return otherwise or f"Choose from: {', '.join(names.values())}."
