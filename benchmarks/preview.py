"""Other projects' waits during a preview of 40,000 resources, and while a group of 2,000 grows by one."""

from benchmarks.life import create, until
from benchmarks.neighbour import NOTE, neighbour
from benchmarks.options import Options
from benchmarks.processes import peak_mb
from benchmarks.report import Report
from benchmarks.serving import Calor, serving
from tests.world import hot, resource

MEMBER = resource("OS::Heat::Value", value="x")
GROUPS = 8


def _preview(calor: Calor, count: int, report: Report) -> None:
    group = resource("OS::Heat::ResourceGroup", count=max(1, count // GROUPS), resource_def=MEMBER)
    api, body = calor.api(), {"stack_name": "large", "template": hot({f"g{i}": group for i in range(GROUPS)})}
    report.add("preview, resources", count)
    with neighbour(calor, report, "preview"):
        api.send("POST", "/stacks/preview", body).raise_for_status()
    report.add("preview, peak RSS with workers", peak_mb(calor.pid), "MB")


def _scale(calor: Calor, count: int, report: Report) -> None:
    api, sizes = calor.api(), {"min_size": count, "max_size": count + 1}
    step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    resources = {
        "group": resource("OS::Heat::AutoScalingGroup", resource=MEMBER, **sizes),
        "up": resource("OS::Heat::ScalingPolicy", auto_scaling_group_id={"get_resource": "group"}, **step),
    }
    outputs = {"size": {"value": {"get_attr": ["group", "current_size"]}}}
    stack = create(api, {"template": hot(resources, outputs=outputs)})
    report.add("scaling, members", count)
    with neighbour(calor, report, "scaling"):
        api.call("POST", f"{stack}/resources/up/signal")
        until(lambda: api.get(f"{stack}/outputs/size")["output"]["output_value"] == count + 1)


def run(options: Options, report: Report) -> None:
    report.section("beside large work", NOTE)
    with serving() as calor:
        _preview(calor, options.sized(40_000), report)
        _scale(calor, options.sized(2000), report)
