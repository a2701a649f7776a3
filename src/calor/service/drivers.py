"""Running stacks' operations in a server's background, with one task per root stack. This is called *driving*."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from calor.changes.pipeline import Access
from calor.changes.running import run_stack
from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.engine.control import Control, StopReason
from calor.engine.drive import CachedPlan
from calor.engine.installation import Installation
from calor.engine.sweeper import sweep
from calor.model import Event, Stack
from calor.store.queries import stack_by_id
from calor.store.sealing import StoreError
from calor.store.store import Overtaken
from calor.template.values import Json

log = logging.getLogger("calor.drivers")
OnEvent = Callable[[Event, list[Json], str], None]
_LONGEST_RETRY_S = 10
_SWEEP_EVERY_S = 30
_LOOK_EVERY_S = 0.05


class Ending(NamedTuple):
    is_deleted: bool
    halt: StopReason | None


class Reporter(Control):
    def __init__(self, drivers: Dispatch, project_id: str) -> None:
        super().__init__()
        self._drivers, self._project_id = drivers, project_id
        self.must_leave = asyncio.Event()
        self.watch: Callable[[Event], None] = lambda event: None

    def stop(self, halt: StopReason) -> None:
        super().stop(halt)
        if halt is StopReason.LEAVE:
            self.must_leave.set()

    def event(self, event: Event) -> None:
        self.watch(event)
        if self._drivers.on_event:
            self._drivers.on_event(event, self.sinks, self._project_id)

    def taken(self, message_ids: list[str]) -> None:
        for id in message_ids:
            if receipt := self._drivers.receipts.get(id):
                receipt.set()


class Dispatch(ABC):
    """Runs stacks' stored work in the background. Subclasses decide when and where to call `drive_once`."""

    def __init__(self, installation: Installation, access: Access, on_event: OnEvent | None = None) -> None:
        self.installation, self.access, self.on_event = installation, access, on_event
        self.receipts: dict[str, asyncio.Event] = {}
        self.controls: dict[str, Reporter] = {}  # keyed by root id, for the stacks that this process is driving
        self.is_stopping = False
        # Runs a stack's work. A server replaces this, so that large stacks run in its workers.
        self.place: Callable[[Stack, Cloud, Reporter, CachedPlan | None], Awaitable[Ending]] = self._in_this_process

    @property
    @abstractmethod
    def busy(self) -> int:
        """The number of stacks that this process is working on."""

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def stop(self, grace_s: float = 10) -> None:
        """Stop each step at its next wait. The next process to drive the stack resumes the work."""

    @abstractmethod
    def wake(self, root_id: str, *, overtakes: bool = False, cached_plan: CachedPlan | None = None) -> None:
        """Schedule a stack's new message or operation. With `overtakes`, stop the running operation first."""

    async def effect_of(self, message_id: str) -> None:
        """Wait until a stored message has been applied. The message must have an entry in `receipts`."""
        await self.receipts[message_id].wait()

    async def until_taken(self, message_id: str) -> None:
        """Like `effect_of`, where another process may apply the message. That one deletes it in the same commit."""
        store = self.installation.store
        while not self.receipts[message_id].is_set():
            await asyncio.sleep(_LOOK_EVERY_S)
            with contextlib.suppress(StoreError):
                if not await self.installation.runtime.blocking(partial(store.get, store.messages, message_id)):
                    return

    async def _in_this_process(self, root: Stack, cloud: Cloud, control: Reporter, plan: CachedPlan | None) -> Ending:
        ended = await run_stack(self.installation, cloud, root.id, control, plan)
        return Ending(bool(ended.deleted_at), control.halt)

    def leave_all(self) -> None:
        self.is_stopping = True
        for control in self.controls.values():
            control.stop(StopReason.LEAVE)

    async def drive_once(self, root_id: str, cached_plan: CachedPlan | None = None) -> bool:
        """Drive a stack, and return whether it still has work to do."""
        installation = self.installation
        root = await installation.runtime.blocking(partial(stack_by_id, installation.store, None, root_id, whole=False))
        if root is None:
            return False
        cloud = await self.access.cloud_for(root)
        if self.is_stopping:
            return True
        control = self.controls[root_id] = Reporter(self, root.project_id)
        try:
            is_deleted, halt = await self.place(root, cloud, control, cached_plan)
        finally:
            del self.controls[root_id]
        # Revoke a deleted stack's credentials, unless they are still needed to find and delete stray objects from
        # create requests whose replies were lost.
        if is_deleted and not await installation.runtime.blocking(partial(installation.store.roots_to_sweep, root_id)):
            await self.access.revoke(root)
        if halt is StopReason.CANCEL:  # Scaling signals may have waited for the operation that was cancelled.
            return await installation.runtime.blocking(partial(installation.store.has_work, root_id))
        return halt is StopReason.LEAVE

    async def sweep_for_ever(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_EVERY_S)
            try:
                await self.sweep()
            except StoreError as error:
                log.warning("The sweep must wait for the store: %s", error)
            except Exception:
                log.exception("The sweep failed, and will be tried again")

    async def sweep(self) -> None:
        runtime, store = self.installation.runtime, self.installation.store
        for root in await runtime.blocking(store.roots_to_sweep):
            try:
                if swept := await sweep(self.installation, await self.access.cloud_for(root)):
                    log.info("Deleted what arrived late for stack %s: %s", root.id, ", ".join(swept))
            except (CloudError, Unavailable) as error:
                log.warning("Could not look for late arrivals of stack %s: %s", root.id, error)
            if root.deleted_at and not await runtime.blocking(partial(store.roots_to_sweep, root.id)):
                await self.access.revoke(root)


