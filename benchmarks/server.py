"""Times the start of `calor serve --sandbox`, and measures its idle memory."""

import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.options import Options
from benchmarks.report import Report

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


def run(options: Options, report: Report) -> None:
    turns = []
    for _ in range(options.runs + 1):
        with tempfile.TemporaryDirectory() as state:
            turns.append((measure(state), measure(state)))
    report.section("server")
    # The first round is a warm-up.
    for name, costs in zip(("first start", "restart"), zip(*turns[1:], strict=True), strict=True):
        ready_s, cpu_s, idle_mb = map(statistics.median, zip(*costs, strict=True))
        report.add(f"{name}, ready", ready_s, "s", at_most=2)
        report.add(f"{name}, CPU", cpu_s, "s")
        report.add(f"{name}, idle RSS", idle_mb, "MB", at_most=150)
