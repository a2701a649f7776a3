"""Times the installed `calor` command on the sandbox."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.options import Options
from benchmarks.report import Report

CALOR = str(Path(sys.executable).with_name("calor"))
RESOURCES = 1000


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def template() -> str:
    """A template of values in a tree: each reads a parameter and its parent, which has ten children."""
    lines = ["heat_template_version: 2021-04-16", "parameters:", "  prefix: {type: string, default: v}", "resources:"]
    for index in range(RESOURCES):
        parent = f"{{get_attr: [value{(index - 1) // 10}, value]}}" if index else "root"
        value = f"{{list_join: ['-', [{{get_param: prefix}}, {parent}]]}}"
        lines += [f"  value{index}:", "    type: OS::Heat::Value", "    properties:", f"      value: {value}"]
    return "\n".join([*lines, "outputs:", f"  last: {{value: {{get_attr: [value{RESOURCES - 1}, value]}}}}", ""])


def measure(*command: str) -> Cost:
    """One run, in a new state folder."""
    with tempfile.TemporaryDirectory() as home:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env={**os.environ, "CALOR_HOME": home})
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def medians(runs: int, *commands: tuple[str, ...]) -> list[Cost]:
    """Each command's median cost.

    The commands alternate, so that noise hits them alike; the first round is a warm-up.
    """
    turns = [[measure(*command) for command in commands] for _ in range(runs + 1)][1:]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*turns, strict=True)]


def run(options: Options, report: Report) -> None:
    bare, helped = medians(6 * options.runs, (sys.executable, "-c", "import json"), (CALOR, "--help"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "values.yaml")
        path.write_text(template())
        commands = (CALOR, "check", "--offline", "-t", str(path)), (CALOR, "up", "big", "--sandbox", "-t", str(path))
        check, up = medians(options.runs, *commands)
    report.section("commands", f"check and up have {RESOURCES:,} resources")
    for name, cost in (("import json", bare), ("--help", helped), ("check", check), ("up", up)):
        report.add(f"{name}, wall", cost.wall_s, "s", at_most={"check": 1, "up": 3}.get(name))
        report.add(f"{name}, CPU", cost.cpu_s, "s")
        report.add(f"{name}, peak RSS", cost.peak_mb, "MB", at_most={"up": 200}.get(name))
    report.add("--help over import json", helped.wall_s / bare.wall_s, "x", at_most=3)
