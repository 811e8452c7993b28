"""Fits side by side: the tables, the document and the exports of `fit`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from engine.fitting import FIT_METHODS
from engine.fitting.checks import CHECKS
from engine.fitting.comparison import USUAL_METHODS, FitComparison, FitOutcome, FitRequest
from engine.fitting.likelihood import Measurement
from engine.model.basis import STATES
from engine.settings import spell
from isingtui.figures.data import Figure
from isingtui.figures.fit import COUPLING_FACTORS, fit_ink, label, taken
from isingtui.figures.inks import YELLOW
from isingtui.reports.report import Report, command_line
from isingtui.reports.solve_text import CONVERGED, NOT_CONVERGED, Status, method_column, status_column
from isingtui.tables import Column, TextTable, duration, with_error

MISFIT = 2.0
"""A check is marked where its differences are above this many standard errors, in the root mean square."""

_SCORES = ("log_likelihood", "held_out", "entropy", "log_z")
_SHORT = {"correlations": "pairs"}
_CHECKED = {
    "means": ("means", "how often each spin is high"),
    "correlations": ("pairs", "how two spins go together"),
    "triplets": ("triplets", "how three go together"),
    "active": ("active spins", "how many spins are high at once"),
    "patterns": ("patterns", "how often each row occurs"),
}
"""Each check's subject, and what it compares between the model and the data."""
_TERM = "{:z.4f}".format


def status(outcome: FitOutcome) -> Status:
    if outcome.refusal:
        return Status("refused", YELLOW)
    if outcome.fit and not outcome.fit.converged:
        return NOT_CONVERGED
    if outcome.stage or not outcome.fit:
        return Status(outcome.stage)
    return CONVERGED if FIT_METHODS[outcome.fit.method].iterative else Status("closed form", terse="ok")


def verdict(outcome: FitOutcome) -> str:
    """What the checks say of the model, as it reads after the method's name. Empty until they are made."""
    if (worst := _worst(outcome)) is None:
        return ""
    if not all(check.converged for check in outcome.checks.values()):
        return "has checks that did not converge"
    if worst <= MISFIT:
        return "passes every check"
    missed = [name for name, check in outcome.checks.items() if (check.misfit or 0) > MISFIT]
    if len(missed) > 2:
        return f"fails {len(missed)} of {len(outcome.checks)} checks"
    return f"fails on {' and '.join(_CHECKED[name][0] for name in missed)}"


def checks_text(outcome: FitOutcome) -> str:
    """Each check's misfit, and what it compares. Empty until they are made."""
    lines = [
        (_misfit_text(check.misfit, check.converged) + " fails" * (check.misfit > MISFIT)).ljust(11)
        + ": ".join(_CHECKED[name])
        for name, check in outcome.checks.items()
        if check.misfit is not None
    ]
    scale = (
        f"Misfit, in standard errors: about 1 or less if the model is true, and a failure above {MISFIT:g}."
    )
    return "\n".join([scale, *lines]) if lines else ""


def _worst(outcome: FitOutcome) -> float | None:
    return max((check.misfit for check in outcome.checks.values() if check.misfit is not None), default=None)


def _misfit(outcome: FitOutcome) -> str | None:
    converged = all(check.converged for check in outcome.checks.values())
    return None if (worst := _worst(outcome)) is None else _misfit_text(worst, converged)


def _misfit_text(misfit: float, converged: bool) -> str:
    return f"{'' if converged else '~'}{misfit:,.1f}"


def notes(comparison: FitComparison) -> list[str]:
    """Each sentence once, after the methods that it concerns."""
    concerned: dict[str, list[str]] = {}
    for method, outcome in comparison.outcomes.items():
        for sentence in outcome.notes:
            concerned.setdefault(sentence, []).append(taken(comparison, method))
    return [f"{', '.join(methods)}: {sentence}" for sentence, methods in concerned.items()]


