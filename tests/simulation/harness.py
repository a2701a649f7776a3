"""A calor server that can be killed between any two of its dealings with the cloud or the store."""

import asyncio
import contextlib
import dataclasses
import json

from calor.engine.site import GuestUrls
from calor.service.errors import Refused
from calor.service.orchestrator import Orchestrator
from calor.service.sandboxed import sandbox_cloud
from calor.service.stacks import Request, Stacks
from calor.store.sealing import StoreError
from calor.template.bundle import Document


class StandingAccess:
    def __init__(self, cloud):
        self.cloud = cloud

    async def grant(self, root, cloud):
        return None

    async def cloud_for(self, root):
        return self.cloud

    async def revoke(self, root):
        pass


class Server:
    """`fuse` is how many more dealings the process lives for; `disk_is_full` refuses the owner's writes."""

    def __init__(self, world):
        self.world, self.fuse, self.is_dead, self.disk_is_full, self.crashes = world, None, False, False, 0
        self.store = world.site.store
        self._handle, self._write = world.sandbox.handle, self.store.write
        self.store.write = self._guarded(self._write_if_room)
        self.start()

    def _write_if_room(self, *arguments):
        if self.disk_is_full:
            raise StoreError("The state could not be written: database or disk is full")
        return self._write(*arguments)

    def _guarded(self, dealing):
        def guarded(*arguments):
            self._may_die()
            try:
                return dealing(*arguments)
            finally:
                self._may_die()

        return guarded

    def _may_die(self):
        if self.fuse is not None:
            self.fuse -= 1
            self.is_dead |= self.fuse < 0
        if self.is_dead:
            raise asyncio.CancelledError

    def start(self):
        world = self.world
        cloud = sandbox_cloud(world.sandbox, world.runtime)
        cloud.transport = dataclasses.replace(cloud.transport, handle=self._guarded(self._handle))
        site = dataclasses.replace(world.site, guest_urls=GuestUrls("http://calor.invalid"), _programs={})
        # Requests use a connection that outlives crashes, as a client would simply ask again.
        self.stacks, self.orchestrator = Stacks(site, world.cloud), Orchestrator(site, StandingAccess(cloud))
        world.run(self.orchestrator.start())

    def kill(self):
        self.is_dead = True
        while tasks := asyncio.all_tasks(self.world.loop):
            for task in tasks:
                task.cancel()
            self.world.run(asyncio.wait(tasks))
        self.is_dead, self.fuse = False, None

    def pass_time(self, seconds):
        self.world.sleep(seconds)
        if self.is_dead:
            self.crashes += 1
            self.kill()
            self.start()

    def settle(self, within_s=4000):
        """Until nothing is left to do."""
        deadline = self.world.loop.time() + within_s
        while self.is_dead or self.orchestrator.busy:
            assert self.world.loop.time() < deadline, "the work never ended"
            self.pass_time(0.5)

    def root(self, name="s"):
        return self.world.run(self.stacks.find(name))

    def up(self, template, parameters=None, files=None, name="s", environment=None, **options):
        layers = [Document("env", environment or {}), Document("parameters", parameters or {}, "values")]
        texts = {name: json.dumps(content) for name, content in (files or {}).items()}
        request = Request(Document("main.yaml", template), texts, layers, **options)
        proposal = self.world.run(self.stacks.propose(name, request, self.root(name)))
        self.world.run(self.orchestrator.submit(self.stacks, proposal))
        return proposal

    def down(self, name="s", **options):
        proposal = self.world.run(self.stacks.propose_deletion(self.root(name)))
        self.world.run(self.orchestrator.submit(self.stacks, proposal, options))

    def cancel(self, rollback):
        with contextlib.suppress(Refused):
            self.world.run(self.orchestrator.cancel(self.stacks, self.root(), rollback))

    def signal(self, name, details=None):
        self.world.run(self.orchestrator.signal(self.root(), name, details))

    def close(self):
        self.kill()
