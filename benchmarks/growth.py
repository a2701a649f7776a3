"""How a server's CPU time and memory grow with stacks of real shapes. Each size has a fresh server.

The sandbox runs in the server's process, so the figures include its work.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks.life import until, wait
from benchmarks.options import Options
from benchmarks.processes import cpu_s, peak_mb
from benchmarks.report import Report
from benchmarks.serving import serving
from benchmarks.templates import Body
from tests.api.served import Api
from tests.engine import large_shapes

Shape = Callable[[int], tuple[Body, Body]]
Costs = dict[str, float]
PEAK = "peak RSS"


class _Stack:
    """One stack on a server, and the server's CPU seconds for each step of its life."""

    def __init__(self, pid: int, api: Api, shape: Shape) -> None:
        self.pid, self.api, self.shape, self.path, self.costs = pid, api, shape, "", Costs()

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        before = cpu_s(self.pid)
        yield
        self.costs[name] = max(cpu_s(self.pid) - before, 0.01)  # The kernel counts in hundredths.

    def _body(self, size: int) -> Body:
        template, files = self.shape(size)
        return {"template": template, "files": {name: json.dumps(each) for name, each in files.items()}}

    def start(self, size: int) -> None:
        self.path = self.api.start(**self._body(size))

    def create(self, size: int) -> None:
        self.start(size)
        self.wait("CREATE")

    def update(self, size: int) -> None:
        self.api.call("PUT", self.path, self._body(size))
        self.wait("UPDATE")

    def wait(self, action: str) -> None:
        # Showing a stack reads all of its row, which grows with it. So poll for its last event instead.
        def has_ended() -> bool:
            event = self.last_event(self.path)
            is_own = event["physical_resource_id"] == self.path.rpartition("/")[2]
            return is_own and event["resource_status"] in (f"{action}_COMPLETE", f"{action}_FAILED")

        until(has_ended)
        wait(self.api, self.path, action)

    def last_event(self, path: str) -> Body:
        return self.api.get(f"{path}/events", limit=1, sort_dir="desc")["events"][0]


def _signals(stack: _Stack, size: int) -> None:
    stack.start(size)
    api, path = stack.api, stack.path
    if stack.shape is large_shapes.deployment_group:
        until(lambda: api.resources(path)["all"]["physical_resource_id"])
        path = api.nested(path, "all")
    waiting = size if stack.shape is not large_shapes.one_wait_condition else 1
    until(lambda: sum(each["resource_status"].endswith("PROGRESS") for each in api.resources(path).values()) >= waiting)
    report = {} if "wait" in stack.shape.__name__ else large_shapes.REPORT
    with stack.step("signals"):
        for number in range(size):
            name = "handle" if stack.shape is large_shapes.one_wait_condition else f"d{number}"
            api.call("POST", f"{path}/resources/{name}/signal", report)
        stack.wait("CREATE")


def _life(stack: _Stack, size: int) -> None:
    with stack.step("create"):
        stack.create(size)
    with stack.step("unchanged"):
        stack.update(size)
    with stack.step("delete"):
        stack.api.call("DELETE", stack.path)
        stack.wait("DELETE")


def _scaling(stack: _Stack, size: int) -> None:
    stack.create(size)
    with stack.step("by a signal"):
        stack.api.call("POST", f"{stack.path}/resources/grow/signal")
        until(lambda: stack.api.outputs(stack.path)["size"] == size + 1)
    with stack.step("by an update"):
        stack.update(size + 2)


def _measure(story: Callable[[_Stack, int], None], shape: Shape, size: int) -> Costs:
    with serving() as calor:
        api = calor.api()
        story(_Stack(calor.pid, api, shape), 2)  # warm-up
        story(stack := _Stack(calor.pid, api, shape), size)
        return stack.costs | {PEAK: peak_mb(calor.pid)}


def _compare(
    options: Options,
    report: Report,
    title: str,
    story: Callable[[_Stack, int], None],
    shape: Shape,
    largest: int,
    growth: float = 12,
    most_s: float | None = None,
) -> None:
    size = options.sized(largest // 10)
    small, large = (_measure(story, shape, each) for each in (size, 10 * size))
    report.section(f"growth of {title}")
    report.add("size, small", size)
    report.add("size, large", 10 * size)
    for step in small:
        name, unit = (step, "MB") if step == PEAK else (f"{step}, CPU", "s")
        report.add(f"{name}, small", small[step], unit)
        report.add(f"{name}, large", large[step], unit, at_most=None if step == PEAK else most_s)
        report.add(
            f"{name}, growth", large[step] / small[step], "x", at_most=max(growth, 12) if step == PEAK else growth
        )


def run(options: Options, report: Report) -> None:
    compare = partial(_compare, options, report)
    compare("deployments", _signals, large_shapes.deployments, 5000)
    compare("a deployment group", _signals, large_shapes.deployment_group, 5000)
    compare("one wait condition", _signals, large_shapes.one_wait_condition, 5000)
    compare("a group of servers", _life, large_shapes.members, 2000)
    # Ten times the members are each given ten times the addresses.
    compare("all addresses", _life, large_shapes.all_addresses, 400, growth=120, most_s=5)
    # One member's cost would be the same in both groups.
    compare("scaling by one", _scaling, large_shapes.scaling_group, 2000, growth=1.2)
