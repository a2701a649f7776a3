"""Keeping one valid token for all of a client's requests."""

import asyncio
import math
from collections.abc import Callable

from calor.cloud.errors import CloudError, LoginRefused, Unavailable
from calor.cloud.login import Login, Session

_ATTEMPTS = 3
# Nova and Cinder go on using a request's token while they build, for their calls to Glance and Neutron.
_RENEW_EARLY_S = 300
# How long a refusal is repeated without asking Keystone, which may lock an account after a few failed logins.
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 60, 3600


class Tokens:
    """Logs in once at a time. Tasks that wait for a login share its outcome, even if that is a failure."""

    def __init__(self, login: Login, now: Callable[[], float]) -> None:
        self._login, self._now = login, now
        self._lock = asyncio.Lock()
        self._session: Session | None = None
        self._renew_at = 0.0
        self._failure: CloudError | Unavailable | None = None
        self._failures = 0
        self._paused_until, self._pause_s = -math.inf, _FIRST_PAUSE_S

    async def session(self, rejected: Session | None = None) -> Session:
        """The current session. Pass the one whose token a service has just rejected, to get another."""
        if rejected is not None and rejected is self._session:
            self._session = None
        if self._session and self._now() < self._renew_at:
            return self._session
        failures = self._failures
        async with self._lock:
            if self._session and self._now() < self._renew_at:
                return self._session
            if failures == self._failures and self._now() >= self._paused_until:
                try:
                    session, self._pause_s = await self._log_in(), _FIRST_PAUSE_S
                    return self._keep(session)
                except (CloudError, Unavailable) as error:
                    self._note(error)
            # An early renewal that fails, as with a one-time passcode, leaves the old token good until it expires.
            if self._session and self._now() < self._session.expires_at:
                return self._keep(self._session)
            assert self._failure
            raise self._failure.with_traceback(None)

    def _keep(self, session: Session) -> Session:
        left_s = session.expires_at - self._now()
        # A short-lived token is renewed halfway through. One that looks expired on arrival means that the clocks
        # disagree, and is used until a service rejects it.
        self._renew_at = session.expires_at - min(_RENEW_EARLY_S, max(left_s / 2, 1)) if left_s > 0 else math.inf
        self._session = session
        return session

    def _note(self, error: CloudError | Unavailable) -> None:
        self._failure, self._failures = error, self._failures + 1
        if isinstance(error, LoginRefused):
            self._paused_until, self._pause_s = self._now() + self._pause_s, min(2 * self._pause_s, _LONGEST_PAUSE_S)

    async def _log_in(self) -> Session:
        for attempt in range(1, _ATTEMPTS):
            try:
                return await self._login.open()
            except CloudError:
                await asyncio.sleep(0.2 * 2**attempt)
        return await self._login.open()
