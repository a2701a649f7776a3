"""Where a stack is driven: a small one in the front, and a large one in a worker."""

from __future__ import annotations

import asyncio
from functools import partial

from calor.changes.running import run_stack
from calor.cloud.client import Cloud
from calor.engine.control import Stopped, StopReason
from calor.engine.drive import CachedPlan
from calor.engine.installation import Installation
from calor.model import Event, Stack
from calor.server.meters import is_large, limiting_passes
from calor.server.workers.channel import Channel
from calor.server.workers.messages import stub_of
from calor.server.workers.pool import Pool
from calor.service.drivers import Ending, Reporter
from calor.store.sizes import has_more_records


class StackPlacement:
    def __init__(self, pool: Pool, installation: Installation) -> None:
        self._pool, self._installation = pool, installation
        self._outgrown: set[str] = set()  # the stacks that have left the front, and are about to be driven again

    async def __call__(self, root: Stack, cloud: Cloud, control: Reporter, cached_plan: CachedPlan | None) -> Ending:
        if await self._is_large(root.id, cached_plan):
            return await self._in_worker(root, control)

        def move() -> Stopped:
            self._outgrown.add(root.id)
            control.stop(StopReason.LEAVE)
            return Stopped()

        limits, touched = self._installation.limits, set[str]()

        def watch(event: Event) -> None:
            if not event.is_of_stack:
                touched.add(event.address)
                if len(touched) > limits.small_resources:
                    move()

        # A stack with few records may still prove large: a restart may have interrupted its creation, or a group's
        # size may be known only during the operation.
        control.watch = watch
        with limiting_passes(partial(is_large, limits), move):
            ended = await run_stack(self._installation, cloud, root.id, control, cached_plan)
        return Ending(bool(ended.deleted_at), control.halt)

    async def _is_large(self, root_id: str, cached_plan: CachedPlan | None) -> bool:
        if root_id in self._outgrown or self._pool.has_plan_of(root_id):
            self._outgrown.discard(root_id)
            return True
        if cached_plan:  # The front made it, so it is small.
            return False
        store, most = self._installation.store, self._installation.limits.small_resources
        return await self._installation.runtime.blocking(partial(has_more_records, store, root_id, most))

    async def _in_worker(self, root: Stack, control: Reporter) -> Ending:
        with self._pool.driving(root.id, control) as worker:
            channel = await worker.channel()
            # These tasks first run after the call below has been sent, so the worker knows the stack by then.
            relays = [asyncio.create_task(each(channel, root.id, control)) for each in (_relay_mail, _relay_stop)]
            try:
                ending: Ending = await channel.call("drive", stub_of(root))
            finally:
                for relay in relays:
                    relay.cancel()
        return ending


async def _relay_mail(channel: Channel, root_id: str, control: Reporter) -> None:
    while await control.mail.wait():
        control.mail.clear()
        channel.tell("mail", root_id)


async def _relay_stop(channel: Channel, root_id: str, control: Reporter) -> None:
    await control.must_leave.wait()
    channel.tell("leave", root_id)
