"""Storing a request as an operation."""

from __future__ import annotations

from collections.abc import Sequence

from calor.engine.run import stack_event
from calor.engine.site import Site
from calor.model import IN_PROGRESS, Event, Operation, Revision, Stack, spelled
from calor.plan.changes import Plan
from calor.plan.decide import Action
from calor.runtime import Runtime
from calor.template.values import Json

DEFAULT_TIMEOUT_MINS = 60


def bound_of(plan: Plan) -> Json:
    """The most that an approved plan allows, in a form that can be stored."""
    changes = {spelled(change.address): list(change.decision.reach) for change in plan if change.desired}
    return {"changes": changes, "removals": [*plan.deletions, *plan.replaced]}


def beyond(plan: Plan, bound: Json) -> list[str]:
    """What a plan would do that a bound does not allow."""
    removals, excess = set(bound["removals"]), []
    for change in plan:
        address = spelled(change.address)
        reach, harm = bound["changes"].get(address, (0, 0))
        if change.decision.action is Action.DELETE:
            allowed = change.record is not None and change.record.id in removals
        else:
            allowed = change.decision.reach[0] <= reach and change.decision.harm <= harm
        if not allowed:
            excess.append(f"{change.decision.action} {address}")
    return excess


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
        root.tags, root.timeout_mins, root.rollback = revision.tags, revision.timeout_mins, revision.rollback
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
