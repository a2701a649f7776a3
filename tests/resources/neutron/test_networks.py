"""Networks and subnets."""

import pytest

from calor.cloud.collection import neutron as collection
from tests.internals import NETWORKS, PORTS, SUBNETS
from tests.resources.neutron.templates import down, lan, neutron, port, renamed, roll_back, shown, up
from tests.world import attr, hot, ref


def picked(found, *names):
    return [found[name] for name in names]


def test_a_network_is_updated_in_place_and_removed_properties_return_to_their_defaults(world):
    fields = ("name", "admin_state_up", "port_security_enabled", "dns_domain", "tags", "mtu", "description")
    stack = up(world.stack(), {"net": neutron("Net")}, outputs={"mtu": {"value": attr("net", "mtu")}})
    plain = shown(stack, NETWORKS, "net")
    dressed = neutron(
        "Net",
        name=f"{stack.name}-lan",
        admin_state_up=False,
        port_security_enabled=False,
        dns_domain="example.org.",
        tags=["a"],
        value_specs={"mtu": 1300, "description": "ours"},
    )

    up(stack, {"net": dressed}, outputs={"mtu": {"value": attr("net", "mtu")}})
    wanted = [f"{stack.name}-lan", False, False, "example.org.", ["a"], 1300, "ours"]
    assert picked(shown(stack, NETWORKS, "net"), *fields) == wanted
    assert stack.outputs() == {"mtu": 1300}

    up(stack, {"net": neutron("Net")})
    assert picked(shown(stack, NETWORKS, "net"), "id", *fields) == [*picked(plain, "id", *fields[:-1]), ""]
    down(stack)


def test_a_rollback_undoes_tags_and_value_specs(world):
    stack = up(world.stack(), {"net": neutron("Net", tags=["a"], value_specs={"description": "ours"})})
    before = picked(shown(stack, NETWORKS, "net"), "tags", "mtu", "description")

    roll_back(stack, {"net": neutron("Net", tags=["b"], value_specs={"mtu": 1300})})

    assert picked(shown(stack, NETWORKS, "net"), "tags", "mtu", "description") == before
    assert before[2] == "ours"


@pytest.mark.parametrize("mtus", [[None, 1300, 1350, None], [1300, None, 1350, None], [0, 1300, 0], [0, 1300, "0"]])
def test_the_mtu_of_a_network_with_a_subnet_can_be_removed_and_rolled_back(world, mtus):
    def template(mtu):
        net = neutron("Net", value_specs={} if mtu is None else {"mtu": mtu})
        return {"net": net, "subnet": neutron("Subnet", network=ref("net"), cidr="10.61.0.0/24")}

    stack = up(world.stack(), template(mtus[0]))
    first = shown(stack, NETWORKS, "net")["mtu"]

    for mtu in mtus[1:]:
        up(stack, template(mtu))
        assert shown(stack, NETWORKS, "net")["mtu"] == (int(mtu or 0) or first)
    world.run(NETWORKS.update(world.cloud, shown(stack, NETWORKS, "net")["id"], {"mtu": 1390}))
    world.is_meddled_with = True
    roll_back(stack, template(1400))
    assert shown(stack, NETWORKS, "net")["mtu"] == 1390
    down(stack)


@pytest.mark.parametrize("then", [[None], [1300, None]])
def test_an_mtu_that_was_set_by_hand_after_neutron_refused_the_templates_stays(world, then):
    def template(mtu):
        net = neutron("Net", value_specs={"mtu": mtu} if mtu else {})
        return {"net": net, "subnet": neutron("Subnet", network=ref("net"), cidr="10.61.0.0/24")}

    stack = up(world.stack(), template(None))
    stack.up(hot(template(20)), expect="UPDATE_FAILED")
    world.run(NETWORKS.update(world.cloud, shown(stack, NETWORKS, "net")["id"], {"mtu": 1390}))
    world.is_meddled_with = True

    for mtu in then:
        up(stack, template(mtu))

    assert shown(stack, NETWORKS, "net")["mtu"] == 1390


def test_a_network_does_not_return_to_an_mtu_that_is_too_small_for_its_new_subnet(world):
    def template(mtu, cidr="10.61.0.0/24"):
        subnet = neutron("Subnet", network=ref("net"), cidr=cidr, ip_version=6 if ":" in cidr else 4)
        return {"net": neutron("Net", value_specs={"mtu": mtu} if mtu else {}), "subnet": subnet}

    stack = world.stack()
    for each in (template(1200), template(None), template(1400), template(1400, "fd61::/64")):
        up(stack, each)

    assert shown(up(stack, template(None, "fd61::/64")), NETWORKS, "net")["mtu"] == 1400
    down(stack)


def test_a_networks_subnets_are_read_after_they_exist(world):
    outputs = {name: {"value": attr("net", name)} for name in ("subnets", "segments")}
    stack = up(world.stack(), lan(), outputs=outputs)

    assert stack.outputs() == {"subnets": [stack.physical_id("subnet")], "segments": []}