def results_table(comparison: FitComparison, unfinished: Mapping[str, Status] = {}) -> TextTable:
    outcomes = list(comparison.outcomes.values())
    fits = [outcome.fit for outcome in outcomes]
    states = [unfinished.get(name) or status(outcome) for name, outcome in comparison.outcomes.items()]

    def of_scores(heading: str, name: str, rank: int) -> Column:
        return Column(
            heading, [one.scores and getattr(one.scores, name) for one in outcomes], _measured, rank=rank
        )

    holdout = comparison.request.fitting.holdout
    return TextTable(
        "Fits, in nats a row",
        (
            _methods(comparison),
            replace(of_scores("log likelihood", "log_likelihood", 2 if holdout else 0), short="log L"),
            *([of_scores("held out", "held_out", 0)] if holdout else []),
            Column(
                "worst misfit",
                list(map(_misfit, outcomes)),
                str,
                rank=1,
                styles=[YELLOW if (_worst(one) or 0) > MISFIT else None for one in outcomes],
                short="misfit",
            ),
            of_scores("entropy", "entropy", 3),
            Column("edges", [fit and fit.model.edges.size for fit in fits], "{:,}".format, rank=3),
            Column("iterations", [fit and fit.iterations for fit in fits], str, rank=5),
            Column("time", [fit and fit.seconds for fit in fits], duration, rank=4),
            status_column(states),
        ),
    )


def checks_table(comparison: FitComparison) -> TextTable:
    """Where room is short, markers stand for the methods, so that no failed check is out of view."""
    columns = [replace(_methods(comparison), terse=lambda method: fit_ink(method).marker, terse_heading=" ")]
    for name in CHECKS:
        checks = [outcome.checks.get(name) for outcome in comparison.outcomes.values()]
        misfits = [check and check.misfit for check in checks]
        cells = [
            None if not check or misfit is None else _misfit_text(misfit, check.converged)
            for check, misfit in zip(checks, misfits, strict=True)
        ]
        styles = [YELLOW if misfit and misfit > MISFIT else None for misfit in misfits]
        columns.append(Column(name, cells, str, rank=1, styles=styles, short=_SHORT.get(name, "")))
    return TextTable("Misfit, in standard errors", tuple(columns))


def couplings_table(comparison: FitComparison, most: int | None = None) -> TextTable:
    """Each method's couplings in the data's own basis, with the leading one's strongest first."""
    data, title = comparison.data, "Couplings"
    found = {name: one.fit.terms[0] for name, one in comparison.outcomes.items() if one.fit}
    first, second = np.nonzero(np.triu(sum(map(np.abs, found.values()), np.zeros((data.n, data.n)))))
    strengths = np.abs(next(iter(found.values()))[first, second]) if found else first
    order = np.argsort(-strengths, kind="stable")[:most]
    if len(order) < len(first):
        title = f"The {len(order)} strongest of {len(first):,} couplings"
    pairs, labels = (first[order], second[order]), np.array(data.labels, object)
    columns = [Column(end, labels[spins], str, left=True) for end, spins in zip("ij", pairs, strict=True)]
    for rank, (name, weights) in enumerate(found.items()):
        columns.append(_terms(comparison, name, weights[pairs], rank))
        if intervals := comparison.outcomes[name].intervals:
            tail = 50 * (1 - comparison.request.assessing.confidence)
            columns += (
                Column(end, COUPLING_FACTORS[data.spins] * values[pairs], _TERM, short=f"{share:g}%")
                for end, values, share in (("low", intervals.low, tail), ("high", intervals.high, 100 - tail))
            )
    return TextTable(f"{title}, on {data.basis}", tuple(columns))


def spins_table(comparison: FitComparison) -> TextTable:
    """How each column was coded, and each method's field in the data's own basis."""
    data = comparison.data
    low, high = zip(*data.codings, strict=True)
    fields = {name: one.fit.terms[1] for name, one in comparison.outcomes.items() if one.fit}
    return TextTable(
        f"Codings and fields, on {data.basis}",
        (
            Column("spin", data.labels, str, left=True),
            Column("low", low, str, left=True, short=f"as {STATES[data.spins][-1]}"),
            Column("high", high, str, left=True, short=f"as {STATES[data.spins][1]}"),
            *(_terms(comparison, name, own, rank) for rank, (name, own) in enumerate(fields.items())),
        ),
    )


