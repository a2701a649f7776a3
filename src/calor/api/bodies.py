"""Request bodies: their schemas, and reading one safely."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from functools import cached_property

import fastjsonschema
from starlette.requests import Request

from calor.api.errors import Fault
from calor.template.values import Json, Value

_DEEPEST = 120
_LONGEST_INTEGER = 100
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Body:
    def __init__(self, schema: Json, *, optional: bool = False) -> None:
        self.schema, self.optional = schema, optional

    @cached_property
    def _validate(self) -> Callable[[Value], Value]:
        validate: Callable[[Value], Value] = fastjsonschema.compile(self.schema)
        return validate

    def parse(self, raw: bytes) -> Value:
        """No message repeats a value, which may be secret."""
        if not raw.strip():
            if self.optional:
                return None
            raise Fault(400, "The request needs a JSON body")
        try:
            data = json.loads(raw, parse_int=_integer)
        except json.JSONDecodeError as error:
            raise Fault(400, f"The body is not valid JSON: {error}") from None
        except UnicodeDecodeError as error:
            raise Fault(400, f"The body is not valid JSON: byte {error.start} is not UTF-8") from None
        except RecursionError:
            raise Fault(400, f"The body is nested more than {_DEEPEST} deep") from None
        _check_values(data, ())
        try:
            self._validate(data)
        except fastjsonschema.JsonSchemaValueException as error:
            name = str(error.name).removeprefix("data").lstrip(".")
            complaint = error.message.removeprefix(str(error.name))
            raise Fault(400, f'The field "{name}"{complaint}' if name else f"The body{complaint}") from None
        return data


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= _LONGEST_INTEGER else math.inf


def _check_values(value: Value, path: tuple[str | int, ...]) -> None:
    if isinstance(value, str):
        complaint = _UNSTORABLE.search(value) and "holds a NUL character or a lone surrogate"
    elif isinstance(value, float):
        complaint = None if math.isfinite(value) else "is a number that is too large, or NaN"
    elif isinstance(value, dict | list):
        complaint = f"is nested more than {_DEEPEST} deep" if len(path) >= _DEEPEST else None
        for step, item in () if complaint else value.items() if isinstance(value, dict) else enumerate(value):
            _check_values(step, path)
            _check_values(item, (*path, step))
    else:
        return
    if complaint:
        name = ".".join(map(str, path[:8]))
        raise Fault(400, f'The field "{name}" {complaint}' if name else f"The body {complaint}")


async def read_limited(request: Request, most: int, name: str = "") -> bytes:
    message = f"Request limit exceeded: JSON body size exceeds maximum allowed size ({most} bytes)."
    message += f" The limit is `{name}`." if name else ""
    announced = request.headers.get("content-length", "")
    if announced.isdecimal() and float(announced) > most:
        raise Fault(400, message, "RequestLimitExceeded")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise Fault(400, message, "RequestLimitExceeded")
    return bytes(body)


def _maybe(*types: str, **rules: Value) -> Json:
    return {"type": [*types, "null"], **rules}


def _fields(properties: Json, *required: str) -> Body:
    return Body({"type": "object", "properties": properties, **({"required": list(required)} if required else {})})


_TEXT, _MAP, _NAME = _maybe("string"), _maybe("object"), _maybe("string", maxLength=255)
_TEXTS = _maybe("array", items={"type": "string"})
_DOCUMENT, _FLAG = _maybe("object", "string"), _maybe("boolean", "string")
_SOURCES = {
    "template": _DOCUMENT,
    "template_url": _TEXT,
    "files": _maybe("object", additionalProperties={"type": ["string", "object"]}),
    "files_container": _maybe("string", maxLength=256),
    "environment": _DOCUMENT,
    "environment_files": _TEXTS,
    "parameters": _MAP,
}
_SETTINGS = {
    "timeout_mins": _maybe("integer", "string"),
    "disable_rollback": _FLAG,
    "tags": _maybe("string", "array", items={"type": "string"}),
}
_DEPLOYMENT = {"action": _NAME, "status": _NAME, "status_reason": _TEXT, "input_values": _MAP}
_ID = {"type": "string", "minLength": 1, "maxLength": 255}
_MAPS = _maybe("array", items={"type": "object"})

ACTIONS = ("suspend", "resume", "check", "cancel_update", "cancel_without_rollback")

VALIDATE = _fields(_SOURCES)
CREATE = _fields({"stack_name": {"type": "string"}, **_SOURCES, **_SETTINGS, "adopt_stack_data": _DOCUMENT})
UPDATE = _fields({**_SOURCES, **_SETTINGS, "existing": _FLAG, "converge": _FLAG, "clear_parameters": _TEXTS})
ACTION = Body(_maybe("object", properties={name: {} for name in ACTIONS}), optional=True)
SNAPSHOT = Body(_maybe("object", properties={"name": _NAME}), optional=True)
SIGNAL = Body({}, optional=True)
HEALTH = _fields({"mark_unhealthy": {"type": ["boolean", "string"]}, "resource_status_reason": _TEXT}, "mark_unhealthy")
CONFIG = _fields(
    {"name": _NAME, "group": _NAME, "config": _DOCUMENT, "inputs": _MAPS, "outputs": _MAPS, "options": _MAP}
)
NEW_DEPLOYMENT = _fields({"config_id": _ID, "server_id": _ID, **_DEPLOYMENT}, "config_id", "server_id")
CHANGED_DEPLOYMENT = _fields({"config_id": _NAME, **_DEPLOYMENT, "output_values": _MAP})

_ADOPTED = {
    "type": "object",
    "properties": {"resource_id": _TEXT, "resource_data": _MAP, "resources": {"$ref": "#/$defs/resources"}},
}
ABANDONED = Body(
    {
        "$defs": {"resources": _maybe("object", additionalProperties=_ADOPTED)},
        "type": "object",
        "required": ["template"],
        "properties": {
            "template": {"type": ["object", "string"]},
            "files": _SOURCES["files"],
            "environment": _MAP,
            "resources": {"$ref": "#/$defs/resources"},
        },
    }
)
