"""Getting a token and a catalogue."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import field
from datetime import datetime
from typing import Any, Protocol

from calor.classes import dataclass
from calor.cloud import not_found
from calor.cloud.addresses import Addresses, address_of
from calor.cloud.errors import CloudError, LoginRefused, Misrouted, Unavailable
from calor.cloud.transport import Transport

# Each service by its official type, with the other types that catalogues list it under.
SERVICE_ALIASES = {
    "compute": (),
    "network": (),
    "image": (),
    "identity": (),
    "block-storage": ("volumev3", "block-store", "volume"),
    "load-balancer": (),
    "dns": (),
    "key-manager": (),
    "alarming": ("alarm",),
    "object-store": (),
    "orchestration": (),
    "cloudformation": (),
}


def orchestration_in(region: str) -> str:
    """The name of a region's orchestration service among a session's endpoints."""
    return f"orchestration in {region}"


def every_orchestration(catalog: Iterable[Mapping[str, Any]], interface: str) -> dict[str, str]:
    endpoints = (each for service in catalog if service["type"] == "orchestration" for each in service["endpoints"])
    return {
        orchestration_in(each.get("region_id")): each["url"] for each in endpoints if each["interface"] == interface
    }


def _endpoints_of(catalog: Iterable[Mapping[str, Any]], service: str) -> list[Mapping[str, Any]]:
    types = (service, *SERVICE_ALIASES[service])
    return [endpoint for each in catalog if each["type"] in types for endpoint in each["endpoints"]]


def _region_of(endpoint: Mapping[str, Any]) -> str:
    return str(endpoint.get("region_id") or endpoint.get("region") or "")


def regions_in(catalog: Sequence[Mapping[str, Any]]) -> list[str]:
    """The catalogue's regions, starting with that of its first Nova endpoint: the default if a login names none."""
    found = (_region_of(endpoint) for service in SERVICE_ALIASES for endpoint in _endpoints_of(catalog, service))
    return list(dict.fromkeys(filter(None, found)))


def addresses_in(
    catalog: Sequence[Mapping[str, Any]], region: str, auth_url: str, in_use: Mapping[str, str]
) -> Addresses:
    """The addresses of a login whose calls go to the endpoints `in_use`."""
    primary, listed = {}, {}
    # The orchestration endpoints are left out: they change when calor replaces Heat, though the cloud is the same.
    for service in (each for each in SERVICE_ALIASES if each not in ("orchestration", "cloudformation")):
        everywhere = _endpoints_of(catalog, service)
        is_shared = service == "identity"  # One Keystone serves all regions, and may be listed in only one.
        own = [each for each in everywhere if _region_of(each) == region] or (everywhere if is_shared else [])
        used = [address_of(in_use[service])] if service in in_use else []
        public = [address_of(each["url"]) for each in own if each["interface"] == "public"]
        known = [address_of(each["url"]) for each in (everywhere if is_shared else own)]
        if known or used:
            stand_ins = [each for each in used if each not in known or not public]
            primary[service] = list(dict.fromkeys([*public, *stand_ins]))
            listed[service] = list(dict.fromkeys([*public, *used, *known]))
    return Addresses([address_of(auth_url)], primary, listed)


@dataclass(frozen=True)
class Session:
    token: str = field(repr=False)
    expires_at: float
    project_id: str
    user_id: str
    user_name: str
    region: str
    endpoints: Mapping[str, str]
    # False if the user's settings name no region, so that `region` was picked from the catalogue.
    names_region: bool = True
    may_be_admin: bool = True  # False if the token lists its roles, and `admin` is not among them.

    @classmethod
    def from_token(cls, token: str, details: Mapping[str, Any], region: str = "", interface: str = "public") -> Session:
        """From Keystone's description of a token."""
        urls = every_orchestration(details.get("catalog", ()), interface)
        for service in details.get("catalog", ()):
            for endpoint in service["endpoints"]:
                if endpoint["interface"] == interface and region in ("", endpoint.get("region_id")):
                    urls.setdefault(service["type"], endpoint["url"])
                    region = endpoint.get("region_id") or region
        for official, aliases in SERVICE_ALIASES.items():
            if found := next((urls[name] for name in (official, *aliases) if name in urls), None):
                urls[official] = found
        expires_at = datetime.fromisoformat(details["expires_at"]).timestamp()
        project, user = details.get("project", {}).get("id", ""), details["user"]
        roles = {role["name"].lower() for role in details.get("roles", ())}
        may_be_admin = not roles or "admin" in roles
        return cls(token, expires_at, project, user["id"], user["name"], region, urls, may_be_admin=may_be_admin)


def bar_to_trusts(details: Mapping[str, Any]) -> str:
    """From Keystone's description of a token: the kind of login, if that kind cannot make a trust.

    An unrestricted application credential can, except on the newest releases. One with access rules must not, since the
    trust would not have them.
    """
    credential = details.get("application_credential")
    if credential and (credential.get("restricted", True) or credential.get("access_rules") is not None):
        return "application credential"
    return "trust" if "OS-TRUST:trust" in details else ""


class SeveralRegions(Unavailable):
    def __init__(self, regions: Sequence[str]) -> None:
        super().__init__(f"The cloud has several regions ({', '.join(regions)}). Set keystone.region to one of them.")


class Login(Protocol):
    async def open(self) -> Session:
        """Log in afresh."""


@dataclass(frozen=True)
class KeystoneRequest:
    """Logs in with a ready-made `auth` document, over calor's own transport."""

    transport: Transport
    auth_url: str
    auth: Mapping[str, Any] = field(repr=False)
    region: str = ""
    interface: str = "public"
    # Called before each login is used. It raises if the login reaches the wrong cloud.
    verify: Callable[[Session, Addresses], Awaitable[None]] | None = None
    # If True, `region` may be left out only where the cloud has just one.
    needs_region: bool = False

    async def open(self) -> Session:
        body = json.dumps({"auth": self.auth}).encode()
        reply = await self.transport.send(
            "POST", f"{self.auth_url}/auth/tokens", {"Content-Type": "application/json"}, body
        )
        if not_found.is_misrouted("identity", reply):
            raise Misrouted(reply.status, "Could not log in: something other than Keystone answered; check auth_url")
        if reply.status >= 400:
            error = CloudError.from_reply(reply.status, reply.body, "")
            raise LoginRefused(f"Could not log in: {error}") if reply.status in (401, 403, 404) else error
        details = json.loads(reply.body)["token"]
        session = Session.from_token(reply.headers["x-subject-token"], details, self.region, self.interface)
        catalog = details.get("catalog", ())
        if self.needs_region and not self.region and len(regions := regions_in(catalog)) > 1:
            raise SeveralRegions(regions)
        if self.verify:
            await self.verify(session, addresses_in(catalog, session.region, self.auth_url, session.endpoints))
        return session


def password_auth(username: str, password: str, project_name: str, domain: str = "Default") -> dict[str, Any]:
    user = {"name": username, "password": password, "domain": {"name": domain}}
    scope = {"project": {"name": project_name, "domain": {"name": domain}}}
    return {"identity": {"methods": ["password"], "password": {"user": user}}, "scope": scope}
