"""With k = cn: w = β·N(j0/k, j²/k) on each pair that is present, and θ = β·jth·N(0, 1)."""

import math
from typing import Annotated

from engine.families.common import MAX_SCALE, Beta, Density, SpinCount, random_graph
from engine.model import IsingModel
from engine.runtime.streams import model_stream
from engine.settings import About, Instance, Seed, Settings


class Gaussian(Settings, frozen=True):
    n: SpinCount = 20
    beta: Beta = 1.0
    c: Density = 1.0
    j0: Annotated[
        float, About("Mean coupling, times cn.", low=-MAX_SCALE, high=MAX_SCALE, step=0.1, usual=(-2, 2))
    ] = 0.0
    j: Annotated[
        float, About("Spread of the couplings, times √(cn).", low=0, high=MAX_SCALE, step=0.1, usual=(0, 2))
    ] = 1.0
    jth: Annotated[
        float, About("Spread of the fields; β scales it too.", low=0, high=MAX_SCALE, step=0.1, usual=(0, 2))
    ] = 1.0
    seed: Seed = 0
    instance: Instance = 0


def draw(settings: Gaussian) -> IsingModel:
    rng = model_stream(settings.seed, settings.instance)
    fields = settings.beta * settings.jth * rng.standard_normal(settings.n)
    edges, normals = random_graph(settings.n, settings.c, rng)
    k = settings.c * settings.n if edges.size else 1.0
    weights = settings.beta * (settings.j0 / k + settings.j / math.sqrt(k) * normals)
    return IsingModel.on_edges(edges, weights, fields)
