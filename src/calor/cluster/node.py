"""One node's part in a cluster: it hands stacks to Temporal, and drives those that Temporal hands back."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial

from temporalio import activity
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from calor.changes.pipeline import Access
from calor.cluster.watching import Watcher
from calor.cluster.workflow import DRIVE, WAKE, StackWorkflow
from calor.engine.control import StopReason
from calor.engine.drive import CachedPlan
from calor.engine.installation import Installation
from calor.service.drivers import Dispatch, OnEvent
from calor.store.sealing import StoreError
from calor.store.store import Overtaken

log = logging.getLogger("calor.cluster")
HAND_OVER_EVERY_S = 10
_WATCH_EVERY_S = 0.1
_HEARTBEAT_S = 2
_CALL = timedelta(seconds=5)
_CALLS_AT_ONCE = 16
# High, since a stack that waits for a guest costs almost nothing and must not block other stacks.
_MOST_STACKS = 10_000


class Node(Dispatch):
    def __init__(
        self,
        client: Client,
        task_queue: str,
        installation: Installation,
        access: Access,
        on_event: OnEvent | None = None,
    ) -> None:
        super().__init__(installation, access, on_event)
        self._client, self._task_queue = client, task_queue
        self._attempts: dict[str, asyncio.Task[bool]] = {}
        self._unsent: set[str] = set()
        self._sending: set[asyncio.Task[None]] = set()
        self._calls = asyncio.Semaphore(_CALLS_AT_ONCE)
        self._background: list[asyncio.Task[None]] = []
        self._worker: Worker | None = None

    @property
    def busy(self) -> int:
        return len(self._attempts)

    async def start(self) -> None:
        watcher = Watcher(self.installation, self.controls)
        self._background = [
            asyncio.create_task(self._repeat(self._work, 1)),
            asyncio.create_task(self._repeat(self._hand_over_unfinished, HAND_OVER_EVERY_S)),
            asyncio.create_task(self._repeat(watcher.look, _WATCH_EVERY_S)),
            asyncio.create_task(self.sweep_for_ever()),
        ]

    async def stop(self, grace_s: float = 10) -> None:
        self.leave_all()
        shutdown = [asyncio.create_task(self._worker.shutdown())] if self._worker else []
        if pending := [*shutdown, *self._sending, *self._attempts.values()]:
            await asyncio.wait(pending, timeout=grace_s)
        for task in (*pending, *self._background):
            task.cancel()

    def wake(self, root_id: str, *, overtakes: bool = False, cached_plan: CachedPlan | None = None) -> None:
        """Ask Temporal to have some node drive a stack.

        `cached_plan` is ignored: it is in this node's memory, and another node may get the stack.
        """
        if root_id not in self._unsent:
            self._unsent.add(root_id)
            task = asyncio.create_task(self._signal(root_id))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def effect_of(self, message_id: str) -> None:
        await self.until_taken(message_id)

    async def _signal(self, root_id: str) -> None:
        async with self._calls:
            self._unsent.discard(root_id)
            try:
                await self._hand_over(root_id, WAKE)
            except RPCError as error:
                log.warning("not handed to Temporal yet", extra={"stack_id": root_id, "cause": str(error)})

    async def _hand_over_unfinished(self) -> None:
        """Make sure that every unfinished stack has a workflow.

        A stack lacks one if the node that accepted its request died or could not reach Temporal. No signal is sent,
        since that would lengthen the history of a workflow that is already running.
        """
        for root_id in await self.installation.runtime.blocking(self.installation.store.unfinished):
            if root_id not in self._attempts:
                await self._hand_over(root_id, None)

    async def _hand_over(self, root_id: str, signal: str | None) -> None:
        await self._client.start_workflow(
            StackWorkflow.run,
            root_id,
            id=root_id,
            task_queue=self._task_queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            start_signal=signal,
            task_timeout=_CALL,
            rpc_timeout=_CALL,
        )

    async def _work(self) -> None:
        self._worker = Worker(
            self._client,
            task_queue=self._task_queue,
            workflows=[StackWorkflow],
            activities=[self._drive],
            max_concurrent_activities=_MOST_STACKS,
            # Keep as few polls open as possible. If this node freezes, Temporal still gives a task to each of its open
            # polls, and those tasks are stuck until they time out.
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
            max_heartbeat_throttle_interval=timedelta(seconds=_HEARTBEAT_S),
            graceful_shutdown_timeout=_CALL,
        )
        await self._worker.run()

    @activity.defn(name=DRIVE)
    async def _drive(self, root_id: str) -> bool:
        """Drive a stack, and return whether there is more to do.

        Retrying after a failure is left to Temporal. If this node retried by itself, it could take back a stack that
        Temporal has since given to another node.
        """
        try:
            # After an outage Temporal may hand this node a stack that it is still driving.
            while earlier := self._attempts.get(root_id):
                self._stop_attempt(root_id, earlier)
                await _wait_with_heartbeats(earlier)
            if self.is_stopping:
                return True
            attempt = self._attempts[root_id] = asyncio.create_task(self._attempt(root_id))
            attempt.add_done_callback(partial(self._ended, root_id))
            try:
                await _wait_with_heartbeats(attempt)
            except asyncio.CancelledError:
                self._stop_attempt(root_id, attempt)
                await _wait_with_heartbeats(attempt)  # Let a cloud request that is under way finish and be recorded.
                raise
            return attempt.cancelled() or attempt.result()
        except Exception as error:
            # Temporal stores a failure's message, which could quote a secret.
            raise ApplicationError(type(error).__name__, category=ApplicationErrorCategory.BENIGN) from None

    async def _attempt(self, root_id: str) -> bool:
        log.info("driving", extra={"stack_id": root_id})
        return await self.drive_once(root_id)

    def _stop_attempt(self, root_id: str, attempt: asyncio.Task[bool]) -> None:
        if control := self.controls.get(root_id):
            control.stop(StopReason.LEAVE)
        else:
            attempt.cancel()

    def _ended(self, root_id: str, attempt: asyncio.Task[bool]) -> None:
        del self._attempts[root_id]
        error = None if attempt.cancelled() else attempt.exception()
        if isinstance(error, Overtaken):
            log.info("Stack %s has another owner now", root_id)
        elif isinstance(error, StoreError):
            log.warning("work stopped, and will be tried again", extra={"stack_id": root_id, "cause": str(error)})
        elif error:
            log.error("Work on stack %s stopped, and will be tried again", root_id, exc_info=error)

    async def _repeat(self, job: Callable[[], Awaitable[None]], every_s: float) -> None:
        while not self.is_stopping:
            try:
                await job()
            except (StoreError, RPCError) as error:
                log.warning("the database or Temporal is away", extra={"cause": str(error)})
                await asyncio.sleep(1)
            except Exception:
                log.exception("A chore of this node failed, and will be tried again")
                await asyncio.sleep(1)
            else:
                await asyncio.sleep(every_s)


async def _wait_with_heartbeats(task: asyncio.Task[bool]) -> None:
    while not (await asyncio.wait([task], timeout=_HEARTBEAT_S / 2))[0]:
        activity.heartbeat()
