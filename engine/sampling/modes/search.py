"""The search for modes that every sampler and estimator uses: mean field, relaxed from many kinds of start.

A mode hides when the fields, or the entropy, steer every warm chain away from it before the couplings that
favour it take hold. So most starts are built from the couplings alone. Each is drawn in a way that does not
depend on how the spins are numbered, or on the gauge x_i → −x_i.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import cycle, islice

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr

from engine.model import IsingModel
from engine.model.couplings import sums_by_spin
from engine.runtime.arrays import Floats, Indices, Singles
from engine.runtime.compiled import kernel
from engine.sampling.chains import Chains, blocks_in_slice
from engine.sampling.float32_math import tanh
from engine.sampling.lanes import LANES, MIRROR, rows_of_lanes, store
from engine.sampling.modes.linkage import linked_states
from engine.sampling.modes.pinning import annealed_around, pins_for
from engine.sampling.moves import SWEEP, Then
from engine.sampling.moves.cluster_flips import Flips
from engine.sampling.network import Network, local_field
from engine.sampling.tasks import Pulse

RELAXATION_SWEEPS = 12
_POWERS = 16
_PLANTED = 3.0
"""Random couplings freeze into a glass once Σ_j tanh² w_ij · (1 − q)² passes about 1, where q is the overlap
of two states. States that stay unrelated at three times that have couplings which were made to cancel."""
_QUENCH_END = 6.0
"""On Wishart's model at n = 256, quenches from t = 1 to 4 and to 12 found the planted state about equally."""
_QUENCH_SECONDS = 2.0
_RIGID = 2.0
"""The |w| from which a bond is seldom broken on the way from one state to another: once in e⁴ sweeps."""


