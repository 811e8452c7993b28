"""Loop-corrected BP (Mooij and Kappen, 2007). It is exact on a graph with one loop.

BP takes a spin's neighbours to be independent once the spin is removed. Here their joint cavity distribution
is Z_i(x), the Bethe partition function of the rest with the neighbours clamped to x. So

    Q_i(x_i, x) ∝ Z_i(x) exp(θ_i x_i + Σ_j w_ij x_i x_j + Σ_j φ_ij x_j)

The fields φ correct the cavities' errors in single spins: φ_ij is moved until Q_i and Q_j, each without the
coupling w_ij, agree on the mean of x_j.

A spin's table of log Q has a bit for each neighbour, in order, and then one for itself. A set bit is −1.
"""

import math
from functools import partial

import numpy as np

from engine.errors import SizeError
from engine.model import IsingModel
from engine.model.edges import Edges
from engine.progress import Cost, Job
from engine.result import Answer
from engine.runtime.arrays import Floats, Indices, Integers
from engine.runtime.compiled import inline, kernel
from engine.runtime.elementary import double_of_bits, exp, log
from engine.variational.bp import BeliefPropagation
from engine.variational.driver import drive, forecast
from engine.variational.iteration import Trajectory
from engine.variational.scheme import Beliefs, Scheme, require_tabulable, smoothed
from engine.variational.settings import FixedPoint, Scheduled

MAX_DEGREE = 15
MAX_ENTRIES = 2**21
"""In all the tables. An iteration then takes about 0.3 s."""
MAX_CAVITY_SECONDS = 600.0
BATCH = 30_000
"""Spins and edges in the clamped copies that BP runs on at once. Their messages fit the second cache."""
QUICK_ITERATIONS = 60
"""Of plain parallel BP, which is the fastest where it converges. Damped sequential BP then takes over."""
UNSETTLED = "Not converged: BP did not settle in a cavity. Use kikuchi, or raise max_iterations."


def cost(model: IsingModel, settings: FixedPoint) -> Cost:
    require_tabulable("lcbp", model)
    degrees = model.edges.degrees()
    if (largest := degrees.max()) > MAX_DEGREE:
        raise SizeError(
            f"lcbp is limited to {MAX_DEGREE} neighbours a spin, and this model has a spin with {largest:,}. "
            "Use ec on a dense graph, or else bp."
        )
    runs = 2.0**degrees
    # A run is about 30 iterations, over the edges that do not touch the spin or its neighbours.
    rest = np.maximum(model.edges.size - degrees * (degrees + 1.0) / 2, 0.0) + model.n - degrees
    cavities = 3e-4 * model.n + 3e-7 * float(runs @ rest)
    if cavities > MAX_CAVITY_SECONDS or 2 * runs.sum() > MAX_ENTRIES:
        raise SizeError(
            f"lcbp would run BP {runs.sum():,.0f} times on this model, which is past its limit. "
            "Use kikuchi or bp."
        )
    if model.n - 1 - int(degrees.min()) < 3:  # No cavity has spins enough for a loop, so φ = 0 is right.
        settings = settings.replace(max_iterations=1)
    return forecast(
        settings, Cost(_iteration_seconds(degrees), 48.0 * float(runs.sum())), Cost(cavities, 2e7)
    )


def solve(model: IsingModel, settings: FixedPoint, job: Job) -> Answer:
    cost(model, settings)  # which refuses a model that is too large
    return drive(LoopCorrected(model, settings, job), settings, job)


def _iteration_seconds(degrees: Indices) -> float:
    return 1e-6 + 2e-8 * float(degrees @ 2.0**degrees)


