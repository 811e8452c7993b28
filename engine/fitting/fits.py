"""`fit`, and what it returns."""

from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

import numpy as np

from engine.display import Displayed, Table, Tables
from engine.errors import SettingError
from engine.fitting import FIT_METHODS, FitMethod, fit_method_named
from engine.fitting.bootstrap import Intervals, bootstrap
from engine.fitting.checks import Check, check
from engine.fitting.estimation import LAST_RESORT, estimate
from engine.fitting.graphs import allowed_edges
from engine.fitting.likelihood import Measurement, Scores, log_likelihood, scores_of
from engine.fitting.settings import Assessing, Fitting, shared_out
from engine.formats.data.coding import coded_like
from engine.formats.data.dataset import Dataset
from engine.formats.data.loading import parsed_reading, read_data
from engine.formats.data.settings import DataReading
from engine.model import IsingModel
from engine.model.basis import on_01
from engine.model.edges import Edges
from engine.progress import Cancel, Job, Listener, stopwatch
from engine.runtime.arrays import Floats
from engine.runtime.blas import single_threaded
from engine.runtime.streams import model_stream
from engine.settings import lists_settings
from engine.wording import counted

SHOWN_SPINS = 24
"""Up to here log Z takes milliseconds, so a fit's summary does not wait for it to be asked for."""


