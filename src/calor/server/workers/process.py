"""One worker as the front sees it: its process, what it is doing, and what it may ask of the front."""

from __future__ import annotations

import asyncio
import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from contextvars import Context
from dataclasses import dataclass

from calor import __version__
from calor.api.errors import Fault
from calor.api.identity import TokenLogin
from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError
from calor.cloud.login import Session
from calor.cloud.transport import Received, Transport
from calor.engine.control import Control
from calor.model import Event, Stack
from calor.server.trusts import Trusts
from calor.server.workers.channel import Channel, Closed
from calor.server.workers.messages import Setup
from calor.service.drivers import Dispatch
from calor.template.values import Json

log = logging.getLogger("calor.workers")
_SECRET_SETTINGS = ("CALOR_KEYSTONE_", "CALOR_CLUSTER_")
_STALE_S = 2  # With `PROOF_S`, this is well within the silence after which another node takes a stack over.


def _environment() -> dict[str, str]:
    """Plug-ins may read variables of their own. `PYTHONPATH` has the worker find the same plug-ins."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_SECRET_SETTINGS)}
    return kept | {"PYTHONPATH": os.pathsep.join(sys.path)}


@dataclass(frozen=True)
class Hub:
    """The things that a server has only one of."""

    dispatch: Dispatch
    trusts: Trusts
    transport: Transport


@dataclass
class Job:
    """A request in a worker."""

    project_id: str
    may_have_stored: bool
    client_has_left: Callable[[], Awaitable[bool]]
    began_s: float | None = None  # the worker's CPU time, while it works on the answer
    root_id: str | None = None  # the stack for which it is storing an operation
    refusal: Fault | None = None  # why the worker was killed


class Worker:
    def __init__(self, setup: Setup, hub: Hub, on_end: Callable[[Worker], None]) -> None:
        self.job: Job | None = None
        self.drives: dict[str, Control] = {}  # by root id
        self.planned: str | None = None  # the root stack whose newest plan it has in memory
        self.used_at, self.is_killed = time.monotonic(), False
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                # Start it from the event loop's thread: Linux kills it when the thread that started it ends.
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "calor.server.workers", str(theirs.fileno()), __version__],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=_environment(),
                    start_new_session=True,
                )
            except OSError as error:
                ours.close()
                raise Closed(f"Cannot start a worker: {error.strerror}") from None
        self.pid = self._process.pid
        log.info("worker started", extra={"pid": self.pid})
        # An empty context, so that nothing of the request that happens to start it applies to later ones.
        opening = asyncio.create_task(Channel.over(ours), context=Context())
        self._starting = asyncio.create_task(self._start(opening, setup), context=Context())
        self.life = asyncio.create_task(self._live(opening, _Services(hub, self), on_end), context=Context())

    async def _start(self, opening: asyncio.Task[Channel], setup: Setup) -> Channel:
        try:
            await (channel := await opening).call("start", setup)
        except Exception:
            self.kill()
            raise
        return channel

    async def _live(
        self, opening: asyncio.Task[Channel], services: _Services, on_end: Callable[[Worker], None]
    ) -> None:
        try:
            await (await opening).serve(services)
        finally:
            level = logging.INFO if self.is_killed else logging.WARNING
            self.kill()
            on_end(self)
            await services.end_all_turns()
            log.log(level, "worker ended", extra={"pid": self.pid, "code": await asyncio.to_thread(self._process.wait)})

    async def channel(self) -> Channel:
        """Wait until it has started."""
        return await asyncio.shield(self._starting)

    @property
    def is_spare(self) -> bool:
        return not (self.job or self.drives or self.is_killed)

    @property
    def may_be_killed(self) -> bool:
        """Whether killing it would lose only one request, of which nothing is stored."""
        return bool(self.job and not (self.job.may_have_stored or self.drives or self.is_killed))

    def kill(self) -> None:
        self.is_killed = True
        self._process.kill()


class _Services:
    """Each public method but the last is a call on the channel, from `proxies.py`."""

    def __init__(self, hub: Hub, worker: Worker) -> None:
        self._hub, self._worker, self._runtime = hub, worker, hub.dispatch.installation.runtime
        self._turns: dict[int, AsyncExitStack] = {}

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes, asked_at: float) -> Received:
        # The worker checked that it owns the stack just before it asked. If this process has been frozen since, another
        # node may own it now. After a 429 the client makes its checks again, and knows that nothing was done.
        if method not in ("GET", "HEAD") and self._runtime.now() > asked_at + _STALE_S:
            raise CloudError(429, "calor was too busy to send the request in time")
        return await self._hub.transport.send(method, url, headers, body)

    async def count_call(self, service: str, method: str) -> None:
        self._runtime.count_call(service, method)

    async def take_turn(self, id: int, kind: str | None, whose: str) -> None:
        shares, held = self._runtime.shares, AsyncExitStack()
        await held.enter_async_context(shares.turn(kind, whose) if kind else shares.of_service(whose))
        self._turns[id] = held

    async def end_turn(self, id: int) -> None:
        if held := self._turns.pop(id, None):
            await held.aclose()

    async def client_has_left(self) -> bool:
        return self._worker.job is None or await self._worker.job.client_has_left()

    async def grant(self, root: Stack, login: TokenLogin) -> str | None:
        """The pipeline calls this just before it stores an operation. From here on the worker is not killed."""
        if self._worker.is_killed or not (job := self._worker.job):
            raise Closed
        job.may_have_stored, job.root_id = True, root.id
        return await self._hub.trusts.grant(root, Cloud(login, self._hub.transport, self._runtime))

    async def revoke(self, root: Stack) -> None:
        await self._hub.trusts.revoke(root)

    async def open_session(self, root_id: str, spent: set[str]) -> Session:
        return await self._hub.trusts.open_session(root_id, spent)

    async def wake(self, root_id: str, overtakes: bool, has_plan: bool) -> None:
        if has_plan:
            self._worker.planned = root_id
        self._hub.dispatch.wake(root_id, overtakes=overtakes)

    async def event(self, event: Event, sinks: list[Json], project_id: str) -> None:
        if self._hub.dispatch.on_event:
            self._hub.dispatch.on_event(event, sinks, project_id)

    async def standing(self, root_id: str, standing: tuple[int, str] | None) -> None:
        if control := self._worker.drives.get(root_id):
            control.standing = standing

    async def taken(self, root_id: str, message_ids: list[str]) -> None:
        if control := self._worker.drives.get(root_id):
            control.taken(message_ids)

    async def end_all_turns(self) -> None:
        for id in list(self._turns):
            await self.end_turn(id)
