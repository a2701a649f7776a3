"""Why a stack or a resource has its status, or why an event was added.

A reason's text is for people, and is written here. Code reads its kind and its details, so any text can be reworded.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NotRequired, TypeAlias, TypedDict

from msgspec import Struct

from calor.model.waits import Delay

ReasonKind: TypeAlias = Literal[
    "transition",  # An action began or completed, and the text only repeats the status.
    "note",  # plain text, with no details
    "waiting",
    "hook-reached",
    "hook-cleared",
    "moved",
    "imported",
    "forgotten",
    "failed",
    "aborted",  # The action was stopped by a cancel or by another resource's failure.
    "timed-out",  # The operation ran out of time.
    "refused",  # The resource refused a change or a signal. No step ran, and its status is as it was.
]


class TemplatePlace(TypedDict):
    file: str
    path: str
    position: list[int] | None  # the line and the column


class FailureDetails(TypedDict):
    """What went wrong. Secrets are masked in every field."""

    message: str  # without the HTTP status, the request id or a clock time
    # The action that failed, and the path of resource names from this stack or resource down to the one that failed.
    # Both are empty if the failure is not in a resource below it.
    action: NotRequired[str]
    within: NotRequired[list[str]]
    http_status: NotRequired[int]
    request_id: NotRequired[str]
    exit_code: NotRequired[int]  # the exit code of a deployment's script
    place: NotRequired[TemplatePlace]  # where the first mistake in a template is
    message_without_place: NotRequired[str]


class ReasonDetails(TypedDict, total=False):
    failure: FailureDetails  # for "failed" and "timed-out"
    waits_for: str  # for "waiting", and for a resource's "timed-out" if its step was waiting; without clock times
    hook: str  # for "hook-reached" and "hook-cleared"
    moved_from: str  # for "moved": the old address
    delays: list[Delay]  # for any event: what the operation spent time on since its previous event, outside its steps


class Reason(Struct, frozen=True):
    kind: ReasonKind
    text: str
    details: ReasonDetails | None = None

    @property
    def failure(self) -> FailureDetails:
        """The details of the failure. If none were stored, they consist of the reason's text."""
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


def stack_cancelling(action: str) -> Reason:
    return Reason("transition", f"Stack {action} is being cancelled")


def stack_completed(action: str) -> Reason:
    return Reason("transition", f"Stack {action} completed successfully")


def stack_cancelled(action: str) -> Reason:
    return Reason("aborted", f"Stack {action} cancelled")


def stack_timed_out(action: str, waits: Sequence[tuple[str, str]]) -> Reason:
    """`waits` has a pair for each resource to mention: its address, and what it was waiting for."""
    listed = "; ".join(f"`{address}` waited for {what}" for address, what in waits)
    return Reason("timed-out", f"{action.title()} timed out" + (f": {listed}" if listed else ""))


def aborted(action: str) -> Reason:
    return Reason("aborted", f"{action} aborted")


def timed_out(action: str, why: str | None, what: str | None = None) -> Reason:
    """`why` and `what` are those of the step's last `Wait`."""
    if why is None:
        return Reason("timed-out", f"{action} aborted (timed out)")
    text, message = (f"{action} aborted (timed out while waiting for {each})" for each in (why, what or why))
    return Reason("timed-out", text, {"waits_for": what or why, "failure": {"message": message}})


def waiting(why: str, what: str | None = None) -> Reason:
    """`what` says the same as `why`, without its clock times."""
    return Reason("waiting", f"Waiting for {why}", {"waits_for": what or why})


def hook_reached(hook: str) -> Reason:
    return Reason("hook-reached", f"{hook.split('-')[1].upper()} paused until Hook {hook} is cleared", {"hook": hook})


def hook_cleared(hook: str) -> Reason:
    return Reason("hook-cleared", f"Hook {hook} is cleared", {"hook": hook})


def refused(text: str) -> Reason:
    return Reason("refused", text)


def signal_refused(action: str) -> Reason:
    return refused(f"Cannot signal resource during {action}")


def moved(old_address: str) -> Reason:
    return Reason("moved", f"Moved from {old_address}", {"moved_from": old_address})


def imported(shown_id: str | None) -> Reason:
    return Reason("imported", f"Imported {shown_id}")


def forgotten(why: str) -> Reason:
    return Reason("forgotten", f"Forgotten: {why}")


def failed(text: str, failure: FailureDetails | None = None) -> Reason:
    return Reason("failed", text, {"failure": failure or {"message": text}})


def resource_failed(action: str, names: Sequence[str], cause: Reason) -> Reason:
    """`names` is the path from this resource, inclusive, down to the resource that failed."""
    return failed(f"{_path(names)}: {cause.text}", {**cause.failure, "action": action, "within": list(names[1:])})


def stack_failed(action: str, names: Sequence[str], cause: Reason) -> Reason:
    """`names` is the path from the stack down to the resource that failed."""
    return failed(_blame(action, names) + cause.text, {**cause.failure, "action": action, "within": list(names)})


def still_failed(name: str, state: str, earlier: Reason) -> Reason:
    """The reason why a stack action, such as a suspend, cannot run on a resource that had failed earlier."""
    before = f"It is {state}: "
    failure = earlier.failure
    path = f"{_path([name, *failure['within']])}: " if "within" in failure else ""
    return failed(before + earlier.text, _reworded(failure, before + path, ""))


def as_own_failure(reason: Reason) -> FailureDetails:
    """Return a stack's failure, with the path of the resource that failed moved into the message.

    Use this when that resource's record is gone, so that a report cannot show the failure on the resource itself.
    """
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
