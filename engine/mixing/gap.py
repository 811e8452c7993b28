"""The spectral gap of Glauber dynamics, from its transition matrix P on all 2ⁿ states.

One step redraws a uniformly random spin. The chain is reversible, so √p P / √p is symmetric: it has
1/(2n cosh h_i) between two states that differ in spin i, and the eigenvector √p with eigenvalue 1.
"""

import math

import numpy as np

from engine.errors import SizeError
from engine.mixing.lanczos import brackets
from engine.model import IsingModel, require_model
from engine.model.clamping import reduce
from engine.progress import Cancel, Cost, Job
from engine.runtime.arrays import Floats
from engine.runtime.blas import single_threaded
from engine.runtime.compiled import kernel

MAX_GAP_SPINS = 22
"""n·2ⁿ⁻¹ rates and seven vectors of 2ⁿ then take 600 MB."""
NOISE = 1e-12
"""A smaller gap is lost in the rounding of P."""
MAX_STEPS = 50_000
USUAL_STEPS, SECONDS_PER_PAIR = 300, 1.5e-9
"""For forecasts: the Lanczos steps, and the time of one for each pair of states that differ in one spin."""


def gap_cost(model: IsingModel) -> Cost:
    """A forecast of `spectral_gap` at moderate temperatures. A cold glass can take ten times as long."""
    n = model.n - len(model.clamps)
    if n > MAX_GAP_SPINS:
        raise SizeError(
            f"The true gap is limited to {MAX_GAP_SPINS} free spins, and this model has {n:,}. "
            "Use Dobrushin's bound, or a smaller model."
        )
    pairs = n * 2 ** (n - 1)
    return Cost(USUAL_STEPS * SECONDS_PER_PAIR * pairs, 8 * (pairs + 7 * 2**n))


def spectral_gap(model: IsingModel, *, workers: int | None = None, cancel: Cancel | None = None) -> float:
    """The spectral gap of Glauber dynamics (Gibbs sampling): one over its relaxation time, in steps.

    Parameters
    ----------
    model : IsingModel
        A step picks among its free spins.
    workers : int, optional
        The most threads to use.
    cancel : threading.Event, optional
        Setting it ends the work with `CancelledError`.

    Returns
    -------
    float
        1 − λ₂, for the second largest eigenvalue λ₂ of one step's transition matrix.

    Raises
    ------
    SizeError
        Past 22 free spins, or if the gap is below 1e-12.

    Examples
    --------
    >>> round(spectral_gap(IsingModel([[0, 0], [0, 0]])), 12)
    0.5
    """
    job = Job(workers, cancel=cancel)
    gap_cost(require_model(model))
    free = reduce(model).free
    if free is None:
        return 1.0
    with single_threaded:
        return _gap(_Generator(free, job), 2**free.n)


def _gap(generator: "_Generator", states: int) -> float:
    start = np.random.default_rng(0).standard_normal(states)
    # A random start has less than a thousandth of its usual overlap with an eigenvector once in 1,250 times,
    # and even then the lower end is right unless the overlap is smaller by many orders.
    for bracket in brackets(generator.apply, start, 1e-3 / math.sqrt(states)):
        gap = -bracket.low
        if gap < NOISE:
            raise SizeError(
                f"The gap is below {NOISE:g}, where it cannot be told from rounding: the dynamics is as good "
                "as frozen. Lower beta."
            )
        if bracket.within(1e-7, absolute=NOISE / 100):
            break
        if bracket.steps > MAX_STEPS:
            raise SizeError(
                f"The gap is at most {gap:.2g}, among too many slow modes to resolve. Lower beta."
            )
    return min(gap, 1.0)


class _Generator:
    """P − I in symmetric form, with the eigenvalue of √p moved from 0 to −1: the largest is minus the gap."""

    def __init__(self, model: IsingModel, job: Job) -> None:
        self.job = job
        exponents = _exponents(model)
        root = np.exp((exponents - exponents.max()) / 2)
        self.root = root / math.sqrt(root @ root)
        self.diagonal = np.zeros(len(exponents))
        self.hops = np.empty((model.n, len(exponents) // 2))
        for spin, hops in enumerate(self.hops):
            job.check()
            _fill_rates(exponents, spin, 1 / model.n, hops, self.diagonal)

    def apply(self, vector: Floats) -> Floats:
        image = self.diagonal * vector
        image -= (self.root @ vector) * self.root
        for spin, hops in enumerate(self.hops):
            self.job.check()
            _add_hops(hops, spin, vector, image)
        return image


def _exponents(model: IsingModel) -> Floats:
    """The exponent of every state. Bit i of its number is set where spin i is up."""
    w = model.edges.dense(model.weights)
    exponents = np.zeros(1)
    for i in range(model.n):
        field = model.fields[i : i + 1]
        for j in range(i):
            field = np.concatenate([field - w[i, j], field + w[i, j]])
        exponents = np.concatenate([exponents - field, exponents + field])
    return exponents


@kernel
def _fill_rates(exponents: Floats, spin: int, chance: float, hops: Floats, diagonal: Floats) -> None:
    """For each pair of states that differ in `spin`, the entry between them and the rates of leaving each."""
    bit = 1 << spin
    for pair in range(len(hops)):
        down = pair + (pair & -bit)
        field = (exponents[down + bit] - exponents[down]) / 2
        small = math.exp(-abs(field))
        likely = chance / (1 + small * small)
        hops[pair] = likely * small
        diagonal[down + bit * (field < 0)] -= likely
        diagonal[down + bit * (field >= 0)] -= likely * small * small


@kernel
def _add_hops(hops: Floats, spin: int, vector: Floats, image: Floats) -> None:
    bit = 1 << spin
    if bit < 8:  # runs too short to vectorise
        for pair in range(len(hops)):
            down = np.uint64(pair + (pair & -bit))
            up = down + np.uint64(bit)
            image[down] += hops[pair] * vector[up]
            image[up] += hops[pair] * vector[down]
        return
    for run in range(0, len(hops), bit):
        for k in range(bit):
            hop, down, up = hops[np.uint64(run + k)], np.uint64(2 * run + k), np.uint64(2 * run + bit + k)
            image[down] += hop * vector[up]
            image[up] += hop * vector[down]
