"""Several methods on one model: the document and the exports of `solve` and `count`."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from engine.comparison import Comparison
from engine.model import IsingModel
from engine.model.basis import STATES
from engine.request import Request
from engine.result import Result
from isingtui.figures import captions
from isingtui.figures.data import Figure
from isingtui.reports.report import Report, command_line
from isingtui.reports.solve_text import listed
from isingtui.reports.spins import pairs_table, spins_table

SOLVE_METHODS = ("exact", "mf", "bp", "annealed")
COUNT_METHODS = ("annealed", "telescoping", "naive", "self-reduction")

_SCALARS = ("log_z", "log_z_stderr", "bound", "converged", "iterations", "work", "seconds", "algorithm")
_MATRICES = ("correlations", "correlations_stderr")
_ON_EDGES = {"edge_correlations": "edge_values", "edge_correlations_stderr": "edge_stderr"}


def model_document(model: IsingModel, request: Request) -> dict[str, Any]:
    return {
        "source": request.source,
        "settings": request.model.values(),
        "origin": model.origin or None,
        "n": model.n,
        "edges": model.edges.size,
        "offset": model.offset,
        "temperature": model.temperature,
        "spins": model.spins,
        "clamps": {model.labels[spin]: int(STATES[model.spins][x]) for spin, x in model.clamps.items()},
        "labels": model.labels,
    }


def document(
    model: IsingModel, request: Request, comparison: Comparison, correlations: bool
) -> dict[str, Any]:
    lower, upper = comparison.bracket()
    return {
        "model": model_document(model, request),
        "reference": comparison.reference,
        "noise_floor": comparison.noise_floor(),
        "bracket": {"lower": lower, "upper": upper},
        "results": {
            method: {**_result_document(result, correlations), **comparison.errors(method)}
            for method, result in comparison.results.items()
        },
        "refused": comparison.refused,
    }


def report(
    command: str, model: IsingModel, request: Request, comparison: Comparison, figures: Sequence[Figure]
) -> Report:
    methods = listed(request, comparison)

    def results() -> Iterator[dict[str, Any]]:
        for method, result in comparison.results.items():
            low, high = result.log_z_interval or (None, None)
            yield (
                {"method": method, "reference": comparison.reference}
                | {name: getattr(result, name) for name in _SCALARS}
                | {"log_z_low": low, "log_z_high": high, **comparison.errors(method)}
                | dict(result.observables)
                | {f"{name}_stderr": stderr for name, stderr in result.observables_stderr.items()}
                | {"notes": " ".join(result.notes)}
            )

    return Report(
        reproduction(command, request, comparison.observables),
        lambda: document(model, request, comparison, correlations=True),
        {
            "results": results,
            "means": lambda: spins_table(model, comparison, methods).records(),
            "correlations": lambda: pairs_table(model, comparison, methods).records(),
        },
        figures,
        captions.of_comparison(request, model, comparison),
    )


def reproduction(command: str, request: Request, observables: Sequence[str] = ()) -> str:
    usual = COUNT_METHODS if command == "count" else SOLVE_METHODS
    methods = "" if set(request.methods) == set(usual) else ",".join(request.methods)
    options = {"methods": methods, "observables": ",".join(observables)}
    return command_line(command, request.source, request.assignments(), options)


def _result_document(result: Result, correlations: bool) -> dict[str, Any]:
    hidden = ("edges", "labels", *_ON_EDGES.values())
    values = {f.name: getattr(result, f.name) for f in fields(result) if f.name not in hidden}
    values |= {name: [entry._asdict() for entry in values[name]] for name in ("history", "stages")}
    values |= dict.fromkeys(_ON_EDGES if correlations else (*_ON_EDGES, *_MATRICES))
    for name, field in _ON_EDGES.items():
        if correlations and result.edges and (on_edges := getattr(result, field)) is not None:
            ends = result.edges.first.tolist(), result.edges.second.tolist()
            values[name] = list(zip(*ends, on_edges.tolist(), strict=True))
    return values
