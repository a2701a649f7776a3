"""Reading a request's JSON body safely, and checking it against its declared type."""

from __future__ import annotations

import asyncio
import json
import math
import re
from dataclasses import KW_ONLY, dataclass
from typing import Any

import msgspec
from starlette.requests import Request

from calor.api.buffers import holding_of
from calor.api.errors import Fault
from calor.api.mismatches import Path, explain
from calor.template.values import Value

_DEEPEST = 120
_LONGEST_INTEGER = 100
_UNCOUNTED_BYTES = 64 * 1024  # The HTTP server buffers as much for each connection anyway.
_COPIES = 4  # of a body: as it arrives, whole, and parsed or on its way to a worker
_UPLOAD_S = 300
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Body:
    shape: Any  # a type that msgspec can check
    _: KW_ONLY
    optional: bool = False

    def parse(self, raw: bytes) -> Value:
        """Check a body and return it as sent, undeclared fields included.

        Errors never quote a value: it may be secret.
        """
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
        _check_storable(data, ())
        try:
            msgspec.convert(data, self.shape)
        except msgspec.ValidationError as error:
            raise _bad_field(*explain(error, data, self.shape)) from None
        return data


def _bad_field(path: Path, complaint: str) -> Fault:
    name = ".".join(map(str, path))
    return Fault(400, f'The field "{name}" {complaint}' if name else f"The body {complaint}")


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= _LONGEST_INTEGER else math.inf


def _check_storable(value: Value, path: Path) -> None:
    """Refuse values that parse as JSON, but that the database or a later encoding would reject."""
    if isinstance(value, str):
        if _UNSTORABLE.search(value):
            raise _bad_field(path[:8], "holds a NUL character or a lone surrogate")
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise _bad_field(path[:8], "is a number that is too large, or NaN")
    elif isinstance(value, dict | list):
        if len(path) >= _DEEPEST:
            raise _bad_field(path[:8], f"is nested more than {_DEEPEST} deep")
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check_storable(step, path)
            _check_storable(item, (*path, step))


async def read_limited(request: Request, most: int, name: str = "") -> bytes:
    message = f"Request limit exceeded: JSON body size exceeds maximum allowed size ({most} bytes)."
    message += f" The limit is `{name}`." if name else ""
    announced = request.headers.get("content-length", "")
    if announced.isdecimal() and float(announced) > most:
        raise Fault(400, message, "RequestLimitExceeded")
    body, holding = bytearray(), holding_of(request.scope)
    try:
        async with asyncio.timeout(None) as deadline:
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise Fault(400, message, "RequestLimitExceeded")
                if holding and len(body) > _UNCOUNTED_BYTES and deadline.when() is None:
                    await holding.reserve(_COPIES * (int(float(announced)) if announced.isdecimal() else most), name)
                    # Or a client that stops sending would keep its room for ever.
                    deadline.reschedule(asyncio.get_running_loop().time() + _UPLOAD_S)
    except TimeoutError:
        raise Fault(408, f"The request's body did not arrive within {_UPLOAD_S} s") from None
    return bytes(body)
