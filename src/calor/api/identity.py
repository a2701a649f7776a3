"""Finding who is calling, by validating the token with Keystone."""

from __future__ import annotations

import asyncio
import json
import re
from collections import OrderedDict
from dataclasses import dataclass, field

from calor.cloud import not_found
from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.login import KeystoneRequest, Session
from calor.runtime import Runtime

_TOKEN = re.compile(r"[!-~]{1,8192}")
_MOST_CACHED = 2000


@dataclass(frozen=True)
class Caller:
    user_id: str
    user_name: str
    project_id: str  # empty for a token that is not scoped to a project
    roles: frozenset[str]  # in lower case
    token: str = field(repr=False)
    cloud: Cloud = field(repr=False)


@dataclass(frozen=True)
class TokenLogin:
    """A login with the caller's own token, which calor cannot renew."""

    session: Session
    roles: tuple[str, ...]  # in Keystone's original case
    # "application credential" or "trust", if the token came from one. Such a token cannot make a trust.
    source: str = ""

    async def open(self) -> Session:
        return self.session


class Identity:
    """Validates tokens as the service account. A revoked token is accepted for at most `cache_s` more."""

    def __init__(self, account: KeystoneRequest, runtime: Runtime, cache_s: float = 60, public_url: str = "") -> None:
        self.account, self.runtime, self._cache_s = account, runtime, cache_s
        self.service = Cloud(account, account.transport, runtime)
        self.www_authenticate = f'Keystone uri="{public_url or account.auth_url}"'
        self._known: OrderedDict[str, tuple[float, Caller]] = OrderedDict()
        self._asking: dict[str, asyncio.Task[Caller | None]] = {}

    async def caller(self, token: str) -> Caller | None:
        """None if the token is not valid. Raises `CloudError` or `Unavailable` if Keystone cannot say."""
        if not _TOKEN.fullmatch(token):
            return None
        if (known := self._known.get(token)) and self.runtime.now() < known[0]:
            return known[1]
        if token not in self._asking:
            task = self._asking[token] = asyncio.create_task(self._learn(token))
            task.add_done_callback(lambda _: self._asking.pop(token))
        # Shielded, since other requests may be waiting for the same answer.
        return await asyncio.shield(self._asking[token])

    async def _learn(self, token: str) -> Caller | None:
        login, now = await self._validate(token), self.runtime.now()
        self._known.pop(token, None)
        if login is None or login.session.expires_at <= now:
            return None
        session, roles = login.session, frozenset(role.lower() for role in login.roles)
        cloud = Cloud(login, self.account.transport, self.runtime)
        caller = Caller(session.user_id, session.user_name, session.project_id, roles, token, cloud)
        while self._known and (len(self._known) >= _MOST_CACHED or next(iter(self._known.values()))[0] <= now):
            self._known.popitem(last=False)
        self._known[token] = min(session.expires_at, now + self._cache_s), caller
        return caller

    async def _validate(self, token: str) -> TokenLogin | None:
        account, own = self.account, None
        for _ in range(2):
            own = await self.service.session(rejected=own)
            headers = {"X-Auth-Token": own.token, "X-Subject-Token": token, "Accept": "application/json"}
            reply = await account.transport.send("GET", f"{account.auth_url}/auth/tokens", headers, b"")
            if reply.status != 401:
                break
        if not_found.is_misrouted("identity", reply):
            raise Unavailable("Something other than Keystone answered the request to validate a token")
        if reply.status in (400, 404):
            return None
        if reply.status >= 400:
            error = CloudError.from_reply(reply.status, reply.body, "")
            raise Unavailable(f"Keystone does not let calor's account validate tokens: {error}")
        details = json.loads(reply.body)["token"]
        session = Session.from_token(token, details, account.region, account.interface)
        sources = {"application_credential": "application credential", "OS-TRUST:trust": "trust"}
        source = next((name for key, name in sources.items() if key in details), "")
        return TokenLogin(session, tuple(role["name"] for role in details.get("roles", ())), source)
