"""Reading a shared state's passphrase from a variable, a file or Barbican.

Errors do not repeat the source's name, since the passphrase itself may have been put there.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.service.decoding import to_text
from calor.store.sealing import StoreError

_LONGEST_BYTES = 10_000
_ID = re.compile(r"(?:.*/)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")


async def read_passphrase(key_from: str, cloud: Cloud | None) -> str:
    """`cloud` is needed for Barbican. White space around the passphrase is dropped, so all sources agree."""
    kind, _, source = key_from.partition(":")
    if kind == "env":
        is_name = re.fullmatch(r"[A-Z][A-Z0-9_]{0,30}", source)
        text, where = os.environ.get(source, ""), f"The variable {source}" if is_name else "The key's variable"
    elif kind == "file":
        text, where = _from_file(source), "The key file"
    else:
        assert cloud
        text, where = await _from_barbican(cloud, source), "The key's secret"
    if not text.strip():
        raise StoreError(
            f"{where} has no passphrase, and a shared state is encrypted with one. "
            "Set CALOR_STATE_KEY, or name a file or a Barbican secret with --state-key-from."
        )
    return text.strip()


def _from_file(path: str) -> str:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(_LONGEST_BYTES + 1)
        if len(data) > _LONGEST_BYTES:
            raise StoreError(f"The key file is longer than {_LONGEST_BYTES:,} bytes, so it is no passphrase")
        return to_text(data)
    except OSError as error:
        raise StoreError(f"Cannot read the key file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise StoreError("The key file is not text. Make one with `openssl rand -hex 32`.") from None


async def _from_barbican(cloud: Cloud, secret: str) -> str:
    """`secret` is a name, an id or a URL. Only the id is taken from a URL, so the token goes to no other host."""
    try:
        if not (id := _ID.fullmatch(secret)):
            # Barbican compares names with SQL's LIKE, so others may match too.
            listed = await cloud.call("key-manager", "GET", "/secrets", query={"name": secret, "limit": 100})
            found = [each["secret_ref"] for each in listed["secrets"] if each["name"] == secret]
            if len(found) != 1 or not (id := _ID.fullmatch(found[0])):
                raise StoreError(f"Barbican has {len(found) or 'no'} secrets of the key's name; give the id of one")
        kinds = (await cloud.call("key-manager", "GET", f"/secrets/{id[1]}")).get("content_types") or {}
        accept = {"Accept": kinds.get("default", "text/plain")}
        payload = (await cloud.exchange("key-manager", "GET", f"/secrets/{id[1]}/payload", headers=accept)).body
        return to_text(payload) if accept["Accept"].startswith("text/") else payload.hex()
    except (CloudError, Unavailable) as error:
        raise StoreError(f"Cannot read the state's key from Barbican: {error}") from None
