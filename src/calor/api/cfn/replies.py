"""Replies and failures, as XML or JSON, in Heat's shapes."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from html import escape

from starlette.responses import Response

from calor.api.errors import Fault
from calor.template.values import Json, Value

# code: status, explanation
_ERRORS = {
    "AccessDenied": (403, "User is not authorized to perform action"),
    "AlreadyExists": (400, "Resource with the name requested already exists"),
    "IncompleteSignature": (403, "The request signature does not conform to AWS standards"),
    "InternalFailure": (500, "The request processing has failed due to an internal error"),
    "InvalidAction": (400, "The action or operation requested is invalid"),
    "InvalidParameterCombination": (400, "Incompatible parameters were used together"),
    "InvalidParameterValue": (400, "A bad or out-of-range value was supplied"),
    "InvalidQueryParameter": (400, "AWS query string is malformed, does not adhere to AWS spec"),
    "MissingAction": (400, "The request is missing an action or operation parameter"),
    "MissingAuthenticationToken": (403, "Does not contain a valid AWS Access Key or certificate"),
    "MissingParameter": (400, "A mandatory input parameter is missing"),
    "RequestExpired": (403, "Request expired or more than 15mins in the future"),
    "RequestLimitExceeded": (400, "Payload exceeds maximum allowed size"),
    "Throttling": (429, "Request was denied due to request throttling"),
    "ServiceUnavailable": (503, "Service temporarily unavailable"),
}
_BY_KIND = {
    "StackExists": "AlreadyExists",
    "ActionInProgress": "InvalidAction",
    "RequestLimitExceeded": "RequestLimitExceeded",
}
_BY_STATUS = {401: "AccessDenied", 403: "AccessDenied", 503: "ServiceUnavailable"}
_KEPT_AS_JSON = ("TemplateBody", "Metadata")
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_NOT_IN_A_TAG = re.compile("[^A-Za-z0-9_.-]|^(?![A-Za-z_])")


class CfnError(Exception):
    def __init__(self, code: str, detail: str = "", headers: Mapping[str, str] | None = None) -> None:
        self.headers = headers
        self.code, (self.status, explanation) = code, _ERRORS[code]
        super().__init__(f"{explanation}:{detail}" if detail else explanation)

    def document(self) -> Json:
        blamed = "Server" if self.status >= 500 else "Sender"
        return {"ErrorResponse": {"Error": {"Type": blamed, "Code": self.code, "Message": str(self)}}}


def error_for(fault: Fault) -> CfnError:
    if fault.status == 429:
        return CfnError("Throttling", fault.message, fault.headers)
    code = _BY_KIND.get(fault.kind) or _BY_STATUS.get(fault.status, "InvalidParameterValue")
    return CfnError(code, fault.message, fault.headers)


@dataclass(frozen=True)
class Encoded:
    """A value that is JSON text already, in ASCII."""

    text: str


@lru_cache(256)
def _tag(name: str) -> str:
    return _NOT_IN_A_TAG.sub("_", name.replace(":", "."))


def _element(name: str, value: Value) -> str:
    """Written as text, since every poll by a guest needs it and ElementTree is several times slower."""
    if name in _KEPT_AS_JSON:
        content = escape(value.text if isinstance(value, Encoded) else json.dumps(value), quote=False)
    elif isinstance(value, dict):
        content = "".join([_element(str(key), item) for key, item in value.items()])
    elif isinstance(value, list):
        content = "".join([_element("member", item) for item in value])
    elif value is None:
        content = ""
    else:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        content = escape(_NOT_IN_XML.sub("\ufffd", text), quote=False)
    tag = _tag(name)
    return f"<{tag}>{content}</{tag}>" if content else f"<{tag} />"


def render(document: Json, as_json: bool, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Render `document` as XML or JSON. It has one key, which is the root element."""
    if as_json:
        text = json.dumps(document, default=lambda encoded: json.loads(encoded.text))
        return Response(text, status, headers, "application/json")
    ((tag, value),) = document.items()
    return Response(_element(tag, value).encode("ascii", "xmlcharrefreplace"), status, headers, "application/xml")


def result(action: str, value: Value) -> Json:
    return {f"{action}Response": {f"{action}Result": value}}
