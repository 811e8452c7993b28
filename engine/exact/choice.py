"""`exact`: each part of the model by its cheapest route, or a refusal before anything is allocated.

Every route gives the log of the partition function Z = Σ_x exp(Σ w x x + Σ θ x), and the moments of the Gibbs
distribution, to rounding error.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.errors import SizeError
from engine.exact.cache import cached_split
from engine.exact.closed_forms import ClosedForm, is_uniform
from engine.exact.elimination.planning import Elimination
from engine.exact.enumeration.cutset import Enumeration
from engine.exact.parts import Subgraph
from engine.exact.refusal import refusal
from engine.exact.rigid import has_rigid_terms, solve_rigid
from engine.exact.settings import Exact
from engine.exact.work import HOPELESS, SECONDS_PER_OPERATION, Forecast, Route
from engine.model import IsingModel
from engine.progress import Cost, Job, Progress
from engine.result import Result

FEW_SPINS = 24
"""Up to here, enumeration takes no longer than the search for another route."""
TABLE_SHARE = 0.7
"""Of `memory_gb`. The rest is left for the interpreter, its libraries and the model."""


class Step(NamedTuple):
    route: Route
    work: float
    part: Subgraph | None = None
    """None for the whole model."""


def cost(model: IsingModel, settings: Exact) -> Cost:
    steps = _choose(model, settings, Job(1))
    matrix = 8.0 * model.n**2 if settings.correlations else 0.0
    seconds = SECONDS_PER_OPERATION * sum(step.work for step in steps)
    return Cost(seconds, matrix + max(step.route.bytes for step in steps))


def solve(model: IsingModel, settings: Exact, job: Job) -> Result:
    steps = _choose(model, settings, job)
    if not has_rigid_terms(model):
        return _follow(steps, model, settings, job)
    with_edges = settings.replace(edge_correlations=True)
    result = solve_rigid(model, lambda softer: _follow(steps, softer, with_edges, job))
    return result if settings.wants_edges else replace(result, edge_values=None)


def _choose(model: IsingModel, settings: Exact, job: Job) -> list[Step]:
    steps, forecast = _cheapest(model, settings, job)
    if steps and forecast.work <= settings.max_work:
        return steps
    on_edges = settings.replace(correlations=False, edge_correlations=True)
    only_the_matrix = bool(steps) and _cheapest(model, on_edges, job)[1].work <= settings.max_work
    raise refusal(forecast, settings, only_the_matrix)


def _cheapest(model: IsingModel, settings: Exact, job: Job) -> tuple[list[Step], Forecast]:
    """The steps, which are none if the work is too much to plan, and their work."""
    room = TABLE_SHARE * 1e9 * settings.memory_gb
    if route := _obvious_route(model, settings.algorithm, room):
        steps = [Step(route, route.work(settings))]
    else:
        parts = cached_split(model.edges, room, settings.max_work, settings.algorithm == "elimination", job)
        if isinstance(parts, Forecast):
            return [], parts
        steps = [_cheapest_step(model, part, settings, room) for part in parts]
    if (work := sum(step.work for step in steps)) == math.inf:
        return [], Forecast(HOPELESS, finished=False)
    cramped = any(isinstance(step.route, Elimination) and step.route.cutset for step in steps)
    return steps, Forecast(work, cramped=cramped)


def _obvious_route(model: IsingModel, algorithm: str, room: float) -> Route | None:
    """The route, where it takes no search of the graph to find it."""
    n = model.n
    if algorithm in ("auto", "closed-form") and is_uniform(model):
        return ClosedForm(n)
    if algorithm == "closed-form":
        raise SizeError(
            "The closed form needs a complete graph with one coupling and one field. Use algorithm=auto."
        )
    complete = model.edges.size == n * (n - 1) // 2
    if algorithm == "enumeration" or (algorithm == "auto" and (n <= FEW_SPINS or complete)):
        return Enumeration(n, room)
    return None


def _cheapest_step(model: IsingModel, part: Subgraph, settings: Exact, room: float) -> Step:
    routes: list[Route] = [part.elimination] if part.elimination else []
    if settings.algorithm == "auto":
        uniform = not part.elimination and is_uniform(part.of(model))
        routes.append(ClosedForm(part.edges.n) if uniform else Enumeration(part.edges.n, room))
    return min((Step(route, route.work(settings), part) for route in routes), key=lambda step: step.work)


def _follow(steps: list[Step], model: IsingModel, settings: Exact, job: Job) -> Result:
    """Parts are independent: their log Z add up, and χ is 0 between them."""
    if len(steps) == 1:
        return steps[0].route.solve(model, settings, job)
    means, on_edges = np.empty(model.n), np.empty(model.edges.size)
    chi = np.zeros((model.n, model.n)) if settings.correlations else None
    log_zs, algorithms = [], set()
    done, total = 0.0, sum(step.work for step in steps)

    def relay(progress: Progress) -> None:
        job.report(progress.stage, (done + (progress.fraction or 0.0) * work) / total)

    for route, work, part in steps:
        assert part is not None
        job.report("solving components", done / total)
        result = route.solve(part.of(model), settings, job.part(on_progress=relay))
        assert result.log_z is not None
        log_zs.append(result.log_z)
        algorithms.add(str(result.algorithm))
        means[part.spins] = result.means
        if settings.wants_edges:
            on_edges[part.edge_places] = result.edge_values
        if chi is not None:
            chi[np.ix_(part.spins, part.spins)] = result.correlations
        done += work
    return Result(
        algorithm=" + ".join(sorted(algorithms)),
        log_z=math.fsum(log_zs),
        means=means,
        correlations=chi,
        edge_values=on_edges if settings.wants_edges else None,
    )
