"""The real command, on a filesystem that has no locks or is over quota."""

import errno
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import engine
from engine.experiments.runs import read_run, recent_runs
from tests.engine_tests.sweeps import eventually, process

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc"
)

SWEEP = ["sweep", "gaussian", "n=5", "--methods", "mf", "--workers", 1]
PIPES = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    built = tmp_path_factory.mktemp("library") / "faulty_disk.so"
    source = Path(__file__).with_name("faulty_disk.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-o", built, source, "-ldl"], check=True)
    return built


@pytest.fixture
def disk(library, tmp_path, monkeypatch):
    """The folder that is faulty for child processes. It is their data folder too."""
    (folder := tmp_path / "data").mkdir()
    monkeypatch.setenv("LD_PRELOAD", str(library))
    monkeypatch.setenv("FAULTY", str(folder))
    monkeypatch.setenv("FULL", str(tmp_path / "full"))
    return folder


def isingtui(*words):
    with process("isingtui", *words, **PIPES) as child:
        notes = " ".join(child.communicate()[1].split())
    return child.returncode, notes


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK], ids=errno.errorcode.get)
def test_without_locks_a_run_is_read_and_writing_names_the_cause(disk, number, tmp_path, monkeypatch):
    out, exported = disk / "a.run", tmp_path / "a.csv"
    engine.sweep("gaussian", n=5, methods=["mf"], instances=7, out=out)
    before = out.read_bytes()
    monkeypatch.setenv("LOCKS", str(number))
    assert isingtui("export", out, "--out", exported, "--per-instance")[0] == 0
    assert exported.read_text().count(",answered,") == 7
    for path in (out, disk / "new.run"):
        status, notes = isingtui(*SWEEP, "--out", path)
        assert (status, "gives no file locks" in notes) == (2, True), notes
    assert (out.read_bytes(), list(disk.iterdir())) == (before, [out])

    with closing(sqlite3.connect(out)) as writer:  # on a node that has locks
        writer.execute("PRAGMA cache_size = 1")
        writer.execute("UPDATE results SET reason = zeroblob(10000)")
        assert "a write to it is unfinished" in isingtui("export", out, "--out", exported)[1]


def test_a_home_folder_that_fills_is_named_and_the_run_resumes_whole(disk, tmp_path):
    with process("isingtui", *SWEEP, "--instances", 10**7, **PIPES) as child:
        (run,) = eventually(recent_runs)
        (tmp_path / "full").touch()
        notes = child.communicate()[1]
    assert (child.returncode, os.strerror(errno.EDQUOT) in notes) == (2, True), notes
    assert run.path.parent.stat().st_mode & 0o777 == 0o700
    (tmp_path / "full").unlink()
    resume = shlex.split(notes.split("To resume:")[1].split("Error:")[0])[1:]
    instances = read_run(run.path).done + 50
    assert isingtui(*resume, "--instances", instances)[0] == 0
    assert [(row["instances"], row["failed"]) for row in read_run(run.path).rows] == [(instances, 0)]


def test_a_full_home_folder_costs_a_sweep_only_its_cache_and_its_file(disk, tmp_path, monkeypatch):
    (tmp_path / "full").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(disk))
    program = "import engine.experiments.store.recorder as r, isingtui.cli as c; r.KEEP_SECONDS = 0; c.main()"
    (tmp_path / "eager.py").write_text(program)
    with process("eager", *SWEEP, "reference=none", cwd=tmp_path, **PIPES) as child:
        notes = " ".join(child.communicate()[1].split())
    assert (child.returncode, notes.count("not being saved"), "times:" in notes) == (0, 1, False), notes
    assert os.strerror(errno.EDQUOT) in notes
    assert not [path for path in disk.rglob("*") if path.is_file()]
