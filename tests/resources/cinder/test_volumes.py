"""Volumes and their attachments."""

import dataclasses
import json

import pytest

from calor.resources.cinder.backups import BACKUPS
from tests.internals import SERVERS, VOLUMES
from tests.world import attr, hot, ref, resource, under

FAILING = resource("OS::Heat::TestResource", depends_on="attachment", fail=True)


def volume(**properties):
    return resource("OS::Cinder::Volume", **{"size": 1, **properties})


def alone(**properties):
    return hot({"disk": volume(**properties)}, outputs={"all": {"value": attr("disk")}})


def server(**properties):
    networks = [{"allocate_network": "none"}]
    return resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=networks, **properties)


def attachment(to="web", disk="disk", **properties):
    return resource("OS::Cinder::VolumeAttachment", instance_uuid=ref(to), volume_id=ref(disk), **properties)


def attached(**resources):
    return hot({"disk": volume(), "web": server(), "attachment": attachment()} | resources)


def shown(world, stack, name="disk"):
    return world.get(VOLUMES, stack.physical_id(name))


def holders(world, stack, name="disk"):
    return [each["server_id"] for each in shown(world, stack, name)["attachments"]]


def test_a_volume_is_made_as_described_then_left_alone_then_deleted(world):
    settings = {"description": "Data", "metadata": {"copies": 2}, "read_only": True, "volume_type": "__DEFAULT__"}

    stack = world.up(alone(imageRef="cirros", **settings))

    id, values = stack.physical_id("disk"), stack.outputs()["all"]
    assert values["metadata_values"] == shown(world, stack)["metadata"] == {"copies": "2", "readonly": "True"}
    assert (values["size"], values["status"], values["bootable"]) == ("1", "available", "true")
    assert (values["display_description"], values["attachments_list"]) == ("Data", [])
    assert stack.actions(alone(image="cirros", **settings)) == {}
    stack.down()
    assert world.get(VOLUMES, id) is None


def test_a_volume_changes_in_place_and_removing_a_property_restores_its_default(world):
    stack = world.up(alone())
    before = shown(world, stack)
    changed = alone(size=2, name=f"{stack.name}-logs", description="Logs", metadata={"a": "b"})

    assert stack.plan(changed)["disk"]["harm"] == "harmless"
    values = stack.up(changed).outputs()["all"]
    assert (values["size"], values["display_name"], values["metadata"]) == ("2", f"{stack.name}-logs", '{"a": "b"}')

    found = shown(world, stack.up(alone(size=2)))
    assert (found["id"], found["name"], found["description"], found["metadata"]) == (
        before["id"],
        before["name"],
        None,
        {},
    )


def add_by_hand(world, id, **metadata):
    world.call("block-storage", "POST", f"/volumes/{id}/metadata", {"metadata": metadata})


def test_what_a_driver_writes_on_a_new_volume_survives_the_removal_of_the_token(world, sandbox):
    send = sandbox.handle

    def with_a_driver(method, url, headers, body):
        reply = send(method, url, headers, body)
        if method == "POST" and url.endswith("/volumes"):
            id = json.loads(reply.body)["volume"]["id"]
            send("POST", f"{url}/{id}/metadata", headers, b'{"metadata": {"LUNIndex": "7"}}')
        return reply

    world.cloud.transport = dataclasses.replace(world.cloud.transport, handle=with_a_driver)

    stack = world.up(alone(metadata={"tier": "gold"}))

    assert shown(world, stack)["metadata"] == {"tier": "gold", "LUNIndex": "7"}


