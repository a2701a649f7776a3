"""Runners that race, die and freeze, on a shared store that is slow, fails and answers stale."""

import asyncio
import copy
import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import pytest

from calor.changes.errors import Refused
from calor.changes.request import CreateOrUpdate, Deletion
from calor.service.local.backend import LocalBackend
from calor.service.local.connection import Connection
from calor.service.local.state_choice import StateChoice
from calor.store.sealing import StoreError
from calor.store.shared import election, keys
from calor.store.shared.address import StateUrl
from calor.store.shared.holding import Holding, Leased, acquire
from calor.store.shared.log import Log
from calor.store.shared.objects import Objects
from calor.store.shared.state import SharedState
from calor.store.shared.store import SharedStore
from calor.store.store import Overtaken
from calor.template.bundle import SourceDocument
from calor.template.diagnostics import TemplateError
from tests.internals import Store
from tests.simulation.object_store import KINDS, Client, Disk
from tests.simulation.project.doors import _SharedLoop
from tests.simulation.project.system import Process, System, _Runtime
from tests.simulation.seeds import seeds
from tests.world import hot, ref, resource

LEASE_S = 12
_KINDS = ("networks", "subnets", "ports", "servers", "volumes")


def machine(generation):
    server = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"port": ref("port")}], "user_data": str(generation)}
    resources = {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.90.0.0/24"),
        "port": resource("OS::Neutron::Port", network=ref("net")),
        f"disk{generation % 2}": resource("OS::Cinder::Volume", size=1),
        "server": resource("OS::Nova::Server", **server),
    }
    return CreateOrUpdate(SourceDocument("t.yaml", hot(resources)), {})


@dataclass(frozen=True)
class _WaitingRuntime(_Runtime):
    async def blocking(self, work):
        """Blocking work waits for the store, so it lets the other tasks run meanwhile."""
        return await _SharedLoop.call(work)


class Runner(Process):
    """One command, with nothing of its own but the passphrase."""

    def __init__(self, story, name):
        super().__init__(story.system)
        self.story, self.name, self.thaws_at, self.freeze = story, name, 0, None
        self.runtime = _WaitingRuntime(self.runtime.now, self.runtime.chance, offers=self.runtime.offers, process=self)
        self.objects = Objects(Client(story.disk, self._pause), "the store", self.runtime)

    async def _pause(self):
        self.may_die()
        if self.freeze is not None:
            self.freeze -= 1
            if self.freeze == 0:
                self.thaws_at = self.system.now() + self.story.chance.uniform(5, 80)
        await asyncio.sleep(max(0, self.thaws_at - self.system.now()))

    def event(self, event):
        pass

    def waiting(self, address, why):
        pass

    def _backend(self, wait_s):
        loop = _SharedLoop()
        choice = StateChoice(StateUrl.parse("swift://team"), lease_s=LEASE_S, wait_s=wait_s)
        connection = Connection(self.system.folder, sandbox=True, choice=choice)
        connection.runtime, connection.runner, connection.cloud = self.runtime, loop, self.cloud(self.name)
        state = loop.run(SharedState.open(self.objects, "passphrase", True, LEASE_S))
        loop.run(state.read_settings())
        connection._shared = SharedStore(state, loop.run)
        return LocalBackend(connection)

    async def do(self, work, wait_s=0):
        """None if the command was refused, lost its store or died."""
        try:
            return await self.run(_SharedLoop.call(lambda: work(self._backend(wait_s))))
        except (Refused, StoreError, Overtaken, TemplateError) as error:
            self.story.tally[type(error).__name__] += 1
            self.story.last_error = error
            return None
        finally:
            self.die()

    async def change(self, request, wait_s):
        def work(backend):
            with backend.change(self.name, request) as change:
                return change.apply(self, at_once=True)

        return await self.do(work, wait_s)


class Story:
    def __init__(self, store, folder, seed, kind=None):
        self.system, self.chance = System(store, folder, seed, "demo"), random.Random(f"shared {seed}")
        self.disk = Disk(kind or KINDS[seed % len(KINDS)], self.system.now, self.chance)
        self.tally, self.last_error, self.faults = Counter(), None, []

    def tell(self, telling):
        try:
            self.system.loop.run_until_complete(telling(self))
        finally:
            self.system.close()
        return self

    def objects(self):
        return Counter({kind: len(found) for kind, found in self.system.sandbox.inventory().items() if kind in _KINDS})

    async def must(self, name, request):
        stack = await Runner(self, name).change(request, wait_s=600)
        assert stack and stack["status"].endswith("_COMPLETE"), (stack and stack["reason"], self.last_error)
        return stack


