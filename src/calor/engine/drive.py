"""The engine's main loop, which runs a stack's newest operation. After a crash, it is simply run again."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from msgspec import Struct

from calor.classes import dataclass
from calor.cloud.client import Cloud
from calor.engine import gate
from calor.engine.background import work_between_operations
from calor.engine.cancelling import wind_down
from calor.engine.control import Control, Stopped, StopReason
from calor.engine.converge import Convergence
from calor.engine.deletion import abort_unfinished, clean_up
from calor.engine.inbox import Inbox, hold_back_metadata, refresh_metadata
from calor.engine.installation import Installation
from calor.engine.journal import Journal
from calor.engine.left_out import note_completion, set_aside
from calor.engine.leftovers import leftover_lines
from calor.engine.nested_operations import NestedRun
from calor.engine.observer import Observer
from calor.engine.operations import rollback_of, store_operation
from calor.engine.outputs import mark_unreached, reopen_scopes, store_outputs
from calor.engine.refactoring import plan_update
from calor.engine.run import Run, StepFailed, stack_event
from calor.engine.service_restoration import restore_left_out, restore_service
from calor.engine.stack_actions import STACK_ACTIONS, delete_snapshot, end_snapshots, run_stack_action, visit_nested
from calor.engine.steps import store_safeguards
from calor.engine.sweeper import sweep
from calor.engine.verbs import note_unanswered_requests
from calor.model import COMPLETE, FAILED, IN_PROGRESS, Message, Reason, Stack, format_address, reasons
from calor.plan.bound import excess_over_bound
from calor.plan.changes import Plan
from calor.plan.consent import beyond_consent
from calor.plan.context import PlanContext
from calor.plan.facts import Facts
from calor.plan.nested_stacks import plan_nested_deletion
from calor.plan.planner import plan_deletion, root_scope
from calor.plan.scope import Scope
from calor.store.sealing import StoreError
from calor.store.store import Base, Overtaken
from calor.template.diagnostics import TemplateError
from calor.types.contract import Failure


class Planned(Struct, frozen=True):
    context: PlanContext
    plan: Plan
    scope: Scope | None  # the root scope, before any step has run; None if all resources are to be deleted


@dataclass
class CachedPlan:
    """Planning results from when an operation was accepted. They only save work; `drive` can do without them."""

    operation_id: str
    facts: Facts
    planned: Planned | None = None  # used at most once, and only if the stack has not been written to since


# Runs the preflight checks, and raises TemplateError if the plan is sure to fail. May wait, but only reads the cloud.
Preflight = Callable[[Run], Awaitable[None]]


async def drive(
    installation: Installation,
    cloud: Cloud,
    root_id: str,
    control: Control,
    preflight: Preflight,
    cached_plan: CachedPlan | None = None,
) -> Stack:
    """Run the stack's newest operation, its rollback if it fails, and the messages in its inbox."""
    store, runtime = installation.store, installation.runtime
    while True:
        control.mail.clear()
        control.standing = None
        planned = cached_plan.planned if cached_plan else None
        owned_at = runtime.now()
        owned = await runtime.blocking(partial(store.take_over, root_id, planned.context.state if planned else None))
        state, operation = owned.state, owned.operation
        if operation.is_done and not owned.messages:
            return state.root
        control.standing = owned.epoch, operation.id
        program = await installation.program(revision_id := state.root.revision_id)
        control.sinks = [sink.value for sink in program.environment.event_sinks]
        is_fresh = cached_plan and cached_plan.operation_id == operation.id and not operation.is_done
        facts = cached_plan.facts if cached_plan and is_fresh else Facts(frozenset())
        journal = Journal(store, runtime, owned, owned_at, lost=lambda: control.stop(StopReason.LEAVE))
        if cached_plan:
            cached_plan.planned = None
        if planned and planned.context.state is state:
            # While planning, the pipeline changed the root stack in memory, such as its parameters. Storing the
            # operation saved only some of the root's fields, so save the rest.
            journal.save(state.root)
        # Plan again if the stored state changed, or if a message such as a health mark is waiting.
        if planned and (planned.context.state is not state or owned.messages):
            planned = None
        context = planned.context if planned else PlanContext(installation.plan_inputs(program, state), facts)
        if operation.revision_id is None:
            # A deletion is planned without the template. Supply it anyway: a signal that arrives during the deletion
            # makes calor evaluate the resources' metadata again.
            context.program = program.copy()
        if (target := operation.options.target) and target.stack_id not in state.stacks and not operation.is_done:
            # A scaling signal deleted the nested stack just as the request for it was accepted.
            operation.is_done = True
            journal.save(operation)
        if not operation.is_done:
            context.inputs = replace(context.inputs, options=operation.options, consent=operation.consent)
        kind = NestedRun if context.options.target else Run
        run = kind(installation, cloud, operation, context, journal, control, snapshots=owned.snapshots)
        note_unanswered_requests(run)
        run.waits.take_over()
        try:
            with cloud.gated(gate.closed):
                if operation.is_done:
                    facts.services = frozenset(each.service for each in installation.catalog.values() if each.service)
                    await work_between_operations(run, owned.messages)
                else:
                    await _attempt(run, owned.messages, planned, preflight)
        finally:
            journal.close()
        installation.remember(revision_id, context.program)
        if control.halt in (StopReason.CANCEL, StopReason.LEAVE) or not await runtime.blocking(
            partial(store.has_work, root_id)
        ):
            return state.root
        control.halt = None


