"""Moving one stack, with its history, from one store to another. Everything here blocks.

The stack is first marked as moving, which stops all work on it. So if the move is interrupted, no more than one of its
two copies can be changed.
"""

from __future__ import annotations

from collections.abc import Callable

from sqlalchemy import delete, insert, select
from sqlalchemy.exc import IntegrityError

from calor.model import Record, Stack
from calor.store import statements, tables
from calor.store.bulk import write_rows
from calor.store.mapper import Row
from calor.store.store import NameTaken, Store

_OWNED = [table for table in tables.METADATA.sorted_tables if "root_id" in table.c]


class HasWork(Exception):
    """The stack has an operation that is not finished, or a signal that is not handled."""


def destination_of(store: Store, root_id: str) -> str | None:
    with store.transaction() as connection:
        body = connection.scalar(statements.KEY, {"id": tables.moving_id(root_id)})
    return str(store.sealer.open(body)["to"]) if body else None


def mark(store: Store, root_id: str, destination: str) -> None:
    with store.transaction(writes=True) as connection:
        connection.execute(statements.RAISE_EPOCH, {"root": root_id}).close()
        if connection.scalar(statements.WORK, {"root": root_id}):
            raise HasWork
        row = {"id": tables.moving_id(root_id), "body": store.sealer.seal({"to": destination})}
        write_rows(connection, tables.keys, [row], overwrite=True)


def unmark(store: Store, root_id: str) -> None:
    with store.transaction(writes=True) as connection:
        connection.execute(delete(tables.keys).filter_by(id=tables.moving_id(root_id)))


def copy(source: Store, target: Store, root: Stack, hidden_server: Callable[[Record], str | None]) -> None:
    """Add the stack to `target` in one transaction, in the cloud that `root` now names.

    `hidden_server` gives the id of a deployment's server, if its row has a digest in place of that.
    """
    servers = {each.id: id for each in source.load(root.id).records.values() if (id := hidden_server(each))}
    digests = {id: target.digests.of_server(server) for id, server in servers.items()}
    key = {"key": source.digests.key_of(root.id).hex()}
    for mapper in (source.revisions, source.operations):
        source.fetch_bodies(mapper.table, select(mapper.table).filter_by(root_id=root.id))

    def moved(found: Row) -> Row:
        row = {name: value for name, value in found.items() if name != "sequence"}
        if "body" in row:
            row["body"] = target.sealer.seal(source.sealer.open(row["body"]))
        if "cloud_id" in row and row["id"] == root.id:
            row |= {"cloud_id": root.cloud_id, "cloud": root.cloud}
        return row | ({"server_id": digests[row["id"]]} if "server_id" in row and row["id"] in digests else {})

    try:
        with source.transaction() as reader, target.transaction(writes=True) as writer:
            for table in _OWNED:
                query = select(table).filter_by(root_id=root.id).order_by(table.c.get("sequence", table.c.id))
                if rows := [moved(dict(each)) for each in reader.execute(query).mappings()]:
                    writer.execute(insert(table), rows)
            row = {"id": tables.digest_key_id(root.id), "body": target.sealer.seal(key)}
            write_rows(writer, tables.keys, [row], overwrite=True)
    except IntegrityError:
        raise NameTaken from None


def remove(store: Store, root_id: str) -> None:
    with store.transaction(writes=True) as connection:
        for table in _OWNED:
            connection.execute(delete(table).filter_by(root_id=root_id))
        own = tables.moving_id(root_id), tables.digest_key_id(root_id)
        connection.execute(delete(tables.keys).where(tables.keys.c.id.in_(own)))
