"""The console's routes. It stores nothing: its pages call calor's own API with the session's token."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Annotated, TypedDict

from msgspec import Meta
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from calor import __version__
from calor.api.access import Role, holds
from calor.api.bodies import Body, read_limited
from calor.api.call import reply
from calor.api.errors import Fault, fault_for
from calor.api.identity import Identity
from calor.cloud.errors import CloudError, Unavailable
from calor.console import assets, guards
from calor.console.keystone import Keystone
from calor.console.sessions import Session, Sessions
from calor.service import versions
from calor.store.sealing import Sealer

log = logging.getLogger("calor.console")
PREFIX = "/console"
_MOST_BYTES = 32 * 1024
_ENDED = "Your session has ended. Log in again."
_Text = Annotated[str, Meta(min_length=1, max_length=4096)]


class _Login(TypedDict):
    user: _Text
    password: _Text
    domain: _Text
    project: Annotated[str, Meta(max_length=4096)]


class _ProjectSwitch(TypedDict):
    project_id: _Text


_LOGIN, _SWITCH = Body(_Login), Body(_ProjectSwitch)


async def _refusal(request: Request, error: Exception) -> Response:
    fault = fault_for(error) or Fault(400, "The request ended before its body did")
    return reply(fault.to_json(), fault.status)


class _Relay:
    """Forwards a request to the route of the same name under /calor/v1, adding the session's token."""

    def __init__(self, api: ASGIApp, session_of: Callable[[Request], Session]) -> None:
        self._api, self._session_of = api, session_of

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        session, asked = self._session_of(Request(scope)), scope["path_params"]
        # A tab may still show one project after another tab has switched the session to a second. For an administrator
        # the API would accept that mismatch, so the stale tab could change the wrong stack.
        if asked["project_id"] != session.project_id:
            raise Fault(409, f"Another tab has moved this session to the project {session.project}. Reload the page.")
        headers = [(name, value) for name, value in scope["headers"] if name not in (b"cookie", b"x-auth-token")]
        path = f"/calor/v1/{session.project_id}/{asked['rest']}"
        inner = {**scope, "path": path, "headers": [*headers, (b"x-auth-token", session.token.encode())]}
        await self._api({**inner, "path_params": {}}, receive, send)


class Console:
    """ASGI middleware that serves /console, and passes every other request on to the API."""

    def __init__(self, api: ASGIApp, identity: Identity, sealer: Sealer, public_url: str) -> None:
        self._api, self._identity, self._public_url = api, identity, public_url
        self._keystone = Keystone(identity.account.transport, identity.account.auth_url)
        self._sessions = Sessions(sealer, identity.runtime.now, public_url.lower().startswith("https:"))
        by_method = {"GET": self._show, "POST": self._log_in, "PUT": self._switch, "DELETE": self._log_out}
        routes = [
            *(Route(f"{PREFIX}/session", handler, methods=[method]) for method, handler in by_method.items()),
            Route(PREFIX + "/api/{project_id}/{rest:path}", _Relay(api, self._session_of)),
            *assets.routes(PREFIX),
        ]
        foreseen = (Fault, CloudError, Unavailable, ClientDisconnect)
        self._app = Starlette(routes=routes, exception_handlers=dict.fromkeys(foreseen, _refusal))
        self._app.router.redirect_slashes = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if path != PREFIX and not path.startswith(f"{PREFIX}/"):
            return await self._api(scope, receive, send)
        is_private = path.startswith((f"{PREFIX}/session", f"{PREFIX}/api/"))

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                caching = "no-store" if is_private else headers.get("Cache-Control", "no-cache")
                headers.update({**guards.HEADERS, "Cache-Control": caching, versions.HEADER: __version__})
            await send(message)

        return await self._app(scope, receive, guarded)

    def _session_of(self, request: Request) -> Session:
        guards.require_own_page(request, self._public_url)
        if session := self._sessions.of(request):
            return session
        raise Fault(401, _ENDED)

    async def _described(self, session: Session) -> Response:
        caller = await self._identity.caller(session.token)
        if caller is None:
            raise Fault(401, _ENDED)
        projects = [{"id": each["id"], "name": each["name"]} for each in await self._keystone.projects(session)]
        where = {"project": {"id": session.project_id, "name": session.project}, "projects": projects}
        return reply({"user": caller.user_name, **where, "may_change": holds(caller, Role.MEMBER)})

    async def _begin(self, request: Request, session: Session) -> Response:
        response = await self._described(session)
        self._sessions.keep(request, response, session)
        return response

    async def _show(self, request: Request) -> Response:
        return await self._described(self._session_of(request))

    async def _log_in(self, request: Request) -> Response:
        guards.require_own_page(request, self._public_url)
        given = _LOGIN.parse(await read_limited(request, _MOST_BYTES))
        session = await self._keystone.log_in(given["user"], given["password"], given["domain"], given["project"])
        return await self._begin(request, session)

    async def _switch(self, request: Request) -> Response:
        before, given = self._session_of(request), _SWITCH.parse(await read_limited(request, _MOST_BYTES))
        response = await self._begin(request, await self._keystone.enter(before, given["project_id"]))
        await self._end(before, before.token)
        return response

    async def _log_out(self, request: Request) -> Response:
        guards.require_own_page(request, self._public_url)
        session = self._sessions.of(request)
        response = reply({"revoked": not session or await self._end(session, session.token, session.unscoped_token)})
        self._sessions.keep(request, response, None)
        return response

    async def _end(self, session: Session, *tokens: str) -> bool:
        self._sessions.end(session)
        is_revoked = all([await self._keystone.revoke(token) for token in tokens])
        if not is_revoked:
            log.warning("Keystone did not revoke the token of a session that has ended")
        return is_revoked
