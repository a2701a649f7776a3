"""Queries about a root stack's revisions that decrypt none of them. Everything here blocks."""

from calor.model import COMPLETE, Stack
from calor.store.store import Store

_REACHING = ("CREATE", "UPDATE", "ADOPT", "ROLLBACK", "RESTORE")


def newest_revision_time(store: Store, root_id: str) -> float | None:
    query = "SELECT max(created_at) FROM revisions WHERE root_id = :root"
    with store.transaction() as connection:
        newest: float | None = connection.scalar(query, {"root": root_id})
    return newest


def revision_ids(store: Store, root: Stack) -> list[str]:
    """A stack's revision ids, oldest first. Revision 1 is the first in the list."""
    query = "SELECT id FROM revisions WHERE root_id = :root ORDER BY created_at, id"
    with store.transaction() as connection:
        return connection.scalars(query, {"root": root.id})


def reached_revisions(store: Store, root: Stack) -> set[str | None]:
    """The ids of the revisions that were successfully applied to the stack at some time."""
    own = "SELECT id, action, status FROM events WHERE stack_id = :root AND is_of_stack ORDER BY sequence"
    reached, target, given = {root.good_revision_id}, None, {"root": root.id}
    with store.transaction() as connection:
        targets = dict(connection.execute("SELECT id, revision_id FROM operations WHERE root_id = :root", given))
        for id, action, status in connection.execute(own, given):
            target = targets.get(id, target)  # An operation's first event has the operation's id.
            if status == COMPLETE and action in _REACHING:
                reached.add(target)
    return reached
