"""The SQLite database, in memory, through which a command uses a shared state. It notes every row that changes."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterable

from calor.store import tables
from calor.store.connection import Connection, Row
from calor.store.shared.rows import Changes, Rows, of_table
from calor.store.sqlite import Sqlite

OF_STACKS = [*(table.name for table in tables.OF_STACKS), "keys"]


class _InMemory(Sqlite):
    """It has one connection, so threads must take turns."""

    def __init__(self) -> None:
        super().__init__(":memory:")
        self._raw = super().connect()

    def connect(self) -> sqlite3.Connection:
        return self._raw


def open_cache() -> Sqlite:
    database = _InMemory()
    with database.transaction() as connection:
        for statement in (*tables.schema(), "CREATE TABLE changed (name TEXT, id TEXT, number INTEGER)"):
            connection.execute(statement)
        for table in tables.ALL:
            for verb, row in (("INSERT", "new"), ("UPDATE", "new"), ("DELETE", "old")):
                connection.execute(
                    f'CREATE TRIGGER "{table} {verb}" AFTER {verb} ON {table} '
                    f"BEGIN INSERT INTO changed VALUES ('{table}', {row}.id, {row}.rowid); END"
                )
    return database


def take_changes(connection: Connection) -> Changes:
    """The rows that have changed since the last call, in full."""
    changes: Changes = {}
    for table, id in connection.execute("SELECT name, id FROM changed ORDER BY rowid"):
        changes.setdefault(table, {})[id] = None
    for table, changed in changes.items():
        query = f'SELECT * FROM "{table}" WHERE rowid IN (SELECT number FROM changed WHERE name = ?)'
        cursor, found = connection.run(query, [table])
        names = [column[0] for column in cursor.description]
        for values in found:
            row: Row = dict(zip(names, values, strict=True))
            # Each cache numbers events and messages anew. Their order is that of the stored map.
            row.pop("sequence", None)
            changed[row["id"]] = row
    forget_changes(connection)
    return changes


def forget_changes(connection: Connection) -> None:
    connection.execute("DELETE FROM changed")


def add_rows(connection: Connection, rows: Rows, names: Iterable[str]) -> None:
    for table in names:
        if added := list(of_table(rows, table)):
            columns = list(added[0])
            quoted, marks = ", ".join(f'"{each}"' for each in columns), ", ".join("?" * len(columns))
            values = [tuple(row[each] for each in columns) for row in added]
            connection.raw.executemany(f'INSERT INTO "{table}" ({quoted}) VALUES ({marks})', values)


def remove_stacks(connection: Connection, root_ids: Collection[str]) -> None:
    for id in root_ids:
        for table in OF_STACKS:
            column = "substr(id, -length(?1))" if table == "keys" else "root_id"
            connection.run(f'DELETE FROM "{table}" WHERE {column} = ?1', [id])
