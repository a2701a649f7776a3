"""Servers that cannot be placed, or are shelved, suspended or in error."""

import pytest

BAD, CONFLICT = (400, "badRequest"), (409, "conflictingRequest")


def disks(user, *volumes, **details):
    """Mappings for a server that boots from the usual image and also has these volumes."""
    root = {"source_type": "image", "destination_type": "local", "uuid": user.image_id(), "boot_index": 0}
    common = {"source_type": "volume", "destination_type": "volume", "boot_index": -1, **details}
    return [root, *(common | {"uuid": volume["id"]} for volume in volumes)]


def attach(user, server, volume, version=None, **details):
    body = {"volumeAttachment": {"volumeId": volume["id"], **details}}
    return user.nova.post(f"/servers/{server['id']}/os-volume_attachments", body, version=version)


def detach(user, server, volume, version=None):
    return user.nova.delete(f"/servers/{server['id']}/os-volume_attachments/{volume['id']}", version=version)


def attached(user, server):
    found = user.nova.get(f"/servers/{server['id']}/os-volume_attachments")["volumeAttachments"]
    return {each["volumeId"]: each.get("device") for each in found}


def shelve(user, server):
    assert user.act(server, "shelve").status == 202
    # Nova clears the host a moment after it sets the status.
    user.until(lambda: not user.nova.settle("server", server, "SHELVED_OFFLOADED")["hostId"])
    return user.nova.show("server", server)


def attempt_in(user, group, **fields):
    server = {"name": "contract", "flavorRef": "1", "imageRef": user.image_id(), "networks": "none", **fields}
    made = user.nova.post("/servers", {"server": server, "os:scheduler_hints": {"group": group["id"]}})["server"]
    user.nova.discard_later(f"/servers/{made['id']}")
    return made


def test_a_server_that_finds_no_host_leaves_its_port_free_and_holds_its_volumes_until_it_is_deleted(demo):
    network_id, kept, doomed = demo.subnet()["network_id"], demo.volume(), demo.volume()
    port = demo.neutron.make("port", network_id=network_id)
    group = demo.nova.make("server_group", name="contract", policy="anti-affinity")
    demo.nova.settle("server", attempt_in(demo, group), "ACTIVE")
    second = attempt_in(
        demo,
        group,
        networks=[{"port": port["id"]}, {"uuid": network_id}],
        block_device_mapping_v2=disks(demo, kept) + disks(demo, doomed, delete_on_termination=True)[1:],
    )
    failed = demo.nova.settle("server", second, "ERROR")
    assert failed["fault"]["message"].startswith("No valid host was found.")
    assert (failed["hostId"], failed["addresses"]) == ("", {})
    assert [each["device_id"] for each in demo.ports_on(network_id)] == [""]
    held = demo.cinder.show("volume", kept)
    assert (held["status"], held["attachments"]) == ("reserved", [])
    assert {each["id"] for each in failed["os-extended-volumes:volumes_attached"]} == {kept["id"], doomed["id"]}
    assert detach(demo, second, kept).error == CONFLICT
    assert demo.act(second, "os-stop").error == CONFLICT
    assert demo.act(second, "reboot", {"type": "HARD"}).error == CONFLICT
    demo.nova.discard(f"/servers/{second['id']}")
    demo.cinder.settle("volume", kept, "available")
    demo.until(lambda: demo.cinder.get(f"/volumes/{doomed['id']}").status == 404)


@pytest.mark.parametrize(
    "placement",
    [
        {"policy": "affinity"},
        {"policy": "soft-anti-affinity"},
        {"policy": "anti-affinity", "rules": {"max_server_per_host": 2}},
    ],
)
def test_other_policies_let_two_servers_share_the_host(demo, placement):
    group = demo.nova.make("server_group", name="contract", **placement)
    first, second = (demo.nova.settle("server", attempt_in(demo, group), "ACTIVE") for _ in range(2))
    assert first["hostId"] == second["hostId"]


