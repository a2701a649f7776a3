"""The requests that the console sends to Keystone on a user's behalf."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from datetime import datetime

from calor.api.identity import Identity
from calor.cloud import not_found
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.transport import Received
from calor.console.sessions import SessionEnded
from calor.template.values import Json

_RECEIPT = "openstack-auth-receipt"
UNSCOPED = "unscoped"


@dataclass(frozen=True)
class Issued:
    token: str = field(repr=False)
    expires_at: float
    project_id: str  # empty for an unscoped token
    domain_id: str  # the user's


@dataclass(frozen=True)
class Receipt:
    """Keystone's answer to a login that was right, but that the user's rules say is not enough."""

    id: str = field(repr=False)
    user_id: str
    expires_at: float
    missing: list[list[str]]  # for each rule that could still be met, the methods that it lacks


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str = field(repr=False)  # It may quote a token or a receipt.


@dataclass(frozen=True)
class Keystone:
    identity: Identity

    async def issue(
        self, method: str, proof: Json, scope: Json | str | None, receipt: str = ""
    ) -> Issued | Receipt | Refusal:
        auth = {"identity": {"methods": [method], method: proof}, **({"scope": scope} if scope else {})}
        headers = {"Content-Type": "application/json", **({_RECEIPT: receipt} if receipt else {})}
        reply = await self._send("POST", "/auth/tokens?nocatalog", headers, json.dumps({"auth": auth}).encode())
        if _RECEIPT in reply.headers:
            body = json.loads(reply.body)
            given, rules = body["receipt"], body["required_auth_methods"]
            missing = [sorted(set(rule) - set(given["methods"])) for rule in rules]
            return Receipt(reply.headers[_RECEIPT], given["user"]["id"], _expiry(given), missing)
        if reply.status in (400, 401, 403, 404):
            return Refusal(reply.status, CloudError.from_reply(reply.status, reply.body, "").message)
        details = _body(reply)["token"]
        project_id, domain_id = details.get("project", {}).get("id", ""), details["user"]["domain"]["id"]
        return Issued(reply.headers["x-subject-token"], _expiry(details), project_id, domain_id)

    async def token_for(self, unscoped_token: str, project_id: str) -> str | None:
        """A new token for a project; None if Keystone does not let the user in."""
        answer = await self.issue("token", {"id": unscoped_token}, {"project": {"id": project_id}})
        if isinstance(answer, Issued):
            return answer.token
        # A receipt means that the user has been given new rules, which their login does not meet.
        if isinstance(answer, Receipt) or answer.status == 404:
            raise SessionEnded
        return None

    async def projects(self, unscoped_token: str) -> list[Json]:
        """By name. For a federated user, they include those of the groups that the token lists."""
        reply = await self._send("GET", "/auth/projects", {"X-Auth-Token": unscoped_token})
        if reply.status == 401:
            raise SessionEnded
        enabled = (each for each in _body(reply)["projects"] if each.get("enabled", True))
        return sorted(enabled, key=lambda each: each["name"].lower())

    async def revoke(self, token: str) -> bool:
        """Returns whether the token is now invalid, and raises if Keystone cannot say.

        This never revokes the token that this one was made from.
        """
        reply = await self._send("DELETE", "/auth/tokens", {"X-Auth-Token": token, "X-Subject-Token": token})
        # Keystone refuses a token with access rules in the same way as one that is invalid already.
        if reply.status in (400, 401, 403, 404):
            return await self.identity.caller(token, afresh=True) is None
        _require_success(reply)
        return True

    async def _send(self, method: str, path: str, headers: dict[str, str], body: bytes = b"") -> Received:
        account = self.identity.account
        reply = await account.transport.send(method, account.auth_url + path, headers, body)
        if not_found.is_misrouted("identity", reply):
            raise Unavailable("Something other than Keystone answered")
        return reply


def _expiry(details: Json) -> float:
    return datetime.fromisoformat(details["expires_at"]).timestamp()


def _require_success(reply: Received) -> None:
    if reply.status >= 300:
        raise Unavailable(f"Keystone cannot answer: {CloudError.from_reply(reply.status, reply.body, '')}")


def _body(reply: Received) -> Json:
    _require_success(reply)
    return dict(json.loads(reply.body))
