"""The clock, randomness and threads for blocking work. They are passed in, so that a simulation can supply its own."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import field
from typing import TypeVar
from weakref import WeakValueDictionary

from calor.classes import dataclass

T = TypeVar("T")


@dataclass(frozen=True)
class Shares:
    """Concurrency limits. `sizes` says how many tasks of each kind one project may run at once; the rest wait."""

    sizes: dict[str, int] = field(default_factory=dict)
    # The most calls in flight to each cloud service, across all projects. The key "" is the default.
    calls: dict[str, int] = field(default_factory=dict)
    _turns: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = field(default_factory=WeakValueDictionary)

    def turn(self, kind: str, project_id: str) -> AbstractAsyncContextManager[None]:
        if kind not in self.sizes:
            return nullcontext()
        return self._turns.setdefault((kind, project_id), asyncio.Semaphore(self.sizes[kind]))

    def of_service(self, service: str) -> AbstractAsyncContextManager[None]:
        most = self.calls.get(service) or self.calls.get("")
        return self._turns.setdefault(("service", service), asyncio.Semaphore(most)) if most else nullcontext()


@dataclass(frozen=True)
class Runtime:
    """What calor takes from its process.

    Code sleeps with `asyncio.sleep`, so `now` must follow the event loop's clock.
    """

    now: Callable[[], float] = time.time
    chance: random.Random = field(default_factory=random.SystemRandom)
    threads: bool = True
    shares: Shares = field(default_factory=Shares)
    # Whether calor may connect to an IP address, when the URL came from a user.
    may_reach: Callable[[str], bool] = lambda address: True
    count_call: Callable[[str, str], None] = lambda service, method: None
    # What each cloud service offers, by the URL that said so, with the time until which all clients may reuse it.
    offers: dict[str, tuple[float, object]] = field(default_factory=dict, compare=False)

    def new_id(self) -> str:
        """A version 4 UUID. It is formatted directly, since every event needs one and `uuid.UUID` is twice as slow."""
        text = f"{self.chance.getrandbits(128):032x}"
        return f"{text[:8]}-{text[8:12]}-4{text[13:16]}-{'89ab'[int(text[16], 16) & 3]}{text[17:20]}-{text[20:]}"

    async def blocking(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work) if self.threads else work()

    async def planning(self, project_id: str, work: Callable[[], T]) -> T:
        """Run blocking work whose length depends on a user's template, within the project's concurrency limit."""
        async with self.shares.turn("planning", project_id):
            return await self.blocking(work)
