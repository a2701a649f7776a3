"""Ending sessions for good, and revoking their tokens.

A copy of a session's cookies stays readable, and its tokens may stay valid: Keystone may be away, the API caches token
checks, and a pasted token is never revoked. So the database lists ended sessions until they would have expired.
"""

from __future__ import annotations

import asyncio
import itertools
import logging
import math
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from calor.cloud.errors import CloudError, Unavailable
from calor.console.keystone import Keystone
from calor.console.sessions import Session
from calor.runtime import Runtime
from calor.store import sessions as stored
from calor.store.sealing import StoreError
from calor.store.sessions import SessionRow
from calor.store.store import Store

log = logging.getLogger("calor.console")
_RELOAD_S = 1
_LOGOUT_PATIENCE_S, _REVOKING_PATIENCE_S = 3, 30
_ROUND_S, _ROUNDS_PER_CLEANING = 10, 60
_CLOCK_SKEW_S = 300  # A node whose clock is behind still accepts a cookie that has expired on this one.


class Endings:
    def __init__(self, store: Store, runtime: Runtime, keystone: Keystone) -> None:
        self._store, self._runtime, self._keystone = store, runtime, keystone
        self._ended: set[str] = set()
        self._loaded_at = -math.inf
        self._loading: asyncio.Task[None] | None = None
        # When each session that this process has ended would expire. These count without waiting for a reload.
        self._ended_here: dict[str, float] = {}
        self._unstored: list[SessionRow] = []
        self._tasks: set[asyncio.Task[Any]] = set()

    async def has_ended(self, session: Session) -> bool:
        """An ending on another node is seen within a second."""
        if session.id in self._ended_here:
            return True
        if abs(self._runtime.now() - self._loaded_at) >= _RELOAD_S:
            if self._loading is None or self._loading.done():
                self._loading = self._start(self._load())
            await asyncio.shield(self._loading)
        return session.id in self._ended

    async def end(self, session: Session, tokens: Sequence[str], *, wait: bool = True) -> bool:
        """End a session. Returns whether its tokens are revoked already; if not, later rounds try again."""
        self._ended_here[session.id] = session.expires_at
        unrevoked = self._unrevoked(session, tokens)
        await self._put([SessionRow("ended", session.id, session.expires_at), *([unrevoked] if tokens else [])])
        if not tokens:
            return True
        revoking = self._start(self._revoke(unrevoked))
        if wait:
            await asyncio.wait([revoking], timeout=_LOGOUT_PATIENCE_S)
        return revoking.done() and revoking.result()

    async def discard(self, session: Session, tokens: Sequence[str]) -> None:
        """Have some of a session's tokens revoked, without waiting for Keystone."""
        if tokens:
            await self._put([unrevoked := self._unrevoked(session, tokens)])
            self._start(self._revoke(unrevoked))

    async def run(self) -> None:
        """Until cancelled, finish what any node could not finish at once, and drop what has expired."""
        try:
            for number in itertools.count():
                try:
                    await self._round(cleans=number % _ROUNDS_PER_CLEANING == 0)
                except StoreError as error:
                    log.warning("ended sessions were not looked after", extra={"cause": str(error)})
                except Exception:  # Requests are not affected, and the next round tries again.
                    log.exception("ended sessions were not looked after")
                await asyncio.sleep(_ROUND_S)
        finally:
            for task in self._tasks:
                task.cancel()

    async def _round(self, cleans: bool) -> None:
        if unstored := self._unstored:
            self._unstored = []
            await self._put(unstored)
        if cleans:
            before = self._runtime.now() - _CLOCK_SKEW_S
            self._ended_here = {id: until for id, until in self._ended_here.items() if until >= before}
            await self._runtime.blocking(partial(stored.drop_expired, self._store, before))
        for row in await self._runtime.blocking(partial(stored.of_kind, self._store, "unrevoked")):
            await self._revoke(row, is_retry=True)

    def _unrevoked(self, session: Session, tokens: Sequence[str]) -> SessionRow:
        return SessionRow("unrevoked", self._runtime.new_id(), session.expires_at, tokens)

    def _start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _load(self) -> None:
        began = self._runtime.now()
        self._ended = await self._runtime.blocking(partial(stored.names, self._store, "ended"))
        self._loaded_at = began

    async def _put(self, rows: list[SessionRow]) -> None:
        try:
            await self._runtime.blocking(partial(stored.put, self._store, rows))
        except StoreError as error:
            self._unstored += rows
            log.warning("the end of a session is not stored yet", extra={"cause": str(error)})

    async def _revoke(self, row: SessionRow, is_retry: bool = False) -> bool:
        """Returns whether all of the row's tokens are now invalid. The row stays if another try may help."""
        # Revoking a token that an operation depends on would fail it half-way. The other tokens wait too, since
        # Keystone revokes a project's token along with the unscoped one that it came from.
        with suppress(StoreError):  # Without the database, only revoking can make the end of a session last.
            if not (await self._runtime.blocking(partial(stored.tokens_at_work, self._store))).isdisjoint(row.tokens):
                return False
        try:
            async with asyncio.timeout(_REVOKING_PATIENCE_S):
                is_revoked = all([await self._keystone.revoke(token) for token in row.tokens])
        except (CloudError, Unavailable, TimeoutError) as error:
            if not is_retry:
                log.warning("a session's tokens are not revoked yet", extra={"cause": str(error) or "No reply in time"})
            return False
        if not is_revoked:
            log.warning("Keystone refuses to revoke a session's token, which stays valid until it expires")
        with suppress(StoreError):  # A later round finds the tokens invalid, and drops the row then.
            await self._runtime.blocking(partial(stored.drop, self._store, [row]))
        return is_revoked
