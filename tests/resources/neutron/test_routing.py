"""Routers, their interfaces and gateways, and floating IPs."""

import pytest

from tests.internals import FLOATING_IPS, NETWORKS, PORTS, ROUTERS
from tests.resources.neutron.templates import (
    down,
    floating_ip,
    lan,
    neutron,
    port,
    renamed,
    roll_back,
    routed,
    shown,
    up,
)
from tests.world import attr, hot, ref, resource


def reachable():
    return routed(port=port("10.71.0.40"), address=floating_ip("port"))


def association(port, address="address"):
    return neutron("FloatingIPAssociation", floatingip_id=ref(address), port_id=ref(port))


def binding(stack, name="address"):
    found = shown(stack, FLOATING_IPS, name)
    return found["port_id"], found["router_id"]


def interfaces(stack, router="router"):
    ports = stack.world.list(PORTS, device_id=stack.physical_id(router), device_owner="network:router_interface")
    return [(each["id"], each["tags"]) for each in ports]


def test_a_floating_ip_comes_after_its_route_and_goes_before_it(world):
    stack = up(world.stack(), reachable(), outputs={"fixed": {"value": attr("address", "fixed_ip_address")}})
    assert stack.outputs() == {"fixed": "10.71.0.40"}
    assert stack.physical_id("uplink") == f"{stack.physical_id('router')}:subnet_id={stack.physical_id('subnet')}"

    down(stack)

    events = stack.events()
    assert events.index(("uplink", "CREATE_COMPLETE")) < events.index(("address", "CREATE_IN_PROGRESS"))
    assert events.index(("address", "DELETE_COMPLETE")) < events.index(("uplink", "DELETE_IN_PROGRESS"))


def test_a_router_gains_and_loses_its_gateway_in_place(world):
    stack = up(world.stack(), {"router": neutron("Router")})
    id, [public] = stack.physical_id("router"), world.list(NETWORKS, name="public")
    connected = {"router": neutron("Router", external_gateway_info={"network": "public"}, tags=["edge"])}
    assert stack.plan(hot(connected))["router"]["harm"] == "harmless"

    up(stack, connected, outputs={"out": {"value": attr("router", "external_gateway_info", "network_id")}})
    assert (stack.outputs(), world.get(ROUTERS, id)["tags"]) == ({"out": public["id"]}, ["edge"])
    assert stack.plan(hot({"router": neutron("Router")}))["router"]["harm"] == "interrupting"

    up(stack, {"router": neutron("Router")})
    assert [world.get(ROUTERS, id)[name] for name in ("external_gateway_info", "tags")] == [None, []]


def test_renaming_a_router_interface_never_cuts_the_connection(world):
    stack = up(world.stack(), reachable())
    before = interfaces(stack), binding(stack)

    roll_back(stack, renamed(reachable(), "uplink", "leg"))
    assert (interfaces(stack), binding(stack)) == before

    up(stack, renamed(reachable(), "uplink", "leg"))
    assert (interfaces(stack), binding(stack)) == before
    down(stack)


def test_a_replaced_router_takes_over_the_subnet_and_its_floating_ips(world):
    stack = up(world.stack(), reachable())
    before = binding(stack)

    roll_back(stack, renamed(reachable(), "router", "edge"))
    assert binding(stack) == before

    up(stack, renamed(reachable(), "router", "edge"))
    assert binding(stack) == (stack.physical_id("port"), stack.physical_id("edge"))
    assert world.get(ROUTERS, before[1]) is None
    down(stack)


def test_a_routed_network_can_give_way_to_one_with_the_same_block(world):
    stack = up(world.stack(), reachable())
    before = binding(stack)

    roll_back(stack, renamed(reachable(), "net", "lan"))
    assert binding(stack) == before

    up(stack, renamed(reachable(), "net", "lan"))
    assert binding(stack) == (stack.physical_id("port"), before[1]) != before
    down(stack)


def test_an_interface_that_once_changed_routers_can_still_be_rolled_back_to(world, sandbox):
    moved = renamed(reachable(), "router", "edge")
    stack = up(up(world.stack(), reachable()), moved)
    before = binding(stack)

    roll_back(stack, renamed(moved, "net", "lan"))

    assert binding(stack) == before


def test_a_router_can_use_a_given_port_but_neither_the_port_nor_its_address_can_move(world):
    resources = {
        **lan(),
        "leg": port("10.71.0.9"),
        "router": neutron("Router"),
        "uplink": neutron("RouterInterface", router_id=ref("router"), port_id=ref("leg")),
    }
    stack = up(world.stack(), resources)
    assert stack.physical_id("uplink") == f"{stack.physical_id('router')}:port_id={stack.physical_id('leg')}"
    assert "cannot move to another router" in stack.errors(hot(renamed(resources, "router", "edge")))[0]

    up(stack, renamed(resources, "uplink", "link"))
    assert interfaces(stack) == [(stack.physical_id("leg"), [])]

    before = interfaces(stack)
    stack.up(hot(renamed(resources, "leg", "nic")), rollback=True, expect="ROLLBACK_COMPLETE")
    assert interfaces(stack) == before
    down(stack)


