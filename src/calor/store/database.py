"""Opening the database, and bringing its schema up to date."""

import os
import sqlite3
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text

from calor.store.sealing import Sealer, StoreError
from calor.store.tables import METADATA, SCHEMA_REVISION


def open_sqlite(path: Path, sealer: Sealer) -> Engine:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    engine = create_engine(
        URL.create("sqlite", database=str(path)), connect_args={"timeout": 60}, hide_parameters=True, max_overflow=-1
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        # `begin` below starts transactions, so that they cover reads and schema changes too.
        connection.isolation_level = None
        # calor commits a note of each create request before sending it. Losing that to a power cut could leak the
        # object.
        connection.execute("PRAGMA synchronous=FULL")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # Take the write lock at once: SQLite refuses to upgrade a reader to a writer, instead of waiting.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    if not _is_current(engine):
        with FileLock(f"{path}.lock", mode=0o600):
            if inspect(engine).get_table_names():
                migrate(engine, sealer)
            else:
                create_schema(engine)
            raw = engine.raw_connection()
            raw.cursor().execute("PRAGMA journal_mode=WAL")
            raw.close()
    return engine


def open_postgres(url: str, sealer: Sealer) -> Engine:
    from calor.store.postgres import connect

    engine = connect(url)
    try:
        if not _is_current(engine):
            migrate(engine, sealer)
    except BaseException:
        engine.dispose()
        raise
    return engine


def for_writing(engine: Engine) -> Engine:
    if engine.name == "sqlite":
        return engine.execution_options(writes=True)
    # A write may wait for a stack's row while another process takes the stack over. It must then read the updated row,
    # but under REPEATABLE READ it would fail with a serialization error.
    return engine.execution_options(isolation_level="READ COMMITTED")


def _is_current(engine: Engine) -> bool:
    with engine.connect() as connection:
        return _revision(connection) == SCHEMA_REVISION


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def create_schema(engine: Engine) -> None:
    """Give an empty database the newest schema. Loading Alembic to run every migration would take far longer."""
    with for_writing(engine).begin() as connection:
        METADATA.create_all(connection, checkfirst=False)
        connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
        connection.execute(text("INSERT INTO alembic_version VALUES (:revision)"), {"revision": SCHEMA_REVISION})


def migrate(engine: Engine, sealer: Sealer) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", "calor.store:migrations")
    known = {None, *(script.revision for script in ScriptDirectory.from_config(config).walk_revisions())}
    with for_writing(engine).begin() as connection:
        if engine.name != "sqlite":
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '5min'"))
            connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('calor migrations'))"))
        if _revision(connection) not in known:
            raise StoreError(
                "The state was written by a newer calor, and has been left as it is; upgrade calor to use it"
            )
        config.attributes.update(connection=connection, sealer=sealer)
        command.upgrade(config, "head")
