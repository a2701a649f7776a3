"""The errors for a refused request. Mistakes in a template raise `TemplateError` instead."""

from typing import Literal, TypeAlias, TypedDict

# Each API maps these codes to its own HTTP status and error name.
RefusalCode: TypeAlias = Literal[
    "invalid",
    "invalid-name",
    "not-supported",
    "conflict",
    "name-taken",
    "no-such-entity",
    "not-found",
    "already-applied",
]


class ChangedBy(TypedDict):
    """The operation that got in first. With `is_stop`, it only stopped the `action` that was running."""

    user: str | None
    action: str
    time: str
    revision: int | None
    is_stop: bool


class Refused(Exception):
    code: RefusalCode = "invalid"

    def __init__(self, message: str, code: RefusalCode | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class NoSuchStack(Refused):
    code = "no-such-entity"


class Conflict(Refused):
    """The stack's state does not allow the request, or its name is taken."""

    code: RefusalCode = "conflict"

    def __init__(self, message: str, code: RefusalCode | None = None, changed_by: ChangedBy | None = None) -> None:
        super().__init__(message, code)
        self.changed_by = changed_by


class OutdatedPlan(Conflict):
    """What was approved no longer fits the stack or the cloud. A new plan may be accepted."""


class AlreadyApplied(Conflict):
    """The stack's last operation carried this saved plan out to its end."""

    code = "already-applied"


class ConcurrentChange(OutdatedPlan):
    """Another request changed the stack first. This one may succeed if it is planned again."""


class NoSuchResource(Refused):
    code = "no-such-entity"


class NoSuchThing(Refused):
    """An event, output, snapshot, type, config or deployment does not exist, or is not visible to the caller."""

    code = "not-found"
