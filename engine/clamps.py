"""Clamps as they are typed: `3:+1,7:-1`."""

from engine.errors import SettingError
from engine.model import IsingModel

CLAMP_HELP = "Spins to hold fixed, by label, as in 3:+1,7:-1."


def with_clamps(model: IsingModel, text: str) -> IsingModel:
    return model.clamped(parse_clamps(text)) if text else model


def parse_clamps(text: str) -> dict[str, int]:
    """`3:+1,7:-1` as a mapping from labels. A label may itself hold commas and colons."""
    clamps, pending = {}, ""
    for piece in text.split(","):
        label, _, value = (pending + piece).rpartition(":")
        if label and value.strip() in ("+1", "1", "-1", "0"):
            clamps[label.strip()], pending = int(value), ""
        else:
            pending += piece + ","
    if pending:
        raise SettingError(f"clamp must list spins and values, as in 3:+1,7:-1, not {text!r}.", "clamp")
    return clamps
