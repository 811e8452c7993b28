"""Stand-ins for a method's runs, so that comparisons meet every sort of result on demand."""

from types import SimpleNamespace

import numpy as np

from engine.errors import SizeError
from engine.families import FAMILIES
from engine.method import Method
from engine.methods import METHODS
from engine.plugins.registry import PLUGINS
from engine.progress import Cost
from engine.result import Result
from engine.settings import MethodSettings
from tests.truth import brute_force


def starved(model, settings, job):
    """An estimator that ran out of work: a lower bound, and means with no error bars."""
    means = np.full(model.n, 0.25)
    return Result(log_z=1.4999, bound="lower", means=means, converged=False, notes=("Out of work.",))


def rough(model, settings, job):
    """Not converged, but with an error bar that holds on log Z."""
    return Result(log_z=3.0, log_z_stderr=0.5, means=np.full(model.n, 0.25), converged=False)


def log_z_alone(model, settings, job):
    if model.n > 16:
        raise SizeError("Too many spins.")
    return Result(log_z=float(brute_force(model).log_z))


def add_method(monkeypatch, name, solve, kind, **declared):
    """A further row in the table of methods."""
    row = Method(name, name, kind, "", MethodSettings, "", **declared)
    vars(row)["implementation"] = SimpleNamespace(solve=solve, cost=lambda model, settings: Cost(0.001))
    monkeypatch.setitem(METHODS, name, row)


def forget_plugins():
    while PLUGINS:
        (role, name), _ = PLUGINS.popitem()
        del (METHODS if role == "method" else FAMILIES)[name]


def raising(error):
    def solve(model, settings, job):
        raise error

    return solve


def stand_in(monkeypatch, method, solve):
    monkeypatch.setattr(METHODS[method].implementation, "solve", lambda *arguments: solve(*arguments[:3]))
    monkeypatch.setattr(METHODS[method].implementation, "cost", lambda model, settings: Cost(0.001))


def counted(monkeypatch, method):
    """A list that gains the settings of each run of the method."""
    runs, solve = [], METHODS[method].implementation.solve

    def counting(model, settings, *rest):
        runs.append(settings)
        return solve(model, settings, *rest)

    monkeypatch.setattr(METHODS[method].implementation, "solve", counting)
    return runs
