"""Running a graph of steps, each the moment that what it needs is done."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar

from calor.engine.control import Stopped
from calor.engine.journal import Journal
from calor.plan.graph import Node, reversed_graph

# Steps started in one turn of the loop, so that a wide stack does not starve everything else.
_BURST = 8
# Graphs that run within a graph's steps share its starts.
_starts: ContextVar[asyncio.Semaphore | None] = ContextVar("starts", default=None)


async def run_graph(
    needs: Mapping[Node, Sequence[Node]], work: Callable[[Node], Awaitable[None]], journal: Journal
) -> None:
    """What follows a step that raised is skipped. The first real error is raised once all the rest have ended."""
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
        if task.cancelled():  # Passing for done would let the clean-up delete what the step never reached.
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