class LoopCorrected(Scheme):
    """The state is φ_ij, in the slot that i owns."""

    sequential = True

    def __init__(self, model: IsingModel, settings: FixedPoint, job: Job) -> None:
        self.model = model
        self.size, self.seconds = 2 * model.edges.size, _iteration_seconds(model.edges.degrees())
        graph, tables = model.edges.graph, list[Floats]()
        # One cavity that does not settle spoils the result, so the others then get little time.
        for effort in (settings, settings.replace(max_iterations=1)):
            for table, converged in job.map(partial(_cavity, model, effort), range(len(tables), model.n)):
                tables.append(table)
                job.report("cavities", len(tables) / model.n)
                if not (converged or self.failed_diagnostic):
                    self.failed_diagnostic = UNSETTLED
                    break
        offsets = np.cumsum([0, *map(len, tables)])
        self._arrays = np.concatenate(tables), offsets, graph.starts, graph.by_slot(model.weights)

    def start(self, rng: np.random.Generator, first: bool) -> Floats:
        return np.zeros(self.size) if first else super().start(rng, first)

    def state_with(self, means: Floats) -> Floats:
        """Each φ_ij leans the way of m_j."""
        return means[self.model.edges.graph.neighbours]

    def advance(self, state: Floats, smoothing: float, threshold: float, residuals: Floats) -> int:
        graph = self.model.edges.graph
        return _iterate(
            *self._arrays, graph.neighbours, graph.reverse, state, smoothing, threshold, residuals
        )

    def beliefs(self, state: Floats, converged: bool) -> Beliefs:
        """An edge's correlation is the mean of those in the tables of its two spins."""
        (tables, offsets, starts, _), graph = self._arrays, self.model.edges.graph
        means, chi = _moments(_corrected(tables, offsets, starts, state), offsets, starts)
        return Beliefs(means, None, pairs=0.5 * (chi + chi[graph.reverse])[graph.forward])


