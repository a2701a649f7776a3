"""The shapes of stack that are timed. Each has one parameter, `knob`, which the update changes."""

import json
import math
from typing import Any

from tests.world import attr, hot, ref, resource

Body = dict[str, Any]  # the body of a request to create or update a stack
KNOB = {"get_param": "knob"}
IMAGE, FLAVOR, CIDR = "cirros", "m1.tiny", "192.0.2.0/24"


def _template(resources: Body, **sections: Body) -> Body:
    return hot(resources, parameters={"knob": {"type": "string"}}, **sections)


def _value(of: object) -> Body:
    return resource("OS::Heat::Value", value=of)


def _after(name: str) -> Body:
    return _value(attr(name, "value"))


def wide(size: int) -> Body:
    """Independent resources. The update changes one."""
    return {"template": _template({f"r{i}": _value(f"v{i}" if i else KNOB) for i in range(size)})}


def chain(size: int) -> Body:
    """Each resource reads the one before. The update changes all."""
    return {"template": _template({f"r{i}": _after(f"r{i - 1}") if i else _value(KNOB) for i in range(size)})}


def nested(size: int) -> Body:
    """A group of nested stacks of five resources. The update changes one in each."""
    five = {"a": _value("fixed"), "b": _after("a"), "c": _after("a"), "d": _after("b"), "e": _value(KNOB)}
    member = _template(five, outputs={"out": {"value": attr("e", "value")}})
    group = resource("OS::Heat::ResourceGroup", count=size, resource_def=resource("member.yaml", knob=KNOB))
    template = _template({"group": group}, outputs={"all": {"value": attr("group", "out")}})
    return {"template": template, "files": {"member.yaml": json.dumps(member)}}


def servers(size: int) -> Body:
    """A network of servers, each with a port and a volume. The update changes one server in place."""
    resources = {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr=CIDR),
    }
    for i in range(size):
        own = {"networks": [{"port": ref(f"port{i}")}], "metadata": {"knob": "fixed" if i else KNOB}}
        ends = {"instance_uuid": ref(f"server{i}"), "volume_id": ref(f"volume{i}")}
        resources[f"port{i}"] = resource("OS::Neutron::Port", network=ref("net"))
        resources[f"server{i}"] = resource("OS::Nova::Server", image=IMAGE, flavor=FLAVOR, **own)
        resources[f"volume{i}"] = resource("OS::Cinder::Volume", size=1)
        resources[f"attachment{i}"] = resource("OS::Cinder::VolumeAttachment", **ends)
    return {"template": _template(resources)}


SIZED = {"one": (wide, 1), "wide": (wide, 100), "chain": (chain, 100), "nested": (nested, 30), "servers": (servers, 10)}
LARGE = ("wide", "chain", "nested")


def of_resources(shape: str, count: int) -> Body:
    """A shape with about `count` resources. A nested stack counts as six: itself and its five."""
    return SIZED[shape][0](math.ceil(count / 6) if shape == "nested" else count)


def with_knob(body: Body, knob: str = "a") -> Body:
    return body | {"parameters": {"knob": knob}}
