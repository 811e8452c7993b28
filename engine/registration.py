"""`register_method` and `register_family`."""

from engine.errors import PluginError
from engine.experiments.presets import PRESETS
from engine.plugins.declaration import Function, Role, declare
from engine.plugins.loading import current_file
from engine.plugins.plugin import Plugin
from engine.plugins.registry import built_in, install
from engine.settings import refresh_help


def register_method(name: str, function: Function, *, exact: bool = False) -> None:
    """Make a function a method, for `solve`, `compare`, sweeps and the explorer.

    Parameters
    ----------
    name : str
        Registering it again replaces the earlier function. A built-in method's is refused.
    function : callable
        `function(model, *, its_setting=1.0) -> Result`. The model has no clamps and no offset. Each keyword
        parameter becomes a setting, but for `rng`, `init`, `correlations` and `edge_correlations`, which
        are filled in. Raising `SizeError` refuses a model.
    exact : bool
        Whether its answers are exact, which matters where it is the reference.

    Examples
    --------
    >>> import numpy as np, engine
    >>> def alone(model, *, gain=1.0):
    ...     return engine.Result(means=np.tanh(gain * model.fields))
    >>> register_method("alone", alone)
    >>> engine.solve(engine.generate("chain", n=2, theta=1), "alone", gain=0).means
    array([0., 0.])
    """
    _register("method", name, function, exact)


def register_family(name: str, function: Function) -> None:
    """Make a function a family of models, for `generate`, sweeps and the explorer.

    Parameters
    ----------
    name : str
        Registering it again replaces the earlier function. A built-in family's or a preset's is refused.
    function : callable
        `function(rng, *, n=20) -> IsingModel`, where `seed` and `instance` fix the generator `rng`. Each
        keyword parameter becomes a setting. Unless one is `beta`, that setting scales the whole model.

    Examples
    --------
    >>> import engine
    >>> def star(rng, *, n=5):
    ...     return engine.IsingModel.from_edges(n, [0] * (n - 1), range(1, n), rng.normal(size=n - 1))
    >>> register_family("star", star)
    >>> engine.generate("star", n=9, seed=1)
    IsingModel(9 spins, 8 edges)
    """
    _register("family", name, function, exact=False)


def _register(role: Role, name: str, function: Function, exact: bool) -> None:
    declared = declare(role, name, function, exact, current_file.get())
    if built_in(role, declared.name) or (role == "family" and declared.name in PRESETS):
        raise PluginError(f"{declared.name} is a built-in name. Give this {role} another.")
    install(Plugin(declared, function))
    refresh_help()
