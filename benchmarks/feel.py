"""How the real command feels in a pseudo-terminal of 160 × 48. All times are on the wall."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.report import Line, duration, megabytes, verdict
from benchmarks.trial import peak_bytes
from benchmarks.worker import FailedError
from engine.families.gaussian import Gaussian
from engine.preparation import rehearse_everything
from engine.runtime.cores import allowed_cores
from tests.terminal import ISINGTUI, Terminal

FRAME = "s Solve"
REPEATS = 3
PRESSES = 20
QUIET_SECONDS = 0.2
IDLE_SECONDS = 5.0
HEAD_START_SECONDS = 2.5
"""The CPU time that a long job gets before it is disturbed."""
COLD_SOLVE = 6.0
COLD_SPEED_UP = 1.6


class LongJob(NamedTuple):
    arguments: tuple[str, ...]
    keys: str
    """What opens its view. In Mixing, h also halts the live chain, which Esc leaves running."""


LONG_JOBS = {
    "exact": LongJob(("gaussian", "n=36"), "s"),
    "sweep": LongJob(("gaussian", "n=28"), "w"),
    "count": LongJob(("lattice", "side=48", "beta=0.44"), "c"),
    "mixing": LongJob(("gaussian", "n=22"), "mh"),
}


_prepared = cache(rehearse_everything)


@contextmanager
def explorer(*arguments: str | Path, **env: str) -> Iterator[Terminal]:
    """The command, kept away from the user's own preferences and runs, with no kernels left to prepare."""
    _prepared()
    with (
        tempfile.TemporaryDirectory() as home,
        Terminal(*arguments, env={"XDG_DATA_HOME": home, "XDG_CONFIG_HOME": home, **env}) as terminal,
    ):
        yield terminal


def log_zs(text: str, methods: tuple[str, ...] = ("exact", "MF", "BP")) -> list[str]:
    """The log Z of each method in the table of results, or nothing until all are there."""
    found = [re.search(rf"\b{method} +(?:[≥≤] ?)?(-?\d[\d,]*\.\d+)", text) for method in methods]
    return [match[1] for match in found if match] if all(found) else []


def wait_until_quiet(terminal: Terminal, timeout: float = 120.0) -> float:
    """Seconds until the start of the first spell in which it uses under a quarter of a core."""
    start = time.perf_counter()
    samples = [(start, terminal.cpu_seconds())]
    while (now := samples[-1][0]) < start + timeout:
        earlier = [sample for sample in samples if sample[0] <= now - QUIET_SECONDS]
        if earlier and samples[-1][1] - earlier[-1][1] < QUIET_SECONDS / 4:
            return earlier[-1][0] - start + samples[-1][1] - earlier[-1][1]
        terminal.watch(0.01)
        samples.append((time.perf_counter(), terminal.cpu_seconds()))
    raise FailedError(f"it was still working after {timeout:g} s")


def _within(seconds: float, target: float, terminal: Terminal | None = None, detail: str = "") -> Line:
    peak = megabytes(peak_bytes(terminal.process.pid)) if terminal else ""
    return Line(duration(seconds), peak, detail, target=duration(target), verdict=verdict(seconds <= target))


def _least(wait: Callable[[Terminal], float], target: float, *arguments: str) -> Line:
    """The least of several starts."""
    times = []
    for _ in range(REPEATS):
        with explorer(*arguments) as terminal:
            times.append(wait(terminal))
    return _within(min(times), target)


def first_ever_start() -> Line:
    with tempfile.TemporaryDirectory() as empty, explorer(NUMBA_CACHE_DIR=empty) as terminal:
        seconds = terminal.wait_for(log_zs)
        if b"ompiling" not in terminal.output:
            raise FailedError("it did not say that it was compiling")
        return _within(seconds, 10, terminal, "says it is compiling")


def _seconds(folder: str, *arguments: str) -> float:
    """A command from start to end, with its kernels and runs in this folder."""
    env = os.environ | {"NUMBA_CACHE_DIR": folder, "XDG_DATA_HOME": folder}
    start = time.perf_counter()
    if (ended := subprocess.run([ISINGTUI, *arguments], env=env, capture_output=True, text=True)).returncode:
        raise FailedError(ended.stderr)
    return time.perf_counter() - start


def first_ever_solve() -> Line:
    with tempfile.TemporaryDirectory() as empty:
        first, *later = (_seconds(empty, "solve", "gaussian") for _ in range(1 + REPEATS))
    ratio = first / min(later)
    detail, target = f"later {duration(min(later))}", f"at most {COLD_SOLVE:g}×"
    return Line(duration(first), "", detail, f"{ratio:.1f}×", target, verdict(ratio <= COLD_SOLVE))


