"""What the operating system says of the cores, and of a worker's use of the machine."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _quotas(groups: Path, membership: Path) -> Iterator[float]:
    """The CPU limits, in cores, of this process's control group and of those around it."""
    for line in membership.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        own = Path(name.lstrip("/"))
        for folder in (groups / controllers / each for each in (own, *own.parents)):
            # Version 1 names its controllers and has two files. No limit is "max" in version 2, and -1 in version 1.
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / each).read_text() for each in files).split())
                if quota > 0:
                    yield quota / period


def cores(groups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError):
        return math.ceil(min([count, *_quotas(groups, membership)]))
    return count


def usage(pid: int) -> tuple[float, int]:
    """A process's CPU seconds and resident bytes; zeros if it has ended, or if the system has no /proc."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        user, system, pages = (int(fields[index]) for index in (11, 12, 21))
    except (OSError, IndexError):
        return 0, 0
    return (user + system) / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE")
