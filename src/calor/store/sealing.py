"""Encryption at rest. Whatever may hold a secret is stored as one sealed (encrypted) JSON document."""

import contextlib
import hashlib
import os
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from calor.store.documents import from_text, has_parts, to_text
from calor.store.private_files import remove_drafts, write_private
from calor.template.values import Json, Value

_WHOLE, _WITH_PARTS = b"\x01", b"\x02"  # the formats
HEAD_BYTES = 17  # the format, the key's name and the nonce


class StoreError(Exception):
    """The stored state cannot be used as it is."""


def refers_to_parts(sealed: bytes) -> bool:
    return sealed.startswith(_WITH_PARTS)


def _associated(format: bytes) -> bytes | None:
    """What is authenticated along with a text. A process that knows nothing of parts then fails to decrypt it.

    Such a process may still run while another migrates the state. It would take references for values, and store them.
    """
    return _WITH_PARTS if format == _WITH_PARTS else None


def read_keys(path: Path) -> list[bytes]:
    try:
        keys = [bytes.fromhex(line) for line in path.read_text().split()]
    except FileNotFoundError:
        raise StoreError(f"The key file {path} is missing, and the state cannot be read without it") from None
    except ValueError:
        keys = []
    if not keys or any(len(key) != 32 for key in keys):
        raise StoreError(f"{path} is not a key file: each line must be 64 hexadecimal digits")
    return keys


def write_keys(path: Path, keys: Sequence[bytes], *, overwrite: bool = True) -> None:
    """Write the key file atomically and durably, since whatever is sealed next is lost without it."""
    write_private(path, "".join(f"{key.hex()}\n" for key in keys).encode(), overwrite=overwrite)


class Sealer:
    """A sealed document is: format byte, 4 bytes that name the key, 12 of nonce, and AES-256-GCM's output."""

    def __init__(self, keys: Sequence[bytes], path: Path | None = None) -> None:
        """The first key encrypts, and any of them decrypts. The file at `path` is read again whenever it changes."""
        self._ciphers: dict[bytes, AESGCM] = {}
        self._path, self._seen, self._reading = path, (0, 0, 0), threading.Lock()
        self._take(keys)

    @classmethod
    def from_file(cls, path: Path, may_create: bool) -> "Sealer":
        remove_drafts(path)
        if may_create and not path.exists():
            write_keys(path, [os.urandom(32)], overwrite=False)
        return cls(read_keys(path), path)

    def _take(self, keys: Sequence[bytes]) -> None:
        # Retired keys stay in memory, for rows that were encrypted or read just before a rotation.
        ciphers = {hashlib.sha256(key).digest()[:4]: AESGCM(key) for key in keys}
        self._ciphers |= ciphers
        self._newest = next(iter(ciphers))

    def _follow_file(self) -> None:
        if self._path:
            with self._reading, contextlib.suppress(OSError, StoreError):  # The keys already read still work.
                found = self._path.stat()
                if (version := (found.st_ino, found.st_mtime_ns, found.st_size)) != self._seen:
                    self._take(read_keys(self._path))
                    self._seen = version

    def encrypt(self, text: bytes) -> bytes:
        format, nonce, name = _WITH_PARTS if has_parts(text) else _WHOLE, os.urandom(12), self._newest
        return format + name + nonce + self._ciphers[name].encrypt(nonce, text, _associated(format))

    def decrypt(self, sealed: bytes) -> bytes:
        if (name := bytes(sealed[1:5])) not in self._ciphers:
            self._follow_file()
        try:
            return self._ciphers[name].decrypt(sealed[5:HEAD_BYTES], sealed[HEAD_BYTES:], _associated(sealed[:1]))
        except (KeyError, InvalidTag):
            raise StoreError("The state was sealed with a key that is not in the key file, or is damaged") from None

    def seal(self, document: Value) -> bytes:
        return self.encrypt(to_text(document))

    def open(self, sealed: bytes) -> Value:
        return from_text(self.decrypt(sealed))

    def renewed(self, sealed: bytes) -> bytes:
        """A document sealed with the newest key; the very same object if it already was."""
        return sealed if sealed[1:5] == self._newest else self.encrypt(self.decrypt(sealed))

    def renew(self, rows: Iterable[Json] = ()) -> None:
        """Switch to the key file's newest key, and encrypt with it any `rows` that were prepared under an older one."""
        self._follow_file()
        for row in rows:
            if "body" in row:
                row["body"] = self.renewed(row["body"])
