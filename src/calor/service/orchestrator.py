"""A server's use cases that change something. Each is stored before it is answered, and done in the background."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from calor.changes.errors import Conflict, NoSuchResource, Refused
from calor.engine import hooks
from calor.engine.metadata import read_metadata
from calor.engine.observer import Observer
from calor.engine.operations import opening_event, submit, undoing
from calor.engine.run import stack_event
from calor.engine.site import Site
from calor.model import COMPLETE, FAILED, IN_PROGRESS, Message, Record, Revision, Snapshot, Stack, State
from calor.plan.facts import Facts
from calor.plan.outcomes import ObjectOutcome
from calor.plan.setting import Setting
from calor.plan.survey import survey
from calor.service.drivers import Access, Dispatch, Drivers, OnEvent
from calor.service.guests import review_signal
from calor.service.queries import find_record
from calor.service.stacks import Proposal, Stacks, is_half_adopted
from calor.store.store import Overtaken
from calor.template.diagnostics import NOWHERE, Invalid, TemplateError
from calor.template.registry import MARKS
from calor.template.values import Json, Value, has_secret, is_known, masked, reveal

__all__ = ["Access", "Orchestrator"]

_RECEIPT_S = 10


class Orchestrator:
    def __init__(
        self,
        site: Site,
        access: Access,
        on_event: OnEvent | None = None,
        dispatch: Callable[[Site, Access, OnEvent | None], Dispatch] = Drivers,
    ) -> None:
        self.site, self.access = site, access
        self.drivers = dispatch(site, access, on_event)

    @property
    def busy(self) -> int:
        return self.drivers.busy

    async def start(self) -> None:
        await self.drivers.start()

    async def stop(self) -> None:
        await self.drivers.stop()

    async def submit(self, stacks: Stacks, proposal: Proposal, options: Json | None = None) -> None:
        # Heat's clients expect a change that is forbidden to fail the stack, not the request.
        if any(error.code != "refused-change" for error in proposal.plan.errors):
            raise TemplateError(proposal.plan.diagnostics)
        root = _root(proposal.stack, proposal.action)
        if options and options.get("abandon") and root.status == IN_PROGRESS:
            raise _busy(root)
        note = await self.access.grant(root, stacks.cloud)
        try:
            groundwork = await stacks.accept(proposal, binding=False, options=options)
        except Conflict:
            if proposal.is_new:
                await self.access.revoke(root)
            raise
        self._report(root, proposal.setting.program.environment.event_sinks)
        if note and proposal.action != "DELETE":
            event = stack_event(replace(root, reason=note), self.site.runtime)
            await self.site.runtime.blocking(partial(self.site.store.add_event, event))
        self.drivers.wake(root.id, overtakes=True, groundwork=groundwork)

    def _report(self, root: Stack, sinks: list[Value]) -> None:
        if self.drivers.on_event:
            event = opening_event(root, self.site.runtime)
            self.drivers.on_event(event, [each.value for each in sinks], root.project_id)

    async def _begin(
        self, stacks: Stacks, root: Stack, action: str, revision: Revision | None = None, options: Json | None = None
    ) -> None:
        if await self.site.runtime.blocking(partial(is_half_adopted, self.site.store, root)):
            raise Conflict(f"The adoption of stack {root.name} is not complete. Run `calor adopt` again to finish it.")
        await self.access.grant(root, stacks.cloud)
        try:
            await submit(self.site, root, action, revision, replaces=[root.operation_id or ""], options=options)
        except Overtaken:
            raise _busy(root) from None
        self._report(root, (await self.site.program(root.revision_id)).environment.event_sinks)
        self.drivers.wake(root.id, overtakes=True)

    async def act(self, stacks: Stacks, root: Stack, action: str) -> None:
        _idle(root, action)
        halfway = root.action in ("SUSPEND", "RESUME") and root.status == FAILED
        allowed = {
            "SUSPEND": root.status == COMPLETE or halfway,
            "RESUME": root.action == "SUSPEND" or halfway or root.state == "RESUME_COMPLETE",
            "CHECK": root.action != "SUSPEND",
        }
        if not allowed[action]:
            raise Refused(f"State {root.state} invalid for {action.lower()}")
        await self._begin(stacks, root, action)

    async def cancel(self, stacks: Stacks, root: Stack, rollback: bool) -> None:
        _root(root, "cancel")
        if root.status != IN_PROGRESS or root.action not in (("UPDATE",) if rollback else ("UPDATE", "CREATE")):
            raise Refused(f"Cancelling update when stack is {root.state} is not supported.")
        store = self.site.store
        if rollback and root.good_revision_id:
            good = await self.site.runtime.blocking(partial(store.get, store.revisions, root.good_revision_id))
            standing = await self.site.runtime.blocking(partial(store.get, store.operations, root.operation_id))
            await self._begin(stacks, root, "ROLLBACK", good, undoing(standing) if standing else None)
        else:
            await self._begin(stacks, root, root.action, options={"cancelled": True})

    async def snapshot(self, stacks: Stacks, root: Stack, name: str | None) -> Snapshot:
        _idle(root, "snapshot")
        if root.action == "SUSPEND":
            raise Refused("Taking a snapshot of a stack when it is suspended is not supported.")
        runtime, store = self.site.runtime, self.site.store
        snapshot = Snapshot(id=runtime.new_id(), root_id=root.id, name=name, created_at=runtime.now())
        snapshot.revision_id = root.revision_id
        await runtime.blocking(partial(store.put, store.snapshots, snapshot))
        try:
            await self._begin(stacks, root, "SNAPSHOT", options={"snapshot": snapshot.id})
        except Conflict:
            await runtime.blocking(partial(store.drop, store.snapshots, snapshot.id))
            raise
        return snapshot

    async def delete_snapshot(self, stacks: Stacks, root: Stack, snapshot: Snapshot) -> None:
        if snapshot.status == IN_PROGRESS:
            raise Refused("Deleting in-progress snapshot is not supported.")
        await self.access.grant(root, stacks.cloud)
        await self._post(root, "delete-snapshot", details=snapshot.id)

    async def restore(self, stacks: Stacks, root: Stack, snapshot: Snapshot) -> None:
        _idle(root, "restore")
        if snapshot.status != COMPLETE or root.action == "SUSPEND":
            raise Refused("Only a complete snapshot can be restored, and not to a suspended stack")
        store = self.site.store
        revision = await self.site.runtime.blocking(partial(store.get, store.revisions, snapshot.revision_id))
        await self._begin(stacks, root, "RESTORE", revision, {"restore": snapshot.resources})

    async def _post(
        self,
        stack: Stack,
        kind: str,
        record: Record | None = None,
        name: str = "",
        details: Value = None,
        *,
        wait: bool = False,
    ) -> None:
        runtime, store = self.site.runtime, self.site.store
        message = Message(id=runtime.new_id(), root_id=stack.root_id, kind=kind, created_at=runtime.now())
        message.stack_id, message.name, message.details = stack.id, name, details
        message.record_id = record.id if record else None
        self.drivers.receipts[message.id] = asyncio.Event()
        try:
            await runtime.blocking(partial(store.put, store.messages, message))
            self.drivers.wake(stack.root_id)
            if wait:
                with contextlib.suppress(TimeoutError):  # It is stored, and will have its effect.
                    await asyncio.wait_for(self.drivers.effect_of(message.id), _RECEIPT_S)
        finally:
            del self.drivers.receipts[message.id]

    async def _current(self, stack: Stack, name: str) -> Record:
        if found := await self.site.runtime.blocking(partial(find_record, self.site.store, stack, name)):
            return found
        if name in stack.declared:
            raise NoSuchResource(f"The Resource ({name}) is not available.")
        raise NoSuchResource(f"The Resource ({name}) could not be found in Stack {stack.name}.")

    async def signal(self, stack: Stack, resource_name: str, details: Value) -> None:
        if isinstance(details, dict) and "unset_hook" in details:
            return await self._clear_hook(stack, resource_name, details["unset_hook"])
        return await self.signal_record(stack, await self._current(stack, resource_name), details)

    async def signal_record(self, stack: Stack, record: Record, details: Value) -> None:
        """Returns once the signal is stored."""
        review_signal(self.site, record, details)
        await self._post(stack, "signal", record, details=details)

    async def remember(self, stack: Stack, record: Record, data: Json) -> None:
        """Add to what a resource's type remembers."""
        await self._post(stack, "remember", record, details=data)

    async def _clear_hook(self, stack: Stack, name: str, hook: Value) -> None:
        if hook not in MARKS["hooks"]:
            raise Refused(f'Invalid hook type "{hook}" for {name}')
        runtime, store = self.site.runtime, self.site.store
        root = await runtime.blocking(partial(store.get, store.stacks, stack.root_id))
        operation = await runtime.blocking(partial(store.get, store.operations, root.operation_id if root else None))
        if not (operation and hooks.is_waiting(operation, stack.id, name, hook)):
            raise Refused(f'The "{hook}" hook is not defined on {name}')
        await self._post(stack, "hook", name=name, details=hook, wait=True)

    async def mark_health(self, stack: Stack, resource_name: str, unhealthy: bool, reason: str) -> None:
        record = await self._current(stack, resource_name)
        if record.status == IN_PROGRESS:
            raise _busy(stack)
        details = {"unhealthy": unhealthy, "reason": reason or "state changed by resource_mark_unhealthy api"}
        await self._post(stack, "health", record, details=details, wait=True)

    async def metadata(self, record: Record) -> Json:
        store = self.site.store

        def read() -> Json:
            owner = store.get(store.stacks, record.root_id)
            return read_metadata(store, owner.project_id if owner else "", record)

        return await self.site.runtime.blocking(read)

    async def attributes(
        self, stacks: Stacks, stack: Stack, record: Record, names: list[str], state: State, shows_generated: bool
    ) -> Json:
        """Null for one that cannot be had. `state` is the root's, which a listing loads once.

        `shows_generated` reveals what calor made up, such as a token; never what came from a hidden parameter.
        """
        site, found = self.site, self.site.catalog.get(record.implementation)
        services = frozenset((await stacks.cloud.session()).endpoints)
        setting = Setting(await site.program(state.root.revision_id), site.catalog, state, Facts(services))
        setting.reads_afresh, own = not record.is_nested, state.records.get(record.id)

        is_plain = own is not None and not own.is_nested and not has_secret([own.properties, own.metadata])
        shown = reveal if shows_generated and is_plain else masked

        def evaluate() -> Json:
            if own is None or own.is_nested or found is None:
                scope = survey(setting).get(stack.id)
                outcome = scope.outcomes.get(record.name) if scope else None
            else:
                outcome = (
                    ObjectOutcome(setting, state.address(own), found, own.properties, own) if own.physical_id else None
                )
            values = dict.fromkeys(names)
            for name in names if outcome else ():
                with contextlib.suppress(Invalid):
                    value = outcome.attribute([name], NOWHERE) if outcome else None
                    values[name] = shown(value) if is_known(value) else None
            return values

        return (await Observer(setting, stacks.cloud, site).evaluate(evaluate))[0]


def _root(stack: Stack, action: str) -> Stack:
    if stack.parent_id:
        raise Refused(f"To {action.lower()} a nested stack is not supported; do it through its root stack.")
    return stack


def _busy(stack: Stack) -> Conflict:
    return Conflict(f"Stack {stack.name} already has an action ({stack.action}) in progress.")


def _idle(stack: Stack, action: str) -> None:
    if _root(stack, action).status == IN_PROGRESS:
        raise _busy(stack)
