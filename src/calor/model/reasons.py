"""Why a stack or a resource has its status, or why an event was added.

A reason's text is for people, and is written here. Code reads its kind and its details, so any text can be reworded.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NotRequired, TypeAlias, TypedDict

from msgspec import Struct

ReasonKind: TypeAlias = Literal[
    "transition",  # An action began or completed, and the text only repeats the status.
    "note",  # There is nothing to it but its text.
    "waiting",
    "hook-reached",
    "hook-cleared",
    "moved",
    "imported",
    "forgotten",
    "failed",
    "aborted",  # It was stopped through no fault of its own.
    "timed-out",  # Its operation ran out of time.
]


class TemplatePlace(TypedDict):
    file: str
    path: str
    position: list[int] | None  # the line and the column


class FailureDetails(TypedDict):
    """What went wrong. Secrets have been struck out of all of it."""

    message: str  # without the HTTP status and the request id
    # The action that failed, and the names that lead from the subject of the reason to the resource that it failed on.
    # They are empty for a failure of the subject itself.
    action: NotRequired[str]
    within: NotRequired[list[str]]
    http_status: NotRequired[int]
    request_id: NotRequired[str]
    exit_code: NotRequired[int]  # of a deployment's script
    place: NotRequired[TemplatePlace]  # of the first mistake in a template
    message_without_place: NotRequired[str]


class ReasonDetails(TypedDict, total=False):
    failure: FailureDetails  # of "failed"
    waits_for: str  # of "waiting", and of a resource's "timed-out" if its step was waiting
    hook: str  # of "hook-reached" and "hook-cleared"
    moved_from: str  # of "moved": the old address


class Reason(Struct, frozen=True):
    kind: ReasonKind
    text: str
    details: ReasonDetails | None = None

    @property
    def failure(self) -> FailureDetails:
        """Of any reason for a FAILED status. Without details, the text is all that is known."""
        return (self.details or {}).get("failure") or {"message": self.text}

    @property
    def waits_for(self) -> str:
        return (self.details or {}).get("waits_for", "")

    def followed_by(self, lines: Sequence[str]) -> Reason:
        if not (more := "".join(f"\n{line}" for line in lines)):
            return self
        if self.kind != "failed":
            return Reason("note" if self.kind == "transition" else self.kind, self.text + more, self.details)
        return failed(self.text + more, _reworded(self.failure, "", more))


STATE_CHANGED = Reason("transition", "state changed")


def note(text: str) -> Reason:
    return Reason("note", text)


def stack_started(action: str) -> Reason:
    return Reason("transition", f"Stack {action} started")


def stack_completed(action: str) -> Reason:
    return Reason("transition", f"Stack {action} completed successfully")


def stack_cancelled(action: str) -> Reason:
    return Reason("aborted", f"Stack {action} cancelled")


def stack_timed_out(action: str, waits: Sequence[tuple[str, str]]) -> Reason:
    """`waits` holds some resources' addresses, each with what it waited for."""
    listed = "; ".join(f"`{address}` waited for {what}" for address, what in waits)
    return Reason("timed-out", f"{action.title()} timed out" + (f": {listed}" if listed else ""))


def aborted(action: str) -> Reason:
    return Reason("aborted", f"{action} aborted")


def timed_out(action: str, waits_for: str | None) -> Reason:
    if waits_for is None:
        return Reason("timed-out", f"{action} aborted (timed out)")
    return Reason("timed-out", f"{action} aborted (timed out while waiting for {waits_for})", {"waits_for": waits_for})


def waiting(what: str) -> Reason:
    return Reason("waiting", f"Waiting for {what}", {"waits_for": what})


def hook_reached(hook: str) -> Reason:
    return Reason("hook-reached", f"{hook.split('-')[1].upper()} paused until Hook {hook} is cleared", {"hook": hook})


def hook_cleared(hook: str) -> Reason:
    return Reason("hook-cleared", f"Hook {hook} is cleared", {"hook": hook})


def moved(old_address: str) -> Reason:
    return Reason("moved", f"Moved from {old_address}", {"moved_from": old_address})


def imported(shown_id: str | None) -> Reason:
    return Reason("imported", f"Imported {shown_id}")


def forgotten(why: str) -> Reason:
    return Reason("forgotten", f"Forgotten: {why}")


def failed(text: str, failure: FailureDetails | None = None) -> Reason:
    return Reason("failed", text, {"failure": failure or {"message": text}})


def resource_failed(action: str, names: Sequence[str], cause: Reason) -> Reason:
    """`names` begins with the resource's own name, and leads to the one that failed."""
    return failed(f"{_path(names)}: {cause.text}", {**cause.failure, "action": action, "within": list(names[1:])})


def stack_failed(action: str, names: Sequence[str], cause: Reason) -> Reason:
    """`names` leads from the stack to the resource that failed."""
    return failed(_blame(action, names) + cause.text, {**cause.failure, "action": action, "within": list(names)})


def still_failed(name: str, state: str, earlier: Reason) -> Reason:
    """Of a resource that an action cannot visit, because of what happened to it before."""
    before = f"It is {state}: "
    failure = earlier.failure
    path = f"{_path([name, *failure['within']])}: " if "within" in failure else ""
    return failed(before + earlier.text, _reworded(failure, before + path, ""))


def as_own_failure(reason: Reason) -> FailureDetails:
    """A stack's failure with the failed resource named in its message, for when that resource has no record left."""
    failure = reason.failure
    within = failure.get("within")
    return _reworded(failure, _blame(failure["action"], within), "") if within else failure


def _path(names: Sequence[str]) -> str:
    return "".join(f"resources.{name}." for name in names).rstrip(".")


def _blame(action: str, names: Sequence[str]) -> str:
    return f"Resource {action} failed: {_path(names)}: "


def _reworded(failure: FailureDetails, before: str, after: str) -> FailureDetails:
    failure = failure.copy()
    failure["message"] = before + failure["message"] + after
    if "message_without_place" in failure:
        failure["message_without_place"] = before + failure["message_without_place"] + after
    return failure
