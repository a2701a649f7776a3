"""A read-only view of a cloud that caches every answer."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Mapping
from functools import partial
from typing import Any, TypeVar

from calor.cloud.client import Cloud, Documents
from calor.cloud.errors import Unavailable
from calor.cloud.features import Offer
from calor.cloud.login import Session
from calor.cloud.transport import Received

T = TypeVar("T")


class Survey(Cloud):
    """Sends each distinct read once, and refuses writes. Answers never expire, so use it for one comparison only."""

    prefers_lists = True

    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud.login, cloud.transport, cloud.runtime)
        self._cloud, self._asked = cloud, dict[Hashable, asyncio.Task[Any]]()
        self.documents: Documents = {}

    async def document(
        self, key: Hashable, read: Callable[[], Awaitable[dict[str, Any] | None]]
    ) -> dict[str, Any] | None:
        found = self.documents.get(key) or await read()
        if found:
            self.documents[key] = found
        return found

    async def _once(self, key: Hashable, ask: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if key not in self._asked:
            self._asked[key] = asyncio.create_task(ask())
        answer: T = await self._asked[key]
        return answer

    async def session(self, rejected: Session | None = None) -> Session:
        return await self._cloud.session(rejected)

    async def offer(self, service: str) -> Offer:
        return await self._cloud.offer(service)

    async def exchange(
        self,
        service: str,
        method: str,
        path: str,
        payload: bytes = b"",
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Received:
        if method not in ("GET", "HEAD"):
            raise Unavailable(f"Comparing it takes a {method} request, which might change something")
        send = partial(self._cloud.exchange, service, method, path, payload, query=query, headers=headers)
        return await self._once(repr((service, method, path, payload, query, headers)), send)
