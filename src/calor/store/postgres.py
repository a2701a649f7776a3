"""PostgreSQL's connections and dialect. It needs psycopg, so it is imported only when it is used."""

import json
import re
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.json import Json, set_json_dumps, set_json_loads

from calor.store.connection import Connection, Database
from calor.store.sealing import StoreError
from calor.store.tables import columns_of_type
from calor.template.values import Value, map_leaves

if TYPE_CHECKING:
    from calor.store.store import Store

# A node that freezes inside a transaction holds its stack's row until PostgreSQL ends its session.
IDLE_TRANSACTION_S = 8
_IDLE_MIGRATION_S = 300
CONNECTIONS = 20
# Set in each transaction, since a pooler such as PgBouncer may give each one another session.
# calor commits a note of each create request before sending it, and that note must survive a crash or a fail-over.
# With `synchronous_commit` at `off` a commit waits for no disk, and at `local` for no synchronous replica.
_TRANSACTION_SETTINGS = (
    "SELECT set_config('idle_in_transaction_session_timeout', '{idle_s}s', true), "
    "CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') "
    "THEN set_config('synchronous_commit', 'on', true) END"
)
# Time-outs, so that a database which has vanished gives an error, which is retried, and does not block a thread.
_DEFAULTS = {
    "application_name": "calor",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}

# PostgreSQL cannot store NUL or a lone surrogate in text. So each is escaped as U+FFFF plus four hex digits.
_UNSTORABLE = re.compile("[\0\ud800-\udfff\uffff]")
_ESCAPED = re.compile("\uffff([0-9a-f]{4})")


def _escape(text: str) -> str:
    return _UNSTORABLE.sub(lambda found: f"\uffff{ord(found[0]):04x}", text)


def _unescape(text: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text) if "\uffff" in text else text


class _TextDumper(Dumper):
    def dump(self, obj: str) -> bytes:
        return _escape(obj).encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return _unescape(str(data, "utf-8"))


def _with_texts(value: Value, change: Callable[[str], str]) -> Value:
    """Apply `change` to each text in a JSON value. The keys are calor's own, and need no escaping."""
    return map_leaves(value, lambda leaf: change(leaf) if isinstance(leaf, str) else leaf)


def _dump_json(value: Value) -> str:
    return json.dumps(_with_texts(value, _escape))


def _load_json(stored: str | bytes) -> Value:
    return _with_texts(json.loads(stored), _unescape)


class Postgres(Database):
    driver, alembic_url, idle_kept = psycopg, "postgresql+psycopg://", CONNECTIONS
    encoders, decoders = dict.fromkeys(columns_of_type("JSON"), Json), {}
    for_update, skip_locked = "FOR UPDATE", "SKIP LOCKED"
    join_texts, json_items = "string_agg", "json_array_elements_text"
    table_named = "SELECT 1 WHERE to_regclass(:name) IS NOT NULL"

    def __init__(self, url: str) -> None:
        """`url` is whatever libpq takes."""
        super().__init__()
        try:
            self._settings: dict[str, Any] = {**_DEFAULTS, **conninfo_to_dict(url), "client_encoding": "utf8"}
        except psycopg.Error:  # The error's message quotes the URL, including the password.
            raise StoreError("The database's URL must look like postgresql://USER:PASSWORD@HOST:PORT/NAME") from None
        self._slots = threading.Semaphore(CONNECTIONS)

    def connect(self) -> psycopg.Connection[Any]:
        # No prepared statements: they belong to a session, which a pooler shares among its clients.
        raw = psycopg.connect(**self._settings, autocommit=True, prepare_threshold=None)
        raw.adapters.register_dumper(str, _TextDumper)
        raw.adapters.register_loader("text", _TextLoader)
        set_json_dumps(_dump_json, raw)
        set_json_loads(_load_json, raw)
        return raw

    def cursor(self, raw: psycopg.Connection[Any]) -> psycopg.RawCursor[Any]:
        return psycopg.RawCursor(raw)  # It sends the text as it is, where the usual cursor would parse it first.

    def begin(self, writes: bool, idle_s: int = IDLE_TRANSACTION_S) -> str:
        # All the statements of a read see one snapshot. A write may wait for a stack's row while another process takes
        # the stack over. It must then read the updated row, but under REPEATABLE READ it would fail.
        isolation = "READ COMMITTED" if writes else "REPEATABLE READ"
        return f"BEGIN ISOLATION LEVEL {isolation}; {_TRANSACTION_SETTINGS.format(idle_s=idle_s)}"

    def begin_migration(self) -> str:
        return self.begin(writes=True, idle_s=_IDLE_MIGRATION_S)

    def turn(self, writes: bool) -> AbstractContextManager[object]:
        return self._slots

    @staticmethod
    def placeholder(number: int) -> str:
        return f"${number}"

    def among(self, values: list[Any], number: int) -> tuple[str, list[Any]]:
        return f"= ANY(${number})", [values]

    def lock(self, connection: Connection, name: str) -> None:
        connection.execute("SELECT pg_advisory_xact_lock(hashtext(:name))", {"name": name})

    def is_lost(self, raw: psycopg.Connection[Any]) -> bool:
        return raw.closed


def may_lose_commits(store: "Store") -> bool:
    """Whether the database has replicas, and acknowledges a commit before any of them has it."""
    query = "SELECT current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication)"
    with store.transaction() as connection:
        return bool(connection.scalar(query))
