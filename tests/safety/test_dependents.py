"""What goes along with a deleted object counts as destroyed."""

import pytest

from tests.internals import NETWORKS, PORTS, SERVERS, SUBNETS, VOLUMES
from tests.safety.doors import NativeDoor
from tests.safety.templates import (
    BOOT_DISK,
    DISK,
    NET,
    PROTECT,
    RETAIN,
    SNAPSHOT,
    booting_from,
    server,
    subnet,
    with_a_plan,
    without_a_plan,
)
from tests.world import hot, ref, resource

GROUP = resource("OS::Neutron::SecurityGroup")


def add_subnet(calor):
    return SUBNETS.create(calor.world.cloud, {"network_id": calor.ids()["net"], "cidr": "10.9.0.0/24", "ip_version": 4})


def kept_subnet(calor, door, how):
    if how == "retained":
        door.up(hot({"net": NET, "subnet": subnet() | RETAIN}))
        return calor.ids()["subnet"]
    door.up(hot({"net": NET}))
    door.up(hot({"subnet": subnet(calor.ids()["net"]) | (RETAIN if how == "left by another stack" else {})}), "other")
    id = calor.ids("other")["subnet"]
    if how == "left by another stack":
        assert door.down("other").is_done
    return id


@pytest.mark.parametrize("how", ["retained", "another stack's", "left by another stack"])
def test_what_a_stack_keeps_is_not_destroyed_with_its_network(calor, door, how):
    id = kept_subnet(calor, door, how)

    for outcome in (door.down(), door.insist_on_down(), door.insist_on_down()):
        assert not outcome.is_done and id in outcome.why

    assert not calor.lost(id)
    door.run(SUBNETS.delete(calor.world.cloud, id))
    assert door.down().is_done


@pytest.mark.parametrize("mark", [{}, PROTECT])
def test_a_subnet_that_stays_in_the_template_stops_the_deletion_of_its_network(calor, door, mark):
    door.up(hot({"net": NET, "subnet": subnet() | mark}))
    ids = calor.ids()

    assert "would also destroy" in door.up(hot({"subnet": subnet(ids["net"]) | mark})).why
    assert not calor.lost(*ids.values())


@with_a_plan
def test_a_subnet_that_appears_while_the_prompt_waits_is_not_destroyed(calor, door):
    door.up(hot({"net": NET}))
    network = calor.ids()["net"]
    fields = {"network_id": network, "cidr": "10.9.0.0/24", "ip_version": 4}
    door.meanwhile = lambda: SUBNETS.create(calor.world.cloud, fields)

    assert "Plan again" in door.insist_on_down().why
    assert not calor.lost(network)


def test_a_subnet_that_appears_once_the_deletion_has_begun_is_not_destroyed(calor, door):
    slow = resource("OS::Heat::TestResource", depends_on="net", action_wait_secs={"delete": 30})
    door.up(hot({"net": NET, "slow": slow}))
    network, adding = calor.ids()["net"], add_subnet(calor)
    calor.world.loop.call_later(15, calor.world.loop.create_task, adding)

    assert "would also destroy subnet" in door.down().why
    assert not calor.lost(network)


@with_a_plan
def test_a_hand_made_subnet_goes_once_a_plan_has_shown_it(calor, door):
    door.up(hot({"net": NET}))
    id = door.run(add_subnet(calor))["id"]

    assert door.insist_on_down().is_done
    assert [(each["id"], each["effect"]) for each in door.plan["outside_users"]] == [(id, "destroyed")]


@without_a_plan
def test_repeating_a_deletion_does_not_give_up_a_hand_made_subnet(calor, door):
    door.up(hot({"net": NET, "data": DISK}))
    data, id = calor.ids()["data"], door.run(add_subnet(calor))["id"]

    assert id in door.insist_on_down().why
    assert calor.lost(data, id) == [data]


def test_a_rule_that_was_added_by_hand_goes_with_its_group_but_a_retained_one_does_not(calor, door):
    rule = resource("OS::Neutron::SecurityGroupRule", security_group=ref("group"), port_range_min=22, port_range_max=22)
    door.up(hot({"group": GROUP}))
    by_hand = {"security_group_id": calor.ids()["group"], "direction": "ingress", "protocol": "udp"}
    calor.world.call("network", "POST", "/security-group-rules", {"security_group_rule": by_hand})
    assert door.down().is_done

    door.up(hot({"group": GROUP, "rule": rule | RETAIN}))
    id = calor.ids()["rule"]

    assert not door.insist_on_down().is_done and not calor.lost(id)