class ModeSearch:
    def __init__(self, model: IsingModel, network: Network, rng: np.random.Generator, pulse: Pulse) -> None:
        self.network = network
        self.rng = rng
        self.pulse = pulse
        self.remembered: deque[Singles] = deque(maxlen=16)
        """Points, as `[site, point]`, that callers want every later comparison to include."""
        self._model = model
        self._totals = sums_by_spin(model.edges, np.abs(model.weights))
        self._squares = sums_by_spin(model.edges, model.weights**2)
        self._calls = 0
        self._quenched: Singles | None = None

    @cached_property
    def unimodal(self) -> bool:
        """Whether |w| has no eigenvalue from 1. Dobrushin's condition then holds, and no mode can hide.

        The largest lies between the mean and the greatest of Σ_j |w_ij|.
        """
        return bool(self._totals.max() < 1 or (self._totals.mean() < 1 and self.radius < 1))

    @cached_property
    def radius(self) -> float:
        """A bound on the largest eigenvalue of |w|: max (|w|·v)_i / v_i, which holds for any positive v.

        Power iteration, shifted so that it cannot oscillate, brings it down until it is below 1.
        """
        graph, vector = self._model.edges.graph, np.ones(self._model.n)
        sizes = csr_array(
            (graph.by_slot(np.abs(self._model.weights)), graph.neighbours, graph.starts), (graph.n,) * 2
        )
        for _ in range(_POWERS):
            self.pulse(0)
            image = np.asarray(sizes @ vector)
            if (bound := float((image / vector).max())) < 1:
                break
            vector = image / bound + vector / 2
        return bound

    @cached_property
    def ordered_state(self) -> Singles:
        """The state that satisfies the strongest bonds. The overlap with it generalises the magnetisation."""
        return np.ones(self._model.n, np.float32) if self.unimodal else self._linked[:, 0].copy()

    @cached_property
    def frustrated(self) -> bool:
        """False if one state satisfies every bond and field, as in a ferromagnet in any gauge."""
        (_, first, second), state = self._model.edges, self._linked[:, 0]
        pulls = self._model.fields * state
        return bool(
            (self._model.weights * state[first] * state[second] < 0).any() or pulls.min() < 0 < pulls.max()
        )

    def fixed_points(self, states: Singles, sweeps: int = RELAXATION_SWEEPS) -> Iterator[Singles]:
        """Blocks of means, given a block of typical `states`. Each call tries other starts.

        Weakly coupled spins are relaxed first, so that they settle around the strong ones and pin them. That
        reaches modes which are held by many weak bonds, and whose basins are otherwise tiny.
        """
        n, rng = self._model.n, self.rng
        shuffled = rng.permutation(n).astype(np.uint32)
        weak_first = shuffled[np.argsort(self._totals[shuffled].astype(np.float32), kind="stable")]
        linked = self._linked
        del self._linked  # so that the next call links afresh
        yield self.relaxed(linked, weak_first, sweeps)

        # From near zero and with no fields, the leading eigenvectors of w grow first.
        noise = rng.random(states.shape, np.float32) - 0.5
        fieldless = self.network._replace(fields=np.zeros_like(self.network.fields))
        ordered = _relaxed(
            fieldless, np.repeat(1e-3 * noise[:, ::2], 2, 1) * MIRROR, shuffled, sweeps, self.pulse
        )
        yield self.relaxed(ordered, weak_first, sweeps)

        yield self.relaxed(np.where(MIRROR > 0, np.sign(noise), -states), weak_first, sweeps)

        # The k strongest spins flipped, or all the others, with k rising geometrically over the lanes.
        rank = np.empty((n, 1))
        rank[weak_first, 0] = np.arange(n, 0, -1)
        strongest = rank < n ** ((np.arange(LANES) // 2 + rng.random()) / (LANES // 2))
        yield self.relaxed(np.where(strongest, -states, states) * MIRROR, weak_first, sweeps)

        cooling = np.geomspace(1 / np.sqrt(max(1.0, self._squares.max())), 1.0, sweeps**2 // 2)
        for pins in pins_for(self._squares, states, self.network.symmetric, self._calls):
            chains = Chains(self.network, 1, rng, self.pulse)
            yield self.relaxed(annealed_around(chains, pins, shuffled, cooling), weak_first, sweeps)
        self._calls += 1

        # A one-hot constraint freezes single flips, and lets the two ends of a rigid bond flip together.
        if (pairs := self._rigid_pairs).members.size:
            chains = Chains(self.network, 1, rng, self.pulse, Then(SWEEP, pairs), init=states)
            for _ in chains.exponents(np.geomspace(1, _QUENCH_END, 2 * sweeps)):
                pass
            yield self.relaxed(chains.spins[0], weak_first, sweeps)

    def relaxed(
        self, start: Singles, order: Indices | None = None, sweeps: int = RELAXATION_SWEEPS
    ) -> Singles:
        """A block of means, after m_i ← tanh h_i for each spin in `order`, by default a random one."""
        order = self.rng.permutation(self._model.n).astype(np.uint32) if order is None else order
        return _relaxed(self.network, start, order, sweeps, self.pulse)

    def planted_points(self, states: Singles, max_work: float = math.inf) -> Iterator[Singles]:
        """Blocks of means from one slow quench, if a block of typical states looks planted.

        A planted state shows neither in the bonds nor in the spectrum, and takes time exponential in n to
        find. n² / 4 sweeps find Wishart's at α = 1 up to n = 256.
        """
        if self._quenched is None and self._looks_planted(states):
            n, chains = self._model.n, Chains(self.network, 1, self.rng, self.pulse)
            work = min(LANES * n**3 / 4, max_work, _QUENCH_SECONDS / self.network.update_seconds)
            for _ in chains.exponents(np.geomspace(1, _QUENCH_END, int(work / (LANES * n)))):
                pass
            self._quenched = self.relaxed(chains.spins[0])
        if self._quenched is not None:
            yield self._quenched
            yield self.relaxed(-self._quenched)

    def _looks_planted(self, states: Singles) -> bool:
        n, weights = self._model.n, self._model.weights
        overlap = np.abs(np.einsum("il,il->l", states[:, ::2], states[:, 1::2])).mean() / n
        return bool(2 * np.square(np.tanh(weights)).sum() / n * (1 - overlap) ** 2 > _PLANTED)

    @cached_property
    def _rigid_pairs(self) -> Flips:
        """The flips of both ends of each rigid bond, for at most four bonds a spin."""
        (n, first, second), sizes = self._model.edges, np.abs(self._model.weights)
        rigid = self.rng.permutation(np.flatnonzero(sizes > _RIGID))[: 4 * n]
        bounds = (np.arange(2 * len(rigid) + 1) + 1) // 2 * 2
        return Flips(np.column_stack([first[rigid], second[rigid]]).ravel(), bounds.astype(np.uint32))

    @cached_property
    def _linked(self) -> Singles:
        return linked_states(self._model, self.rng)


def distinct_points(blocks: Iterable[Singles]) -> Iterator[Singles]:
    """Each point of some `[site, point]` arrays that differs from those before it, to the nearest half."""
    seen: set[bytes] = set()
    for block in blocks:
        rows = np.ascontiguousarray(block.T)
        for row, key in enumerate(np.rint(2 * rows).astype(np.int8).view(f"V{len(block)}").ravel().tolist()):
            if key not in seen:
                seen.add(key)
                yield rows[row].copy()


def distinct(blocks: Iterable[Singles]) -> Iterator[Singles]:
    """The distinct points in as few blocks as they fill. Spare lanes repeat them."""
    points = distinct_points(blocks)
    while some := list(islice(points, LANES)):
        yield np.column_stack(list(islice(cycle(some), LANES)))


def mean_field_bounds(network: Network, means: Singles) -> tuple[Floats, Floats]:
    """⟨S⟩ and the entropy H of independent spins with a block of means. For any t, log Z(t) ≥ t·⟨S⟩ + H."""
    return mean_exponents(network, means), spin_entropies(means.astype(np.float64)).sum(axis=0)


def mean_exponents(network: Network, means: Singles) -> Floats:
    """⟨S⟩ of independent spins with a block of means."""
    doubled = local_fields(network, means) + network.fields[:, None]
    return np.asarray(np.einsum("il,il->l", means.astype(np.float64), doubled) / 2)


def spin_entropies(means: Floats) -> Floats:
    """Of single spins with these means."""
    return np.asarray(entr((1 + means) / 2) + entr((1 - means) / 2))


def local_fields(network: Network, means: Singles) -> Singles:
    """θ_i + Σ_j w_ij m_j, for a block of means."""
    fields = np.empty(means.shape, network.fields.dtype)
    _local_fields(network, means, fields)
    return fields


def _relaxed(network: Network, start: Singles, order: Indices, sweeps: int, pulse: Pulse) -> Singles:
    means, length = rows_of_lanes(network.n), blocks_in_slice(network)
    means[:] = start
    for done in range(0, sweeps, length):
        _relax(network, means, order, min(length, sweeps - done))
        pulse(0)
    return means


@kernel
def _relax(network: Network, means: Singles, order: Indices, sweeps: int) -> None:
    for _ in range(sweeps):
        for i in order:
            store(means, i, tanh(local_field(network, means, i)))


@kernel
def _local_fields(network: Network, means: Singles, fields: Singles) -> None:
    for i in range(len(means)):
        store(fields, i, local_field(network, means, i))
