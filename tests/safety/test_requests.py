"""Of two overlapping requests, both take effect in turn or one is refused."""

import asyncio

import pytest

from tests.safety.doors import DOORS
from tests.safety.templates import DISK, NET, PROTECT, RETAIN, VALUE, server, through
from tests.world import hot, resource

TEXT = {"type": "string", "default": "0"}
# Planning it asks the cloud many questions, so a quick request gets in first.
SLOW_TO_PLAN = {f"port{n}": resource("OS::Neutron::Port", network="private") for n in range(3)} | {"vm": server()}
served = through("heat", "cloudformation", "native")


def together(calor, *requests):
    async def both():
        return await asyncio.gather(*requests)

    refusals = calor.world.run(both())
    calor.settle()
    return refusals


@through("heat", "native", "local")
@pytest.mark.parametrize("other", ["heat", "native"])
def test_of_two_overlapping_updates_none_is_lost(calor, door, other):
    door.up(hot({"net": NET, "vm": server()}, parameters={"a": TEXT, "b": TEXT}))

    refusals = together(
        calor, door.send_up(None, parameters={"a": "1"}), DOORS[other](calor).send_up(None, parameters={"b": "1"})
    )

    values = [calor.root().parameters[name]["value"] for name in "ab"]
    assert values == ["0" if refusal else "1" for refusal in refusals] != ["0", "0"]


def test_heats_api_plans_again_so_that_both_updates_are_accepted(calor, heat):
    heat.up(hot({"vm": server()}, parameters=dict.fromkeys("abcd", TEXT)))

    assert together(calor, *(heat.send_up(None, parameters={name: "1"}) for name in "abcd")) == [None] * 4
    assert [calor.root().parameters[name]["value"] for name in "abcd"] == ["1"] * 4


@through("native", "local")
def test_an_approval_is_refused_once_another_request_has_been_accepted(calor, door, heat):
    door.up(hot({"data": DISK}))
    door.meanwhile = lambda: heat.send_up(hot({"data": DISK, "theirs": DISK}))

    assert "changed by someone else" in door.up(hot({"data": DISK, "ours": DISK})).why
    assert calor.outcome().is_done and calor.ids().keys() == {"data", "theirs"}


def test_an_update_does_not_overtake_a_deletion(calor, door, heat):
    door.up(hot({"data": DISK}))

    refusals = together(calor, door.send_up(hot({"data": DISK, **SLOW_TO_PLAN})), heat.send_down())

    assert refusals[1] is None and calor.root() is None


def test_an_update_that_is_being_planned_does_not_erase_protection(calor, door, heat):
    door.up(hot({"data": DISK}))
    id = calor.ids()["data"]

    refusals = together(calor, door.send_up(hot(SLOW_TO_PLAN)), heat.send_up(hot({"data": DISK | PROTECT})))

    assert refusals[0] and refusals[1] is None and not calor.lost(id)


@served
@pytest.mark.parametrize("safeguard", [RETAIN, PROTECT])
def test_a_safeguard_binds_a_deletion_that_comes_before_any_work_on_it(calor, door, safeguard):
    door.up(hot({"data": DISK}))
    id = calor.ids()["data"]
    calor.orchestrator.drivers.is_stopping = True  # as if the node that drives the stack were slow to start
    assert door.run(door.send_up(hot({"data": DISK | safeguard}))) is None
    door.run(door.send_down())

    calor.kill()
    calor.start()
    calor.settle()

    assert not calor.lost(id)


@served
def test_an_update_waits_its_turn_behind_a_move_that_is_not_stored_yet(calor, door):
    door.up(hot({"data": DISK}))
    id = calor.ids()["data"]
    calor.orchestrator.drivers.is_stopping = True
    door.run(door.send_up(hot({"store": DISK | {"metadata": {"calor:moved_from": "data"}}})))

    assert "in progress" in door.run(door.send_up(hot({"store": DISK})))

    calor.kill()
    calor.start()
    assert calor.outcome().is_done and calor.ids() == {"store": id}


@served
def test_an_update_does_not_cut_a_resume_short(calor, door):
    template = hot({"vm": server(), "v": VALUE})
    door.up(template)
    calor.act("SUSPEND")
    calor.settle()
    calor.act("RESUME")

    assert "in progress" in door.run(door.send_up(template))
    assert calor.outcome().state == "RESUME_COMPLETE"


@served
def test_a_deletion_that_overtakes_an_abandon_destroys_nothing(calor, door):
    door.up(hot({"data": DISK}))
    id = calor.ids()["data"]
    calor.orchestrator.drivers.is_stopping = True
    assert calor.heat("DELETE", "s", "/abandon")[0] == 200
    assert door.run(door.send_down()) is None

    calor.kill()
    calor.start()

    assert calor.outcome().state == "DELETE_COMPLETE" and not calor.lost(id)
