"""Stamps: short texts that change whenever a stack, or a project's list of stacks, does. Everything here blocks.

A stamp is computed from stored rows alone, so every node of a cluster gives the same one. No body is decrypted.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable

from msgspec import Struct

from calor.store import tables
from calor.store.connection import Connection
from calor.store.store import Store

_SEPARATOR = ","

_NEWEST_EVENT = "(SELECT max(sequence) FROM events WHERE root_id = stacks.id)"
# An operation on a nested stack leaves its root's status as it is.
_NESTED_STATUS = """(
    SELECT min(status) FROM stacks AS nested
    WHERE nested.root_id = stacks.id AND nested.id != stacks.id AND nested.operation_id = stacks.operation_id)"""
# Between operations, work such as scaling can fail or end a failure, and has only its events to show for that.
_PROGRESS = f"coalesce(CASE WHEN is_done THEN CAST({_NEWEST_EVENT} AS TEXT) ELSE {_NESTED_STATUS} END, '')"
# Whatever else a list shows of a stack, such as its tags, changes only along with one of these.
_LISTED = f"operations.id || stacks.action || stacks.status || {_PROGRESS}"

# Every commit to a stack either adds an event or rewrites its commit mark; see `Store.write`.
_MARK = f"(SELECT body FROM keys WHERE keys.id = '{tables.commit_mark_id('')}' || stacks.id)"
# Appending '' stops the database from using the index on a project's stacks; those on names and ids are more selective.
_OF_STACKS = f"""
    SELECT project_id, name, id, {_NEWEST_EVENT}, {_MARK} FROM stacks
    WHERE (name IN :names OR id IN :names) AND project_id || '' IN :projects AND {tables.LIVE_ROOT}"""


class Topic(Struct, frozen=True):
    project_id: str
    stack: str = ""  # a root stack's name or id; empty for the project's list of stacks


def read_stamps(store: Store, topics: Collection[Topic]) -> dict[Topic, str]:
    """A stack that does not exist has a stamp too, and so has a project with no stacks."""
    with store.transaction() as connection:
        found = _of_projects(connection, {each.project_id for each in topics if not each.stack})
        found |= _of_stacks(connection, [each for each in topics if each.stack])
    return {topic: _digest(found.get(topic, ())) for topic in topics}


def _of_projects(connection: Connection, ids: Collection[str]) -> dict[Topic, list[str]]:
    query = f"""
        SELECT project_id, {connection.database.join_texts}({_LISTED}, '{_SEPARATOR}')
        FROM stacks JOIN operations ON operations.id = stacks.operation_id
        WHERE project_id IN :projects AND {tables.LIVE_ROOT} GROUP BY project_id"""
    rows = connection.execute(query, {"projects": ids}) if ids else ()
    return {Topic(id): sorted(listed.split(_SEPARATOR)) for id, listed in rows}


def _of_stacks(connection: Connection, topics: Collection[Topic]) -> dict[Topic, list[str]]:
    given = {"names": {each.stack for each in topics}, "projects": {each.project_id for each in topics}}
    by_id, by_name = {}, {}
    for project_id, name, id, event, mark in connection.execute(_OF_STACKS, given) if topics else ():
        by_id[Topic(project_id, id)] = by_name[Topic(project_id, name)] = [id, str(event), (mark or b"").hex()]
    return by_id | by_name


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256(_SEPARATOR.join(parts).encode()).hexdigest()[:20]
