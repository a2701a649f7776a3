"""Replies and failures, as XML or JSON, in Heat's shapes."""

from __future__ import annotations

import json
import re
from xml.etree import ElementTree

from starlette.responses import Response

from calor.api.call import reply
from calor.api.errors import fault_for
from calor.service.guests import Denied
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
    "Throttling": (400, "Request was denied due to request throttling"),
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
    def __init__(self, code: str, detail: str = "") -> None:
        self.code, (self.status, explanation) = code, _ERRORS[code]
        super().__init__(f"{explanation}:{detail}" if detail else explanation)

    def document(self) -> Json:
        blamed = "Server" if self.status >= 500 else "Sender"
        return {"ErrorResponse": {"Error": {"Type": blamed, "Code": self.code, "Message": str(self)}}}


def error_for(error: Exception) -> CfnError | None:
    """The CloudFormation error for an exception; None for an unexpected one."""
    if isinstance(error, CfnError):
        return error
    if isinstance(error, Denied):
        return CfnError("AccessDenied")
    if (fault := fault_for(error)) is None:
        return None
    if fault.status == 429:
        return CfnError("Throttling", fault.message)
    return CfnError(_BY_KIND.get(fault.kind) or _BY_STATUS.get(fault.status, "InvalidParameterValue"), fault.message)


def _element(tag: str, value: Value) -> ElementTree.Element:
    element = ElementTree.Element(_NOT_IN_A_TAG.sub("_", tag.replace(":", ".")))
    if tag in _KEPT_AS_JSON:
        element.text = json.dumps(value)
    elif isinstance(value, dict):
        element.extend([_element(str(key), item) for key, item in value.items()])
    elif isinstance(value, list):
        element.extend([_element("member", item) for item in value])
    elif value is not None:
        element.text = _NOT_IN_XML.sub("\ufffd", str(value).lower() if isinstance(value, bool) else str(value))
    return element


def render(document: Json, as_json: bool, status: int = 200) -> Response:
    """Render `document` as XML or JSON. It has one key, which is the root element."""
    if as_json:
        return reply(document, status)
    ((tag, value),) = document.items()
    return Response(ElementTree.tostring(_element(tag, value)), status, media_type="application/xml")


def result(action: str, value: Value) -> Json:
    return {f"{action}Response": {f"{action}Result": value}}
