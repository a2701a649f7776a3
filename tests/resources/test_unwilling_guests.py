"""A guest that ignores Nova's request to give up a volume or a port."""

import pytest

from tests.resources.test_halted_servers import attached, server, status_of, volume
from tests.world import hot, under


def ignore_detaches(world, count):
    for _ in range(count):
        world.sandbox.faults.break_next("detachments")


@under("default", "train")
def test_a_guest_that_keeps_a_volume_fails_the_step_with_novas_reason(world, sandbox):
    stack = world.up(attached())
    ignore_detaches(world, 3)

    stack.up(attached(attachment=None), expect="UPDATE_FAILED")

    assert f"did not give up volume {stack.physical_id('disk')} in 3 tries" in stack.reason
    assert ("the guest kept it" in stack.reason) == (sandbox.profile.compute_version >= 84)
    stack.up(attached(attachment=None))
    assert status_of(world, stack) == "available"


@pytest.mark.slow
def test_a_guest_that_was_only_slow_to_listen_is_asked_again(world, sandbox):
    stack = world.up(attached())
    ignore_detaches(world, 2)

    assert status_of(world, stack.up(attached(attachment=None))) == "available"


@pytest.mark.slow
def test_a_change_that_needs_the_volume_detached_fails_in_the_same_way(world, sandbox):
    stack = world.up(attached())
    ignore_detaches(world, 3)

    assert "did not give up volume" in stack.up(attached(disk=volume(read_only=True)), expect="UPDATE_FAILED").reason


@pytest.mark.parametrize("goes", ["stack", "server"])
@pytest.mark.slow
def test_a_server_that_is_to_go_anyway_is_deleted_first(world, sandbox, goes):
    stack = world.up(attached())
    ignore_detaches(world, 100)

    if goes == "server":
        assert status_of(world, stack.up(attached(web=server(user_data="new")))) == "in-use"
    stack.down()

    assert world.added_objects() == []


@pytest.mark.slow
def test_a_guest_that_keeps_a_port_fails_the_step_too(world, sandbox):
    stack = world.up(hot({"web": server(networks=[{"network": "private"}])}))
    ignore_detaches(world, 100)

    stack.up(hot({"web": server()}), expect="UPDATE_FAILED")

    assert "did not give up port" in stack.reason and "the guest kept it" in stack.reason
