"""Reads that fetch only the rows they need: lists, pages and look-ups. A `project_id` of None means any project."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, exists, func, literal, select, tuple_

from calor.model import Delegation, Event, Record, Retained, Software, Stack
from calor.store import tables
from calor.store.store import Store

_stacks, _records, _events = tables.stacks.c, tables.records.c, tables.events.c
# A "header" is a row without its encrypted body, whose size grows with the template's.
_HEADER = select(*(column for column in _stacks if column.name != "body"))
_RECORD_HEADER = select(*(column for column in _records if column.name != "body"))
# Queries for a stack by id, without and with its body. Built once, since nearly every API request runs one.
_BY_ID = {
    whole: query.where(_stacks.id == bindparam("id")) for whole, query in enumerate((_HEADER, select(tables.stacks)))
}


@dataclass(frozen=True)
class Page:
    limit: int | None = None
    marker: str | None = None  # the id of the last item seen; one that is not known is ignored
    order: Sequence[str] = ()  # column names
    descending: bool = False


@dataclass(frozen=True)
class StackFilter:
    project_id: str | None
    among: Mapping[str, Collection[Any]] = field(default_factory=dict)  # column: the values that match
    deleted: bool = False
    nested: bool = False
    all_tags: Collection[str] = ()
    any_tag: Collection[str] = ()
    not_all_tags: Collection[str] = ()
    no_tag: Collection[str] = ()


def _among(column: ColumnElement[Any], ids: Collection[str]) -> ColumnElement[bool]:
    # Inline the ids instead of binding them: there may be more nested stacks than the database allows parameters.
    return column.in_(bindparam(None, list(ids), type_=column.type, expanding=True, literal_execute=True))


def _owned(project_id: str | None) -> list[ColumnElement[bool]]:
    return [] if project_id is None else [_stacks.project_id == project_id]


def _paged(
    store: Store, query: Select[Any], page: Page, keys: Sequence[ColumnElement[Any]], *marked: ColumnElement[bool]
) -> Select[Any]:
    """Limit a query to one page. `keys` give a total order, and `marked` finds the marker's row."""
    if page.marker:
        with store.transaction() as connection:
            # Search from the newest row. Event ids have no index, but a polling client's marker is usually recent.
            last = connection.execute(select(*keys).where(*marked).order_by(keys[-1].desc()).limit(1)).first()
        if last:
            position, bound = tuple_(*keys), tuple_(*map(literal, last))
            query = query.where(position < bound if page.descending else position > bound)
    return query.order_by(*(key.desc() if page.descending else key for key in keys)).limit(page.limit)


def stack_by_id(store: Store, project_id: str | None, id: str, *, whole: bool = True) -> Stack | None:
    with store.transaction() as connection:
        found = store.stacks.read(connection, _BY_ID[whole], {"id": id}, to_show=True)
    return next((each for each in found if project_id in (None, each.project_id)), None)


def stack_by_name(store: Store, project_id: str, name: str) -> Stack | None:
    """The live stack with this name, without its body. If a root stack and a nested one match, the root wins."""
    query = _HEADER.where(_stacks.name == name, _stacks.deleted_at.is_(None))
    # Appending "" stops the database from using the index on project_id; the index on names is more selective.
    found = store.find(store.stacks, query.where(_stacks.project_id.concat("") == project_id))
    return min(found, key=lambda stack: stack.parent_id is not None, default=None)


def _conditions(store: Store, wanted: StackFilter) -> list[ColumnElement[bool]]:
    def tagged(tags: Collection[str]) -> ColumnElement[bool]:
        each = func.json_each if store.engine.name == "sqlite" else func.json_array_elements_text
        items = each(_stacks.tags).table_valued("value")
        return exists(select(1).select_from(items).where(items.c.value.in_(tags)).correlate(tables.stacks))

    def tagged_with_all(tags: Collection[str]) -> ColumnElement[bool]:
        first, *others = (tagged([tag]) for tag in tags)
        for other in others:
            first &= other
        return first

    found = [*_owned(wanted.project_id), *(_stacks[name].in_(values) for name, values in wanted.among.items())]
    found += [] if wanted.deleted else [_stacks.deleted_at.is_(None)]
    found += [] if wanted.nested else [_stacks.parent_id.is_(None)]
    found += [tagged_with_all(wanted.all_tags)] if wanted.all_tags else []
    found += [tagged(wanted.any_tag)] if wanted.any_tag else []
    found += [~tagged_with_all(wanted.not_all_tags)] if wanted.not_all_tags else []
    return found + ([~tagged(wanted.no_tag)] if wanted.no_tag else [])


