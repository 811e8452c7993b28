"""One feature at three sizes, and the power of the size at which its cost grows."""

import math
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.report import duration, megabytes
from benchmarks.trial import Answer, Trial, measure, peak_bytes
from benchmarks.worker import FailedError
from engine import SizeError
from engine.progress import stopwatch

PATIENCE_SECONDS = 60.0
STEEP, LONGEST_SLICE, FORECAST_FACTOR = 1.3, 0.3, 5.0
"""Past these, a power, a slice's seconds, and the ratio of a time to its forecast are marked."""
NOTICED_SECONDS = 0.25
"""The power and the forecast of shorter work are not marked."""
_LAYOUT = "{:<36} {:<26} {:>19} {:>19} {:>19} {:>6} {}"


class Usage(NamedTuple):
    seconds: float
    bytes: float
    converged: bool = True
    slice: float = 0.0
    """The longest time in which the work could not be cancelled."""
    forecast: float | None = None

    def __str__(self) -> str:
        return f"{'' if self.converged else '*'}{duration(self.seconds)} {megabytes(self.bytes):>9}"

    def faults(self) -> Iterator[str]:
        if self.slice > LONGEST_SLICE:
            yield f"a slice of {duration(self.slice)}"
        if self.forecast is not None:
            low, high = sorted((self.seconds, self.forecast))
            if high > max(NOTICED_SECONDS, FORECAST_FACTOR * low):
                yield f"{duration(self.seconds)} was forecast as {duration(self.forecast)}"


class Growth(NamedTuple):
    """`usages(sizes, folder)` gives the usage at each size in turn, or None where it is refused."""

    usages: Callable[[tuple[int, ...], Path], Iterator[Usage | None]]
    small: int
    usual: int
    unit: str = "edges"


class Call(NamedTuple):
    """`run(fresh())` is timed. If it `cancels`, it also gets `cancel=`. `forecast(fresh())` is in seconds."""

    run: Callable[..., object]
    fresh: Callable[[], object] = lambda: None
    cancels: bool = False
    forecast: Callable[[Any], float] | None = None


class _Slices:
    """A `cancel` that is never set, and notes the longest time between two looks at it."""

    def __init__(self) -> None:
        self.longest, self._last = 0.0, time.process_time()

    def is_set(self) -> bool:
        before, self._last = self._last, time.process_time()
        self.longest = max(self.longest, self._last - before)
        return False


def _compiling_seconds() -> float:
    """So far, and with the loading of kernels."""
    return time.perf_counter() - stopwatch.read()


def _usage(call: Call, floor: float) -> Usage | None:
    longest = []

    def run(given: object) -> object:
        if not call.cancels:
            return call.run(given)
        outcome = call.run(given, cancel=(slices := _Slices()))
        slices.is_set()
        longest.append(slices.longest)
        return outcome

    with suppress(SizeError):
        trial = Trial(run, lambda found: Answer([], converged=getattr(found, "converged", True)), call.fresh)
        compiled = _compiling_seconds()
        seconds, peak, answer = measure(trial, budget=0.005, slow=0.2)
        if _compiling_seconds() - compiled > seconds / 10 > 0.02:
            seconds, _, answer = measure(trial, slow=0.0)
        forecast = call.forecast(call.fresh()) if call.forecast else None
        return Usage(seconds, max(0.0, peak - floor), answer.converged, min(longest, default=0.0), forecast)
    return None


def in_turn(
    usage: Callable[[int, Path], Usage | None], small: int, usual: int, unit: str = "edges"
) -> Growth:
    return Growth(lambda sizes, folder: (usage(size, folder) for size in sizes), small, usual, unit)


def in_python(call: Callable[[int, Path], Call], small: int, usual: int, unit: str = "edges") -> Growth:
    """The memory is the rise in its peak since a warm-up at the small size. That includes the model."""

    def child(sizes: tuple[int, ...], folder: Path, pipe: Connection) -> None:
        warm = _usage(call(small, folder), 0.0)
        floor = warm.bytes if warm else peak_bytes()
        for size in sizes:
            pipe.send(_usage(call(size, folder), floor))

    def usages(sizes: tuple[int, ...], folder: Path) -> Iterator[Usage | None]:
        _usage(call(small, folder), 0.0)  # loads the kernels here, once for all the rows that share them
        receiver, sender = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(target=child, args=(sizes, folder, sender))
        process.start()
        sender.close()
        try:
            for _ in sizes:
                if not receiver.poll(PATIENCE_SECONDS):
                    raise FailedError(f"over {PATIENCE_SECONDS:g} s")
                yield receiver.recv()
        except EOFError:
            raise FailedError("it crashed") from None
        finally:
            process.kill()
            process.join()

    return Growth(usages, small, usual, unit)


def print_heading() -> None:
    print("CPU time and memory at each size. * did not converge. power: of time, from usual to ten times.")
    print(_LAYOUT.format("row", "sizes", "small", "usual", "ten times", "power", ""))


def print_growth(name: str, row: Growth) -> bool:
    """Run and print a row, and return whether it ran."""
    sizes = (row.small, row.usual, 10 * row.usual)
    usages: list[Usage | None] = []
    failures = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            usages.extend(row.usages(sizes, Path(folder)))
        except Exception as error:  # noqa: BLE001  (one broken feature must not hide the others)
            failures.append(f"FAILED: {type(error).__name__}: {error}")
    cells = [str(usage or "refused") for usage in usages] + [""] * (len(sizes) - len(usages))
    power, remarks = "", [fault for usage in usages if usage for fault in usage.faults()]
    if len(usages) == len(sizes) and (usual := usages[1]) and (large := usages[2]) and usual.seconds:
        exponent = math.log10(large.seconds / usual.seconds) if large.seconds else 0.0
        power = f"{exponent:.2f}"
        remarks += ["steep"] * (exponent > STEEP and large.seconds > NOTICED_SECONDS)
    sized = f"{'/'.join(map(str, sizes))} {row.unit}"
    print(_LAYOUT.format(name, sized, *cells, power, "; ".join(failures + remarks)), flush=True)
    return not failures
