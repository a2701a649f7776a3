"""Deleting the records that the template no longer needs, each before the records that it depends on."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection
from contextlib import nullcontext, suppress
from functools import partial

from calor.cloud.errors import CloudError, Unavailable
from calor.engine import gate
from calor.engine.borrowing import clear_the_way
from calor.engine.control import StopReason
from calor.engine.hooks import pause_at_hook
from calor.engine.intents import close_intents, open_intents, resolve_intents
from calor.engine.membership import publish
from calor.engine.run import Run, StepFailed
from calor.engine.schedule import run_graph
from calor.engine.verbs import perform
from calor.model import (
    COMPLETE,
    FAILED,
    IN_PROGRESS,
    ActionName,
    Permission,
    Reason,
    Record,
    Retained,
    Stack,
    format_address,
    reasons,
)
from calor.plan.graph import acyclic_with, reversed_graph
from calor.types.contract import SELF, BlockedBy, ClaimsInTheWay, Failure, Instance, Key


def begin(run: Run, record: Record, action: ActionName, same_target: bool = True) -> None:
    """Mark an action as in progress. An interrupted action resumes with its scratch notes and its start time."""
    cut_short = record.action == action and (record.status == IN_PROGRESS or record.progress.was_interrupted)
    if cut_short and same_target and record.status == IN_PROGRESS and run.context.options.cancelled:
        return  # To the user, this step has never stopped.
    if not (cut_short and same_target):
        record.notes.scratch, record.progress.started_at, record.progress.wait = {}, run.runtime.now(), None
        if action not in ("DELETE", "CHECK"):
            record.progress.quiet_until = max(record.progress.quiet_until, record.progress.in_doubt_until)
    run.mark(record, action, IN_PROGRESS)


async def clean_up(run: Run, stack: Stack, names: Collection[str] | None = None) -> None:
    """Delete the obsolete records of a stack and its nested stacks. `names` limits this to those resources."""
    kept = (run.state.records[id] for id in run.plan.kept if id in run.state.records)
    run.settled.update(each.id for record in kept for each in run.state.lineage(record))
    top = [record for record in run.state.within(stack.id) if names is None or record.name in names]
    everything = [*top, *(inner for record in top for inner in run.state.beneath(record))]
    with_work: set[str] = set()
    for record in everything:
        stack_id: str | None = None if record.id in run.settled else record.stack_id
        while stack_id and stack_id not in with_work:
            with_work.add(stack_id)
            stack_id = run.state.stacks[stack_id].parent_id
    if with_work:
        await _clean_scope(run, top, with_work, retain=False)
    for record in everything:
        if record.spec.former_needs and record.id in run.state.records and not (stack.parent_id or run.plan.left):
            record.spec.former_needs = []
            run.journal.save(record)


async def _clean_scope(run: Run, inside: list[Record], with_work: Collection[str] | None, retain: bool) -> None:
    """`with_work` has the ids of the stacks that contain obsolete records. None means delete every record."""
    records = {
        record.id: record
        for record in inside
        if with_work is None or record.id not in run.settled or (record.is_nested and record.physical_id in with_work)
    }

    async def clean(record_id: str) -> None:
        record = records[record_id]
        if record.id in run.settled and record.physical_id:
            await _clean_scope(run, run.state.within(record.physical_id), with_work, retain)
        else:
            await remove(run, record, retain=retain)

    needs = acyclic_with(
        {id: each.spec.needs for id, each in records.items()},
        {id: each.spec.former_needs for id, each in records.items()},
    )
    await run_graph(reversed_graph(needs), clean, run.journal)


async def remove(run: Run, record: Record, *, retain: bool = False, spared: Collection[Key] = ()) -> None:
    run.control.check()
    async with run.locks[record.id]:
        if record.id not in run.state.records:
            return
        retain = retain or run.plan.retains(record) or run.context.options.abandon
        _require_consent(run, record, retain)
        stack = run.state.stacks[record.stack_id]
        await pause_at_hook(run, stack, record.name, "pre-delete", record.spec.hooks)
        reason = reasons.STATE_CHANGED
        begin(run, record, "DELETE")
        with run.failing(record, "DELETE"):
            if record.is_nested:
                await _remove_nested(run, record, retain)
                reason = reasons.forgotten("its objects stay") if retain else reason
            elif retain:
                await _learn_id(run, record)
                reason = _retain(run, record)
            elif owner := await gate.other_owner(run, record):
                reason = reasons.forgotten(f"the object is also {owner}")
            else:
                await _delete_or_leave(run, record, spared)
        run.mark(record, "DELETE", COMPLETE, reason)
        await pause_at_hook(run, stack, record.name, "post-delete", record.spec.hooks)
        run.state.remove(record)
        run.journal.remove(record)
        close_intents(run, record)


def _require_consent(run: Run, record: Record, retain: bool) -> None:
    """Fail if the plan or the consent forbids this deletion.

    The record's status is left unchanged, so that the deletion does not look half done.
    """
    if not run.plan.may_remove(record) or record.id in run.plan.lingering:
        address = run.state.address(record)
        cause = f"Deleting `{format_address(address)}` was not in the plan, so it was not done"
        raise StepFailed("DELETE", address, reasons.failed(cause))
    try:
        gate.require(run, record, Permission.NONE if retain or record.is_nested else Permission.DESTROY)
    except Failure as refusal:
        raise StepFailed("DELETE", run.state.address(record), reasons.failed(str(refusal))) from None


async def _learn_id(run: Run, record: Record) -> None:
    """Find the id of a retained object whose create reply was lost, so that the user can be told about it."""

    async def settle(_: Instance) -> None:
        await resolve_intents(run, record)

    if open_intents(run, record):
        with suppress(Failure, CloudError, Unavailable) if run.operation.options.force else nullcontext():
            await perform(run, record, False, settle)


def _retain(run: Run, record: Record) -> Reason:
    """Store that the object is left in the cloud on purpose, and return the reason for its event."""
    found, root = run.installation.catalog.get(record.implementation), run.state.root
    if not (found and found.service):
        # Such a resource may still have made something, such as a container for a guest's signals.
        if left := ", ".join(id for key, id in record.notes.made.items() if key != SELF):
            return reasons.forgotten(f"what it made stays in the cloud: {run.safe(left, record)}")
        return reasons.STATE_CHANGED
    if SELF in record.notes.made and record.physical_id and not record.hides_id:
        where = {
            "root_id": root.id,
            "project_id": root.project_id,
            "address": format_address(run.state.address(record)),
        }
        run.journal.save(Retained(id=record.id, physical_id=record.physical_id, **where))
    return reasons.forgotten("the object stays")


async def run_deleting_blockers(run: Run, record: Record, attempt: Callable[[], Awaitable[None]]) -> None:
    """Run `attempt`. If another record blocks it and is due for deletion anyway, delete that record and retry.

    Likewise, if claims are in its way, have them released and retry.
    """
    while True:
        try:
            return await attempt()
        except ClaimsInTheWay as obstacle:
            await clear_the_way(run, record, obstacle)
        except BlockedBy as blocked:
            other, plan = run.state.named_by(blocked.id), run.plan
            is_going = other and (plan.will_remove(other) or (plan.may_remove(other) and not other.is_current))
            if not other or other is record or not is_going or plan.retains(other):
                raise
            await remove_early(run, other, "the way for what it blocked")


async def remove_early(run: Run, record: Record, freeing: str, spared: Collection[Key] = ()) -> None:
    """Delete an object before the clean-up phase, because another object needs something that it holds.

    `freeing` names that thing, such as a boot volume. It is stored on the object's unfinished replacement, if any, so
    that the user can be told why the resource is down if the replacement fails.
    """
    address, progress = format_address(run.state.address(record)), run.operation.progress
    if record.has_served and not run.operation.is_done and address not in progress.deleted_first:
        progress.deleted_first = [*progress.deleted_first, address]
        run.journal.save(run.operation)
    for successor in run.state.copies(record.stack_id, record.name):
        if successor is not record and not successor.origin.is_made and record.has_served:
            successor.progress.displaced_for = freeing
            run.journal.save(successor)
    await remove(run, record, spared=spared)


async def delete_object(run: Run, record: Record, spared: Collection[Key]) -> None:
    if not (record.spec.properties or record.physical_id or record.notes.made or open_intents(run, record)):
        return  # The step failed before it had any properties, so no request was sent to the cloud.
    found = run.type_of(record)
    await run_deleting_blockers(
        run, record, partial(perform, run, record, bool(found.service), found.delete, spared, deletes=True)
    )


async def _delete_or_leave(run: Run, record: Record, spared: Collection[Key]) -> None:
    try:
        await delete_object(run, record, spared)
    except (Failure, CloudError, Unavailable) as error:
        if not run.operation.options.force:
            raise
        ids = ", ".join(dict.fromkeys(filter(None, (record.physical_id, *record.notes.made.values())))) or "no id"
        shown = record.shown_id if record.hides_id else ids
        left = f"{format_address(run.state.address(record))} ({record.type} {shown}): {run.explain(error, record)}"
        run.operation.progress.left.append(left)
        run.journal.save(run.operation)
        run.announce(record, reasons.note(f"Left in the cloud: {left}"))


async def _remove_nested(run: Run, record: Record, retain: bool) -> None:
    stack = run.state.stacks.get(record.physical_id or "")
    if stack is None:
        return
    run.mark_stack(stack, "DELETE", IN_PROGRESS, reasons.stack_started("DELETE"))
    if not retain:
        await publish(run, record, record.spec.properties, lambda _: False)
    try:
        await _clean_scope(run, run.state.within(stack.id), None, retain)
    except StepFailed as failure:
        fail_nested(run, record, "DELETE", failure)
        raise
    stack.deleted_at = run.runtime.now()
    run.mark_stack(stack, "DELETE", COMPLETE, reasons.stack_completed("DELETE"))


def abort_unfinished(run: Run, only_nested: bool = False, within: Record | None = None) -> None:
    """Mark every record and nested stack that is still in progress as failed, since the work on it is over."""
    timed_out = run.control.halt is StopReason.TIMEOUT
    records = [within, *run.state.beneath(within)] if within else list(run.state.records.values())
    held = {each.physical_id for each in records if each.is_nested}
    if not within:
        run.waits.end_all()
    for record in records:
        if record.status == IN_PROGRESS and (record.is_nested or not only_nested):
            action, wait = record.action, record.progress.wait
            late = reasons.timed_out(action, run.last_waits.get(record.id), wait["what"] if wait else None)
            run.mark(record, action, FAILED, late if timed_out else reasons.aborted(action))
            # The next operation simply resumes a step that was interrupted. A timeout may mean that the object is
            # broken, so it does not count as an interruption, and the object's health is checked first.
            record.progress.was_interrupted = not timed_out
    for stack in run.state.stacks.values():
        if stack.status == IN_PROGRESS and stack.parent_id and (not within or stack.id in held):
            run.mark_stack(stack, stack.action, FAILED, reasons.stack_cancelled(stack.action))


def fail_nested(run: Run, record: Record, action: ActionName, failure: StepFailed) -> None:
    stack = run.state.stacks[record.physical_id or ""]
    run.mark_stack(stack, action, FAILED, failure.stack_reason(len(stack.path)))
    run.mark(record, action, FAILED, failure.resource_reason(len(stack.path) - 1))
