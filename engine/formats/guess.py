"""Which format a file has: by its suffix where that settles it, and otherwise by what it holds."""

import re
from dataclasses import replace

import numpy as np

from engine.errors import AmbiguityError, FileError
from engine.formats import FORMATS
from engine.formats.arrays.binary import binary_format
from engine.formats.matrices import side_of_triangle
from engine.formats.qubo.counted import counts
from engine.formats.source import Source
from engine.formats.tables import pandas
from engine.formats.tables.columns import column_kinds, names_columns
from engine.formats.tables.entries import Entries
from engine.formats.tables.matrix_table import read_matrix
from engine.formats.tables.numerals import counts_up, is_number, whole_number
from engine.formats.tables.rows import WHITE_SPACE
from engine.formats.tables.table import InputTable

_OPENINGS = {
    "uai": re.compile(r"\s*(#.*\s+)*+(MARKOV|BAYES)\s+[0-9]+\s", re.IGNORECASE),
    "mtx": re.compile(r"\s*%%MatrixMarket", re.IGNORECASE),
    "qbsolv": re.compile(r"\s*([c#].*\s+)*+p\s+qubo\s", re.IGNORECASE),
    "bqpjson": re.compile(r'\s*\{(?s:.*)"variable_domain"'),
    "dimod": re.compile(r'\s*\{\s*"'),
}
_NOT_READ = {
    (".xls", ".ods", ".numbers"): "this kind of workbook is not read. Save it as .xlsx or CSV.",
    (".zip", ".zst", ".7z", ".tar", ".tgz"): "this kind of archive is not read. Unpack it first.",
    (".bqm",): "dimod's binary files are not read. Convert it in Python: "
    "json.dump(dimod.BQM.from_file(file).to_serializable(), out).",
    (".rda", ".rdata", ".rds"): 'R\'s own files are not read. In R, use write.csv(w, "w.csv").',
    (".pkl", ".pickle"): "pickles can run code, and are never loaded. Save the arrays with numpy.savez.",
    (".evid",): "this is evidence. Open its .uai model, and name this file with evidence=.",
    (".pr",): "this is an answer, log10 Z, and no model. Open the .uai file, which quotes it as log Z.",
    (".mar",): "these are answers, P(0) and P(1) for each variable, and no model. "
    "Open the .uai file, with spins=01 to see P(1).",
}


def guess_format(source: Source) -> str:
    if kind := binary_format(source):
        return kind
    suffix = source.suffix
    if len(named := [row.name for row in FORMATS.values() if suffix in row.suffixes]) == 1:
        return named[0]
    require_readable(source)
    for name, opening in _OPENINGS.items():
        if opening.match(source.text):
            return name
    return "dimod" if suffix == ".json" else _kind_of_table(InputTable(source))


def require_readable(source: Source) -> None:
    """Refuse a kind of file that is known, and is not read."""
    for suffixes, advice in _NOT_READ.items():
        if source.suffix in suffixes:
            raise source.error(advice)


def _kind_of_table(table: InputTable) -> str:
    rows, header = [cells for _, cells in table.sample], table.header[1] if table.header else []
    if "vartype" in table.remarks:
        return "coo"
    if table.source.reading.columns or (pandas.is_edge_header(header) and header[-1] == "0"):
        return "edges"
    if "table rows" in table.remarks:
        return "matrix" if "diagonal" in table.remarks else "edges"
    if _counts_edges(table):
        return "counted"
    if _numbers_its_edges(table):
        return "edges"
    numeric, text = column_kinds(table.sample)
    firsts = {cells[0] for cells in rows}
    named_like_columns = firsts <= set(header[1:]) and (
        not header[0]
        or (len(firsts) == len(rows) and not names_columns(header) and header != pandas.NUMBERED)
    )
    if "diagonal" in table.remarks or (named_like_columns and 1 not in text):
        return "matrix"
    width = max(map(len, rows))
    flat = width == 1 or (len(rows) == 1 and not (header or text) and width > 3 and side_of_triangle(width))
    if flat:
        return "matrix"
    if len(rows) <= 4 and width == 3:
        return _matrix_or_edges(table)
    if names_columns(header):
        return "edges"
    square = len(numeric) >= 3 and len(rows) <= len(numeric) + 1 and (len(numeric) > 3 or len(rows) == 3)
    return "matrix" if square or (width < 3 and len(text) < 2 and len(rows) <= 3) else "edges"


