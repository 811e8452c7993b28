"""A random recursive tree: each spin hangs from a uniformly chosen earlier one."""

import numpy as np

from engine.families.common import Beta, Bonds, SpinCount, Theta, bonded
from engine.model import IsingModel
from engine.runtime.streams import model_stream
from engine.settings import Instance, Seed, Settings


class Tree(Settings, frozen=True):
    n: SpinCount = 20
    beta: Beta = 0.4
    theta: Theta = 0.0
    bonds: Bonds = "ferro"
    seed: Seed = 0
    instance: Instance = 0


def draw(settings: Tree) -> IsingModel:
    rng = model_stream(settings.seed, settings.instance)
    children = np.arange(1, settings.n)
    parents = rng.integers(children)
    return bonded(settings.n, parents, children, settings.bonds, settings.beta, settings.theta, rng)
