"""Forgetting stacks that were deleted long ago."""

from sqlalchemy import Connection, delete, select

from calor.store import tables
from calor.store.store import Store

DAY_S = 86400
# Stacks with a create request of unknown outcome are not purged. Their rows and stored credentials are still needed to
# find and delete any object that the request created.
_SWEPT = select(tables.intents.c.root_id)


def erase(connection: Connection, root_id: str) -> None:
    for table in tables.OF_STACKS:
        connection.execute(delete(table).filter_by(root_id=root_id))
    connection.execute(delete(tables.keys).where(tables.keys.c.id.in_(tables.key_ids(root_id))))


def purge(store: Store, before: float) -> int:
    """Remove the stacks, root or nested, that were deleted before a time. Returns how many root stacks went."""
    c = tables.stacks.c
    with store.transaction() as connection:
        old = connection.execute(select(c.id, c.root_id).where(c.deleted_at < before, c.id.not_in(_SWEPT))).all()
    roots = {id for id, root_id in old if id == root_id}
    # Use one transaction per stack, so that a running server's writes never wait long.
    for id in roots:
        with store.transaction(writes=True) as connection:
            erase(connection, id)
    for id in (id for id, root_id in old if root_id not in roots):
        with store.transaction(writes=True) as connection:
            connection.execute(delete(tables.events).filter_by(stack_id=id))
            connection.execute(delete(tables.stacks).filter_by(id=id))
    return len(roots)


def stray_delegations(store: Store) -> list[str]:
    """The ids of the stored credentials (delegations) whose stacks are deleted and need no more clean-up."""
    c, id = tables.stacks.c, tables.delegations.c.id
    is_live = select(c.id).where(c.id == id, c.deleted_at.is_(None)).exists()
    with store.transaction() as connection:
        return list(connection.scalars(select(id).where(~is_live, id.not_in(_SWEPT))))
