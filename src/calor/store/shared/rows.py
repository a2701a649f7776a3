"""A stack's rows as a log holds them: by table and id, with the values that SQLite has."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from calor.store.connection import Row
from calor.store.shared.keys import newer_calor
from calor.store.tables import SCHEMA_REVISION

_DELETED_KEPT = 100
_READABLE_SCHEMAS = ("7", SCHEMA_REVISION)  # The rows of 7 are valid as they are: none has parts.

Rows = dict[str, dict[str, Row]]
# For each row that changed: the columns that did, or None if it was deleted.
Changes = dict[str, dict[str, Row | None]]


def as_whole(rows: Rows) -> dict[str, Any]:
    return {"schema": SCHEMA_REVISION, "rows": rows}


def from_parts(parts: list[Any], label: str) -> Rows:
    if not parts:
        return {}
    whole, *later = parts
    if whole["schema"] not in _READABLE_SCHEMAS:
        raise newer_calor(label)
    rows: Rows = whole["rows"]
    for changes in later:
        apply(rows, changes)
    return rows


def apply(rows: Rows, changes: Changes) -> None:
    for table, changed in changes.items():
        stored = rows.setdefault(table, {})
        for id, columns in changed.items():
            if columns is None:
                stored.pop(id, None)
            else:
                stored[id] = stored.get(id, {}) | columns


def narrowed(changes: Changes, rows: Rows) -> Changes:
    """The changes without the columns that already have their values in `rows`."""
    found: Changes = {}
    for table, changed in changes.items():
        for id, row in changed.items():
            old = rows.get(table, {}).get(id)
            news = {name: value for name, value in row.items() if value != old[name]} if row and old else row
            if news or (news is None and old):
                found.setdefault(table, {})[id] = news
    return found


def of_table(rows: Rows | Changes, table: str) -> Iterator[Row]:
    return filter(None, rows.get(table, {}).values())


def root_id_of(row: Row) -> str:
    """The id of the root stack that a row belongs to. That of a row in `keys` ends its own id."""
    return str(row.get("root_id") or row["id"].rpartition(" ")[2])


def is_root(row: Row) -> bool:
    return "parent_id" in row and row["parent_id"] is None


def roots(rows: Rows | Changes) -> list[Row]:
    return list(filter(is_root, of_table(rows, "stacks")))


def live_root(rows: Rows | Changes) -> Row | None:
    return next((each for each in roots(rows) if each["deleted_at"] is None), None)


def has_strays(rows: Rows) -> bool:
    """Whether a create request was given up on, and so the sweeper must look for its result."""
    return any(each["record_id"] is None for each in of_table(rows, "intents"))


def is_unfinished(rows: Rows) -> bool:
    return not all(each["is_done"] for each in of_table(rows, "operations"))


def without_deleted_stacks(rows: Rows, empty_body: bytes) -> Rows:
    """Leave out this name's earlier stacks, unless they retained objects or may yet produce strays.

    The newest keep a bare row, so that a saved plan can be told that its stack has been deleted or moved.
    """
    needed = {each["root_id"] for table in ("retained", "intents") for each in of_table(rows, table)}
    deleted = [each for each in roots(rows) if each["deleted_at"] is not None and each["id"] not in needed]
    newest = sorted(deleted, key=lambda each: each["deleted_at"])[-_DELETED_KEPT:]
    bare, gone = {each["id"]: each | {"body": empty_body} for each in newest}, {each["id"] for each in deleted}
    kept = {
        table: {
            id: row
            for id, row in stored.items()
            if (root := root_id_of(row)) not in gone or (table == "keys" and root in bare)
        }
        for table, stored in rows.items()
    }
    return kept | {"stacks": bare | kept["stacks"]} if bare else kept
