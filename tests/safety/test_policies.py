"""`Retain`, `Snapshot` and protection count from the request that states them."""

import asyncio

import pytest

from tests.internals import VOLUMES
from tests.safety.templates import BOOT_DISK, DISK, PROTECT, RETAIN, SNAPSHOT, failing, server, through
from tests.world import hot, resource


@pytest.mark.parametrize("successor", [BOOT_DISK, resource("OS::Heat::None")])
def test_retain_counts_in_the_update_that_replaces_the_resource(calor, door, successor):
    door.up(hot({"data": DISK}))
    old = calor.ids()["data"]

    assert door.up(hot({"data": successor | RETAIN})).is_done
    assert calor.ids()["data"] != old and not calor.lost(old)


def test_snapshot_counts_in_the_update_that_replaces_the_resource(calor, door, sandbox):
    door.up(hot({"data": DISK}))
    old = calor.ids()["data"]

    assert door.up(hot({"data": BOOT_DISK | SNAPSHOT})).is_done
    assert [each["volume_id"] for each in sandbox.inventory()["backups"]] == [old]


@pytest.mark.parametrize("rollback", [False, True])
@pytest.mark.parametrize("safeguard", [RETAIN, PROTECT])
def test_a_safeguard_counts_though_its_update_fails_before_reaching_it(calor, door, safeguard, rollback):
    door.up(hot({"data": DISK}))
    id = calor.ids()["data"]

    template = hot({"x": failing(), "data": DISK | safeguard | {"depends_on": "x"}})
    assert not door.up(template, rollback=rollback).is_done
    door.down()

    assert not calor.lost(id)


def test_an_object_that_cannot_be_copied_is_not_deleted_under_the_snapshot_policy(calor, door, sandbox):
    door.up(hot({"vm": server() | SNAPSHOT}))
    id = calor.ids()["vm"]
    sandbox.fail_server(id)

    assert "no copy of it can be made" in door.insist_on_down().why
    assert not calor.lost(id)


def test_a_deletion_that_was_cancelled_before_its_call_leaves_the_object_to_the_rollback(calor, heat, sandbox):
    heat.up(hot({"data": DISK | SNAPSHOT}))
    id = calor.ids()["data"]
    heat.run(heat.send_up(hot()))
    while not sandbox.inventory()["backups"]:
        calor.pass_time(0.01)

    calor.cancel(rollback=True)

    assert calor.outcome().state == "ROLLBACK_COMPLETE"
    assert calor.ids() == {"data": id} and not calor.lost(id)


def test_a_retained_object_whose_creation_was_in_doubt_is_named_when_it_is_forgotten(calor, heat, sandbox):
    sandbox.faults.once("POST", "/volumes$", "lost_reply")
    heat.up(hot({"data": DISK | RETAIN, "x": failing()}))
    [volume] = calor.world.list(VOLUMES)
    id = calor.root("s").id
    assert calor.ids()["data"] is None

    assert heat.down().is_done

    forgotten = [each for each in calor.store.events_of(id) if each.reason.startswith("Forgotten")]
    assert [each.physical_id for each in forgotten] == [volume["id"]]


def group(size, member):
    return resource("OS::Heat::AutoScalingGroup", min_size=size, max_size=size, resource=member)


def test_retain_counts_for_the_members_that_the_same_update_drops(calor, door):
    door.up(hot({"group": group(3, DISK)}))
    ids = calor.ids()

    assert door.up(hot({"group": group(1, DISK | RETAIN)})).is_done

    assert len(calor.ids()) == len(ids) - 2 and not calor.lost(*ids.values())


def test_protection_counts_for_the_members_that_the_same_update_drops(calor, door):
    door.up(hot({"group": group(3, DISK)}))
    ids = calor.ids()

    outcome = door.up(hot({"group": group(1, DISK | PROTECT)}))

    assert outcome.state == "REFUSED" and "is protected" in outcome.why and calor.ids() == ids


@through("native")
@pytest.mark.parametrize("policy", [RETAIN, SNAPSHOT], ids=["Retain", "Snapshot"])
def test_an_approval_does_not_hold_once_a_running_update_has_lifted_a_policy_that_it_showed(calor, door, heat, policy):
    door.up(hot({"data": DISK | policy}))
    id, slow = calor.ids()["data"], resource("OS::Heat::TestResource", wait_secs=5)
    door.run(heat.send_up(hot({"slow": slow, "data": DISK | {"depends_on": "slow"}})))
    door.meanwhile = lambda: asyncio.sleep(10)

    outcome = door.up(hot())

    assert outcome.state == "REFUSED" and "more than the plan showed: delete data" in outcome.why
    assert not calor.lost(id)


@through("native")
def test_an_approval_does_not_cover_a_volume_that_was_finished_while_the_prompt_waited(calor, door, heat):
    door.run(heat.send_up(hot({"data": DISK})))
    calor.world.sleep(0.1)
    door.meanwhile = lambda: asyncio.sleep(60)

    outcome = door.down()

    assert [each["harm"] for each in door.plan["changes"]] == ["harmless"]
    assert outcome.state == "REFUSED" and "more than the plan showed: delete data" in outcome.why