async def _attempt(run: Run, messages: Sequence[Message], planned: Planned | None, preflight: Preflight) -> None:
    control, inbox = run.control, Inbox(run)
    left_s = run.operation.deadline - run.runtime.now()
    timer = asyncio.get_running_loop().call_later(max(left_s, 0), control.stop, StopReason.TIMEOUT)
    if run.operation.action == "UPDATE" and not run.state.records and not run.state.root.good_revision_id:
        run.operation.progress.from_nothing = True
        run.journal.save(run.operation)
    store_safeguards(run, run.operation.safeguards)
    await inbox.take(messages, is_idle=False)
    listener = asyncio.create_task(inbox.listen(()))
    reason = None
    try:
        await _reach_target(run, planned, preflight)
    except (StoreError, Overtaken):
        raise
    except StepFailed as failure:
        reason = failure.stack_reason(len(_subject(run).path))
    except Stopped:
        reason = _why_stopped(run)
    except Exception as error:
        reason = run.failure(error)
    finally:
        timer.cancel()
        listener.cancel()
    if not (control.halt is StopReason.LEAVE and reason):
        if inbox.saw_signal:
            await refresh_metadata(run, only_settled=bool(reason))
            inbox.refreshed()
        await _conclude(run, reason)
    await run.journal.commit()


def _subject(run: Run) -> Stack:
    """The stack that shows the operation's status."""
    return run.subject if isinstance(run, NestedRun) else run.state.root


def _why_stopped(run: Run) -> Reason:
    action = run.operation.action
    if run.control.halt is not StopReason.TIMEOUT:
        return reasons.stack_cancelled(action)
    busy = [each for each in run.state.records.values() if each.status == IN_PROGRESS and each.id in run.last_waits]
    waits = [(format_address(run.state.address(each)), run.last_waits[each.id]) for each in busy[:3]]
    return reasons.stack_timed_out(action, waits)


async def _conclude(run: Run, reason: Reason | None) -> None:
    root, operation, is_cancelled = run.state.root, run.operation, run.control.halt is StopReason.CANCEL
    abort_unfinished(run)
    end_snapshots(run, reason)
    rolls_back = not is_cancelled and _can_roll_back(run)
    has_failed_for_good = reason and not rolls_back and operation.action not in ("DELETE", *STACK_ACTIONS)
    # An object that a rollback keeps has no step, in which it would get back what it gave to its replacement.
    if has_failed_for_good or (not reason and run.plan.kept):
        operation.progress.service = await restore_service(run)
        reason = reason and reason.followed_by(operation.progress.service)
        if run.control.halt is StopReason.LEAVE:
            return
    if reason and not rolls_back and operation.action in ("UPDATE", "ROLLBACK", "RESTORE"):
        await mark_unreached(run, _subject(run), _rolls_back_to(run))
    # The parent's outputs may read the nested stack, so they are stored too.
    is_nested_change = isinstance(run, NestedRun) and operation.action not in STACK_ACTIONS
    if (run.scopes or is_nested_change) and not is_cancelled:
        with run.waits.delay("outputs"):
            if reason or is_nested_change or run.plan.skipped:
                await reopen_scopes(run)
            await store_outputs(run, keeps_last=operation.action != "DELETE")
    if reason and rolls_back:
        await _start_rollback(run, reason)
        return
    if reason and operation.action in ("UPDATE", "ROLLBACK"):
        await hold_back_metadata(run, may_look=bool(run.scopes) and not is_cancelled)
    if isinstance(run, NestedRun):
        run.end_holder(reason)
        if not reason and operation.revision_id and root.good_revision_id == _rolls_back_to(run):
            root.good_revision_id = operation.revision_id
            note_completion(run)
            run.journal.save(root)
    elif not reason and operation.action not in STACK_ACTIONS:
        root.good_revision_id = operation.revision_id
        note_completion(run)
        if operation.revision_id is None:
            root.outputs, root.declared = {}, {}
        if operation.action == "DELETE":
            root.deleted_at = run.runtime.now()
    leftovers = [] if reason else leftover_lines(run)
    operation.is_done = True
    run.journal.save(operation)
    done = reasons.stack_completed(operation.action).followed_by(leftovers)
    subject = _subject(run)
    if not (reason and subject.status == FAILED and subject.reason == reason.text):  # A cancel may have said so.
        run.mark_stack(subject, operation.action, FAILED if reason else COMPLETE, reason or done)


