"""Why a run is fast, slow or oscillates: the eigenvalues of the update's Jacobian at a fixed point.

Smoothing (damping) η turns an eigenvalue λ of the plain update into η + (1 − η) λ. It pulls negative and
complex ones inside the unit circle, slows positive ones, and cannot help once a real part is above 1.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from engine.progress import Job
from engine.result import Explanation
from engine.runtime.arrays import Floats
from engine.runtime.streams import solver_stream
from engine.variational.iteration import SLICE_SECONDS, SLOW, Trajectory
from engine.variational.scheme import BASIS_ENTRIES, EPSILON, Scheme

Spectrum: TypeAlias = NDArray[np.complex128]

MOST_STEPS, FEWEST_STEPS = 40, 12
"""Arnoldi steps, each of which costs one update: a small share of a usual run's 150."""
SMOOTHINGS = np.append(np.arange(0, 100, 5), [98, 99]) / 100
HEAVY_SMOOTHING = 0.9
"""It settles any real eigenvalue down to −(1 + η)/(1 − η) = −19."""
SEARCH_ITERATIONS = 1000
WORTH_CHANGING = 1.2
"""The speed-up from which another smoothing is advised."""


def assess(run: Trajectory, job: Job) -> Explanation:
    smoothing = run.settings.smoothing
    if run.scheme.acyclic():  # every eigenvalue of the plain update is 0
        advice = "less smoothing (0) is faster" if smoothing else "smoothing would only delay that"
        return _verdict(
            smoothing, 0.0, f"No loops: the run ends once updates have crossed the graph; {advice}"
        )

    circling = not run.converged and run.oscillates()
    search = run if run.converged else _search(run, circling, job)
    spectrum = _spectrum(search, smoothing, job)
    leading = complex(spectrum[np.abs(spectrum).argmax()])
    if not search.converged and (circling or search.oscillates()):
        tried = f"smoothing {search.settings.smoothing:g} was tried, and did not settle it either"
        return _verdict(leading, None, f"Oscillates: {tried}")
    if circling and abs(leading) < 1:
        best = search.settings.smoothing
        return _verdict(
            leading, best, f"Oscillates beside a stable point; more smoothing ({best:g}) reaches it"
        )

    best, radius = _best_smoothing(spectrum, smoothing)
    if run.scheme.sequential and best != smoothing:
        # Each update sees smoothed ones before it, so the rule for eigenvalues is only a guide: measure.
        radius = float(np.abs(_spectrum(search, best, job)).max())
    if radius > abs(leading):
        best, radius = smoothing, abs(leading)
    advice = _advice(smoothing, abs(leading), best, radius)
    if run.converged and run.accelerated:
        advice = f"{run.scheme.accelerator} finished the run"
    return _verdict(leading, best if radius < 1 else None, f"{_behaviour(leading)}; {advice}")


def _verdict(leading: complex, best_smoothing: float | None, words: str) -> Explanation:
    diagnostics = {
        "spectral_radius": abs(leading),
        "eigenvalue_real": leading.real,
        "eigenvalue_imag": abs(leading.imag),
    }
    if best_smoothing is not None:
        diagnostics["best_smoothing"] = best_smoothing
    return Explanation(diagnostics, f"{words}.")


def _search(run: Trajectory, circling: bool, job: Job) -> Trajectory:
    """A further run, to the fixed point that this one approaches or circles: its last state says little."""
    own = run.settings.smoothing
    smoothing = max(HEAVY_SMOOTHING, (1 + own) / 2) if circling else min(own, HEAVY_SMOOTHING)
    limit = min(SEARCH_ITERATIONS, max(2 * run.iterations, int(SLICE_SECONDS / run.scheme.seconds)))
    settings = run.settings.replace(smoothing=smoothing, tolerance=1e-5, max_iterations=limit)
    search = Trajectory(run.scheme, run.state.copy(), settings)
    for _ in search.slices():
        job.report("stability")
    return search


