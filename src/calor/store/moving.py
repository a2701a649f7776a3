"""Moving one stack, with its history, from one store to another. Everything here blocks.

The stack is first marked as moving, which stops all work on it. So if the move is interrupted, no more than one of its
two copies can be changed.
"""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from calor.model import COMPLETE, Record, Stack
from calor.store import tables
from calor.store.connection import Duplicate, Row
from calor.store.purging import erase
from calor.store.store import RAISE_EPOCH, WORK, NameTaken, Store
from calor.template.values import Json


class HasWork(Exception):
    """The stack has an operation that is not finished, or a signal that is not handled."""


class Move(Struct, frozen=True):
    to: str
    id: str  # The copy notes it too, which tells a copy that this move made from one that an earlier move left.


def _noted(store: Store, id: str) -> Json | None:
    with store.transaction() as connection:
        body = connection.scalar(tables.KEY, {"id": id})
    return store.sealer.open(body) if body else None


def move_of(store: Store, root_id: str) -> Move | None:
    """The move that has taken, or is taking, a stack out of this store."""
    return Move(**found) if (found := _noted(store, tables.moving_id(root_id))) else None


def has_arrived(store: Store, root_id: str, move: Move) -> bool:
    return (_noted(store, tables.digest_key_id(root_id)) or {}).get("move") == move.id


def moved_to(store: Store, name: str) -> str | None:
    """Where the newest deleted stack of this name went, if it left by a move."""
    deleted = "SELECT id FROM stacks WHERE name = :name AND parent_id IS NULL AND deleted_at IS NOT NULL"
    with store.transaction() as connection:
        id = connection.scalar(f"{deleted} ORDER BY deleted_at DESC LIMIT 1", {"name": name})
    return move.to if id and (move := move_of(store, id)) else None


def mark(store: Store, root_id: str, move: Move) -> None:
    # A part of the history that is damaged must stop the move before the stack is marked.
    for table in (tables.revisions, tables.operations, tables.parts) if store.is_shared else ():
        with store.transaction() as connection:
            rows = connection.rows(f"SELECT * FROM {table} WHERE root_id = :root", {"root": root_id})
        store.sealed_bodies(rows)
    with store.transaction(writes=True) as connection:
        connection.change(RAISE_EPOCH, {"root": root_id})
        if connection.scalar(WORK, {"root": root_id}):
            raise HasWork
        row = {"id": tables.moving_id(root_id), "body": store.sealer.seal({"to": move.to, "id": move.id})}
        connection.insert(tables.keys, [row], overwrite=True)


def unmark(store: Store, root_id: str) -> None:
    with store.transaction(writes=True) as connection:
        connection.delete(tables.keys, id=tables.moving_id(root_id))


def copy(source: Store, target: Store, root: Stack, move: Move, hidden_server: Callable[[Record], str | None]) -> None:
    """Add the stack to `target` in one transaction, in the cloud that `root` now names.

    `hidden_server` gives the id of a deployment's server, if its row has a digest in place of that.
    """
    servers = {each.id: id for each in source.load(root.id).records.values() if (id := hidden_server(each))}
    digests = {id: target.digests.of_server(server) for id, server in servers.items()}
    key = {"key": source.digests.key_of(root.id).hex(), "move": move.id}
    once = target.get(target.stacks, root.id)
    # The stack was here before, and was moved away or abandoned. The sweeper must have no work left in it.
    has_left = once and once.deleted_at and once.project_id == root.project_id and not target.roots_to_sweep(root.id)

    def resealed(rows: list[Row]) -> list[Row]:
        texts = map(source.sealer.decrypt, source.sealed_bodies(rows))
        return [row | {"body": target.sealer.encrypt(text)} for row, text in zip(rows, texts, strict=True)]

    def moved(found: Row) -> Row:
        row = {name: value for name, value in found.items() if name != "sequence"}
        if "cloud_id" in row and row["id"] == root.id:
            row |= {"cloud_id": root.cloud_id, "cloud": root.cloud}
        return row | ({"server_id": digests[row["id"]]} if "server_id" in row and row["id"] in digests else {})

    try:
        with source.transaction() as reader, target.transaction(writes=True) as writer:
            if has_left:
                erase(writer, root.id)
            for table in tables.OF_STACKS:
                order = "sequence" if "sequence" in table.columns else "id"
                rows = reader.rows(f"SELECT * FROM {table} WHERE root_id = :root ORDER BY {order}", {"root": root.id})
                writer.insert(table, list(map(moved, resealed(rows) if table in tables.SEALED else rows)))
            parts_key = reader.rows("SELECT * FROM keys WHERE id = :id", {"id": tables.parts_key_id(root.id)})
            row = {"id": tables.digest_key_id(root.id), "body": target.sealer.seal(key)}
            writer.insert(tables.keys, [row, *resealed(parts_key)], overwrite=True)
    except Duplicate:
        raise NameTaken from None


def remove(store: Store, root_id: str, at: float | None) -> None:
    """With a time, the stack's own row stays as that of a deleted stack, so that a command can say where it went."""
    with store.transaction(writes=True) as connection:
        if at is None:
            erase(connection, root_id)
            return
        for table in tables.OF_STACKS:
            but_the_root = "AND id != :root" if table is tables.stacks else ""
            connection.change(f"DELETE FROM {table} WHERE root_id = :root {but_the_root}", {"root": root_id})
        gone = {"deleted_at": at, "action": "DELETE", "status": COMPLETE, "body": store.sealer.seal({})}
        connection.update(tables.stacks, gone, "id = :root", {"root": root_id})
