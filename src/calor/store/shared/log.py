"""Reading a log: the objects that hold one stack, or one document, and its earlier states.

Each holder of the log has an *epoch*, with objects of its own. Entry 0 of an epoch is the whole state, and each later
entry is one commit's changes. A holder that ends in good order adds `end`, the whole state again, so that the next
reads one object. `head` says where to start looking, and may be out of date.
"""

from __future__ import annotations

import asyncio
import contextlib
import re
from typing import Any

from msgspec import Struct

from calor.store.shared.election import door_of
from calor.store.shared.envelope import Damaged, Envelope
from calor.store.shared.objects import Found, Objects

_PAUSES_S = (0.1, 0.3, 0.6, 1)  # between reads of an object that must exist, on a store that may answer late
_DATE_STEP_S = 1  # HTTP's dates have whole seconds.


class Head(Struct, frozen=True):
    epoch: int = 0
    kept: tuple[int, ...] = ()  # the newest epochs that are known to have entries, oldest first
    pruned: int = 0  # Epochs up to this one have been deleted.


class Lease(Struct):
    """What an epoch's holder last said of itself."""

    holder: str  # JSON that describes it
    length_s: float
    count: int = 0  # its entries so far
    is_released: bool = False
    has_end: bool = False
    base: int | None = None  # the epoch whose state it started from
    outcome: str = ""  # the status in which it left the stack


class Tip(Struct, frozen=True):
    """The newest epoch. It has no lease while its winner is writing one, or if nobody won it."""

    head: Head
    epoch: int
    lease: Lease | None
    age_s: float

    @property
    def left_s(self) -> float:
        """How long the lease lasts unless it is renewed; 0 if it has ended."""
        if self.lease is None or self.lease.is_released:
            return 0
        return max(0, self.lease.length_s + _DATE_STEP_S - self.age_s)


class Stored(Struct, frozen=True):
    """A state as it was read: the whole, and then changes to it. It has no parts if nothing was ever stored."""

    epoch: int = 0
    parts: list[Any] = []
    # If the epoch has no `end`: at least how long ago its holder last committed.
    quiet_s: float | None = None


class Log:
    def __init__(self, objects: Objects, envelope: Envelope, prefix: str) -> None:
        self.objects, self.envelope, self.prefix = objects, envelope, prefix

    def name(self, epoch: int, part: str | int = "") -> str:
        return f"{self.prefix}{epoch:08d}/{part:06d}" if isinstance(part, int) else f"{self.prefix}{epoch:08d}/{part}"

    async def put(self, name: str, value: object) -> None:
        await self.objects.put(name, self.envelope.seal(name, value))

    async def is_closed(self, epoch: int) -> bool:
        """Whether the election of this epoch is over, and so the holder of the one before may write no more."""
        return await self.objects.get(door_of(self.name(epoch))) is not None

    async def epochs(self) -> dict[int, set[str]]:
        """The parts that each epoch has, according to a listing."""
        found: dict[int, set[str]] = {}
        for name in await self.objects.names(self.prefix):
            if match := re.fullmatch(r"(\d+)/(\w+)", name.removeprefix(self.prefix)):
                found.setdefault(int(match[1]), set()).add(match[2])
        return found

    async def _hint(self, name: str, kind: type) -> tuple[Any, float]:
        """Read `head` or a lease, with its age. The state can be read without them, so a damaged one counts as none."""
        if found := await self.objects.get(name):
            with contextlib.suppress(Damaged):
                return self.envelope.open(name, found.body, kind), found.age_s
        return None, 0

    async def lease(self, epoch: int) -> tuple[Lease | None, float]:
        return await self._hint(self.name(epoch, "lease"), Lease) if epoch else (None, 0)

    async def tip(self, known: Head | None = None) -> Tip:
        head = known or (await self._hint(f"{self.prefix}head", Head))[0]
        if head is None:
            head = Head(max((epoch for epoch, parts in (await self.epochs()).items() if parts != {"claim"}), default=0))
        epoch = head.epoch
        while True:
            is_past, (lease, age_s) = await asyncio.gather(self.is_closed(epoch + 1), self.lease(epoch))
            if not is_past:
                return Tip(head, epoch, lease, age_s)
            epoch += 1

    async def required(self, name: str) -> Found:
        for pause_s in (0, *_PAUSES_S):
            await asyncio.sleep(pause_s)
            if found := await self.objects.get(name):
                return found
        raise Damaged(self.objects.label, name, is_missing=True)

    async def read(self, tip: Tip, *, fences: bool = False, spares_end: bool = False) -> Stored:
        """Read the newest state. The next holder passes `fences`, to shut out those before it that did not let go."""
        epoch, lease = tip.epoch, tip.lease
        while epoch:
            if lease and lease.is_released and not lease.count and lease.base is not None:
                epoch = lease.base
            elif (stored := await self.read_epoch(epoch, lease, fences=fences, spares_end=spares_end)).parts:
                return stored
            elif tip.head.kept and epoch <= tip.head.kept[-1]:
                raise Damaged(self.objects.label, self.name(epoch, 0), is_missing=True)
            else:
                epoch -= 1
            lease, _ = await self.lease(epoch)
        return Stored()

    async def read_epoch(
        self, epoch: int, lease: Lease | None, *, fences: bool = False, spares_end: bool = False
    ) -> Stored:
        """With `spares_end`, an `end` that is damaged is no error, since the entries say the same."""
        if lease and lease.has_end:
            try:
                name = self.name(epoch, "end")
                return Stored(epoch, [self.envelope.open(name, (await self.required(name)).body)])
            except Damaged:
                if not spares_end:
                    raise
        listed = (name.rpartition("/")[2] for name in await self.objects.names(self.name(epoch)))
        count = max([lease.count if lease else 0, *(int(part) + 1 for part in listed if part.isdecimal())])
        found = await asyncio.gather(*(self.required(self.name(epoch, number)) for number in range(count)))
        fences = fences and not (lease and lease.is_released)
        parts: list[Any] = []
        quiet_s = None
        while entry := found[len(parts)] if len(parts) < count else await self._next(epoch, len(parts), fences):
            if (part := self.envelope.open(self.name(epoch, len(parts)), entry.body)) is None:
                break
            parts.append(part)
            quiet_s = entry.age_s - _DATE_STEP_S
        return Stored(epoch, parts, quiet_s)

    async def _next(self, epoch: int, number: int, fences: bool) -> Found | None:
        name = self.name(epoch, number)
        if (found := await self.objects.get(name)) or not fences:
            return found
        # Take the name of the old holder's next entry. A store that answers from a stale copy will refuse this.
        return None if await self.objects.create(name, self.envelope.seal(name, None)) else await self.required(name)
