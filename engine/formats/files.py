"""`load` and `save`."""

import os

from engine.errors import FileError
from engine.formats import FORMATS, Format
from engine.formats.guess import guess_format
from engine.formats.settings import Reading, Writing
from engine.formats.source import Source, counted, expanded
from engine.model import IsingModel, require_model


def load(path: str | os.PathLike[str], **settings: object) -> IsingModel:
    """The model in a file. Its `origin` says how the file was read, and its log Z is the file's own.

    The settings are those of `Reading`. A file with several readings raises `AmbiguityError`, whose `choices`
    are the settings that would decide it.
    """
    if isinstance(settings.get("sheet"), int):
        settings["sheet"] = str(settings["sheet"])
    reading = Reading.parse({name: value for name, value in settings.items() if value is not None}, "load")
    source = Source.at(path, reading)
    with source.blamed():
        row = FORMATS[guess_format(source) if reading.format == "auto" else reading.format]
        source.allow_only(row.settings, row.title)
        model: IsingModel = row.code().read(source)
        if reading.beta != 1:
            model = model.scaled(reading.beta)
    labels = [counted(model.n, "label")] if model.labelled else []
    return model.described(", ".join([row.title, *source.notes, *labels]))


def save(model: IsingModel, path: str | os.PathLike[str], **settings: object) -> Format:
    """Write a model, with its p and Z, in the format of the path's suffix. Returns that format.

    A table (.csv, .tsv, .txt) lists the edges, unless `format="matrix"`. The file is replaced whole or not at
    all. A model that the format cannot hold is refused.
    """
    model, target = require_model(model), expanded(path)
    chosen = Writing.parse(
        {name: value for name, value in settings.items() if value is not None}, "save"
    ).format
    suffix = target.suffix.lower()
    owners = [row for row in FORMATS.values() if suffix in row.suffixes]
    if chosen != "auto" and owners and FORMATS[chosen] not in owners:
        advice = " or ".join(FORMATS[chosen].suffixes)
        raise FileError(f"Cannot write {path}: a {suffix} file is not read as format={chosen}. Use {advice}.")
    rows = [row for row in owners if row.written] if chosen == "auto" else [FORMATS[chosen]]
    if not rows:
        written = dict.fromkeys(suffix for row in FORMATS.values() if row.written for suffix in row.suffixes)
        raise FileError(f"Cannot write {path}: its suffix must be one of {', '.join(written)}.")
    rows[0].code().write(model, target)
    return rows[0]
