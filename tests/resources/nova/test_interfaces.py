"""A server's interfaces."""

import pytest

from tests.internals import FLOATING_IPS, PORTS, SERVERS
from tests.world import attr, hot, ref, resource

NET, SUBNET, GIVEN = {"network": ref("net")}, {"subnet": ref("subnet")}, {"port": ref("port")}
FAILING = resource("OS::Heat::TestResource", depends_on="web", fail=True)


def installation(networks, more=None, **properties):
    resources = {
        "web": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=networks, **properties),
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.64.0.0/24"),
        "port": resource("OS::Neutron::Port", network=ref("net"), fixed_ips=[{"ip_address": "10.64.0.40"}]),
    }
    return hot(resources | (more or {}), outputs={"addresses": {"value": attr("web", "addresses", ref("net"))}})


def alone(networks):
    return hot({"web": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=networks)})


def ports(world, stack):
    return {port["id"]: port for port in world.list(PORTS, device_id=stack.physical_id("web"))}


def addresses(world, stack):
    return {entry["ip_address"] for port in ports(world, stack).values() for entry in port["fixed_ips"]}


def test_dropping_interfaces_deletes_the_ports_that_were_made_and_spares_the_given_one(world):
    stack = world.up(installation([{"network": "private"}, GIVEN, SUBNET, NET]))
    net = stack.physical_id("net")
    [private] = [id for id, port in ports(world, stack).items() if port["network_id"] != net]
    assert len(stack.outputs()["addresses"]) == 3
    assert stack.plan(installation([{"network": "private"}]))["web"]["harm"] == "interrupting"

    stack.up(installation([{"network": "private"}]))

    assert list(ports(world, stack)) == [private]
    left = [(port["id"], port["device_id"]) for port in world.list(PORTS, network_id=net)]
    assert left == [(stack.physical_id("port"), "")]
    stack.down()
    assert world.added_objects() == []


def test_saying_the_same_in_other_words_keeps_every_port_in_its_place(world):
    stack = world.up(installation([NET, NET | {"fixed_ip": "10.64.0.33"}, SUBNET]))
    first, _, third = before = stack.outputs()["addresses"]

    for networks in (
        [SUBNET, NET, NET | SUBNET],
        [NET, {"uuid": ref("net"), "fixed_ip": third["addr"]}, {"port": first["port"]}],
    ):
        stack.up(installation(networks))
        assert [each["port"] for each in stack.outputs()["addresses"]] == [each["port"] for each in before]


def test_added_interfaces_get_the_servers_security_groups_and_disturb_nothing(world):
    group = {"group": resource("OS::Neutron::SecurityGroup")}
    stack = world.up(installation([NET], group, security_groups=[ref("group")]))
    [first] = ports(world, stack)
    more = installation(
        [NET | {"fixed_ip": "10.64.0.50"}, NET, SUBNET | {"tag": "data"}], group, security_groups=[ref("group")]
    )
    assert stack.plan(more)["web"]["harm"] == "harmless"

    stack.up(more)

    assert stack.outputs()["addresses"][0]["port"] == first
    assert "10.64.0.50" in addresses(world, stack)
    assert [port["security_groups"] for port in ports(world, stack).values()] == [[stack.physical_id("group")]] * 3
    listed = world.call("compute", "GET", f"/servers/{stack.physical_id('web')}/os-interface", version="2.70")
    assert sorted(each["tag"] or "" for each in listed["interfaceAttachments"]) == ["", "", "data"]
    assert stack.actions(more) == {}


def test_extra_properties_change_on_the_same_port_and_go_back_when_removed(world):
    def with_extras(**extras):
        stack.up(alone([{"network": "private", "port_extra_properties": extras or None}]))
        [port] = ports(world, stack).values()
        pairs = [each["ip_address"] for each in port["allowed_address_pairs"]]
        return port["id"], port["port_security_enabled"], len(port["security_groups"]), pairs

    stack = world.stack()
    id, *settings = with_extras(allowed_address_pairs=[{"ip_address": "10.9.0.0/24"}])

    assert settings == [True, 1, ["10.9.0.0/24"]]
    assert with_extras(port_security_enabled=False) == (id, False, 0, [])
    assert with_extras() == (id, True, 1, [])


