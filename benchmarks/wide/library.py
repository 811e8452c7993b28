"""Every family, method, fit and format through Python, on one worker."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import engine
from benchmarks.wide.formats import SQUARE_FORMATS, path_for, sample_file
from benchmarks.wide.growth import Call, Growth, in_python
from benchmarks.wide.inputs import GRAPHS, model_on, model_set, observations, table_file
from engine.families import FAMILIES
from engine.fitting import FIT_METHODS
from engine.fitting.estimation import fit_seconds
from engine.fitting.graphs import allowed_edges
from engine.fitting.settings import Fitting
from engine.formats import FORMATS
from engine.methods import METHODS
from engine.observables import OBSERVABLES

SMALL = 100
UPDATES_PER_SPIN = 100_000
"""The samplers' `max_work`. It shows what a size costs at a fixed effort, converged or not."""
USUAL_EDGES = dict.fromkeys(("mf", "bp", "tap", "bp-lr", "trw"), 20_000) | {
    **dict.fromkeys(("auto", "kikuchi", "logdet"), 300),
    **dict.fromkeys(("ec", "lcbp", "telescoping", "self-reduction"), 100),
    "exact": 45,
}
"""For the other methods, 1,000."""
OBSERVERS = {"exact": 30, "bp": 5000, "glauber": 1000, "annealed": 1000, "tensor": 200, "tempering": 1000}
"""One method for each way of measuring observables, and its usual edges."""
FEW_GRAPHS = "lattice", "hubs"
ROWS, COLUMNS = 2000, 18
"""Of a table, while its other side grows."""


def _on_graph(run: Callable[..., object], graph: str, size: int, _: Path) -> Call:
    return Call(partial(run, workers=1), partial(model_on, graph, size), cancels=True)


def _solve(method: str, observables: tuple[str, ...], graph: str, size: int, _: Path) -> Call:
    row, settings = METHODS[method], dict[str, Any](edge_correlations=True)
    if row.stochastic and not row.nearly_exact and "max_work" in row.settings.declared():
        settings["max_work"] = UPDATES_PER_SPIN * model_on(graph, size).n
    checked = row.settings.parse(settings, method)
    return Call(
        partial(engine.solve, method=method, observables=observables, workers=1, **settings),
        partial(model_on, graph, size),
        True,
        lambda model: row.cost(model, checked).seconds + row.observing_cost(model, checked, observables)[0],
    )


def _clamped_tensor(size: int, _: Path) -> Call:
    """A twentieth of the spins are clamped."""

    def fresh() -> engine.IsingModel:
        model = model_on("lattice", size)
        return model.clamped(dict.fromkeys(range(0, model.n, 19), 1))

    return Call(partial(engine.solve, method="tensor", workers=1), fresh, cancels=True)


def _plugin(model: engine.IsingModel, **options: Any) -> object:
    import_module("benchmarks.wide.plugin")
    return engine.solve(model, "alone", **options)


def _family(family: str, edges: int, _: Path) -> Call:
    """Its sizes are all raised alike, until it has about so many edges."""
    declared = FAMILIES[family].settings.declared()

    def generate(size: int) -> engine.IsingModel:
        names = [name for name in ("n", "side", "visible", "hidden") if name in declared]
        return engine.generate(family, **dict.fromkeys(names, size))

    fewer, more = generate(20).edges.size, generate(40).edges.size
    size = 40 * (edges / more) ** (1 / round(math.log2(more / fewer)))
    return Call(lambda _: generate(2 * round(size / 2)))


def _read(name: str, graph: str, size: int, folder: Path) -> Call:
    load = sample_file(model_on(graph, size), name, folder)
    return Call(lambda _: load())


def _write(name: str, graph: str, size: int, folder: Path) -> Call:
    return Call(
        partial(engine.save, path=path_for(name, folder), format=name), partial(model_on, graph, size)
    )


