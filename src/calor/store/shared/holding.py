"""Holding a log: taking its lease, renewing it, appending entries, and letting go.

The lease only tells others when to take over. Safety does not rest on any clock: after each entry, the holder checks
that the next epoch has not begun, and the next holder reads the entries only after it has begun its epoch. So either
the entry is seen, or its writer learns that it does not count, and sends nothing to the cloud.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import math

from msgspec.structs import replace

from calor.store.sealing import StoreError
from calor.store.shared import election
from calor.store.shared.log import Lease, Log, Stored, Tip
from calor.store.store import Overtaken
from calor.template.values import Json

# How long the winner of an election has to write its lease, before the others conclude that nobody won.
_GRACE_S = 3
_RENEWALS = 6  # in the length of one lease
_PRUNED_AT_ONCE = 10
_LAST_TRY_S = 5


class Leased(Exception):
    """Another process holds the log."""

    def __init__(self, holder: Json) -> None:
        super().__init__(holder)
        self.holder = holder


def holder_at(tip: Tip) -> Json | None:
    return {**json.loads(tip.lease.holder), "lease_left_s": math.ceil(tip.left_s)} if tip.lease and tip.left_s else None


async def acquire(log: Log, holder: Json, length_s: float, wait_s: float, kept: int) -> Holding:
    """Take the lease, or raise `Leased` after `wait_s`. The log keeps the states of `kept` epochs."""
    runtime, tip = log.objects.runtime, None
    began = runtime.now()
    first_seen: dict[int, float] = {}
    while True:
        tip = await log.tip(replace(tip.head, epoch=tip.epoch) if tip else None)
        waited_s = runtime.now() - began
        if other := holder_at(tip):
            if waited_s >= wait_s:
                raise Leased(other)
        elif not tip.epoch or tip.lease or waited_s > first_seen.setdefault(tip.epoch, waited_s) + _GRACE_S:
            if await election.win(log.objects, log.name(tip.epoch + 1)):
                holding = Holding(log, tip, Lease(json.dumps(holder), length_s), kept)
                if await holding.begin():
                    return holding
            elif waited_s > wait_s + 20 * _GRACE_S:
                raise StoreError(f"The state in {log.objects.label} gave no lease: it does not show what was written")
        await asyncio.sleep(min(0.1 + waited_s / 10, 2) * (0.5 + runtime.chance.random()))


class Holding:
    def __init__(self, log: Log, before: Tip, lease: Lease, kept: int) -> None:
        self.log, self.epoch, self._before, self._lease, self._kept = log, before.epoch + 1, before, lease, kept
        self._head, self._now = replace(before.head, epoch=self.epoch), log.objects.runtime.now
        self._renewed_at = self._now()
        # After a failed write, what is stored is unknown, so nothing more may be added to it.
        self.failure: BaseException | None = None
        self._renewing = asyncio.Lock()
        self._heartbeat: asyncio.Task[None] | None = None
        self._pruning: asyncio.Task[None] | None = None

    @property
    def count(self) -> int:
        return self._lease.count

    async def begin(self) -> bool:
        """Announce the lease. Return False if that took so long that another process has gone on to the next epoch."""
        await self._announce()
        if self._now() > self._renewed_at + _GRACE_S / 2 and await self.log.is_closed(self.epoch + 1):
            return False
        self._heartbeat = asyncio.create_task(self._keep_renewing())
        return True

    async def _announce(self) -> None:
        log = self.log
        await asyncio.gather(
            log.put(log.name(self.epoch, "lease"), self._lease), log.put(f"{log.prefix}head", self._head)
        )

    async def read(self, spares_end: bool = False) -> Stored:
        stored = await self.log.read(self._before, fences=True, spares_end=spares_end)
        self._lease.base = stored.epoch
        return stored

    async def require_newest(self, log: Log | None = None) -> None:
        if await (log or self.log).is_closed(self.epoch + 1):
            self.failure = Overtaken()
            raise self.failure

    async def _keep_renewing(self) -> None:
        log = Log(self.log.objects.for_renewals, self.log.envelope, self.log.prefix)
        while not isinstance(self.failure, Overtaken):
            await asyncio.sleep(self._lease.length_s / _RENEWALS)
            async with self._renewing:
                with contextlib.suppress(StoreError, Overtaken, TimeoutError):
                    async with asyncio.timeout(max(self._lease.length_s / 3, 5)):
                        began = self._now()
                        await self.require_newest(log)
                        await log.put(log.name(self.epoch, "lease"), self._lease)
                        self._renewed_at = began

    async def require_held(self) -> None:
        """Raise `Overtaken` if the lease has lapsed, as it does while a process is frozen, and another has taken it."""
        if self.failure:
            raise self.failure
        if self._now() > self._renewed_at + self._lease.length_s / 2:
            await self.require_newest()

    async def append(self, part: object) -> None:
        """Return once the entry is certain to be read by every later holder. The first must be the whole state."""
        log, name = self.log, self.log.name(self.epoch, self.count)
        try:
            await self.require_held()
            if not await log.objects.create(name, log.envelope.seal(name, part)):
                raise Overtaken
            await self.require_newest()
        except BaseException as error:
            self.failure = error
            raise
        self._lease.count += 1
        if self.count == 1:
            self._head = replace(self._head, kept=(*self._head.kept, self.epoch)[-self._kept :])
            self._pruning = asyncio.create_task(self._prune()) if len(self._head.kept) == self._kept else None

    async def _prune(self) -> None:
        """Delete the oldest epochs, but never the one that this one started from."""
        objects, first = self.log.objects, self._head.pruned + 1
        last = min(self._head.kept[0], self._lease.base or 0, first + _PRUNED_AT_ONCE) - 1
        with contextlib.suppress(StoreError):  # The next holder tries again.
            for epoch in range(first, last + 1):
                names = set(await objects.names(self.log.name(epoch))) - {election.door_of(self.log.name(epoch))}
                await asyncio.gather(*map(objects.delete, sorted(names)))
                self._head = replace(self._head, pruned=epoch)

    async def release(self, whole: object = None, outcome: str = "") -> None:
        """Let go, storing the `whole` state if it is given. A failure loses nothing: the lease then ends by itself."""
        with contextlib.suppress(StoreError, Overtaken, TimeoutError):
            # If the store has just failed, it is not waited for again.
            async with asyncio.timeout(_LAST_TRY_S if self.failure else None):
                await self._release(whole, outcome)
        for task in filter(None, (self._heartbeat, self._pruning)):
            task.cancel()

    async def _release(self, whole: object, outcome: str) -> None:
        async with self._renewing:  # A renewal that is in flight could otherwise land after the release.
            if self._heartbeat:
                self._heartbeat.cancel()
        if self._pruning:
            await self._pruning
        if isinstance(self.failure, Overtaken):
            return
        if whole is not None and self.count and not self.failure:
            await self.require_held()
            await self.log.put(self.log.name(self.epoch, "end"), whole)
            self._lease.has_end = True
        self._lease.is_released, self._lease.outcome = True, outcome
        await self._announce()
