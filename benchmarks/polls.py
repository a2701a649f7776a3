"""The server's whole CPU time for a guest's poll when nothing has changed."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import agents
from benchmarks.life import create_many
from benchmarks.options import Options
from benchmarks.processes import cpu_s
from benchmarks.report import Report
from benchmarks.serving import serving
from benchmarks.templates import Body
from tests.world import attr, hot, ref, resource

TARGET_MS = 0.5
TURNS, POLLS_PER_TURN, AT_ONCE = 3, 1000, 8
STACKS = 40  # Enough that no guest uses up the default `guest_request_burst`.


def template() -> Body:
    resources = {
        "signed": resource("OS::Heat::DeployedServer"),
        "logged": resource("OS::Heat::DeployedServer", software_config_transport="POLL_SERVER_HEAT"),
        "script": agents.script(),
        **agents.deployments("signed"),
        **agents.deployments("logged"),
        "policy": resource("OS::Heat::AccessPolicy", AllowedResources=["signed"]),
        "user": resource("AWS::IAM::User", Policies=[ref("policy")]),
        "key": resource("AWS::IAM::AccessKey", UserName=ref("user")),
    }
    values = {
        "cfn": attr("signed", "os_collect_config", "cfn"),
        "heat": attr("logged", "os_collect_config", "heat"),
        "key": {"access_key_id": ref("key"), "secret_access_key": attr("key", "SecretAccessKey")},
    }
    return hot(resources, outputs={name: {"value": value} for name, value in values.items()})


def _cpu_ms(pid: int, polls: list[agents.Poll], count: int, at_once: int = 1) -> float:
    def send(first: int) -> None:
        for number in range(first, count, at_once):
            polls[number % len(polls)]()

    before = cpu_s(pid)
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(send, range(at_once)))
    return (cpu_s(pid) - before) * 1000 / count


def run(options: Options, report: Report) -> None:
    count = options.sized(POLLS_PER_TURN)
    with serving() as calor:
        api = calor.api()
        guests = [api.outputs(stack) for stack in create_many(api, {"template": template()}, STACKS)]
        kinds = {
            "cfn collector": [agents.by_signature(each["cfn"], "signed") for each in guests],
            "cfn-hup": [agents.by_signature(each["cfn"] | each["key"], "signed") for each in guests],
            "heat collector, three requests": [agents.by_login(each["heat"]) for each in guests],
            "a request that reads nothing": [agents.of_nothing(guests[0]["heat"]["auth_url"])],
        }
        for polls in kinds.values():
            _cpu_ms(calor.pid, polls, len(polls))
        time.sleep(1)  # A guest's first poll is noted in its stack, in the background.
        turns = [{kind: _cpu_ms(calor.pid, polls, count) for kind, polls in kinds.items()} for _ in range(TURNS)]
        busy = [_cpu_ms(calor.pid, kinds["cfn collector"], count, AT_ONCE) for _ in range(TURNS)]
    note = f"CPU, median of {TURNS} turns of {count} polls; {agents.DEPLOYMENTS} deployments; SQLite"
    report.section("polls", note)
    for kind in kinds:
        target = None if kind == "a request that reads nothing" else TARGET_MS
        report.add(kind, statistics.median(turn[kind] for turn in turns), "ms", at_most=target)
    report.add(f"cfn collector, {AT_ONCE} at once", statistics.median(busy), "ms", at_most=TARGET_MS)
