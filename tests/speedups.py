"""Spares each test the work that is the same for every new database. Commands in processes of their own do it all."""

import contextlib
import functools
import gc
import sqlite3
import tempfile
from pathlib import Path
from typing import get_type_hints
from unittest import mock

from sqlalchemy import create_engine, event

from calor.store import database
from calor.store.store import Store

_create_schema = database.create_schema


@functools.cache
def _schema():
    """The SQL of a new database."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(database, "create_schema", _create_schema):
        Store.in_folder(Path(folder)).close()
        with contextlib.closing(sqlite3.connect(Path(folder, "state.db"))) as connection:
            statements = [each for each in connection.iterdump() if each not in ("BEGIN TRANSACTION;", "COMMIT;")]
    inserts = [each for each in statements if each.startswith("INSERT")]
    assert len(inserts) == 1, "a new database holds more than its schema's number, so tests must not share a copy"
    return statements


def _copy_schema(engine):
    with database.for_writing(engine).begin() as connection:
        for statement in _schema():
            connection.connection.execute(statement)


class _SharedStatements(dict):
    """SQLAlchemy's cache of compiled statements. Its keys begin with the dialect, of which each engine has its own."""

    def get(self, key, default=None):
        return super().get(key[1:], default)

    def __setitem__(self, key, value):
        super().__setitem__(key[1:], value)


_statements = _SharedStatements()


def _create_sqlite_engine(url, **options):
    engine = create_engine(url, execution_options={"compiled_cache": _statements}, **options)

    @event.listens_for(engine, "checkout")
    def skip_fsync(connection, record, _):
        if not record.info.get("skips_fsync"):  # No test cuts the power, and a killed process loses nothing.
            connection.execute("PRAGMA synchronous=OFF")
            record.info["skips_fsync"] = True

    return engine


def install(monkeypatch):
    monkeypatch.setattr(database, "create_schema", _copy_schema)
    monkeypatch.setattr(database, "create_engine", _create_sqlite_engine)
    monkeypatch.setattr("calor.store.mapper.get_type_hints", functools.cache(get_type_hints), raising=False)
    gc.freeze()  # The modules and the collected tests live to the end, so the collector need not walk them.
