"""Keyed digests, which replace hidden values in names and columns. Without the key, a guess cannot be tested."""

from __future__ import annotations

import hashlib
import hmac
import os
from typing import TYPE_CHECKING

from calor.store import tables
from calor.store.connection import Duplicate
from calor.template.redaction import DERIVED

if TYPE_CHECKING:
    from calor.store.base import BaseStore

KEY_ID = "digests"


def keyed(key: bytes, purpose: str, sha256: str) -> str:
    """The input is a value's SHA-256, so that a stored plain digest can be keyed without knowing the value."""
    return hmac.digest(key, f"{purpose}\n{sha256}".encode(), "sha256").hex()


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class Digests:
    """Makes keyed digests.

    The key is an encrypted row, so every node has the same one, and it survives a key rotation, a backup and a move. It
    is created when first needed, and each process reads it once.
    """

    def __init__(self, store: BaseStore) -> None:
        self._store = store
        self._key: bytes | None = None
        self._last: tuple[str, bytes] | None = None  # a root's id, and its key

    def of_name(self, root_id: str, scope: str, text: str) -> str:
        """The digest that stands in for a secret name.

        It depends on `scope`, such as the project, so outsiders cannot test a guess by using that name in their own
        stack and comparing digests.
        """
        return keyed(self.key_of(root_id), f"name in {scope}", _sha256(text))

    def key_of(self, root_id: str) -> bytes:
        """A stack that was moved here keeps its key. With another, its groups' members would get new names."""
        if (last := self._last) is None or last[0] != root_id:
            with self._store.transaction() as connection:
                body = connection.scalar(tables.KEY, {"id": tables.digest_key_id(root_id)})
            own = bytes.fromhex(self._store.sealer.open(body)["key"]) if body else None
            last = self._last = root_id, own or self._stored_key() or self._new_key()
        return last[1]

    def of_server(self, server_id: str) -> str:
        """The value of a deployment's `server_id` column, if its server's id is hidden."""
        return DERIVED + keyed(self._stored_key() or self._new_key(), "server", _sha256(server_id))

    def of_drafts(self, user_id: str) -> str:
        """The key with which the console encrypts a user's unsent forms in their browser."""
        return keyed(self._stored_key() or self._new_key(), "console drafts", _sha256(user_id))

    def are_in_use(self) -> bool:
        return self._stored_key() is not None

    def _stored_key(self) -> bytes | None:
        if self._key is None:
            with self._store.transaction() as connection:
                if body := connection.scalar(tables.KEY, {"id": KEY_ID}):
                    self._key = bytes.fromhex(self._store.sealer.open(body)["key"])
        return self._key

    def _new_key(self) -> bytes:
        store, key = self._store, os.urandom(32)
        try:
            with store.transaction(writes=True) as connection:
                connection.insert(tables.keys, [{"id": KEY_ID, "body": store.sealer.seal({"key": key.hex()})}])
        except Duplicate:  # Another process or thread stored a key first, so use that one.
            return self._stored_key() or self._new_key()
        self._key = key
        return key
