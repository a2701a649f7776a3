"""JSON records, timers and a log in SQLite, in memory or in a file that several processes share."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]

LOG_LENGTH = 100_000

# The fields that `find` can search without a scan. A list is indexed by each of its items.
_OWNED = ("project_id",)
_PART = ("project_id", "_parent")
INDEXES: dict[str, tuple[str, ...]] = {
    "networks": ("project_id", "_segment_key"),
    "segments": ("network_id",),
    "subnets": ("project_id", "network_id", "subnetpool_id"),
    "subnetpools": _OWNED,
    "ports": ("project_id", "network_id", "device_id", "security_groups", "_subnets", "_addresses", "_mac", "_routes"),
    "routers": _OWNED,
    "floatingips": ("project_id", "port_id", "router_id"),
    "security_groups": ("project_id", "_name"),
    "security_group_rules": ("project_id", "security_group_id", "remote_group_id", "_meaning"),
    "servers": ("project_id", "group_id"),
    "deleted_servers": _OWNED,
    "keypairs": ("user_id",),
    "server_groups": _OWNED,
    "volumes": _OWNED,
    "snapshots": ("project_id", "volume_id"),
    "backups": _OWNED,
    "application_credentials": ("user_id",),
    "loadbalancers": _OWNED,
    "listeners": (*_PART, "default_pool_id"),
    "pools": _PART,
    "members": _PART,
    "healthmonitors": _PART,
    "l7policies": (*_PART, "redirect_pool_id"),
    "l7rules": _PART,
    "alarms": _OWNED,
    "containers": _OWNED,
    "objects": ("container_id",),
    "object_versions": ("container_id",),
}

# For the kinds that clients poll by listing them: the field that says when a record last changed.
_UPDATED = {"servers": "updated", "volumes": "updated_at"}
_PROJECT = "json_extract(body, '$.project_id')"
_CHANGED = {kind: f"ifnull(json_extract(body, '$.{field}'), '')" for kind, field in _UPDATED.items()}

_SCHEMA = (
    "TABLE IF NOT EXISTS records (serial INTEGER PRIMARY KEY, kind TEXT, id TEXT, body TEXT, UNIQUE (kind, id))",
    *(
        f"INDEX IF NOT EXISTS latest_{kind} ON records ({_PROJECT}, {changed}) WHERE kind = '{kind}'"
        for kind, changed in _CHANGED.items()
    ),
    "TABLE IF NOT EXISTS keys (field TEXT, value TEXT, serial INT, PRIMARY KEY (field, value, serial)) WITHOUT ROWID",
    "INDEX IF NOT EXISTS keys_by_record ON keys (serial)",
    "TABLE IF NOT EXISTS timers (serial INTEGER PRIMARY KEY, due REAL, step TEXT, arguments TEXT)",
    "INDEX IF NOT EXISTS timers_by_due ON timers (due)",
    "TABLE IF NOT EXISTS log (serial INTEGER PRIMARY KEY, body TEXT)",
)


# What a caller must catch if the sandbox's file is damaged or cannot be opened.
DatabaseError = sqlite3.Error


class Store:
    def __init__(self, path: Path | None) -> None:
        # Callbacks. `on_change` maps a kind of record to a function of (before, after).
        self.on_delete: Callable[[str, Json], None] = lambda kind, record: None
        self.on_change: Mapping[str, Callable[[Json, Json], None]] = {}
        self.on_insert: Callable[[str, Json], None] = lambda kind, record: None
        if path is not None:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Create the file with private permissions, but never open an existing one here. Closing any descriptor of a
            # file releases all of this process's locks on it, including SQLite's.
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        self._db = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False)
        if path is not None:
            self._use_write_ahead_log()
        with self.transaction():
            for statement in _SCHEMA:
                self._db.execute(f"CREATE {statement}")
            if not self._db.execute("SELECT 1 FROM pragma_table_info('timers') WHERE name = 'origin'").fetchone():
                self._db.execute("ALTER TABLE timers ADD COLUMN origin TEXT DEFAULT '[null, null]'")

    def _use_write_ahead_log(self) -> None:
        # Do not wait for the disk at each commit. Commits still survive a crash of the process, if not of the machine.
        self._db.execute("PRAGMA synchronous = NORMAL")
        for attempts_left in reversed(range(100)):
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError:
                if not attempts_left:
                    raise
                # Another process holds the lock, and this PRAGMA fails instead of waiting for it. An empty transaction
                # does wait, so run one before trying again.
                with self.transaction():
                    pass

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. An inner transaction that fails leaves the outer one intact."""
        inner = self._db.in_transaction
        self._db.execute("SAVEPOINT part" if inner else "BEGIN IMMEDIATE")
        try:
            yield
        except BaseException:
            for statement in ("ROLLBACK TO part", "RELEASE part") if inner else ("ROLLBACK",):
                self._db.execute(statement)
            raise
        self._db.execute("RELEASE part" if inner else "COMMIT")

    def get(self, kind: str, id_: str | None) -> Json | None:
        row = self._db.execute("SELECT body FROM records WHERE kind = ? AND id = ?", (kind, id_)).fetchone()
        return json.loads(row[0]) if row else None

    def load(self, kind: str, id_: str) -> Json:
        """Like `get`, for a record that must exist because another refers to it."""
        record = self.get(kind, id_)
        assert record is not None, f"{kind} has no {id_}"
        return record

    def put(self, kind: str, record: Json) -> Json:
        body = json.dumps(record)
        if row := self._row(kind, record["id"]):
            serial: int | None = row[0]
            if kind in self.on_change:
                self.on_change[kind](json.loads(row[1]), record)
            self._db.execute("UPDATE records SET body = ? WHERE serial = ?", (body, serial))
            self._db.execute("DELETE FROM keys WHERE serial = ?", (serial,))
        else:
            self.on_insert(kind, record)
            serial = self._db.execute(
                "INSERT INTO records VALUES (NULL, ?, ?, ?)", (kind, record["id"], body)
            ).lastrowid
        keys = [
            (f"{kind}.{field}", value, serial)
            for field in INDEXES.get(kind, ())
            if (values := record.get(field))
            for value in (values if isinstance(values, list) else [values])
        ]
        self._db.executemany("INSERT OR IGNORE INTO keys VALUES (?, ?, ?)", keys)
        return record

    def delete(self, kind: str, id_: str) -> None:
        if row := self._row(kind, id_):
            self.on_delete(kind, json.loads(row[1]))
            self._db.execute("DELETE FROM records WHERE serial = ?", row[:1])
            self._db.execute("DELETE FROM keys WHERE serial = ?", row[:1])

    def _row(self, kind: str, id_: str) -> tuple[int, str] | None:
        found = self._db.execute("SELECT serial, body FROM records WHERE kind = ? AND id = ?", (kind, id_))
        row: tuple[int, str] | None = found.fetchone()
        return row

    def all(self, kind: str) -> list[Json]:
        """Oldest first."""
        rows = self._db.execute("SELECT body FROM records WHERE kind = ? ORDER BY serial", (kind,))
        return [json.loads(body) for (body,) in rows]

    def find(self, kind: str, field: str, value: str, limit: int = -1) -> list[Json]:
        """The records whose indexed `field` is, or holds, `value`; oldest first."""
        assert field in INDEXES[kind]
        rows = self._db.execute(
            "SELECT body FROM keys JOIN records USING (serial) WHERE field = ? AND value = ?"
            " ORDER BY keys.serial LIMIT ?",
            (f"{kind}.{field}", value, limit),
        )
        return [json.loads(body) for (body,) in rows]

    def latest(self, kind: str, project_id: str, start_id: str | None, limit: int) -> list[Json]:
        """A project's records, from the last changed or from the one with `start_id`, to the least recently changed."""
        changed, own = _CHANGED[kind], f"WHERE kind = '{kind}' AND {_PROJECT} = ?"
        given: list[object] = [project_id]
        if start_id is not None:
            start = self._db.execute(f"SELECT {changed}, serial FROM records {own} AND id = ?", (project_id, start_id))
            if (place := start.fetchone()) is None:
                return []
            own, given = f"{own} AND ({changed}, serial) <= (?, ?)", [project_id, *place]
        query = f"SELECT body FROM records INDEXED BY latest_{kind} {own} ORDER BY {changed} DESC, serial DESC LIMIT ?"
        return [json.loads(body) for (body,) in self._db.execute(query, (*given, limit))]

    def first(self, kind: str, field: str, value: str) -> Json | None:
        return next(iter(self.find(kind, field, value, limit=1)), None)

    def add_timer(self, due: float, step: str, arguments: tuple[Any, ...], origin: tuple[Any, ...]) -> None:
        values = (due, step, json.dumps(arguments), json.dumps(origin))
        self._db.execute("INSERT INTO timers VALUES (NULL, ?, ?, ?, ?)", values)

    def pop_timer(self, now: float) -> tuple[float, str, list[Any], list[Any]] | None:
        row = self._db.execute("SELECT * FROM timers WHERE due <= ? ORDER BY due, serial LIMIT 1", (now,)).fetchone()
        if row is None:
            return None
        self._db.execute("DELETE FROM timers WHERE serial = ?", row[:1])
        return row[1], row[2], json.loads(row[3]), json.loads(row[4])

    def add_to_log(self, entry: tuple[Any, ...]) -> None:
        """Append to the log, dropping the oldest entry if it is full."""
        serial = self._db.execute("INSERT INTO log VALUES (NULL, ?)", (json.dumps(entry),)).lastrowid or 0
        if serial > LOG_LENGTH:
            self._db.execute("DELETE FROM log WHERE serial <= ?", (serial - LOG_LENGTH,))

    def read_log(self, after: int) -> list[tuple[int, list[Any]]]:
        rows = self._db.execute("SELECT serial, body FROM log WHERE serial > ? ORDER BY serial", (after,))
        return [(serial, json.loads(body)) for serial, body in rows]
