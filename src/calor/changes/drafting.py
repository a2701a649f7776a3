"""Building the operation to store for a request, including what it may destroy."""

from __future__ import annotations

from collections.abc import Iterator

from calor.changes import rules
from calor.changes.errors import Refused
from calor.changes.policy import Policy
from calor.changes.preview import Draft, Preview
from calor.changes.request import Action, Cancel, TakeSnapshot
from calor.engine.installation import Installation
from calor.engine.operations import cancellation_of, new_operation, rollback_of
from calor.model import Address, Grantor, Options, Snapshot, Stack, format_address
from calor.plan import safeguards
from calor.plan.bound import bound_of
from calor.plan.changes import Plan
from calor.plan.consent import carry_over, consent_to
from calor.store.store import Base
from calor.template.values import Json


def from_preview(installation: Installation, preview: Preview, policy: Policy) -> Draft:
    """Build the operation for a planned request. This blocks."""
    plan, options, last_operation, revision = (
        preview.plan,
        preview.context.options,
        preview.last_operation,
        preview.revision,
    )
    operation = new_operation(installation.runtime, preview.stack, preview.action, options)
    operation.consent = consent_to(plan, Grantor.PLAN if policy.shows_plan else Grantor.REQUEST, preview.last_serial)
    operation.safeguards = plan.safeguards
    if last_operation and not last_operation.is_done:
        carry_over(last_operation.consent, operation.consent)
        operation.safeguards = safeguards.merged(last_operation.safeguards, plan.safeguards)
        operation.safeguards = safeguards.merged(safeguards.shown_policies(plan), operation.safeguards)
    if last_operation and last_operation.action == operation.action == "DELETE":
        # Keep the list of objects that the last deletion left in the cloud, since their records are gone.
        operation.progress.left = list(last_operation.progress.left)
    # Limit the operation to what the user saw in the plan. A takeover from Heat is exempt: it changes nothing in the
    # cloud, and its plan cannot list the members of groups yet.
    if policy.shows_plan and not options.is_takeover:
        operation.bound, operation.consent.dependents = bound_of(plan), plan.dependents
        operation.overwrites = {
            format_address(each.address): each.undone for each in plan.changes.values() if each.record
        }
    operation.takes_over = [*(each.physical_id for each in plan.imports), *_adopted(options.adopt or {}, (), plan)]
    operation.progress.has_unstored_edits = plan.edits_records
    operation.progress.needs_preflight = preview.action != "ADOPT" and (not policy.shows_plan or bool(plan.waits_for))
    new_rows = [revision] if revision and not options.restore else []
    if last_operation and preview.nested:  # What an earlier update did not reach is still not reached.
        operation.progress.refreshable = last_operation.progress.refreshable
    base = Base(last_operation.id) if last_operation else None
    return Draft(preview.stack, operation, base, revision, list(new_rows), preview.nested)


def _adopted(data: Json, path: Address, plan: Plan) -> Iterator[str]:
    """Yield the ids of the cloud objects that the adoption data lists."""
    resources = data.get("resources")
    if isinstance(resources, dict):
        for name, entry in resources.items():
            if isinstance(entry, dict):
                change, id = plan.changes.get((*path, name)), entry.get("resource_id")
                is_held = not (change and change.desired) or (
                    change.desired.type.service and not change.desired.external_id
                )
                if id and isinstance(id, str) and is_held:
                    yield id
                yield from _adopted(entry, (*path, name), plan)


def without_plan(installation: Installation, root: Stack, request: Action | TakeSnapshot | Cancel) -> Draft:
    """Build the operation for a request that needs no plan: an action, a snapshot or a cancel. This blocks."""
    runtime, base = installation.runtime, Base(root.operation_id)
    rules.require_adopted(installation.store, root)
    if isinstance(request, Cancel):
        return _cancellation(installation, root, request.rollback)
    rules.require_idle(installation.store, root)
    # What a failed update did not reach is still not reached.
    last_operation = installation.store.get(installation.store.operations, root.operation_id)
    refreshable = last_operation.progress.refreshable if last_operation else None
    if isinstance(request, Action):
        rules.require_state_for(root, request.name)
        operation = new_operation(runtime, root, request.name, Options())
        operation.progress.refreshable = refreshable
        return Draft(root, operation, base)
    if root.action == "SUSPEND":
        raise Refused("Taking a snapshot of a stack when it is suspended is not supported.", "not-supported")
    rules.require_all_applied(installation.store, root, "a restore from the snapshot would apply them")
    snapshot = Snapshot(id=runtime.new_id(), root_id=root.id, name=request.name, created_at=runtime.now())
    snapshot.revision_id = root.revision_id
    operation = new_operation(runtime, root, "SNAPSHOT", Options(snapshot_id=snapshot.id))
    operation.progress.refreshable = refreshable
    return Draft(root, operation, base, new_rows=[snapshot])


def _cancellation(installation: Installation, root: Stack, rollback: bool) -> Draft:
    store, base = installation.store, Base(root.operation_id, is_running=True)
    rules.require_cancellable(root, rollback)
    last_operation = store.get(store.operations, root.operation_id)
    assert last_operation
    if rollback and root.good_revision_id:
        good = store.get(store.revisions, root.good_revision_id)
        return Draft(root, rollback_of(installation.runtime, root, last_operation), base, good)
    return Draft(root, cancellation_of(installation.runtime, root, last_operation), base)
