"""The outermost ASGI layer: health, metrics, the access log and, if there is one, the sandbox."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass
from functools import cached_property

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from calor.api.errors import Fault
from calor.api.polling import HAS_WAITED
from calor.api.throttle import Throttle
from calor.engine.installation import Installation
from calor.server import logs
from calor.server.metrics import Metrics
from calor.service.batching import Batcher
from calor.store.sealing import StoreError

log = logging.getLogger("calor.access")
SANDBOX_PREFIX = "/sandbox"
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}


@dataclass(frozen=True)
class Front:
    api: ASGIApp
    installation: Installation
    metrics: Metrics
    shows_metrics: bool
    sandbox: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if self.sandbox and path.startswith(f"{SANDBOX_PREFIX}/"):
            await self.sandbox(scope, receive, send)
        elif path == "/healthz":
            await (await self._health())(scope, receive, send)
        elif path == "/metrics" and self.shows_metrics:
            await self._exposition(scope)(scope, receive, send)
        else:
            await self._observed(scope, receive, send)

    @cached_property
    def _throttle(self) -> Throttle:
        return Throttle(self.installation.limits)

    @cached_property
    def _probes(self) -> Batcher[str, object]:
        """Probes share their reads. None is refused, or a flood through a load balancer could fail its own check."""
        store = self.installation.store
        return Batcher(self.installation.runtime, lambda _: {"": store.get(store.stacks, "")})

    def _exposition(self, scope: Scope) -> Response:
        try:
            self._throttle.admit_anonymous(scope)
        except Fault as refusal:
            return JSONResponse(refusal.to_json(), refusal.status, refusal.headers)
        return Response(self.metrics.exposition(), media_type="text/plain; version=0.0.4")

    async def _health(self) -> Response:
        try:
            await self._probes.get("")
        except StoreError:
            return JSONResponse({"status": "the state cannot be read"}, 503)
        return JSONResponse({"status": "ok"})

    async def _observed(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, start = time.monotonic(), {"status": 500, "headers": ()}
        scope.setdefault("state", {})  # Inner layers may copy the scope, but they share this.

        async def watch(message: Message) -> None:
            if message["type"] == "http.response.start":
                start.update(message)
            await send(message)

        try:
            await self.api(scope, receive, watch)
        finally:
            self._record(scope, start, time.monotonic() - began)

    def _record(self, scope: Scope, start: Message, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        route, has_waited = getattr(scope.get("route"), "path", "other"), HAS_WAITED in scope["state"]
        self.metrics.request(method, route, start["status"], None if has_waited else seconds)
        fields = {
            "method": method,
            "path": scope["path"][:500],
            "status": start["status"],
            "ms": round(seconds * 1000, 1),
            "client": (scope.get("client") or [None])[0],
            "request_id": dict(start.get("headers", ())).get(b"x-openstack-request-id", b"").decode("latin1"),
        }
        # Every open page of the console polls all day.
        logs.write(log, logging.DEBUG if has_waited and start["status"] == 200 else logging.INFO, "request", fields)
