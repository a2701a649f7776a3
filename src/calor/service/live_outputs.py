"""Reading from the cloud the outputs that can change between operations, such as a volume's status.

Nothing is stored, and nothing in the cloud is changed. An output that cannot be read has its stored value.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import replace
from functools import partial

from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.engine.installation import Installation
from calor.engine.observer import Observer
from calor.engine.outputs import stored_output
from calor.model import IN_PROGRESS, Stack
from calor.model.state import StoredOutput
from calor.plan.context import PlanContext
from calor.plan.current_scopes import current_scopes
from calor.plan.facts import Facts
from calor.plan.scope import Scope
from calor.template.values import is_known

# Returns a client for the stack's cloud, or None if the caller has no login for it.
Login = Callable[[], Awaitable[Cloud | None]]
_Outputs = dict[str, StoredOutput]

_PATIENCE_S = 5
# Clients poll a stack that is in progress, and a cloud that is down stays so for a while. In both cases a result is
# reused for this many times as long as it took to get.
_REUSE_IN_PROGRESS, _REUSE_NO_ANSWER = 10, 3


def has_live_outputs(stack: Stack) -> bool:
    return bool(stack.live_outputs) and stack.action != "DELETE"


class LiveOutputs:
    def __init__(self) -> None:
        self._recent: dict[Hashable, tuple[float, _Outputs]] = {}  # each with the time until which it is reused

    async def refreshed(self, installation: Installation, stack: Stack, login: Login) -> Stack:
        """A copy of the stack whose outputs are up to date."""
        if not has_live_outputs(stack):
            return stack
        now, key = installation.runtime.now, (stack.id, stack.state, stack.updated_at)
        began = now()
        until, found = self._recent.get(key, (began, {}))
        if until <= began:
            try:
                found = await _read(installation, stack, login)
                reuse = _REUSE_IN_PROGRESS if stack.status == IN_PROGRESS else 0
            except (TimeoutError, CloudError, Unavailable):
                found, reuse = {}, _REUSE_NO_ANSWER
            if reuse:
                self._recent = {each: entry for each, entry in self._recent.items() if entry[0] > began}
                self._recent[key] = now() + reuse * (now() - began), found
        return replace(stack, outputs={name: found.get(name, stored) for name, stored in stack.outputs.items()})


async def _read(installation: Installation, stack: Stack, login: Login) -> _Outputs:
    runtime = installation.runtime
    async with asyncio.timeout(_PATIENCE_S):
        if (cloud := await login()) is None:
            return {}
        session = await cloud.session()
    # Another project's login, such as an administrator's, may see other objects under the same names.
    if session.project_id != stack.project_id:
        return {}
    state = await runtime.planning(stack.project_id, partial(installation.store.load, stack.root_id))
    program = await installation.program(state.root.revision_id)
    # With no services among the facts, finding the scopes asks the cloud nothing.
    context = PlanContext(installation.plan_inputs(program, state), Facts())
    context.is_showing = True
    scopes = await runtime.planning(stack.project_id, partial(current_scopes, context, as_given=True))
    installation.remember(state.root.revision_id, context.program)
    if (scope := scopes.get(stack.id)) is None:
        return {}
    context.facts.services, context.reads_afresh = frozenset(session.endpoints), True

    def evaluate(scope: Scope) -> _Outputs:
        for each in scopes.values():
            each.outputs.clear()
        names = (name for name in scope.template.outputs if scope.stored_name(name) in stack.live_outputs)
        return {
            scope.stored_name(name): stored_output(scope, name, result)
            for name in names
            if is_known((result := scope.output(name)).value)
        }

    async with asyncio.timeout(_PATIENCE_S):
        found, _ = await Observer(context, cloud, installation).evaluate(partial(evaluate, scope))
    return found
