"""The recipes of docs/servers.md, on loopback and at a small size."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import engine
from engine.experiments.runs import read_run, run_info
from tests.engine_tests.sweeps import assert_asks_for_a_key, eventually, ports, untimed

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")

MANUAL = (Path(__file__).parents[1] / "docs" / "servers.md").read_text("utf-8")


def script(name):
    return re.search(rf"^```bash {name}\n(.*?)^```", MANUAL, re.S | re.M)[1]


def dask_recipe(port):
    scheduler, worker, sweep = re.findall(r"^(?:head|node)\$ (.*)", MANUAL, re.M)
    export = re.search(r"`(export DASK_CONFIG=.*?)`", MANUAL)[1]
    text = f"{export}\n{scheduler} &\n{worker} &\nsleep 30\n{sweep}"
    return text.replace("head:8786", f"127.0.0.1:{port}").replace("--nworkers 16", "--nworkers 1")


def slurm_recipe(port):
    stand_ins = f'srun() {{ "$@"; }}\nhostname() {{ echo 127.0.0.1; }}\nSLURM_JOB_ID={port - 20000}\n'
    return stand_ins + script("nodes.sh")


def free_port():
    """One that the Slurm recipe can choose."""
    for port in range(20000 + os.getpid() % 5000, 30000):
        with socket.socket() as trial, suppress(OSError):
            trial.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


@contextmanager
def job(text, folder):
    """A script, with a `sleep` that lasts until the test ends it. As in Slurm, nothing outlives the job."""
    text = "sleep() { read -r; }\n" + re.sub(r"figure1 n=\d+", "gaussian n=6", text)
    text = text.replace("dask worker", "dask worker --host 127.0.0.1")  # or it listens on every interface
    with subprocess.Popen(
        ["bash", "-c", text], cwd=folder, stdin=subprocess.PIPE, start_new_session=True
    ) as shell:
        try:
            yield shell
        finally:
            os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.parametrize("recipe", [dask_recipe, slurm_recipe])
def test_a_recipe_lets_in_only_its_owner_and_restarts_a_worker(recipe, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    subprocess.run(["bash", "-c", script("make-keys.sh")], check=True)
    keys, out = tmp_path / ".isingtui-keys", tmp_path / "big.run"
    assert {path.stat().st_mode & 0o077 for path in (keys, *keys.iterdir())} == {0}

    with job(recipe(free_port()), tmp_path) as shell:

        def listening():
            with suppress(psutil.NoSuchProcess):
                return ports(*psutil.Process(shell.pid).children(recursive=True))
            return {}

        # The scheduler, a nanny and its worker, with a port each.
        servers = eventually(lambda: len(found := listening()) == len(set(found.values())) == 3 and found)
        for address in servers:
            assert_asks_for_a_key(address)
        (worker,) = (member for member in servers.values() if member.parent() in servers.values())
        shell.stdin.close()
        eventually(lambda: shell.poll() or (out.exists() and out.stat().st_size and run_info(out).done))
        worker.kill()
        assert run_info(out).done < 1000
        assert shell.wait(120) == 0
    assert untimed(read_run(out)) == untimed(engine.sweep("gaussian", n=6, instances=1000))
