"""Sends requests on a fixed schedule without waiting for replies, so a stall counts against every late request."""

import itertools
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple


class Sample(NamedTuple):
    sender: int
    due: float  # by time.monotonic, which all processes share
    ms: float  # the latency, measured from `due`
    is_ok: bool


def paced(senders: Sequence[Callable[[], object]], period_s: float, is_over: Callable[[], bool]) -> list[Sample]:
    """Call each sender once a period, evenly spread. A call that raises counts as failed."""

    def send(sender: int, due: float) -> Sample:
        is_ok = True
        try:
            senders[sender]()
        except Exception as error:
            print(f"A request failed: {error!r:.200}", file=sys.stderr)
            is_ok = False
        return Sample(sender, due, (time.monotonic() - due) * 1000, is_ok)

    began, sent = time.monotonic(), []
    with ThreadPoolExecutor(64) as pool:
        for number in itertools.takewhile(lambda _: not is_over(), itertools.count()):
            due = began + number * period_s / len(senders)
            time.sleep(max(0, due - time.monotonic()))
            sent.append(pool.submit(send, number % len(senders), due))
    return [each.result() for each in sent]
