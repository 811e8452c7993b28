"""Do the error bars hold the truth as often as they claim?

Runs each stochastic method many times, with different seeds, on models that have exact answers. At least 90%
of the runs must report convergence. Among those, the 95% interval must hold the exact log Z (for glauber,
each exact mean) at least 90% of the time. So must annealed's intervals for each observable, and where a model
is listed with a start, 90% of the runs must take it.

Then runs each method once on each of many random relatives of the traps. None may crash or be confidently
wrong, the intervals and bounds that are given must hold as above, and annealed must answer 80% of them,
under its default start and under BP's.

    python -m benchmarks.calibration --runs 200 --relatives 320
"""

import argparse
import itertools
import sys
import time
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp
from scipy.stats import binom, norm, t

import engine
from benchmarks.traps import Trap, relative, relatives
from engine.observables import OBSERVABLES
from engine.progress import Job

REQUIRED = 0.9
ANSWERED = 0.8
MISS = 5.0
"""Standard errors."""
TEXTBOOK_WORK = 2e9
"""For the textbook estimators and `sample`, which would spend a minute on a trap to say that they cannot."""
TITLE = 52
EVERY_METHOD = ("annealed", "telescoping", "self-reduction", "naive", "glauber")

_relative = cache(relative)


class Case(NamedTuple):
    family: str
    settings: dict[str, float | str]
    methods: tuple[str, ...]
    start: str | None = None
    """The one that annealed should choose."""

    @property
    def title(self) -> str:
        return " ".join([self.family, *(f"{name}={value}" for name, value in self.settings.items())])


CASES = (
    Case("gaussian", {"n": 12, "beta": 0}, EVERY_METHOD),
    Case("chain", {"n": 12, "beta": 0.3}, EVERY_METHOD),
    Case("gaussian", {"n": 12, "beta": 0.3}, EVERY_METHOD),
    Case("lattice", {"side": 4, "beta": 0.8, "theta": 0.6}, ("annealed", "telescoping", "self-reduction")),
    Case("curie-weiss", {"n": 6, "beta": 3, "theta": 1}, ("telescoping", "self-reduction")),
    Case("gaussian", {"n": 20, "beta": 3, "jth": 0.1}, ("annealed",)),
    Case("lattice", {"side": 8, "beta": 1, "theta": 0.01}, ("annealed",)),
    Case("curie-weiss", {"n": 50, "beta": 2, "theta": 0.01}, ("annealed",)),
    Case("lattice", {"side": 16, "bonds": "gaussian", "beta": 0.5, "theta": 0.2}, ("annealed",), "bp-forest"),
    Case("lattice", {"side": 16, "bonds": "gaussian", "beta": 0.7}, ("annealed",), "bp-forest"),
    Case("lattice", {"side": 16, "beta": 0.6, "theta": 0.1}, ("annealed",), "bp-forest"),
    Case("curie-weiss", {"n": 150, "beta": 0.8, "theta": 0.3}, ("annealed",), "bp-fields"),
)
OBSERVED = (
    Case("gaussian", {"n": 11, "beta": 1}, ("annealed",), "uniform"),
    Case("gaussian", {"n": 11, "beta": 1}, ("annealed",), "bp"),
    Case("gaussian", {"n": 11, "beta": 3, "jth": 0.1}, ("annealed",), "uniform"),
    Case("curie-weiss", {"n": 11, "beta": 2, "theta": 0.05}, ("annealed",), "uniform"),
)
"""Here the start is given."""


class Score(NamedTuple):
    converged: float
    """The share of runs that report convergence. The other figures are over those alone."""
    coverage: float
    bias: float
    """The mean error, in standard errors."""

    @property
    def passed(self) -> bool:
        return self.converged >= REQUIRED and self.coverage >= REQUIRED


def score(case: Case, method: str, seeds: range, workers: int | None = None) -> Score:
    model = engine.generate(case.family, **case.settings)
    truth = engine.solve(model, "exact")

    def run(seed: int, _job: Job) -> tuple[float, float] | None:
        result = engine.solve(model, method, seed=seed, workers=1)
        return _judge(result, truth) if result.converged and case.start in (None, result.algorithm) else None

    judged = [verdict for verdict in Job(workers).map(run, seeds) if verdict]
    coverage, bias = np.mean(judged, axis=0) if judged else (0.0, 0.0)
    return Score(len(judged) / len(seeds), coverage, bias)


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


