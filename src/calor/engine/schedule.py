"""Running a graph of steps concurrently, each as soon as its dependencies are done."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar

from calor.engine.control import Stopped
from calor.engine.journal import Journal
from calor.plan.graph import Node, reversed_graph

# The most steps started per turn of the event loop, so that a wide stack does not starve other tasks.
_BURST = 8
# Nested graphs share their parent's semaphore, so that the limit applies to all of them together.
_starts: ContextVar[asyncio.Semaphore | None] = ContextVar("starts", default=None)


async def run_graph(
    needs: Mapping[Node, Sequence[Node]], work: Callable[[Node], Awaitable[None]], journal: Journal
) -> None:
    """Run `work` on each node after the nodes that it needs.

    If a step raises, its dependents are skipped. Once the rest have ended, the first error is raised, preferring one
    that is not `Stopped`.
    """
    users = reversed_graph(needs)
    unmet = {node: len(needed) for node, needed in needs.items()}
    ready = deque(node for node, count in unmet.items() if not count)
    running: set[asyncio.Task[None]] = set()
    errors: list[Exception] = []
    progressed = asyncio.Event()

    starts, loop = _starts.get() or asyncio.Semaphore(_BURST), asyncio.get_running_loop()

    async def run(node: Node) -> None:
        _starts.set(starts)
        try:
            await work(node)
        except Exception as error:
            errors.append(error)
            return
        for user in users[node]:
            unmet[user] -= 1
            if not unmet[user]:
                ready.append(user)

    def ended(task: asyncio.Task[None]) -> None:
        running.discard(task)
        # If this counted as success, the clean-up would delete records that the step never reached.
        if task.cancelled():
            errors.append(Stopped())
        progressed.set()

    try:
        while ready or running:
            progressed.clear()
            while ready:
                await starts.acquire()
                try:
                    await journal.keep_up()
                finally:
                    loop.call_soon(starts.release)
                task = asyncio.create_task(run(ready.popleft()))
                running.add(task)
                task.add_done_callback(ended)
            await progressed.wait()
    finally:
        for task in running:
            task.cancel()
    if errors:
        raise next((error for error in errors if not isinstance(error, Stopped)), errors[0])


async def finish_all(work: Iterable[Awaitable[object]]) -> None:
    """Run all of it at once, and raise the first error only when everything has ended.

    Plain `asyncio.gather` raises at once, and the rest would go on changing the cloud after the operation has ended.
    """
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
