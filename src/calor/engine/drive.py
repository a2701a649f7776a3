"""`drive`: work from the stored records toward the stored target. Recovery is `drive` again."""

from __future__ import annotations

import asyncio
import contextlib
from dataclasses import dataclass, field, replace
from functools import partial

from calor.cloud.client import Cloud
from calor.engine.control import Control, Halt, Stopped
from calor.engine.converge import Convergence
from calor.engine.journal import Journal
from calor.engine.operations import beyond, submit
from calor.engine.outputs import store_outputs
from calor.engine.removal import clean_up
from calor.engine.run import Run, StepFailed, stack_event
from calor.engine.site import Site
from calor.model import COMPLETE, FAILED, IN_PROGRESS, Operation, Revision, Stack, State
from calor.plan.facts import Facts
from calor.plan.planner import plan_deletion, plan_stack, root_scope
from calor.plan.setting import Setting
from calor.resources.contract import Failure
from calor.store.sealing import StoreError
from calor.store.store import Overtaken
from calor.template.bundle import EMPTY, Bundle, Program
from calor.template.diagnostics import TemplateError


@dataclass
class Groundwork:
    """What was parsed and observed for an operation when it was asked for. It saves work, and may be absent."""

    operation_id: str
    program: Program
    facts: Facts = field(default_factory=Facts)


async def drive(
    site: Site, cloud: Cloud, root_id: str, control: Control, groundwork: Groundwork | None = None
) -> Stack:
    """Carry out the stack's standing operation, and the rollback that follows a failed one."""
    store, runtime = site.store, site.runtime

    def take_over() -> tuple[State, int, Operation | None, Revision | None]:
        state, epoch = store.take_over(root_id)
        operation = store.get(store.operations, state.root.operation_id)
        return state, epoch, operation, store.get(store.revisions, operation.revision_id) if operation else None

    while True:
        state, epoch, operation, revision = await runtime.blocking(take_over)
        if operation is None or operation.is_done:
            return state.root
        if not (groundwork and groundwork.operation_id == operation.id):
            bundle = Bundle.from_json(revision.bundle) if revision else EMPTY
            groundwork = Groundwork(operation.id, await runtime.blocking(partial(Program, bundle, site.limits)))
        journal = Journal(store, runtime, state, epoch, operation.id, lost=lambda: control.stop(Halt.LEAVE))
        setting = Setting(groundwork.program, site.catalog, state, groundwork.facts)
        try:
            rolls_back = await _attempt(Run(site, cloud, operation, setting, journal, control))
        finally:
            journal.close()
        if not rolls_back or control.halt in (Halt.CANCEL, Halt.LEAVE):
            return state.root
        control.halt = None


async def _attempt(run: Run) -> bool:
    """Whether a rollback was started."""
    control, root, action = run.control, run.state.root, run.operation.action
    left_s = run.operation.deadline - run.runtime.now()
    timer = asyncio.get_running_loop().call_later(max(left_s, 0), control.stop, Halt.TIMEOUT)
    reason = None
    try:
        await _reach_target(run)
    except (StoreError, Overtaken):
        raise
    except StepFailed as failure:
        reason = failure.stack_reason(0)
    except Stopped:
        reason = f"{action.title()} timed out" if control.halt is Halt.TIMEOUT else f"Stack {action} cancelled"
    except Exception as error:
        reason = run.explain(error)
    finally:
        timer.cancel()
    if control.halt is Halt.LEAVE and reason:
        await run.journal.commit()
        return False
    if reason:
        _abort_the_rest(run)
    if run.scopes and control.halt is not Halt.CANCEL:
        await store_outputs(run)
    if reason and control.halt is not Halt.CANCEL and await _start_rollback(run, reason):
        return True
    if not reason:
        root.good_revision_id = run.operation.revision_id
        if run.operation.revision_id is None:
            root.outputs, root.declared = {}, {}
        if action == "DELETE":
            root.deleted_at = run.runtime.now()
    run.operation.is_done = True
    run.journal.save(run.operation)
    run.mark_stack(root, action, FAILED if reason else COMPLETE, reason or f"Stack {action} completed successfully")
    await run.journal.commit()
    return False


async def _reach_target(run: Run) -> None:
    setting, has_target = run.setting, run.operation.revision_id is not None
    setting.facts.services = frozenset((await run.cloud.session()).endpoints)
    run.plan = await run.observer.plan(lambda: plan_stack(setting) if has_target else plan_deletion(setting))
    if run.plan.errors:
        raise TemplateError(run.plan.errors)
    if (bound := run.operation.options.get("bound")) and (excess := beyond(run.plan, bound)):
        raise Failure(f"Things changed since the plan was made, and it would now also {', '.join(excess[:10])}")
    setting.is_planning = False
    if has_target:
        scope, _ = await run.observer.evaluate(lambda: root_scope(setting))
        await Convergence(run).converge(scope, run.state.root)
    await clean_up(run)


def _abort_the_rest(run: Run) -> None:
    """Nothing is left looking busy once its operation is over."""
    timed_out = run.control.halt is Halt.TIMEOUT
    for record in run.state.records.values():
        if record.status == IN_PROGRESS:
            run.mark(record, record.action, FAILED, f"{record.action} aborted" + " (timed out)" * timed_out)
            # What timed out is looked at before it is trusted again.
            record.was_interrupted = not timed_out
    for stack in run.state.stacks.values():
        if stack.status == IN_PROGRESS and stack.parent_id:
            run.mark_stack(stack, stack.action, FAILED, f"Stack {stack.action} cancelled")


async def _start_rollback(run: Run, reason: str) -> bool:
    root, action, store = run.state.root, run.operation.action, run.store
    # An update of a stack that was never complete has nothing to return to, and must not empty it.
    if not root.rollback or not (action == "CREATE" or (action == "UPDATE" and root.good_revision_id)):
        return False
    # The stack itself goes straight to ROLLBACK, so that no client takes the failure for the end.
    run.emit(stack_event(replace(root, status=FAILED, reason=reason), run.runtime))
    await run.journal.commit()
    good = await run.runtime.blocking(lambda: store.get(store.revisions, root.good_revision_id))
    with contextlib.suppress(Overtaken):
        await submit(run.site, root, "ROLLBACK", good, replaces=[run.operation.id])
        run.control.event(stack_event(root, run.runtime))
    return True
