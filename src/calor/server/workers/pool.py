"""Starting workers when they are needed, sharing them out, and ending those that are idle or pass a limit.

A worker either answers one request or drives any number of stacks. So one that is killed at a limit takes nothing with
it but the request that is to blame.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import Context

from calor.api.buffers import too_busy
from calor.api.errors import Fault
from calor.engine.control import Control
from calor.runtime import Shares
from calor.server.workers import machine
from calor.server.workers.channel import Closed
from calor.server.workers.messages import Setup
from calor.server.workers.process import Hub, Job, Worker
from calor.store.sealing import StoreError

log = logging.getLogger("calor.workers")
_LOOK_EVERY_S = 0.1


class Pool:
    def __init__(self, setup: Setup, hub: Hub) -> None:
        self._setup, self._hub, self._limits = setup, hub, setup.config.limits
        # One more than the cores, since no project may have them all.
        self._size = setup.config.server.workers or machine.cores() + 1
        self._slots = asyncio.Semaphore(self._size)
        self._share = max(1, min(self._limits.project_threads, self._size - 1))
        self._shares = Shares({"workers": self._share})
        self._workers: list[Worker] = []
        self._chores: set[asyncio.Task[None]] = set()
        self._supervisor: asyncio.Task[None] | None = None
        self._is_closed = False

    @property
    def has_spare(self) -> bool:
        """Whether a worker has started and is idle. Any thread may ask."""
        return any(each.is_spare for each in self._workers)

    def has_room(self, project_id: str, ahead: Sequence[str]) -> bool:
        """Whether a request would get a worker without queueing, given the project of each request ahead of it."""
        return len(ahead) < self._size and ahead.count(project_id) < self._share

    def has_plan_of(self, root_id: str) -> bool:
        return any(each.planned == root_id for each in self._workers)

    @asynccontextmanager
    async def answering(self, job: Job) -> AsyncIterator[Worker]:
        """Wait for a worker. Each project queues by itself first, so the common queue takes the projects in turn."""
        async with AsyncExitStack() as held:
            is_own_doing = True
            try:
                async with asyncio.timeout(self._limits.queue_s):
                    await held.enter_async_context(self._shares.turn("workers", job.project_id))
                    is_own_doing = False
                    await held.enter_async_context(self._slots)
            except TimeoutError:
                raise too_busy("project_threads" if is_own_doing else "workers", is_own_doing) from None
            worker = self._spare()
            worker.job, worker.planned = job, None
            try:
                yield worker
            except asyncio.CancelledError:
                if worker.may_be_killed:  # Its threads would go on with the request.
                    worker.kill()
                raise
            finally:
                worker.job = None
                self._release(worker)

    @contextmanager
    def driving(self, root_id: str, control: Control) -> Iterator[Worker]:
        """Choose a worker for a stack: if possible, the one that has just planned it."""
        living = [each for each in self._workers if not each.is_killed]
        busy, planners = [each for each in living if each.drives], [each for each in living if each.planned == root_id]
        if len(busy) >= self._size:
            worker = min(busy, key=lambda each: len(each.drives))
        else:
            worker = max(planners, key=lambda each: each.used_at) if planners else self._spare()
        for each in planners:
            each.planned = None
        worker.drives[root_id] = control
        try:
            yield worker
        finally:
            del worker.drives[root_id]
            self._release(worker)

    def _spare(self) -> Worker:
        if self._is_closed:
            raise Closed("The server is stopping")
        if spare := [each for each in self._workers if each.is_spare]:
            return max(spare, key=lambda each: (each.planned is None, each.used_at))
        self._workers = [*self._workers, worker := Worker(self._setup, self._hub, self._ended)]
        self._keep(worker.life)
        if self._supervisor is None:
            self._supervisor = asyncio.create_task(self._supervise(), context=Context())
        return worker

    def _release(self, worker: Worker) -> None:
        worker.used_at = time.monotonic()
        # Python returns little memory to the system, and what is left over would count against the next request.
        is_bloated = machine.usage(worker.pid)[1] > self._limits.request_memory_bytes // 4
        if worker.is_spare and not worker.planned and is_bloated:
            worker.kill()

    def _ended(self, worker: Worker) -> None:
        self._workers = [each for each in self._workers if each is not worker]
        if worker.job and worker.job.may_have_stored and not self._is_closed:
            self._keep(asyncio.create_task(self._wake_unfinished(worker.job.root_id)))

    async def _wake_unfinished(self, root_id: str | None) -> None:
        """A worker has died, perhaps between storing some work and telling the front of it."""
        dispatch = self._hub.dispatch
        if root_id:
            return dispatch.wake(root_id, overtakes=True)
        try:
            for id in await dispatch.installation.runtime.blocking(dispatch.installation.store.unfinished):
                dispatch.wake(id)
        except StoreError as error:
            log.warning("Cannot look for unfinished work: %s", error)
        return None

    def _keep(self, chore: asyncio.Task[None]) -> None:
        self._chores.add(chore)
        chore.add_done_callback(self._chores.discard)

    async def _supervise(self) -> None:
        try:
            while self._workers:
                await asyncio.sleep(_LOOK_EVERY_S)
                self._enforce_limits()
                for worker in self._workers:
                    if worker.is_spare and time.monotonic() > worker.used_at + self._setup.config.server.worker_idle_s:
                        worker.kill()
        finally:
            self._supervisor = None

    def _enforce_limits(self) -> None:
        limits, by_project, candidates = self._limits, Counter[str](), list[tuple[Worker, Job, int]]()
        for worker in self._workers:
            if not (job := worker.job) or worker.is_killed:
                continue
            seconds, size = machine.usage(worker.pid)
            if worker.may_be_killed and job.began_s is not None:
                if seconds - job.began_s > limits.plan_s:
                    _refuse(worker, job, _past("plan_s", f"{limits.plan_s:g} s of processor time"))
                elif size > limits.request_memory_bytes:
                    _refuse(
                        worker, job, _past("request_memory_bytes", f"{limits.request_memory_bytes} bytes of memory")
                    )
                else:
                    candidates.append((worker, job, size))
            by_project[job.project_id] += 0 if job.refusal else size
        if candidates and by_project.total() > limits.all_requests_memory_bytes:
            worker, job, _ = max(candidates, key=lambda each: (by_project[each[1].project_id], each[2]))
            _refuse(worker, job, too_busy("all_requests_memory_bytes", is_own_doing=False))

    async def close(self) -> None:
        self._is_closed = True
        for worker in self._workers:
            worker.kill()
        if self._supervisor:
            self._supervisor.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)


def _past(limit: str, amount: str) -> Fault:
    message = f"The request took more than {amount}, and nothing was changed; the limit is `{limit}`"
    return Fault(400, message, "RequestLimitExceeded")


def _refuse(worker: Worker, job: Job, refusal: Fault) -> None:
    log.warning("request stopped", extra={"pid": worker.pid, "project_id": job.project_id, "cause": refusal.message})
    job.refusal = refusal
    worker.kill()
