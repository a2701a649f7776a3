"""Times the drift report of 1,000 mixed resources through the server, beside a client that reads each object alone."""

import asyncio
import statistics
import time
from collections.abc import Callable
from contextlib import closing

from benchmarks.life import create
from benchmarks.options import Options
from benchmarks.report import Report
from benchmarks.serving import serving
from benchmarks.traffic import Metrics
from calor.cloud.client import Cloud
from calor.cloud.login import KeystoneRequest, password_auth
from calor.cloud.transport import HttpTransport
from calor.runtime import Runtime
from calor.sandbox import ACCOUNTS
from tests.api.served import Api
from tests.engine.drift.large_stack import fleet
from tests.engine.drift.manual_changes import APIS

Read = tuple[str, str]  # a service and a path


def _reads(api: Api, stack: str) -> list[Read]:
    """The request that reads each resource's object."""
    resources = api.resources(stack)
    ids = {name: each["physical_resource_id"] for name, each in resources.items()}

    def read(name: str) -> Read:
        if name.startswith("mount"):
            return "compute", f"/servers/{ids[name.replace('mount', 'server')]}/os-volume_attachments/{ids[name]}"
        if name.startswith("link"):
            return "network", f"/ports?device_id={ids[name.replace('link', 'router')]}"
        collection = APIS[resources[name]["resource_type"]]
        return collection.service, collection.url(ids[name])

    return list(map(read, resources))


def _client(api: Api) -> Cloud:
    """The peer uses calor's HTTP client, so that both sides have the same connections and concurrency."""
    user, transport = ACCOUNTS["demo"], HttpTransport()
    auth = password_auth(user.username, user.password, user.project_name)
    return Cloud(KeystoneRequest(transport, api.sdk.config.auth["auth_url"], auth), transport, Runtime())


def _seconds(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def run(options: Options, report: Report) -> None:
    report.section("drift", "ten types in equal parts; the peer reads each object once, and compares nothing")
    with serving() as calor, closing(asyncio.Runner()) as runner:
        api = calor.api()
        stack = create(api, {"template": fleet(options.sized(1000))})
        reads, cloud, metrics = _reads(api, stack), _client(api), Metrics(calor.url)

        def drift() -> None:
            found = api.http.get(f"{calor.url}/calor/v1/{api.project}/stacks/{stack.split('/')[2]}/drift").json()
            if (found["checked"], found["resources"]) != (len(reads), []):
                raise RuntimeError(f"Not every resource was found as it was made: {found}")

        async def one_by_one() -> None:
            await asyncio.gather(*(cloud.call(service, "GET", path) for service, path in reads))

        # The first round is a warm-up.
        turns = [
            (_seconds(drift), metrics.take(), _seconds(lambda: runner.run(one_by_one())))
            for _ in range(options.runs + 1)
        ][1:]
        runner.run(cloud.close())
    ours, counts, theirs = zip(*turns, strict=True)
    calls, seconds, peers = max(each["own requests"] for each in counts), *map(statistics.median, (ours, theirs))
    report.add("resources", len(reads))
    report.add("requests, calor", calls, at_least=1)
    report.add("requests, peer", len(reads))
    report.add("requests, calor over peer", calls / len(reads), "x", at_most=0.05)
    report.add("writes, calor", max(each["own writes"] for each in counts), at_most=0)
    report.add("time, calor", seconds, "s")
    report.add("time, peer", peers, "s")
    report.add("time, calor over peer", seconds / peers, "x")
