"""The console's routes. Its pages call calor's own API, with tokens that only the server can read."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TypedDict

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
from calor.api.identity import Caller, Identity
from calor.api.throttle import Throttle
from calor.cloud.errors import CloudError, Unavailable
from calor.console import assets, guards, logins
from calor.console.endings import Endings
from calor.console.keystone import Keystone
from calor.console.projects import Projects, project_of
from calor.console.relay import Relay
from calor.console.sessions import Cookies, Entry, Session, SessionEnded
from calor.model import timestamp
from calor.service import versions
from calor.store.sealing import StoreError
from calor.store.store import Store
from calor.template.limits import Limits
from calor.template.values import Json

PREFIX = "/console"
_MOST_BYTES = 32 * 1024
# Requests that an application credential's access rules must allow, for the pages to show or to change stacks.
_LOOKING = (("GET", "stacks"), ("GET", "stacks/name/id/graph"))
_CHANGING = (("POST", "plans"), ("POST", "changes"))
_RULES_TOO_NARROW = (
    "This application credential's access rules do not let the console work. It needs rules for the service "
    "`orchestration` and the path `/calor/v1/**`: GET to see stacks, and POST to change them."
)


class _Entering(TypedDict):
    project_id: logins.Text


async def _refusal(request: Request, error: Exception) -> Response:
    fault = fault_for(error) or Fault(400, "The request ended before its body did")
    return reply(fault.to_json(), fault.status, fault.headers)


class Console:
    """ASGI middleware that serves /console, and passes every other request on to the API.

    Keep `endings.run()` running beside it.
    """

    def __init__(
        self, api: ASGIApp, identity: Identity, store: Store, public_url: str, limits: Limits | None = None
    ) -> None:
        self._throttle = Throttle(limits or Limits())
        self._api, self._store, self._runtime, self._public_url = api, store, identity.runtime, public_url
        keystone = Keystone(identity)
        self._logins, self._projects = logins.Logins(keystone, store.sealer), Projects(keystone)
        self._cookies = Cookies(store, self._runtime, public_url.lower().startswith("https:"))
        self.endings = Endings(store, self._runtime, keystone)
        by_method = {"GET": self._show, "POST": self._log_in, "PUT": self._enter, "DELETE": self._log_out}
        routes = [
            *(Route(f"{PREFIX}/session", handler, methods=[method]) for method, handler in by_method.items()),
            Route(PREFIX + "/api/{project_id}/{rest:path}", Relay(api, identity, self._cookies, self._session_of)),
            *assets.routes(PREFIX),
        ]
        foreseen = (Fault, CloudError, Unavailable, StoreError, ClientDisconnect)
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

        request = Request(scope)
        is_login = path == f"{PREFIX}/session" and scope["method"] == "POST"  # `_prove` charges for those.
        try:
            if not is_login and await self._cookies.session(request) is None:
                self._throttle.admit_anonymous(scope)
        except (Fault, StoreError) as error:
            return await (await _refusal(request, error))(scope, receive, guarded)
        return await self._app(scope, receive, guarded)

    async def _session_of(self, request: Request) -> Session:
        guards.require_own_page(request, self._public_url)
        session = await self._cookies.session(request)
        if session is None or await self.endings.has_ended(session):
            raise SessionEnded
        return session

    def _may_send(self, caller: Caller, requests: tuple[tuple[str, str], ...]) -> bool:
        return all(
            caller.may_send("orchestration", method, f"/calor/v1/{caller.project_id}/{rest}", self._public_url)
            for method, rest in requests
        )

    async def _described(self, session: Session, entry: Entry) -> Response:
        caller = await self._projects.caller(entry)
        if not self._may_send(caller, _LOOKING):
            raise Fault(403, _RULES_TOO_NARROW)
        return reply(
            {
                "user": caller.user_name,
                "user_id": caller.user_id,
                "project": project_of(caller),
                "projects": await self._projects.listed(session, caller),
                "may_change": holds(caller, Role.MEMBER) and self._may_send(caller, _CHANGING),
                "expires_at": timestamp(session.expires_at),
                "draft_key": await self._runtime.blocking(partial(self._store.digests.of_drafts, caller.user_id)),
            }
        )

    async def _keep(self, request: Request, response: Response, session: Session, entry: Entry) -> None:
        dropped = await self._cookies.keep(request, response, session, entry)
        await self.endings.discard(session, [each.token for each in dropped])

    async def _show(self, request: Request) -> Response:
        session, wanted = await self._session_of(request), request.query_params.get("project_id")
        for held in sorted(await self._cookies.entries(request, session), key=lambda each: each.project_id != wanted):
            if entry := await self._projects.renewed(session, held):
                response = await self._described(session, entry)
                if entry is not held:
                    await self._keep(request, response, session, entry)
                return response
        # The user has lost their roles in every project that the session has entered, but may have others.
        entry = await self._projects.any_other(session, wanted or "")
        response = await self._described(session, entry)
        await self._keep(request, response, session, entry)
        return response

    async def _prove(self, request: Request) -> tuple[Json, logins.Login]:
        """Read a login and have Keystone check it. The client's address pays for one that fails."""
        try:
            guards.require_own_page(request, self._public_url)
            given = logins.parse(await read_limited(request, _MOST_BYTES))
        except Fault:
            self._throttle.admit_anonymous(request.scope)
            raise

        async def ask() -> logins.Login | Fault:
            try:
                return await self._logins.prove(given)
            except Fault as fault:
                return fault

        def is_valid(outcome: logins.Login | Fault) -> bool:
            is_right_so_far = isinstance(outcome, logins.PasscodeWanted) and given["method"] == "password"
            return is_right_so_far or isinstance(outcome, logins.Login)

        if isinstance(outcome := await self._throttle.check(request.scope, ask, is_valid), Fault):
            raise outcome
        return given, outcome

    async def _log_in(self, request: Request) -> Response:
        given, login = await self._prove(request)
        session, entry = login.session, login.only_entry
        try:
            entry = await self._projects.first(login, given["project"], given["or_any"])
            response = await self._described(session, entry)
            await self._cookies.begin(request, response, session, entry)
            await self._end(request, wait=False)  # The browser is about to lose any earlier session's cookies.
        except Exception:
            await self.endings.discard(session, session.own_tokens([entry] if entry else []))
            raise
        return response

    async def _enter(self, request: Request) -> Response:
        session = await self._session_of(request)
        project_id = Body(_Entering).parse(await read_limited(request, _MOST_BYTES))["project_id"]
        entries = await self._cookies.entries(request, session)
        if held := next((each for each in entries if each.project_id == project_id), None):
            entry = await self._projects.enter_again(session, held)
        else:
            entry = await self._projects.enter(session, project_id)
        response = await self._described(session, entry)
        await self._keep(request, response, session, replace(entry, turn=entries[0].turn + 1 if entries else 0))
        return response

    async def _log_out(self, request: Request) -> Response:
        guards.require_own_page(request, self._public_url)
        response = reply({"revoked": await self._end(request, wait=True)})
        self._cookies.clear(request, response)
        return response

    async def _end(self, request: Request, wait: bool) -> bool:
        if (session := await self._cookies.session(request)) is None:
            return True
        tokens = session.own_tokens(await self._cookies.entries(request, session))
        return await self.endings.end(session, tokens, wait=wait)
