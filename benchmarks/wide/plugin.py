"""A plug-in that does next to nothing, so that its rows time what is done around it."""

import numpy as np

import engine


def alone(model: engine.IsingModel) -> engine.Result:
    return engine.Result(means=np.tanh(model.fields))


engine.register_method("alone", alone)
