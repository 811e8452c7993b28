"""The table of methods, and `solve`. `engine.method` says what a row and its module must have."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from numpy.typing import ArrayLike

from engine.counting.settings import Annealing, Automatic, Counting, Telescoping
from engine.errors import SettingError, suggestion
from engine.exact.settings import Exact
from engine.method import OUTPUTS, Method
from engine.model import IsingModel, require_model
from engine.model.states import checked_init
from engine.observables import OBSERVABLES, observables_named
from engine.progress import Cancel, Job, Listener
from engine.result import Result
from engine.sampling.settings import Glauber, Tempering
from engine.settings import Settings, lists_settings
from engine.tensor.settings import Tensor
from engine.variational.settings import Clustered, FixedPoint, LogDet, Scheduled

Given = TypeVar("Given")

OF_ONE_PHASE = (
    *OUTPUTS,
    *("energy", "entropy", "specific_heat", "abs_magnetisation", "susceptibility", "abs_susceptibility"),
    "overlap",
)
"""What a fixed point of a free energy provides."""
SAMPLED = tuple(name for name, row in OBSERVABLES.items() if "log_z" not in row.needs)
"""The observables that are averages over states."""


# fmt: off
METHODS = {method.name: method for method in (
    Method("auto", "auto", "choice", "engine.auto", Automatic,
           "Exact where that is affordable, else tensor or annealed.",
           candidates=("exact", "tensor", "annealed")),
    Method("exact", "exact", "exact", "engine.exact.choice", Exact,
           "Enumeration, elimination or a closed form, whichever is cheapest.",
           provides=(*OUTPUTS, "specific_heat", "abs_magnetisation", "susceptibility", "abs_susceptibility",
                     "binder", "overlap", "overlap_binder")),
    Method("mf", "MF", "fixed point", "engine.variational.mean_field", Scheduled,
           "Mean field with linear response. Its log Z is a lower bound.",
           provides=OF_ONE_PHASE, bounding=True, linear_response=True),
    Method("bp", "BP", "fixed point", "engine.variational.bp", Scheduled,
           "Belief propagation with pair beliefs. Exact on forests.", provides=OF_ONE_PHASE),
    Method("annealed", "annealed", "counting", "engine.counting.annealing.annealed", Annealing,
           "Population annealing: log Z, means and correlations, with error bars.",
           provides=(*OUTPUTS, *OBSERVABLES)),
    Method("tap", "TAP", "fixed point", "engine.variational.tap", Scheduled,
           "Mean field with Onsager's reaction term, for dense, weak couplings.",
           provides=OF_ONE_PHASE, linear_response=True),
    Method("bp-lr", "BP-LR", "fixed point", "engine.variational.bp_response", Scheduled,
           "BP's means, with correlations for all pairs from its linear response.", provides=OF_ONE_PHASE),
    Method("ec", "EC", "fixed point", "engine.variational.ec", FixedPoint,
           "Expectation consistency between independent spins and a Gaussian.", provides=OF_ONE_PHASE),
    Method("trw", "TRW", "fixed point", "engine.variational.trw", Scheduled,
           "Tree-reweighted BP. Its converged log Z is an upper bound.",
           provides=OF_ONE_PHASE, bounding=True),
    Method("glauber", "Glauber", "sampling", "engine.sampling.glauber", Glauber,
           "Means and correlations from Glauber chains, with R-hat and error bars.",
           provides=("means", "correlations", *SAMPLED)),
    Method("telescoping", "telescoping", "counting", "engine.counting.telescoping", Telescoping,
           "Z as a product of ratios over equal steps in temperature.", provides=("log_z",)),
    Method("self-reduction", "self-reduction", "counting", "engine.counting.self_reduction", Counting,
           "Z from a product of conditional marginals, one spin at a time.", provides=("log_z",)),
    Method("naive", "naive", "counting", "engine.counting.naive", Counting,
           "Z as an average over uniform samples, of which it needs exponentially many.",
           provides=("log_z",)),
    Method("tensor", "tensor", "counting", "engine.tensor.tensor", Tensor,
           "Elimination with compressed messages: nearly exact on large planar graphs.",
           provides=(*OUTPUTS, *OBSERVABLES), nearly_exact=True),
    Method("kikuchi", "Kikuchi", "fixed point", "engine.variational.kikuchi", Clustered,
           "The cluster variation method on short loops, for lattices.", provides=OF_ONE_PHASE),
    Method("lcbp", "LCBP", "fixed point", "engine.variational.lcbp", FixedPoint,
           "Loop-corrected BP, for sparse graphs with loops of any length.",
           provides=("means", "correlations")),
    Method("logdet", "log-det", "fixed point", "engine.variational.logdet", LogDet,
           "A log-determinant relaxation. Its log Z is an upper bound, and suits dense graphs.",
           provides=("log_z", "means"), bounding=True),
    Method("tempering", "tempering", "sampling", "engine.sampling.tempering.tempered", Tempering,
           "Parallel tempering with cluster moves: every observable, near and below a transition.",
           provides=("means", "correlations", *OBSERVABLES), scans=True),
)}
# fmt: on


def method_named(name: str) -> Method:
    if (key := str(name).strip().lower()) not in METHODS:
        raise SettingError(f"There is no method {name!r}. {suggestion(key, METHODS)}", "methods")
    return METHODS[key]


def own_values(
    method: str, values: Mapping[str, Given], chosen: Sequence[str], references: Sequence[str] = ()
) -> dict[str, Given]:
    """The values that go to one method: the plain names that it declares, and its own `method.name`.

    A plain budget is meant for the `chosen` methods that have it, or else for the `references`. It is meant
    for an exact method only if no other has it: `max_work` counts operations there, and elsewhere spin
    updates. It may raise the budget of a method that it is not meant for, and never lowers it.
    """
    own = {}
    for name, setting in METHODS[method].settings.declared().items():
        if (key := f"{method}.{name}") in values:
            own[name] = values[key]
        elif name in values and (
            not setting.budget
            or method in (_meant_for(name, chosen) or _meant_for(name, references))
            or setting.raised_by(values[name])
        ):
            own[name] = values[name]
    return own


def _meant_for(budget: str, methods: Sequence[str]) -> list[str]:
    owners = [name for name in methods if budget in METHODS[name].settings.declared()]
    return [name for name in owners if not METHODS[name].exact] or owners


def settings_of_methods() -> dict[str, type[Settings]]:
    return {name: row.settings for name, row in METHODS.items()}


@lists_settings(settings_of_methods)
def solve(
    model: IsingModel,
    method: str = "auto",
    *,
    T: float | None = None,  # noqa: N803
    observables: Iterable[str] | None = None,
    init: ArrayLike | Result | None = None,
    workers: int | None = None,
    on_progress: Listener | None = None,
    cancel: Cancel | None = None,
    **settings: object,
) -> Result:
    """Run one method on a model.

    Parameters
    ----------
    model : IsingModel
    method : str
        `isingtui list` shows the methods and their settings. "auto" is exact where that is affordable.
    T : float, optional
        The temperature: p ∝ exp(−H/T). By default the model's own, which is 1 at first.
    observables : list of str, optional
        Such as "energy", "specific_heat" or "binder". `isingtui list` defines them all.
    init : array_like or Result, optional
        Where a fixed-point method or the chains start: a mean for each spin, or an earlier result. Chains
        also take rows of states, in turn.
    workers : int, optional
        Threads. By default, the cores that the process may use.
    on_progress : callable, optional
        Gets a `Progress` from long work, about ten times a second.
    cancel : threading.Event, optional
        Setting it ends the work with `CancelledError`.
    **settings
        The method's own, and `correlations` or `edge_correlations`.

    Returns
    -------
    Result
        What the method cannot give is None. Check `converged` before you trust the rest.

    Raises
    ------
    SizeError
        At once, if the model is past the method's budget.

    Examples
    --------
    >>> pair = IsingModel([[0, 1], [1, 0]])
    >>> round(solve(pair, "exact", observables=["energy"]).observables["energy"], 6)  # −tanh(1)/2
    -0.380797
    """
    row = method_named(method)
    checked = row.settings.parse(settings, row.name)
    if init is not None and not row.takes_init:
        takers = ", ".join(name for name, other in METHODS.items() if other.takes_init)
        raise SettingError(f"{row.name} takes no init. These do: {takers}.", "init")
    model = require_model(model) if T is None else require_model(model).at_temperature(T)
    start = None if init is None else checked_init(init, model)
    return row.run(model, checked, Job(workers, on_progress, cancel, start), observables_named(observables))
