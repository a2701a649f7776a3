"""Bounding the memory that the requests in flight hold in the server's own process: `buffer_bytes`."""

from __future__ import annotations

import asyncio
from collections import Counter
from contextlib import AsyncExitStack

from starlette.types import ASGIApp, Receive, Scope, Send

from calor.api.errors import Fault
from calor.template.limits import Limits

_HOLDING = "holding"
_RETRY_AFTER_S = 5
_WORKING_BYTES = 2 * 1024 * 1024  # roughly what a small request keeps in memory while it waits


def too_busy(limit: str, is_own_doing: bool) -> Fault:
    if is_own_doing:
        message = f"This project has too many large requests in flight; the limit is `{limit}`"
        return Fault(429, message, "RequestLimitExceeded", retry_after_s=_RETRY_AFTER_S)
    return Fault(503, f"The server is busy with other requests; the limit is `{limit}`", retry_after_s=_RETRY_AFTER_S)


class Room:
    """Shares out bytes among owners. Each may have half of what the others leave, so a newcomer always finds some."""

    def __init__(self, total: int, wait_s: float) -> None:
        self.total, self._wait_s, self._free = total, wait_s, total
        self._used = Counter[str]()
        self._waiting: dict[str, dict[asyncio.Future[None], int]] = {}  # each owner's sizes, oldest first

    def fits(self, owner: str, size: int) -> bool:
        return self._used[owner] + 2 * size <= self._free

    def refusal(self, owner: str) -> Fault:
        return too_busy("buffer_bytes", owner in self._used)

    def take(self, owner: str, size: int) -> None:
        self._used[owner] += size
        self._free -= size

    async def wait_for(self, owner: str, size: int) -> None:
        if self.fits(owner, size):
            return self.take(owner, size)
        granted = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(owner, {})[granted] = size
        try:
            await asyncio.wait([granted], timeout=self._wait_s)
        except asyncio.CancelledError:
            self.give_back(owner, size) if granted.done() else self._forget(owner, granted)
            raise
        if not granted.done():
            self._forget(owner, granted)
            raise self.refusal(owner)
        return None

    def give_back(self, owner: str, size: int) -> None:
        self.take(owner, -size)
        if not self._used[owner]:
            del self._used[owner]
        while oldest := [(each, *next(iter(queue.items()))) for each, queue in self._waiting.items()]:
            if not (fitting := [each for each in oldest if self.fits(each[0], each[2])]):
                return
            chosen, granted, wanted = min(fitting, key=lambda each: self._used[each[0]])
            self.take(chosen, wanted)
            self._forget(chosen, granted)
            granted.set_result(None)

    def _forget(self, owner: str, granted: asyncio.Future[None]) -> None:
        del self._waiting[owner][granted]
        if not self._waiting[owner]:
            del self._waiting[owner]


class Holding:
    """What one request holds until its reply has been sent."""

    def __init__(self, room: Room) -> None:
        self.owner = ""  # the caller's project, once that is known
        self.until_sent = AsyncExitStack()
        self._room, self._has_waited = room, False

    async def reserve(self, size: int = 0, anonymous: str = "") -> None:
        """Wait for room to work in, and for `size` more. Only the first call waits, or requests could block each other.

        Requests whose callers are not known yet share the room of the owner `anonymous`.
        """
        if not self._has_waited:
            self._has_waited, owner, size = True, self.owner or anonymous, self._capped(size + _WORKING_BYTES)
            await self._room.wait_for(owner, size)
            self.until_sent.callback(self._room.give_back, owner, size)

    def fits(self, size: int) -> bool:
        """Whether `add_reply` would find room."""
        return self._room.fits(self.owner, self._capped(size))

    def add_if_fits(self, size: int) -> bool:
        if fits := self._room.fits(self.owner, size):
            self._add(size)
        return fits

    def add_reply(self, size: int, may_refuse: bool) -> None:
        if may_refuse and not self.fits(size):
            raise self._room.refusal(self.owner)
        self._add(self._capped(size))

    def _add(self, size: int) -> None:
        self._room.take(self.owner, size)
        self.until_sent.callback(self._room.give_back, self.owner, size)

    def _capped(self, size: int) -> int:
        """However small the room is, a request that has it to itself can be answered."""
        return min(size, self._room.total // 4)


def holding_of(scope: Scope) -> Holding | None:
    holding: Holding | None = scope.get("state", {}).get(_HOLDING)
    return holding


class Buffers:
    """ASGI middleware that gives each request a `Holding`."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._room = app, Room(limits.buffer_bytes, limits.queue_s)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        holding = scope.setdefault("state", {})[_HOLDING] = Holding(self._room)
        async with holding.until_sent:
            await self._app(scope, receive, send)
