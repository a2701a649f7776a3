"""What the client raises. No message or `json` holds a secret."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from calor.library.results import Cause, Diagnostic, Plan, Stack
from calor.library.text import printable

_MOST_SHOWN = 20


class Error(Exception):
    """The base of calor's errors. `code` and `json` are as in the command line's `--format json`."""

    code = "error"

    def __init__(self, message: str, code: str | None = None, **details: Any) -> None:
        super().__init__(printable(message))
        self.code = code or self.code
        self.json: dict[str, Any] = {"error": {"code": self.code, "message": message}, **details}

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = "calor"  # A traceback then shows the name to catch.


class UsageError(Error, ValueError):
    """An argument or a setting is wrong. Nothing was changed."""

    code = "usage"


class Invalid(Error):
    """An input is wrong, or the change hits protection, fails a policy or is sure to fail. Nothing was changed."""

    code = "invalid"

    @classmethod
    def of(cls, diagnostics: Sequence[dict[str, Any]]) -> Self:
        errors = [each for each in diagnostics if each["severity"] == "error"] or diagnostics
        lines = [str(Diagnostic.of(each)) for each in errors[:_MOST_SHOWN]]
        lines += [f"... and {left:,} more, in `diagnostics`"] if (left := len(errors[_MOST_SHOWN:])) else []
        return cls("\n".join(lines), diagnostics=list(diagnostics))

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The errors and the warnings."""
        return tuple(map(Diagnostic.of, self.json["diagnostics"]))


class Refused(Error):
    """calor will not carry the request out."""

    code = "refused"


class NotApproved(Refused):
    """The plan does more harm than `allow` covers, or would make second copies of objects. Nothing was changed."""

    code = "not-approved"

    @property
    def plan(self) -> Plan:
        return Plan.of(self.json["plan"])


class NoSuchStack(Refused):
    code = "no-such-stack"


class Conflict(Refused):
    """Someone else holds the stack or has taken it over, or things have changed since the plan was made."""

    code = "conflict"


class OperationFailed(Error):
    """The operation began, and failed or was rolled back."""

    code = "failed"

    @property
    def stack(self) -> Stack:
        return Stack.of(self.json["stack"])

    @property
    def plan(self) -> Plan:
        return Plan.of(self.json["plan"])

    @property
    def causes(self) -> tuple[Cause, ...]:
        """The steps that failed, in order. Empty if they could not be read."""
        return tuple(map(Cause.of, self.json["causes"]))


class OutputFailed(Error):
    """An output that was asked for could not be evaluated."""

    code = "output-failed"


class Stopped(Error):
    """The client was closed while the call ran. The same call on another client carries on."""

    code = "stopped"


class Unavailable(Error):
    """The cloud, the login, the server or the state cannot be used."""

    code = "cloud"
