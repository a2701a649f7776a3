"""Another project's small requests, sent on a fixed schedule from a process of their own."""

import http.client
import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from urllib.parse import urlsplit

from benchmarks.life import create
from benchmarks.load import Sample, paced
from benchmarks.report import Report, percentile
from benchmarks.serving import Calor
from benchmarks.templates import wide, with_knob

PER_S = 200
NOTE = f"{PER_S} times a second, another project lists its stacks, shows a small one or lists its resources"


def _getter(url: str, token: str) -> Callable[[], None]:
    """This uses `http.client`, since `requests` would take more of the machine than the server does."""
    parts, own = urlsplit(url), threading.local()

    def get() -> None:
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection(parts.netloc)
        own.connection.request("GET", parts.path, headers={"X-Auth-Token": token})
        reply = own.connection.getresponse()
        reply.read()
        if reply.status != 200:
            raise RuntimeError(f"HTTP {reply.status}")

    return get


def _send(urls: list[str], token: str, pipe: Connection) -> None:
    senders = [_getter(url, token) for url in urls]
    for send in senders:
        send()  # warm-up
    pipe.send("ready")
    samples = paced(senders, len(senders) / PER_S, pipe.poll)
    pipe.recv()
    pipe.send(samples)


@contextmanager
def neighbour(calor: Calor, report: Report, name: str) -> Iterator[None]:
    """Report how long the block took, and the latency of the requests that were due meanwhile."""
    api, context = calor.api("calor-alt"), multiprocessing.get_context("spawn")
    stack, (pipe, theirs) = create(api, with_knob(wide(10))), context.Pipe()
    urls = [api.url + path for path in ("/stacks", stack, f"{stack}/resources")]
    client = context.Process(target=_send, args=(urls, api.http.headers["X-Auth-Token"], theirs), daemon=True)
    client.start()
    theirs.close()
    try:
        pipe.recv()
        began = time.monotonic()
        yield
        report.add(f"{name}, time", time.monotonic() - began, "s")
        pipe.send("stop")
        samples: list[Sample] = pipe.recv()
    finally:
        client.terminate()
        client.join()
    report.add(f"{name}, others' errors", sum(not each.is_ok for each in samples), at_most=0)
    for label, rank, limit in (("median", 50, None), ("p99", 99, 100), ("slowest", 100, None)):
        report.add(f"{name}, others' {label}", percentile((each.ms for each in samples), rank), "ms", at_most=limit)
