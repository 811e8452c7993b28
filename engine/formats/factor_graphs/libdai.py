"""libDAI factor graphs: the number of factors, then for each its variables, their sizes and its entries.

Entries are pairs of an index and a value. The first variable varies fastest, and entries left out are 0.
"""

from array import array

import numpy as np

from engine.errors import FileError
from engine.formats.factor_graphs.factors import Factors, arity_error, runs
from engine.formats.factor_graphs.tokens import Tokens, uncommented
from engine.formats.source import Source
from engine.model import IsingModel
from engine.runtime.arrays import Floats, Integers


def read(source: Source) -> IsingModel:
    tokens = Tokens(source, uncommented(source.text))
    starts = _factor_starts(tokens)
    arities = tokens.values[starts].astype(np.int64)
    positions, filled = runs(starts + 1, arities, 2)
    labels, spins = np.unique(tokens.whole(positions, "a variable's label"), return_inverse=True)
    if not labels.size:
        raise tokens.error(0, "there are no variables.")
    source.require_size(len(labels))
    scopes = np.zeros((len(starts), 2), np.int64)
    scopes[filled] = spins
    scopes[arities == 2] = scopes[arities == 2, ::-1]  # so that the last varies fastest

    factors = Factors(tokens, starts, arities, scopes, _tables(tokens, starts + 1 + 2 * arities, arities))
    return factors.model(len(labels), None if labels[-1] == len(labels) - 1 else labels.tolist())


def _factor_starts(tokens: Tokens) -> Integers:
    counts, starts, position = tokens.small_counts(), array("q"), 1
    for factor in range(tokens.count(0, "the number of factors")):
        if (arity := counts[position]) > 2:
            raise arity_error(tokens, position, factor)
        counter = position + 1 + 2 * arity
        if (entries := counts[counter]) > 4 or (
            arity and not counts[counter - arity] == counts[counter - 1] == 2
        ):
            raise _size_error(tokens, counter, arity, factor)
        starts.append(position)
        position = counter + 1 + 2 * entries
    tokens.require_end(position, "the last factor")
    return np.array(starts, np.int64)


def _size_error(tokens: Tokens, counter: int, arity: int, factor: int) -> FileError:
    """What is wrong with a factor's count of entries, at `counter`, or with the sizes before it."""
    entries = tokens.count(counter, f"the number of entries of factor {factor}")
    for position in range(counter - arity, counter):
        if (size := tokens.values[position]) != 2:
            variable = f"variable {tokens.values[position - arity]:.0f} of factor {factor}"
            return tokens.error(position, f"{variable} has {size:g} states, and a spin has two.")
    return tokens.error(
        counter, f"factor {factor} has {2**arity} states, so it cannot have {entries} entries."
    )


def _tables(tokens: Tokens, counters: Integers, arities: Integers) -> Floats:
    """The potentials, from the entries that follow each factor's count of them."""
    positions, filled = runs(counters + 1, 2 * tokens.values[counters].astype(np.int64), 8)
    positions, factors = positions[::2], np.nonzero(filled[:, ::2])[0]
    indices = tokens.whole(positions, "an entry's index")
    tokens.refuse(indices >= 2 ** arities[factors], positions, "the index {} is past the end of its table.")
    cells = 4 * factors + indices
    tokens.refuse(np.bincount(cells)[cells] > 1, positions, "the index {} comes twice in one table.")
    tables = np.zeros((len(counters), 4))
    tables[factors, indices] = tokens.values[positions + 1]
    return tables
