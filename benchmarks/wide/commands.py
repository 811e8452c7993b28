"""Every command and export as a whole process: time on the wall, start-up included, and peak memory."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import engine
from benchmarks.feel import explorer
from benchmarks.trial import peak_bytes
from benchmarks.wide.graphs import GRAPHS, model_on
from benchmarks.wide.growth import PATIENCE_SECONDS, Growth, Usage, in_turn
from benchmarks.worker import FailedError
from isingtui.reports.export import IMAGES, NUMBERS

SMALL, USUAL = 100, 2000
CAP = "max_work=2e7 exact.max_work=2e7"
COMMANDS = {
    "solve": f"solve {{model}} {CAP}",
    "count": f"count {{model}} {CAP}",
    "sample": "sample {model} chains=64 sweeps=50 --out {folder}/states.csv",
    "mixing": "mixing {model}",
    "convert": "convert {model} --out {folder}/model.uai",
    "sweep": f"sweep {{model}} beta=0.5,1 {CAP} --instances 1",
}


def model_file(graph: str, size: int, folder: Path) -> Path:
    engine.save(model_on(graph, size), path := folder / "model.npz")
    return path


def _usage(*arguments: str | Path) -> Usage:
    with explorer(*arguments) as terminal:
        peak = 0.0
        for _ in range(round(PATIENCE_SECONDS / 0.01)):
            with suppress(IndexError):  # a process that has just ended shows no memory
                peak = peak_bytes(terminal.process.pid)
            with suppress(TimeoutError):
                seconds = terminal.wait_for_exit(0.01)
                if terminal.process.returncode:
                    raise FailedError(terminal.text.strip().splitlines()[-1])
                return Usage(seconds, peak)
    raise FailedError(f"over {PATIENCE_SECONDS:g} s")


def _on_graph(command: str, graph: str, size: int, folder: Path) -> Usage:
    model = model_file(graph, size, folder)
    return _usage(*(word.format(model=model, folder=folder) for word in command.split()))


def _export_run(suffix: str, instances: int, folder: Path) -> Usage:
    run = folder / "sweep.run"
    engine.sweep("gaussian", n=6, beta="0.1:1:10", instances=instances // 10, out=run)
    each = ["--per-instance"] if suffix in NUMBERS else []
    return _usage("export", run, "--out", folder / f"export{suffix}", *each)


def rows() -> Iterator[tuple[str, Growth]]:
    for name, command in COMMANDS.items():
        for graph in GRAPHS:
            yield f"command/{name}/{graph}", in_turn(partial(_on_graph, command, graph), SMALL, USUAL)
    for suffix in NUMBERS + IMAGES:
        command = f"solve {{model}} {CAP} --methods mf,bp --export {{folder}}/export{suffix}"
        yield (
            f"command/export-solve/{suffix[1:]}",
            in_turn(partial(_on_graph, command, "lattice"), SMALL, USUAL),
        )
        yield f"command/export-run/{suffix[1:]}", in_turn(partial(_export_run, suffix), 10, 300, "instances")
