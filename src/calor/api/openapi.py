"""The OpenAPI document, from the route table."""

import re
from http import HTTPStatus

from calor import __version__
from calor.api.routes import ALL_ROUTES, Route
from calor.template.values import Json

_TEXT = {"type": "string"}
_FAULT = {
    "type": "object",
    "required": ["code", "title", "explanation", "error"],
    "properties": {
        "code": {"type": "integer"},
        "title": _TEXT,
        "explanation": _TEXT,
        "error": {
            "type": "object",
            "required": ["type", "message"],
            "properties": {
                "type": _TEXT,
                "message": _TEXT,
                "traceback": {"type": "null"},
                "diagnostics": {"type": "array", "items": {"type": "object"}},
            },
        },
    },
}


def _json(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _operation(route: Route, path: str) -> Json:
    in_path = [{"name": name, "in": "path", "required": True, "schema": _TEXT} for name in re.findall(r"{(\w+)}", path)]
    in_query = [{"name": name, "in": "query", "schema": {"type": kind}} for name, kind in route.query.items()]
    body = {"requestBody": {"required": not route.body.optional, **_json(route.body.schema)}} if route.body else {}
    return {
        "summary": route.summary,
        "description": f"Needs the {route.role.name.lower()} role.",
        "parameters": in_path + in_query,
        **body,
        "responses": {
            str(route.status): {"description": HTTPStatus(route.status).phrase},
            "default": {"description": "A fault", **_json({"$ref": "#/components/schemas/Fault"})},
        },
    }


def document(base_url: str) -> Json:
    paths: Json = {}
    for route in ALL_ROUTES:
        path = route.prefix + route.path.replace(":path}", "}")
        paths.setdefault(path, {})[route.method.lower()] = _operation(route, path)
    return {
        "openapi": "3.1.0",
        "info": {"title": "calor: the OpenStack Orchestration API, v1", "version": __version__},
        "servers": [{"url": base_url}],
        "security": [{"keystone": []}],
        "paths": paths,
        "components": {
            "schemas": {"Fault": _FAULT},
            "securitySchemes": {"keystone": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}},
        },
    }
