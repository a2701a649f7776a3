"""The server's memory, and other projects' waits, while a group with a large environment is exported."""

import json

from benchmarks.life import create
from benchmarks.neighbour import NOTE, neighbour
from benchmarks.options import Options
from benchmarks.processes import peak_mb
from benchmarks.report import Report
from benchmarks.serving import serving
from tests.world import hot, resource

DEFAULTS = {
    f"Service{i}Config": {"image": f"registry.example/tripleo/service-{i}:current", "opts": {"a": i, "b": [1, 2, 3]}}
    for i in range(2300)
}


def run(options: Options, report: Report) -> None:
    report.section("export", NOTE)
    report.add("members", count := options.sized(2000))
    group = resource("OS::Heat::ResourceGroup", count=count, resource_def=resource("member.yaml"))
    files = {"member.yaml": json.dumps(hot({"value": resource("OS::Heat::Value", value="x")}))}
    with serving() as calor:
        api = calor.api()
        stack = create(
            api, {"template": hot({"group": group}), "files": files, "environment": {"parameter_defaults": DEFAULTS}}
        )
        with neighbour(calor, report, "export"), api.http.get(f"{api.url}{stack}/export", stream=True) as reply:
            reply.raise_for_status()
            size = sum(map(len, reply.iter_content(1024 * 1024)))
        report.add("reply", size / 1e6, "MB")
        report.add("peak RSS, with workers and the creation", peak_mb(calor.pid), "MB", at_most=300)
