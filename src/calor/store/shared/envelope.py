"""The form of a stored object: MessagePack, compressed with zlib, and encrypted with AES-256-GCM."""

from __future__ import annotations

import os
import zlib
from typing import Any

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from calor.store.sealing import StoreError

_NONCE_BYTES = 12


class Damaged(StoreError):
    """An object of the state is missing, or is not as it was written."""

    def __init__(self, label: str, name: str, is_missing: bool = False) -> None:
        advice = " `calor state repair` builds it again." if name.startswith(("index/", "settings/")) else ""
        fault = "is missing" if is_missing else "was altered"
        super().__init__(f"The state in {label} is damaged: {name} {fault}.{advice}")
        self.name = name


class Envelope:
    """An object's name is part of what is authenticated, so that one cannot pass for another."""

    def __init__(self, key: bytes, label: str) -> None:
        self._cipher, self._label = AESGCM(key), label

    def seal(self, name: str, value: object) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, zlib.compress(msgspec.msgpack.encode(value), 1), name.encode())

    def open(self, name: str, body: bytes, kind: Any = Any) -> Any:
        try:
            packed = self._cipher.decrypt(body[:_NONCE_BYTES], body[_NONCE_BYTES:], name.encode())
        except (InvalidTag, ValueError):
            raise Damaged(self._label, name) from None
        return msgspec.msgpack.decode(zlib.decompress(packed), type=kind)
