"""How long other requests take while a stack of 10,000 resources is planned and applied."""

import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from benchmarks.life import create, life
from benchmarks.load import Sample, paced
from benchmarks.options import Options
from benchmarks.report import Report, percentile
from benchmarks.serving import Calor, serving
from benchmarks.templates import LARGE, Body, of_resources, wide, with_knob
from tests.api.served import Api

PROJECTS = {"same project": "calor", "other project": "calor-alt"}
PERIOD_S = 1
NOTE = "each second, each project lists stacks, shows a small one and lists its resources 3 times, and creates one"


def _requests(api: Api) -> list[Callable[[], object]]:
    stack = create(api, with_knob(wide(10)))
    reads = [lambda: api.get("/stacks", limit=10), lambda: api.show(stack), lambda: api.resources(stack)]
    return [*3 * reads, lambda: api.start(**with_knob(wide(1)))]


def _send_small_requests(calor: Calor, pipe: Connection) -> None:
    """Send the small requests. This has its own process, so that encoding the large stack does not delay them."""
    rounds = zip(*(_requests(calor.api(entry)) for entry in PROJECTS.values()), strict=True)
    senders = [pair for sends in rounds for pair in zip(PROJECTS, sends, strict=True)]  # The projects take turns.
    for _, send in senders:
        send()  # warm-up
    pipe.send("ready")
    samples = paced([send for _, send in senders], PERIOD_S, pipe.poll)
    pipe.recv()
    pipe.send({project: [each for each in samples if senders[each.sender][0] == project] for project in PROJECTS})


def _measure(body: Body) -> dict[str, list[Sample]]:
    """Each project's requests that were due while the large stack was being created, updated or deleted."""
    context = multiprocessing.get_context("spawn")
    with serving() as calor:
        api, (pipe, theirs) = calor.api(), context.Pipe()
        client = context.Process(target=_send_small_requests, args=(calor, theirs), daemon=True)
        client.start()
        theirs.close()
        try:
            pipe.recv()
            spans = [(time.monotonic(), seconds) for step, seconds in life(api, body) if step != "list"]
            pipe.send("stop")
            samples = pipe.recv()
        finally:
            client.terminate()
            client.join()
    return {
        project: [each for each in sent if any(end - seconds <= each.due <= end for end, seconds in spans)]
        for project, sent in samples.items()
    }


def run(options: Options, report: Report) -> None:
    for shape in (each for each in LARGE if each in options.shapes):
        report.section(f"busy with {shape}", NOTE)
        report.add("resources", count := options.sized(10_000))
        for project, samples in _measure(of_resources(shape, count)).items():
            report.add(f"{project}, requests", len(samples))
            report.add(f"{project}, errors", sum(not each.is_ok for each in samples), at_most=0)
            for name, rank, limit in (("median", 50, None), ("p99", 99, 250), ("slowest", 100, None)):
                report.add(f"{project}, {name}", percentile((each.ms for each in samples), rank), "ms", at_most=limit)
