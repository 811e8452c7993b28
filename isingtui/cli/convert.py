"""`convert`: a model, to a file."""

from pathlib import Path

import engine
from engine.request import Request
from isingtui.cli import arguments, output


def run(words: list[str], out: Path, matrix: bool) -> None:
    request = Request.parse(*arguments.split(words))
    arguments.require_apart(out, request.source, request.model.values())
    model = request.build()
    output.note_origin(request, model)
    written = engine.save(model, out, format="matrix" if matrix else "auto")
    output.note(f"Wrote {out}: {', '.join([written.title, *model.summary()])}")
    if model.labelled and written.name == "uai":
        output.note("A UAI file holds no labels: its variables are the spins in order. .npz keeps them.")
    if model.spins == "01" and written.name == "uai":
        output.note("A UAI file does not say that its variables are 0 and 1. Read it with spins=01.")
