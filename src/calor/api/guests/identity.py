"""As much of Keystone as agents need to log in as a guest: version discovery, and a password login."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from typing import TypedDict

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from calor.api.bodies import Body, read_limited
from calor.api.call import reply
from calor.api.errors import Fault
from calor.api.guests.admission import Admission
from calor.api.guests.routes import answered
from calor.service.guests import Denied, Guest, Guests
from calor.template.values import Json
from calor.types.guests import DOMAIN, IDENTITY_PATH

_LOGIN_BYTES = 16 * 1024


class _User(TypedDict):
    id: str
    password: str


class _Password(TypedDict):
    user: _User


class _Identity(TypedDict):
    password: _Password


class _Auth(TypedDict):
    identity: _Identity


class _Login(TypedDict):
    auth: _Auth


_LOGIN = Body(_Login)


def _moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.000000Z")


def _as_keystone(fault: Fault) -> Json:
    return {"error": {"code": fault.status, "title": HTTPStatus(fault.status).phrase, "message": fault.message}}


@dataclass(frozen=True)
class IdentityRoutes:
    guests: Guests
    admission: Admission
    base_url: str

    def routes(self) -> list[Route]:
        answer = partial(answered, self.admission, shape=_as_keystone)
        return [
            Route(f"{IDENTITY_PATH}/v3/auth/tokens", partial(answer, self._log_in), methods=["POST"]),
            *(Route(IDENTITY_PATH + end, self._version) for end in ("/v3", "/v3/")),
            *(Route(IDENTITY_PATH + end, partial(answer, self._versions)) for end in ("", "/")),
        ]

    def _v3(self) -> Json:
        links = [{"rel": "self", "href": f"{self.base_url}{IDENTITY_PATH}/v3/"}]
        return {"id": "v3.14", "status": "stable", "updated": "2020-04-07T00:00:00Z", "links": links}

    async def _versions(self, request: Request) -> Response:
        self.admission.admit_public(request)
        return reply({"versions": {"values": [self._v3()]}}, 300)

    async def _version(self, request: Request) -> Response:
        # Not limited: an agent asks for this before each login, and a refusal would cost as much as this constant.
        return reply({"version": self._v3()})

    async def _log_in(self, request: Request) -> Response:
        auth = _LOGIN.parse(await read_limited(request, _LOGIN_BYTES))["auth"]
        user = auth["identity"]["password"]["user"]
        try:
            guest, token, expires_at = await self.guests.log_in(user["id"], user["password"])
            if auth.get("scope") not in (None, {"project": {"id": guest.stack.project_id}}):
                raise Denied
        except Denied:
            raise Fault(401, "The request you have made requires authentication.") from None
        self.admission.admit(request, guest)
        return reply({"token": self._details(guest, expires_at)}, 201, {"X-Subject-Token": token})

    def _details(self, guest: Guest, expires_at: int) -> Json:
        project_id, region, domain = guest.stack.project_id, guest.stack.region or None, {"id": DOMAIN, "name": DOMAIN}
        urls = {"orchestration": f"{self.base_url}/v1/{project_id}", "identity": f"{self.base_url}{IDENTITY_PATH}/v3"}
        catalog = [
            {
                "id": kind,
                "type": kind,
                "name": "calor",
                "endpoints": [
                    {"id": f"{kind}-{each}", "interface": each, "region": region, "region_id": region, "url": url}
                    for each in ("public", "internal", "admin")
                ],
            }
            for kind, url in urls.items()
        ]
        return {
            "methods": ["password"],
            "user": {"id": guest.record.id, "name": guest.record.physical_name, "domain": domain},
            "project": {"id": project_id, "name": project_id, "domain": domain},
            "roles": [{"id": "heat_stack_user", "name": "heat_stack_user"}],
            "issued_at": _moment(self.guests.installation.runtime.now()),
            "expires_at": _moment(expires_at),
            "catalog": catalog,
        }
