"""Ports."""

import pytest

from tests.internals import FLOATING_IPS, PORTS, SERVERS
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
from tests.world import attr, hot, ref


def addresses(stack, name="port"):
    return sorted(entry["ip_address"] for entry in shown(stack, PORTS, name)["fixed_ips"])


def test_a_port_waits_for_its_networks_subnets_and_follows_their_changes(world):
    outputs = {
        "address": {"value": attr("port", "fixed_ips", 0, "ip_address")},
        "dns": {"value": attr("port", "subnets", 0, "dns_nameservers")},
        "network": {"value": attr("port", "network", "id")},
    }
    stack = up(world.stack(), {"port": port(), **lan()}, outputs=outputs)
    assert stack.outputs() == {"address": addresses(stack)[0], "dns": [], "network": stack.physical_id("net")}

    up(stack, {"port": port(), **lan(dns_nameservers=["10.71.0.2"])}, outputs=outputs)

    assert stack.outputs()["dns"] == ["10.71.0.2"]
    down(stack)


def test_a_misspelt_path_into_a_ports_addresses_gets_a_warning(world):
    template = hot({**lan(), "port": port()}, outputs={"ip": {"value": attr("port", "fixed_ips", 0, "ip_adress")}})

    [warning] = world.stack().propose(template).plan.diagnostics

    assert "did you mean `ip_address`" in warning.hint


def test_removing_a_ports_properties_leaves_it_as_a_new_one_would_be(world):
    others = {**lan(), "group": neutron("SecurityGroup"), "plain": port()}
    dressed = port(
        "10.71.0.11",
        "10.71.0.12",
        security_groups=[ref("group")],
        allowed_address_pairs=[{"ip_address": "10.9.0.0/24"}],
        dns_name="web",
        tags=["a"],
        device_id="appliance",
        admin_state_up=False,
        value_specs={"extra_dhcp_opts": [{"opt_name": "tftp-server", "opt_value": "10.71.0.2"}]},
    )
    stack = up(world.stack(), {**others, "port": dressed})
    old, plain = shown(stack, PORTS, "port"), shown(stack, PORTS, "plain")
    fields = ("security_groups", "allowed_address_pairs", "dns_name", "tags", "device_id", "extra_dhcp_opts")
    assert [name for name in fields if old[name] == plain[name]] == []

    up(stack, {**others, "port": port()})

    new = shown(stack, PORTS, "port")
    assert [name for name in (*fields, "admin_state_up") if new[name] != plain[name]] == []
    assert new["id"] == old["id"]
    assert addresses(stack) in (["10.71.0.11"], ["10.71.0.12"])


def test_port_security_and_addresses_can_be_switched_off_and_on_again(world):
    stack = up(world.stack(), {**lan(), "port": port()})
    before = shown(stack, PORTS, "port")

    up(stack, {**lan(), "port": port(port_security_enabled=False, no_fixed_ips=True)})
    bare = shown(stack, PORTS, "port")
    assert (bare["port_security_enabled"], bare["security_groups"], bare["fixed_ips"]) == (False, [], [])

    up(stack, {**lan(), "port": port()})
    after = shown(stack, PORTS, "port")
    assert (after["id"], after["security_groups"]) == (before["id"], before["security_groups"])
    assert len(after["fixed_ips"]) == 1


@pytest.mark.slow
def test_a_replaced_port_hands_its_address_and_floating_ip_on_and_a_rollback_hands_them_back(world):
    def resources(**properties):
        return routed(port=port("10.71.0.40", **properties), address=floating_ip("port"))

    stack = up(world.stack(), resources())
    old = stack.physical_id("port")

    roll_back(stack, resources(mac_address="fa:16:3e:00:00:01"))
    assert (stack.physical_id("port"), addresses(stack)) == (old, ["10.71.0.40"])
    assert shown(stack, FLOATING_IPS, "address")["port_id"] == old

    up(stack, resources(mac_address="fa:16:3e:00:00:01"))
    assert addresses(stack) == ["10.71.0.40"]
    assert shown(stack, FLOATING_IPS, "address")["port_id"] == stack.physical_id("port") != old

    moved = routed(port=port("10.71.0.41", mac_address="FA-16-3E-00-00-01"), address=floating_ip("port"))
    assert {name: change["harm"] for name, change in stack.plan(hot(moved)).items()} == {"port": "interrupting"}
    up(stack, moved)
    assert shown(stack, FLOATING_IPS, "address")["fixed_ip_address"] == "10.71.0.41"
    down(stack)


def test_a_renamed_port_keeps_its_address_and_its_mac(world):
    resources = {**lan(), "port": port("10.71.0.40", mac_address="fa:16:3e:00:00:01")}
    stack = up(world.stack(), resources)

    up(stack, renamed(resources, "port", "nic"))

    assert (addresses(stack, "nic"), shown(stack, PORTS, "nic")["mac_address"]) == (["10.71.0.40"], "fa:16:3e:00:00:01")


def test_two_ports_can_swap_their_addresses(world):
    stack = up(world.stack(), {**lan(), "a": port("10.71.0.11"), "b": port("10.71.0.12")})

    up(stack, {**lan(), "a": port("10.71.0.12"), "b": port("10.71.0.11")})

    assert (addresses(stack, "a"), addresses(stack, "b")) == (["10.71.0.12"], ["10.71.0.11"])


def test_a_port_that_is_always_replaced_keeps_its_address(world):
    template = hot({**lan(), "port": port("10.71.0.40", replacement_policy="REPLACE_ALWAYS")})
    stack = world.up(template)
    old = stack.physical_id("port")

    stack.up(template)

    assert stack.physical_id("port") != old
    assert addresses(stack) == ["10.71.0.40"]


def test_a_port_that_is_still_on_a_server_is_detached_and_deleted(world):
    stack = up(world.stack(), {**lan(), "port": port()})
    id = stack.physical_id("port")
    image = world.call("image", "GET", "/images", name="cirros")["images"][0]["id"]
    request = {"name": stack.name, "imageRef": image, "flavorRef": "1", "networks": [{"port": id}]}
    server = world.run(SERVERS.create(world.cloud, request))["id"]
    try:
        while world.get(SERVERS, server)["status"] == "BUILD":
            world.sleep(0.5)
        up(stack, {**lan(), "port": port(tags=["used"])})
        assert world.get(PORTS, id)["device_id"] == server

        stack.down()

        assert world.get(PORTS, id) is None
        assert world.get(SERVERS, server)["status"] == "ACTIVE"
    finally:
        world.run(SERVERS.delete(world.cloud, server))


@pytest.mark.slow
def test_a_port_that_only_claims_to_be_on_a_server_can_be_deleted(world):
    claimed = port(device_owner="compute:nova", device_id="7f1d0c9e-0000-4000-8000-000000000000")
    stack = up(world.stack(), {**lan(), "port": claimed})
    id = stack.physical_id("port")

    stack.down()

    assert world.get(PORTS, id) is None
