"""`load` and `save`."""

import os

from engine.errors import FileError
from engine.formats import FORMATS, WRITTEN_SUFFIXES, Format
from engine.formats.guess import guess_format
from engine.formats.settings import Reading, Writing
from engine.formats.source import Source, expanded
from engine.model import IsingModel, require_model
from engine.settings import lists_settings
from engine.wording import counted


@lists_settings(lambda: {"load": Reading})
def load(path: str | os.PathLike[str], **settings: object) -> IsingModel:
    """Read the model in a file.

    Parameters
    ----------
    path : str or path-like
        The file. Its format is guessed from its suffix and contents.
    **settings
        How to read it.

    Returns
    -------
    IsingModel
        Its `origin` says how the file was read, and its log Z is the file's own.

    Raises
    ------
    AmbiguityError
        If the file has several readings. Its `choices` are the settings that would decide it.
    FileError
        If it has none.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "edges.csv")
    ...     _ = path.write_text("from,to,weight\\na,b,0.5\\nb,c,-1\\n")
    ...     load(path).labels
    ('a', 'b', 'c')
    """
    if isinstance(settings.get("sheet"), int):
        settings["sheet"] = str(settings["sheet"])
    reading = Reading.parse(_given(settings), "load")
    source = Source.at(path, reading)
    with source.blamed():
        row = FORMATS[guess_format(source) if reading.format == "auto" else reading.format]
        source.allow_only(row.settings, row.title)
        model: IsingModel = row.code().read(source)
        if reading.beta != 1:
            model = model.scaled(reading.beta)
    labels = [counted(model.n, "label")] if model.labelled else []
    source.resolved.update(format=row.name, spins=model.spins)
    return model.described(", ".join([row.title, *source.notes, *labels]), source.settings_used())


@lists_settings(lambda: {"save": Writing})
def save(model: IsingModel, path: str | os.PathLike[str], **settings: object) -> Format:
    """Write a model, with its p and Z. The file is replaced whole or not at all.

    Parameters
    ----------
    model : IsingModel
        It is refused, with `FileError`, if the format cannot hold it.
    path : str or path-like
        Its suffix chooses the format: .npz, .uai, or a table (.csv, .tsv, .txt).
    **settings
        `format="matrix"` writes a table as a matrix, in place of a list of edges.

    Returns
    -------
    Format
        The format that was written.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(IsingModel([[0, 1], [1, 0]]), f"{folder}/pair.npz").name
    'npz'
    """
    model, target = require_model(model), expanded(path)
    chosen, suffix = Writing.parse(_given(settings), "save").format, target.suffix.lower()
    owners = [row for row in FORMATS.values() if suffix in row.suffixes]
    if chosen != "auto" and owners and FORMATS[chosen] not in owners:
        advice = " or ".join(FORMATS[chosen].suffixes)
        raise FileError(f"Cannot write {path}: a {suffix} file is not read as format={chosen}. Use {advice}.")
    rows = [row for row in owners if row.written] if chosen == "auto" else [FORMATS[chosen]]
    if not rows:
        raise FileError(f"Cannot write {path}: its suffix must be one of {', '.join(WRITTEN_SUFFIXES)}.")
    rows[0].code().write(model, target)
    return rows[0]


def _given(settings: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in settings.items() if value is not None}
