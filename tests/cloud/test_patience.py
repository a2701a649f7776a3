"""Waiting for the errors that pass, and failing at once on those that do not."""

import pytest

from calor.changes.policy import LOCAL
from calor.changes.running import carry_out
from calor.cloud.transport import Received
from calor.engine.control import Control
from tests.cloud.front import answer, put_in_front
from tests.world import attr, hot, ref, resource

NET = resource("OS::Neutron::Net")
LAN = {"net": NET, "sub": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24")}
SERVER = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"subnet": ref("sub")}])
UNAVAILABLE = Received(503, {"content-type": "text/html"}, b"<h1>No server is available</h1>")
MIGRATING = "Cannot 'detach_volume' instance 1 while it is in task_state migrating"


def refuse(world, front, reply, seconds, starts=lambda method, path: True, covers=lambda method, path: True):
    """From the first request that `starts` accepts, answer those that `covers` accepts with `reply` for a time."""
    began = []

    def before(*request):
        if not began and starts(*request):
            began.append(world.runtime.now())
        return reply if began and world.runtime.now() < began[0] + seconds and covers(*request) else None

    front.before = before
    return began


def conflict(message):
    return answer(409, {"conflictingRequest": {"message": message}})


def waits(world, stack):
    return [each.reason for each in world.installation.store.events_of(stack.id) if each.kind == "waiting"]


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("first", range(0, 24, 2))
def test_five_minutes_of_503s_fail_no_operation_wherever_they_begin(world, front, first):
    port = resource("OS::Neutron::Port", network=ref("net"), name=attr("sub", "show", "cidr"))
    outputs = {"name": {"value": attr("port", "show", "name")}}
    stack = world.stack()
    proposal = stack.propose(hot({**LAN, "port": port, "web": SERVER}, outputs=outputs))
    front.seen.clear()
    began = refuse(world, front, UNAVAILABLE, 300, starts=lambda *_: len(front.seen) > first)

    ended, stack.id = world.run(world.apply(proposal)), proposal.stack.id

    assert began
    assert (ended.state, stack.outputs()) == ("CREATE_COMPLETE", {"name": "10.9.0.0/24"}), ended.reason
    stack.down()
    assert world.added_objects() == []


@pytest.mark.slow
def test_an_outage_is_named_while_it_lasts_and_fails_the_step_after_ten_minutes(world, front):
    began = refuse(
        world, front, UNAVAILABLE, 10**6, starts=lambda *request: request == ("POST", "/network/v2.0/networks")
    )

    stack = world.up(hot({"net": NET}), expect="CREATE_FAILED")

    assert "No server is available" in stack.reason
    assert waits(world, stack) == ["Waiting for the cloud to answer again: No server is available"]
    assert 600 < world.runtime.now() - began[0] < 700


@pytest.fixture
def attached(world, front):
    attachment = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("web"), volume_id=ref("disk"))
    rest = {**LAN, "web": SERVER, "disk": resource("OS::Cinder::Volume", size=1)}
    return world.up(hot({**rest, "link": attachment})), hot(rest)


def is_detach(method, path):
    return method == "DELETE" and "/os-volume_attachments/" in path


@pytest.mark.slow
def test_a_long_live_migration_is_waited_for_and_named(world, front, attached):
    stack, without = attached
    refuse(world, front, conflict(MIGRATING), 1800, is_detach, is_detach)

    stack.up(without)

    assert waits(world, stack) == [f"Waiting for the server to finish its task: {MIGRATING}"]


@pytest.mark.slow
def test_a_task_that_never_ends_is_named_when_the_operation_times_out(world, front, attached):
    stack, without = attached
    refuse(world, front, conflict(MIGRATING), 10**6, is_detach, is_detach)

    stack.up(without, expect="UPDATE_FAILED")

    assert "task_state migrating" in stack.reason


@pytest.mark.slow
def test_a_locked_server_fails_the_step_at_once(world, front, attached):
    stack, without = attached
    refuse(world, front, conflict("Instance 1 is locked"), 10**6, is_detach, is_detach)

    stack.up(without, expect="UPDATE_FAILED")

    assert sum(is_detach(*each) for each in front.seen) == 1


def test_an_address_in_use_fails_the_step_at_once(world, front):
    def port(network):
        return resource("OS::Neutron::Port", network=network, fixed_ips=[{"ip_address": "10.9.0.9"}])

    first = world.up(hot({**LAN, "port": port(ref("net"))}))
    front.seen.clear()

    stack = world.up(hot({"port": port(first.physical_id("net"))}), expect="CREATE_FAILED")

    assert "already allocated" in stack.reason
    assert front.seen.count(("POST", "/network/v2.0/ports")) == 1


@pytest.mark.slow
def test_an_internal_error_that_repeats_is_not_taken_for_an_outage(world, front):
    stack = world.up(hot({"net": NET}))
    began = refuse(world, front, answer(500, {}), 10**6, covers=lambda method, path: method == "PUT")

    stack.up(hot({"net": resource("OS::Neutron::Net", name="new")}), expect="UPDATE_FAILED")

    assert world.runtime.now() - began[0] < 120


def test_an_operation_that_starts_while_keystone_is_away_waits_for_it(world):
    accepted = world.run(world.pipeline.submit(world.stack().propose(hot({"net": NET})).request, LOCAL))
    refuse(world, put_in_front(world), UNAVAILABLE, 300)

    ended = world.run(carry_out(world.installation, world.cloud, accepted, Control()))

    assert ended.state == "CREATE_COMPLETE", ended.reason
