"""A change that is sure to fail does so before its first write, through every door."""

import pytest

from tests.internals import PORTS, SERVERS
from tests.safety.templates import DISK, NET, server, subnet, through, without_a_plan
from tests.world import hot, ref, resource

BASE = hot({"net": NET, "subnet": subnet(), "data": DISK})
SLOW = resource("OS::Heat::TestResource", depends_on="it", action_wait_secs={"delete": 120})


def user_of(calor, **more):
    return hot({"it": resource("OS::Neutron::Port", network=calor.ids()["net"]), **more})


@pytest.mark.parametrize("change", ["delete", "update"])
def test_an_outside_user_stops_a_change_before_its_first_write(calor, door, sandbox, change):
    door.up(BASE)
    door.up(user_of(calor), "user")
    before = sandbox.requests.writes

    outcome = door.down() if change == "delete" else door.up(hot({"new": DISK}))

    assert not outcome.is_done and "`it` of stack user" in outcome.why
    assert sandbox.losses() == [] and sandbox.requests.writes - before <= 4  # A signed request is checked by a POST.
    assert len(sandbox.inventory()["volumes"]) == 1


def test_a_port_that_nova_made_is_no_outside_user_once_it_is_named_by_id(calor, door):
    def template(wish):
        return hot({"net": NET, "subnet": subnet(), "vm": server(networks=[wish], depends_on="subnet")})

    door.up(template({"network": ref("net")}))
    [port] = calor.world.list(PORTS, device_id=calor.ids()["vm"])
    assert door.up(template({"port": port["id"]})).is_done

    assert door.down().is_done and calor.lost(port["id"])


def test_a_quota_stops_a_change_before_its_first_write(calor, door, sandbox):
    sandbox.set_quota("demo", "volumes", 1)

    assert "`volumes` quota" in door.up(hot({"net": NET, "a": DISK, "b": DISK})).why
    assert calor.world.added_objects() in ([], [each for each in calor.world.added_objects() if "cred" in each[0]])


def test_a_deletion_that_is_insisted_on_removes_what_it_can(calor, door):
    door.up(BASE)
    door.up(user_of(calor), "user")
    ids = calor.ids()

    assert door.insist_on_down().state == "DELETE_FAILED"
    assert calor.lost(*ids.values()) == [ids["data"]]


@pytest.mark.slow
def test_a_deletion_waits_for_a_user_that_is_being_deleted(calor, door, heat):
    door.up(BASE)
    door.up(user_of(calor, slow=SLOW), "user")
    heat.run(heat.send_down("user"))

    assert door.down().is_done


def test_a_deletion_waits_for_a_server_that_is_being_deleted_by_hand(calor, door):
    door.up(BASE)
    fields = {"name": "vm", "networks": [{"uuid": calor.ids()["net"]}], "flavorRef": "1"}
    fields["imageRef"] = calor.world.sandbox.inventory()["images"][0]["id"]
    id = door.run(SERVERS.create(calor.world.cloud, fields))["id"]
    calor.pass_time(10)
    door.run(SERVERS.delete(calor.world.cloud, id))

    assert door.down().is_done


@pytest.mark.slow
@without_a_plan
def test_stacks_may_be_deleted_in_any_order_in_quick_succession(calor, door):
    door.up(BASE)
    door.up(user_of(calor, slow=SLOW), "user")

    door.run(door.send_down())
    calor.pass_time(1)

    assert door.down("user").is_done and calor.outcome().is_done


@without_a_plan
def test_two_stacks_that_use_each_other_do_not_wait_for_ever(calor, door):
    for name in "ab":
        door.up(hot({"net": NET}), name)
    for name, other in ("ab", "ba"):
        door.up(hot({"net": NET, "it": resource("OS::Neutron::Port", network=calor.ids(other)["net"])}), name)

    for name in "ab":
        door.run(door.send_down(name))

    assert calor.outcome("a").is_done and calor.outcome("b").is_done


@pytest.mark.slow
@through("heat", "cloudformation")
def test_a_create_waits_for_the_quota_that_a_deletion_is_freeing(calor, door, sandbox):
    sandbox.set_quota("demo", "servers", 1)
    door.up(hot({"it": server(), "slow": SLOW}), "old")
    door.run(door.send_down("old"))

    assert door.up(hot({"it": server()})).is_done
