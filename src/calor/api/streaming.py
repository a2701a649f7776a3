"""Sending a large reply a part at a time, while other requests are served."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from calor.api.encoding import Document, batches

_WHOLE_BYTES = 1024 * 1024  # A reply up to this size is sent in one piece.
_STALLED_S = 60
_STALLED_DELETE_S = 3600  # An abandoned stack's export cannot be asked for again.
# `send` waits only for a slow client, so a fast one would keep the event loop busy. This allows up to 2 Gbit/s.
_PAUSE_S = 0.001


class Stream(Response):
    """A reply whose chunks have these `sizes`, and are sent in this `order`. `fetch` returns some of them by index."""

    def __init__(
        self,
        sizes: Sequence[int],
        order: Sequence[int],
        fetch: Callable[[list[int]], Awaitable[list[bytes]]],
        status: int,
        media_type: str = "application/json",
    ) -> None:
        length = sum(sizes[index] for index in order)
        super().__init__(None, status, {"Content-Length": str(length)}, media_type)
        self._sizes, self._order, self._fetch = sizes, order, fetch

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        stalled_s = _STALLED_DELETE_S if request.method == "DELETE" else _STALLED_S
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        # Returning before the end makes the server close the connection, so the client knows that the reply is cut.
        with suppress(TimeoutError, ConnectionError):
            for batch in batches(self._order, self._sizes):
                part = b"".join(await self._fetch(batch))
                async with asyncio.timeout(stalled_s):
                    await send({"type": "http.response.body", "body": part, "more_body": True})
                await asyncio.sleep(_PAUSE_S)
                if await request.is_disconnected():
                    return
            await send({"type": "http.response.body"})


class DocumentStream(Stream):
    def __init__(self, document: Document, status: int) -> None:
        async def fetch(indexes: list[int]) -> list[bytes]:
            return [document.chunks[index] for index in indexes]

        super().__init__(document.sizes, document.order, fetch, status)
        self.document = document


def response_of(document: Document, status: int) -> Response:
    if sum(len(document.chunks[index]) for index in document.order) > _WHOLE_BYTES:
        return DocumentStream(document, status)
    return Response(document.joined(), status, media_type="application/json")
