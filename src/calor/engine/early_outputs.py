"""Storing outputs while an operation runs, each as soon as it has a value.

An operation may wait for someone who needs one of them, such as the URL that signals a wait condition.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from calor.engine.outputs import stored_output
from calor.engine.run import Run
from calor.plan.scope import OutputValue
from calor.template.values import is_known

# An output may read every resource. So the pause between two passes grows with the stack, which keeps them to a small
# share of the operation's time.
_PAUSE_PER_RECORD_S = 0.001


class EarlyOutputs:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._advanced: dict[str, None] = {}  # the ids of the stacks whose outputs may have new values
        self._done: set[tuple[str, str]] = set()  # the stack id and the name of each output that has been stored
        self._is_due = asyncio.Event()

    def advance(self, stack_id: str) -> None:
        """Note that a stack has begun, or that one of its resources is done."""
        run, id = self._run, stack_id
        while id in run.scopes:
            if run.scopes[id].template.outputs:
                self._advanced[id] = None
                self._is_due.set()
            id = run.state.stacks[id].parent_id or ""

    @asynccontextmanager
    async def storing(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._keep_storing())
        try:
            yield
        finally:
            task.cancel()
        # Deletions come next, and may take long. Without any, the operation is about to store all the outputs.
        if self._run.plan.deletions or self._run.plan.replaced:
            await self._store()

    async def _keep_storing(self) -> None:
        while await self._is_due.wait():
            self._is_due.clear()
            await self._store()
            await asyncio.sleep(_PAUSE_PER_RECORD_S * len(self._run.state.records))

    async def _store(self) -> None:
        run = self._run

        def evaluate() -> dict[tuple[str, str], OutputValue]:
            wanted = ((id, name) for id in self._advanced for name in run.scopes[id].template.outputs)
            with run.context.looking_ahead():
                return {(id, name): run.scopes[id].output(name) for id, name in wanted if (id, name) not in self._done}

        results, _ = await run.observer.evaluate(evaluate)
        self._advanced.clear()
        for (id, name), result in results.items():
            scope, stack = run.scopes[id], run.state.stacks[id]
            shown = scope.stored_name(name)
            if result.is_live and shown not in stack.live_outputs:
                stack.live_outputs = [*stack.live_outputs, shown]
                run.journal.save(stack)
            if is_known(result.value):
                self._done.add((id, name))
                if (output := stored_output(scope, name, result)) != stack.outputs.get(shown):
                    stack.outputs = stack.outputs | {shown: output}
                    run.journal.save(stack)
