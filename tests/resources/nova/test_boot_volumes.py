"""Servers with volumes of their own or of the user's, on new and old versions of Nova."""

from dataclasses import replace

import pytest

from calor.engine.control import Control, StopReason
from calor.service.sandboxed import sandbox_cloud
from tests.cloud.front import put_in_front
from tests.crashing import down_through_crashes
from tests.internals import VOLUMES
from tests.world import hot, ref, resource, under

FROM_IMAGE = {"image": "cirros", "volume_size": 1, "delete_on_termination": True}
DISK = resource("OS::Cinder::Volume", size=1, image="cirros")


def booting(mapping, user_data="one", policy="REBUILD", **more):
    given = {"flavor": "m1.tiny", "networks": [{"allocate_network": "none"}], "block_device_mapping_v2": [mapping]}
    return resource("OS::Nova::Server", **given | more, user_data=user_data, user_data_update_policy=policy)


def outside_volume(world, **fields):
    id = world.run(VOLUMES.create(world.cloud, {"size": 1, "imageRef": "cirros", **fields}))["id"]
    world.sleep(1)
    return id


def rebuilt(sandbox):
    return [each.kind for each in sandbox.losses() if each.how == "rebuilt"]


def test_new_user_data_writes_the_image_to_the_boot_volume_again(world, sandbox):
    stack = world.up(hot({"web": booting(FROM_IMAGE)}))
    id = stack.physical_id("web")

    stack.up(hot({"web": booting(FROM_IMAGE, "two")}))

    assert (stack.physical_id("web"), sorted(rebuilt(sandbox))) == (id, ["servers", "volumes"])


@under("train")
def test_a_nova_that_cannot_do_that_refuses_only_the_change_and_in_the_plan(world):
    stack = world.up(hot({"web": booting(FROM_IMAGE)}))

    [error] = stack.errors(hot({"web": booting(FROM_IMAGE, "two")}))

    assert "user_data" in error and "2.93" in error
    assert stack.actions(hot({"web": booting(FROM_IMAGE, "two", config_drive=True)})) == {"web": "replace"}


def test_an_existing_boot_volume_is_never_erased_for_new_user_data(world, sandbox):
    def template(user_data, **more):
        return hot({"disk": DISK, "web": booting({"volume_id": ref("disk")}, user_data, **more)})

    stack = world.up(template("one"))

    assert "would erase the boot volume" in stack.errors(template("two"))[0]
    assert stack.actions(template("two", config_drive=True)) == {"web": "replace"}
    assert stack.actions(template("two", policy="REPLACE")) == {"web": "replace"}


@pytest.mark.slow
def test_nor_is_one_that_a_stack_has_imported_since(world, sandbox):
    stack = world.up(hot({"web": booting(FROM_IMAGE)}))
    [volume] = world.list(VOLUMES)
    world.up(hot({"disk": resource("OS::Cinder::Volume", size=1)}), imports={"disk": volume["id"]})

    stack.up(hot({"web": booting(FROM_IMAGE, "two")}), expect="UPDATE_FAILED")

    assert "a stack holds" in stack.reason and rebuilt(sandbox) == []


@under("default", "train")
@pytest.mark.slow
def test_a_volume_that_goes_with_its_server_outlives_a_failed_boot_and_a_replacement(world, sandbox):
    id, stack = outside_volume(world), world.stack()

    def template(user_data):
        return hot({"web": booting({"volume_id": id, "delete_on_termination": True}, user_data, "REPLACE")})

    sandbox.faults.break_next("servers")
    stack.up(template("one"), expect="CREATE_FAILED")
    stack.up(template("one")).up(template("two"))
    assert world.get(VOLUMES, id)["attachments"][0]["server_id"] == stack.physical_id("web")

    down_through_crashes(stack)
    world.sleep(2)
    assert world.added_objects() == []


@under("default", "train")
@pytest.mark.parametrize("reason", ["retained", "snapshot"])
@pytest.mark.slow
def test_it_stays_if_its_resource_retains_it_or_it_has_a_snapshot(world, sandbox, reason):
    id = ref("disk") if reason == "retained" else outside_volume(world)
    resources = {"web": booting({"volume_id": id, "delete_on_termination": True})}
    if reason == "retained":
        resources["disk"] = DISK | {"deletion_policy": "Retain"}
    else:
        world.call("block-storage", "POST", "/snapshots", {"snapshot": {"volume_id": id}})

    world.up(hot(resources)).down()

    assert [each["status"] for each in world.list(VOLUMES)] == ["available"]


@under("train")
def test_a_shared_volume_is_taken_at_boot_but_not_together_with_personality(world):
    kind = {"volume_type": {"name": "shared", "extra_specs": {"multiattach": "<is> True"}}}
    world.run(sandbox_cloud(world.sandbox, world.runtime, "admin").call("block-storage", "POST", "/types", kind))
    mapping = {"volume_id": outside_volume(world, volume_type="shared"), "boot_index": -1}

    world.up(hot({"web": booting(mapping, policy="REPLACE", image="cirros")}))
    files = {"image": "cirros", "personality": {"/a": "b"}}
    failed = world.up(hot({"web": booting(mapping, policy="REPLACE", **files)}), expect="CREATE_FAILED")

    assert "both personality and the multi-attach volume" in failed.reason


@pytest.mark.parametrize("held", ["boot", "data"])
@pytest.mark.slow
def test_a_disk_whose_name_sorts_first_is_not_taken_for_the_boot_volume(world, sandbox, held):
    def on_virtio(method, path, reply):
        return replace(reply, body=reply.body.replace(b"/dev/sda", b"/dev/vda"))

    put_in_front(world).after = on_virtio
    data = outside_volume(world)

    def template(user_data):
        mappings = [FROM_IMAGE, {"volume_id": data, "boot_index": -1, "disk_bus": "scsi"}]
        return hot({"web": booting(None, user_data, block_device_mapping_v2=mappings)})

    stack = world.up(template("one"))
    [boot] = [each["id"] for each in world.list(VOLUMES) if each["id"] != data]
    world.up(hot({"disk": resource("OS::Cinder::Volume", size=1)}), imports={"disk": boot if held == "boot" else data})

    stack.up(template("two"), expect="UPDATE_FAILED" if held == "boot" else "UPDATE_COMPLETE")

    assert ("volumes" in rebuilt(sandbox)) == (held == "data")


@under("train")
@pytest.mark.parametrize("boot_index", [0, -1])
@pytest.mark.slow
def test_an_update_after_a_stopped_deletion_keeps_the_volume_that_it_needs(world, sandbox, boot_index):
    id, control = outside_volume(world), Control()
    mapping = {"volume_id": id, "delete_on_termination": True, "boot_index": boot_index}
    template = hot({"web": booting(mapping, policy="REPLACE", **({"image": "cirros"} if boot_index else {}))})
    stack = world.up(template)
    put_in_front(world).before = lambda method, path: control.stop(StopReason.CANCEL) if method == "DELETE" else None
    stack.down(control=control, expect="DELETE_FAILED")
    world.sleep(30)

    stack.up(template)

    assert world.get(VOLUMES, id)["attachments"][0]["server_id"] == stack.physical_id("web")
