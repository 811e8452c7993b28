"""Several methods on one model, for people: tables, statuses and sentences."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import partial
from typing import Any, NamedTuple

from engine.comparison import Comparison
from engine.comparison.measures import (
    ERRORS,
    NO_ERRORS,
    TABULATED,
    USUAL,
    ErrorMeasure,
    leading_error,
    measurable,
    unmeasured,
)
from engine.methods import METHODS
from engine.request import Request
from engine.result import Result
from engine.settings import spell
from isingtui.figures.inks import GREEN, RED, YELLOW, Ink, ink_of
from isingtui.figures.solve import reference_label
from isingtui.tables import MATTERS, Column, TextTable, brief, duration, missing, precise, with_error


class Status(NamedTuple):
    text: str
    style: Ink | None = None
    terse: str = ""
    """By default, its last word."""


CONVERGED, NOT_CONVERGED = Status("converged", GREEN, "ok"), Status("not converged", RED, "not conv")


def status_column(states: Sequence[Status]) -> Column:
    inks = [state.style for state in states]
    column = Column("status", states, lambda state: state.text, left=True, styles=inks, least=11)
    return replace(column, terse=lambda state: state.terse or state.text.rpartition(" ")[2])


def method_column(methods: Sequence[str], label: Callable[[str], str], ink: Callable[[str], Ink]) -> Column:
    """With their markers, so that it is a legend too."""
    return Column(
        "method", methods, lambda m: f"{ink(m).marker} {label(m)}", left=True, styles=[*map(ink, methods)]
    )


def rank_of(measure: ErrorMeasure) -> int:
    """The error in log Z outlasts the others that do not lead."""
    return 1 if measure.field == "log_z" else max(measure.rank, MATTERS)


def error_text(value: float, signed: bool, digits: int = 3) -> str:
    return "+" * (signed and value > 0) + brief(value, digits)


def listed(request: Request, comparison: Comparison) -> list[str]:
    """The methods to show. First come the reference and those that failed to be it, if not asked for."""
    tried = [
        name for name in request.references if name == comparison.reference or name in comparison.results
    ]
    return [*(name for name in tried if name not in request.methods), *request.methods]


def status(comparison: Comparison, method: str) -> Status:
    if method in comparison.refused:
        return Status("failed", RED) if method in comparison.failed else Status("refused", YELLOW)
    result = comparison.results[method]
    if not result.converged:
        return NOT_CONVERGED
    if METHODS[result.method].exact:
        return Status(result.algorithm or "exact", terse="exact")
    return Status("reference", terse="baseline") if comparison.is_reference(method) else CONVERGED


def notes(comparison: Comparison, method: str) -> tuple[str, ...]:
    if method in comparison.refused:
        return (comparison.refused[method],)
    own = comparison.results[method].notes if method in comparison.results else ()
    return (*own, explanation.sentence) if (explanation := comparison.explanations.get(method)) else own


def details(comparison: Comparison, method: str) -> str:
    """All that there is to say about one method's run."""
    paragraphs = [*notes(comparison, method), reference_text(comparison) * concerns(comparison, method)]
    if result := comparison.results.get(method):
        facts = ((name, value) for name, value in _facts(comparison, method, result) if value is not None)
        paragraphs.append("\n".join(f"{name:<22} {_fact(value)}" for name, value in facts))
    paragraphs.append(METHODS[method].summary)
    return "\n\n".join(filter(None, paragraphs))


