"""Sends requests on a schedule that does not wait for replies, so that a stall counts against all that it delays."""

import itertools
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple


class Sample(NamedTuple):
    sender: int
    due: float  # By time.monotonic, which all processes share.
    ms: float  # From when it was due.
    is_ok: bool


def paced(senders: Sequence[Callable[[], object]], period_s: float, is_over: Callable[[], bool]) -> list[Sample]:
    """Calls each sender once a period, evenly spread. One that raises has failed."""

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
