"""Storing a request as an operation."""

from __future__ import annotations

from collections.abc import Sequence

from calor.engine.run import stack_event
from calor.engine.site import Site
from calor.model import IN_PROGRESS, Event, Operation, Revision, Stack, spelled
from calor.plan.changes import Plan
from calor.plan.decide import Action, Decision
from calor.plan.marks import PROTECT
from calor.runtime import Runtime
from calor.template.values import Json

DEFAULT_TIMEOUT_MINS = 60


def bound_of(plan: Plan) -> Json:
    """The most that an approved plan allows, in a form that can be stored."""
    changes = {spelled(change.address): list(change.decision.reach) for change in plan if change.desired}
    return {"changes": changes, "removals": [*plan.deletions, *plan.replaced], "refactorings": _refactorings(plan)}


def _refactorings(plan: Plan) -> list[str]:
    moves = [f"move {spelled(each.old)} to {spelled(each.new)}" for each in plan.moves]
    return [*moves, *(f"import {each.shown_id} as {spelled(each.address)}" for each in plan.imports)]


def beyond(plan: Plan, bound: Json, retries: bool = False) -> list[str]:
    """What a plan would do that a bound does not allow. One that `retries` may redo the creations that failed."""
    removals, refactorings = set(bound["removals"]), _refactorings(plan)
    approved = set(bound.get("refactorings", refactorings))
    excess = [each for each in refactorings if each not in approved]
    for change in plan:
        address = spelled(change.address)
        reach, harm = bound["changes"].get(address, (0, 0))
        is_redone = retries and change.record is not None and not (change.record.is_made or change.record.is_nested)
        if change.decision.action is Action.DELETE:
            allowed = is_redone or (change.record is not None and change.record.id in removals)
        elif is_redone:
            allowed = Decision(Action.CREATE).reach[0] <= reach
        else:
            allowed = change.decision.reach[0] <= reach and change.decision.harm <= harm
        if not allowed:
            excess.append(f"{change.decision.action} {address}")
    return excess


def undoing(operation: Operation) -> Json:
    """The options of the rollback that undoes an operation."""
    return {"undoes since": operation.created_at, "unprotect": operation.options.get("unprotect", [])}


def opening_event(root: Stack, runtime: Runtime) -> Event:
    """The event that the standing operation began with. It has the operation's id, so that every copy has one id."""
    event = stack_event(root, runtime)
    event.id = root.operation_id or event.id
    return event


async def submit(
    site: Site,
    root: Stack,
    action: str,
    revision: Revision | None,
    *,
    replaces: Sequence[str] | None,
    is_new_revision: bool = False,
    options: Json | None = None,
) -> Operation:
    """Make `revision` the stack's target, or nothing at all if it is None. Whoever drives the stack takes it up."""
    runtime, now = site.runtime, site.runtime.now()
    if revision:
        # Returning to an old revision never lifts the stack's protection.
        stays_protected = not is_new_revision and PROTECT in root.tags and PROTECT not in revision.tags
        root.tags = [*revision.tags, PROTECT] if stays_protected else revision.tags
        root.timeout_mins, root.rollback = revision.timeout_mins, revision.rollback
        root.revision_id = revision.id
    operation = Operation(
        id=runtime.new_id(),
        root_id=root.id,
        action=action,
        revision_id=revision.id if revision else None,
        created_at=now,
        deadline=now + 60 * (root.timeout_mins or DEFAULT_TIMEOUT_MINS),
        options=options or {},
    )
    if action not in ("CREATE", "ADOPT", "DELETE"):
        # Clients tell one update from the next by this time, and see only whole seconds of it.
        root.updated_at = max(now, int(root.updated_at or 0) + 1)
    root.action, root.status, root.reason = action, IN_PROGRESS, f"Stack {action} started"
    root.operation_id = operation.id
    event, stored = opening_event(root, runtime), revision if is_new_revision else None
    await runtime.blocking(lambda: site.store.submit(root, operation, stored, event, replaces))
    return operation
