"""Sealed bodies that have objects of their own, so that a stack's log does not repeat them."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Collection, Iterable

from calor.store import tables
from calor.store.connection import Row
from calor.store.parts import history_id, owner_id
from calor.store.shared.log import Log
from calor.store.shared.rows import Changes, Rows, of_table, roots

# A body that begins with this is the name of the object that holds the real body. A sealed one never does.
_MOVED_OUT = b"\x00"
_LARGE_BYTES = 2000


def is_moved_out(row: Row) -> bool:
    return bool(row["body"].startswith(_MOVED_OUT))


async def _move_out(log: Log, rows: Rows, table: str, ids: Iterable[str]) -> Changes:
    """Put these rows' bodies in one object. Returns the changes that make the rows name it."""
    bodies = {id: rows[table][id]["body"] for id in sorted(ids) if not is_moved_out(rows[table][id])}
    if not bodies:
        return {}
    name = f"{log.prefix}bodies/{hashlib.sha256(b''.join(bodies.values())).hexdigest()[:32]}"
    await log.put(name, bodies)
    return {table: {id: {"body": _MOVED_OUT + name.encode()} for id in bodies}}


async def move_out_files(log: Log, rows: Rows, changes: Changes) -> Changes:
    """Move out the parts that new revisions use. `rows` must have the `changes` already."""
    ids = {use["part_id"] for use in of_table(changes, "part_uses") if use["owner_id"] == history_id(use["root_id"])}
    return await _move_out(log, rows, "parts", ids)


async def move_out_history(log: Log, rows: Rows) -> list[Changes]:
    """Move out the large bodies of earlier revisions and operations, and the parts that only those operations use."""
    current = {root[column] for root in roots(rows) for column in ("revision_id", "operation_id")}
    old = {table: rows.get(table, {}).keys() - current for table in ("revisions", "operations")}
    ended = {owner_id(tables.operations, id) for id in old["operations"]}
    in_use = {use["part_id"] for use in of_table(rows, "part_uses") if use["owner_id"] not in ended}
    large = [(table, [id]) for table, ids in old.items() for id in ids if len(rows[table][id]["body"]) > _LARGE_BYTES]
    unused = list(rows.get("parts", {}).keys() - in_use)
    return await asyncio.gather(*(_move_out(log, rows, *each) for each in (*large, ("parts", unused))))


class Fetched:
    """The objects that a command has read. They never change."""

    def __init__(self, log: Log) -> None:
        # An object has bodies by their rows' ids. One that was written under schema 7 is a single body.
        self._log, self._objects = log, dict[str, dict[str, bytes] | bytes]()

    def lacking(self, rows: Iterable[Row]) -> set[str]:
        return {row["body"][1:].decode() for row in rows if is_moved_out(row)} - self._objects.keys()

    async def fetch(self, names: Collection[str]) -> None:
        for name, found in zip(names, await asyncio.gather(*map(self._log.required, names)), strict=True):
            self._objects[name] = self._log.envelope.open(name, found.body)

    def body_of(self, row: Row) -> bytes:
        found = self._objects[row["body"][1:].decode()] if is_moved_out(row) else row["body"]
        return found if isinstance(found, bytes) else found[row["id"]]