def test_a_renamed_provider_network_takes_over_its_segment(admin_world):
    resources = {
        "net": neutron("ProviderNet", network_type="vxlan", segmentation_id=71071, shared=False),
        "subnet": lan()["subnet"],
    }
    stack = up(admin_world.stack(), resources, outputs={"segments": {"value": attr("net", "segments")}})
    assert [each["segmentation_id"] for each in stack.outputs()["segments"]] == [71071]
    old = stack.physical_id("net")

    resources["net"]["properties"]["tags"] = ["wan"]
    up(stack, resources)
    assert picked(shown(stack, NETWORKS, "net"), "id", "tags") == [old, ["wan"]]

    up(stack, renamed(resources, "net", "wan"))
    assert shown(stack, NETWORKS, "wan")["provider:segmentation_id"] == 71071
    assert admin_world.get(NETWORKS, old) is None

    resources["net"]["properties"]["network_type"] = "gre"
    assert "cannot change network_type" in stack.errors(hot(renamed(resources, "net", "wan")))[0]
    down(stack)


def test_a_qos_policy_is_given_by_name_and_taken_off_again(admin_world):
    policies, stack = collection("policies", "/qos/policies", "policy"), admin_world.stack()
    policy = admin_world.run(policies.create(admin_world.cloud, {"name": stack.name}))
    try:
        up(stack, {"net": neutron("Net", qos_policy=stack.name), "port": port(qos_policy=stack.name)})
        users = [(NETWORKS, "net"), (PORTS, "port")]
        assert [shown(stack, *user)["qos_policy_id"] for user in users] == [policy["id"]] * 2

        up(stack, {"net": neutron("Net"), "port": port()})
        assert [shown(stack, *user)["qos_policy_id"] for user in users] == [None] * 2
    finally:
        stack.down()
        admin_world.run(policies.delete(admin_world.cloud, policy["id"]))


def test_a_subnet_loses_the_gateway_and_pools_that_its_template_stops_stating(world):
    pools = [{"start": "10.71.0.10", "end": "10.71.0.250"}]
    routes = [{"destination": "10.9.0.0/16", "nexthop": "10.71.0.5"}]
    fields = ("gateway_ip", "allocation_pools", "host_routes", "dns_nameservers")
    stated = dict(zip(fields, ("10.71.0.5", pools, routes, ["10.71.0.2"]), strict=True))
    stack = up(world.stack(), lan(**stated))
    old = shown(stack, SUBNETS, "subnet")
    assert picked(old, *fields) == list(stated.values())

    up(stack, lan())

    assert picked(shown(stack, SUBNETS, "subnet"), "id", *fields) == [old["id"], None, [], [], []]


def test_a_rollback_brings_back_the_gateway_and_pools_that_neutron_chose(world):
    stack = up(world.stack(), lan())
    before = picked(shown(stack, SUBNETS, "subnet"), "gateway_ip", "allocation_pools")

    roll_back(stack, lan(gateway_ip="10.71.0.9", allocation_pools=[{"start": "10.71.0.10", "end": "10.71.0.20"}]))
    assert picked(shown(stack, SUBNETS, "subnet"), "gateway_ip", "allocation_pools") == before

    up(stack, lan(gateway_ip="10.71.0.254"))
    assert shown(stack, SUBNETS, "subnet")["allocation_pools"] == [{"start": "10.71.0.1", "end": "10.71.0.253"}]


def test_a_null_gateway_means_none(world):
    assert shown(up(world.stack(), lan(gateway_ip=None)), SUBNETS, "subnet")["gateway_ip"] is None


@pytest.mark.slow
def test_the_new_spelling_of_a_property_changes_nothing(world):
    old_spelling = {**lan(), "subnet": neutron("Subnet", network_id=ref("net"), cidr="10.71.0.0/24")}

    assert up(world.stack(), old_spelling).actions(hot(lan())) == {}


@pytest.mark.slow
def test_a_subnet_can_be_renamed_with_its_block_or_replaced_by_another_block(world):
    stack = up(world.stack(), lan())

    up(stack, renamed(lan(), "subnet", "block"))
    assert shown(stack, NETWORKS, "net")["subnets"] == [stack.physical_id("block")]

    up(stack, renamed(lan(cidr="10.72.0.0/24"), "subnet", "block"))
    assert [each["cidr"] for each in world.list(SUBNETS, network_id=stack.physical_id("net"))] == ["10.72.0.0/24"]
    down(stack)


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        (neutron("Net", value_specs={"shared": True}), "shared not allowed in value_specs"),
        (neutron("ProviderNet", network_type="flat", segmentation_id=5), "segmentation_id not allowed"),
        (neutron("Subnet", network="private"), "subnetpool, cidr"),
        (neutron("Subnet", network="private", cidr="10.1.0.0/24", prefixlen=24), "prefixlen, cidr"),
        (neutron("Subnet", network="private", cidr="10.1.0.0/24", gateway_ip="first"), "not an IP address"),
        (neutron("Subnet", network="private", cidr="10.1.0.0/24", ipv6_ra_mode="slaac"), "not supported for ipv4"),
        (neutron("Port", network="private", no_fixed_ips=True, fixed_ips=[{"ip_address": "10.0.0.9"}]), "same time"),
        (neutron("Router", l3_agent_ids=["a", "b"]), "only one L3 agent"),
        (neutron("Router", ha=True, distributed=True), "distributed, ha"),
        (neutron("RouterInterface", router="router1"), "subnet, port"),
        (neutron("FloatingIP", floating_network="public", fixed_ip_address="10.0.0.9"), "without port_id"),
        (neutron("SecurityGroup", name="default"), "cannot be named"),
        (neutron("SecurityGroupRule", security_group="default", port_range_min=9, port_range_max=8), "greater"),
    ],
)
@pytest.mark.quick_cases(5)
def test_properties_that_cannot_go_together_are_refused_before_anything_is_made(world, wrong, complaint):
    [error] = world.stack().errors(hot({"wrong": wrong}))

    assert complaint in error
