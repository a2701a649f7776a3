"""Dying between a cloud's reply and its record, on the sandbox or a real cloud."""

import asyncio
import copy
import dataclasses
import re
from unittest import mock

from calor.changes.pipeline import Pipeline
from calor.cloud import client
from calor.cloud.client import Cloud
from calor.engine import intents
from calor.store.sealing import StoreError

_TOKEN = re.compile(rb"calor:[0-9a-f-]{36}")


class _Life:
    """One process. It sends its changes one at a time, so nothing is on its way when it dies."""

    def __init__(self, world, is_fatal, crashes_after_each_reply):
        self.crashes_after_each_reply = crashes_after_each_reply
        self.world, self._is_fatal, self._turn, self.died = world, is_fatal, asyncio.Lock(), asyncio.Event()
        store = copy.copy(world.installation.store)
        store.write = self._write
        cloud = Cloud(world.cloud.login, self, world.runtime)
        cloud.session = world.cloud.session  # A login for each life would be most of a test's time.
        self.pipeline = Pipeline(dataclasses.replace(world.installation, store=store), cloud, "test")

    def _write(self, *arguments):
        if self.died.is_set():
            raise StoreError("The process is dead")
        return self.world.installation.store.write(*arguments)

    async def send(self, method, url, headers, body):
        if method in ("GET", "HEAD"):
            return await self.world.cloud.transport.send(method, url, headers, body)
        async with self._turn:
            reply = await self.world.cloud.transport.send(method, url, headers, body)
            if reply.status < 400 and self._is_fatal(f"{method} {url}", _TOKEN.sub(b"", body)):
                self.died.set()
                await asyncio.Event().wait()
            return reply

    async def apply(self, proposal):
        """The stack as it ended, or None if the process died first."""
        before = asyncio.all_tasks()
        work = asyncio.create_task(self.world.apply(proposal, pipeline=self.pipeline))
        await asyncio.wait([work, asyncio.create_task(self.died.wait())], return_when=asyncio.FIRST_COMPLETED)
        while left := asyncio.all_tasks() - before:
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)
        return None if self.died.is_set() else work.result()


def _apply(stack, proposal, is_fatal, each_reply=False):
    stack.id = proposal.stack.id
    life = _Life(stack.world, is_fatal, each_reply)
    with (
        mock.patch.object(intents, "LANDING_S", 0.5),
        mock.patch.object(client, "RestrictedTransport", lambda *_: life),
    ):
        ended = stack.world.run(life.apply(proposal))
    assert ended is None or ended.status == "COMPLETE", ended.reason
    return ended


def _through_crashes(stack, propose):
    seen, crashes = set(), 0

    def is_new(*request):
        return request not in seen and not seen.add(request)

    while _apply(stack, propose(), is_new, each_reply=True) is None:
        crashes += 1
        assert crashes < 200, "it never gets to the end"
    assert crashes, "nothing was asked of the cloud"
    return stack


def up_through_crashes(stack, template, parameters=None, **options):
    """Create or update, dying once after each different change that the cloud accepts, and resuming."""
    return _through_crashes(stack, lambda: stack.propose(template, parameters, **options))


def down_through_crashes(stack):
    return _through_crashes(stack, stack.propose_deletion)


def crash_then_down(stack, template, request, parameters=None, **options):
    """Die after the first accepted request that matches a pattern such as "POST .*/zones$", then delete the stack."""
    proposal = stack.propose(template, parameters, **options)
    assert _apply(stack, proposal, lambda sent, _: re.search(request, sent)) is None, f"{request} was never sent"
    _apply(stack, stack.propose_deletion(), lambda *_: False)
