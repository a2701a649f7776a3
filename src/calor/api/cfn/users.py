"""Requests that are signed with a user's EC2 credential, which only Keystone can check."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from starlette.datastructures import QueryParams
from starlette.types import Scope

from calor.api.call import ApiCall, Service
from calor.api.cfn.replies import CfnError
from calor.api.cfn.signatures import Signed
from calor.cloud import not_found
from calor.cloud.errors import CloudError, Unavailable

if TYPE_CHECKING:
    from calor.api.identity import Identity


@dataclass(frozen=True)
class Users:
    service: Service
    identity: Identity

    async def call(self, scope: Scope, signed: Signed, base_url: str) -> ApiCall:
        token = await self.service.throttle.check(scope, partial(self._token, signed))
        caller = await self.identity.caller(token) if token else None
        request = signed.request
        if caller:
            self.service.throttle.admit(caller.project_id)
        if caller is None or not caller.may_send("cloudformation", request.verb, request.raw_path, base_url):
            raise CfnError("AccessDenied")
        return ApiCall(self.service, caller, base_url, {"tenant_id": caller.project_id}, QueryParams())

    async def _token(self, signed: Signed) -> str | None:
        account, body = self.identity.account, json.dumps({"credentials": signed.for_keystone()}).encode()
        own = await self.identity.service.session()
        headers = {"X-Auth-Token": own.token, "Content-Type": "application/json", "Accept": "application/json"}
        reply = await account.transport.send("POST", f"{account.auth_url}/ec2tokens", headers, body)
        if reply.status >= 500 or reply.status == 403 or not_found.is_misrouted("identity", reply):
            error = CloudError.from_reply(reply.status, reply.body, "")
            raise Unavailable(f"Keystone did not check the EC2 credential: {error}")
        if reply.status == 401:
            # The 401 may be about calor's own token rather than the user's signature. Validating calor's token renews
            # it if necessary, so that the client's next try can work.
            await self.identity.caller(own.token)
        return reply.headers.get("x-subject-token") if reply.status < 300 else None
