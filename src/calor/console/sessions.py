"""Sessions are encrypted cookies, so every node of a cluster can read them, even after a restart.

The session's own cookie is set once, at the login. Each project that it enters adds a cookie, so two tabs that enter
projects at the same moment do not overwrite each other's tokens.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from calor.api.errors import Fault
from calor.runtime import Runtime
from calor.store import sessions as stored
from calor.store.sealing import Sealer, StoreError
from calor.store.store import Store
from calor.template.values import Json

COOKIE = "calor_session"
_PROJECT_COOKIE = "calor_project_"
_PROJECT_COOKIES = re.compile(_PROJECT_COOKIE + "[0-9a-f]{16}")
_SESSION, _ENTRY = "console session", "console project"
# By default nginx takes 8 KB of cookies in a request, which other sites on the same host share, and 4 KB of headers in
# a reply. A federated token lists its user's groups and can be longer than that, so a long token goes in the database.
_MOST_COOKIE_BYTES, _LONGEST_TOKEN = 5000, 800
_MOST_CACHED = 2000


class SessionEnded(Fault):
    def __init__(self) -> None:
        super().__init__(401, "Your session has ended. Log in again.")


@dataclass(frozen=True)
class Session:
    id: str
    expires_at: float
    # The unscoped token from which projects' tokens are made. Empty if the login is for one project only.
    token: str = field(default="", repr=False)
    # Whether the one project's token is the user's own. Their shell may be using it, so calor must not revoke it.
    is_pasted: bool = False

    def own_tokens(self, entries: Iterable[Entry]) -> list[str]:
        """The tokens that calor has had Keystone make for this session."""
        tokens = [*(entry.token for entry in entries), self.token]
        return [] if self.is_pasted else [token for token in tokens if token]


@dataclass(frozen=True)
class Entry:
    """A project that a session has entered."""

    session_id: str
    project_id: str
    token: str = field(repr=False)
    turn: int = 0  # The project that was entered last has the highest.


def seal(sealer: Sealer, purpose: str, fields: Json) -> str:
    """Encrypt something for a browser to hold.

    Users hold other data that the server has encrypted, such as saved plans. `purpose` keeps one from passing for
    another.
    """
    sealer.renew()
    return base64.urlsafe_b64encode(sealer.seal({purpose: fields})).decode().rstrip("=")


def unseal(sealer: Sealer, purpose: str, text: str) -> Json | None:
    try:
        return dict(sealer.open(base64.urlsafe_b64decode(text + "=="))[purpose])
    except (KeyError, TypeError, ValueError, StoreError):
        return None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _cookie_of(project_id: str) -> str:
    return _PROJECT_COOKIE + _digest(project_id)[:16]


def _project_cookies(request: Request) -> list[str]:
    return [name for name in request.cookies if _PROJECT_COOKIES.fullmatch(name)]


class Cookies:
    def __init__(self, store: Store, runtime: Runtime, is_https: bool) -> None:
        """`is_https` says that users connect by HTTPS, even if a proxy forwards their requests without it."""
        self._store, self._runtime, self._is_https = store, runtime, is_https
        self._long_tokens: dict[str, str] = {}  # by their digests

    async def session(self, request: Request) -> Session | None:
        """The request's session, unless it has expired. `Endings` knows whether it was ended before that."""
        fields = await self._read(request, COOKIE, _SESSION)
        # The cookie of an earlier release has no id.
        return Session(**fields) if fields and "id" in fields and self._runtime.now() < fields["expires_at"] else None

    async def entry(self, request: Request, session: Session, project_id: str) -> Entry | None:
        entry = await self._entry(request, session, _cookie_of(project_id))
        return entry if entry and entry.project_id == project_id else None

    async def entries(self, request: Request, session: Session) -> list[Entry]:
        """The most recent first."""
        found = [await self._entry(request, session, name) for name in _project_cookies(request)]
        return sorted(filter(None, found), key=lambda entry: -entry.turn)

    async def begin(self, request: Request, response: Response, session: Session, entry: Entry) -> None:
        self._set(request, response, COOKIE, await self._sealed(_SESSION, session, session.expires_at))
        await self.keep(request, response, session, entry)

    async def keep(self, request: Request, response: Response, session: Session, entry: Entry) -> list[Entry]:
        """Set a project's cookie. Returns the least recent projects, if their cookies were removed to make room."""
        own, value = _cookie_of(entry.project_id), await self._sealed(_ENTRY, entry, session.expires_at)
        self._set(request, response, own, value)
        size = len(f"{COOKIE}={request.cookies.get(COOKIE)}; {own}={value}")
        kept, dropped = {own}, []
        for other in await self.entries(request, session):
            if (name := _cookie_of(other.project_id)) != own:
                size += len(f"; {name}={request.cookies.get(name)}")
                if size <= _MOST_COOKIE_BYTES:
                    kept.add(name)
                else:
                    dropped.append(other)
        for name in set(_project_cookies(request)) - kept:
            self._set(request, response, name, "")
        return dropped

    def clear(self, request: Request, response: Response) -> None:
        for name in (COOKIE, *_project_cookies(request)):
            self._set(request, response, name, "")

    async def _entry(self, request: Request, session: Session, name: str) -> Entry | None:
        fields = await self._read(request, name, _ENTRY)
        return Entry(**fields) if fields and fields["session_id"] == session.id else None

    async def _sealed(self, purpose: str, held: Session | Entry, expires_at: float) -> str:
        fields = asdict(held)
        if len(held.token) > _LONGEST_TOKEN:
            row = stored.SessionRow("long", _digest(fields.pop("token")), expires_at, [held.token])
            await self._runtime.blocking(partial(stored.put, self._store, [row]))
            fields["token_digest"] = row.name
        return seal(self._store.sealer, purpose, fields)

    async def _read(self, request: Request, name: str, purpose: str) -> Json | None:
        fields = unseal(self._store.sealer, purpose, request.cookies.get(name, ""))
        if not fields or not (digest := fields.pop("token_digest", None)):
            return fields
        if digest not in self._long_tokens:
            if not (row := await self._runtime.blocking(partial(stored.get, self._store, "long", digest))):
                return None
            if len(self._long_tokens) >= _MOST_CACHED:
                self._long_tokens.clear()
            self._long_tokens[digest] = row.tokens[0]
        return {**fields, "token": self._long_tokens[digest]}

    def _set(self, request: Request, response: Response, name: str, value: str) -> None:
        """An empty value removes the cookie."""
        response.set_cookie(
            name,
            value,
            max_age=None if value else 0,
            # Without a path, a browser limits the cookie to the folder of the request, under any proxy's prefix. So
            # only /console/session may set cookies.
            path=None,
            secure=self._is_https or request.url.scheme == "https",
            httponly=True,
            samesite="strict",
        )
