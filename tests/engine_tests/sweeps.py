"""What the tests of sweeps share."""

import json
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest

import engine


def untimed(sweep):
    """A sweep's summaries and instances, without the figures that depend on the machine's load."""
    return without_seconds(sweep.rows), without_seconds(sweep.instance_rows())


def without_seconds(rows):
    return [{name: value for name, value in row.items() if not name.startswith("seconds")} for row in rows]


def interrupted(source, **settings):
    """The last word of a sweep that is cancelled as soon as it has saved something."""
    cancel, updates = threading.Event(), []

    def on_update(sweep):
        updates.append(sweep)
        if sweep.done:
            cancel.set()

    with pytest.raises(engine.CancelledError):
        engine.sweep(source, on_update=on_update, cancel=cancel, **settings)
    assert 0 < updates[-1].done < updates[-1].total
    return updates[-1]


def eventually(condition):
    """Wait for something that another thread or process brings about."""
    deadline = time.monotonic() + 120
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return outcome


@contextmanager
def process(*words, **options):
    """A Python module as a child process, which does not outlive the test."""
    with subprocess.Popen([sys.executable, "-m", *map(str, words)], text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def ports(*processes):
    """Each address on which these processes listen, and its process."""
    return {
        tuple(link.laddr): member
        for member in processes
        for link in member.net_connections()
        if link.status == "LISTEN"
    }


def assert_asks_for_a_key(address):
    """A port of the test's own cluster gives nothing to a client without a key, with TLS or without."""
    assert address[0] == "127.0.0.1"
    keyless = ssl.create_default_context()
    keyless.check_hostname, keyless.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection(address, 60) as plain, suppress(ConnectionError):
        plain.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert plain.recv(100)[:1] in (b"", b"\x15")  # nothing, or a TLS alert
    with (
        socket.create_connection(address, 60) as plain,
        suppress(ConnectionError, ssl.SSLError),
        keyless.wrap_socket(plain) as encrypted,
    ):
        assert encrypted.recv(100) == b""  # Dask greets whomever it lets in


@contextmanager
def dask_cluster(folder, workers):
    """A real scheduler and workers on loopback: its address, its process, and theirs."""
    file = folder / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*words):
            return stack.enter_context(
                process("dask", *words, *common, stderr=subprocess.DEVNULL, cwd=folder)
            )

        scheduler = start("scheduler", "--port", 0, "--scheduler-file", file)
        eventually(lambda: file.exists() and file.read_text().rstrip().endswith("\n}"))
        address = json.loads(file.read_text())["address"]
        yield (
            address,
            scheduler,
            [start("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(workers)],
        )
