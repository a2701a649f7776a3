"""The ASGI application: what happens to every request before and after its handler."""

from __future__ import annotations

import inspect
import logging
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from starlette import routing
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from calor import __version__
from calor.api import openapi
from calor.api.access import authorize
from calor.api.answering import answer
from calor.api.bodies import read_limited
from calor.api.buffers import Buffers, holding_of
from calor.api.call import ApiCall, Placement, Service, in_this_process, reply
from calor.api.cfn.users import Users
from calor.api.errors import Fault, fault_for
from calor.api.guests.dispatch import GuestGate
from calor.api.heat.bodies import SIGNAL
from calor.api.route import NATIVE_PREFIX, Route
from calor.api.routes import ALL_ROUTES
from calor.api.streaming import DocumentStream
from calor.api.throttle import Throttle
from calor.cloud.errors import CloudError, Unavailable
from calor.service import versions
from calor.service.guests import Guests

if TYPE_CHECKING:
    from calor.api.fetching import Fetcher
    from calor.api.identity import Caller, Identity
    from calor.service.orchestrator import Orchestrator

log = logging.getLogger("calor.api")
REQUEST_ID = "X-OpenStack-Request-Id"
_INDEXES = {id(route): index for index, route in enumerate(ALL_ROUTES)}


@dataclass(frozen=True)
class _RequestIds:
    """Gives each request an id, in its reply's headers and in `scope["state"]["request_id"]`."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        id = scope.setdefault("state", {}).setdefault("request_id", f"req-{uuid.uuid4()}")

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).setdefault(REQUEST_ID, id)
            await send(message)

        return await self.app(scope, receive, stamped)


@dataclass(frozen=True)
class _Dispatcher:
    service: Service
    identity: Identity
    public_url: str | None
    max_body_bytes: int

    def base_url(self, request: Request) -> str:
        return (self.public_url or str(request.base_url)).rstrip("/")

    async def serve(self, route: Route, request: Request) -> Response:
        try:
            return await self._serve(route, request)
        except ClientDisconnect:
            return self.failure(Fault(400, "The request ended before its body did"))
        except Exception as error:
            if (fault := fault_for(error)) is None:
                id = request.state.request_id
                log.exception("%s %s met an internal error (%s)", route.method, route.path, id)
                fault = Fault(500, f"An internal error occurred. The server's log has it under {id}.")
            return self.failure(fault)

    async def serve_native(self, route: Route, request: Request) -> Response:
        """Serve one of calor's own routes, unless the client's version of calor does not suit the server's.

        A client that is not calor, such as a user's script, is checked only if it sends a version.
        """
        client, is_console = request.headers.get(versions.HEADER, ""), "X-Calor-Console" in request.headers
        is_checked = client or request.headers.get("User-Agent") == "calor"
        if is_checked and (problem := versions.mismatch(client, __version__, is_console=is_console)):
            response = await self._public_refusal(request) or self.failure(Fault(400, problem, "VersionMismatch"))
        else:
            response = await self.serve(route, request)
        response.headers[versions.HEADER] = __version__
        return response

    async def _admitted(self, request: Request) -> Caller | None:
        """Find who is calling, and charge the request to their project, or else to the client's address."""
        throttle = self.service.throttle
        if not (token := request.headers.get("X-Auth-Token")):
            throttle.admit_anonymous(request.scope)
            return None
        if caller := await throttle.check_token(request.scope, token, self.identity.caller):
            throttle.admit(caller.project_id)
        return caller

    async def _public_refusal(self, request: Request) -> Response | None:
        """Charge for a request that needs no login. A token matters only once the address has no allowance left."""
        try:
            self.service.throttle.admit_anonymous(request.scope)
        except Fault as refusal:
            with suppress(Fault, CloudError, Unavailable):
                if await self._admitted(request):
                    return None
            return self.failure(refusal)
        return None

    async def _serve(self, route: Route, request: Request) -> Response:
        if (caller := await self._admitted(request)) is None:
            raise Fault(401, "The request you have made requires authentication.")
        if not caller.may_send("orchestration", request.method, request.scope["path"], self.base_url(request)):
            raise Fault(401, "No access rule of this application credential allows the request.")
        authorize(caller, route.role, request.path_params)
        query = request.query_params
        if any("\0" in text for text in (request.scope["path"], *(value for _, value in query.multi_items()))):
            raise Fault(400, "The URL holds a NUL character")
        call = ApiCall(
            self.service,
            caller,
            self.base_url(request),
            request.path_params,
            query,
            request=request,
            client_has_left=request.is_disconnected,
        )
        raw, holding = b"", holding_of(request.scope)
        assert holding
        holding.owner = caller.project_id
        if route.body:
            most, limit = self.max_body_bytes, "max_request_bytes"
            if route.body is SIGNAL and call.installation.limits.signal_bytes < most:
                most, limit = call.installation.limits.signal_bytes, "signal_bytes"
            raw = await read_limited(request, most, limit)
        # A handler that is not async holds nothing while it waits for its thread.
        if inspect.iscoroutinefunction(route.handler) and not route.waits:
            await holding.reserve()
        work = partial(answer, _INDEXES[id(route)], raw)
        response = await self.service.place(call, work, holding, len(raw), route.may_restart)
        if isinstance(response, DocumentStream):
            holding.add_reply(sum(response.document.sizes), may_refuse=route.method == "GET")
        return response

    def failure(self, fault: Fault) -> Response:
        challenge = {"WWW-Authenticate": self.identity.www_authenticate} if fault.status == 401 else fault.headers
        return reply(fault.to_json(), fault.status, challenge)

    async def unrouted(self, request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        if refusal := await self._public_refusal(request):
            return refusal
        fault = Fault(error.status_code, f"{error.detail}: the API has no such route. See /openapi.json.")
        if error.status_code != 405:
            return self.failure(fault)
        matching = [each for each in request.app.routes if each.matches(request.scope)[0] is not routing.Match.NONE]
        allowed = sorted({method for each in matching for method in getattr(each, "methods", None) or ()})
        return reply(fault.to_json(), 405, {"Allow": ", ".join(allowed)})

    async def api_versions(self, request: Request) -> Response:
        links = [{"rel": "self", "href": f"{self.base_url(request)}/v1/"}]
        listed = {"versions": [{"id": "v1.0", "status": "CURRENT", "links": links}]}
        return await self._public_refusal(request) or reply(listed, 300)

    async def openapi(self, request: Request) -> Response:
        return await self._public_refusal(request) or reply(openapi.document(self.base_url(request)))


def create_app(
    orchestrator: Orchestrator,
    identity: Identity,
    fetcher: Fetcher,
    *,
    public_url: str | None = None,
    hidden_tags: Sequence[str] = ("hidden", "data-processing-cluster"),
    max_body_bytes: int = 16 * 1024 * 1024,
    extra_routes: Sequence[routing.BaseRoute] = (),
    place: Placement = in_this_process,
) -> Starlette:
    """Build the application. `public_url` is the root of links, without `/v1`; by default each request's own."""
    runtime = orchestrator.installation.runtime
    throttle = Throttle(orchestrator.installation.limits)
    service = Service(
        orchestrator, fetcher, hidden_tags, runtime.new_id(), runtime.now(), throttle, max_body_bytes, place
    )
    dispatcher = _Dispatcher(service, identity, public_url, max_body_bytes)

    def endpoint(route: Route) -> Callable[[Request], Awaitable[Response]]:
        return partial(dispatcher.serve_native if route.prefix == NATIVE_PREFIX else dispatcher.serve, route)

    routes = [
        *(
            routing.Route(each.prefix + each.path, endpoint(each), methods=[each.method], name=each.summary)
            for each in ALL_ROUTES
        ),
        *(routing.Route(path, dispatcher.api_versions) for path in ("/", "/versions", "/v1", "/v1/")),
        routing.Route("/openapi.json", dispatcher.openapi),
        *extra_routes,
    ]
    handlers = {HTTPException: dispatcher.unrouted}
    gate = Middleware(
        GuestGate, Guests(orchestrator.installation, orchestrator), Users(service, identity), max_body_bytes
    )
    layers = [Middleware(_RequestIds), Middleware(Buffers, orchestrator.installation.limits), gate]
    app = Starlette(routes=routes, middleware=layers, exception_handlers=handlers)
    app.router.redirect_slashes = False
    return app
