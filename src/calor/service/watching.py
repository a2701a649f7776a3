"""Waiting until a stack, or a project's list of stacks, has changed.

The change may come from another node or process, so this reads the database. One task does so for all who wait.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from calor.engine.installation import Installation
from calor.store.sealing import StoreError
from calor.store.stamps import Topic, read_stamps

_READ_EVERY_S = 0.3
_PATIENCE_S = 5


class TooManyWatchers(Exception):
    pass


@dataclass(eq=False)
class _Watcher:
    topic: Topic
    seen: str
    until: float
    stamp: asyncio.Future[str]


class Watchers:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._waiting: set[_Watcher] = set()
        self._in_project = Counter[str]()
        self._reader: asyncio.Task[None] | None = None

    def watch(self, topic: Topic, seen: str, wait_s: float) -> asyncio.Future[str]:
        """The topic's stamp, once it differs from `seen` or `wait_s` has passed. Cancel it to stop waiting."""
        self._require_room(topic.project_id)
        loop = asyncio.get_running_loop()
        watcher = _Watcher(topic, seen, loop.time() + wait_s, loop.create_future())
        self._waiting.add(watcher)
        self._in_project[topic.project_id] += 1
        watcher.stamp.add_done_callback(lambda _: self._remove(watcher))
        self._reader = self._reader or asyncio.create_task(self._read_while_watched())
        return watcher.stamp

    def _require_room(self, project_id: str) -> None:
        limits = self._installation.limits
        if self._in_project[project_id] >= (most := limits.project_watchers):
            raise TooManyWatchers(
                f"This project has {most} requests that wait already; the limit is `project_watchers`"
            )
        if len(self._waiting) >= limits.watchers:
            raise TooManyWatchers(
                f"The server has {limits.watchers} requests that wait already; the limit is `watchers`"
            )

    def _remove(self, watcher: _Watcher) -> None:
        self._waiting.remove(watcher)
        self._in_project[project_id := watcher.topic.project_id] -= 1
        if not self._in_project[project_id]:
            del self._in_project[project_id]

    async def _read_while_watched(self) -> None:
        try:
            while self._waiting:
                # Whoever arrives during a read waits for the next, since they may have seen a newer stamp.
                await self._answer(list(self._waiting))
                await asyncio.sleep(_READ_EVERY_S)
        finally:
            self._reader = None

    async def _answer(self, watchers: list[_Watcher]) -> None:
        """Even a watcher whose time is up is answered only from a read, so "unchanged" is never a guess."""
        installation, now = self._installation, asyncio.get_running_loop().time()
        read = partial(read_stamps, installation.store, {each.topic for each in watchers})
        reading = asyncio.create_task(installation.runtime.blocking(read))
        # A read that hangs is not repeated, since each would hold a thread.
        while not (await asyncio.wait([reading], timeout=_PATIENCE_S))[0]:
            _fail(self._waiting, StoreError(f"The state could not be read within {_PATIENCE_S} s"))
        if error := reading.exception():
            _fail(watchers, error)
            return
        for each in watchers:
            stamp = reading.result()[each.topic]
            if (stamp != each.seen or now >= each.until) and not each.stamp.done():
                each.stamp.set_result(stamp)


def _fail(watchers: Iterable[_Watcher], error: BaseException) -> None:
    for each in watchers:
        if not each.stamp.done():
            each.stamp.set_exception(error)
