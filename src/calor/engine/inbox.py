"""Applying the messages in a stack's inbox, each exactly once: signals, cleared hooks and health marks."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Sequence
from functools import partial

from calor.engine import hooks
from calor.engine.control import ANY_MESSAGE
from calor.engine.mirroring import mark_mirrors_outdated, write_outdated_mirrors
from calor.engine.run import Run
from calor.engine.verbs import ApplyContext
from calor.model import COMPLETE, FAILED, IN_PROGRESS, Address, Message, Record, reasons
from calor.plan.annotations import unmarked
from calor.plan.current_scopes import current_scopes, existing
from calor.store.sealing import StoreError
from calor.template.expressions import Constant
from calor.template.values import Json, is_known, opened
from calor.types.contract import ResourceType

_REFRESH_AFTER_S = 0.1
# A refresh goes through the whole stack. So the pause after one grows with the stack, which keeps them to a small share
# of the operation's time.
_PAUSE_PER_RECORD_S = 0.0005


def refuses_signals_now(found: ResourceType | None, record: Record) -> bool:
    """Whether a resource is suspended or being deleted, and has no use for signals in that state."""
    if record.action not in ("SUSPEND", "DELETE"):
        return False
    # The step may be waiting for this very signal, and a deployment's agent may report twice.
    is_expected = record.status == IN_PROGRESS or record.server_id is not None
    return not (is_expected and found and found.takes_signals and not found.signals_wait)


class Inbox:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.saw_signal = False
        self.resizing: Collection[str | None] = ()  # the record ids of the groups that signals are resizing
        # Whether there was a signal that is neither a scaling signal, nor for a member of such a group.
        self.saw_outside_signal = False
        self._taken: set[str] = set()
        self._reminder: Message | None = None
        self._is_stale = asyncio.Event()
        self._may_have_outdated_mirrors = True

    async def listen(self, waiting: Sequence[Message]) -> None:
        """Apply `waiting`, and then each new message as it arrives, until this task is cancelled."""
        run, refresher = self.run, asyncio.create_task(self._keep_fresh())
        try:
            while True:
                if await self.take(waiting, is_idle=False):
                    self._is_stale.set()
                await run.control.mail.wait()
                waiting = await self._read()
        finally:
            refresher.cancel()

    async def _read(self) -> list[Message]:
        """Read the waiting messages. Retries, so that a database outage does not end the listener."""
        run, store = self.run, self.run.store
        while True:
            run.control.mail.clear()
            try:
                return await run.runtime.blocking(partial(store.where, store.messages, root_id=run.state.root.id))
            except StoreError:
                await asyncio.sleep(1)

    async def _keep_fresh(self) -> None:
        """Refresh metadata shortly after a signal. The delay lets a burst of signals share one pass over the stack."""
        run = self.run
        while await self._is_stale.wait():
            await asyncio.sleep(_REFRESH_AFTER_S)
            # During planning no step has run yet, so there is nothing to refresh.
            if run.context.is_planning:
                continue
            self._is_stale.clear()
            # A signal changes only live attributes. An operation's plan and steps have seen whether metadata reads any.
            if self._may_have_outdated_mirrors or run.context.has_live_metadata or run.operation.is_done:
                self._may_have_outdated_mirrors = False
                # A resize has no step for the resources around its group, so they would have to wait until it ends.
                only_settled = not (run.operation.is_done and self.saw_outside_signal)
                async with run.observer.refreshing:
                    if await refresh_metadata(run, only_settled):
                        self._may_have_outdated_mirrors = True
                await asyncio.sleep(max(_PAUSE_PER_RECORD_S * len(run.state.records) - _REFRESH_AFTER_S, 0))

    def refreshed(self) -> None:
        """Remove the `refresh` message that `_remind` stored. Call this once metadata reflects every applied signal."""
        if self._reminder:
            self.run.journal.remove(self._reminder)

    def _remind(self) -> None:
        """Store a `refresh` message along with a signal's effect, so that metadata is refreshed even after a crash."""
        run = self.run
        if self._reminder is None:
            id, root_id = run.runtime.new_id(), run.state.root.id
            self._reminder = Message(id=id, root_id=root_id, kind="refresh", created_at=run.runtime.now())
            self._taken.add(id)
            run.journal.save(self._reminder)

    async def take(self, messages: Sequence[Message], is_idle: bool) -> bool:
        """Apply the messages that can be applied now, and return whether any was a signal.

        `is_idle` means that no operation is running. Until then, signals to types that set `signals_wait` stay queued.
        """
        run = self.run
        async with run.observer.taking_messages:
            due = [each for each in messages if each.id not in self._taken and self._is_due(each, is_idle)]
            for message in due:
                self.saw_outside_signal = self.saw_outside_signal or self._is_outside_signal(message)
                self._apply(message)
                self._taken.add(message.id)
                run.journal.remove(message)
            signalled = any(message.kind in ("signal", "refresh") for message in due)
            if signalled:
                self.saw_signal = True
                self._remind()
                run.observer.forget_attributes()
        if due:
            run.control.notify([ANY_MESSAGE])
            await asyncio.shield(run.journal.commit())
            run.control.taken([message.id for message in due])
        return signalled

    def _is_due(self, message: Message, is_idle: bool) -> bool:
        if message.kind in ("converge", "delete-snapshot"):
            return False
        return is_idle or not self._waits_for_idle(message)

    def _waits_for_idle(self, message: Message) -> bool:
        record = self.run.state.records.get(message.record_id or "")
        found = self.run.installation.catalog.get(record.implementation) if record else None
        return bool(message.kind == "signal" and found and found.signals_wait)

    def _is_outside_signal(self, message: Message) -> bool:
        if message.kind != "signal":
            return message.kind == "refresh"  # After a crash, nothing says which resources had the signals.
        record = self.run.state.records.get(message.record_id or "")
        if record is None or self._waits_for_idle(message):
            return False
        return not (self.resizing and any(each.id in self.resizing for each in self.run.state.lineage(record)))

    def _apply(self, message: Message) -> None:
        run = self.run
        if message.kind == "hook":
            if stack := run.state.stacks.get(message.stack_id):
                hooks.clear(run, stack, message.name, message.details)
        elif record := run.state.records.get(message.record_id or ""):
            if message.kind == "signal":
                self._signal(record, message)
            elif message.kind == "health":
                self._mark_health(record, **message.details)
            elif message.kind == "remember":
                record.notes.data.update(message.details)
            elif message.kind == "refresh":  # A software deployment was created or changed through the API.
                mark_mirrors_outdated(run, record)
                self._may_have_outdated_mirrors = True
            run.journal.save(record)
            run.control.notify([record.id])

    def _signal(self, record: Record, message: Message) -> None:
        run = self.run
        # The signal was accepted while the resource still ran, and has waited in the inbox.
        if refuses_signals_now(run.installation.catalog.get(record.implementation), record):
            run.announce(record, reasons.signal_refused(record.action))
            return
        obj = ApplyContext(record, run)
        try:
            reason = run.type_of(record).signal(obj, message.details)
        except Exception as error:  # Don't retry: a bad signal must not block the messages behind it.
            reason = f"A signal could not be used: {run.explain(error, record)}"
        run.control.notify(obj.seen)  # The type may have passed the signal on to other resources.
        if reason:
            run.announce(record, reasons.note(run.safe(reason, record, said=message.details)), "SIGNAL", COMPLETE)

    def _mark_health(self, record: Record, unhealthy: bool, reason: str) -> None:
        if record.status == IN_PROGRESS:
            return
        if unhealthy and record.action != "DELETE":
            self.run.mark(record, "CHECK", FAILED, reasons.failed(reason))
            record.observed.is_unhealthy = True
        elif not unhealthy and record.state == "CHECK_FAILED":
            self.run.mark(record, "CHECK", COMPLETE, reasons.note(reason))
            record.observed.is_unhealthy = False


