from unittest.mock import ANY

import pytest

from tests.crashing import up_through_crashes
from tests.engine.drift.manual_changes import BOOT, SITE, SSH, TELNET, WEB, Hand, found, installation, repair
from tests.internals import PORTS, ROUTERS, SECURITY_GROUPS
from tests.preflight.plans import Look
from tests.world import hot, ref, resource

ROUTE = {"destination": "10.9.0.0/16", "nexthop": "10.81.0.9"}


def own_port(hand, server="server"):
    [port] = hand.world.list(PORTS, device_id=hand.ids[server])
    return port


@pytest.mark.real_service
def test_changes_to_a_stacks_networking_are_found_property_by_property_and_put_back_in_place(world):
    stack = world.up(installation("net", "subnet", "group", "rule", "port", "router"))
    hand = Hand(stack)
    assert found(stack) == {}
    port, public = hand.get("port"), hand.get("router")["external_gateway_info"]["network_id"]

    hand.set("net", name="renamed", admin_state_up=False)
    hand.call("net", "PUT", "tags", {"tags": ["other"]})
    hand.set("subnet", dns_nameservers=["10.0.0.54"], host_routes=[ROUTE])
    hand.set("group", description="open")
    hand.add_rule("group", **TELNET)
    hand.remove_rule("group", **SSH)
    hand.set("port", security_groups=[], allowed_address_pairs=[{"ip_address": "10.81.0.200"}])
    hand.set("router", external_gateway_info=None)

    assert found(stack) == {
        "net": {"admin_state_up": (True, False), "name": ("lan", "renamed"), "tags": (["shop"], ["other"])},
        "subnet": {"dns_nameservers": (["10.0.0.53"], ["10.0.0.54"]), "host_routes": (None, [ROUTE])},
        "group": {
            "description": ("web", "open"),
            "rules": (["ingress IPv4 tcp 22 from anywhere"], ["ingress IPv4 tcp 23 from anywhere"]),
        },
        "port": {
            "security_groups": ([hand.ids["group"]], []),
            "allowed_address_pairs": (None, [{"ip_address": "10.81.0.200", "mac_address": port["mac_address"]}]),
        },
        "router": {"external_gateway_info": ({"network": public}, None)},
    }
    assert stack.actions(None, existing=True) == {}
    assert repair(stack) == set()
    assert {"name": "lan", "admin_state_up": True, "tags": ["shop"]}.items() <= hand.get("net").items()
    assert {"dns_nameservers": ["10.0.0.53"], "host_routes": []}.items() <= hand.get("subnet").items()
    assert hand.open_ports("group") == {22, 80}
    assert {"security_groups": [hand.ids["group"]], "allowed_address_pairs": []}.items() <= hand.get("port").items()
    assert hand.get("router")["external_gateway_info"]["network_id"] == public


@pytest.mark.real_service
def test_changes_to_a_server_and_a_volume_are_found_and_put_back_in_place(world):
    wishes = {"networks": [{"subnet": ref("subnet")}], "security_groups": [ref("group")]}
    stack = world.up(installation("net", "subnet", "group", "server", "disk", server=wishes))
    hand = Hand(stack)
    assert found(stack) == {}
    port = own_port(hand)

    hand.set("server", name="pet")
    hand.call("server", "POST", "metadata", {"metadata": {"owner": "ann"}})
    hand.call("server", "PUT", "tags", {"tags": ["keep"]})
    world.run(PORTS.update(world.cloud, port["id"], {"security_groups": []}))
    stray = hand.make(PORTS, network_id=hand.ids["net"])
    hand.call("server", "POST", "os-interface", {"interfaceAttachment": {"port_id": stray}})
    hand.set("disk", name="scratch", description="mine")
    hand.call("disk", "PUT", "metadata", {"metadata": {}})
    hand.call("disk", "POST", "action", {"os-update_readonly_flag": {"readonly": True}})

    try:
        assert found(stack) == {
            "server": {
                "name": ("web", "pet"),
                "metadata": ({"tier": 1}, {"tier": 1, "owner": "ann"}),
                "tags": (None, ["keep"]),
                "security_groups": ([hand.ids["group"]], []),
                "networks": ([], [f"port {stray}"]),
            },
            "disk": {
                "name": ("data", "scratch"),
                "description": (None, "mine"),
                "metadata": ({"backup": "daily"}, {}),
                "read_only": (None, True),
            },
        }
        assert repair(stack) == set()
        assert world.get(PORTS, stray)["device_id"] == ""  # It is somebody else's, so it is only detached.
    finally:
        world.run(PORTS.delete(world.cloud, stray))
    assert {"name": "web", "metadata": {"tier": "1"}, "tags": []}.items() <= hand.get("server").items()
    assert {"id": port["id"], "security_groups": [hand.ids["group"]]}.items() <= own_port(hand).items()
    assert hand.get("disk")["name"] == "data" and hand.get("disk")["metadata"]["backup"] == "daily"


