"""A stack that is taken over keeps its ids, and those of its nested stacks. Everything here blocks.

They come from the caller, and an owner's write replaces any row with the same id. So each is first claimed with a row
of its own, which counts as deleted until the nested stack takes its place.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator

from sqlalchemy import Connection, delete, insert, select
from sqlalchemy.exc import IntegrityError

from calor.changes.errors import Conflict, Refused
from calor.model import Stack
from calor.store import tables
from calor.store.store import Store
from calor.template.values import Json

_AT_ONCE = 500
_TAKEN = "An id of this stack, or of one that is nested in it, is in use by another stack here."


def _nested_ids(given: Json) -> Iterator[str]:
    for entry in given["resources"].values():
        if "resources" in entry:
            yield entry["resource_id"]
            yield from _nested_ids(entry)


def _claims(data: Json) -> list[str]:
    """The first stands for the root, whose own row comes only after it has been given a delegation under its id."""
    ids = [str(uuid.uuid5(uuid.NAMESPACE_OID, data["stack_id"])), *_nested_ids(data)]
    if len({data["stack_id"], *ids}) <= len(ids):
        raise Refused("Invalid adopt data: two stacks have the same id")
    return ids


def _own_rows(connection: Connection, root: Stack, ids: list[str], is_new: bool) -> set[str]:
    c, own = tables.stacks.c, set()
    for start in range(0, len(ids), _AT_ONCE):
        query = select(c.id, c.root_id, c.project_id, c.cloud_id, c.deleted_at)
        for id, root_id, project_id, cloud_id, deleted_at in connection.execute(
            query.where(c.id.in_(ids[start : start + _AT_ONCE]))
        ):
            if id == root.id and cloud_id != root.cloud_id:
                raise Conflict("A stack of another cloud has this stack's id. Give this cloud its own CALOR_HOME.")
            if (root_id, project_id) != (root.id, root.project_id) or (is_new and deleted_at is None):
                raise Conflict(_TAKEN)
            own.add(id)
    return own


def require_free(store: Store, root: Stack, data: Json, is_new: bool) -> None:
    with store.transaction() as connection:
        _own_rows(connection, root, [root.id, *_claims(data)], is_new)


def claim(store: Store, root: Stack, data: Json, is_new: bool) -> None:
    ids = _claims(data)
    try:
        with store.transaction(writes=True) as connection:
            own = _own_rows(connection, root, [root.id, *ids], is_new)
            if is_new and root.id in own:  # It was adopted before, and then given up.
                for table in (each for each in tables.METADATA.sorted_tables if "root_id" in each.c):
                    connection.execute(delete(table).filter_by(root_id=root.id))
                own = set()
            for id in (id for id in ids if id not in own):
                row = Stack(id=id, root_id=root.id, name=id, project_id=root.project_id, created_at=root.created_at)
                row.parent_id, row.deleted_at, row.action = root.id, root.created_at, "DELETE"
                connection.execute(insert(tables.stacks), store.stacks.row(row))
    except IntegrityError:
        raise Conflict(_TAKEN) from None