def test_a_port_that_stays_is_not_destroyed_with_its_router_interface(calor, door):
    kept = {"net": NET, "subnet": subnet(), "router": resource("OS::Neutron::Router")}
    kept["port"] = resource("OS::Neutron::Port", network=ref("net"), depends_on="subnet")
    door.up(hot(kept | {"link": resource("OS::Neutron::RouterInterface", router=ref("router"), port=ref("port"))}))

    assert "would also destroy port" in door.up(hot(kept)).why
    assert calor.world.get(PORTS, calor.ids()["port"])
    assert door.down().is_done


def test_a_volume_with_the_snapshot_policy_is_backed_up_though_its_server_would_take_it_along(calor, door, sandbox):
    door.up(hot({"disk": BOOT_DISK | SNAPSHOT, "vm": booting_from(ref("disk"))}))
    id = calor.ids()["disk"]

    assert door.down().is_done
    assert [each["volume_id"] for each in sandbox.inventory()["backups"]] == calor.lost(id) == [id]


def test_another_stacks_volume_outlives_the_server_that_boots_from_it(calor, door):
    door.up(hot({"disk": BOOT_DISK}), "other")
    id = calor.ids("other")["disk"]
    door.up(hot({"vm": booting_from(id)}))

    assert door.down().is_done
    assert calor.world.get(VOLUMES, id)["status"] == "available"


@without_a_plan
def test_a_volume_that_was_attached_by_hand_outlives_its_server(calor, door):
    door.up(hot({"vm": server()}))
    id = door.run(VOLUMES.create(calor.world.cloud, {"size": 1, "name": "mine"}))["id"]
    calor.pass_time(5)
    body = {"volumeAttachment": {"volumeId": id, "delete_on_termination": True}}
    calor.world.call("compute", "POST", f"{SERVERS.url(calor.ids()['vm'])}/os-volume_attachments", body, "2.79")
    calor.pass_time(5)

    assert door.insist_on_down().is_done and not calor.lost(id)


def rule(group, **more):
    return resource("OS::Neutron::SecurityGroupRule", security_group=ref(group), protocol="udp", **more)


GROUP = resource("OS::Neutron::SecurityGroup")


def test_a_retained_rule_does_not_go_with_the_group_that_it_names(calor, door):
    door.up(hot({"a": GROUP, "b": GROUP, "rule": rule("a", remote_group=ref("b")) | RETAIN}))
    id = calor.ids()["rule"]

    assert not door.insist_on_down().is_done
    assert not calor.lost(id)


@with_a_plan
def test_a_refresh_leaves_a_retained_rule_in_its_group(calor, door):
    door.up(hot({"a": GROUP, "rule": rule("a") | RETAIN}))
    id = calor.ids()["rule"]
    door.up(hot({"a": GROUP}))

    assert door.up(hot({"a": GROUP}), converge=True).is_done
    assert not calor.lost(id)


def test_a_volume_that_a_retained_attachment_leaves_on_its_server_can_be_deleted(calor, door):
    attachment = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("vm"), volume_id=ref("data"))
    door.up(hot({"vm": server(), "data": DISK | {"depends_on": "vm"}, "link": attachment | RETAIN}))

    assert door.down().is_done
    assert not calor.world.added_objects()


def test_a_volume_that_nova_made_for_another_server_does_not_go_with_this_one(calor, door):
    def with_a_disk(deletes):
        disk = {"image": "cirros", "volume_size": 1, "delete_on_termination": deletes}
        return hot({"vm": server(image=None, block_device_mapping_v2=[disk])})

    door.up(with_a_disk(False))
    door.down()
    [left] = calor.world.list(VOLUMES)
    door.up(with_a_disk(True))
    body = {"volumeAttachment": {"volumeId": left["id"], "delete_on_termination": True}}
    calor.world.call("compute", "POST", f"/servers/{calor.ids()['vm']}/os-volume_attachments", body, "2.79")
    calor.world.sleep(5)

    door.down()

    assert not calor.lost(left["id"])


