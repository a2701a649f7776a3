from datetime import UTC, datetime

from tests.contract.client import NOWHERE

BAD, CONFLICT = (400, "badRequest"), (409, "conflictingRequest")


def test_flavors_are_fetched_by_id_and_not_by_name(demo):
    assert demo.nova.get("/flavors/1")["flavor"]["name"] == "m1.tiny"
    assert demo.nova.get("/flavors/m1.tiny").error == (404, "itemNotFound")
    assert demo.nova.get("/flavors", version="2.999").status == 406
    assert demo.nova.get("/limits")["limits"]["absolute"]["maxTotalInstances"] == -1


def test_key_pairs_have_unique_names_and_newer_versions_only_import_them(demo, stranger, unique):
    made = demo.nova.make("keypair", name=unique)
    assert "PRIVATE KEY" in made["private_key"]
    assert demo.nova.attempt("keypair", name=unique, public_key=made["public_key"]).error == CONFLICT
    assert stranger.nova.get(f"/os-keypairs/{unique}").status == 404
    dotted = {"name": f"{unique}.2", "public_key": made["public_key"]}
    assert demo.nova.attempt("keypair", **dotted).error == BAD
    assert demo.nova.attempt("keypair", name=f"{unique}-3", public_key="ssh-rsa AAAA").error == BAD
    demo.needs(nova=92)
    assert demo.nova.make("keypair", **dotted, version="2.92")["fingerprint"] == made["fingerprint"]
    assert demo.nova.attempt("keypair", name=f"{unique}-3", version="2.92").error == BAD


def test_a_server_group_has_one_policy_from_version_64(demo):
    old = {"name": "contract", "policies": ["affinity"]}
    assert demo.nova.make("server_group", **old, version="2.63")["policies"] == ["affinity"]
    assert demo.nova.attempt("server_group", **old).error == BAD
    new = {"name": "contract", "rules": {"max_server_per_host": 2}}
    assert demo.nova.make("server_group", **new, policy="anti-affinity")["rules"] == new["rules"]
    assert demo.nova.attempt("server_group", **new, policy="affinity").error == BAD


def test_a_malformed_server_is_refused_at_once(demo):
    blank = {"source_type": "blank", "destination_type": "volume", "volume_size": 1}
    for fields in (
        {"colour": "red"},
        {"flavorRef": "m1.tiny"},
        {"imageRef": "cirros"},
        {"imageRef": ""},
        {"key_name": "no-such-key"},
        {"key_name": None},
        {"metadata": {"count": 1}},
        {"user_data": "a"},
        {"personality": []},
        {"availability_zone": "nowhere"},
        {"networks": [{"uuid": NOWHERE}]},
        {"networks": [{"port": NOWHERE}]},
        {"networks": [{"uuid": demo.neutron.make("network")["id"]}]},
        {"networks": [{"uuid": demo.subnet()["network_id"]}], "security_groups": [{"name": "no-such-group"}]},
        {"tags": ["a"], "version": "2.51"},
        {"version": "2.36"},
        {"block_device_mapping_v2": [blank | {"volume_type": "__DEFAULT__"}], "version": "2.66"},
        {"block_device_mapping_v2": [blank | {"boot_index": 2}]},
        {"block_device_mapping_v2": [blank | {"boot_index": -1}]},
        {"block_device_mapping_v2": [blank | {"destination_type": "local", "guest_format": "swap", "boot_index": -1}]},
    ):
        assert demo.attempt_server(**fields).error == BAD, fields


