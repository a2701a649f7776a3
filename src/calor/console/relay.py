"""Forwarding a page's request to the route of the same name under /calor/v1, with the token of its project."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from calor.api.errors import Fault
from calor.api.identity import Identity
from calor.console.sessions import Cookies, Entry, Session, SessionEnded


def _not_entered() -> Fault:
    """On this reply the page enters the project, and sends its request again."""
    return Fault(409, "The session has not entered this project.", "ProjectNotEntered")


@dataclass(frozen=True)
class Relay:
    api: ASGIApp
    identity: Identity
    cookies: Cookies
    session_of: Callable[[Request], Awaitable[Session]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, asked = Request(scope), scope["path_params"]
        session = await self.session_of(request)
        # No other project's token will do. The API would accept an administrator's, and make objects in its project.
        if (entry := await self.cookies.entry(request, session, asked["project_id"])) is None:
            raise _not_entered()
        headers = [(name, value) for name, value in scope["headers"] if name not in (b"cookie", b"x-auth-token")]
        path = f"/calor/v1/{entry.project_id}/{asked['rest']}"
        inner = {**scope, "path": path, "headers": [*headers, (b"x-auth-token", entry.token.encode())]}
        unauthorized: list[Message] = []

        async def forward(message: Message) -> None:
            if unauthorized or message.get("status") == 401:
                unauthorized.append(message)
            else:
                await send(message)

        await self.api({**inner, "path_params": {}}, receive, forward)
        if unauthorized:
            raise await self._explained(session, entry, b"".join(each.get("body", b"") for each in unauthorized))

    async def _explained(self, session: Session, entry: Entry, body: bytes) -> Fault:
        """The page takes a 401 for the end of the session, but the API has other reasons to send one."""
        if await self._is_valid(entry.token):  # An access rule or another service refused this one request.
            return Fault(403, json.loads(body)["error"]["message"], "Forbidden")
        # Keystone may revoke a project's token when the user's roles change. Entering the project again renews it.
        return _not_entered() if await self._is_valid(session.token) else SessionEnded()

    async def _is_valid(self, token: str) -> bool:
        return await self.identity.caller(token, afresh=True) is not None
