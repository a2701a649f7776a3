"""Forgetting stacks that were deleted long ago."""

from calor.store import tables
from calor.store.connection import Connection
from calor.store.parts import save_parts
from calor.store.store import Store

DAY_S = 86400
# Stacks with a create request of unknown outcome are not purged. Their rows and stored credentials are still needed to
# find and delete any object that the request created.
_SWEPT = "SELECT root_id FROM intents"


def erase(connection: Connection, root_id: str) -> None:
    for table in tables.OF_STACKS:
        connection.delete(table, root_id=root_id)
    connection.change("DELETE FROM keys WHERE id IN :ids", {"ids": tables.key_ids(root_id)})


def purge(store: Store, before: float) -> int:
    """Remove the stacks, root or nested, that were deleted before a time. Returns how many root stacks went."""
    query = f"SELECT id, root_id FROM stacks WHERE deleted_at < :before AND id NOT IN ({_SWEPT})"
    with store.transaction() as connection:
        old = connection.execute(query, {"before": before})
    roots = {id for id, root_id in old if id == root_id}
    # Use one transaction per stack, so that a running server's writes never wait long.
    for id in roots:
        with store.transaction(writes=True) as connection:
            erase(connection, id)
    for id, root_id in (each for each in old if each[1] not in roots):
        with store.transaction(writes=True) as connection:
            connection.lock_stack(root_id)
            save_parts(connection, store.sealer, root_id, {}, {tables.stacks: [id]})
            connection.delete(tables.events, stack_id=id)
            connection.delete(tables.stacks, id=id)
    return len(roots)


def stray_delegations(store: Store) -> list[str]:
    """The ids of the stored credentials (delegations) whose stacks are deleted and need no more clean-up."""
    live = "SELECT 1 FROM stacks WHERE stacks.id = delegations.id AND deleted_at IS NULL"
    with store.transaction() as connection:
        return connection.scalars(f"SELECT id FROM delegations WHERE NOT EXISTS ({live}) AND id NOT IN ({_SWEPT})")
