"""Objects as the rows of one table in PostgreSQL."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import Any

from psycopg import OperationalError, errors

from calor.store import postgres
from calor.store.connection import DatabaseError
from calor.store.sealing import StoreError
from calor.store.shared.objects import Found, Transient

# Two sessions that create a table at once can both find it missing, so they take turns.
_TURN = "SELECT pg_advisory_xact_lock(hashtext('calor_state'))"
_EXISTS = "SELECT 1 WHERE to_regclass('calor_state') IS NOT NULL"
_CREATE = (
    "CREATE TABLE IF NOT EXISTS calor_state "
    '(name text COLLATE "C" PRIMARY KEY, body bytea NOT NULL, written_at timestamptz NOT NULL)'
)
_INSERT = "INSERT INTO calor_state VALUES (:name, :body, now()) ON CONFLICT (name) DO"
_GET = "SELECT body, extract(epoch FROM now() - written_at) AS age FROM calor_state WHERE name = :name"
_NAMES = "SELECT name FROM calor_state WHERE name >= :prefix AND name < :prefix || chr(127)"  # Names are ASCII.


class Postgres:
    def __init__(self, url: str) -> None:
        self._database, self._has_connected = postgres.Postgres(url), False

    def _run(self, statements: Sequence[str], given: dict[str, Any], is_read: bool) -> list[Any]:
        try:
            with self._database.transaction(writes=True) as connection:
                self._has_connected = True
                return [connection.execute(each, given) for each in statements][-1]
        except DatabaseError as error:
            if is_read and isinstance(error.cause, errors.UndefinedTable):
                return []
            # libpq gives a refused login no code of its own. Repeating one could lock the account.
            is_lost = isinstance(error.cause, OperationalError) or error.is_lost
            said = " ".join(str(error).split())
            raise (Transient if is_lost and self._has_connected else StoreError)(said) from None

    async def _send(self, *statements: str, is_read: bool = False, **given: Any) -> list[Any]:
        return await asyncio.to_thread(self._run, statements, given, is_read)

    async def prepare(self) -> None:
        # Look first, since a user may be allowed to use the table but not to create one.
        if not await self._send(_EXISTS):
            await self._send(_TURN, _CREATE)

    async def get(self, name: str) -> Found | None:
        rows = await self._send(_GET, is_read=True, name=name)
        return next((Found(bytes(body), float(age)) for body, age in rows), None)

    async def put(self, name: str, body: bytes) -> None:
        await self._send(f"{_INSERT} UPDATE SET body = excluded.body, written_at = now()", name=name, body=body)

    async def create(self, name: str, body: bytes) -> bool:
        return bool(await self._send(f"{_INSERT} NOTHING RETURNING 1", name=name, body=body))

    async def delete(self, name: str) -> None:
        await self._send("DELETE FROM calor_state WHERE name = :name", name=name)

    async def names(self, prefix: str) -> list[str]:
        return [name for (name,) in await self._send(_NAMES, is_read=True, prefix=prefix)]

    async def close(self) -> None:
        self._database.close()
