"""The routes of the CloudFormation API: its actions, and the pre-signed URLs."""

from __future__ import annotations

import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

from msgspec import structs
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from calor.api.access import Role, authorize
from calor.api.bodies import read_limited
from calor.api.buffers import holding_of
from calor.api.call import ApiCall, reply
from calor.api.cfn import actions
from calor.api.cfn.replies import CfnError, Encoded, error_for, render, result
from calor.api.cfn.signatures import Received, Signed, parameters, read_signed
from calor.api.cfn.users import Users
from calor.api.guests.admission import Admission, guest_fault
from calor.api.guests.routes import SIGNAL_BYTES, answered, read_signal
from calor.service.guests import Denied, Guest, Guests, is_guest_id
from calor.service.queries import Resource
from calor.types.guests import CFN_PATH, CONFIG_PARAMETER, VERBS, secret_key

log = logging.getLogger("calor.api")
_RESOURCE = re.compile(r"arn:openstack:heat::([^:/]+):stacks/([^/]+)/([^/]+)/resources/([^/]+)")
_Handler: TypeAlias = Callable[[Request, Signed, Guest | ApiCall], Awaitable[Response]]


def _as_json(params: dict[str, str]) -> bool:
    return params.get("ContentType") == "JSON"


async def _perform(action: str, params: dict[str, str], call: ApiCall) -> Response:
    return render(result(action, await actions.perform(call, action, params)), _as_json(params))


@dataclass(frozen=True)
class CfnEndpoint:
    guests: Guests
    admission: Admission
    base_url: str
    users: Users | None  # None if only guests are served, as with `--listen`
    max_body_bytes: int = SIGNAL_BYTES

    def routes(self) -> list[Route]:
        # heat-cfntools hard-codes the path /v1.
        paths = (CFN_PATH, f"{CFN_PATH}/", "/v1", "/v1/")
        act, signal = partial(self._serve, self._act, True), partial(self._serve, self._signal, False)
        return [
            *(Route(path, act, methods=["GET", "POST"]) for path in paths),
            *(Route(f"{CFN_PATH}/{kind}/{{arn:path}}", signal, methods=[verb]) for kind, verb in VERBS.items()),
            *(Route(path, partial(answered, self.admission, self._versions)) for path in ("/cfn", "/cfn/")),
        ]

    async def _versions(self, request: Request) -> Response:
        self.admission.admit_public(request)
        links = [{"rel": "self", "href": f"{self.base_url}{CFN_PATH}/"}]
        return reply({"versions": [{"id": "v1.0", "status": "CURRENT", "links": links}]}, 300)

    async def _serve(self, handler: _Handler, takes_forms: bool, request: Request) -> Response:
        params: dict[str, str] = {}
        try:
            received = await self._receive(request, takes_forms)
            params = parameters(received)
            signed = read_signed(received, params, self.guests.installation.runtime.now())
            return await handler(request, signed, await self._signer(request, signed))
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception as error:
            if isinstance(error, CfnError):
                known = error
            elif fault := guest_fault(error):
                known = CfnError("AccessDenied") if isinstance(error, Denied) else error_for(fault)
            else:
                log.exception("A request to the CloudFormation API met an internal error")
                known = CfnError("InternalFailure")
            if refusal := self.admission.refusal(request, known.status):
                known = error_for(refusal)
            return render(known.document(), _as_json(params), known.status, known.headers)

    async def _receive(self, request: Request, takes_forms: bool) -> Received:
        """Read a request, whose body may be a form only if `takes_forms`.

        Signals do not take forms: curl labels every body as a form by default, even a signal's JSON.
        """
        # Of a repeated header, the first counts.
        headers = {name.decode("latin1"): value.decode("latin1") for name, value in reversed(request.scope["headers"])}
        body = b""
        if request.method != "GET" or "content-length" in headers or "transfer-encoding" in headers:
            most = self.max_body_bytes if takes_forms else self.guests.installation.limits.signal_bytes
            body = await read_limited(request, most, "max_request_bytes" if takes_forms else "signal_bytes")
        is_form = headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
        path, query = (request.scope[key].decode("latin1") for key in ("raw_path", "query_string"))
        return Received(request.method, path, query, headers, body, takes_forms and is_form)

    async def _signer(self, request: Request, signed: Signed) -> Guest | ApiCall:
        if self.users and not is_guest_id(signed.access_key):
            self.admission.exempt(request)
            return await self.users.call(request.scope, signed, self.base_url)
        guest = await self.guests.claiming(signed.access_key)
        if not signed.matches(secret_key(guest.record.notes.data), self.base_url):
            raise Denied
        return self.admission.admit(request, guest)

    async def _act(self, request: Request, signed: Signed, signer: Guest | ApiCall) -> Response:
        params, action = signed.params, signed.params.get("Action", "")
        if action not in actions.ACTIONS:
            raise CfnError("InvalidAction" if action else "MissingAction", f"one of {', '.join(actions.ACTIONS)}")
        if isinstance(signer, ApiCall):
            holding = holding_of(request.scope)
            assert holding
            holding.owner = signer.caller.project_id
            await holding.reserve()
            # A cancel must not wait for a worker.
            work, may_restart = partial(_perform, action, params), action != "CancelUpdateStack"
            return await signer.service.place(signer, work, holding, len(signed.request.body), may_restart)
        stack = signer.stack
        if action != "DescribeStackResource" or not signer.calls_its_stack(params.get("StackName")):
            raise Denied
        record, metadata = await self.guests.metadata(signer, actions.required(params, "LogicalResourceId"))
        detail = actions.resource_detail(Resource(stack, record.name, record.type, record, []), Encoded(metadata))
        return render(result(action, detail), _as_json(params))

    async def _signal(self, request: Request, signed: Signed, signer: Guest | ApiCall) -> Response:
        if (parts := _RESOURCE.fullmatch(request.path_params["arn"])) is None or "\0" in parts[0]:
            raise Denied
        project_id, stack_name, stack_id, name = parts.groups()
        details = partial(read_signal, signed.request.body)
        if isinstance(signer, ApiCall):
            call = replace(signer, path={"tenant_id": project_id, "stack_name": stack_name, "stack_id": stack_id})
            authorize(call.caller, Role.MEMBER, call.path)
            await call.orchestrator.signal(await call.blocking(call.stack), name, details())
        elif signer.is_in(project_id, stack_name, stack_id):
            guest = structs.replace(signer, config_id=signed.params.get(CONFIG_PARAMETER, ""))
            await self.guests.signal(guest, name, details)
        else:
            raise Denied
        return render({"resource": name}, _as_json(signed.params)) if request.method == "PUT" else Response()