def _spectrum(run: Trajectory, smoothing: float, job: Job) -> Spectrum:
    """The outermost eigenvalues at this smoothing."""
    scheme = run.scheme
    direction = solver_stream(run.settings).uniform(-1.0, 1.0, scheme.size)
    inner = smoothing if scheme.sequential else 0.0
    plain = (_arnoldi(scheme, run.state, inner, direction, job) - inner) / (1 - inner)
    return smoothing + (1 - smoothing) * plain


def _arnoldi(scheme: Scheme, state: Floats, smoothing: float, noise: Floats, job: Job) -> Spectrum:
    """Ritz values of the Jacobian, whose products are finite differences of the method's own update.

    The advice needs the whole rim of the spectrum, roughly, in bounded time. `scipy.sparse.linalg.eigs` seeks
    a few eigenvalues to a tolerance, and BP's crowd on a circle. For six, to 1e-2, it took 581 updates on
    `gaussian n=200 beta=0.7` and missed the largest real part (0.41 for 0.54), and on `regular n=3000
    degree=4 beta=0.33` it had not converged after 1,209. This takes at most `MOST_STEPS`.
    """

    def update(point: Floats) -> Floats:
        job.report("stability")
        scheme.advance(point, smoothing, 0.0, np.empty(1))
        return point

    most = MOST_STEPS // 2 if scheme.sequential else MOST_STEPS  # a sweep's eigenvalues are less crowded
    steps = min(scheme.size, most, max(FEWEST_STEPS, int(BASIS_ENTRIES / scheme.size)))
    # √ε balances a forward difference's rounding against its truncation.
    nudge = 8 * math.sqrt(EPSILON * max(1.0, np.abs(state).max()))
    image = update(state.copy())
    basis, hessenberg = np.empty((steps, scheme.size)), np.zeros((steps + 1, steps))
    # The run's last step already points along its slowest mode; the noise brings in the others.
    vector = _unit(_unit(image - state) + 0.3 * _unit(noise))
    for step in range(steps):
        basis[step], known = vector, basis[: step + 1]
        vector = (update(state + nudge * vector) - image) / nudge
        for _ in range(2):  # one pass of Gram–Schmidt loses orthogonality
            overlaps = known @ vector
            vector -= overlaps @ known
            hessenberg[: step + 1, step] += overlaps
        hessenberg[step + 1, step] = length = math.sqrt(vector @ vector)
        if length < 1e-6 * (1 - smoothing):
            break
        vector /= length
    return np.linalg.eigvals(hessenberg[: step + 1, : step + 1]).astype(np.complex128)


def _unit(vector: Floats) -> Floats:
    return vector / (math.sqrt(vector @ vector) or 1.0)


def _best_smoothing(spectrum: Spectrum, smoothing: float) -> tuple[float, float]:
    """The smoothing with the least spectral radius, and that radius."""
    plain = (spectrum - smoothing) / (1 - smoothing)
    radii = np.abs(SMOOTHINGS[:, None] + (1 - SMOOTHINGS[:, None]) * plain).max(axis=1)
    return float(SMOOTHINGS[radii.argmin()]), float(radii.min())


def _behaviour(leading: complex) -> str:
    radius = abs(leading)
    digits = 2 if not 0.99 < radius < 1.01 else min(6, math.ceil(-math.log10(abs(1 - radius) + 1e-9)) + 1)
    motion = "spirals" if abs(leading.imag) > 0.02 * radius else "flips" if leading.real < 0 else ""
    if radius >= 1:
        change = f"{motion} and grows" if motion else "grows"
        return f"{'Oscillates' if motion else 'Unstable'}: the error {change} ×{radius:.{digits}f} a step"
    change = f"{motion} and shrinks" if motion else "shrinks"
    return f"{'Slow' if radius > SLOW else 'Fast'}: the error {change} ×{radius:.{digits}f} a step"


def _advice(smoothing: float, radius: float, best: float, best_radius: float) -> str:
    if best_radius >= 1:
        return "no smoothing can settle it"
    change = f"{'more' if best > smoothing else 'less'} smoothing ({best:g})"
    if radius >= 1:
        return f"{change} should settle it"
    if best_radius < radius**WORTH_CHANGING:
        return f"{change} should be faster"
    return "other smoothing would gain little"
