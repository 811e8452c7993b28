"""The table of file formats. A format is one module and one row.

The module has `read(source) -> IsingModel`, and `write(model, path)` if the format is written. A format
of named arrays also has `opened(source)`, a context that gives its `Variables`.
"""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType


@dataclass(frozen=True)
class Format:
    name: str
    """What `format=` calls it."""
    module: str
    title: str
    suffixes: tuple[str, ...]
    summary: str
    settings: tuple[str, ...] = ()
    """The settings of `Reading` that it uses, besides `beta` and `format`."""
    written: bool = False

    def code(self) -> ModuleType:
        return import_module(f"{__name__}.{self.module}")


_TABLES = (".csv", ".tsv", ".txt")
_NUMBERS = ("convention", "spins", "pairs", "maximize", "symmetrize", "fields")
_MATRIX = (*_NUMBERS, "diagonal", "triangle")
_ARRAYS = (*_MATRIX, "variable", "slice")
_ROWS = ("decimal", "encoding", "sheet")
_EDGES = (*_NUMBERS, "columns", "header", "case", *_ROWS)

# fmt: off
FORMATS = {row.name: row for row in (
    Format("npz", "arrays.npz", "NumPy archive", (".npz",),
           "Our own lossless file, or arrays named w and theta.", _ARRAYS, written=True),
    Format("uai", "factor_graphs.uai", "UAI Markov network", (".uai",),
           "A UAI Markov network, with the evidence beside it.",
           ("evidence", "spins", "encoding"), written=True),
    Format("fg", "factor_graphs.libdai", "libDAI factor graph", (".fg",),
           "A libDAI factor graph.", ("spins", "encoding")),
    Format("edges", "tables.edge_table", "edge table", _TABLES,
           "Rows of i, j, w, by number or name; i, i, h is a field.", _EDGES, written=True),
    Format("matrix", "tables.matrix_table", "matrix table", _TABLES,
           "A square table of w, with or without names.", (*_MATRIX, "header", *_ROWS), written=True),
    Format("counted", "qubo.counted", "counted edge list", (),
           "A line n m, then m edges, as in G-set, Biq Mac and QOBLIB.", (*_NUMBERS, *_ROWS)),
    Format("qbsolv", "qubo.qbsolv", "qbsolv QUBO", (),
           "A line p qubo, then rows of i, j, Q.", ("convention", "maximize", "decimal", "encoding")),
    Format("mtx", "arrays.matrix_market", "Matrix Market", (".mtx",),
           "A Matrix Market matrix, sparse or dense.", (*_MATRIX, "encoding")),
    Format("mat", "arrays.matlab", "Matlab file", (".mat",),
           "Matlab variables w or J, and th, theta or h.", _ARRAYS),
    Format("npy", "arrays.npy", "NumPy array", (".npy",),
           "One NumPy array, w.", (*_MATRIX, "slice")),
    Format("dimod", "qubo.dimod_json", "dimod JSON", (".json",),
           "A dimod binary quadratic model, as JSON.", ("encoding",)),
    Format("bqpjson", "qubo.bqpjson", "bqpjson", (".json",),
           "A binary quadratic program, as JSON.", ("encoding",)),
    Format("coo", "qubo.dimod_coo", "dimod COO", (".coo",),
           "A dimod binary quadratic model, as rows of i, j, bias.", ("spins", *_ROWS)),
)}
# fmt: on

WRITTEN_SUFFIXES = tuple(
    dict.fromkeys(end for row in FORMATS.values() if row.written for end in row.suffixes)
)
