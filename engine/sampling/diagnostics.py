"""Whether chains have mixed: split R-hat and the effective sample size, in constant memory."""

from typing import NamedTuple

import numpy as np

from engine.runtime.arrays import Floats, Singles

MAX_R_HAT = 1.1
"""The usual threshold, from Gelman et al., Bayesian Data Analysis."""
STUCK_R_HAT = 1.5
"""Past it, the chains differ more from one another than each varies. It only words the complaint."""


class ChainDiagnostics(NamedTuple):
    """The worst figures over the quantities that were watched."""

    r_hat: float
    ess: float
    inefficiency: float
    """The draws that are worth one independent sample: 2τ."""

    @property
    def mixed(self) -> bool:
        return self.r_hat <= MAX_R_HAT

    def complaint(self) -> str:
        cause = "are stuck in different modes" if self.r_hat > STUCK_R_HAT else "still disagree"
        return f"The chains have not mixed: they {cause} (R-hat {self.r_hat:.3g}, above {MAX_R_HAT})."


class Spread(NamedTuple):
    """How some quantities vary between and within series of equally many draws."""

    series: int
    mean: Floats
    between: Floats
    """The sum over series of (the series' mean − `mean`)²."""
    within: Floats
    """The sum over series of the mean squared distance from the series' own mean."""

    def joined(self, other: "Spread") -> "Spread":
        series, step = self.series + other.series, other.mean - self.mean
        between = self.between + other.between + step**2 * (self.series * other.series / series)
        return Spread(series, self.mean + step * (other.series / series), between, self.within + other.within)

    def mixing(self, draws: int) -> ChainDiagnostics:
        """R-hat² = (draws − 1) / draws + B / W, with B the variance between series and W that within them.

        W gets the variance that one stuck series would bring. A spin that leaves its usual value once, and
        returns, then raises no alarm, while one that stays away does.
        """
        between = self.between / (self.series - 1)
        within = (self.within * (draws / (draws - 1)) + 4) / self.series
        worst = float((between / within).max())
        r_hat_squared = (draws - 1) / draws + worst
        inefficiency = max(1.0, draws * worst / r_hat_squared)
        return ChainDiagnostics(
            max(1.0, r_hat_squared) ** 0.5, self.series * draws / inefficiency, inefficiency
        )


def spread_of(means: Floats | Singles, variances: Floats | None = None) -> Spread:
    """From each series' means, as `[block, quantity, lane]`. Without `variances`, the quantities are ±1."""
    series = means.shape[0] * means.shape[2]
    mean = np.einsum("bql->q", means).astype(np.float64) / series
    if variances is None:
        squares = np.einsum("bql,bql->q", means, means).astype(np.float64)
        return Spread(
            series, mean, np.maximum(squares - series * mean**2, 0), np.maximum(series - squares, 0)
        )
    return Spread(series, mean, np.square(means - mean[:, None]).sum(axis=(0, 2)), variances.sum(axis=(0, 2)))