@pytest.mark.parametrize("dropped", ["owner", "cost centre", "team/owner", "lun.json"])
@pytest.mark.quick_cases(2)
def test_updates_and_refreshes_touch_only_the_keys_that_the_template_states_or_stated(world, dropped):
    world.is_meddled_with = True
    stack = world.up(alone(metadata={"tier": "gold", dropped: "x"}))
    add_by_hand(world, stack.physical_id("disk"), lun="7")
    assert stack.drift()["resources"] == []

    stack.up(alone(metadata={"tier": "silver", "new": 1}))
    assert shown(world, stack)["metadata"] == {"tier": "silver", "new": "1", "lun": "7"}

    add_by_hand(world, stack.physical_id("disk"), **{"tier": "tin", dropped: "theirs now"})
    stack.up(alone(metadata={"tier": "silver", "new": 1}), converge=True)
    assert shown(world, stack)["metadata"] == {"tier": "silver", "new": "1", "lun": "7", dropped: "theirs now"}


def test_a_key_that_a_failed_update_wrote_goes_once_the_template_drops_it(world, sandbox):
    stack = world.up(alone(metadata={"kept": "1"}))
    for _ in range(100):
        sandbox.faults.once("DELETE", "/metadata/", "error")
    stack.up(alone(metadata={"tried": "1"}), expect="UPDATE_FAILED")
    assert shown(world, stack)["metadata"] == {"kept": "1", "tried": "1"}
    sandbox.faults.clear()

    assert shown(world, stack.up(alone(metadata={"kept": "1"})))["metadata"] == {"kept": "1"}


def test_shrinking_is_refused_in_the_plan_unless_the_volume_is_replaced_anyway(world):
    stack = world.up(alone(size=2))

    [error] = stack.errors(alone(size=1))

    assert "Shrinking volume is not supported" in error
    assert stack.plan(alone(size=1, image="cirros"))["disk"]["harm"] == "destroys data"


@pytest.mark.parametrize(
    ("properties", "complaint"),
    [
        ({"size": None, "image": "cirros"}, "size not assigned"),
        ({"image": "cirros", "source_volid": ref("other")}, "image, source_volid"),
        ({"multiattach": True}, "multiattach"),
    ],
)
def test_a_volume_that_cannot_work_is_refused_before_anything_is_made(world, properties, complaint):
    [error] = world.stack().errors(hot({"other": volume(), "disk": volume(**properties)}))

    assert complaint in error


def test_a_copy_takes_the_size_of_its_source(world):
    stack = world.up(hot({"first": volume(size=2), "disk": volume(size=None, source_volid=ref("first"))}))

    assert shown(world, stack)["size"] == 2


def test_a_volume_takes_a_new_type_and_returns_to_the_default_one(admin_world):
    world, stack = admin_world, admin_world.stack()
    made = world.call("block-storage", "POST", "/types", {"volume_type": {"name": stack.name}})["volume_type"]
    try:
        id = stack.up(alone()).physical_id("disk")
        assert stack.up(alone(volume_type=stack.name)).outputs()["all"]["volume_type"] == stack.name
        assert stack.up(alone()).outputs()["all"]["volume_type"] == "__DEFAULT__"
        assert stack.physical_id("disk") == id
    finally:
        stack.down()
        world.call("block-storage", "DELETE", f"/types/{made['id']}")


@pytest.mark.slow
def test_an_attached_volume_grows_and_becomes_read_only_and_ends_up_attached(world):
    stack = world.up(attached())
    assert stack.physical_id("attachment") == stack.physical_id("disk")
    assert stack.actions(attached()) == {}

    found = shown(world, stack.up(attached(disk=volume(size=2, read_only=True))))

    assert (found["size"], found["metadata"]["readonly"], found["status"]) == (2, "True", "in-use")
    assert holders(world, stack) == [stack.physical_id("web")]
    stack.down()
    assert world.added_objects() == []


def test_an_attachment_moves_to_a_successor_and_a_rollback_moves_it_back(world):
    stack = world.up(attached())
    old = stack.physical_id("web")

    stack.up(attached(web=server(user_data="new"), next=FAILING), rollback=True, expect="ROLLBACK_COMPLETE")
    assert holders(world, stack) == [old]

    stack.up(attached(web=server(user_data="new")))
    assert holders(world, stack) == [stack.physical_id("web")] != [old]