class _Found(TypedDict, total=False):
    scores: Scores
    checks: dict[str, Check]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Displayed):
    """A fitted model. What needs log Z is found on first use, since that can take longer than the fit."""

    method: str
    model: IsingModel
    converged: bool
    l2: float
    """The penalty that was used, which is 1/N where the optimum was at infinity."""
    residuals: Floats
    """The error in the moments at the start, and after each step. Empty for a closed form."""
    seconds: float
    data: Dataset
    """The rows that were fitted."""
    held_out_data: Dataset | None
    own_notes: tuple[str, ...]
    """`notes`, without those on log Z and on how the data was read."""
    settings: Fitting
    allowed: Edges
    workers: int | None = None
    _found: _Found = field(default_factory=_Found, init=False)

    @property
    def iterations(self) -> int | None:
        return len(self.residuals) - 1 if len(self.residuals) else None

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences for the user. If the fit did not converge, the first says why."""
        scores = self._found.get("scores")
        return (*self.own_notes, *(scores.notes if scores else ()), *self.data.notes)

    @property
    def log_likelihood(self) -> float:
        """The mean of ln p(row). It is NaN if log Z did not converge; `scores` has the rough value."""
        return _trusted(self.scores().log_likelihood)

    @property
    def log_likelihood_stderr(self) -> float | None:
        return self.scores().log_likelihood.stderr

    @property
    def entropy(self) -> float:
        """The model's, in nats, or NaN as for `log_likelihood`."""
        return _trusted(self.scores().entropy)

    @property
    def entropy_stderr(self) -> float | None:
        return self.scores().entropy.stderr

    @property
    def terms(self) -> tuple[Floats, Floats]:
        """The matrix of couplings and the fields, on 0 and 1 if the data is. `model` has them on ±1."""
        model, weights, fields = self.model, self.model.weights, self.model.fields
        if model.spins == "01":
            weights, fields, _ = on_01(model.edges, weights, fields, 0.0)
        return model.edges.dense(weights), fields

    def scores(self, *, on_progress: Listener | None = None, cancel: Cancel | None = None) -> Scores:
        """log Z, the entropy, and the log likelihood of the fitted rows and of any that were held out.

        Parameters
        ----------
        on_progress, cancel
            As for `solve`.

        Returns
        -------
        Scores
            Each has a `value`, a `stderr` and `converged`. They are found once, and remembered.

        Examples
        --------
        >>> round(fit([[0], [1]]).scores().entropy.value, 4)  # ln 2
        0.6931
        """
        if "scores" not in self._found:
            job = Job(self.workers, on_progress, cancel)
            with single_threaded:
                found = scores_of(self.model, self.data, self.held_out_data, self.settings.seed, job)
            self._found["scores"] = found
        return self._found["scores"]

    def score(
        self,
        data: Any,
        *,
        on_progress: Listener | None = None,
        cancel: Cancel | None = None,
        **settings: object,
    ) -> Measurement:
        """The log likelihood of other rows, for one row.

        Parameters
        ----------
        data, on_progress, cancel, **settings
            As for `load_data`. Columns are matched by name.

        Returns
        -------
        Measurement
            Its `stderr` is from the rows' own spread and from log Z.

        Examples
        --------
        >>> round(fit([[0], [1], [1], [1]]).score([[0]]).value, 4)  # ln ¼
        -1.3863
        """
        job = Job(self.workers, on_progress, cancel)
        if getattr(data, "shape", ())[1:] == (self.data.n,):  # however few the rows are
            settings.setdefault("spins_in", "columns")
        rows = coded_like(read_data(data, parsed_reading(settings), job), self.data)
        log_z = self.scores(on_progress=on_progress, cancel=cancel).log_z
        with single_threaded:
            return log_likelihood(self.model, rows, log_z, True, job)

    def checks(
        self, *, on_progress: Listener | None = None, cancel: Cancel | None = None
    ) -> dict[str, Check]:
        """Statistics of the fitted rows beside the model's.

        Parameters
        ----------
        on_progress, cancel
            As for `solve`.

        Returns
        -------
        dict of Check
            Under "means", "correlations", "triplets", "active" and "patterns": the arrays `observed`,
            `predicted` and `stderr`, and `misfit`, which is about 1 or less if the model is true.

        Examples
        --------
        >>> fit([[0, 0], [0, 1], [1, 0], [1, 1]]).checks()["active"].observed
        array([0.25, 0.5 , 0.25])
        """
        if "checks" not in self._found:
            log_z = self.scores(on_progress=on_progress, cancel=cancel).log_z
            job = Job(self.workers, on_progress, cancel)
            with single_threaded:
                self._found["checks"] = check(self.model, self.data, log_z, self.settings.seed, job)
        return self._found["checks"]

    def bootstrap(
        self,
        resamples: int = 200,
        confidence: float = 0.95,
        *,
        on_progress: Listener | None = None,
        cancel: Cancel | None = None,
    ) -> Intervals:
        """Intervals for the couplings, which take the rows to be independent.

        Parameters
        ----------
        resamples : int
            How often the rows are drawn again, and fitted.
        confidence : float
            The probability that an interval holds the true coupling.
        on_progress, cancel
            As for `solve`.

        Returns
        -------
        Intervals
            `low`, `high` and `stderr` are n × n matrices, for w on ±1.

        Examples
        --------
        >>> intervals = fit([[0, 0], [1, 1]] * 40 + [[0, 1], [1, 0]] * 10).bootstrap(50)
        >>> bool(intervals.low[0, 1] > 0)
        True
        """
        asked = Assessing.parse({"bootstrap": resamples, "confidence": confidence}, "bootstrap")
        if asked.bootstrap < 2:
            raise SettingError("The bootstrap needs at least 2 resamples. 200 is usual.", "bootstrap")
        job, row = Job(self.workers, on_progress, cancel), FIT_METHODS[self.method]
        return bootstrap(
            self.model, self.data, self.allowed, row, self.settings, asked.bootstrap, asked.confidence, job
        )

    def _headline(self) -> str:
        phrases = [self.method, *self.data.summary()[:2], counted(self.model.edges.size, "edge")]
        if "scores" in self._found or self.model.n <= SHOWN_SPINS:
            value, stderr, converged = self.scores().log_likelihood
            error = f" ± {stderr:.2g}" if converged and stderr else ""
            phrases.append(f"log likelihood {value:.6f}{error}{'' if converged else ' (rough)'}")
        return ", ".join([*phrases, "converged" if self.converged else "NOT converged"])

    def _tables(self) -> Tables:
        (couplings, fields), labels, basis = self.terms, self.data.labels, self.data.basis

        def strongest_first() -> Table:
            order, names = np.argsort(-np.abs(self.model.weights), kind="stable"), np.array(labels, object)
            i, j = self.model.edges.first[order], self.model.edges.second[order]
            rows = zip(names[i], names[j], couplings[i, j].tolist(), strict=True)
            return Table(["i", "j", f"w on {basis}"], list(rows))

        coded = [[theta, *coding] for theta, coding in zip(fields, self.data.codings, strict=True)]
        return {
            "couplings": strongest_first,
            "matrix": lambda: Table(labels, couplings, labels),
            "fields": lambda: Table([f"θ on {basis}", "low", "high"], coded, labels, "spin"),
        }