def _sweep(saved: bool, instances: int, folder: Path) -> Call:
    out = folder / "sweep.run"
    return Call(
        lambda _: engine.sweep("figure2", instances=instances // 10, out=out if saved else None, workers=1),
        lambda: out.unlink(missing_ok=True),
    )


def _sweep_set(files: int, folder: Path) -> Call:
    models = model_set(files, folder)
    return Call(lambda _: engine.sweep(models, workers=1))


def _curie_weiss(n: int, _: Path) -> Call:
    return Call(lambda _: (engine.curie_weiss.log_z(n, 1.5), engine.curie_weiss.log_gap(n, 1.5)))


def _gap(graph: str, states: int, _: Path) -> Call:
    """The first spins of a larger model, with the rest clamped."""
    model = model_on(graph, 200)
    clamped = model.clamped(dict.fromkeys(range(round(math.log2(states)), model.n), 1))
    return Call(partial(engine.spectral_gap, workers=1), lambda: clamped, cancels=True)


def _fit(method: str, settings: dict[str, Any], rows: int, columns: int) -> Call:
    data, checked = engine.load_data(observations(rows, columns)), Fitting.parse(settings, "fit")
    return Call(
        partial(engine.fit, method=method, workers=1, **settings),
        lambda: data,
        True,
        lambda _: fit_seconds(data, allowed_edges(None, data), FIT_METHODS[method], checked),
    )


def _of_fit(run: Callable[..., object], rows: int, columns: int) -> Call:
    return Call(run, partial(engine.fit, observations(rows, columns), "pseudolikelihood", workers=1), True)


def _read_table(words: tuple[str, str], rows: int, folder: Path) -> Call:
    path = table_file(rows, 40, folder, words)
    return Call(engine.load_data, lambda: path, cancels=True)


def _solving() -> Iterator[tuple[str, Growth]]:
    for name in METHODS:
        usual = USUAL_EDGES.get(name, 1000)
        for graph in GRAPHS:
            yield (
                f"method/{name}/{graph}",
                in_python(partial(_solve, name, (), graph), min(SMALL, usual // 3), usual),
            )
    yield "method/tensor/clamped", in_python(_clamped_tensor, SMALL, 1000)
    for name, usual in OBSERVERS.items():
        observe = partial(_solve, name, tuple(OBSERVABLES), "lattice")
        yield f"observables/{name}", in_python(observe, min(SMALL, usual // 3), usual)
    calls: dict[str, tuple[Callable[..., object], int]] = {
        "sample": (engine.sample, 1000),
        "series": (partial(engine.sample, count=32, steps=100), 1000),
        "ground-state": (partial(engine.ground_state, max_work=1e10), 1000),
        "dobrushin": (engine.dobrushin, 20_000),
    }
    for name, (call, usual) in calls.items():
        for graph in GRAPHS:
            yield f"{name}/{graph}", in_python(partial(_on_graph, call, graph), SMALL, usual)
    yield "plug-in", in_python(partial(_on_graph, _plugin, "lattice"), SMALL, 20_000)
    for graph in FEW_GRAPHS:
        yield f"gap/{graph}", in_python(partial(_gap, graph), 2**8, 2**14, "states")
    yield "curie-weiss", in_python(_curie_weiss, SMALL, 100_000, "spins")
    for name, saved in (("in-memory", False), ("saved", True)):
        yield f"sweep/{name}", in_python(partial(_sweep, saved), 10, 100, "instances")
    yield "sweep/set", in_python(_sweep_set, 2, 30, "files")


def _fitting() -> Iterator[tuple[str, Growth]]:
    calls: dict[str, Callable[[int, int], Call]] = {
        **{name: partial(_fit, name, {}) for name in FIT_METHODS},
        "sampling": partial(_fit, "sampling", {"tolerance": 0.01}),
        "sparse": partial(_fit, "pseudolikelihood", {"sparse": True}),
        "checks": partial(_of_fit, engine.Fit.checks),
        "bootstrap": partial(_of_fit, partial(engine.Fit.bootstrap, resamples=40)),
    }

    def by_rows(name: str, rows: int, _: Path) -> Call:
        return calls[name](rows, COLUMNS)

    def by_pairs(name: str, pairs: int, _: Path) -> Call:
        return calls[name](ROWS, round(math.sqrt(2 * pairs)))

    for name in calls:
        yield f"fit/{name}/rows", in_python(partial(by_rows, name), 100, 20_000, "rows")
        yield f"fit/{name}/pairs", in_python(partial(by_pairs, name), 10, 200, "pairs")
    for name, words in (("digits", ("0", "1")), ("words", ("no", "yes"))):
        yield f"read/table/{name}", in_python(partial(_read_table, words), 100, 10_000, "rows")


def _making() -> Iterator[tuple[str, Growth]]:
    for family in FAMILIES:
        yield f"family/{family}", in_python(partial(_family, family), SMALL, 100_000)
    for verb, call in (("read", _read), ("write", _write)):
        for name, row in FORMATS.items():
            if verb == "read" or row.written:
                graph = "dense" if name in SQUARE_FORMATS else "hubs"
                yield f"{verb}/{name}", in_python(partial(call, name, graph), SMALL, 10_000)


def rows() -> dict[str, Growth]:
    return {f"python/{name}": row for part in (_making, _solving, _fitting) for name, row in part()}
