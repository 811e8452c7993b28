import os

import pytest

from engine.progress import Job
from engine.runtime import cores

V1 = "4:cpuset:/other\n2:cpu,cpuacct:/docker/abc\n0::/"
V2 = "0::/user.slice/me.slice/session"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sixteen cores, and cgroup files under `tmp_path`."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(cores, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    cores._quota.cache_clear()
    yield tmp_path
    cores._quota.cache_clear()


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        (V2, {"user.slice/me.slice/cpu.max": "400000 100000", "user.slice/cpu.max": "800000 100000"}, 4),
        (V2, {"user.slice/you.slice/cpu.max": "100000 100000"}, 16),
        (V1, {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "50000"}, 2),
        (V1, {"cpu/docker/abc/cpu.cfs_quota_us": "500000", "cpu/docker/abc/cpu.cfs_period_us": "100000"}, 5),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
        ("nonsense", {}, 16),
    ],
)
def test_a_cpu_quota_counts(machine, membership, files, expected):
    for name, text in (files | {"membership": membership}).items():
        (machine / name).parent.mkdir(parents=True, exist_ok=True)
        (machine / name).write_text(f"{text}\n")
    assert Job().workers == expected


@pytest.mark.usefixtures("machine")
@pytest.mark.parametrize(
    ("value", "expected"), [("1", 1), ("6", 6), ("64", 16), ("0", 16), ("", 16), ("x", 16)]
)
def test_slurms_cpus_count_unless_workers_are_given(monkeypatch, value, expected):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", value)
    assert (Job().workers, Job(8).workers) == (expected, 8)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_counts():
    before = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, [min(before)])
        assert Job().workers == 1
    finally:
        os.sched_setaffinity(0, before)
