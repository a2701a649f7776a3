"""An owner freezes, another takes its stack, and the first wakes and goes on as if nothing had happened."""

import asyncio
import dataclasses

import pytest

from calor.changes.policy import HEAT
from calor.engine.intents import FRESH_S
from calor.engine.sweeper import SWEEP_S, sweep
from calor.store.store import Overtaken
from tests.internals import Control, run_stack, sandbox_cloud
from tests.world import hot, resource

NET = resource("OS::Neutron::Net", name="first")
# Nothing in a request for one can carry a token, so a late arrival could not be swept.
GROUP = resource("OS::Nova::ServerGroup", policies=["affinity"])


class Owner:
    """It drives a stack until `when` holds, after a commit or, with `in_transit`, as a request leaves."""

    def __init__(self, world, stack, template, when, in_transit=False):
        self.world, self._when, self._in_transit = world, when, in_transit
        self.now, self.new_id, self.chance = world.runtime.now, world.runtime.new_id, world.runtime.chance
        self.threads, self._frozen, self._thawed = False, asyncio.Event(), asyncio.Event()
        proposal = stack.propose(template)
        stack.id = proposal.stack.id
        world.run(world.pipeline.submit(proposal.request, HEAT, proposal))
        cloud = sandbox_cloud(world.sandbox, world.runtime)
        self._transport, cloud.transport = cloud.transport, self
        installation = dataclasses.replace(world.installation, runtime=self)
        self._task = world.loop.create_task(run_stack(installation, cloud, stack.id, Control()))
        world.run(asyncio.wait_for(self._frozen.wait(), 60))

    async def _may_freeze(self):
        if self._when():
            self._frozen.set()
        if self._frozen.is_set():
            await self._thawed.wait()

    async def blocking(self, work):
        result = work()
        if not self._in_transit:
            await self._may_freeze()
        return result

    async def planning(self, project_id, work):
        return work()

    async def send(self, method, url, headers, body):
        if self._in_transit and method != "GET":
            await self._may_freeze()
        return await self._transport.send(method, url, headers, body)

    def wake(self):
        self._thawed.set()
        return self.world.run(self._task)


def has_intent(stack):
    return lambda: stack.world.installation.store.load(stack.id).intents


@pytest.mark.parametrize("made", [NET, GROUP], ids=["token", "no token"])
def test_a_request_whose_intent_has_been_given_up_is_never_sent(world, sandbox, made):
    stack = world.stack()
    owner = Owner(world, stack, hot({"it": made}), has_intent(stack))
    stack.down()
    world.sleep(SWEEP_S + 1)
    world.run(sweep(world.installation, world.cloud))
    with pytest.raises(Overtaken):
        owner.wake()
    assert world.added_objects() == []


def test_an_owner_that_nobody_replaced_renews_its_intent_and_carries_on(world, sandbox):
    stack = world.stack()
    owner = Owner(world, stack, hot({"it": GROUP}), has_intent(stack))
    world.sleep(3 * FRESH_S)
    assert owner.wake().state == "CREATE_COMPLETE"
    assert [id for _, id in world.added_objects()] == [stack.physical_id("it")]


def test_what_a_request_in_transit_makes_is_swept_after_its_stack_is_gone(world, sandbox):
    stack = world.stack()
    owner = Owner(world, stack, hot({"it": NET}), has_intent(stack), in_transit=True)
    stack.down()
    world.sleep(SWEEP_S / 2)
    with pytest.raises(Overtaken):
        owner.wake()
    assert "networks" in dict(world.added_objects())
    world.run(sweep(world.installation, world.cloud))
    assert world.added_objects() == []


def test_a_replaced_owner_does_not_undo_a_later_update(world, sandbox):
    stack = world.up(hot({"it": NET}))

    def is_updating():
        return stack.resources()["it"]["status"] == "UPDATE_IN_PROGRESS"

    owner = Owner(world, stack, hot({"it": resource("OS::Neutron::Net", name="stale")}), is_updating)
    world.sleep(10)
    stack.up(hot({"it": resource("OS::Neutron::Net", name="newest")}))
    with pytest.raises(Overtaken):
        owner.wake()
    assert world.call("network", "GET", f"/networks/{stack.physical_id('it')}")["network"]["name"] == "newest"
