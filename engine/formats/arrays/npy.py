"""NumPy's .npy: one array, which is w."""

from engine.formats.arrays.binary import array_in
from engine.formats.matrices import Matrix
from engine.formats.source import Source
from engine.model import IsingModel


def read(source: Source) -> IsingModel:
    return Matrix(source, array_in(source)).terms().model(source)
