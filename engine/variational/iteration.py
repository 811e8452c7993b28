"""One run of a scheme from one start, in slices, and why it did not converge if it did not."""

from collections.abc import Iterator

import numpy as np

from engine.runtime.arrays import Floats
from engine.variational.scheme import Scheme
from engine.variational.settings import FixedPoint
from engine.wording import counted

SLICE_SECONDS = 0.02
MAX_SLICE = 4096
ROUNDING_NOISE = 1e-10
"""A residual that wanders below this is put down to rounding: an ulp of a field of a million."""

PATIENCE = 50
"""Plain iterations between checks of whether the run is slow, and so needs the scheme's accelerator."""
SLOW = 0.9
"""A run is slow if an iteration leaves more than this share of the error: 280 to gain 13 digits."""
UNDONE = 100.0
"""The growth in the residual that shows plain iteration to be unstable."""


class Trajectory:
    """One run, which iterates `state` in place."""

    def __init__(self, scheme: Scheme, state: Floats, settings: FixedPoint) -> None:
        self.scheme, self.state, self.settings = scheme, state, settings
        self.iterations = 0
        self.converged = self.accelerated = self._stalled = False
        # Heavy smoothing makes every step small, near a fixed point or not.
        self._threshold = max(settings.tolerance * min(1.0, 10 * (1 - settings.smoothing)), 1e-300)
        self._traces: list[Floats] = []
        self._last_quarter = max(0, settings.max_iterations - 2 * max(1, settings.max_iterations // 8))
        self._earlier_state = state

    @property
    def residuals(self) -> Floats:
        return np.concatenate(self._traces)

    def slices(self) -> Iterator[None]:
        """Run to the end, pausing between slices."""
        while (
            self.scheme.accelerator and not self.converged and self.iterations + PATIENCE < self._last_quarter
        ):
            yield from self._iterate(self.iterations + PATIENCE)
            if not self.converged and (recent := self.residuals[-11:])[-1] > SLOW**10 * recent[0]:
                yield from self._accelerate(self._last_quarter)
                yield from self._confirm_acceleration()
                if self._stalled:
                    return
                break
        yield from self._iterate(self._last_quarter)
        if not self.converged:
            self._earlier_state = self.state.copy()
            yield from self._iterate(self.settings.max_iterations)

    def _iterate(self, stop: int) -> Iterator[None]:
        length = max(1, min(int(SLICE_SECONDS / self.scheme.seconds), MAX_SLICE))
        while not self.converged and self.iterations < stop:
            if self.iterations:
                yield
            trace = np.empty(min(length, stop - self.iterations))
            done = self.scheme.advance(self.state, self.settings.smoothing, self._threshold, trace)
            self._record(trace[:done])
            self.converged = bool(trace[done - 1] < self._threshold)

    def _accelerate(self, stop: int) -> Iterator[None]:
        """Each step counts as an iteration. Only a plain one can then declare convergence."""
        self.accelerated = True
        for change in self.scheme.accelerated_steps(self.state):
            residual = (1 - self.settings.smoothing) * change
            self._record(np.array([residual]))
            if residual < 0.5 * self._threshold or self.iterations == stop:
                return
            yield

    def _confirm_acceleration(self) -> Iterator[None]:
        """Go on with plain iterations. If they undo the accelerator's gain, the run ends where it did."""
        state, trace = self.state.copy(), self.residuals
        yield from self._iterate(min(self.iterations + PATIENCE, self._last_quarter))
        if not self.converged and self.residuals[-1] > UNDONE * trace[-1] > 0:
            self.state[:], self._traces, self.iterations = state, [trace], len(trace)
            self._stalled = True

    def _record(self, trace: Floats) -> None:
        self._traces.append(trace)
        self.iterations += len(trace)

    def oscillates(self) -> bool:
        """Over its last quarter, a slow run gets somewhere or dies down. One that oscillates does neither.

        It gets somewhere if its net move is over a quarter of its steps' sum: that share is 1 on a line,
        and tends to 0 on a cycle. It dies down if its largest residual falls by 70% between the two halves.
        Both thresholds are rules of thumb, and choose only the advice.
        """
        if self._stalled:
            return False
        tail = self.residuals[self._last_quarter :]
        travels = np.abs(self.state - self._earlier_state).max() > 0.25 * tail.sum()
        dies_down = tail[len(tail) // 2 :].max() < 0.3 * tail[: (len(tail) + 1) // 2].max()
        return not (travels or dies_down)

    def why_not_converged(self) -> str:
        opening = f"Not converged after {counted(self.iterations, 'iteration')}"
        if self._stalled:
            ended = f"{self.scheme.accelerator} ended at a residual of {self.residuals[-1]:.0e}"
            return f"{opening}: {ended}. Raise tolerance past that."
        if self.settings.smoothing > 0.99:
            return f"{opening}: slow. Lower smoothing, or raise max_iterations."
        if not self.oscillates():
            return f"{opening}: slow. {self.scheme.advice(oscillates=False)}"
        if (late := self.residuals[self._last_quarter :].max()) < ROUNDING_NOISE:
            return f"{opening}: rounding keeps the residual near {late:.0e}. Raise tolerance."
        return f"{opening}: oscillating. {self.scheme.advice(oscillates=True)}"
