"""Reading many objects of one collection with one request."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import field
from typing import Any

from calor.classes import dataclass
from calor.cloud.collection import IDS_IN_A_URL

# Reads objects by id. It may leave some out, and returns None for an object that is known not to exist.
Fetch = Callable[[list[str]], Awaitable[dict[str, dict[str, Any] | None]]]


@dataclass
class _Batch:
    ids: dict[str, None] = field(default_factory=dict)
    is_open: bool = True
    task: asyncio.Task[dict[str, dict[str, Any] | None]] = field(init=False)


class Batches:
    """Merges concurrent reads of one collection into a single request.

    A read that arrives while a request is in flight waits for the next one. The reply in flight could be older than a
    change that the reader has just made.
    """

    def __init__(self) -> None:
        self._newest: dict[Hashable, _Batch] = {}

    async def read(
        self, collection: Hashable, id: str, fetch: Fetch, most: int | None = IDS_IN_A_URL
    ) -> dict[str, dict[str, Any] | None]:
        """Read one id in a batch of at most `most`. The result is empty if `fetch` left the id out."""
        batch = earlier = self._newest.get(collection)
        if batch is None or not batch.is_open or (id not in batch.ids and len(batch.ids) == most):
            batch = self._newest[collection] = _Batch()
            batch.task = asyncio.create_task(_send(batch, None if earlier and earlier.is_open else earlier, fetch))
            # Retrieve the error: if every waiter was cancelled, asyncio would log it as never retrieved.
            batch.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        batch.ids[id] = None
        found = await asyncio.shield(batch.task)
        return {id: copy.deepcopy(found[id])} if id in found else {}


async def _send(batch: _Batch, earlier: _Batch | None, fetch: Fetch) -> dict[str, dict[str, Any] | None]:
    try:
        await (asyncio.wait([earlier.task]) if earlier and not earlier.task.done() else asyncio.sleep(0))
    finally:
        batch.is_open = False
    return await fetch(list(batch.ids))
