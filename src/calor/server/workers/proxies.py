"""A worker's stand-ins for the things that a server has only one of. Each asks the front."""

from __future__ import annotations

import itertools
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field

from calor.changes.pipeline import Access
from calor.cloud.client import Cloud
from calor.cloud.login import Session
from calor.cloud.transport import Received
from calor.engine.control import Control
from calor.engine.drive import CachedPlan
from calor.engine.installation import Installation
from calor.model import Event, Stack
from calor.runtime import Runtime, Shares
from calor.server.trusts import DelegatedLogin
from calor.server.workers.channel import Channel
from calor.server.workers.messages import stub_of
from calor.service.drivers import Dispatch, OnEvent

_TURNS = itertools.count()


@dataclass(frozen=True)
class FrontTransport:
    front: Channel

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Received:
        reply: Received = await self.front.call("send", method, url, dict(headers), body, time.time())
        return reply

    async def close(self) -> None:
        """The connections are the front's."""


@dataclass(frozen=True)
class FrontShares(Shares):
    """The limits on calls to the cloud count across the whole server. Threads are each process's own."""

    front: Channel = field(kw_only=True)

    def turn(self, kind: str, project_id: str) -> AbstractAsyncContextManager[None]:
        return self._at_front(kind, project_id) if kind == "cloud" else super().turn(kind, project_id)

    def of_service(self, service: str) -> AbstractAsyncContextManager[None]:
        return self._at_front(None, service)

    @asynccontextmanager
    async def _at_front(self, kind: str | None, whose: str) -> AsyncIterator[None]:
        id = next(_TURNS)
        try:
            await self.front.call("take_turn", id, kind, whose)
            yield
        finally:
            self.front.tell("end_turn", id)


@dataclass(frozen=True)
class FrontAccess:
    front: Channel
    runtime: Runtime

    async def grant(self, root: Stack, cloud: Cloud) -> str | None:
        note: str | None = await self.front.call("grant", stub_of(root), cloud.login)
        return note

    async def cloud_for(self, root: Stack) -> Cloud:
        return Cloud(DelegatedLogin(self, root.id), FrontTransport(self.front), self.runtime)

    async def revoke(self, root: Stack) -> None:
        await self.front.call("revoke", stub_of(root))

    async def open_session(self, root_id: str, spent: set[str]) -> Session:
        session: Session = await self.front.call("open_session", root_id, spent)
        return session


class FrontDispatch(Dispatch):
    """Passes wake-ups on. The front alone decides where a stack is driven, so that none is driven twice."""

    def __init__(self, front: Channel, installation: Installation, access: Access, on_event: OnEvent | None) -> None:
        super().__init__(installation, access, on_event)
        self._front = front
        self.plans: dict[str, CachedPlan] = {}  # by root id, in case the front has this worker drive the stack

    @property
    def busy(self) -> int:
        return 0

    async def start(self) -> None:
        """The front resumes unfinished work."""

    async def stop(self, grace_s: float = 10) -> None:
        """The front stops what it has this worker drive."""

    def wake(self, root_id: str, *, overtakes: bool = False, cached_plan: CachedPlan | None = None) -> None:
        if cached_plan:
            self.plans = {root_id: cached_plan}
        self._front.tell("wake", root_id, overtakes, cached_plan is not None)

    async def effect_of(self, message_id: str) -> None:
        await self.until_taken(message_id)


class FrontControl(Control):
    """Reports a stack's progress to the front."""

    def __init__(self, front: Channel, root: Stack, on_event: OnEvent) -> None:
        self._front, self._root, self._on_event = front, root, on_event
        super().__init__()

    @property
    def standing(self) -> tuple[int, str] | None:
        return self._standing

    @standing.setter
    def standing(self, standing: tuple[int, str] | None) -> None:
        self._standing = standing
        self._front.tell("standing", self._root.id, standing)

    def event(self, event: Event) -> None:
        self._on_event(event, self.sinks, self._root.project_id)

    def taken(self, message_ids: list[str]) -> None:
        self._front.tell("taken", self._root.id, message_ids)
