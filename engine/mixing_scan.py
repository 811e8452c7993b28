"""How a request's model mixes, at its own β and across a range of β."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq

from engine.errors import SizeError
from engine.families.curie_weiss import CurieWeiss
from engine.mixing import curie_weiss
from engine.mixing.gap import gap_cost, spectral_gap
from engine.mixing.influence import Dobrushin, dobrushin
from engine.model import IsingModel
from engine.model.couplings import sums_by_spin
from engine.progress import Job
from engine.request import Request

CLOSED_FORM_ONLY = 1000
"""A Curie-Weiss model with more spins than this is never built."""
SCAN_POINTS = 21
RESOLUTION = 1.01
"""The least factor in β between the points at which a crossing is sought."""
SECONDS_PER_EDGE = 5e-6
SECONDS_PER_CURIE_WEISS_SPIN = 2e-6


@dataclass(frozen=True)
class MixingPoint:
    beta: float
    n: int
    """The free spins."""
    norm: float
    exact: bool = True
    """False if `norm` is only an upper bound."""
    log_gap: float | None = None
    refusal: str = ""
    """Why there can be no true gap."""
    model: IsingModel | None = field(default=None, repr=False)
    dobrushin: Dobrushin | None = field(default=None, repr=False)

    @property
    def satisfied(self) -> bool:
        return self.norm < 1

    @property
    def violated(self) -> bool:
        """The condition is known to fail. A norm that is not `exact` may leave that open."""
        return not self.satisfied and (self.exact or bool(self.dobrushin and self.dobrushin.violated))

    @property
    def settled(self) -> bool:
        """Whether the true gap has been found or refused."""
        return self.log_gap is not None or bool(self.refusal)

    @property
    def gap_bound(self) -> float | None:
        return (1 - self.norm) / max(self.n, 1) if self.satisfied else None

    @property
    def gap(self) -> float | None:
        """None also where it is too small for a float; `log_gap` then holds it."""
        return None if self.log_gap is None else math.exp(self.log_gap) or None


@dataclass(frozen=True)
class Survey:
    """Dobrushin's condition and the gap of a request, at any β. `read` is its file's model, if it has one."""

    request: Request
    read: IsingModel | None
    job: Job

    @property
    def closed_form(self) -> CurieWeiss | None:
        """The Curie-Weiss model that the request comes to, with `T` divided into its β and θ."""
        return self._closed_form_at(self.request.beta)

    def _closed_form_at(self, beta: float) -> CurieWeiss | None:
        settings, temperature = self.request.model, self.request.shared.T or 1.0
        if not isinstance(settings, CurieWeiss) or self.request.shared.clamp:
            return None
        return settings.replace(beta=beta / temperature, theta=settings.theta / temperature)

    def condition(self, beta: float, build: bool = False) -> MixingPoint:
        """Dobrushin's norm at `beta`. With `build`, the model and its matrix come too where they can."""
        self.job.check()
        if (closed := self._closed_form_at(beta)) and not (build and closed.n <= CLOSED_FORM_ONLY):
            return MixingPoint(
                beta, closed.n, curie_weiss.dobrushin_norm(closed.n, closed.beta, closed.theta)
            )
        model = self.request.at(beta).build(self.read)
        found = dobrushin(model, workers=self.job.workers, cancel=self.job)
        return MixingPoint(
            beta, model.n - len(model.clamps), found.norm, found.exact, model=model, dobrushin=found
        )

    def with_gap(self, point: MixingPoint) -> MixingPoint:
        """The point with its true gap, or the reason that there is none."""
        self.job.check()
        if closed := self._closed_form_at(point.beta):
            return replace(point, log_gap=curie_weiss.log_gap(closed.n, closed.beta, closed.theta))
        try:
            model = point.model or self.request.at(point.beta).build(self.read)
            return replace(
                point, log_gap=math.log(spectral_gap(model, workers=self.job.workers, cancel=self.job))
            )
        except SizeError as refusal:
            return replace(point, refusal=str(refusal))

    def condition_seconds(self, point: MixingPoint) -> float:
        """A forecast of `condition`. On a large graph the search for the norm has a fixed budget."""
        edges = point.model.edges.size if point.model and not self.closed_form else 0
        return min(SECONDS_PER_EDGE * edges, 1 + SECONDS_PER_EDGE / 8 * edges)

    def gap_seconds(self, point: MixingPoint) -> float:
        """A forecast of `with_gap`, which is 0 where that refuses."""
        if self.closed_form or not point.model:
            return SECONDS_PER_CURIE_WEISS_SPIN * point.n
        try:
            return gap_cost(point.model).seconds
        except SizeError:
            return 0.0

    @property
    def top(self) -> float:
        """The end of the scan: 2, or the first power of two that reaches the request's β."""
        return 2.0 ** math.ceil(math.log2(max(self.request.beta, 2)))

    def scan(self) -> Iterator[MixingPoint]:
        """The condition from β = 0 up. Points are closer at the start, where it usually fails."""
        for step in range(SCAN_POINTS):
            share = step / (SCAN_POINTS - 1)
            point = self.condition(self.top * (share if self.closed_form else share**2))
            yield replace(point, model=None, dobrushin=None)

    def crossing(self, points: tuple[MixingPoint, ...]) -> float | None:
        """The β at which the norm first passes 1, if it does within the scanned points."""
        below = None
        for point in self._refined(points):
            if below and point.norm > 1 + 1e-9:  # a norm that only tends to 1 rounds to it
                ends = below.beta, point.beta
                return float(
                    brentq(lambda beta: self.condition(beta).norm - 1, *ends, xtol=1e-300, rtol=1e-7)
                )
            below = point if point.satisfied else below
        return None

    def _refined(self, points: tuple[MixingPoint, ...]) -> Iterator[MixingPoint]:
        """The points, and more wherever the norm could pass 1 and fall again between two of them.

        R_ij = ½ β ∫ sech²(βu) du over u within |w_ij| of the least field. So where β scales the whole model,
        ‖R‖/β never rises, and a norm N at β proves the condition up to β/N.
        """
        yield from points[:1]
        for point, following in pairwise(points):
            while point.satisfied and not self.closed_form:
                proven = self._proven_up_to(point)
                if (beta := max(proven, RESOLUTION * point.beta)) >= following.beta:
                    break
                yield (point := self.condition(beta))
            yield following

    def _proven_up_to(self, point: MixingPoint) -> float:
        if point.beta:
            return point.beta / point.norm if point.norm else math.inf
        # R_ij ≤ β|w_ij|, and the norm of a symmetric matrix is at most its largest row sum.
        model = self.request.at(self.top).build(self.read)
        sums = sums_by_spin(model.edges, np.abs(model.weights))
        return self.top / float(sums.max()) if sums.any() else math.inf