def list_stacks(store: Store, wanted: StackFilter, page: Page, *, whole: bool = False) -> list[Stack]:
    query = (select(tables.stacks) if whole else _HEADER).where(*_conditions(store, wanted))
    names = dict.fromkeys([*page.order, "created_at", "id"])
    keys = [func.coalesce(_stacks[name], 0.0) if _stacks[name].nullable else _stacks[name] for name in names]
    return store.find(
        store.stacks, _paged(store, query, page, keys, _stacks.id == page.marker, *_owned(wanted.project_id))
    )


def count_stacks(store: Store, wanted: StackFilter) -> int:
    query = select(func.count()).select_from(tables.stacks).where(*_conditions(store, wanted))
    with store.transaction() as connection:
        return connection.execute(query).scalar_one()


def family(store: Store, top: Stack, depth: int, *, whole: bool = False) -> dict[str, Stack]:
    """A stack and those nested in it down to `depth`, keyed by id.

    With `whole`, nested stacks are loaded in full, and deleted ones are left out. Otherwise they have no bodies, and
    deleted ones are included.
    """
    found, level = {top.id: top}, [top]
    if not depth:
        return found
    query = select(tables.stacks).where(_stacks.deleted_at.is_(None)) if whole else _HEADER
    children = defaultdict(list)
    for stack in store.find(store.stacks, query.where(_stacks.root_id == top.root_id, _stacks.id != top.root_id)):
        children[stack.parent_id].append(stack)
    while depth and level:
        depth, level = depth - 1, [child for stack in level for child in children[stack.id]]
        found.update((stack.id, stack) for stack in level)
    return found


def current_records(store: Store, stack_ids: Collection[str], **equal: str) -> list[Record]:
    query = select(tables.records).filter_by(is_current=True, **equal).where(_among(_records.stack_id, stack_ids))
    return store.find(store.records, query.order_by(_records.created_at))


def list_events(
    store: Store, top: Stack, stack_ids: Collection[str], among: Mapping[str, Collection[str]], page: Page
) -> list[Event]:
    own = _events.stack_id == top.id
    scope = own if len(stack_ids) == 1 else _events.root_id == top.root_id
    query = select(tables.events).where(scope, *(_events[name].in_(values) for name, values in among.items()))
    query = query if scope is own else query.where(_among(_events.stack_id.concat(""), stack_ids))
    keys = [_events[name] for name in dict.fromkeys([*page.order, "sequence"])]
    marked = _events.id == page.marker, _events.root_id == top.root_id
    return store.find(store.events, _paged(store, query, page, keys, *marked))


def project_records(
    store: Store,
    project_id: str | None,
    *,
    implementations: Collection[str] | None = None,
    deployed: bool = False,
    beside: str | None = None,
    **equal: str,
) -> list[Record]:
    """Records in any of a project's stacks, oldest first.

    With `deployed`, only those of software deployments. With `beside`, a root stack's id, only those in the same cloud
    as that stack.
    """
    types = None if implementations is None else list(implementations)
    if deployed:  # Whoever writes a server's metadata reads it again, to learn whether another stack has changed it.
        store.refresh()
    store.include(None, [equal[name] for name in ("physical_id", "server_id") if name in equal] or types)
    optional = {"project_id": project_id, "beside": beside, "implementations": types}
    given = {name: value for name, value in optional.items() if value is not None}
    query = _project_records(tuple(equal), frozenset(given), deployed)
    return store.find(store.records, query, equal | given)


@cache  # Every poll by a guest runs one of these, and building it takes longer than running it.
def _project_records(equal: tuple[str, ...], given: frozenset[str], deployed: bool) -> Select[Any]:
    query = select(tables.records).join(tables.stacks, _stacks.id == _records.root_id)
    query = query.where(*(_records[name] == bindparam(name) for name in equal), _records.physical_id.is_not(None))
    if "project_id" in given:
        query = query.where(_stacks.project_id == bindparam("project_id"))
    if "beside" in given:
        other = tables.stacks.alias()
        its_cloud = select(other.c.cloud_id).where(other.c.id == bindparam("beside"))
        query = query.where(_stacks.cloud_id == its_cloud.scalar_subquery())
    if "implementations" in given:
        query = query.where(_records.implementation.in_(bindparam("implementations", expanding=True)))
    query = query.where(_records.server_id.is_not(None)) if deployed else query
    return query.order_by(_records.created_at)


