"""Long polls: requests that wait for something to happen.

A poll and the server tell each other two things, through the request's `state`.
"""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

from calor.api.errors import Fault

T = TypeVar("T")
HAS_WAITED = "has_waited"  # Set by a poll, whose duration says nothing about the server's speed.
STOPPING = "stopping"  # Set by the server: a future that is done once it begins to stop.


async def long_poll(request: Request, news: asyncio.Future[T]) -> T | None:
    """Wait for `news`. It is cancelled if the server stops, or if the client leaves, in which case this gives None."""
    state, gone = request.scope["state"], asyncio.create_task(_until_gone(request))
    state[HAS_WAITED] = True
    endings: list[asyncio.Future[Any]] = [news, gone, *filter(None, [state.get(STOPPING)])]
    try:
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        if news.done():
            return news.result()
        if gone.done():
            return None
        raise Fault(503, "The server is stopping", retry_after_s=1)
    finally:
        news.cancel()
        gone.cancel()


async def _until_gone(request: Request) -> None:
    with suppress(ClientDisconnect):
        async for _ in request.stream():
            pass
        await request.receive()  # After the body, the only message is that of the disconnection.
