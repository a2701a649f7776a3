"""Running a route's handler for an authorized request, in the server's own process or in a worker."""

from __future__ import annotations

import inspect
from dataclasses import replace
from functools import partial

from starlette.responses import Response

from calor.api.call import ApiCall, reply
from calor.api.route import Route
from calor.api.routes import ALL_ROUTES
from calor.template.values import Value

_ACCEPTED = {"message": "The request is accepted for processing.", "code": "202 Accepted", "title": "Accepted"}


def _fixed_response(route: Route, result: Value) -> Response | None:
    """The response for a result that needs no masking; None for a body, which depends on what the caller may see."""
    if isinstance(result, Response):
        return result
    if route.status == 204:
        return Response(status_code=204)
    return reply(_ACCEPTED, 202) if route.status == 202 else None


async def answer(index: int, raw: bytes, call: ApiCall) -> Response:
    """The route is given by its index in `ALL_ROUTES`, which can be sent to another process."""
    route = ALL_ROUTES[index]
    if route.body:
        call = replace(call, body=await call.blocking(partial(route.body.parse, raw)))

    def at_once() -> Response:
        result = route.handler(call)
        return _fixed_response(route, result) or call.reply(result, route.status)

    if not inspect.iscoroutinefunction(route.handler):
        return await call.blocking(at_once)
    result = await route.handler(call)
    return _fixed_response(route, result) or await call.blocking(partial(call.reply, result, route.status))