def test_two_attachments_swap_their_volumes(world):
    both = {"other": volume(), "db": server()}
    stack = world.up(attached(second=attachment("db", "other"), **both))

    stack.up(attached(attachment=attachment("web", "other"), second=attachment("db", "disk"), **both))

    assert holders(world, stack, "disk") == [stack.physical_id("db")]
    assert holders(world, stack, "other") == [stack.physical_id("web")]


def test_an_attachment_whose_server_is_gone_moves_to_another(world):
    world.is_meddled_with = True
    stack = world.up(attached(db=server()))
    world.run(SERVERS.delete(world.cloud, stack.physical_id("web")))
    while world.get(SERVERS, stack.physical_id("web")):
        world.sleep(0.5)

    stack.up(attached(db=server(), attachment=attachment("db", mountpoint="/dev/vdc")))

    assert holders(world, stack) == [stack.physical_id("db")]


@pytest.mark.slow
def test_a_volume_that_another_stack_has_attached_names_the_server_when_it_cannot_go(world, sandbox):
    stack = world.up(alone())
    borrowed = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("web"), volume_id=stack.physical_id("disk"))
    other = world.up(hot({"web": server(), "attachment": borrowed}))

    stack.down(ignore=["in-use"], expect="DELETE_FAILED")

    assert f"attached to server {other.physical_id('web')}" in stack.reason


@pytest.mark.slow
def test_the_snapshot_policy_leaves_a_backup_that_fills_a_new_volume_or_an_old_one(world, sandbox):
    sandbox.faults.once("POST", "/backups$", "lost_reply")
    world.up(hot({"disk": volume() | {"deletion_policy": "Snapshot"}})).down()
    [backup] = world.list(BACKUPS)
    assert world.added_objects() == [("backups", backup["id"])]

    assert world.up(alone(size=None, backup_id=backup["id"])).outputs()["all"]["size"] == "1"

    stack, restored = world.up(attached()), attached(disk=volume(backup_id=backup["id"]))
    assert stack.plan(restored)["disk"]["harm"] == "destroys data"
    sandbox.faults.once("POST", "/restore$", "error")
    assert holders(world, stack.up(restored)) == [stack.physical_id("web")]
    assert sandbox.faults.injected["error"] == 1


def test_a_volume_that_failed_is_replaced_by_the_next_up(world, sandbox):
    sandbox.faults.break_next("volumes")
    stack = world.up(alone(), expect="CREATE_FAILED")
    assert "Went to status error" in stack.reason

    stack.up(alone())

    assert world.added_objects() == [("volumes", stack.physical_id("disk"))]


@pytest.mark.parametrize("fault", ["lost_reply", "error_after", "timeout", "late"])
@pytest.mark.quick_cases(2)
def test_a_lost_reply_never_leaves_a_second_volume_or_a_stray_attachment(world, sandbox, fault):
    sandbox.faults.once("POST", "/volumes$", fault)
    sandbox.faults.once("POST", "/os-volume_attachments$", fault)

    stack = world.up(attached())

    assert sandbox.faults.injected[fault] == 2
    assert [kind for kind, _ in world.added_objects()] == ["servers", "volumes"]
    assert (holders(world, stack), shown(world, stack)["metadata"]) == ([stack.physical_id("web")], {})
    stack.down()
    assert world.added_objects() == []


@under("minimal")
def test_a_volume_that_the_cloud_cannot_back_up_stays_and_says_why(world):
    stack = world.up(hot({"disk": volume() | {"deletion_policy": "Snapshot"}}))

    stack.down(expect="DELETE_FAILED")

    assert "runs no cinder-backup" in stack.reason
    assert [status for _, path, status in world.sandbox.requests if path.endswith("/backups")] == [503]
    assert [each["status"] for each in world.list(VOLUMES)] == ["available"]
    stack.up(hot({"disk": volume()})).down()
    assert world.added_objects() == []