def _counts_edges(table: InputTable) -> bool:
    """Whether the first row is `n m`. With a third cell it must also fit the rows below."""
    (line, first), *rest = table.sample
    if not (sizes := counts(first)) or (table.header and names_columns(table.header[1])):
        return False
    if len(first) == 2:
        return not rest or len(rest[0][1]) == 3 or len(rest) > 1
    n, m = sizes
    ends = [whole_number(cell) for _, cells in rest for cell in cells[:2]]
    if table.separator != WHITE_SPACE or not ends or not all(end is not None and end <= n for end in ends):
        return False
    found = sum(1 for _ in table.body()) - 1
    # As an edge it would be no term, or join n to a number far from all others, or be a loop in a cut.
    no_edge = first[2] == "0" or not is_number(first[2]) or m > n + 1
    if found == m and (no_edge or (n == m and table.source.reading.convention == "maxcut")):
        return True
    if found == m or (found < m <= n * (n + 1) // 2 and "." not in first[2] and 0 not in ends):
        raise table.source.question(
            f"this may be an edge, or may announce {m:,} edges of which the file has {found:,}.",
            {"format=edges": "it is an edge", "format=counted": "it counts the spins and the edges"},
            line,
        )
    return False


def _numbers_its_edges(table: InputTable) -> bool:
    """Whether these are numbered rows of i, j and w under three headings, as R and pandas write them."""
    rows = [cells for _, cells in table.sample]
    if not table.header or table.header[1][:-3] not in ([], [""]) or any(len(row) != 4 for row in rows):
        return False
    numbered = counts_up([row[0] for row in rows], len(rows))
    if not numbered or not all(_can_number_spin(cell) for row in rows for cell in row[1:3]):
        return False
    if len(rows) != 3:
        return True
    if table.source.reading.convention == "qubo":  # whose matrix need not be symmetric
        raise _which_reading(table)
    return not _is_matrix(table)


def _matrix_or_edges(table: InputTable) -> str:
    """Three columns and few rows: see which readings make sense."""
    rows = [cells for _, cells in table.sample]
    if column_kinds(table.sample)[1] not in ([], [0]):
        return "edges"
    has_values = any(is_number(cell) and not _can_number_spin(cell) for row in rows for cell in row[:2])
    if table.header and names_columns(table.header[1]):
        # A matrix may have spins named u, v and w.
        lettered = all(len(name) == 1 for name in table.header[1])
        return "matrix" if lettered and has_values and _is_matrix(table) else "edges"
    if has_values:
        return "matrix"
    if not _is_matrix(table):
        return "edges"
    if table.source.reading.diagonal != "auto" or not _is_edges(table):
        return "matrix"
    raise _which_reading(table)


def _which_reading(table: InputTable) -> AmbiguityError:
    return table.source.question(
        "this reads equally well as a matrix and as a list of edges.",
        {"format=matrix": "a square matrix", "format=edges": "rows of i, j, w"},
    )


def _is_matrix(table: InputTable) -> bool:
    """Whether the table is square, and looks like couplings or has settings that say that it is."""
    reading = table.source.reading
    try:
        w = read_matrix(_on_trial(table)).values
    except FileError:
        return False
    if w.ndim == 1:
        return False
    one_triangle = not (np.triu(w, 1).any() and np.tril(w, -1).any())
    as_told = reading.symmetrize or reading.diagonal != "auto" or reading.convention == "qubo"
    return as_told or one_triangle or np.array_equal(w, w.T) or not w.diagonal().any()


def _is_edges(table: InputTable) -> bool:
    try:
        Entries.of(_on_trial(table)).without_repeats()
    except FileError:
        return False
    return True


def _on_trial(table: InputTable) -> InputTable:
    """A copy whose notes are thrown away."""
    return InputTable(replace(table.source, notes=[], resolved={}))


def _can_number_spin(cell: str) -> bool:
    return (number := whole_number(cell)) is not None and number >= 0
