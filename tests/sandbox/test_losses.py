"""The sandbox's log of what was destroyed or interrupted."""

import contextlib

import pytest

from calor.sandbox import NoReply, Sandbox, store
from tests.contract.client import Imitation, User
from tests.contract.test_load_balancer import Balancer
from tests.contract.test_server_states import detach, disks, shelve


def lost(cloud):
    cloud.pause(10)
    return [(each.kind, each.id, each.how, each.along_with) for each in cloud.sandbox.losses()]


def objects(cloud):
    inventory = cloud.sandbox.inventory().items()
    return {(kind, each["name" if kind == "keypairs" else "id"]) for kind, found in inventory for each in found}


def test_a_server_is_logged_when_it_goes_with_the_request_and_all_that_it_took_or_freed(cloud, demo):
    network_id, kept, doomed = demo.subnet()["network_id"], demo.volume(), demo.volume()
    given = demo.neutron.make("port", network_id=network_id)
    server = demo.server(
        networks=[{"port": given["id"]}, {"uuid": network_id}],
        block_device_mapping_v2=disks(demo, kept) + disks(demo, doomed, delete_on_termination=True)[1:],
    )["id"]
    [made] = {each["id"] for each in demo.neutron.get(f"/ports?device_id={server}")["ports"]} - {given["id"]}
    asked_at, reply = cloud.now(), demo.nova.delete(f"/servers/{server}")
    assert cloud.sandbox.losses() == []
    assert lost(cloud) == [
        ("ports", given["id"], "detached", server),
        ("ports", made, "deleted", server),
        ("volumes", kept["id"], "detached", server),
        ("servers", server, "deleted", None),
        ("volumes", doomed["id"], "deleted", server),
    ]
    request = (reply.headers["x-openstack-request-id"], asked_at, "DELETE", f"/compute/v2.1/servers/{server}", demo.id)
    for each in cloud.sandbox.losses():
        assert (each.request, each.project_id) == ((*request, ""), demo.project_id)
        assert asked_at < each.time < asked_at + 2


def test_subnets_and_rules_name_the_network_or_group_that_took_them(cloud, demo):
    subnet = demo.subnet()
    group, other = (demo.neutron.make("security_group") for _ in range(2))
    naming = demo.neutron.make(
        "security_group_rule", security_group_id=other["id"], direction="ingress", remote_group_id=group["id"]
    )
    demo.neutron.delete(f"/networks/{subnet['network_id']}")
    demo.neutron.delete(f"/security-groups/{group['id']}")
    rules = [*group["security_group_rules"], naming]
    assert [each for each in lost(cloud) if each[0] != "segments"] == [
        ("subnets", subnet["id"], "deleted", subnet["network_id"]),
        ("networks", subnet["network_id"], "deleted", None),
        *(("security_group_rules", rule["id"], "deleted", group["id"]) for rule in rules),
        ("security_groups", group["id"], "deleted", None),
    ]


def test_the_parts_of_a_load_balancer_name_what_held_them(cloud, demo):
    lb = Balancer(demo)
    listener, pool = lb.listener()["listener"]["id"], lb.pool(loadbalancer_id=lb.id)["pool"]["id"]
    member = lb.send("POST", f"/pools/{pool}/members", "member", address="10.77.0.5", protocol_port=80)["member"]["id"]
    port = lb.show()["vip_port_id"]
    lb.delete()
    holders = {id: holder for _, id, _, holder in lost(cloud)}
    assert holders == {listener: lb.id, member: pool, pool: lb.id, port: lb.id, lb.id: None}


def test_a_detach_is_logged_by_whichever_service_does_it(cloud, demo):
    private = demo.neutron.get("/networks?name=private")["networks"][0]["id"]
    first, second = (demo.neutron.make("port", network_id=private) for _ in range(2))
    address = demo.neutron.make("floatingip", floating_network_id=demo.public_id(), port_id=first["id"])
    volume = demo.volume()
    server = demo.server(
        networks=[{"port": first["id"]}, {"port": second["id"]}], block_device_mapping_v2=disks(demo, volume)
    )
    demo.neutron.change("floatingip", address, port_id=second["id"])
    demo.neutron.change("port", second, device_id="", device_owner="")
    demo.neutron.delete(f"/ports/{second['id']}")
    demo.nova.delete(f"/servers/{server['id']}/os-interface/{first['id']}")
    cloud.pause(1)
    detach(demo, server, volume)
    cloud.pause(1)
    assert [
        (each.id, each.attached_to, each.along_with) for each in cloud.sandbox.losses() if each.how == "detached"
    ] == [
        (address["id"], first["id"], None),
        (second["id"], server["id"], None),
        (address["id"], second["id"], second["id"]),
        (first["id"], server["id"], None),
        (volume["id"], server["id"], None),
    ]


def test_shelving_loses_nothing_but_a_detach_from_a_shelved_server_is_logged(cloud, demo):
    volume = demo.volume()
    server = demo.server(networks="auto", block_device_mapping_v2=disks(demo, volume, delete_on_termination=True))
    shelve(demo, server)
    assert lost(cloud) == []
    detach(demo, server, volume)
    assert lost(cloud) == [("volumes", volume["id"], how, None) for how in ("detached", "deleted")]


