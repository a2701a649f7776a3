"""Objects in a container of Swift, or of Ceph's RADOS Gateway."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping
from urllib.parse import quote

from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, NotFound, Unavailable
from calor.cloud.transport import Received
from calor.store.sealing import StoreError
from calor.store.shared.objects import Found, Transient, age_in

_PASSING = (408, 422, 429, 498)  # 422 is a body that was damaged on its way, and 498 is Swift's rate limit.
_ABSENT, _TAKEN = 404, 412


class Swift:
    def __init__(self, cloud: Cloud, container: str, prefix: str = "") -> None:
        self._cloud, self._container, self._prefix = cloud, f"/{quote(container, safe='')}", prefix

    async def _send(
        self,
        method: str,
        name: str | None,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, str] | None = None,
        expected: Collection[int] = (),
    ) -> Received | None:
        """Send a request about an object, or about the container if `name` is None. An `expected` error gives None."""
        path = self._container if name is None else f"{self._container}/{quote(self._prefix + name)}"
        try:
            return await self._cloud.exchange("object-store", method, path, body, query=query, headers=headers)
        except CloudError as error:
            if error.status in expected and (error.status != _ABSENT or isinstance(error, NotFound)):
                return None
            raise (Transient if error.outcome_is_unknown or error.status in _PASSING else StoreError)(error) from None
        except Unavailable as error:
            raise StoreError(error) from None

    async def prepare(self) -> None:
        # Look first, since a user may be allowed to write into a container but not to make one.
        if await self._send("GET", None, query={"limit": "1"}, expected=[_ABSENT]) is None:
            await self._send("PUT", None)

    async def get(self, name: str) -> Found | None:
        # Without X-Newest, Swift answers from the first replica that it asks, which may lack the latest write.
        headers = {"X-Newest": "true", "Cache-Control": "no-cache"}
        reply = await self._send("GET", name, headers=headers, expected=[_ABSENT])
        return Found(reply.body, age_in(reply.headers)) if reply else None

    async def put(self, name: str, body: bytes) -> None:
        await self._send("PUT", name, body, _described(body))

    async def create(self, name: str, body: bytes) -> bool:
        reply = await self._send("PUT", name, body, {**_described(body), "If-None-Match": "*"}, expected=[_TAKEN])
        return reply is not None and reply.status != 202  # 202 means that a later write of the same name has won.

    async def delete(self, name: str) -> None:
        await self._send("DELETE", name, expected=[_ABSENT])

    async def names(self, prefix: str) -> list[str]:
        found: list[str] = []
        while True:
            # An operator can lower the size of a page, so only an empty one ends the list.
            query = {"format": "json", "prefix": self._prefix + prefix, **({"marker": found[-1]} if found else {})}
            reply = await self._send("GET", None, query=query, expected=[_ABSENT])
            if not (page := json.loads(reply.body) if reply and reply.body else []):
                return [name.removeprefix(self._prefix) for name in found]
            found += [each["name"] for each in page]

    async def close(self) -> None:
        await self._cloud.close()


def _described(body: bytes) -> dict[str, str]:
    return {"Content-Type": "application/octet-stream", "ETag": hashlib.md5(body, usedforsecurity=False).hexdigest()}
