"""What a plan says of Neutron's extensions before any service is asked to act."""

import pytest

from calor.resources.neutron.extra_routes import ExtraRouteSet
from calor.resources.neutron.subnet_pool import SubnetPool
from calor.resources.neutron.trunk import Trunk
from calor.template.diagnostics import Invalid
from calor.template.values import Unknown
from calor.types.schema import IN_PLACE, INTERRUPTS
from tests.resources.neutron.templates import neutron, port, routed
from tests.world import hot, ref


def segment(kind, **properties):
    return neutron("Segment", network=ref("net"), network_type=kind, **properties)


def tagged(port, tag):
    return {"port": port, "segmentation_type": "vlan", "segmentation_id": tag}


def trunk(*sub_ports):
    return neutron("Trunk", port=ref("a"), sub_ports=list(sub_ports))


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (neutron("SubnetPool", prefixes=["10.0.0.0/8", "fd00::/8"]), "both IPv4 and IPv6"),
        (neutron("SubnetPool", prefixes=["10.0.0.0"]), "CIDR notation"),
        (neutron("SubnetPool", prefixes=["10.0.0.0/8"], min_prefixlen=26, max_prefixlen=24), "Illegal prefix bounds"),
        (segment("flat"), "physical_network is required"),
        (segment("vlan", physical_network="public"), "segmentation_id is required"),
        (segment("vlan", physical_network="public", segmentation_id=4095), "at most 4094"),
        (segment("vxlan", physical_network="public"), "physical_network not allowed"),
        (trunk(tagged(ref("b"), 7), tagged(ref("c"), 7)), "same segmentation_id twice"),
        (neutron("ExtraRoute", router_id=ref("router"), destination="there", nexthop="10.71.0.9"), "destination is"),
        (neutron("ExtraRouteSet", router=ref("router"), routes=[{"destination": "10.0.0.0/8"}]), "nexthop not"),
        (neutron("MeteringRule", metering_label_id="x", remote_ip_prefix="all"), "remote_ip_prefix is not"),
        (
            neutron(
                "RBACPolicy", object_type="subnetpool", object_id="x", action="access_as_external", target_tenant="*"
            ),
            "Invalid action",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_mistake_is_refused_in_the_plan(world, mistake, complaint):
    errors = world.stack().errors(hot(routed(a=port(), b=port(), c=port(), mistake=mistake)))

    [error] = [each for each in errors if "needs Neutron's" not in each]  # The sandbox has no trunks or metering.
    assert complaint in error


def test_the_plan_has_the_order_that_neutron_needs_and_templates_leave_unsaid(world):
    resources = routed(
        policy=neutron("QoSPolicy"),
        floor=neutron("QoSMinimumBandwidthRule", policy=ref("policy"), min_kbps=100),
        port=port(qos_policy=ref("policy")),
        segment=segment("vxlan"),
        routes=neutron("ExtraRouteSet", router=ref("router")),
    )

    changes = world.stack().propose(hot(resources)).plan.changes

    assert {"floor", "segment"} <= set(changes["port",].needs)
    assert "uplink" in changes["routes",].needs


def test_a_pool_may_be_split_and_grow_but_shrinks_only_by_being_replaced():
    old = {"prefixes": ["10.0.0.0/23"], "shared": False}

    for prefixes in (["10.0.1.0/24", "10.0.0.0/24"], ["10.0.0.0/16"], [Unknown("a block")]):
        assert SubnetPool().effect("prefixes", old, old | {"prefixes": prefixes}) == IN_PLACE
    for prefixes in (["10.0.0.0/24"], ["fd00::/8"]):
        with pytest.raises(Invalid, match="superset"):
            SubnetPool().effect("prefixes", old, old | {"prefixes": prefixes})
    assert SubnetPool().effect("prefixes", old, {"prefixes": ["10.0.0.0/24"], "shared": True}) == IN_PLACE


@pytest.mark.parametrize(
    ("kind", "name", "entries"),
    [
        (Trunk(), "sub_ports", [tagged("a", 1), tagged("b", 2)]),
        (ExtraRouteSet(), "routes", [{"destination": f"10.{n}.0.0/16", "nexthop": "10.71.0.9"} for n in (1, 2)]),
    ],
    ids=["trunk", "routes"],
)
def test_adding_to_a_list_is_harmless_and_taking_from_it_interrupts(kind, name, entries):
    assert kind.effect(name, {name: entries[:1]}, {name: entries}) == IN_PLACE
    assert kind.effect(name, {name: entries}, {name: entries[:1]}) == INTERRUPTS
    assert kind.effect(name, {name: entries}, {name: Unknown("a list")}) == INTERRUPTS
