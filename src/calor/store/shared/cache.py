"""The SQLite database, in memory, through which a command uses a shared state. It notes every row that changes."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, Engine, StaticPool, create_engine, event

from calor.store import tables
from calor.store.shared.rows import Changes, Rows, of_table

OF_STACKS = [*(table.name for table in tables.OF_STACKS), "keys"]


def open_cache() -> Engine:
    """It has one connection, so threads must take turns."""
    engine = create_engine(
        "sqlite://", poolclass=StaticPool, connect_args={"check_same_thread": False}, hide_parameters=True
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.isolation_level = None

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    with engine.begin() as connection:
        tables.METADATA.create_all(connection, checkfirst=False)
        connection.exec_driver_sql("CREATE TABLE changed (name TEXT, id TEXT, number INTEGER)")
        for name in tables.METADATA.tables:
            for verb, row in (("INSERT", "new"), ("UPDATE", "new"), ("DELETE", "old")):
                connection.exec_driver_sql(
                    f'CREATE TRIGGER "{name} {verb}" AFTER {verb} ON "{name}" '
                    f"BEGIN INSERT INTO changed VALUES ('{name}', {row}.id, {row}.rowid); END"
                )
    return engine


def take_changes(connection: Connection) -> Changes:
    """The rows that have changed since the last call, in full."""
    changes: Changes = {}
    for table, id in connection.exec_driver_sql("SELECT name, id FROM changed ORDER BY rowid"):
        changes.setdefault(table, {})[id] = None
    for table, changed in changes.items():
        query = f'SELECT * FROM "{table}" WHERE rowid IN (SELECT number FROM changed WHERE name = ?)'
        for found in connection.exec_driver_sql(query, (table,)).mappings():
            # Each cache numbers events and messages anew. Their order is that of the stored map.
            changed[found["id"]] = {name: value for name, value in found.items() if name != "sequence"}
    forget_changes(connection)
    return changes


def forget_changes(connection: Connection) -> None:
    connection.exec_driver_sql("DELETE FROM changed")


def add_rows(connection: Connection, rows: Rows, names: Iterable[str]) -> None:
    for table in names:
        if added := list(of_table(rows, table)):
            columns = list(added[0])
            quoted, marks = ", ".join(f'"{each}"' for each in columns), ", ".join("?" * len(columns))
            values = [tuple(row[each] for each in columns) for row in added]
            connection.exec_driver_sql(f'INSERT INTO "{table}" ({quoted}) VALUES ({marks})', values)


def remove_stacks(connection: Connection, root_ids: Collection[str]) -> None:
    for id in root_ids:
        for table in OF_STACKS:
            column = "substr(id, -length(?1))" if table == "keys" else "root_id"
            connection.exec_driver_sql(f'DELETE FROM "{table}" WHERE {column} = ?1', (id,))
