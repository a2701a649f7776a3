"""Finding who is calling, by validating the token with Keystone."""

from __future__ import annotations

import asyncio
import json
import re
from collections import OrderedDict
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from calor.api.access_rules import AccessRule
from calor.cloud import not_found
from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.login import KeystoneRequest, Session, bar_to_trusts
from calor.runtime import Runtime

_TOKEN = re.compile(r"[!-~]{1,8192}")
_MOST_CACHED = 2000
# A token whose description has one of these keys is meant for its own scope, though older Keystones exchange some.
_CONFINING = frozenset(("application_credential", "OS-TRUST:trust", "OS-OAUTH1", "system"))


@dataclass(frozen=True)
class Caller:
    user_id: str
    user_name: str
    project_id: str  # empty for a token that is not scoped to a project
    roles: frozenset[str]  # in lower case
    token: str = field(repr=False)
    cloud: Cloud = field(repr=False)
    access_rules: tuple[AccessRule, ...] | None = None  # None unless an application credential limits the token
    project_name: str = ""
    expires_at: float = 0
    may_be_exchanged: bool = False  # whether the token is of a kind from which others can be made

    def may_send(self, service: str, method: str, path: str, base_url: str) -> bool:
        """Whether the token's access rules allow a request. A rule may include the prefix that a proxy strips."""
        if self.access_rules is None:
            return True
        paths = {path, urlsplit(base_url).path + path}
        return any(rule.allows(service, method, each) for rule in self.access_rules for each in paths)


@dataclass(frozen=True)
class TokenLogin:
    """A login with the caller's own token, which calor cannot renew."""

    session: Session
    roles: tuple[str, ...]  # in Keystone's original case
    # "application credential" or "trust", if the token came from one and so cannot make a trust.
    source: str = ""
    role_ids: tuple[str, ...] = ()
    access_rules: tuple[AccessRule, ...] | None = None
    by_credential: bool = False  # whether it came from an application credential of any kind
    project_name: str = ""
    may_be_exchanged: bool = False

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

    async def caller(self, token: str, *, afresh: bool = False) -> Caller | None:
        """None if the token is not valid. Raises `CloudError` or `Unavailable` if Keystone cannot say.

        `afresh` asks Keystone even if its last answer is still cached.
        """
        if not _TOKEN.fullmatch(token):
            return None
        if not afresh and (known := self._known.get(token)) and self.runtime.now() < known[0]:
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
        caller = Caller(
            session.user_id,
            session.user_name,
            session.project_id,
            roles,
            token,
            cloud,
            login.access_rules,
            project_name=login.project_name,
            expires_at=session.expires_at,
            may_be_exchanged=login.may_be_exchanged,
        )
        while self._known and (len(self._known) >= _MOST_CACHED or next(iter(self._known.values()))[0] <= now):
            self._known.popitem(last=False)
        self._known[token] = min(session.expires_at, now + self._cache_s), caller
        return caller

    async def _validate(self, token: str) -> TokenLogin | None:
        account, own = self.account, None
        for _ in range(2):
            own = await self.service.session(rejected=own)
            headers = {"X-Auth-Token": own.token, "X-Subject-Token": token, "Accept": "application/json"}
            # Keystone calls a token with access rules invalid, unless its asker promises to enforce them.
            headers["OpenStack-Identity-Access-Rules"] = "1"
            reply = await account.transport.send("GET", f"{account.auth_url}/auth/tokens", headers, b"")
            if reply.status != 401:
                break
        if not_found.is_misrouted("identity", reply):
            raise Unavailable("Something other than Keystone answered the request to validate a token")
        if reply.status in (400, 404):
            return None
        if reply.status >= 400:
            error = CloudError.from_reply(reply.status, reply.body, "")
            if reply.status in (401, 403):
                raise Unavailable(f"Keystone does not let calor's account validate tokens: {error}")
            raise Unavailable(f"Keystone cannot validate tokens at the moment: {error}")
        details = json.loads(reply.body)["token"]
        # Use the region of calor's own login. A user's catalogue may list the regions in another order.
        session = Session.from_token(token, details, own.region if own else account.region, account.interface)
        roles, listed = details.get("roles", ()), details.get("application_credential", {}).get("access_rules")
        rules = None if listed is None else tuple(AccessRule(r["service"], r["method"], r["path"]) for r in listed)
        names, ids = tuple(role["name"] for role in roles), tuple(role["id"] for role in roles)
        return TokenLogin(
            session,
            names,
            bar_to_trusts(details),
            ids,
            rules,
            by_credential="application_credential" in details,
            project_name=details.get("project", {}).get("name", ""),
            may_be_exchanged=_CONFINING.isdisjoint(details),
        )