def _cavity(model: IsingModel, settings: FixedPoint, spin: int, job: Job) -> tuple[Floats, bool]:
    """The spin's table for φ = 0, and whether BP converged on all of it."""
    (n, first, second), graph, w = model.edges, model.edges.graph, model.weights
    neighbours = graph.neighbours[graph.starts[spin] : graph.starts[spin + 1]]
    states = 1.0 - 2.0 * (np.arange(2 ** len(neighbours))[:, None] >> np.arange(len(neighbours)) & 1)
    rows, bits = np.zeros((len(neighbours), n)), np.full(n, -1)
    bits[neighbours] = np.arange(len(neighbours))
    for one, other in ((first, second), (second, first)):
        touching = bits[one] >= 0
        rows[bits[one[touching]], other[touching]] = w[touching]
    own_field = model.fields[spin] + states @ rows[:, spin]
    log_zs = np.sum(states * (model.fields[neighbours] + 0.5 * states @ rows[:, neighbours]), axis=1)

    free, converged = bits < 0, True
    free[spin] = False
    if len(neighbours) and free.any():
        rest, weights = model.edges.induced(free), w[free[first] & free[second]]
        copies = max(1, BATCH // (rest.n + rest.size))
        for begin in range(0, len(states), copies):
            fields = model.fields[free] + states[begin : begin + copies] @ rows[:, free]
            values, settled = _bethe(rest, weights, fields, settings, job)
            log_zs[begin : begin + copies] += values
            converged &= settled
    log_zs -= log_zs.max()
    return np.concatenate([log_zs + own_field, log_zs - own_field]), converged


def _bethe(
    edges: Edges, weights: Floats, fields: Floats, settings: FixedPoint, job: Job
) -> tuple[Floats, bool]:
    """BP's log Z for each row of fields, from one run on as many copies of the graph.

    log Z is stationary in the messages, so they need only the square root of the tolerance.
    """
    copies = len(fields)
    shifts = np.arange(copies, dtype=np.uint32)[:, None] * edges.n
    union = Edges(fields.size, (edges.first + shifts).ravel(), (edges.second + shifts).ravel())
    model = IsingModel.on_edges(union, np.tile(weights, copies), fields.ravel())
    quick = Scheduled(smoothing=0.0, tolerance=math.sqrt(settings.tolerance), max_iterations=QUICK_ITERATIONS)
    careful = quick.replace(
        update="sequential", smoothing=settings.smoothing, max_iterations=settings.max_iterations
    )
    messages = np.zeros(2 * union.size)
    for attempt in (quick, careful):
        run = Trajectory(scheme := BeliefPropagation(model, attempt), messages, attempt)
        for _ in run.slices():
            job.check()
        if run.converged:
            break
    job.check()
    parts = np.split(scheme.terms(messages)[0], [model.n])
    return np.hstack([part.reshape(copies, -1) for part in parts]).sum(axis=1), run.converged


@kernel
def _corrected(tables: Floats, offsets: Integers, starts: Indices, phi: Floats) -> Floats:
    """The tables with the fields φ added."""
    corrected = tables.copy()
    for i in range(len(starts) - 1):
        for s in range(starts[i], starts[i + 1]):
            _add_field(corrected[offsets[i] : offsets[i + 1]], s - starts[i], phi[s])
    return corrected


@inline
def _add_field(table: Floats, bit: int, field: float) -> None:
    for x in range(len(table)):
        table[x] += -field if x >> bit & 1 else field


@kernel
def _iterate(
    bare: Floats,
    offsets: Integers,
    starts: Indices,
    w: Floats,
    neighbours: Indices,
    reverse: Indices,
    phi: Floats,
    smoothing: float,
    threshold: float,
    residuals: Floats,
) -> int:
    for iteration in range(len(residuals)):
        tables, largest = _corrected(bare, offsets, starts, phi), 0
        for s in range(len(phi)):
            i, j = neighbours[reverse[s]], neighbours[s]
            own, other = tables[offsets[i] : offsets[i + 1]], tables[offsets[j] : offsets[j + 1]]
            bit, back = s - starts[i], int(np.int64(reverse[s] - starts[j]))
            uu, ud, du, dd = _pair(own, bit)
            has = _log_sum(uu - w[s], du + w[s]) - _log_sum(ud + w[s], dd - w[s])
            uu, ud, du, dd = _pair(other, back)
            should = _log_sum(uu - w[s], ud + w[s]) - _log_sum(du + w[s], dd - w[s])
            # Moving the field on x_j, which is the larger number, lets its rounding count as no change.
            field, change = smoothed(0.5 * has, 0.5 * should, smoothing)
            phi[s] += field - 0.5 * has
            _add_field(own, bit, field - 0.5 * has)
            largest = max(largest, change)
        residuals[iteration] = double_of_bits(largest)
        if residuals[iteration] < threshold:
            return iteration + 1
    return len(residuals)


@kernel
def _pair(table: Floats, bit: int) -> tuple[float, float, float, float]:
    """The log weights of the spin and one neighbour: up and up, up and down, down and up, down and down."""
    half, step = len(table) // 2, 1 << bit
    return (
        _log_total(table, 0, step),
        _log_total(table, step, step),
        _log_total(table, half, step),
        _log_total(table, half + step, step),
    )


@inline
def _log_total(table: Floats, base: int, step: int) -> float:
    """Over the quarter of the table that has the spin's bit and the bit `step` as `base` has them."""
    top, total = -np.inf, 0.0
    for k in range(len(table) // 4):
        top = max(top, table[np.uint64(base + k + (k & -step))])
    for k in range(len(table) // 4):
        total += exp(table[np.uint64(base + k + (k & -step))] - top)
    return top + log(total)


@inline
def _log_sum(a: float, b: float) -> float:
    return max(a, b) + log(1.0 + exp(-abs(a - b)))


@kernel
def _moments(tables: Floats, offsets: Integers, starts: Indices) -> tuple[Floats, Floats]:
    """Each spin's mean, and each slot's χ."""
    means, chi = np.empty(len(starts) - 1), np.empty(starts[-1])
    for i in range(len(means)):
        table = tables[offsets[i] : offsets[i + 1]]
        odds = table[0] - table[1]  # of a spin with no neighbour
        for s in range(starts[i], starts[i + 1]):
            uu, ud, du, dd = _pair(table, s - starts[i])
            up, down = _log_sum(uu, ud), _log_sum(du, dd)
            odds, norm = up - down, 2.0 * _log_sum(up, down)
            chi[s] = 4.0 * (exp(uu + dd - norm) - exp(ud + du - norm))
        means[i] = math.tanh(0.5 * odds)
    return means, chi