@pytest.mark.slow
def test_a_gateway_survives_a_rename_and_a_move_into_its_router(world):
    gateway = neutron("RouterGateway", router_id=ref("router"), network_id="public")
    separate = {**reachable(), "router": neutron("Router"), "gateway": gateway}
    stack = up(world.stack(), separate)
    before = shown(stack, ROUTERS, "router")["external_gateway_info"]
    assert stack.physical_id("gateway") == f"{stack.physical_id('router')}:{before['network_id']}"

    for step, resources in [
        (roll_back, renamed(separate, "gateway", "exit")),
        (up, renamed(separate, "gateway", "exit")),
        (roll_back, reachable()),
        (up, reachable()),
    ]:
        router = shown(step(stack, resources), ROUTERS, "router")
        assert (router["external_gateway_info"], router["tags"]) == (before, [])
    down(stack)


def test_removing_a_gateway_resource_clears_the_gateway(world):
    gateway = neutron("RouterGateway", router_id=ref("router"), network="public")
    stack = up(world.stack(), {"router": neutron("Router"), "gateway": gateway})

    up(stack, {"router": neutron("Router")})

    assert shown(stack, ROUTERS, "router")["external_gateway_info"] is None


def test_a_floating_ip_moves_between_ports_and_hands_its_port_to_a_successor(world):
    ports = routed(a=port(), b=port())
    stack = up(world.stack(), {**ports, "address": floating_ip("a")})
    id, a, b = (stack.physical_id(name) for name in ("address", "a", "b"))

    up(stack, {**ports, "address": floating_ip("b")})
    assert world.get(FLOATING_IPS, id)["port_id"] == b

    roll_back(stack, {**ports, "other": floating_ip("b")})
    assert world.get(FLOATING_IPS, id)["port_id"] == b

    up(stack, {**ports, "address": floating_ip(), "other": floating_ip("b"), "third": floating_ip("a")})
    assert [binding(stack, name)[0] for name in ("address", "other", "third")] == [None, b, a]

    named = floating_ip(dns_name="www", dns_domain="example.org.")
    assert "cannot change dns_" in stack.errors(hot({**ports, "address": named}))[0]
    down(stack)


def test_an_association_that_gives_way_never_undoes_its_successor(world):
    parts = routed(a=port(), b=port(), address=floating_ip(), spare=floating_ip())
    stack = up(world.stack(), {**parts, "link": association("a")})
    a, b = stack.physical_id("a"), stack.physical_id("b")

    for step, change, bound in [
        (up, {"tie": association("a")}, [a, None]),
        (roll_back, {"link": association("b")}, [a, None]),
        (up, {"tie": association("b", "spare")}, [None, b]),
        (up, {"spare": floating_ip("b")}, [None, b]),
        (up, {"tie": association("b", "spare")}, [None, b]),
        (up, {}, [None, None]),
    ]:
        step(stack, {**parts, **change})
        assert [binding(stack, name)[0] for name in ("address", "spare")] == bound
    down(stack)


def test_novas_floating_ip_types_work_through_neutron(world):
    server = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"port": ref("port")}])
    parts = routed(port=port(), server=server, address=resource("OS::Nova::FloatingIP", pool="public"))
    link = resource("OS::Nova::FloatingIPAssociation", floating_ip=ref("address"), server_id=ref("server"))
    outputs = {name: {"value": attr("address", name)} for name in ("ip", "pool")}

    stack = up(world.stack(), {**parts, "link": link}, outputs=outputs)
    found = shown(stack, FLOATING_IPS, "address")
    assert stack.outputs() == {"ip": found["floating_ip_address"], "pool": found["floating_network_id"]}
    assert found["port_id"] == stack.physical_id("port")

    up(stack, {**parts, "tie": link})
    assert binding(stack)[0] == stack.physical_id("port")
    down(stack)


def test_novas_floating_ip_needs_no_pool_where_there_is_one_external_network(world, sandbox):
    stack = up(world.stack(), {"address": resource("OS::Nova::FloatingIP")})

    assert shown(stack, FLOATING_IPS, "address")["floating_ip_address"].startswith("203.0.113.")


def test_a_stack_whose_objects_are_gone_already_can_be_deleted(world):
    stack = up(world.stack(), routed(port=port(), address=floating_ip(), link=association("port")))
    ids = {name: each["physical_id"] for name, each in stack.resources().items()}
    world.run(FLOATING_IPS.delete(world.cloud, ids["address"]))
    world.call("network", "PUT", f"/routers/{ids['router']}/remove_router_interface", {"subnet_id": ids["subnet"]})
    for collection, name in [(ROUTERS, "router"), (PORTS, "port"), (NETWORKS, "net")]:
        world.run(collection.delete(world.cloud, ids[name]))

    assert stack.down().status == "DELETE_COMPLETE"


@pytest.mark.parametrize("fault", ["lost_reply", "late", "error_after", "timeout"])
@pytest.mark.quick_cases(2)
def test_nothing_is_made_twice_when_a_reply_is_lost(world, sandbox, fault):
    rule = neutron("SecurityGroupRule", security_group=ref("spare"), port_range_min=1, port_range_max=65535)
    group = neutron("SecurityGroup", description="ours", rules=[{"protocol": "icmp", "ethertype": "IPv6"}])
    template = hot({**reachable(), "group": group, "spare": neutron("SecurityGroup"), "rule": rule})
    calm = world.up(template)
    kinds = [kind for kind, _ in world.added_objects()]
    down(calm)
    for path in ("networks", "subnets", "ports", "routers", "floatingips", *["security-group(s|-rules)"] * 5):
        sandbox.faults.once("POST", f"/{path}$", fault)
    sandbox.faults.once("PUT", "/add_router_interface$", fault)

    stack = world.up(template)

    world.sleep(60)
    assert sandbox.faults.injected[fault] >= 10
    assert [kind for kind, _ in world.added_objects()] == kinds
    down(stack)
