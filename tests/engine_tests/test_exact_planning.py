"""How exact inference chooses a route, keeps to its budgets, refuses and stops."""

import threading
import tracemalloc

import numpy as np
import pytest

import engine
from engine import progress
from engine.errors import CancelledError, SizeError
from engine.exact import cache, choice
from engine.exact.elimination.greedy import Heuristic, greedy_order
from engine.exact.settings import Exact
from engine.progress import Job
from tests.truth import public_file, random_model


def grid(side, **settings):
    return engine.generate("lattice", side=side, bonds="gaussian", **settings)


def peak_bytes(work):
    work()  # Compiling and planning are not what is measured.
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("family", "settings", "algorithm"),
    [
        ("gaussian", {"n": 20, "c": 0.1}, "enumeration"),
        ("gaussian", {"n": 26, "c": 0.9}, "enumeration"),
        ("regular", {"n": 36}, "elimination"),
        ("curie-weiss", {"n": 500}, "closed form"),
    ],
)
def test_the_cheapest_route_is_taken(family, settings, algorithm):
    assert engine.solve(engine.generate(family, **settings), "exact").algorithm == algorithm


@pytest.mark.parametrize("seed", range(6))
def test_greedy_order_takes_the_least_fill(seed):
    edges = random_model(seed, 40, 0.15).edges
    found = greedy_order(edges, Heuristic(np.zeros(40), np.zeros(40), 0), 50, np.inf, Job(1))
    joined, left = edges.dense(np.ones(edges.size)) > 0, set(range(40))

    def fill(spin):
        return (~joined[np.ix_(joined[spin], joined[spin])]).sum() - joined[spin].sum()

    for spin, width in zip(found.spins, found.widths, strict=True):
        assert fill(spin) == min(map(fill, left))
        assert width == joined[spin].sum()
        joined |= np.outer(joined[spin], joined[spin])
        joined[spin] = joined[:, spin] = False
        np.fill_diagonal(joined, False)
        left.remove(spin)
    assert not left


def test_dense_models_within_and_past_the_default_budget():
    assert choice.cost(engine.generate("gaussian", n=36), Exact(correlations=True)).bytes < 1e8
    with pytest.raises(SizeError, match=r"about 1\.2e\+18 operations.*Raise max_work, or use annealed"):
        engine.solve(engine.generate("gaussian", n=60), "exact")


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("lattice", {"side": 400}),
        ("lattice", {"side": 12, "dimensions": 3}),
        ("regular", {"n": 100_000}),
        ("gaussian", {"n": 200, "c": 0.3}),
        ("gaussian", {"n": 400, "c": 0.9}),
        ("gaussian", {"n": 1200}),
    ],
)
def test_hopeless_graphs_are_refused(family, settings):
    with pytest.raises(SizeError, match=r"more than .* operations.*annealed"):
        engine.solve(engine.generate(family, **settings), "exact")


def test_g14_is_refused():
    with pytest.raises(SizeError, match="annealed"):
        engine.solve(engine.load(public_file("edges/G14.txt"), convention="maxcut"), "exact")


def test_refusals_name_what_would_help():
    with pytest.raises(SizeError, match=r"full matrix.*edge_correlations"):
        engine.solve(grid(20), "exact", correlations=True)
    with pytest.raises(SizeError, match="Raise max_work or memory_gb"):
        engine.solve(grid(20), "exact", memory_gb=0.01, max_work=1e10)
    with pytest.raises(SizeError, match="algorithm=auto"):
        engine.solve(grid(3), "exact", algorithm="closed-form")


def test_the_estimate_is_the_budget_that_is_needed():
    work = choice.cost(grid(10), Exact()).seconds * 1e10
    assert engine.solve(grid(10), "exact", max_work=1.01 * work).converged
    with pytest.raises(SizeError, match="max_work"):
        engine.solve(grid(10), "exact", max_work=0.99 * work)


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize(
    ("family", "settings"), [("lattice", {"side": 15}), ("regular", {"n": 120}), ("gaussian", {"n": 28})]
)
def test_memory_is_held_across_workers(family, settings, workers):
    model = engine.generate(family, **settings)
    assert peak_bytes(lambda: engine.solve(model, "exact", memory_gb=0.004, workers=workers)) < 4e6


def test_a_graph_is_planned_once_and_few_plans_are_kept(monkeypatch):
    planned = []
    split = cache.split
    monkeypatch.setattr(cache, "split", lambda edges, *rest: planned.append(edges.n) or split(edges, *rest))
    for n in [*range(3001, 3003 + cache.MAX_PLANS), 3001]:
        for beta in (0.3, 0.4):
            choice.cost(engine.generate("chain", n=n, beta=beta), Exact(correlations=beta > 0.3))
    assert planned == [*range(3001, 3003 + cache.MAX_PLANS), 3001]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("stage", "family", "settings", "budget"),
    [
        ("enumerating", "gaussian", {"n": 38}, {}),
        ("enumerating", "gaussian", {"n": 38, "beta": 1000}, {}),
        ("ordering", "regular", {"n": 170}, {"max_work": 9e11}),
        ("eliminating", "lattice", {"side": 21}, {}),
        ("eliminating", "regular", {"n": 150}, {"memory_gb": 0.01}),
    ],
)
def test_every_stage_reports_and_stops(stage, family, settings, budget, workers, monkeypatch):
    monkeypatch.setattr(progress, "REPORT_SECONDS", 0.0)
    cancel, heard = threading.Event(), []

    def listen(report):
        if report.stage == stage:
            heard.append(report)
            cancel.set()

    model, threads = engine.generate(family, **settings), threading.active_count()
    with pytest.raises(CancelledError):
        engine.solve(model, "exact", workers=workers, on_progress=listen, cancel=cancel, **budget)
    assert len(heard) == 1
    assert threading.active_count() == threads
