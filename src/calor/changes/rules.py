"""Which requests a stack accepts in which state. These functions may block on the database."""

from __future__ import annotations

from calor.changes.errors import ConcurrentChange, Conflict, NoSuchThing, Refused
from calor.changes.policy import Policy
from calor.changes.request import CreateOrUpdate
from calor.model import COMPLETE, FAILED, IN_PROGRESS, ActionName, Operation, Snapshot, Stack
from calor.store.store import Store

# An update must wait for these actions to end. It may interrupt a create or another update, since it finishes their
# work, but it would leave these half done.
_NOT_OVERTAKEN = ("RESUME", "RESTORE", "SNAPSHOT", "ADOPT")
_ADOPT_AGAIN = "Adopt it again from calor's command line to finish that"


def is_half_adopted(store: Store, root: Stack) -> bool:
    """Whether a takeover from Heat began but did not complete, so the objects still belong to Heat.

    An update would duplicate the objects that are not recorded yet, and a deletion must not delete any.
    """
    revision = None if root.good_revision_id else store.get(store.revisions, root.revision_id)
    return bool(revision and revision.bundle.get("takeover"))


def is_partial(store: Store, revision_id: str | None) -> bool:
    revision = store.get(store.revisions, revision_id) if revision_id else None
    return bool(revision and revision.is_partial)


def require_all_applied(store: Store, root: Stack, consequence: str) -> None:
    """Refuse what would apply, with no plan to show it, the changes that an update with `--only` left out."""
    if is_partial(store, root.revision_id):
        raise Conflict(
            f"The template of stack {root.name} has changes that a partial update left for later, and {consequence}. "
            "First review and apply them in an update that keeps the existing template, or send a whole template."
        )


def busy(stack: Stack, kind: type[Conflict] = Conflict) -> Conflict:
    return kind(f"Stack {stack.name} already has an action ({stack.action}) in progress.")


def _busy_inside(root: Stack, operation: Operation) -> Conflict:
    return Conflict(f"A stack that is nested in {root.name} already has an action ({operation.action}) in progress.")


def require_cancellable(stack: Stack, rollback: bool) -> None:
    if stack.status != IN_PROGRESS or stack.action not in (("UPDATE",) if rollback else ("UPDATE", "CREATE")):
        raise Refused(f"Cancelling update when stack is {stack.state} is not supported.", "not-supported")


def require_idle(store: Store, root: Stack) -> None:
    if root.status == IN_PROGRESS:
        raise busy(root)
    operation = store.get(store.operations, root.operation_id)
    if operation and not operation.is_done:
        if not operation.options.cancelled:
            raise _busy_inside(root, operation)
        raise Conflict(f"Stack {root.name} was cancelled, and the steps that had begun are still in progress.")


def require_adopted(store: Store, root: Stack) -> None:
    if is_half_adopted(store, root):
        raise Conflict(f"The adoption of stack {root.name} is not complete. {_ADOPT_AGAIN}.")


def require_updatable(
    store: Store, root: Stack, last_operation: Operation, request: CreateOrUpdate, policy: Policy
) -> None:
    if root.action == "SUSPEND" or root.state == "DELETE_IN_PROGRESS":
        doing = "suspended" if root.action == "SUSPEND" else "deleting"
        raise Conflict(f"Updating a stack when it is {doing} is not supported.", "not-supported")
    is_half = is_half_adopted(store, root)
    if request.heat_id and not (is_half and root.id == request.heat_id):
        raise Conflict(f"calor has a stack {root.name} already, with the id {root.id}.")
    if is_half and not request.heat_id:
        ways = f"{_ADOPT_AGAIN}, or delete the stack, which forgets it and leaves the objects to Heat."
        raise Conflict(f"The adoption of stack {root.name} is not complete. {ways}")
    if not (last_operation.is_done or policy.holds_lock):
        if not root.parent_id and last_operation.options.target and last_operation.action not in ("UPDATE", "ROLLBACK"):
            raise _busy_inside(root, last_operation)
        if last_operation.action in _NOT_OVERTAKEN or (last_operation.options.converge and not request.converge):
            raise busy(root)
        if last_operation.progress.has_unstored_edits:
            raise busy(root, ConcurrentChange)


def require_state_for(root: Stack, action: ActionName) -> None:
    """Refuse a suspend, resume or check that the stack's state does not allow."""
    is_halfway = root.action in ("SUSPEND", "RESUME") and root.status == FAILED
    allowed = {
        "SUSPEND": root.status == COMPLETE or is_halfway,
        # A deletion that failed may have left a stack suspended.
        "RESUME": root.action == "SUSPEND" or is_halfway or root.state in ("RESUME_COMPLETE", "DELETE_FAILED"),
        "CHECK": root.action != "SUSPEND",
    }
    if not allowed[action]:
        raise Refused(f"State {root.state} invalid for {action.lower()}")


def require_restorable(store: Store, root: Stack, snapshot_id: str) -> Snapshot:
    require_adopted(store, root)
    require_idle(store, root)
    snapshot = next(iter(store.where(store.snapshots, root_id=root.id, id=snapshot_id)), None)
    deleting = [each.details for each in store.where(store.messages, root_id=root.id, kind="delete-snapshot")]
    if snapshot is None or snapshot.id in deleting:
        raise NoSuchThing(f"The Snapshot ({snapshot_id}) for Stack ({root.name}) could not be found.", "no-such-entity")
    if snapshot.status != COMPLETE or root.action == "SUSPEND":
        raise Refused("Only a complete snapshot can be restored, and not to a suspended stack")
    return snapshot
