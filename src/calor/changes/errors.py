"""Why a request is turned down, where its templates are not the reason."""

from typing import Literal, TypeAlias

# What a front door needs to choose its status code and its name for the error.
RefusalCode: TypeAlias = Literal[
    "invalid", "invalid-name", "not-supported", "conflict", "name-taken", "no-such-entity", "not-found"
]


class Refused(Exception):
    code: RefusalCode = "invalid"

    def __init__(self, message: str, code: RefusalCode | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class NoSuchStack(Refused):
    code = "no-such-entity"


class Conflict(Refused):
    """The stack is in a state that rules the request out, or its name is taken."""

    code = "conflict"


class TooSoon(Conflict):
    """Another request got in first, and this one may succeed if it is planned again."""


class NoSuchResource(Refused):
    code = "no-such-entity"


class NoSuchThing(Refused):
    """An event, output, snapshot, type, config or deployment that is not there, or not the caller's."""

    code = "not-found"