async def of_stacks(story):
    chance, at_first, completed = story.chance, story.objects(), []
    await Runner(story, "s").do(lambda backend: backend.stacks())
    story.disk.trouble = chance.choice([0.01, 0.04, 0.1])

    async def user():
        for _ in range(3):
            await asyncio.sleep(chance.choice([0, 0, chance.uniform(0, 40)]))
            runner, fate = Runner(story, chance.choice("aab")), chance.random()
            if fate < 0.4:
                runner.fuse = chance.randrange(400)
            elif fate < 0.7:
                runner.freeze = chance.randrange(1, 300)
            request = Deletion() if chance.random() < 0.1 else machine(chance.randrange(3))
            stack = await runner.change(request, chance.choice([0, 100, 100]))
            if stack and stack["status"].endswith("_COMPLETE"):
                completed.append(stack)

    await asyncio.gather(user(), user(), user())
    story.disk.trouble = 0
    await asyncio.sleep(120)
    for name in "ab":
        shown = await Runner(story, name).do(lambda backend, name=name: backend.show(name))
        if shown and shown["status"].startswith("DELETE"):
            await story.must(name, Deletion())
        stack = await story.must(name, machine(9))
        events = await Runner(story, name).do(lambda backend, name=name: backend.events(name))
        kept = sum(each["status"].endswith("_COMPLETE") for each in events if not each["address"])
        assert kept > sum(each["id"] == stack["id"] for each in completed), "a completed operation was lost"
    assert story.objects() - at_first == dict.fromkeys(_KINDS, 2)
    for name in "ab":
        await story.must(name, Deletion())
    assert story.objects() == at_first
    assert await Runner(story, "a").do(lambda backend: backend.stacks()) == []
    story.tally["completed"] = len(completed)


async def of_one_log(story):
    """Each holder appends numbers. Whatever was acknowledged must be in what every later holder reads."""
    chance, acknowledged, numbers = story.chance, [], iter(range(10**6))
    story.disk.trouble = chance.choice([0, 0.03, 0.1])

    async def write(runner):
        log = Log(runner.objects, _Plain(), "log/")
        holding, whole = await acquire(log, {}, LEASE_S, chance.choice([0, 60]), kept=50), None
        try:
            due = list(acknowledged)
            seen = [number for part in (await holding.read()).parts for number in part]
            for _ in range(chance.randrange(4)):
                await asyncio.sleep(chance.choice([0, 0, 3]))
                seen.append(number := next(numbers))
                await holding.append([number] if holding.count else seen)
                # A frozen holder may hear of its success late, so the two may come in either order.
                shorter, longer = sorted([seen, acknowledged], key=len)
                if longer[: len(shorter)] != shorter or seen[: len(due)] != due:
                    story.faults.append(f"both {seen} and {acknowledged} were acknowledged")
                acknowledged[:] = longer
            whole = seen
        finally:
            if not runner.is_dead:
                await holding.release(whole)

    async def user():
        for _ in range(6):
            runner, fate = Runner(story, "s"), chance.random()
            runner.fuse = chance.randrange(50) if fate < 0.25 else None
            runner.freeze = chance.randrange(1, 50) if fate > 0.6 else None
            with suppress(Leased, Overtaken, StoreError):
                await runner.run(write(runner))
            runner.die()

    await asyncio.gather(*(user() for _ in range(6)))
    story.tally["completed"] = len(acknowledged)


class _Plain:
    def seal(self, name, value):
        return (copy.deepcopy(value),)

    def open(self, name, body, kind=None):
        return copy.deepcopy(body[0])


@pytest.fixture(scope="module")
def tell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    store = Store.in_folder(folder)  # `System` needs one, and no runner uses it.
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(keys, "_stretched", lambda passphrase, salt: bytes(32))
        yield lambda telling, seed, kind=None: Story(store, folder, seed, kind).tell(telling)
    store.close()


@pytest.mark.parametrize("seed", seeds(9, quick=0))
def test_runners_leave_no_duplicate_no_orphan_and_lose_nothing_that_completed(tell, seed):
    assert tell(of_stacks, seed).system.transcript.errors == []


@pytest.mark.parametrize("seed", seeds(30, quick=3))
def test_an_acknowledged_entry_is_never_lost(tell, seed):
    assert tell(of_one_log, seed).faults == []


@pytest.mark.slow
def test_the_stories_meet_every_kind_of_trouble(tell):
    stories = [tell(of_stacks, seed) for seed in range(6)]

    assert {each for story in stories for each in story.disk.seen} == {
        *("slow", "refused", "lost reply", "late write", "stale read", "stale listing")
    }
    assert {*sum((story.tally for story in stories), Counter())} >= {"completed", "Held", "Conflict"}


async def _trusting_the_header(objects, prefix):
    return await objects.create(election.door_of(prefix), objects.runtime.new_id().encode())


async def _nothing(*_):
    pass


async def _without_a_fence(self, epoch, number, fences):
    return await self.objects.get(self.name(epoch, number))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "owner", "name", "sabotage"),
    [
        ("racy", election, "win", _trusting_the_header),
        ("careless", Holding, "require_newest", _nothing),
        ("stale", Log, "_next", _without_a_fence),
    ],
)
def test_the_simulation_notices_a_missing_safeguard(tell, monkeypatch, kind, owner, name, sabotage):
    monkeypatch.setattr(owner, name, sabotage)

    assert any(tell(of_one_log, seed, kind).faults for seed in range(500))
