"""A tour of the explorer. Each step is timed from its keys until its results show and the cores are free."""

import re
import tempfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from benchmarks.feel import explorer, wait_until_quiet
from benchmarks.trial import peak_bytes
from benchmarks.wide.commands import CAP, PLUGIN, SMALL, USUAL
from benchmarks.wide.growth import PATIENCE_SECONDS, Growth, Usage, in_turn
from benchmarks.wide.inputs import model_file, table_file
from benchmarks.worker import FailedError

TOUR = {
    "solve": ((), r"(?s)BP +\d.*alone"),
    "pin": (("g",), "Change since the pin"),
    "clamp": (("x", "space"), "1 clamped"),
    "ground-state": (("b",), "exports the state"),
    "sweep": (("w",), r"\d +\S BP +\d"),
    "count": (("c",), r"(?s)Estimates.*annealed +[\d≥]"),
    "mixing": (("m", "h"), r"‖R‖ < 1 +\w"),
    "open": (("f", "o"), "Open a table of observations"),
    "fit": (("{}", "enter"), r"MF +-\d"),
}
"""Each step's keys, and what its results look like. Solve has a plug-in, and on a lattice it draws maps."""
TOURED = "lattice", "dense"
ROWS_PER_EDGE, COLUMNS = 10, 18
"""The size of the table that is fitted."""


@cache
def _tour(graph: str, size: int) -> dict[str, Usage]:
    """As far as it gets."""
    usages, spent = {}, 0.0
    with tempfile.TemporaryDirectory() as folder, suppress(TimeoutError):
        model = model_file(graph, size, Path(folder))
        table = table_file(ROWS_PER_EDGE * size, COLUMNS, Path(folder))
        with explorer(model, *CAP.split(), "--plugin", PLUGIN) as terminal:
            for step, (keys, results) in TOUR.items():
                for key in keys:
                    terminal.press(key.format(table))
                    terminal.watch(0.1)
                terminal.wait_for(f"{results}|Enter", PATIENCE_SECONDS)
                if not re.search(results, terminal.text):
                    terminal.press("enter")
                    terminal.wait_for(results, PATIENCE_SECONDS)
                wait_until_quiet(terminal, PATIENCE_SECONDS)
                before, spent = spent, terminal.cpu_seconds()
                usages[step] = Usage(spent - before, peak_bytes(terminal.process.pid))
    return usages


def _step(step: str, graph: str, size: int, _: Path) -> Usage:
    if step not in (usages := _tour(graph, size)):
        raise FailedError(f"the tour stopped at {list(TOUR)[len(usages)]}")
    return usages[step]


def rows() -> dict[str, Growth]:
    return {
        f"explorer/{graph}/{step}": in_turn(partial(_step, step, graph), SMALL, USUAL)
        for graph in TOURED
        for step in TOUR
    }
