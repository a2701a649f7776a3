"""Creating and storing operations. Only the pipeline and the engine's automatic rollback may store one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from calor.engine.installation import Installation
from calor.engine.run import stack_event
from calor.model import IN_PROGRESS, ActionName, Event, Operation, Options, Reason, Revision, Snapshot, Stack, reasons
from calor.plan.annotations import PROTECT
from calor.plan.consent import for_rollback
from calor.runtime import Runtime
from calor.store.store import Base

DEFAULT_TIMEOUT_MINS = 60


def opening_event(root: Stack, runtime: Runtime) -> Event:
    """Return the event that announces the start of the stack's newest operation.

    It is built once for the database and again for event sinks. Using the operation's id gives both the same id.
    """
    event = stack_event(root, runtime, Reason("transition", root.reason))
    event.id = root.operation_id or event.id
    return event


def new_operation(runtime: Runtime, root: Stack, action: ActionName, options: Options) -> Operation:
    """Create an operation. `store_operation` fills in its revision and its deadline."""
    id = runtime.new_id()
    return Operation(id=id, root_id=root.id, action=action, revision_id=None, created_at=0, deadline=0, options=options)


def rollback_of(runtime: Runtime, root: Stack, failed: Operation) -> Operation:
    options = Options(
        unprotect=failed.options.unprotect, target=failed.options.target, replaces=failed.options.replaces
    )
    operation = new_operation(runtime, root, "ROLLBACK", options)
    operation.progress.deleted_first = failed.progress.deleted_first
    operation.consent, operation.safeguards = for_rollback(failed.consent), failed.safeguards
    if options.target:  # It reaches nothing outside the nested stack.
        operation.progress.refreshable = failed.progress.refreshable
    return operation


def cancellation_of(runtime: Runtime, root: Stack, running: Operation) -> Operation:
    options = Options(cancelled=True, unprotect=running.options.unprotect, target=running.options.target)
    options.replaces, options.only = running.options.replaces, running.options.only
    options.selection = running.options.selection
    operation = new_operation(runtime, root, running.action, options)
    operation.progress.deleted_first = running.progress.deleted_first
    operation.consent, operation.safeguards = replace(running.consent), running.safeguards
    # The steps in flight go on, within the cancelled operation's limits.
    operation.deadline, operation.overwrites = running.deadline, running.overwrites
    operation.progress.refreshable = running.progress.refreshable
    return operation


async def store_operation(
    installation: Installation,
    root: Stack,
    operation: Operation,
    revision: Revision | None,
    base: Base | None,
    new_rows: Sequence[Revision | Snapshot] = (),
    nested: Stack | None = None,
) -> None:
    """Store an operation for `drive` to run. With a `revision`, that becomes the stack's current revision.

    If the operation is on a `nested` stack, that one shows its status, and the root keeps its own.
    """
    subject = nested or root
    runtime, now, action = installation.runtime, installation.runtime.now(), operation.action
    if revision:
        # Returning to an old revision must not remove the stack's protection tag.
        is_old = not any(row is revision for row in new_rows)
        stays_protected = is_old and PROTECT in root.tags and PROTECT not in revision.tags
        root.tags = [*revision.tags, PROTECT] if stays_protected else revision.tags
        root.timeout_mins, root.rollback = revision.timeout_mins, revision.rollback
        root.revision_id = operation.revision_id = revision.id
    operation.created_at = now
    operation.deadline = operation.deadline or now + 60 * (
        subject.timeout_mins or root.timeout_mins or DEFAULT_TIMEOUT_MINS
    )
    if action not in ("CREATE", "ADOPT", "DELETE"):
        # Clients detect a new update by this time, in whole seconds, so it must advance by at least one.
        subject.updated_at = max(now, int(subject.updated_at or 0) + 1)
    opening = reasons.stack_cancelling if operation.options.cancelled else reasons.stack_started
    subject.set_status(action, IN_PROGRESS, opening(action))
    root.operation_id = subject.operation_id = operation.id
    event = opening_event(subject, runtime)
    await runtime.blocking(lambda: installation.store.submit(root, operation, event, base, new_rows, nested))
