"""Several methods on one model, for people: tables, statuses and sentences."""

from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any, NamedTuple

from engine.comparison import Comparison
from engine.methods import METHODS
from engine.request import Request
from engine.result import Errors, Result
from engine.settings import spell
from isingtui.figures.inks import GREEN, RED, YELLOW, Ink, ink_of
from isingtui.figures.solve import reference_label
from isingtui.tables import Column, Table, brief, duration

SCALARS = ("log_z", "log_z_stderr", "bound", "converged", "iterations", "work", "seconds", "algorithm")


class Status(NamedTuple):
    text: str
    style: Ink | None = None


def listed(request: Request, comparison: Comparison) -> list[str]:
    """The methods to show, with the reference first if it was not asked for."""
    extra = (
        [comparison.reference] if comparison.reference and comparison.reference not in request.methods else []
    )
    return [*extra, *request.methods]


def status(comparison: Comparison, method: str) -> Status:
    if method in comparison.refused:
        return Status("refused", YELLOW)
    result = comparison.results[method]
    if not result.converged:
        return Status("not converged", RED)
    if method == comparison.reference and method != "exact":
        return Status("reference")
    return Status(result.algorithm or "exact") if result.method == "exact" else Status("converged", GREEN)


def notes(comparison: Comparison, method: str) -> tuple[str, ...]:
    if method in comparison.refused:
        return (comparison.refused[method],)
    return comparison.results[method].notes if method in comparison.results else ()


def details(comparison: Comparison, method: str) -> str:
    """All that there is to say about one method's run."""
    paragraphs = [METHODS[method].summary, *notes(comparison, method)]
    if method == comparison.reference:
        paragraphs.append(floor_text(comparison))
    if result := comparison.results.get(method):
        facts = {name: getattr(result, name) for name in SCALARS} | comparison.errors(method)._asdict()
        lines = (
            f"{name:<22} {f'{value:.12g}' if isinstance(value, float) else spell(value)}"
            for name, value in {**facts, **result.diagnostics}.items()
            if value is not None
        )
        paragraphs.append("\n".join(lines))
    return "\n\n".join(filter(None, paragraphs))


def results_table(
    comparison: Comparison,
    methods: Sequence[str],
    counting: bool,
    unfinished: Mapping[str, Status] | None = None,
) -> Table:
    """A row for each method. `unfinished` gives the status of those that have not answered."""
    results = [comparison.results.get(method) for method in methods]
    errors = [
        comparison.errors(m) if m in comparison.results and m != comparison.reference else Errors()
        for m in methods
    ]
    states = [(unfinished or {}).get(method) or status(comparison, method) for method in methods]

    def of_results(heading: str, name: str, show: Callable[[Any], str], rank: int) -> Column:
        return Column(
            heading, [result and getattr(result, name) for result in results], show, rank=rank, least=6
        )

    difference = Column(
        "Δ log Z", [e.log_z_error for e in errors], _signed, rank=1 if counting else 4, least=8
    )
    if counting:
        middle = [
            difference,
            of_results("interval", "log_z_interval", lambda ends: f"{ends[0]:.3f} to {ends[1]:.3f}", 4),
            of_results("updates", "work", lambda work: brief(float(work)), 3),
        ]
    else:
        on_edges = comparison.truth is not None and comparison.truth.correlations is None
        middle = [
            difference,
            Column("RMS m", [e.rms_means for e in errors], least=7),
            Column("RMS χ edges", [e.rms_edge_correlations for e in errors], rank=1, least=7)
            if on_edges
            else Column("RMS χ", [e.rms_correlations for e in errors], rank=1, least=7),
            of_results("iterations", "iterations", str, 2),
        ]
    return Table(
        "Results"
        if comparison.reference in (None, "exact")
        else f"Results, against {reference_label(comparison)}",
        (
            Column("method", methods, _marked, left=True, styles=[ink_of(method) for method in methods]),
            Column("log Z", [r if r and r.log_z is not None else None for r in results], _log_z, least=11),
            *middle,
            of_results("time", "seconds", duration, 3),
            Column(
                "status", [s.text for s in states], str, left=True, styles=[s.style for s in states], least=11
            ),
        ),
    )


def bracket_text(comparison: Comparison) -> str:
    """The proven bounds, rounded outwards so that they stay bounds."""
    lower, upper = comparison.bracket()
    if lower is None and upper is None:
        return ""
    left = "" if lower is None else f"MF {_rounded(lower, ROUND_FLOOR)} ≤ "
    right = "" if upper is None else f" ≤ {_rounded(upper, ROUND_CEILING)} TRW"
    return f"{left}log Z{right}"


def floor_text(comparison: Comparison) -> str:
    """What an estimated reference means for the errors shown; empty if the reference is exact."""
    if comparison.truth is None or comparison.reference == "exact":
        return ""
    names = ("m", "χ", "χ on edges", "log Z")
    floors = [f"{brief(v)} in {name}" for name, v in zip(names, comparison.noise_floor(), strict=True) if v]
    doubt = "" if comparison.truth.converged else ", and it did not converge"
    return f"The reference is an estimate{doubt}. Its noise floor: {', '.join(floors) or 'none'}."


def _marked(method: str) -> str:
    return f"{ink_of(method).marker} {METHODS[method].label}"


def _signed(value: float) -> str:
    return ("+" if value > 0 else "") + brief(value)


def _log_z(result: Result) -> str:
    if not (stderr := result.log_z_stderr):
        return f"{result.log_z:.6f}"
    digits = 3 if stderr < 0.005 else 2 if stderr < 1 else 0
    return f"{result.log_z:.{digits}f} ±{max(stderr, 0.001):.{digits}f}"


def _rounded(value: float, direction: str) -> Decimal:
    return Decimal(value).quantize(Decimal("0.001"), direction)
