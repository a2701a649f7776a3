"""Routing guests' and CloudFormation requests separately, so that a guest's token never reaches users' routes."""

from __future__ import annotations

from collections.abc import Awaitable

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

from calor.api.cfn.endpoint import CfnEndpoint
from calor.api.cfn.users import Users
from calor.api.guests.admission import Admission
from calor.api.guests.identity import IdentityRoutes
from calor.api.guests.routes import SIGNAL_BYTES, Handler, TokenRoutes, answered
from calor.api.throttle import Throttle
from calor.service.guests import Denied, Guests
from calor.types.guests import IDENTITY_PATH, TOKEN_PREFIX


async def _deny(request: Request) -> Response:
    raise Denied


def _is_for_guests(scope: Scope) -> bool:
    if scope["path"] in ("/v1", "/v1/") and (scope["method"] == "POST" or b"Action=" in scope["query_string"]):
        return True
    is_under = f"{scope['path']}/".startswith(("/cfn/", f"{IDENTITY_PATH}/"))
    return is_under or Headers(scope=scope).get("x-auth-token", "").startswith(TOKEN_PREFIX)


class GuestGate:
    """ASGI middleware that serves guests, and passes other requests to `app`. Without an `app` it denies those."""

    def __init__(
        self, app: ASGIApp | None, guests: Guests, users: Users | None = None, max_body_bytes: int = SIGNAL_BYTES
    ) -> None:
        base_url = guests.installation.guest_urls.base if guests.installation.guest_urls else ""
        self._admission = Admission(guests, users.service.throttle if users else Throttle(guests.installation.limits))
        parts = (
            CfnEndpoint(guests, self._admission, base_url, users, max_body_bytes),
            TokenRoutes(guests, self._admission),
            IdentityRoutes(guests, self._admission, base_url),
        )
        self._app, self._routes = app, [route for part in parts for route in part.routes()]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app and (scope["type"] != "http" or not _is_for_guests(scope)):
            return await self._app(scope, receive, send)
        response = await self._answer(Request(scope, receive))
        return await response(scope, receive, send)

    def _answer(self, request: Request) -> Awaitable[Response]:
        """Call the route's endpoint directly. Each handles its own errors, and needs none of Starlette's layers."""
        scope, path = request.scope, request.scope["path"]
        for route in self._routes:
            if route.path_regex.match(path) and (found := route.matches(scope))[0] is Match.FULL:
                scope.update(found[1], route=route)
                endpoint: Handler = route.endpoint
                return endpoint(request)
        return answered(self._admission, _deny, request)