def results_table(
    comparison: Comparison,
    methods: Sequence[str],
    counting: bool,
    unfinished: Mapping[str, Status] | None = None,
) -> TextTable:
    """A row for each method. `unfinished` gives the status of those that have not answered."""
    results = [comparison.results.get(method) for method in methods]
    errors = [
        comparison.errors(m) if m in comparison.results and not comparison.is_reference(m) else NO_ERRORS
        for m in methods
    ]
    states = [(unfinished or {}).get(method) or status(comparison, method) for method in methods]

    def of_results(heading: str, name: str, show: Callable[[Any], str], rank: int) -> Column:
        return Column(
            heading, [result and getattr(result, name) for result in results], show, rank=rank, least=6
        )

    def of_errors(measure: ErrorMeasure) -> Column:
        truth = comparison.truth
        if truth and getattr(truth, measure.field) is None:
            measure = ERRORS.get(measure.stand_in or "", measure)
        rank = 0 if measure.name == leading and not counting else rank_of(measure)

        def show(cell: tuple[float, Result], digits: int = 3) -> str:
            """The error of a mere bound is a bound too."""
            return "≥ " * (measure.signed and _is_bound(cell[1])) + error_text(
                cell[0], measure.signed, digits
            )

        cells = [
            None if missing(e[measure.name]) else (e[measure.name], r)
            for e, r in zip(errors, results, strict=True)
        ]
        least, terse = 7 + measure.signed, partial(show, digits=2)
        return Column(
            measure.symbol, cells, show, rank=rank, least=least, terse=terse, terse_heading=measure.terse
        )

    answers = [result if result and result.log_z is not None else None for result in results]
    leading = leading_error(methods, comparison.candidates)
    middle = [of_errors(measure) for measure in TABULATED if measure.field == "log_z"]
    if counting:
        middle += [
            of_results("interval", "log_z_interval", lambda ends: f"{ends[0]:.3f} to {ends[1]:.3f}", 4),
            of_results("updates", "work", lambda work: brief(float(work)), 3),
        ]
    else:
        middle += [of_errors(measure) for measure in TABULATED if measure.field != "log_z"]
        middle.append(of_results("iterations", "iterations", str, 3))
    return TextTable(
        _title(comparison),
        (
            method_column(methods, lambda method: METHODS[method].label, ink_of),
            Column("log Z", answers, _log_z, least=11, terse=lambda one: _log_z(one, 4).replace(" ±", "±")),
            *middle,
            of_results("time", "seconds", duration, 3),
            status_column(states),
        ),
    )


def observables_table(comparison: Comparison, methods: Sequence[str]) -> TextTable:
    """A row for each observable, and a column for each method that answered."""
    names = comparison.observables
    results = {method: comparison.results[method] for method in methods if method in comparison.results}
    columns = [Column("observable", names, str, left=True)]
    for method, result in results.items():
        sampled = METHODS[result.method].stochastic
        cells = [
            with_error(result.observables[name], result.observables_stderr[name], sampled) for name in names
        ]
        columns.append(Column(METHODS[method].label + "?" * (not result.converged), cells, str))
    settled = all(result.converged for result in results.values())
    return TextTable("Observables" + ("" if settled else " (?: not converged)"), tuple(columns))


def bracket_text(comparison: Comparison) -> str:
    """The proven bounds, rounded outwards so that they stay bounds.

    An upper one is left out if it is over n log 2 above log Z: the best state alone gives one that close.
    """
    (lower, upper), (below, above) = comparison.bracket(), comparison.bracketing_runs()
    truth = comparison.truth
    centre = truth.log_z if truth and truth.converged and truth.log_z is not None else lower
    if above and upper is not None and centre is not None:
        above = above if upper - centre <= len(above.labels or ()) * math.log(2) else None
    text = "log Z"
    if below and lower is not None:
        text = f"{METHODS[below.method].label} {_rounded(lower, ROUND_FLOOR)} ≤ {text}"
    if above and upper is not None:
        text = f"{text} ≤ {_rounded(upper, ROUND_CEILING)} {METHODS[above.method].label}"
    return text if below or above else ""


