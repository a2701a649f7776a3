"""Time, chance and blocking work. They are passed in, so that a simulation can supply its own."""

import asyncio
import random
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Runtime:
    """Sleeping is `asyncio.sleep`, so `now` must keep pace with the event loop's clock."""

    now: Callable[[], float] = time.time
    chance: random.Random = field(default_factory=random.SystemRandom)
    threads: bool = True

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.chance.getrandbits(128), version=4))

    async def blocking(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work) if self.threads else work()
