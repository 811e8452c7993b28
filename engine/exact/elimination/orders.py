"""The search for a good elimination order.

No one rule is good everywhere: least fill suits irregular graphs, and a sweep suits lattices. Rules are tried
while the search costs little beside the elimination that it would shorten, and each component keeps its best.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.exact.elimination.buckets import BUCKET_WORK, ENTRY_WORK
from engine.exact.elimination.greedy import Rule, greedy_order
from engine.exact.work import CALL, HOPELESS, MAX_WIDTH
from engine.model.edges import Edges
from engine.model.graph import Graph
from engine.progress import Job
from engine.runtime.arrays import Floats, Integers

STEP_WORK = 250
SEARCH_SHARE = 0.05
"""Of the best order's work, the share that may go into looking for a better one."""
MAX_SEARCH_WORK = 2e9
BASIC_RULES = 4
"""These first rules are tried even past `MAX_SEARCH_WORK`."""
FIRST_SAMPLE = 8192


class Order(NamedTuple):
    turn: Integers
    """Within a component, spins are eliminated by increasing turn."""
    work: Floats
    """For each component; infinite if no order was found."""


def best_order(edges: Edges, job: Job, enough: float = 0.0) -> Order:
    """The best order found. The search ends early once the work is down to `enough`."""
    graph = edges.graph
    n, component = edges.n, graph.traversal.component
    turn = np.empty(n, np.int64)
    turn[graph.traversal.order[::-1]] = np.arange(n)  # Leaves first: the best order for a tree.
    is_tree = graph.edge_counts < graph.sizes
    work = np.where(is_tree, graph.sizes * (BUCKET_WORK + 2.0 * ENTRY_WORK), np.inf)
    if is_tree.all() or edges.size > MAX_WIDTH * n:  # An order of width k leaves room for kn edges.
        return Order(turn, work)
    spent, total = 0.0, math.inf
    for tried, rule in enumerate(_rules(graph), 1):
        useful_width = int(min(MAX_WIDTH, math.log2(work.max() / ENTRY_WORK)))
        found = greedy_order(edges, rule, useful_width, min(total, HOPELESS) / ENTRY_WORK, job)
        owner = component[found.spins]
        finished = np.bincount(owner, minlength=len(work)) == graph.sizes
        found_work = np.bincount(owner, BUCKET_WORK + ENTRY_WORK * 2.0**found.widths, len(work))
        better = finished & (found_work < work)
        work[better] = found_work[better]
        turn[found.spins[better[owner]]] = np.flatnonzero(better[owner])
        spent += CALL + STEP_WORK * found.steps
        total = float(work.sum())
        if total <= enough or spent > SEARCH_SHARE * total:
            break
        if tried >= BASIC_RULES and (spent > MAX_SEARCH_WORK or total == math.inf):
            break
    return Order(turn, work)


def sampled_work(edges: Edges, limit: float, job: Job) -> float:
    """The work of a piece of a large graph, from pieces that grow until one is past `limit`.

    A graph is no easier than its pieces, so a hopeless one is known without searching the whole of it.
    """
    graph = edges.graph
    order, _, component = graph.traversal
    hardest = order[component[order] == np.argmax(graph.edge_counts - graph.sizes)]
    size, work = FIRST_SAMPLE, 0.0
    while work <= limit and 4 * size <= len(hardest):
        kept = np.zeros(edges.n, bool)
        kept[hardest[:size]] = True
        work = float(best_order(edges.induced(kept), job, enough=limit).work.sum())
        size *= 4
    return work


def _rules(graph: Graph) -> Iterator[Rule]:
    """Sweeps, least fill and the given numbering; then least fill and sweeps with random ties."""
    n = graph.n
    level = np.zeros(n)
    sweep = graph.traverse_back(graph.traversal)
    far_first = (n - sweep.distance).astype(np.float64)
    yield Rule(far_first, level, 2)
    yield Rule(level, level, 2)
    yield Rule(far_first, level, 4)
    yield Rule(np.arange(float(n)), level, 2)
    rng = np.random.default_rng(0)
    for easy in itertools.cycle((2, 4, 6)):
        yield Rule(level, rng.random(n), easy)
        yield Rule(level, 4.0 * rng.random(n), easy)
        sweep = graph.traverse_back(graph.traverse(rng.permutation(n)))
        yield Rule((n - sweep.distance).astype(np.float64), rng.random(n), easy)
