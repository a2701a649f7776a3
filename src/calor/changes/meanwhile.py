"""Saying who has changed a stack since a user last saw it. These functions block on the database."""

from __future__ import annotations

from calor.changes.errors import ChangedBy
from calor.changes.wording import noun_for
from calor.model import Stack, timestamp
from calor.store.outcomes import undone_by
from calor.store.revisions import revision_ids
from calor.store.store import Store


def changed_by(store: Store, root: Stack, seen_id: str | None) -> ChangedBy:
    """Describe the stack's newest operation, to a user who last saw the one with the id `seen_id`."""
    operation = store.get(store.operations, root.operation_id)
    assert operation
    # Nobody asks for an automatic rollback. Name the request that led to it, unless the user knew of that one.
    if operation.action == "ROLLBACK" and not operation.user_name:
        undone = undone_by(store, operation)
        operation = undone if undone and undone.id != seen_id else operation
    revision_id = operation.revision_id
    return {
        "user": operation.user_name,
        "action": operation.action,
        "time": timestamp(operation.created_at) or "",
        "revision": revision_ids(store, root).index(revision_id) + 1 if revision_id else None,
        "is_stop": operation.options.cancelled,
    }


def root_of_operation(store: Store, project_id: str, name: str, operation_id: str | None) -> Stack | None:
    """The stack that an operation was on, even if it has been deleted."""
    operation = store.get(store.operations, operation_id)
    root = store.get(store.stacks, operation.root_id) if operation else None
    # The id comes from a client, who must learn nothing of other projects.
    return root if root and (root.project_id, root.name) == (project_id, name) else None


def described(change: ChangedBy) -> str:
    what, revision = noun_for(change["action"]), f" (revision {change['revision']})" if change["revision"] else ""
    deed = f"{change['user']} {'stopped' if change['is_stop'] else 'began'} {what}"
    return f"{deed if change['user'] else f'{what} began'} at {change['time']}{revision}"