def test_a_rebuild_a_resize_and_a_restore_are_logged(cloud, demo):
    image, data = demo.image_id(), demo.volume()
    root = demo.volume(imageRef=image)
    server = demo.server(imageRef="", block_device_mapping_v2=disks(demo, root, boot_index=0)[1:])
    backup = demo.cinder.settle("backup", demo.cinder.make("backup", volume_id=data["id"]), "available")
    demo.cinder.post(f"/backups/{backup['id']}/restore", {"restore": {"volume_id": data["id"]}})
    for version in ("2.92", "2.93"):
        demo.act(server, "rebuild", {"imageRef": image}, version=version)
        demo.nova.settle("server", server, "ACTIVE")
    demo.act(server, "resize", {"flavorRef": "2"})
    assert lost(cloud) == [
        ("volumes", data["id"], "overwritten", None),
        ("servers", server["id"], "rebuilt", None),
        ("volumes", root["id"], "rebuilt", server["id"]),
        ("servers", server["id"], "rebuilt", None),
        ("servers", server["id"], "resized", None),
    ]


def test_every_object_that_leaves_the_inventory_has_exactly_one_entry(cloud, demo):
    at_first, subnet = objects(cloud), demo.subnet()
    router = demo.neutron.make("router", external_gateway_info={"network_id": demo.public_id()})
    demo.join(router, subnet_id=subnet["id"])
    demo.neutron.make("floatingip", floating_network_id=demo.public_id())
    demo.nova.make("keypair", name="key")
    demo.nova.make("server_group", name="group", policy="affinity")
    demo.cinder.make("snapshot", volume_id=demo.volume()["id"])
    shelve(demo, demo.server(networks=[{"uuid": subnet["network_id"]}]))
    made = objects(cloud) - at_first
    for cleanup in reversed(demo.cleanups):
        cleanup()
    assert sorted((kind, id) for kind, id, _, _ in lost(cloud)) == sorted(made)


def test_a_refused_request_leaves_no_entry_for_what_it_had_begun_to_remove(cloud, demo):
    router = demo.neutron.make("router", external_gateway_info={"network_id": demo.public_id()})
    routes = [{"destination": "10.9.0.0/24", "nexthop": "192.0.2.1"}]
    assert demo.neutron.change("router", router, external_gateway_info=None, routes=routes).status == 400
    assert lost(cloud) == []


def test_a_request_that_lands_late_is_named_with_the_time_when_it_was_sent(cloud, demo):
    group, sent_at = demo.nova.make("server_group", name="group", policy="affinity"), cloud.now()
    cloud.sandbox.faults.once("DELETE", "server-groups", "late")
    with pytest.raises(NoReply):
        demo.nova.delete(f"/os-server-groups/{group['id']}")
    cloud.pause(10)
    demo.nova.get("/flavors")
    [loss] = cloud.sandbox.losses()
    assert (loss.request.method, loss.request.time, loss.request.user_id) == ("DELETE", sent_at, demo.id)
    assert loss.time >= sent_at + 2


def test_another_process_finishes_a_delete_and_still_knows_its_request(tmp_path):
    cloud = Imitation(tmp_path / "cloud.db", seed=1)
    demo = User(cloud, "demo")
    volume = demo.volume()
    demo.cinder.delete(f"/volumes/{volume['id']}")
    cloud.sandbox.close()
    with contextlib.closing(Sandbox(tmp_path / "cloud.db", now=lambda: cloud.now() + 5)) as reopened:
        assert [(each.id, each.request.method) for each in reopened.losses()] == [(volume["id"], "DELETE")]


def test_a_full_log_drops_its_oldest_entries_and_the_numbers_show_it(cloud, demo, monkeypatch):
    monkeypatch.setattr(store, "LOG_LENGTH", 3)
    for _ in range(5):
        demo.neutron.delete(f"/routers/{demo.neutron.make('router')['id']}")
    assert [each.number for each in cloud.sandbox.losses()] == [3, 4, 5]
    assert [each.number for each in cloud.sandbox.losses(after=4)] == [5]


def test_a_client_can_tell_what_its_own_requests_made_and_destroyed(cloud, demo):
    arrivals = []
    cloud.sandbox.watch_arrivals(arrivals.append)
    made = demo.neutron.post("/networks", {"network": {}}, headers={"X-OpenStack-Request-Id": "first"})["network"]
    demo.neutron.put(f"/networks/{made['id']}", {"network": {"name": "lan"}})
    demo.neutron.delete(f"/networks/{made['id']}", headers={"X-OpenStack-Request-Id": "second"})

    assert sorted((each.kind, each.request.global_id) for each in arrivals) == [
        ("networks", "first"),
        ("segments", "first"),
    ]
    assert {(each.id, each.request.global_id) for each in cloud.sandbox.losses()} == {
        (each.record["id"], "second") for each in arrivals
    }
