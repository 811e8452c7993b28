"""Reading `MODEL name=value ...`."""

import os
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from engine.errors import FileError, SettingError, suggestion
from engine.families import FAMILIES
from engine.formats.source import companion, expanded
from engine.methods import METHODS
from engine.request import OPTIONS, usable_settings
from engine.settings import parse_assignments

DEFAULT_MODEL = "gaussian"


def split(words: Sequence[str], default: str | None = None) -> tuple[str, dict[str, str]]:
    """The model, and the settings."""
    for word, following in zip(words, [*words[1:], "VALUE"], strict=False):
        if word.startswith("--"):
            raise SettingError(_not_an_option(word, following))
    named = bool(words) and ("=" not in words[0] or Path(words[0]).is_file())
    if not (source := words[0] if named else default):
        raise SettingError(f"Name a model first: a file, or one of {', '.join(FAMILIES)}.")
    values = parse_assignments(words[named:])
    for name in OPTIONS:
        if name in values:
            raise SettingError(f"{name} is an option, not a setting. Write --{name} {values[name]}.")
    return source, values


def split_several(words: Sequence[str]) -> tuple[str | list[str], dict[str, str]]:
    """`split`, where more files may follow the first, as a shell's * gives them."""
    files = list(takewhile(_is_path, words))
    if len(files) < 2:
        return split(words)
    return files, split([DEFAULT_MODEL, *words[len(files) :]])[1]


def _is_path(word: str) -> bool:
    named_like_one = "=" not in word and (os.sep in word or Path(word).suffix[1:].isalpha())
    return not word.startswith("--") and (named_like_one or os.path.lexists(word))


def names(listed: str | None) -> list[str] | None:
    """The names in `a,b,c`; None if the option was not given."""
    if listed is None:
        return None
    if not (found := listed.replace(",", " ").split()):
        raise SettingError("An empty list was given. Name at least one, as in --methods mf,bp.")
    return found


def _not_an_option(word: str, following: str) -> str:
    name, _, value = word.removeprefix("--").partition("=")
    settings = {key for source in (*FAMILIES, "") for key in usable_settings(source, METHODS)}
    if (setting := name.replace("-", "_")) in settings:
        return f"{setting} is a setting, not an option. Write {setting}={value or following}."
    if name in OPTIONS:
        return f"This command has no option --{name}. See its --help."
    known = [*(f"--{option}" for option in (*OPTIONS, "correlations")), *(f"{key}=" for key in settings)]
    return f"There is no option --{name}. {suggestion(name, known, otherwise='See --help.')}"


def require_apart(
    target: Path | None, source: str | Path | None, values: Mapping[str, object] | None = None
) -> None:
    """Refuse to write over a file that the command reads: the model, its fields or evidence, or a run."""
    named = ((values or {}).get(name) for name in ("fields", "evidence"))
    for read in (source, *(companion(str(one), source or "") for one in named if one)):
        if target and read and read not in FAMILIES and expanded(read).resolve() == target.resolve():
            raise FileError(f"{target} is one of this command's inputs. Write to another name.")
