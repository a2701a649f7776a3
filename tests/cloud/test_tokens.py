"""Logging in as rarely as possible, and early enough."""

import asyncio

import pytest

from calor.cloud.collection import NETWORKS
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.transport import Received
from calor.model import timestamp
from tests.cloud.front import answer, edited
from tests.world import hot, resource

LOGIN = ("POST", "/identity/v3/auth/tokens")
REFUSED = answer(401, {"error": {"message": "The request you have made requires authentication.", "title": "No"}})


def at_once(world, count):
    async def read(delay):
        for _ in range(delay):
            await asyncio.sleep(0)
        return await NETWORKS.list(world.cloud)

    async def read_all():
        return await asyncio.gather(*map(read, range(count)), return_exceptions=True)

    return world.run(read_all())


def test_one_revocation_makes_one_login(world, front):
    world.list(NETWORKS)
    world.sandbox.faults.once("GET", "/networks", "expire_tokens")

    assert all(isinstance(each, list) for each in at_once(world, 60))
    assert front.seen.count(LOGIN) == 2


@pytest.mark.slow
def test_a_credential_that_ends_during_an_operation_is_tried_once(world, front):
    stack = world.stack()
    proposal = stack.propose(hot({f"net{n}": resource("OS::Neutron::Net") for n in range(30)}), rollback=True)
    front.seen.clear()
    front.before = lambda method, path: REFUSED

    ended = world.run(world.apply(proposal))

    assert (ended.status, front.seen.count(LOGIN)) == ("FAILED", 1)
    assert "Could not log in" in ended.reason


def test_a_refused_login_is_tried_again_ever_more_rarely(world, front):
    front.before = lambda method, path: REFUSED
    for _ in range(360):
        assert isinstance(at_once(world, 1)[0], Unavailable)
        world.sleep(10)
    assert front.seen.count(LOGIN) == 6

    front.before = lambda method, path: None
    world.sleep(3600)
    assert world.list(NETWORKS)


@pytest.mark.parametrize("reply", [answer(503, {}), Received(404, {"content-type": "text/html"}, b"<p>No route</p>")])
def test_an_outage_of_keystone_is_shared_by_those_who_wait_and_is_not_remembered(world, front, reply):
    front.before = lambda method, path: reply

    async def log_in_together():
        return await asyncio.gather(*(world.cloud.session() for _ in range(30)), return_exceptions=True)

    assert all(isinstance(each, CloudError) for each in world.run(log_in_together()))
    assert front.seen.count(LOGIN) == 3
    front.before = lambda method, path: None
    assert world.list(NETWORKS)


def test_a_token_is_renewed_minutes_before_it_ends(world, front):
    first = world.run(world.cloud.session())
    world.sleep(first.expires_at - world.runtime.now() - 301)
    assert world.run(world.cloud.session()) is first
    world.sleep(2)
    assert world.run(world.cloud.session()).token != first.token


def test_a_token_that_cannot_be_renewed_is_used_to_its_end(world, front):
    first = world.run(world.cloud.session())
    front.before = lambda *request: REFUSED if request == LOGIN else None
    world.sleep(first.expires_at - world.runtime.now() - 200)

    assert all(isinstance(each, list) for each in at_once(world, 10))
    assert front.seen.count(LOGIN) == 2
    world.sleep(201)
    assert isinstance(at_once(world, 1)[0], Unavailable)


@pytest.mark.parametrize("lifetime_s", [60, -7200])
def test_short_tokens_or_a_wrong_clock_do_not_make_each_request_log_in(world, front, lifetime_s):
    def shorten(body):
        body["token"]["expires_at"] = timestamp(world.runtime.now() + lifetime_s)

    front.after = lambda method, path, reply: edited(reply, shorten) if (method, path) == LOGIN else reply

    for _ in range(5):
        world.list(NETWORKS)

    assert front.seen.count(LOGIN) == 1
