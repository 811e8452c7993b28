"""Clamps as they are typed: `3:+1,7:-1`, or `3:1,7:0` for a model on 0 and 1."""

from collections.abc import Iterator, Mapping

from engine.errors import SettingError
from engine.model.basis import STATES, Basis
from engine.model.ising import IsingModel

CLAMP_HELP = "Spins to hold fixed, by label, as in 3:+1,7:-1."

_VALUES = {"+1": 1, "1": 1, "-1": -1, "−1": -1, "0": 0, "free": None}


def with_clamps(model: IsingModel, text: str) -> IsingModel:
    """`model` with the typed clamps. Its `origin` tells if they replace any of its own."""
    if not text:
        return model
    clamps = parse_clamps(text, model.spins)
    for named in clamps:  # which takes in any piece before it that has no state
        if ":" in (piece := named.partition(",")[0]) and "," in named and named not in model.labels:
            raise SettingError(_refusal(piece, text, model.spins), "clamp")
    if model.spins == "pm1" and (label := next((k for k, value in clamps.items() if value == 0), None)):
        advice = f"Write {label}:-1" + (", or add spins=01 if the file is on 0 and 1" if model.origin else "")
        raise SettingError(f"clamp={label}:0 is no state of a ±1 spin. {advice}.", "clamp")
    clamped = model.clamped(clamps)
    if replaced := len(model.clamps.items() - clamped.clamps.items()):
        return clamped.described(f"{model.origin}, clamp= replaces {replaced:,} of its clamps".lstrip(", "))
    return clamped


def parse_clamps(text: str, spins: Basis = "pm1") -> dict[str, int | None]:
    """`3:+1,7:-1` as a mapping from labels, for `IsingModel.clamped`. `spins` words a refusal."""
    clamps: dict[str, int | None] = {}
    for label, value in clamp_pairs(text, spins):
        if clamps.setdefault(label, value) != value:
            raise SettingError(f"clamp gives {label!r} two values. Keep one.", "clamp")
    return clamps


def clamp_pairs(text: str, spins: Basis = "pm1") -> Iterator[tuple[str, int | None]]:
    """Each label with its value. A label may itself hold commas and colons."""
    pending = ""
    for piece in text.split(",") if text else ():
        label, _, value = (pending + piece).rpartition(":")
        if label.strip() and (word := value.strip().lower()) in _VALUES:
            yield label.strip(), _VALUES[word]
            pending = ""
        else:
            pending += piece + ","
    if pending:
        raise SettingError(_refusal(pending.partition(",")[0], text, spins), "clamp")


def spell_clamps(clamps: Mapping[str, int | None], spins: Basis) -> str:
    """The inverse of `parse_clamps`."""
    words: dict[int | None, str] = {None: "free", 0: "0"}
    return ",".join(f"{label}:{(words | STATES[spins])[value]}" for label, value in clamps.items())


def _refusal(piece: str, text: str, spins: Basis) -> str:
    """A model does not keep the words of the table that it was fitted to."""
    label, _, word = (part.strip() for part in piece.rpartition(":"))
    high, low = STATES[spins][1], STATES[spins][-1]
    if not (label and word):
        return f"clamp must list spins and values, as in 3:{high},7:{low}, not {text!r}."
    advice = f"clamp takes a spin's state, not {word!r}. Write {label}:{high} or {label}:{low}."
    worded = any(map(str.isalpha, word))
    return advice + f" If the model was fitted, the fit says which word it read as {high}." * worded
