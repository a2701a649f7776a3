"""What a stack of real types costs a cluster's node, PostgreSQL and Temporal, and an estimate for 100,000 of them.

The sandbox runs in another process, which the node calls over HTTP as it would a real cloud. Its CPU is not counted.
"""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg

from benchmarks import agents
from benchmarks.life import PATIENCE_S, show
from benchmarks.options import Options
from benchmarks.processes import cpu_s
from benchmarks.report import Report
from benchmarks.serving import serving
from benchmarks.templates import Body
from calor.sandbox import ACCOUNTS
from scripts.local_cluster import temporary_cluster, write_private
from tests.api.served import Api
from tests.world import attr, hot, ref, resource

STACKS = GUESTS = 100_000
PERIOD_S, CHANGED_EACH_DAY = 30, 0.1
POLL_TARGET_MS = 0.5
SERVERS = ("web", "db")
POLLERS = 16
Costs = dict[str, float]


def template() -> Body:
    """20 resources. A new `release` updates each port, server and volume in place, and runs every deployment again."""
    release = {"get_param": "release"}
    resources = {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
        "router": resource("OS::Neutron::Router"),
        "interface": resource("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
        "group": resource("OS::Neutron::SecurityGroup"),
        "script": agents.script(),
    }
    for name in SERVERS:
        port, volume, labels = f"{name}-port", f"{name}-volume", {"release": release}
        booted = {"image": "cirros", "flavor": "m1.tiny", "user_data_format": "SOFTWARE_CONFIG"}
        resources |= {
            port: resource("OS::Neutron::Port", network=ref("net"), security_groups=[ref("group")], name=release),
            name: resource("OS::Nova::Server", networks=[{"port": ref(port)}], metadata=labels, **booted),
            volume: resource("OS::Cinder::Volume", size=1, metadata=labels),
            f"{name}-link": resource("OS::Cinder::VolumeAttachment", instance_uuid=ref(name), volume_id=ref(volume)),
            **agents.deployments(name, release),
        }
    outputs = {name: {"value": attr(name, "os_collect_config", "cfn")} for name in SERVERS}
    return hot(resources, parameters={"release": {"type": "string", "default": "a"}}, outputs=outputs)


@dataclass(frozen=True)
class Node:
    api: Api
    database: str
    pids: dict[str, int]

    def cpu_ms(self, work: Callable[[], object], count: int) -> Costs:
        """Each process's CPU time for one of `count` things that the work does."""
        before = {name: cpu_s(pid) for name, pid in self.pids.items()}
        work()
        return {name: (cpu_s(pid) - before[name]) * 1000 / count for name, pid in self.pids.items()}

    def stored_bytes(self) -> int:
        """The size of the tables and their indexes, without dead rows."""
        with psycopg.connect(self.database, autocommit=True) as connection:
            tables = "FROM pg_stat_user_tables"
            names = ", ".join(name for (name,) in connection.execute(f"SELECT relid::regclass::text {tables}"))
            connection.execute(f"VACUUM (FULL, ANALYZE) {names}")
            return int(connection.execute(f"SELECT sum(pg_total_relation_size(relid)) {tables}").fetchone()[0])

    def settle(self) -> None:
        """Wait for every stack. It asks seldom, since asking costs CPU too."""
        for _ in range(PATIENCE_S):
            time.sleep(1)
            if not self.api.get("/stacks", status="IN_PROGRESS", limit=1)["stacks"]:
                return
        raise TimeoutError(f"Still waiting after {PATIENCE_S} s")

    def require(self, stacks: list[str], status: str) -> None:
        for shown in (show(self.api, stack) for stack in stacks):
            if shown["stack_status"] != status:
                raise RuntimeError(f"{shown['stack_status']}: {shown['stack_status_reason']}")


@contextmanager
def _node() -> Iterator[Node]:
    with temporary_cluster("postgres", "temporal") as cluster, serving() as sandbox:
        account, settings = ACCOUNTS["service"], cluster.folder / "node.toml"
        write_private(
            settings,
            f'[keystone]\nauth_url = "{sandbox.url}/sandbox/identity/v3"\n'
            f'username = "{account.username}"\npassword = "{account.password}"\n'
            f'[cluster]\ndatabase = "{cluster.database}"\ntemporal_address = "{cluster.temporal}"\n'
            f'key_file = "{cluster.state / "state.key"}"\n',
        )
        with serving("sandbox", settings) as calor:
            api = sandbox.api()
            api.root, api.url = calor.url, f"{calor.url}/v1/{api.project}"
            pids = {"calor": calor.pid, "PostgreSQL": cluster.pid("postgres"), "Temporal": cluster.pid("temporal")}
            yield Node(api, cluster.database, pids)
            if errors := calor.errors_logged():
                raise RuntimeError(f"The node logged {errors} errors")


def _operations(node: Node, count: int) -> tuple[list[str], dict[str, Costs], dict[str, float]]:
    """Create and update stacks. Returns them, and the CPU time and the bytes of each kind of operation."""
    api, stacks, cpu, stored = node.api, [], {}, {}
    api.update(api.create(template()), "PATCH", parameters={"release": "b"})  # warm-up

    def create() -> None:
        stacks.extend(api.start(template()) for _ in range(count))
        node.settle()

    def update() -> None:
        for stack in stacks:
            api.call("PUT", stack, {"template": template(), "parameters": {"release": "b"}})
        node.settle()

    size = node.stored_bytes()
    for name, work in (("create", create), ("update", update)):
        cpu[name] = node.cpu_ms(work, count)
        node.require(stacks, f"{name.upper()}_COMPLETE")
        before, size = size, node.stored_bytes()
        stored[name] = (size - before) / count
    return stacks, cpu, stored


def _polls(node: Node, stacks: list[str], rounds: int) -> dict[str, Costs]:
    polls = [agents.by_signature(cfn, name) for stack in stacks for name, cfn in node.api.outputs(stack).items()]

    def send(pollers: int, each: int) -> None:
        with ThreadPoolExecutor(pollers) as pool:
            list(pool.map(lambda poll: poll(), polls * each))

    send(1, 1)
    time.sleep(3)  # A guest's first poll is noted in its stack, in the background.
    few = math.ceil(rounds / 10)
    return {
        "poll, alone": node.cpu_ms(lambda: send(1, few), len(polls) * few),
        "poll, on a busy node": node.cpu_ms(lambda: send(POLLERS, rounds), len(polls) * rounds),
    }


def run(options: Options, report: Report) -> None:
    with _node() as node:
        stacks, cpu, stored = _operations(node, options.sized(20))
        polled = _polls(node, stacks, rounds=100)
    size = len(template()["resources"])
    report.section("costs", f"on PostgreSQL; {len(stacks)} stacks of {size} resources; busy is {POLLERS} polls at once")
    for work, size in stored.items():
        report.add(f"{work}, stored", size / 1000, "kB")
    for work, costs in (cpu | polled).items():
        for process, ms in costs.items():
            if work in cpu or process != "Temporal":  # A poll does not use Temporal.
                target = POLL_TARGET_MS if (work, process) == ("poll, on a busy node", "calor") else None
                report.add(f"{work}, CPU of {process}", ms, "ms", at_most=target)

    changes, poll, polls_per_s = STACKS * CHANGED_EACH_DAY, polled["poll, on a busy node"], GUESTS / PERIOD_S
    report.section(
        "estimate",
        f"{STACKS:,} stacks; {GUESTS:,} guests that poll every {PERIOD_S} s; "
        f"{changes:,.0f} creates and as many updates a day",
    )
    report.add("database", STACKS * stored["create"] / 1e9, "GB")
    report.add("growth from updates, each day", changes * stored["update"] / 1e9, "GB")
    cores = {}
    for process in node.pids:
        operating = changes * (cpu["create"][process] + cpu["update"][process]) / 1000 / (24 * 3600)
        report.add(f"operations, {process}", operating, "cores")
        if process != "Temporal":
            report.add(f"guests, {process}", polling := polls_per_s * poll[process] / 1000, "cores")
            cores[process] = operating + polling
    report.add("calor processes, each using half a core", math.ceil(2 * cores["calor"]))