def reference_text(comparison: Comparison) -> str:
    """What the reference means for the errors shown; empty if it is the whole exact answer."""
    if refusal := comparison.reference_refusal:
        return f"No error is measured. {refusal}"
    if (truth := comparison.truth) is None:
        return ""
    row = METHODS[truth.method]
    lacking = " or ".join(dict.fromkeys(one.subject for one in TABULATED if one.output not in row.provides))
    if comparison.exact:
        return lacking and f"The reference, {row.label}, gives no {lacking}, so no error is measured there."
    if not measurable(truth):
        return f"No error is measured: the reference, {row.label}, did not converge."
    if not row.stochastic:
        return f"The reference is an approximation. The errors are only differences from {row.label}."
    sentences = [f"The reference is an estimate{'' if truth.converged else ', and it did not converge'}."]
    if subjects := [measure.subject for measure in unmeasured(truth)]:
        sentences.append(f"It has no error bar in {' or '.join(subjects)}, so no error is measured there.")
    if lacking:
        sentences.append(f"It gives no {lacking}.")
    floors = comparison.noise_floor()
    if known := [
        f"{brief(floor)} in {row.subject}" for name, row in USUAL.items() if (floor := floors[name])
    ]:
        sentences.append(f"Its noise floor: {', '.join(known)}.")
    return " ".join(sentences)


def concerns(comparison: Comparison, method: str) -> bool:
    """Whether `reference_text` explains a method's row: it is the reference, or its errors are missing."""
    lacking = comparison.reference_refusal or (comparison.truth and unmeasured(comparison.truth))
    return comparison.is_reference(method) or (method in comparison.results and bool(lacking))


def _facts(comparison: Comparison, method: str, result: Result) -> Iterator[tuple[str, Any]]:
    """Under the names that the tables and the plots give them. Answers keep twelve digits."""
    if result.log_z is not None:
        bound = f", {'an' if result.bound == 'upper' else 'a'} {result.bound} bound" if result.bound else ""
        yield "log Z", f"{result.log_z:.12g}{bound}"
        yield "its standard error", result.log_z_stderr
        yield "log10 Z", f"{result.log_z / math.log(10):.12g}"
    yield from ((ERRORS[name].symbol, error) for name, error in comparison.errors(method).items())
    yield from (
        (name.replace("_", " "), f"{value:.12g}")
        for name, value in result.observables.items()
        if value is not None
    )
    yield from {"converged": result.converged, "algorithm": result.algorithm}.items()
    yield from {"iterations": result.iterations, "spin updates": result.work}.items()
    yield "time", duration(result.seconds)
    explanation = comparison.explanations.get(method)
    diagnostics = {**result.diagnostics, **(explanation.diagnostics if explanation else {})}
    yield from ((name.replace("_", " "), value) for name, value in diagnostics.items())


def _fact(value: Any) -> str:
    return precise(value) if isinstance(value, float) else spell(value)


def _title(comparison: Comparison) -> str:
    if comparison.reference_refusal:
        return "Results; the reference refused"
    if comparison.truth and not measurable(comparison.truth):
        return "Results; the reference did not converge"
    label = comparison.truth and reference_label(comparison)
    return (
        f"Results, against {label}" if label and not METHODS[str(comparison.reference)].exact else "Results"
    )


def _is_bound(result: Result) -> bool:
    """Whether an estimator gave only a lower bound, for want of an estimate that can be trusted."""
    return result.bound == "lower" and METHODS[result.method].stochastic


def _log_z(result: Result, decimals: int = 6) -> str:
    if result.log_z is not None and _is_bound(result):
        return f"≥ {_rounded(result.log_z, ROUND_FLOOR, '0.1')}"
    if not (stderr := result.log_z_stderr) or (decimals < 6 and stderr < 10**-decimals):
        return f"{result.log_z:.{decimals}f}"
    if stderr < 1e-4:
        digits = min(6, -math.floor(math.log10(stderr)))
        return f"{result.log_z:.{digits}f} ±{max(stderr, 1e-6):.0e}".replace("e-0", "e-")
    digits = 3 if stderr < 0.005 else 2 if stderr < 1 else 0
    return f"{result.log_z:.{digits}f} ±{max(stderr, 0.001):.{digits}f}"


def _rounded(value: float, direction: str, step: str = "0.001") -> Decimal:
    return Decimal(value).quantize(Decimal(step), direction)
