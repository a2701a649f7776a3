"""Reads that fetch only the rows they need: lists, pages and look-ups. A `project_id` of None means any project."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field
from typing import Any

from calor.classes import dataclass
from calor.model import Delegation, Event, Record, Retained, Software, Stack
from calor.store import tables
from calor.store.connection import Row
from calor.store.store import Store

# Queries of stacks, without and with their bodies.
_STACKS = {False: f"SELECT {tables.stacks.header} FROM stacks", True: "SELECT * FROM stacks"}
_RECORDS_WITH_ROOTS = "SELECT records.* FROM records JOIN stacks ON stacks.id = records.root_id"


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


def _paged(store: Store, source: str, page: Page, keys: Sequence[str], marked: str, given: Row) -> tuple[str, Row]:
    """The end of a query that limits it to one page, with all the query's values.

    `keys` give a total order, and `marked` finds the row of `source` that has the page's marker.
    """
    given, listed, after = given | {"marker": page.marker, "limit": page.limit}, ", ".join(keys), ""
    if page.marker:
        with store.transaction() as connection:
            # Search from the newest row. Event ids have no index, but a polling client's marker is usually recent.
            query = f"SELECT {listed} FROM {source} WHERE id = :marker AND {marked} ORDER BY {keys[-1]} DESC LIMIT 1"
            found = connection.execute(query, given)
        if found:
            last = {f"key{number}": value for number, value in enumerate(found[0])}
            after = f"AND ({listed}) {'<' if page.descending else '>'} ({', '.join(f':{name}' for name in last)})"
            given |= last
    order = ", ".join(f"{key} DESC" if page.descending else key for key in keys)
    return f"{after} ORDER BY {order} {'' if page.limit is None else 'LIMIT :limit'}", given


def stack_by_id(store: Store, project_id: str | None, id: str, *, whole: bool = True) -> Stack | None:
    with store.transaction() as connection:
        found = store.stacks.read(connection, f"{_STACKS[whole]} WHERE id = :id", {"id": id}, to_show=True)
    return next((each for each in found if project_id in (None, each.project_id)), None)


def stack_by_name(store: Store, project_id: str, name: str) -> Stack | None:
    """The live stack with this name, without its body. If a root stack and a nested one match, the root wins."""
    # Appending '' stops the database from using the index on project_id; the index on names is more selective.
    query = f"{_STACKS[False]} WHERE name = :name AND deleted_at IS NULL AND project_id || '' = :project"
    found = store.find(store.stacks, query, {"name": name, "project": project_id})
    return min(found, key=lambda stack: stack.parent_id is not None, default=None)


def _owned(project_id: str | None) -> str:
    return "TRUE" if project_id is None else "stacks.project_id = :project"


def _conditions(store: Store, wanted: StackFilter) -> tuple[str, Row]:
    given: Row = {"project": wanted.project_id, **wanted.among}

    def tagged(tags: Collection[str]) -> str:
        given[name := f"tags{len(given)}"] = tags
        return f"EXISTS (SELECT 1 FROM {store.database.json_items}(stacks.tags) AS item WHERE item.value IN :{name})"

    def tagged_with_all(tags: Collection[str]) -> str:
        return f"({' AND '.join(tagged([tag]) for tag in tags)})"

    found = [_owned(wanted.project_id), tables.stacks.among(wanted.among)]
    found += [] if wanted.deleted else ["deleted_at IS NULL"]
    found += [] if wanted.nested else ["parent_id IS NULL"]
    found += [tagged_with_all(wanted.all_tags)] if wanted.all_tags else []
    found += [tagged(wanted.any_tag)] if wanted.any_tag else []
    found += [f"NOT {tagged_with_all(wanted.not_all_tags)}"] if wanted.not_all_tags else []
    found += [f"NOT {tagged(wanted.no_tag)}"] if wanted.no_tag else []
    return " AND ".join(found), given


def list_stacks(store: Store, wanted: StackFilter, page: Page, *, whole: bool = False) -> list[Stack]:
    conditions, given = _conditions(store, wanted)
    names, table = dict.fromkeys([*page.order, "created_at", "id"]), tables.stacks
    keys = [table.column(name) if "NOT NULL" in table.columns[name] else f"coalesce({name}, 0)" for name in names]
    ending, given = _paged(store, "stacks", page, keys, _owned(wanted.project_id), given)
    return store.find(store.stacks, f"{_STACKS[whole]} WHERE {conditions} {ending}", given)


def count_stacks(store: Store, wanted: StackFilter) -> int:
    conditions, given = _conditions(store, wanted)
    with store.transaction() as connection:
        return int(connection.scalar(f"SELECT count(*) FROM stacks WHERE {conditions}", given))


def family(store: Store, top: Stack, depth: int, *, whole: bool = False) -> dict[str, Stack]:
    """A stack and those nested in it down to `depth`, keyed by id.

    With `whole`, nested stacks are loaded in full, and deleted ones are left out. Otherwise they have no bodies, and
    deleted ones are included.
    """
    found, level = {top.id: top}, [top]
    if not depth:
        return found
    query = f"{_STACKS[whole]} WHERE root_id = :root AND id != :root {'AND deleted_at IS NULL' if whole else ''}"
    children = defaultdict(list)
    for stack in store.find(store.stacks, query, {"root": top.root_id}):
        children[stack.parent_id].append(stack)
    while depth and level:
        depth, level = depth - 1, [child for stack in level for child in children[stack.id]]
        found.update((stack.id, stack) for stack in level)
    return found


def current_records(store: Store, stack_ids: Collection[str], **equal: str) -> list[Record]:
    query = f"SELECT * FROM records WHERE stack_id IN :stacks AND is_current AND {tables.records.matching(equal)}"
    return store.find(store.records, f"{query} ORDER BY created_at", {"stacks": stack_ids, **equal})


def list_events(
    store: Store, top: Stack, stack_ids: Collection[str], among: Mapping[str, Collection[str]], page: Page
) -> list[Event]:
    scope = "stack_id = :top" if len(stack_ids) == 1 else "root_id = :root AND stack_id || '' IN :stacks"
    keys = [tables.events.column(name) for name in dict.fromkeys([*page.order, "sequence"])]
    given: Row = {"top": top.id, "root": top.root_id, "stacks": stack_ids, **among}
    ending, given = _paged(store, "events", page, keys, "root_id = :root", given)
    query = f"SELECT * FROM events WHERE {scope} AND {tables.events.among(among)} {ending}"
    return store.find(store.events, query, given)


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
    found = [tables.records.matching(equal), "physical_id IS NOT NULL", _owned(project_id)]
    found += [] if beside is None else ["cloud_id = (SELECT cloud_id FROM stacks AS other WHERE other.id = :beside)"]
    found += [] if types is None else ["implementation IN :types"]
    found += ["server_id IS NOT NULL"] if deployed else []
    query = f"{_RECORDS_WITH_ROOTS} WHERE {' AND '.join(found)} ORDER BY records.created_at"
    return store.find(store.records, query, {"project": project_id, "beside": beside, "types": types, **equal})


def software_rows(store: Store, project_id: str | None, kind: str, **equal: str) -> list[Software]:
    owner = {} if project_id is None else {"project_id": project_id}
    return store.where(store.software, kind=kind, **owner, **equal)


def records_with_ids(store: Store, root: Stack, physical_ids: Collection[str]) -> list[Record]:
    """The records of some objects, in the other stacks of a stack's project and cloud."""
    store.include(root.cloud_id, physical_ids)
    return _beside(store, root, physical_id=physical_ids)


