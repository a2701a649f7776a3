"""Reserving stack ids that a caller supplies, as when adopting a stack. Everything here blocks.

Saving a stack overwrites any row with the same id, so a supplied id could overwrite someone else's stack. To prevent
that, each id is first reserved with a placeholder row, which is marked deleted until the real stack replaces it.
"""

from calor.model import Stack
from calor.store import tables
from calor.store.connection import Connection, Duplicate
from calor.store.purging import erase
from calor.store.store import Store


class IdTaken(Exception):
    """One of the ids to be reserved already belongs to another stack."""


class IdInOtherCloud(IdTaken):
    """The root stack's id already belongs to a stack in another cloud."""


def _own_rows(connection: Connection, root: Stack, ids: list[str], is_new: bool) -> set[str]:
    query, own = "SELECT id, root_id, project_id, cloud_id, deleted_at FROM stacks WHERE id IN :ids", set()
    found = connection.execute(query, {"ids": ids})
    if any(id == root.id and cloud_id != root.cloud_id for id, _, _, cloud_id, _ in found):
        raise IdInOtherCloud
    for id, root_id, project_id, _, deleted_at in found:
        if (root_id, project_id) != (root.id, root.project_id) or (is_new and deleted_at is None):
            raise IdTaken
        own.add(id)
    return own


def require_free(store: Store, root: Stack, ids: list[str], is_new: bool) -> None:
    with store.transaction() as connection:
        _own_rows(connection, root, [root.id, *ids], is_new)


def reserve(store: Store, root: Stack, ids: list[str], is_new: bool) -> None:
    try:
        with store.transaction(writes=True) as connection:
            own = _own_rows(connection, root, [root.id, *ids], is_new)
            if is_new and root.id in own:  # The same stack was adopted and abandoned before, so drop its old rows.
                erase(connection, root.id)
                own = set()
            for id in ids:
                if id not in own:
                    row = Stack(id=id, root_id=root.id, name=id, project_id=root.project_id, created_at=root.created_at)
                    row.parent_id, row.deleted_at, row.action = root.id, root.created_at, "DELETE"
                    connection.insert(tables.stacks, [store.stacks.row(row)])
    except Duplicate:
        raise IdTaken from None
