"""qbsolv's QUBO: `p qubo topology n diagonals couplers`, then rows `i j Q` from 0. `c` starts a comment."""

import re
from dataclasses import replace

import numpy as np

from engine.errors import SettingError
from engine.formats.source import Source
from engine.formats.tables.entries import Entries
from engine.formats.tables.table import InputTable
from engine.model import IsingModel
from engine.wording import counted

_PROGRAM = re.compile(r"(?mi)^[ \t]*p\s+qubo\s+\S+\s+([0-9]{1,18})\s+([0-9]{1,18})\s+([0-9]{1,18})[ \t]*$")
_COMMENT = re.compile(r"(?mi)^[ \t]*c")


def read(source: Source) -> IsingModel:
    if source.reading.convention not in ("auto", "qubo"):
        raise SettingError(f"{source.path} says that it is a QUBO. Drop convention=.", "convention")
    if not (program := _PROGRAM.search(source.text)):
        raise source.error("a qbsolv file starts with a line such as p qubo 0 4 4 6.", 1)
    line, (n, diagonals, couplers) = source.line_at(program.start()), map(int, program.groups())
    source.require_size(n, couplers, line)
    as_qubo = replace(source, reading=source.reading.replace(convention="qubo"))
    table = InputTable(as_qubo, text=_COMMENT.sub("#", source.text.replace(program[0], "", 1)))
    entries = Entries.of_bare_rows(table, "c")
    loops = int(np.count_nonzero(entries.first == entries.second))
    if (loops, len(entries.lines) - loops) != (diagonals, couplers):
        raise source.error(
            f"this announces {counted(diagonals, 'diagonal term')} and {counted(couplers, 'coupler')}, but "
            f"the file has {loops:,} and {len(entries.lines) - loops:,}. It may have been cut short.",
            line,
        )
    return entries.among(0, n).without_repeats().terms().model(as_qubo, table.remarks)
