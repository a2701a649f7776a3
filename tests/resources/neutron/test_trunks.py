"""Trunks and their sub-ports."""

from calor.resources.neutron.trunk import TRUNKS
from tests.crashing import crash_then_down, down_through_crashes
from tests.internals import PORTS
from tests.resources.neutron.extensions import ON_A_REAL_CLOUD, named_after, picked, survive, the_only
from tests.resources.neutron.templates import lan, neutron, port, roll_back, shown, up
from tests.world import attr, hot, ref, resource

pytestmark = ON_A_REAL_CLOUD


def trunk(parent, tags, refer=ref, **properties):
    sub_ports = [{"port": refer(name), "segmentation_type": "vlan", "segmentation_id": tags[name]} for name in tags]
    return neutron("Trunk", port=refer(parent), sub_ports=sub_ports, **properties)


def carried(found):
    return {each["port_id"]: each["segmentation_id"] for each in found["sub_ports"]}


def test_a_locked_trunk_is_made_changed_replaced_and_deleted_though_replies_are_lost(world):
    at = up(world.stack(), {"net": neutron("Net"), **{name: port() for name in "pqabx"}}).physical_id
    stack, outputs = world.stack(), {"port": {"value": attr("trunk", "port_id")}}

    def locked(parent, tags, **properties):
        return {"trunk": trunk(parent, tags, at, admin_state_up=False, **properties)}

    crash_then_down(stack, hot(locked("p", {"a": 10})), "POST .*/trunks$")
    assert named_after(stack, TRUNKS) == []

    survive(stack, locked("p", {"a": 10}, description="ours"), outputs=outputs)
    first = the_only(stack, TRUNKS, "trunk")
    assert picked(first, "description", "admin_state_up") == ["ours", False]
    assert (carried(first), stack.outputs()) == ({at("a"): 10}, {"port": at("p")})

    survive(stack, locked("p", {"a": 11, "b": 10}, name=f"{stack.name}-t"))
    found = the_only(stack, TRUNKS, "trunk")
    assert picked(found, "id", "name", "description", "admin_state_up") == [first["id"], f"{stack.name}-t", "", False]
    assert carried(found) == {at("a"): 11, at("b"): 10}

    roll_back(stack, locked("q", {"a": 12}))
    found = the_only(stack, TRUNKS, "trunk")
    assert (found["id"], found["admin_state_up"], carried(found)) == (first["id"], False, {at("a"): 11, at("b"): 10})

    survive(stack, locked("q", {"a": 12, "b": 13}), outputs=outputs)
    found = the_only(stack, TRUNKS, "trunk")
    assert (carried(found), stack.outputs()) == ({at("a"): 12, at("b"): 13}, {"port": at("q")})

    # Container networking adds sub-ports of its own.
    up(stack, {"trunk": trunk("q", {"a": 12, "b": 13}, at)})
    theirs = {"port_id": at("x"), "segmentation_type": "vlan", "segmentation_id": 99}
    world.call("network", "PUT", f"{TRUNKS.url(found['id'])}/add_subports", {"sub_ports": [theirs]})
    up(stack, locked("q", {}))
    assert carried(the_only(stack, TRUNKS, "trunk")) == {at("x"): 99}

    down_through_crashes(stack)
    assert named_after(stack, TRUNKS) == []


def test_a_server_boots_on_a_trunk_and_stays_while_a_sub_port_is_replaced(world):
    networks = [{"port": attr("trunk", "port_id")}]
    server = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=networks)
    resources = {**lan(), "parent": port(), "child": port(), "trunk": trunk("parent", {"child": 10}), "server": server}
    stack = up(world.stack(), resources)
    booted = stack.physical_id("server")

    up(stack, resources | {"other": neutron("Net"), "child": neutron("Port", network=ref("other"))})

    parent = shown(stack, PORTS, "parent")
    assert parent["device_id"] == stack.physical_id("server") == booted
    assert carried(parent["trunk_details"]) == {stack.physical_id("child"): 10}
    stack.down()
    assert named_after(stack, TRUNKS) == named_after(stack, PORTS) == []
