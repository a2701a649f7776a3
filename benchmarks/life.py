"""Times a stack's life cycle over the Heat API. A step lasts from its request until its final status is seen."""

import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.templates import Body, with_knob
from tests.api.served import Api

STEPS = ("create", "unchanged", "update", "list", "delete")
PATIENCE_S = 3000
Times = dict[str, float]


def until(condition: Callable[[], object]) -> None:
    """Poll until true. Each pause is 3% of the time so far and at least 10 ms, so any wait is timed closely."""
    began = time.monotonic()
    while not condition():
        if (spent := time.monotonic() - began) > PATIENCE_S:
            raise TimeoutError(f"Still waiting after {PATIENCE_S} s")
        time.sleep(max(0.01, spent * 0.03))


def show(api: Api, stack: str) -> Body:
    return api.get(stack, resolve_outputs="False")["stack"]


def wait(api: Api, stack: str, action: str) -> str:
    def is_complete() -> bool:
        shown = show(api, stack)
        if shown["stack_status"] == f"{action}_FAILED":
            raise RuntimeError(f"{action} failed: {shown['stack_status_reason']}")
        return shown["stack_status"] == f"{action}_COMPLETE"

    until(is_complete)
    return stack


def create(api: Api, body: Body) -> str:
    return wait(api, api.start(**body), "CREATE")


def create_many(api: Api, body: Body, count: int) -> list[str]:
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda _: create(api, body), range(count)))


def _update(api: Api, stack: str, body: Body) -> None:
    def last_event() -> Body:
        return api.get(f"{stack}/events", limit=1, sort_dir="desc")

    before = last_event()
    api.call("PUT", stack, body)
    until(lambda: last_event() != before)  # Before a new event, the status may still be the last update's.
    wait(api, stack, "UPDATE")


def life(api: Api, body: Body) -> Iterator[tuple[str, float]]:
    """Yield each step's name and seconds as it ends. What the caller does between steps is not timed."""

    def timed(step: str, action: Callable[[], object]) -> tuple[str, float]:
        began = time.monotonic()
        action()
        return step, time.monotonic() - began

    began = time.monotonic()
    stack = api.start(**with_knob(body))
    try:
        wait(api, stack, "CREATE")
        yield "create", time.monotonic() - began
        yield timed("unchanged", lambda: _update(api, stack, with_knob(body)))
        yield timed("update", lambda: _update(api, stack, with_knob(body, "b")))
        yield timed("list", lambda: api.resources(stack, nested_depth=5))
    finally:
        began = time.monotonic()
        show(api, stack)
        api.call("DELETE", stack)
        wait(api, stack, "DELETE")
    yield "delete", time.monotonic() - began


def medians(runs: list[Times]) -> Times:
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}
