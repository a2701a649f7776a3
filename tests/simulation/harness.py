"""A calor server that can be killed before or after any of its calls to the cloud or the store."""

import asyncio
import contextlib
import copy
import dataclasses
import json

from calor.changes.errors import Refused
from calor.changes.policy import HEAT, NATIVE
from calor.changes.request import Action, Cancel, ChangeRequest, CreateOrUpdate, Deletion, Restore, TakeSnapshot
from calor.engine.installation import GuestUrls
from calor.service.orchestrator import Orchestrator
from calor.service.sandboxed import sandbox_cloud
from calor.store import tables
from calor.store.sealing import StoreError
from calor.template.bundle import SourceDocument
from tests.simulation.offers import offers_under


class StandingAccess:
    def __init__(self, cloud):
        self.cloud = cloud

    async def grant(self, root, cloud):
        return None

    async def cloud_for(self, root):
        return self.cloud

    async def revoke(self, root):
        pass


def empty(store):
    """Delete every row. Simulation runs share a store, since creating one takes longer than most runs."""
    with store.transaction(writes=True) as connection:
        for table in tables.ALL:
            connection.delete(table)


class Crashable:
    """A process that can be made to crash.

    `fuse` counts down at each crash point, around calls to the cloud or store.
    """

    def __init__(self):
        self.fuse, self.is_dead = None, False

    def may_die(self):
        if self.fuse is not None:
            self.fuse -= 1
            self.is_dead |= self.fuse < 0
        if self.is_dead:
            raise asyncio.CancelledError


class Process(Crashable):
    """One run of the server, from its start to its crash."""

    def __init__(self, server):
        super().__init__()
        world, self.server, self.thawed = server.world, server, None
        self.cloud = sandbox_cloud(world.sandbox, world.runtime)
        self._transport, self.cloud.transport = self.cloud.transport, self
        store = copy.copy(world.installation.store)
        store.write, store.take_over = self._write, self._take_over
        guests = GuestUrls("http://calor.invalid")
        self.installation = dataclasses.replace(world.installation, store=store, guest_urls=guests, _programs={})
        self.orchestrator = Orchestrator(self.installation, StandingAccess(self.cloud))

    async def send(self, method, url, headers, body):
        if self.thawed and method != "GET":
            await self.thawed.wait()
            # A stale owner's writes to the cloud cannot be fenced. Let through only creates with a token, which the
            # sweeper can undo.
            if method != "POST" or b"calor:" not in body:
                raise asyncio.CancelledError
        self.may_die()
        try:
            return await self._transport.send(method, url, headers, body)
        finally:
            self.may_die()

    def _take_over(self, root_id, known):
        self.may_die()
        if self.thawed:
            raise asyncio.CancelledError  # A process that was frozen gets no new work.
        self.server.owners[root_id] = self
        return self.server.store.take_over(root_id, known)

    def _write(self, root_id, epoch, batch):
        self.may_die()
        if self.server.disk_is_full:
            raise StoreError("The state could not be written: database or disk is full")
        stands = self.server.store.write(root_id, epoch, batch)
        self.server.stale_writes += self.server.owners[root_id] is not self
        self.may_die()
        return stands


class Server:
    def __init__(self, world):
        self.world, self.store, self.disk_is_full = world, world.installation.store, False
        self.owners, self.stale_writes = {}, 0
        world.runtime.offers.update(offers_under(world.sandbox.profile))
        self.start()

    def start(self):
        self.process = Process(self)
        # Requests use a connection that outlives crashes, as a client would simply ask again.
        self.orchestrator = self.process.orchestrator
        self.pipeline = self.orchestrator.pipeline(self.world.cloud)
        self.world.run(self.orchestrator.start())

    def die_after(self, crash_points):
        self.process.fuse = crash_points

    def kill(self):
        self.process.is_dead = True
        while tasks := asyncio.all_tasks(self.world.loop):
            for task in tasks:
                task.cancel()
            self.world.run(asyncio.wait(tasks))

    def freeze(self, seconds):
        """Freeze the server while another takes over. It then wakes and carries on, unaware that it was replaced."""
        frozen = self.process
        frozen.fuse, frozen.thawed = None, asyncio.Event()
        self.world.sleep(0.3)
        self.start()
        self.world.sleep(seconds)
        frozen.thawed.set()
        self.world.sleep(0.2)
        frozen.is_dead = True

    def pass_time(self, seconds):
        self.world.sleep(seconds)
        if self.process.is_dead:
            self.kill()
            self.start()

    def settle(self, within_s=4000):
        """Advance the clock, restarting after crashes, until the server is idle."""
        deadline = self.world.loop.time() + within_s
        while self.process.is_dead or self.orchestrator.busy:
            assert self.world.loop.time() < deadline, "the work never ended"
            self.pass_time(0.5)

    def root(self, name="s"):
        return self.world.run(self.pipeline.find(name))

    def request(self, template, parameters=None, files=None, name="s", environment=None, **options):
        layers = [SourceDocument("env", environment or {}), SourceDocument("parameters", parameters or {}, "values")]
        texts = {name: json.dumps(content) for name, content in (files or {}).items()}
        return ChangeRequest(
            name, CreateOrUpdate(template and SourceDocument("main.yaml", template), texts, layers, **options)
        )

    def preview(self, request, policy=NATIVE):
        return self.world.run(self.pipeline.preview(request, policy))

    def submit(self, request, policy=HEAT, approval=None):
        return self.world.run(self.orchestrator.submit(self.world.cloud, request, policy, approval))

    def ask(self, change, name="s"):
        """Submit a change with the policy of Heat's API."""
        return self.submit(ChangeRequest(name, change))

    def propose(self, *arguments, **options):
        return self.preview(self.request(*arguments, **options), HEAT)

    def up(self, *arguments, **options):
        return self.submit(self.request(*arguments, **options)).preview

    def down(self, name="s", **options):
        self.ask(Deletion(**options), name)

    def act(self, action):
        self.ask(Action(action))

    def snapshot(self, name=None):
        return self.ask(TakeSnapshot(name)).snapshot

    def restore(self, snapshot):
        self.ask(Restore(snapshot.id))

    def cancel(self, rollback):
        with contextlib.suppress(Refused):
            self.ask(Cancel(rollback))

    def signal(self, name, details=None):
        self.world.run(self.orchestrator.signal(self.root(), name, details))

    def close(self):
        self.kill()