def _trusted(measurement: Measurement) -> float:
    return measurement.value if measurement.converged else float("nan")


@lists_settings(lambda: {"the fit": Fitting, "reading the data": DataReading})
def fit(
    data: Any,
    method: str = "auto",
    *,
    graph: Any = None,
    workers: int | None = None,
    on_progress: Listener | None = None,
    cancel: Cancel | None = None,
    **settings: object,
) -> Fit:
    """Fit an Ising model to observations: the inverse Ising problem, or pairwise maximum entropy.

    Parameters
    ----------
    data : path, array_like, DataFrame or Dataset
        A row for each observation and a column for each spin, as `load_data` reads it.
    method : str
        "exact" or "sampling" for maximum likelihood, "pseudolikelihood", or the closed forms "mf", "tap" and
        "bp". "auto" takes the first of the former three that is quick.
    graph : IsingModel, path, matrix or list of pairs, optional
        The only pairs that may be coupled. A pair has the names of columns, or else their numbers from 0.
    workers, on_progress, cancel
        As for `solve`. A report's `partial` has the `residuals` so far.
    **settings
        Those below. `l1="auto"` chooses a sparse graph.

    Returns
    -------
    Fit
        Check `converged` before you trust its `model`, and read its `notes`.

    Raises
    ------
    SizeError
        At once, if the data is past the method's budget.

    Examples
    --------
    >>> found = fit([[0, 0], [1, 1]] * 4 + [[0, 1], [1, 0]])
    >>> found.model.weights.round(4), round(found.log_likelihood, 4)  # w = ½ ln 4
    (array([0.6931]), -1.1935)
    """
    row, (own, reading) = fit_method_named(method), shared_out(settings)
    checked, job = Fitting.parse(own, "fit"), Job(workers, on_progress, cancel)
    rows = read_data(data, parsed_reading(reading), job)
    return fitted(rows, allowed_edges(graph, rows), row, checked, job)


def fitted(data: Dataset, allowed: Edges, row: FitMethod, settings: Fitting, job: Job) -> Fit:
    start, (data, held_out) = stopwatch.read(), _split(data, settings)
    found = estimate(data, allowed, row, settings, job)
    return Fit(
        method=found.method,
        model=found.model,
        converged=not found.failure,
        l2=found.l2,
        residuals=np.array(found.residuals),
        seconds=stopwatch.read() - start,
        data=data,
        held_out_data=held_out,
        own_notes=(found.failure, *found.notes) if found.failure else found.notes,
        settings=settings,
        allowed=allowed,
        workers=job.workers,
    )


def as_named(chosen: Fit) -> Fit:
    """A choice's fit as that of the method which it took. The two share their scores and checks."""
    note = LAST_RESORT.format(FIT_METHODS[chosen.method].label)
    named = replace(chosen, own_notes=tuple(one for one in chosen.own_notes if one != note))
    vars(named)["_found"] = chosen._found
    return named


def _split(data: Dataset, settings: Fitting) -> tuple[Dataset, Dataset | None]:
    """Each row is held out by chance. The split depends on the seed alone, so all methods share it."""
    if not settings.holdout:
        return data, None
    held = model_stream(settings.seed, 0).binomial(data.counts, settings.holdout)
    if not 0 < held.sum() < data.rows:
        raise SettingError(f"holdout={settings.holdout:g} leaves one side without rows.", "holdout")
    return data.with_counts(data.counts - held), data.with_counts(held)
