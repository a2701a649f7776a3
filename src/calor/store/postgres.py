"""Connecting to PostgreSQL. Only a cluster imports this, since it needs psycopg."""

import json
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Engine, create_engine, event

from calor.store.sealing import StoreError
from calor.template.values import Value, map_leaves

if TYPE_CHECKING:
    from calor.store.store import Store

# A node that freezes inside a transaction holds its stack's row until PostgreSQL ends its session.
IDLE_TRANSACTION_S = 8
CONNECTIONS = 20
# Set in each transaction, since a pooler such as PgBouncer may give each one another session.
# calor commits a note of each create request before sending it, and that note must survive a crash or a fail-over.
# With `synchronous_commit` at `off` a commit waits for no disk, and at `local` for no synchronous replica.
_TRANSACTION_SETTINGS = (
    f"SELECT set_config('idle_in_transaction_session_timeout', '{IDLE_TRANSACTION_S}s', true), "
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


def connect(url: str) -> Engine:
    """`url` is whatever libpq takes."""
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:  # The error's message quotes the URL, including the password.
        raise StoreError("The database's URL must look like postgresql://USER:PASSWORD@HOST:PORT/NAME") from None
    engine = create_engine(
        "postgresql+psycopg://",
        # No prepared statements: they belong to a session, which a pooler shares among its clients.
        connect_args={**_DEFAULTS, **given, "client_encoding": "utf8", "prepare_threshold": None},
        isolation_level="REPEATABLE READ",  # All the statements of a read see one snapshot.
        hide_parameters=True,
        pool_size=CONNECTIONS,
        max_overflow=0,
        pool_timeout=None,
        pool_pre_ping=True,
        use_native_hstore=False,
        json_serializer=lambda value: json.dumps(_with_texts(value, _escape)),
        json_deserializer=lambda stored: _with_texts(json.loads(stored), _unescape),
    )
    # Send many rows in one statement. Otherwise psycopg uses pipeline mode, where PostgreSQL's idle time-out does not
    # apply, so a calor node that froze mid-transaction would keep its locks.
    engine.dialect.use_insertmanyvalues_wo_returning = True

    @event.listens_for(engine, "connect")
    def configure(connection: psycopg.Connection[Any], _: Any) -> None:
        connection.adapters.register_dumper(str, _TextDumper)
        connection.adapters.register_loader("text", _TextLoader)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql(_TRANSACTION_SETTINGS)

    return engine


def may_lose_commits(store: "Store") -> bool:
    """Whether the database has replicas, and acknowledges a commit before any of them has it."""
    query = "SELECT current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication)"
    with store.transaction() as connection:
        return bool(connection.exec_driver_sql(query).scalar())
