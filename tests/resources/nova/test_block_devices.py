"""A server's volumes."""

import pytest

from tests.internals import SERVERS, VOLUMES
from tests.world import hot, ref, resource

FAILING = resource("OS::Heat::TestResource", depends_on="web", fail=True)
NO_NETWORK = [{"allocate_network": "none"}]
ROOT = {"volume_id": ref("root"), "delete_on_termination": True}
DATA = {"volume_id": ref("data"), "delete_on_termination": True}


def installation(more=None, **properties):
    resources = {
        "root": resource("OS::Cinder::Volume", size=1, image="cirros"),
        "data": resource("OS::Cinder::Volume", size=1),
        "web": resource("OS::Nova::Server", flavor="m1.tiny", networks=NO_NETWORK, **properties),
    }
    return hot(resources | (more or {}))


def holders(world, stack, name):
    return [each["server_id"] for each in world.get(VOLUMES, stack.physical_id(name))["attachments"]]


def disks(world, stack):
    listed = world.get(SERVERS, stack.physical_id("web"))["os-extended-volumes:volumes_attached"]
    return {each["id"]: each["delete_on_termination"] for each in listed}


def test_a_successor_boots_from_the_same_volume_even_one_that_was_to_go_with_the_server(world):
    mapping = [ROOT, DATA | {"boot_index": -1}]
    stack = world.up(installation(block_device_mapping_v2=mapping))
    old, before = stack.physical_id("web"), disks(world, stack)
    assert before == {stack.physical_id("root"): True, stack.physical_id("data"): True}
    assert "deleted first" in str(stack.plan(installation(block_device_mapping_v2=mapping, user_data="new"))["web"])

    stack.up(installation(block_device_mapping_v2=mapping, user_data="new"))

    assert world.get(SERVERS, old) is None
    assert disks(world, stack) == before
    stack.down()
    assert world.added_objects() == []


def test_a_rollback_returns_a_data_volume_to_the_old_server(world):
    settings = {"image": "cirros", "block_device_mapping": [DATA | {"device_name": "vdb"}]}
    stack = world.up(installation(**settings))
    old = stack.physical_id("web")

    stack.up(installation({"next": FAILING}, user_data="new", **settings), rollback=True, expect="ROLLBACK_COMPLETE")

    assert holders(world, stack, "data") == [old] == [stack.physical_id("web")]
    assert disks(world, stack) == {stack.physical_id("data"): True}
    assert stack.actions(installation(**settings)) == {}


def test_a_rollback_boots_a_server_from_the_volume_again(world):
    settings = {"block_device_mapping": [ROOT | {"device_name": "vda"}]}
    stack = world.up(installation(**settings))
    root = stack.physical_id("root")

    stack.up(installation({"next": FAILING}, user_data="new", **settings), rollback=True, expect="ROLLBACK_COMPLETE")

    assert disks(world, stack) == {root: True}
    assert stack.actions(installation(**settings)) == {}


def test_a_volume_that_nova_makes_goes_with_the_server_and_survives_new_user_data(world):
    def template(text):
        mapping = [{"image_id": "cirros", "volume_size": 1, "delete_on_termination": True}]
        settings = {"block_device_mapping_v2": mapping, "user_data": text, "user_data_update_policy": "REBUILD"}
        return hot({"web": resource("OS::Nova::Server", flavor="m1.tiny", networks=NO_NETWORK, **settings)})

    stack = world.up(template("one"))
    [volume] = disks(world, stack)

    assert list(disks(world, stack.up(template("two")))) == [volume]
    stack.down()
    assert world.get(VOLUMES, volume) is None


@pytest.mark.parametrize("rollback", [False, True])
def test_a_successor_that_fails_to_build_does_not_cost_the_boot_volume(world, sandbox, rollback):
    stack = world.up(installation(block_device_mapping_v2=[ROOT]))
    root, changed = stack.physical_id("root"), installation(block_device_mapping_v2=[ROOT], user_data="new")
    sandbox.faults.break_next("servers")

    stack.up(changed, rollback=rollback, expect="ROLLBACK_COMPLETE" if rollback else "UPDATE_FAILED")
    stack.up(changed)

    assert disks(world, stack) == {root: True}


def test_a_volume_moves_from_a_mapping_to_an_attachment_and_back(world, sandbox):
    mapped = installation(image="cirros", block_device_mapping_v2=[DATA | {"boot_index": -1}])
    attachment = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("web"), volume_id=ref("data"))
    stack = world.up(mapped)
    data = stack.physical_id("data")

    assert disks(world, stack.up(installation({"attachment": attachment}, image="cirros"))) == {data: False}
    assert disks(world, stack.up(mapped)) == {data: True}
