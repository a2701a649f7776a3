"""Failures, in the shape and the words that Heat's clients expect."""

from __future__ import annotations

from collections.abc import Iterator
from http import HTTPStatus
from itertools import takewhile

from calor.changes.errors import Conflict, OutdatedPlan, RefusalCode, Refused
from calor.cloud.errors import CloudError, Unavailable
from calor.service.watching import TooManyWatchers
from calor.store.sealing import StoreError
from calor.template.diagnostics import Diagnostic, Invalid, TemplateError
from calor.template.values import Json
from calor.template.versions import VERSIONS
from calor.types.restricted import NEEDS_ADMIN

_FUNCTIONS = frozenset(name for version in VERSIONS.values() for name in version.functions)
_MOST_DIAGNOSTICS = 200
_WATCH_AGAIN_S = 5

# The name that Heat has for each of these diagnostics.
_TYPES = {
    "missing-parameter": "UserParameterMissing",
    "undeclared-parameter": "UnknownUserParameter",
    "immutable-parameter": "ImmutableParameterModified",
    "bad-version": "InvalidTemplateVersion",
    "unknown-resource": "InvalidTemplateReference",
    "circular-dependency": "CircularDependencyException",
    "missing-service": "ResourceTypeUnavailable",
    "limit": "RequestLimitExceeded",
}
# Heat's status code and name for each refusal.
_REFUSALS: dict[RefusalCode, tuple[int, str]] = {
    "invalid": (400, "Invalid"),
    "invalid-name": (400, "StackValidationFailed"),
    "not-supported": (400, "NotSupported"),
    "conflict": (409, "ActionInProgress"),
    "already-applied": (409, "AlreadyApplied"),
    "name-taken": (409, "StackExists"),
    "no-such-entity": (404, "EntityNotFound"),
    "not-found": (404, "NotFound"),
}


class Fault(Exception):
    def __init__(
        self, status: int, message: str, kind: str = "", diagnostics: list[Json] | None = None, retry_after_s: int = 0
    ) -> None:
        super().__init__(message)
        self.status, self.message, self.diagnostics = status, message, diagnostics
        self.headers = {"Retry-After": str(retry_after_s)} if retry_after_s else {}
        self.details: Json = {}  # more keys for `error`
        self.kind = kind or "HTTP" + HTTPStatus(status).phrase.replace(" ", "")

    def to_json(self) -> Json:
        status = HTTPStatus(self.status)
        error: Json = {"type": self.kind, "message": self.message, "traceback": None, **self.details}
        if self.diagnostics is not None:
            error["diagnostics"] = self.diagnostics
        # Heat repeats the message in `explanation` for errors of its HTTP layer, and some clients show only that.
        explanation = self.message if self.kind.startswith("HTTP") else f"{status.description}."
        return {"code": self.status, "title": status.phrase, "explanation": explanation, "error": error}


def _worded(diagnostic: Diagnostic) -> str:
    path = [str(step) for step in diagnostic.at.path]
    if len(path) > 2 and path[0].lower() == "resources" and path[2].lower() == "properties":
        inside = path[3:-1] if diagnostic.at.is_key else path[3:]
        where = ".".join([*path[:3], *takewhile(lambda step: step not in _FUNCTIONS, inside)])
        return f"Property error: : {where}: : {diagnostic}"
    return str(diagnostic)


def _lines(errors: list[Diagnostic]) -> Iterator[str]:
    yield from map(_worded, errors[:_MOST_DIAGNOSTICS])
    if len(errors) > _MOST_DIAGNOSTICS:
        yield f"... and {len(errors) - _MOST_DIAGNOSTICS} more errors"


def _refusal(error: Refused) -> Fault:
    status, kind = _REFUSALS[error.code]
    fault = Fault(status, str(error), kind)
    if isinstance(error, OutdatedPlan):
        fault.details["plan_again"] = True
    if isinstance(error, Conflict) and error.changed_by:
        fault.details["changed_by"] = error.changed_by
    return fault


def fault_for(error: Exception) -> Fault | None:
    """The API error for an exception; None for an unexpected one."""
    match error:
        case Fault():
            return error
        case TemplateError() if all(each.code == NEEDS_ADMIN for each in error.errors):
            return Fault(403, error.errors[0].message, "Forbidden", [each.to_json() for each in error.errors])
        case TemplateError():
            kind = _TYPES.get(error.errors[0].code, "StackValidationFailed")
            shown = sorted(error.diagnostics, key=lambda each: each.severity != "error")[:_MOST_DIAGNOSTICS]
            # Messages normally include the error's position in the template. An error about a remote stack is sent
            # without it, because clients compare that message exactly.
            whole = next((each.message for each in error.errors if each.code == "remote-stack"), None)
            return Fault(400, whole or "\n".join(_lines(error.errors)), kind, [each.to_json() for each in shown])
        case Invalid():
            return Fault(400, "; ".join(filter(None, (error.message, error.hint))), "StackValidationFailed")
        case Refused():
            return _refusal(error)
        case TooManyWatchers():
            return Fault(429, str(error), "RequestLimitExceeded", retry_after_s=_WATCH_AGAIN_S)
        case CloudError(status=401 | 403):
            return Fault(error.status, f"The cloud refused a call made for you: {error}")
        case CloudError() | Unavailable() | StoreError():
            return Fault(503, str(error))
    return None
