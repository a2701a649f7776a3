"""Work on a stack between operations: applying signals, resizing groups and deleting snapshots."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from calor.engine.adopt_data import is_failed_takeover
from calor.engine.control import Stopped, StopReason
from calor.engine.converge import Convergence
from calor.engine.deletion import abort_unfinished, clean_up
from calor.engine.following import follow
from calor.engine.inbox import Inbox, refresh_metadata
from calor.engine.left_out import as_last_applied
from calor.engine.outputs import reopen_scopes, store_outputs
from calor.engine.run import Run, StepFailed
from calor.engine.service_restoration import restore_service
from calor.engine.stack_actions import delete_snapshot
from calor.model import COMPLETE, FAILED, Address, Consent, Grantor, Message, Permission, Record, reasons
from calor.plan.assess import Assessment, assess, expand
from calor.plan.changes import Change, Plan
from calor.plan.current_scopes import current_scopes
from calor.plan.decide import Action, Decision
from calor.plan.desired import declare
from calor.plan.implied_order import names_outside
from calor.plan.partial_planner import plan_without
from calor.store.sealing import StoreError
from calor.store.store import Overtaken
from calor.template.values import Unknown
from calor.types.contract import Failure

_TIMEOUT_S = 3600


async def work_between_operations(run: Run, messages: Sequence[Message]) -> None:
    inbox, control = Inbox(run), run.control
    run.context.is_planning = False
    tasks = [each for each in messages if each.kind in ("converge", "delete-snapshot")]
    changed = run.state.watch()
    changed.clear()
    if not tasks:
        await inbox.take(messages, is_idle=True)
        # Go straight on to the resizes that the signals ask for, which saves loading the stack again. A resize may take
        # long, though, so the metadata and outputs that other signals change are stored first.
        tasks = [] if control.halt or inbox.saw_outside_signal else list(run.new_tasks)
    inbox.resizing = {each.record_id for each in tasks}
    # Keep reading the inbox, since a new group member may wait for a signal before it completes.
    listener = asyncio.create_task(inbox.listen(messages))
    try:
        for index, task in enumerate(tasks):
            # If several signals resized the same group, run only the last task. It goes straight to the final size.
            if not (task.record_id and any(each.record_id == task.record_id for each in tasks[index + 1 :])):
                await _run_task(run, task, tasks)
            if control.halt in (StopReason.LEAVE, StopReason.CANCEL):
                return await run.journal.commit()
            control.halt = None
            run.journal.remove(task)
    finally:
        listener.cancel()
    if (inbox.saw_signal or tasks) and run.state.root.deleted_at is None and run.state.records:
        run.observer.forget_attributes()
        # A member may read what is outside its group, as a wait condition does with a handle that all members share.
        quiet = set() if inbox.saw_outside_signal else run.held - _stacks_around(run, changed)
        with_metadata = (each.id for each in run.state.records.values() if each.spec.metadata)
        await refresh_metadata(run, only_settled=False, unopened=quiet - _stacks_around(run, with_metadata))
        await reopen_scopes(run, quiet)
        await store_outputs(run, afresh=bool(tasks))
    inbox.refreshed()
    return await run.journal.commit()


def _stacks_around(run: Run, ids: Iterable[str]) -> set[Address]:
    """The addresses of these stacks, and of the stacks that hold these stacks or records at any depth."""
    records, stacks = run.state.records, run.state.stacks
    found = filter(None, (stacks.get(records[id].stack_id if id in records else id) for id in ids))
    return {tuple(stack.path[:depth]) for stack in found for depth in range(1, len(stack.path) + 1)}


async def _run_task(run: Run, task: Message, tasks: Sequence[Message]) -> None:
    record = run.state.records.get(task.record_id or "")
    snapshot = next((each for each in run.snapshots if each.id == task.details), None)
    try:
        if snapshot:
            with run.control.time_limit(_TIMEOUT_S):
                await delete_snapshot(run, snapshot)
        elif record and is_failed_takeover(run):
            text = "It was not resized: until the adoption is complete, its members are Heat's"
            run.announce(record, reasons.note(text))
        elif record and record.is_current and record.action != "SUSPEND":
            async with as_last_applied(run, record):
                await _converge_group(run, record, task, tasks)
    except (StoreError, Overtaken):
        raise
    except Exception as error:
        if run.control.halt is StopReason.LEAVE:
            return
        if isinstance(error, StepFailed):
            reason = error.cause
        else:
            reason = reasons.failed("It timed out") if isinstance(error, Stopped) else run.failure(error)
        if snapshot:
            snapshot.status, snapshot.reason = FAILED, reason.text
            run.journal.save(snapshot)
        elif record and record.status != FAILED:
            run.mark(record, "UPDATE", FAILED, reason)
        abort_unfinished(run)
        if record and (lines := await restore_service(run)):
            run.mark(record, record.action, FAILED, record.status_reason.followed_by(lines))


async def _converge_group(run: Run, record: Record, task: Message, tasks: Sequence[Message]) -> None:
    """Bring one group to its new size. Outside it, only the groups that follow its members change."""
    with run.control.time_limit(_TIMEOUT_S):
        await _resize(run, record, task, tasks)
    # Before the clean-up, since a deployment may have to run on a server that is about to be deleted.
    await follow(run, record, _TIMEOUT_S)
    with run.control.time_limit(_TIMEOUT_S):
        await clean_up(run, run.state.stacks[record.physical_id or ""])


async def _resize(run: Run, record: Record, task: Message, tasks: Sequence[Message]) -> None:
    context = run.context
    consent = Consent(grantor=Grantor.SIGNAL, last_serial=run.state.last_serial)
    context.inputs = replace(context.inputs, consent=consent)
    context.facts.services = frozenset((await run.cloud.session()).endpoints)
    # Plan the whole stack first, since other resources can supply values for properties that the new members leave
    # unset. Only those values are needed; the plan itself is dropped.
    members = run.state.within(record.physical_id or "")
    sound = {run.state.address(each) for each in members if each.is_current and not _is_broken(each)}
    await run.observer.plan(partial(plan_without, sound))
    context.named, context.peers, run.plan, run.settled = names_outside(record, context), {}, Plan(), {record.id}
    scopes, _ = await run.observer.evaluate(lambda: current_scopes(context, unopened=[run.state.address(record)]))
    scope = scopes.get(record.stack_id)
    if scope is None or record.name not in scope.nodes:
        raise Failure("The group is no longer in the stack's template")
    node = scope.nodes[record.name]

    def evaluate() -> Assessment | None:
        declared = declare(scope, node)
        return assess(context, declared, [record]) if declared else None

    assessment, problems = await run.observer.evaluate(evaluate)
    problems.raise_errors()
    if assessment is None or assessment.decision.action is Action.REPLACE:
        raise Failure("The group must be replaced, which takes a stack update")
    # Keep the stored properties: a signal changes only the size, even if a value that the group reads has changed.
    desired = structs.replace(
        assessment.desired, props=record.spec.properties if record.origin.is_made else assessment.desired.props
    )
    planned = Change(desired.address, record.type, Decision(Action.UPDATE), record, desired, is_nested=True)
    planned.waits_for = Unknown("its new size")
    expansion, problems = await run.observer.evaluate(lambda: expand(scope, desired, record))
    problems.raise_errors()
    broken = {each.name for each in members if each.is_current and _is_broken(each)}
    broken &= {*expansion.template.resources}
    given_up = [each for each in members if (each.name in broken and each.is_current) or each.name in expansion.leaving]
    # Store the ids of the members that may be deleted with the task. The resize rewrites the group's list of members,
    # so after a crash they could not be worked out again.
    earlier = (id for each in tasks if each.record_id == record.id for id in each.details or ())
    task.details = sorted({*earlier, *(each.id for top in given_up for each in (top, *run.state.beneath(top)))})
    run.journal.save(task)
    consent.records = dict.fromkeys(task.details, Permission.DESTROY)
    # Leave the healthy members alone. Updating them would resume a rolling update that was stopped.
    held = {run.state.address(each) for each in members if each.is_current and each.name not in broken}
    run.held |= held
    await Convergence(run, held).nested(scope, run.state.stacks[record.stack_id], node, record, desired, planned)


def _is_broken(member: Record) -> bool:
    """Whether a group's member is failed or unfinished, so that resizing the group should also repair it.

    A nested stack that is half updated does not count: repairing it would resume an update that was stopped.
    """
    is_half_updated = (
        member.is_nested and member.origin.is_made and member.action == "UPDATE" and not member.observed.is_unhealthy
    )
    return not (member.status == COMPLETE and member.origin.is_made) and not is_half_updated
