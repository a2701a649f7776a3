"""Times the start of `calor serve --sandbox` and weighs it at rest. Fails if a figure misses its target."""

import argparse
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

CALOR = str(Path(sys.executable).with_name("calor"))


def measure(state: str) -> tuple[float, float, float]:
    """Seconds until the first answer, the CPU seconds spent by then, and the MB resident a second later."""
    began = time.perf_counter()
    command = [CALOR, "serve", "--sandbox", "--port", "0", "--state-dir", state, "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            announced = "".join(iter(lambda: server.stdout.readline().removeprefix("}\n"), ""))
            connection = http.client.HTTPConnection(json.loads(announced + "}")["url"].removeprefix("http://"))
            connection.request("GET", "/")
            if (status := connection.getresponse().status) != 300:
                raise RuntimeError(f"Version discovery answered {status}")
            ready_s, process = time.perf_counter() - began, psutil.Process(server.pid)
            cpu_s = sum(process.cpu_times()[:2])
            time.sleep(1)
            return ready_s, cpu_s, process.memory_info().rss / 1e6
        finally:
            server.terminate()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed calor has its bytecode.
    turns = []
    for _ in range(parser.parse_args().runs + 1):
        with tempfile.TemporaryDirectory() as state:
            turns.append((measure(state), measure(state)))
    missed = False
    # The first turn only warms the caches.
    for name, costs in zip(("first start", "restart"), zip(*turns[1:], strict=True), strict=True):
        ready_s, cpu_s, idle_mb = map(statistics.median, zip(*costs, strict=True))
        met = ready_s < 2 and idle_mb < 150
        missed |= not met
        figures = f"ready in {ready_s:.2f} s ({cpu_s:.2f} s CPU), {idle_mb:.0f} MB idle"
        print(f"serve, {name:12}{figures}  targets 2 s, 150 MB  {'met' if met else 'MISSED'}")
    return missed


if __name__ == "__main__":
    sys.exit(main())
