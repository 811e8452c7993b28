"""The latest plans. A graph is priced several times before it is solved, and solved again as β moves."""

import hashlib
import threading
from collections import OrderedDict

import numpy as np

from engine.exact.parts import Subgraph, split
from engine.exact.work import Forecast
from engine.model.edges import Edges
from engine.progress import Job

MAX_PLANS = 16
MAX_SIZE = 3_000_000
"""Spins and edges, over all the plans that are kept."""

_plans: OrderedDict[tuple[object, ...], tuple[int, list[Subgraph] | Forecast]] = OrderedDict()
_lock = threading.Lock()


def cached_split(
    edges: Edges, room: float, max_work: float, only_elimination: bool, job: Job
) -> list[Subgraph] | Forecast:
    digest = hashlib.sha256(np.ascontiguousarray(edges.first).data)
    digest.update(np.ascontiguousarray(edges.second).data)
    key = edges.n, digest.digest(), room, max_work, only_elimination
    with _lock:
        if key in _plans:
            _plans.move_to_end(key)
            return _plans[key][1]
    plan = split(edges, room, max_work, only_elimination, job)
    size = 0 if isinstance(plan, Forecast) else edges.n + edges.size
    if size <= MAX_SIZE:
        with _lock:
            _plans[key] = size, plan
            while len(_plans) > MAX_PLANS or sum(kept for kept, _ in _plans.values()) > MAX_SIZE:
                _plans.popitem(last=False)
    return plan
