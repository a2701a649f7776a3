"""A request that is sent again with its `request_id` gets the same reply, and starts nothing."""

import asyncio

import pytest

from tests.following.native import new_id, one_step
from tests.world import hot, resource

# Planning it waits for the cloud, so two requests overlap.
PORT = hot({"port": resource("OS::Neutron::Port", network="private")})


def operations(calor):
    return len(calor.store.where(calor.store.operations))


def change(calor, kind):
    if kind != "create":
        calor.done(one_step())
    if kind == "saved":
        saved, _ = calor.plan(PORT, name="t", save=True)
        return calor.plan(None, name="t", request={"saved": saved})[1] | {"request_id": new_id()}
    return calor.plan(None if kind == "delete" else PORT)[1] | {"request_id": new_id()}


@pytest.mark.parametrize("kind", ["create", "update", "delete", "saved"])
def test_a_change_is_started_once_whenever_it_is_repeated(calor, kind):
    body = change(calor, kind)
    before = operations(calor)

    async def at_once():
        return await asyncio.gather(*(calor.send("POST", "/changes", body) for _ in range(3)))

    (status, first), *others = calor.world.run(at_once())
    assert status == 200 and others == [(200, first)] * 2
    assert calor.call("POST", "/changes", body) == first
    calor.settle()
    assert calor.call("POST", "/changes", body) == first
    calor.done(one_step("later"), name=body["name"])
    calor.down(body["name"])
    calor.settle()
    calor.kill()
    calor.start()

    assert calor.call("POST", "/changes", body) == first
    assert operations(calor) == before + 3


def test_the_loser_of_two_creates_from_one_saved_plan_leaves_the_winner_its_credentials(calor, monkeypatch):
    body, revoked, access = change(calor, "saved"), [], calor.orchestrator.access

    async def revoke(root):
        revoked.append(root.id)

    monkeypatch.setattr(access, "revoke", revoke)
    monkeypatch.setattr(access, "grant", lambda root, cloud: asyncio.sleep(1))

    async def at_once():
        return await asyncio.gather(*(calor.send("POST", "/changes", body) for _ in range(2)))

    assert [status for status, _ in calor.world.run(at_once())] == [200, 200] and not revoked


def test_a_refused_request_can_be_sent_again_but_an_accepted_id_serves_no_other(calor):
    body = change(calor, "create")
    calor.call("POST", "/changes", body | {"approval": body["approval"] | {"after": "other"}}, 409)
    calor.call("POST", "/changes", body)
    calor.settle()

    other = calor.plan(one_step())[1]
    assert (
        "different request"
        in calor.call("POST", "/changes", other | {"request_id": body["request_id"]}, 409)["message"]
    )
    for bad in ("", "7", 7):
        assert "request_id" in calor.call("POST", "/changes", other | {"request_id": bad}, 400)["message"]


def test_a_repeated_stop_does_not_stop_or_fail_on_a_later_update(calor):
    calor.begin(one_step(seconds=30))
    fields = {"after": calor.root().operation_id, "request_id": new_id()}
    first = calor.steer("stop", **fields)
    calor.begin(one_step("two", 30))

    assert calor.steer("stop", **fields) == first
    assert calor.outcome().state == "UPDATE_COMPLETE"


def test_a_repeated_mark_does_not_mark_the_replacement(calor):
    calor.done(one_step())
    fields = {"address": "it", "request_id": new_id()}
    calor.steer("mark-unhealthy", **fields)
    assert calor.resources()[0]["status"] == "CHECK_FAILED"
    calor.done(one_step())

    assert calor.steer("mark-unhealthy", **fields) == {"operation_id": None}

    calor.settle()
    assert calor.resources()[0]["status"] == "CREATE_COMPLETE"
    assert calor.call("GET", "/stacks/s/history")["total"] == calor.summary()["revision"] == 2
