"""SQLite's connections and dialect."""

import json
import sqlite3
import threading
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Any

from calor.store.connection import Connection, Database
from calor.store.tables import columns_of_type

_LISTED_AT_MOST = 2000


def _storable(reason: str) -> str:
    """A reason may quote a cloud or a plug-in, and so may hold a lone surrogate, which SQLite refuses."""
    return reason if reason.isascii() else reason.encode(errors="backslashreplace").decode()


class Sqlite(Database):
    driver, alembic_url, idle_kept = sqlite3, "sqlite://", 8
    encoders = {"reason": _storable, **dict.fromkeys(columns_of_type("JSON"), json.dumps)}
    decoders = {**dict.fromkeys(columns_of_type("BOOLEAN"), bool), **dict.fromkeys(columns_of_type("JSON"), json.loads)}
    join_texts, json_items = "group_concat", "json_each"
    table_named = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = :name"

    def __init__(self, path: Path | str) -> None:
        super().__init__()
        # Writers queue on this lock. SQLite's own wait sleeps between tries, so a stack that commits constantly would
        # starve the others.
        self._path, self._writing = path, threading.Lock()

    def connect(self) -> sqlite3.Connection:
        raw = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
        try:
            # calor commits a note of each create request before sending it. Losing that to a power cut could leak the
            # object.
            raw.execute("PRAGMA synchronous=FULL")
        except sqlite3.Error:
            raw.close()
            raise
        return raw

    def begin(self, writes: bool) -> str:
        # Take the write lock at once: SQLite refuses to upgrade a reader to a writer, instead of waiting.
        return "BEGIN IMMEDIATE" if writes else "BEGIN"

    def turn(self, writes: bool) -> AbstractContextManager[object]:
        return self._writing if writes else nullcontext()

    @staticmethod
    def placeholder(number: int) -> str:
        return "?"

    def among(self, values: list[Any], number: int) -> tuple[str, list[Any]]:
        # A statement's parameters are limited in number, but the planner does better when it can count the values.
        if len(values) > _LISTED_AT_MOST:
            return "IN (SELECT value FROM json_each(?))", [json.dumps(values)]
        return f"IN ({', '.join('?' * len(values))})", values

    def lock(self, connection: Connection, name: str) -> None:
        """A writer has the whole database already."""

    def use_log(self) -> None:
        """Switch the file to a write-ahead log for good, so that readers and the writer do not wait for each other."""
        self.read("PRAGMA journal_mode=WAL")

    def compact(self) -> None:
        """Give the free pages back, and empty the log. Both may hold old data."""
        with closing(self._open()) as connection:
            connection.execute("VACUUM")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
