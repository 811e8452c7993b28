"""`sample`: states from Glauber dynamics, to a file."""

import csv
import io
from pathlib import Path
from typing import BinaryIO

import numpy as np

import engine
from engine.formats.tables.cells import text_cell
from engine.request import Request
from engine.runtime.arrays import Spins
from engine.runtime.atomic import atomic_write
from engine.sampling.settings import Sampling
from isingtui.cli import arguments, output
from isingtui.cli.meter import ProgressMeter
from isingtui.reports.export import require_target


def run(words: list[str], out: Path, workers: int | None) -> None:
    source, values = arguments.split(words)
    own = {name: value for name, value in values.items() if name in Sampling.declared()}
    request = Request.parse(source, values, also=Sampling)
    require_target(out, (".npy", ".csv"))
    arguments.require_apart(out, source, values)
    with ProgressMeter("Sampling") as meter:
        model = request.build()
        output.note_origin(request, model)
        samples = engine.sample(model, workers=workers, on_progress=meter.update, cancel=None, **own)
    states = np.maximum(samples.spins, 0) if model.spins == "01" else samples.spins
    with atomic_write(out) as file:
        if out.suffix.lower() == ".npy":
            np.save(file, states)
        else:
            _write_csv(states, model.labels, file)
    output.note(f"Wrote {out}: {len(samples.spins):,} states of {model.n:,} spins")
    if not samples.converged:
        output.note("Not converged: these states may not follow the model's distribution.", "yellow")
    for sentence in samples.notes:
        output.note(sentence)


def _write_csv(spins: Spins, labels: tuple[str, ...], file: BinaryIO) -> None:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(text_cell, labels))
    file.write(header.getvalue().encode())
    for state in spins:  # As bytes, an int8 +1 is 01 and a −1 is ff.
        cells = state.tobytes().replace(b"\x01", b"1,").replace(b"\x00", b"0,").replace(b"\xff", b"-1,")
        file.write(cells[:-1] + b"\n")
