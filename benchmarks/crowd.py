"""One server with 1,000 guests polling and 200 stacks in flight."""

import math
import time
from collections.abc import Callable
from functools import partial

from benchmarks.life import create_many, show, until
from benchmarks.load import paced
from benchmarks.options import Options
from benchmarks.processes import cpu_s, memory_mb, peak_mb
from benchmarks.report import Report, percentile
from benchmarks.serving import Calor, serving
from benchmarks.templates import Body
from tests.api.guests.signing import Signer
from tests.api.served import Api
from tests.world import attr, hot, ref, resource

GUESTS_PER_STACK, PERIOD_S, STEP_S = 10, 30, 5
Poll = Callable[[], None]


def _poll(cfn: Body, name: str) -> None:
    signer = Signer(cfn["metadata_url"], cfn["access_key_id"], cfn["secret_access_key"])
    reply = signer.v2(Action="DescribeStackResource", StackName=cfn["stack_name"], LogicalResourceId=name)
    if not reply.ok or f"echo {name}" not in reply.text:
        raise RuntimeError(f"A poll did not get its deployment: {reply.status_code} {reply.text}")


def _guests(api: Api, count: int) -> list[Poll]:
    """Create guests, each with its own deployment and credential. Returns a function that polls for each."""
    names, resources = [f"guest{i}" for i in range(GUESTS_PER_STACK)], {}
    for name in names:
        ends = {"server": ref(name), "config": ref(f"{name}-config")}
        resources[name] = resource("OS::Heat::DeployedServer")
        resources[f"{name}-config"] = resource("OS::Heat::SoftwareConfig", group="script", config=f"echo {name}")
        resources[f"{name}-deployment"] = resource("OS::Heat::SoftwareDeployment", signal_transport="NO_SIGNAL", **ends)
    template = hot(resources, outputs={name: {"value": attr(name, "os_collect_config", "cfn")} for name in names})
    stacks = create_many(api, {"template": template}, math.ceil(count / GUESTS_PER_STACK))
    guests = [(cfn, name) for stack in stacks for name, cfn in api.outputs(stack).items()]
    if len({cfn["access_key_id"] for cfn, _ in guests}) != len(guests):
        raise RuntimeError("Guests share a credential")
    return [partial(_poll, *guest) for guest in guests]


def _slow_stack(seconds: float) -> Body:
    """A chain of resources that each take a few seconds."""
    return hot(
        {
            f"r{i}": resource("OS::Heat::TestResource", [f"r{i - 1}"] if i else None, wait_secs=STEP_S)
            for i in range(math.ceil(seconds / STEP_S))
        }
    )


def _hold(options: Options, report: Report, calor: Calor, api: Api, polls: list[Poll]) -> None:
    seconds, count = max(STEP_S, options.sized(2 * PERIOD_S)), options.sized(200)
    report.section("crowd", f"a guest polls every {PERIOD_S} s; a stack in flight ends a resource every {STEP_S} s")
    # Long enough that the first stack still runs when the last has started.
    template = _slow_stack(seconds + STEP_S + count / 10)
    stacks = [api.start(template) for _ in range(count)]
    began, cpu = time.monotonic(), cpu_s(calor.pid)
    samples = paced(polls, PERIOD_S, lambda: time.monotonic() > began + seconds)
    held_s, used_s, memory = time.monotonic() - began, cpu_s(calor.pid) - cpu, memory_mb([calor.pid])
    in_flight = len(api.get("/stacks", status="IN_PROGRESS", limit=count)["stacks"])
    until(lambda: not api.get("/stacks", status="IN_PROGRESS", limit=1)["stacks"])
    failed = sum(show(api, stack)["stack_status"] != "CREATE_COMPLETE" for stack in stacks)
    report.add("guests", len(polls))
    report.add("held for", held_s, "s")
    report.add("stacks in flight throughout", in_flight, at_least=count)
    report.add("stacks that failed", failed, at_most=0)
    report.add("polls", len(samples))
    report.add("polls that failed", sum(not each.is_ok for each in samples), at_most=0)
    report.add("errors in the server's log", calor.errors_logged(), at_most=0)
    for name, rank, limit in (("median", 50, None), ("p99", 99, 250), ("slowest", 100, None)):
        report.add(f"poll, {name}", percentile((each.ms for each in samples), rank), "ms", at_most=limit)
    report.add("share of one core", 100 * used_s / held_s, "%")
    report.add("RSS", memory["RSS"], "MB")
    report.add("peak RSS", peak_mb(calor.pid), "MB")


def run(options: Options, report: Report) -> None:
    with serving() as calor:
        api = calor.api()
        polls = _guests(api, options.sized(1000))
        _hold(options, report, calor, api, polls)
