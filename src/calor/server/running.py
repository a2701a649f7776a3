"""Running the HTTP server until a signal stops it."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import signal
import socket
import sys
from collections.abc import Callable, Iterator

import uvicorn
import uvloop
from starlette.types import Receive, Scope, Send

from calor.api.polling import STOPPING
from calor.server import logs
from calor.server.assembly import Assembly, assembled
from calor.server.collector import collect_when_quiet
from calor.server.config import Config, Server
from calor.server.installing import SWITCH_INTERVAL_S
from calor.server.listener import listen_on
from calor.server.tls import check_tls

log = logging.getLogger("calor.server")
_FINISH_REQUESTS_S = 10


def own_url(server: Server, port: int) -> str:
    host = f"[{server.host}]" if ":" in server.host else server.host
    return server.public_url or f"{'https' if server.tls_cert else 'http'}://{host}:{port}"


def serve(config: Config, sandbox: bool, on_ready: Callable[[str, Assembly], None], profile: str | None = None) -> None:
    """Returns after SIGTERM or SIGINT, with every operation stopped where the next start resumes it."""
    server = config.server
    check_tls(server)
    listener = listen_on(server.host, server.port)
    logs.configure(server.log_level)
    with listener:
        uvloop.run(_run(config, sandbox, profile, listener, on_ready))
    log.info("stopped")


class _Uvicorn(uvicorn.Server):
    on_ready: Callable[[], None]
    stopping: asyncio.Future[None]

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.stopping.set_result(None)  # End the long polls, or uvicorn would wait for them.
        await super().shutdown(sockets)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn's own version raises the signal again afterwards, which would end the process before the engine has
        # stopped.
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.handle_exit, number, None)
        yield


async def _run(
    config: Config,
    sandbox: bool,
    profile: str | None,
    listener: socket.socket,
    on_ready: Callable[[str, Assembly], None],
) -> None:
    server, url = config.server, own_url(config.server, listener.getsockname()[1])
    stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    async with assembled(config, url, sandbox, profile) as assembly:

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            scope.setdefault("state", {})[STOPPING] = stopping
            await assembly.app(scope, receive, send)

        settings = uvicorn.Config(
            app,
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=bool(server.trusted_proxies),
            forwarded_allow_ips=list(server.trusted_proxies),
            ssl_certfile=server.tls_cert or None,
            ssl_keyfile=server.tls_key or None,
            # Longer than proxies' and clients' keep-alive, so that none sends a request on a connection that is
            # closing.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_FINISH_REQUESTS_S,
        )

        def ready() -> None:
            sys.setswitchinterval(SWITCH_INTERVAL_S)
            log.info("ready", extra={"url": url})
            on_ready(url, assembly)

        running = _Uvicorn(settings)
        running.on_ready, running.stopping = ready, stopping
        collector = asyncio.create_task(collect_when_quiet())
        try:
            await running.serve([listener])
        finally:
            collector.cancel()