@dataclass
class _Driver:
    is_due: bool = True
    cached_plan: CachedPlan | None = None
    task: asyncio.Task[None] | None = None


class Drivers(Dispatch):
    """The dispatcher for a single server, where one process drives every stack."""

    def __init__(self, installation: Installation, access: Access, on_event: OnEvent | None = None) -> None:
        super().__init__(installation, access, on_event)
        self._drivers: dict[str, _Driver] = {}
        self._sweeper: asyncio.Task[None] | None = None

    @property
    def busy(self) -> int:
        return len(self._drivers)

    async def start(self) -> None:
        for root_id in await self.installation.runtime.blocking(self.installation.store.unfinished):
            self.wake(root_id)
        self._sweeper = asyncio.create_task(self.sweep_for_ever())

    async def stop(self, grace_s: float = 10) -> None:
        self.leave_all()
        tasks = [driver.task for driver in self._drivers.values() if driver.task]
        if tasks:
            await asyncio.wait(tasks, timeout=grace_s)
        for task in filter(None, [*tasks, self._sweeper]):
            task.cancel()

    def wake(self, root_id: str, *, overtakes: bool = False, cached_plan: CachedPlan | None = None) -> None:
        if self.is_stopping:
            return
        driver = self._drivers.setdefault(root_id, _Driver())
        driver.is_due, driver.cached_plan = True, cached_plan or driver.cached_plan
        if control := self.controls.get(root_id):
            control.stop(StopReason.LEAVE) if overtakes else control.mail.set()
        driver.task = driver.task or asyncio.create_task(self._run(root_id, driver))

    async def _run(self, root_id: str, driver: _Driver) -> None:
        failures = 0
        try:
            while driver.is_due and not self.is_stopping:
                cached_plan, driver.cached_plan, driver.is_due = driver.cached_plan, None, False
                try:
                    if await self.drive_once(root_id, cached_plan):
                        driver.is_due = True
                except Overtaken:
                    log.info("Stack %s has another owner now", root_id)
                except Exception:
                    # The database may be full or unreachable. The work is stored, so retry until it is back.
                    log.exception("Work on stack %s stopped, and will be tried again", root_id)
                    driver.is_due, failures = True, failures + 1
                    await asyncio.sleep(min(0.5 * failures, _LONGEST_RETRY_S))
        finally:
            del self._drivers[root_id]
