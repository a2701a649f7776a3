"""Networks on clouds where Neutron or Octavia keeps ports of its own in them: OVN, and distributed routers."""

import pytest

from tests.crashing import down_through_crashes, up_through_crashes
from tests.internals import PORTS
from tests.resources.test_octavia import balanced
from tests.world import attr, hot, ref, resource, under

OVN = {"lb": {"provider": "ovn"}, "listener": {"protocol": "TCP"}, "monitor": {"type": "TCP"}}
OVN["pool"] = {"protocol": "TCP", "lb_algorithm": "SOURCE_IP_PORT"}


def routed(cidr="10.62.0.0/24", through_port=False, **port):
    target = {"port": ref("port")} if through_port else {"subnet": ref("subnet")}
    resources = {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr=cidr),
        "router": resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
        "link": resource("OS::Neutron::RouterInterface", router=ref("router"), **target),
    }
    if through_port:
        resources["port"] = resource("OS::Neutron::Port", network=ref("net"), **port)
    return hot(resources)


def owners(world, stack):
    return sorted(each["device_owner"] for each in world.list(PORTS, network_id=stack.physical_id("net")))


@under("dvr")
@pytest.mark.parametrize("fault", ["lost_reply", "error_after", "late"])
def test_a_lost_reply_finds_a_distributed_routers_interface_and_not_its_snat_port(world, fault):
    world.sandbox.faults.once("PUT", "add_router_interface", fault)

    stack = world.up(routed())

    assert owners(world, stack) == [
        "network:dhcp",
        "network:router_centralized_snat",
        "network:router_interface_distributed",
    ]
    stack.down()
    assert world.added_objects() == []


@under("dvr", "ovn")
@pytest.mark.slow
def test_a_routed_subnet_is_replaced_and_deleted_through_crashes_with_no_warning(world):
    stack = up_through_crashes(world.stack(), routed())
    up_through_crashes(stack, routed("10.63.0.0/24"))

    assert stack.drift()["resources"] == []
    assert not stack.propose_deletion().plan.errors
    down_through_crashes(stack)
    assert world.added_objects() == []


@under("dvr")
@pytest.mark.slow
def test_an_adopted_interface_of_a_distributed_router_is_handed_to_its_successor(world):
    old = world.up(routed())
    ids = {name: each["physical_id"] for name, each in old.resources().items()}
    old.down(abandon=True)

    stack = world.up(routed(), imports=ids)
    before = {each["id"] for each in world.list(PORTS, device_id=ids["router"])}
    renamed = routed()
    renamed["resources"]["renamed"] = renamed["resources"].pop("link")
    stack.up(renamed)

    assert {each["id"] for each in world.list(PORTS, device_id=ids["router"])} == before


@under("dvr")
@pytest.mark.slow
def test_a_port_on_a_distributed_router_says_why_it_keeps_its_address(world):
    stack = world.up(routed(through_port=True, fixed_ips=[{"ip_address": "10.62.0.200"}]))

    stack.up(routed(through_port=True, fixed_ips=[{"ip_address": "10.62.0.201"}]), expect="UPDATE_FAILED")

    assert "is on a router" in stack.reason


@under("ovn")
def test_a_stacks_own_ovn_load_balancer_is_no_outside_user_of_its_network(world):
    stack = world.up(balanced("lb", "listener", "pool", "member", "monitor", **OVN))
    assert owners(world, stack) == ["", "network:distributed", "ovn-lb-hm:distributed"]

    stack.down()

    assert world.added_objects() == []


@under("ovn")
@pytest.mark.slow
def test_nor_is_one_that_failed_before_its_port_was_known(world):
    world.sandbox.faults.break_next("loadbalancers")

    world.up(balanced("lb", lb=OVN["lb"]), expect="CREATE_FAILED").down()

    assert world.added_objects() == []


@under("ovn")
@pytest.mark.slow
def test_another_stacks_ovn_load_balancer_is_named_as_what_it_is(world):
    template = balanced("lb", lb=OVN["lb"])
    lb = template["resources"].pop("lb")
    home = world.up(template)
    lb["properties"]["vip_subnet"] = home.physical_id("subnet")
    visitor = world.up(hot({"lb": lb}, outputs={"port": {"value": attr("lb", "vip_port_id")}}))

    errors = str([str(each) for each in home.propose_deletion().plan.errors])

    assert "load balancer" in errors and visitor.outputs()["port"] not in errors


@under("ovn")
def test_what_the_ovn_provider_cannot_do_fails_at_once_with_its_reason(world):
    stack = world.up(balanced("lb", "listener", lb=OVN["lb"]), expect="CREATE_FAILED")

    assert "does not support a requested option" in stack.reason
    assert [status for _, _, status in world.sandbox.requests].count(501) == 1


@under("ovn")
def test_a_port_that_neutron_adds_and_removes_itself_is_not_imported(world):
    network = world.up(routed()).physical_id("net")
    [port] = world.list(PORTS, network_id=network, device_owner="network:distributed")

    template = hot({"port": resource("OS::Neutron::Port", network=network)})
    [error] = world.stack().errors(template, imports={"port": port["id"]})

    assert "Neutron itself adds and removes" in error
