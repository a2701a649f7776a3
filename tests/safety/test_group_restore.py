"""A restore gives a group's members the data that the snapshot holds."""

import pytest

from calor.cloud.transport import DirectTransport
from tests.internals import SERVERS
from tests.safety.templates import BOOT_DISK, DISK, NET, failing, server
from tests.safety.test_consent import restored
from tests.safety.test_consent import scaling as with_policies
from tests.world import hot, resource


def scaling(size=2, **member):
    policy = {"min_in_service": 2, "max_batch_size": 2}
    sizes = {"min_size": 1, "max_size": 4, "desired_capacity": size}
    return hot(
        {"g": resource("OS::Heat::AutoScalingGroup", **sizes, resource=server(**member), rolling_updates=policy)}
    )


def resource_group(**more):
    group = resource("OS::Heat::ResourceGroup", count=2, resource_def=server(), **more)
    return hot({"g": group | {"update_policy": {"rolling_update": {"min_in_service": 2}}}})


def aws(kind):
    config = resource("AWS::AutoScaling::LaunchConfiguration", ImageId="cirros", InstanceType="m1.tiny")
    common = {"AvailabilityZones": ["nova"], "LaunchConfigurationName": {"get_resource": "c"}}
    if kind == "OS::Heat::InstanceGroup":
        group, key = resource(kind, Size=2, **common), "RollingUpdate"
    else:
        group, key = resource(kind, MinSize=2, MaxSize=4, **common), "AutoScalingRollingUpdate"
    return hot({"c": config, "g": group | {"update_policy": {key: {"MinInstancesInService": 2}}}})


def images(calor):
    ids = [id for address, id in calor.ids().items() if address.startswith("g/")]
    return {calor.world.get(SERVERS, id)["image"]["id"] for id in ids}


STORIES = {
    "rolled": [scaling(), scaling(metadata={"a": "b"})],
    "shrunk": [scaling(), scaling(1)],
    "resource group": [resource_group()],
    "member removed": [resource_group(), resource_group(removal_policies=[{"resource_list": ["0"]}])],
}


@pytest.mark.parametrize("story", STORIES)
def test_a_restore_gives_each_member_its_data(calor, heat, story):
    first, *later = STORIES[story]
    assert heat.up(first).is_done
    before, restore = images(calor), restored(calor)
    for template in later:
        assert heat.up(template).is_done

    assert restore().is_done

    assert len(images(calor) - before) == 2
    ids = calor.ids()
    assert heat.up(first).is_done and calor.ids() == ids


@pytest.mark.parametrize("kind", ["OS::Heat::InstanceGroup", "AWS::AutoScaling::AutoScalingGroup"])
def test_a_restore_keeps_the_instances_that_a_snapshot_does_not_copy(calor, heat, kind):
    heat.up(aws(kind))
    before = calor.ids()

    assert restored(calor)().is_done and calor.ids() == before


@pytest.mark.parametrize("story", ["nested", "scaled", "stopped before", "stopped after", "rolled"])
def test_a_restore_gives_each_volume_of_a_group_its_data(calor, heat, monkeypatch, story):
    def template(disk, **policy):
        if story == "nested":
            disk = resource("OS::Heat::ResourceGroup", count=1, resource_def=disk)
        return with_policies(disk, min_in_service=3, **policy)

    def stop_a_roll():
        heat.run(heat.send_up(template(BOOT_DISK, pause_time=600)))
        calor.pass_time(60)
        calor.cancel(rollback=False)
        assert calor.outcome().state == "UPDATE_FAILED"

    heat.up(template(DISK))
    if story == "stopped before":
        stop_a_roll()
    restore = restored(calor)
    if story == "stopped after":
        stop_a_roll()
    if story in ("rolled", "nested"):
        assert heat.up(template(BOOT_DISK)).is_done
    for name in ("up", "down") if story == "scaled" else ():
        calor.signal(name)
        calor.settle()

    send, filled = DirectTransport.send, set()

    async def watching(transport, method, url, headers, body):
        if method == "POST" and (url.endswith("/restore") or b'"backup_id"' in (body or b"")):
            filled.add((url, body))
        return await send(transport, method, url, headers, body)

    monkeypatch.setattr(DirectTransport, "send", watching)

    assert restore().is_done

    assert len(filled) == len([each for each in calor.resources() if each["type"] == DISK["type"]])
    assert len(filled) == (4 if story == "stopped before" else 3)  # The snapshot holds the stand-in too.


@pytest.mark.parametrize("member", [DISK, NET], ids=["with data", "without"])
def test_a_restore_keeps_the_members_that_signals_had_added_before_the_snapshot(calor, heat, member):
    template = with_policies(member)
    heat.up(template)
    calor.signal("up")
    calor.settle()
    names, restore = calor.ids().keys(), restored(calor)
    template["resources"]["g"]["properties"]["desired_capacity"] = 5
    assert heat.up(template).is_done

    assert restore().is_done

    assert calor.ids().keys() == names


def test_a_restore_grows_a_group_that_signals_have_shrunk(calor, heat):
    heat.up(with_policies(DISK))
    names, restore = calor.ids().keys(), restored(calor)
    calor.signal("down")
    calor.settle()

    assert restore().is_done

    assert calor.ids().keys() == names


@pytest.mark.parametrize("kind", ["scaling", "resource"])
def test_a_restore_loses_no_member_that_a_rollback_had_kept(calor, heat, kind):
    def template(size, **more):
        if kind == "resource":
            return hot({"g": resource("OS::Heat::ResourceGroup", count=size, resource_def=DISK), **more})
        sizes = {"min_size": 1, "max_size": 4, "desired_capacity": size}
        return hot({"g": resource("OS::Heat::AutoScalingGroup", **sizes, resource=DISK), **more})

    heat.up(template(1))
    heat.up(template(2, x=failing("g")))
    assert heat.up(template(2, x=failing("g")), rollback=True).state == "ROLLBACK_COMPLETE"
    names = calor.ids().keys()

    outcome = restored(calor)()

    assert len(names) == 3 and calor.ids().keys() == names
    assert outcome.state == {"scaling": "RESTORE_COMPLETE", "resource": "SNAPSHOT_COMPLETE"}[kind]


def test_a_restore_brings_back_a_member_beyond_a_gap_that_has_been_filled(calor, heat):
    def template(**more):
        return hot({"g": resource("OS::Heat::ResourceGroup", count=2, resource_def=DISK, **more)})

    heat.up(template())
    with_a_gap = template(removal_policies=[{"resource_list": [calor.ids()["g/0"]]}], removal_policies_mode="update")
    heat.up(with_a_gap)
    restore = restored(calor)
    heat.up(template(removal_policies_mode="update"))
    assert calor.ids().keys() == {"g", "g/0", "g/1"}

    assert restore().is_done

    ids = calor.ids()
    assert ids.keys() == {"g", "g/1", "g/2"}
    assert heat.up(with_a_gap).is_done and calor.ids() == ids