async def _reach_target(run: Run, planned: Planned | None, preflight: Preflight) -> None:
    context, operation, root = run.context, run.operation, run.state.root
    if operation.options.cancelled:
        await wind_down(run, _subject(run))
    run.control.check()
    context.facts.services = frozenset((await run.patiently(run.cloud.session)).endpoints)
    if operation.action in STACK_ACTIONS:
        if isinstance(run, NestedRun):
            return await visit_nested(run, run.holder, operation.action)
        return await run_stack_action(run, root)
    with run.waits.delay("planning"):
        await sweep(run.installation, run.cloud, root.id, root.cloud_id)
        planned = planned or await _plan(run)
    run.plan = planned.plan
    # Store the request's deletion policies and protection on the records. The previous operation may have gone on
    # creating objects after this one was accepted, and those need them too.
    store_safeguards(run, run.plan.safeguards)
    if operation.progress.has_unstored_edits:
        operation.progress.has_unstored_edits = False
        run.journal.save(operation)
    if run.plan.errors:
        _announce_refusals(run)
        raise TemplateError(run.plan.errors)
    _require_consent(run)
    if operation.progress.needs_preflight:
        with run.waits.delay("planning"):
            await preflight(run)
        operation.progress.needs_preflight, operation.progress.waits_for = False, []
        run.journal.save(operation)
    if context.selected.is_limited:
        await set_aside(run)
    context.is_planning = False
    if isinstance(run, NestedRun):
        return await run.change_subject()
    if context.rolls_back and root.left_out:
        await restore_left_out(run)
    if planned.scope:
        await Convergence(run).converge(planned.scope, root)
    elif operation.action == "DELETE" and not operation.options.abandon:
        # Delete snapshots first, since a volume that has snapshots cannot be deleted.
        with run.waits.delay("snapshots"):
            began = run.runtime.now()
            for snapshot in list(run.snapshots):
                run.waits.of_stack("snapshots", "the cloud to delete its snapshots", began)
                await delete_snapshot(run, snapshot)
    run.is_cleaning = True
    return await clean_up(run, root)


def _announce_refusals(run: Run) -> None:
    """Give an event to each resource that refuses its change. Its status stays, since nothing was done to it."""
    for change in run.plan.changes.values():
        if change.refusal and change.record:
            run.announce(change.record, reasons.refused(run.safe(change.refusal, change.record)), "UPDATE", FAILED)


def _require_consent(run: Run) -> None:
    """Fail before the first step if the plan exceeds what was approved, rather than halfway through the steps."""
    bound = run.operation.bound
    if bound and (excess := excess_over_bound(run.plan, bound)):
        raise Failure(f"Things changed since the plan was made, and it would now also {', '.join(excess[:10])}")
    if not run.operation.options.is_takeover and (excess := list(beyond_consent(run.plan, run.context))):
        raise Failure(f"It would have to {', '.join(excess[:10])}, {gate.why_not(run)}")


async def _plan(run: Run) -> Planned:
    context = run.context
    if run.operation.revision_id is None:
        planner = plan_nested_deletion if context.options.target else plan_deletion
        return Planned(context, await run.observer.plan(planner), None)
    plan = await plan_update(
        run.observer, run.journal.save, partial(run.announce, action="UPDATE", status=COMPLETE), may_repeat=True
    )
    return Planned(context, plan, None if context.options.target else await initial_scope(run.observer, plan))


async def initial_scope(observer: Observer, plan: Plan) -> Scope | None:
    """Return the root scope in which the steps run, or None if the plan has errors.

    One pass is enough, since planning has already fetched every answer from the cloud.
    """
    if plan.errors:
        return None
    return await observer.in_thread(partial(root_scope, observer.context))


def _rolls_back_to(run: Run) -> str | None:
    target = run.operation.options.target
    return target.rolls_back_to if target else run.state.root.good_revision_id


def _can_roll_back(run: Run) -> bool:
    action = run.operation.action
    # If the stack never completed, there is no revision to return to, and a rollback would delete everything.
    can_return = bool(_rolls_back_to(run)) or run.operation.progress.from_nothing
    return _subject(run).rollback and (action == "CREATE" or (action == "UPDATE" and can_return))


async def _start_rollback(run: Run, reason: Reason) -> None:
    root, subject, store = run.state.root, _subject(run), run.store
    # Only the event says FAILED. The stack goes straight to ROLLBACK, or polling clients would stop early.
    run.emit(stack_event(replace(subject, status=FAILED), run.runtime, reason))
    await run.journal.commit()
    good = await run.runtime.blocking(partial(store.get, store.revisions, _rolls_back_to(run)))
    rollback, nested = rollback_of(run.runtime, root, run.operation), None if subject is root else subject
    with contextlib.suppress(Overtaken):
        await store_operation(run.installation, root, rollback, good, Base(run.operation.id), nested=nested)
        run.control.event(stack_event(subject, run.runtime, reasons.stack_started(subject.action)))
