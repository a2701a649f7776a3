"""Encryption at rest. Whatever may hold a secret is stored as one sealed JSON document."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from calor.template.values import Json, Secret, Value

_SECRET = "\0secret"
_FORMAT = b"\x01"


class StoreError(Exception):
    """The stored state cannot be used as it is."""


def _encode(value: object) -> Json:
    if isinstance(value, Secret):
        return {_SECRET: value.value}
    raise TypeError(f"{value!r} cannot be stored")


def _decode(found: Json) -> Value:
    return Secret(found[_SECRET]) if _SECRET in found else found


_ENCODER = json.JSONEncoder(default=_encode, separators=(",", ":"), check_circular=False)


class Sealer:
    """A sealed document is: format byte, 4 bytes that name the key, 12 of nonce, and AES-256-GCM's output."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        """The first key seals; any of them opens."""
        self._ciphers = {hashlib.sha256(key).digest()[:4]: AESGCM(key) for key in keys}
        self._newest = next(iter(self._ciphers))

    @classmethod
    def from_file(cls, path: Path, may_create: bool) -> "Sealer":
        if may_create and not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(os.urandom(32).hex() + "\n")
                draft.flush()
                os.fsync(draft.fileno())
                with contextlib.suppress(FileExistsError):
                    os.link(draft.name, path)  # Whole or not at all, and never over another process's key.
        try:
            return cls([bytes.fromhex(line) for line in path.read_text().split()])
        except FileNotFoundError:
            raise StoreError(f"The key file {path} is missing, and the state cannot be read without it") from None
        except (ValueError, StopIteration):
            raise StoreError(f"{path} is not a key file: each line must be 64 hexadecimal digits") from None

    def seal(self, document: Value) -> bytes:
        nonce, text = os.urandom(12), _ENCODER.encode(document).encode()
        return _FORMAT + self._newest + nonce + self._ciphers[self._newest].encrypt(nonce, text, None)

    def open(self, sealed: bytes) -> Value:
        try:
            text = self._ciphers[bytes(sealed[1:5])].decrypt(sealed[5:17], sealed[17:], None)
        except (KeyError, InvalidTag):
            raise StoreError("The state was sealed with a key that is not in the key file, or is damaged") from None
        return json.loads(text, object_hook=_decode if b"\\u0000secret" in text else None)
