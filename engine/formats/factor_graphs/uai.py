"""UAI Markov networks: MARKOV, the variables' sizes, each factor's scope, then each factor's table."""

import math
import re
from array import array
from contextlib import suppress
from pathlib import Path

import numpy as np

from engine.errors import FileError
from engine.formats.factor_graphs import evidence
from engine.formats.factor_graphs.factors import Factors, arity_error, runs
from engine.formats.factor_graphs.tokens import Tokens, uncommented
from engine.formats.source import Source
from engine.formats.tables.cells import lines_of
from engine.model import IsingModel
from engine.runtime.arrays import Floats, Integers
from engine.runtime.atomic import atomic_write
from engine.wording import shown

MAX_EXPONENT = 708.0
"""Beyond it, exp leaves the range of full double precision."""


def read(source: Source) -> IsingModel:
    tokens = Tokens(source, _after_preamble(source))
    n = tokens.count(0, "the number of variables")
    source.require_size(n, line=tokens.locate(0)[0])
    if n == 0:
        raise tokens.error(0, "there are no variables.")
    count = tokens.count(n + 1, "the number of factors")
    sizes = tokens.whole(np.arange(1, n + 1), "a number of states")
    if (wrong := np.flatnonzero(sizes != 2)).size:
        spin = int(wrong[0])
        raise tokens.error(1 + spin, f"variable {spin} has {sizes[spin]} states, and a spin has two.")

    starts, end = _scope_starts(tokens, n + 2, count)
    arities = tokens.values[starts].astype(np.int64)
    positions, filled = runs(starts + 1, arities, 2)
    scopes = np.zeros((count, 2), np.int64)
    scopes[filled] = tokens.whole(positions, "a variable")
    tokens.refuse(scopes[filled] >= n, positions, f"there is no variable {{}}. They run from 0 to {n - 1}.")

    table_starts, tables = _tables(tokens, end, arities)
    model = Factors(tokens, table_starts, arities, scopes, tables).model(n)
    model = evidence.applied(source, model)
    _quote_answer(source)
    return model


def _quote_answer(source: Source) -> None:
    """The UAI competitions keep log10 Z beside a model. It is of the model as written, with its evidence."""
    path = source.plain_path.with_name(f"{source.plain_path.name}.PR")
    with suppress(OSError, ValueError):
        if source.reading.beta == 1 and not source.reading.evidence and path.is_file():
            with path.open(encoding="utf-8-sig") as file:
                word, number = file.read(100).split()
            if word == "PR" and math.isfinite(log10_z := float(number)):
                source.notes.append(
                    f"log Z ≈ {log10_z * math.log(10):.5g} by {path.name} (log10 Z = {log10_z:g})"
                )


def _after_preamble(source: Source) -> str:
    text = uncommented(source.text)
    if not (word := re.search(r"\S+", text)):
        raise source.error("the file is empty.", 1)
    line = text.count("\n", 0, word.start()) + 1
    if word[0].upper() == "BAYES":
        raise source.error("this is a Bayesian network (BAYES). Only MARKOV networks are read.", line)
    if word[0].upper() != "MARKOV":
        raise source.error(f"a UAI model starts with MARKOV, not {shown(word[0])}.", line)
    return text.replace(word[0], "", 1)


def _scope_starts(tokens: Tokens, position: int, count: int) -> tuple[Integers, int]:
    """Where each scope starts, and where the last one ends."""
    counts, starts = tokens.small_counts(), array("q")
    for factor in range(count):
        if (arity := counts[position]) > 2:
            raise arity_error(tokens, position, factor)
        starts.append(position)
        position += 1 + arity
    tokens.require(position, "the end of the scopes")
    return np.array(starts, np.int64), position


def _tables(tokens: Tokens, start: int, arities: Integers) -> tuple[Integers, Floats]:
    """Where each table starts, and its potentials."""
    sizes = 2**arities
    starts = start + np.cumsum(sizes + 1) - (sizes + 1)
    present = starts[starts < len(tokens)]
    wrong = tokens.values[present] != sizes[: len(present)]
    if wrong.any():
        factor = int(wrong.argmax())
        tokens.refuse(wrong, present, f"factor {factor} needs a table of {sizes[factor]} entries, not {{}}.")
    tokens.require_end(start + int((sizes + 1).sum()), "the last table")
    positions, filled = runs(starts + 1, sizes, 4)
    tables = np.zeros((len(sizes), 4))
    tables[filled] = tokens.values[positions]
    return starts, tables


def write(model: IsingModel, path: Path) -> None:
    """One factor for each spin and each edge. They share the offset, and a clamp is a zero."""
    n, edges = model.n, model.edges
    share = model.offset / (n + edges.size)
    for name, values in (("a coupling", model.weights), ("a field", model.fields)):
        if (largest := np.abs(values).max(initial=0)) + abs(share) > MAX_EXPONENT:
            culprit = f"{name} of {largest:g}" if largest > abs(share) else f"an offset of {model.offset:g}"
            raise FileError(
                f"Cannot write {path}: UAI tables hold exponentials, and {culprit} puts them out of range. "
                "Save the model as .npz."
            )
    evidence.require_none_foreign(path, model)
    minus, plus = singles = np.exp(share + np.outer([-1, 1], model.fields))
    for spin, value in model.clamps.items():
        singles[int(value < 0), spin] = 0
    alike, unlike = np.exp(share + np.outer([1, -1], model.weights))
    with atomic_write(path) as file:
        file.write(f"MARKOV\n{n}\n{' '.join('2' * n)}\n{n + edges.size}\n".encode())
        file.writelines(lines_of("1 {}\n", np.arange(n)))
        file.writelines(lines_of("2 {} {}\n", edges.first, edges.second))
        file.writelines(lines_of("\n2\n{} {}\n", minus, plus))
        file.writelines(lines_of("\n4\n{0} {1}\n{1} {0}\n", alike, unlike))