def test_an_offloaded_server_gives_up_its_host_and_stays_shelved_while_another_has_it(demo):
    group = demo.nova.make("server_group", name="contract", policy="anti-affinity")
    first = demo.nova.settle("server", attempt_in(demo, group), "ACTIVE")
    shelve(demo, first)
    demo.nova.settle("server", attempt_in(demo, group), "ACTIVE")
    assert demo.act(first, "unshelve").status == 202
    assert "fault" not in demo.nova.settle("server", first, "SHELVED_OFFLOADED")


def test_a_shelved_server_keeps_its_port_and_volume_though_cinder_shows_no_attachment(demo, admin, unique):
    port, volume = demo.neutron.make("port", network_id=demo.subnet()["network_id"]), demo.volume()
    server = demo.server(name=unique, networks=[{"port": port["id"]}], block_device_mapping_v2=disks(demo, volume))
    assert demo.act(server, "unshelve").error == CONFLICT
    shelved = shelve(demo, server)
    assert shelved["addresses"] == server["addresses"]
    assert len(demo.glance.get(f"/images?name={unique}-shelved")["images"]) == 1
    held = demo.cinder.show("volume", volume)
    assert (held["status"], held["attachments"]) == ("reserved", [])
    assert list(attached(demo, server)) == [volume["id"]]
    assert demo.cinder.delete(f"/volumes/{volume['id']}").error == BAD
    assert (
        demo.cinder.post(f"/volumes/{volume['id']}/action", {"os-extend": {"new_size": 2}}, version="3.42").error == BAD
    )
    unbound = admin.neutron.show("port", port)
    assert (unbound["device_id"], unbound["binding:vif_type"]) == (server["id"], "unbound")
    assert demo.neutron.delete(f"/ports/{port['id']}").error == (403, "PolicyNotAuthorized")
    path = f"/servers/{server['id']}"
    assert demo.nova.delete(f"{path}/os-interface/{port['id']}").error == CONFLICT
    assert demo.nova.post(f"{path}/metadata", {"metadata": {"a": "1"}}).error == CONFLICT
    for action, body in (("shelve", None), ("os-start", None), ("suspend", None), ("resize", {"flavorRef": "2"})):
        assert demo.act(server, action, body).error == CONFLICT
    assert demo.act(server, "shelveOffload").status == 403
    assert admin.act(server, "shelveOffload").error == CONFLICT

    assert demo.act(server, "unshelve").status == 202
    assert demo.nova.settle("server", server, "ACTIVE")["hostId"] == server["hostId"]
    assert [each["server_id"] for each in demo.cinder.settle("volume", volume, "in-use")["attachments"]] == [
        server["id"]
    ]
    assert admin.neutron.show("port", port)["binding:host_id"]
    assert demo.glance.get(f"/images?name={unique}-shelved")["images"] == []


def test_a_shelved_server_takes_and_gives_up_volumes_from_version_20(demo):
    old, new = demo.volume(), demo.volume()
    server = demo.server(block_device_mapping_v2=disks(demo, old))
    shelve(demo, server)
    assert detach(demo, server, old, "2.19").error == CONFLICT
    assert attach(demo, server, new, "2.19").error == CONFLICT
    assert attach(demo, server, new, tag="data").error == BAD
    assert detach(demo, server, old, "2.20").status == 202
    assert demo.cinder.show("volume", old)["status"] == "available"
    assert attach(demo, server, new, "2.20")["volumeAttachment"]["device"] is None
    assert attached(demo, server) == {new["id"]: None}
    shown = demo.cinder.show("volume", new)
    assert (shown["status"], [each["server_id"] for each in shown["attachments"]]) == ("in-use", [server["id"]])
    assert demo.act(server, "unshelve").status == 202
    demo.nova.settle("server", server, "ACTIVE")
    assert attached(demo, server)[new["id"]].startswith("/dev/")
    assert len(demo.cinder.settle("volume", new, "in-use")["attachments"]) == 1