def exact_observables(model: engine.IsingModel) -> dict[str, float]:
    """From their definitions, by sums over all states and all pairs of states."""
    n, temperature = model.n, model.temperature
    choices = [[model.clamps[i]] if i in model.clamps else [-1, 1] for i in range(n)]
    states = np.array(list(itertools.product(*choices)), float)
    energies, sums, squares = model.energy(states), states.sum(axis=1), (states @ states.T / n) ** 2
    log_z = logsumexp(-energies / temperature)
    p = np.exp(-energies / temperature - log_z)
    energy, size, square, overlap = p @ energies, p @ np.abs(sums), p @ sums**2, p @ squares @ p
    return {
        "energy": energy / n,
        "free_energy": -temperature * log_z / n,
        "entropy": (log_z + energy / temperature) / n,
        "specific_heat": p @ (energies - energy) ** 2 / (n * temperature**2),
        "magnetisation": p @ sums / n,
        "abs_magnetisation": size / n,
        "susceptibility": (square - (p @ sums) ** 2) / (n * temperature),
        "abs_susceptibility": (square - size**2) / (n * temperature),
        "binder": 1 - p @ sums**4 / (3 * square**2),
        "overlap": overlap,
        "overlap_binder": (3 - p @ squares**2 @ p / overlap**2) / 2,
    }


def report_observables(case: Case, seeds: range, workers: int | None) -> bool:
    """Print the row of the observable that is covered least often. The overlap comes from 16 pairs."""
    model = engine.generate(case.family, **case.settings)
    truth = exact_observables(model)

    def run(seed: int, _job: Job) -> list[float]:
        result = engine.solve(model, "annealed", observables=truth, start=case.start, seed=seed, workers=1)
        found, stderrs = result.observables, result.observables_stderr
        return [(found[name] - truth[name]) / (stderrs[name] or np.nan) for name in OBSERVABLES]

    errors = np.array(list(Job(workers).map(run, seeds)))
    coverages = (
        np.abs(errors) <= t.ppf(0.975, [15 if "overlap" in name else 31 for name in OBSERVABLES])
    ).mean(0)
    worst, passed = int(coverages.argmin()), bool(coverages.min() >= REQUIRED)
    print(
        f"{case.title:{TITLE}}{case.start:16}{coverages.mean():10.1%}{coverages[worst]:10.1%}"
        f" {list(OBSERVABLES)[worst]}{'' if passed else '  FAILED'}",
        flush=True,
    )
    return passed


class Verdict(NamedTuple):
    """Of one run on one trap."""

    answered: bool
    missed: bool = False
    """Whether a number with an error bar, converged or not, is off by more than chance can explain."""
    covered: float | None = None
    """The share of the run's intervals or bounds that hold, if it gave any."""


def verdict(trap: Trap, method: str, seed: int, **settings: float | str) -> Verdict:
    if method == "sample":
        samples = engine.sample(trap.model, seed=seed, max_work=TEXTBOOK_WORK, workers=1)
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


def report_traps(
    method: str, chosen: list[tuple[str, int]], workers: int | None, **settings: float | str
) -> bool:
    """Print one method's row, and return whether it passes. A crash ends the benchmark."""
    start = time.perf_counter()
    label = " ".join([method, *map(str, settings.values())])
    settings |= {"max_work": TEXTBOOK_WORK} if method in ("telescoping", "self-reduction", "naive") else {}
    verdicts = list(Job(workers).map(lambda r, _: verdict(_relative(*r), method, r[1], **settings), chosen))
    answered = np.mean([one.answered for one in verdicts])
    missed = [which for which, one in zip(chosen, verdicts, strict=True) if one.missed]
    covered = [one.covered for one in verdicts if one.covered is not None]
    # With few intervals, one that misses by chance would be too large a share.
    holds = sum(covered) >= binom.ppf(0.01, len(covered), 0.95) or np.mean(covered) >= REQUIRED
    passed = not missed and holds and (method != "annealed" or answered >= ANSWERED)
    print(
        f"{label:16}{answered:10.1%}{len(missed):8}{len(covered):11}{np.mean(covered or [np.nan]):10.1%}"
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
    parser.add_argument("--seed", type=int, default=0, help="the first, of the runs and of the relatives")
    methods = (*EVERY_METHOD, "sample")
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--workers", type=int, help="threads; by default, all the cores allowed")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    seeds = range(options.seed, options.seed + options.runs)
    print(f"{'model':{TITLE}}{'method':16}{'converged':>10}{'coverage':>10}{'bias/se':>9}{'seconds':>9}")
    passed = True
    for case, method in _rows(options.methods):
        start = time.perf_counter()
        row = score(case, method, seeds, options.workers)
        passed &= row.passed
        print(
            f"{case.title:{TITLE}}{method:16}{row.converged:10.1%}{row.coverage:10.1%}{row.bias:+9.2f}"
            f"{time.perf_counter() - start:9.1f}{'' if row.passed else '  FAILED'}",
            flush=True,
        )
    if "annealed" in options.methods:
        print(f"\n{'observables':{TITLE}}{'start':16}{'coverage':>10}{'least':>10}")
        for case in OBSERVED:
            passed &= report_observables(case, seeds, options.workers)
    if chosen := list(relatives(options.relatives, options.seed)):
        print(f"\n{'on the traps':18}answered  misses  intervals  coverage  seconds")
        for method in options.methods:
            passed &= report_traps(method, chosen, options.workers)
            if method == "annealed":
                passed &= report_traps(method, chosen, options.workers, start="bp")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
