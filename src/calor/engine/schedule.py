"""Running a graph of steps, each the moment that what it needs is done."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence

from calor.engine.control import Stopped
from calor.plan.graph import Node, reversed_graph

# Steps started between two turns of the loop, so that a wide stack does not starve everything else.
_BURST = 32


async def run_graph(needs: Mapping[Node, Sequence[Node]], work: Callable[[Node], Awaitable[None]]) -> None:
    """What follows a step that raised is skipped. The first real error is raised once all the rest have ended."""
    users = reversed_graph(needs)
    unmet = {node: len(needed) for node, needed in needs.items()}
    ready = deque(node for node, count in unmet.items() if not count)
    running: set[asyncio.Task[None]] = set()
    errors: list[Exception] = []
    progressed = asyncio.Event()

    async def run(node: Node) -> None:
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
            for _ in range(min(len(ready), _BURST)):
                task = asyncio.create_task(run(ready.popleft()))
                running.add(task)
                task.add_done_callback(ended)
            await (asyncio.sleep(0) if ready else progressed.wait())
    finally:
        for task in running:
            task.cancel()
    if errors:
        raise next((error for error in errors if not isinstance(error, Stopped)), errors[0])
