"""Do the error bars hold the truth as often as they claim?

Runs each stochastic method many times, with different seeds, on models that have exact answers. At least 90%
of the runs must report convergence. Among those, the 95% interval must hold the exact log Z (for glauber,
each exact mean) at least 90% of the time.

Then runs each method once on each of many random relatives of the traps. None may crash or be confidently
wrong, the intervals and bounds that are given must hold as above, and annealed must answer 80% of them.

    python -m benchmarks.calibration --runs 200 --relatives 320
"""

import argparse
import sys
import time
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.stats import binom, norm

import engine
from benchmarks.traps import Trap, relative, relatives
from engine.progress import Job

REQUIRED = 0.9
ANSWERED = 0.8
MISS = 5.0
"""Standard errors."""
TEXTBOOK_WORK = 2e9
"""For the textbook estimators on the traps, where they would spend a minute to say that they cannot do it."""
EVERY_METHOD = ("annealed", "telescoping", "self-reduction", "naive", "glauber")

_relative = cache(relative)


class Case(NamedTuple):
    family: str
    settings: dict[str, float]
    methods: tuple[str, ...]

    @property
    def title(self) -> str:
        return " ".join([self.family, *(f"{name}={value:g}" for name, value in self.settings.items())])


CASES = (
    Case("gaussian", {"n": 12, "beta": 0}, EVERY_METHOD),
    Case("chain", {"n": 12, "beta": 0.3}, EVERY_METHOD),
    Case("gaussian", {"n": 12, "beta": 0.3}, EVERY_METHOD),
    Case("gaussian", {"n": 20, "beta": 3, "jth": 0.1}, ("annealed",)),
    Case("lattice", {"side": 8, "beta": 1, "theta": 0.01}, ("annealed",)),
    Case("curie-weiss", {"n": 50, "beta": 2, "theta": 0.01}, ("annealed",)),
)


class Score(NamedTuple):
    converged: float
    """The share of runs that report convergence. The other figures are over those alone."""
    coverage: float
    bias: float
    """The mean error, in standard errors."""

    @property
    def passed(self) -> bool:
        return self.converged >= REQUIRED and self.coverage >= REQUIRED


def score(case: Case, method: str, runs: int, workers: int | None = None) -> Score:
    model = engine.generate(case.family, **case.settings)
    truth = engine.solve(model, "exact")

    def run(seed: int, _job: Job) -> tuple[float, float] | None:
        result = engine.solve(model, method, seed=seed, workers=1)
        return _judge(result, truth) if result.converged else None

    judged = [verdict for verdict in Job(workers).map(run, range(runs)) if verdict]
    coverage, bias = np.mean(judged, axis=0) if judged else (0.0, 0.0)
    return Score(len(judged) / runs, coverage, bias)


def _judge(result: engine.Result, truth: engine.Result | Trap) -> tuple[float, float]:
    """The share of a run's intervals that hold the truth, and its error in standard errors."""
    assert truth.log_z is not None
    assert truth.means is not None
    if result.log_z is not None and result.log_z_interval and result.log_z_stderr:
        low, high = result.log_z_interval
        return float(low <= truth.log_z <= high), (result.log_z - truth.log_z) / result.log_z_stderr
    assert result.means is not None
    assert result.means_stderr is not None
    errors = (result.means - truth.means) / result.means_stderr
    return float(np.mean(np.abs(errors) <= norm.ppf(0.975))), float(errors.mean())


class Verdict(NamedTuple):
    """Of one run on one trap."""

    answered: bool
    missed: bool = False
    """Whether a number with an error bar, converged or not, is off by more than chance can explain."""
    covered: float | None = None
    """The share of the run's intervals or bounds that hold, if it gave any."""


def verdict(trap: Trap, method: str, seed: int, **settings: float) -> Verdict:
    if method == "sample":
        samples = engine.sample(trap.model, seed=seed, workers=1)
        stderr = np.sqrt((1 - trap.means**2) / len(samples.spins)) + 2 / len(samples.spins)
        missed = (np.abs(samples.spins.mean(axis=0) - trap.means) > MISS * stderr).any()
        return Verdict(samples.converged, samples.converged and bool(missed))
    try:
        result = engine.solve(trap.model, method, seed=seed, workers=1, **settings)
    except engine.SizeError:
        return Verdict(False)
    if result.bound:
        return Verdict(False, covered=float(result.log_z <= trap.log_z))
    if result.log_z_stderr is None and result.means_stderr is None:
        return Verdict(result.converged, result.converged)
    missed = result.log_z is not None and abs(result.log_z - trap.log_z) > MISS * result.log_z_stderr
    if result.means is not None:
        missed |= (np.abs(result.means - trap.means) > MISS * result.means_stderr + 0.01).any()
    return Verdict(result.converged, bool(missed), _judge(result, trap)[0])


def report_traps(method: str, count: int, workers: int | None) -> bool:
    """Print one method's row, and return whether it passes. A crash ends the benchmark."""
    start, chosen = time.perf_counter(), list(relatives(count))
    settings = {"max_work": TEXTBOOK_WORK} if method in ("telescoping", "self-reduction", "naive") else {}
    verdicts = list(Job(workers).map(lambda r, _: verdict(_relative(*r), method, r[1], **settings), chosen))
    answered = np.mean([one.answered for one in verdicts])
    missed = [which for which, one in zip(chosen, verdicts, strict=True) if one.missed]
    covered = [one.covered for one in verdicts if one.covered is not None]
    # With few intervals, one that misses by chance would be too large a share.
    holds = sum(covered) >= binom.ppf(0.01, len(covered), 0.95) or np.mean(covered) >= REQUIRED
    passed = not missed and holds and (method != "annealed" or answered >= ANSWERED)
    print(
        f"{method:16}{answered:10.1%}{len(missed):8}{len(covered):11}{np.mean(covered or [np.nan]):10.1%}"
        f"{time.perf_counter() - start:9.1f}{'' if passed else f'  FAILED {missed}'}",
        flush=True,
    )
    return bool(passed)


def _rows(methods: list[str]) -> Iterator[tuple[Case, str]]:
    return ((case, method) for case in CASES for method in case.methods if method in methods)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=200, help="seeded runs for each method and model")
    parser.add_argument("--relatives", type=int, default=320, help="of the traps, for each method")
    methods = (*EVERY_METHOD, "sample")
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--workers", type=int, help="threads; by default, all the cores allowed")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    print(f"{'model':36}{'method':16}{'converged':>10}{'coverage':>10}{'bias/se':>9}{'seconds':>9}")
    passed = True
    for case, method in _rows(options.methods):
        start = time.perf_counter()
        row = score(case, method, options.runs, options.workers)
        passed &= row.passed
        print(
            f"{case.title:36}{method:16}{row.converged:10.1%}{row.coverage:10.1%}{row.bias:+9.2f}"
            f"{time.perf_counter() - start:9.1f}{'' if row.passed else '  FAILED'}",
            flush=True,
        )
    if options.relatives:
        print(f"\n{'on the traps':18}answered  misses  intervals  coverage  seconds")
        for method in options.methods:
            passed &= report_traps(method, options.relatives, options.workers)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
