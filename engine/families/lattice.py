"""Nearest neighbours on a grid, with the spins numbered row by row."""

from functools import partial
from typing import Annotated

import numpy as np

from engine.families.common import Beta, Bonds, Periodic, Theta, bonded
from engine.model import IsingModel
from engine.model.edges import MAX_SPINS, require_size
from engine.runtime.arrays import Floats, Integers
from engine.runtime.streams import model_stream
from engine.settings import About, Instance, Seed, Settings


class Lattice(Settings, frozen=True):
    side: Annotated[int, About("Spins along each side.", low=1, high=MAX_SPINS)] = 8
    beta: Beta = 0.4
    theta: Theta = 0.0
    bonds: Bonds = "ferro"
    dimensions: Annotated[int, About("Number of dimensions.", low=1, high=24)] = 2
    periodic: Periodic = False
    seed: Seed = 0
    instance: Instance = 0


def draw(settings: Lattice) -> IsingModel:
    first, second = grid(settings.side, settings.dimensions, settings.periodic)
    rng = model_stream(settings.seed, settings.instance)
    n = settings.side**settings.dimensions
    model = bonded(n, first, second, settings.bonds, settings.beta, settings.theta, rng)
    return model.with_layout(partial(coordinates, settings.side, settings.dimensions))


def coordinates(side: int, dimensions: int) -> Floats:
    """Each site's place along each axis. The first coordinate varies fastest."""
    return np.indices((side,) * dimensions, np.float64).reshape(dimensions, -1)[::-1].T


def grid(side: int, dimensions: int, periodic: bool) -> tuple[Integers, Integers]:
    """Each site and its next neighbour along each axis.

    Joining the ends gives each site one bond along each axis at any size. At side 2 each pair is then listed
    twice, and at side 1 the site is its own neighbour.
    """
    n = side**dimensions
    require_size(n, dimensions * (n if periodic else n - n // side))
    sites = np.arange(n)[:, None]
    strides = side ** np.arange(dimensions)
    at_end = sites // strides % side == side - 1
    neighbours = sites + np.where(at_end, 1 - side, 1) * strides
    kept = periodic | ~at_end
    return np.broadcast_to(sites, kept.shape)[kept], neighbours[kept]