@pytest.mark.slow
def test_a_successor_gets_the_ports_and_addresses_and_a_rollback_gives_them_back(world):
    networks = [GIVEN, NET | {"fixed_ip": "10.64.0.41"}, SUBNET | {"fixed_ip": "10.64.0.42"}]
    wanted = {"10.64.0.40", "10.64.0.41", "10.64.0.42"}
    stack = world.up(installation(networks))
    old = stack.physical_id("web")

    stack.up(installation(networks, {"next": FAILING}, user_data="new"), rollback=True, expect="ROLLBACK_COMPLETE")
    assert (stack.physical_id("web"), addresses(world, stack)) == (old, wanted)
    assert stack.actions(installation(networks)) == {}

    stack.up(installation(networks, user_data="new"))
    assert world.get(SERVERS, old) is None
    assert addresses(world, stack) == wanted
    stack.down()
    assert world.added_objects() == []


def test_a_floating_ip_follows_its_interface_to_a_successor_and_is_freed_when_dropped(world):
    def template(user_data, **interface):
        networks = [{"network": "private", **interface}]
        web = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=networks, user_data=user_data)
        outputs = {"addresses": {"value": attr("web", "networks", "private")}}
        return hot({"ip": resource("OS::Neutron::FloatingIP", floating_network="public"), "web": web}, outputs=outputs)

    def floating():
        return world.get(FLOATING_IPS, stack.physical_id("ip"))

    stack = world.up(template("one", floating_ip=ref("ip")))
    assert stack.outputs()["addresses"] == [floating()["fixed_ip_address"], floating()["floating_ip_address"]]

    stack.up(template("two", floating_ip=ref("ip")))
    [port] = ports(world, stack)
    assert floating()["port_id"] == port

    stack.up(template("two"))
    assert (floating()["port_id"], list(ports(world, stack))) == (None, [port])


def test_a_servers_addresses_follow_those_of_its_port(world):
    stack = world.up(installation([GIVEN]))
    moved = resource("OS::Neutron::Port", network=ref("net"), fixed_ips=[{"ip_address": "10.64.0.60"}])

    stack.up(installation([GIVEN], {"port": moved}))

    assert [each["addr"] for each in stack.outputs()["addresses"]] == ["10.64.0.60"]


def test_a_port_that_someone_else_attached_is_left_alone(world):
    world.is_meddled_with = True
    stack = world.up(installation([NET]))
    port = stack.physical_id("port")
    attachment = {"interfaceAttachment": {"port_id": port}}
    world.call("compute", "POST", f"/servers/{stack.physical_id('web')}/os-interface", attachment)

    stack.up(installation([{"allocate_network": "none"}]))

    assert list(ports(world, stack)) == [port]


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("default", [None, [], [{"allocate_network": "auto"}]])
def test_a_server_that_names_no_network_joins_the_only_one(world, sandbox, default):
    stack = world.up(alone(default))
    [first] = ports(world, stack)
    assert list(ports(world, stack.up(alone([{"network": "private"}])))) == [first]
    assert list(ports(world, stack.up(alone(default)))) == [first]

    assert ports(world, stack.up(alone([{"allocate_network": "none"}]))) == {}
    assert len(ports(world, stack.up(alone(default)))) == 1
    stack.down()
    assert world.added_objects() == []


def test_a_server_that_names_no_network_fails_where_there_are_several(world):
    world.up(hot({"net": resource("OS::Neutron::Net")}))

    stack = world.up(alone(None), expect="CREATE_FAILED")

    assert "Multiple possible networks" in stack.reason


def test_a_server_in_error_goes_early_so_that_its_successor_can_have_its_port(admin_world):
    stack = admin_world.up(installation([GIVEN]))
    old = stack.physical_id("web")
    admin_world.call("compute", "POST", f"/servers/{old}/action", {"os-resetState": {"state": "error"}})

    stack.up(installation([GIVEN], user_data="new"))

    assert admin_world.get(SERVERS, old) is None
    assert list(ports(admin_world, stack)) == [stack.physical_id("port")]
