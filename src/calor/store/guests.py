"""The reads behind guests' requests. Each is one indexed statement for any number of guests, and blocks.

Records that have parts take a second statement. Bodies are decrypted only when they are used, so that one large or
damaged row holds up no other guest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from calor.model import Record, Stack
from calor.store import tables
from calor.store.connection import DatabaseError, Given
from calor.store.digests import KEY_ID
from calor.store.documents import Assembler, to_plain_json
from calor.store.parts import owner_id
from calor.store.sealing import HEAD_BYTES, StoreError, refers_to_parts
from calor.store.sqlite import Sqlite
from calor.store.store import Store

_MOST_DEPLOYMENTS, _LARGEST_DEPLOYMENT_BYTES = 100, 256 * 1024
_RECORD_COLUMNS = list(tables.records.columns)
_RECORD = ", ".join(f"r.{name}" for name in _RECORD_COLUMNS)

_IS_OWN_PART = f"owner_id = '{owner_id(tables.records, '')}' || r.id AND parts.id = part_id"
_PARTS = f"""SELECT substr(r.body, 1, {HEAD_BYTES}), parts.id, parts.body FROM records r, part_uses, parts
    WHERE r.id IN :ids AND {_IS_OWN_PART}"""
_BYTES = f"length(r.body) + (SELECT coalesce(sum(length(parts.body)), 0) FROM part_uses, parts WHERE {_IS_OWN_PART})"
_CREDENTIALS = f"""SELECT r.id, r.root_id, s.id, s.name, s.project_id, s.region, s.created_at, root.cloud_id,
    EXISTS (SELECT 1 FROM keys WHERE id = '{KEY_ID}'), {_RECORD}
    FROM records r JOIN stacks s ON s.id = r.stack_id JOIN stacks root ON root.id = r.root_id WHERE r.id IN :ids"""
_NAMED = f"""SELECT r.id, r.stack_id, r.name, {_RECORD} FROM records r
    WHERE r.stack_id IN :stacks AND r.name IN :names AND r.is_current"""
# A row without a body stands for a deployment that only the general read can give.
_DEPLOYMENTS = f"""SELECT r.id, r.server_id, s.project_id, r.created_at, s.cloud_id,
    CASE WHEN {_BYTES} <= {_LARGEST_DEPLOYMENT_BYTES} THEN r.body END
    FROM records r JOIN stacks s ON s.id = r.root_id WHERE r.server_id IN :ids AND r.physical_id IS NOT NULL
    UNION ALL SELECT id, server_id, project_id, created_at, NULL, NULL FROM software WHERE server_id IN :ids
    LIMIT :most"""
_INBOXES = "SELECT root_id, count(*), sum(length(body)) FROM messages WHERE root_id IN :ids GROUP BY root_id"


class Credential(NamedTuple):
    record: Callable[[], Record]
    stack: Stack  # only its ids, name, project and region
    cloud_id: str
    has_digests: bool


class Server(NamedTuple):
    id: str
    project_id: str
    cloud_id: str
    has_digests: bool  # If so, a deployment may have the digest of the server's id.


def reads_at_once(store: Store) -> bool:
    """Whether a read waits for no network and no lock, as with SQLite's write-ahead log."""
    return isinstance(store.database, Sqlite) and not store.is_shared


def _rows(store: Store, query: str, given: Given) -> list[Any]:
    if store.is_shared:  # Its threads take turns with one connection.
        with store.transaction() as connection:
            return connection.execute(query, given)
    try:
        return store.database.read(query, given)
    except DatabaseError as error:
        raise StoreError(f"The state could not be read: {error}") from None


def _with_parts(store: Store, query: str, given: Given) -> list[tuple[Any, list[bytes]]]:
    """Rows that begin with a record's id and end with its body, each with the record's sealed parts."""
    rows = _rows(store, query, given)
    while heads := {row[0]: row[-1][:HEAD_BYTES] for row in rows if row[-1] and refers_to_parts(row[-1])}:
        found, parts = _rows(store, _PARTS, {"ids": heads}), defaultdict[bytes, list[bytes]](list)
        sealed = store.sealed_bodies([{"id": id, "body": body} for _, id, body in found])
        for (head, _, _), body in zip(found, sealed, strict=True):
            parts[head].append(body)
        # Each write gives a body another head. So a record whose head is gone was written between the two statements.
        if parts.keys() >= {*heads.values()} or rows == (rows := _rows(store, query, given)):
            return [(row, parts[heads.get(row[0], b"")]) for row in rows]
    return [(row, []) for row in rows]


