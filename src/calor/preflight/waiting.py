"""Running the preflight checks on an operation that is already accepted, before its first step."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from calor.engine.run import Run
from calor.model import Grantor, Operation, Permission
from calor.plan.graph import reachable
from calor.preflight import IN_USE, OVER_QUOTA, find_obstacles, other_stacks
from calor.template.diagnostics import TemplateError

# How long to keep checking while an object is in use. If a client deletes two stacks in quick succession, the deletion
# of the stack that uses the object may be just about to start.
_GRACE_S = 5
_A_DELETION = "the deletion of what is in its way"


async def check_before_first_step(run: Run) -> None:
    """Raise `TemplateError` if the plan is sure to fail, after waiting for any deletions that may unblock it."""
    names = {each.record.implementation for each in run.plan if each.record}
    kinds = [*map(run.installation.catalog.get, names), *(each.desired.type for each in run.plan if each.desired)]
    if not any(found and found.service for found in kinds):
        return
    with ExitStack() as waiting:
        await _check_until_clear(run, waiting)


async def _check_until_clear(run: Run, waiting: ExitStack) -> None:
    began = last_waited = run.runtime.now()
    has_waited = False
    while True:
        plan = replace(run.plan, diagnostics=[], findings={}, dependents=[], waits_for=set())
        await find_obstacles(plan, run.observer)
        if run.operation.consent.grantor is Grantor.REQUEST:
            await other_stacks.refuse(plan, run.observer)
        codes, awaited = {error.code for error in plan.errors}, plan.waits_for
        if not (codes or awaited):
            return
        others = await run.runtime.blocking(partial(run.store.running_on_other_stacks, run.state.root))
        if OVER_QUOTA in codes:
            awaited |= {each.root_id for each in others if _frees_something(each)}
        awaited -= _waiting_for(run.state.root.id, awaited, others)
        if (stacks := sorted(awaited - {""})) != run.operation.progress.waits_for:
            run.operation.progress.waits_for = stacks
            run.journal.save(run.operation)
        now = run.runtime.now()
        if awaited:
            last_waited = now
        elif not codes:
            return
        elif IN_USE not in codes or now >= last_waited + _GRACE_S:
            raise TemplateError(plan.errors)
        if not has_waited:
            has_waited = True
            waiting.enter_context(run.waits.delay("obstacle"))
            run.waits.of_stack("obstacle", _A_DELETION, began)
        run.control.waiting((), _A_DELETION)
        await run.control.pause(min(max(1, (now - began) / 10), 10))


def _frees_something(operation: Operation) -> bool:
    deletes = Permission.DESTROY in operation.consent.records.values() and not operation.options.abandon
    return deletes and operation.action in ("DELETE", "ROLLBACK")


def _waiting_for(root_id: str, stacks: Collection[str], running: Sequence[Operation]) -> set[str]:
    """Return those of `stacks` that wait for `root_id`, directly or not. Waiting for them would deadlock."""
    waits = {each.root_id: each.progress.waits_for for each in running}
    return {id for id in stacks if root_id in reachable(waits, id)}
