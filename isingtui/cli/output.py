"""Results on standard output; progress and notes on standard error."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.panel import Panel
from rich.segment import SegmentLines
from rich.table import Table as RichTable
from rich.text import Text

from engine.model import IsingModel
from engine.request import Request
from isingtui.cli.arguments import require_apart
from isingtui.figures import legend, terminal
from isingtui.figures.data import MOST_NAMES, Figure, Plot
from isingtui.figures.inks import Look
from isingtui.reports.export import IMAGES, NUMBERS, export, require_target
from isingtui.reports.report import Report, stamped, to_json
from isingtui.tables import GAP, Column, TextTable, printable

FILE_WIDTH = 110
PLOT_SIZE = (48, 15)
NARROW_PLOT = 40
"""Enough where it keeps a third plot from standing alone."""
BORDER = 2
RULED_GAP = 3
RULED_ROWS = 500
"""Longer tables are printed as plain columns, since Rich lays out only a few thousand rows a second."""

PIPED = not sys.stdout.isatty()
"""Sentences then stay on one line. On a terminal they break between words."""

stdout = Console(markup=False, highlight=False, emoji=False, width=FILE_WIDTH if PIPED else None)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=not sys.stderr.isatty())
# The background is unknown, so the terminal's own colours are the ones sure to be legible.
LOOK = Look.of(stdout, ansi=True)


def note(message: str, style: str = "") -> None:
    stderr.print(printable(message), style=style)


def note_command(command: str) -> None:
    """With no line break in it, so that it can be copied."""
    stderr.print(printable(command), soft_wrap=True)


def headline(*phrases: str) -> None:
    first, *rest = map(printable, phrases)
    stdout.print(Text.assemble((first, "bold"), *(f" · {phrase}" for phrase in rest)), soft_wrap=PIPED)


def print_json(document: Mapping[str, Any], command: str) -> None:
    sys.stdout.buffer.write(to_json(stamped(document, command)) + b"\n")
    sys.stdout.flush()


def require_writable(
    target: Path | None, request: Request, suffixes: tuple[str, ...] = NUMBERS + IMAGES
) -> None:
    """Before the work, refuse a file that cannot be written, or that the request reads."""
    if target:
        require_target(target, suffixes)
        require_apart(target, request.source, request.model.values())


def write(report: Report, path: Path, table: str | None = None) -> None:
    """Export. Do it before printing, which a closed pipe would cut short."""
    export(report, path, table)
    note(f"Wrote {path}")


def print_table(table: TextTable) -> None:
    stdout.print(f"\n{table.title}", style="bold")
    if len(table) > RULED_ROWS:
        _print_plain(_fitted(table), len(table))
    else:
        stdout.print(ruled(table))


def ruled(table: TextTable) -> RichTable:
    """The columns that fit, under their headings."""
    columns = [column for column, _ in _fitted(table)]
    shown = RichTable(box=SIMPLE_HEAD, show_edge=False, show_header=table.headed)
    for column in columns:
        shown.add_column(
            Text(column.short or column.heading), justify="left" if column.left else "right", overflow="fold"
        )
    for row in range(len(table)):
        shown.add_row(*(Text(column.cell(row), LOOK.cell_style(column, row)) for column in columns))
    return shown


def _fitted(table: TextTable) -> list[tuple[Column, int]]:
    return table.fitted(stdout.width - BORDER, RULED_GAP)


def _print_plain(fitted: list[tuple[Column, int]], rows: int) -> None:
    print((" " * GAP).join(column.padded(column.short or column.heading, width) for column, width in fitted))
    for row in range(rows):
        print((" " * GAP).join(column.padded(column.cell(row), width) for column, width in fitted))


def print_figures(figures: Sequence[Figure]) -> None:
    """Side by side, as many as fit with their whole legends."""
    if not (figures := [figure for figure in figures if not figure.empty]):
        return
    plots = [figure for figure in figures if isinstance(figure, Plot)]
    narrow = NARROW_PLOT if len(figures) == 3 and stdout.width >= 3 * NARROW_PLOT else PLOT_SIZE[0]
    least = max([narrow, *(legend.least_width(plot) + BORDER for plot in plots)])
    height = max([PLOT_SIZE[1], *(len(plot.x.names[:MOST_NAMES]) + terminal.FRAME_ROWS for plot in plots)])
    across = min(max(stdout.width // least, 1), len(figures))
    panels = [_panel(figure, stdout.width // across, height) for figure in figures]
    grid = RichTable.grid()
    for start in range(0, len(panels), across):
        grid.add_row(*panels[start : start + across])
    stdout.print()
    stdout.print(grid)


def _panel(figure: Figure, width: int, height: int) -> Panel:
    lines, footer = terminal.draw(figure, width - BORDER, height, LOOK)
    return Panel(
        SegmentLines(lines, new_lines=True),
        title=Text(printable(figure.title)),
        title_align="left",
        subtitle=Text(printable(footer)),
        subtitle_align="right",
        padding=0,
        width=width,
        height=height + BORDER,
    )


def note_origin(request: Request, model: IsingModel) -> None:
    """Say how the model's file was read."""
    if model.origin:
        note(f"Read {request.source}: {model.origin}")
