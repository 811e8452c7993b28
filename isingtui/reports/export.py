"""Writing a report to a file, in the format that its suffix names."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import engine
from engine.errors import FileError
from engine.formats import WRITTEN_SUFFIXES
from engine.formats.tables.cells import text_cell
from engine.progress import Job
from engine.runtime.atomic import atomic_write
from engine.wording import either
from isingtui.figures.data import Figure
from isingtui.reports.report import Report, stamped, to_json
from isingtui.tables import missing

NUMBERS = (".csv", ".json")
IMAGES = (".png", ".svg", ".pdf")


class Offer(NamedTuple):
    """One part of a report that can be exported."""

    label: str
    name: str
    """A name for its file."""
    suffixes: tuple[str, ...]
    report: Report
    table: str | None = None
    write: Callable[[Path, Job], str] | None = None
    """For what the report does not hold: finds it, writes it, and says what it is."""


def offers(report: Report, stem: str, current: Figure | None) -> list[Offer]:
    """What a view can export. `current` is the plot that has the user's attention."""
    found = [Offer("The main plots, on one page", f"{stem}.png", IMAGES, report)]
    if current and not current.empty:
        alone = replace(report, figures=[current], tables={"plot": lambda: current.table().records()})
        name = "-".join([stem, *re.findall("[a-z]+", current.title.lower())[:4]])
        found.append(Offer(f"This plot: {current.title}", f"{name}.png", IMAGES + NUMBERS, alone, "plot"))
    found += (Offer(f"Table: {name}", f"{stem}-{name}.csv", NUMBERS, report, name) for name in report.tables)
    if report.model:
        found.append(Offer("The model", f"{stem}-model.csv", WRITTEN_SUFFIXES, report, "model"))
    return [*found, Offer("All the numbers", f"{stem}.json", (".json",), report)]


def require_target(path: Path, suffixes: tuple[str, ...] = NUMBERS + IMAGES) -> None:
    """Refuse a path that cannot be written, before the work that would fill it."""
    if path.suffix.lower() not in suffixes:
        choice = either(suffixes)
        raise FileError(f"This cannot be written as {path.name!r}. End the name in {choice}.")
    if not path.parent.is_dir():
        raise FileError(f"There is no folder {path.parent} to write {path.name} in.")


def export(report: Report, path: Path, table: str | None = None) -> None:
    """Write the figures, or the numbers: the named table, or else the main table or the whole document."""
    if table == "model" and report.model:
        engine.save(report.model, path)
        return
    require_target(path)
    suffix = path.suffix.lower()
    figures = [figure for figure in report.figures if not figure.empty]
    if suffix in IMAGES and not figures:
        raise FileError("There is nothing to draw. Export the numbers instead, as .csv or .json.")
    with atomic_write(path) as file:
        if suffix in IMAGES:
            # Files need no backend, and matplotlib does not load if this names one that is missing.
            os.environ.pop("MPLBACKEND", None)
            from isingtui.figures import matplotlib_figure

            matplotlib_figure.write(figures, file, suffix[1:], report.command, report.caption)
        elif suffix == ".json" and table is None:
            file.write(to_json(stamped(report.document(), report.command)) + b"\n")
        else:
            records = iter(report.tables[table or next(iter(report.tables))]())
            (_write_csv if suffix == ".csv" else _write_json)(records, report.command, file)


def _write_csv(records: Iterator[Mapping[str, Any]], command: str, file: BinaryIO) -> None:
    """The command goes in the first row of a last column, where it gets in no CSV reader's way."""
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    writer = csv.writer(text)
    first = next(records, {})
    writer.writerow(map(_cell, [*first, "command"]))
    writer.writerow(map(_cell, [*first.values(), command]))
    writer.writerows([*(_cell(record[name]) for name in first), ""] for record in records)
    text.detach()


def _cell(value: object) -> object:
    return text_cell(value) if isinstance(value, str) else "" if missing(value) else value


def _write_json(records: Iterator[Mapping[str, Any]], command: str, file: BinaryIO) -> None:
    """Row by row, so that a million rows need no more memory than one."""
    file.write(to_json(stamped({}, command)).removesuffix(b"}") + b',"rows":[')
    for index, record in enumerate(records):
        file.write((b",\n" if index else b"\n") + to_json(record))
    file.write(b"\n]}\n")
