"""Times a signal and a metadata poll against `calor serve --sandbox`."""

import statistics
import tempfile
import time
from pathlib import Path

import requests

from benchmarks.options import Options
from benchmarks.report import Report
from calor.store.store import Store
from tests.api.guests.served import Served
from tests.api.guests.signing import Signer
from tests.api.served import Api, until
from tests.world import attr, hot, resource

SIZES = (10, 1000)
SIGNALS, POLLS = 20, 150  # The polls are within the default `guest_request_burst`.
RELEASE_TARGET_MS = 100
POLL_RATIO_TARGET = 1.25


def template(size: int, with_waits: bool) -> dict:
    """A server with a deployment, some handles, and values that have metadata. Each wait is followed by a step."""
    resources = {
        "server": resource("OS::Heat::DeployedServer"),
        "deployment": resource(
            "OS::Heat::SoftwareDeployment", server={"get_resource": "server"}, signal_transport="NO_SIGNAL"
        ),
        "handle": resource("OS::Heat::WaitConditionHandle"),
    }
    for index in range(size - len(resources)):
        resources[f"value{index}"] = resource("OS::Heat::Value", value=index) | {
            "metadata": {"stack": {"get_param": "OS::stack_id"}}
        }
    if with_waits:
        for number in range(1, SIGNALS + 1):
            after = [f"step{number - 1}"] if number > 1 else None
            counted = {"handle": {"get_resource": "handle"}, "count": number, "timeout": 600}
            resources[f"wait{number}"] = resource("OS::Heat::WaitCondition", after, **counted)
            resources[f"step{number}"] = resource("OS::Heat::Value", value=attr(f"wait{number}", "data"))
    outputs = {
        "cfn": attr("server", "os_collect_config", "cfn"),
        **{key: attr("handle", key) for key in ("token", "endpoint")},
    }
    return hot(resources, outputs={name: {"value": value} for name, value in outputs.items()})


def poll_ms(api: Api, stacks: list[str]) -> list[float]:
    """The median poll time of each stack. The stacks alternate, so that noise hits them alike."""
    settings = [api.outputs(stack)["cfn"] for stack in stacks]
    times: list[list[float]] = [[] for _ in stacks]
    for _ in range(POLLS):
        for cfn, taken in zip(settings, times, strict=True):
            signer, began = (
                Signer(cfn["metadata_url"], cfn["access_key_id"], cfn["secret_access_key"]),
                time.monotonic(),
            )
            signer.v2(
                Action="DescribeStackResource", StackName=cfn["stack_name"], LogicalResourceId="server"
            ).raise_for_status()
            taken.append((time.monotonic() - began) * 1000)
    return [statistics.median(each) for each in times]


def release_ms(served: Served, stack: str, size: int) -> list[float]:
    """The time from sending each signal to the first stored event of the resource that waited for it."""
    api, handle, sent = served.api, served.api.outputs(stack), {}
    api.call("PUT", stack, {"template": template(size, with_waits=True)})
    for number in range(1, SIGNALS + 1):
        until(lambda number=number: api.send("GET", f"{stack}/resources/wait{number}/events").ok)
        time.sleep(0.5)
        sent[f"step{number}"] = time.time()
        requests.post(handle["endpoint"], headers={"X-Auth-Token": handle["token"]}).raise_for_status()
        time.sleep(0.2)
    api.wait(stack, "UPDATE_COMPLETE")
    store = Store.in_folder(served.folder / "state")
    began = {each.name: each.time for each in reversed(store.events_of(stack.rpartition("/")[2]))}
    store.close()
    return [(began[name] - at) * 1000 for name, at in sent.items()]


def run(options: Options, report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder, Served(Path(folder)) as served:
        stacks = [served.api.create(template(size, with_waits=False)) for size in SIZES]
        polls = poll_ms(served.api, stacks)
        releases = [release_ms(served, stack, size) for stack, size in zip(stacks, SIZES, strict=True)]
    report.section("guests", f"{POLLS} polls and {SIGNALS} signals")
    for size, poll, release in zip(SIZES, polls, releases, strict=True):
        report.add(f"{size} resources, median poll", poll, "ms")
        report.add(f"{size} resources, median release", statistics.median(release), "ms", at_most=RELEASE_TARGET_MS)
        report.add(f"{size} resources, slowest release", max(release), "ms")
    report.add("poll, large over small", polls[1] / polls[0], "x", at_most=POLL_RATIO_TARGET)
