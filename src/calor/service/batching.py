"""Answering concurrent requests with one read of the database."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Hashable, Mapping
from contextvars import Context
from functools import partial
from typing import Generic, TypeVar

from calor.runtime import Runtime

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
_MOST_KEYS = 200


class Batcher(Generic[K, V]):
    """Runs one read at a time, in a thread, for all the keys that were asked for before it began.

    Nothing is kept, and no request joins a read that is under way. So an answer is never older than its request.
    """

    def __init__(self, runtime: Runtime, read: Callable[[Collection[K]], Mapping[K, V]], gather_s: float = 0) -> None:
        """While requests overlap, each read waits `gather_s` for more. Ten keys cost little more than one."""
        self._runtime, self._read, self._gather_s = runtime, read, gather_s
        self._waiting: list[tuple[K, asyncio.Future[V | None]]] = []
        self._task: asyncio.Task[None] | None = None
        self._is_busy = False

    async def get(self, key: K) -> V | None:
        answer: asyncio.Future[V | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((key, answer))
        if self._task is None or self._task.done():
            # The reads are for everyone, so they must not count toward the first request's allowance.
            self._task = asyncio.create_task(self._run(), context=Context())
        return await answer

    async def _run(self) -> None:
        while self._waiting:
            if self._is_busy and len(self._waiting) < _MOST_KEYS:
                await asyncio.sleep(self._gather_s)
            batch, self._waiting = self._waiting[:_MOST_KEYS], self._waiting[_MOST_KEYS:]
            try:
                found = await self._runtime.blocking(partial(self._read, {key for key, _ in batch}))
            except Exception as error:
                for _, answer in batch:
                    if not answer.done():
                        answer.set_exception(error)
            else:
                for key, answer in batch:
                    if not answer.done():  # Its request may have been cancelled.
                        answer.set_result(found.get(key))
            self._is_busy = len(batch) > 1 or bool(self._waiting)