def records_of_types(store: Store, root: Stack, implementations: Collection[str]) -> list[Record]:
    """The records of some types, in the other stacks of a stack's project and cloud."""
    store.include(root.cloud_id, implementations)
    return _beside(store, root, implementation=implementations)


def _beside(store: Store, root: Stack, **among: Collection[str]) -> list[Record]:
    # Appending '' stops the database from using the indexes on a project's stacks; those on records are more selective.
    query = f"""
        {_RECORDS_WITH_ROOTS} WHERE project_id || '' = :project AND cloud_id || '' = :cloud
        AND records.root_id != :root AND {tables.records.among(among)}"""
    return store.find(
        store.records, query, {"project": root.project_id, "cloud": root.cloud_id, "root": root.id, **among}
    )


def retained_with_ids(store: Store, root: Stack, physical_ids: Collection[str]) -> list[Retained]:
    """Which of these objects any stack in the same project and cloud has retained."""
    store.include(root.cloud_id, physical_ids)
    query = """
        SELECT retained.* FROM retained JOIN stacks ON stacks.id = retained.root_id
        WHERE retained.project_id = :project AND cloud_id = :cloud AND physical_id IN :ids"""
    return store.find(store.retained, query, {"project": root.project_id, "cloud": root.cloud_id, "ids": physical_ids})


def stacks_and_record_headers(store: Store, root_id: str) -> tuple[list[Stack], list[Record]]:
    """A root's live stacks and current records. The console polls this, so no record's sealed body is opened."""
    live, given = "SELECT * FROM stacks WHERE root_id = :root AND deleted_at IS NULL", {"root": root_id}
    headers = f"SELECT {tables.records.header} FROM records WHERE root_id = :root AND is_current"
    with store.transaction() as connection:
        return store.stacks.read(connection, live, given, to_show=True), store.records.read(connection, headers, given)


def events_after(store: Store, root_id: str, marker: str) -> list[Event]:
    """A root stack's events after the one whose id is `marker`, or all of them if that is empty."""
    seen = "SELECT sequence FROM events WHERE root_id = :root AND id = :marker ORDER BY sequence DESC LIMIT 1"
    query = f"SELECT * FROM events WHERE root_id = :root {f'AND sequence > ({seen})' if marker else ''}"
    return store.find(store.events, f"{query} ORDER BY sequence", {"root": root_id, "marker": marker})


def resource_events(store: Store, root_id: str, address: str, limit: int) -> list[Event]:
    """A resource's newest events, newest first. Those of its nested stack would only repeat them."""
    query = "SELECT * FROM events WHERE root_id = :root AND address = :address AND NOT is_of_stack"
    given = {"root": root_id, "address": address, "limit": limit}
    return store.find(store.events, f"{query} ORDER BY sequence DESC LIMIT :limit", given)


def owners_and_inboxes(
    store: Store, root_ids: Collection[str]
) -> tuple[dict[str, tuple[int, str]], set[tuple[str, str]]]:
    """Return {root id: (epoch, operation id)} for these stacks, and (root id, message id) for their queued messages."""
    given = {"roots": root_ids}
    with store.transaction() as connection:
        roots = connection.execute("SELECT id, epoch, operation_id FROM stacks WHERE id IN :roots", given)
        inbox = connection.execute("SELECT root_id, id FROM messages WHERE root_id IN :roots", given)
    return {id: (epoch, operation_id) for id, epoch, operation_id in roots}, set(inbox)


def all_delegations(store: Store) -> list[Delegation]:
    return store.find(store.delegations, "SELECT * FROM delegations")
