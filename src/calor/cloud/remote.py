"""Reaching the orchestration service of another region or another cloud, which holds a remote stack.

The way to reach it is encoded in a string that is used like any service name, such as "compute". So code that stores or
passes on a service name needs no special case.
"""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from calor.classes import dataclass
from calor.cloud.errors import Misrouted, Unavailable
from calor.cloud.login import KeystoneRequest, Session
from calor.cloud.transport import Transport

_PREFIX = "orchestration abroad "


@dataclass(frozen=True)
class OtherCloud:
    secret: str  # the Barbican secret that holds the login
    region: str = ""
    ca_cert: str = ""
    insecure: bool = False

    @property
    def service(self) -> str:
        return _PREFIX + json.dumps(asdict(self))

    @classmethod
    def named_by(cls, service: str) -> OtherCloud | None:
        return cls(**json.loads(service.removeprefix(_PREFIX))) if service.startswith(_PREFIX) else None


@dataclass(frozen=True)
class SecretLogin:
    """Logs in with a Barbican secret that holds JSON: `auth_type`, and under `auth` the options of clouds.yaml."""

    read_secret: Callable[[], Awaitable[bytes]]
    transport: Transport
    region: str

    async def open(self) -> Session:
        try:
            stored = json.loads(await self.read_secret())
            options, kind = dict(stored["auth"]), str(stored["auth_type"])
            url, auth = options["auth_url"].rstrip("/").removesuffix("/v3") + "/v3", _auth(kind, options)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Unavailable("The credential must be JSON with `auth_type`, and a whole login under `auth`") from None
        try:
            return await KeystoneRequest(self.transport, url, auth, self.region).open()
        except Misrouted as error:  # Most likely the secret has the wrong URL, which waiting will not mend.
            raise Unavailable(str(error)) from None


def _auth(kind: str, options: dict[str, Any]) -> dict[str, Any]:
    def named(thing: str, name_key: str) -> dict[str, Any]:
        if id := options.get(f"{thing}_id"):
            return {"id": id}
        domain_name = options.get(f"{thing}_domain_name")
        domain = {"name": domain_name} if domain_name else {"id": options.get(f"{thing}_domain_id", "default")}
        return {"name": options[name_key], "domain": domain}

    def by(method: str, **details: Any) -> dict[str, Any]:
        return {"identity": {"methods": [method], method: details}}

    if kind == "v3applicationcredential":
        id, secret = options.get("application_credential_id"), options["application_credential_secret"]
        which = (
            {"id": id} if id else {"name": options["application_credential_name"], "user": named("user", "username")}
        )
        return by("application_credential", **which, secret=secret)
    if kind in ("password", "v3password"):
        auth = by("password", user=named("user", "username") | {"password": options["password"]})
    elif kind in ("token", "v3token"):
        auth = by("token", id=options["token"])
    else:
        raise Unavailable("The credential's `auth_type` must be v3applicationcredential, password or token")
    return auth | {"scope": {"project": named("project", "project_name")}}
