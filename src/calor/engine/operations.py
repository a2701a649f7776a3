"""Storing an operation. Only the pipeline, and the engine for an automatic rollback, may do that."""

from __future__ import annotations

from collections.abc import Sequence

from calor.engine.installation import Installation
from calor.engine.run import stack_event
from calor.model import IN_PROGRESS, ActionName, Event, Operation, Options, Revision, Snapshot, Stack, reasons
from calor.plan.annotations import PROTECT
from calor.plan.consent import for_rollback
from calor.runtime import Runtime
from calor.store.store import Base

DEFAULT_TIMEOUT_MINS = 60


def opening_event(root: Stack, runtime: Runtime) -> Event:
    """The event that the standing operation began with. It has the operation's id, so that every copy has one id."""
    event = stack_event(root, runtime, reasons.stack_started(root.action))
    event.id = root.operation_id or event.id
    return event


def new_operation(runtime: Runtime, root: Stack, action: ActionName, options: Options) -> Operation:
    """Its revision and its deadline are set when it is stored."""
    id = runtime.new_id()
    return Operation(id=id, root_id=root.id, action=action, revision_id=None, created_at=0, deadline=0, options=options)


def rollback_of(runtime: Runtime, root: Stack, failed: Operation) -> Operation:
    operation = new_operation(runtime, root, "ROLLBACK", Options(unprotect=failed.options.unprotect))
    operation.consent, operation.safeguards = for_rollback(failed.consent), failed.safeguards
    return operation


async def store_operation(
    installation: Installation,
    root: Stack,
    operation: Operation,
    revision: Revision | None,
    base: Base | None,
    new_rows: Sequence[Revision | Snapshot] = (),
) -> None:
    """Make `revision` the stack's target, or nothing at all if it is None. Whoever drives the stack takes it up."""
    runtime, now, action = installation.runtime, installation.runtime.now(), operation.action
    if revision:
        # Returning to an old revision never lifts the stack's protection.
        is_old = not any(row is revision for row in new_rows)
        stays_protected = is_old and PROTECT in root.tags and PROTECT not in revision.tags
        root.tags = [*revision.tags, PROTECT] if stays_protected else revision.tags
        root.timeout_mins, root.rollback = revision.timeout_mins, revision.rollback
        root.revision_id = operation.revision_id = revision.id
    operation.created_at, operation.deadline = now, now + 60 * (root.timeout_mins or DEFAULT_TIMEOUT_MINS)
    if action not in ("CREATE", "ADOPT", "DELETE"):
        # Clients tell one update from the next by this time, and see only whole seconds of it.
        root.updated_at = max(now, int(root.updated_at or 0) + 1)
    root.set_status(action, IN_PROGRESS, reasons.stack_started(action))
    root.operation_id = operation.id
    event = opening_event(root, runtime)
    await runtime.blocking(lambda: installation.store.submit(root, operation, event, base, new_rows))
