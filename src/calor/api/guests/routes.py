"""The two routes of Heat's API that accept a guest's token: a resource's metadata, and signals."""

from __future__ import annotations

import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from calor.api.bodies import read_limited
from calor.api.call import reply
from calor.api.errors import Fault
from calor.api.guests.admission import Admission, guest_fault
from calor.api.heat.bodies import SIGNAL
from calor.service.guests import Denied, Guest, Guests
from calor.template.limits import Limits
from calor.template.values import Json, Value

log = logging.getLogger("calor.api")
SIGNAL_BYTES = Limits().signal_bytes
_RESOURCE = "/v1/{tenant_id}/stacks/{stack_name}/{stack_id}/resources/{resource_name}"
Handler: TypeAlias = Callable[[Request], Awaitable[Response]]
_ESCAPE = re.compile(rb"\\(?:\\|u0000)")


def read_signal(raw: bytes) -> Value:
    # Replace NULs, which a script may print and which cannot be stored. Refusing the signal would leave its deployment
    # waiting.
    return SIGNAL.parse(_ESCAPE.sub(lambda found: found[0].replace(b"0000", b"fffd"), raw))


async def answered(
    admission: Admission, handler: Handler, request: Request, shape: Callable[[Fault], Json] = Fault.to_json
) -> Response:
    """Run a handler, and turn its failure into a reply whose body has this `shape`."""
    try:
        return await handler(request)
    except ClientDisconnect:
        return Response(status_code=400)
    except Exception as error:
        if (fault := guest_fault(error)) is None:
            log.exception("A guest's request met an internal error")
            fault = Fault(500, "An internal error occurred.")
        fault = admission.refusal(request, fault.status) or fault
        return reply(shape(fault), fault.status, fault.headers)


@dataclass(frozen=True)
class TokenRoutes:
    guests: Guests
    admission: Admission

    def routes(self) -> list[Route]:
        return [
            Route(f"{_RESOURCE}/metadata", partial(answered, self.admission, self._metadata), methods=["GET"]),
            Route(f"{_RESOURCE}/signal", partial(answered, self.admission, self._signal), methods=["POST"]),
        ]

    async def _guest(self, request: Request) -> Guest:
        guest = self.admission.admit(request, await self.guests.with_token(request.headers.get("x-auth-token", "")))
        path = request.path_params
        if not guest.is_in(path["tenant_id"], path["stack_name"], path["stack_id"]):
            raise Denied
        return guest

    async def _metadata(self, request: Request) -> Response:
        _, metadata = await self.guests.metadata(await self._guest(request), request.path_params["resource_name"])
        return Response(f'{{"metadata": {metadata}}}', media_type="application/json")

    async def _signal(self, request: Request) -> Response:
        guest = await self._guest(request)
        raw = await read_limited(request, self.guests.installation.limits.signal_bytes, "signal_bytes")
        await self.guests.signal(guest, request.path_params["resource_name"], partial(read_signal, raw))
        return reply(None)
