"""Queries about a root stack's revisions that decrypt none of them. Everything here blocks."""

from sqlalchemy import func, select

from calor.model import COMPLETE, Stack
from calor.store import tables
from calor.store.store import Store

_REACHING = ("CREATE", "UPDATE", "ADOPT", "ROLLBACK", "RESTORE")


def newest_revision_time(store: Store, root_id: str) -> float | None:
    query = select(func.max(tables.revisions.c.created_at)).filter_by(root_id=root_id)
    with store.transaction() as connection:
        newest: float | None = connection.scalar(query)
    return newest


def revision_ids(store: Store, root: Stack) -> list[str]:
    """A stack's revision ids, oldest first. Revision 1 is the first in the list."""
    c = tables.revisions.c
    with store.transaction() as connection:
        return list(connection.scalars(select(c.id).filter_by(root_id=root.id).order_by(c.created_at, c.id)))


def reached_revisions(store: Store, root: Stack) -> set[str | None]:
    """The ids of the revisions that were successfully applied to the stack at some time."""
    events, operations = tables.events.c, tables.operations.c
    own = select(events.id, events.action, events.status).filter_by(stack_id=root.id, is_of_stack=True)
    reached, target = {root.good_revision_id}, None
    with store.transaction() as connection:
        of_root = select(operations.id, operations.revision_id).filter_by(root_id=root.id)
        targets = dict(connection.execute(of_root).all())
        for id, action, status in connection.execute(own.order_by(events.sequence)):
            target = targets.get(id, target)  # An operation's first event has the operation's id.
            if status == COMPLETE and action in _REACHING:
                reached.add(target)
    return reached