def cold_sweep(compiled: bool) -> Line:
    """The whole command, with no worker at rest: the first-ever start, or the least of a few later ones."""
    if allowed_cores() < 2:
        raise FailedError("only one core is allowed")

    def seconds(workers: str) -> float:
        with tempfile.TemporaryDirectory() as empty:
            run = partial(_seconds, empty, "sweep", "figure1", "--workers", workers)
            first = run()
            return min(run() for _ in range(REPEATS)) if compiled else first

    one, two = map(seconds, "12")
    detail, target = f"one worker {duration(one)}", f"{COLD_SPEED_UP:g}×"
    return Line(duration(two), "", detail, f"{one / two:.2f}×", target, verdict(one / two >= COLD_SPEED_UP))


def _typical(times: list[float], target: float, terminal: Terminal) -> Line:
    return _within(statistics.median(times), target, terminal, f"median; worst {duration(max(times))}")


def key_to_results() -> Line:
    """From an arrow on β until exact, MF and BP all show their new log Z."""

    def all_differ(before: list[str], text: str) -> bool:
        return bool(after := log_zs(text)) and all(map(str.__ne__, before, after))

    with explorer() as terminal:
        terminal.wait_for(log_zs)
        times = []
        for key in ["right", "left"] * (PRESSES // 2):
            wait_until_quiet(terminal)
            before = log_zs(terminal.text)
            terminal.press(key)
            times.append(terminal.wait_for(partial(all_differ, before)))
        return _typical(times, 0.1, terminal)


@contextmanager
def _working(job: LongJob) -> Iterator[Terminal]:
    """The explorer in the middle of a long job."""
    with explorer(*job.arguments) as terminal:
        terminal.wait_for(FRAME)
        terminal.press(job.keys)
        terminal.wait_for("Enter")
        terminal.watch(2.0)
        terminal.press("enter")
        under_way = terminal.cpu_seconds() + HEAD_START_SECONDS
        while (spent := terminal.cpu_seconds()) < under_way:
            terminal.watch(0.5)
            if terminal.cpu_seconds() - spent < 0.03:
                raise FailedError(f"the job is not running:\n{terminal.text}")
        yield terminal


def key_echo() -> Line:
    """From a key that moves the focus off β, or back, until the line of help has followed."""

    def shows_beta(wanted: bool, text: str) -> bool:
        return (Gaussian.declared()["beta"].about.help in text) == wanted

    with _working(LONG_JOBS["exact"]) as terminal:
        times = []
        for key in ["down", "up"] * (PRESSES // 2):
            terminal.press(key)
            times.append(terminal.wait_for(partial(shows_beta, key == "up"), 5))
            terminal.watch(0.03)
        return _typical(times, 0.05, terminal)


def cancel(job: LongJob) -> Line:
    """From Esc until the cores are free."""
    with _working(job) as terminal:
        terminal.press("escape")
        return _within(wait_until_quiet(terminal, 10), 0.3, terminal)


def leave(job: LongJob) -> Line:
    """From q until the process has ended."""
    with _working(job) as terminal:
        terminal.press("q")
        return _within(terminal.wait_for_exit(), 0.3)


def idle() -> Line:
    with explorer() as terminal:
        terminal.wait_for(log_zs)
        wait_until_quiet(terminal)
        terminal.watch(1.0)
        before = terminal.cpu_seconds()
        sent = terminal.watch(IDLE_SECONDS)
        share = (terminal.cpu_seconds() - before) / IDLE_SECONDS
        peak = megabytes(peak_bytes(terminal.process.pid))
    met = sent == 0 and share < 0.01
    return Line(f"{share:.1%} CPU", peak, f"{sent} bytes sent", target="0 bytes, 1%", verdict=verdict(met))


FEEL: dict[str, Callable[[], Line]] = {
    "feel-help": partial(_least, Terminal.wait_for_exit, 0.3, "--help"),
    "feel-first-frame": partial(_least, lambda terminal: terminal.wait_for(FRAME), 1.0),
    "feel-first-results": partial(_least, lambda terminal: terminal.wait_for(log_zs), 2.5),
    "feel-first-ever-start": first_ever_start,
    "feel-first-ever-solve": first_ever_solve,
    "feel-first-ever-sweep": partial(cold_sweep, compiled=False),
    "feel-cold-sweep": partial(cold_sweep, compiled=True),
    "feel-key-to-results": key_to_results,
    "feel-key-echo": key_echo,
    **{f"feel-cancel-{name}": partial(cancel, job) for name, job in LONG_JOBS.items()},
    **{f"feel-quit-{name}": partial(leave, job) for name, job in LONG_JOBS.items()},
    "feel-idle": idle,
}
