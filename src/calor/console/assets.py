"""The files that the console's pages are made of. Installing calor builds them from the folder `console`."""

from __future__ import annotations

import logging
from pathlib import Path

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

log = logging.getLogger("calor.console")
_STATIC = Path(__file__).with_name("static")
_NOT_BUILT = (
    "This calor was installed without its console, since the build could not fetch the console's libraries. "
    "Install it from a wheel, or again with access to an npm registry."
)


def routes(prefix: str) -> list[BaseRoute]:
    files = StaticFiles(directory=_STATIC, check_dir=False)
    if not (is_built := _STATIC.is_dir()):
        log.warning(_NOT_BUILT)

    async def page(request: Request) -> Response:
        return await files.get_response("index.html", request.scope) if is_built else PlainTextResponse(_NOT_BUILT, 503)

    mounted = [Mount(f"{prefix}/static", files)] if is_built else []
    return [Route(prefix, _to_folder), Route(f"{prefix}/", page), *mounted]


async def _to_folder(request: Request) -> Response:
    return RedirectResponse("console/")  # Relative, as is every address in the pages, so that any prefix works.
