"""Deleting what the target has no place for, users before what they use."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from calor.cloud.errors import CloudError, Unavailable
from calor.engine.control import Halt
from calor.engine.hooks import gate
from calor.engine.intents import close_all, open_intents
from calor.engine.membership import publish
from calor.engine.run import Run, StepFailed
from calor.engine.schedule import run_graph
from calor.engine.verbs import perform
from calor.model import COMPLETE, FAILED, IN_PROGRESS, Record, Stack, spelled
from calor.plan.graph import acyclic_with, reversed_graph
from calor.plan.handover import claims_of
from calor.resources.contract import Failure, Key


def begin(run: Run, record: Record, action: str, same_target: bool = True) -> None:
    """Start an action, or pick up one that was cut short with its notes and its clock."""
    cut_short = record.action == action and (record.status == IN_PROGRESS or record.was_interrupted)
    if not (cut_short and same_target):
        record.scratch, record.started_at = {}, run.runtime.now()
    run.mark(record, action, IN_PROGRESS)


async def clean_up(run: Run, stack: Stack, names: Collection[str] | None = None) -> None:
    """Delete what is obsolete in a stack and beneath it, or only under some of its resources."""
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
        if record.former_needs and record.id in run.state.records and not stack.parent_id:
            record.former_needs = []
            run.journal.save(record)


async def _clean_scope(run: Run, inside: list[Record], with_work: Collection[str] | None, retain: bool) -> None:
    """`with_work` names the stacks that hold something obsolete; None means that everything goes."""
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
        {id: each.needs for id, each in records.items()}, {id: each.former_needs for id, each in records.items()}
    )
    await run_graph(reversed_graph(needs), clean, run.journal)


async def remove(run: Run, record: Record, *, retain: bool = False, spared: Collection[Key] = ()) -> None:
    run.control.check()
    async with run.locks[record.id]:
        if record.id not in run.state.records:
            return
        if not run.plan.may_remove(record):
            address = run.state.address(record)
            raise StepFailed(
                "DELETE", address, f"Deleting `{spelled(address)}` was not in the plan, so it was not done"
            )
        retain = retain or run.plan.retains(record)
        stack = run.state.stacks[record.stack_id]
        await gate(run, stack, record.name, "pre-delete", record.hooks)
        begin(run, record, "DELETE")
        with run.failing(record, "DELETE"):
            if record.is_nested:
                await _remove_nested(run, record, retain)
            elif not retain and not run.operation.options.get("abandon"):
                await _delete_object(run, record, spared)
        run.mark(record, "DELETE", COMPLETE)
        await gate(run, stack, record.name, "post-delete", record.hooks)
        run.state.remove(record)
        run.journal.remove(record)
        close_all(run, record)


async def _delete_object(run: Run, record: Record, spared: Collection[Key]) -> None:
    if not (record.properties or record.physical_id or record.made or open_intents(run, record)):
        return  # It failed before it had any values, so nothing was asked of the cloud.
    try:
        found = run.type_of(record)
        await perform(run, record, bool(found.service), found.delete, [*spared, *_outliving(run, record)])
    except (Failure, CloudError, Unavailable) as error:
        if not run.operation.options.get("force"):
            raise
        ids = ", ".join(dict.fromkeys(filter(None, (record.physical_id, *record.made.values())))) or "no id"
        shown = record.shown_id if record.hides_id else ids
        left = f"{spelled(run.state.address(record))} ({record.type} {shown}): {run.explain(error)}"
        run.operation.options.setdefault("left", []).append(left)
        run.journal.save(run.operation)
        run.announce(record, f"Left in the cloud: {left}")


def _outliving(run: Run, record: Record) -> Iterator[Key]:
    """Its claims on objects of the stack that the plan does not delete, and that must not go down with it."""
    for claim in claims_of(run.type_of(record), record.properties):
        other = run.state.named_by(claim.key[-1]) if claim.takes_along else None
        if other and (not run.plan.may_remove(other) or other.id in run.settled or run.plan.retains(other)):
            yield claim.key


async def _remove_nested(run: Run, record: Record, retain: bool) -> None:
    stack = run.state.stacks.get(record.physical_id or "")
    if stack is None:
        return
    run.mark_stack(stack, "DELETE", IN_PROGRESS, "Stack DELETE started")
    if not retain and not run.operation.options.get("abandon"):
        await publish(run, record, record.properties, lambda _: False)
    try:
        await _clean_scope(run, run.state.within(stack.id), None, retain)
    except StepFailed as failure:
        fail_nested(run, record, "DELETE", failure)
        raise
    stack.deleted_at = run.runtime.now()
    run.mark_stack(stack, "DELETE", COMPLETE, "Stack DELETE completed successfully")


def abort_the_rest(run: Run) -> None:
    """Nothing is left looking busy once its operation is over."""
    timed_out = run.control.halt is Halt.TIMEOUT
    for record in run.state.records.values():
        if record.status == IN_PROGRESS:
            waited = f" while waiting for {run.waits[record.id]}" if record.id in run.waits else ""
            run.mark(record, record.action, FAILED, f"{record.action} aborted" + f" (timed out{waited})" * timed_out)
            # What timed out is looked at before it is trusted again.
            record.was_interrupted = not timed_out
    for stack in run.state.stacks.values():
        if stack.status == IN_PROGRESS and stack.parent_id:
            run.mark_stack(stack, stack.action, FAILED, f"Stack {stack.action} cancelled")


def fail_nested(run: Run, record: Record, action: str, failure: StepFailed) -> None:
    stack = run.state.stacks[record.physical_id or ""]
    run.mark_stack(stack, action, FAILED, failure.stack_reason(len(stack.path)))
    run.mark(record, action, FAILED, failure.seen_from(len(stack.path) - 1))
