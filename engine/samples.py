"""`sample`: independent states from the best sampler that the model allows, or a time series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from engine.display import Displayed, Table, Tables
from engine.errors import SettingError, SizeError
from engine.methods import METHODS
from engine.model import IsingModel, require_model
from engine.model.clamping import reduce
from engine.model.states import checked_init
from engine.progress import Cancel, Job, Listener, stopwatch
from engine.result import Result
from engine.runtime.arrays import Floats, Spins
from engine.runtime.blas import single_threaded
from engine.samplers import SAMPLERS, best_draws
from engine.sampling.settings import Sampling
from engine.settings import lists_settings

MAX_VALUES = 4e9
"""The most spins, over all states, that are returned: 4 GB."""


@dataclass(frozen=True, eq=False, repr=False)
class Samples(Displayed):
    """What `sample` drew."""

    model: IsingModel
    spins: Spins
    """A row of ±1 for each state. A time series is `[chain, step, spin]`."""
    sampler: str
    """The one that drew them."""
    notes: tuple[str, ...] = ()
    """Why they may not follow the Gibbs distribution."""
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def exact(self) -> bool:
        """Whether they are independent and follow the Gibbs distribution, with no approximation."""
        return METHODS[self.sampler].exact

    @property
    def converged(self) -> bool:
        return not self.notes

    @cached_property
    def energies(self) -> Floats:
        """H of each state."""
        return np.asarray(self.model.energy(self.spins))

    @property
    def labels(self) -> Sequence[str] | range:
        return self.model.names

    @property
    def rows(self) -> Spins:
        """The states, with the chains of a time series one after another."""
        return self.spins.reshape(-1, self.model.n)

    @property
    def summary(self) -> str:
        *chains, count, n = self.spins.shape
        states = f"{chains[0]:,} chains of {count:,} steps" if chains else f"{count:,} states"
        return f"{states} of {n:,} spins, {SAMPLERS[self.sampler].phrase}"

    def _headline(self) -> str:
        return self.summary + ("" if self.exact else ", converged" if self.converged else ", NOT converged")

    def _tables(self) -> Tables:
        return {"spins": lambda: Table(self.labels, self.rows, range(len(self.rows)))}


@lists_settings(lambda: {"sample": Sampling})
def sample(
    model: IsingModel,
    *,
    T: float | None = None,  # noqa: N803
    init: ArrayLike | Result | None = None,
    workers: int | None = None,
    on_progress: Listener | None = None,
    cancel: Cancel | None = None,
    **settings: object,
) -> Samples:
    """Draw states from the Gibbs distribution. Clamped spins keep their values.

    They are exact where enumeration or elimination reaches. Else they come from `tensor`, from Glauber
    chains or from tempering: the first that passes its checks. `chains`, `sweeps` and `init` mean Glauber.

    Parameters
    ----------
    model : IsingModel
    init : array_like or Result, optional
        Where chains start: one state, rows of states that they take in turn, or means to draw from.
    T, workers, on_progress, cancel
        As for `solve`.
    **settings
        Those below.

    Returns
    -------
    Samples
        `spins` and their `energies`. They follow the Gibbs distribution if `converged` is true.

    Examples
    --------
    >>> import engine
    >>> samples = sample(engine.generate("chain", n=5), count=3)
    >>> samples.spins.shape, samples.exact
    ((3, 5), True)
    """
    start, checked = stopwatch.read(), Sampling.parse(settings, "sample")
    model = require_model(model) if T is None else require_model(model).at_temperature(T)
    names = _samplers(checked, init is not None)
    if (states := checked.states * (checked.steps or 1)) * model.n > MAX_VALUES:
        raise SizeError(
            f"{states:,} states of {model.n:,} spins are past the limit of {MAX_VALUES:,.0f} values. "
            "Draw fewer at a time, with another seed for each batch."
        )
    job = Job(workers, on_progress, cancel, None if init is None else checked_init(init, model))
    if (reduction := reduce(model)).free is None:
        shape = (checked.states, checked.steps, 0) if checked.steps else (checked.states, 0)
        return Samples(model, reduction.lift_states(np.empty(shape, np.int8)), "exact")
    with single_threaded:
        name, (spins, notes, diagnostics) = best_draws(reduction.free, checked, names, job)
    return Samples(model, reduction.lift_states(spins), name, notes, diagnostics, stopwatch.read() - start)


def _samplers(settings: Sampling, started: bool) -> list[str]:
    """Those to try in turn. Settings of a chain, or a start, are for the first that takes them all."""
    if settings.count and settings.chains and settings.count != settings.chains:
        raise SettingError("Each chain gives one state, so give count or chains, and not both.", "count")
    if settings.every > 1 and not settings.steps:
        raise SettingError("every is for a time series. Give steps too.", "every")
    given = [name for name in ("chains", "sweeps", "steps") if getattr(settings, name)] + ["init"] * started
    if settings.sampler == "auto":
        takers = [name for name, row in SAMPLERS.items() if set(given) <= set(row.takes)]
        return takers[:1] if given else takers
    if unused := [name for name in given if name not in SAMPLERS[settings.sampler].takes]:
        raise SettingError(
            f"sampler={settings.sampler} takes no {unused[0]}. Drop one of the two.", "sampler"
        )
    return [settings.sampler]
