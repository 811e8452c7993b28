"""Every command and export as a whole process, start-up included."""

import resource
from contextlib import suppress
from functools import partial
from pathlib import Path

import engine
from benchmarks.feel import explorer
from benchmarks.trial import peak_bytes
from benchmarks.wide.growth import PATIENCE_SECONDS, Growth, Usage, in_turn
from benchmarks.wide.inputs import model_file, model_set, table_file
from benchmarks.worker import FailedError
from engine.observables import OBSERVABLES

SMALL, USUAL = 100, 1000
CAP = "max_work=2e7 exact.max_work=2e7"
PLUGIN = Path(__file__).with_name("plugin.py")
ON_MODELS = {
    "solve": ("hubs", f"solve {{}} {CAP} --json"),
    "solve-tensor": ("lattice", "solve {} --methods auto,kikuchi"),
    "solve-observables": (
        "regular",
        f"solve {{}} {CAP} --methods bp,tempering --observables {','.join(OBSERVABLES)}",
    ),
    "solve-plug-in": ("lattice", "solve {} reference=none --methods alone --plugin {plugin}"),
    "solve-csv": ("dense", f"solve {{}} {CAP} --methods mf,bp --export {{folder}}/export.csv"),
    "solve-png": ("lattice", f"solve {{}} {CAP} --methods mf,bp --export {{folder}}/export.png"),
    "solve-svg": ("dense", f"solve {{}} {CAP} --methods mf,bp --export {{folder}}/export.svg"),
    "count": ("dense", f"count {{}} {CAP}"),
    "sample": ("lattice", "sample {} --out {folder}/states.csv"),
    "ground-state": ("regular", "ground-state {} max_work=1e10"),
    "mixing": ("hubs", "mixing {}"),
    "convert": ("regular", "convert {} --out {folder}/model.uai"),
    "sweep": ("lattice", f"sweep {{}} beta=0.5,1 {CAP} --instances 1"),
}
"""The graph of each, and its words."""


def _children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _usage(*arguments: str | Path) -> Usage:
    with explorer(*arguments) as terminal:
        start, peak = _children_seconds(), 0.0
        for _ in range(round(PATIENCE_SECONDS / 0.01)):
            with suppress(IndexError):  # a process that has just ended shows no memory
                peak = peak_bytes(terminal.process.pid)
            with suppress(TimeoutError):
                terminal.wait_for_exit(0.01)
                if terminal.process.returncode:
                    raise FailedError(terminal.text.strip().splitlines()[-1])
                return Usage(_children_seconds() - start, peak)
    raise FailedError(f"over {PATIENCE_SECONDS:g} s")


def _on_model(graph: str, command: str, size: int, folder: Path) -> Usage:
    model = model_file(graph, size, folder)
    return _usage(*(word.format(model, folder=folder, plugin=PLUGIN) for word in command.split()))


def _sweep_set(files: int, folder: Path) -> Usage:
    return _usage("sweep", model_set(files, folder))


def _fit(rows: int, folder: Path) -> Usage:
    return _usage("fit", table_file(rows, 18, folder), "--out", folder / "model.npz")


def _export_run(name: str, options: list[str], instances: int, folder: Path) -> Usage:
    run = folder / "sweep.run"
    engine.sweep("gaussian", n=6, beta="0.1:1:10", instances=instances // 10, out=run, workers=1)
    return _usage("export", run, "--out", folder / name, *options)


def rows() -> dict[str, Growth]:
    named = {name: in_turn(partial(_on_model, *row), SMALL, USUAL) for name, row in ON_MODELS.items()}
    named["sweep-set"] = in_turn(_sweep_set, 2, 30, "files")
    named["fit"] = in_turn(_fit, 100, 20_000, "rows")
    for suffix, options in (("json", ["--per-instance"]), ("pdf", [])):
        export = partial(_export_run, f"export.{suffix}", options)
        named[f"export-{suffix}"] = in_turn(export, 10, 100, "instances")
    return {f"command/{name}": row for name, row in named.items()}
