"""Routing guests' and CloudFormation requests separately, so that a guest's token never reaches users' routes."""

from __future__ import annotations

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

from calor.api.cfn.endpoint import CfnEndpoint
from calor.api.cfn.users import Users
from calor.api.guests.identity import IdentityRoutes
from calor.api.guests.routes import SIGNAL_BYTES, TokenRoutes, answered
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
        parts = (
            CfnEndpoint(guests, base_url, users, max_body_bytes),
            TokenRoutes(guests),
            IdentityRoutes(guests, base_url),
        )
        self._app, self._routes = app, [route for part in parts for route in part.routes()]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app and (scope["type"] != "http" or not _is_for_guests(scope)):
            return await self._app(scope, receive, send)
        for route in self._routes:
            match, found = route.matches(scope)
            if match is Match.FULL:
                scope.update(found, route=route)
                return await route.handle(scope, receive, send)
        return await (await answered(_deny, Request(scope, receive)))(scope, receive, send)
