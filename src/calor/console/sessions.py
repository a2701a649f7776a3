"""Sessions are encrypted cookies, so every node of a cluster can read them, even after a restart."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from starlette.requests import Request
from starlette.responses import Response

from calor.store.sealing import Sealer, StoreError

COOKIE = "calor_session"
# A session is encrypted under this dictionary key, which marks it as a session. Users hold other data that the server
# has encrypted, such as saved plans, and must not be able to use that as a session cookie.
_PURPOSE = "console session"


@dataclass(frozen=True)
class Session:
    unscoped_token: str = field(repr=False)
    token: str = field(default="", repr=False)
    user: str = ""
    project_id: str = ""
    project: str = ""
    expires_at: float = 0


class Sessions:
    def __init__(self, sealer: Sealer, now: Callable[[], float], is_https: bool) -> None:
        """`is_https` says that users connect by HTTPS, even if a proxy forwards their requests without it."""
        self._sealer, self._now, self._is_https = sealer, now, is_https
        # The tokens of sessions that have ended. The API caches token checks, and so accepts a revoked token for a
        # while. Remembering the tokens here makes a logout take effect at once.
        self._ended: dict[str, float] = {}

    def of(self, request: Request) -> Session | None:
        try:
            session = Session(**self._sealer.open(base64.urlsafe_b64decode(request.cookies[COOKIE] + "=="))[_PURPOSE])
        except (KeyError, TypeError, ValueError, StoreError):
            return None
        return session if self._now() < session.expires_at and session.token not in self._ended else None

    def end(self, session: Session) -> None:
        now = self._now()
        self._ended = {token: until for token, until in self._ended.items() if until > now}
        self._ended[session.token] = session.expires_at

    def keep(self, request: Request, response: Response, session: Session | None) -> None:
        """Sets the cookie or, without a session, removes it."""
        sealed = self._sealer.seal({_PURPOSE: asdict(session)}) if session else b""
        response.set_cookie(
            COOKIE,
            base64.urlsafe_b64encode(sealed).decode().rstrip("="),
            max_age=None if session else 0,
            # Without a path, a browser limits the cookie to the console's folder, under any proxy's prefix.
            path=None,
            secure=self._is_https or request.url.scheme == "https",
            httponly=True,
            samesite="strict",
        )