def test_a_port_that_nova_made_still_counts_as_going_along_once_it_is_named_by_id(calor, door):
    door.up(hot({"vm": server()}))
    [port] = calor.world.list(PORTS, device_id=calor.ids()["vm"])
    assert door.up(hot({"vm": server(networks=[{"port": port["id"]}])})).is_done
    template = hot({"p": resource("OS::Neutron::Port", network="private")})
    assert NativeDoor(calor).up(template, "b", imports={"p": port["id"]}).is_done

    outcome = door.insist_on_down()

    assert "`p` of stack b" in outcome.why and not calor.lost(port["id"])


def test_a_port_that_nova_made_does_not_go_with_its_server_while_another_stack_has_it(calor, door):
    door.up(hot({"vm": server(), "x": resource("OS::Heat::TestResource", fail=True, wait_secs=0.1)}))
    calor.world.sleep(5)
    [port] = calor.world.list(PORTS, device_id=calor.ids()["vm"])
    template = hot({"p": resource("OS::Neutron::Port", network="private")})
    assert NativeDoor(calor).up(template, "b", imports={"p": port["id"]}).is_done

    outcome = door.insist_on_down()

    assert "`p` of stack b" in outcome.why and not calor.lost(port["id"])


def test_a_subnet_leaves_a_route_table_of_another_vpc_for_its_successor(calor, heat):
    def template(table_vpc):
        return hot(
            {
                **dict.fromkeys("abc", resource("AWS::EC2::VPC")),
                "subnet": resource("AWS::EC2::Subnet", VpcId=ref("a"), CidrBlock="10.9.0.0/24"),
                "table": resource("AWS::EC2::RouteTable", VpcId=ref(table_vpc)),
                "link": resource(
                    "AWS::EC2::SubnetRouteTableAssociation", RouteTableId=ref("table"), SubnetId=ref("subnet")
                ),
            }
        )

    heat.up(template("b"))

    assert heat.up(template("c")).is_done
    assert heat.down().is_done and not calor.world.added_objects()


@pytest.mark.slow
@with_a_plan
def test_each_port_that_nova_made_for_an_imported_server_counts_as_going_along(calor, door):
    two = server(networks=[{"network": "private"}] * 2)
    door.up(hot({"vm": two | {"deletion_policy": "Retain"}}), "first")
    id = calor.ids("first")["vm"]
    assert door.down("first").is_done
    assert door.up(hot({"vm": server(networks=None)}), imports={"vm": id}).is_done
    template = hot({"p": resource("OS::Neutron::Port", network="private")})
    ports = [each["id"] for each in calor.world.list(PORTS, device_id=id)]
    [port] = [each for each in ports if door.up(template, "b", imports={"p": each}).is_done]

    outcome = door.insist_on_down()

    assert "`p` of stack b" in outcome.why and not calor.lost(port)


def attach_by_hand(calor, **what):
    path = f"/servers/{calor.ids()['vm']}/os-interface"
    return calor.world.call("compute", "POST", path, {"interfaceAttachment": what})["interfaceAttachment"]["port_id"]


@pytest.mark.slow
@with_a_plan
@pytest.mark.parametrize("stated", [{}, {"name": "renamed"}])
def test_a_port_that_nova_made_for_an_interface_attached_by_hand_counts_as_going_along(calor, door, heat, stated):
    door.up(hot({"vm": server()}))
    [network] = calor.world.list(NETWORKS, name="private")
    port = attach_by_hand(calor, net_id=network["id"])
    template = hot({"p": resource("OS::Neutron::Port", network="private", **stated)})
    assert door.up(template, "b", imports={"p": port}).is_done

    assert "`p` of stack b" in door.up(hot({"vm": server()}), converge=True).why and not calor.lost(port)
    for each in (door, heat):
        assert "`p` of stack b" in each.insist_on_down().why and not calor.lost(port)

    assert door.down("b").is_done and door.down().is_done


@with_a_plan
@pytest.mark.parametrize("is_imported", [False, True])
def test_a_named_port_that_was_attached_by_hand_outlives_the_server(calor, door, is_imported):
    door.up(hot({"vm": server()}))
    template = hot({"p": resource("OS::Neutron::Port", network="private")})
    if is_imported:
        [network] = calor.world.list(NETWORKS, name="private")
        made = calor.world.run(PORTS.create(calor.world.cloud, {"network_id": network["id"], "name": "mine"}))
        port = attach_by_hand(calor, port_id=made["id"])
        assert door.up(template, "b", imports={"p": port}).is_done
    else:
        door.up(template, "b")
        port = attach_by_hand(calor, port_id=calor.ids("b")["p"])

    assert door.insist_on_down().is_done and calor.world.get(PORTS, port)
