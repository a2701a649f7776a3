"""The key that encrypts a shared state. It is random, and is stored encrypted with the team's passphrase."""

from __future__ import annotations

import hashlib
import os
import unicodedata

import msgspec
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap

from calor.store.sealing import StoreError
from calor.store.shared.envelope import Damaged

FORMAT = 1
HEADER = "calor.json"


class Header(msgspec.Struct, frozen=True):
    format: int
    salt: bytes = b""
    key: bytes = b""
    check: bytes = b""  # tells a damaged header from a wrong passphrase

    @classmethod
    def new(cls, passphrase: str) -> Header:
        salt = os.urandom(16)
        key = aes_key_wrap(_stretched(passphrase, salt), os.urandom(32))
        return cls(FORMAT, salt, key, _check(salt, key))

    @classmethod
    def from_bytes(cls, body: bytes, label: str) -> Header:
        try:
            header = msgspec.json.decode(body, type=cls)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            header = None
        if header and header.format > FORMAT:
            raise newer_calor(label)
        if header is None or header.check != _check(header.salt, header.key):
            error = Damaged(label, HEADER)
            raise StoreError(f"{error} Delete that object, and calor will write it again from its copy.")
        return header

    def unlock(self, passphrase: str, label: str) -> bytes:
        try:
            return aes_key_unwrap(_stretched(passphrase, self.salt), self.key)
        except InvalidUnwrap:
            raise StoreError(f"The key is not the one that the state in {label} was made with.") from None


def newer_calor(label: str) -> StoreError:
    return StoreError(f"The state in {label} was written by a newer calor, and has been left as it is; upgrade calor.")


def _check(salt: bytes, key: bytes) -> bytes:
    return hashlib.sha256(salt + key).digest()[:9]


def _stretched(passphrase: str, salt: bytes) -> bytes:
    # Systems differ in how they encode an accented letter.
    text = unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")
    return hashlib.scrypt(text, salt=salt, n=2**15, r=8, p=1, maxmem=2**26, dklen=32)