def document(comparison: FitComparison) -> dict[str, Any]:
    """Its arrays are for ±1, as in Python."""
    data, outcomes = comparison.data, comparison.outcomes
    return {
        "data": {
            "source": comparison.request.source,
            "distinct_rows": len(data.counts),
            "codings": [coding._asdict() for coding in data.codings],
            **{name: getattr(data, name) for name in ("n", "rows", "dropped", "spins", "labels", "notes")},
        },
        "results": {name: _summary(one) | _arrays(one) for name, one in outcomes.items() if one.fit},
        "refused": {name: one.refusal for name, one in outcomes.items() if one.refusal},
    }


def reproduction(request: FitRequest) -> str:
    methods = "" if request.methods == USUAL_METHODS else ",".join(request.methods)
    return command_line("fit", request.source, request.assignments(), {"methods": methods})


def report(comparison: FitComparison, figures: Mapping[str, Figure], method: str | None = None) -> Report:
    """The model that it offers is that of `method`."""
    fit, request = comparison.outcomes[method].fit if method else None, comparison.request
    undone = () if any(one.intervals for one in comparison.outcomes.values()) else ("bootstrap", "confidence")
    settings = [
        f"{name}={spell(value)}" for name, value in request.assignments().items() if name not in undone
    ]
    settings += (
        f"l2={one.fit.l2:.3g} for {FIT_METHODS[one.fit.method].label}"
        for one in comparison.outcomes.values()
        if one.fit and one.fit.l2 and "l2" not in request.assignments()
    )
    spared = ("means", "convergence") if "intervals" in figures else ("means",)  # which leaves six

    def results() -> Iterator[dict[str, Any]]:
        return (
            _summary(one) | {"notes": " ".join(one.notes)} for one in comparison.outcomes.values() if one.fit
        )

    return Report(
        reproduction(request),
        lambda: document(comparison),
        {
            "couplings": lambda: couplings_table(comparison).records(),
            "fields": lambda: spins_table(comparison).records(),
            "results": results,
        },
        [figure for name, figure in figures.items() if name not in spared],
        ", ".join([Path(request.source).name, *comparison.data.summary(), *settings]) + ".",
        fit.model if fit else None,
    )


def _summary(outcome: FitOutcome) -> dict[str, Any]:
    values = {
        name: getattr(outcome.fit, name) for name in ("method", "converged", "l2", "iterations", "seconds")
    }
    for name in _SCORES:
        score = outcome.scores and getattr(outcome.scores, name)
        values |= {name: score and score.value, f"{name}_stderr": score and score.stderr}
    values["log_z_converged"] = outcome.scores and outcome.scores.log_z.converged
    values["checks_converged"] = all(check.converged for check in outcome.checks.values())
    return values | {
        f"{name}_misfit": (check := outcome.checks.get(name)) and check.misfit for name in CHECKS
    }


def _arrays(outcome: FitOutcome) -> dict[str, Any]:
    assert outcome.fit is not None
    model = outcome.fit.model
    return {
        "couplings": model.couplings.toarray(),
        "fields": model.fields,
        "residuals": outcome.residuals,
        "intervals": outcome.intervals and outcome.intervals._asdict(),
        "checks": {name: check._asdict() for name, check in outcome.checks.items()},
        "notes": outcome.notes,
    }


def _methods(comparison: FitComparison) -> Column:
    return method_column(list(comparison.outcomes), partial(label, comparison), fit_ink)


def _terms(comparison: FitComparison, method: str, values: np.ndarray, rank: int) -> Column:
    return Column(method, values, _TERM, rank=rank, short=taken(comparison, method))


def _measured(score: Measurement) -> str:
    """One that did not converge is shown as rough."""
    return with_error(score.value, score.stderr if score.converged else None, sampled=True) or ""