def software_rows(store: Store, project_id: str | None, kind: str, **equal: str) -> list[Software]:
    owner = {} if project_id is None else {"project_id": project_id}
    return store.where(store.software, kind=kind, **owner, **equal)


def records_with_ids(store: Store, root: Stack, physical_ids: Collection[str]) -> list[Record]:
    """The records of some objects, in the other stacks of a stack's project and cloud."""
    store.include(root.cloud_id, physical_ids)
    query = _beside(root).where(_among(_records.physical_id, physical_ids))
    return store.find(store.records, query)


def records_of_types(store: Store, root: Stack, implementations: Collection[str]) -> list[Record]:
    """The records of some types, in the other stacks of a stack's project and cloud."""
    store.include(root.cloud_id, implementations)
    return store.find(store.records, _beside(root).where(_records.implementation.in_(implementations)))


def _beside(root: Stack) -> Select[Any]:
    query = select(tables.records).join(tables.stacks, _stacks.id == _records.root_id)
    # Appending "" stops the database from using the indexes on a project's stacks; those on records are more selective.
    same_place = _stacks.project_id.concat("") == root.project_id, _stacks.cloud_id.concat("") == root.cloud_id
    return query.where(*same_place, _records.root_id != root.id)


def retained_with_ids(store: Store, root: Stack, physical_ids: Collection[str]) -> list[Retained]:
    """Which of these objects any stack in the same project and cloud has retained."""
    store.include(root.cloud_id, physical_ids)
    query = select(tables.retained).filter_by(project_id=root.project_id)
    query = query.join(tables.stacks, _stacks.id == tables.retained.c.root_id).filter_by(cloud_id=root.cloud_id)
    return store.find(store.retained, query.where(_among(tables.retained.c.physical_id, physical_ids)))


def stacks_and_record_headers(store: Store, root_id: str) -> tuple[list[Stack], list[Record]]:
    """A root's live stacks and current records. The console polls this, so no record's sealed body is opened."""
    with store.transaction() as connection:
        live = select(tables.stacks).filter_by(root_id=root_id, deleted_at=None)
        stacks = store.stacks.read(connection, live, to_show=True)
        return stacks, store.records.read(connection, _RECORD_HEADER.filter_by(root_id=root_id, is_current=True))


def events_after(store: Store, root_id: str, marker: str) -> list[Event]:
    """A root stack's events after the one whose id is `marker`, or all of them if that is empty."""
    query = select(tables.events).filter_by(root_id=root_id)
    if marker:
        seen = select(_events.sequence).filter_by(root_id=root_id, id=marker).order_by(_events.sequence.desc()).limit(1)
        query = query.where(_events.sequence > seen.correlate(None).scalar_subquery())
    return store.find(store.events, query.order_by(_events.sequence))


def resource_events(store: Store, root_id: str, address: str, limit: int) -> list[Event]:
    """A resource's newest events, newest first. Those of its nested stack would only repeat them."""
    query = select(tables.events).filter_by(root_id=root_id, address=address, is_of_stack=False)
    return store.find(store.events, query.order_by(_events.sequence.desc()).limit(limit))


def owners_and_inboxes(
    store: Store, root_ids: Collection[str]
) -> tuple[dict[str, tuple[int, str]], set[tuple[str, str]]]:
    """Return {root id: (epoch, operation id)} for these stacks, and (root id, message id) for their queued messages."""
    messages, ids = tables.messages.c, list(root_ids)
    with store.transaction() as connection:
        roots = connection.execute(select(_stacks.id, _stacks.epoch, _stacks.operation_id).where(_stacks.id.in_(ids)))
        owners = {id: (epoch, operation_id) for id, epoch, operation_id in roots}
        inbox = connection.execute(select(messages.root_id, messages.id).where(messages.root_id.in_(ids)))
        return owners, {(root_id, id) for root_id, id in inbox}


def all_delegations(store: Store) -> list[Delegation]:
    return store.find(store.delegations, select(tables.delegations))
