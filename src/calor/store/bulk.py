"""Writing many rows with few statements."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Executable, Table
from sqlalchemy.dialects import postgresql, sqlite

# The numbers of rows that one INSERT may have. Using only a few sizes lets SQLite reuse its prepared statements. The
# largest stays well within SQLite's limit on parameters.
_SIZES = (256, 64, 16, 4, 1)
_NOT_UPDATED = ("id", "epoch", "sequence")


def write_rows(connection: Connection, table: Table, rows: Sequence[dict[str, Any]], *, overwrite: bool) -> None:
    """Insert rows, which all have the same columns. With `overwrite`, a row replaces the one that has its id."""
    if connection.dialect.name != "sqlite":
        connection.execute(_for_postgres(table, overwrite), rows)
        return
    # Use multi-row INSERTs. `executemany` releases the GIL after each row, and on a busy server the waits to get it
    # back would keep SQLite's write lock held for seconds.
    names, start = tuple(rows[0]), 0
    encoders = [
        table.c[name].type.dialect_impl(connection.dialect).bind_processor(connection.dialect) for name in names
    ]
    values = [value for row in rows for value in map(row.__getitem__, names)]
    for column, encode in enumerate(encoders):
        if encode:
            values[column :: len(names)] = map(encode, values[column :: len(names)])
    for size in _SIZES:
        while (end := start + size * len(names)) <= len(values):
            connection.exec_driver_sql(_for_sqlite(table, names, size, overwrite), tuple(values[start:end]))
            start = end


@cache
def _for_postgres(table: Table, overwrite: bool) -> Executable:
    statement = postgresql.insert(table)
    if not overwrite:
        return statement
    columns = {name: statement.excluded[name] for name in table.c.keys() if name not in _NOT_UPDATED}  # noqa: SIM118
    # Without RETURNING, SQLAlchemy would send an upsert's rows one by one. `postgres.connect` says why that is unsafe.
    return statement.on_conflict_do_update(index_elements=["id"], set_=columns).returning(table.c.id)


@cache
def _for_sqlite(table: Table, names: tuple[str, ...], rows: int, overwrite: bool) -> str:
    quote, row = sqlite.dialect().identifier_preparer.quote, f"({', '.join('?' * len(names))})"
    statement = f"INSERT INTO {table.name} ({', '.join(map(quote, names))}) VALUES {', '.join([row] * rows)}"
    updates = ", ".join(f"{quote(name)} = excluded.{quote(name)}" for name in names if name not in _NOT_UPDATED)
    return f"{statement} ON CONFLICT (id) DO UPDATE SET {updates}" if overwrite else statement
