"""The memory and processor time of some processes and all their descendants."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil


def _total(pids: Iterable[int], read: Callable[[psutil.Process], float]) -> float:
    roots, total = [psutil.Process(pid) for pid in pids], 0.0
    for process in {*roots, *(child for root in roots for child in root.children(recursive=True))}:
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            total += read(process)
    return total


def memory_mb(pids: list[int]) -> dict[str, float]:
    """PSS divides a shared page among the processes that have it. A sum of RSS counts it once for each."""
    return {
        "PSS": _total(pids, lambda process: process.memory_full_info().pss) / 1e6,
        "RSS": _total(pids, lambda process: process.memory_info().rss) / 1e6,
    }


def peak_mb(pid: int) -> float:
    """The kernel's high-water marks of RSS, added up."""

    def peak_kib(process: psutil.Process) -> float:
        return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())))

    return _total([pid], peak_kib) * 1024 / 1e6


def cpu_s(pid: int) -> float:
    return _total([pid], lambda process: sum(process.cpu_times()[:4]))
