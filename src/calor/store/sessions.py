"""What a server stores about the console's sessions. Every method blocks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from calor.store import tables
from calor.store.base import BaseStore

# "ended" marks a session that was ended early. "unrevoked" has tokens that Keystone has yet to revoke. "long" has a
# token that does not fit in a cookie.
Kind = Literal["ended", "unrevoked", "long"]
_PREFIX = "console "


@dataclass(frozen=True)
class SessionRow:
    kind: Kind
    name: str
    expires_at: float
    tokens: Sequence[str] = ()


def _id(kind: Kind, name: str = "") -> str:
    return f"{_PREFIX}{kind} {name}"


def put(store: BaseStore, rows: Sequence[SessionRow]) -> None:
    with store.transaction(writes=True) as connection:
        sealed = [{"id": _id(row.kind, row.name), "body": store.sealer.seal(row)} for row in rows]
        connection.insert(tables.keys, sealed, overwrite=True)


def get(store: BaseStore, kind: Kind, name: str) -> SessionRow | None:
    with store.transaction() as connection:
        body = connection.scalar(tables.KEY, {"id": _id(kind, name)})
    return SessionRow(**store.sealer.open(body)) if body else None


def names(store: BaseStore, kind: Kind) -> set[str]:
    """This decrypts nothing, so it is cheap enough to call every second."""
    with store.transaction() as connection:
        ids = connection.scalars("SELECT id FROM keys WHERE id LIKE :pattern", {"pattern": f"{_id(kind)}%"})
        return {id.removeprefix(_id(kind)) for id in ids}


def of_kind(store: BaseStore, kind: Kind) -> list[SessionRow]:
    return _found(store, _id(kind))


def drop(store: BaseStore, rows: Sequence[SessionRow]) -> None:
    for row in rows:  # One at a time, so that two nodes cannot deadlock over the same rows.
        with store.transaction(writes=True) as connection:
            connection.delete(tables.keys, id=_id(row.kind, row.name))


def drop_expired(store: BaseStore, before: float) -> None:
    drop(store, [row for row in _found(store, _PREFIX) if row.expires_at < before])


def tokens_at_work(store: BaseStore) -> set[str]:
    """The users' tokens that running operations depend on, because Keystone has made no trust to take their place."""
    running = "SELECT root_id FROM operations WHERE NOT is_done"
    found = store.find(store.delegations, f"SELECT * FROM delegations WHERE id IN ({running})")
    untrusted = (each.details for each in found if not each.details.get("trust"))
    return {login["token"] for each in untrusted for login in (each.get("session"), each.get("outsider")) if login}


def _found(store: BaseStore, prefix: str) -> list[SessionRow]:
    with store.transaction() as connection:
        bodies = connection.scalars("SELECT body FROM keys WHERE id LIKE :pattern", {"pattern": f"{prefix}%"})
    return [SessionRow(**store.sealer.open(body)) for body in bodies]
