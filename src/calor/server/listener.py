"""`--listen`: serving guests for as long as one command runs."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Iterator

import uvicorn

from calor.api.guests.dispatch import GuestGate
from calor.service.guests import Guests

_FINISH_REQUESTS_S = 2


def listen_on(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise OSError(f"Cannot listen on {host} port {port}: {str(error.strerror).partition(' (')[0]}") from None


class _Uvicorn(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The command handles Ctrl-C, so uvicorn must not.


class HttpListener:
    """Serves guests. The constructor binds the port, so a port in use is reported before any resource is created."""

    def __init__(self, host: str, port: int, public_url: str | None) -> None:
        self._socket = listen_on(host, port)
        url_host = f"[{host}]" if ":" in host else host
        self.url = public_url.rstrip("/") if public_url else f"http://{url_host}:{self._socket.getsockname()[1]}"

    def close(self) -> None:
        self._socket.close()

    @contextlib.asynccontextmanager
    async def serving(self, guests: Guests) -> AsyncIterator[None]:
        settings = uvicorn.Config(
            GuestGate(None, guests),
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_FINISH_REQUESTS_S,
        )
        server = _Uvicorn(settings)
        task = asyncio.create_task(server.serve([self._socket.dup()]))  # It closes its socket.
        try:
            yield
        finally:
            server.should_exit = True
            await task
