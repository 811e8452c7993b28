"""How many cores this process may use."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def allowed_cores() -> int:
    """The least of the CPU affinity, the cgroup's CPU quota, and the CPUs that Slurm gave this task."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    slurm = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cores, _quota() or cores, (slurm.isdecimal() and int(slurm)) or cores)


@cache
def _quota() -> int | None:
    """The tightest CPU quota of this process's cgroup and those above it, rounded up to whole cores.

    A container's quota is at the root of what it sees; systemd puts a user's on a slice part of the way down.
    """
    quotas = []
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIP.read_text("utf-8").splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):  # version 2, or version 1's CPU controller
                group = PurePosixPath(path.lstrip("/"))
                mount = _CGROUPS / "cpu" if controllers else _CGROUPS
                quotas += [_quota_of(mount / level, not controllers) for level in (group, *group.parents)]
    return min(filter(None, quotas), default=None)


def _quota_of(group: Path, unified: bool) -> int | None:
    files = ["cpu.max"] if unified else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
    with suppress(OSError, ValueError):  # no limit is "max" in version 2, and −1 in version 1
        quota, period = (int(word) for name in files for word in (group / name).read_bytes().split())
        if quota > 0:
            return math.ceil(quota / period)
    return None
