"""A server's write operations. Each request is stored before it is answered, and then runs in the background."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial

from calor.changes.approval import Approval, Seen
from calor.changes.errors import NoSuchResource, Refused
from calor.changes.pipeline import Accepted, Access, Pipeline
from calor.changes.policy import Policy
from calor.changes.preview import Preview
from calor.changes.repeats import RequestKey
from calor.changes.request import ChangeRequest
from calor.changes.rules import busy
from calor.cloud.client import Cloud
from calor.engine import hooks
from calor.engine.installation import Installation
from calor.engine.metadata import read_metadata
from calor.engine.observer import Observer
from calor.engine.operations import opening_event
from calor.engine.run import stack_event
from calor.model import IN_PROGRESS, Message, Operation, Record, Snapshot, Stack, State, reasons
from calor.model.state import HealthMark, MessageKind
from calor.plan.context import PlanContext
from calor.plan.current_scopes import current_scopes
from calor.plan.facts import Facts
from calor.plan.outcomes import ObjectOutcome
from calor.service.drivers import Dispatch, Drivers, OnEvent
from calor.service.guests import UntimelySignal, review_signal, store_refusal
from calor.service.queries import find_record
from calor.service.watching import Watchers
from calor.template.diagnostics import NOWHERE, Invalid
from calor.template.registry import MARKS
from calor.template.values import Json, Value, has_secret, is_known, masked

_RECEIPT_S = 10


def _receipt(message: Message, key: RequestKey) -> Operation:
    """An operation with nothing to do. It outlasts the message, so that a repeat of the request is recognised."""
    now = message.created_at
    receipt = Operation(id="", root_id=message.root_id, action="SIGNAL", revision_id=None, created_at=now, deadline=now)
    receipt.is_done = True
    key.put_on(receipt)
    return receipt


class Orchestrator:
    def __init__(
        self,
        installation: Installation,
        access: Access,
        on_event: OnEvent | None = None,
        dispatch: Callable[[Installation, Access, OnEvent | None], Dispatch] = Drivers,
    ) -> None:
        self.installation, self.access = installation, access
        self.drivers = dispatch(installation, access, on_event)
        self.watchers = Watchers(installation)

    @property
    def busy(self) -> int:
        return self.drivers.busy

    async def start(self) -> None:
        await self.drivers.start()

    async def stop(self) -> None:
        await self.drivers.stop()

    def pipeline(self, cloud: Cloud) -> Pipeline:
        """Return a pipeline that acts as the user that `cloud` is logged in as."""
        return Pipeline(self.installation, cloud, access=self.access)

    async def submit(
        self,
        cloud: Cloud,
        request: ChangeRequest,
        policy: Policy,
        approval: Approval | Preview | Seen | None = None,
        key: RequestKey | None = None,
    ) -> Accepted:
        """Submit a request to the pipeline, and start its operation in the background."""
        accepted = await self.pipeline(cloud).submit(request, policy, approval, key)
        root, runtime = accepted.stack, self.installation.runtime
        try:
            if self.drivers.on_event:
                program = (
                    accepted.preview.context.program
                    if accepted.preview and not accepted.nested
                    else await self.installation.program(root.revision_id)
                )
                sinks = [each.value for each in program.environment.event_sinks]
                self.drivers.on_event(opening_event(accepted.nested or root, runtime), sinks, root.project_id)
            if accepted.note and accepted.preview and accepted.operation.action != "DELETE":
                event = stack_event(accepted.nested or root, runtime, reasons.note(accepted.note))
                await runtime.blocking(partial(self.installation.store.add_event, event))
        finally:
            self.drivers.wake(root.id, overtakes=True, cached_plan=accepted.cached_plan)
        return accepted

    async def delete_snapshot(self, cloud: Cloud, root: Stack, snapshot: Snapshot) -> None:
        if snapshot.status == IN_PROGRESS:
            raise Refused("Deleting in-progress snapshot is not supported.", "not-supported")
        await self.access.grant(root, cloud)
        await self._post(root, "delete-snapshot", details=snapshot.id)

    async def _post(
        self,
        stack: Stack,
        kind: MessageKind,
        record: Record | None = None,
        name: str = "",
        details: Value = None,
        *,
        wait: bool = False,
        key: RequestKey | None = None,
    ) -> None:
        runtime, store = self.installation.runtime, self.installation.store
        message = Message(id=runtime.new_id(), root_id=stack.root_id, kind=kind, created_at=runtime.now())
        message.stack_id, message.name, message.details = stack.id, name, details
        message.record_id = record.id if record else None
        post = partial(store.put, store.messages, message)
        if key:
            post = partial(store.post_once, message, _receipt(message, key))
        self.drivers.receipts[message.id] = asyncio.Event()
        try:
            await runtime.blocking(post)
            self.drivers.wake(stack.root_id)
            if wait:
                with contextlib.suppress(TimeoutError):  # The message is stored, so it will be applied later.
                    await asyncio.wait_for(self.drivers.effect_of(message.id), _RECEIPT_S)
        finally:
            del self.drivers.receipts[message.id]

    async def _current(self, stack: Stack, name: str) -> Record:
        if found := await self.installation.runtime.blocking(
            partial(find_record, self.installation.store, stack, name)
        ):
            return found
        if name in stack.declared:
            raise NoSuchResource(f"The Resource ({name}) is not available.", "not-found")
        raise NoSuchResource(f"The Resource ({name}) could not be found in Stack {stack.name}.")

    async def signal(self, stack: Stack, resource_name: str, details: Value) -> None:
        if isinstance(details, dict) and "unset_hook" in details:
            return await self._unset_hook(stack, resource_name, details["unset_hook"])
        return await self.signal_record(stack, await self._current(stack, resource_name), details)

    async def signal_record(self, stack: Stack, record: Record, details: Value) -> None:
        """Validate a signal and store it in the inbox, without waiting for its effect."""
        try:
            review_signal(self.installation, record, details)
        except UntimelySignal:
            event = await store_refusal(self.installation, stack, record)
            if self.drivers.on_event:
                runtime, store = self.installation.runtime, self.installation.store
                root = await runtime.blocking(partial(store.get, store.stacks, stack.root_id))
                program = await self.installation.program(root.revision_id if root else None)
                self.drivers.on_event(event, [each.value for each in program.environment.event_sinks], stack.project_id)
            raise
        await self._post(stack, "signal", record, details=details)

    async def remember(self, stack: Stack, record: Record, data: Json) -> None:
        """Queue a message that merges `data` into the state that the resource's type stores for it (`obj.data`)."""
        await self._post(stack, "remember", record, details=data)

    async def _unset_hook(self, stack: Stack, name: str, hook: Value) -> None:
        if hook not in MARKS["hooks"]:
            raise Refused(f'Invalid hook type "{hook}" for {name}')
        runtime, store = self.installation.runtime, self.installation.store
        root = await runtime.blocking(partial(store.get, store.stacks, stack.root_id))
        operation = await runtime.blocking(partial(store.get, store.operations, root.operation_id if root else None))
        if not (operation and hooks.is_waiting(operation, stack.id, name, hook)):
            raise Refused(f'The "{hook}" hook is not defined on {name}')
        await self.clear_hook(stack, name, hook)

    async def clear_hook(self, stack: Stack, name: str, hook: str, key: RequestKey | None = None) -> None:
        """Clear a hook that the caller knows to have been reached."""
        await self._post(stack, "hook", name=name, details=hook, wait=True, key=key)

    async def mark_health(
        self, stack: Stack, resource_name: str, unhealthy: bool, reason: str, key: RequestKey | None = None
    ) -> None:
        record = await self._current(stack, resource_name)
        if record.status == IN_PROGRESS:
            raise busy(stack)
        details: HealthMark = {
            "unhealthy": unhealthy,
            "reason": reason or "state changed by resource_mark_unhealthy api",
        }
        await self._post(stack, "health", record, details=details, wait=True, key=key)

    async def metadata(self, record: Record) -> Json:
        store = self.installation.store

        def read() -> Json:
            owner = store.get(store.stacks, record.root_id)
            return read_metadata(store, owner.project_id if owner else "", record)

        return await self.installation.runtime.blocking(read)

    async def attributes(self, cloud: Cloud, stack: Stack, record: Record, names: list[str], state: State) -> Json:
        """Return a resource's attributes, with None for any that cannot be read.

        The caller passes the root's `state`, so that a listing loads it only once. Values that calor generated, such as
        tokens, are returned as `Secret`. Values that may come from a hidden parameter are masked.
        """
        installation, found = self.installation, self.installation.catalog.get(record.implementation)
        services = frozenset((await cloud.session()).endpoints)
        program = await installation.program(state.root.revision_id)
        context = PlanContext(installation.plan_inputs(program, state), Facts(services))
        context.reads_afresh, own = not record.is_nested, state.records.get(record.id)

        is_plain = own is not None and not own.is_nested and not has_secret([own.spec.properties, own.spec.metadata])

        def evaluate() -> Json:
            if own is None or own.is_nested or found is None:
                scope = current_scopes(context).get(stack.id)
                outcome = scope.outcomes.get(record.name) if scope else None
            else:
                outcome = (
                    ObjectOutcome(context, state.address(own), found, own.spec.properties, own)
                    if own.physical_id
                    else None
                )
            values = dict.fromkeys(names)
            if outcome:
                for name in names:
                    with contextlib.suppress(Invalid):
                        value = outcome.attribute([name], NOWHERE)
                        values[name] = (value if is_plain else masked(value)) if is_known(value) else None
            return values

        values, _ = await Observer(context, cloud, installation).evaluate(evaluate)
        installation.remember(state.root.revision_id, context.program)
        return values
