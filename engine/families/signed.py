"""Each pair is present with probability c, with w = ±β evenly. Every field is θ."""

from engine.families.common import Beta, Density, SpinCount, Theta, random_graph, signs
from engine.model import IsingModel
from engine.runtime.streams import model_stream
from engine.settings import Instance, Seed, Settings


class Signed(Settings, frozen=True):
    n: SpinCount = 20
    beta: Beta = 0.2
    c: Density = 0.5
    theta: Theta = 0.1
    seed: Seed = 0
    instance: Instance = 0


def draw(settings: Signed) -> IsingModel:
    edges, normals = random_graph(settings.n, settings.c, model_stream(settings.seed, settings.instance))
    return IsingModel.on_edges(edges, settings.beta * signs(normals), settings.theta)
