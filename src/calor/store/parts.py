"""Storing each distinct large value of a root stack once, for as long as one of the stack's rows uses it.

A part's id is its digest under a random key of that root's. So it confirms no guess, and matches no other stack's.
"""

import os
from collections.abc import Collection, Mapping, Sequence

from calor.store import tables
from calor.store.connection import Connection, Row
from calor.store.digests import keyed
from calor.store.documents import Parts
from calor.store.sealing import Sealer
from calor.store.tables import Table


def part_id(key: bytes, digest: str) -> str:
    return keyed(key, "part", digest)[:32]


def owner_id(table: Table, id: str) -> str:
    return f"{table} {id}"


def history_id(root_id: str) -> str:
    """The one owner that stands for all a root's revisions, which are never removed singly."""
    return owner_id(tables.revisions, root_id)


def opened_key(sealer: Sealer, body: bytes) -> bytes:
    return bytes.fromhex(sealer.open(body)["key"])


def save_parts(
    connection: Connection,
    sealer: Sealer,
    root_id: str,
    saved: Mapping[Table, Sequence[Row]],
    removed: Mapping[Table, Collection[str]] | None = None,
) -> None:
    """Store the parts of the rows that are being saved, and delete those that no row uses any more.

    Call this in the transaction that writes the rows, with the lock on the root's row.
    """
    owners = _owners(root_id, saved, removed or {})
    if not owners:
        return
    query = "SELECT owner_id, part_id FROM part_uses WHERE owner_id IN :owners"
    before = set(connection.execute(query, {"owners": owners}))
    texts = {digest: text for parts in owners.values() for digest, text in parts.items()}
    key = _key(connection, sealer, root_id) if texts else b""
    ids = {digest: part_id(key, digest) for digest in texts}
    after = {(owner, ids[digest]) for owner, parts in owners.items() for digest in parts}
    if added := sorted(after - before):
        stored = set(connection.scalars("SELECT id FROM parts WHERE id IN :ids", {"ids": ids.values()}))
        new = {id: texts[digest] for digest, id in ids.items() if id not in stored}
        parts = [{"id": id, "root_id": root_id, "body": sealer.encrypt(text)} for id, text in new.items()]
        uses = [{"id": f"{owner} {id}", "root_id": root_id, "owner_id": owner, "part_id": id} for owner, id in added]
        connection.insert(tables.parts, parts)
        connection.insert(tables.part_uses, uses)
    if gone := [(owner, id) for owner, id in before - after if owner != history_id(root_id)]:
        connection.change("DELETE FROM part_uses WHERE id IN :ids", {"ids": map(" ".join, gone)})
        unused = "NOT EXISTS (SELECT 1 FROM part_uses WHERE part_id = parts.id)"
        connection.change(f"DELETE FROM parts WHERE id IN :ids AND {unused}", {"ids": {id for _, id in gone}})


def _owners(
    root_id: str, saved: Mapping[Table, Sequence[Row]], removed: Mapping[Table, Collection[str]]
) -> dict[str, Parts]:
    owners: dict[str, Parts] = {}
    for table in tables.WITH_PARTS:
        for row in saved.get(table, ()):
            if table is not tables.revisions:
                owners[owner_id(table, row["id"])] = row.get("parts", {})
            elif "parts" in row:
                owners.setdefault(history_id(root_id), {}).update(row["parts"])
        owners |= {owner_id(table, id): {} for id in removed.get(table, ())}
    return owners


def _key(connection: Connection, sealer: Sealer, root_id: str) -> bytes:
    id = tables.parts_key_id(root_id)
    if body := connection.scalar(tables.KEY, {"id": id}):
        return opened_key(sealer, body)
    key = os.urandom(32)
    connection.insert(tables.keys, [{"id": id, "body": sealer.seal({"key": key.hex()})}])
    return key