@pytest.mark.real_service
def test_a_volume_that_was_grown_stays_so_until_the_template_catches_up(world):
    stack = world.up(installation("disk"))
    hand = Hand(stack)
    hand.call("disk", "POST", "action", {"os-extend": {"new_size": 2}})
    hand.until(lambda: (hand.get("disk")["size"], hand.get("disk")["status"]) == (2, "available"))

    [size] = stack.drift()["resources"][0]["properties"]
    assert size == {"name": "size", "recorded": 1, "actual": 2, "partial": False, "repairable": False}
    refresh = Look(stack, installation("disk"), converge=True)
    assert refresh.verdicts == [("warning", "unrepairable-drift")]
    assert refresh.apply().state == "UPDATE_COMPLETE"
    assert found(stack) == {"disk": {"size": (1, 2)}}

    assert found(stack.up(installation("disk", disk={"size": 2}))) == {}
    assert Hand(stack).ids == hand.ids


def resize(hand):
    hand.call("server", "POST", "action", {"resize": {"flavorRef": "2"}})
    hand.until(lambda: hand.get("server")["status"] == "VERIFY_RESIZE")
    hand.call("server", "POST", "action", {"confirmResize": None})
    hand.until(lambda: hand.get("server")["status"] == "ACTIVE")


def readdress(hand):
    hand.delete("binding")
    hand.set("port", fixed_ips=[{"ip_address": "10.81.0.77"}])


def add_address(hand):
    hand.set("port", fixed_ips=[*hand.get("port")["fixed_ips"], {"ip_address": "10.81.0.77"}])


def unsecure(hand):
    hand.set("port", security_groups=[], port_security_enabled=False)


def shrink_pool(hand):
    hand.set("subnet", allocation_pools=[{"start": "10.81.0.2", "end": "10.81.0.99"}])


def close_egress(hand):
    hand.remove_rule("group", direction="egress", ethertype="IPv6")


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("change", "address", "names"),
    [
        (resize, "server", {"flavor"}),
        (Hand.unplug, "server", {"networks"}),
        (readdress, "port", {"fixed_ips"}),
        (add_address, "port", {"fixed_ips"}),
        (unsecure, "port", {"port_security_enabled", "security_groups"}),
        (shrink_pool, "subnet", {"allocation_pools"}),
        (close_egress, "group", {"rules"}),
    ],
)
def test_what_a_template_leaves_to_the_cloud_or_to_another_call_is_put_back_too(world, change, address, names):
    stack = world.up(installation())
    hand = Hand(stack)

    def essentials():
        port, rules = hand.get("port"), hand.get("group")["security_group_rules"]
        kept = [port[field] for field in ("fixed_ips", "device_id", "security_groups", "port_security_enabled")]
        kept += [hand.get("server")["flavor"], hand.get("subnet")["allocation_pools"], len(rules)]
        return [*kept, hand.get("address")["port_id"]]

    before = essentials()
    change(hand)

    assert set(found(stack)[address]) == names
    assert repair(stack) <= {"binding"}
    assert essentials() == before


def test_a_floating_ip_that_was_unbound_is_bound_again(world):
    stack = world.up(
        installation("net", "subnet", "group", "port", "router", "link", "address", address={"port_id": ref("port")})
    )
    hand = Hand(stack)
    hand.set("address", port_id=None)

    assert found(stack) == {"address": {"port_id": (hand.ids["port"], None)}}
    assert repair(stack) == set() and hand.get("address")["port_id"] == hand.ids["port"]


def test_a_change_inside_a_group_is_found_and_repaired_by_its_address(world):
    stack = world.up(hot({"nets": resource("OS::Heat::ResourceGroup", count=3, resource_def=SITE["net"])}))
    Hand(stack).set("nets/1", name="odd")

    assert found(stack) == {"nets/1": {"name": ("lan", "odd")}}
    assert stack.drift()["checked"] == 3 and repair(stack) == set()


