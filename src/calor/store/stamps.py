"""Stamps: short texts that change whenever a stack, or a project's list of stacks, does. Everything here blocks.

A stamp is computed from stored rows alone, so every node of a cluster gives the same one. No body is decrypted.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable

from msgspec import Struct
from sqlalchemy import Connection, Text, bindparam, case, cast, func, literal, select

from calor.store import tables
from calor.store.store import Store

_root, _operation, _events, _keys = tables.stacks.c, tables.operations.c, tables.events.c, tables.keys.c
_nested = tables.stacks.alias().c
_SEPARATOR = ","

_NEWEST_EVENT = select(func.max(_events.sequence)).where(_events.root_id == _root.id).scalar_subquery()
# An operation on a nested stack leaves its root's status as it is.
_NESTED_STATUS = select(func.min(_nested.status)).where(
    _nested.root_id == _root.id, _nested.id != _root.id, _nested.operation_id == _root.operation_id
)
# Between operations, work such as scaling can fail or end a failure, and has only its events to show for that.
_PROGRESS = func.coalesce(
    case((_operation.is_done, cast(_NEWEST_EVENT, Text)), else_=_NESTED_STATUS.scalar_subquery()), ""
)
# Whatever else a list shows of a stack, such as its tags, changes only along with one of these.
_LISTED = _operation.id + _root.action + _root.status + _PROGRESS
_OF_PROJECTS = (
    select(_root.project_id, func.aggregate_strings(_LISTED, _SEPARATOR))
    .join_from(tables.stacks, tables.operations, _operation.id == _root.operation_id)
    .where(_root.project_id.in_(bindparam("projects", expanding=True)))
    .where(_root.parent_id.is_(None), _root.deleted_at.is_(None))
    .group_by(_root.project_id)
)

# Every commit to a stack either adds an event or rewrites its commit mark; see `Store.write`.
_MARK = select(_keys.body).where(_keys.id == literal(tables.commit_mark_id(""), Text) + _root.id).scalar_subquery()
_NAMES = bindparam("names", type_=Text, expanding=True)
# Appending "" stops the database from using the index on a project's stacks; those on names and ids are more selective.
_OF_STACKS = select(_root.project_id, _root.name, _root.id, _NEWEST_EVENT, _MARK).where(
    _root.name.in_(_NAMES) | _root.id.in_(_NAMES),
    _root.project_id.concat("").in_(bindparam("projects", expanding=True)),
    _root.parent_id.is_(None),
    _root.deleted_at.is_(None),
)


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
    rows = connection.execute(_OF_PROJECTS, {"projects": list(ids)}) if ids else ()
    return {Topic(id): sorted(listed.split(_SEPARATOR)) for id, listed in rows}


def _of_stacks(connection: Connection, topics: Collection[Topic]) -> dict[Topic, list[str]]:
    given = {"names": list({each.stack for each in topics}), "projects": list({each.project_id for each in topics})}
    by_id, by_name = {}, {}
    for project_id, name, id, event, mark in connection.execute(_OF_STACKS, given) if topics else ():
        by_id[Topic(project_id, id)] = by_name[Topic(project_id, name)] = [id, str(event), (mark or b"").hex()]
    return by_id | by_name


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256(_SEPARATOR.join(parts).encode()).hexdigest()[:20]
