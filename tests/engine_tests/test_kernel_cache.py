"""The cache of compiled kernels, on a copy of the engine that the tests upgrade and damage."""

import math
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import engine
from engine.runtime import kernel_cache, turns
from engine.runtime.compiled import kernel

PROBE = """
from engine.runtime.compiled import kernel
from engine.runtime.elementary import tanh

@kernel
def probe(x):
    return tanh(x)
"""


def install(site):
    shutil.copytree(
        Path(engine.__file__).parent, site / "engine", ignore=shutil.ignore_patterns("__pycache__")
    )
    (site / "engine" / "probe.py").write_text(PROBE)
    return site


def run(site, meanwhile="", **env):
    """In a new process: tanh(0.5) by a kernel that inlines it, and whether that came from the cache."""
    program = f"from engine.probe import probe\n{meanwhile}\nprint(probe(0.5), len(probe.stats.cache_hits))"
    env = os.environ | {"NUMBA_CACHE_DIR": ""} | env
    value, hits = subprocess.check_output([sys.executable, "-c", program], cwd=site, env=env).split()
    return pytest.approx(float(value)), hits == b"1"


def test_an_upgrade_never_runs_old_machine_code_and_removes_it(tmp_path):
    site, right = install(tmp_path), math.tanh(0.5)
    source = site / "engine" / "runtime" / "elementary.py"
    (tmp_path / "upgrade").write_text(source.read_text("utf-8"), "utf-8")
    source.write_text(source.read_text("utf-8") + "\n@inline\ndef tanh(x):\n    return 7.0\n", "utf-8")
    (left_by_numba := site / "engine" / "__pycache__" / "a.f-1.py311.nbi").parent.mkdir()
    left_by_numba.touch()
    assert [run(site), run(site)] == [(7, False), (7, True)]
    (old,) = site.rglob("*.nbc")

    # A program that is running during the upgrade must not save its old code for the new source to find.
    assert run(site, "import os; os.replace('upgrade', 'engine/runtime/elementary.py'); probe(1)") == (
        7,
        True,
    )
    assert list(site.rglob("*.nbc")) == [old]

    assert run(site) == (right, False)
    assert (len(list(site.rglob("*.nbc"))), old.exists(), left_by_numba.exists()) == (1, False, False)
    assert run(site, NUMBA_CPU_NAME="generic") == (right, False)
    assert run(site) == (right, True)


def double(x):
    return 2 * x


def is_a_hit():
    """Whether a fresh kernel is loaded from the cache. Either way, it must be right."""
    compiled = kernel(double)
    assert compiled(21) == 42
    return bool(compiled.stats.cache_hits)


@pytest.fixture
def folders(tmp_path, monkeypatch):
    both = [tmp_path / root / "install" / "source" for root in ("first", "second")]
    monkeypatch.setattr(kernel_cache, "folders", lambda: both)
    return both


def flip_a_bit(data):
    middle = len(data) // 4
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda data: data[:-100], lambda data: bytes(len(data)), flip_a_bit]
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(folders, damage):
    assert [is_a_hit(), is_a_hit()] == [False, True]
    (entry,) = folders[0].iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [is_a_hit(), is_a_hit()] == [False, True]


def test_a_folder_that_cannot_be_written_is_passed_over(folders):
    folders[0].parents[1].write_text("not a folder")
    assert [is_a_hit(), is_a_hit()] == [False, True]
    shutil.rmtree(folders[1].parents[1])
    folders[1].parents[1].write_text("not a folder")
    assert [is_a_hit(), is_a_hit()] == [False, False]


def test_each_signature_has_its_own_entry(folders):
    is_a_hit()
    compiled = kernel(double)
    assert (compiled(0.25), compiled(2)) == (0.5, 4)
    assert list(compiled.stats.cache_hits) == [(numba.int64,)]


def test_other_installs_keep_their_kernels_while_they_use_them(folders):
    used, unused = (folders[0].parents[1] / name / "source" for name in ("used", "unused"))
    for folder, days in ((used, 29), (unused, 31)):
        folder.mkdir(parents=True)
        os.utime(folder.parent, (0, folder.stat().st_mtime - days * 24 * 3600))
    is_a_hit()
    assert (used.exists(), unused.exists()) == (True, False)
    os.utime(folders[0].parent, (0, 0))
    assert is_a_hit()
    assert folders[0].parent.stat().st_mtime > used.parent.stat().st_mtime


@kernel
def _scaled(x, factor):
    return factor * x


@kernel
def _two_constants(x):
    return _scaled(x, 2) + _scaled(x, 3)


def test_a_callee_is_translated_once_and_python_can_still_call_it(monkeypatch):
    monkeypatch.setattr(_two_constants, "_cache", numba.core.caching.NullCache())
    with numba.core.event.install_recorder("numba:compile") as recorder:
        assert _two_constants(1.5) == 7.5
    compiled = [event.data["dispatcher"].__name__ for _, event in recorder.buffer if event.is_start]
    assert (compiled, _scaled.signatures) == (["_two_constants", "_scaled"], [])
    assert _scaled(1.5, 4) == 6


@pytest.fixture
def rival(folders, monkeypatch):
    """The lock of another process that is compiling `double`, and a function that saves what it compiled."""
    fcntl = pytest.importorskip("fcntl")
    monkeypatch.setattr(os, "nice", lambda _: 0)
    is_a_hit()
    (entry,) = folders[0].iterdir()
    aside = entry.rename(folders[0] / "aside")
    with entry.with_name(f"{entry.name}.lock").open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock, lambda: aside.rename(entry)


@pytest.mark.parametrize("finishes", [True, False])
def test_a_kernel_that_another_process_is_compiling_is_waited_for(rival, folders, monkeypatch, finishes):
    lock, save = rival
    waits = SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: (finishes and save(), lock.close()))
    monkeypatch.setattr(turns, "time", waits)
    assert (is_a_hit(), lock.closed, list(folders[0].glob("*.lock"))) == (finishes, True, [])


def test_a_suspended_process_is_not_waited_for_forever(rival, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0.05)
    assert [is_a_hit(), is_a_hit()] == [False, True]


def test_a_process_of_the_lowest_priority_takes_no_turn(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "nice", lambda _: 19, raising=False)
    turns.take_turn(tmp_path / "lock")
    assert not (tmp_path / "lock").exists()


def test_a_kernel_has_an_aligned_frame_and_leaves_numba_fit_for_other_code():
    size = 3  # a closure is never cached

    def filled(x):
        return np.full(size, min(x, np.int16(5))).sum()

    ours, theirs = kernel(filled), numba.njit(filled)
    assert ours(np.int16(7)) == theirs(np.int16(7)) == 15
    assert "alignstack=64" in ours.inspect_llvm(ours.signatures[0])