def test_the_aws_types_differ_under_their_own_names(world):
    tags = [{"Key": "tier", "Value": "web"}]
    machine = resource("AWS::EC2::Instance", ImageId="cirros", InstanceType="m1.tiny", Tags=tags)
    stack = world.up(hot({"vm": machine, "group": resource("AWS::EC2::SecurityGroup", GroupDescription="web")}))
    hand = Hand(stack)
    world.call("compute", "PUT", f"/servers/{hand.ids['vm']}/metadata", {"metadata": {"tier": "db"}})
    hand.add_rule("group", **TELNET)

    assert found(stack) == {
        "vm": {"Tags": (tags, [{"Key": "tier", "Value": "db"}])},
        "group": {"rules": ([], ["ingress IPv4 tcp 23 from anywhere"])},
    }
    assert repair(stack) == set()


def test_what_another_stack_adds_to_a_group_or_a_router_is_not_drift(world):
    stack = world.up(hot({"group": SITE["group"], "router": resource("OS::Neutron::Router")}))
    ids = Hand(stack).ids
    rule = resource("OS::Neutron::SecurityGroupRule", security_group=ids["group"], **WEB)
    gateway = resource("OS::Neutron::RouterGateway", router_id=ids["router"], network="public")
    world.up(hot({"rule": rule, "gateway": gateway}))

    assert found(stack) == {} and repair(stack) == set()
    assert len(world.get(SECURITY_GROUPS, ids["group"])["security_group_rules"]) == 4
    assert world.get(ROUTERS, ids["router"])["external_gateway_info"]


def test_a_stopped_server_has_not_drifted_and_a_refresh_leaves_it_stopped(world):
    stack = world.up(hot({"server": resource("OS::Nova::Server", **BOOT, networks=[{"network": "private"}])}))
    hand = Hand(stack)
    hand.call("server", "POST", "action", {"os-stop": None})
    hand.until(lambda: hand.get("server")["status"] == "SHUTOFF")
    assert found(stack) == {}

    hand.set("server", name="pet")

    assert found(stack) == {"server": {"name": (ANY, "pet")}}
    assert repair(stack) == set() and hand.get("server")["status"] == "SHUTOFF"


@pytest.mark.slow
def test_an_elastic_address_that_was_taken_from_its_instance_leads_to_it_again(world):
    template = installation("net", "subnet", "group", "port", "router", "link", "server")
    template["resources"]["eip"] = resource("AWS::EC2::EIP", depends_on="link", InstanceId=ref("server"))
    stack = world.up(template)
    hand = Hand(stack)
    assert found(stack) == {}
    hand.set("eip", port_id=None)

    assert found(stack) == {"eip": {"InstanceId": (hand.ids["server"], None)}}
    assert repair(stack) == set() and hand.get("eip")["port_id"] == hand.ids["port"]


def meddle(hand):
    hand.add_rule("group", **TELNET)
    hand.remove_rule("group", **SSH)
    add_address(hand)
    hand.unplug()
    hand.delete("mount")


@pytest.mark.slow
def test_a_refresh_that_is_interrupted_after_each_request_still_repairs_everything(world):
    stack = world.up(installation())
    meddle(Hand(stack))

    up_through_crashes(stack, installation(), converge=True)

    assert found(stack) == {} and stack.actions(installation(), converge=True) == {}


@pytest.mark.slow
def test_a_refresh_that_is_rolled_back_can_be_repeated(world):
    stack = world.up(installation())
    meddle(Hand(stack))
    failing = hot(SITE | {"last": resource("OS::Heat::TestResource", depends_on=list(SITE), fail=True)})

    stack.up(failing, converge=True, rollback=True, expect="ROLLBACK_COMPLETE")

    assert repair(stack) <= {"mount"} and Hand(stack).open_ports("group") == {22, 80}


def test_a_server_group_with_another_policy_cannot_be_imported(world, sandbox):
    body = {"server_group": {"name": "theirs", "policies": ["affinity"]}}
    id = world.call("compute", "POST", "/os-server-groups", body)["server_group"]["id"]

    [error] = world.stack().errors(hot({"apart": resource("OS::Nova::ServerGroup")}), imports={"apart": id})

    assert "policies" in error and '["affinity"]' in error