def test_detaching_from_an_offloaded_server_deletes_a_volume_that_was_to_go_with_it(demo):
    demo.needs(nova=85)
    doomed, spared = demo.volume(), demo.volume()
    server = demo.server(block_device_mapping_v2=disks(demo, doomed, spared, delete_on_termination=True))
    shelve(demo, server)
    spare = {"volumeAttachment": {"volumeId": spared["id"], "delete_on_termination": False}}
    path = f"/servers/{server['id']}/os-volume_attachments/{spared['id']}"
    assert demo.nova.put(path, spare, version="2.85").status == 202
    assert [detach(demo, server, each).status for each in (doomed, spared)] == [202, 202]
    demo.until(lambda: demo.cinder.get(f"/volumes/{doomed['id']}").status == 404)
    assert demo.cinder.show("volume", spared)["status"] == "available"


def test_deleting_a_shelved_server_frees_what_it_was_given_and_takes_its_image(demo, unique):
    network_id, volume = demo.subnet()["network_id"], demo.volume()
    port = demo.neutron.make("port", network_id=network_id)
    networks = [{"port": port["id"]}, {"uuid": network_id}]
    server = demo.server(name=unique, networks=networks, block_device_mapping_v2=disks(demo, volume))
    shelve(demo, server)
    demo.nova.discard(f"/servers/{server['id']}")
    demo.cinder.settle("volume", volume, "available")
    [left] = demo.ports_on(network_id)
    assert (left["id"], left["device_id"]) == (port["id"], "")
    assert demo.glance.get(f"/images?name={unique}-shelved")["images"] == []


@pytest.mark.parametrize("status", ["SUSPENDED", "ERROR"])
def test_a_server_that_is_suspended_or_in_error_holds_its_ports_and_volumes_until_it_is_deleted(demo, admin, status):
    network_id, volume, spare = demo.subnet()["network_id"], demo.volume(), demo.volume()
    port = demo.neutron.make("port", network_id=network_id)
    server = demo.server(networks=[{"port": port["id"]}], block_device_mapping_v2=disks(demo, volume))
    started = (
        demo.act(server, "suspend") if status == "SUSPENDED" else admin.act(server, "os-resetState", {"state": "error"})
    )
    assert started.status == 202
    demo.nova.settle("server", server, status)
    path = f"/servers/{server['id']}"
    for refused in (
        detach(demo, server, volume),
        attach(demo, server, spare),
        demo.nova.delete(f"{path}/os-interface/{port['id']}"),
        demo.nova.post(f"{path}/os-interface", {"interfaceAttachment": {"net_id": network_id}}),
        demo.act(server, "resize", {"flavorRef": "2"}),
        demo.act(server, "suspend"),
        demo.act(server, "reboot", {"type": "SOFT"}),
    ):
        assert refused.error == CONFLICT
        assert refused.message.endswith(f"while it is in vm_state {status.lower()}")
    labels = [demo.nova.post(f"{path}/metadata", {"metadata": {"a": "1"}}), demo.nova.put(f"{path}/tags", {"tags": []})]
    assert [each.status for each in labels] == [200 if status == "SUSPENDED" else 409] * 2
    keep = {"volumeAttachment": {"volumeId": volume["id"], "delete_on_termination": False}}
    changed = demo.nova.put(f"{path}/os-volume_attachments/{volume['id']}", keep, version="2.85")
    assert changed.status == (202 if demo.cloud.profile.compute_version >= 85 else 406)
    assert demo.cinder.show("volume", volume)["status"] == "in-use"
    demo.nova.discard(path)
    demo.cinder.settle("volume", volume, "available")
    assert demo.neutron.show("port", port)["device_id"] == ""


def test_a_hard_reboot_or_a_stop_brings_a_server_out_of_error(demo, admin):
    server = demo.server()
    for action, body, status in (("reboot", {"type": "HARD"}, "ACTIVE"), ("os-stop", None, "SHUTOFF")):
        assert admin.act(server, "os-resetState", {"state": "error"}).status == 202
        assert demo.act(server, action, body).status == 202
        demo.until(lambda status=status: demo.nova.show("server", server)["status"] == status)
