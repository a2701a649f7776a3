"""Troubles that end in a failure which names them, and from which an update or a delete works."""

import pytest

from tests.internals import NETWORKS, SERVERS
from tests.simulation.harness import Server
from tests.world import hot, ref, resource


def machines(flavor="m1.tiny", name="lan"):
    vm = resource("OS::Nova::Server", image="cirros", flavor=flavor, networks=[{"network": "private"}])
    disk = resource("OS::Cinder::Volume", size=1)
    plug = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("vm"), volume_id=ref("disk"))
    return hot({"net": resource("OS::Neutron::Net", name=name), "vm": vm, "disk": disk, "plug": plug})


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("kind", ["networks", "servers", "volumes"])
def test_a_quota_that_runs_out_is_named_and_the_next_update_carries_on(world, sandbox, kind):
    sandbox.set_quota("demo", kind, 0)
    stack = world.up(machines(), ignore=["over-quota"], expect="CREATE_FAILED")
    assert "quota" in stack.reason.lower() or "exceeded" in stack.reason.lower()

    sandbox.set_quota("demo", kind, 10)
    stack.up(machines()).down()

    assert world.added_objects() == []


@pytest.mark.parametrize("then", ["update", "delete"])
def test_objects_deleted_by_hand_never_block_an_update_or_a_delete(world, sandbox, then):
    stack = world.up(machines())
    world.run(SERVERS.delete(world.cloud, stack.physical_id("vm")))
    world.run(NETWORKS.delete(world.cloud, stack.physical_id("net")))
    world.sleep(5)

    if then == "update":
        changed = machines("m1.small", "other")
        for _ in ("net", "vm"):
            stack.up(changed, expect=None)
        assert world.get(SERVERS, stack.up(changed).physical_id("vm"))["flavor"]["original_name"] == "m1.small"
    stack.down()

    assert world.added_objects() == []


@pytest.mark.parametrize("is_superseded", [False, True])
def test_a_change_that_lands_late_does_not_undo_the_next(world, sandbox, is_superseded):
    def named(name):
        return hot({"net": resource("OS::Neutron::Net", name=name)})

    server = Server(world)
    server.up(named("first"))
    server.settle()
    sandbox.faults.once("PUT", "/networks/", "late")
    server.up(named("second"))
    server.pass_time(0.1) if is_superseded else server.settle()
    server.up(named("third"))
    server.settle()
    server.pass_time(30)

    assert [each["name"] for each in world.list(NETWORKS) if each["name"] in ("second", "third")] == ["third"]
    server.close()


@pytest.mark.parametrize("is_resumed_first", [False, True])
def test_a_change_whose_sender_died_does_not_undo_the_next(world, sandbox, is_resumed_first):
    def named(name):
        return hot({"net": resource("OS::Neutron::Net", name=name)})

    server = Server(world)
    server.up(named("first"))
    server.settle()
    sandbox.faults.once("PUT", "/networks/", "late")
    send = server.process.send

    async def die_waiting(method, *request):
        server.process.fuse = 1 if method == "PUT" else None
        return await send(method, *request)

    server.process.send = die_waiting
    dead = server.process
    server.up(named("second"))
    server.pass_time(0.1)
    assert dead.is_dead and sandbox.faults.injected
    if is_resumed_first:
        server.settle()
    server.up(named("third"))
    server.settle()
    server.pass_time(30)

    assert [each["name"] for each in world.list(NETWORKS) if each["name"] in ("second", "third")] == ["third"]
    server.close()


@pytest.mark.slow
def test_work_waits_for_a_full_disk_and_then_goes_on(world, sandbox, caplog):
    server = Server(world)
    server.up(machines())
    server.disk_is_full = True
    server.pass_time(60)
    assert world.added_objects() == []
    assert "disk is full" in caplog.text

    server.disk_is_full = False
    server.settle()

    assert server.root().state == "CREATE_COMPLETE"
    server.close()
