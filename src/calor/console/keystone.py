"""The requests that the console sends to Keystone on a user's behalf."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from datetime import datetime

from calor.api.errors import Fault
from calor.cloud import not_found
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.transport import Received, Transport
from calor.console.sessions import Session
from calor.template.values import Json

_PLAIN_REFUSAL = "The request you have made requires authentication"


@dataclass(frozen=True)
class Keystone:
    transport: Transport
    auth_url: str

    async def log_in(self, user: str, password: str, domain: str, project: str) -> Session:
        """Log in with a password. `project` is a name or an id; if it is empty, the user's first project is used."""
        proof = {"user": {"name": user, "password": password, "domain": {"name": domain}}}
        reply = await self._issue({"methods": ["password"], "password": proof}, "unscoped")
        if "openstack-auth-receipt" in reply.headers:
            raise Fault(401, "This account needs a second factor, which the console cannot ask for.")
        if reply.status in (400, 401, 403, 404):
            said = str(CloudError.from_reply(reply.status, reply.body, "").message)
            is_plain = reply.status != 401 or said.startswith(_PLAIN_REFUSAL)
            raise Fault(401, "The user name, password or domain is wrong." if is_plain else said)
        home = _body(reply)["token"]["user"]["domain"]["id"]
        session = Session(reply.headers["x-subject-token"], user=user)
        try:
            # Project names are unique only within a domain, so prefer the user's own domain.
            projects = sorted(await self.projects(session), key=lambda each: each["domain_id"] != home)
            found = next((each for each in projects if project in ("", each["id"], each["name"])), None)
            if found is None:
                raise Fault(403, f"You have no role in {f'the project {project}' if project else 'any project'}.")
            return await self.enter(session, found["id"])
        except Fault:
            await self.revoke(session.unscoped_token)
            raise

    async def enter(self, session: Session, project_id: str) -> Session:
        """Switch the session to a project, by getting a token for that project.

        The request uses the session's unscoped token, since a cloud may forbid exchanging one project's token for
        another's.
        """
        identity = {"methods": ["token"], "token": {"id": session.unscoped_token}}
        reply = await self._issue(identity, {"project": {"id": project_id}})
        if reply.status in (400, 401, 403, 404):
            raise Fault(403, "Keystone does not let you into that project.")
        details = _body(reply)["token"]
        return replace(
            session,
            token=reply.headers["x-subject-token"],
            project_id=details["project"]["id"],
            project=details["project"]["name"],
            expires_at=datetime.fromisoformat(details["expires_at"]).timestamp(),
        )

    async def projects(self, session: Session) -> list[Json]:
        headers = {"X-Auth-Token": session.unscoped_token}
        reply = await self.transport.send("GET", f"{self.auth_url}/auth/projects", headers, b"")
        if reply.status == 401:
            raise Fault(401, "Your session has ended. Log in again.")
        enabled = (each for each in _body(reply)["projects"] if each.get("enabled", True))
        return sorted(enabled, key=lambda each: each["name"].lower())

    async def revoke(self, token: str) -> bool:
        """Revoke a token. Returns whether it is now invalid."""
        headers = {"X-Auth-Token": token, "X-Subject-Token": token}
        try:
            reply = await self.transport.send("DELETE", f"{self.auth_url}/auth/tokens", headers, b"")
        except (CloudError, Unavailable):
            return False
        return reply.status in (204, 401, 404) and not not_found.is_misrouted("identity", reply)

    async def _issue(self, identity: Json, scope: Json | str) -> Received:
        body = json.dumps({"auth": {"identity": identity, "scope": scope}}).encode()
        url = f"{self.auth_url}/auth/tokens?nocatalog"
        reply = await self.transport.send("POST", url, {"Content-Type": "application/json"}, body)
        if not_found.is_misrouted("identity", reply):
            raise Unavailable("Something other than Keystone answered the login")
        return reply


def _body(reply: Received) -> Json:
    if reply.status >= 300:
        raise Unavailable(f"Keystone cannot answer: {CloudError.from_reply(reply.status, reply.body, '')}")
    return dict(json.loads(reply.body))
