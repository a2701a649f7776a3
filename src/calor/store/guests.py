"""The reads behind guests' requests. Each is one indexed statement for any number of guests, and blocks.

Bodies are decrypted only when they are used, so that one large or damaged row holds up no other guest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from calor.model import Record, Stack
from calor.store import tables
from calor.store.connection import DatabaseError, Row
from calor.store.digests import KEY_ID
from calor.store.sealing import StoreError
from calor.store.sqlite import Sqlite
from calor.store.store import Store
from calor.template.values import Json

_MOST_DEPLOYMENTS, _LARGEST_DEPLOYMENT_BYTES = 100, 256 * 1024

_CREDENTIALS = f"""
    SELECT s.name, s.project_id, s.region, s.created_at, root.cloud_id,
        EXISTS (SELECT 1 FROM keys WHERE id = '{KEY_ID}'), {tables.records.header}, records.body
    FROM records JOIN stacks s ON s.id = records.stack_id JOIN stacks root ON root.id = records.root_id
    WHERE records.id IN :ids"""
_NAMED = f"""
    SELECT {tables.records.header}, body FROM records WHERE stack_id IN :stacks AND name IN :names AND is_current"""
_DEPLOYMENTS = f"""
    SELECT r.server_id, s.project_id, s.cloud_id, r.created_at,
        CASE WHEN length(r.body) <= {_LARGEST_DEPLOYMENT_BYTES} THEN r.body END
    FROM records r JOIN stacks s ON s.id = r.root_id WHERE r.server_id IN :every_id AND r.physical_id IS NOT NULL
    UNION ALL SELECT server_id, project_id, NULL, created_at, NULL FROM software WHERE server_id IN :ids
    LIMIT :limit"""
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


def _rows(store: Store, query: str, **given: Any) -> list[Any]:
    try:
        with store.database.without_transaction() if reads_at_once(store) else store.transaction() as connection:
            return connection.execute(query, given)
    except DatabaseError as error:
        raise StoreError(f"The state could not be read: {error}") from None


def _record(store: Store, values: Sequence[Any]) -> Record:
    row: Row = dict(zip(tables.records.columns, values, strict=True))
    return store.records.built(row | {"is_current": bool(row["is_current"])}, store.sealer.open(row["body"]))


def credentials(store: Store, ids: Collection[str]) -> dict[str, Credential]:
    """The records with these ids."""
    found = {}
    for name, project_id, region, created_at, cloud_id, has_digests, *row in _rows(store, _CREDENTIALS, ids=ids):
        id, root_id, stack_id = row[:3]
        stack = Stack(
            id=stack_id, root_id=root_id, name=name, project_id=project_id, region=region, created_at=created_at
        )
        found[id] = Credential(partial(_record, store, row), stack, cloud_id, bool(has_digests))
    return found


def named_records(store: Store, keys: Collection[tuple[str, str]]) -> dict[tuple[str, str], Callable[[], Record]]:
    """The current records with these (stack id, name)."""
    rows = _rows(store, _NAMED, stacks={stack_id for stack_id, _ in keys}, names={name for _, name in keys})
    return {(row[2], row[3]): partial(_record, store, row) for row in rows}


def _notes(store: Store, body: bytes) -> Json:
    data: Json = store.sealer.open(body).get("data", {})
    return data


def deployments(store: Store, servers: Collection[Server]) -> dict[Server, list[Callable[[], Json]]]:
    """The `notes.data` of the records that deploy to each server, oldest first.

    A server is left out if it needs the general read in `engine/metadata.py`: if it has a deployment that was made
    through the API, or many or large ones, or if the state is shared, so that other stacks may have to be fetched.
    """
    if store.is_shared:
        return {}
    has_digests = any(each.has_digests for each in servers) and store.digests.are_in_use()
    ids = {each: [each.id, store.digests.of_server(each.id)] if has_digests else [each.id] for each in servers}
    every_id, most = [id for each in ids.values() for id in each], _MOST_DEPLOYMENTS * len(servers)
    rows = _rows(store, _DEPLOYMENTS, every_id=every_id, ids=[each.id for each in servers], limit=most + 1)
    if len(rows) > most:
        return {}
    by_server = defaultdict(list)
    for server_id, project_id, cloud_id, created_at, body in rows:
        by_server[server_id, project_id].append((created_at, cloud_id, body))
    found: dict[Server, list[Callable[[], Json]]] = {}
    for server, its_ids in ids.items():
        own = sorted((each for id in its_ids for each in by_server[id, server.project_id]), key=itemgetter(0))
        if all(body is not None for _, _, body in own):
            found[server] = [partial(_notes, store, body) for _, cloud_id, body in own if cloud_id == server.cloud_id]
    return found


def inbox_sizes(store: Store, root_ids: Collection[str]) -> dict[str, tuple[int, int]]:
    """How many messages wait for each root stack that has any, and their bytes."""
    return {root_id: (count, size) for root_id, count, size in _rows(store, _INBOXES, ids=root_ids)}
