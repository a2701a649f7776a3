"""Compares reads from a server with 10 stacks and from one with 10,000, alternating between them."""

import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from benchmarks.life import Times, medians, until
from benchmarks.options import Options
from benchmarks.report import Report
from benchmarks.serving import serving
from benchmarks.templates import wide, with_knob
from tests.api.served import Api

FEW = 10


def _fill(api: Api, count: int) -> list[str]:
    """Create stacks of one resource through the API."""
    with ThreadPoolExecutor(4) as pool:
        stacks = list(pool.map(lambda _: api.start(**with_knob(wide(1))), range(count)))
    until(lambda: not api.get("/stacks", status="IN_PROGRESS", limit=1)["stacks"])
    if failed := api.get("/stacks", status="FAILED", limit=1)["stacks"]:
        raise RuntimeError(failed[0]["stack_status_reason"])
    return stacks


def _read_ms(api: Api, stack: str) -> Times:
    began = time.monotonic()
    page = api.get("/stacks", limit=FEW)["stacks"]
    listed = time.monotonic()
    api.show(stack)
    if len(page) != FEW:
        raise RuntimeError(f"A page had {len(page)} stacks")
    return {"page": (listed - began) * 1000, "details": (time.monotonic() - listed) * 1000}


def run(options: Options, report: Report) -> None:
    counts, chance, reads = (FEW, max(FEW, options.sized(10_000))), Random(0), 60 * options.runs
    report.section("stored", f"medians of {reads}; a page has {FEW} stacks, and details are of a random one")
    with serving() as small, serving() as large:
        filled = [(api, _fill(api, count)) for api, count in zip((small.api(), large.api()), counts, strict=True)]
        turns = [[_read_ms(api, chance.choice(stacks)) for api, stacks in filled] for _ in range(reads)]
    few, many = (medians(list(runs)) for runs in zip(*turns, strict=True))
    report.add("stacks, few", counts[0])
    report.add("stacks, many", counts[1])
    for read in few:
        report.add(f"{read}, few", few[read], "ms")
        report.add(f"{read}, many", many[read], "ms")
        report.add(f"{read}, many over few", many[read] / few[read], "x", at_most=2)
