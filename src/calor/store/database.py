"""Opening the database, and bringing its schema up to date."""

import os
from contextlib import suppress
from pathlib import Path

from calor.store import tables
from calor.store.connection import Connection, Database, DatabaseError
from calor.store.sealing import Sealer
from calor.store.sqlite import Sqlite


def open_sqlite(path: Path, sealer: Sealer) -> Sqlite:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    database = Sqlite(path)
    try:
        if not _is_current(database):
            _set_up(database, path, sealer)
    except BaseException:
        database.close()
        raise
    return database


def open_postgres(url: str, sealer: Sealer) -> Database:
    from calor.store.postgres import Postgres

    database = Postgres(url)
    try:
        if not _is_current(database):
            _migrate(database, sealer)
    except BaseException:
        database.close()
        raise
    return database


def _is_current(database: Database) -> bool:
    with database.transaction() as connection:
        return schema_of(connection) == tables.SCHEMA_REVISION


def schema_of(connection: Connection) -> str | None:
    if not connection.execute(connection.database.table_named, {"name": "alembic_version"}):
        return None
    revision: str | None = connection.scalar("SELECT version_num FROM alembic_version")
    return revision


def _set_up(database: Sqlite, path: Path, sealer: Sealer) -> None:
    from filelock import FileLock

    with FileLock(f"{path}.lock", mode=0o600):
        with database.transaction() as connection:
            is_empty = not connection.execute("SELECT 1 FROM sqlite_master LIMIT 1")
        if not (is_empty or _is_current(database)):
            _migrate(database, sealer)
            _shrink(database)
        database.use_log()
        if is_empty:
            _create_schema(database)


def _shrink(database: Sqlite) -> None:
    """Give the disk back, if a migration has emptied most of the file."""
    with database.transaction() as connection:
        is_sparse = connection.scalar("PRAGMA freelist_count") > connection.scalar("PRAGMA page_count") / 2
    if is_sparse:
        with suppress(DatabaseError):  # The disk may be too full for that. SQLite reuses the free pages anyway.
            database.compact()


def _create_schema(database: Sqlite) -> None:
    """Give an empty database the newest schema. Loading Alembic to run every migration would take far longer."""
    with database.transaction(writes=True) as connection:
        for statement in tables.schema():
            connection.execute(statement)
        connection.execute("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
        connection.execute("INSERT INTO alembic_version VALUES (:revision)", {"revision": tables.SCHEMA_REVISION})


def _migrate(database: Database, sealer: Sealer) -> None:
    from calor.store.migrating import migrate

    migrate(database, sealer)
