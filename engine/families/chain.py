"""A path, or with `periodic` a ring."""

from functools import partial

from engine.families.common import Beta, Bonds, Periodic, SpinCount, Theta, bonded
from engine.families.lattice import coordinates, grid
from engine.model import IsingModel
from engine.runtime.streams import model_stream
from engine.settings import Instance, Seed, Settings


class Chain(Settings, frozen=True):
    n: SpinCount = 20
    beta: Beta = 0.4
    theta: Theta = 0.0
    bonds: Bonds = "ferro"
    periodic: Periodic = False
    seed: Seed = 0
    instance: Instance = 0


def draw(settings: Chain) -> IsingModel:
    first, second = grid(settings.n, 1, settings.periodic)
    rng = model_stream(settings.seed, settings.instance)
    model = bonded(settings.n, first, second, settings.bonds, settings.beta, settings.theta, rng)
    return model.with_layout(partial(coordinates, settings.n, 1))
