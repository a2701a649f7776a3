"""How time and memory grow from 1,000 to 10,000 resources. Each run has a fresh server."""

from benchmarks.life import STEPS, Times, life, medians
from benchmarks.options import Options
from benchmarks.processes import peak_mb
from benchmarks.report import Report
from benchmarks.serving import serving
from benchmarks.templates import LARGE, of_resources, wide


def _measure(shape: str, count: int) -> Times:
    with serving() as calor:
        api = calor.api()
        dict(life(api, wide(4)))  # warm-up
        return dict(life(api, of_resources(shape, count))) | {"peak RSS": peak_mb(calor.pid)}


def run(options: Options, report: Report) -> None:
    counts = options.sized(1000), 10 * options.sized(1000)
    for shape in (each for each in LARGE if each in options.shapes):
        report.section(f"scale of {shape}")
        turns = [[_measure(shape, count) for count in counts] for _ in range(min(options.runs, 3))]
        small, large = (medians(list(runs)) for runs in zip(*turns, strict=True))
        report.add("resources, small", counts[0])
        report.add("resources, large", counts[1])
        for name in (*STEPS, "peak RSS"):
            unit, limit = ("s", None) if name in STEPS else ("MB", 500)
            report.add(f"{name}, small", small[name], unit)
            report.add(f"{name}, large", large[name], unit, at_most=limit)
            report.add(f"{name}, growth", large[name] / small[name], "x", at_most=12)