def test_a_server_is_found_by_name_and_shows_its_user_data_only_to_an_administrator(demo, stranger, admin, unique):
    start = datetime.fromtimestamp(demo.cloud.now() - 2, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    server = demo.server(name=unique, description="token", user_data="aGk=", tags=["a"], config_drive=True)
    assert (server["flavor"]["original_name"], server["config_drive"]) == ("m1.tiny", "True")
    assert demo.nova.show("server", server, version="2.46")["flavor"]["id"] == "1"
    assert "description" not in demo.nova.show("server", server, version="2.18")
    assert "OS-EXT-SRV-ATTR:user_data" not in server
    assert admin.nova.show("server", server)["OS-EXT-SRV-ATTR:user_data"] == "aGk="
    assert stranger.nova.get(f"/servers/{server['id']}").error == (404, "itemNotFound")
    assert len(demo.nova.get(f"/servers?name=%5E{unique[:-1]}.$&description=ignored")["servers"]) == 1
    path = f"/servers/{server['id']}"
    assert demo.nova.post(f"{path}/metadata", {"metadata": {"a": "1"}})["metadata"] == {"a": "1"}
    assert demo.nova.put(f"{path}/metadata", {"metadata": {"b": "2"}})["metadata"] == {"b": "2"}
    assert demo.nova.put(f"{path}/tags", {"tags": ["b"]})["tags"] == ["b"]
    assert demo.nova.change("server", server, description=None)["server"]["description"] is None
    console = {"remote_console": {"protocol": "vnc", "type": "novnc"}}
    assert "token" in demo.nova.post(f"{path}/remote-consoles", console)["remote_console"]["url"]
    demo.nova.discard(path)
    assert demo.nova.get(f"/servers?name={unique}")["servers"] == []
    [trace] = demo.nova.get(f"/servers/detail?name={unique}&changes-since={start}")["servers"]
    assert trace["status"] == "DELETED"


def test_a_deleted_server_takes_the_ports_that_it_made_and_frees_the_others(demo):
    network_id, group = demo.subnet()["network_id"], demo.neutron.make("security_group", name="contract")
    given = demo.neutron.make("port", network_id=network_id, fixed_ips=[{"ip_address": "10.77.0.8"}])
    networks = [{"port": given["id"]}, {"uuid": network_id, "fixed_ip": "10.77.0.9"}]
    server = demo.server(networks=networks, security_groups=[{"name": group["id"]}])
    assert [each["addr"] for each in server["addresses"]["contract"]] == ["10.77.0.8", "10.77.0.9"]
    ports = {port["id"]: port for port in demo.neutron.get(f"/ports?device_id={server['id']}")["ports"]}
    bound, [made] = ports.pop(given["id"]), ports.values()
    assert (bound["device_owner"], bound["status"]) == ("compute:nova", "ACTIVE")
    assert bound.get("dns_name") == ("contract" if demo.has("dns-integration") else None)
    assert (bound["security_groups"], made["security_groups"]) == (given["security_groups"], [group["id"]])
    assert demo.neutron.delete(f"/ports/{given['id']}").error == (403, "PolicyNotAuthorized")
    assert demo.attempt_server(networks=networks[:1]).error == CONFLICT
    assert demo.attempt_server(networks=networks[1:]).error == BAD
    demo.nova.discard(f"/servers/{server['id']}")
    [left] = demo.ports_on(network_id)
    assert (left["id"], left["device_id"], left.get("dns_name", "")) == (given["id"], "", "")


def test_interfaces_attach_at_once_and_detach_later(demo):
    network_id = demo.subnet()["network_id"]
    given = demo.neutron.make("port", network_id=network_id)
    path = f"/servers/{demo.server()['id']}/os-interface"
    attach = {"interfaceAttachment": {"port_id": given["id"], "tag": "a"}}
    assert demo.nova.post(path, attach, version="2.48").error == BAD
    assert demo.nova.post(path, {"interfaceAttachment": {"port_id": given["id"]}}).status == 200
    assert demo.nova.post(path, {"interfaceAttachment": {"port_id": given["id"]}}).error == CONFLICT
    made = demo.nova.post(path, {"interfaceAttachment": {"net_id": network_id}})["interfaceAttachment"]
    for port_id in (given["id"], made["port_id"]):
        assert demo.nova.delete(f"{path}/{port_id}").status == 202
    demo.until(lambda: not demo.nova.get(path)["interfaceAttachments"])
    assert [port["id"] for port in demo.ports_on(network_id)] == [given["id"]]
    assert demo.nova.get(f"{path}/{given['id']}").status == 404
    assert demo.nova.delete(f"{path}/{given['id']}").status == 202


def test_a_server_directly_on_the_external_network_fails_after_it_is_accepted(demo):
    server = demo.attempt_server(networks=[{"uuid": demo.public_id()}])["server"]
    assert demo.nova.settle("server", server, "ERROR")["fault"]["code"] == 500
    assert demo.act(server, "rebuild", {"imageRef": demo.image_id()}).error == CONFLICT


def test_a_resize_waits_to_be_confirmed_or_reverted(demo):
    server = demo.server()
    assert demo.act(server, "resize", {"flavorRef": "1"}).error == BAD
    assert demo.act(server, "confirmResize").error == CONFLICT
    for verdict, status, flavor in (("revertResize", 202, "m1.tiny"), ("confirmResize", 204, "m1.small")):
        assert demo.act(server, "resize", {"flavorRef": "2"}).status == 202
        assert demo.nova.settle("server", server, "VERIFY_RESIZE")["flavor"]["original_name"] == "m1.small"
        assert demo.nova.put(f"/servers/{server['id']}/metadata", {"metadata": {}}).error == CONFLICT
        assert demo.act(server, verdict).status == status
        assert demo.nova.settle("server", server, "ACTIVE")["flavor"]["original_name"] == flavor


def test_a_rebuild_changes_the_image_and_from_version_57_the_user_data(demo, admin):
    server, request = demo.server(metadata={"a": "1"}), {"imageRef": demo.image_id("a"), "user_data": "aGk="}
    assert demo.act(server, "rebuild", request, version="2.56").error == BAD
    assert demo.act(server, "rebuild", request)["server"]["status"] == "REBUILD"
    rebuilt = demo.nova.settle("server", server, "ACTIVE")
    assert (rebuilt["image"]["id"], rebuilt["metadata"]) == (request["imageRef"], {"a": "1"})
    assert admin.nova.show("server", server)["OS-EXT-SRV-ATTR:user_data"] == "aGk="
    assert demo.act(server, "changePassword", {"adminPass": "secret"}).status == 202


def test_power_actions_need_the_right_state(demo):
    server = demo.server()
    for action, status in (
        ("suspend", "SUSPENDED"),
        ("resume", "ACTIVE"),
        ("os-stop", "SHUTOFF"),
        ("os-start", "ACTIVE"),
    ):
        assert demo.act(server, action).status == 202
        demo.nova.settle("server", server, status)
        assert demo.act(server, action).error == CONFLICT


def test_an_attached_volume_is_held_and_grows_only_from_version_42(demo):
    volume, server = demo.volume(), demo.server()
    path, attach = f"/servers/{server['id']}/os-volume_attachments", {"volumeAttachment": {"volumeId": volume["id"]}}
    assert demo.nova.post(path, attach)["volumeAttachment"]["device"] == "/dev/sdb"
    assert demo.cinder.settle("volume", volume, "in-use")["attachments"][0]["server_id"] == server["id"]
    assert demo.nova.post(path, attach).error == BAD
    assert demo.cinder.delete(f"/volumes/{volume['id']}").error == BAD
    action, extend = f"/volumes/{volume['id']}/action", {"os-extend": {"new_size": 2}}
    assert demo.cinder.post(action, extend).error == BAD
    assert demo.cinder.post(action, extend, version="3.42").status == 202
    assert demo.cinder.settle("volume", volume, "in-use")["size"] == 2
    assert demo.nova.delete(f"{path}/{volume['id']}").status == 202
    assert demo.cinder.settle("volume", volume, "available")["attachments"] == []
    demo.until(lambda: demo.nova.get(f"{path}/{volume['id']}").status == 404)


def test_a_boot_volume_cannot_be_detached_but_can_be_spared_when_its_server_goes(demo):
    root = demo.volume(imageRef=demo.image_id())
    common = {"destination_type": "volume", "delete_on_termination": True}
    mappings = [
        {"source_type": "volume", "uuid": root["id"], "boot_index": 0, **common},
        {"source_type": "blank", "volume_size": 1, "boot_index": -1, **common},
    ]
    server = demo.server(imageRef="", block_device_mapping_v2=mappings)
    assert server["image"] == ""
    [scratch] = {each["id"] for each in server["os-extended-volumes:volumes_attached"]} - {root["id"]}
    path = f"/servers/{server['id']}/os-volume_attachments/{root['id']}"
    assert demo.nova.delete(path).error == BAD
    spare = {"volumeAttachment": {"volumeId": root["id"], "delete_on_termination": False}}
    assert demo.nova.put(path, spare).status == 400
    demo.needs(nova=85)
    assert demo.nova.put(path, spare, version="2.85").status == 202
    demo.nova.discard(f"/servers/{server['id']}")
    demo.until(lambda: demo.cinder.get(f"/volumes/{scratch}").status == 404)
    assert demo.cinder.settle("volume", root, "available")["attachments"] == []
