"""The files that the console's pages are made of."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from xstatic.pkg import d3, dagre

_STATIC = Path(__file__).with_name("static")
_FILES = {
    "/": _STATIC / "index.html",
    "/libraries/d3.js": Path(d3.BASE_DIR, "d3.js"),
    "/libraries/dagre.js": Path(dagre.BASE_DIR, "dagre.min.js"),
}


def routes(prefix: str) -> list[BaseRoute]:
    return [
        Route(prefix, _to_folder),
        *(Route(prefix + path, _file(file)) for path, file in _FILES.items()),
        Mount(f"{prefix}/static", StaticFiles(directory=_STATIC)),
    ]


def _file(path: Path) -> Callable[[Request], Awaitable[Response]]:
    files = StaticFiles(directory=path.parent)

    async def serve(request: Request) -> Response:
        return await files.get_response(path.name, request.scope)

    return serve


async def _to_folder(request: Request) -> Response:
    return RedirectResponse("console/")  # Relative, as is every address in the pages, so that any prefix works.