def _record(store: Store, values: Sequence[Any], parts: list[bytes]) -> Record:
    row = dict(zip(_RECORD_COLUMNS, values, strict=True))
    row["is_current"] = bool(row["is_current"])
    return store.records.built(row, Assembler(store.bodies.texts(parts)).document(store.sealer.decrypt(row["body"])))


def credentials(store: Store, ids: Collection[str]) -> dict[str, Credential]:
    """The records with these ids."""
    found, rows = {}, _with_parts(store, _CREDENTIALS, {"ids": ids})
    for (id, root_id, stack_id, name, project, region, created_at, cloud_id, has_digests, *values), parts in rows:
        stack = Stack(id=stack_id, root_id=root_id, name=name, project_id=project, region=region, created_at=created_at)
        found[id] = Credential(partial(_record, store, values, parts), stack, cloud_id, bool(has_digests))
    return found


def named_records(store: Store, keys: Collection[tuple[str, str]]) -> dict[tuple[str, str], Callable[[], Record]]:
    """The current records with these (stack id, name)."""
    rows = _with_parts(store, _NAMED, {"stacks": {id for id, _ in keys}, "names": {name for _, name in keys}})
    return {(stack_id, name): partial(_record, store, values, parts) for (_, stack_id, name, *values), parts in rows}


# The path from a record's body to the config that it has deployed; see `types/software.py`.
class _Deployment(Struct):
    config: Raw


class _Notes(Struct):
    deployment: _Deployment | None = None


class _Body(Struct):
    data: _Notes | None = None


class _Config(Struct):
    name: str | None = None


_decode_body, _decode_config = msgspec.json.Decoder(_Body).decode, msgspec.json.Decoder(_Config).decode
Configs = Callable[[], list[str] | None]


def _configs(store: Store, bodies: list[tuple[bytes, list[bytes]]]) -> list[str] | None:
    """Cut each config out of its record's JSON, which is much quicker than parsing it and writing it again."""
    texts = [to_plain_json(store.sealer.decrypt(body), store.bodies.texts(parts)) for body, parts in bodies]
    try:
        notes = [_decode_body(text).data for text in texts]
        configs = [each.deployment.config for each in notes if each and each.deployment]
        return [str(each, "ascii") for each in sorted(configs, key=lambda each: _decode_config(each).name or "")]
    except msgspec.DecodeError:  # Only Python's own parser takes a lone surrogate.
        return None


def deployments(store: Store, servers: Collection[Server]) -> dict[Server, Configs]:
    """The configs that are deployed to each server, as JSON with their secrets, in the order in which they run.

    A server is left out, or has None, if it needs the general read in `engine/metadata.py`. That is so if it has a
    deployment that was made through the API, or many or large ones, or if other stacks may have to be fetched.
    """
    if store.is_shared:
        return {}
    has_digests = any(each.has_digests for each in servers) and store.digests.are_in_use()
    ids = {each: [each.id, store.digests.of_server(each.id)] if has_digests else [each.id] for each in servers}
    every_id, most = [id for each in ids.values() for id in each], _MOST_DEPLOYMENTS * len(servers)
    if len(rows := _with_parts(store, _DEPLOYMENTS, {"ids": every_id, "most": most + 1})) > most:
        return {}
    by_server = defaultdict[tuple[str, str], list[Any]](list)
    for (_, server_id, project_id, *deployment), parts in rows:
        by_server[server_id, project_id].append((*deployment, parts))
    found: dict[Server, Configs] = {}
    for server, its_ids in ids.items():
        own = sorted([each for id in its_ids for each in by_server[id, server.project_id]], key=itemgetter(0))
        bodies = [(body, parts) for _, cloud_id, body, parts in own if cloud_id in (None, server.cloud_id)]
        if all(body for body, _ in bodies) and len(bodies) <= _MOST_DEPLOYMENTS:
            found[server] = partial(_configs, store, bodies)
    return found


def inbox_sizes(store: Store, root_ids: Collection[str]) -> dict[str, tuple[int, int]]:
    """How many messages wait for each root stack that has any, and their bytes."""
    return {root_id: (count, size) for root_id, count, size in _rows(store, _INBOXES, {"ids": root_ids})}