async def refresh_metadata(run: Run, only_settled: bool, unopened: Collection[Address] = ()) -> bool:
    """Evaluate the resources' metadata again, since it may use an attribute that a signal has just changed.

    Metadata is evaluated from the newest template. So resources that an update has left out, or has not reached, are
    skipped, or they would get part of that update early. So are the stacks in `unopened`.

    Returns whether a copy in Swift is still outdated.
    """
    current = run.operation.progress.refreshable
    allowed = run.state.records.keys() if current is None else set(current)
    for record, metadata in await _evaluate_metadata(run, unopened):
        is_ready = record.id in run.state.records and (record.id in run.settled or not only_settled)
        is_ready = is_ready and record.progress.left_at == run.followed_revision
        is_usable = isinstance(metadata, dict) and is_known(metadata)
        if is_ready and record.id in allowed and is_usable and metadata != record.spec.metadata:
            record.spec.metadata = metadata
            mark_mirrors_outdated(run, record)
            run.journal.save(record)
    return await write_outdated_mirrors(run)


async def hold_back_metadata(run: Run, may_look: bool) -> None:
    """After a failed update, keep later signals from giving the new template's metadata to resources it missed.

    By default, every resource that the update did not reach is barred from refreshes. With `may_look`, only those whose
    metadata would change are barred; finding that out may call the cloud.
    """
    unreached = {each.id for each in run.state.records.values() if each.origin.is_made and each.id not in run.settled}
    if unreached and may_look:
        unreached &= {
            record.id for record, metadata in await _evaluate_metadata(run) if metadata != record.spec.metadata
        }
    if unreached:
        allowed = run.operation.progress.refreshable or run.state.records
        run.operation.progress.refreshable = [id for id in allowed if id not in unreached]


async def _evaluate_metadata(run: Run, unopened: Collection[Address] = ()) -> list[tuple[Record, Json]]:
    if not any(record.spec.metadata for record in run.state.records.values()):
        return []

    def evaluate() -> list[tuple[Record, Json]]:
        found = []
        for scope in current_scopes(run.context, unopened=unopened).values():
            for node, record in existing(scope):
                is_fixed = isinstance(node.definition.metadata, Constant) and not scope.path
                if not is_fixed and node.type and not node.type.metadata_replaces:
                    found.append((record, unmarked(opened(node.definition.metadata.value(scope)) or {})))
        return found

    values, _ = await run.observer.evaluate(evaluate)
    return values
