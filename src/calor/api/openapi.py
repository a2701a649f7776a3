"""The OpenAPI document, from the route table and the types that it names."""

import re
from functools import cache
from http import HTTPStatus
from typing import Any, NotRequired, TypedDict

import msgspec

from calor import __version__
from calor.api.heat.replies import Notice
from calor.api.native.replies import Diagnostic
from calor.api.route import Route
from calor.api.routes import ALL_ROUTES
from calor.changes.errors import ChangedBy
from calor.template.values import Json

_TEXT = {"type": "string"}


class FaultDetails(TypedDict):
    type: str
    message: str
    traceback: None
    diagnostics: NotRequired[list[Diagnostic]]
    plan_again: NotRequired[bool]
    changed_by: NotRequired[ChangedBy]


class Fault(TypedDict):
    code: int
    title: str
    explanation: str
    error: FaultDetails


def _reply_type(route: Route) -> Any:
    return Notice if route.status in (202, 302) else route.reply


def _operation(route: Route, path: str, schemas: dict[Any, Json]) -> Json:
    def content(shape: Any) -> Json:
        return {"content": {"application/json": {"schema": schemas[shape]}}}

    in_path = [{"name": name, "in": "path", "required": True, "schema": _TEXT} for name in re.findall(r"{(\w+)}", path)]
    in_query = [{"name": name, "in": "query", "schema": {"type": kind}} for name, kind in route.query.items()]
    body = {"requestBody": {"required": not route.body.optional, **content(route.body.shape)}} if route.body else {}
    reply = {} if route.status == 204 else content(_reply_type(route))
    return {
        "summary": route.summary,
        "description": f"Needs the {route.role.name.lower()} role.",
        "parameters": in_path + in_query,
        **body,
        "responses": {
            str(route.status): {"description": HTTPStatus(route.status).phrase, **reply},
            "default": {"description": "A fault", **content(Fault)},
        },
    }


@cache
def _paths_and_components() -> tuple[Json, Json]:
    shapes = [Fault, *map(_reply_type, ALL_ROUTES), *(route.body.shape for route in ALL_ROUTES if route.body)]
    found, components = msgspec.json.schema_components(shapes, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(shapes, found, strict=True))
    paths: Json = {}
    for route in ALL_ROUTES:
        path = route.prefix + route.path.replace(":path}", "}")
        paths.setdefault(path, {})[route.method.lower()] = _operation(route, path, schemas)
    return paths, components


def document(base_url: str) -> Json:
    paths, components = _paths_and_components()
    return {
        "openapi": "3.1.0",
        "info": {"title": "calor: the OpenStack Orchestration API, v1", "version": __version__},
        "servers": [{"url": base_url}],
        "security": [{"keystone": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"keystone": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}},
        },
    }
